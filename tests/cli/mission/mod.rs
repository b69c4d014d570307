//! Missions, with real tmux on a private socket and stand-ins for the remote services.

mod adopting;
mod embedded;
mod episodes;
mod keys;
mod langfuse;
mod launching;
mod stand_in;
mod tide;

use std::ops::Deref;
use std::process::Command;

use serde_json::Value;

use crate::sandbox::{Run, Sandbox, eventually, find_program};

const NAME: &str = "miadiRun-2610121041-garden-beds";
const ID: &str = "miadiRun-2610121041-garden-beds.v1";
const FOLDER: &str = "../home/.miadi/missions/miadiRun-2610121041-garden-beds.v1";
const LAUNCH: &str = "launch ID --authorized-by ops";
const RETURN: &str = "observe ID --kind return --summary 'All dug'";
const TEXT: &str = "Dig the beds.\r\n\r\n挖 $(touch x) `y` 'z' \"\\\" \u{1b}[0m\0 שלום ";
/// A seat that notes that it opened, and stays.
const SEAT: &str = "--seat-command 'echo seat >> seats; exec cat'";

struct Fixture {
    sandbox: Sandbox,
    variables: Vec<(&'static str, String)>,
}

impl Deref for Fixture {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Fixture {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let variables = vec![
            ("TMUX_TMPDIR", sandbox.root.join("tmp").display().to_string()),
            ("CONTRAIL_TRACE_WAIT_SECS", "0".into()),
        ];
        Self { sandbox, variables }
    }

    /// Its `tmux` logs its arguments, and runs `before-tmux` first if there is such a file.
    fn with_tmux() -> Option<Self> {
        let Some(tmux) = find_program("tmux") else {
            crate::sandbox::skipped("tmux");
            return None;
        };
        let fixture = Self::new();
        std::os::unix::fs::symlink(tmux, fixture.root.join("bin/real-tmux")).unwrap();
        let script = r#"echo "$*" >> tmux.log
            if [ -e before-tmux ]; then . ./before-tmux; fi
            exec real-tmux "$@""#;
        fixture.install("tmux", script);
        Some(fixture)
    }

    fn set(&mut self, name: &'static str, value: impl Into<String>) {
        self.variables.push((name, value.into()));
    }

    /// Another process writes it, since a file that this one has had open may be too busy to run.
    fn install(&self, program: &str, script: &str) {
        self.write("../script", format!("#!/bin/sh\n{script}\n"));
        self.sh(&format!("install ../script ../bin/{program}")).ok();
    }

    fn shell(&self, script: &str) -> Run {
        self.finish(self.program("/bin/sh").args(["-ec", script]).envs(self.variables.clone()))
    }

    /// `ID` and `NAME` in the arguments stand for those constants.
    fn mission_command(&self, arguments: &str) -> Command {
        let arguments = arguments.replace(" ID", &format!(" {ID}")).replace("NAME", NAME);
        let mut command = self.command(&format!("mission {arguments}"));
        command.envs(self.variables.clone());
        command
    }

    fn mission(&self, arguments: &str) -> Run {
        self.finish(&mut self.mission_command(arguments))
    }

    #[track_caller]
    fn declines(&self, arguments: &str, code: i32) -> Run {
        let before = self.head();
        let run = self.mission(arguments).exits(code);
        assert_eq!(self.head(), before, "{run:#?}");
        run
    }

    fn create(&self, text: &str, flags: &str) -> Run {
        self.write("prompt.txt", text);
        self.mission(&format!("create NAME --text-file prompt.txt --json {flags}"))
    }

    /// Creates version 1, and gives its trace.
    #[track_caller]
    fn trace(&self) -> String {
        self.create(TEXT, "").ok().json()["trace"].as_str().unwrap().into()
    }

    /// Creates and prepares version 1, and gives its trace.
    #[track_caller]
    fn prepared(&self, flags: &str) -> String {
        let trace = self.trace();
        self.mission(&prepare(&trace, flags)).ok();
        trace
    }

    #[track_caller]
    fn record(&self) -> Value {
        self.mission("show ID --json").ok().json()
    }

    fn lines(&self, file: &str) -> Vec<String> {
        let text = if self.exists(file) { self.read(file) } else { String::new() };
        text.lines().map(Into::into).collect()
    }

    #[track_caller]
    fn wait_for(&self, file: &str) {
        eventually(file, || !self.lines(file).is_empty());
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        if self.exists("../bin/real-tmux") {
            self.shell("real-tmux kill-server");
        }
    }
}

fn prepare(trace: &str, flags: &str) -> String {
    let episode = if flags.contains("--episode") { "" } else { "--episode 42" };
    format!("prepare --prompt NAME --version 1 --trace {trace} {episode} {flags}")
}

/// One member of each object in a list.
fn each(list: &Value, member: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[member].clone()).collect()
}
