//! The one trait that ties a state machine to the journal.
//!
//! A machine is pure: no clock, randomness, file, environment or process. Given that, appending,
//! snapshots, replay, rebuilding and verifying are written once, here in the journal.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::integrity::damage::Damage;
use super::{Actor, Data, Digest, Draft, Event, FORMAT, StreamId};
use crate::base::error::require;
use crate::base::json::{to_json, to_pretty_json};
use crate::base::limits;
use crate::system::files::Access;
use crate::{Error, Result, Timestamp};

/// The state of one stream.
pub trait Machine: Serialize + DeserializeOwned + 'static {
    /// The `KIND` of this machine's streams.
    const KIND: &'static str;
    /// Raise this when the shape or the meaning of the state or its summary changes. Caches from
    /// any other projection are then ignored.
    const PROJECTION: u32;
    /// How large the events since a snapshot may grow, in percent of it, before the next is taken.
    const TAIL_PERCENT: usize = 400;

    /// An enum of structs: the variant is the event's `type`, and its fields are the `data`.
    type Event: Serialize + DeserializeOwned;
    /// What a listing needs, so that it does not load whole states.
    type Summary: Serialize + DeserializeOwned;

    /// The oldest format that has this event with these fields. A new event is stamped with it.
    fn format_of(event: &Self::Event) -> u32;

    /// Says whether `event` is legal now. Every entry point calls this inside the write transaction.
    fn admit(state: Option<&Self>, event: &Self::Event, stamp: &Stamp<'_>) -> Result<()>;

    /// The state that a stream's first event creates.
    fn begin(event: Self::Event, stamp: &Stamp<'_>) -> Option<Self>;

    /// Folds in a later event. It cannot fail: what was once admitted is never judged again.
    fn apply(&mut self, event: Self::Event, stamp: &Stamp<'_>);

    fn summary(&self) -> Self::Summary;

    /// The state as `replay` prints it.
    fn view(&self) -> impl Serialize;

    /// What the latest event changed, in words.
    fn changes(&self) -> Vec<String> {
        Vec::new()
    }

    /// Where the stream's files belong, if it has any.
    fn place(&self) -> Option<Place> {
        None
    }

    fn render(&self) -> Vec<Projection> {
        Vec::new()
    }

    /// Whether nothing in the stream can need a person any more. The journal indexes the streams
    /// that are not, so that the inbox does not slow as finished ones pile up.
    fn is_settled(&self) -> bool {
        true
    }

    /// A file that the latest event wrote, and that the state does not keep.
    fn archived_file(&self) -> Option<Projection> {
        None
    }

    /// The most `data` that an event of this type may hold.
    fn data_limit(_event_type: &str) -> usize {
        limits::DATA_BYTES
    }
}

/// What a machine may know of an event's envelope. `seq` is left out because it is local.
#[derive(Clone, Copy)]
pub struct Stamp<'a> {
    pub stream: &'a StreamId,
    pub version: u64,
    pub at: Timestamp,
    pub actor: &'a Actor,
    /// The format whose rules the event is judged by.
    pub format: u32,
    /// The event's own hash.
    pub hash: Digest,
}

impl<'a> Stamp<'a> {
    /// For an event that is tried out on a state, and is in no journal. Its hash is all zeros.
    pub fn unrecorded(
        format: u32,
        stream: &'a StreamId,
        version: u64,
        at: Timestamp,
        actor: &'a Actor,
    ) -> Self {
        Self { stream, version, at, actor, format, hash: Digest::default() }
    }
}

impl<'a> From<&'a Event> for Stamp<'a> {
    fn from(event: &'a Event) -> Self {
        let Event { ref stream, version, at, ref actor, format, hash, .. } = *event;
        Self { stream, version, at, actor, format, hash }
    }
}

/// Where a stream's files belong, as its events have it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub workspace: PathBuf,
    /// Relative to the workspace. Of the streams that name one folder, the newest has it.
    pub folder: PathBuf,
}

/// One file that a state renders.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Projection {
    /// Relative to the stream's folder.
    pub name: PathBuf,
    /// `None` when the file must not exist in this state.
    pub content: Option<String>,
    pub access: Access,
}

impl Projection {
    pub fn shared(name: &str, content: impl Into<Option<String>>) -> Self {
        Self { name: name.into(), content: content.into(), access: Access::Shared }
    }

    pub fn private(name: impl Into<PathBuf>, content: String) -> Self {
        Self { name: name.into(), content: Some(content), access: Access::Private }
    }
}

/// Splits a typed event into its `type` and `data`.
pub(super) fn draft(stream: &StreamId, event: &impl Serialize) -> Result<Draft> {
    let tagged = serde_json::to_string(event).map_err(|cause| {
        Error::input(format!("this cannot be recorded: {cause}"))
            .hint("use paths that are valid UTF-8")
    })?;
    let members: Option<BTreeMap<String, &RawValue>> = serde_json::from_str(&tagged).ok();
    let (event_type, data) = members
        .and_then(|mut members| members.pop_first())
        .expect("a machine's events are struct variants");
    let data = Data::parse(data.get())?;
    Ok(Draft { stream: stream.clone(), event_type, data, key: None, expect_version: None })
}

