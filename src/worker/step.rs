//! One process that outlives whoever started it, and that a successor can find again.
//!
//! A step runs under a shell of its own, which leads a process group and has the step's status file
//! as its stdout. It writes its id there, runs the work, and writes the exit code. That file is
//! locked before the shell starts, and the work inherits it on a spare descriptor. So the lock says
//! whether anything of the step is left, from before its first instruction and wherever the work has
//! sent its output. No process id is trusted without it.

use std::ffi::OsString;
use std::fmt;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::process::{Child, Command};

use super::relay::Relay;
use super::tether::Tether;
use super::watchdog::Watchdog;
use super::{Watch, daemons};
use crate::base::error::IoContext;
use crate::base::time::Span;
use crate::system::processes::is_alive;
use crate::system::{files, resources};
use crate::testing::seam::seam;
use crate::{Result, git};

pub(super) const SHELL: &str = "/bin/sh";
pub(super) const POLL: Duration = Duration::from_millis(20);
/// How long a group has between SIGTERM and SIGKILL.
pub(super) const GRACE: Duration = Duration::from_secs(2);

/// How long an agent has between SIGINT and SIGTERM.
const BILL_GRACE: Duration = Duration::from_secs(5);

/// What to run.
pub struct Launch {
    pub script: String,
    /// The script's `$@`.
    pub words: Vec<OsString>,
    pub folder: PathBuf,
    pub env: Vec<(&'static str, OsString)>,
    /// The script's standard input.
    pub input: String,
    /// The variables of this process that it does not get.
    pub withheld: Vec<String>,
    /// Whether the step ends when this process does, because no later one would look for it.
    pub is_tethered: bool,
}

impl Launch {
    pub fn new(script: &str, folder: &Path) -> Self {
        Self {
            script: script.into(),
            words: Vec::new(),
            folder: folder.into(),
            env: Vec::new(),
            input: String::new(),
            withheld: Vec::new(),
            is_tethered: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    /// The step's shell was killed by this signal while its parent watched.
    Killed(i32),
    TimedOut(Span),
    /// The step was told to stop.
    Stopped,
    /// The step died, or never started, while nobody watched.
    Vanished,
}

impl Ending {
    pub const SUCCESS: Self = Self::Exited(0);
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(127) => f.write_str("exited 127 (command not found)"),
            Self::Exited(code) => write!(f, "exited {code}"),
            Self::Killed(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut(limit) => write!(f, "timed out after {limit}"),
            Self::Stopped => f.write_str("was stopped"),
            Self::Vanished => f.write_str("died while no driver was there"),
        }
    }
}

/// Where a step keeps its traces. Several steps may append to one log.
#[derive(Clone)]
pub struct Step {
    pub status: PathBuf,
    pub log: PathBuf,
}

/// The status file's lines: where in the log the step began, its relay's id and the machine's boot;
/// its shell's id; and its exit code.
#[derive(Default)]
struct Status {
    log_offset: u64,
    relay: Option<Pid>,
    boot: Option<String>,
    group: Option<Pid>,
    code: Option<i32>,
}

impl Step {
    /// Whether anyone has begun to start this step.
    pub fn exists(&self) -> bool {
        self.status.exists()
    }

    /// Whether the step's shell is still there to write down an exit code.
    pub fn is_running(&self) -> bool {
        files::is_locked(&self.status) && {
            let Status { group, code, .. } = self.read_status();
            code.is_none() && group.is_none_or(is_alive)
        }
    }

    /// Whether the step's shell has written down an exit code of 0.
    pub fn has_succeeded(&self) -> bool {
        self.read_status().code == Some(0)
    }

    /// Whether the machine has started again since it began.
    pub fn predates_boot(&self) -> bool {
        self.read_status().boot.is_some_and(|boot| boot != resources::boot_id())
    }

    pub(super) fn log_offset(&self) -> u64 {
        self.read_status().log_offset
    }

    /// Starts the step, and waits for its end.
    pub async fn run(&self, launch: Launch, watch: Watch<'_>) -> Result<Ending> {
        if *watch.stop.borrow() {
            return Ok(Ending::Stopped);
        }
        seam!(|world| Ok(world.run(self, launch, self.open(None)?, watch).await));
        let (relay, output) = Relay::to(&self.log).doing("start a relay to", &self.log)?;
        let (status, _) = self.open(Some(relay.id()))?;
        let tether = launch.is_tethered.then(|| Tether::to(&self.status));
        let _tether = tether.transpose().doing("start a shell for", &self.status)?;
        let child = self.spawn(launch, status, output)?;
        relay.carry(self.wait_for(child, watch)).await
    }

