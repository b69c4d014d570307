//! The envelope around every event, and who is speaking in it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::stream::check_name;
use super::{Data, Digest, StreamId};
use crate::base::credential;
use crate::{Result, Timestamp};

/// The format of a new journal, and of every event that needs no later one.
pub const FIRST_FORMAT: u32 = 1;

/// The newest format that this build reads and writes.
pub const FORMAT: u32 = 3;

/// The capacity in which someone acts. A machine's rules say which role may record what.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Someone who may take the decisions that are kept for people.
    Person,
    /// contrail itself, recording what it did and saw.
    Driver,
    /// A process that a flight started.
    Worker,
}

impl Role {
    pub(super) const ALL: [Self; 3] = [Self::Person, Self::Driver, Self::Worker];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Person => "person",
            Self::Driver => "driver",
            Self::Worker => "worker",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Who recorded an event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Actor {
    pub(crate) name: String,
    pub(crate) role: Role,
}

impl Actor {
    /// A person, by whatever name they go by.
    pub fn person(name: impl Into<String>) -> Self {
        Self { name: name.into(), role: Role::Person }
    }

    /// A program that works for a flight, and so may not take a person's decisions.
    pub fn worker(name: impl Into<String>) -> Self {
        Self { name: name.into(), role: Role::Worker }
    }

    /// contrail itself, working for this actor.
    pub(crate) fn driver(&self) -> Self {
        Self { name: self.name.clone(), role: Role::Driver }
    }

    /// The actor's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The actor's role.
    pub fn role(&self) -> Role {
        self.role
    }
}

/// Everything about new events but their content: who records them, when, and how carefully.
#[derive(Clone, Debug)]
pub struct Author {
    pub actor: Actor,
    pub at: Timestamp,
    /// Whether text that looks like a credential is let through.
    pub force: bool,
}

impl Author {
    /// The author of contrail's own events. Nobody is there to ask, so it masks a credential and
    /// does not refuse it.
    pub fn driver(actor: &Actor, at: Timestamp) -> Self {
        Self { actor: actor.driver(), at, force: true }
    }
}

/// One immutable event. It serializes as the JSON line that `contrail log --json` prints.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Event {
    /// The event's place in this journal, from 1, with no gaps. It is local, so it is not hashed.
    pub seq: u64,
    /// The journal format whose rules admitted it.
    pub format: u32,
    /// The stream that it belongs to.
    pub stream: StreamId,
    /// The event's place in its stream, from 1.
    pub version: u64,
    /// What happened.
    #[serde(rename = "type")]
    pub event_type: String,
    /// When the event was recorded. Order comes from `seq`, never from this.
    pub at: Timestamp,
    /// Who recorded the event.
    pub actor: Actor,
    /// The event's idempotency key, unique within the stream.
    pub key: Option<String>,
    /// The hash of the stream's previous event; all zeros for the first.
    pub prev: Digest,
    /// The hash of the envelope, `prev` and the digest of `data`.
    pub hash: Digest,
    /// If a secret was taken out of `data`, the digest that the data had, which `hash` covers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redacted: Option<Digest>,
    /// The details, a JSON object. It comes last so that a verifier can cut it out of the line.
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub(crate) data: Data,
}

/// All that the chains and the indexes need of an event, borrowed from it or from its record.
#[derive(Clone, Copy)]
pub struct Position<'a> {
    pub seq: u64,
    pub format: u32,
    pub stream: &'a str,
    pub version: u64,
    pub key: Option<&'a str>,
    pub prev: Digest,
    pub hash: Digest,
    pub is_redacted: bool,
}

impl Position<'_> {
    /// The oldest format of a journal or an export that can hold the event.
    pub fn needed_format(&self) -> u32 {
        if self.is_redacted { self.format.max(super::redact::voucher::FORMAT) } else { self.format }
    }
}

impl Event {
    /// The details: a JSON object, with its keys and numbers as they were written.
    pub fn data(&self) -> &str {
        self.data.as_str()
    }

    pub(super) fn position(&self) -> Position<'_> {
        let &Self { seq, format, version, prev, hash, .. } = self;
        let (stream, key) = (self.stream.as_str(), self.key.as_deref());
        Position {
            seq,
            format,
            stream,
            version,
            key,
            prev,
            hash,
            is_redacted: self.redacted.is_some(),
        }
    }

    pub(super) fn needed_format(&self) -> u32 {
        self.position().needed_format()
    }

    /// The envelope's text, which the hash covers directly.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        let names = [self.stream.as_str(), &self.event_type, &self.actor.name];
        names.into_iter().chain(self.key.as_deref())
    }

    pub(super) fn check_names(&self) -> Result<()> {
        check_name("the event's type", &self.event_type)?;
        check_name("the actor's name", &self.actor.name)?;
        self.key.as_deref().map_or(Ok(()), |key| check_name("the idempotency key", key))
    }

    pub(super) fn refuse_credentials_in_names(&self) -> Result<()> {
        self.names().try_for_each(credential::refuse)
    }
}

/// An event that has yet to be appended.
#[derive(Clone, Debug)]
pub struct Draft {
    pub(crate) stream: StreamId,
    pub(crate) event_type: String,
    pub(crate) data: Data,
    pub(crate) key: Option<String>,
    pub(crate) expect_version: Option<u64>,
}

impl Draft {
    /// An event for `stream`, whose `data` is the text of a JSON object.
    pub fn new(stream: &str, event_type: &str, data: &str) -> Result<Self> {
        Ok(Self {
            stream: stream.parse()?,
            event_type: event_type.to_owned(),
            data: Data::parse(data).map_err(|error| error.within("data"))?,
            key: None,
            expect_version: None,
        })
    }

    /// Makes the append safe to repeat: the same key, type and data give back the first event.
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Appends only if the stream is at `version`, which is 0 for a new stream.
    pub fn expect_version(self, version: u64) -> Self {
        Self { expect_version: Some(version), ..self }
    }
}
