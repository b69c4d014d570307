//! Runs whole processes, and takes their time, memory and bytes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use wait4::Wait4;

/// `full`, divided by `CONTRAIL_BENCH_SHRINK` for a quick trial of the benchmarks themselves.
pub fn size(full: usize) -> usize {
    let shrink = std::env::var("CONTRAIL_BENCH_SHRINK").map_or(1, |by| by.parse().unwrap());
    full.div_ceil(shrink)
}

/// A throwaway folder in which programs run with a cleared environment.
pub struct Scratch(TempDir);

impl Scratch {
    /// It is under `target`, because the system's temporary folder may be memory, where a sync is free.
    pub fn new() -> Self {
        let scratch = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        // Without this, contrail would take the repository around `target` for its workspace.
        cost(scratch.program("git").args(["init", "--quiet"]));
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", self.0.path())
            .env("CONTRAIL_HOME", self.path("journal"))
            .env("USER", "tester")
            .current_dir(self.0.path())
            .stdin(Stdio::null());
        command
    }

    /// `contrail` with these arguments, which are split as a shell would split them.
    pub fn contrail(&self, arguments: &str) -> Command {
        let program = std::env::var_os("CONTRAIL_BENCH_PROGRAM");
        let mut command = self.program(program.unwrap_or(env!("CARGO_BIN_EXE_contrail").into()));
        command.args(shlex::split(arguments).unwrap());
        command
    }
}

/// What a process took. Its peak memory is never below this program's, so keep inputs in files.
#[derive(Clone, Copy)]
pub struct Cost {
    pub time: Duration,
    pub peak_bytes: u64,
}

/// Runs `command`, which has to succeed.
pub fn cost(command: &mut Command) -> Cost {
    cost_of_exit(command, 0)
}

/// Runs `command`, which has to exit with `code`.
pub fn cost_of_exit(command: &mut Command, code: i32) -> Cost {
    let errors = tempfile::NamedTempFile::new().unwrap();
    command.stdout(Stdio::null()).stderr(errors.reopen().unwrap());
    let started = Instant::now();
    let ended = command.spawn().unwrap().wait4().unwrap();
    let time = started.elapsed();
    assert!(
        ended.status.code() == Some(code),
        "{command:?}: {}",
        std::io::read_to_string(errors).unwrap()
    );
    Cost { time, peak_bytes: ended.rusage.maxrss }
}

/// The median cost of each side, after a round to warm up. The sides take turns, and turns at
/// going first, so that load on the machine falls on both alike.
pub fn interleave(
    rounds: usize,
    mut ours: impl FnMut() -> Cost,
    mut theirs: impl FnMut() -> Cost,
) -> [Cost; 2] {
    let mut costs = [Vec::new(), Vec::new()];
    for round in 0..=rounds {
        for side in [round % 2, 1 - round % 2] {
            costs[side].push(if side == 0 { ours() } else { theirs() });
        }
    }
    costs.map(|costs| Cost {
        time: median(costs[1..].iter().map(|cost| cost.time)),
        peak_bytes: median(costs[1..].iter().map(|cost| cost.peak_bytes)),
    })
}

fn median<T: Ord>(values: impl Iterator<Item = T>) -> T {
    let mut values: Vec<T> = values.collect();
    values.sort();
    values.swap_remove(values.len() / 2)
}

/// The length of all the files at or under `path`.
pub fn bytes(path: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(path).into_iter();
    let all = entries.map(|entry| entry.unwrap().metadata().unwrap());
    all.filter(|entry| entry.is_file()).map(|file| file.len()).sum()
}
