//! The one way to a tracker: lock it, read its file back, decide, commit, and write the file.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use super::Paths;
use super::proposal::Proposal;
use crate::base::error::IoContext;
use crate::base::limits;
use crate::journal::{Author, OpenStream, Store, SyncMode, warn_if_unwritten};
use crate::system::files::{self, Access};
use crate::system::input::Document;
use crate::tracker::{Tracker, decide};
use crate::{Actor, Error, ErrorKind, Result, StreamId, Timestamp};

/// How often a change starts over because someone got in between.
const TRIES: usize = 3;
/// Ends the name of a file's copy from before a credential in it was masked.
pub const UNMASKED: &str = "unmasked";

pub struct OpenTracker<'a> {
    pub(super) store: &'a Store,
    pub paths: Paths,
    pub actor: Actor,
    /// Whether text that looks like a credential is let through.
    pub force: bool,
    pub lock_wait: Duration,
    replica: OpenStream<'a, Tracker>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Change a tracker that exists.
    Apply,
    /// Make the tracker first, if there is none.
    Create,
    /// Record and write nothing.
    DryRun,
}

impl Mode {
    pub fn unless(dry_run: bool) -> Self {
        if dry_run { Self::DryRun } else { Self::Apply }
    }
}

impl<'a> OpenTracker<'a> {
    pub fn new(store: &'a Store, paths: Paths, actor: Actor) -> Self {
        let lock_wait = store.lock_wait.min(Duration::from_secs(limits::TRACKER_LOCK_WAIT_SECS));
        let replica = OpenStream::fresh(store, "inflight");
        Self { store, paths, actor, force: false, lock_wait, replica }
    }

    /// Every tracker that is this journal's own, and whose folder is still there.
    pub fn all(store: &Store) -> Result<Vec<(StreamId, PathBuf)>> {
        let mut trackers = own_trackers(store)?;
        trackers.retain(|(_, file)| file.parent().is_some_and(|folder| folder.is_dir()));
        Ok(trackers)
    }

    /// Whether there is a file, or a history to bring one back from.
    pub fn exists(&mut self) -> Result<bool> {
        Ok(self.paths.tracker.exists() || self.catch_up()?.is_some())
    }

    /// The tracker as it stands, hand edits included. If there are none, it takes no lock.
    pub fn read(&mut self) -> Result<Tracker> {
        self.read_in(Mode::Apply)
    }

    /// Reads the tracker with nothing recorded or written. A watcher that took in each save would
    /// make an editor's next save look like a second person's.
    pub fn glance(&mut self) -> Result<Tracker> {
        self.read_in(Mode::DryRun)
    }

    fn read_in(&mut self, mode: Mode) -> Result<Tracker> {
        let found = files::read_if_present(&self.paths.tracker).ok().flatten();
        match self.catch_up()? {
            Some(tracker) if found.is_some_and(|bytes| bytes == tracker.text().as_bytes()) => {
                Ok(tracker.clone())
            }
            _ => self.change(mode, |proposal| Ok(proposal.tracker().clone())),
        }
    }

