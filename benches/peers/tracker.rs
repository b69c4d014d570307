//! The tracker's hooks against a program that does nothing, and its commands against their own past.

use std::fs::{self, File};
use std::io::{BufWriter, Write};

use serde_json::{Value, json};

use crate::measure::{Scratch, cost, interleave, size};
use crate::table::Table;

const OPEN_ENTRIES: usize = 20;

pub fn run(table: &mut Table) {
    let scratch = tracker_with(100);
    let payload = scratch.path("payload.json");
    fs::write(&payload, json!({"session_id": "s0", "cwd": scratch.path("")}).to_string()).unwrap();
    let hook = |event: &str| {
        let mut hook = scratch.contrail(&format!("inflight hook {event} --harness claude-code"));
        cost(hook.stdin(File::open(&payload).unwrap()))
    };
    // This makes the repository known. A hook exits 0 even if it fails, so look at what it left.
    hook("post-tool");
    let heartbeat = scratch.path(".agent-inflight/inflight-state/sessions/s0.json");
    let heartbeat: Value = serde_json::from_reader(File::open(heartbeat).unwrap()).unwrap();
    assert_eq!(heartbeat["repos"].as_object().unwrap().len(), 1);
    for event in ["pre-tool", "post-tool"] {
        let costs = interleave(301, || hook(event), || cost(&mut scratch.program("/bin/true")));
        table.row(&format!("A {event} hook in a known repository"), "true", costs, 3.0);
    }

    let events = size(100_000);
    let long = tracker_with(events);
    for (name, command) in [("brief", "inflight brief"), ("add", "inflight add 'one more'")] {
        let [ours, theirs] = [&long, &scratch].map(|it| move || cost(&mut it.contrail(command)));
        let work = format!("`inflight {name}` after {events} events");
        table.row(&work, "after 100", interleave(41, ours, theirs), 1.5);
    }
}

/// A tracker with the usual open entries, to which this many things have happened.
fn tracker_with(events: usize) -> Scratch {
    let scratch = Scratch::new();
    for n in 0..OPEN_ENTRIES {
        cost(
            &mut scratch
                .contrail(&format!("inflight add 'service {n}: not pushed' --session s{n}")),
        );
    }
    let log = scratch.contrail("log --json").output().unwrap().stdout;
    let added: Value =
        serde_json::Deserializer::from_slice(&log).into_iter().flatten().last().unwrap();
    let waiting = |n: usize| {
        let data = json!({"entry": added["data"]["entry"], "on": format!("build {n:06}")});
        format!("{}\n", json!({"stream": added["stream"], "type": "entry_waiting", "data": data}))
    };
    let mut batch = BufWriter::new(File::create(scratch.path("batch.jsonl")).unwrap());
    (OPEN_ENTRIES..events).try_for_each(|n| batch.write_all(waiting(n).as_bytes())).unwrap();
    batch.flush().unwrap();
    cost(
        scratch.contrail("append --batch").stdin(File::open(scratch.path("batch.jsonl")).unwrap()),
    );
    scratch
}
