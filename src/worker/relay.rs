//! Carries a step's output from a pipe to its log, whether or not contrail lives.
//!
//! A step cannot write to the log itself: on Linux, `>/dev/stderr` opens the file anew and empties
//! it. A relay is a shell that waits until its input is closed, and then runs [the copier](super::capped_log), or `cat` if that fails. contrail closes
//! that input when the step has printed something, or by dying. Starting a relay costs as much as a
//! trivial step does, so one that was never needed serves the next step too.

use std::fs::File;
use std::io::{self, PipeReader, Read, Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::ioctl_fionread;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::capped_log::RELAY;
use super::step::{GRACE, POLL, SHELL, wait_until};
use crate::system::process;

/// Descriptor 1 is the pipe. 2 is a file that is empty while the relay is idle, and otherwise has a
/// blank line and the log's name. Output that the log cannot take is dropped, so that the step goes on.
const RELAY_SCRIPT: &str = r#"read -r _; read -r _ <&2 || exit; PATH=$PATH:/usr/bin:/bin; log=$(cat <&2)
exec <&1 >/dev/null 2>&1; "$@" "$log" || cat >>"$log" || exec cat"#;

static IDLE: Mutex<Vec<Relay>> = Mutex::new(Vec::new());

pub(super) struct Relay {
    shell: Child,
    pipe: PipeReader,
    name_file: File,
    log: PathBuf,
}

impl Relay {
    /// A relay to `log`, and the end of its pipe that the step writes to.
    pub fn to(log: &Path) -> io::Result<(Self, Stdio)> {
        let idle = idle().pop();
        let (mut relay, writer) = idle.and_then(Self::reopen).map_or_else(Self::start, Ok)?;
        relay.log = std::path::absolute(log)?;
        relay.name_file.write_all_at(&[b"\n", relay.log.as_os_str().as_bytes()].concat(), 0)?;
        Ok((relay, writer))
    }

    pub fn id(&self) -> Pid {
        Pid::from_child(&self.shell)
    }

    /// Whether this process started the relay `id`. Such a one may outlive its step, with nothing left to carry.
    pub fn is_ours(id: Pid) -> bool {
        // Only a parent may ask after a process, and these options neither wait nor reap.
        let look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(id), look).is_ok()
    }

    /// Waits for `step`, and then until all that it printed is in the log.
    pub async fn carry<T>(mut self, step: impl Future<Output = T>) -> T {
        let mut step = std::pin::pin!(step);
        let outcome = loop {
            match tokio::time::timeout(POLL, &mut step).await {
                Ok(outcome) => break outcome,
                Err(_) if self.unread_bytes() == 0 => {}
                Err(_) => {
                    self.shell.stdin = None;
                    break step.await;
                }
            }
        };
        if self.shell.stdin.is_some() && !self.has_writer() && self.empty_pipe().is_ok() {
            idle().push(self);
        } else {
            self.finish().await;
        }
        outcome
    }

    fn start() -> io::Result<(Self, Stdio)> {
        let ((pipe, writer), name_file) = (io::pipe()?, tempfile::tempfile()?);
        let (mut command, copier) =
            (Command::new(SHELL), process::this_program().unwrap_or_default());
        // In a group of its own, it is spared the signals that end the step or the driver.
        command
            .args(["-c", RELAY_SCRIPT, "sh"])
            .arg(copier)
            .arg(RELAY)
            .current_dir("/")
            .process_group(0);
        command.stdin(Stdio::piped()).stdout(pipe.try_clone()?).stderr(name_file.try_clone()?);
        let shell = command.spawn()?;
        Ok((Self { shell, pipe, name_file, log: PathBuf::new() }, writer.into()))
    }

    /// Only Linux can give a pipe a new writer.
    fn reopen(mut self) -> Option<(Self, Stdio)> {
        let writer =
            File::options().write(true).open(format!("/proc/self/fd/{}", self.pipe.as_raw_fd()));
        if let (Ok(writer), Ok(None)) = (writer, self.shell.try_wait()) {
            return Some((self, writer.into()));
        }
        process::reap_later(self.shell);
        None
    }

    /// Moves what a short step printed to the log, and leaves the relay with no log.
    fn empty_pipe(&self) -> io::Result<()> {
        let unread_bytes = self.unread_bytes();
        if unread_bytes > 0 {
            // Unless the file is in append mode, Linux moves the bytes in one call, which no kill can split.
            let mut log = File::options().write(true).open(&self.log)?;
            log.seek(SeekFrom::End(0))?;
            io::copy(&mut (&self.pipe).take(unread_bytes), &mut log)?;
        }
        self.name_file.set_len(0)
    }

    async fn finish(mut self) {
        const AMPLE: Duration = Duration::from_secs(30);
        self.shell.stdin = None;
        if self.has_writer() {
            // A daemon has the pipe. The relay goes on serving it, and the step does not wait.
            wait_until(GRACE, || self.unread_bytes() == 0).await;
            tokio::time::sleep(POLL).await;
        } else {
            wait_until(AMPLE, || !matches!(self.shell.try_wait(), Ok(None))).await;
        }
        process::reap_later(self.shell);
    }

    fn unread_bytes(&self) -> u64 {
        ioctl_fionread(&self.pipe).unwrap_or(0)
    }

    fn has_writer(&self) -> bool {
        let mut pipe = [PollFd::new(&self.pipe, PollFlags::IN)];
        let _ = poll(&mut pipe, Some(&Timespec::default()));
        !pipe[0].revents().contains(PollFlags::HUP)
    }
}

fn idle() -> MutexGuard<'static, Vec<Relay>> {
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}
