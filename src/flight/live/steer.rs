//! What a person does to a flight that needs a driver: fly it, pause it, end it, accept a leg.

use std::collections::BTreeMap;
use std::time::Duration;

use rustix::process::{Signal, kill_process};

use super::awake::Awake;
use super::driver::{Driver, Observer, Scope};
use super::flight_dir::DriverLock;
use super::runner::AttemptRunner;
use super::{Endpoints, Handle};
use crate::base::error::require;
use crate::base::text;
use crate::flight::Status;
use crate::flight::event::{Answer, Failure, FailureKind, FlightEvent, Pause};
use crate::flight::graph::Id;
use crate::flight::next::Launcher;
use crate::flight::phase::{Phase, Stage};
use crate::flight::settings::Settings;
use crate::git::Repository;
use crate::worker::block_on;
use crate::{Error, Result};

/// Long enough to outlast a `status` that is looking at the lock.
const GLANCE: Duration = Duration::from_millis(100);
/// Long enough for a driver to notice, and for its legs' grace to run out.
const WIND_DOWN: Duration = Duration::from_secs(60);

impl Handle<'_> {
    /// Flies with these settings until nothing more can, adopting whatever is already in the air.
    pub fn fly(
        &mut self,
        settings: Settings,
        endpoints: &Endpoints,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        let lock = self.preflight(settings, endpoints)?;
        let _awake = (self.flight().status() == Status::Flying).then(Awake::hold);
        block_on(async { Driver::new(self, lock, Scope::Fly, endpoints)?.drive(observer).await })
    }

    /// Takes the right to drive, refuses what could not fly, and lifts a pause.
    pub(super) fn preflight(
        &mut self,
        settings: Settings,
        endpoints: &Endpoints,
    ) -> Result<DriverLock> {
        let lock = self.lock_driver()?;
        self.catch_up()?;
        let flight = self.flight();
        if flight.status() == Status::Abandoned {
            return Ok(lock);
        }
        let claimed: Vec<&Id> = flight
            .stages()
            .filter(|(_, stage)| **stage == Stage::Claimed)
            .map(|(ix, _)| flight.route().id(ix))
            .collect();
        if let Some(first) = claimed.first() {
            return Err(Error::busy(format!(
                "an outside conductor has claimed {}",
                text::quoted_list(&claimed)
            ))
            .hint(format!(
                "hand each back with `{}`, or take it away with `{}`",
                flight.command("report", Some(first)),
                flight.command("retry", Some(first))
            )));
        }
        settings.check()?;
        flight.check_runnable(&settings)?;
        if flight.status() != Status::Complete {
            settings.check_worker(flight.route(), &self.workspace)?;
            self.check_pool(&settings)?;
            endpoints.warn_if_mute(settings.notify);
        }
        if let Some(branch) = flight
            .branch
            .as_ref()
            .filter(|_| matches!(flight.status(), Status::Flying | Status::Paused))
        {
            let is_free = !Repository::at(&self.workspace).is_checked_out(&branch.name)?;
            require!(is_free, "{} is checked out, and landing would change that checkout", branch.name; "switch to another branch first");
        }
        self.change_settings(settings)?;
        self.lift_pause().map(|()| lock)
    }

    pub fn change_settings(&mut self, settings: Settings) -> Result<()> {
        if settings == self.flight().settings {
            return Ok(());
        }
        self.decide([FlightEvent::SettingsChanged { settings: Box::new(settings) }])
    }

    pub(super) fn lift_pause(&mut self) -> Result<()> {
        self.flight().resumption().map_or(Ok(()), |resumed| self.report([resumed]))
    }

    /// Records answers, all or none. One that abandons the flight also stops its legs.
    pub fn answer(&mut self, mut answers: Vec<Answer>) -> Result<()> {
        self.catch_up()?;
        answers.iter_mut().try_for_each(|answer| self.attest(answer))?;
        let abandons = |answer: &Answer| {
            let gate = self.flight().route().find(&answer.node).map(|ix| self.flight().node(ix));
            gate.and_then(|gate| gate.option(&answer.pick)).is_some_and(|option| option.abandons())
        };
        let mut numbered: Vec<(Answer, usize)> = answers.into_iter().zip(1..).collect();
        let mut seen = BTreeMap::new();
        for (Answer { node, .. }, number) in &numbered {
            let first = *seen.entry(node).or_insert(number);
            require!(first == number, "answers {first} and {number} are both for {:?}", node.as_str(); "keep one");
        }
        // Nothing can be answered once the flight has ended, so that answer goes last.
        numbered.sort_by_cached_key(|(answer, _)| abandons(answer));
        let (author, total) = (self.journal.author(), numbered.len());
        self.write(Launcher::Nobody, |flight| {
            numbered.into_iter().try_for_each(|(answer, number)| {
                match flight.record(&author, FlightEvent::GateAnswered(answer)) {
                    Err(error) if total > 1 => Err(error
                        .within(format_args!("answer {number} of {total}"))
                        .hint("none of the answers was recorded")),
                    recorded => recorded,
                }
            })
        })?;
        self.project();
        self.stop_if_ended()
    }

    pub fn abandon(&mut self, reason: Option<String>) -> Result<()> {
        self.decide([FlightEvent::FlightAbandoned { reason }])?;
        self.stop_if_ended()
    }

    /// Starts nothing more. With `now`, it also stops the running legs, whose work is kept.
    pub fn pause(&mut self, now: bool) -> Result<()> {
        let status = self.flight().status();
        require!(matches!(status, Status::Flying | Status::Paused), "the flight is {status}"; "there is nothing to pause");
        if self.flight().paused.is_none() {
            self.report([FlightEvent::FlightPaused { reason: Pause::Interrupted }])?;
            self.project();
        }
        if !now {
            return Ok(());
        }
        if let Some(driver) = self.dir.driver_id() {
            let _ = kill_process(driver, Signal::USR1);
        }
        self.wind_down(self.lock_driver_within(WIND_DOWN)?)
    }

    /// Asks for another attempt. What a conductor had done on a claimed one is kept on a branch.
    pub fn retry(&mut self, node: &Id) -> Result<()> {
        let claimed = self
            .flight()
            .route()
            .find(node)
            .filter(|ix| self.flight().board[*ix] == Phase::Running(Stage::Claimed));
        let Some(ix) = claimed.filter(|_| self.flight().branch.is_some()) else {
            return self.decide([FlightEvent::NodeRetried { node: node.clone() }]);
        };
        let (_turn, lock) = self.conductors_turn()?;
        let endpoints = Endpoints::default();
        let driver = Driver::new(self, lock, Scope::Land, &endpoints)?;
        let runner = AttemptRunner::of(&driver.context, driver.handle.flight(), ix);
        block_on(async {
            runner.salvage(&mut Failure::new(FailureKind::Lost, "")).await;
            driver.handle.decide([FlightEvent::NodeRetried { node: node.clone() }])
        })
    }

    /// Checks and lands a failed leg that a person has mended. A live driver is left to do that.
    pub fn accept(
        &mut self,
        node: &Id,
        endpoints: &Endpoints,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        self.refuse_imported()?;
        let lock = self.dir.lock_driver(GLANCE)?;
        self.catch_up()?;
        let (flight, ix) = (self.flight(), self.flight().route().locate(node)?);
        let (attempt, wave) = (flight.history(ix).attempt + 1, flight.board.wave_for(ix));
        self.decide([FlightEvent::LegAccepted { node: node.clone(), attempt, wave }])?;
        lock.map_or(Ok(()), |lock| {
            block_on(async {
                Driver::new(self, lock, Scope::Land, endpoints)?.drive(observer).await
            })
        })
    }

    /// Returns only once no leg of an abandoned flight is left, whoever had to stop them.
    fn stop_if_ended(&mut self) -> Result<()> {
        if self.flight().status() != Status::Abandoned || self.flight().board.running().len() == 0 {
            return Ok(());
        }
        self.wind_down(self.lock_driver_within(WIND_DOWN)?)
    }

    pub(super) fn wind_down(&mut self, lock: DriverLock) -> Result<()> {
        self.catch_up()?;
        if self.flight().board.running().len() == 0 {
            return Ok(());
        }
        block_on(async {
            Driver::new(self, lock, Scope::Stop, &Endpoints::default())?.drive(&mut ()).await
        })
    }

    pub(super) fn lock_driver(&self) -> Result<DriverLock> {
        self.lock_driver_within(GLANCE)
    }

    fn lock_driver_within(&self, wait: Duration) -> Result<DriverLock> {
        let flight = self.flight();
        self.refuse_imported()?;
        if !self.workspace.is_dir() {
            return Err(Error::not_found(format!(
                "the flight's workspace, {}, is gone",
                self.workspace.display()
            ))
            .hint("if it has moved, record that with `contrail relocate OLD NEW`"));
        }
        self.dir.lock_driver(wait)?.ok_or_else(|| {
            let process = self
                .dir
                .driver_id()
                .map(|id| format!(" (process {})", id.as_raw_pid()))
                .unwrap_or_default();
            Error::busy(format!("flight {:?} already has a driver{process}", flight.name.as_str()))
                .hint(format!(
                    "`{}` shows its progress, and `{}` stops it",
                    flight.command("status", None),
                    flight.command("pause", None)
                ))
        })
    }

    /// The repository and the flight's branch, once no git process of an earlier driver is left.
    pub(super) fn repository(&self) -> Result<Option<(Repository, String)>> {
        let Some(branch) = &self.flight().branch else { return Ok(None) };
        let repository =
            Repository::at(&self.workspace).with_lease(self.dir.take_turn("git.lock")?);
        // A finished flight's branch may have been merged and deleted, and stays deleted.
        if self.flight().board.running().len() > 0 || self.flight().status() == Status::Flying {
            self.ensure_branch(&repository)?;
        }
        Ok(Some((repository, branch.name.clone())))
    }

    /// Makes the flight's branch if it is missing, at the commit it had reached.
    pub(super) fn ensure_branch(&self, repository: &Repository) -> Result<()> {
        let flight = self.flight();
        let (Some(branch), Some(tip)) = (&flight.branch, flight.tip()) else { return Ok(()) };
        if repository.tip_of(&branch.name)?.is_some() {
            return Ok(());
        }
        require_commit(repository, tip)?;
        repository.move_branch(&branch.name, tip, None)
    }
}

/// The journal outlives a repository that is deleted and made again in the same place.
pub(super) fn require_commit(repository: &Repository, commit: &str) -> Result<()> {
    require!(
        repository.commit_of(commit)?.is_some(),
        "the flight's work is in commit {commit}, which this repository does not have";
        "fetch that commit, or start again with `contrail flight run DAG --path P --new`"
    );
    Ok(())
}