    async fn wait_for(&self, mut child: Child, watch: Watch<'_>) -> Result<Ending> {
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let interrupts = watch.interrupts_first;
        let watched = self.watch(watch, async {
            let status = child.wait().await.ok();
            let code = self.read_status().code.or(status.and_then(|it| it.code()));
            code.map_or(
                Ending::Killed(status.and_then(|it| it.signal()).unwrap_or(0)),
                Ending::Exited,
            )
        });
        let ending = watched.await;
        if matches!(ending, Ending::Killed(15) | Ending::Exited(143)) {
            // A shutdown sends SIGTERM to every process. If this one's turn is next, the work has not failed.
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        let end = async {
            self.interrupt(group.filter(|_| interrupts), ending).await;
            end_group(group).await;
            self.end_daemons(ending).await;
        };
        // An unreaped shell would keep its group in being for the whole of the grace.
        tokio::join!(end, child.wait()).1.doing("wait for", &self.status)?;
        Ok(ending)
    }

    /// Waits for the end of a step that another process started, which may be long past.
    pub async fn adopt(&self, watch: Watch<'_>) -> Ending {
        let (was_running, interrupts) = (self.is_running(), watch.interrupts_first);
        let watched = self.watch(watch, async {
            while self.is_running() {
                tokio::time::sleep(POLL).await;
            }
            match self.read_status().code {
                // SIGHUP, SIGKILL or SIGTERM while nobody watched is a shutdown, and not the work's fault.
                Some(129 | 137 | 143) if !was_running => Ending::Vanished,
                code => code.map_or(Ending::Vanished, Ending::Exited),
            }
        });
        let ending = watched.await;
        self.interrupt(self.read_status().group.filter(|_| interrupts), ending).await;
        self.end().await;
        self.end_daemons(ending).await;
        ending
    }

    /// A step that ends by itself may mean its daemons to stay, as a `setup` that starts a database does.
    async fn end_daemons(&self, ending: Ending) {
        if matches!(ending, Ending::Stopped | Ending::TimedOut(_)) {
            let (folder, own) =
                (self.status.with_file_name(""), self.status.file_name().unwrap_or_default());
            daemons::end_processes(&folder, |step| step == own).await;
        }
    }

    /// Asks a step that is being cut short to end by itself.
    async fn interrupt(&self, group: Option<Pid>, ending: Ending) {
        seam!(|world| world.end_group(group.filter(|_| ending == Ending::Stopped)));
        let is_left = || files::is_locked(&self.status);
        let is_cut = matches!(ending, Ending::Stopped | Ending::TimedOut(_)) && is_left();
        if let Some(group) =
            group.filter(|it| is_cut && kill_process_group(*it, Signal::INT).is_ok())
        {
            wait_until(BILL_GRACE, || !is_left() || test_kill_process_group(group).is_err()).await;
        }
    }

    /// Ends whatever is left of a step that another process started.
    pub async fn end(&self) {
        wait_until(GRACE, || self.read_status().group.is_some() || !self.is_running()).await;
        let Status { group, relay, code, .. } = self.read_status();
        // Once the shell has written its exit code, a process that lives on with its id is a stranger.
        let is_left = || files::is_locked(&self.status);
        let is_in_doubt = || code.is_some() && is_left() && group.is_some_and(is_alive);
        if wait_until(GRACE, || !is_in_doubt()).await && is_left() {
            end_group(group).await;
        }
        // The last of the output may still be on its way to the log.
        let relay = relay.filter(|id| !Relay::is_ours(*id));
        wait_until(GRACE, || !relay.is_some_and(is_alive)).await;
    }

    /// Ends a running step that another process started, and its daemons too.
    pub async fn cut_short(&self) {
        self.end().await;
        self.end_daemons(Ending::Stopped).await;
    }

    /// Ends what a confined step has left running. Its warden holds the lock for as long as any of that lives.
    pub async fn end_service(&self) {
        if files::is_locked(&self.status) {
            self.end_daemons(Ending::Stopped).await;
        }
    }

    /// Removes the traces of a step that has ended, other than its output.
    pub fn forget(&self) {
        let _ = (fs::remove_file(&self.status), fs::remove_file(self.watched_file()));
    }

    /// The status file, locked for the shell to inherit, and the log.
    fn open(&self, relay: Option<Pid>) -> Result<(File, File)> {
        let log = files::private().append(true).open(&self.log).doing("open", &self.log)?;
        let mut status =
            files::private().truncate(true).open(&self.status).doing("create", &self.status)?;
        let (relay, boot) = (Pid::as_raw(relay), resources::boot_id());
        let first_line = |log_offset| format!("{log_offset} {relay} {boot}\n");
        (status.lock().and_then(|()| log.metadata()))
            .and_then(|log| status.write_all(first_line(log.len()).as_bytes()))
            .doing("write", &self.status)?;
        Ok((status, log))
    }

    fn spawn(&self, launch: Launch, status: File, output: Stdio) -> Result<Child> {
        let mut command = Command::new(SHELL);
        let withheld = launch.withheld.iter().map(String::as_str).chain(git::REPOSITORY_VARIABLES);
        withheld.for_each(|name| _ = command.env_remove(name));
        command
            .args(["-c", &wrapper_for(&launch.script), "sh", &launch.script])
            .args(launch.words)
            .envs(launch.env)
            .env(daemons::MARK, &self.status)
            .current_dir(&launch.folder);
        command.stdin(self.input(&launch.input)?).stdout(status).stderr(output).process_group(0);
        command.spawn().doing("start a shell in", &launch.folder)
    }

    /// The input is all in place before the step starts, so it does not need its starter to live.
    fn input(&self, text: &str) -> Result<Stdio> {
        /// What a pipe holds, on every system, with nobody reading.
        const PIPE_BYTES: usize = 4096;
        let ready = if text.len() <= PIPE_BYTES {
            std::io::pipe().and_then(|(reader, mut writer)| {
                writer.write_all(text.as_bytes()).map(|()| reader.into())
            })
        } else {
            let file = tempfile::tempfile_in(self.status.parent().unwrap_or(&self.status));
            file.and_then(|file| file.write_all_at(text.as_bytes(), 0).map(|()| file.into()))
        };
        ready.doing("write the input beside", &self.status)
    }

    /// Waits for `end`, unless it is told to stop or the time is up first.
    pub async fn watch(&self, watch: Watch<'_>, end: impl Future<Output = Ending>) -> Ending {
        let mut stop = watch.stop.clone();
        let mut watchdog = Watchdog::new(self, watch);
        let mut end = std::pin::pin!(end);
        loop {
            tokio::select! {
                biased;
                ending = &mut end => return ending,
                Ok(()) = async { stop.wait_for(|stop| *stop).await.map(drop) } => return Ending::Stopped,
                timeout = watchdog.tick() => if let Some(limit) = timeout {
                    return Ending::TimedOut(limit);
                },
            }
        }
    }

    fn read_status(&self) -> Status {
        let text = fs::read_to_string(&self.status).unwrap_or_default();
        let mut lines =
            text.split_inclusive('\n').map(|line| line.strip_suffix('\n').unwrap_or_default());
        // Signalling "group 1" would reach every process there is.
        let id = |word: &str| Pid::from_raw(word.parse().ok().filter(|id| *id > 1)?);
        let mut first_words = lines.next().unwrap_or_default().split(' ');
        Status {
            log_offset: first_words.next().and_then(|word| word.parse().ok()).unwrap_or_default(),
            relay: first_words.next().and_then(id),
            boot: first_words.next().map(String::from),
            group: lines.next().and_then(id),
            code: lines.next().and_then(|line| line.parse().ok()),
        }
    }
}

/// What the step's shell runs, with `script` as its first argument.
///
/// A subshell keeps an `exec`, `exit` or `trap` in the script from skipping the last `echo`. One
/// command of plain words, such as `npm test`, needs none: it can skip the `echo` only by being an
/// `exit`, and then there is no work to lose.
fn wrapper_for(script: &str) -> String {
    let is_plain = |word: &str| {
        word.chars().all(|c| c.is_alphanumeric() || "-_./=:".contains(c))
            && !["exec", "eval", "trap", "source", "."].contains(&word)
    };
    let eval = r#"eval "$contrail_work""#;
    let work = if script.split(' ').all(is_plain) { eval.into() } else { format!("({eval})") };
    format!("echo $$; contrail_work=$1; shift; {work} 7>&1 >&2; echo $?")
}

/// Ends every process of a group: politely, and then not.
async fn end_group(group: Option<Pid>) {
    seam!(|world| world.end_group(group));
    let Some(group) = group.filter(|group| kill_process_group(*group, Signal::TERM).is_ok()) else {
        return;
    };
    if !wait_until(GRACE, || test_kill_process_group(group).is_err()).await {
        let _ = kill_process_group(group, Signal::KILL);
    }
}

/// Whether `has_happened` came true within `limit`.
pub(super) async fn wait_until(limit: Duration, mut has_happened: impl FnMut() -> bool) -> bool {
    let mut waited = Duration::ZERO;
    while !has_happened() {
        if waited >= limit {
            return false;
        }
        let pause = (waited / 4).clamp(Duration::from_millis(1), POLL);
        tokio::time::sleep(pause).await;
        waited += pause;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exit_code_is_written_down_whatever_the_script_does_to_its_shell() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("leave"), "exit 1").unwrap();
        for script in
            ["false", "A=1 exec false", ". ./leave", "eval exit 1", "true; exit 1", "e'x'ec false"]
        {
            let mut shell = std::process::Command::new(SHELL);
            let said = shell
                .args(["-c", &wrapper_for(script), "sh", script])
                .current_dir(&folder)
                .output();
            assert!(said.unwrap().stdout.ends_with(b"\n1\n"), "{script}");
        }
    }

    /// Every landing ends its `setup` first, one after another, so a wait here lengthens the whole night.
    #[test]
    fn a_step_that_this_process_saw_to_its_end_is_not_waited_for_again() {
        let folder = tempfile::tempdir().unwrap();
        let step = Step { status: folder.path().join("status"), log: folder.path().join("log") };
        let (_sender, stop) = tokio::sync::watch::channel(false);
        let watch = Watch::within(3600, &stop, folder.path());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            step.run(Launch::new("true", folder.path()), watch).await.unwrap();
            tokio::time::pause();
            let began = tokio::time::Instant::now();
            step.end().await;
            assert_eq!(began.elapsed(), Duration::ZERO);
        });
    }
}
