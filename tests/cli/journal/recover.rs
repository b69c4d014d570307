//! Recovering past a gap, and filling one.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use super::{database_path, three_notes};
use crate::sandbox::Sandbox;

/// All at one time, so that only the hashes can give their order.
fn append(sandbox: &Sandbox, notes: std::ops::Range<usize>, streams: usize) {
    let note = |n| json!({"stream": format!("note/{}", n % streams), "type": "t", "data": {"n": format!("<{n}>")}});
    sandbox
        .run_with_input(
            "append --batch",
            notes.map(|n| format!("{}\n", note(n))).collect::<String>(),
        )
        .ok();
}

/// Does `harm` to each page that holds note `n`.
fn harm_pages(sandbox: &Sandbox, n: usize, harm: impl Fn(&mut [u8])) {
    let (mut bytes, mark) = (fs::read(database_path(sandbox)).unwrap(), format!("<{n}>"));
    let holds = |page: &&mut [u8]| page.windows(mark.len()).any(|it| it == mark.as_bytes());
    bytes.chunks_mut(4096).filter(holds).for_each(harm);
    fs::write(database_path(sandbox), bytes).unwrap();
}

fn hashes(lines: &str) -> Vec<String> {
    let events = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    events.map(|event| event["hash"].to_string()).collect()
}

#[test]
fn what_is_intact_past_a_gap_is_kept_and_a_backup_fills_the_gap() {
    let sandbox = Sandbox::new();
    append(&sandbox, 0..200, 3);
    sandbox.sh("contrail backup copy; contrail export > all; contrail export note/1 > one").ok();
    append(&sandbox, 200..600, 3);
    let (head, history) = (sandbox.head(), hashes(&sandbox.run("log --json").stdout));
    harm_pages(&sandbox, 100, |page| page.fill(0));

    let report = sandbox.run("recover saved --json").exits(1).json();
    let saved = hashes(&sandbox.sh("CONTRAIL_HOME=saved contrail log --json").ok().stdout);
    let left_over = hashes(&sandbox.read("saved/left-over.jsonl"));
    assert_eq!(report["left_over"], left_over.len());
    let lost = history.len() - saved.len() - left_over.len();
    assert!((1..30).contains(&lost), "{report}");
    assert_eq!([&history[..saved.len()], &history[saved.len() + lost..]], [&saved, &left_over]);

    for (folder, backup) in [("a", "copy"), ("b", "copy/journal.redb"), ("c", "all")] {
        sandbox.run(&format!("recover {folder} --with {backup}")).ok().says("recovered 600 events");
        sandbox.sh(&format!("CONTRAIL_HOME={folder} contrail verify --anchor {head}")).ok();
        assert!(!sandbox.exists(format!("{folder}/left-over.jsonl")));
    }
    let report = sandbox.run("recover d --with one --json").exits(1).json();
    let cut: BTreeSet<&str> =
        report["cut_short"].as_object().unwrap().keys().map(|it| &**it).collect();
    assert_eq!(cut, ["note/0", "note/2"].into());
    sandbox
        .sh("CONTRAIL_HOME=d contrail verify; CONTRAIL_HOME=d contrail log -n 1")
        .ok()
        .says("<598>");
}

#[test]
fn the_order_is_found_where_a_page_no_longer_gives_it() {
    let sandbox = Sandbox::new();
    append(&sandbox, 0..300, 300);
    let head = sandbox.head();
    harm_pages(&sandbox, 50, |page| page[..16].fill(0));
    // The last byte of the page's first key.
    harm_pages(&sandbox, 200, |page| page[4 + 8 * usize::from(page[2]) + 7] ^= 0x55);
    assert_eq!(sandbox.run("recover saved --json").ok().json()["left_over"], 0);
    sandbox.sh("CONTRAIL_HOME=saved contrail head").says(&head);
}

#[test]
fn a_record_of_many_pages_is_recovered() {
    let sandbox = three_notes();
    sandbox.write("long.json", json!({"text": "x".repeat(1_000_000)}).to_string());
    sandbox.sh("for n in 1 2 3; do contrail append note/a t --data @long.json; done").ok();
    sandbox.run("recover saved").ok().says("recovered 6 events");
}

#[test]
fn a_backup_of_something_else_is_refused() {
    let sandbox = three_notes();
    sandbox.sh("CONTRAIL_HOME=other contrail append note/a mine; echo text > text").ok();
    sandbox.refuses("recover saved --with other", 3).says("not this journal's");
    sandbox.refuses("recover saved --with text", 2).says("holds no events");
    sandbox.refuses("recover saved --with absent", 2).says("cannot read");
    sandbox.run("recover saved").ok();
}
