//! `contrail inflight`, on the tracker in its usual place.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use chrono::{Days, Local, Utc};
use serde_json::Value;

use crate::sandbox::{Run, Sandbox};

mod adapter;
mod archive;
mod audit;
mod editing;
mod entries;
mod hermes;
mod hook;
mod journal;
mod places;
mod reading;
mod sessions;

/// Paths from the workspace, which is what [`Sandbox::read`] and its like take.
const TRACKER: &str = "../home/.agent-inflight/inflight.md";
const ARCHIVE: &str = "../home/.agent-inflight/inflight-archive";
const STATE: &str = "../home/.agent-inflight/inflight-state";
/// In two halves, so that this file trips no scanner.
const TOKEN: &str = concat!("ghp_", "abcdefghij0123456789");

impl Sandbox {
    /// A home with a tracker that someone typed, of which the journal knows nothing yet.
    fn with_tracker(text: impl AsRef<[u8]>) -> Self {
        let sandbox = Self::new();
        sandbox.write(TRACKER, text);
        sandbox.chmod(TRACKER, 0o600);
        sandbox
    }

    fn inflight(&self, arguments: &str) -> Run {
        self.inflight_with(&[], arguments)
    }

    fn inflight_with(&self, variables: &[(&str, &str)], arguments: &str) -> Run {
        let mut command = self.command(&format!("inflight {arguments}"));
        self.finish(command.envs(variables.iter().copied()))
    }

    /// Asserts that a command ends with `code`, and leaves the journal and the tracker as they were.
    #[track_caller]
    fn changes_nothing(&self, arguments: &str, code: i32) -> Run {
        let before = (self.head(), self.read(TRACKER));
        let run = self.inflight(arguments).exits(code);
        assert_eq!((self.head(), self.read(TRACKER)), before, "{run:#?}");
        run
    }

    /// What `--json` says of each open entry, from the top of the file.
    fn open_entries(&self) -> Vec<Value> {
        self.inflight("brief --json").ok().json()["others"].as_array().unwrap().clone()
    }

    /// The archive file that holds an entry.
    fn archive_of(&self, query: &str) -> String {
        let shown = self.inflight(&format!("show {query} --json")).ok().json();
        format!("{ARCHIVE}/{}", shown["where"].as_str().unwrap())
    }

    #[track_caller]
    fn edit_tracker(&self, old: &str, new: &str) {
        let file = self.read(TRACKER);
        assert!(file.contains(old), "no {old:?} in {file}");
        self.write(TRACKER, file.replace(old, new));
    }

    /// Adds an entry, and gives its id.
    #[track_caller]
    fn add_entry(&self, arguments: &str) -> String {
        let added = self.inflight(&format!("add --json {arguments}")).ok().json();
        added["id"].as_str().unwrap().into()
    }

    /// Writes a session's file as its hooks would have.
    fn write_heartbeat(&self, session: &str, facts: Value) {
        self.write(format!("{STATE}/sessions/{session}.json"), facts.to_string());
    }

    fn chmod(&self, path: impl AsRef<Path>, mode: u32) {
        fs::set_permissions(self.workspace.join(path), PermissionsExt::from_mode(mode)).unwrap();
    }

    fn mode(&self, path: impl AsRef<Path>) -> u32 {
        self.workspace.join(path).metadata().unwrap().permissions().mode() & 0o777
    }
}

fn days_ago(days: u64) -> String {
    (Local::now().date_naive() - Days::new(days)).to_string()
}

/// In Unix seconds.
fn minutes_ago(minutes: i64) -> i64 {
    Utc::now().timestamp() - minutes * 60
}
