//! The map from a stream's kind to its machine. The journal is handed it, and so knows none.

use std::path::PathBuf;

use super::local::Local;
use super::machine::{State, typed};
use super::redact::voucher::Redaction;
use super::{Digest, Event, FIRST_FORMAT, Machine, Replica, Store, StreamId};
use crate::base::{limits, text};
use crate::{Error, Result};

/// The kind that takes any event and has no machine.
const NOTE: &str = "note";

/// Writes a stream's files after recording what people have typed into them, and names those that
/// it had to change.
pub type FileSync = fn(&Store, &StreamId, SyncMode) -> Result<Vec<PathBuf>>;

/// How much is asked of a [`FileSync`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncMode {
    /// Catch up with a commit.
    Refresh,
    /// Bring back every file.
    Rebuild,
    /// Name what a rebuild would change, and change nothing.
    Check,
}

/// A log or an artifact in the journal's folder, whose digest the event `seq` holds.
pub struct KeptFile {
    pub path: PathBuf,
    pub digest: Digest,
    pub seq: u64,
}

/// Lists the [`KeptFile`]s of all a machine's streams.
pub type KeptFiles = fn(&Store) -> Result<Vec<KeptFile>>;

/// One machine, with its type erased.
pub struct Kind {
    name: &'static str,
    empty: fn(StreamId) -> Box<Replica<dyn State>>,
    data_limit: fn(&str) -> usize,
    format_of: fn(&Event) -> Result<u32>,
    file_sync: Option<FileSync>,
    kept_files: KeptFiles,
}

impl Kind {
    pub const fn of<M: Machine>() -> Self {
        Self {
            name: M::KIND,
            empty: |stream| Box::new(Replica::<Option<M>>::new(stream)),
            data_limit: M::data_limit,
            format_of: |event| Ok(M::format_of(&typed::<M>(event)?)),
            file_sync: None,
            kept_files: |_| Ok(Vec::new()),
        }
    }

    /// For a machine whose files people edit, which the journal must not simply write over.
    pub const fn synced_by(self, file_sync: FileSync) -> Self {
        Self { file_sync: Some(file_sync), ..self }
    }

    /// For a machine whose events hold the digests of files.
    pub const fn keeping(self, kept_files: KeptFiles) -> Self {
        Self { kept_files, ..self }
    }
}

#[derive(Clone, Copy)]
pub struct Kinds(pub &'static [Kind]);

impl Kinds {
    pub fn machines(self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|kind| kind.name)
    }

    pub fn has_machine(self, stream: &StreamId) -> bool {
        self.machines().any(|kind| kind == stream.kind())
    }

    /// An empty replica of the stream's machine; `None` for a note.
    pub(super) fn replica(self, stream: &StreamId) -> Result<Option<Box<Replica<dyn State>>>> {
        Ok(self.find(stream)?.map(|kind| (kind.empty)(stream.clone())))
    }

    pub(super) fn file_sync(self, stream: &StreamId) -> Option<FileSync> {
        self.find(stream).ok()??.file_sync
    }

    pub(super) fn kept_files(self, store: &Store) -> Result<Vec<KeptFile>> {
        let each = self.0.iter().map(|kind| (kind.kept_files)(store));
        Ok(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// The oldest format that has an untyped event.
    pub(super) fn format_of(self, event: &Event) -> Result<u32> {
        self.find(&event.stream)?.map_or(Ok(FIRST_FORMAT), |kind| (kind.format_of)(event))
    }

    pub(super) fn check_size(self, event: &Event) -> Result<()> {
        let limit = self
            .find(&event.stream)?
            .map_or(limits::DATA_BYTES, |kind| (kind.data_limit)(&event.event_type));
        limits::check_size("the event's data", event.data().len(), limit)
    }

    fn find(self, stream: &StreamId) -> Result<Option<&'static Kind>> {
        const OWN: &[Kind] = &[Kind::of::<Local>(), Kind::of::<Redaction>()];
        match self.0.iter().chain(OWN).find(|kind| kind.name == stream.kind()) {
            None if stream.kind() != NOTE => {
                Err(Error::input(format!("there is no stream kind {:?}", stream.kind()))
                    .hint(format!(
                        "the kinds are {}",
                        text::quoted_list(self.machines().chain([NOTE]))
                    ))
                    .hint(format!(
                        "for events of your own, use {}",
                        text::shell_word(format!("{NOTE}/{}", stream.name()))
                    )))
            }
            kind => Ok(kind),
        }
    }
}
