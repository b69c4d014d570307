//! What holds of every flight, whatever its graph and whatever order its nodes finish in.

use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;

use super::model::{Model, statuses};
use super::pilot::{Pilot, Record};
use super::scenario::{PATH, Picks, Scenario, scenarios};
use super::seeded;
use crate::Role;
use crate::flight::Status;
use crate::flight::event::{FlightEvent as E, Retry};
use crate::flight::rehearse::Rehearsal;
use crate::flight::state::phase::NodeStatus;

/// Flies a scenario, and shows `check` each event with the machine and the model just before it.
fn audit(scenario: &Scenario, seed: u64, mut check: impl FnMut(&Pilot, &Model, &Record)) {
    let flown = Pilot::of(scenario).fly(scenario, seed);
    let (mut pilot, mut model) = (Pilot::of(scenario), Model::new(&scenario.dag));
    for record in &flown.history[1..] {
        check(&pilot, &model, record);
        pilot.append(record.clone()).unwrap();
        model.observe(&record.event);
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn no_node_starts_before_its_predecessors_settle(scenario in scenarios(12, Picks::Any), seed: u64) {
        audit(&scenario, seed, |_, model, record| {
            if let E::AttemptStarted { node, .. } = &record.event {
                assert!(model.ready().contains(node), "{node} is not ready");
                assert!(model.working() < scenario.jobs as usize);
            }
        });
    }

    #[test]
    fn a_ready_node_never_waits_beside_a_free_slot(scenario in scenarios(12, Picks::Onward), seed: u64) {
        audit(&scenario, seed, |pilot, model, _| {
            if pilot.owed().is_none() && pilot.flight.paused.is_none() {
                assert!(model.ready().is_empty() || model.working() >= scenario.jobs as usize);
            }
        });
    }

    #[test]
    fn a_node_runs_again_only_if_it_was_lost_or_retried(scenario in scenarios(12, Picks::Any), seed: u64) {
        let (mut starts, mut excuses) = (BTreeMap::new(), BTreeMap::new());
        for record in Pilot::of(&scenario).fly(&scenario, seed).history {
            match record.event {
                E::AttemptLost { node, .. } | E::NodeRetried(Retry { node, .. }) => {
                    *excuses.entry(node).or_insert(0) += 1;
                }
                E::AttemptStarted { node, attempt, .. } => {
                    let earlier = starts.insert(node.clone(), attempt).unwrap_or(0);
                    prop_assert_eq!(attempt, earlier + 1);
                    prop_assert_eq!(earlier, excuses.get(&node).copied().unwrap_or(0));
                }
                _ => {}
            }
        }
    }

    #[test]
    fn only_a_persons_answer_decides_an_expensive_gate(scenario in scenarios(8, Picks::Any), seed: u64) {
        let gates = || scenario.dag.nodes.iter().filter(|node| node.is_expensive());
        let mut answered = Vec::new();
        audit(&scenario, seed, |pilot, _, record| {
            for gate in gates() {
                let is_done = statuses(&pilot.flight)[&gate.id] == NodeStatus::Done;
                assert_eq!(is_done, answered.contains(&gate.id));
                let id = gate.id.as_str();
                for shortcut in [pilot.decided(id, "0"), pilot.done(id), pilot.delivered(id)] {
                    assert!(pilot.clone().offer(Role::Driver, shortcut).is_err());
                }
            }
            if let (E::GateAnswered(answer), Role::Person) = (&record.event, record.role) {
                answered.push(answer.node.clone());
            }
        });
    }

    #[test]
    fn every_status_follows_the_rules_at_every_moment(scenario in scenarios(12, Picks::Any), seed: u64) {
        audit(&scenario, seed, |pilot, model, _| assert_eq!(statuses(&pilot.flight), model.statuses));
    }

    #[test]
    fn the_end_does_not_depend_on_the_order(scenario in scenarios(14, Picks::Onward), seeds: [u64; 3]) {
        let expected = Model::ending(&scenario);
        let count = |wanted| expected.values().filter(|status| **status == wanted).count();
        let status = match (count(NodeStatus::Failed), count(NodeStatus::Parked)) {
            (0, 0) => Status::Complete,
            (0, _) => Status::NeedsInput,
            _ => Status::Blocked,
        };
        for seed in seeds {
            let flight = Pilot::of(&scenario).fly(&scenario, seed).flight;
            prop_assert_eq!(&statuses(&flight), &expected);
            prop_assert_eq!(flight.status(), status);
            let stats = flight.stats();
            prop_assert_eq!((stats.done, stats.pruned), (count(NodeStatus::Done), count(NodeStatus::Pruned)));
        }
    }

    #[test]
    fn waves_are_numbered_and_closed_by_the_rule(scenario in scenarios(12, Picks::Onward), seed: u64) {
        audit(&scenario, seed, |pilot, model, record| {
            let closing = pilot.owed().filter(|event| matches!(event, E::WaveDone { .. }));
            assert_eq!(closing, model.closing());
            if let E::AttemptStarted { node, wave, .. } = &record.event {
                assert_eq!(*wave, model.wave_for(node), "{node}");
            }
        });
    }

    #[test]
    fn a_rehearsal_takes_every_option_of_every_gate_that_it_meets(scenario in scenarios(10, Picks::Any)) {
        let rehearsal = Rehearsal::of(&Arc::new(scenario.dag.clone()), &PATH.into()).unwrap();
        let picks: Vec<_> = rehearsal.routes.iter().flat_map(|route| &route.picks).collect();
        prop_assert_eq!(rehearsal.untried, 0);
        for gate in scenario.dag.nodes.iter().filter(|node| picks.iter().any(|pick| pick.gate == node.id)) {
            for option in gate.options() {
                prop_assert!(picks.iter().any(|pick| pick.gate == gate.id && pick.pick == option.label));
            }
        }
        for route in &rehearsal.routes {
            prop_assert!(matches!(route.status, Status::Complete | Status::Abandoned));
        }
    }
}
