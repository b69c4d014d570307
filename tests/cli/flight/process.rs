//! What the tests of git, crashes and the watchdog need: processes, and a look at the repository.

use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::sandbox::{Sandbox, eventually, find_program, skipped};

pub const RUN: &str = "flight run dag.json --path p";
pub const RESUME: &str = "flight resume p";

/// A script that notes the id of its leg's driver, for [`Sandbox::noted`].
pub const NOTE_DRIVER: &str = r#"echo $PPID > "$SANDBOX/driver""#;

pub fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

/// Kills a driver as a crash would.
pub fn crash(mut driver: Child) {
    driver.kill().unwrap();
    driver.wait().unwrap();
}

pub fn exit_code(mut driver: Child) -> Option<i32> {
    eventually("the driver returns", || driver.try_wait().unwrap().is_some());
    driver.wait().unwrap().code()
}

fn all_processes() -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir("/proc").into_iter().flatten().flatten().map(|it| it.path())
}

/// A zombie counts as gone.
pub fn is_gone(process: Pid) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.as_raw_pid()));
    rustix::process::test_kill_process(process).is_err() || stat.is_ok_and(|it| it.contains(") Z"))
}

impl Sandbox {
    /// The text of a file that a script writes under `$SANDBOX`, once it has a whole line.
    #[track_caller]
    pub fn until_written(&self, name: &str) -> String {
        let read = || std::fs::read_to_string(self.root.join(name)).unwrap_or_default();
        eventually(&format!("{name} is written"), || read().ends_with('\n'));
        read()
    }

    /// The process whose id a script writes to `$SANDBOX/name`. A confined one adds its namespace.
    #[track_caller]
    pub fn noted(&self, name: &str) -> Pid {
        let note = self.until_written(name);
        let Some((id, namespace)) = note.trim().split_once(" pid:") else {
            return Pid::from_raw(note.trim().parse().unwrap()).unwrap();
        };
        let is_it = |process: &PathBuf| {
            let status = std::fs::read_to_string(process.join("status")).unwrap_or_default();
            process
                .join("ns/pid")
                .read_link()
                .is_ok_and(|it| it.to_string_lossy().ends_with(namespace))
                // A namespace's number is given out again once it has ended.
&& std::fs::read(process.join("environ")).is_ok_and(|it| String::from_utf8_lossy(&it).contains(self.root.to_str().unwrap()))
&& status.lines()
                    .any(|line| line.starts_with("NSpid:") && line.ends_with(&format!("\t{id}")))
        };
        // No process has the largest id, so that stands for one that has ended.
        let found =
            all_processes().find(is_it).and_then(|it| it.file_name()?.to_str()?.parse().ok());
        Pid::from_raw(found.unwrap_or(i32::MAX)).unwrap()
    }

    /// Starts a driver whose notifications go to `$SANDBOX/notices`.
    pub fn start_with_notices(&self, arguments: &str) -> Child {
        let mut command = self.command(&format!("{arguments} --notify push"));
        command.env("CONTRAIL_NOTIFY_COMMAND", r#"cat >> "$SANDBOX/notices""#);
        command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }

    #[track_caller]
    pub fn until_notified_of(&self, text: &str) {
        eventually(&format!("a notice says {text:?}"), || {
            self.until_written("notices").contains(text)
        });
    }

    /// The data of each event of one type.
    pub fn recorded(&self, event_type: &str) -> Vec<Value> {
        let events = self.events(&format!("--type {event_type}"));
        events.into_iter().map(|mut event| event["data"].take()).collect()
    }

    /// Puts a shell script on the `PATH`, in place of any program of that name.
    pub fn put_on_path(&self, name: &str, script: &str) {
        self.let_workers_take_notes();
        self.put_program(name, script);
    }

    /// Puts some of the real programs on the `PATH`. `None` if one is missing, and the test is skipped.
    pub fn with_programs(self, names: &[&str]) -> Option<Self> {
        let pinned = std::env::var_os("CONTRAIL_TEST_AGENTS").map(PathBuf::from);
        // The `cargo` on the PATH may be rustup's, which needs its own home.
        let mut folders = vec![Path::new(env!("CARGO")).with_file_name("")];
        folders.extend(
            pinned
                .iter()
                .flat_map(|it| ["node_modules/.bin", "pytest/bin"].map(|bin| it.join(bin))),
        );
        for name in names {
            let found = folders
                .iter()
                .map(|it| it.join(name))
                .find(|it| it.exists())
                .or_else(|| find_program(name));
            let Some(found) = found else {
                skipped(name);
                return None;
            };
            std::os::unix::fs::symlink(
                found.canonicalize().unwrap(),
                self.root.join("bin").join(name),
            )
            .unwrap();
        }
        Some(self)
    }

    /// The command line of each process that has this sandbox's variables, but for the relays that wait for output.
    pub fn processes(&self) -> Vec<String> {
        let mark = format!("SANDBOX={}\0", self.root.display());
        let read = |process: &Path, file| {
            String::from_utf8_lossy(&std::fs::read(process.join(file)).unwrap_or_default())
                .into_owned()
        };
        let ours = all_processes().filter(|it| read(it, "environ").contains(&mark));
        ours.map(|it| read(&it, "cmdline").replace('\0', " "))
            .filter(|it| !it.is_empty() && !it.contains("--relay"))
            .collect()
    }

    /// [`put_on_path`](Self::put_on_path), for a script that leaves no notes.
    pub fn put_program(&self, name: &str, script: &str) {
        // A shell writes it: a file that this process has open may be "busy" in a sibling's fork.
        let install = r#"rm -f "$0"; printf '#!/bin/sh\n%s\n' "$1" > "$0"; chmod +x "$0""#;
        let mut shell = self.program("/bin/sh");
        self.finish(shell.args(["-ec", install]).arg(self.root.join("bin").join(name)).arg(script))
            .ok();
    }

    /// What a git command prints in the workspace.
    #[track_caller]
    pub fn git_says(&self, arguments: &str) -> String {
        self.sh(&format!("git {arguments}")).ok().stdout.trim_end().to_owned()
    }

    /// The node of each commit that has landed, sorted.
    pub fn landed_nodes(&self) -> Vec<String> {
        let nodes =
            self.git_says("log --format='%(trailers:key=Contrail-Node,valueonly)' flight/p");
        let mut nodes: Vec<String> = nodes.split_whitespace().map(String::from).collect();
        nodes.sort();
        nodes
    }

    /// Asserts that git lists no worktree but the checkout, and that none is left on disk.
    #[track_caller]
    pub fn assert_no_worktree_is_left(&self) {
        assert_eq!(self.git_says("worktree list").lines().count(), 1);
        let left = self.sh(r#"find "$CONTRAIL_HOME" -name 'rescued-*' -prune -o \( -path '*/worktrees/*' -o -path '*/checks/*' -o -path '*/reviews/*' -o -path '*/warm/*' -o -path '*/steps/*' \) -print"#);
        assert_eq!(left.ok().stdout, "");
    }
}