/// The typed form of an event.
pub fn typed<M: Machine>(event: &Event) -> Result<M::Event> {
    let tagged = format!("{{{}:{}}}", to_json(&event.event_type), event.data());
    serde_json::from_str(&tagged).map_err(|cause| {
        // Tracking the path costs time, so it is done only once there is a fault to place.
        let mut json = serde_json::Deserializer::from_str(&tagged);
        let tracked = serde_path_to_error::deserialize::<_, M::Event>(&mut json).err();
        let place = tracked.map(|error| error.path().to_string()).filter(|place| place != ".");
        let cause = cause.to_string();
        let problem = cause.rsplit_once(" at line ").map_or(cause.as_str(), |(problem, _)| problem);
        let error = Error::refused(problem.replace("unknown variant", "unknown name"));
        (error.within(place.unwrap_or_else(|| format!("not a {} event", M::KIND)))).hint(format!(
            "journal-format/schemas/v{FORMAT}/{}-events.schema.json describes each event",
            M::KIND
        ))
    })
}

/// A machine with its type erased, for the commands that take a stream of any kind.
pub trait State {
    fn projection(&self) -> u32;
    fn tail_percent(&self) -> usize;
    /// Admits an event and applies it.
    fn accept(&mut self, event: &Event) -> Result<()>;
    /// Applies an event that was admitted earlier.
    fn replay(&mut self, event: &Event) -> Result<()>;
    fn snapshot(&self) -> String;
    /// Becomes the state in a snapshot, and says whether it could. If not, it stays as it is.
    fn restore(&mut self, snapshot: &[u8]) -> bool;
    /// Becomes the state after a stream's `first` event, or with none the empty state.
    fn begin_again(&mut self, first: Option<&Event>) -> Result<()>;
    fn summary(&self) -> String;
    fn view(&self) -> String;
    fn changes(&self) -> Vec<String>;
    fn place(&self) -> Option<Place>;
    fn render(&self) -> Vec<Projection>;
    fn archived_file(&self) -> Option<Projection>;
    fn is_settled(&self) -> bool;
}

pub(super) fn step<M: Machine>(state: &mut Option<M>, event: M::Event, stamp: &Stamp<'_>) {
    match state {
        Some(machine) => machine.apply(event, stamp),
        None => *state = M::begin(event, stamp),
    }
}

impl<M: Machine> State for Option<M> {
    fn projection(&self) -> u32 {
        M::PROJECTION
    }

    fn tail_percent(&self) -> usize {
        M::TAIL_PERCENT
    }

    fn accept(&mut self, event: &Event) -> Result<()> {
        let typed = typed::<M>(event)?;
        let (needed, stamp) = (M::format_of(&typed), Stamp::from(event));
        require!(
            stamp.format >= needed,
            "this {} event needs format {needed}, and is stamped with format {}", event.event_type, event.format;
            "contrail did not write it; take the events from the journal that they began in"
        );
        M::admit(self.as_ref(), &typed, &stamp)?;
        step(self, typed, &stamp);
        Ok(())
    }

    fn replay(&mut self, event: &Event) -> Result<()> {
        let typed = typed::<M>(event).map_err(|cause| Damage::Illegal {
            seq: event.seq,
            stream: event.stream.clone(),
            cause: cause.to_string(),
        })?;
        step(self, typed, &event.into());
        Ok(())
    }

    fn snapshot(&self) -> String {
        to_json(self)
    }

    fn restore(&mut self, snapshot: &[u8]) -> bool {
        serde_json::from_slice(snapshot).map(|state| *self = Some(state)).is_ok()
    }

    fn begin_again(&mut self, first: Option<&Event>) -> Result<()> {
        let mut state = None;
        first.into_iter().try_for_each(|event| state.replay(event)).map(|()| *self = state)
    }

    fn summary(&self) -> String {
        to_json(&self.as_ref().map(M::summary))
    }

    fn view(&self) -> String {
        to_pretty_json(&self.as_ref().map(M::view))
    }

    fn changes(&self) -> Vec<String> {
        self.as_ref().map(M::changes).unwrap_or_default()
    }

    fn place(&self) -> Option<Place> {
        self.as_ref().and_then(M::place)
    }

    fn render(&self) -> Vec<Projection> {
        self.as_ref().map(M::render).unwrap_or_default()
    }

    fn archived_file(&self) -> Option<Projection> {
        self.as_ref().and_then(M::archived_file)
    }

    fn is_settled(&self) -> bool {
        self.as_ref().is_none_or(M::is_settled)
    }
}
