//! Takes a secret out of the journal and its files, and leaves every hash as it was.
//!
//! One transaction changes the events and records that it did. The files follow, and then the
//! database is copied, to leave its free pages behind. Running it again finishes any of that.

mod files;
pub(super) mod secrets;
pub(super) mod voucher;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use serde::Serialize;

use self::files::Holders;
use self::secrets::Secrets;
use self::voucher::{RedactedEvent, Redaction, RedactionEvent};
use super::local::LocalEvent;
use super::store::tables::{Table, Tables};
use super::{Author, Digest, Kinds, Machine, Role, Store, StreamId, Tx, Typed};
use crate::base::error::{IoContext, require};
use crate::testing::seam::seam;
use crate::{Error, Result};

/// How many events one redaction names, which keeps it within the limit on data.
const EVENTS_EACH: usize = 4000;
/// How often a redaction is repeated when running processes write the secret again.
const ROUNDS: usize = 3;

/// Where a secret is. None of this holds the secret.
#[derive(Debug, Default, Serialize)]
pub struct Findings {
    pub events: Vec<Holder>,
    pub files: Vec<String>,
    /// Whether the secret is anywhere in the database's file: in an event, a snapshot or a free page.
    pub in_database: bool,
    /// The places that it cannot be taken out of, each with the reason.
    pub unreached: Vec<String>,
}

/// An event whose data holds a secret.
#[derive(Debug, Serialize)]
pub struct Holder {
    pub seq: u64,
    pub stream: String,
    pub version: u64,
    #[serde(rename = "type")]
    pub event_type: String,
}

impl Findings {
    pub fn is_empty(&self) -> bool {
        self.events.is_empty() && self.files.is_empty() && !self.in_database
    }
}

/// The versions of the events that hold a secret, by stream.
type Streams = BTreeMap<StreamId, BTreeSet<u64>>;

impl Store {
    /// Looks for the secrets, and fails if taking them out would break a stream. It changes nothing.
    pub fn find_secrets(&self, secrets: &Secrets) -> Result<Findings> {
        self.survey(secrets).map(|(findings, ..)| findings)
    }

    /// Takes the secrets out, and says where they were.
    pub fn redact(&self, secrets: &Secrets, author: &Author) -> Result<Findings> {
        require!(author.actor.role == Role::Person, "only a person may redact"; "ask one to");
        require!(
            !secrets.are_in(author.actor.name()),
            "your own name holds the secret, and would be recorded"; "set CONTRAIL_ACTOR to another"
        );
        let mut all = Findings::default();
        for round in 0..=ROUNDS {
            let (mut found, streams, mut holders) = self.survey(secrets)?;
            if found.is_empty() {
                return Ok(Findings { unreached: found.unreached, ..all });
            }
            // In the database alone, a second time, it is part of something that has to stay.
            if round == ROUNDS || round > 0 && found.events.is_empty() && found.files.is_empty() {
                let events = found.events.iter().map(|it| format!("event {}", it.seq));
                let again =
                    events.chain(found.files).map(|it| format!("{it}: it keeps coming back"));
                found.unreached.extend(again);
                if found.unreached.is_empty() {
                    found.unreached.push("the database: it is part of redb's own records".into());
                }
                return Ok(Findings { unreached: found.unreached, ..all });
            }
            // What people have typed is recorded first, so that it is neither lost nor left out.
            if !holders.rendered.is_empty() {
                self.refresh(streams.keys().filter(|it| self.kinds.file_sync(it).is_some()));
                holders = self.files_holding(secrets)?;
            }
            // An older contrail would not see the file replaced, and recording this shuts those out.
            let is_raised = self.read(|view| view.format())? >= voucher::FORMAT;
            if !found.events.is_empty() || !found.files.is_empty() || !is_raised {
                self.take_out(secrets, &holders, author)?;
            }
            self.replace_file()?;
            all.events.append(&mut found.events);
            all.files.append(&mut found.files);
            all.in_database |= found.in_database;
        }
        unreachable!("the last round returns")
    }

    fn survey(&self, secrets: &Secrets) -> Result<(Findings, Streams, Holders)> {
        self.require_file()?;
        let (mut findings, streams) = self.read(|view| view.survey(secrets, self.kinds))?;
        let holders = self.files_holding(secrets)?;
        let paths = holders.rendered.iter().chain(holders.others.keys());
        findings.files.extend(paths.map(|path| secrets.hide(path.display())));
        findings.unreached.extend(holders.unreached.iter().map(|it| secrets.hide(it)));
        let places = self.raw_file().and_then(|file| secrets.find_in(file));
        findings.in_database = !places.doing("read", &self.path())?.is_empty();
        Ok((findings, streams, holders))
    }

    fn raw_file(&self) -> io::Result<Box<dyn Read>> {
        seam!(|world| Ok(Box::new(io::Cursor::new(world.contents(&self.path())))));
        Ok(Box::new(File::open(self.path())?))
    }

