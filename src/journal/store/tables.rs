//! The database's tables, and reading them. The same code reads inside a write transaction.

use redb::{ReadableTable, TableDefinition};

use super::record;
use crate::journal::integrity::damage::{Damage, Stored};
use crate::journal::{Digest, Event, FIRST_FORMAT, FORMAT, Head};
use crate::{Error, Result};

/// Keys and values are plain bytes, so that damaged ones reach our checks and not redb's decoders.
pub type Bytes = &'static [u8];
pub type Definition = TableDefinition<'static, Bytes, Bytes>;

/// The one table that every format has.
const META: Definition = TableDefinition::new("meta");
const FORMAT_KEY: &[u8] = b"format";
const REDACTED_KEY: &[u8] = b"redacted";

/// A table of either sort of transaction.
pub trait Table: ReadableTable<Bytes, Bytes> {}
impl<T: ReadableTable<Bytes, Bytes>> Table for T {}

/// The journal as of one moment.
pub struct Tables<T> {
    /// `format` → the newest format among the events, as decimal text.
    /// `redacted` → the `seq` that the journal had reached at the latest redaction.
    meta: T,
    /// `seq` → record. This is the history; the other tables follow from it.
    pub(in crate::journal) events: T,
    /// `stream ‖ 0 ‖ version` → `seq`.
    pub(in crate::journal) versions: T,
    /// `stream ‖ 0 ‖ key` → `seq`.
    pub(in crate::journal) keys: T,
    /// `stream` → a machine's state at some version.
    pub(in crate::journal) snapshots: T,
    /// `stream` → a machine's summary of itself, for listings.
    pub(in crate::journal) summaries: T,
}

pub(in crate::journal) fn number(bytes: &[u8], index: &'static str) -> Result<u64> {
    Ok(u64::from_be_bytes(bytes.try_into().map_err(|_| Damage::Index { index })?))
}

pub(in crate::journal) fn refuse_newer(what: &str, format: u32) -> Result<()> {
    if format <= FORMAT {
        return Ok(());
    }
    Err(Error::failed(format!(
        "{what} has format {format}, which is newer than this contrail's format {FORMAT}"
    ))
    .hint("upgrade contrail; nothing was changed"))
}

fn format_in(meta: &impl Table) -> Result<u32> {
    let stored = meta.get(FORMAT_KEY).stored()?;
    let format = stored.and_then(|text| str::from_utf8(text.value()).ok()?.parse().ok());
    Ok(format.ok_or_else(|| Damage::Database("it names no format".into()))?)
}

impl<'t> Tables<redb::Table<'t, Bytes, Bytes>> {
    /// The tables of a new journal.
    pub(in crate::journal) fn create(transaction: &'t redb::WriteTransaction) -> Result<()> {
        let meta = transaction.open_table(META).stored()?;
        Self::beside(meta, |table| transaction.open_table(table))?.set_format(FIRST_FORMAT)
    }

    pub(in crate::journal) fn set_format(&mut self, format: u32) -> Result<()> {
        self.meta.insert(FORMAT_KEY, format.to_string().as_bytes()).stored().map(drop)
    }

    pub(in crate::journal) fn set_redacted_at(&mut self, seq: u64) -> Result<()> {
        self.meta.insert(REDACTED_KEY, seq.to_be_bytes().as_slice()).stored().map(drop)
    }

    /// Fills the tables of a new file with every row of another.
    pub(super) fn copy(
        from: &Tables<impl Table>,
        transaction: &'t redb::WriteTransaction,
    ) -> Result<()> {
        let meta = transaction.open_table(META).stored()?;
        let Self { meta, events, versions, keys, snapshots, summaries } =
            Self::beside(meta, |table| transaction.open_table(table))?;
        for (from, mut to) in [
            (&from.meta, meta),
            (&from.events, events),
            (&from.versions, versions),
            (&from.keys, keys),
            (&from.snapshots, snapshots),
            (&from.summaries, summaries),
        ] {
            for row in from.iter().stored()? {
                let (key, value) = row.stored()?;
                to.insert(key.value(), value.value()).stored()?;
            }
        }
        Ok(())
    }
}

impl<T: Table> Tables<T> {
    /// Checks the format each time, as a newer build may raise it while this one has the file open.
    pub(in crate::journal) fn open(
        mut open: impl FnMut(Definition) -> Result<T, redb::TableError>,
    ) -> Result<Self> {
        let meta = open(META).stored()?;
        refuse_newer("the journal", format_in(&meta)?)?;
        Self::beside(meta, open)
    }

    fn beside(
        meta: T,
        mut open: impl FnMut(Definition) -> Result<T, redb::TableError>,
    ) -> Result<Self> {
        let mut table = |name| open(TableDefinition::new(name)).stored();
        Ok(Self {
            meta,
            events: table("events")?,
            versions: table("versions")?,
            keys: table("keys")?,
            snapshots: table("snapshots")?,
            summaries: table("cards")?,
        })
    }

    /// The oldest format that has all of the journal's events.
    pub fn format(&self) -> Result<u32> {
        format_in(&self.meta)
    }

    /// Changes with each redaction, which hashes do not show. What was read before one is stale.
    pub(in crate::journal) fn redacted_at(&self) -> Result<u64> {
        let seq = self.meta.get(REDACTED_KEY).stored()?;
        seq.map_or(Ok(0), |seq| number(seq.value(), "redaction"))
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

    pub(in crate::journal) fn hashes(&self, seq: u64) -> Result<Option<(Head, Digest)>> {
        let record = self.events.get(seq.to_be_bytes().as_slice()).stored()?;
        Ok(record.map(|record| record::hashes(seq, record.value())).transpose()?)
    }

    pub fn event(&self, seq: u64) -> Result<Event> {
        let record = self.events.get(seq.to_be_bytes().as_slice()).stored()?;
        Ok(record::decode(seq, record.ok_or(Damage::Missing { seq })?.value())?.0)
    }

    /// Every event after `seq`, in order, with the head that it made.
    pub(in crate::journal) fn events_after(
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
}
