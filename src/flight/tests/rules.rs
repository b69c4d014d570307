//! An example of each routing rule, numbered as in `docs/graph.md`.

use super::model::statuses;
use super::pilot::{Pilot, answer, decision};
use super::scenario::{gate, graph, leg};
use crate::flight::Status;
use crate::flight::attempt::report::Report;
use crate::flight::event::{Answer, Decision, FlightEvent as E, Retry};
use crate::flight::graph::Reversibility::{Cheap, Expensive};
use crate::flight::graph::{Dag, Edge, Id, Node};
use crate::flight::state::phase::NodeStatus::{self, Done, Failed, Pending, Pruned, Running};
use crate::flight::state::settings::Settings;
use crate::{ErrorKind, Role};

/// A graph of these gates, with edges written as `a>b>c d>e`. Every other id is a leg.
pub fn sketch(gates: impl Into<Vec<Node>>, chains: &str) -> Dag {
    let mut nodes = gates.into();
    let options = nodes.iter().flat_map(Node::options).filter(|option| !option.abandons());
    let targets: Vec<Id> = options.map(|option| option.leads_to.clone()).collect();
    let mut edges = Vec::new();
    for chain in chains.split_whitespace() {
        let ids: Vec<&str> = chain.split('>').collect();
        edges.extend(ids.windows(2).map(|ends| Edge(ends[0].into(), ends[1].into())));
    }
    let named = chains.split([' ', '>']).filter(|id| !id.is_empty());
    for id in named.chain(targets.iter().map(Id::as_str)) {
        if nodes.iter().all(|node| node.id.as_str() != id) {
            nodes.push(leg(id));
        }
    }
    graph(nodes, edges)
}

/// Shorthand for examples. Each call that records also records what the engine then owes.
impl Pilot {
    pub fn take_off(dag: &Dag) -> Self {
        Self::take_off_with(dag, Settings::default())
    }

    pub fn take_off_with(dag: &Dag, settings: Settings) -> Self {
        let mut pilot = Self::arm(dag, settings);
        pilot.advance();
        pilot
    }

    #[track_caller]
    pub fn then(&mut self, event: E) {
        self.record(event);
        self.advance();
    }

    #[track_caller]
    pub fn finish(&mut self, legs: &str) {
        legs.split(' ').for_each(|id| self.then(self.done(id)));
    }

    /// The ids that have a status, in alphabetical order.
    pub fn which(&self, wanted: NodeStatus) -> String {
        let all = statuses(&self.flight);
        let ids = all.iter().filter(|(_, status)| **status == wanted).map(|(id, _)| id.as_str());
        ids.collect::<Vec<_>>().join(" ")
    }

    /// Why an event is refused, with the hints.
    #[track_caller]
    pub fn refusal(&self, role: Role, event: E) -> String {
        let error = self.clone().offer(role, event).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Refused);
        format!("{error}; {}", error.hints().join("; "))
    }

    fn closed_waves(&self) -> Vec<String> {
        let closed = self.flight.board.waves().iter().filter(|wave| wave.closed_at.is_some());
        let ids = closed.map(|wave| wave.members.iter().map(|(id, _)| id.as_str()).collect());
        ids.map(|ids: Vec<_>| ids.join(" ")).collect()
    }
}

#[test]
fn rule_1_a_slow_leg_holds_back_only_its_join() {
    let mut pilot = Pilot::take_off(&sketch([], "slow>join b>c>join"));
    pilot.finish("b c");
    assert_eq!((pilot.which(Running), pilot.which(Pending)), ("slow".into(), "join".into()));
    pilot.finish("slow");
    assert_eq!(pilot.which(Running), "join");
}

#[test]
fn rule_1_no_more_than_jobs_run_at_once() {
    let two = Settings { jobs: Some(2), ..Settings::default() };
    let mut pilot = Pilot::take_off_with(&sketch([], "a b c"), two);
    assert_eq!(pilot.which(Running), "a b");
    pilot.refusal(
        Role::Driver,
        E::AttemptStarted { node: "c".into(), attempt: 1, wave: 1, claimed: false },
    );
    pilot.finish("b");
    assert_eq!(pilot.which(Running), "a c");
}

