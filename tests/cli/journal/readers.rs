//! Readers that wait, readers that meet damage, and the room that the file takes.

use std::fs;
use std::io::Read;
use std::process::Stdio;

use contrail::{Actor, Draft, ErrorKind, Journal, Query};
use serde_json::json;

use super::{database_path, seqs, tamper, three_notes};
use crate::flight::process::RUN;
use crate::flight::{gate, leg};
use crate::sandbox::Sandbox;

/// More than a pipe holds, and more than one transaction reads.
fn many_notes() -> Sandbox {
    let sandbox = Sandbox::new();
    let note = |n| json!({"stream": format!("note/{}", n % 2), "type": "t", "data": {"text": "x".repeat(900)}});
    let batch: String = (0..1500).map(|n| format!("{}\n", note(n))).collect();
    assert_eq!(
        sandbox.run_with_input("append --batch --json", batch).ok().json_lines().len(),
        1500
    );
    sandbox
}

#[test]
fn no_reader_holds_a_transaction_while_its_output_waits() {
    let sandbox = many_notes();
    let commands = [
        "log --json",
        "log --stream note/",
        "log -n 1400",
        "export",
        "export note/0",
        "replay note/0 --steps",
    ];
    let expected = commands.map(|command| sandbox.run(command).ok().stdout);
    assert_eq!(seqs(&sandbox.events("--stream note/")), Vec::from_iter(1..=1500));
    let readers = commands.map(|command| {
        let mut reader = sandbox.command(command).stdout(Stdio::piped()).spawn().unwrap();
        let mut printed = vec![0];
        reader.stdout.as_mut().unwrap().read_exact(&mut printed).unwrap();
        (reader, printed)
    });
    // redb compacts only while no process has a transaction.
    sandbox.sh("contrail append note/0 later; contrail compact; contrail verify").ok();
    for ((reader, mut printed), expected) in readers.into_iter().zip(expected) {
        printed.extend(reader.wait_with_output().unwrap().stdout);
        assert!(printed == expected.as_bytes());
    }
}

#[test]
fn compact_gives_back_what_a_held_reader_cost() {
    let sandbox = three_notes();
    let journal = Journal::new(sandbox.journal_home(), Actor::person("tester"));
    let append = || journal.append(Draft::new("note/a", "t", "{}").unwrap()).unwrap();
    let database = super::open_database(&sandbox);
    let held = redb::ReadableDatabase::begin_read(&database).unwrap();
    (0..100).for_each(|_| drop(append()));
    sandbox.sh("CONTRAIL_LOCK_WAIT_SECS=0.2 contrail compact").exits(3).says("is reading");
    drop((held, database));

    let export = sandbox.run("export").stdout;
    let sizes = sandbox.run("compact --json").ok().json();
    assert!(sizes["after"].as_u64().unwrap() * 4 < sizes["before"].as_u64().unwrap(), "{sizes}");
    assert_eq!(sandbox.run("export").stdout, export);
    assert_eq!(append().seq, 104);
    sandbox.run("verify").ok();
}

#[test]
fn the_library_gives_an_error_for_a_damaged_page() {
    let sandbox = many_notes();
    let (whole, mut bad_pages) = (fs::read(database_path(&sandbox)).unwrap(), 0);
    let mut rng = fastrand::Rng::with_seed(1);
    // Branches, and the leaves that hold no long note, are what every command passes through.
    let is_central =
        |page: &[u8]| page[0] == 2 || page[0] == 1 && !page.ends_with(b"x") && page[2] != 3;
    let mut pages = Vec::from_iter(
        (1..whole.len() / 4096).filter(|at| is_central(&whole[at * 4096..][..4096])),
    );
    rng.shuffle(&mut pages);
    for (trial, page) in pages.into_iter().take(24).enumerate() {
        let mut bytes = whole.clone();
        match trial % 2 {
            0 => bytes[page * 4096..][..4096].fill(0),
            _ => rng.fill(&mut bytes[page * 4096 + 2..][..62]),
        }
        fs::write(database_path(&sandbox), bytes).unwrap();
        let journal = Journal::new(sandbox.journal_home(), Actor::person("tester"));
        let outcomes = [
            journal.verify(None).map(drop),
            journal.streams().map(drop),
            journal.for_each(&Query::default(), drop),
            journal.append(Draft::new("note/0", "t", "{}").unwrap()).map(drop),
        ];
        for error in outcomes.into_iter().filter_map(Result::err) {
            assert!(
                error.kind() == ErrorKind::Damaged || error.hints()[0].contains("free space"),
                "{error}"
            );
            bad_pages += usize::from(error.to_string().contains("its pages"));
        }
    }
    assert!(bad_pages > 0);
}

#[test]
fn one_unreadable_stream_leaves_the_rest_of_the_inbox() {
    let sandbox = Sandbox::new();
    sandbox.sh("contrail episode begin; contrail inflight add 'An entry'").ok();
    sandbox.plan(&[gate("g", &[("on", "a"), ("off", "ABANDON")]), leg("a", "true")], &[]);
    sandbox.run(RUN).exits(10);
    for stream in ["episode/", "tracker/"] {
        let seq = seqs(&sandbox.events(&format!("--stream {stream} -n 1")))[0];
        tamper(&sandbox, "events", &seq.to_be_bytes(), |row| {
            *row.as_mut().unwrap().last_mut().unwrap() = b'!'
        });
    }
    let items = sandbox.run("inbox --json").ok().json();
    let kinds: Vec<_> = items.as_array().unwrap().iter().map(|item| &item["kind"]).collect();
    assert_eq!(kinds, ["unreadable_stream", "unreadable_stream", "parked_gate"]);
}

#[test]
fn a_note_takes_the_keys_that_serde_keeps_for_itself() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    let data =
        r#"{"$serde_json::private::RawValue":1,"a":{"\u0024serde_json::private::RawValue":"x"}}"#;
    sandbox.run_with_input("append note/a t --data -", data).ok();
    sandbox
        .run_with_input(
            "append --batch",
            format!(r#"{{"stream":"note/a","type":"t","data":{data}}}"#),
        )
        .ok();
    other.run_with_input("import -", sandbox.run("export").ok().stdout).ok();
    sandbox.run("recover saved").ok();
    for query in ["log --json", "replay note/a --steps --json"] {
        assert_eq!(other.run(query).ok().stdout.matches(data).count(), 2);
    }
}
