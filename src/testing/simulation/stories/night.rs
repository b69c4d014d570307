//! One set graph, which has to fly to its end with no person.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::{Story, Turn, World};
use crate::flight::graph::{self, Dag};
use crate::flight::live::{ArmRequest, Armed, Endpoints, Flights};
use crate::flight::state::settings::Settings;
use crate::flight::{Flight, Status};
use crate::{Event, Result};

pub struct Night<Check> {
    workspace: PathBuf,
    graph: Arc<Dag>,
    settings: Settings,
    check: Check,
}

impl<Check: Fn(&[Event], &World)> Night<Check> {
    /// `dag` has a path `main`.
    pub fn new(root: &Path, dag: &Value, settings: Settings, check: Check) -> Box<Self> {
        let workspace = root.join("project");
        fs::create_dir_all(workspace.join(".git")).unwrap();
        let graph = Arc::new(graph::read(&dag.to_string()).unwrap().0);
        Box::new(Self { workspace, graph, settings, check })
    }
}

impl<Check: Fn(&[Event], &World)> Story for Night<Check> {
    fn go_on(&mut self, Turn { journal, .. }: Turn<'_>) -> Result<bool> {
        let request = ArmRequest {
            base: None,
            graph: Arc::clone(&self.graph),
            path: "main".into(),
            settings: self.settings.clone(),
            new: false,
            conducted: false,
            finds_check: false,
            preflight: None,
        };
        let flights = Flights { journal, workspace: self.workspace.clone() };
        let (Armed::New(mut handle) | Armed::Existing(mut handle)) = flights.arm(request)? else {
            unreachable!("the graph is small");
        };
        handle.fly(self.settings.clone(), &Endpoints::default(), &mut ())?;
        assert_eq!(handle.flight().status(), Status::Complete, "it has stopped for a person");
        Ok(true)
    }

    fn waits(&self) -> bool {
        true
    }

    fn files(&self) -> Option<(&'static str, PathBuf)> {
        Some(("flight", self.workspace.join(Flight::folder(&"main".into()))))
    }

    fn check(&self, events: &[Event], world: &World) {
        (self.check)(events, world);
    }
}
