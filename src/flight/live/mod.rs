//! A flight's effects: finding it, recording decisions, and driving its processes and its git.

mod commands;
mod driver;
mod flight_dir;
mod github;
mod inspect;
pub mod pool;
mod runner;

use std::path::{Path, PathBuf};

pub use self::commands::arm::{ArmRequest, Armed, branch_name};
pub use self::commands::clean::{Cleaning, Kind as LeftoverKind, Leftover};
pub use self::commands::conductor::Claim;
pub use self::commands::dropping::Fallout;
pub use self::commands::perform::{Outcome, read_graph};
pub use self::commands::preflight::{Announce, Preflight, safeguards};
pub use self::commands::recipe::with_own_check;
pub use self::driver::Observer;
pub use self::driver::signals::leave_signals_alone;
use self::flight_dir::FlightDir;
use super::attempt::attempt_key;
use super::event::{FlightEvent, Origin};
use super::explain::Liveness;
use super::graph::{Id, Ix};
use super::schedule::next::Launcher;
use super::{Flight, Summary};
use crate::base::text;
use crate::journal::{Author, Editor, Machine, OpenStream, StreamSummary};
use crate::{Error, Journal, Result, StreamId, Timestamp};

pub use self::driver::notify::Endpoints;
pub use self::github::follower::Following;
pub use self::github::issues::{Issue, issues};
pub use self::github::pull_request::{Proposal, Proposed};
pub use self::inspect::daemons::Daemon;
pub use self::inspect::fate::Fate;
pub use self::inspect::proofs::kept_files;
pub use self::inspect::review::Commits;

/// The flights of one workspace.
pub struct Flights<'a> {
    pub journal: &'a Journal,
    pub workspace: PathBuf,
}

/// A flight in a listing.
pub struct Listed {
    pub entry: StreamSummary<Summary>,
    /// `None` if it was imported, or superseded.
    pub workspace: Option<PathBuf>,
    pub has_driver: bool,
}

/// One flight, and the means to act on it.
pub struct Handle<'a> {
    journal: &'a Journal,
    replica: OpenStream<'a, Flight>,
    /// Where the flight's workspace is today.
    workspace: PathBuf,
    dir: FlightDir,
    is_imported: bool,
}

impl<'a> Flights<'a> {
    /// The flights of every workspace, oldest first.
    pub fn list(&self) -> Result<Vec<Listed>> {
        self.list_from("")
    }

