//! Flying in the background, under a supervisor that says so if the driver dies.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::notify::Notice;
use super::{Endpoints, Handle};
use crate::base::error::IoContext;
use crate::flight::settings::Settings;
use crate::system::files;
use crate::worker::block_on;
use crate::{Error, Result, worker};

impl Handle<'_> {
    /// The command that resumes this flight from any folder.
    pub fn resume_command(&self) -> Result<Command> {
        let mut command = Command::new(crate::system::process::this_program()?);
        command.args(["flight", "resume", self.flight().stream.as_str()]);
        command.env("CONTRAIL_HOME", self.journal.store.home());
        Ok(command)
    }

    /// Starts `supervisor` in the background, and waits until its driver has the flight.
    /// Gives the file that takes their output.
    pub fn detach(
        &mut self,
        settings: Settings,
        endpoints: &Endpoints,
        mut supervisor: Command,
    ) -> Result<PathBuf> {
        drop(self.prepare_to_fly(settings, endpoints)?);
        let path = self.dir.driver_log();
        let log = || files::private().append(true).open(&path).doing("open", &path);
        supervisor.current_dir(&self.workspace).stdin(Stdio::null()).stdout(log()?).stderr(log()?);
        let mut supervisor = supervisor.spawn().doing("start a driver in", &self.workspace)?;
        let started = Instant::now();
        while self.dir.driver_id().is_none() && started.elapsed() < Duration::from_secs(60) {
            match supervisor.try_wait().doing("wait for the driver in", &self.workspace)? {
                Some(status) if status.success() => break,
                Some(_) => {
                    return Err(Error::failed(format!(
                        "the driver did not start:\n{}",
                        worker::tail(&path)
                    ))
                    .hint("try without --detach"));
                }
                None => std::thread::sleep(Duration::from_millis(5)),
            }
        }
        self.catch_up().map(|()| path)
    }

    /// Leaves the launcher's session, runs `driver`, and notifies unless `has_returned` its exit code.
    pub fn supervise(
        &mut self,
        mut driver: Command,
        has_returned: impl Fn(i32) -> bool,
        endpoints: &Endpoints,
    ) -> Result<()> {
        let _ = rustix::process::setsid();
        // Holding the journal open all night would hide a killed writer from readers.
        self.journal.store.close();
        let status = driver.status().doing("start a driver in", &self.workspace)?;
        let how = match (status.code(), status.signal()) {
            (Some(code), _) if has_returned(code) => return Ok(()),
            (Some(code), _) => format!("exited {code}"),
            (None, signal) => format!("was killed by signal {}", signal.unwrap_or(0)),
        };
        // The journal may be what killed the driver, so the notice does not depend on reading it.
        let (notice, policy) =
            (Notice::driver_died(self.flight(), &how), self.flight().settings.notify);
        let failures = block_on(async { Ok(notice.send(policy, endpoints).await) })?;
        self.report(failures)?;
        self.project();
        Err(Error::failed(format!("the driver {how}"))
            .hint(format!("run `{}`", self.flight().command("resume", None))))
    }
}
