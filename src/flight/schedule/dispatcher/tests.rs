//! The dispatcher on its own, with no clock, process or journal.

use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::flight::attempt::Entry;
use crate::flight::event::{Branch, Receipt, Work};
use crate::flight::rehearse::dry_run::{DryRun, done};
use crate::worker::Worker;

/// A dispatcher whose commits take effect at once, and whose audits wait for the test.
struct Bench {
    run: DryRun,
    dispatcher: Dispatcher,
}

impl Bench {
    /// Independent agent legs, all started.
    fn flying(ids: &[&str], tokens: Option<u64>) -> Self {
        let nodes = Vec::from_iter(ids.iter().map(|id| json!({"id": id, "description": id})));
        let dag =
            serde_json::from_value(json!({"nodes": nodes, "paths": [{"id": "p", "nodes": ids}]}));
        let mut run = DryRun::new(&Arc::new(dag.unwrap()), &"p".into()).unwrap();
        run.flight.branch = Some(Branch { name: "flight/p".into(), base: "0".into(), from: None });
        (run.flight.settings.worker, run.flight.caps.tokens) = (Some(Worker::of("mine")), tokens);
        let mut bench = Self { dispatcher: Dispatcher::new(&run.flight, Scope::Fly), run };
        assert_eq!(bench.see(Seen::Woken), ["audit"]);
        assert_eq!(bench.audited(), Vec::from_iter(ids.iter().map(|id| format!("launch {id}"))));
        bench
    }

    fn audited(&mut self) -> Vec<String> {
        self.see(Seen::Audited(BranchView::At {
            tip: "0".into(),
            commits: Vec::new(),
            has_recorded: true,
        }))
    }

    /// The orders that follow, in words, until the dispatcher has to wait.
    fn see(&mut self, seen: Seen) -> Vec<String> {
        let mut orders = self.dispatcher.observe(seen);
        orders.extend(self.dispatcher.plan(&self.run.flight, self.run.now));
        let mut said = Vec::new();
        for order in orders {
            said.extend(match order {
                Order::Commit { events, launcher } => {
                    events.into_iter().for_each(|event| self.run.play(event));
                    self.run.advance(launcher);
                    self.see(Seen::Committed)
                }
                Order::Start(start) => vec![match start.entry {
                    Entry::Launch => format!("launch {}", start.job.packet.node.id),
                    Entry::Land(_) => format!("land {}", start.job.packet.node.id),
                    _ => format!("follow {}", start.job.packet.node.id),
                }],
                Order::Audit { .. } => vec!["audit".into()],
                Order::Stop(node) => vec![format!("stop {node}")],
                Order::Interrupt(node, _) => vec![format!("interrupt {node}")],
                Order::GiveTurn(node, _) => vec![format!("turn {node}")],
                Order::Exit(exit) => vec![format!("exit {}", exit.is_ok())],
                Order::LetGo => vec!["let go".into()],
                _ => Vec::new(),
            });
        }
        said
    }

    fn deliver(&mut self, node: &str) -> Vec<String> {
        let (work, receipt) = (Work::default(), Receipt::default());
        let (branch, start) = ("leg".into(), Some("0".into()));
        let delivered = FlightEvent::LegDelivered {
            node: node.into(),
            attempt: 1,
            work,
            branch,
            start,
            receipt,
        };
        self.see(Seen::Ended(node.into(), vec![delivered]))
    }

    fn spend(&mut self, node: &str, tokens: u64) -> Vec<String> {
        self.see(Seen::Spent(node.into(), Usage { tokens, ..Usage::default() }))
    }
}

const NOTHING: [&str; 0] = [];

#[test]
fn the_reply_that_reaches_a_cap_interrupts_every_agent_while_git_has_yet_to_answer() {
    let mut bench = Bench::flying(&["a", "b", "c"], Some(1000));
    assert_eq!(bench.deliver("c"), ["audit"]);
    assert_eq!(bench.spend("a", 500), NOTHING);
    assert_eq!(bench.spend("b", 499), NOTHING);
    assert_eq!(bench.spend("b", 500), ["interrupt a", "interrupt b"]);
    assert_eq!(bench.spend("b", 600), NOTHING);
}

#[test]
fn an_interrupt_is_recorded_and_a_second_stops_the_legs_while_git_has_yet_to_answer() {
    let mut bench = Bench::flying(&["a", "b"], None);
    assert_eq!(bench.deliver("b"), ["audit"]);
    assert_eq!(bench.see(Seen::Signal(Request::Pause)), NOTHING);
    assert_eq!(bench.run.flight.paused, Some(Pause::Interrupted));
    assert_eq!(bench.see(Seen::Signal(Request::Pause)), ["stop a"]);
}

#[test]
fn one_leg_is_checked_at_a_time_unless_the_flight_says_otherwise() {
    let mut bench = Bench::flying(&["a", "b"], None);
    bench.run.flight.settings.land_jobs = Some(1);
    bench.deliver("a");
    assert_eq!(bench.audited(), ["land a"]);
    bench.see(Seen::Offered("a".into(), None));
    bench.deliver("b");
    assert_eq!(bench.audited(), NOTHING);
    assert_eq!(bench.see(Seen::AwaitsTurn("a".into())), ["turn a"]);
    bench.see(Seen::Ended("a".into(), vec![done("a".into(), 1)]));
    assert_eq!(bench.audited(), ["land b"]);
}

#[test]
fn a_leg_that_waits_for_quota_records_nothing_until_its_time() {
    let mut bench = Bench::flying(&["a"], None);
    let (until, reason, receipt) =
        (bench.run.now.plus_secs(9000), String::new(), Receipt::default());
    let deferred = FlightEvent::AttemptDeferred {
        node: "a".into(),
        attempt: 1,
        until,
        reason,
        cause: Wait::Quota,
        receipt,
    };
    bench.see(Seen::Ended("a".into(), vec![deferred]));
    assert_eq!(bench.audited(), NOTHING);
    let version = bench.run.flight.version;
    bench.run.now = bench.run.now.plus_secs(8999);
    assert_eq!((bench.see(Seen::Woken), bench.run.flight.version), (Vec::new(), version));
    bench.run.now = until;
    assert_eq!(bench.see(Seen::Woken), ["audit"]);
    assert_eq!(bench.audited(), ["launch a"]);
}

#[test]
fn after_a_redaction_each_run_is_taken_up_again_and_none_is_launched_twice() {
    let mut bench = Bench::flying(&["a", "b"], None);
    bench.deliver("b");
    assert_eq!(bench.see(Seen::Redacted), ["let go", "follow a", "follow b", "audit"]);
}

#[test]
fn a_commit_that_fails_for_no_visible_reason_is_tried_three_more_times() {
    let mut bench = Bench::flying(&["a"], None);
    let mut fail = || {
        bench.dispatcher.observe(Seen::CommitFailed { error: Error::failed("no"), shortage: None });
        let orders = bench.dispatcher.plan(&bench.run.flight, bench.run.now);
        orders.iter().any(|order| matches!(order, Order::Exit(Err(_))))
    };
    assert_eq!([fail(), fail(), fail(), fail()], [false, false, false, true]);
}
