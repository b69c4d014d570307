//! A person drops and steers legs, and adds one, while they fly. Between drivers, they drop landed legs too.
//! Or else the flight goes to [`review`].

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;

use super::{Story, Turn, World, episodes, review};
use crate::flight::action::Action;
use crate::flight::event::{FlightEvent as E, Retry};
use crate::flight::graph::{Dag, Id};
use crate::flight::live::{ArmRequest, Armed, Endpoints, Flights};
use crate::flight::state::agreement::REVERTS;
use crate::flight::state::phase::NodeStatus;
use crate::flight::state::settings::Settings;
use crate::flight::tests::scenario::{PATH, Scenario};
use crate::flight::{Flight, Status};
use crate::journal::typed;
use crate::{ErrorKind, Event, Result};

struct Driver {
    graph: Arc<Dag>,
    workspace: PathBuf,
}

pub(super) struct Person {
    pub workspace: PathBuf,
    pub whims: u32,
}

pub fn cast(world: &World, root: &Path, rng: &mut Rng) -> Vec<Box<dyn Story>> {
    let (mut graph, workspace) = (Scenario::side_by_side(rng.u32(2..5)).dag, root.join("project"));
    graph.nodes.iter_mut().for_each(|node| (node.run, node.mutating) = (None, Some(true)));
    (graph.check, graph.defaults.timeout_secs) = (Some("check".into()), Some(2));
    world.host().git.has_graph_check = true;
    fs::create_dir_all(workspace.join(".git")).unwrap();
    let driver = Driver { graph: Arc::new(graph), workspace: workspace.clone() };
    let (mut stories, whims): (Vec<Box<dyn Story>>, _) = (vec![Box::new(driver)], rng.u32(1..5));
    match rng.bool() {
        true => stories.push(Box::new(Person { workspace, whims })),
        false => stories.extend(review::cast(&workspace, whims)),
    }
    stories
}

impl Story for Driver {
    fn go_on(&mut self, Turn { journal, .. }: Turn<'_>) -> Result<bool> {
        let settings = Settings {
            worker: Some(episodes::worker()),
            jobs: Some(2),
            land_jobs: Some(2),
            ..Settings::default()
        };
        let (graph, path) = (Arc::clone(&self.graph), PATH.into());
        let request = ArmRequest {
            graph,
            path,
            settings: settings.clone(),
            new: false,
            conducted: false,
            base: None,
            finds_check: false,
            preflight: None,
        };
        let (Armed::New(mut handle) | Armed::Existing(mut handle)) =
            Flights { journal, workspace: self.workspace.clone() }.arm(request)?
        else {
            unreachable!("the graph is small");
        };
        // A complete flight is refused while its branch lacks a landing.
        let flown = unless_refused(handle.fly(settings, &Endpoints::default(), &mut ()))?;
        Ok(flown.is_some() && handle.flight().status() == Status::Complete)
    }

    fn waits(&self) -> bool {
        true
    }

    fn files(&self) -> Option<(&'static str, PathBuf)> {
        Some(("flight", self.workspace.join(Flight::folder(&PATH.into()))))
    }