    /// Lets `decide` propose events, and records them together with the hand edits before them.
    /// If it fails, nothing is recorded or written.
    pub fn change<T>(
        &mut self,
        mode: Mode,
        mut decide: impl FnMut(&mut Proposal<'_>) -> Result<T>,
    ) -> Result<T> {
        if mode != Mode::Create && !self.exists()? {
            return Err(Error::not_found(format!(
                "there is no tracker at {}",
                self.paths.tracker.display()
            ))
            .hint("`inflight init` or `inflight add` makes one"));
        }
        let _lock = self.lock()?;
        if mode != Mode::DryRun {
            self.replica.follow_locked(|| stream_of(self.store, &self.paths))?;
        }
        let mut decided = None;
        for _ in 0..TRIES {
            let paths = self.paths.clone();
            let found = Document::read(&paths.tracker)?;
            let mut proposal = self.open_proposal(&paths, found.as_ref())?;
            let value = decided.is_none().then(|| decide(&mut proposal)).transpose()?;
            if mode == Mode::DryRun {
                decided = value;
                break;
            }
            if !self.commit(&proposal)? {
                continue;
            }
            decided = decided.or(value);
            // If the file was saved meanwhile, the change is in the journal and only a merge is left.
            let written = publish(&paths, &proposal, found.as_ref());
            if written != Ok(false) {
                warn_if_unwritten(written);
                break;
            }
        }
        decided
            .ok_or_else(|| Error::conflict("the tracker kept changing meanwhile").hint("try again"))
    }

    fn open_proposal<'p>(
        &mut self,
        paths: &'p Paths,
        found: Option<&Document>,
    ) -> Result<Proposal<'p>>
    where
        'a: 'p,
    {
        let recorded = self.catch_up()?.cloned();
        let is_new = recorded.is_none();
        let tracker = match recorded {
            Some(tracker) => tracker,
            None => Tracker::opened(self.replica.stream().clone(), identity(paths)?),
        };
        let is_current = found.is_some_and(|found| found.text == tracker.text());
        let revision = tracker.revision().to_string();
        let author = Author { actor: self.actor.clone(), at: Timestamp::now(), force: self.force };
        let mut proposal = Proposal::new(self.store, paths, author, tracker, is_new);
        if is_current {
            return Ok(proposal);
        }
        match found.filter(|found| !found.text.trim().is_empty()) {
            Some(found) => proposal.read_back(&found.text)?,
            None if is_new => drop(proposal.propose([decide::blank()])?),
            None => {
                tracing::warn!("{} was missing or empty, and is restored", paths.tracker.display())
            }
        }
        // Whatever left this file behind may have left the archive behind too.
        if !found.is_some_and(|found| found.text.contains(&revision)) {
            proposal.with_past()?;
        }
        Ok(proposal)
    }

    /// Commits a proposal, and says whether it could: a raw `append` takes no file lock, so it can
    /// get in between.
    fn commit(&mut self, proposal: &Proposal<'_>) -> Result<bool> {
        // Before the commit, so that a false alarm loses nothing whatever happens next.
        for file in &proposal.masked {
            let copy = files::copy_aside(file, UNMASKED)?;
            tracing::warn!("{} has the text as it was", copy.display());
        }
        if proposal.events.is_empty() {
            return Ok(true);
        }
        self.replica.write(|editor| {
            if editor.state().map_or(0, |tracker| tracker.version) != proposal.recorded {
                return Ok(false);
            }
            for (author, event) in &proposal.events {
                editor.record_keyed(author, event.clone(), event.new_id().map(String::from))?;
            }
            Ok(true)
        })
    }

    /// The journal's latest state of this tracker, if it has one.
    pub(super) fn catch_up(&mut self) -> Result<Option<&Tracker>> {
        self.replica.follow(|| stream_of(self.store, &self.paths))?;
        Ok(self.replica.get())
    }

    /// Waits for as long as other writers get on, within reason, and briefly for one that is stuck.
    fn lock(&self) -> Result<File> {
        const ROUNDS: usize = 12;
        let written = || self.paths.tracker.metadata().and_then(|file| file.modified()).ok();
        for _ in 1..ROUNDS {
            let before = written();
            match files::lock_file(&self.paths.lock(), self.lock_wait) {
                Err(error) if error.kind() == ErrorKind::Busy && written() != before => {}
                locked => return locked,
            }
        }
        files::lock_file(&self.paths.lock(), self.lock_wait)
    }
}

/// The path by which the journal knows a tracker.
fn identity(paths: &Paths) -> Result<PathBuf> {
    Ok(files::resolve(paths.folder())?.join(paths.tracker.file_name().unwrap_or_default()))
}

fn stream_of(store: &Store, paths: &Paths) -> Result<Option<StreamId>> {
    let identity = identity(paths)?;
    Ok(own_trackers(store)?
        .into_iter()
        .rfind(|(_, file)| *file == identity)
        .map(|(stream, _)| stream))
}