    /// The newest flight called `name` in this workspace, or the flight whose stream that is.
    pub fn open(&self, name: &str) -> Result<Handle<'a>> {
        if let Some(stream) = self.exact_stream(name)? {
            return Handle::open(self.journal, stream);
        }
        let name = name.strip_prefix("flight/").unwrap_or(name);
        self.newest(name)?.ok_or_else(|| self.not_found(name))
    }

    /// The flights that have their names in this workspace, oldest first.
    pub fn here(&self) -> Result<Vec<Listed>> {
        let mut all = self.list()?;
        all.retain(|listed| listed.workspace.as_ref() == Some(&self.workspace));
        Ok(all)
    }

    /// The flight that a person means who names none: the newest, unless an older one is unfinished.
    pub fn current(&self) -> Result<Handle<'a>> {
        let mut older = self.here()?;
        let newest = older.pop().ok_or_else(|| {
            Error::not_found(format!("there is no flight in {}", self.workspace.display()))
                .hint("`contrail night PLAN.md` starts one")
        })?;
        older.retain(|it| {
            !matches!(it.entry.summary.status, super::Status::Complete | super::Status::Abandoned)
        });
        if !older.is_empty() {
            let names = older.iter().chain([&newest]).map(|it| &it.entry.summary.name);
            return Err(Error::input("more than one flight here could be meant")
                .hint(format!("name one of {}", text::quoted_list(names))));
        }
        Handle::open(self.journal, newest.entry.stream)
    }

    pub fn has_follower(&self, flight: &Flight) -> bool {
        FlightDir::of(self.journal.store.home(), &flight.stream).for_follower().has_driver()
    }

    pub fn liveness_of(&self, flight: &Flight) -> Liveness {
        FlightDir::of(self.journal.store.home(), &flight.stream).liveness(flight)
    }

    fn exact_stream(&self, name: &str) -> Result<Option<StreamId>> {
        let Some(stream) =
            name.parse::<StreamId>().ok().filter(|stream| stream.kind() == Flight::KIND)
        else {
            return Ok(None);
        };
        Ok(self.journal.store.read(|view| view.tip(&stream))?.map(|tip| tip.stream))
    }

    fn newest(&self, name: &str) -> Result<Option<Handle<'a>>> {
        let mut named = self
            .list_from(&text::slug(name))?
            .into_iter()
            .filter(|it| it.entry.summary.name.as_str() == name);
        let newest = named.rfind(|listed| listed.workspace.as_ref() == Some(&self.workspace));
        newest.map(|listed| Handle::open(self.journal, listed.entry.stream)).transpose()
    }

    fn list_from(&self, prefix: &str) -> Result<Vec<Listed>> {
        let store = &self.journal.store;
        let (entries, local) =
            store.read(|view| Ok((view.summaries::<Flight>(prefix)?, view.local()?)))?;
        let listed = |entry: StreamSummary<Summary>| Listed {
            workspace: entry
                .place
                .as_ref()
                .and_then(|place| local.workspace(&entry.stream, place))
                .map(Path::to_owned),
            has_driver: entry.summary.status == super::Status::Flying
                && FlightDir::of(store.home(), &entry.stream).has_driver(),
            entry,
        };
        Ok(entries.into_iter().map(listed).collect())
    }

    fn not_found(&self, name: &str) -> Error {
        let error = Error::not_found(format!(
            "there is no flight {name:?} in {}",
            self.workspace.display()
        ));
        let all = self.list().unwrap_or_default();
        let here = all.iter().filter(|listed| listed.workspace.as_ref() == Some(&self.workspace));
        let here: Vec<&Id> = here.map(|listed| &listed.entry.summary.name).collect();
        match all.iter().rfind(|listed| listed.entry.summary.name.as_str() == name) {
            Some(Listed { workspace: Some(elsewhere), .. }) if elsewhere.is_dir() => error
                .hint(format!("there is one in {}; run the command there", elsewhere.display())),
            Some(Listed { workspace: Some(gone), .. }) => error.hint(format!(
                "if this folder has moved, run `contrail relocate {} .`",
                text::shell_word(gone.display())
            )),
            Some(Listed { entry, .. }) => error.hint(format!(
                "one was imported: read it by its stream's name, {}, or make it yours with `import --adopt`",
                entry.stream
            )),
            None if here.is_empty() => error.hint("`contrail flight run DAG --path P` starts one"),
            None => error.hint(format!("the flights here are {}", text::quoted_list(here))),
        }
    }
}

impl<'a> Handle<'a> {
    fn open(journal: &'a Journal, stream: StreamId) -> Result<Self> {
        let replica = OpenStream::<Flight>::load(&journal.store, &stream)?;
        let local = journal.store.read(|view| view.local())?;
        let flight = replica.state()?;
        let place = flight.place();
        let moved = place.as_ref().and_then(|place| local.workspace(&stream, place));
        let workspace = moved.unwrap_or(&flight.workspace).to_owned();
        let dir = FlightDir::of(journal.store.home(), &stream);
        Ok(Self { journal, workspace, dir, is_imported: local.is_foreign(&stream), replica })
    }

    pub fn flight(&self) -> &Flight {
        self.replica
            .get()
            .expect("a handle's flight is in the journal, so its state is never emptied")
    }

    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// Whether the flight came from another journal, and so can only be read.
    pub fn is_imported(&self) -> bool {
        self.is_imported
    }

