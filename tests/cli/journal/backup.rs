//! Backing up, putting a backup back, and recovering where there is none.

use std::fs;

use serde_json::json;

use super::{database_path, three_notes};
use crate::flight::process::{RESUME, RUN};
use crate::flight::{REASONS, gate, leg};
use crate::sandbox::Sandbox;

#[test]
fn backups_taken_while_others_write_each_lie_on_the_history() {
    let sandbox = three_notes();
    let script = r#"for w in 1 2 3; do (for n in $(seq 15); do contrail append note/$w t >/dev/null; done) & done
        for n in $(seq 6); do contrail backup ../copy >/dev/null; CONTRAIL_HOME=../copy contrail head; done; wait"#;
    for head in sandbox.sh(script).ok().stdout.lines() {
        sandbox.run(&format!("verify --anchor {head}")).ok();
    }
    sandbox.run("backup ../copy").ok().says(&sandbox.head());
    sandbox.run("backup ../copy").ok().says("added 0 events");
    assert_eq!(
        sandbox.sh("CONTRAIL_HOME=../copy contrail export").stdout,
        sandbox.run("export").stdout
    );
}

#[test]
fn a_flight_goes_on_from_a_backup_that_is_put_back() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[gate("g", &[("on", "a"), ("off", "ABANDON")]), leg("a", "true")], &[]);
    sandbox.run(RUN).exits(10);
    sandbox.sh("contrail backup ../copy; contrail append note/a lost; cp ../copy/journal.redb ../journal").ok();
    sandbox.run("log").ok().says("warning: ").says("the head file has seen");
    sandbox.refuses("backup ../other", 1).says("--accept-rollback");
    sandbox.run("verify --accept-rollback").ok();
    sandbox.run(&format!("flight answer p g --pick on {REASONS}")).ok();
    sandbox.run(RESUME).ok();
}

#[test]
fn no_other_journal_is_written_over() {
    let sandbox = three_notes();
    sandbox.sh("CONTRAIL_HOME=other contrail append note/x mine").ok();
    sandbox.refuses("backup other", 3).says("not this journal's past");
    sandbox.refuses("recover other", 3).says("holds a journal already");
    sandbox.refuses("backup ../journal", 2).says("own folder");
    sandbox.sh("CONTRAIL_HOME=other contrail verify").ok().says("1 event");
    sandbox.sh("CONTRAIL_HOME=nowhere contrail backup copy").exits(2).says("there is no journal");
}

#[test]
fn a_journal_that_redb_cannot_open_is_recovered_whole() {
    let sandbox = three_notes();
    let (export, mut bytes) =
        (sandbox.run("export").stdout, fs::read(database_path(&sandbox)).unwrap());
    bytes[..4096].fill(0xff);
    fs::write(database_path(&sandbox), &bytes).unwrap();
    sandbox.run("log").exits(1).says("contrail recover");
    sandbox.run("recover saved").ok().says("recovered 3 events").says("whole");
    assert_eq!(fs::read(database_path(&sandbox)).unwrap(), bytes);

    sandbox.sh("mkdir damaged; mv ../journal/journal.redb ../journal/head damaged; mv saved/* ../journal; contrail verify").ok();
    assert_eq!(sandbox.run("export").stdout, export);
}

#[test]
fn a_stream_is_recovered_up_to_its_gap_and_the_others_whole() {
    let sandbox = three_notes();
    let mut bytes = fs::read(database_path(&sandbox)).unwrap();
    while let Some(at) = bytes.windows(7).position(|window| window == b"\"first\"") {
        bytes[at + 1] = b'w';
    }
    fs::write(database_path(&sandbox), bytes).unwrap();
    let report = sandbox.run("recover saved --json").exits(1).json();
    assert_eq!((&report["head"]["seq"], &report["cut_short"]), (&json!(1), &json!({"note/a": 0})));
    sandbox.sh("CONTRAIL_HOME=saved contrail log").ok().says("second");
}