    fn take_out(&self, secrets: &Secrets, holders: &Holders, author: &Author) -> Result<()> {
        let digests = holders.others.iter().filter_map(|(path, places)| {
            let name = path.strip_prefix(self.home()).ok()?.to_str()?;
            (!secrets.are_in(name)).then_some((name.into(), files::digest_after(path, places)?))
        });
        let digests = digests.collect();
        self.write(|tx| tx.redact(secrets, self.kinds, digests, author))?;
        holders.others.iter().try_for_each(|(path, places)| files::overwrite(path, places))?;
        let (now, _) = self.rendered()?;
        for (path, before) in &holders.renderings {
            // A file may change without holding all of the secret, as when it shows only its start.
            if holders.rendered.contains(path) || now.get(path).is_some_and(|now| now != before) {
                files::render_again(path, before, &now, secrets)?;
            }
        }
        Ok(())
    }
}

impl<T: Table> Tables<T> {
    fn survey(&self, secrets: &Secrets, kinds: Kinds) -> Result<(Findings, Streams)> {
        let (mut findings, mut streams) = (Findings::default(), Streams::new());
        for row in self.events_after(0)? {
            let (event, _) = row?;
            let (seq, version) = (event.seq, event.version);
            let redacted =
                secrets.redact(&event).filter(|_| event.stream.kind() != Redaction::KIND);
            if event.names().any(|name| secrets.are_in(name)) {
                let why = "its hash covers its stream, type, actor and key";
                findings.unreached.push(format!("event {seq}: {why}"));
            } else if secrets.are_in(redacted.as_ref().unwrap_or(&event).data()) {
                let why = "it is not within one string or number that can be changed";
                findings.unreached.push(format!("event {seq}: {why}"));
            }
            if redacted.is_some() {
                let (stream, event_type) =
                    (secrets.hide(&event.stream), secrets.hide(event.event_type));
                findings.events.push(Holder { seq, stream, version, event_type });
                streams.entry(event.stream).or_default().insert(version);
            }
        }
        for (stream, versions) in &streams {
            self.rehearse(stream, versions, secrets, kinds)?;
        }
        Ok((findings, streams))
    }

    /// Runs a stream past its machine's rules as it would be without the secrets.
    fn rehearse(
        &self,
        stream: &StreamId,
        versions: &BTreeSet<u64>,
        secrets: &Secrets,
        kinds: Kinds,
    ) -> Result<()> {
        let mut replica = kinds.replica(stream)?;
        for event in self.stream_after(stream, 0)? {
            let event = event?;
            let redacted = versions.contains(&event.version).then(|| secrets.redact(&event));
            let event = redacted.flatten().unwrap_or(event);
            let accepted = kinds.check_size(&event).and_then(|()| {
                replica.iter_mut().try_for_each(|replica| replica.state.accept(&event))
            });
            accepted.map_err(|cause| {
                let seq = event.seq;
                let problem =
                    format!("without the secret, {stream} would fail at event {seq}: {cause}");
                Error::refused(secrets.hide(problem))
                    .hint("the stream's rules rest on that text; nothing was changed")
                    .hint("rotate the secret, or give a longer text that the rules do not use")
            })?;
        }
        Ok(())
    }
}

impl Tx<'_> {
    fn redact(
        &mut self,
        secrets: &Secrets,
        kinds: Kinds,
        files: BTreeMap<PathBuf, Digest>,
        author: &Author,
    ) -> Result<()> {
        // Again, since events may have come in before this had the lock.
        let (findings, streams) = self.tables.survey(secrets, kinds)?;
        let mut changed = BTreeMap::<_, Vec<_>>::new();
        for Holder { seq, .. } in &findings.events {
            let Some(event) = secrets.redact(&self.tables.event(*seq)?) else { continue };
            self.overwrite(&event)?;
            let redacted = RedactedEvent::of(&event);
            changed.entry(event.stream).or_default().push(redacted);
        }
        self.tables.set_redacted_at(self.head.seq + 1)?;
        for stream in streams.keys() {
            if let Some(mut replica) = kinds.replica(stream)? {
                self.recache(&mut replica)?;
            }
        }
        let driver = Author::driver(&author.actor, author.at);
        for (stream, events) in &changed {
            for events in events.chunks(EVENTS_EACH) {
                let name = StreamId::fresh(Redaction::KIND, stream.kind());
                let (stream, events) = (stream.clone(), events.to_vec());
                self.edit(&mut Typed::<Redaction>::new(name), |redaction| {
                    redaction.record(&driver, RedactionEvent::DataRedacted { stream, events })
                })?;
            }
        }
        let events = findings.events.len();
        self.record_local(author, vec![LocalEvent::SecretRedacted { events, files }])
    }
}
