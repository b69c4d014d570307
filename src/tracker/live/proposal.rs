//! A change in the making: what people typed into the files, then what a command adds to that.
//!
//! Every event is admitted against a copy of the state, so a dry run meets the same refusals.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Paths;
use crate::base::credential;
use crate::journal::{Author, Machine, Stamp, Store};
use crate::system::files;
use crate::system::input::Document;
use crate::tracker::Tracker;
use crate::tracker::admit::is_archive_name;
use crate::tracker::document::{Revision, Saved};
use crate::tracker::event::TrackerEvent;
use crate::tracker::merge::{Base, merge};
use crate::tracker::past::{Past, entries_in};
use crate::{Actor, Result};

/// Nobody knows who saved a file.
const EDITOR: &str = "hand edit";

pub struct Proposal<'a> {
    store: &'a Store,
    paths: &'a Paths,
    author: Author,
    /// The state once `events` are in.
    pub(super) tracker: Tracker,
    /// The version that the journal has; 0 if the tracker is new to it.
    pub(super) recorded: u64,
    pub(super) events: Vec<(Author, TrackerEvent)>,
    /// Whether a command has added to what was read back.
    pub(super) is_commanded: bool,
    /// The files in which a credential was masked.
    pub(super) masked: Vec<PathBuf>,
    /// The tracker's past. It is loaded only when needed, since it grows with the history.
    pub(super) past: Option<Past>,
    /// The archive files that are not what the journal has, each with its bytes as they were found.
    pub(super) unwritten: Vec<(String, Option<Vec<u8>>)>,
    new_ids: BTreeSet<String>,
}

impl<'a> Proposal<'a> {
    pub(super) fn new(
        store: &'a Store,
        paths: &'a Paths,
        author: Author,
        tracker: Tracker,
        is_new: bool,
    ) -> Self {
        let opened = TrackerEvent::TrackerOpened { file: tracker.file.clone() };
        Self {
            recorded: if is_new { 0 } else { tracker.version },
            events: Vec::from_iter(
                is_new.then(|| (Author::driver(&author.actor, author.at), opened)),
            ),
            is_commanded: false,
            masked: Vec::new(),
            past: None,
            unwritten: Vec::new(),
            new_ids: BTreeSet::new(),
            store,
            paths,
            author,
            tracker,
        }
    }

    pub fn tracker(&self) -> &Tracker {
        &self.tracker
    }

    /// Adds a command's events, and says whether there were any.
    pub fn propose(&mut self, events: impl IntoIterator<Item = TrackerEvent>) -> Result<bool> {
        let before = self.events.len();
        for event in events {
            let author = match event.is_observed() {
                true => Author::driver(&self.author.actor, self.author.at),
                false => self.author.clone(),
            };
            if let Some((name, _)) = event.archive_file() {
                self.unwritten.push((name.into(), None));
            }
            self.push(author, event)?;
            self.is_commanded = true;
        }
        Ok(self.events.len() > before)
    }

    /// Whether any entry has ever had this id.
    pub fn is_used(&self, id: &str) -> Result<bool> {
        Ok(self.is_reserved(id)? || self.tracker.has_id(id))
    }

    /// The tracker and all that has left it. The archive files are read back first.
    pub fn with_past(&mut self) -> Result<(&Tracker, &Past)> {
        if self.past.is_none() {
            let mut past = Past::default();
            if self.recorded > 0 {
                let stream = &self.tracker.stream;
                self.store.read(|view| {
                    view.walk(stream, None, |_, then: &Tracker| {
                        then.latest.iter().for_each(|event| past.note(event))
                    })
                })?;
            }
            self.events.iter().for_each(|(_, event)| past.note(event));
            self.past = Some(past);
            self.read_archive()?;
        }
        Ok((&self.tracker, self.past.get_or_insert_default()))
    }

