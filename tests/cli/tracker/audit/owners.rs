//! Whose work it is, and when that session is due an entry.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::tracker::minutes_ago;

fn lived(from: i64, to: i64) -> Value {
    json!({"started_at": minutes_ago(from), "heartbeat_at": minutes_ago(to), "ended_at": minutes_ago(to)})
}

#[test]
fn a_file_goes_to_the_sole_session_that_spans_it() {
    let sandbox = Sandbox::with_app();
    sandbox.worked_in_app("early", lived(100, 50));
    sandbox.worked_in_app("late", lived(70, 20));
    sandbox.in_app("echo 1 >>a");
    for (minutes, maker) in
        [(110, None), (90, Some("early")), (60, None), (19, Some("late")), (17, None)]
    {
        sandbox.date_app_file("a", minutes);
        let report = sandbox.audit("");
        assert_eq!(report["catch_up"][0]["session"].as_str(), maker, "{minutes} minutes ago");
        assert_eq!(report["unattributed"] == json!([]), maker.is_some());
    }
}

#[test]
fn a_recorded_write_comes_first_and_hermes_owns_nothing_else() {
    let sandbox = Sandbox::with_app();
    let file = sandbox.app().join("a").display().to_string();
    let wrote = |minutes| json!({"harness": "hermes", "writes": {&file: minutes_ago(minutes)}});
    sandbox.in_app("echo 1 >>a; touch c");
    sandbox.date_app_file("a", 30);
    sandbox.worked_in_app("h1", wrote(33));
    assert_eq!(sandbox.audited("unattributed"), ["uncommitted: 1 modified, 1 untracked"]);
    sandbox.worked_in_app("h1", wrote(31));
    assert_eq!(sandbox.audited("catch_up"), ["h1: uncommitted: 1 modified"]);
    sandbox.worked_in_app("h2", wrote(29));
    sandbox.worked_in_app("w1", json!({}));
    assert_eq!(sandbox.audited("catch_up"), ["h2: uncommitted: 1 modified"]);
}

#[test]
fn commits_and_stashes_go_to_the_sole_session_that_spans_them() {
    let sandbox = Sandbox::with_app();
    sandbox.worked_in_app("early", lived(100, 50));
    sandbox.worked_in_app("late", lived(30, 0));
    let then = minutes_ago(70);
    sandbox
        .in_app(&format!("change c; echo 1 >>a; GIT_COMMITTER_DATE='{then} +0000' git stash -q"));
    let owed = ["early: 1 stash entry", "late: 1 unpushed commit(s) on main"];
    assert_eq!(sandbox.audited("catch_up"), owed);
    assert_eq!(sandbox.apply_audit(), [2, 0, 0, 0]);
    sandbox.worked_in_app("both", lived(100, 0));
    assert_eq!(sandbox.audited("unattributed"), ["1 unpushed commit(s) on main", "1 stash entry"]);
}

#[test]
fn a_folder_has_its_newest_files_time_and_what_has_no_time_has_no_maker() {
    let sandbox = Sandbox::with_app();
    sandbox.worked_in_app("w1", lived(60, 30));
    sandbox.in_app("rm b; mkdir new; touch new/old new/newest");
    sandbox.date_app_file("new/old", 90);
    sandbox.date_app_file("new/newest", 40);
    assert_eq!(sandbox.audited("catch_up"), ["w1: uncommitted: 1 untracked"]);
    assert_eq!(sandbox.audited("unattributed"), ["uncommitted: 1 modified"]);

    let link = |n: u32| {
        std::fs::hard_link(sandbox.app().join("new/old"), sandbox.app().join(format!("new/{n}")))
    };
    (3..=5000).try_for_each(link).unwrap();
    assert_eq!(sandbox.audited("catch_up").len(), 1);
    link(5001).unwrap();
    assert_eq!(sandbox.audited("unattributed"), ["uncommitted: 1 modified, 1 untracked"]);
    assert_eq!(sandbox.apply_audit(), [0; 4]);
}

#[test]
fn an_idle_owner_is_waited_for_and_a_busy_repository_is_left_alone() {
    let sandbox = Sandbox::with_app();
    sandbox.in_app("touch c");
    sandbox.date_app_file("c", 50);
    sandbox.worked_in_app("w1", json!({"heartbeat_at": minutes_ago(40), "ended_at": null}));
    assert_eq!(sandbox.audited("waiting"), ["w1: uncommitted: 1 untracked"]);
    assert_eq!(sandbox.apply_audit(), [0; 4]);

    let stale = [("INFLIGHT_STALE_MIN", "30")];
    sandbox.inflight_with(&stale, "audit --stale-min 45").ok().says("waiting");
    sandbox.worked_in_app("w2", json!({"started_at": minutes_ago(5), "ended_at": null}));
    sandbox.inflight_with(&stale, "audit --apply").ok().says("in use").says("0 added");
    sandbox.worked_in_app("w2", lived(5, 0));
    sandbox.inflight_with(&stale, "audit --apply").ok().says("session w1 (IDLE)").says("1 added");
    sandbox.inflight("show audit:").ok().says("(session idle since ");
}
