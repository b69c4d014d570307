//! `inbox` among many finished flights, against among none. One gate waits in both.

use std::fs;

use crate::measure::{Scratch, cost, cost_of_exit, interleave, size};
use crate::table::Table;

const GATE: &str = r#"{
    "nodes": [{"id": "a", "description": "A", "gate": {
        "reversibility": "expensive", "what_youll_know": "Enough", "decision_criteria": "Any",
        "options": [
            {"label": "stop", "summary": "End it", "leads_to": "ABANDON"},
            {"label": "drop", "summary": "End it too", "leads_to": "ABANDON"}
        ]
    }}],
    "paths": [{"id": "gate", "nodes": ["a"]}]
}"#;

pub fn run(table: &mut Table) {
    let finished = size(1_000);
    let [many, none] = [finished, 0].map(journal_with);
    let costs =
        interleave(201, || cost(&mut many.contrail("inbox")), || cost(&mut none.contrail("inbox")));
    table.row(&format!("`inbox` with {finished} finished flights"), "none", costs, 1.5);
}

fn journal_with(finished: usize) -> Scratch {
    let scratch = Scratch::new();
    let graph = |path| {
        format!(
            r#"{{"nodes": [{{"id": "a", "description": "A", "run": "true"}}], "paths": [{{"id": "{path}", "nodes": ["a"]}}]}}"#
        )
    };
    for n in 0..finished {
        fs::write(scratch.path("done.json"), graph(format!("p{n}"))).unwrap();
        cost(&mut scratch.contrail(&format!("flight run done.json --path p{n}")));
    }
    fs::write(scratch.path("gate.json"), GATE).unwrap();
    cost_of_exit(&mut scratch.contrail("flight run gate.json --path gate"), 10);
    scratch
}
