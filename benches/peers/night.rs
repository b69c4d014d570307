//! How long a night takes beside the least that it could, and what a leg's folders cost.

use std::fs;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::measure::{Cost, Scratch, cost, cost_of_exit, interleave, size};
use crate::table::Table;

/// A leg sleeps 2 s in `setup`, 4 s in its work and 3 s in its check.
const LEG: Duration = Duration::from_secs(9);
const COMMIT: &str = "git add -A && git -c maintenance.auto=false -c gc.auto=0 -c user.name=bench -c user.email=bench@localhost commit -q --allow-empty -m Start";

pub fn run(table: &mut Table) {
    let floor = |legs: u32| Cost { time: LEG * legs, peak_bytes: 0 };
    let eight = |red, flags| sleep_through(8, &[], red, flags);
    let work = "8 independent legs, `--jobs 8`";
    table.row(work, "the floor", [eight(None, "--jobs 8"), floor(1)], None);
    let wide = "--jobs 8 --land-jobs 8";
    table.row("The same, `--land-jobs 8`", "the floor", [eight(None, wide), floor(1)], 1.5);
    table.row(
        "The same, the first to finish red",
        "the floor",
        [eight(Some(0), wide), floor(1)],
        2.2,
    );

    for seed in 0..2 {
        let (legs, mut rng) = (size(100), fastrand::Rng::with_seed(seed));
        let (mut edges, mut chains) = (Vec::new(), vec![1; legs]);
        for to in 1..legs {
            for from in Vec::from_iter((0..rng.u8(..3)).map(|_| rng.usize(..to))) {
                edges.push((from, to));
                chains[to] = chains[to].max(chains[from] + 1);
            }
        }
        let night = sleep_through(legs, &edges, None, "--jobs 100 --land-jobs 100");
        let work = format!("{legs} such legs, in random graph {seed}");
        table.row(
            &work,
            "the critical path",
            [night, floor(chains.into_iter().max().unwrap())],
            1.3,
        );
    }
}

/// The `red` leg is a little quicker than the rest, so that all of them are checked on top of it.
fn sleep_through(legs: usize, edges: &[(usize, usize)], red: Option<usize>, flags: &str) -> Cost {
    let scratch = repository("true");
    let work = |leg| {
        if red == Some(leg) {
            "sleep 3.8; touch red".into()
        } else {
            format!("sleep 4; touch n{leg}")
        }
    };
    plan(
        &scratch,
        legs,
        edges,
        work,
        json!({"setup": "sleep 2", "check": "sleep 3; ! test -e red"}),
    );
    let mut run = scratch.contrail(&format!("flight run dag.json --path p --no-preflight {flags}"));
    cost_of_exit(&mut run, if red.is_some() { 11 } else { 0 })
}

pub fn folders(table: &mut Table) {
    let (files, legs) = (size(30_000), 12);
    let fill = format!(
        "seq {files} | while read n; do d=d$((n % 300)); [ -d $d ] || mkdir $d; echo $n > $d/f$n; done"
    );
    let scratch = repository(&fill);
    plan(
        &scratch,
        legs,
        &chain(legs),
        |leg| format!("echo {leg} >> d1/f1"),
        json!({"check": "test -s d1/f1"}),
    );
    let fly = || {
        let whole =
            cost(&mut scratch.contrail("flight run dag.json --path p --no-preflight --new"));
        Cost { time: whole.time / legs as u32, ..whole }
    };
    let worktree = "git worktree add -q --detach .ai/tree && git worktree remove --force .ai/tree";
    let costs = interleave(3, fly, || cost(scratch.program("sh").args(["-c", worktree])));
    table.row(
        &format!("A leg of a chain of {legs}, among {files} files"),
        "`git worktree add` and `remove`",
        costs,
        0.5,
    );

    match std::env::var_os("CONTRAIL_BENCH_PROJECT") {
        Some(project) => build_twice(table, project.as_ref()),
        None => table.remark(
            "Skipped the warm build: set CONTRAIL_BENCH_PROJECT to a Rust library's repository."
                .into(),
        ),
    }
}

/// Each leg changes the library. The commands note how long they take.
fn build_twice(table: &mut Table, project: &Path) {
    let scratch = Scratch::new();
    cost(scratch.program("sh").args(["-c", r#"git init -q && git pull -q "$0""#]).arg(project));
    let timed = |command: &str| {
        format!(
            r#"s=$(date +%s%N); {command} && echo $(($(date +%s%N) - s)) >> "$HOME/$CONTRAIL_NODE.nanos""#
        )
    };
    let (setup, check) = (timed("cargo build -q"), timed("cargo test -q --lib"));
    let top =
        json!({"setup": setup, "check": check, "cache": ["target/"], "setup_inputs": ["Cargo.*"]});
    plan(&scratch, 2, &chain(2), |leg| format!("echo '// {leg}' >> src/lib.rs"), top);
    let home = std::env::home_dir().unwrap();
    let toolchain = [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")]
        .map(|(name, usual)| (name, std::env::var_os(name).unwrap_or(home.join(usual).into())));
    let with_cargo = |mut command: std::process::Command| {
        cost(command.envs(toolchain.clone()).env("PATH", std::env::var_os("PATH").unwrap()))
    };
    with_cargo(scratch.contrail("flight run dag.json --path p --no-preflight"));
    let mut cold = scratch.program("sh");
    cold.args(["-c", &format!("{setup} && {check}")]).env("CONTRAIL_NODE", "cold");
    with_cargo(cold);
    let took = |node: &str| {
        let nanos = fs::read_to_string(scratch.path(&format!("{node}.nanos"))).unwrap();
        Cost {
            time: nanos.lines().map(|it| Duration::from_nanos(it.parse().unwrap())).sum(),
            peak_bytes: 0,
        }
    };
    table.row(
        "A Rust project's second leg, `setup` and check",
        "the same, cold",
        [took("n1"), took("cold")],
        0.25,
    );
}

fn repository(fill: &str) -> Scratch {
    let scratch = Scratch::new();
    // git reads every file again that is no older than its index, which in a real checkout few are.
    let script = format!(
        "git init -q && printf '.ai/\\njournal/\\ndag.json\\n' > .gitignore && {fill} && sleep 1 && {COMMIT} && git gc -q"
    );
    cost(scratch.program("sh").args(["-c", &script]));
    scratch
}

fn chain(legs: usize) -> Vec<(usize, usize)> {
    (1..legs).map(|leg| (leg - 1, leg)).collect()
}

/// Writes `dag.json`, from its top-level keys and each leg's command.
fn plan(
    scratch: &Scratch,
    legs: usize,
    edges: &[(usize, usize)],
    work: impl Fn(usize) -> String,
    mut dag: Value,
) {
    let id = |leg| format!("n{leg}");
    let node =
        |leg| json!({"id": id(leg), "description": "A leg", "mutating": true, "run": work(leg)});
    let edges = Vec::from_iter(edges.iter().map(|(from, to)| [id(*from), id(*to)]));
    dag["nodes"] = (0..legs).map(node).collect();
    dag["paths"] = json!([{"id": "p", "nodes": Vec::from_iter((0..legs).map(id)), "edges": edges}]);
    fs::write(scratch.path("dag.json"), dag.to_string()).unwrap();
}
