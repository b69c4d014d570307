//! Chromium opens the review of 500 changed files, against the flight's own page.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::measure::{Scratch, cost, interleave, size};
use crate::table::Table;

pub fn run(table: &mut Table) {
    let Some(chromium) = table.peer("chromium", "the review") else { return };
    let (scratch, files) = (Scratch::new(), size(500));
    let write =
        format!("for n in $(seq {files}); do seq -f \"let line_%g = file_$n();\" 40 > $n.rs; done");
    let graph = json!({
        "nodes": [{"id": "a", "description": "A", "run": write, "mutating": true}],
        "paths": [{"id": "p", "nodes": ["a"]}],
    });
    fs::write(scratch.path("dag.json"), graph.to_string()).unwrap();
    fs::write(scratch.path(".gitconfig"), "[user]\nname = Tester\nemail = tester@localhost\n")
        .unwrap();
    cost(scratch.program("git").args(["commit", "--quiet", "--allow-empty", "--message=Base"]));
    cost(&mut scratch.contrail("flight run dag.json --path p"));
    let status = scratch.contrail("flight status p --json").output().unwrap().stdout;
    let status: Value = serde_json::from_slice(&status).unwrap();
    let flight = status["stream"].as_str().unwrap().replace("flight/", "flights/");

    let mut server = scratch.contrail("serve --port 0");
    let mut server = server.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    // A screenshot is taken once the page has been loaded, laid out and painted.
    let open = |path: &str| {
        let mut browser = scratch.program(&chromium);
        browser.args([
            "--headless",
            "--disable-gpu",
            "--disable-background-networking",
            "--screenshot",
        ]);
        browser.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        browser.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        cost(browser.arg(url.replace("/?", &format!("/{path}?"))))
    };
    let costs = interleave(size(9), || open(&format!("{flight}/review")), || open("flights"));
    server.kill().and_then(|()| server.wait()).unwrap();
    let more = costs[0].time.saturating_sub(costs[1].time);
    table.row(
        &format!("Chromium starts and shows a review of {files} files"),
        "a list of one flight",
        costs,
        None,
    );
    table.remark(format!("The review took {more:.2?} more than the list. The target is 1 s."));
}
