//! `flight logs` as steps, on an agent's log of 500 MB, against the same on a hundredth of it.

use std::fs;

use serde_json::json;

use crate::measure::{Scratch, cost, interleave, size};
use crate::table::{Bytes, Table};

pub fn run(table: &mut Table) {
    let bytes = size(500_000_000);
    let [large, small] = [bytes, bytes / 100].map(flight_that_printed);
    let both = |rounds, flags: &str| {
        let logs = |it: &Scratch| cost(&mut it.contrail(&format!("flight logs p a {flags}")));
        interleave(rounds, || logs(&large), || logs(&small))
    };
    let (log, peer) = (format!("a log of {}", Bytes(bytes as u64)), "a hundredth of it");
    table.row(&format!("The last 50 steps of {log}"), peer, both(51, "-n 50"), 1.5);
    let whole = both(3, "--steps");
    table.row(&format!("All the steps of {log}"), peer, whole, None);
    table.row("The same, peak memory", peer, whole.map(|it| Bytes(it.peak_bytes)), 1.5);
}

/// Claude Code reads a file of 20 kB again and again, and prints it twice each time.
fn flight_that_printed(bytes: usize) -> Scratch {
    let (scratch, file) = (Scratch::new(), "    let answer = ask(\"a question\");\n".repeat(550));
    let call =
        json!({"type": "tool_use", "id": "1", "name": "Read", "input": {"file_path": "a.rs"}});
    let result = json!({"type": "tool_result", "tool_use_id": "1", "content": file});
    let turn = format!(
        "{}\n{}",
        json!({"type": "assistant", "message": {"content": [call]}}),
        json!({"type": "user", "message": {"content": [result]}, "tool_use_result": {"content": file}}),
    );
    // Straight into the log, since one command's output would be cut at its cap.
    let (lines, log) =
        (bytes.div_ceil(turn.len()) * 2, "$(echo $CONTRAIL_HOME/flights/*/logs/a.1.log)");
    let run = format!(r#"yes "$(cat turn)" | head -n {lines} >> "{log}""#);
    let graph = json!({
        "nodes": [{"id": "a", "description": "A", "run": run}],
        "paths": [{"id": "p", "nodes": ["a"]}],
    });
    fs::write(scratch.path("turn"), turn).unwrap();
    fs::write(scratch.path("dag.json"), graph.to_string()).unwrap();
    cost(&mut scratch.contrail("flight run dag.json --path p"));
    assert!(crate::measure::bytes(&scratch.path("journal/flights")) >= bytes as u64);
    scratch
}
