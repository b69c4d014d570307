//! A random graph is flown to its end. One story drives it, and another is its person.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use fastrand::Rng;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::{Story, Turn, World, episodes};
use crate::flight::action::Action;
use crate::flight::event::{Answer, FailureKind, FlightEvent as E, Retry};
use crate::flight::live::{ArmRequest, Armed, Endpoints, Flights};
use crate::flight::schedule::spending::Caps;
use crate::flight::state::phase::NodeStatus;
use crate::flight::state::settings::Settings;
use crate::flight::tests::model::Model;
use crate::flight::tests::pilot::decision;
use crate::flight::tests::scenario::{PATH, Picks, Scenario, scenarios};
use crate::flight::{Flight, Status};
use crate::journal::typed;
use crate::testing::simulation::git::BROKEN;
use crate::worker::Worker;
use crate::{Draft, ErrorKind, Event, Result, Role};

struct Plan {
    scenario: Scenario,
    workspace: PathBuf,
    /// Whether the flight asks for nothing that format 1 lacks, so that the journal moves up in mid-flight.
    begins_in_format_one: bool,
    repair: u32,
    is_reviewed: bool,
    is_proved: bool,
    land_jobs: Option<u32>,
    check_room: Option<u32>,
    /// Whether the flight has a fallback, which also makes the last repairs.
    has_second_worker: bool,
    /// How many tokens the person allows at a time.
    allowance: Option<u64>,
}

struct Driver(Rc<Plan>);
struct Person(Rc<Plan>);

pub fn cast(world: &World, root: &Path, rng: &mut Rng) -> Vec<Box<dyn Story>> {
    let mut runner =
        TestRunner::new(Config { rng_seed: RngSeed::Fixed(rng.u64(..)), ..Config::default() });
    // A small random graph seldom has several legs in the landing queue at once.
    let is_crowded = rng.u8(..8) == 0;
    let mut scenario = match is_crowded {
        true => Scenario::side_by_side(rng.u32(3..5)),
        false => scenarios(5, Picks::Onward).new_tree(&mut runner).unwrap().current(),
    };
    for node in &mut scenario.dag.nodes {
        (node.timeout_secs, node.check) = (Some(2), (rng.u8(..3) == 0).then(|| "check".into()));
        if node.gate.is_none() {
            node.mutating = Some(rng.u8(..3) > 0);
            node.run.take_if(|_| rng.bool());
        }
    }
    let begins_in_format_one = !is_crowded && rng.u8(..6) == 0;
    let is_new = !begins_in_format_one;
    scenario.dag.check = (is_crowded || is_new && rng.bool()).then(|| "check".into());
    world.host().git.has_graph_check = scenario.dag.check.is_some();
    // One leg is sure to mutate, so that every flight has a branch and folders.
    let flown =
        scenario.dag.nodes.iter_mut().filter(|node| scenario.dag.paths[0].nodes.contains(&node.id));
    flown.filter(|node| node.gate.is_none()).take(1).for_each(|node| node.mutating = Some(true));
    for (id, fate) in &mut scenario.fates {
        (fate.failures, fate.ignored) = (0, false);
        let pick = if fate.fumbles { "no such option" } else { &fate.pick };
        world.host().programs.picks.insert(id.to_string(), pick.into());
    }
    let widths = &[Some(5), Some(2), Some(1), None][..if is_crowded { 2 } else { 4 }];
    let plan = Rc::new(Plan {
        scenario,
        workspace: root.join("project"),
        begins_in_format_one,
        repair: if is_new { rng.u32(..3) } else { 0 },
        is_reviewed: is_new && rng.bool(),
        is_proved: is_new && rng.u8(..4) > 0,
        land_jobs: rng.choice(widths).copied().flatten().filter(|_| is_new),
        check_room: rng.choice([None, Some(2), Some(9)]).flatten().filter(|_| is_new),
        has_second_worker: is_new && rng.bool(),
        allowance: rng.choice([None, None, Some(1), Some(3)]).flatten().filter(|_| is_new),
    });
    world.host().git.has_proof = plan.is_proved;
    fs::create_dir_all(plan.workspace.join(".git")).unwrap();
    vec![Box::new(Driver(Rc::clone(&plan))), Box::new(Person(plan))]
}

