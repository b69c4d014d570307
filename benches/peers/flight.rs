//! The driver's cost for each leg: against make and LangGraph, and against itself at ten times the size.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::measure::{Cost, Scratch, bytes, cost, interleave, size};
use crate::table::{Bytes, Table};

const WIDTH: usize = 10;
/// make skips the shell for a plain command such as `true`. Only a shell can run this one.
const COMMAND: &str = "exit 0";

pub fn run(table: &mut Table) {
    let (few, many) = (size(1_000), size(1_000) * 10);
    let work = format!("{few} trivial legs, {WIDTH} wide");
    if let Some(make) = table.peer("make", &work) {
        let costs = interleave(7, || fly(few).0, || build(&make, few));
        table.row(&work, &format!("make -j{WIDTH}"), costs, 2.0);
    }

    if let Some(python) = python_with_langgraph(table) {
        let [mut ours, mut theirs] = [0, 0];
        let costs = interleave(
            5,
            || keeping(fly(few), &mut ours),
            || keeping(checkpoint(&python, few), &mut theirs),
        );
        table.row(&work, "LangGraph", costs, 0.5);
        table.row("The same, bytes stored", "LangGraph", [ours, theirs].map(Bytes), 0.2);
        table.row("The same, memory", "LangGraph", costs.map(|it| Bytes(it.peak_bytes)), 1.0 / 3.0);
    }

    let [mut large, mut small] = [0, 0];
    let costs = interleave(3, || keeping(fly(many), &mut large), || keeping(fly(few), &mut small));
    let peer = format!("{few} legs");
    table.row(&format!("{many} legs, time"), &peer, costs, 11.0);
    table.row(&format!("{many} legs, bytes stored"), &peer, [large, small].map(Bytes), 11.0);
}

fn keeping((cost, bytes): (Cost, u64), stored: &mut u64) -> Cost {
    *stored = bytes;
    cost
}

/// Each leg waits for the one in its place in the layer above.
fn edges(legs: usize) -> impl Iterator<Item = (usize, usize)> {
    (WIDTH..legs).map(|leg| (leg - WIDTH, leg))
}

fn each<T>(items: impl Iterator<Item = T>, between: &str, text: impl Fn(T) -> String) -> String {
    items.map(text).collect::<Vec<_>>().join(between)
}

/// The cost of a new flight, and the bytes that it leaves in the journal's home and the workspace.
fn fly(legs: usize) -> (Cost, u64) {
    let scratch = Scratch::new();
    let nodes = each(0..legs, ",", |leg| {
        format!(r#"{{"id": "n{leg}", "description": "Leg {leg}", "run": "{COMMAND}"}}"#)
    });
    let ids = each(0..legs, ",", |leg| format!(r#""n{leg}""#));
    let edges = each(edges(legs), ",", |(from, to)| format!(r#"["n{from}", "n{to}"]"#));
    let dag = format!(
        r#"{{"nodes": [{nodes}], "paths": [{{"id": "p", "nodes": [{ids}], "edges": [{edges}]}}]}}"#
    );
    fs::write(scratch.path("dag.json"), dag).unwrap();
    let run = format!("flight run dag.json --path p --jobs {WIDTH} --max-waves {legs}");
    let cost = cost(&mut scratch.contrail(&run));
    (cost, bytes(&scratch.path("journal")) + bytes(&scratch.path(".ai")))
}

fn build(make: &Path, legs: usize) -> Cost {
    let scratch = Scratch::new();
    let all = each(0..legs, " ", |leg| format!("n{leg}"));
    let edges = each(edges(legs), "\n", |(from, to)| format!("n{to}: n{from}"));
    let makefile = format!(".PHONY: all {all}\nall: {all}\n{all}:\n\t{COMMAND}\n{edges}\n");
    fs::write(scratch.path("Makefile"), makefile).unwrap();
    cost(scratch.program(make).args(["-s", &format!("-j{WIDTH}")]))
}

/// The Python on the path, if it has the peer.
fn python_with_langgraph(table: &mut Table) -> Option<PathBuf> {
    let python = table.peer("python3", "LangGraph")?;
    let import = Command::new(&python).args(["-c", "import langgraph.checkpoint.sqlite"]).output();
    if !import.unwrap().status.success() {
        table.remark(
            "Skipped LangGraph: `pip install langgraph langgraph-checkpoint-sqlite`.".into(),
        );
        return None;
    }
    Some(python)
}

fn checkpoint(python: &Path, legs: usize) -> (Cost, u64) {
    let (scratch, script) = (Scratch::new(), include_str!("langgraph_flight.py"));
    let cost = cost(scratch.program(python).args([
        "-c",
        script,
        &legs.to_string(),
        &WIDTH.to_string(),
        COMMAND,
    ]));
    (cost, bytes(&scratch.path("")))
}
