//! `inflight audit`, on real repositories.

mod entries;
mod findings;
mod owners;
mod safety;

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{STATE, minutes_ago};
use crate::sandbox::{Run, Sandbox};

impl Sandbox {
    /// A home with `~/code/app`, a clone in which everything is pushed.
    pub(super) fn with_app() -> Self {
        let sandbox = Self::new();
        sandbox.write(
            "../home/.gitconfig",
            "[user]\nname = tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n",
        );
        let script = "git init -q --bare ~/origin.git; git clone -q ~/origin.git ~/code/app
            cd ~/code/app; echo a >a; echo b >b; git add .; git commit -qm first; git push -qu origin main";
        sandbox.sh(script).ok();
        sandbox
    }

    pub(super) fn app(&self) -> PathBuf {
        self.root.join("home/code/app")
    }

    /// Runs a script in the clone. `change NAME` commits a new file.
    #[track_caller]
    pub(super) fn in_app(&self, script: &str) -> Run {
        let change = "change() { echo $1 >$1; git add $1; git commit -qm $1; }";
        self.sh(&format!("cd ~/code/app; {change}; {script}")).ok()
    }

    /// A session that began an hour ago, worked in the clone and has just ended, but for `facts`.
    pub(super) fn worked_in_app(&self, session: &str, facts: Value) {
        let (now, app) = (minutes_ago(0), self.app().display().to_string());
        let mut beat = json!({"started_at": minutes_ago(60), "heartbeat_at": now, "ended_at": now,
            "repos": {app: now}});
        beat.as_object_mut().unwrap().extend(facts.as_object().unwrap().clone());
        self.write_heartbeat(session, beat);
    }

    fn date_app_file(&self, name: &str, minutes: i64) {
        let at =
            std::time::UNIX_EPOCH + std::time::Duration::from_secs(minutes_ago(minutes) as u64);
        std::fs::File::open(self.app().join(name)).unwrap().set_modified(at).unwrap();
    }

    fn configure_audit(&self, audit: Value) {
        self.write(format!("{STATE}/config.json"), json!({ "audit": audit }).to_string());
    }

    #[track_caller]
    fn audit(&self, flags: &str) -> Value {
        self.inflight(&format!("audit --json {flags}")).ok().json()
    }

    /// The findings in one list of a dry run's report, each after its session if it has one.
    #[track_caller]
    fn audited(&self, list: &str) -> Vec<String> {
        let report = self.audit("");
        assert_eq!(report["errors"], json!([]));
        let lines = |row: &Value| {
            let session = row["session"].as_str().map(|it| format!("{it}: ")).unwrap_or_default();
            let findings = row["findings"].as_array().unwrap().iter();
            findings.map(|it| format!("{session}{}", it.as_str().unwrap())).collect::<Vec<_>>()
        };
        report[list].as_array().unwrap().iter().flat_map(lines).collect()
    }

    /// Applies an audit, and gives how many entries were added, updated, done and unchanged.
    #[track_caller]
    fn apply_audit(&self) -> [u64; 4] {
        let written = &self.audit("--apply")["written"];
        ["added", "updated", "done", "unchanged"].map(|key| written[key].as_u64().unwrap())
    }
}
