//! A tracker's state: the live file, and nothing of the archive, so that its cost never grows.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use TrackerEvent as E;
use serde::{Deserialize, Serialize};

use super::admit;
use super::document::{Block, Key, Part, Revision, TrackerDocument};
use super::entry::{Entry, Facts, State};
use super::event::{Edit, TrackerEvent};
use crate::base::limits;
use crate::journal::{Machine, Place, Projection, Stamp};
use crate::{Result, StreamId, Timestamp};

/// Beside the tracker.
pub const ARCHIVE_FOLDER: &str = "inflight-archive";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tracker {
    pub stream: StreamId,
    pub version: u64,
    pub file: PathBuf,
    #[serde(rename = "sheet")]
    pub document: TrackerDocument,
    /// When each entry that has changed hands last did.
    pub(super) taken: BTreeMap<Key, Timestamp>,
    /// When each entry was last said to wait, by a command.
    pub waited: BTreeMap<Key, Timestamp>,
    #[serde(skip)]
    pub(super) latest: Option<TrackerEvent>,
}

#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub file_name: PathBuf,
}

#[derive(Serialize)]
struct View<'a> {
    stream: &'a StreamId,
    version: u64,
    file: &'a Path,
    entries: Vec<Facts<'a>>,
}

impl Tracker {
    pub fn opened(stream: StreamId, file: PathBuf) -> Self {
        Self {
            stream,
            version: 1,
            file,
            document: TrackerDocument::default(),
            taken: BTreeMap::new(),
            waited: BTreeMap::new(),
            latest: None,
        }
    }

    pub fn revision(&self) -> Revision {
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.stream.as_str().as_bytes());
        for (_, block) in self.document.blocks() {
            hasher.update(b"\n").update(block.text.as_bytes());
        }
        Revision { version: self.version, digest: hasher.finalize().to_hex()[..8].into() }
    }

    /// The file's text.
    pub fn text(&self) -> String {
        self.document.render(&self.revision())
    }

    fn fold(&mut self, event: &TrackerEvent, at: Timestamp) {
        match event {
            TrackerEvent::FileEdited(edit) => self.take_in(edit),
            TrackerEvent::EntryAdded(added) => self.put(&added.entry, added.text()),
            TrackerEvent::EntryRestored { entry, text, .. }
            | TrackerEvent::EntryAudited { entry, text } => self.put(entry, text.clone()),
            TrackerEvent::EntrySuperseded { entry, by, date, .. } => self.rewrite(entry, |entry| {
                Entry(&entry.with_line(&format!("superseded by {by}")))
                    .with_state(State::Done(Some(*date)))
            }),
            TrackerEvent::EntryDone { entry, date } => {
                self.rewrite(entry, |entry| entry.with_state(State::Done(Some(*date))));
            }
            TrackerEvent::EntryPaused { entry, date, .. } => {
                self.rewrite(entry, |entry| entry.with_state(State::Paused(Some(*date))));
            }
            TrackerEvent::EntryReopened { entry } => {
                self.rewrite(entry, |entry| entry.with_state(State::Active));
            }
            TrackerEvent::EntryWaiting { entry, on } => {
                self.waited.insert(entry.clone(), at);
                self.rewrite(entry, |entry| entry.with_waiting(on.as_deref()));
            }
            TrackerEvent::EntryTaken { entry, from, to, .. } => {
                self.taken.insert(entry.clone(), at);
                self.rewrite(entry, |entry| match (entry.with_owner(to), from) {
                    (text, Some(from)) => Entry(&text).with_line(&format!("(took over {from})")),
                    (text, None) => text,
                });
            }
            TrackerEvent::BlocksArchived { blocks, .. } => {
                self.remove(blocks.iter().map(|moved| &moved.key));
            }
            TrackerEvent::TrackerOpened { .. }
            | TrackerEvent::ArchiveRead { .. }
            | TrackerEvent::IdReserved { .. } => {}
        }
    }

    pub(super) fn take_in(&mut self, Edit { written, deleted, order, .. }: &Edit) {
        self.document.blocks.extend(written.clone());
        self.document.order.clone_from(order);
        self.remove(deleted.keys());
    }

    fn remove<'a>(&mut self, keys: impl Iterator<Item = &'a Key>) {
        let TrackerDocument { blocks, order } = &mut self.document;
        for key in keys {
            blocks.remove(key);
            self.taken.remove(key);
            self.waited.remove(key);
        }
        order.retain(|key| blocks.contains_key(key));
    }

    /// Replaces an entry, or puts a new one at the top.
    fn put(&mut self, key: &Key, text: String) {
        if self.document.entry(key).is_some() {
            return self.rewrite(key, |_| text);
        }
        if self.document.live().is_none() {
            self.document.prepend(Key::live(), Block::live_header());
        }
        self.document.prepend(key.clone(), Block { part: Part::Entry, text });
    }

    fn rewrite(&mut self, key: &Key, rewrite: impl FnOnce(Entry<'_>) -> String) {
        if let Some(block) = self.document.blocks.get_mut(key) {
            block.text = rewrite(Entry(&block.text));
        }
    }
}

