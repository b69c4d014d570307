//! `flight logs` on a large log, which it masks by value and by shape, against `sed` with the values alone.

use std::fs;

use crate::measure::{Scratch, cost, interleave, size};
use crate::table::Table;

const LINE: &str =
    "2027-01-02T03:04:05Z INFO  app::server: GET /api/items?page=3 status=200 took=12ms";
const SECRETS: usize = 20;
const TARGET_MB_PER_SEC: f64 = 50.0;

pub fn run(table: &mut Table) {
    let (scratch, bytes) = (Scratch::new(), size(60_000_000));
    let value = |n: usize| format!("{:x}", (n as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let dotenv: String = (0..SECRETS).map(|n| format!("S{n}_TOKEN={}\n", value(n))).collect();
    let run = format!("yes '{LINE}' | head -c {bytes} | tee plain.log");
    let graph = serde_json::json!({
        "nodes": [{"id": "a", "description": "A", "run": run}],
        "paths": [{"id": "p", "nodes": ["a"]}],
    });
    fs::write(scratch.path(".env"), dotenv).unwrap();
    fs::write(scratch.path("dag.json"), graph.to_string()).unwrap();
    cost(&mut scratch.contrail("flight run dag.json --path p"));

    let script: String = (0..SECRETS).map(|n| format!("s/{}/*/g\n", value(n))).collect();
    let costs = interleave(
        5,
        || cost(&mut scratch.contrail("flight logs p a")),
        || cost(scratch.program("sed").args([&script, "plain.log"])),
    );
    let megabytes = bytes as f64 / 1e6;
    table.row(
        &format!("`flight logs` of {megabytes} MB, with {SECRETS} secrets"),
        "sed",
        costs,
        None,
    );
    let rate = megabytes / costs[0].time.as_secs_f64();
    let verdict = if rate >= TARGET_MB_PER_SEC { "met" } else { "MISSED" };
    table.remark(format!(
        "Masking ran at {rate:.0} MB/s. The target is {TARGET_MB_PER_SEC}: {verdict}."
    ));
}
