//! Finding events by stream, version and key.
//!
//! redb does not check the pages that it reads, so a garbled row could hide an event. Before saying
//! that an index has nothing more, the rows on both sides of the gap are held to their events.

use redb::AccessGuard;
use serde::Serialize;

use super::record;
use super::tables::{Bytes, Table, Tables, number};
use crate::Result;
use crate::journal::event::Position;
use crate::journal::integrity::damage::{Damage, Stored};
use crate::journal::{Digest, Event, StreamId};

/// Where a stream ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tip {
    /// The stream's name.
    pub stream: StreamId,
    /// The version of its latest event.
    pub version: u64,
    /// The `seq` of its latest event.
    pub seq: u64,
}

type Found<'a> = redb::Result<(AccessGuard<'a, Bytes>, AccessGuard<'a, Bytes>)>;

#[derive(Clone, Copy)]
pub enum Index {
    Version,
    Key,
}

impl Index {
    pub const ALL: [Self; 2] = [Self::Version, Self::Key];

    pub fn name(self) -> &'static str {
        match self {
            Self::Version => "version",
            Self::Key => "key",
        }
    }

    /// What this index files `event` under, if it holds it.
    pub fn row_of(self, event: &Event) -> Option<Vec<u8>> {
        let mut row = Vec::new();
        self.put_row(&event.position(), &mut row).then_some(row)
    }

    /// Makes `row` that, and says whether there is one.
    pub fn put_row(self, event: &Position<'_>, row: &mut Vec<u8>) -> bool {
        let version = event.version.to_be_bytes();
        let rest = match (self, event.key) {
            (Self::Version, _) => version.as_slice(),
            (Self::Key, Some(key)) => key.as_bytes(),
            (Self::Key, None) => return false,
        };
        row.clear();
        [event.stream.as_bytes(), &[0], rest].iter().for_each(|it| row.extend_from_slice(it));
        true
    }
}

fn row(stream: &StreamId, rest: &[u8]) -> Vec<u8> {
    [stream.as_str().as_bytes(), &[0], rest].concat()
}

fn version_row(stream: &StreamId, version: u64) -> Vec<u8> {
    row(stream, &version.to_be_bytes())
}

impl<T: Table> Tables<T> {
    pub(in crate::journal) fn index(&self, index: Index) -> &T {
        match index {
            Index::Version => &self.versions,
            Index::Key => &self.keys,
        }
    }

    pub(in crate::journal) fn look_up(&self, index: Index, row: &[u8]) -> Result<Option<u64>> {
        let seq = self.index(index).get(row).stored()?;
        seq.map(|seq| number(seq.value(), index.name())).transpose()
    }

    /// The events, less their data, of the last row before `row` and of the first from it on.
    fn around(&self, index: Index, row: &[u8]) -> Result<[Option<Event>; 2]> {
        let (table, name) = (self.index(index), index.name());
        let neighbour = |found: Option<Found<'_>>, is_before: bool| -> Result<_> {
            let Some((beside, seq)) = found.transpose().stored()? else { return Ok(None) };
            let (beside, seq) = (beside.value(), number(seq.value(), name)?);
            let stored = self.events.get(seq.to_be_bytes().as_slice()).stored()?;
            let event = record::skim(seq, stored.ok_or(Damage::Missing { seq })?.value())?;
            if index.row_of(&event).as_deref() != Some(beside) || (beside < row) != is_before {
                return Err(Damage::Unindexed { index: name, seq }.into());
            }
            Ok(Some(event))
        };
        Ok([
            neighbour(table.range(..row).stored()?.next_back(), true)?,
            neighbour(table.range(row..).stored()?.next(), false)?,
        ])
    }

    pub(in crate::journal) fn seq_of(
        &self,
        stream: &StreamId,
        version: u64,
    ) -> Result<Option<u64>> {
        let row = version_row(stream, version);
        match self.look_up(Index::Version, &row)? {
            None => self.around(Index::Version, &row).map(|_| None),
            found => Ok(found),
        }
    }

    /// The `seq` of the stream's event that carries an idempotency key.
    pub fn seq_of_key(&self, stream: &StreamId, key: &str) -> Result<Option<u64>> {
        let [_, next] = self.around(Index::Key, &row(stream, key.as_bytes()))?;
        let found = next.filter(|it| it.stream == *stream && it.key.as_deref() == Some(key));
        Ok(found.map(|event| event.seq))
    }

    /// The hash of a stream's event, if the stream is that long.
    pub(in crate::journal) fn hash_at(
        &self,
        stream: &StreamId,
        version: u64,
    ) -> Result<Option<Digest>> {
        let Some(seq) = self.seq_of(stream, version)? else { return Ok(None) };
        Ok(Some(self.hashes(seq)?.ok_or(Damage::Missing { seq })?.1))
    }

    pub fn tip(&self, stream: &StreamId) -> Result<Option<Tip>> {
        let [last, _] = self.around(Index::Version, &version_row(stream, u64::MAX))?;
        Ok(last.filter(|event| event.stream == *stream).map(tip_at))
    }

    /// The streams whose names start with `prefix`, by name. It skips over their events.
    pub fn tips(&self, prefix: &str) -> Result<Vec<Tip>> {
        let mut tips = Vec::<Tip>::new();
        let [_, mut next] = self.around(Index::Version, prefix.as_bytes())?;
        while let Some(first) = next.filter(|event| event.stream.as_str().starts_with(prefix)) {
            let [last, after] =
                self.around(Index::Version, &version_row(&first.stream, u64::MAX))?;
            let is_in_order = tips.last().is_none_or(|tip| tip.stream < first.stream);
            let last = last.filter(|last| last.stream == first.stream && is_in_order);
            tips.push(tip_at(last.ok_or(Damage::Index { index: "version" })?));
            next = after;
        }
        Ok(tips)
    }

    /// A stream's events after `version`, in order.
    pub fn stream_after(
        &self,
        stream: &StreamId,
        version: u64,
    ) -> Result<impl Iterator<Item = Result<Event>> + use<'_, T>> {
        let last = self.tip(stream)?.map_or(0, |tip| tip.version);
        let mut rows =
            self.versions.range(version_row(stream, version + 1).as_slice()..).stored()?;
        let stream = stream.clone();
        Ok((version + 1..=last).map(move |version| {
            let (_, seq) = rows.next().ok_or(Damage::Index { index: "version" })?.stored()?;
            let event = self.event(number(seq.value(), "version")?)?;
            if event.stream != stream || event.version != version {
                return Err(Damage::Unindexed { index: "version", seq: event.seq }.into());
            }
            Ok(event)
        }))
    }
}

fn tip_at(Event { stream, version, seq, .. }: Event) -> Tip {
    Tip { stream, version, seq }
}