#[test]
fn rule_2_a_branch_goes_and_its_join_stays() {
    let mut pilot = Pilot::take_off(&sketch([gate("g", Cheap, &["a", "b"])], "a>join b>b2>join"));
    pilot.then(pilot.decided("g", "0"));
    assert_eq!(pilot.which(Pruned), "b b2");
    pilot.finish("a join");
    assert_eq!(pilot.flight.status(), Status::Complete);
}

#[test]
fn rule_2_the_picked_option_or_a_plain_edge_saves_a_node() {
    let mut pilot =
        Pilot::take_off(&sketch([gate("g", Cheap, &["a", "b", "c", "d"])], "a>b g>docs>c"));
    pilot.then(pilot.decided("g", "0"));
    assert_eq!(pilot.which(Pruned), "d");
}

#[test]
fn rule_2_an_edge_from_elsewhere_saves_nothing() {
    let mut pilot = Pilot::take_off(&sketch([gate("g", Cheap, &["a", "b"])], "other>b"));
    pilot.then(pilot.decided("g", "0"));
    assert_eq!(pilot.which(Pruned), "b");
}

#[test]
fn rule_2_a_node_below_two_gates_needs_both() {
    let gates = [gate("g", Cheap, &["both", "a"]), gate("h", Cheap, &["both", "b"])];
    let mut pilot = Pilot::take_off(&sketch(gates, ""));
    pilot.then(pilot.decided("g", "0"));
    pilot.then(pilot.decided("h", "1"));
    assert_eq!(pilot.which(Pruned), "a both");
    let id = |ix| pilot.flight.route().id(ix).as_str();
    let undone: Vec<_> = pilot.flight.undone_picks().map(|(gate, to)| (id(gate), id(to))).collect();
    assert_eq!(undone, [("g", "both")]);
}

#[test]
fn rule_3_a_node_with_only_pruned_predecessors_is_pruned() {
    // Each pick alone would keep the join.
    let gates = [gate("g", Cheap, &["a", "b"]), gate("h", Cheap, &["a", "b"])];
    let mut pilot = Pilot::take_off(&sketch(gates, "a>join b>join"));
    pilot.then(pilot.decided("g", "0"));
    pilot.then(pilot.decided("h", "1"));
    assert_eq!(pilot.which(Pruned), "a b join");
    assert_eq!(pilot.flight.status(), Status::Complete);
}

#[test]
fn rule_3_a_pruned_node_settles_only_after_its_predecessors() {
    let mut pilot = Pilot::take_off(&sketch([gate("g", Cheap, &["a", "b"])], "a>join slow>b>join"));
    pilot.then(pilot.decided("g", "0"));
    pilot.finish("a");
    assert_eq!(pilot.which(Pending), "join");
    pilot.finish("slow");
    assert_eq!(pilot.which(Running), "join");
}

#[test]
fn rule_4_a_cheap_gate_needs_a_whole_report_that_goes_on() {
    let cheap = gate("g", Cheap, &["a", Id::ABANDON]);
    let verdict = |decision| Report { decision, ..Report::default() }.decision_at(&cheap);
    assert_eq!(verdict(decision("0")), Ok(decision("0")));
    let blank = Decision { gap: " ".into(), ..decision("0") };
    for (unusable, why) in [
        (decision(""), "no pick"),
        (decision("7"), "no option"),
        (decision("1"), "ends the flight"),
        (blank, "lacks gap"),
    ] {
        assert!(verdict(unusable).unwrap_err().message.contains(why), "{why}");
    }

    let mut pilot = Pilot::take_off(&sketch([cheap], ""));
    pilot.refusal(Role::Driver, pilot.decided("g", "1"));
    pilot.then(pilot.parked("g"));
    pilot.then(answer("g", "1"));
    assert_eq!(pilot.flight.status(), Status::Abandoned);
}

