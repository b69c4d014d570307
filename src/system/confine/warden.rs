//! The process that stands outside a confined command, and sees that nothing of it is left.
//!
//! It is a new process of this program. Every orphan of the command's becomes its child, so not
//! even a daemon that has called `setsid` gets away.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, getpgrp, getpid, kill_process};
use serde::{Deserialize, Serialize};

use super::Confinement;
use super::logins::{Lent, Login};
use crate::base::error::IoContext;
use crate::system::processes;
use crate::{Error, Result};

/// The first argument, when this program is run as a warden.
pub const WARDEN: &str = "--confine";
const TICK: Duration = Duration::from_millis(50);
/// bubblewrap's own processes end within this, and then nothing has to be searched for.
const SETTLING: Duration = Duration::from_millis(10);
/// From SIGTERM to SIGKILL. It is shorter than the warden's own time to end.
const GRACE: Duration = Duration::from_millis(1000);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Order {
    /// `None` for an agent that has to keep its own sandbox instead.
    pub confinement: Option<Confinement>,
    pub service: Option<Service>,
    pub logins: Vec<Login>,
}

/// Lets what the command starts live on. The warden then prints the exit code, and stays.
#[derive(Debug, Serialize, Deserialize)]
pub struct Service {
    /// The service ends when this file is gone, or this process.
    pub lease: PathBuf,
    pub owner: Option<i32>,
}

/// Takes the arguments after [`WARDEN`], an order and a command, and gives the command's exit code.
pub fn run(arguments: &[OsString]) -> Result<u8> {
    let order = arguments
        .first()
        .and_then(|order| serde_json::from_slice::<Order>(order.as_encoded_bytes()).ok());
    let (Some(order), [_, program, words @ ..]) = (order, arguments) else {
        return Err(Error::input("there is no command to confine"));
    };

    let logins = order.logins.iter().map(Login::lend).collect::<Result<Vec<_>>>()?;
    order.carry_out(program, words, &logins).doing("confine", program.as_ref())
}

impl Order {
    fn carry_out(
        &self,
        program: &OsString,
        words: &[OsString],
        logins: &[Lent<'_>],
    ) -> io::Result<u8> {
        let [interrupted, terminated] = [Signal::INT, Signal::TERM].map(listen_for);
        let (interrupted, terminated, shell) = (interrupted?, terminated?, getpgrp());
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(getpid()))?;
        if self.service.is_some() {
            // The step's process group is ended with its shell.
            rustix::process::setpgid(None, None)?;
        }
        let (work, exits) = (self.start(program, words)?, reap_children()?);
        let (mut code, mut is_told, mut ending_since) = (None, false, None::<Instant>);
        loop {
            match exits.recv_timeout(if code.is_some() && !is_told { SETTLING } else { TICK }) {
                Ok((child, status)) if child == work => code = Some(status),
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
                Ok(_) | Err(mpsc::RecvTimeoutError::Timeout) => {
                    logins.iter().for_each(|login| _ = login.sync());
                    if let Some(code) = code.filter(|_| self.service.is_some() && !is_told) {
                        is_told = tell(code).is_ok();
                    }
                    let is_over = match &self.service {
                        Some(service) if is_told => !service.is_wanted(),
                        Some(_) => !processes::is_alive(shell),
                        // An interrupt ends bubblewrap at once, and the agent in it has yet to print its bill.
                        None => code.is_some() && !interrupted.load(Ordering::Relaxed),
                    };
                    match ending_since {
                        None if is_over || terminated.load(Ordering::Relaxed) => {
                            ending_since = Some(Instant::now());
                            signal_descendants(Signal::TERM);
                        }
                        Some(since) if since.elapsed() > GRACE => signal_descendants(Signal::KILL),
                        _ => {}
                    }
                }
            }
        }

        let code = code.unwrap_or(1);
        if self.service.is_some() && !is_told {
            println_code(code)?;
        }
        Ok(code)
    }

    fn start(&self, program: &OsString, words: &[OsString]) -> io::Result<Pid> {
        let mut command = self
            .confinement
            .as_ref()
            .map_or_else(|| Command::new(program), |it| it.command(program));
        command.args(words).stdout(io::stderr().as_fd().try_clone_to_owned()?);
        let child = match &self.confinement {
            Some(confinement) => confinement.start(&mut command),
            None => command.spawn(),
        };
        child.map(|child| Pid::from_child(&child))
    }
}

impl Service {
    fn is_wanted(&self) -> bool {
        self.lease.exists() && self.owner.and_then(Pid::from_raw).is_none_or(processes::is_alive)
    }
}

fn listen_for(signal: Signal) -> io::Result<Arc<AtomicBool>> {
    let has_come = Arc::default();
    signal_hook::flag::register(signal.as_raw(), Arc::clone(&has_come)).map(|_| has_come)
}

/// Gives each child that ends, with its exit code, and closes when no child is left.
fn reap_children() -> io::Result<mpsc::Receiver<(Pid, u8)>> {
    let (sender, exits) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        while let Ok(Some((child, status))) =
            rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()))
        {
            let code = status.exit_status().or(status.terminating_signal().map(|it| 128 + it));
            let _ = sender.send((child, code.and_then(|it| it.try_into().ok()).unwrap_or(1)));
        }
    })?;
    Ok(exits)
}

fn println_code(code: u8) -> io::Result<()> {
    writeln!(io::stdout(), "{code}")
}

/// The step's shell goes on once the warden's standard output is closed.
fn tell(code: u8) -> io::Result<()> {
    let _ = println_code(code);
    Ok(rustix::stdio::dup2_stdout(fs::File::create("/dev/null")?)?)
}

fn signal_descendants(signal: Signal) {
    processes::descendants_of(getpid())
        .into_iter()
        .for_each(|process| _ = kill_process(process, signal));
}
