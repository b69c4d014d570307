//! Sleeping legs on one, two and four workers of a real Temporal server, and what a leg costs there.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::json;

use crate::measure::{Cost, Scratch, cost, size};
use crate::port::ReservedPort;
use crate::table::Table;

const SLEEP_SECS: u32 = 2;

/// A process that ends with its measurement.
struct Owned(Child);

impl Owned {
    fn start(command: &mut Command) -> Self {
        Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

pub fn run(table: &mut Table) {
    let Some(temporal) = table.peer("temporal", "the pool") else { return };
    let (scratch, legs) = (Scratch::new(), size(24));
    let reserved = ReservedPort::new();
    let port = reserved.number.to_string();
    let address = format!("127.0.0.1:{port}");
    let serve =
        ["server", "start-dev", "--headless", "--ip", "127.0.0.1", "-f", "db", "--port", &port];
    let _server = Owned::start(scratch.program(&temporal).args(serve));
    let list = ["workflow", "list", "--address", &address];
    let is_up = || scratch.program(&temporal).args(list).output().unwrap().status.success();
    assert!((0..600).any(|_| is_up()), "the server did not start");

    let [one, two, four] = [1, 2, 4].map(|workers| fly(&address, workers, legs));
    let work = |workers| format!("{legs} legs of {SLEEP_SECS} s on {workers} workers");
    table.row(&work(2), "1 worker", [two, one], None);
    table.row(&work(4), "1 worker", [four, one], 1.0 / 3.2);
    let overhead = (one.time / legs as u32).saturating_sub(Duration::from_secs(SLEEP_SECS.into()));
    table.remark(format!("On one worker, a leg takes {overhead:.0?} more than it sleeps."));
}

/// The cost of a flight whose legs each sleep, write a file, and land.
fn fly(address: &str, workers: usize, legs: usize) -> Cost {
    let (driver, pool) = (Scratch::new(), format!("--temporal {address} --queue of-{workers}"));
    let homes: Vec<Scratch> = (0..workers).map(|_| Scratch::new()).collect();
    let _workers: Vec<Owned> = homes
        .iter()
        .map(|home| Owned::start(&mut home.contrail(&format!("worker {pool}"))))
        .collect();
    let repositories = "git init -q && git init -q --bare remote.git &&
        git -c user.name=bench -c user.email=bench@localhost commit -q --allow-empty -m Start";
    cost(driver.program("sh").args(["-c", repositories]));
    let ids: Vec<String> = (0..legs).map(|leg| format!("n{leg}")).collect();
    let node = |id| json!({"id": id, "description": id, "mutating": true, "run": format!("sleep {SLEEP_SECS}; echo > {id}")});
    let dag = json!({"nodes": Vec::from_iter(ids.iter().map(node)), "paths": [{"id": "p", "nodes": ids}]});
    fs::write(driver.path("dag.json"), dag.to_string()).unwrap();
    // With fewer, a worker would wait while the driver fetches its last leg and sends the next.
    let jobs = 2 * workers;
    let run = format!("flight run dag.json --path p --jobs {jobs} {pool} --remote remote.git");
    cost(&mut driver.contrail(&run))
}
