//! The files of all an agent's episodes: taking in those that were there, and bringing them back.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Serialize;

use super::Folder;
use crate::episode::event::EpisodeEvent;
use crate::episode::progress::Episode;
use crate::episode::{Agent, Listing, document};
use crate::journal::{Store, SyncMode};
use crate::{Actor, Digest, Error, Result, StreamId};

/// How many files share a transaction, so that other writers get their turns.
const BATCH: usize = 500;

#[derive(Default, Serialize)]
pub struct Adopted {
    pub imported: usize,
    pub edited: usize,
    pub unchanged: usize,
    /// Each names a file, and says why.
    pub skipped: Vec<String>,
}

/// What the journal has of one episode.
#[derive(Default)]
pub struct Recorded {
    pub text: String,
    /// The episode's steps, if it began in this journal.
    pub episode: Option<Episode>,
    /// The digest of each text that it had while it was open.
    drafts: BTreeSet<Digest>,
}

impl Folder<'_> {
    /// Takes in every episode file that is new or has changed. An imported one is never written over.
    pub fn import(&mut self) -> Result<Adopted> {
        let root = self.path.join(document::FOLDER);
        if !root.is_dir() {
            return Err(Error::not_found(format!("there is no {}", root.display()))
                .hint("name the agent's working folder"));
        }
        let (mut adopted, mut paths) = (Adopted::default(), Vec::new());
        for entry in walkdir::WalkDir::new(&root).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) => paths.extend(
                    entry
                        .path()
                        .strip_prefix(&self.path)
                        .map(|it| it.to_string_lossy().into_owned()),
                ),
                Err(cause) => adopted.skipped.push(cause.to_string()),
            }
        }
        paths.retain(|path| document::is_episode_path(path));
        for batch in paths.chunks(BATCH) {
            self.turn(|folder| {
                let (mut events, mut edited) = (Vec::new(), BTreeSet::new());
                for path in batch {
                    let is_own = folder.agent().listings.get(path).map(|it| it.own.is_some());
                    match (folder.news_of(path), is_own) {
                        (Err(error), _) => adopted.skipped.push(error.to_string()),
                        (Ok(None), _) => adopted.unchanged += 1,
                        (Ok(Some(text)), None) => {
                            events.push(EpisodeEvent::FileImported(folder.found(path, &text, "")?));
                            adopted.imported += 1;
                        }
                        (Ok(Some(text)), Some(false)) => {
                            events.push(EpisodeEvent::FileEdited(folder.found(path, &text, "")?));
                            adopted.edited += 1;
                        }
                        (Ok(Some(_)), Some(true)) => drop(edited.insert(path.as_str())),
                    }
                }
                if !edited.is_empty() {
                    adopted.edited += folder.restore(Some(&edited), SyncMode::Refresh)?.len();
                }
                if events.is_empty() { Ok(()) } else { folder.record(|_, _| Ok(events)) }
            })?;
        }
        Ok(adopted)
    }

    /// One episode, with whatever has been typed into its file.
    pub fn show(&mut self, name: &str) -> Result<(Listing, Recorded)> {
        let path = self.agent().find(name)?.path.clone();
        let only = BTreeSet::from([path.as_str()]);
        self.turn(|folder| folder.restore(Some(&only), SyncMode::Refresh))?;
        let recorded = recorded(self.store, self.replica.stream(), Some(&only))?
            .remove(&path)
            .unwrap_or_default();
        Ok((self.agent().find(&path)?.clone(), recorded))
    }

    /// A file's text, unless the journal has it.
    fn news_of(&self, path: &str) -> Result<Option<String>> {
        let unfit = |why: &str| Error::input(format!("{path} {why}"));
        if !self.path.join(path).is_file() {
            return Err(unfit("is not a file that can be read"));
        }
        let text = self
            .read(path)?
            .filter(|text| !text.trim().is_empty())
            .ok_or_else(|| unfit("is empty"))?;
        match self.agent().listings.get(path) {
            Some(known) if known.digest == Digest::of(text.as_bytes()) => Ok(None),
            None if text.contains('\0') => Err(unfit("is not text")),
            None if document::header(&text, "id").is_none()
                && document::name_parts(path).is_none() =>
            {
                Err(unfit("has neither an id nor an episode's name"))
            }
            _ => Ok(Some(text)),
        }
    }

    /// Records the edits in files that differ from the journal, and brings back those that are gone.
    fn restore(&mut self, only: Option<&BTreeSet<&str>>, mode: SyncMode) -> Result<Vec<PathBuf>> {
        let mut differing = Vec::new();
        for (path, Recorded { mut text, drafts, .. }) in
            recorded(self.store, self.replica.stream(), only)?
        {
            let Ok(found) = self
                .read(&path)
                .inspect_err(|error| tracing::warn!("{error}; it is left as it is"))
            else {
                differing.push(self.path.join(&path));
                continue;
            };
            let digest = found.as_ref().map(|found| Digest::of(found.as_bytes()));
            let is_own = self.agent().listings.get(&path).is_some_and(|it| it.own.is_some());
            if found.as_ref() == Some(&text)
                || digest == self.agent().listings.get(&path).map(|it| it.digest)
            {
                continue;
            }
            differing.push(self.path.join(&path));
            let is_stale = digest.is_some_and(|digest| drafts.contains(&digest));
            match found.as_ref().filter(|found| !found.trim().is_empty() && !is_stale) {
                _ if mode == SyncMode::Check => continue,
                Some(typed) => {
                    let edit = self.found(&path, typed, &text)?;
                    self.record(|_, _| Ok(vec![EpisodeEvent::FileEdited(edit)]))?;
                    let written = self
                        .agent()
                        .written
                        .clone()
                        .filter(|(written, _)| is_own && *written == path);
                    let Some((_, imposed)) = written else { continue };
                    text = imposed;
                }
                None if mode == SyncMode::Refresh && !is_stale => continue,
                None => {}
            }
            self.write(&path, found.as_deref(), &text)?;
        }
        Ok(differing)
    }
}

