//! Reading what a flight changed, and knowing when that has been merged.

use serde_json::json;

use super::{leg, mutating, with};
use crate::sandbox::Sandbox;

#[test]
fn a_diff_shows_the_flight_a_leg_or_a_failed_legs_kept_work() {
    let sandbox = Sandbox::with_repository();
    let two_commits = "echo one > one && git add . && git commit -qm One && echo two > two";
    let nodes = [
        mutating("a", r"printf 'caf\351\n' > a"),
        with(mutating("b", two_commits), json!({"check": "false"})),
        leg("look", "echo seen > notes"),
        leg("idle", "true"),
    ];
    sandbox.plan(&nodes, &[("a", "b")]);
    sandbox.run("flight run dag.json --path p").exits(11);
    let files = |what: &str| {
        let stat = sandbox.run(&format!("flight diff p {what} --stat")).ok().stdout;
        let names = stat.lines().filter_map(|line| Some(line.split_once('|')?.0.trim().to_owned()));
        names.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(["", "a", "b", "look", "idle"].map(files), ["a", "a", "one two", "notes", ""]);
    sandbox.sh(r"contrail flight diff p | git apply && printf 'caf\351\n' | cmp - a && rm a").ok();
    sandbox.refuses("flight diff p c", 2).says("no node");

    // The person's own work is no part of it, however it reaches the branch.
    sandbox.sh("echo > mine && git add . && git commit -qm Mine && git rebase -q main flight/p && git switch -q main").ok();
    assert_eq!(files(""), "a");
    sandbox.sh("echo > more && git add . && git commit -qm More && contrail flight sync p").ok();
    assert_eq!(files(""), "a");
}

#[test]
fn status_stops_advising_a_merge_that_has_been_made() {
    let sandbox = Sandbox::with_repository();
    sandbox.plan(&[mutating("a", "echo a > a")], &[]);
    sandbox.run("flight run dag.json --path p").ok().says("git merge flight/p");
    sandbox.sh("git commit -q --allow-empty -m Mine && git tag before").ok();
    for merge in [
        "git merge -q --no-edit flight/p",
        "git merge -q --squash flight/p && git commit -qm Squashed",
        "git cherry-pick flight/p && echo b > a && git commit -qam Later",
    ] {
        sandbox.sh("git reset -q --hard before").ok();
        sandbox.run("flight status p").says("git merge flight/p");
        sandbox.sh(merge).ok();
        let status = sandbox.run("flight status p").says("main has the result");
        assert!(!status.stdout.contains("git merge"), "{merge}");
    }
}

#[test]
fn amend_says_what_it_changed_and_for_whom() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[leg("a", "false"), leg("b", "true")], &[("a", "b")]);
    sandbox.run("flight run dag.json --path p").exits(11);
    sandbox
        .plan(&[with(leg("a", "true"), json!({"check": "true"})), leg("c", "true")], &[("a", "c")]);
    let amended = sandbox.run("flight amend p dag.json --person Ann --relayed-by codex").ok();
    amended.says("added c\nremoved b\nchanged a (check, run)\nadded the edges a -> c\nremoved the edges a -> b\ngraph amended by Ann (relayed by codex)");
}
