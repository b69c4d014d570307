//! A stream's state in memory, and keeping it level with the journal.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::cache::Cached;
use super::machine::State;
use super::tables::{Table, Tables};
use super::{Digest, Event, Kinds, Machine, Place, StreamId, Tip};
use crate::base::json::to_json;
use crate::{Error, Result, Timestamp};

/// A state, with the point in its stream that it has reached.
pub struct Replica<S: State + ?Sized> {
    stream: StreamId,
    pub(super) version: u64,
    pub(super) hash: Digest,
    pub(super) updated: Timestamp,
    /// The size of the events since the last snapshot, and of that snapshot.
    tail_bytes: usize,
    snapshot_bytes: usize,
    pub(super) state: S,
}

/// A replica of a known machine.
pub type Typed<M> = Replica<Option<M>>;

/// What a listing shows of one stream.
#[derive(Debug, Serialize, Deserialize)]
pub struct Card<S> {
    pub stream: StreamId,
    pub version: u64,
    pub updated: Timestamp,
    pub place: Option<Place>,
    pub summary: S,
}

impl<M: Machine> Typed<M> {
    pub fn new(stream: StreamId) -> Self {
        let (hash, updated) = (Digest::default(), Timestamp::EPOCH);
        Self { stream, version: 0, hash, updated, tail_bytes: 0, snapshot_bytes: 0, state: None }
    }

    /// A stream that has yet to begin, under a name of its own.
    pub fn fresh(about: &str) -> Self {
        Self::new(StreamId::fresh(M::KIND, about))
    }

    /// The state, if the stream has begun.
    pub fn get(&self) -> Option<&M> {
        self.state.as_ref()
    }

    pub fn state(&self) -> Result<&M> {
        self.get().ok_or_else(|| no_such_stream(&self.stream))
    }
}

pub fn no_such_stream(stream: &StreamId) -> Error {
    Error::not_found(format!("there is no stream {:?}", stream.as_str()))
        .hint("`contrail streams` lists them")
}

impl<S: State + ?Sized> Replica<S> {
    pub fn stream(&self) -> &StreamId {
        &self.stream
    }

    /// Applies whatever the journal holds that this replica has not seen.
    pub fn catch_up(&mut self, tables: &Tables<impl Table>) -> Result<()> {
        // A replica runs ahead of the journal when the transaction that fed it did not commit.
        if tables.hash_at(&self.stream, self.version)? != Some(self.hash) {
            self.restore(tables)?;
        }
        for event in tables.stream_after(&self.stream, self.version)? {
            self.replay(&event?)?;
        }
        Ok(())
    }

    pub(super) fn replay(&mut self, event: &Event) -> Result<()> {
        self.state.replay(event)?;
        self.pass(event);
        Ok(())
    }

    /// Notes that the state now includes `event`.
    pub(super) fn pass(&mut self, event: &Event) {
        const ENVELOPE_BYTES: usize = 160;
        (self.version, self.hash, self.updated) = (event.version, event.hash, event.at);
        // A first event, such as a flight's graph, loads as quickly as a snapshot of it would.
        let part = if event.version == 1 { &mut self.snapshot_bytes } else { &mut self.tail_bytes };
        *part += ENVELOPE_BYTES + event.data().len();
    }

    /// Starts again from the snapshot if there is a sound one, and from nothing if not.
    fn restore(&mut self, tables: &Tables<impl Table>) -> Result<()> {
        let snapshot = Cached::read(&tables.snapshots, &self.stream, self.state.projection())?;
        let snapshot = match snapshot {
            Some(it) if tables.hash_at(&self.stream, it.version)? == Some(it.hash) => Some(it),
            _ => None,
        };
        let restored = self.state.restore(snapshot.as_ref().map(|it| it.json.as_slice()));
        (self.version, self.hash, self.updated, self.snapshot_bytes) = match snapshot {
            Some(it) if restored => (it.version, it.hash, it.updated, it.json.len()),
            _ => (0, Digest::default(), Timestamp::EPOCH, 0),
        };
        self.tail_bytes = 0;
        Ok(())
    }