impl Story for Driver {
    fn go_on(&mut self, Turn { journal, .. }: Turn<'_>) -> Result<bool> {
        let Plan {
            scenario,
            workspace,
            repair,
            is_reviewed,
            land_jobs,
            has_second_worker,
            allowance,
            ..
        } = &*self.0;
        let second = has_second_worker.then(|| Worker::of("/bin/sh -e"));
        let (jobs, worker) = (Some(scenario.jobs), Some(episodes::worker()));
        let (repair, reviewer) = (*repair, is_reviewed.then(episodes::worker));
        let settings = Settings {
            jobs,
            worker,
            repair,
            reviewer,
            land_jobs: *land_jobs,
            check_room: self.0.check_room,
            fallbacks: second.iter().cloned().collect(),
            escalate: second,
            stall_secs: 1,
            max_waves: 1000,
            proof: self.0.is_proved,
            ..Settings::default()
        };
        let (graph, path) = (Arc::new(scenario.dag.clone()), PATH.into());
        let request = ArmRequest {
            base: None,
            graph,
            path,
            settings: settings.clone(),
            new: false,
            conducted: false,
            finds_check: false,
            preflight: None,
        };
        let (Armed::New(mut handle) | Armed::Existing(mut handle)) =
            Flights { journal, workspace: workspace.clone() }.arm(request)?
        else {
            unreachable!("the graph is small");
        };
        let tokens = allowance.map(|more| handle.flight().spent.tokens + more);
        let settings = Settings { caps: Caps { tokens, microusd: None }, ..settings };
        handle.fly(settings, &Endpoints::default(), &mut ())?;
        Ok(handle.flight().status() == Status::Complete)
    }

    fn waits(&self) -> bool {
        true
    }

    fn files(&self) -> Option<(&'static str, PathBuf)> {
        Some(("flight", self.0.workspace.join(Flight::folder(&PATH.into()))))
    }

    /// Judges the history by the naive model of the rules, and by what git holds.
    fn check(&self, events: &[Event], world: &World) {
        let host = world.host();
        let (scenario, git, mut deserved) =
            (&self.0.scenario, &host.git, host.programs.deserved_reds.clone());
        let mut waiting = BTreeSet::new();
        let (mut model, mut landed, mut accepted) =
            (Model::new(&scenario.dag), vec![0], Vec::new());
        let (mut repairs, mut approved) = (Vec::new(), Vec::new());
        let (mut doubted, mut has_leave) = (BTreeSet::new(), false);
        for recorded in events.iter().filter(|event| event.stream.kind() == "flight") {
            let event = typed::<Flight>(recorded).unwrap();
            if self.0.begins_in_format_one && recorded.version == 1 {
                assert_eq!(recorded.format, 1, "format: the flight is armed in a newer one");
            }
            match (&event, event.subject()) {
                (E::LegDelivered { node, .. }, _)
                    if self.0.is_reviewed && model.node(node).is_reviewed() => {}
                (
                    E::LegDelivered { node, .. }
                    | E::LegApproved { node, .. }
                    | E::LegAccepted { node, .. },
                    _,
                ) => _ = waiting.insert(node.clone()),
                (_, Some((node, _))) if event.receipt().is_some() => _ = waiting.remove(node),
                _ => {}
            }
            match &event {
                E::LegFailed { node, failure, .. } if failure.kind == FailureKind::Check => {
                    let red = deserved.iter().position(|it| it == node.as_str());
                    deserved.remove(red.unwrap_or_else(|| {
                        panic!("landing: {node} is blamed for another's fault")
                    }));
                }
                E::AttemptStarted { node, .. } => {
                    let has_slot = model.running() - waiting.len() < scenario.jobs as usize;
                    assert!(
                        model.ready().contains(node) && has_slot,
                        "rules: {node} started early"
                    );
                }
                E::GateDecided { node, .. } => {
                    assert!(!model.node(node).is_expensive(), "rules: {node}")
                }
                E::GateAnswered(_) => assert_eq!(recorded.actor.role, Role::Person, "rules"),
                E::LegAccepted { node, .. } => accepted.push(node.clone()),
                E::RepairGranted { node, .. } => {
                    repairs.push(node.clone());
                    let had = repairs.iter().filter(|it| *it == node).count();
                    assert!(had <= self.0.repair as usize, "rules: {node} is repaired too often");
                }
                E::LegApproved { node, attempt, .. } => approved.push((node.clone(), *attempt)),
                E::DoubtAccepted { node, .. } => {
                    assert!(doubted.remove(node) && recorded.actor.role == Role::Person, "rules")
                }
                E::LegDone { node, attempt, commit, work, .. } => {
                    let proof = work.proof.clone().unwrap_or_default();
                    doubted.extend((!proof.doubts.is_empty()).then(|| node.clone()));
                    has_leave |= !(proof.doubts.is_empty() && proof.lapsed.is_empty())
                        || accepted.contains(node);
                    let is_cleared =
                        approved.contains(&(node.clone(), *attempt)) || accepted.contains(node);
                    let needs_review = self.0.is_reviewed && model.node(node).is_reviewed();
                    assert!(is_cleared || !needs_review, "rules: {node} has landed unreviewed");
                    landed.extend(commit.as_ref().map(|commit| commit.parse::<usize>().unwrap()));
                    let is_checked =
                        scenario.dag.check.is_some() || model.node(node).check.is_some();
                    let has_passed =
                        git.passed.contains(&git.commits[*landed.last().unwrap()].tree);
                    assert!(
                        has_passed || !is_checked || commit.is_none(),
                        "rules: {node} has landed unchecked"
                    );
                    let (tree, key) =
                        (&git.commits[*landed.last().unwrap()].tree, format!("{node}.{attempt}"));
                    // A command's leg is not proved, so it may land under a test that another has bent.
                    has_leave |=
                        model.node(node).run.is_some() && tree.values().any(|it| it == BROKEN);
                    assert!(
                        has_leave || tree.values().all(|it| it != BROKEN),
                        "proof: {node} has landed broken, with no doubt"
                    );
                    let bites = |(file, needs): (&String, &String)| {
                        file.starts_with(&format!("test/{node}.")) && needs.contains('@')
                    };
                    assert!(
                        !proof.proved
                            || tree.iter().any(bites)
                            || host.programs.has_failed_by_chance,
                        "proof: {node} is proved by nothing"
                    );
                    let has_landed = git.made_by(&key).count() > 0
                        && git.made_by(&key).all(|file| tree.contains_key(file));
                    let should_have = model.node(node).is_mutating();
                    assert!(
                        has_landed == should_have || accepted.contains(node),
                        "the work of {node}"
                    );
                }
                _ => {}
            }
            model.observe(&event);
        }
        assert_eq!(doubted, BTreeSet::new(), "proof: it is complete with doubts");
        landed.reverse();
        let ours = git.log().filter(|id| *id == 0 || !git.commits[*id].message.is_empty());
        assert_eq!(Vec::from_iter(ours), landed, "once only: the branch's commits");
        let is_marked = |id: usize| git.commits[id].tree.values().any(|it| it.starts_with('<'));
        assert!(!git.log().any(is_marked), "conflict markers have landed");
        assert_eq!(git.destroyed(), [""; 0], "work was destroyed");
        assert_eq!(model.statuses, Model::ending(scenario), "the faults have changed how it ends");
    }
}

