//! Whatever a worker does to git, its own work lands or is kept, and nothing of the user's changes.
//!
//! The pool's tests fly the same cases.

mod cases;

use serde_json::json;

use self::Outcome::{Fails, Lands};
pub use self::cases::*;
use super::kept::{USERS_STATE, each};
use super::process::RUN;
use super::{graph, mutating, with};
use crate::sandbox::Sandbox;

pub struct Case {
    pub name: &'static str,
    /// What the user does before the flight.
    given: &'static str,
    /// The script of the leg `a`. It starts after another leg has landed the file `earlier`.
    work: &'static str,
    check: Option<&'static str>,
    outcome: Outcome,
    /// Text that has to be in the places that `why` names.
    kept: &'static [&'static str],
}

enum Outcome {
    /// The leg is done, and has changed just these files.
    Lands(&'static [&'static str]),
    /// The leg fails, and `why` says this.
    Fails(&'static str),
}

const fn case(name: &'static str, work: &'static str, outcome: Outcome) -> Case {
    Case { name, given: "", work, check: None, outcome, kept: &[] }
}

/// A pool's worker has no identity, and none of the user's branches.
const PRELUDE: &str = r#"
    export GIT_AUTHOR_NAME=worker GIT_AUTHOR_EMAIL=worker@localhost GIT_EDITOR=true
    export GIT_COMMITTER_NAME=worker GIT_COMMITTER_EMAIL=worker@localhost
    start=$(git rev-parse HEAD)
    commit() { echo "$2" > "$1"; git add "$1"; git commit -qm "Write $1"; }
    diverge() { commit f theirs; git branch theirs; git checkout -q --detach $start; commit f ours; }
    fill_lib() { git -c protocol.file.allow=always submodule -q update --init; }
"#;

impl Case {
    /// Sets the case up in a sandbox that has a repository, flies it with `run`, and judges the result.
    pub fn fly(&self, sandbox: &Sandbox, run: &str) {
        sandbox
            .sh(&format!(
                "echo one > f; git add f; git commit -qm One
                git switch -qc side; echo side > f; git commit -qam Side; git switch -q main
                {}",
                self.given
            ))
            .ok();
        let a =
            with(mutating("a", &format!("{PRELUDE}{}", self.work)), json!({"check": self.check}));
        let nodes = [mutating("earlier", "echo earlier > earlier"), a];
        sandbox.write("dag.json", graph(&nodes, &[("earlier", "a")]).to_string());
        let before = sandbox.sh(USERS_STATE).ok().stdout;

        let flown = sandbox.run(run);
        let earlier = sandbox.status()["checkpoints"][0]["commit"].clone();
        let changed =
            || sandbox.git_says(&format!("diff --no-renames --name-only {earlier} flight/p"));
        match self.outcome {
            Lands(files) => {
                flown.ok();
                assert_eq!(changed(), files.join("\n"));
                let commits = sandbox.git_says(&format!("rev-list --count {earlier}..flight/p"));
                assert_eq!(commits, if files.is_empty() { "0" } else { "1" });
            }
            Fails(cause) => {
                flown.exits(11);
                assert_eq!(sandbox.status()["nodes"], json!({"earlier": "done", "a": "failed"}));
                assert_eq!(sandbox.git_says("rev-parse flight/p"), earlier);
                let message = sandbox.status()["failed"][0]["message"].to_string();
                assert!(message.contains(cause), "no {cause:?} in {message}");
            }
        }
        self.kept.iter().for_each(|text| sandbox.assert_kept("a", text));
        assert_eq!(sandbox.sh(USERS_STATE).ok().stdout, before);
        sandbox.git_says("fsck --connectivity-only");
        sandbox.assert_no_worktree_is_left();
    }
}

#[track_caller]
fn fly_here(cases: &[Case]) {
    each(cases, |case| case.name, |case| case.fly(&Sandbox::with_repository(), RUN));
}

#[test]
fn work_in_a_repository_inside_the_folder_is_kept() {
    fly_here(INNER_REPOSITORIES);
}

#[test]
fn an_unfinished_merge_or_rebase_does_not_land() {
    fly_here(UNFINISHED_OPERATIONS);
}

#[test]
fn a_leg_lands_its_own_work_wherever_its_head_has_gone() {
    fly_here(MOVED_HEADS);
}

#[test]
fn a_worker_touches_nothing_of_the_users() {
    fly_here(USERS_THINGS);
}

#[test]
fn what_would_harm_the_checkout_does_not_land() {
    fly_here(HARMFUL_FILES);
}

#[test]
fn a_worker_reads_the_users_branches() {
    fly_here(LOCAL);
}

#[test]
fn a_commit_that_is_left_for_main_is_kept_and_named_though_the_leg_is_done() {
    let sandbox = Sandbox::with_repository();
    let work = "echo precious > g; git add g; git commit -qm Mine; git checkout -q --detach main";
    sandbox.fly_graph(&graph(&[mutating("a", work)], &[]), 0);
    let [branch] = &sandbox.kept_branches()[..] else { panic!("one branch is kept") };
    assert!(branch.ends_with("/a.1.kept-1"), "{branch}");
    sandbox.assert_kept("a", "precious");
}

#[test]
fn ordinary_use_of_git_keeps_no_branch() {
    let sandbox = Sandbox::with_repository();
    let work = "git switch -qc work; echo x > f; git add f; git commit -qm One
        echo y > f; git stash -q; git stash pop; git commit -qam Two";
    sandbox.fly_graph(&graph(&[mutating("a", work)], &[]), 0);
    assert_eq!(sandbox.kept_branches(), [""; 0]);
}

#[test]
fn the_card_says_when_a_leg_changed_nothing_or_changed_the_checkout() {
    let sandbox = Sandbox::with_repository();
    sandbox.sh("echo one > tracked; git add .; git commit -qm One").ok();
    let astray = mutating("a", r#"echo more >> "$CONTRAIL_WORKSPACE/tracked""#);
    sandbox.fly_graph(&graph(&[astray], &[]), 0);
    let card = sandbox.run("flight report-card p").ok();
    card.says("changed nothing").says("changed while it ran: the checkout (tracked)");

    // The checkout is dirty from the start now, and this leg leaves it alone.
    sandbox.plan(&[mutating("a", "touch a")], &[]);
    sandbox.run(&format!("{RUN} --new")).ok();
    let card = sandbox.run("flight report-card p").ok().stdout;
    assert!(!card.contains("changed nothing") && !card.contains("while it ran"), "{card}");
}

#[test]
fn a_worker_that_reaches_into_the_users_repository_is_noticed() {
    let commands = [
        "echo x > new",
        "echo again >> dirty",
        "git branch -f side",
        "git stash -q",
        "git config user.name worker",
    ];
    each(
        &commands,
        |command| command,
        |command| {
            let sandbox = Sandbox::with_repository();
            sandbox
                .sh("git branch side; touch dirty; git add .; git commit -qm One; echo x > dirty")
                .ok();
            let work = format!(r#"touch a; cd "$CONTRAIL_WORKSPACE"; {command}"#);
            sandbox.fly_graph(&graph(&[mutating("a", &work)], &[]), 0);
            sandbox.run("flight report-card p").ok().says("changed while it ran");
        },
    );
}
