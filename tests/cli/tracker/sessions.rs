//! Who is alive, as each backend has it, and taking over from those who are not.

use std::process::Stdio;

use serde_json::{Value, json};

use super::{ARCHIVE, STATE, TRACKER, days_ago, minutes_ago};
use crate::sandbox::Sandbox;

/// A tracker with one entry for each owner. Its id is 0000, 0001 and so on.
fn owned_by(owners: &[&str]) -> Sandbox {
    let entry = |(n, owner)| format!("**2026-02-03 [session {owner} #{n:04}] — work.**\n");
    let entries: String = owners.iter().enumerate().map(entry).collect();
    Sandbox::with_tracker(format!("## Right now\n{entries}"))
}

fn column(listed: &Value, key: &str) -> Vec<Value> {
    listed["entries"].as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

/// Makes a Hermes database. Each row is `id, parent, started, ended, reason, last activity`, with
/// times in seconds from now.
fn hermes(sandbox: &Sandbox, folder: &str, rows: &str) {
    let file = sandbox.workspace.join(folder).join("state.db");
    sandbox.write(&file, "");
    let now = minutes_ago(0);
    let script = format!(
        "PRAGMA journal_mode = WAL;
        CREATE TABLE sessions (id TEXT PRIMARY KEY, title TEXT, started_at REAL, ended_at REAL,
            end_reason TEXT, last_activity_at REAL, parent_session_id TEXT);
        WITH given (id, parent, started, ended, reason, seen) AS (VALUES {rows})
        INSERT INTO sessions
        SELECT id, 'On ' || id, {now} + started, {now} + ended, reason, {now} + seen, parent FROM given"
    );
    rusqlite::Connection::open(file).unwrap().execute_batch(&script).unwrap();
}

fn install_plugin(sandbox: &Sandbox, name: &str, script: &str) {
    // Through a shell, since a file that this process has open for writing cannot be run.
    sandbox.write("plugin", format!("#!/bin/sh\n{script}\n"));
    sandbox.sh(&format!("install plugin ../bin/inflight-backend-{name}")).ok();
}

#[test]
fn heartbeats_say_who_is_active_idle_and_ended() {
    let sandbox = owned_by(&["now", "idle", "old", "stranger", "w7"]);
    sandbox.edit_tracker(
        "#0004] — work.**",
        "#0004] — work.**\n- [x] a\n- [ ] b\n- [~] c\n**2026-01-01 x**",
    );
    sandbox.inflight("done 0002").ok();
    let listed = sandbox.inflight("sessions --json").ok().json();
    assert_eq!(column(&listed, "status"), ["NO-BACKEND"; 5]);
    assert_eq!([&listed["backend"], &listed["untagged"]], [&json!(null), &json!(1)]);

    for (session, minutes) in [("now", 0), ("idle", 100), ("old", 48 * 60)] {
        sandbox.write_heartbeat(session, json!({"heartbeat_at": minutes_ago(minutes)}));
    }
    let then = minutes_ago(180);
    let ended = json!({"harness": "claude-code", "heartbeat_at": then, "ended_at": then, "end_reason": "logout"});
    sandbox.write_heartbeat("w7", ended);
    sandbox
        .inflight("sessions --session w7")
        .ok()
        .says("ACTIVE     now  last ")
        .says("IDLE       idle  last 10")
        .says("IDLE       old  last 2d ago\n")
        .says("#0002] — work.\n           state : done\nUNKNOWN    stranger\n")
        .says(
            "ENDED      w7 @claude-code (this session)  last 3h ago  ended: logout
           entry : 2026-02-03 [session w7 #0004] — work.
           state : active  progress 1/3 (1 blocked)
5 tagged entries, 1 untagged\n",
        );
    let listed = sandbox.inflight("sessions --json --active-min 120").ok().json();
    assert_eq!(column(&listed, "status"), ["ACTIVE", "ACTIVE", "IDLE", "UNKNOWN", "ENDED"]);
    assert_eq!(
        listed["entries"][4],
        json!({"session": "w7", "id": "0004", "status": "ENDED", "this_session": false,
            "entry": "2026-02-03 [session w7 #0004] — work.", "state": "active", "orphaned": true,
            "progress": {"done": 1, "open": 1, "blocked": 1, "total": 3}, "backend": "heartbeat",
            "profile": "claude-code", "last_activity_at": then as f64, "ended_at": then as f64,
            "end_reason": "logout"})
    );
}

#[test]
fn a_hermes_session_lives_on_in_the_child_that_continues_it() {
    let sandbox = owned_by(&["parent", "other"]);
    hermes(
        &sandbox,
        "hermes",
        "('parent', NULL, -9000, -5000, 'compression', -5000),
         ('delegate', 'parent', -5002, -4000, 'done', -4000),
         ('next', 'parent', -5000.5, NULL, NULL, -10)",
    );
    hermes(&sandbox, "hermes/profiles/ops", "('other', NULL, -9000, -8000, 'exit', -8000)");
    sandbox.write_heartbeat("other", json!({"heartbeat_at": minutes_ago(0)}));
    let run = |arguments| sandbox.inflight_with(&[("HERMES_ROOT", "hermes")], arguments).ok();

    let listed = run("sessions --json --children").json();
    assert_eq!(listed["backend"], "hermes+heartbeat");
    assert_eq!(column(&listed, "status"), ["ACTIVE", "ENDED"]);
    let parent = &listed["entries"][0];
    assert_eq!([&parent["continued_as"], &parent["title"]], ["next", "On parent"]);
    assert_eq!(parent["children"].as_array().unwrap().len(), 1);
    run("sessions --children").says("child : ENDED delegate");
    let told = run("sessions --session next").says("resume: hermes -p ops --resume other\n").stdout;
    assert_eq!(["drill :", "child :"].map(|field| told.matches(field).count()), [1, 0], "{told}");

    run("brief --session delegate").says("Yours: none open.");
    run("brief --session next").says("Yours:\n**2026-02-03 [session parent ");
    run("add more --session next --supersedes 0000");
    run("show 0000").says("status: done");
}

#[test]
fn hermes_is_found_in_its_home_and_a_damaged_database_knows_nobody() {
    let sandbox = owned_by(&["a"]);
    hermes(&sandbox, "../home/.hermes", "('a', NULL, -9000, NULL, NULL, -9000)");
    sandbox.write("broken/state.db", "not a database");
    let sessions = format!("sessions --file {TRACKER}");
    sandbox.inflight(&sessions).ok().says("IDLE       a").says("resume: hermes --resume a\n");
    sandbox.inflight_with(&[("HERMES_HOME", "broken")], &sessions).ok().says("UNKNOWN    a");
}

#[test]
fn only_an_enabled_plugin_runs_and_it_is_asked_first() {
    let sandbox = owned_by(&["a", "b"]);
    for session in ["a", "b"] {
        sandbox.write_heartbeat(session, json!({"heartbeat_at": minutes_ago(0)}));
    }
    sandbox.write(format!("{STATE}/config.json"), r#"{"theirs": 1}"#);
    sandbox.inflight("plugin enable fleet").exits(1);
    let reply = r#"{"sessions": {"a": {"ended_at": 1, "end_reason": "gone"}, "b": null}}"#;
    install_plugin(&sandbox, "fleet", &format!("cat > asked; echo '{reply}'"));
    let statuses = || column(&sandbox.inflight("sessions --json").ok().json(), "status");
    assert_eq!(statuses(), ["ACTIVE"; 2]);
    assert!(!sandbox.exists("asked"));

    sandbox.inflight("plugin enable fleet").ok();
    assert_eq!(sandbox.inflight("plugin list --json").json()[0]["enabled"], true);
    assert_eq!(statuses(), ["ENDED", "ACTIVE"]);
    assert_eq!(sandbox.read("asked"), r#"{"sessions":["a","b"]}"#);
    sandbox.inflight("plugin disable fleet").ok();
    sandbox.inflight("plugin list").ok().says("disabled");
    assert_eq!(statuses(), ["ACTIVE"; 2]);
    assert!(sandbox.read(format!("{STATE}/config.json")).contains("\"theirs\": 1"));
}

#[test]
fn a_broken_plugin_is_left_out_and_logged() {
    let sandbox = owned_by(&["a"]);
    for (name, script) in [("fails", "exit 3"), ("babbles", "echo hello")] {
        install_plugin(&sandbox, name, script);
        sandbox.inflight(&format!("plugin enable {name}")).ok();
    }
    sandbox.inflight("sessions").ok().says("NO-BACKEND a").says("\"babbles\" is left out");
    assert_eq!(sandbox.read(format!("{ARCHIVE}/hooks.log")).matches("plugin-error").count(), 2);
}

#[test]
fn of_two_sessions_that_reach_for_an_orphan_one_wins() {
    let sandbox = owned_by(&["dead"]);
    sandbox.write_heartbeat("dead", json!({"ended_at": minutes_ago(5)}));
    sandbox.inflight("sessions").ok().says("orphaned; verify it, then `inflight take 0000`");
    let start = |taker| {
        let mut take = sandbox.command(&format!("inflight take 0000 --session {taker}"));
        take.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };
    let winner = match ["a", "b"].map(start).map(|mut taking| taking.wait().unwrap().code()) {
        [Some(0), Some(3)] => "a",
        [Some(3), Some(0)] => "b",
        codes => panic!("{codes:?}"),
    };
    let taken = format!("[session {winner} #0000] — work.**\n(took over dead)\n");
    assert!(sandbox.read(TRACKER).ends_with(&taken));
    sandbox
        .inflight("history 0000")
        .says(&format!("{winner}: taken by {winner} from dead (ENDED)"));
}

#[test]
fn an_active_sessions_entry_is_taken_only_by_force() {
    let sandbox = owned_by(&["busy", "$SID"]);
    sandbox.write_heartbeat("busy", json!({"heartbeat_at": minutes_ago(0)}));
    sandbox.changes_nothing("take 0000", 4);
    sandbox.changes_nothing("take 0000 --session me", 3).says("which is active");
    sandbox.changes_nothing("take 0000 --session me --force --dry-run", 0).says("would take");
    sandbox.inflight("take 0000 --session me --force").ok().says("took: ");
    sandbox.changes_nothing("take 0000 --session me", 0).says("already yours");
    sandbox.inflight("take 0001 --session me").ok();
    assert_eq!(column(&sandbox.inflight("sessions --json").json(), "session"), ["me"; 2]);
    sandbox.inflight("done 0001").ok();
    sandbox.changes_nothing("take 0001 --session late", 4).says("is done");
}

#[test]
fn an_owners_activity_keeps_its_entries_from_going_stale() {
    let sandbox = owned_by(&["busy", "gone", "busy"]);
    sandbox.edit_tracker(
        "#0002] — work.**",
        "#0002] — work.**\nstatus: paused (stale since 2026-02-06)",
    );
    sandbox.write_heartbeat("busy", json!({"heartbeat_at": minutes_ago(0)}));
    sandbox.write_heartbeat("gone", json!({"heartbeat_at": minutes_ago(3 * 24 * 60)}));
    sandbox.inflight("trim --apply").ok();
    let listed = sandbox.inflight("sessions --json").json();
    assert_eq!(column(&listed, "state"), ["active", "paused", "paused"]);
    assert_eq!(sandbox.events("").pop().unwrap()["data"]["owner_seen"], days_ago(3));
}
