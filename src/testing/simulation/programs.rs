//! The programs that contrail starts: each step's shell, and a mission's seat.
//!
//! They leave the same traces as real ones, and note each thing that is done twice.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Output};

use fastrand::Rng;
use rustix::process::Pid;
use serde_json::{Value, json};

use super::faults::{Fault, Faults};
use super::git::Git;
use super::stories::SECRET;
use crate::worker::Launch;

pub struct Programs {
    rng: Rng,
    shells: Vec<Shell>,
    /// The label that each gate's worker picks.
    pub picks: BTreeMap<String, String>,
    launched: BTreeSet<String>,
    /// The tasks that a worker has finished, with nothing since to excuse doing them again.
    paid_for: BTreeSet<String>,
    /// Each seat that tmux has yet to start, with its claim and its time.
    waiting_seats: Vec<(PathBuf, i64)>,
    pub seats_opened: usize,
    pub done_twice: Vec<String>,
    /// A node for each check that was red through that node's own fault.
    pub deserved_reds: Vec<String>,
    pub has_failed_by_chance: bool,
    /// When no worker can reach its model.
    pub outage_millis: Range<i64>,
    /// How long each step takes, by its name, where a story does not leave that to chance.
    pub step_millis: Option<fn(&str) -> i64>,
}

struct Shell {
    id: i32,
    /// A node, or a role in one round of an episode. A check has none.
    task: Option<String>,
    /// The step's name, if it is a review.
    review: Option<String>,
    /// `None` once the shell has died and left a child behind.
    status: Option<File>,
    report: Option<(PathBuf, Value)>,
    ends_at: i64,
    code: Option<u8>,
    is_tethered: bool,
}

impl Programs {
    pub fn new(rng: Rng) -> Self {
        Self {
            rng,
            shells: Vec::new(),
            picks: BTreeMap::new(),
            launched: BTreeSet::new(),
            paid_for: BTreeSet::new(),
            waiting_seats: Vec::new(),
            seats_opened: 0,
            done_twice: Vec::new(),
            deserved_reds: Vec::new(),
            has_failed_by_chance: false,
            outage_millis: 0..0,
            step_millis: None,
        }
    }

    pub fn spawn(
        &mut self,
        launch: &Launch,
        step: &str,
        mut status: File,
        faults: &mut Faults,
        git: &mut Git,
        now: i64,
    ) {
        use Fault::*;
        let variable = |name| launch.env.iter().find(|(key, _)| *key == name)?.1.to_str();
        let parts = ["CONTRAIL_NODE", "CONTRAIL_EPISODE", "CONTRAIL_ROLE", "CONTRAIL_ROUND"];
        let task: String = parts.into_iter().filter_map(variable).collect();
        let is_review = step.contains("@review");
        let id = self.rng.i32(2..);
        let ends_at = now + self.step_millis.map_or_else(|| self.rng.i64(0..200), |of| of(step));
        writeln!(status, "{id}").unwrap();
        let mut shell = Shell {
            id,
            task: None,
            review: None,
            status: Some(status),
            report: None,
            ends_at,
            code: Some(0),
            is_tethered: launch.is_tethered,
        };

        let is_check = step.ends_with("check");
        let fault = faults.strike(match (is_check, variable("CONTRAIL_SCHEMA")) {
            (true, _) => &[WorkerFails, WorkerHangs],
            (false, None) => &[WorkerFails, WorkerHangs, WorkerDies, WorkerReportsLate],
            (false, Some(_)) => {
                &[WorkerFails, WorkerHangs, WorkerDies, WorkerReportsLate, QuotaStop, Outage]
            }
        });
        if is_review {
            // A reviewer that left no verdict is asked again. One that is at work is not.
            if self
                .shells
                .iter()
                .any(|it| it.review.as_deref() == Some(step) && it.status.is_some())
            {
                self.done_twice.push(format!("{step} was launched while it ran"));
            }
            let approves = faults.strike(&[ReviewerRefuses]).is_none();
            let report = json!({"approve": approves, "findings": [], "retry_after_secs": 1});
            shell.report = variable("CONTRAIL_REPORT").map(|file| (file.into(), report));
            shell.review = Some(step.into());
            if !approves || fault.is_some() {
                self.paid_for.remove(&task);
            }
        } else if step.ends_with("setup") {
            // A `setup` makes nothing, and may be run any number of times.
        } else if !is_check {
            let is_at_work =
                self.shells.iter().any(|it| it.task.as_ref() == Some(&task) && it.status.is_some());
            // A person who asks for changes to a landing has asked for more work.
            if [r#""note":""#, r#""diff":""#].iter().all(|field| launch.input.contains(field)) {
                self.paid_for.remove(&task);
            }
            if !self.launched.insert(step.into()) || is_at_work || self.paid_for.contains(&task) {
                self.done_twice
                    .push(format!("{step} was launched for work that was running or done"));
            }
            let mut report = self.report(&task, variable("CONTRAIL_ROLE"));
            if git.has_graph_check && git.has_proof && variable("CONTRAIL_SCHEMA").is_some() {
                match faults.strike(&[WorkerBendsTests, WorkerTestsNothing]) {
                    Some(WorkerBendsTests) => git.bend_tests(&launch.folder),
                    fault if fault.is_some() || self.rng.bool() => {
                        git.add_test(&launch.folder, step, fault.is_none())
                    }
                    _ => {}
                }
                if variable("CONTRAIL_ROLE").is_none() && self.rng.u8(..3) == 0 {
                    report["tests_changed"] = "The task needs it".into();
                }
            }
            (shell.task, shell.report) =
                (Some(task), variable("CONTRAIL_REPORT").map(|file| (file.into(), report)));
            if git.has_graph_check && faults.strike(&[WorkerBreaksChecks]).is_some() {
                git.break_checks(&launch.folder, step);
            }
        } else {
            let culprits = git.culprits(&launch.folder);
            // A leg may go back for what any trial of its proof finds.
            if step.contains("@old") {
                self.paid_for.remove(&task);
            }
            if fault.is_some() || culprits.iter().any(|it| it.starts_with(&format!("{task}."))) {
                self.paid_for.remove(&task);
                self.deserved_reds.push(task);
            }
            self.has_failed_by_chance |= fault.is_some();
            match (fault, culprits.is_empty()) {
                (None, true) => git.pass(&launch.folder),
                _ => shell.code = Some(1),
            }
        }
        if self.outage_millis.contains(&now) && variable("CONTRAIL_SCHEMA").is_some() {
            shell.code = Some(75);
            shell.report.iter_mut().for_each(|(_, report)| *report = json!({"outage": true}));
        }
        match fault {
            Some(WorkerFails) => shell.code = Some(1),
            Some(QuotaStop) => shell.code = Some(75),
            Some(Outage) => {
                shell.code = Some(75);
                shell.report.iter_mut().for_each(|(_, report)| report["outage"] = true.into());
            }
            Some(WorkerHangs) => shell.ends_at = i64::MAX,
            Some(WorkerDies) => (shell.code, shell.report) = (None, None),
            Some(WorkerReportsLate) => (shell.status, shell.ends_at) = (None, ends_at + 400),
            _ => {}
        }
        self.shells.push(shell);
    }

