//! The events that account for redacted data. Each is a stream of its own and speaks of one other
//! stream, so it can travel with that stream and never diverges.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::error::require;
use crate::journal::event::Position;
use crate::journal::integrity::damage::Damage;
use crate::journal::{Digest, Event, Machine, Role, Stamp, StreamId, typed};

/// The format that redaction came with.
pub const FORMAT: u32 = 2;
/// What the name of each of these streams starts with.
pub const PREFIX: &str = "redaction/";

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum RedactionEvent {
    /// A person took a secret out of these events of `stream`.
    DataRedacted { stream: StreamId, events: Vec<RedactedEvent> },
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RedactedEvent {
    pub version: u64,
    pub hash: Digest,
    /// The digest of its data from now on.
    pub data: Digest,
}

impl RedactedEvent {
    pub(super) fn of(event: &Event) -> Self {
        Self { version: event.version, hash: event.hash, data: Digest::of(event.data().as_bytes()) }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Redaction {}

impl Machine for Redaction {
    const KIND: &'static str = "redaction";
    const PROJECTION: u32 = 1;
    type Event = RedactionEvent;
    type Summary = ();

    fn format_of(_: &RedactionEvent) -> u32 {
        FORMAT
    }

    fn admit(state: Option<&Self>, _: &RedactionEvent, stamp: &Stamp<'_>) -> Result<()> {
        require!(
            stamp.actor.role == Role::Driver && state.is_none(),
            "only contrail itself records a redaction, each in a new stream";
            "use `contrail redact`"
        );
        Ok(())
    }

    fn begin(_: RedactionEvent, _: &Stamp<'_>) -> Option<Self> {
        Some(Self {})
    }

    fn apply(&mut self, _: RedactionEvent, _: &Stamp<'_>) {}

    fn summary(&self) {}

    fn view(&self) -> impl Serialize {
        self
    }
}

/// The stream that `event` speaks of and what it says, if it is a redaction.
fn read(event: &Event) -> Option<(StreamId, Vec<RedactedEvent>)> {
    // A redaction event that was itself redacted could account for anything, even for that.
    let counts = event.stream.as_str().starts_with(PREFIX)
        && (event.version, event.actor.role, event.redacted) == (1, Role::Driver, None);
    let RedactionEvent::DataRedacted { stream, events } =
        counts.then(|| typed::<Redaction>(event).ok())??;
    Some((stream, events))
}

pub fn subject_of(event: &Event) -> Option<StreamId> {
    read(event).map(|(stream, _)| stream)
}

/// An event's stream and hash, and the digest of its redacted data.
pub type Claim = (StreamId, Digest, Digest);

/// What a redacted event needs some redaction to say.
pub fn needed_by(event: &Event) -> Option<Claim> {
    event.redacted.map(|_| (event.stream.clone(), event.hash, RedactedEvent::of(event).data))
}

/// What `event` says, if it is a redaction.
pub fn made_by(event: &Event) -> impl Iterator<Item = Claim> + use<> {
    read(event).into_iter().flat_map(|(stream, events)| {
        events.into_iter().map(move |event| (stream.clone(), event.hash, event.data))
    })
}

/// Matches the redacted events of a history with its redactions, in whatever order they come.
#[derive(Default)]
pub struct Vouchers {
    made: HashSet<Claim>,
    needed: Vec<(u64, Claim)>,
}

impl Vouchers {
    /// Whether there is anything to [`note`](Self::note) of an event.
    pub fn are_concerned_with(event: &Position<'_>) -> bool {
        event.is_redacted || event.stream.starts_with(PREFIX)
    }

    pub fn note(&mut self, event: &Event) {
        self.needed.extend(needed_by(event).map(|claim| (event.seq, claim)));
        self.made.extend(made_by(event));
    }

    pub fn join(&mut self, next: Self) {
        self.made.extend(next.made);
        self.needed.extend(next.needed);
    }

    /// How many events are redacted, if a redaction accounts for each.
    pub fn check(&self) -> Result<usize, Damage> {
        match self.needed.iter().find(|(_, claim)| !self.made.contains(claim)) {
            Some((seq, _)) => Err(Damage::Unvouched { seq: *seq }),
            None => Ok(self.needed.len()),
        }
    }
}
