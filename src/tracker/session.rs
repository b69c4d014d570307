//! Agent sessions, and what is known of whether they live. None of that is history.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::entry::Entry;
use crate::base::text;
use crate::base::time::Span;
use crate::{Error, Result, Timestamp};

/// How long after it was last seen a session counts as active, unless a person says otherwise.
pub const ACTIVE_MINUTES: u64 = 15;

/// A session's id. It is safe in a tag, as a file name and on a command line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
#[schemars(with = "String")]
pub struct SessionId(String);

crate::base::json::as_text!(SessionId);

impl SessionId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for SessionId {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self> {
        let is_valid = id.starts_with(|c: char| c.is_ascii_alphanumeric())
            && id.len() <= 128
            && id.chars().all(|c| c.is_ascii_alphanumeric() || "_.:-".contains(c))
            && !id.contains("..");
        is_valid.then(|| Self(id.into())).ok_or_else(|| {
            Error::refused(format!("{:?} is not a session id", text::clip(id, 40)))
                .hint("an id is a letter or a digit, then up to 127 of those or _ . : -")
        })
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING-KEBAB-CASE")]
pub enum Presence {
    Active,
    Idle,
    Ended,
    /// No backend knows the session.
    Unknown,
    NoBackend,
}

impl fmt::Display for Presence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Active => "ACTIVE",
            Self::Idle => "IDLE",
            Self::Ended => "ENDED",
            Self::Unknown => "UNKNOWN",
            Self::NoBackend => "NO-BACKEND",
        })
    }
}

/// What one backend knows of one session. Times are Unix seconds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sighting {
    pub backend: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_activity_at: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_reason: Option<String>,
    /// The sessions that carried it on after a compression, oldest first. The times are the last's.
    #[serde(skip)]
    pub continuations: Vec<SessionId>,
    #[serde(skip)]
    pub delegates: Vec<(SessionId, Sighting)>,
    /// Commands that look into the session, and that take it up again.
    #[serde(skip)]
    pub drill: Option<String>,
    #[serde(skip)]
    pub resume: Option<String>,
}

impl Sighting {
    pub fn last_seen(&self) -> Option<Timestamp> {
        self.last_activity_at.or(self.ended_at).or(self.started_at).map(Timestamp::from_unix_secs)
    }
}

/// The sessions that were asked about, as of one moment.
pub struct Roster {
    /// The backends that are available.
    pub backends: Vec<String>,
    pub sightings: BTreeMap<SessionId, Sighting>,
    pub now: Timestamp,
    pub active: Span,
}

impl Roster {
    pub fn empty(now: Timestamp) -> Self {
        let active = Span::from_secs(ACTIVE_MINUTES * 60);
        Self { backends: Vec::new(), sightings: BTreeMap::new(), now, active }
    }

    pub fn presence(&self, session: &SessionId) -> Presence {
        match self.sightings.get(session) {
            Some(sighting) => self.presence_of(sighting),
            None if self.backends.is_empty() => Presence::NoBackend,
            None => Presence::Unknown,
        }
    }

    pub fn presence_of(&self, sighting: &Sighting) -> Presence {
        match sighting.last_seen() {
            _ if sighting.ended_at.is_some() => Presence::Ended,
            Some(seen) if self.now.since(seen) <= self.active => Presence::Active,
            _ => Presence::Idle,
        }
    }

    /// Whether an entry is open, and its owner has ended or gone idle and is not the one who asks.
    pub fn is_orphaned(&self, entry: Entry<'_>, asker: Option<&SessionId>) -> bool {
        let Some(owner) = entry.owner().filter(|_| entry.is_open()) else { return false };
        matches!(self.presence(&owner), Presence::Idle | Presence::Ended)
            && !asker.is_some_and(|asker| self.speaks_for(asker, &owner))
    }

    /// Whether `session` is `owner`, or carries it on.
    pub fn speaks_for(&self, session: &SessionId, owner: &SessionId) -> bool {
        session == owner
            || self.sightings.get(owner).is_some_and(|it| it.continuations.contains(session))
    }
}