    fn check(&self, events: &[Event], world: &World) {
        let (mut dropped, mut unheard, mut landed) = (BTreeSet::new(), BTreeSet::new(), vec![0]);
        let (mut done, mut landings) = (BTreeSet::new(), Vec::new());
        for event in events
            .iter()
            .filter(|it| it.stream.kind() == "flight")
            .map(|it| typed::<Flight>(it).unwrap())
        {
            match event {
                E::LegsDropped { nodes, .. } => dropped.extend(nodes),
                E::LegSteered { node, .. } => _ = unheard.insert(node),
                E::AttemptStarted { node, .. } | E::AttemptContinued { node, .. } => {
                    assert!(
                        !dropped.contains(&node),
                        "drop: {node} is started though it is dropped"
                    );
                    unheard.remove(&node);
                }
                E::LegDone { node, commit, .. } => {
                    // A leg that was landing just then counts as landed, for the drop to revert.
                    dropped.remove(&node);
                    let commit = commit.map(|commit| commit.parse::<usize>().unwrap());
                    landings.extend(commit.map(|commit| (node.clone(), commit)));
                    landed.extend(commit);
                    done.insert(node);
                }
                _ => {}
            }
        }
        // A leg that went with a dropped one never starts, and so hears nothing.
        unheard.retain(|node| done.contains(node) && !dropped.contains(node));
        assert_eq!(unheard.first(), None, "revise: a note was never heard");
        let git = &world.host().git;
        let message = |id: &usize| git.commits[*id].message.as_str();
        for (node, commit) in landings {
            let reverts =
                git.log().filter(|id| message(id).contains(&format!("{REVERTS}{commit}.")));
            // The person may have reset the branch to before a leg that they then dropped.
            let is_reset = dropped.contains(&node) && git.log().all(|id| id != commit);
            landed.retain(|id| !is_reset || *id != commit);
            let due = usize::from(dropped.contains(&node) && !is_reset);
            assert_eq!(reverts.count(), due, "drop: the reverts of {node}");
        }
        let (reverts, others): (Vec<_>, Vec<_>) =
            git.log().partition(|id| message(id).contains(REVERTS));
        for revert in reverts {
            assert!(git.passed.contains(&git.commits[revert].tree), "drop: an unchecked revert");
        }
        let ours = others.into_iter().filter(|id| *id == 0 || !message(id).is_empty());
        assert_eq!(
            Vec::from_iter(ours),
            Vec::from_iter(landed.into_iter().rev()),
            "once only: the branch's commits"
        );
        assert_eq!(git.destroyed(), [""; 0], "work was destroyed");
    }
}

impl Story for Person {
    fn go_on(&mut self, Turn { journal, rng, may_wait }: Turn<'_>) -> Result<bool> {
        let mut handle = match (Flights { journal, workspace: self.workspace.clone() }).open(PATH) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            opened => opened?,
        };
        // A drop that died after its revert is found in git.
        handle.reconcile()?;
        let flight = handle.flight();
        let landed = flight.landings().map(|(node, ..)| node).filter(|it| !flight.is_dropped(it));
        let landed = rng.choice(Vec::from_iter(landed)).cloned();
        let is_open =
            |ix: &_| !flight.has_landed(*ix) && !flight.is_dropped(flight.route().id(*ix));
        let open = rng
            .choice(Vec::from_iter(flight.route().nodes().filter(is_open)))
            .map(|ix| flight.route().id(ix).clone());
        let failed = flight
            .board
            .with_status(NodeStatus::Failed)
            .next()
            .map(|ix| flight.route().id(ix).clone());
        let advice = flight.diverged.as_ref().map(|it| it.commands[0].as_str());
        if let Some(legs) = advice.and_then(|it| it.strip_prefix(&flight.command("drop", None))) {
            let legs = Vec::from_iter(legs.split_whitespace().map(Id::from));
            may_wait.then(|| unless_refused(handle.drop_legs(&legs, false))).transpose()?;
        } else if advice.is_some() {
            let recorded = flight.tip().unwrap().parse().unwrap();
            World::current().unwrap().host().git.set_by_hand(recorded);
        } else if let Some(leg) = failed {
            handle.retry(&[leg], &Retry::default())?;
        } else if let Some(node) = landed.filter(|_| may_wait && self.whims > 0) {
            self.whims -= 1;
            unless_refused(handle.drop_legs(&[node], false))?;
            // The branch may have been reset meanwhile, which the next look finds.
            return Ok(false);
        } else if let Some(node) = open.filter(|_| self.whims > 0 && rng.bool()) {
            self.whims -= 1;
            let note = "Use tabs".to_owned();
            unless_refused(match rng.u8(..5) {
                0 | 1 => handle.decide([E::LegsDropped {
                    nodes: vec![node],
                    commit: None,
                    by_hand: false,
                    off_branch: Vec::new(),
                    relayed_by: None,
                }]),
                2 => handle.decide([flight.leg_for_note(&note)]),
                _ => handle
                    .perform(
                        Action::Revise { node: Some(node), note },
                        &Endpoints::default(),
                        &mut (),
                    )
                    .map(drop),
            })?;
        }
        Ok(handle.flight().status() == Status::Complete)
    }
}

pub(super) fn unless_refused<T>(done: Result<T>) -> Result<Option<T>> {
    done.map(Some).or_else(|it| (it.kind() == ErrorKind::Refused).then_some(None).ok_or(it))
}
