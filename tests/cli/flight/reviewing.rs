//! A reviewer reads each agent's work, and its verdict holds for that diff alone.

use serde_json::json;

use super::agents::agent_leg;
use super::kept::each;
use super::process::{RESUME, RUN, crash, exit_code, is_gone};
use super::scripted::one_leg;
use super::{graph, held, mutating, with};
use crate::sandbox::Sandbox;

const REVIEWED: &str = "--reviewer reviewer";
const REFUSES: &str = r#"report '{"approve": false, "findings": ["extra is out of scope"]}'"#;

#[test]
fn the_reviewer_gets_the_diff_and_changes_nothing_that_lands() {
    let skipped = with(agent_leg("b"), json!({"review": false}));
    let dag = graph(&[agent_leg("a"), skipped, mutating("c", "touch c")], &[]);
    let sandbox = Sandbox::scripted(&dag, "echo hello > $CONTRAIL_NODE");
    sandbox.put_reviewer(
        r#"grep -q hello a || exit 1; echo changed > a; touch mine; git add .; git commit -qm Mine
        report '{"approve": true, "findings": ["Terse"], "tokens": 7}'"#,
    );
    sandbox.fly_scripted(REVIEWED, 0).says("7 tokens");
    assert_eq!(sandbox.launches(), ["c", "reviewer a.1", "worker a.1", "worker b.1"]);
    assert_eq!(sandbox.landed_files(), ["a", "b", "c"]);
    assert_eq!(sandbox.git_says("show flight/p:a"), "hello");
    let packet = sandbox.packet("reviewer-a.1");
    let diff = packet["diff"].as_str().unwrap();
    assert!(packet["task"] == "review" && packet["node"]["id"] == "a" && diff.contains("+hello"));
    let digest = &sandbox.recorded("leg_approved")[0]["review"]["diff"];
    assert_eq!(digest, blake3::hash(diff.as_bytes()).to_hex().as_str());
    sandbox.run("flight report-card p").ok().says("approved; Terse");
    sandbox.assert_no_worktree_is_left();
}

#[test]
fn a_refusal_is_repaired_from_its_findings() {
    let sandbox = Sandbox::scripted(
        &one_leg(json!({})),
        "if [ $N = 1 ]; then touch a extra; else rm extra; fi",
    );
    sandbox.put_reviewer(&format!("[ ! -e extra ] || {REFUSES}"));
    sandbox.fly_scripted(&format!("{REVIEWED} --repair 1"), 0);
    let failure = &sandbox.packet("worker-a.2")["last_failure"];
    assert_eq!(
        (&failure["kind"], &failure["review"]["findings"]),
        (&json!("review"), &json!(["extra is out of scope"]))
    );
    assert_eq!(sandbox.landed_files(), ["a"]);
}

#[test]
fn a_repair_cannot_ask_again_about_a_diff_that_was_refused() {
    let sandbox = Sandbox::scripted(&one_leg(json!({})), "touch extra");
    sandbox.put_reviewer(&format!("[ $N != 1 ] || {REFUSES}"));
    sandbox.fly_scripted(&format!("{REVIEWED} --repair 3"), 11).says("out of scope");
    assert_eq!(sandbox.launches(), ["reviewer a.1", "worker a.1", "worker a.2"]);
}

#[test]
fn a_reviewer_that_breaks_approves_nothing_and_costs_no_repair() {
    let scripts = [
        "exit 1",
        "report '{}'",
        "report yes",
        r#"report '{"approve": "true"}'"#,
        "exec sleep 60",
        "kill -9 0",
    ];
    each(
        &scripts,
        |script| script,
        |script| {
            let sandbox = Sandbox::scripted(&one_leg(json!({"timeout_secs": 3})), "touch a");
            sandbox.put_reviewer(script);
            sandbox
                .fly_scripted(&format!("{REVIEWED} --repair 2"), 11)
                .says("its reviewer gave no verdict");
            assert_eq!(
                (sandbox.failure_kinds(), sandbox.landed_files()),
                (vec!["review".into()], vec![])
            );
            sandbox.run("flight accept p a").ok();
            assert_eq!(sandbox.landed_files(), ["a"]);
        },
    );
}

#[test]
fn a_reviewer_that_is_out_of_quota_is_waited_for() {
    let sandbox = Sandbox::scripted(&one_leg(json!({})), "touch a");
    sandbox.put_reviewer(
        r#"! mkdir "$SANDBOX/waited" || { report '{"retry_after_secs": 1}'; exit 75; }"#,
    );
    sandbox.fly_scripted(REVIEWED, 0);
    assert_eq!(sandbox.launches(), ["reviewer a.1", "reviewer a.1", "worker a.1"]);
}

#[test]
fn work_that_is_changed_under_its_reviewer_does_not_land() {
    let sandbox = Sandbox::scripted(&one_leg(json!({})), "touch a");
    sandbox.put_reviewer(&format!("echo > \"$SANDBOX/reads\"; {}", held("review")));
    let driver = sandbox.start(&format!("{RUN} --worker worker {REVIEWED}"));
    sandbox.until_written("reads");
    sandbox.run("flight why p a").ok().says("with its reviewer");
    let branch = &sandbox.kept_branches()[0];
    sandbox.sh(&format!("git switch -q {branch}; touch unseen; git add .; git commit -qm More; git switch -q main")).ok();
    sandbox.release("review");
    assert_eq!(exit_code(driver), Some(11));
    sandbox.run("flight why p a").says("has changed since its reviewer approved it");
}

#[test]
fn a_review_that_is_stopped_is_done_again_and_the_work_is_not() {
    let sandbox = Sandbox::scripted(&one_leg(json!({})), "touch a");
    sandbox.put_reviewer(&format!("echo > \"$SANDBOX/reads\"; {}", held("review")));
    let driver = sandbox.start(&format!("{RUN} --worker worker {REVIEWED}"));
    sandbox.until_written("reads");
    sandbox.run("flight pause p --now").ok();
    assert_eq!(exit_code(driver), Some(12));
    sandbox.release("review");
    sandbox.run(RESUME).ok();
    assert_eq!(sandbox.launches(), ["reviewer a.1", "reviewer a.1", "worker a.1"]);
}

#[test]
fn a_reviewer_that_outlived_its_driver_is_ended_when_the_review_cannot_go_on() {
    let sandbox = Sandbox::scripted(&one_leg(json!({})), "touch a");
    sandbox.put_reviewer(&format!(
        "echo $$ $(readlink /proc/self/ns/pid) > \"$SANDBOX/reviewer.id\"; {}",
        held("review")
    ));
    let driver = sandbox.start(&format!("{RUN} --worker worker {REVIEWED}"));
    let reviewer = sandbox.noted("reviewer.id");
    crash(driver);
    sandbox.git_says(&format!("branch -D {}", sandbox.kept_branches()[0]));
    sandbox.run(RESUME).exits(11).says("its reviewer gave no verdict");
    assert!(is_gone(reviewer));
}
