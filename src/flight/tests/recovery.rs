//! A flight may be stopped after any event, and taken up from its history or from a snapshot.

use fastrand::Rng;
use proptest::prelude::*;

use super::model::statuses;
use super::pilot::{Pilot, Record};
use super::scenario::{Picks, scenarios};
use super::seeded;
use crate::base::json::to_json;
use crate::flight::event::FlightEvent as E;
use crate::journal::Machine;

/// Every node that was finished, in order of id, as often as it was.
fn finished(history: &[Record]) -> Vec<&str> {
    let finishes = |event: &&E| {
        matches!(event, E::LegDone { .. } | E::GateDecided { .. } | E::GateAnswered(_))
    };
    let events = history.iter().map(|record| &record.event).filter(finishes);
    let mut nodes: Vec<_> = events.map(|event| event.node().unwrap().as_str()).collect();
    nodes.sort_unstable();
    nodes
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn any_snapshot_and_its_tail_equal_a_full_replay(scenario in scenarios(9, Picks::Any), seed: u64) {
        let whole = Pilot::of(&scenario).fly(&scenario, seed);
        let mut live = Pilot::of(&scenario);
        for cut in 1..whole.history.len() {
            let mut restored = live.restored();
            // Debug output also shows whatever a snapshot leaves out.
            prop_assert_eq!(format!("{:?}", restored.flight), format!("{:?}", live.flight));
            whole.history[cut..].iter().try_for_each(|record| restored.append(record.clone()))?;
            prop_assert_eq!(restored.flight.render(), whole.flight.render());
            live.append(whole.history[cut].clone())?;
        }
    }

    #[test]
    fn events_come_back_from_storage_as_they_were(scenario in scenarios(9, Picks::Any), seed: u64) {
        for Record { event, .. } in Pilot::of(&scenario).fly(&scenario, seed).history {
            prop_assert_eq!(serde_json::from_str::<E>(&to_json(&event))?, event);
        }
    }

    #[test]
    fn every_prefix_resumes_to_the_same_end(scenario in scenarios(9, Picks::Onward), seed: u64) {
        let whole = Pilot::of(&scenario).fly(&scenario, seed);
        let mut rng = Rng::with_seed(seed);
        for cut in 1..=whole.history.len() {
            let mut first = Pilot::replay(&whole.history[..cut]);
            first.lose_workers(&mut rng);
            for _ in 0..3 {
                first.step(&scenario, &mut rng);
            }
            // The driver stops again, anywhere in that recovery or soon after.
            let mut second = Pilot::replay(&first.history[..rng.usize(cut..=first.history.len())]);
            second.lose_workers(&mut rng);
            let resumed = second.fly(&scenario, rng.u64(..));
            prop_assert_eq!(statuses(&resumed.flight), statuses(&whole.flight));
            prop_assert_eq!(resumed.flight.status(), whole.flight.status());
            prop_assert_eq!(finished(&resumed.history), finished(&whole.history));
        }
    }
}
