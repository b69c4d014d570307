//! What a person does to a flight that needs a driver: fly it, answer it, pause it, end it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use rustix::process::{Signal, kill_process};

use crate::base::error::require;
use crate::base::text;
use crate::flight::Status;
use crate::flight::attempt::leg_branch;
use crate::flight::event::{Answer, FlightEvent, Pause};
use crate::flight::graph::Id;
use crate::flight::live::driver::awake::Awake;
use crate::flight::live::driver::{Drive, Observer};
use crate::flight::live::flight_dir::DriverLock;
use crate::flight::live::{Endpoints, Handle};
use crate::flight::schedule::dispatcher::Scope;
use crate::flight::schedule::next::Launcher;
use crate::flight::state::phase::Stage;
use crate::flight::state::settings::Settings;
use crate::git::Repository;
use crate::system::process;
use crate::{Error, Result};

/// Long enough to outlast a `status` that is looking at the lock.
pub const GLANCE: Duration = Duration::from_millis(100);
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
        let lock = self.prepare_to_fly(settings, endpoints)?;
        let _awake = (self.flight().status() == Status::Flying).then(Awake::hold);
        self.notice_reverts()?;
        self.drive(lock, Drive::new(Scope::Fly, endpoints, observer))?;
        self.notice_reverts()
    }

    /// Takes the right to drive, refuses what could not fly, and lifts a pause.
    pub fn prepare_to_fly(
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
            settings.check_helpers(&self.workspace)?;
            self.check_pool(&settings)?;
            settings
                .sandbox
                .iter()
                .try_for_each(|it| it.check_here(self.journal.store.home()).map(drop))?;
            if settings != flight.settings {
                settings
                    .check_limits_bind(flight.route())
                    .map_err(|error| error.with_kind(crate::ErrorKind::Input))?;
            }
            endpoints.warn_if_mute(settings.notify);
        }
        self.check_repository()?;
        self.change_settings(settings)?;
        self.lift_pause().map(|()| lock)
    }

    /// Refuses a repository that nothing could land in, and names the locks that may get in the way.
    fn check_repository(&self) -> Result<()> {
        let flight = self.flight();
        let branch = flight.branch.as_ref().map(|branch| &branch.name);
        let Some((branch, repository)) = branch.zip(self.repository()) else { return Ok(()) };
        if flight.status() == Status::Complete {
            return self.confirm_complete();
        }
        // A repository that cannot be read at all is for the driver to put on the record.
        let (Ok(in_use), Ok(locks)) = (repository.use_of(branch), repository.stale_locks()) else {
            return Ok(());
        };
        self.confirm_commits()?;
        let own = [branch.with_suffix(".lock"), leg_branch(&flight.stream, "")];
        let is_own = |lock: &&PathBuf| {
            lock.ancestors().any(|it| own.iter().any(|own| it.ends_with(own.as_str())))
        };
        for lock in locks.iter().filter(|lock| !is_own(lock)) {
            let lock = text::shell_word(lock.display());
            tracing::warn!("git has left a lock; if no git is running, remove it with `rm {lock}`");
        }
        let will_land =
            matches!(flight.status(), Status::Flying | Status::Paused) || flight.diverged.is_some();
        match in_use.filter(|_| will_land) {
            Some(how) => Err(Error::refused(format!(
                "{branch} {how}, and landing would change that checkout"
            ))
            .hint("switch to another branch first")),
            None => Ok(()),
        }
    }

    pub fn change_settings(&mut self, settings: Settings) -> Result<()> {
        if settings == self.flight().settings {
            return Ok(());
        }
        self.decide([FlightEvent::SettingsChanged { settings: Box::new(settings) }])
    }

    pub fn lift_pause(&mut self) -> Result<()> {
        self.flight().resumption().map_or(Ok(()), |resumed| self.report([resumed]))?;
        self.dir.note_shutdown(false);
        Ok(())
    }

    /// Records answers, all or none. One that abandons the flight also stops its legs.
    pub fn answer(&mut self, mut answers: Vec<Answer>) -> Result<()> {
        self.catch_up()?;
        self.audit_if_idle()?;
        self.screen(&answers)?;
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
        let (total, signed) = (numbered.len(), |(answer, number)| {
            (self.signed(FlightEvent::GateAnswered(answer)), number)
        });
        let numbered = Vec::from_iter(numbered.into_iter().map(signed));
        self.write(Launcher::Nobody, |flight| {
            numbered.into_iter().try_for_each(|((author, answer), number)| {
                match flight.record(&author, answer) {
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
        self.dir.note_shutdown(false);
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

    /// Returns only once no leg of an abandoned flight is left, whoever had to stop them.
    fn stop_if_ended(&mut self) -> Result<()> {
        if self.flight().status() != Status::Abandoned {
            return Ok(());
        }
        if self.flight().board.running().len() > 0 {
            self.wind_down(self.lock_driver_within(WIND_DOWN)?)?;
        }
        self.end_daemons().map(drop)
    }

    pub fn wind_down(&mut self, lock: DriverLock) -> Result<()> {
        self.catch_up()?;
        if self.flight().board.running().len() == 0 {
            return Ok(());
        }
        self.drive(lock, Drive::new(Scope::Stop, &Endpoints::default(), &mut ()))
    }

    pub fn lock_driver(&self) -> Result<DriverLock> {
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

    /// The repository, if the flight has a branch, once no git process of an earlier driver is left.
    pub fn repository(&self) -> Option<Repository> {
        self.flight().branch.as_ref()?;
        process::end_traced(&self.dir.git_traces(), Duration::from_secs(5));
        let repository = Repository::at(&self.workspace).traced_in(self.dir.git_traces());
        if let Err(error) = repository.clear_killed_deletions() {
            tracing::warn!("{error}");
        }
        Some(repository)
    }
}
