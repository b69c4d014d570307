//! Puts each leg of a path through a failure, a crash and a quota stop, and sees what that costs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::dry_run::{self, DryRun};
use super::{Flown, Rehearsal};
use crate::base::time::Span;
use crate::flight::event::{Answer, Decision, Failure, FailureKind, FlightEvent, Receipt, Wait};
use crate::flight::graph::{Dag, Id, Ix, Node};
use crate::flight::schedule::next::Launcher;
use crate::flight::state::phase::NodeStatus;
use crate::worker::Worker;
use crate::{Result, Timestamp};

/// How long a node with no `timeout_secs` is taken to run, and how long a quota stop lasts.
pub const USUAL_SECS: u64 = 600;
pub const QUOTA_SECS: u64 = 3600;
/// Each leg costs up to three flights of the whole path, so a large path has only its first tried.
const NODE_VISITS: usize = 300_000;

#[derive(Debug, Serialize)]
pub struct Drill {
    /// The worst first.
    pub risks: Vec<Risk>,
    /// How many legs were left when the drill reached its bound.
    pub untried: usize,
}

/// What each fault at one leg would cost, on the first route that flies it.
#[derive(Debug, Serialize)]
pub struct Risk {
    pub node: Id,
    /// If the leg fails and nobody retries it: the other nodes that cannot fly, and their time.
    pub held_nodes: usize,
    pub held_ms: Span,
    /// How much later the flight ends if the machine goes down just before the leg would finish.
    pub crash_ms: Span,
    /// The delay if the leg's agent is out of quota as it starts. A shell command has no quota.
    pub quota_ms: Option<Span>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Failure,
    Crash,
    Quota,
}

impl Drill {
    pub fn of(dag: &Arc<Dag>, path: &Id, rehearsal: &Rehearsal, jobs: Option<u32>) -> Result<Self> {
        let mut start = DryRun::new(dag, path)?;
        (start.flight.settings.jobs, start.flight.settings.worker) =
            (jobs, Some(Worker::of("agent")));
        let route = Arc::clone(&start.flight.board.route);
        let most_legs = NODE_VISITS / route.len().max(1);
        let (mut risks, mut seen) = (Vec::new(), BTreeSet::new());
        for flown in &rehearsal.routes {
            let flies = flown.waves.iter().flatten().filter_map(|id| route.find(id));
            let legs = flies.filter(|ix| route.node(*ix).gate.is_none() && seen.insert(*ix));
            let mut legs: Vec<Ix> = legs.collect();
            legs.truncate(most_legs - risks.len());
            let fly = |fault| start.clone().fly_timed(flown, fault);
            let calm = std::cell::LazyCell::new(|| fly(None));
            for leg in legs {
                let delay = |fault| fly(Some((leg, fault))).now.since(calm.now);
                let failed = fly(Some((leg, Fault::Failure))).flight.board;
                let done = calm.flight.board.with_status(NodeStatus::Done);
                let held: Vec<Ix> = done
                    .filter(|ix| *ix != leg && failed[*ix].status() != NodeStatus::Done)
                    .collect();
                risks.push(Risk {
                    node: route.id(leg).clone(),
                    held_nodes: held.len(),
                    held_ms: Span::from_secs(
                        held.iter()
                            .map(|ix| secs(dag, route.node(*ix)))
                            .fold(0, u64::saturating_add),
                    ),
                    crash_ms: delay(Fault::Crash),
                    quota_ms: route.node(leg).needs_agent().then(|| delay(Fault::Quota)),
                });
            }
        }
        risks.sort_by_key(|risk| Reverse((risk.held_ms, risk.crash_ms, risk.quota_ms)));
        Ok(Self { untried: seen.len() - risks.len(), risks })
    }
}

/// A person is taken to answer at once.
fn secs(dag: &Dag, node: &Node) -> u64 {
    if node.is_expensive() {
        0
    } else {
        node.timeout_secs.or(dag.defaults.timeout_secs).unwrap_or(USUAL_SECS)
    }
}

impl DryRun {
    /// Flies with the picks of `flown` until nothing more can, with one fault at one leg.
    fn fly_timed(mut self, flown: &Flown, mut fault: Option<(Ix, Fault)>) -> Self {
        let picks: BTreeMap<&Id, &str> =
            flown.picks.iter().map(|it| (&it.gate, it.pick.as_str())).collect();
        let mut ends: BTreeMap<Ix, Timestamp> = BTreeMap::new();
        loop {
            self.advance(Launcher::Driver);
            for (ix, _) in self.flight.pending_effects() {
                if fault.take_if(|it| *it == (ix, Fault::Quota)).is_some() {
                    let (until, reason) = (self.now.plus_secs(QUOTA_SECS), String::new());
                    self.report(ix, |node, attempt, receipt| FlightEvent::AttemptDeferred {
                        node,
                        attempt,
                        until,
                        reason,
                        cause: Wait::Quota,
                        receipt,
                    });
                } else {
                    ends.entry(ix).or_insert(
                        self.now
                            .plus_secs(secs(&self.flight.route().plan.dag, self.flight.node(ix))),
                    );
                }
            }
            let Some(next) = ends.values().copied().chain(self.flight.wakes_at()).min() else {
                return self;
            };
            self.now = next;
            let failure = || Failure::new(FailureKind::Worker, "");
            if fault
                .take_if(|(leg, it)| *it == Fault::Crash && ends.get(leg) == Some(&next))
                .is_some()
            {
                for ix in std::mem::take(&mut ends).into_keys() {
                    self.report(ix, |node, attempt, receipt| FlightEvent::AttemptLost {
                        node,
                        attempt,
                        failure: failure(),
                        receipt,
                    });
                }
            }
            for (ix, _) in ends.extract_if(.., |_, end| *end == next) {
                let is_gate = self.flight.node(ix).gate.is_some();
                self.report(ix, |node, attempt, receipt| match picks.get(&node) {
                    Some(pick) => FlightEvent::GateAnswered(Answer::new(
                        node,
                        Decision { pick: (*pick).into(), ..Decision::default() },
                    )),
                    None if is_gate => dry_run::parked(node, attempt),
                    None if fault == Some((ix, Fault::Failure)) => {
                        FlightEvent::LegFailed { node, attempt, failure: failure(), receipt }
                    }
                    None => dry_run::done(node, attempt),
                });
            }
        }
    }

    fn report(&mut self, ix: Ix, event: impl FnOnce(Id, u32, Receipt) -> FlightEvent) {
        let (node, attempt) = (self.flight.route().id(ix).clone(), self.flight.history(ix).attempt);
        self.play(event(node, attempt, Receipt::default()));
    }
}
