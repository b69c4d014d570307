//! The ways in which stored history can be wrong, and redb's errors in the user's terms.

use std::io;

use crate::journal::{Head, StreamId};
use crate::{Error, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub enum Damage {
    #[error("event {seq} cannot be read")]
    Unreadable { seq: u64 },
    #[error("event {seq} does not match its hash")]
    Altered { seq: u64 },
    #[error("the data of event {seq} was changed, and no redaction accounts for it")]
    Unvouched { seq: u64 },
    #[error("event {seq} is missing")]
    Missing { seq: u64 },
    #[error(
        "event {seq} ({stream}, version {version}) does not follow the one before it in its stream"
    )]
    Unchained { seq: u64, stream: StreamId, version: u64 },
    #[error("the head stored with event {seq} does not follow from the events before it")]
    WrongHead { seq: u64 },
    #[error("event {seq} ({stream}) is not one that its machine accepts: {cause}")]
    Illegal { seq: u64, stream: StreamId, cause: String },
    #[error("event {seq} has a newer format than the journal's format {format}")]
    AboveFormat { seq: u64, format: u32 },
    #[error("the {index} index disagrees with the events")]
    Index { index: &'static str },
    #[error("the {index} index disagrees with event {seq}")]
    Unindexed { index: &'static str, seq: u64 },
    #[error("the history ends at event {ends_at}, but {witness} has seen event {}", .seen.seq)]
    CutShort { ends_at: u64, witness: String, seen: Head },
    #[error("the history up to event {} is not the one that {witness} has seen", .seen.seq)]
    Rewritten { witness: String, seen: Head },
    #[error("the database is damaged: {0}")]
    Database(String),
}

impl Damage {
    /// The finding alone, for a caller that has a better next step to give.
    pub fn bare(self) -> Error {
        Error::new(ErrorKind::Damaged, self.to_string())
    }
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        damage
            .bare()
            .hint("restore a backup, or take out what is readable with `contrail recover FOLDER`")
    }
}

/// The damage behind a panic in redb.
pub fn unreadable_page() -> Error {
    Damage::Database("one of its pages cannot be read".into()).into()
}

/// Turns any of redb's errors into ours, without redb becoming part of the public interface.
pub trait Stored<T> {
    fn stored(self) -> Result<T, Error>;
}

impl<T, E: Into<redb::Error>> Stored<T> for Result<T, E> {
    fn stored(self) -> Result<T, Error> {
        use redb::Error as Redb;
        self.map_err(|error| match error.into() {
            Redb::Io(cause) if cause.kind() == io::ErrorKind::TimedOut => Error::busy(format!(
                "the journal is busy: {cause}"
            ))
            .hint(
                "look for a stopped contrail process, and continue or end it; nothing was recorded",
            )
            .hint("CONTRAIL_LOCK_WAIT_SECS sets how long to wait"),
            Redb::Io(cause)
                if matches!(
                    cause.kind(),
                    io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof
                ) =>
            {
                Damage::Database(cause.to_string()).into()
            }
            Redb::Corrupted(cause) => Damage::Database(cause).into(),
            cause @ (Redb::TableDoesNotExist(_) | Redb::TableTypeMismatch(_)) => {
                Damage::Database(cause.to_string()).into()
            }
            Redb::DatabaseAlreadyOpen | Redb::LockProtocolMismatch => {
                Error::busy("another program has the journal open in a way that excludes this one")
                    .hint("close that program and try again")
            }
            cause => Error::failed(format!("cannot use the journal: {cause}"))
                .hint("check the free space and the permissions of CONTRAIL_HOME, then try again"),
        })
    }
}
