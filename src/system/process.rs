//! Runs another program for its output, and never waits for it without a bound.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempPath;

use super::confine::Confinement;
use super::files;
use crate::Result;
use crate::base::error::IoContext;
use crate::base::limits;

/// Long enough for a program that only looks something up, such as `uname`.
pub const LOOKUP_LIMIT: Duration = Duration::from_secs(10);
/// How often a wait looks at its deadline.
const TICK: Duration = Duration::from_millis(20);
/// A tick counts for no more than this, so time that the machine slept counts for nothing.
const LONGEST_TICK: Duration = Duration::from_millis(500);
/// From SIGTERM to SIGKILL. It lets git remove its lock files.
const GRACE: Duration = Duration::from_secs(1);

/// When to give up on a program.
#[derive(Clone, Debug)]
pub struct Deadline {
    pub limit: Duration,
    /// Set by another thread to give up sooner.
    pub cancelled: Option<Arc<AtomicBool>>,
}

impl From<Duration> for Deadline {
    fn from(limit: Duration) -> Self {
        Self { limit, cancelled: None }
    }
}

pub fn this_program() -> Result<PathBuf> {
    let path = std::env::current_exe().doing("find", "this program".as_ref())?;
    // Linux says this once an upgrade has replaced the file. The new one is in its place.
    let replaced = path.to_str().and_then(|path| path.strip_suffix(" (deleted)"));
    Ok(replaced.filter(|_| !path.exists()).map_or(path.clone(), PathBuf::from))
}

/// Starts a program that is to outlive this one, with its output added to `log`.
pub fn detach(command: &mut Command, log: &Path) -> Result<Child> {
    let open = || files::private().append(true).open(log).doing("open", log);
    command.stdin(Stdio::null()).stdout(open()?).stderr(open()?);
    command.spawn().doing("start", command.get_program().as_ref())
}

/// Waits for up to a minute, until a detached program `has_started` its work. Gives its status if it has ended.
pub fn wait_until_started(child: &mut Child, has_started: impl Fn() -> bool) -> Option<ExitStatus> {
    let began = Instant::now();
    while !has_started() && began.elapsed() < Duration::from_secs(60) {
        if let Some(status) = child.try_wait().ok()? {
            return Some(status);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    None
}

/// Leaves no zombie behind in a process that lives long.
pub fn reap_later(mut child: Child) {
    if let Ok(None) = child.try_wait() {
        let _ = std::thread::Builder::new().spawn(move || child.wait());
    }
}

/// Whether a signal has stopped `process`, as Ctrl-Z does.
pub fn is_suspended(process: Pid) -> bool {
    let id = process.as_raw_pid().to_string();
    if cfg!(target_os = "linux") {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
        return stat.rsplit(") ").next().is_some_and(|rest| rest.starts_with('T'));
    }
    let asked = run(Command::new("ps").args(["-o", "state=", "-p", &id]), b"", LOOKUP_LIMIT);
    asked.is_ok_and(|output| output.stdout.trim_ascii().starts_with(b"T"))
}

/// What `command` prints for `input`. At the deadline its process group is killed, and the error is
/// `TimedOut`, or `Interrupted` if it was cancelled.
///
/// It writes to files and not to pipes, so a child that it leaves behind holds nothing up, and it
/// finishes its work even if this process dies.
pub fn run(
    command: &mut Command,
    input: &[u8],
    deadline: impl Into<Deadline>,
) -> io::Result<Output> {
    run_with(command, input, &deadline.into(), None, None)
}

/// [`run`], in a sandbox if `confinement` made the command. With `traces`, it leaves a file in that
/// folder by which [`end_traced`] finds the program if this process dies.
///
/// The file is the program's standard error. It is locked, and named after the program's id.
pub fn run_with(
    command: &mut Command,
    input: &[u8],
    deadline: &Deadline,
    traces: Option<&Path>,
    confinement: Option<&Confinement>,
) -> io::Result<Output> {
    let start = |command: &mut Command| match confinement {
        Some(it) => it.start(command),
        None => command.spawn(),
    };
    let Some(folder) = traces else {
        return run_with_stderr(command, input, deadline, tempfile::tempfile()?, start);
    };
    let (stderr, mut trace) = tempfile::NamedTempFile::new_in(folder)?.into_parts();
    stderr.lock()?;
    run_with_stderr(command, input, deadline, stderr, |command| {
        let child = start(command)?;
        let named = folder.join(child.id().to_string());
        if let Ok(named) = fs::rename(&trace, &named).and_then(|()| TempPath::try_from_path(named))
        {
            trace = named;
        }
        Ok(child)
    })
}

/// Gives the programs that a dead process left in `folder` the time of `patience`, and then ends them.
pub fn end_traced(folder: &Path, patience: Duration) {
    for name in files::names_in(folder).unwrap_or_default() {
        let Ok(trace) = File::open(folder.join(&name)) else { continue };
        let has_ended = |wait| files::lock_within(wait, || trace.try_lock()).unwrap_or(true);
        let group = name.parse().ok().filter(|id| *id > 1).and_then(Pid::from_raw);
        for (wait, signal) in [(patience, Signal::TERM), (GRACE, Signal::KILL)] {
            if let Some(group) = group.filter(|_| !has_ended(wait)) {
                let _ = kill_process_group(group, signal);
            }
        }
        has_ended(GRACE);
        let _ = fs::remove_file(folder.join(name));
    }
}

fn run_with_stderr(
    command: &mut Command,
    input: &[u8],
    deadline: &Deadline,
    stderr: File,
    start: impl FnOnce(&mut Command) -> io::Result<Child>,
) -> io::Result<Output> {
    let stdin = match input {
        [] => Stdio::null(),
        bytes => {
            let file = tempfile::tempfile()?;
            file.write_all_at(bytes, 0)?;
            file.into()
        }
    };
    let stdout = tempfile::tempfile()?;
    command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut child = start(command.process_group(0))?;
    let status = wait(&mut child, deadline).inspect_err(|_| end_group(&mut child))?;
    Ok(Output { status, stdout: content(stdout)?, stderr: content(stderr)? })
}

/// [`run`], for async code. Dropping the future cancels the program.
pub async fn run_async(
    mut command: Command,
    input: Vec<u8>,
    limit: Duration,
) -> io::Result<Output> {
    struct CancelOnDrop(Arc<AtomicBool>);
    impl Drop for CancelOnDrop {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let guard = CancelOnDrop(Arc::default());
    let deadline = Deadline { limit, cancelled: Some(guard.0.clone()) };
    tokio::task::spawn_blocking(move || run(&mut command, &input, deadline)).await?
}

fn wait(child: &mut Child, deadline: &Deadline) -> io::Result<ExitStatus> {
    let exit = exit_descriptor(child);
    let mut waited = Duration::ZERO;
    loop {
        let began = Instant::now();
        if let Some(exit) = &exit {
            let tick = Timespec::try_from(TICK).unwrap_or_default();
            // A signal only shortens the tick.
            let _ = poll(&mut [PollFd::new(exit, PollFlags::IN)], Some(&tick));
        } else {
            std::thread::sleep((waited / 8).clamp(Duration::from_micros(100), TICK));
        }
        waited += began.elapsed().min(LONGEST_TICK);
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        if deadline.cancelled.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            return Err(io::Error::new(io::ErrorKind::Interrupted, "it was stopped"));
        }
        if waited >= deadline.limit {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "it did not end in time"));
        }
    }
}

