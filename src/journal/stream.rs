//! The name of a stream, and the rule that all the envelope's names follow.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::{limits, text};
use crate::{Error, Result};

/// A stream's name, `KIND/NAME`. The kind says whose rules its events must pass.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[derive(schemars::JsonSchema)]
#[schemars(with = "String", extend("pattern" = "^[a-z]+/.+$"))]
pub struct StreamId(String);

impl StreamId {
    /// The part before the first slash, such as `note` or `flight`.
    pub fn kind(&self) -> &str {
        self.0.split_once('/').map_or("", |(kind, _)| kind)
    }

    /// The part after the first slash.
    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, name)| name)
    }

    /// The whole name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A name for a new stream, which no other workspace or journal will come up with.
    pub(crate) fn fresh(kind: &str, about: &str) -> Self {
        Self(format!("{kind}/{}-{:012x}", text::slug(about), fastrand::u64(..1 << 48)))
    }

    /// A name that was checked before it was stored.
    pub(super) fn stored(name: impl Into<String>) -> Self {
        Self(name.into())
    }
}

impl TryFrom<String> for StreamId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        check_name("a stream's name", &text)?;
        let id = Self(text);
        if id.name().is_empty()
            || id.kind().is_empty()
            || !id.kind().bytes().all(|byte| byte.is_ascii_lowercase())
        {
            return Err(Error::input(format!("{:?} is not a stream's name", id.0))
                .hint("write KIND/NAME with the kind in lower case, such as note/deploys"));
        }
        Ok(id)
    }
}

impl FromStr for StreamId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.to_owned().try_into()
    }
}

impl From<StreamId> for String {
    fn from(id: StreamId) -> Self {
        id.0
    }
}

impl fmt::Display for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Refuses a name that is blank, too long, or more than one line of plain text.
pub(super) fn check_name(what: &str, name: &str) -> Result<()> {
    let problem = if name.trim().is_empty() {
        "is blank".into()
    } else if name.len() > limits::NAME_BYTES {
        format!("is longer than the limit of {} bytes", limits::NAME_BYTES)
    } else if name.contains(text::is_control) {
        "holds a control character".into()
    } else {
        return Ok(());
    };
    Err(Error::input(format!("{what} {problem}")).hint("use a short name on one line"))
}