#[test]
fn rule_5_an_expensive_gate_waits_for_a_persons_whole_answer() {
    let mut pilot = Pilot::take_off(&sketch([gate("g", Expensive, &["a", "b"])], ""));
    assert!(pilot.refusal(Role::Driver, pilot.decided("g", "0")).contains("only an answer"));
    pilot.then(pilot.parked("g"));
    assert_eq!(pilot.flight.status(), Status::NeedsInput);

    let bare = Decision { predicted: String::new(), observed: "\n".into(), ..decision("0") };
    let bare = pilot.refusal(Role::Person, E::GateAnswered(Answer::new("g".into(), bare)));
    assert!(bare.contains("predicted") && bare.contains("observed"), "{bare}");
    assert!(pilot.refusal(Role::Person, answer("g", "2")).contains("the options are"));
    assert!(pilot.refusal(Role::Worker, answer("g", "0")).contains("only a person"));

    pilot.then(answer("g", "1"));
    assert_eq!(pilot.which(Running), "b");
    assert!(pilot.refusal(Role::Person, answer("g", "0")).contains("is done"));
}

#[test]
fn rule_6_a_failed_leg_holds_back_its_descendants_until_it_is_retried() {
    let mut pilot = Pilot::take_off(&sketch([gate("g", Expensive, &["x", "y"])], "a>after b>c"));
    pilot.then(pilot.failed("a"));
    pilot.then(pilot.parked("g"));
    pilot.finish("b c");
    assert_eq!((pilot.which(Failed), pilot.which(Done)), ("a".into(), "b c".into()));
    assert_eq!(pilot.flight.status(), Status::Blocked);

    let late = pilot.done("a");
    pilot.then(E::NodeRetried(Retry::of("a".into())));
    assert!(pilot.refusal(Role::Driver, late).contains("attempt 2 is the one that is running"));
    pilot.finish("a after");
    assert_eq!(pilot.flight.status(), Status::NeedsInput);
}

#[test]
fn rule_7_waves_close_in_order_although_their_nodes_overlap() {
    let mut pilot = Pilot::take_off(&sketch([], "slow b>c>d"));
    pilot.finish("b c d");
    assert!(pilot.closed_waves().is_empty());
    pilot.finish("slow");
    assert_eq!(pilot.closed_waves(), ["b slow", "c", "d"]);
}

#[test]
fn rule_7_a_wave_stays_open_for_a_node_that_waits_for_a_slot() {
    let one = Settings { jobs: Some(1), ..Settings::default() };
    let mut pilot = Pilot::take_off_with(&sketch([], "a>next b"), one);
    pilot.finish("a b next");
    assert_eq!(pilot.closed_waves(), ["a b", "next"]);
}

#[test]
fn rule_7_abandoning_closes_a_wave_that_was_open_for_a_waiting_node() {
    let one = Settings { jobs: Some(1), ..Settings::default() };
    let mut pilot = Pilot::take_off_with(&sketch([], "a b c"), one);
    pilot.finish("a");
    pilot.record(pilot.done("b"));
    pilot.then(E::FlightAbandoned { reason: None });
    assert_eq!(pilot.closed_waves(), ["a b"]);
}

#[test]
fn rule_7_a_retry_joins_a_new_wave_and_may_pass_the_limit() {
    let settings = |max_waves| Settings { max_waves, ..Settings::default() };
    let mut pilot = Pilot::take_off_with(&sketch([], "a>b"), settings(2));
    pilot.then(pilot.failed("a"));
    pilot.then(E::NodeRetried(Retry::of("a".into())));
    pilot.finish("a");
    assert_eq!(pilot.flight.status(), Status::Error);
    pilot.then(E::SettingsChanged { settings: Box::new(settings(3)) });
    pilot.finish("b");
    assert_eq!(pilot.closed_waves(), ["a", "a", "b"]);
}
