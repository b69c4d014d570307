//! Examples of what a person may change in flight, and of budgets.

use std::sync::Arc;

use super::pilot::{Pilot, answer};
use super::rules::sketch;
use super::scenario::gate;
use crate::Role;
use crate::flight::Status;
use crate::flight::event::{FlightEvent as E, Receipt, Work};
use crate::flight::graph::Reversibility::{Cheap, Expensive};
use crate::flight::graph::{Dag, Id};
use crate::flight::state::phase::NodeStatus::{Pruned, Running};
use crate::flight::state::settings::Settings;
use crate::worker::Usage;

fn reroute(node: &str) -> E {
    E::NodeRerouted { node: node.into(), to: "spare".into() }
}

fn amend(dag: Dag) -> E {
    E::GraphAmended { graph: Arc::new(dag) }
}

fn supersede() -> E {
    E::FlightSuperseded { by: "flight/newer".parse().unwrap() }
}

#[test]
fn a_sibling_takes_over_a_failed_legs_edges_and_options() {
    let mut pilot = Pilot::take_off(&sketch([gate("g", Cheap, &["a", "b"])], "a>after"));
    pilot.then(pilot.decided("g", "0"));
    pilot.then(pilot.failed("a"));
    pilot.then(reroute("a"));
    pilot.finish("spare after");
    assert_eq!((pilot.flight.status(), pilot.which(Pruned)), (Status::Complete, "a b".into()));
}

#[test]
fn a_reroute_is_no_way_round_a_gate_and_reopens_the_one_that_abandoned() {
    let mut pilot = Pilot::take_off(&sketch([gate("g", Expensive, &["b", Id::ABANDON])], "a>g"));
    pilot.finish("a");
    pilot.then(pilot.parked("g"));
    pilot.refusal(Role::Person, reroute("g"));
    pilot.then(answer("g", "1"));
    assert_eq!(pilot.which(Running), "");
    pilot.then(reroute("a"));
    pilot.finish("spare");
    assert_eq!(pilot.which(Running), "g");
}

#[test]
fn an_abandoned_flight_with_no_sibling_is_not_sent_to_amend() {
    let mut pilot = Pilot::take_off(&Dag { pruned: Vec::new(), ..sketch([], "a>b") });
    assert!(pilot.refusal(Role::Person, reroute("b")).contains("flight amend"));
    pilot.then(E::FlightAbandoned { reason: None });
    assert!(pilot.refusal(Role::Person, reroute("b")).contains("flight fork"));
}

#[test]
fn an_amendment_leaves_alone_what_has_flown_or_waits_for_an_answer() {
    let graph = |cost, chains| sketch([gate("g", cost, &["x", "y"])], chains);
    let mut pilot = Pilot::take_off(&graph(Expensive, "a>b>c"));
    pilot.finish("a");
    pilot.then(pilot.parked("g"));
    for (changed, why) in [
        (graph(Expensive, "new>a>b>c"), r#""a" is done"#),
        (graph(Expensive, "a b>c"), r#""b" is running"#),
        (graph(Cheap, "a>b>c"), "made cheap"),
        (sketch([], "a>b>c"), "cannot be removed"),
    ] {
        assert!(pilot.refusal(Role::Person, amend(changed)).contains(why), "{why}");
    }
    pilot.then(amend(graph(Expensive, "a>b>new>c")));
    pilot.finish("b new c");
}

#[test]
fn a_failed_leg_that_was_moved_below_a_gate_obeys_its_pick() {
    let mut pilot = Pilot::take_off(&sketch([], "risky"));
    pilot.then(pilot.failed("risky"));
    pilot.then(amend(sketch([gate("g", Expensive, &["risky", "safe"])], "")));
    pilot.then(pilot.parked("g"));
    pilot.then(answer("g", "1"));
    pilot.finish("safe");
    assert_eq!((pilot.flight.status(), pilot.which(Pruned)), (Status::Complete, "risky".into()));
}

#[test]
fn a_leg_that_an_amendment_cut_off_may_finish_but_never_starts_again() {
    let graph = |chains| sketch([gate("g", Cheap, &["a", "b"])], chains);
    let mut pilot = Pilot::take_off(&graph("g>b"));
    pilot.then(pilot.decided("g", "0"));
    pilot.then(amend(graph("")));
    assert_eq!(pilot.which(Running), "a b");
    pilot.then(pilot.lost("b"));
    assert_eq!((pilot.which(Running), pilot.which(Pruned)), ("a".into(), "b".into()));
}

#[test]
fn a_flight_that_landed_stays_complete_when_another_takes_its_folder() {
    let flying = Pilot::take_off(&sketch([], "a"));
    let (mut landed, mut abandoned) = (flying.clone(), flying.clone());
    abandoned.then(E::FlightAbandoned { reason: None });
    landed.finish("a");
    abandoned.finish("a");
    for (mut pilot, status) in
        [(landed, Status::Complete), (flying, Status::Abandoned), (abandoned, Status::Abandoned)]
    {
        pilot.then(supersede());
        assert_eq!(pilot.flight.status(), status);
        assert!(pilot.refusal(Role::Person, reroute("a")).contains("superseded"));
    }
}

#[test]
fn a_budget_is_doubled_once_with_consent_and_then_pauses_the_flight() {
    let mut settings = Settings::default();
    (settings.budget.tokens, settings.budget.second_tranche) = (Some(100), true);
    let mut pilot = Pilot::take_off_with(&sketch([], "a>b>c"), settings);
    for (id, status) in [("a", Status::Flying), ("b", Status::Paused)] {
        let receipt =
            Receipt { usage: Usage { tokens: 95, ..Usage::default() }, ..Receipt::default() };
        pilot.then(E::LegDone {
            node: id.into(),
            attempt: 1,
            work: Work::default(),
            commit: None,
            receipt,
        });
        assert_eq!((pilot.flight.status(), pilot.flight.tranches), (status, 2));
    }
    assert_eq!(pilot.flight.resumption(), None);
}
