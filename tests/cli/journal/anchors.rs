//! What `verify` holds against the journal from outside it: commits, logs and artifacts.

use std::fs;

use super::{database_path, three_notes};
use crate::flight::process::RUN;
use crate::flight::{leg, mutating};
use crate::sandbox::Sandbox;

#[test]
fn each_landing_is_an_anchor_that_a_clone_keeps() {
    let sandbox = Sandbox::with_repository();
    sandbox.sh("contrail append note/a first; cp ../journal/journal.redb ../early").ok();
    sandbox.plan(&[mutating("a", "echo a > a"), mutating("b", "echo b > b")], &[("a", "b")]);
    sandbox.run(RUN).ok();
    let in_clone = |command: &str| sandbox.sh(&format!("cd ../clone; contrail {command}"));
    sandbox.sh("git clone -q . ../clone; contrail export > ../all.jsonl").ok();
    assert_eq!(in_clone("verify --git --json").ok().json()["commits"], 2);
    in_clone("verify --file ../all.jsonl --git origin/flight/p~").ok().says("in 1 commit");

    // Both files are replaced by a history that is sound in itself.
    fs::copy(sandbox.root.join("early"), database_path(&sandbox)).unwrap();
    fs::remove_file(sandbox.journal_home().join("head")).unwrap();
    let first = sandbox.sh("git rev-parse flight/p~").stdout;
    in_clone("verify --git").exits(1).says("ends at event 1").says(first.trim());
    sandbox
        .run_with_input("append --batch", "{\"stream\":\"note/a\",\"type\":\"t\"}\n".repeat(20))
        .ok();
    in_clone("verify").ok();
    in_clone("verify --git").exits(1).says("is not the one that the anchor in commit");
    in_clone("verify --git main").ok().says("in 0 commits");
    sandbox.sh("cd ..; contrail verify --git").exits(2).says("no git repository");
}

#[test]
fn a_log_or_an_artifact_that_was_changed_is_named() {
    let sandbox = Sandbox::with_repository();
    sandbox.plan(
        &[leg("a", "echo all is well; echo left > behind"), mutating("b", "echo b > b")],
        &[],
    );
    sandbox.run(RUN).ok();
    let counts = || {
        let verified = sandbox.run("verify --json").ok().json();
        [&verified["files"], &verified["files_gone"]].map(|count| count.as_u64().unwrap())
    };
    assert_eq!(counts(), [2, 0]);
    sandbox.sh("for log in ../journal/flights/*/logs/*.log; do echo late >> $log; done").ok();
    assert_eq!(counts(), [2, 0]);
    for (files, left) in [("logs/*.log", [1, 1]), ("artifacts/*", [0, 2])] {
        let each =
            |command| format!("for file in ../journal/flights/*/{files}; do {command} $file; done");
        sandbox.sh(&each("echo forged >")).ok();
        sandbox.refuses("verify", 1).says("is not what event");
        sandbox.sh(&each("rm")).ok();
        assert_eq!(counts(), left);
    }
}

#[test]
fn verify_says_when_there_is_no_head_file() {
    let sandbox = three_notes();
    assert_eq!(sandbox.run("verify").ok().stderr, "");
    fs::remove_file(sandbox.journal_home().join("head")).unwrap();
    sandbox.run("verify").ok().says("there is no head file");
    assert_eq!(sandbox.run("verify --json").ok().json()["head_file"], false);
}
