//! Flying in the background, under a supervisor that starts the driver again if it dies.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use crate::base::error::IoContext;
use crate::base::limits;
use crate::flight::Status;
use crate::flight::event::Pause;
use crate::flight::live::driver::notify::Notice;
use crate::flight::live::{Endpoints, Flights, Handle};
use crate::flight::state::settings::Settings;
use crate::system::process;
use crate::worker::{self, block_on};
use crate::{Error, Result};

/// Long enough for whatever killed a driver to have passed, if it was going to.
const RESTART_WAIT: Duration = Duration::from_secs(1);

impl<'a> Flights<'a> {
    /// The flights of every workspace that were flying, and have lost their driver.
    pub fn left_flying(&self) -> Result<Vec<Handle<'a>>> {
        let mut found = Vec::new();
        for listed in self.list()? {
            let is_open = matches!(listed.entry.summary.status, Status::Flying | Status::Paused);
            if is_open && listed.workspace.is_some() {
                let handle = Handle::open(self.journal, listed.entry.stream)?;
                found.extend(Some(handle).filter(Handle::is_left_flying));
            }
        }
        Ok(found)
    }
}

impl<'a> Flights<'a> {
    /// The flights of every workspace whose pull request is to be followed, and has no follower.
    pub fn left_following(&self) -> Result<Vec<Handle<'a>>> {
        let listed = self
            .list()?
            .into_iter()
            .filter(|it| it.entry.summary.is_followed && it.workspace.is_some());
        let mut found = listed
            .map(|it| Handle::open(self.journal, it.entry.stream))
            .collect::<Result<Vec<_>>>()?;
        found.retain(|handle| !handle.has_follower());
        Ok(found)
    }
}

impl Handle<'_> {
    /// Whether the flight has work and no driver, and nobody has asked it to stop.
    fn is_left_flying(&self) -> bool {
        let flight = self.flight();
        let was_shut_down = flight.paused == Some(Pause::Interrupted) && self.dir.was_shut_down();
        flight.can_resume(self.liveness()) && (flight.status() == Status::Flying || was_shut_down)
    }

    /// The command that resumes this flight from any folder.
    pub fn resume_command(&self) -> Result<Command> {
        let mut command = Command::new(crate::system::process::this_program()?);
        command.args(["flight", "resume", self.flight().stream.as_str()]);
        command.env("CONTRAIL_HOME", self.journal.store.home());
        Ok(command)
    }

    /// Starts a supervisor in the background, and waits until its driver has the flight.
    /// Gives the file that takes their output.
    pub fn detach(&mut self, settings: Settings, endpoints: &Endpoints) -> Result<PathBuf> {
        drop(self.prepare_to_fly(settings, endpoints)?);
        let path = self.dir.driver_log();
        let mut supervisor = process::detach(
            self.resume_command()?.arg("--supervise").current_dir(&self.workspace),
            &path,
        )?;
        let ended = process::wait_until_started(&mut supervisor, || self.dir.driver_id().is_some());
        if ended.is_some_and(|status| !status.success()) {
            let output = worker::tail(&path);
            return Err(Error::failed(format!("the driver did not start:\n{output}"))
                .hint("try without --detach"));
        }
        process::reap_later(supervisor);
        self.catch_up().map(|()| path)
    }

    /// Leaves the launcher's session, and runs `driver` until it `has_returned` an exit code. Each time
    /// that it dies a person is told, and within a bound it is started again.
    pub fn supervise(
        &mut self,
        mut driver: Command,
        has_returned: impl Fn(i32) -> bool,
        endpoints: &Endpoints,
    ) -> Result<()> {
        let _ = rustix::process::setsid();
        let mut running = driver.spawn().doing("start a driver in", &self.workspace)?;
        for restart in 1.. {
            // Holding the journal open all night would hide a killed writer from readers.
            self.journal.store.close();
            let status = running.wait().doing("wait for the driver in", &self.workspace)?;
            let how = match (status.code(), status.signal()) {
                (Some(code), _) if has_returned(code) => break,
                (Some(code), _) => format!("exited {code}"),
                (None, signal) => format!("was killed by signal {}", signal.unwrap_or(0)),
            };
            std::thread::sleep(RESTART_WAIT);
            // The journal may be what killed the driver, so neither step depends on reading it.
            let _ = self.catch_up();
            if self.liveness().has_driver() {
                break;
            }
            let may_restart = restart <= limits::RESTARTS && self.is_left_flying();
            let Some(next) = may_restart.then(|| driver.spawn().ok()).flatten() else {
                self.tell(Notice::driver_died(self.flight(), &how), endpoints);
                self.project();
                return Err(Error::failed(format!("the driver {how}"))
                    .hint(format!("run `{}`", self.flight().command("resume", None))));
            };
            running = next;
            let news = format!("{how}, and has been restarted ({restart} of {})", limits::RESTARTS);
            tracing::warn!("the driver {news}");
            self.tell(Notice::driver_restarted(self.flight(), &news), endpoints);
        }
        Ok(())
    }

    pub fn tell(&mut self, notice: Notice, endpoints: &Endpoints) {
        let policy = self.flight().settings.notify;
        let failures = block_on(async { Ok(notice.send(policy, endpoints).await) });
        let record = |it: Vec<_>| if it.is_empty() { Ok(()) } else { self.report(it) };
        if let Err(error) = failures.and_then(record) {
            tracing::warn!("{error}");
        }
    }
}