    fn report(&mut self, task: &str, role: Option<&str>) -> Value {
        match role {
            Some("planner") => json!({"objective": "Tidy up"}),
            Some("executor") => json!({"summary": "It is tidy"}),
            Some(_) if self.rng.u8(..3) == 0 => json!({"verdict": "fail", "fixes": ["More"]}),
            Some(_) => json!({"verdict": "pass"}),
            None => json!({
                "done_condition_met": true, "what_proved": format!("It works with {SECRET}"), "tokens": 1, "retry_after_secs": 1,
                "pick": self.picks.get(task), "predicted": "this", "observed": "that", "gap": "some",
            }),
        }
    }

    pub fn run_until(&mut self, now: i64) {
        for shell in self.shells.extract_if(.., |shell| shell.ends_at <= now) {
            shell
                .report
                .iter()
                .for_each(|(file, report)| fs::write(file, report.to_string()).unwrap());
            if let Some((mut status, code)) = shell.status.zip(shell.code) {
                writeln!(status, "{code}").unwrap();
                self.paid_for.extend(shell.task.filter(|_| code == 0));
            }
        }
        self.start_seats(now);
    }

    pub fn kill(&mut self, group: Option<Pid>) {
        self.shells.retain(|shell| Pid::from_raw(shell.id) != group);
    }

    pub fn end_tethered(&mut self) {
        self.shells.retain(|shell| !shell.is_tethered);
    }

    /// A step's traces are not synced, so work that had just finished may have to be done again.
    pub fn lose_power(&mut self) {
        self.shells.clear();
        self.waiting_seats.clear();
        self.paid_for.clear();
    }

    /// A leg has failed after its worker was done, so that work will be asked for again.
    pub fn excuse_repeats(&mut self) {
        self.paid_for.clear();
    }

    pub fn is_quiet(&self) -> bool {
        self.waiting_seats.is_empty() && self.shells.iter().all(|shell| shell.status.is_none())
    }

    /// No session is ever found, as if each seat had ended, so only its claim shows that it ran.
    pub fn tmux(&mut self, command: &Command, now: i64) -> Output {
        let claim = command
            .get_args()
            .map(PathBuf::from)
            .find(|it| it.extension() == Some("claim".as_ref()));
        let status = ExitStatus::from_raw(i32::from(claim.is_none()) << 8);
        self.waiting_seats.extend(claim.map(|claim| (claim, now + self.rng.i64(0..2000))));
        Output { status, stdout: Vec::new(), stderr: Vec::new() }
    }

    pub fn start_seats(&mut self, now: i64) {
        let due = self.waiting_seats.extract_if(.., |(_, at)| *at <= now);
        self.seats_opened +=
            due.filter(|(claim, _)| std::os::unix::fs::symlink("opened", claim).is_ok()).count();
    }
}
