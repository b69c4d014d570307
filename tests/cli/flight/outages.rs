//! Trouble that is not a leg's own is waited out, and costs it no attempt.

use serde_json::json;

use super::agents::agent_leg;
use super::process::{RESUME, RUN, exit_code};
use super::scripted::one_leg;
use super::{graph, held, leg, mutating, with};
use crate::sandbox::{Sandbox, eventually, find_program, skipped};

/// Ends as a worker does whose model is out of reach.
pub const OUTAGE: &str = r#"{ report '{"outage": true, "retry_after_secs": 1}'; exit 75; }"#;

#[test]
fn one_leg_probes_while_the_rest_wait_and_its_first_answer_frees_them() {
    let work = format!(
        r#"echo x >> $CONTRAIL_NODE; mkdir "$SANDBOX/probe" || echo $CONTRAIL_NODE >> "$SANDBOX/together"
        [ -e "$SANDBOX/up" ] || {{ sleep 0.3; rmdir "$SANDBOX/probe"; {OUTAGE}; }}
        report '{{"done_condition_met": true, "what_proved": "It works", "tokens": 5}}'
        touch "$SANDBOX/at-work-$CONTRAIL_NODE"; {}"#,
        held("all")
    );
    let legs = [agent_leg("a"), agent_leg("b"), agent_leg("c"), mutating("plain", "touch plain")];
    let sandbox = Sandbox::scripted(&graph(&legs, &[]), &work);
    let driver = sandbox.start(&format!("{RUN} --worker worker"));
    let deferrals = || sandbox.recorded("attempt_deferred");
    eventually("all three have met the outage", || deferrals().len() >= 3);
    sandbox.write("../together", "");
    eventually("two probes have failed", || deferrals().len() >= 5);
    assert_eq!(sandbox.read("../together"), "");
    sandbox.until_node_is("plain", "done");

    sandbox.write("../up", "");
    eventually("all are at work at once", || {
        ["a", "b", "c"].iter().all(|id| sandbox.exists(format!("../at-work-{id}")))
    });
    sandbox.release("all");
    assert_eq!(exit_code(driver), Some(0));
    assert!(deferrals().iter().all(|it| it["cause"] == "outage"));
    assert_eq!(sandbox.recorded("attempt_started").len(), 4);
    assert_eq!(
        sandbox.git_says("show flight/p:a").lines().count(),
        sandbox.launches().iter().filter(|it| *it == "worker a.1").count()
    );
}

#[test]
fn a_leg_whose_own_request_always_fails_holds_no_other_back() {
    let work = format!(
        "touch $CONTRAIL_NODE; [ $CONTRAIL_NODE != a ] || [ -e \"$SANDBOX/up\" ] || {OUTAGE}"
    );
    let legs = [agent_leg("a"), mutating("slow", &held("slow")), agent_leg("b")];
    let sandbox = Sandbox::scripted(&graph(&legs, &[("slow", "b")]), &work);
    let driver = sandbox.start(&format!("{RUN} --worker worker"));
    eventually("a waits", || !sandbox.recorded("attempt_deferred").is_empty());
    sandbox.release("slow");
    sandbox.until_node_is("b", "done");
    sandbox.write("../up", "");
    assert_eq!(exit_code(driver), Some(0));
}

#[test]
fn a_missing_temporary_folder_is_waited_for_in_work_and_in_a_check() {
    let once =
        |name: &str| format!("mkdir \"$SANDBOX/{name}\" && rm -r \"$TMPDIR\"; test -d \"$TMPDIR\"");
    let dag = one_leg(json!({"check": once("checked")}));
    let sandbox = Sandbox::scripted(&dag, &format!("touch f; {}", once("worked")));
    sandbox.write("../scratch/file", "");
    // A confined command has a temporary folder of its own.
    let mut command = sandbox.command(&format!("{RUN} --worker worker --no-sandbox"));
    let driver = command
        .env("TMPDIR", sandbox.root.join("scratch"))
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    for stalls in 1..=2 {
        eventually("the leg waits", || sandbox.recorded("attempt_stalled").len() == stalls);
        sandbox.run("flight why p").says("waits, because the temporary folder");
        sandbox.write("../scratch/file", "");
    }
    assert_eq!(exit_code(driver), Some(0));
    assert_eq!((sandbox.failure_kinds().len(), sandbox.recorded("attempt_started").len()), (0, 1));
}

#[test]
#[cfg(target_os = "linux")]
fn a_disk_that_fills_under_the_journal_and_the_legs_is_waited_out() {
    let sandbox = Sandbox::with_repository();
    let fill =
        r#"mkdir "$SANDBOX/filled" && cat /dev/zero > "$CONTRAIL_HOME/filler"; seq 99999 > a"#;
    let legs =
        [mutating("a", fill), with(mutating("b", "seq 99999 > b"), json!({"check": "test -s a"}))];
    sandbox.plan(&legs, &[("a", "b")]);
    let script = format!(
        r#"mkdir -p "$CONTRAIL_HOME"; mount -t tmpfs -o size=40m,mode=700 tmpfs "$CONTRAIL_HOME" || exit
        export CONTRAIL_NOTIFY_COMMAND='cat >> "$SANDBOX/notices"; sleep 1; rm -f "$CONTRAIL_HOME/filler"'
        contrail {RUN} --notify push && contrail verify && contrail log --json"#
    );
    sandbox.write("../night", script);
    let night = sandbox.sh(r#"unshare -rm sh "$SANDBOX/night""#).ok();
    assert!(sandbox.read("../notices").contains("is full"));
    assert!(night.stdout.contains("leg_done") && !night.stdout.contains("leg_failed"));
    assert_eq!(sandbox.git_says("show flight/p:a").lines().count(), 99999);
}

#[test]
fn a_commit_is_tried_again_though_the_disk_has_room_by_then_but_not_for_ever() {
    let Some(strace) = find_program("strace") else { return skipped("strace") };
    let ids = ["a", "b", "c", "d", "e", "f", "g", "h"];
    // By then some legs have flown. A commit syncs twice, and either may fail.
    for (failing, code) in [("15", 0), ("16", 0), ("16+", 1)] {
        let sandbox = Sandbox::new();
        let edges = Vec::from_iter(ids.windows(2).map(|pair| (pair[0], pair[1])));
        sandbox.plan(&ids.map(|id| leg(id, "")), &edges);
        let fault = format!("-f -o /dev/null -e inject=fdatasync:error=ENOSPC:when={failing}");
        let run = sandbox.sh(&format!("'{}' {fault} contrail {RUN}", strace.display()));
        run.exits(code).says("No space left on device (os error 28); trying again");
        if code != 0 {
            sandbox.run(RESUME).ok();
        }
        assert_eq!(sandbox.launches(), ids, "when={failing}");
        sandbox.run("verify").ok();
    }
}
