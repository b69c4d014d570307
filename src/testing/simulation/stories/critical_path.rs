//! A hundred legs of set lengths, with no fault and slots enough. Only the schedule decides how long they take.

use std::path::Path;

use fastrand::Rng;
use serde_json::json;

use super::night::Night;
use super::{Story, World};
use crate::Event;
use crate::flight::state::settings::Settings;

const LEGS: usize = 100;
const SETUP_MILLIS: i64 = 2000;
const WORK_MILLIS: i64 = 4000;
const CHECK_MILLIS: i64 = 3000;

pub fn cast(world: &World, root: &Path, rng: &mut Rng) -> Vec<Box<dyn Story>> {
    world.host().faults.stop();
    world.host().programs.step_millis = Some(|step| match step.rsplit('@').next() {
        Some("setup") => SETUP_MILLIS,
        Some("check") => CHECK_MILLIS,
        _ => WORK_MILLIS,
    });
    let ids: Vec<String> = (0..LEGS).map(|leg| format!("n{leg}")).collect();
    let (mut edges, mut chains) = (Vec::new(), [1; LEGS]);
    for to in 1..LEGS {
        for from in Vec::from_iter((0..rng.u8(..3)).map(|_| rng.usize(..to))) {
            edges.push([&ids[from], &ids[to]]);
            chains[to] = chains[to].max(chains[from] + 1);
        }
    }
    let leg = |id| json!({"id": id, "description": "A leg", "mutating": true, "run": "work"});
    let (nodes, path) = (ids.iter().map(leg), json!({"id": "main", "nodes": ids, "edges": edges}));
    let dag = json!({"setup": "setup", "check": "check", "nodes": Vec::from_iter(nodes), "paths": [path]});
    let slots = Some(LEGS as u32);
    let settings = Settings { jobs: slots, land_jobs: slots, ..Settings::default() };

    let floor = chains.into_iter().max().unwrap() * (SETUP_MILLIS + WORK_MILLIS + CHECK_MILLIS);
    let check = move |_: &[Event], world: &World| {
        let took = world.host().elapsed_millis;
        let ratio = took as f64 / floor as f64;
        eprintln!("{took} ms, and the critical path is {floor} ms: {ratio:.2}");
        assert!((1.0..1.3).contains(&ratio), "the night is too long");
    };
    vec![Night::new(root, &dag, settings, check)]
}
