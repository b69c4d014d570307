//! Durable appends and a full read, against SQLite doing the same with the same promise.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::Command;
use std::time::Instant;

use crate::measure::{Cost, Scratch, cost, interleave, size};
use crate::table::{Bytes, Table};

const DATA: &str = r#"{"node": "parse", "attempt": 1, "what_proved": "No line is rejected"}"#;
/// Well within the limit of one batch.
const BATCH_EVENTS: usize = 100_000;
const WRITERS: usize = 32;
const APPENDS: usize = 50;

pub fn run(table: &mut Table) {
    let Some(sqlite3) = table.peer("sqlite3", "append") else { return };
    for events in [size(1_000), size(1_000_000)] {
        let scratch = Scratch::new();
        let sql = |script: &str| cost(scratch.program(&sqlite3).args(["-bail", "peer.db", script]));
        fill_journal(&scratch, events);
        sql(&format!(
            "PRAGMA journal_mode = WAL;
            CREATE TABLE events (seq INTEGER PRIMARY KEY, stream, version, type, at, data, UNIQUE (stream, version));
            WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {events})
            INSERT INTO events SELECT i, 'note/bench', i, 'noted', datetime(), '{DATA}' FROM n"
        ));
        let append = format!("append note/bench noted --data '{DATA}'");
        let insert = format!(
            "PRAGMA synchronous = FULL;
            INSERT INTO events SELECT NULL, 'note/bench', max(version) + 1, 'noted', datetime(), '{DATA}'
            FROM events WHERE stream = 'note/bench'"
        );
        let costs = interleave(101, || cost(&mut scratch.contrail(&append)), || sql(&insert));
        table.row(&format!("One append at {events} events"), "sqlite3", costs, 1.25);

        if events == size(1_000) {
            let theirs = || {
                crowd(|| {
                    let mut it = scratch.program(&sqlite3);
                    it.args(["-bail", "-cmd", ".timeout 60000", "peer.db", &insert]);
                    it
                })
            };
            let costs = interleave(5, || crowd(|| scratch.contrail(&append)), theirs);
            table.row(
                &format!("{WRITERS} processes, {} appends each", size(APPENDS)),
                "sqlite3",
                costs,
                1.7,
            );
        } else {
            let read = "SELECT count(json_extract(data, '$.node')) FROM events";
            let costs = interleave(7, || cost(&mut scratch.contrail("verify")), || sql(read));
            table.row(&format!("`verify` of {events} events"), "sqlite3", costs, 2.4);
            table.row(
                "The same, memory",
                "the bound",
                [costs[0].peak_bytes, 64_000_000].map(Bytes),
                1.0,
            );
        }
    }
}

/// The time until every writer has run all of its commands, none of which may fail.
fn crowd(command: impl Fn() -> Command + Sync) -> Cost {
    let started = Instant::now();
    let write = || (0..size(APPENDS)).map(|_| cost(&mut command()).peak_bytes).max().unwrap();
    let peak_bytes = std::thread::scope(|scope| {
        let writers: Vec<_> = (0..WRITERS).map(|_| scope.spawn(write)).collect();
        writers.into_iter().map(|writer| writer.join().unwrap()).max().unwrap()
    });
    Cost { time: started.elapsed(), peak_bytes }
}

fn fill_journal(scratch: &Scratch, events: usize) {
    let file = scratch.path("batch.jsonl");
    for done in (0..events).step_by(BATCH_EVENTS) {
        let mut batch = BufWriter::new(File::create(&file).unwrap());
        for _ in done..events.min(done + BATCH_EVENTS) {
            writeln!(batch, r#"{{"stream": "note/bench", "type": "noted", "data": {DATA}}}"#)
                .unwrap();
        }
        batch.flush().unwrap();
        cost(scratch.contrail("append --batch").stdin(File::open(&file).unwrap()));
    }
}
