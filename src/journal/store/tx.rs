//! A write transaction: the only code that adds to the history. Only a redaction changes any of it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::index::Index;
use super::record;
use super::tables::{Bytes, Table, Tables};
use crate::journal::cache::replica::Typed;
use crate::journal::cache::unsettled;
use crate::journal::integrity::damage::{Damage, Stored};
use crate::journal::machine::{self, State};
use crate::journal::{
    Author, Digest, Draft, Event, FIRST_FORMAT, Head, Kinds, Machine, Replica, StreamId,
};
use crate::{Error, Result};

pub struct Tx<'t> {
    /// The journal as this transaction has it so far.
    pub tables: Tables<redb::Table<'t, Bytes, Bytes>>,
    pub(in crate::journal) head: Head,
    format: u32,
    kinds: Kinds,
    /// The machines that untyped events have gone to, kept so that a batch loads each once.
    loaded: BTreeMap<StreamId, Box<Replica<dyn State>>>,
    changed: bool,
}

/// What became of one draft.
#[derive(Debug)]
pub struct Appended {
    pub event: Event,
    /// The draft's key was already there, so `event` is the earlier one.
    pub repeated: bool,
}

impl<'t> Tx<'t> {
    pub(in crate::journal) fn new(
        tables: Tables<redb::Table<'t, Bytes, Bytes>>,
        kinds: Kinds,
    ) -> Result<Self> {
        let (head, format) = (tables.head()?, tables.format()?);
        Ok(Self { head, format, tables, kinds, loaded: BTreeMap::new(), changed: false })
    }

    /// Brings `replica` up to date, and lets `edit` record typed events in its stream.
    pub(in crate::journal) fn edit<M: Machine, T>(
        &mut self,
        replica: &mut Typed<M>,
        edit: impl FnOnce(&mut Editor<'_, 't, M>) -> Result<T>,
    ) -> Result<T> {
        replica.catch_up(&self.tables)?;
        let before = replica.version;
        let value = edit(&mut Editor { tx: self, replica })?;
        if replica.version != before {
            self.cache(replica)?;
        }
        Ok(value)
    }

    /// Appends an untyped event, which passes the same rules as a typed one.
    pub fn append(&mut self, draft: Draft, author: &Author) -> Result<Appended> {
        if let Some(event) = self.tables.repeat_of(&draft)? {
            return Ok(Appended { event, repeated: true });
        }
        let version = self.tables.tip(&draft.stream)?.map_or(0, |tip| tip.version);
        if let Some(expected) = draft.expect_version.filter(|expected| *expected != version) {
            return Err(Error::conflict(format!(
                "{} is at version {version}, not {expected}",
                draft.stream
            ))
            .hint("read the stream again, and decide from its present state"));
        }
        let prev = self.tables.hash_at(&draft.stream, version)?.unwrap_or_default();
        let event = self.seal(draft, author, version, prev, |it| self.kinds.format_of(it))?;
        self.accept(&event)?;
        Ok(Appended { event, repeated: false })
    }

    /// Admits and stores an event that is already sealed, and that follows its stream's tip.
    pub(in crate::journal) fn accept(&mut self, event: &Event) -> Result<()> {
        let replica = match self.loaded.entry(event.stream.clone()) {
            Entry::Occupied(entry) => Some(entry.into_mut()),
            Entry::Vacant(entry) => {
                self.kinds.replica(&event.stream)?.map(|replica| entry.insert(replica))
            }
        };
        if let Some(replica) = replica {
            replica.catch_up(&self.tables)?;
            replica.state.accept(event)?;
            replica.pass(event);
        }
        self.insert(event)
    }

    /// Wraps a draft as the event after `version`, whose hash is `prev`.
    fn seal(
        &self,
        draft: Draft,
        author: &Author,
        version: u64,
        prev: Digest,
        format_of: impl FnOnce(&Event) -> Result<u32>,
    ) -> Result<Event> {
        let mut event = Event {
            seq: self.head.seq + 1,
            format: FIRST_FORMAT,
            stream: draft.stream,
            version: version + 1,
            event_type: draft.event_type,
            at: author.at,
            actor: author.actor.clone(),
            key: draft.key,
            prev,
            hash: Digest::default(),
            redacted: None,
            data: draft.data,
        };
        event.check_names()?;
        // Before the size, whose refusal of an unknown kind quotes the stream's name.
        if !author.force {
            event.refuse_credentials_in_names()?;
        }
        self.kinds.check_size(&event)?;
        if !author.force {
            event.data.refuse_credentials()?;
        }
        event.format = format_of(&event)?;
        event.hash = record::hash(&event);
        Ok(event)
    }

