//! What a person or an agent can ask of a tracker, each as one change or one reading.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::open_tracker::UNMASKED;
use super::proposal::Proposal;
use super::{Logged, Mode, OpenTracker};
use crate::base::credential;
use crate::system::files;
use crate::tracker::Tracker;
use crate::tracker::check::Checked;
use crate::tracker::decide::{self, Words};
use crate::tracker::document::Key;
use crate::tracker::entry::Entry;
use crate::tracker::event::{Added, TrackerEvent};
use crate::tracker::history::{Change, History};
use crate::tracker::past::{Past, Whereabouts};
use crate::tracker::session::{Roster, SessionId};
use crate::tracker::trim::{Policy, Trim};
use crate::{Error, ErrorKind, Point, Result, Timestamp};

/// An entry that a command was aimed at.
pub struct Touched {
    pub label: String,
    pub is_changed: bool,
}

impl OpenTracker<'_> {
    pub fn add(
        &mut self,
        words: &Words,
        session: Option<&SessionId>,
        supersedes: &[String],
    ) -> Result<Added> {
        let text = format!("{}\n{}", words.headline, words.body);
        self.screen(&text)?;
        let roster = match supersedes.is_empty() || !self.exists()? {
            true => Roster::empty(Timestamp::now()),
            false => self.roster()?,
        };
        let added = self.change(Mode::Create, |proposal| {
            let added =
                words.added(session, Timestamp::now().local(), |id| proposal.is_used(id))?;
            proposal.propose([TrackerEvent::EntryAdded(added.clone())])?;
            for id in supersedes {
                proposal.propose(proposal.tracker().supersede(id, &added, &roster)?)?;
            }
            Ok(added)
        })?;
        self.log_forced(&text, session, Some(&added.entry.0));
        Ok(added)
    }

    pub fn done(&mut self, query: &str, mode: Mode) -> Result<Touched> {
        self.touch(query, mode, |key, entry| {
            decide::done(key, entry, Timestamp::now().local().day())
        })
    }

    pub fn reopen(&mut self, query: &str, mode: Mode) -> Result<Touched> {
        self.touch(query, mode, decide::reopen)
    }

    pub fn wait(&mut self, query: &str, on: Option<&str>, mode: Mode) -> Result<Touched> {
        self.screen(on.unwrap_or_default())?;
        let touched = self.touch(query, mode, |key, entry| decide::wait(key, entry, on))?;
        if mode != Mode::DryRun {
            self.log_forced(on.unwrap_or_default(), None, None);
        }
        Ok(touched)
    }

    pub fn take(
        &mut self,
        query: &str,
        to: &SessionId,
        forced: bool,
        mode: Mode,
    ) -> Result<Touched> {
        let paths = self.paths.clone();
        // Asked under the lock, so that it is the present owner who is looked for.
        self.touch(query, mode, |key, entry| {
            decide::take(key, entry, to, &paths.roster(entry.owner(), true), forced)
        })
    }

    /// Brings an entry back, and gives its label and where it was.
    pub fn restore(&mut self, query: &str, mode: Mode) -> Result<(String, String)> {
        self.change(mode, |proposal| {
            let (tracker, past) = proposal.with_past()?;
            let found = past.find(tracker, query)?;
            let (restored, told) =
                (found.restore(tracker)?, (found.entry.label(), found.place.to_string()));
            proposal.propose([restored]).map(|_| told)
        })
    }

    /// Trims, and gives the archive file if anything moves to one.
    pub fn trim(&mut self, policy: &Policy, mode: Mode) -> Result<(Trim, Option<PathBuf>)> {
        let (paths, now) = (self.paths.clone(), Timestamp::now().local());
        self.change(mode, |proposal| {
            let (tracker, past) = proposal.with_past()?;
            let sightings = paths.roster(tracker.document.owners(), true).sightings.into_iter();
            let seen = sightings
                .filter_map(|(id, it)| Some((id, it.last_seen()?.local().day())))
                .collect();
            let trim = Trim::plan(&tracker.document, policy, now.day(), &seen);
            let stem = now.format("inflight-%Y%m%d_%H%M%S");
            let mut name = format!("{stem}.md");
            for n in 1_u64.. {
                if !past.files.contains_key(&name) && !paths.archive().join(&name).exists() {
                    break;
                }
                name = format!("{stem}-{n}.md");
            }
            proposal.propose(trim.events(&name))?;
            let file = (!trim.archived.is_empty()).then(|| paths.archive().join(name));
            Ok((trim, file))
        })
    }

    /// The tracker, and everything that has left it.
    pub fn read_all(&mut self) -> Result<(Tracker, Past)> {
        self.change(Mode::Apply, |proposal| {
            proposal.with_past().map(|(tracker, past)| (tracker.clone(), past.clone()))
        })
    }

    pub fn read_at(&mut self, point: Point) -> Result<Tracker> {
        let stream = self.read()?.stream;
        self.store.read(|view| view.walk(&stream, Some(point), |_, _| {}))
    }

    pub fn history(&mut self, query: &str) -> Result<Vec<Change>> {
        let (tracker, past) = self.read_all()?;
        let (found, mut history) = (past.find(&tracker, query)?, History::default());
        self.store.read(|view| {
            view.walk(&tracker.stream, None, |event, then| history.note(event, then))
        })?;
        Ok(history.of(found.entry))
    }

    pub fn check(&mut self, max_bytes: usize) -> Result<Checked> {
        let (tracker, file) = (self.read()?, &self.paths.tracker);
        let copy = file.with_added_extension(UNMASKED);
        let copy = copy.file_name().unwrap_or_default().to_string_lossy();
        let mut copies = files::names_in(self.paths.folder())?;
        copies.retain(|name| name.starts_with(&*copy));
        let mut checked = Checked::of(&tracker, max_bytes, &copies);
        let mode = file.metadata().map_or(0, |file| file.permissions().mode() & 0o777);
        if mode & 0o077 != 0 {
            checked.findings.push(format!(
                "the file's permissions are {mode:o}, so others have access; chmod 600 it"
            ));
        }
        Ok(checked)
    }

    /// What is known of every owner of an entry.
    fn roster(&mut self) -> Result<Roster> {
        let owners =
            self.change(Mode::DryRun, |proposal| Ok(proposal.tracker().document.owners()))?;
        Ok(self.paths.roster(owners, true))
    }

    fn touch(
        &mut self,
        query: &str,
        mode: Mode,
        decide: impl Fn(&Key, Entry<'_>) -> Option<TrackerEvent>,
    ) -> Result<Touched> {
        self.change(mode, |proposal| {
            let (label, event) = match proposal.tracker().find(query) {
                Ok((key, entry)) => (entry.label(), decide(key, entry)),
                Err(miss) if miss.kind() == ErrorKind::NotFound => {
                    return Err(elsewhere(proposal, query)?.unwrap_or(miss));
                }
                Err(error) => return Err(error),
            };
            Ok(Touched { label, is_changed: proposal.propose(event)? })
        })
    }

    fn screen(&self, text: &str) -> Result<()> {
        credential::screen(text, self.force)
    }

    fn log_forced(&self, text: &str, session: Option<&SessionId>, entry_id: Option<&str>) {
        let kinds: Vec<&str> = credential::kinds(text).collect();
        if !kinds.is_empty() {
            Logged { action: "secret-force", session, entry_id, kinds, ..Logged::default() }
                .write(&self.paths);
        }
    }
}

/// Says where an entry that is not in the tracker has gone.
fn elsewhere(proposal: &mut Proposal<'_>, query: &str) -> Result<Option<Error>> {
    let (tracker, past) = proposal.with_past()?;
    let gone =
        past.search(tracker, query).into_iter().find(|found| found.place != Whereabouts::Tracker);
    Ok(gone.map(|found| {
        let place = match found.place {
            Whereabouts::Archive(file) => format!("is archived in {file}"),
            _ => "was deleted by hand".into(),
        };
        Error::not_found(format!("no live entry matches {query:?}; {} {place}", found.entry.name()))
            .hint("`inflight show` prints it, and `inflight restore` brings it back")
    }))
}