fn own_trackers(store: &Store) -> Result<Vec<(StreamId, PathBuf)>> {
    let located = store.read(|view| view.located::<Tracker>())?.into_iter();
    Ok(located
        .map(|(entry, folder)| (entry.stream, folder.join(entry.summary.file_name)))
        .collect())
}

/// Writes the files, unless the tracker's has been saved since it was `found`. Says whether it did.
fn publish(paths: &Paths, proposal: &Proposal<'_>, found: Option<&Document>) -> Result<bool> {
    // The archive goes first, so that what leaves the tracker is never in neither.
    for (name, bytes) in &proposal.unwritten {
        let Some(text) = proposal.past.as_ref().and_then(|past| past.files.get(name)) else {
            continue;
        };
        files::create_dir(&paths.archive(), Access::Private)?;
        files::replace_unedited(
            &paths.archive().join(name),
            bytes.as_deref(),
            text.as_bytes(),
            Access::Private,
        )?;
    }
    let (file, text) = (&paths.tracker, proposal.tracker.text());
    let found = found.map(|found| found.bytes.as_slice());
    if found == Some(text.as_bytes()) {
        return Ok(true);
    }
    // A query leaves the permissions as they are, for `check` to see.
    let kept = file.metadata().ok().filter(|_| !proposal.is_commanded);
    let is_written = files::replace_unedited(file, found, text.as_bytes(), Access::Private)?;
    if let Some(kept) = kept.filter(|_| is_written) {
        fs::set_permissions(file, kept.permissions()).doing("write", file)?;
    }
    Ok(is_written)
}

/// The journal's way to a tracker's files, for `append`, `import` and `rebuild`.
pub fn sync_files(store: &Store, stream: &StreamId, mode: SyncMode) -> Result<Vec<PathBuf>> {
    let trackers = OpenTracker::all(store)?;
    let Some((_, file)) = trackers.iter().find(|(known, _)| known == stream) else {
        return Ok(Vec::new());
    };
    let paths = Paths { tracker: file.clone(), ..Paths::default() };
    let mut tracker = OpenTracker::new(store, paths.clone(), Actor::person("contrail"));
    let Some(recorded) = tracker.catch_up()?.filter(|newest| newest.stream == *stream) else {
        return Ok(Vec::new());
    };
    let differs = !files::holds(file, Some(recorded.text().as_bytes()))?;
    tracker.change(Mode::unless(mode == SyncMode::Check), |proposal| {
        if mode != SyncMode::Refresh {
            proposal.with_past()?;
        }
        let edited = proposal.events.iter().filter_map(|(_, event)| Some(event.archive_file()?.0));
        let archives = edited.chain(proposal.unwritten.iter().map(|(name, _)| name.as_str()));
        let archives = archives.map(|name| paths.archive().join(name));
        Ok(differs.then(|| file.clone()).into_iter().chain(archives).collect())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Journal;

    #[test]
    fn a_first_commit_whose_writer_died_in_it_does_not_lead_to_a_second_tracker() -> Result<()> {
        let root = tempfile::tempdir().unwrap();
        let paths = Paths { tracker: root.path().join("inflight.md"), ..Paths::default() };
        let open = || Journal::new(root.path().join("home"), Actor::person("tester"));
        let add = |journal: &Journal| {
            let mut tracker =
                OpenTracker::new(&journal.store, paths.clone(), journal.actor.clone());
            tracker.add(&decide::Words::new("An entry", "")?, None, &[]).map(drop)
        };
        // The journal stays open, as a driver would, so that a reader has nothing to repair.
        let first = open();
        add(&first)?;
        // redb's header as it is while a commit waits for its last sync.
        let database = root.path().join("home/journal.redb");
        let mut bytes = fs::read(&database).unwrap();
        bytes[9] |= 8;
        fs::write(database, bytes).unwrap();
        assert!(open().streams()?.is_empty());

        add(&open())?;
        assert_eq!(open().streams()?.len(), 1);
        Ok(())
    }
}
