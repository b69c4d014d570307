//! Facts that hold for this journal alone: what was imported, what has moved, what was lost.
//!
//! They live in a stream of their own, so that the streams they speak of keep their hashes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::cache::replica::Typed;
use super::redact::voucher;
use super::store::tables::{Table, Tables};
use super::{Author, Digest, FIRST_FORMAT, Machine, Place, Role, Stamp, Store, StreamId, Tx};
use crate::base::error::require;
use crate::base::text;
use crate::{Error, Result};

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum LocalEvent {
    /// A stream came from an export, up to `version`. It is history only, until it is adopted.
    StreamImported { stream: StreamId, version: u64 },
    /// A person vouched for an imported stream's paths and commands.
    StreamAdopted { stream: StreamId },
    /// A stream's workspace is now at `to`.
    WorkspaceMoved { stream: StreamId, from: PathBuf, to: PathBuf },
    /// A person accepted that the journal lost the history up to `lost`, a head it once had.
    RollbackAccepted { lost: Option<String> },
    /// A person took a secret out of this many `events`. `files` has the new digest of each log and
    /// artifact that held it, by its path in the journal's folder.
    SecretRedacted { events: usize, files: BTreeMap<PathBuf, Digest> },
}

#[derive(Default, Serialize, Deserialize)]
pub struct Local {
    pub(super) foreign: BTreeSet<StreamId>,
    pub(super) moved: BTreeMap<StreamId, PathBuf>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) redacted_files: BTreeMap<PathBuf, Digest>,
}

impl Local {
    pub(super) fn stream() -> StreamId {
        StreamId::stored("local/journal")
    }

    /// Whether the stream was imported and not adopted.
    pub fn is_foreign(&self, stream: &StreamId) -> bool {
        self.foreign.contains(stream)
    }

    pub fn refuse_foreign(&self, stream: &StreamId) -> Result<()> {
        require!(
            !self.is_foreign(stream),
            "{stream} was imported, so it can only be read and replayed";
            "if the export is your own backup, import it again with --adopt"
        );
        Ok(())
    }

    /// Where a stream's workspace is today; `None` if it is foreign, and so has none here.
    pub fn workspace<'a>(&'a self, stream: &StreamId, place: &'a Place) -> Option<&'a Path> {
        let workspace = self.moved.get(stream).unwrap_or(&place.workspace);
        (!self.is_foreign(stream)).then_some(workspace)
    }

    /// Where a stream's files go; `None` if it is foreign or its workspace is gone.
    pub fn folder(&self, stream: &StreamId, place: &Place) -> Option<PathBuf> {
        let workspace = self.workspace(stream, place).filter(|workspace| workspace.is_dir())?;
        Some(workspace.join(&place.folder))
    }
}

impl Machine for Local {
    const KIND: &'static str = "local";
    const PROJECTION: u32 = 1;
    type Event = LocalEvent;
    type Summary = ();

    fn format_of(event: &LocalEvent) -> u32 {
        match event {
            LocalEvent::SecretRedacted { .. } => voucher::FORMAT,
            LocalEvent::StreamImported { .. }
            | LocalEvent::StreamAdopted { .. }
            | LocalEvent::WorkspaceMoved { .. }
            | LocalEvent::RollbackAccepted { .. } => FIRST_FORMAT,
        }
    }

    fn admit(_: Option<&Self>, _: &LocalEvent, stamp: &Stamp<'_>) -> Result<()> {
        require!(
            stamp.actor.role == Role::Driver && *stamp.stream == Self::stream(),
            "only contrail itself writes to local streams";
            "use `contrail import`, `contrail relocate`, `contrail redact` or `contrail verify --accept-rollback`"
        );
        Ok(())
    }

    fn begin(event: LocalEvent, stamp: &Stamp<'_>) -> Option<Self> {
        let mut local = Self::default();
        local.apply(event, stamp);
        Some(local)
    }

    fn apply(&mut self, event: LocalEvent, _: &Stamp<'_>) {
        match event {
            LocalEvent::StreamImported { stream, .. } => drop(self.foreign.insert(stream)),
            LocalEvent::StreamAdopted { stream } => drop(self.foreign.remove(&stream)),
            LocalEvent::WorkspaceMoved { stream, to, .. } => drop(self.moved.insert(stream, to)),
            LocalEvent::RollbackAccepted { .. } => {}
            LocalEvent::SecretRedacted { files, .. } => self.redacted_files.extend(files),
        }
    }

    fn summary(&self) {}

    fn view(&self) -> impl Serialize {
        self
    }
}

impl<T: Table> Tables<T> {
    pub fn local(&self) -> Result<Local> {
        Ok(self.load::<Local>(&Local::stream())?.state.unwrap_or_default())
    }
}

impl Tx<'_> {
    pub(super) fn record_local(&mut self, author: &Author, events: Vec<LocalEvent>) -> Result<()> {
        let author = Author::driver(&author.actor, author.at);
        self.edit(&mut Typed::<Local>::new(Local::stream()), |local| {
            events.into_iter().try_for_each(|event| local.record(&author, event))
        })
    }
}

impl Store {
    /// Records that every workspace at or under `old` is now under `new`, and names the streams.
    pub fn relocate(&self, old: &Path, new: &Path, author: &Author) -> Result<Vec<StreamId>> {
        if !new.is_dir() || old == new {
            return Err(Error::input(format!(
                "{} is not a new folder for the workspace",
                new.display()
            ))
            .hint("move the folder first, then give its old path and its new one"));
        }
        let moved = self.write(|tx| {
            let local = tx.tables.local()?;
            let (mut moved, mut events, mut elsewhere) = (Vec::new(), Vec::new(), BTreeSet::new());
            for entry in tx.tables.all_summaries(self.kinds)? {
                let Some(from) =
                    entry.place.as_ref().and_then(|place| local.workspace(&entry.stream, place))
                else {
                    continue;
                };
                let Ok(rest) = from.strip_prefix(old) else {
                    elsewhere.insert(from.display().to_string());
                    continue;
                };
                let to = new.components().chain(rest.components()).collect();
                events.push(LocalEvent::WorkspaceMoved {
                    stream: entry.stream.clone(),
                    from: from.into(),
                    to,
                });
                moved.push(entry.stream.clone());
            }
            if moved.is_empty() {
                let known =
                    if elsewhere.is_empty() { "none".into() } else { text::list(elsewhere) };
                return Err(Error::not_found(format!(
                    "no stream has its workspace at {}",
                    old.display()
                ))
                .hint(format!("the known workspaces are: {known}")));
            }
            tx.record_local(author, events).map(|()| moved)
        })?;
        self.refresh(&moved);
        Ok(moved)
    }
}