    pub(in crate::journal) fn insert(&mut self, event: &Event) -> Result<()> {
        if event.needed_format() > self.format {
            self.format = event.needed_format();
            self.tables.set_format(self.format)?;
        }
        self.head = self.head.advance(event.hash);
        self.changed = true;
        let seq = self.head.seq.to_be_bytes();
        let Tables { events, versions, keys, .. } = &mut self.tables;
        events.insert(seq.as_slice(), record::encode(event, self.head).as_slice()).stored()?;
        for (index, table) in [(Index::Version, versions), (Index::Key, keys)] {
            if let Some(row) = index.row_of(event) {
                table.insert(row.as_slice(), seq.as_slice()).stored()?;
            }
        }
        Ok(())
    }

    /// Stores an event in its old place, with its redacted data.
    pub(in crate::journal) fn overwrite(&mut self, event: &Event) -> Result<()> {
        let seq = event.seq;
        let head = self.tables.head_at(seq)?.ok_or(Damage::Missing { seq })?;
        let record = record::encode(event, head);
        self.changed = true;
        self.tables.events.insert(seq.to_be_bytes().as_slice(), record.as_slice()).stored()?;
        Ok(())
    }

    fn cache(&mut self, replica: &mut Replica<impl State + ?Sized>) -> Result<()> {
        if let Some(snapshot) = replica.snapshot_if_due() {
            snapshot.write(&mut self.tables.snapshots, replica.stream())?;
        }
        unsettled::mark(&mut self.tables.summaries, replica.stream(), !replica.state.is_settled())?;
        replica.summary().write(&mut self.tables.summaries, replica.stream())
    }

    /// Replaces a stream's caches with those of a replica that was built from the events alone.
    pub(in crate::journal) fn recache(&mut self, replica: &mut Replica<dyn State>) -> Result<()> {
        self.tables.snapshots.remove(replica.stream().as_str().as_bytes()).stored()?;
        replica.catch_up(&self.tables)?;
        self.changed = true;
        self.cache(replica)
    }

    /// The new head, or `None` if there is nothing to commit.
    pub(in crate::journal) fn finish(mut self) -> Result<Option<Head>> {
        for mut replica in std::mem::take(&mut self.loaded).into_values() {
            replica.catch_up(&self.tables)?;
            self.cache(&mut *replica)?;
        }
        Ok(self.changed.then_some(self.head))
    }
}

impl<T: Table> Tables<T> {
    /// The event that a draft repeats, if its key has been used.
    pub fn repeat_of(&self, draft: &Draft) -> Result<Option<Event>> {
        let Some(key) = &draft.key else { return Ok(None) };
        let Some(seq) = self.seq_of_key(&draft.stream, key)? else { return Ok(None) };
        let event = self.event(seq)?;
        let was_redacted = |was| was == Digest::of(draft.data.as_str().as_bytes());
        let has_its_data = event.data == draft.data || event.redacted.is_some_and(was_redacted);
        if event.event_type != draft.event_type || !has_its_data {
            let Event { stream, version, .. } = event;
            return Err(Error::conflict(format!(
                "key {key:?} belongs to version {version} of {stream}, which differs"
            ))
            .hint("use a new key for a new event"));
        }
        Ok(Some(event))
    }
}

/// One stream, open for typed events.
pub struct Editor<'e, 't, M: Machine> {
    tx: &'e mut Tx<'t>,
    replica: &'e mut Typed<M>,
}

impl<M: Machine> Editor<'_, '_, M> {
    /// See [`OpenStream::redactions`](crate::journal::OpenStream::redactions).
    pub fn redactions(&self) -> u64 {
        self.replica.redacted_at
    }

    pub fn state(&self) -> Result<&M> {
        self.replica.state()
    }

    /// Admits, stores and applies one event. A refusal leaves the transaction as it was.
    pub fn record(&mut self, author: &Author, typed: M::Event) -> Result<()> {
        self.record_keyed(author, typed, None)
    }

    /// [`record`](Self::record)s an event that `key` finds from now on, unless it finds an earlier one.
    pub fn record_keyed(
        &mut self,
        author: &Author,
        typed: M::Event,
        mut key: Option<String>,
    ) -> Result<()> {
        let stream = self.replica.stream();
        if let Some(wanted) = &key
            && self.tx.tables.seq_of_key(stream, wanted)?.is_some()
        {
            key = None;
        }
        let draft = Draft { key, ..machine::draft(stream, &typed)? };
        let event = self.tx.seal(draft, author, self.replica.version, self.replica.hash, |_| {
            Ok(M::format_of(&typed))
        })?;
        M::admit(self.replica.get(), &typed, &(&event).into())?;
        self.tx.insert(&event)?;
        tracing::trace!(stream = %event.stream, version = event.version, event.event_type, "recorded");
        machine::step(&mut self.replica.state, typed, &(&event).into());
        self.replica.pass(&event);
        Ok(())
    }
}
