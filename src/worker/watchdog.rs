//! Times a running step, and notices when it shows no life.
//!
//! Time is counted tick by tick, and a tick counts for little more than its length. So time that
//! the machine slept, or that no driver was there, counts toward no deadline on any system.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tokio::sync::watch;
use tokio::time::Instant;

use super::{Step, blocking};
use crate::base::time::Span;

const TICK: Duration = Duration::from_millis(200);
const LONGEST_TICK: Duration = Duration::from_millis(500);

/// What a step is held to.
pub struct Watch<'a> {
    pub timeout_secs: Option<u64>,
    /// Becomes true when the step must be stopped.
    pub stop: &'a watch::Receiver<bool>,
    /// Whether to end the step with SIGINT first, which gives an agent the chance to print its bill.
    pub interrupts_first: bool,
    /// How long the step may print nothing and change nothing in `folder`.
    pub stall_secs: u64,
    pub folder: &'a Path,
    /// Whether the step is known to be stalled already.
    pub stalled: bool,
    pub on_pulse: &'a (dyn Fn(Pulse) + Sync),
}

impl<'a> Watch<'a> {
    /// A timeout and a stop, for a step whose stalls nobody is told of.
    pub fn within(secs: u64, stop: &'a watch::Receiver<bool>, folder: &'a Path) -> Self {
        let (timeout_secs, on_pulse) = (Some(secs), &|_| ());
        Self {
            timeout_secs,
            stop,
            interrupts_first: false,
            stall_secs: u64::MAX,
            folder,
            stalled: false,
            on_pulse,
        }
    }
}

/// A change in whether a step shows life.
#[derive(Clone, Copy, Debug)]
pub enum Pulse {
    Stalled { quiet_secs: u64 },
    Revived,
}

pub(super) struct Watchdog<'a> {
    step: &'a Step,
    watch: Watch<'a>,
    /// How long the step has been watched, by this process and those before it.
    watched: Option<Duration>,
    quiet: Duration,
    since_scan: Duration,
    log_len: u64,
    last_life: SystemTime,
}

impl<'a> Watchdog<'a> {
    pub fn new(step: &'a Step, watch: Watch<'a>) -> Self {
        let log_len = if watch.stalled { len(&step.log) } else { 0 };
        Self {
            step,
            watch,
            watched: None,
            quiet: Duration::ZERO,
            since_scan: Duration::ZERO,
            log_len,
            last_life: SystemTime::now(),
        }
    }

    /// Waits one tick, and gives the timeout if that has now passed.
    pub async fn tick(&mut self) -> Option<Span> {
        let began = Instant::now();
        tokio::time::sleep(TICK).await;
        let passed = began.elapsed().min(LONGEST_TICK);
        self.take_pulse(passed).await;
        let limit = self.watch.timeout_secs?;
        (self.add_to_watched(passed).as_secs() >= limit).then_some(Span::from_secs(limit))
    }

    /// The total is kept in a file, so that restarting the driver does not restart the timeout.
    fn add_to_watched(&mut self, passed: Duration) -> Duration {
        let file = self.step.watched_file();
        let stored = || {
            Duration::from_secs(
                fs::read_to_string(&file).ok().and_then(|secs| secs.parse().ok()).unwrap_or(0),
            )
        };
        let before = self.watched.unwrap_or_else(stored);
        let watched = *self.watched.insert(before + passed);
        if watched.as_secs() != before.as_secs() {
            let _ = fs::write(&file, watched.as_secs().to_string());
        }
        watched
    }

    async fn take_pulse(&mut self, passed: Duration) {
        let limit = Duration::from_secs(self.watch.stall_secs);
        self.quiet += passed;
        self.since_scan += passed;
        let is_due = self.quiet >= limit && !self.watch.stalled;
        let log_len = len(&self.step.log);
        let mut is_alive = std::mem::replace(&mut self.log_len, log_len) != log_len;
        // Walking a large tree is dear, so it is done seldom, and only while the log is quiet.
        if !is_alive && (is_due || self.since_scan >= (limit / 4).min(Duration::from_secs(120))) {
            let (folder, since) = (self.watch.folder.to_owned(), self.last_life);
            is_alive = blocking(move || Ok(changed_since(folder, since))).await.unwrap_or(false);
            self.since_scan = Duration::ZERO;
        }
        if is_alive {
            (self.quiet, self.since_scan, self.last_life) =
                (Duration::ZERO, Duration::ZERO, SystemTime::now());
            if std::mem::take(&mut self.watch.stalled) {
                (self.watch.on_pulse)(Pulse::Revived);
            }
        } else if is_due {
            self.watch.stalled = true;
            (self.watch.on_pulse)(Pulse::Stalled { quiet_secs: self.quiet.as_secs() });
        }
    }
}

impl Step {
    pub(super) fn watched_file(&self) -> PathBuf {
        self.status.with_added_extension("secs")
    }
}

fn len(file: &Path) -> u64 {
    file.metadata().map_or(0, |metadata| metadata.len())
}

/// Whether anything under `folder` has changed, other than what git and contrail write themselves.
fn changed_since(folder: PathBuf, since: SystemTime) -> bool {
    let is_work = |entry: &walkdir::DirEntry| {
        entry.file_name() != ".git" && !entry.path().ends_with(".ai/flight")
    };
    let mut entries = walkdir::WalkDir::new(folder).into_iter().filter_entry(is_work).flatten();
    entries.any(|entry| {
        let modified = entry.metadata().ok().and_then(|metadata| metadata.modified().ok());
        modified.is_some_and(|modified| modified > since && modified <= SystemTime::now())
    })
}
