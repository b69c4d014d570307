//! `flight import` of a large plan in each format, against `flight validate` of the graph that it gives.

use std::fs;

use serde_json::json;

use crate::measure::{Scratch, cost, interleave, size};
use crate::table::Table;

const TEXT: &str = "Add the handler in `src/api/routes.rs`, with a test of each of its errors";

pub fn run(table: &mut Table) {
    let tasks = size(10_000);
    let each = |task: &dyn Fn(usize) -> String, between| {
        (1..=tasks).map(task).collect::<Vec<_>>().join(between)
    };
    let grouped = |heading: &dyn Fn(usize) -> String, id: &dyn Fn(usize) -> String| {
        let heading = |n: usize| if n % 10 == 1 { heading(n / 10 + 1) } else { String::new() };
        each(&|n| format!("{}- [ ] {} {TEXT}", heading(n), id(n)), "\n")
    };
    let task = |n: usize| {
        let after = Vec::from_iter(n.saturating_sub(3).max(1)..n);
        json!({"id": n, "title": TEXT, "details": TEXT, "status": "pending", "dependencies": after})
    };
    let issue = |n: usize| {
        let after = json!([{"issue_id": n, "depends_on_id": n / 2, "type": "blocks"}]);
        json!({"id": n, "title": TEXT, "description": TEXT, "status": "open", "dependencies": after})
    };
    let story = |n: usize| json!({"id": n, "title": TEXT, "acceptanceCriteria": [TEXT], "priority": n, "passes": false});
    let plans = [
        ("Task Master", format!(r#"{{"tasks": [{}]}}"#, each(&|n| task(n).to_string(), ","))),
        ("spec-kit", grouped(&|n| format!("\n## Phase {n}: Part\n\n"), &|n| format!("T{n:05}"))),
        ("Kiro", each(&|n| format!("- [ ] {n}. {TEXT}\n  - {TEXT}"), "\n")),
        (
            "OpenSpec",
            grouped(&|n| format!("\n## {n}. Part\n\n"), &|n| format!("{}.{n}", n.div_ceil(10))),
        ),
        ("a checklist", each(&|n| format!("- [ ] {TEXT} {n}"), "\n")),
        (
            "steps in prose",
            each(&|n| format!("## Step {n}: Part {n}\n{TEXT}\n### Done when\n{TEXT}"), "\n"),
        ),
        ("beads", each(&|n| issue(n).to_string(), "\n")),
        ("Ralph", format!(r#"{{"userStories": [{}]}}"#, each(&|n| story(n).to_string(), ","))),
    ];
    for (format, plan) in plans {
        let scratch = Scratch::new();
        fs::write(scratch.path("plan"), plan).unwrap();
        let import = || cost(&mut scratch.contrail("flight import plan -o dag.json --force"));
        let costs =
            interleave(7, import, || cost(&mut scratch.contrail("flight validate dag.json")));
        table.row(&format!("`import` of {tasks} tasks from {format}"), "`validate`", costs, None);
    }
}