    /// A snapshot, once the events since the last one reach a set share of it. That keeps the
    /// cost of all snapshots linear in the history, and the cost of loading linear in the state.
    pub(super) fn snapshot_if_due(&mut self) -> Option<Cached> {
        const LEAST_TAIL_BYTES: usize = 8 << 10;
        let due_bytes = self.snapshot_bytes * self.state.tail_percent() / 100;
        if self.tail_bytes < LEAST_TAIL_BYTES.max(due_bytes) {
            return None;
        }
        let snapshot = self.snapshot();
        (self.tail_bytes, self.snapshot_bytes) = (0, snapshot.json.len());
        Some(snapshot)
    }

    pub(super) fn snapshot(&self) -> Cached {
        self.cached(self.state.snapshot())
    }

    pub(super) fn card(&self) -> Cached {
        let summary = RawValue::from_string(self.state.summary()).expect("a summary is JSON");
        let Self { version, updated, .. } = *self;
        self.cached(to_json(&Card {
            stream: self.stream.clone(),
            version,
            updated,
            place: self.state.place(),
            summary,
        }))
    }

    fn cached(&self, json: String) -> Cached {
        let Self { version, hash, updated, .. } = *self;
        Cached {
            projection: self.state.projection(),
            version,
            hash,
            updated,
            json: json.into_bytes(),
        }
    }
}

impl<T: Table> Tables<T> {
    /// The latest state of a stream of machine `M`.
    pub fn load<M: Machine>(&self, stream: &StreamId) -> Result<Typed<M>> {
        let mut replica = Typed::new(stream.clone());
        replica.catch_up(self)?;
        Ok(replica)
    }

    /// The cards of `M`'s streams whose names start with `prefix`, oldest stream first.
    pub fn cards<M: Machine>(&self, prefix: &str) -> Result<Vec<Card<M::Summary>>> {
        self.cards_from(&format!("{}/{prefix}", M::KIND), |stream| {
            Ok(Some(Box::new(Typed::<M>::new(stream.clone()))))
        })
    }

    /// The cards of `M`'s streams that are this journal's own, each with its workspace as of today.
    pub fn located<M: Machine>(&self) -> Result<Vec<(Card<M::Summary>, PathBuf)>> {
        let local = self.local()?;
        let located = self.cards::<M>("")?.into_iter().filter_map(|card| {
            let workspace = local.workspace(&card.stream, card.place.as_ref()?)?.to_owned();
            Some((card, workspace))
        });
        Ok(located.collect())
    }

    /// The cards of every machine's streams, without their summaries.
    pub(super) fn all_cards(&self, kinds: Kinds) -> Result<Vec<Card<serde::de::IgnoredAny>>> {
        let mut cards = Vec::new();
        for kind in kinds.machines() {
            cards.extend(self.cards_from(&format!("{kind}/"), |stream| kinds.replica(stream))?);
        }
        Ok(cards)
    }

    fn cards_from<S: DeserializeOwned>(
        &self,
        prefix: &str,
        empty: impl Fn(&StreamId) -> Result<Option<Box<Replica<dyn State>>>>,
    ) -> Result<Vec<Card<S>>> {
        let mut cards = Vec::new();
        for Tip { stream, version, .. } in self.tips(prefix)? {
            let Some(mut replica) = empty(&stream)? else { continue };
            let cached = Cached::read(&self.cards, &stream, replica.state.projection())?;
            let parse = |card: Cached| serde_json::from_slice(&card.json).ok();
            let mut card = cached.filter(|card| card.version == version).and_then(parse);
            if card.is_none() {
                replica.catch_up(self)?;
                card = parse(replica.card());
            }
            cards.extend(card.zip(self.seq_of(&stream, 1)?));
        }
        cards.sort_by_key(|(_, first_seq)| *first_seq);
        Ok(cards.into_iter().map(|(card, _)| card).collect())
    }
}