/// Becomes readable when `child` ends.
#[cfg(target_os = "linux")]
fn exit_descriptor(child: &Child) -> Option<OwnedFd> {
    rustix::process::pidfd_open(Pid::from_child(child), rustix::process::PidfdFlags::empty()).ok()
}

#[cfg(not(target_os = "linux"))]
fn exit_descriptor(_: &Child) -> Option<OwnedFd> {
    None
}

fn end_group(child: &mut Child) {
    let group = Pid::from_child(child);
    for signal in [Signal::TERM, Signal::KILL] {
        let _ = kill_process_group(group, signal);
        // Even this wait has a bound: a process that is stuck on a dead disk outlasts SIGKILL.
        let _ = wait(child, &GRACE.into());
    }
}

fn content(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(limits::OUTPUT_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    const AMPLE: Duration = Duration::from_secs(600);

    fn shell(script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]);
        command
    }

    #[test]
    fn a_program_gets_its_input_and_gives_both_outputs() {
        let output = run(&mut shell("cat; echo no >&2; exit 3"), b"yes", AMPLE);
        let output = output.expect("it runs");
        assert_eq!(output.status.code(), Some(3));
        assert_eq!((&*output.stdout, &*output.stderr), (&b"yes"[..], &b"no\n"[..]));
    }

    #[test]
    fn a_deadline_ends_the_whole_group_even_if_it_ignores_sigterm() {
        let cancelled = Deadline { limit: AMPLE, cancelled: Some(Arc::new(true.into())) };
        for (deadline, kind) in [
            (Duration::from_millis(100).into(), io::ErrorKind::TimedOut),
            (cancelled, io::ErrorKind::Interrupted),
        ] {
            let lease = tempfile::NamedTempFile::new().expect("a file");
            let held = lease.reopen().expect("it opens");
            held.lock().expect("it locks");
            let mut command = shell("trap '' TERM; sleep 600 & sleep 600");
            let error = run_with_stderr(&mut command, b"", &deadline, held, Command::spawn);
            let error = error.expect_err("it is ended");
            drop(command);
            assert_eq!(error.kind(), kind);
            let is_free = |_| {
                std::thread::sleep(TICK);
                lease.as_file().try_lock().is_ok()
            };
            assert!((0..1000).any(is_free), "a process of the group lives on");
        }
    }

    #[test]
    fn nothing_else_starts_a_program() {
        const EXCEPTIONS: [(&str, &str); 9] = [
            ("system/process.rs", "is the one way"),
            ("worker/step", "a step outlives its driver, and has a watchdog"),
            ("system/confine/", "a warden lasts as long as its step"),
            ("worker/relay.rs", "a relay lasts as long as its step's output"),
            (
                "worker/acp/connection.rs",
                "an agent lasts as long as its step, which has a deadline",
            ),
            ("flight/live/commands/detach.rs", "a driver outlives its launcher"),
            ("flight/live/driver/awake.rs", "the inhibitor lasts as long as the flight"),
            ("worker/tether.rs", "it has to outlive this process"),
            ("mission/live/tide.rs", "a person works in tide, on the terminal"),
        ];
        let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        for entry in walkdir::WalkDir::new(&src).into_iter().flatten() {
            let name = entry.path().strip_prefix(&src).expect("it is in src").to_string_lossy();
            let text = std::fs::read_to_string(entry.path()).unwrap_or_default();
            let is_exempt = name.contains("test")
                || EXCEPTIONS.iter().any(|(start, _reason)| name.starts_with(start));
            if is_exempt || !text.to_lowercase().contains("command") || !text.contains("process::")
            {
                continue;
            }
            let text =
                text.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default().to_owned();
            // Flights and HTTP replies have a status too.
            let code = ["flight.status()", "flight().status()", "reply.status()"]
                .iter()
                .fold(text, |text, other| text.replace(other, ""));
            for call in [".spawn()", ".output()", ".status()", ".exec()"] {
                assert!(!code.contains(call), "{name} calls {call}; use process::run");
            }
        }
    }
}
