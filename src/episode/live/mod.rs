//! An agent's effects: its episode files, the files around them, and the processes of its roles.

mod files;
mod heartbeat;
mod import;
mod lists;
mod mailbox;
mod steps;
pub mod timers;
pub mod todos;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

pub use self::heartbeat::{Halt, has_driver, kept_files};
pub use self::import::{from_the_record, sync_files};
pub use self::steps::Opening;
use super::Agent;
use super::event::EpisodeEvent;
use super::state::Errand;
use crate::journal::{Author, OpenStream, Store, warn_if_unwritten};
use crate::system::files as fs;
use crate::{Actor, Error, Result, StreamId, Timestamp};

/// One agent's folder, and the means to act on it.
pub struct Folder<'a> {
    pub store: &'a Store,
    pub path: PathBuf,
    actor: Actor,
    /// Whether text that looks like a credential is let through.
    pub force: bool,
    replica: OpenStream<'a, Agent>,
}

impl<'a> Folder<'a> {
    pub fn open(store: &'a Store, path: &Path, actor: Actor) -> Result<Self> {
        let path = fs::resolve(path)?;
        if !path.is_dir() {
            return Err(Error::not_found(format!("{} is not a folder", path.display()))
                .hint("name the agent's working folder"));
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let replica = OpenStream::fresh(store, &name);
        let mut folder = Self { store, path, actor, force: false, replica };
        folder.catch_up().map(|()| folder)
    }

    /// Every agent that this journal has, with where its folder is today.
    pub fn all(store: &Store) -> Result<Vec<(StreamId, PathBuf)>> {
        let located = store.read(|view| view.located::<Agent>())?;
        Ok(located.into_iter().map(|(entry, folder)| (entry.stream, folder)).collect())
    }

    /// Whether any agent has an episode with exactly this id.
    pub fn any_has(store: &Store, id: &str) -> Result<bool> {
        for (stream, _) in Self::all(store)? {
            let agent = store.read(|view| view.load::<Agent>(&stream))?;
            if agent.state()?.listings.values().any(|listing| listing.id == id) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Refuses typed text that looks like a credential, unless that is to be let through.
    pub fn screen(&self, text: &str) -> Result<()> {
        crate::base::credential::screen(text, self.force)
    }

    /// The agent, who has no episodes if the journal has not met it.
    pub fn agent(&self) -> Cow<'_, Agent> {
        let stranger = || Agent::new(self.replica.stream().clone(), self.path.clone());
        self.replica.get().map_or_else(|| Cow::Owned(stranger()), Cow::Borrowed)
    }

    fn catch_up(&mut self) -> Result<()> {
        self.replica.follow(|| Self::stream_at(self.store, &self.path))
    }

    fn stream_at(store: &Store, path: &Path) -> Result<Option<StreamId>> {
        Ok(Self::all(store)?.into_iter().rfind(|(_, at)| at == path).map(|(stream, _)| stream))
    }

    /// Does `act` with the folder to itself, and its files level with the journal before and after.
    fn turn<T>(&mut self, act: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let _lock = fs::lock_folder(&self.path, self.store.lock_wait)?;
        self.replica.follow_locked(|| Self::stream_at(self.store, &self.path))?;
        self.tend_latest()?;
        let acted = act(self);
        // If a commit has failed and the journal cannot be read, the replica may be ahead of it.
        if acted.is_err() && self.catch_up().is_err() {
            return acted;
        }
        warn_if_unwritten(self.tend_latest());
        if let Err(error) = self.catch_up().and_then(|()| self.run_errands()) {
            tracing::warn!("{error}; the next episode command tries again");
        }
        acted
    }

    /// Records what `decide` makes of the latest state, all or nothing.
    fn record(
        &mut self,
        decide: impl FnOnce(&Agent, Timestamp) -> Result<Vec<EpisodeEvent>>,
    ) -> Result<()> {
        let at = Timestamp::now();
        let (driver, person) = (
            Author::driver(&self.actor, at),
            Author { actor: self.actor.clone(), at, force: self.force },
        );
        self.replica.write(|agent| {
            if agent.state().is_err() {
                agent
                    .record(&driver, EpisodeEvent::AgentRegistered { folder: self.path.clone() })?;
            }
            let events = decide(agent.state()?, at)?;
            events.into_iter().try_for_each(|event| {
                agent.record(if event.is_observed() { &driver } else { &person }, event)
            })
        })
    }

    fn run_errands(&mut self) -> Result<()> {
        let errands = self.agent().errands.clone();
        // Every errand is tried, so that a broken todo file does not hold back the mail to a person.
        let outcomes = errands.iter().map(|errand| match errand {
            Errand::MailHuman { episode, task_id, message } => {
                mailbox::tell_human(&self.path, episode, task_id, message)
            }
            Errand::MarkRead { contact, id } => mailbox::mark_read(&self.path, contact, id),
            Errand::MarkDelivered { occurrence } => timers::mark_delivered(&self.path, occurrence),
            Errand::AddTodo { day, title, episode } => {
                todos::follow_up(&self.path, *day, title, episode)
            }
            Errand::CloseTodo(todo) => todos::close(&self.path, todo),
        });
        outcomes.collect::<Vec<_>>().into_iter().collect::<Result<()>>()?;
        if errands.is_empty() {
            return Ok(());
        }
        self.record(|agent, _| {
            Ok(Vec::from_iter(
                (agent.errands.len() == errands.len()).then_some(EpisodeEvent::ErrandsRun {}),
            ))
        })
    }
}

/// One line of another's text, fit for a packet.
fn gist(text: &str) -> String {
    let masked = crate::base::credential::mask(text);
    let first = masked.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    crate::base::text::clip(&crate::base::text::one_line(first), 120).into_owned()
}