    /// Refuses an imported flight before any effort is spent on it. Every write checks again.
    pub fn refuse_imported(&self) -> Result<()> {
        self.journal.store.read(|view| view.local())?.refuse_foreign(self.replica.stream())
    }

    /// The folder of its projections and artifacts.
    pub fn folder(&self) -> PathBuf {
        self.workspace.join(Flight::folder(&self.flight().name))
    }

    pub fn liveness(&self) -> Liveness {
        self.dir.liveness(self.flight())
    }

    /// The output of one of a node's attempts, if that is on this machine.
    pub fn log_file(&self, node: &Id, attempt: u32) -> Option<PathBuf> {
        let flight = self.flight();
        let history = flight.history(flight.route().find(node)?);
        // The origin went on to make attempts of its own under the same numbers.
        let is_shared = |origin: &&Origin| {
            attempt < history.attempt
                || attempt == history.attempt && history.launch <= origin.version
        };
        let origin = (flight.forked_from.as_ref().filter(is_shared))
            .map(|origin| FlightDir::of(self.journal.store.home(), &origin.stream));
        let dirs = [Some(self.dir.clone()), origin].into_iter().flatten();
        dirs.map(|dir| dir.log(&attempt_key(node, attempt))).find(|log| log.exists())
    }

    /// Whether anything is at work on a node's attempt: a driver, or a worker that has outlived one.
    pub fn is_attended(&self, ix: Ix) -> bool {
        self.dir.has_driver() || self.dir.is_at_work(self.flight(), ix)
    }

    /// Takes in what other processes have recorded.
    pub fn catch_up(&mut self) -> Result<()> {
        self.replica.catch_up()
    }

    /// Records a person's decisions, all or none, and brings the files up to date.
    pub fn decide(&mut self, events: impl IntoIterator<Item = FlightEvent>) -> Result<()> {
        let events = Vec::from_iter(events);
        self.screen(&Vec::from_iter(events.iter().filter(|event| event.is_typed())))?;
        self.audit_if_idle()?;
        let events = Vec::from_iter(events.into_iter().map(|event| self.signed(event)));
        self.write(Launcher::Nobody, |flight| {
            events.into_iter().try_for_each(|(author, event)| flight.record(&author, event))
        })?;
        self.project();
        Ok(())
    }

    /// A person's event and its author. An agent that relays it is named in one or the other.
    fn signed(&self, mut event: FlightEvent) -> (Author, FlightEvent) {
        let (mut author, agent) = (self.journal.author(), self.journal.relayed_by.clone());
        match (event.relayed_by_mut(), agent) {
            (Some(field), agent) => *field = agent,
            (None, Some(agent)) => author.actor.name += &format!(" (relayed by {agent})"),
            (None, None) => {}
        }
        (author, event)
    }

    /// Records the engine's own events.
    pub(crate) fn report(&mut self, events: impl IntoIterator<Item = FlightEvent>) -> Result<()> {
        let driver = self.driver();
        self.write(Launcher::Nobody, |flight| {
            events.into_iter().try_for_each(|event| flight.record(&driver, event))
        })
    }

    /// One transaction: `edit`, and then every event that the engine owes as a result.
    fn write<T>(
        &mut self,
        launcher: Launcher,
        edit: impl FnOnce(&mut Editor<'_, '_, Flight>) -> Result<T>,
    ) -> Result<T> {
        let driver = self.driver();
        self.replica.write(|flight| {
            let value = edit(flight)?;
            while let Some(event) = flight.state()?.next(driver.at, launcher) {
                flight.record(&driver, event)?;
            }
            Ok(value)
        })
    }

    fn driver(&self) -> Author {
        Author::driver(&self.journal.actor, Timestamp::now())
    }

    fn project(&mut self) {
        self.replica.project_or_warn();
    }
}
