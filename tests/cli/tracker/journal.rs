//! A tracker through the journal's own commands.

use serde_json::json;

use super::TRACKER;
use crate::sandbox::Sandbox;

/// A tracker with the entries `aaaa` and `bbbb` and an archived `cccc`, and its stream.
fn trimmed() -> (Sandbox, String) {
    let sandbox = Sandbox::with_tracker(
        "## Right now\n**2026-01-03 [session a #aaaa] one**\n**2026-01-02 [session b #bbbb] two**\n\
         **2026-01-01 [#cccc] three**\nstatus: done 2026-01-01\n",
    );
    sandbox.inflight("trim --apply --stale-days 99999").ok();
    let stream = sandbox.events("")[0]["stream"].as_str().unwrap().into();
    (sandbox, stream)
}

#[test]
fn rebuild_keeps_hand_edits_and_replay_writes_the_same_files() {
    let (sandbox, stream) = trimmed();
    let archive = sandbox.archive_of("cccc");
    sandbox.edit_tracker("one**", "one**\ntyped here");
    sandbox.write(&archive, sandbox.read(&archive) + "typed there\n");
    sandbox.run("rebuild").ok();
    sandbox.run(&format!("replay {stream} --out out")).ok();
    for (file, typed) in [(TRACKER, "typed here"), (&archive, "typed there")] {
        let replayed = sandbox.read(file.replace("../home/.agent-inflight", "out"));
        assert!(replayed.contains(typed) && replayed == sandbox.read(file), "{replayed}");
    }
    sandbox.run("verify").ok();
}

#[test]
fn an_imported_tracker_replays_and_touches_no_file() {
    let (sandbox, stream) = trimmed();
    let (export, file) = (sandbox.run("export").ok().stdout, sandbox.read(TRACKER));
    sandbox.write(TRACKER, "mine");
    let other = Sandbox::new();
    other.run_with_input("import -", export).ok();
    other.run("rebuild").ok();
    other.run(&format!("replay {stream} --out out")).ok();
    assert_eq!([other.read("out/inflight.md"), sandbox.read(TRACKER)], [&file, "mine"]);
}

#[test]
fn a_raw_append_gets_round_no_rule() {
    let (sandbox, stream) = trimmed();
    let day = "2026-01-04";
    let added =
        |id, headline| json!({"entry": id, "date": day, "time": "10:00", "headline": headline});
    for (event, data, code) in [
        ("entry_added", added("dddd", "[session a] forged"), 4),
        ("entry_added", added("cccc", "hides an archived entry"), 4),
        ("entry_waiting", json!({"entry": "aaaa", "on": "x\n## y"}), 4),
        ("entry_waiting", json!({"entry": "aaaa", "on": super::TOKEN}), 5),
        ("entry_done", json!({"entry": "cccc", "date": day}), 4),
        (
            "entry_superseded",
            json!({"entry": "aaaa", "by": "bbbb", "session": "b", "date": day}),
            4,
        ),
        ("entry_taken", json!({"entry": "aaaa", "from": "a", "to": "b", "presence": "ENDED"}), 4),
        ("file_edited", json!({"order": []}), 4),
        ("archive_read", json!({"file": "../x.md", "text": ""}), 4),
    ] {
        sandbox.refuses(&format!("append {stream} {event} --data '{data}'"), code);
    }
    sandbox.refuses(r#"append tracker/new tracker_opened --data '{"file": "/x.md"}'"#, 4);

    sandbox.edit_tracker("two**", "two**\ntyped");
    sandbox
        .run(&format!(r#"append {stream} entry_waiting --data '{{"entry": "bbbb", "on": "ci"}}'"#))
        .ok();
    assert!(sandbox.read(TRACKER).ends_with("two**\ntyped\nwaiting on: ci\n"));
}
