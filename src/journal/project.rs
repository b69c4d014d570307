//! Writes projections: the files that a stream's state renders into its workspace.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::machine::State;
use super::{Projection, Replica, Store, StreamId, SyncMode, View};
use crate::Result;
use crate::system::files::{self, Access};

/// What `rebuild` found.
#[derive(Debug, Default, Serialize)]
pub struct Rebuilt {
    /// How many streams have files.
    pub streams: usize,
    /// The files that were not what their events render.
    pub differing: Vec<PathBuf>,
    /// The workspaces that are gone.
    pub skipped: Vec<PathBuf>,
}

impl Store {
    /// Brings a stream's files level with the journal.
    ///
    /// The state is read while the folder is locked, so an older rendering never replaces a newer.
    pub(super) fn project(&self, replica: &mut Replica<impl State + ?Sized>) -> Result<()> {
        let folder_of = |view: &View, replica: &Replica<_>| {
            let local = view.local()?;
            Ok(State::place(&replica.state)
                .and_then(|place| local.folder(replica.stream(), &place)))
        };
        let latest = |replica: &mut Replica<_>| {
            self.read(|view| replica.catch_up(view).and_then(|()| folder_of(view, replica)))
        };
        let Some(folder) = latest(replica)? else { return Ok(()) };
        let _lock = self.lock_folder(&folder)?;
        if latest(replica)?.as_ref() == Some(&folder) {
            write(&folder, &replica.state.render())?;
        }
        Ok(())
    }

    /// Projects streams of any kind after a commit.
    pub fn refresh<'a>(&self, streams: impl IntoIterator<Item = &'a StreamId>) {
        for stream in streams {
            if let Some(sync_files) = self.kinds.file_sync(stream) {
                warn_if_unwritten(sync_files(self, stream, SyncMode::Refresh));
            } else if let Ok(Some(mut replica)) = self.kinds.replica(stream) {
                warn_if_unwritten(self.project(&mut *replica));
            }
        }
    }

    /// Renders every stream again from its events alone. With `check`, nothing is written.
    pub fn rebuild(&self, check: bool) -> Result<Rebuilt> {
        if !check {
            self.repair_caches()?;
        }
        let (summaries, local) =
            self.read(|view| Ok((view.all_summaries(self.kinds)?, view.local()?)))?;
        let mut rebuilt = Rebuilt::default();
        let mut owners = BTreeMap::new();
        for entry in &summaries {
            let Some(place) = &entry.place else { continue };
            match (local.folder(&entry.stream, place), self.kinds.file_sync(&entry.stream)) {
                (Some(_), Some(sync_files)) => {
                    let mode = if check { SyncMode::Check } else { SyncMode::Rebuild };
                    rebuilt.differing.extend(sync_files(self, &entry.stream, mode)?);
                    rebuilt.streams += 1;
                }
                (Some(folder), None) => drop(owners.insert(folder, &entry.stream)),
                (None, _) => {
                    rebuilt
                        .skipped
                        .extend(local.workspace(&entry.stream, place).map(PathBuf::from));
                }
            }
        }
        rebuilt.skipped.sort();
        rebuilt.skipped.dedup();
        for (folder, stream) in owners {
            let _lock = if check { None } else { Some(self.lock_folder(&folder)?) };
            let projections = self.replay(stream, None, |_, _| Ok(()))?.files;
            let differing = if check {
                differing(&folder, &projections)?
            } else {
                write(&folder, &projections)?
            };
            rebuilt.differing.extend(differing.iter().map(|file| folder.join(&file.name)));
            rebuilt.streams += 1;
        }
        Ok(rebuilt)
    }

    fn lock_folder(&self, folder: &Path) -> Result<File> {
        files::create_dir(folder, Access::Shared)?;
        files::lock_folder(folder, self.lock_wait)
    }
}

/// After a commit, a file that cannot be written must not look like a lost event.
pub fn warn_if_unwritten<T>(written: Result<T>) {
    if let Err(error) = written {
        tracing::warn!(
            "{error}; the journal has the change, and `contrail rebuild` writes the files"
        );
    }
}

/// Makes `folder` hold `projections`, and gives those that it had to change.
pub fn write<'a>(folder: &Path, projections: &'a [Projection]) -> Result<Vec<&'a Projection>> {
    let differing = differing(folder, projections)?;
    for Projection { name, content, access } in &differing {
        let path = folder.join(name);
        match content {
            Some(content) => {
                files::create_dir(path.parent().unwrap_or(folder), *access)?;
                files::replace(&path, content.as_bytes(), *access)?;
            }
            None => files::remove_if_present(&path)?,
        }
    }
    Ok(differing)
}

fn differing<'a>(folder: &Path, projections: &'a [Projection]) -> Result<Vec<&'a Projection>> {
    let mut differing = Vec::new();
    for file in projections {
        if !files::holds(&folder.join(&file.name), file.content.as_deref().map(str::as_bytes))? {
            differing.push(file);
        }
    }
    Ok(differing)
}