    /// Takes in whatever was typed into the tracker's file.
    pub(super) fn read_back(&mut self, text: &str) -> Result<()> {
        let Saved { revision, mut blocks } = Saved::parse(text);
        let base = self.base(revision)?;
        let known: BTreeSet<&str> =
            base.known(&self.tracker.document).flat_map(|(_, block)| block.text.lines()).collect();
        for block in &mut blocks {
            let masked = credential::mask_lines(&block.text, |line| !known.contains(line));
            if std::mem::replace(&mut block.text, masked) != block.text {
                self.masked = vec![self.paths.tracker.clone()];
            }
        }
        if let Some(edit) = merge(&self.tracker, &base, &blocks) {
            let ids = edit
                .written
                .values()
                .filter_map(|block| Some(block.entry()?.id()?.into()))
                .collect();
            self.observe(TrackerEvent::FileEdited(edit), ids)?;
        }
        for entry in base.left_deleted(&self.tracker.document, &blocks) {
            tracing::warn!(
                "{} was deleted after the saved file was opened, and stays so; `inflight restore` brings it back",
                entry.name()
            );
        }
        Ok(())
    }

    /// The state that a file with this revision was edited from, as far as that is known.
    fn base(&self, revision: Option<Revision>) -> Result<Base> {
        let Some(revision) = revision.filter(|it| it.version <= self.recorded) else {
            return Ok(Base::default());
        };
        if revision == self.tracker.revision() {
            return Ok(Base::at(self.tracker.document.clone()));
        }
        let mut base: Option<Base> = None;
        self.store.read(|view| {
            view.walk(&self.tracker.stream, None, |_, then: &Tracker| {
                if let Some((base, event)) = base.as_mut().zip(then.latest.as_ref()) {
                    base.note(event);
                } else if then.version == revision.version && then.revision() == revision {
                    base = Some(Base::at(then.document.clone()));
                }
            })
        })?;
        Ok(base.unwrap_or_default())
    }

    fn read_archive(&mut self) -> Result<()> {
        let folder = self.paths.archive();
        let mut names: BTreeSet<String> = files::names_in(&folder)?.into_iter().collect();
        names.extend(self.past.iter().flat_map(|past| past.files.keys().cloned()));
        for name in names.into_iter().filter(|name| is_archive_name(name)) {
            let recorded = self.past.as_ref().and_then(|past| past.files.get(&name));
            match Document::read(&folder.join(&name)) {
                Err(error) => tracing::warn!("{error}; it is left out"),
                Ok(Some(found)) if recorded == Some(&found.text) => {}
                Ok(Some(Document { bytes, text })) if !text.trim().is_empty() => {
                    let masked = credential::mask(&text);
                    let is_new = recorded != Some(&masked);
                    if masked != text {
                        self.masked.push(folder.join(&name));
                        self.unwritten.push((name.clone(), Some(bytes)));
                    }
                    if is_new {
                        let ids = entries_in(&masked)
                            .filter_map(|it| it.id().map(String::from))
                            .collect();
                        self.observe(TrackerEvent::ArchiveRead { file: name, text: masked }, ids)?;
                    }
                }
                Ok(found) => {
                    self.unwritten.extend(recorded.map(|_| (name, found.map(|it| it.bytes))))
                }
            }
        }
        Ok(())
    }

    /// Adds what was found in a file, and keeps the ids in it from being given out.
    fn observe(&mut self, event: TrackerEvent, ids: Vec<String>) -> Result<()> {
        let author = Author::driver(&Actor::person(EDITOR), self.author.at);
        self.push(author.clone(), event)?;
        for id in ids {
            if !self.is_reserved(&id)? {
                self.push(author.clone(), TrackerEvent::IdReserved { id })?;
            }
        }
        Ok(())
    }

    fn is_reserved(&self, id: &str) -> Result<bool> {
        let in_journal = || self.store.read(|view| view.seq_of_key(&self.tracker.stream, id));
        Ok(self.new_ids.contains(id) || self.recorded > 0 && in_journal()?.is_some())
    }

    fn push(&mut self, author: Author, event: TrackerEvent) -> Result<()> {
        let (stream, version) = (&self.tracker.stream.clone(), self.tracker.version + 1);
        let stamp = Stamp::unrecorded(
            Tracker::format_of(&event),
            stream,
            version,
            author.at,
            &author.actor,
        );
        Tracker::admit(Some(&self.tracker), &event, &stamp)?;
        self.tracker.apply(event.clone(), &stamp);
        self.past.iter_mut().for_each(|past| past.note(&event));
        self.new_ids.extend(event.new_id().map(String::from));
        self.events.push((author, event));
        Ok(())
    }
}
