//! One set night with no person: ten minutes of outage, in which the driver is killed and the power fails.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use serde_json::json;

use super::{Story, Turn, World, episodes, of_type};
use crate::flight::live::{ArmRequest, Armed, Endpoints, Flights};
use crate::flight::settings::Settings;
use crate::flight::{Flight, Status, graph};
use crate::testing::simulation::faults::Fault;
use crate::{Event, Result};

const LEGS: [&str; 4] = ["first", "left", "right", "last"];

struct Night(PathBuf);

pub fn cast(world: &World, root: &Path, _: &mut Rng) -> Vec<Box<dyn Story>> {
    let host = &mut *world.host();
    host.faults.stop();
    host.programs.outage_millis = 300..600_300;
    host.planned = vec![(400_000, Fault::PowerCut), (100_000, Fault::Crash)];
    fs::create_dir_all(root.join("project/.git")).unwrap();
    vec![Box::new(Night(root.join("project")))]
}

impl Story for Night {
    fn go_on(&mut self, Turn { journal, .. }: Turn<'_>) -> Result<bool> {
        let nodes = LEGS.map(|id| json!({"id": id, "description": "A leg", "check": "check"}));
        let edges = [["first", "left"], ["first", "right"], ["left", "last"], ["right", "last"]];
        let dag = json!({"nodes": nodes, "paths": [{"id": "main", "edges": edges}]});
        let graph = Arc::new(graph::read(&dag.to_string())?.0);
        let settings = Settings { worker: Some(episodes::worker()), ..Settings::default() };
        let request = ArmRequest {
            graph,
            path: "main".into(),
            settings: settings.clone(),
            new: false,
            conducted: false,
            preflight: None,
        };
        let flights = Flights { journal, workspace: self.0.clone() };
        let (Armed::New(mut handle) | Armed::Existing(mut handle)) = flights.arm(request)? else {
            unreachable!("the graph is small");
        };
        handle.fly(settings, &Endpoints::default(), &mut ())?;
        assert_eq!(handle.flight().status(), Status::Complete, "it has stopped for a person");
        Ok(true)
    }

    fn waits(&self) -> bool {
        true
    }

    fn files(&self) -> Option<(&'static str, PathBuf)> {
        Some(("flight", self.0.join(Flight::folder(&"main".into()))))
    }

    fn check(&self, events: &[Event], world: &World) {
        let host = world.host();
        assert!(host.planned.is_empty() && host.killed.len() == 2 && host.elapsed_millis > 600_000);
        let count = |event_type| of_type(events, event_type).count();
        assert_eq!([count("attempt_started"), count("leg_done")], [LEGS.len(); 2]);
        assert!((4..16).contains(&count("attempt_deferred")), "it has not backed off");
    }
}
