use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{seqs, three_notes};
use crate::sandbox::{Sandbox, eventually};

#[test]
fn each_filter_narrows_the_log() {
    let sandbox = three_notes();
    let by_worker = r#"CONTRAIL_FLIGHT=f CONTRAIL_NODE=lint contrail append note/ab opened \
        --data '{"text":"caf\u00e9 \"noir\""}'"#;
    sandbox.sh(by_worker).ok();
    let events = sandbox.events("");
    let at = |index: usize| events[index]["at"].as_str().unwrap();
    for (flags, expected) in [
        ("--stream note/a", &[1, 3, 4][..]),
        ("--stream note/", &[1, 2, 3, 4]),
        ("--stream note/z", &[]),
        ("--type opened", &[1, 2, 4]),
        ("--actor lint", &[4]),
        ("--actor person", &[1, 2, 3]),
        (&format!("--since {}", at(3)), &[4]),
        (&format!("--until {}", at(0)), &[1, 2, 3]),
        ("--until 1d", &[]),
        ("--grep SECOND", &[2]),
        ("--grep 'CAFÉ \"noir'", &[4]),
        ("-n 2", &[3, 4]),
        ("-n 0", &[]),
        ("-n 9", &[1, 2, 3, 4]),
        ("-n 2 --type opened", &[2, 4]),
        ("-n 2 --stream note/a", &[3, 4]),
    ] {
        assert_eq!(seqs(&sandbox.events(flags)), expected, "{flags}");
    }
    sandbox.refuses("log --since yesterday", 2).says("is not a time");
    sandbox.run("log -n 2").ok().says(r#"note/a@2 closed by tester (person) {"word":"third"}"#);
}

#[test]
fn a_follower_sees_a_journal_begin_and_leaves_with_its_reader() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("log --follow --json --type wanted");
    let mut follower = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    for seq in [2, 4] {
        sandbox.sh("contrail append note/a other; contrail append note/a wanted").ok();
        let event: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
        assert_eq!(event["seq"], seq);
    }
    drop(lines);
    eventually("the follower ends", || follower.try_wait().unwrap().is_some());
    assert!(follower.wait().unwrap().success());
}

#[test]
fn streams_and_head_say_where_things_end() {
    let sandbox = three_notes();
    let streams = json!([
        {"stream": "note/a", "version": 2, "seq": 3, "imported": false},
        {"stream": "note/b", "version": 1, "seq": 2, "imported": false},
    ]);
    assert_eq!(sandbox.run("streams --json").ok().json(), streams);
    assert!(!sandbox.run("streams note/b").ok().says("note/b").stdout.contains("note/a"));
    let head = sandbox.run("head --json").ok().json();
    assert_eq!(sandbox.head(), format!("3:{}", head["hash"].as_str().unwrap()));
}

#[test]
fn a_note_replays_to_any_point() {
    let sandbox = three_notes();
    let at = sandbox.events("")[2]["at"].as_str().unwrap().to_owned();
    sandbox.run("append note/a later").ok();
    let version = |flags: &str| sandbox.run(&format!("replay note/a {flags}")).ok().json();
    assert_eq!(version("")["version"], 3);
    assert_eq!(version("--at 1")["version"], 1);
    assert_eq!(version(&format!("--at {at}"))["version"], 2);
    assert_eq!(seqs(&sandbox.run("replay note/a --at 2 --steps --json").ok().json_lines()), [1, 3]);
    sandbox.run("replay note/a --out then").ok().says("wrote 0 files");
    sandbox.refuses("replay note/a --at 4", 2).says("from 1 to 3");
    sandbox.refuses("replay note/a --at 2001-01-01", 2).says("had not begun");
    sandbox.refuses("replay note/absent", 2).says("no stream");
}

#[test]
fn notes_have_no_files_to_rebuild_or_relocate() {
    let sandbox = three_notes();
    sandbox.run("rebuild --check").ok().says("0 streams");
    sandbox.refuses("relocate /old .", 2).says("no stream has its workspace");
    sandbox.refuses("relocate . absent", 2).says("move the folder first");
}
