//! One durable append, against SQLite doing the same with the same promise.

use std::fs::File;
use std::io::{BufWriter, Write};

use crate::measure::{Scratch, cost, interleave, size};
use crate::table::Table;

const DATA: &str = r#"{"node": "parse", "attempt": 1, "what_proved": "No line is rejected"}"#;
/// Well within the limit of one batch.
const BATCH_EVENTS: usize = 100_000;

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
    }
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
