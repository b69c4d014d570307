//! Ten minutes of outage, in which the driver is killed and the power fails.

use std::path::Path;

use fastrand::Rng;
use serde_json::json;

use super::night::Night;
use super::{Story, World, episodes, of_type};
use crate::Event;
use crate::flight::state::settings::Settings;
use crate::testing::simulation::faults::Fault;

const LEGS: [&str; 4] = ["first", "left", "right", "last"];

pub fn cast(world: &World, root: &Path, _: &mut Rng) -> Vec<Box<dyn Story>> {
    let host = &mut *world.host();
    host.faults.stop();
    host.programs.outage_millis = 300..600_300;
    host.planned = vec![(400_000, Fault::PowerCut), (100_000, Fault::Crash)];
    let nodes = LEGS.map(|id| json!({"id": id, "description": "A leg", "check": "check"}));
    let edges = [["first", "left"], ["first", "right"], ["left", "last"], ["right", "last"]];
    let dag = json!({"nodes": nodes, "paths": [{"id": "main", "edges": edges}]});
    let settings = Settings { worker: Some(episodes::worker()), ..Settings::default() };
    vec![Night::new(root, &dag, settings, check)]
}

fn check(events: &[Event], world: &World) {
    let host = world.host();
    assert!(host.planned.is_empty() && host.killed.len() == 2 && host.elapsed_millis > 600_000);
    let count = |event_type| of_type(events, event_type).count();
    assert_eq!([count("attempt_started"), count("leg_done")], [LEGS.len(); 2]);
    assert!((4..16).contains(&count("attempt_deferred")), "it has not backed off");
}
