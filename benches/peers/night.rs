//! How long a night takes beside the least that it could, and what a leg's folders cost.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::measure::{Cost, Scratch, cost, cost_of_exit, interleave, size};
use crate::table::Table;

/// The seconds that a leg sleeps in `setup`, in its work and in its check.
const SECS: [u64; 3] = [1, 8, 4];
/// It adds a module, and a test that fails without it. The leg `red` breaks the tests, a little sooner.
const WORKER: &str = r#"n=$CONTRAIL_NODE
    echo 'x = 1' > $n.py
    printf 'import unittest, %s\nclass T(unittest.TestCase):\n def test(self): assert %s.x\n' $n $n > tests/test_$n.py
    if [ -e red-$n ]; then echo 'x = 0' > $n.py; sleep 7.8; else sleep 8; fi"#;
const PORT_TEST: &str = r#"mkdir tests && touch tests/__init__.py && echo __pycache__ >> .gitignore && echo "import socket, time, unittest
class T(unittest.TestCase):
 def test(self):
  with socket.create_server(('127.0.0.1', 8471)): time.sleep(4)" > tests/test_port.py"#;
const COMMIT: &str = "git add -A && git -c maintenance.auto=false -c gc.auto=0 -c user.name=bench -c user.email=bench@localhost commit -q --allow-empty -m Start";

pub fn run(table: &mut Table) {
    let [setup, work, check] = SECS;
    let floor = |legs: u64| Cost {
        time: Duration::from_secs(setup + check + legs * (setup + work + check)),
        peak_bytes: 0,
    };
    let (one, four) = ("one preflight and one leg", "one preflight and four legs");
    let eight = |red, flags| sleep_through(8, &[], red, flags);
    table.row("8 independent legs, `--jobs 8`", one, [eight(false, "--jobs 8"), floor(1)], 1.3);

    table.row("The same, the first to finish red", one, [eight(true, "--jobs 8"), floor(1)], None);
    table.row(
        "A chain of 4 such legs",
        four,
        [sleep_through(4, &chain(4), false, ""), floor(4)],
        1.15,
    );
}

fn sleep_through(legs: usize, edges: &[(usize, usize)], has_red: bool, flags: &str) -> Cost {
    let scratch =
        repository(&format!("{PORT_TEST}{}", if has_red { " && touch red-n0" } else { "" }));
    plan(&scratch, legs, edges, json!({"setup": "sleep 1", "check": "python3 -m unittest"}));
    cost_of_exit(&mut fly(&scratch, WORKER, flags), if has_red { 11 } else { 0 })
}

/// Four legs whose check is `cargo test`, with the default settings and one check at a time.
pub fn busy(table: &mut Table) {
    let Some(project) = project(table, "the busy night") else { return };
    let worker = r##"n=$CONTRAIL_NODE; mkdir -p tests; echo $n > $n.txt
        echo "#[test] fn reads() { include_str!(\"../$n.txt\"); }" > tests/$n.rs"##;
    let night = |flags| {
        let scratch = clone_of(&project);
        plan(&scratch, 4, &[], json!({"check": "cargo test -q", "cache": ["target/"]}));
        with_cargo(fly(&scratch, worker, flags))
    };
    let costs = interleave(3, || night(""), || night("--land-jobs 1"));
    table.row("4 legs whose check is `cargo test`", "`--land-jobs 1`", costs, 1.05);
}

pub fn folders(table: &mut Table) {
    let (files, legs) = (size(30_000), 12);
    let fill = format!(
        "seq {files} | while read n; do d=d$((n % 300)); [ -d $d ] || mkdir $d; echo $n > $d/f$n; done"
    );
    let scratch = repository(&fill);
    plan(&scratch, legs, &chain(legs), json!({"check": "test -s d1/f1"}));
    let fly = || {
        let whole =
            cost(&mut fly(&scratch, "echo $CONTRAIL_NODE >> d1/f1", "--no-preflight --new"));
        Cost { time: whole.time / legs as u32, ..whole }
    };
    let worktree = "git worktree add -q --detach .ai/tree && git worktree remove --force .ai/tree";
    let costs = interleave(3, fly, || cost(scratch.program("sh").args(["-c", worktree])));
    table.row(
        &format!("A leg of a chain of {legs}, among {files} files"),
        "`git worktree add` and `remove`",
        costs,
        0.4,
    );
    project(table, "the warm build").iter().for_each(|project| build_twice(table, project));
}

fn project(table: &mut Table, work: &str) -> Option<PathBuf> {
    std::env::var_os("CONTRAIL_BENCH_PROJECT").map(PathBuf::from).or_else(|| {
        table.remark(format!(
            "Skipped {work}: set CONTRAIL_BENCH_PROJECT to a Rust library's repository."
        ));
        None
    })
}

fn clone_of(project: &Path) -> Scratch {
    let scratch = Scratch::new();
    cost(scratch.program("git").args(["pull", "--quiet"]).arg(project));
    scratch
}

fn with_cargo(mut command: Command) -> Cost {
    let home = std::env::home_dir().unwrap();
    let toolchain = [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")]
        .map(|(name, usual)| (name, std::env::var_os(name).unwrap_or(home.join(usual).into())));
    cost(command.envs(toolchain).env("PATH", std::env::var_os("PATH").unwrap()))
}

/// Each leg changes the library. The commands note how long they take.
fn build_twice(table: &mut Table, project: &Path) {
    let scratch = clone_of(project);
    let timed = |command: &str| {
        format!(
            r#"s=$(date +%s%N); {command} && echo $(($(date +%s%N) - s)) >> "$HOME/nanos/$CONTRAIL_NODE""#
        )
    };
    let (setup, check) = (timed("cargo build -q"), timed("cargo test -q --lib"));
    let top =
        json!({"setup": setup, "check": check, "cache": ["target/"], "setup_inputs": ["Cargo.*"]});
    plan(&scratch, 2, &chain(2), top);
    fs::create_dir(scratch.path("nanos")).unwrap();
    with_cargo(fly(
        &scratch,
        "echo // $CONTRAIL_NODE >> src/lib.rs",
        "--no-preflight --no-sandbox",
    ));
    let mut cold = scratch.program("sh");
    cold.args(["-c", &format!("{setup} && {check}")]).env("CONTRAIL_NODE", "cold");
    with_cargo(cold);
    let took = |node: &str| {
        let nanos = fs::read_to_string(scratch.path(&format!("nanos/{node}"))).unwrap();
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

/// The command that flies `dag.json`, confined and proved, with `script` as its worker.
fn fly(scratch: &Scratch, script: &str, flags: &str) -> Command {
    let report =
        r#"echo '{"done_condition_met": true, "what_proved": "Done"}' > "$CONTRAIL_REPORT""#;
    let mut command = scratch.contrail(&format!("flight run dag.json --path p {flags} --worker"));
    command.arg(format!("{script}\n{report}"));
    command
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

/// Writes `dag.json`, from its top-level keys.
fn plan(scratch: &Scratch, legs: usize, edges: &[(usize, usize)], mut dag: Value) {
    let id = |leg| format!("n{leg}");
    let node = |leg| json!({"id": id(leg), "description": "A leg", "mutating": true});
    let edges = Vec::from_iter(edges.iter().map(|(from, to)| [id(*from), id(*to)]));
    dag["nodes"] = (0..legs).map(node).collect();
    dag["paths"] = json!([{"id": "p", "nodes": Vec::from_iter((0..legs).map(id)), "edges": edges}]);
    fs::write(scratch.path("dag.json"), dag.to_string()).unwrap();
}