impl Machine for Tracker {
    const KIND: &'static str = "tracker";
    const PROJECTION: u32 = 1;
    type Event = TrackerEvent;
    type Summary = Summary;

    fn format_of(event: &TrackerEvent) -> u32 {
        match event {
            E::TrackerOpened { .. }
            | E::FileEdited(_)
            | E::EntryAdded(_)
            | E::EntrySuperseded { .. }
            | E::EntryDone { .. }
            | E::EntryReopened { .. }
            | E::EntryWaiting { .. }
            | E::EntryPaused { .. }
            | E::EntryTaken { .. }
            | E::EntryRestored { .. }
            | E::EntryAudited { .. }
            | E::BlocksArchived { .. }
            | E::ArchiveRead { .. }
            | E::IdReserved { .. } => 1,
        }
    }

    fn admit(tracker: Option<&Self>, event: &TrackerEvent, stamp: &Stamp<'_>) -> Result<()> {
        admit::admit(tracker, event, stamp)
    }

    fn begin(event: TrackerEvent, stamp: &Stamp<'_>) -> Option<Self> {
        let TrackerEvent::TrackerOpened { file } = event else { return None };
        Some(Self::opened(stamp.stream.clone(), file))
    }

    fn apply(&mut self, event: TrackerEvent, stamp: &Stamp<'_>) {
        self.version = stamp.version;
        self.fold(&event, stamp.at);
        self.latest = Some(event);
    }

    fn summary(&self) -> Summary {
        Summary { file_name: self.file.file_name().unwrap_or_default().into() }
    }

    fn view(&self) -> impl Serialize {
        let entries = self.document.entries().map(|(_, entry)| entry.facts()).collect();
        View { stream: &self.stream, version: self.version, file: &self.file, entries }
    }

    fn changes(&self) -> Vec<String> {
        let effects = self.latest.iter().flat_map(TrackerEvent::effects);
        effects.map(|(key, what)| format!("{key}: {what}")).collect()
    }

    fn is_settled(&self) -> bool {
        // A tracker's file can be edited at any time.
        false
    }

    fn place(&self) -> Option<Place> {
        Some(Place { workspace: self.file.parent()?.into(), folder: PathBuf::new() })
    }

    fn render(&self) -> Vec<Projection> {
        vec![Projection::private(self.summary().file_name, self.text())]
    }

    fn archived_file(&self) -> Option<Projection> {
        let (name, text) = self.latest.as_ref()?.archive_file()?;
        Some(Projection::private(Path::new(ARCHIVE_FOLDER).join(name), text))
    }

    fn data_limit(event_type: &str) -> usize {
        match event_type {
            "entry_added" | "entry_waiting" => limits::DATA_BYTES,
            _ => limits::GRAPH_BYTES,
        }
    }
}