impl Story for Person {
    fn go_on(&mut self, Turn { journal, rng, may_wait }: Turn<'_>) -> Result<bool> {
        let mut handle = match (Flights { journal, workspace: self.0.workspace.clone() }).open(PATH)
        {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            opened => opened?,
        };
        let flight = handle.flight();
        let first = |status| {
            flight.board.with_status(status).next().map(|ix| flight.route().id(ix).clone())
        };
        let doubted = flight.awaiting_acceptance().next().map(|ix| flight.route().id(ix).clone());
        if flight.diverged.is_some() {
            let recorded = flight.tip().unwrap().parse().unwrap();
            World::current().unwrap().host().git.set_by_hand(recorded);
        } else if let Some(gate) = first(NodeStatus::Parked) {
            let decision = decision(&self.0.scenario.fates[&gate].pick);
            handle.answer(vec![Answer::new(gate, decision)])?;
        } else if let Some(leg) = doubted {
            handle.perform(Action::Accept { node: leg }, &Endpoints::default(), &mut ())?;
        } else if let Some(leg) = first(NodeStatus::Failed) {
            // The work of a rescued leg is on no branch, so it cannot be accepted.
            let is_rescued = flight.histories[&leg].kept.iter().any(|kept| kept.branch().is_none());
            match may_wait && !is_rescued && rng.u8(..4) == 0 {
                true => handle.accept(&leg, &Endpoints::default(), &mut ())?,
                false => {
                    handle.retry(&[leg], &Retry { from_kept: rng.bool(), ..Retry::default() })?
                }
            }
        } else if let Some(leg) = first(NodeStatus::Running).filter(|_| rng.u8(..4) == 0) {
            // An earlier attempt's report, in the one role that could record it.
            let attempt = flight.histories[&leg].attempt - 1;
            let data = serde_json::json!({"node": leg, "attempt": attempt, "receipt": {}});
            let draft = Draft::new(flight.stream.as_str(), "leg_done", &data.to_string())?;
            let mut driver = journal.author();
            driver.actor.role = Role::Driver;
            let late = journal.store.write(|tx| tx.append(draft, &driver));
            let refusal = late.expect_err("rules: a late report was taken");
            (refusal.kind() == ErrorKind::Refused).then_some(()).ok_or(refusal)?;
        }
        Ok(handle.flight().status() == Status::Complete)
    }
}
