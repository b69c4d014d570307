//! `flight status` of a flight with a long history, against the same flight with a short one.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::measure::{Scratch, cost, interleave, size};
use crate::table::Table;

pub fn run(table: &mut Table) {
    let events = size(200_000);
    let [long, short] = [events, 200].map(flight_with);
    let status = |scratch: &Scratch| cost(&mut scratch.contrail("flight status p"));
    let costs = interleave(101, || status(&long), || status(&short));
    table.row(&format!("`flight status` after {events} events"), "after 200", costs, 1.5);

    let head = || long.contrail("head").output().unwrap().stdout;
    let mut driver = long
        .contrail("flight resume p")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    assert!((0..600).any(|_| {
        std::thread::sleep(Duration::from_millis(100));
        long.path("started").exists()
    }));
    let before = head();
    std::thread::sleep(Duration::from_secs(10));
    let appended = if head() == before { "nothing" } else { "SOMETHING" };
    fs::remove_file(long.path("started")).unwrap();
    assert!(driver.wait().unwrap().success());
    table
        .remark(format!("A driver that waited 10 s for a leg of that flight appended {appended}."));
}

/// A flight of one leg, whose settings a person has changed this many times.
fn flight_with(events: usize) -> Scratch {
    let scratch = Scratch::new();
    let waits = "touch started; while [ -e started ]; do sleep 0.1; done";
    let dag = json!({"nodes": [{"id": "a", "description": "A", "run": waits}], "paths": [{"id": "p", "nodes": ["a"]}]});
    fs::write(scratch.path("dag.json"), dag.to_string()).unwrap();
    cost(&mut scratch.contrail("flight arm dag.json --path p"));
    let armed: Value =
        serde_json::from_slice(&scratch.contrail("log --json").output().unwrap().stdout).unwrap();
    let changed = json!({"stream": armed["stream"], "type": "settings_changed", "data": {"settings": armed["data"]["settings"]}});
    let mut batch = BufWriter::new(File::create(scratch.path("batch.jsonl")).unwrap());
    (1..events)
        .try_for_each(|_| writeln!(batch, "{changed}"))
        .and_then(|()| batch.flush())
        .unwrap();
    cost(
        scratch.contrail("append --batch").stdin(File::open(scratch.path("batch.jsonl")).unwrap()),
    );
    scratch
}
