//! A stream's state in memory, and keeping it level with the journal.

use serde_json::value::RawValue;

use super::Cached;
use crate::base::json::to_json;
use crate::journal::machine::State;
use crate::journal::store::tables::{Table, Tables};
use crate::journal::{Digest, Event, Machine, StreamId, StreamSummary};
use crate::{Error, Result, Timestamp};

/// A state, with the point in its stream that it has reached.
pub struct Replica<S: State + ?Sized> {
    stream: StreamId,
    pub(in crate::journal) version: u64,
    pub(in crate::journal) hash: Digest,
    pub(in crate::journal) updated: Timestamp,
    /// What [`Tables::redacted_at`] said when it was last caught up.
    pub(in crate::journal) redacted_at: u64,
    /// Whether the state may hold what the journal does not. Catching up mends that.
    pub(in crate::journal) is_stale: bool,
    /// Whether the journal has been seen to have this stream.
    pub(in crate::journal) was_stored: bool,
    /// The size of the events since the last snapshot, and of that snapshot.
    tail_bytes: usize,
    snapshot_bytes: usize,
    pub(in crate::journal) state: S,
}

/// A replica of a known machine.
pub type Typed<M> = Replica<Option<M>>;

impl<M: Machine> Typed<M> {
    pub fn new(stream: StreamId) -> Self {
        let (hash, updated) = (Digest::default(), Timestamp::EPOCH);
        let (redacted_at, tail_bytes, snapshot_bytes) = (0, 0, 0);
        Self {
            stream,
            version: 0,
            hash,
            updated,
            redacted_at,
            is_stale: false,
            was_stored: false,
            tail_bytes,
            snapshot_bytes,
            state: None,
        }
    }

    /// The state, if the stream has begun.
    pub fn get(&self) -> Option<&M> {
        self.state.as_ref()
    }

    pub fn state(&self) -> Result<&M> {
        if self.is_stale {
            return Err(
                Error::busy(format!("{} has to be read again", self.stream)).hint("try again")
            );
        }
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
    ///
    /// A state that came from the journal is never emptied: if it cannot be replaced, it stays, as stale.
    pub(in crate::journal) fn catch_up(&mut self, tables: &Tables<impl Table>) -> Result<()> {
        // A replica runs ahead of the journal when the transaction that fed it did not commit.
        // After a redaction it would write the secret back into snapshots and files.
        let redacted_at = tables.redacted_at()?;
        self.is_stale |= redacted_at != self.redacted_at
            || tables.hash_at(&self.stream, self.version)? != Some(self.hash);
        if self.is_stale {
            self.restore(tables)?;
            (self.redacted_at, self.is_stale) = (redacted_at, false);
        }
        for event in tables.stream_after(&self.stream, self.version)? {
            self.replay(&event?)?;
        }
        self.was_stored |= self.version > 0;
        Ok(())
    }

    pub(in crate::journal) fn replay(&mut self, event: &Event) -> Result<()> {
        self.state.replay(event)?;
        self.pass(event);
        Ok(())
    }

    /// Notes that the state now includes `event`.
    pub(in crate::journal) fn pass(&mut self, event: &Event) {
        const ENVELOPE_BYTES: usize = 160;
        (self.version, self.hash, self.updated) = (event.version, event.hash, event.at);
        // A first event, such as a flight's graph, loads as quickly as a snapshot of it would.
        let part = if event.version == 1 { &mut self.snapshot_bytes } else { &mut self.tail_bytes };
        *part += ENVELOPE_BYTES + event.data().len();
    }

    /// Starts again from the snapshot if there is a sound one, and from the first event if not.
    fn restore(&mut self, tables: &Tables<impl Table>) -> Result<()> {
        let snapshot = Cached::read(&tables.snapshots, &self.stream, self.state.projection())?;
        if let Some(it) = snapshot
            && tables.hash_at(&self.stream, it.version)? == Some(it.hash)
            && self.state.restore(&it.json)
        {
            (self.version, self.hash, self.updated) = (it.version, it.hash, it.updated);
            (self.tail_bytes, self.snapshot_bytes) = (0, it.json.len());
            return Ok(());
        }
        let first = tables.stream_after(&self.stream, 0)?.next().transpose()?;
        if first.is_none() && self.was_stored {
            return Err(
                no_such_stream(&self.stream).hint("an older journal may have been put back")
            );
        }
        self.state.begin_again(first.as_ref())?;
        (self.version, self.hash, self.updated) = (0, Digest::default(), Timestamp::EPOCH);
        (self.tail_bytes, self.snapshot_bytes) = (0, 0);
        first.iter().for_each(|event| self.pass(event));
        Ok(())
    }

    /// A snapshot, once the events since the last one reach a set share of it. That keeps the
    /// cost of all snapshots linear in the history, and the cost of loading linear in the state.
    pub(in crate::journal) fn snapshot_if_due(&mut self) -> Option<Cached> {
        const LEAST_TAIL_BYTES: usize = 8 << 10;
        let due_bytes = self.snapshot_bytes * self.state.tail_percent() / 100;
        if self.tail_bytes < LEAST_TAIL_BYTES.max(due_bytes) {
            return None;
        }
        let snapshot = self.snapshot();
        (self.tail_bytes, self.snapshot_bytes) = (0, snapshot.json.len());
        Some(snapshot)
    }

    pub(in crate::journal) fn snapshot(&self) -> Cached {
        self.cached(self.state.snapshot())
    }

    pub(in crate::journal) fn summary(&self) -> Cached {
        let summary = RawValue::from_string(self.state.summary()).expect("a summary is JSON");
        let Self { version, updated, .. } = *self;
        self.cached(to_json(&StreamSummary {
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
}
