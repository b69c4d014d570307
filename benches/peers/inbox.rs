//! `inbox` among many finished flights, against among none. One gate waits in both.

use std::fs;

use crate::measure::{Scratch, cost, interleave, size};
use crate::table::Table;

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
    cost(&mut scratch.contrail("flight new"));
    let parked = scratch.contrail("flight run dag.json --path thin").output().unwrap();
    assert_eq!(parked.status.code(), Some(10));
    scratch
}
