//! The one error type: a kind for programs, a message and hints for people.

use std::fmt::Display;
use std::path::Path;

/// The result of anything in contrail that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hints: Vec<String>,
    field: Option<Box<str>>,
}

/// The class of an [`Error`], which also decides the command line's exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The system or another program failed.
    Failed,
    /// Stored or exported history does not match its hashes.
    Damaged,
    /// The input is malformed or past a limit.
    Input,
    /// The thing named does not exist.
    NotFound,
    /// Another process held a lock for too long. Trying again may work.
    Busy,
    /// An expected version or an idempotency key did not match.
    Conflict,
    /// A machine's rule forbids it.
    Refused,
    /// The text looks like a credential.
    Credential,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hints: Vec::new(), field: None }
    }

    pub(crate) fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub(crate) fn busy(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Busy, message)
    }

    pub(crate) fn conflict(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub(crate) fn refused(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    /// Adds a next step.
    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    /// This error as another kind, for a setting in which it means something else.
    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Says where in the input the error arose.
    pub(crate) fn within(mut self, place: impl Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    /// Says which of an action's fields is at fault.
    pub(crate) fn at_field(self, field: &str) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    pub(crate) fn field(&self) -> Option<&str> {
        self.field.as_deref()
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Next steps, as sentences for a person.
    pub fn hints(&self) -> &[String] {
        &self.hints
    }
}

/// Returns a refusal unless a rule holds. Hints follow the message, each after a `;`.
macro_rules! require {
    ($rule:expr, $($message:expr),+ $(; $($hint:expr),+)*) => {
        let holds: bool = $rule;
        if !holds {
            return Err($crate::Error::refused(format!($($message),+))$(.hint(format!($($hint),+)))*);
        }
    };
}
pub(crate) use require;

/// Names the action and the path in an I/O error.
pub(crate) trait IoContext<T> {
    fn doing(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for std::io::Result<T> {
    fn doing(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| {
            Error::failed(format!("cannot {action} {}: {cause}", path.display()))
                .hint("check the path, its permissions and the free space, then try again")
        })
    }
}
