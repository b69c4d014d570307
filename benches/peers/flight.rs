//! The driver's cost for each leg: against make, and against itself at ten times the size.

use std::fs;
use std::path::Path;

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
        table.row(&work, &format!("make -j{WIDTH}"), costs, 1.5);
    }

    let [mut large, mut small] = [0, 0];
    let keeping = |legs, stored: &mut u64| {
        let (cost, bytes) = fly(legs);
        *stored = bytes;
        cost
    };
    let costs = interleave(3, || keeping(many, &mut large), || keeping(few, &mut small));
    let peer = format!("{few} legs");
    table.row(&format!("{many} legs, time"), &peer, costs, 11.0);
    table.row(&format!("{many} legs, bytes stored"), &peer, [large, small].map(Bytes), 11.0);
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
