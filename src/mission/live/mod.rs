//! A mission's effects: its providers, its launchers, and the episode door.

mod adopt;
mod create;
mod door;
mod langfuse;
mod launch;
mod outbox;
mod prepare;
mod providers;
mod remote;
mod services;
mod tide;
mod tmux;

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

pub use self::create::Creation;
pub use self::prepare::Order;
pub use self::services::{Door, Keys, Services};
pub use self::tmux::{seat_command, seat_has_gone};
use super::event::MissionEvent;
use super::record::Record;
use super::{Mission, Summary};
use crate::base::text;
use crate::journal::{Author, OpenStream, Store};
use crate::system::files::{self, Access};
use crate::{Error, ErrorKind, Journal, Result, Timestamp};

/// Longer than tide waits for a seat.
const LOCK_WAIT: Duration = Duration::from_secs(180);

pub struct Missions<'a> {
    pub journal: &'a Journal,
    pub services: Services,
}

/// An error, and the step that it stopped if scripts tell that apart.
#[derive(Debug)]
pub struct Setback {
    pub fault: Option<Fault>,
    pub error: Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Unauthorized,
    /// The provider no longer holds the text that was pinned.
    Changed,
    NoPlan,
    NoSeat,
    /// Something other than a launch would have passed `--run` to tide.
    Guarded,
}

impl Fault {
    fn of(self, error: Error) -> Setback {
        Setback { fault: Some(self), error }
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self { fault: None, error }
    }
}

/// Something that is recorded, with whatever about it could not be passed on.
pub struct Done<T> {
    pub value: T,
    /// What is still owed, which `sync` tries again.
    pub shortfalls: Vec<String>,
    /// What `sync` can do nothing about.
    pub warnings: Vec<String>,
}

impl<T> Done<T> {
    pub fn owing(value: T, shortfalls: Vec<String>) -> Self {
        Self { value, shortfalls, warnings: Vec::new() }
    }
}

/// Every mission that is this journal's own, oldest first.
pub fn summaries(store: &Store) -> Result<Vec<Summary>> {
    let located = store.read(|view| view.located::<Mission>())?;
    Ok(located.into_iter().map(|(entry, _)| entry.summary).collect())
}

impl Missions<'_> {
    pub fn list(&self) -> Result<Vec<Summary>> {
        self.adopt_all()?;
        for launching in summaries(self.store())?.iter().filter(|mission| mission.launching) {
            self.show(&launching.id)?;
        }
        summaries(self.store())
    }

    /// A mission's record, with the detail of each observation that has one.
    pub fn show(&self, id: &str) -> Result<Record> {
        let Mission { mut record, mut details, .. } =
            self.open(id, Duration::ZERO)?.state()?.clone();
        for (index, observation) in record.observations.iter_mut().enumerate() {
            observation.detail = details.remove(&index);
        }
        Ok(record)
    }

    /// A mission, with any launch that was cut short settled, unless another process is at it for `wait`.
    fn open(&self, id: &str, wait: Duration) -> Result<OpenStream<'_, Mission>> {
        let mut known = self.find(id)?;
        if let Some(mut settled) =
            known.take_if(|it| it.get().is_some_and(|it| it.intent.is_none()))
        {
            crate::journal::warn_if_unwritten(self.project(&mut settled));
            return Ok(settled);
        }
        match (self.lock(id, if known.is_some() { wait } else { LOCK_WAIT }), known) {
            (Err(error), Some(launching)) if error.kind() == ErrorKind::Busy => Ok(launching),
            (lock, _) => self.open_locked(id, &lock?),
        }
    }

    fn open_locked(&self, id: &str, _lock: &File) -> Result<OpenStream<'_, Mission>> {
        let mut mission = self.find_or_adopt(id)?.ok_or_else(|| {
            Error::not_found(format!("there is no mission {id:?}"))
                .hint("`contrail mission list` names them")
        })?;
        self.settle(&mut mission).map(|()| mission)
    }

    fn find(&self, id: &str) -> Result<Option<OpenStream<'_, Mission>>> {
        OpenStream::find(self.store(), id, |summary: &Summary| summary.id == id)
    }

    /// Records events, and brings the mission's files up to date.
    fn record(
        &self,
        mission: &mut OpenStream<'_, Mission>,
        author: &Author,
        event: MissionEvent,
    ) -> Result<()> {
        mission.record(author, [event])?;
        crate::journal::warn_if_unwritten(self.project(mission));
        Ok(())
    }

    fn project(&self, mission: &mut OpenStream<'_, Mission>) -> Result<()> {
        if mission.state()?.home == self.services.home {
            files::create_dir(&self.services.home, Access::Shared)?;
        }
        mission.project()
    }

    /// Takes turns at a mission, a prompt or a trace.
    fn lock(&self, name: &str, wait: Duration) -> Result<File> {
        let turn = files::lock_file(&self.private_file(name, "lock"), wait)?;
        self.store().resolve_pending_commit().map(|()| turn)
    }

    fn private_file(&self, name: &str, extension: &str) -> PathBuf {
        self.store().home().join("missions").join(format!("{}.{extension}", text::slug(name)))
    }

    fn store(&self) -> &Store {
        &self.journal.store
    }

    fn driver(&self) -> Author {
        Author::driver(&self.journal.actor, Timestamp::now())
    }

    /// Refuses typed text that holds one of the keys, or anything else that looks like a credential.
    fn screen(&self, text: &str) -> Result<()> {
        if self.services.scrub(text) != text {
            return Err(Error::new(
                ErrorKind::Credential,
                "the text holds one of the services' keys",
            )
            .hint("take it out"));
        }
        crate::base::credential::screen(text, self.journal.force)
    }
}
