//! Events that nobody asked for, as a raw `append` or an import could bring them.

use std::sync::Arc;

use fastrand::Rng;
use proptest::prelude::*;

use super::model::{Model, statuses};
use super::pilot::{Pilot, answer, rightful_role};
use super::scenario::{Picks, scenarios};
use super::seeded;
use crate::Role;
use crate::flight::Status;
use crate::flight::event::{FlightEvent as E, Pause, Retry};
use crate::flight::graph::{Dag, Edge};
use crate::flight::state::phase::NodeStatus::{Failed, Parked, Running};
use crate::journal::Machine;

const ROLES: [Role; 3] = [Role::Person, Role::Driver, Role::Worker];

fn any_id<'a>(dag: &'a Dag, rng: &mut Rng) -> &'a str {
    rng.choice(&dag.nodes).filter(|_| rng.u8(..20) > 0).map_or("unknown", |node| node.id.as_str())
}

/// An event that is well formed, and close enough to a legal one that it often is.
fn stray(pilot: &Pilot, rng: &mut Rng) -> E {
    let dag = &pilot.flight.route().plan.dag;
    let id = any_id(dag, rng);
    let (node, attempt) = pilot.attempt(id);
    let (attempt, wave, pick) = (attempt + rng.u32(..3), rng.u32(..5), rng.u8(..4).to_string());
    match rng.u8(..14) {
        0 | 1 => E::AttemptStarted { node, attempt, wave, claimed: false },
        2 => E::LegAccepted { node, attempt, wave, branch: None },
        3 => pilot.done(id),
        4 => pilot.delivered(id),
        5 => pilot.failed(id),
        6 => pilot.parked(id),
        7 => pilot.decided(id, &pick),
        8 => answer(id, &pick),
        9 => E::NodeRetried(Retry::of(node)),
        10 => E::WaveDone { wave, width: rng.usize(..4) },
        11 => E::AttemptContinued { node, attempt },
        12 => {
            let rare = [E::TrancheGranted {}, E::FlightPaused { reason: Pause::Budget }];
            rng.choice(rare).unwrap()
        }
        // An echo: an event that was legal once.
        _ => rng.choice(&pilot.history).unwrap().event.clone(),
    }
}

/// A person's change of course, which may or may not be legal.
fn steer(pilot: &Pilot, rng: &mut Rng) -> E {
    let mut dag = Dag::clone(&pilot.flight.route().plan.dag);
    let on_path = dag.paths[0].nodes.clone();
    let [one, other] = [(); 2].map(|()| rng.choice(&on_path).unwrap().clone());
    let edges = &mut dag.paths[0].edges;
    match rng.u8(..40) {
        0 => return E::FlightAbandoned { reason: None },
        1..8 => {
            return E::NodeRerouted {
                node: any_id(&dag, rng).into(),
                to: any_id(&dag, rng).into(),
            };
        }
        8..16 if !edges.is_empty() => drop(edges.remove(rng.usize(..edges.len()))),
        8..24 => edges.push(Edge(one, other)),
        _ => {
            let gates: Vec<_> = dag.nodes.iter_mut().flat_map(|node| &mut node.gate).collect();
            rng.choice(gates).into_iter().for_each(|gate| gate.options[0].leads_to = one.clone());
        }
    }
    E::GraphAmended { graph: Arc::new(dag) }
}

/// What has to be true for an event to be in turn. The machine may ask for more.
fn is_in_turn(event: &E, pilot: &Pilot, model: &Model) -> bool {
    let Some(id) = event.node() else {
        return match event {
            E::WaveDone { .. } => model.closing().as_ref() == Some(event),
            E::FlightPaused { reason } => *reason != Pause::Budget,
            _ => *event == E::FlightResumed {} && pilot.flight.paused.is_some(),
        };
    };
    let Some(&status) = model.statuses.get(id) else { return false };
    let (node, (_, latest)) = (model.node(id), pilot.attempt(id.as_str()));
    let is_next = |attempt: u32, wave: u32| attempt == latest + 1 && wave == model.wave_for(id);
    let is_news = status == Running && event.subject() == Some((id, latest));
    match event {
        E::AttemptStarted { attempt, wave, .. } => {
            model.ready().contains(id) && is_next(*attempt, *wave)
        }
        E::LegAccepted { attempt, wave, .. } => status == Failed && is_next(*attempt, *wave),
        E::NodeRetried { .. } => status == Failed,
        E::GateAnswered(answer) => status == Parked && node.option(&answer.pick).is_some(),
        E::GateDecided { decision, .. } => {
            let goes_on = node.option(&decision.pick).is_some_and(|option| !option.abandons());
            is_news && goes_on && !node.is_expensive()
        }
        E::GateParked { .. } => is_news && node.gate.is_some(),
        E::LegDelivered { .. } => is_news && node.is_mutating(),
        E::LegDone { .. } | E::LegFailed { .. } => is_news && node.gate.is_none(),
        _ => is_news,
    }
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn strays_are_refused_unless_they_are_in_turn_and_in_role(
        scenario in scenarios(8, Picks::Onward),
        seed: u64,
    ) {
        let (mut pilot, mut model) = (Pilot::of(&scenario), Model::new(&scenario.dag));
        let mut rng = Rng::with_seed(seed);
        for _ in 0..300 {
            let (seen, event) = (pilot.history.len(), stray(&pilot, &mut rng));
            for role in ROLES.into_iter().filter(|role| *role != rightful_role(&event)) {
                prop_assert!(pilot.offer(role, event.clone()).is_err(), "{} {:?}", role, event);
            }
            let is_in_turn = is_in_turn(&event, &pilot, &model);
            match pilot.offer(rightful_role(&event), event.clone()) {
                Ok(()) => prop_assert!(is_in_turn, "{:?}", event),
                Err(refusal) => prop_assert!(!refusal.hints().is_empty(), "{}", refusal),
            }
            if rng.u8(..6) == 0 && !pilot.step(&scenario, &mut rng) {
                break;
            }
            pilot.history[seen..].iter().for_each(|record| model.observe(&record.event));
        }
    }

    #[test]
    fn the_rules_hold_through_amendments_and_reroutes(scenario in scenarios(9, Picks::Any), seed: u64) {
        let (mut pilot, mut model) = (Pilot::of(&scenario), Model::new(&scenario.dag));
        let mut rng = Rng::with_seed(seed);
        for _ in 0..120 {
            let seen = pilot.history.len();
            let event = match rng.u8(..3) {
                0 => Some(steer(&pilot, &mut rng)),
                1 => Some(stray(&pilot, &mut rng)),
                _ => None,
            };
            if event.is_none_or(|event| pilot.offer(rightful_role(&event), event).is_err()) {
                pilot.step(&scenario, &mut rng);
            }
            pilot.history[seen..].iter().for_each(|record| model.observe(&record.event));
            prop_assert_eq!(&statuses(&pilot.flight), &model.statuses, "{:?}", pilot.history.last());
            let (board, route) = (&pilot.flight.board, pilot.flight.route());
            let mut ready: Vec<_> = route.nodes().filter(|ix| board.is_ready(*ix)).map(|ix| route.id(ix).clone()).collect();
            ready.sort();
            prop_assert_eq!(ready, model.ready());
        }
        let at_rest = pilot.fly(&scenario, seed);
        prop_assert_ne!(at_rest.flight.status(), Status::Flying);
        prop_assert_eq!(at_rest.restored().flight.render(), at_rest.flight.render());
    }
}
