//! The database's tables, and reading them. The same code reads inside a write transaction.

use redb::{ReadableTable, TableDefinition};
use serde::Serialize;

use super::damage::{Damage, Stored};
use super::{Digest, Event, Head, StreamId, record};
use crate::Result;

/// Keys and values are plain bytes, so that damaged ones reach our checks and not redb's decoders.
pub type Bytes = &'static [u8];
pub type Definition = TableDefinition<'static, Bytes, Bytes>;

/// `format` → the journal's format, as decimal text.
pub const META: Definition = TableDefinition::new("meta");

/// A table of either sort of transaction.
pub trait Table: ReadableTable<Bytes, Bytes> {}
impl<T: ReadableTable<Bytes, Bytes>> Table for T {}

/// The journal as of one moment.
pub struct Tables<T> {
    /// `seq` → record. This is the history; the other tables follow from it.
    pub(super) events: T,
    /// `stream ‖ 0 ‖ version` → `seq`.
    pub(super) versions: T,
    /// `stream ‖ 0 ‖ key` → `seq`.
    pub(super) keys: T,
    /// `stream` → a machine's state at some version.
    pub(super) snapshots: T,
    /// `stream` → a machine's summary of itself, for listings.
    pub(super) cards: T,
}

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

pub(super) fn scoped(stream: &StreamId, rest: &[u8]) -> Vec<u8> {
    [stream.as_str().as_bytes(), &[0], rest].concat()
}

pub(super) fn version_key(stream: &StreamId, version: u64) -> Vec<u8> {
    scoped(stream, &version.to_be_bytes())
}

pub(super) fn number(bytes: &[u8], index: &'static str) -> Result<u64> {
    Ok(u64::from_be_bytes(bytes.try_into().map_err(|_| Damage::Index { index })?))
}

impl<T: Table> Tables<T> {
    pub(super) fn open(
        mut open: impl FnMut(Definition) -> Result<T, redb::TableError>,
    ) -> Result<Self> {
        let mut table = |name| open(TableDefinition::new(name)).stored();
        Ok(Self {
            events: table("events")?,
            versions: table("versions")?,
            keys: table("keys")?,
            snapshots: table("snapshots")?,
            cards: table("cards")?,
        })
    }

    pub fn head(&self) -> Result<Head> {
        let Some((seq, record)) = self.events.last().stored()? else { return Ok(Head::default()) };
        Ok(record::hashes(number(seq.value(), "sequence")?, record.value())?.0)
    }

    /// The head as it was after event `seq`, if the journal is that long.
    pub fn head_at(&self, seq: u64) -> Result<Option<Head>> {
        match seq {
            0 => Ok(Some(Head::default())),
            _ => Ok(self.hashes(seq)?.map(|(head, _)| head)),
        }
    }

    /// The hash of a stream's event, if the stream is that long.
    pub(super) fn hash_at(&self, stream: &StreamId, version: u64) -> Result<Option<Digest>> {
        let Some(seq) = self.seq_of(stream, version)? else { return Ok(None) };
        Ok(Some(self.hashes(seq)?.ok_or(Damage::Missing { seq })?.1))
    }

    fn hashes(&self, seq: u64) -> Result<Option<(Head, Digest)>> {
        let record = self.events.get(seq.to_be_bytes().as_slice()).stored()?;
        Ok(record.map(|record| record::hashes(seq, record.value())).transpose()?)
    }

    pub fn event(&self, seq: u64) -> Result<Event> {
        let record = self.events.get(seq.to_be_bytes().as_slice()).stored()?;
        Ok(record::decode(seq, record.ok_or(Damage::Missing { seq })?.value())?.0)
    }

    /// Every event after `seq`, in order, with the head that it made.
    pub(super) fn events_after(
        &self,
        mut seq: u64,
    ) -> Result<impl Iterator<Item = Result<(Event, Head)>>> {
        let rows = self.events.range(seq.saturating_add(1).to_be_bytes().as_slice()..).stored()?;
        Ok(rows.map(move |row| {
            let (key, record) = row.stored()?;
            seq += 1;
            if key.value() != seq.to_be_bytes() {
                return Err(Damage::Missing { seq }.into());
            }
            Ok(record::decode(seq, record.value())?)
        }))
    }

    /// A stream's events after `version`, in order.
    pub fn stream_after(
        &self,
        stream: &StreamId,
        mut version: u64,
    ) -> Result<impl Iterator<Item = Result<Event>> + use<'_, T>> {
        let (first, last) = (version_key(stream, version + 1), version_key(stream, u64::MAX));
        let rows = self.versions.range(first.as_slice()..=last.as_slice()).stored()?;
        let stream = stream.clone();
        Ok(rows.map(move |row| {
            version += 1;
            let event = self.event(number(row.stored()?.1.value(), "version")?)?;
            if event.stream != stream || event.version != version {
                return Err(Damage::Unindexed { index: "version", seq: event.seq }.into());
            }
            Ok(event)
        }))
    }

    pub(super) fn seq_of(&self, stream: &StreamId, version: u64) -> Result<Option<u64>> {
        let seq = self.versions.get(version_key(stream, version).as_slice()).stored()?;
        seq.map(|seq| number(seq.value(), "version")).transpose()
    }

    /// The `seq` of the stream's event that carries an idempotency key.
    pub fn seq_of_key(&self, stream: &StreamId, key: &str) -> Result<Option<u64>> {
        let seq = self.keys.get(scoped(stream, key.as_bytes()).as_slice()).stored()?;
        seq.map(|seq| number(seq.value(), "key")).transpose()
    }

    pub fn tip(&self, stream: &StreamId) -> Result<Option<Tip>> {
        let (first, last) = (version_key(stream, 0), version_key(stream, u64::MAX));
        let mut rows = self.versions.range(first.as_slice()..=last.as_slice()).stored()?;
        let Some((key, seq)) = rows.next_back().transpose().stored()? else { return Ok(None) };
        let version = number(key.value().get(first.len() - 8..).unwrap_or_default(), "version")?;
        Ok(Some(Tip { stream: stream.clone(), version, seq: number(seq.value(), "version")? }))
    }

    /// The streams whose names start with `prefix`, by name. It skips over their events.
    pub fn tips(&self, prefix: &str) -> Result<Vec<Tip>> {
        let damaged = || Damage::Index { index: "version" };
        let mut tips = Vec::new();
        let mut from = prefix.as_bytes().to_vec();
        loop {
            let row =
                self.versions.range(from.as_slice()..).stored()?.next().transpose().stored()?;
            let Some((key, _)) = row.filter(|(key, _)| key.value().starts_with(prefix.as_bytes()))
            else {
                return Ok(tips);
            };
            let name = key.value().split(|byte| *byte == 0).next().unwrap_or_default();
            let stream = StreamId::stored(str::from_utf8(name).map_err(|_| damaged())?);
            let next = [name, &[1]].concat();
            if next <= from {
                return Err(damaged().into());
            }
            from = next;
            tips.push(self.tip(&stream)?.ok_or_else(damaged)?);
        }
    }
}
