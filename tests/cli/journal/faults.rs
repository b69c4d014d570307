use std::collections::BTreeSet;
use std::fs;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::Value;

use super::{database_path, open_database, seqs, three_notes};
use crate::sandbox::Sandbox;

fn start(sandbox: &Sandbox, arguments: &str) -> Child {
    let mut command = sandbox.command(arguments);
    command.env("CONTRAIL_LOCK_WAIT_SECS", "90").stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().unwrap()
}

#[test]
fn what_killed_writers_acknowledged_is_there_once() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(30);
    let (mut acknowledged, mut killed) = (Vec::<Value>::new(), 0);
    for round in 0..4 {
        let mut writers = Vec::new();
        for writer in 0..30 {
            let append = format!("append note/{} t-{round}-{writer} --json", writer % 3);
            writers.push(start(&sandbox, &append));
            std::thread::sleep(Duration::from_micros(random.u64(..6000)));
            // The first of each round is spared, so that there is always something to check.
            if writer > 0 && random.bool() {
                writers[writer - random.usize(..writer.min(3))].kill().unwrap();
            }
        }
        for writer in writers {
            let output = writer.wait_with_output().unwrap();
            assert!(matches!(output.status.code(), None | Some(0)), "{output:?}");
            killed += usize::from(output.status.code().is_none());
            acknowledged.extend(serde_json::from_slice(&output.stdout).ok());
        }
        sandbox.run("verify").ok();
    }
    let events = sandbox.events("");
    assert!(killed > 0 && !acknowledged.is_empty());
    assert!(acknowledged.iter().all(|event| events.contains(event)));
    let distinct: BTreeSet<_> = events.iter().map(|event| event["type"].as_str()).collect();
    assert_eq!(distinct.len(), events.len());
}

#[test]
fn a_stuck_writer_stops_no_reader_and_hangs_no_writer() {
    let sandbox = three_notes();
    let database = open_database(&sandbox);
    let stuck = database.begin_write().unwrap();
    assert_eq!(seqs(&sandbox.events("")), [1, 2, 3]);
    sandbox.sh("contrail verify; contrail streams; contrail export").ok();
    let run = sandbox.sh("CONTRAIL_LOCK_WAIT_SECS=0.2 contrail append note/a t").exits(3);
    assert_eq!(run.says("busy").says("hint: look for a stopped").stdout, "");

    let patient = start(&sandbox, "append note/a t");
    stuck.abort().unwrap();
    assert!(patient.wait_with_output().unwrap().status.success());
    sandbox.run("verify").ok().says("4 events");
}

#[test]
fn a_failed_commit_prints_no_success() {
    let sandbox = three_notes();
    let head = sandbox.head();
    let size = fs::metadata(database_path(&sandbox)).unwrap().len() as usize;
    let data = format!(r#"{{"a":"{}"}}"#, "x".repeat(100_000));
    let line = format!("{{\"stream\":\"note/a\",\"type\":\"t\",\"data\":{data}}}\n");
    sandbox.write("batch", line.repeat(2 * size / line.len() + 1));
    // The first limit fails every write, and the second only those that grow the file.
    for blocks in [1, size / 512] {
        let append = "contrail append --batch --force <batch";
        let run = sandbox.sh(&format!("trap '' XFSZ; ulimit -f {blocks}; {append}")).exits(1);
        assert_eq!(run.says("free space").stdout, "");
        assert_eq!(sandbox.head(), head);
    }
    sandbox.sh("contrail append note/a t; contrail verify").ok().says("4 events");
}

#[test]
fn racing_writers_form_one_chain() {
    let sandbox = Sandbox::new();
    let race = |arguments: &str| {
        let writers: Vec<_> = (0..10).map(|_| start(&sandbox, arguments)).collect();
        let codes = writers.into_iter().map(|it| it.wait_with_output().unwrap().status.code());
        let mut codes: Vec<_> = codes.map(Option::unwrap).collect();
        codes.sort();
        codes
    };
    assert_eq!(race("append note/a t --expect-version 0"), [0, 3, 3, 3, 3, 3, 3, 3, 3, 3]);
    assert_eq!(race("append note/a t --key once"), [0; 10]);
    assert_eq!(race("append note/a t"), [0; 10]);
    let events = sandbox.events("");
    assert_eq!(events.len(), 12);
    assert!(events.windows(2).all(|pair| pair[1]["prev"] == pair[0]["hash"]));
    sandbox.run("verify").ok();
}

#[test]
fn an_older_database_fails_to_verify_until_a_person_accepts_the_loss() {
    let sandbox = three_notes();
    sandbox.run("verify --accept-rollback").ok().says("no loss to accept").says("3 events");
    let older = fs::read(database_path(&sandbox)).unwrap();
    sandbox.run("append note/a lost").ok();
    let lost = sandbox.head();
    fs::write(database_path(&sandbox), older).unwrap();
    sandbox.refuses("verify", 1).says("ends at event 3").says("--accept-rollback");
    for _ in 0..2 {
        sandbox.run("append note/a later").ok();
        sandbox.refuses("verify", 1).says("not the one that the head file has seen");
    }
    sandbox.sh("CONTRAIL_FLIGHT=f contrail verify --accept-rollback").exits(4);
    sandbox.run("verify --accept-rollback").ok().says("recorded the loss");
    assert_eq!(sandbox.events("--type rollback_accepted")[0]["data"]["lost"], lost);
    sandbox.run("verify").ok();
    sandbox.refuses(&format!("verify --anchor {lost}"), 1);
}