/// One episode as the journal has it, for when its folder is gone.
pub fn from_the_record(
    store: &Store,
    stream: &StreamId,
    name: &str,
) -> Result<(Listing, Recorded)> {
    let listing = store.read(|view| view.load::<Agent>(stream))?.state()?.find(name)?.clone();
    let found = recorded(store, stream, Some(&BTreeSet::from([listing.path.as_str()])))?
        .remove(&listing.path);
    Ok((listing, found.unwrap_or_default()))
}

/// The episodes at the paths in `only`, or else all, from the events alone.
fn recorded(
    store: &Store,
    stream: &StreamId,
    only: Option<&BTreeSet<&str>>,
) -> Result<BTreeMap<String, Recorded>> {
    let mut all: BTreeMap<String, Recorded> = BTreeMap::new();
    let note = |_: &_, then: &Agent| {
        let is_named = |path: &str| only.is_some_and(|only| only.contains(path));
        if let Some(latest) = then.latest.as_ref().filter(|it| is_named(&it.path)) {
            all.entry(latest.path.clone()).or_default().episode = Some(latest.clone());
        }
        let wanted = then.written.as_ref().filter(|(path, _)| only.is_none() || is_named(path));
        let Some((path, text)) = wanted else { return };
        let recorded = all.entry(path.clone()).or_default();
        recorded.text.clone_from(text);
        if then.open().is_some_and(|open| open.path == *path) {
            recorded.drafts.insert(Digest::of(text.as_bytes()));
        }
    };
    store.read(|view| view.walk(stream, None, note))?;
    Ok(all)
}

/// The journal's way to an agent's files, for `append`, `import` and `rebuild`.
pub fn sync_files(store: &Store, stream: &StreamId, mode: SyncMode) -> Result<Vec<PathBuf>> {
    let known =
        Folder::all(store)?.into_iter().find(|(known, path)| known == stream && path.is_dir());
    let Some((_, path)) = known else { return Ok(Vec::new()) };
    let mut folder = Folder::open(store, &path, Actor::person("contrail"))?;
    if folder.replica.stream() != stream {
        return Ok(Vec::new());
    }
    // Only `rebuild` says what differed, and finding out takes a pass over the whole history.
    let differing = if mode == SyncMode::Refresh {
        Vec::new()
    } else {
        folder.restore(None, SyncMode::Check)?
    };
    if mode != SyncMode::Check {
        folder.turn(|folder| folder.restore(None, SyncMode::Rebuild))?;
    }
    Ok(differing)
}
