//! Flies a flight in memory, standing in for the journal, the driver, the workers and the person.

use std::sync::Arc;

use fastrand::Rng;

use super::scenario::{PATH, Scenario};
use crate::base::json::to_json;
use crate::flight::Flight;
use crate::flight::event::{
    Answer, Arming, Branch, Decision, Failure, FailureKind, FlightEvent as E, Pause, Receipt,
    Rehearsed, Retry, Wait, Work,
};
use crate::flight::graph::{Dag, Id, Ix};
use crate::flight::schedule::next::{Launcher, PendingEffect};
use crate::flight::state::phase::{NodeStatus, Phase, Stage};
use crate::flight::state::settings::Settings;
use crate::journal::{Machine, Stamp};
use crate::{Actor, Result, Role, Timestamp};

/// More events than any generated flight needs. It turns a livelock into a failure.
const MOST_EVENTS: usize = 5000;

/// What a journal would keep of an event.
#[derive(Clone, Debug)]
pub struct Record {
    pub event: E,
    pub role: Role,
    pub at: Timestamp,
}

#[derive(Clone)]
pub struct Pilot {
    pub flight: Flight,
    pub history: Vec<Record>,
    now: Timestamp,
}

impl Record {
    fn stamped<T>(&self, version: usize, then: impl FnOnce(&Stamp<'_>) -> T) -> T {
        let stream = "flight/test".parse().unwrap();
        let actor = Actor { name: "tester".into(), role: self.role };
        then(&Stamp::unrecorded(self.event.format(), &stream, version as u64, self.at, &actor))
    }
}

impl Pilot {
    pub fn arm(dag: &Dag, settings: Settings) -> Self {
        let arming = Arming {
            found_check: false,
            green: None,
            name: PATH.into(),
            path: PATH.into(),
            workspace: "/project".into(),
            branch: Some(Branch { name: "flight/main".into(), base: "base".into(), from: None }),
            conducted: false,
            settings,
            rehearsal: Rehearsed::default(),
            forked_from: None,
            graph: Arc::new(dag.clone()),
        };
        let event = E::FlightArmed(Box::new(arming));
        Self::replay(&[Record { event, role: Role::Driver, at: Timestamp::EPOCH }])
    }

    pub fn of(scenario: &Scenario) -> Self {
        Self::arm(&scenario.dag, Settings { jobs: Some(scenario.jobs), ..Settings::default() })
    }

    /// A pilot that knows nothing but `history`, every event of which must be admitted.
    pub fn replay(history: &[Record]) -> Self {
        let first = &history[0];
        let flight = first.stamped(1, |stamp| {
            Flight::admit(None, &first.event, stamp).unwrap();
            Flight::begin(first.event.clone(), stamp).unwrap()
        });
        let mut pilot = Self { flight, history: vec![first.clone()], now: first.at };
        history[1..].iter().for_each(|record| pilot.append(record.clone()).unwrap());
        pilot
    }

    /// This pilot, with its state read back from a snapshot.
    pub fn restored(&self) -> Self {
        Self { flight: serde_json::from_str(&to_json(&self.flight)).unwrap(), ..self.clone() }
    }

    pub fn append(&mut self, record: Record) -> Result<()> {
        assert!(self.history.len() < MOST_EVENTS, "the flight does not come to rest");
        record.stamped(self.history.len() + 1, |stamp| {
            Flight::admit(Some(&self.flight), &record.event, stamp)
                .map(|()| self.flight.apply(record.event.clone(), stamp))
        })?;
        self.now = record.at.plus_secs(1);
        self.history.push(record);
        Ok(())
    }

    pub fn offer(&mut self, role: Role, event: E) -> Result<()> {
        self.append(Record { event, role, at: self.now })
    }

    /// Records an event that must be admitted.
    #[track_caller]
    pub fn record(&mut self, event: E) {
        let admitted = self.offer(rightful_role(&event), event.clone());
        assert_eq!(admitted, Ok(()), "{event:?}");
    }

    /// The event that the engine owes the flight.
    pub fn owed(&self) -> Option<E> {
        self.flight.next(self.now, Launcher::Driver)
    }

    /// Records all that the engine owes.
    pub fn advance(&mut self) {
        while let Some(event) = self.owed() {
            self.record(event);
        }
    }

    /// Records one of the things that could happen now, and says whether there was any.
    pub fn step(&mut self, scenario: &Scenario, rng: &mut Rng) -> bool {
        let mut possible: Vec<E> =
            self.owed().into_iter().chain(self.flight.resumption()).collect();
        for (ix, effect) in self.flight.pending_effects() {
            let mishap =
                (effect == PendingEffect::Work && rng.u8(..6) == 0).then(|| self.mishap(ix, rng));
            possible.push(mishap.flatten().unwrap_or_else(|| self.outcome(ix, effect, scenario)));
        }
        possible.extend(self.flight.route().nodes().filter_map(|ix| self.attend(ix, scenario)));
        match (rng.choice(possible), self.flight.wakes_at()) {
            (Some(event), _) => self.record(event),
            (None, Some(due)) if due > self.now => self.now = due,
            (None, _) => return false,
        }
        true
    }

    /// Flies until nothing more can happen, in the order that `seed` gives.
    pub fn fly(mut self, scenario: &Scenario, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        while self.step(scenario, &mut rng) {}
        self
    }

    /// Some of the workers did not outlive their driver. The others fly on, and are adopted.
    pub fn lose_workers(&mut self, rng: &mut Rng) {
        for (ix, effect) in self.flight.pending_effects() {
            if effect == PendingEffect::Work && rng.bool() {
                self.record(self.lost(self.flight.route().id(ix).as_str()));
            }
        }
    }

    /// Something that delays an attempt and must not change how the flight ends.
    fn mishap(&self, ix: Ix, rng: &mut Rng) -> Option<E> {
        let (node, attempt) = self.attempt(self.flight.route().id(ix).as_str());
        let is_open = self.flight.paused.is_none() && self.flight.ended.is_none();
        Some(match (rng.u8(..4), &self.flight.board[ix]) {
            (0, _) => self.lost(node.as_str()),
            (1, Phase::Running(Stage::Stalled { .. })) => E::AttemptRevived { node, attempt },
            (1, Phase::Running(Stage::Working)) => {
                E::AttemptStalled { node, attempt, quiet_secs: 9, shortage: None }
            }
            (2, Phase::Running(Stage::Working)) => E::AttemptDeferred {
                node,
                attempt,
                until: self.now.plus_secs(rng.u64(..20)),
                reason: "no quota".into(),
                cause: Wait::Quota,
                receipt: Receipt::default(),
            },
            (3, _) if is_open => E::FlightPaused { reason: Pause::Interrupted },
            _ => return None,
        })
    }

    /// How the script says that a effect ends.
    fn outcome(&self, ix: Ix, effect: PendingEffect, scenario: &Scenario) -> E {
        let node = self.flight.node(ix);
        let (id, fate) = (node.id.as_str(), &scenario.fates[&node.id]);
        let is_idle = matches!(
            self.flight.board[ix],
            Phase::Running(Stage::Deferred { .. } | Stage::Claimed)
        );
        match node.option(&fate.pick) {
            _ if is_idle => self.lost(id),
            Some(pick) if node.is_expensive() || fate.fumbles || pick.abandons() => self.parked(id),
            Some(pick) => self.decided(id, &pick.label),
            None if effect == PendingEffect::Work && node.is_mutating() => self.delivered(id),
            None if self.failures(&node.id) < fate.failures => self.failed(id),
            None => self.done(id),
        }
    }

    /// What the script's person does about a node.
    fn attend(&self, ix: Ix, scenario: &Scenario) -> Option<E> {
        let id = self.flight.route().id(ix);
        let fate = &scenario.fates[id];
        match self.flight.board[ix].status() {
            _ if self.flight.ended.is_some() => None,
            NodeStatus::Parked if !fate.ignored => Some(answer(id.as_str(), &fate.pick)),
            NodeStatus::Failed if (1..=fate.retries).contains(&self.failures(id)) => {
                Some(E::NodeRetried(Retry::of(id.clone())))
            }
            _ => None,
        }
    }

    fn failures(&self, id: &Id) -> usize {
        let failed =
            |record: &&Record| matches!(&record.event, E::LegFailed { node, .. } if node == id);
        self.history.iter().filter(failed).count()
    }
}

/// News of a node's latest attempt, not yet recorded.
impl Pilot {
    pub fn attempt(&self, id: &str) -> (Id, u32) {
        (id.into(), self.flight.histories.get(id).map_or(0, |history| history.attempt))
    }

    pub fn done(&self, id: &str) -> E {
        let ((node, attempt), receipt) = (self.attempt(id), Receipt::default());
        E::LegDone { node, attempt, work: Work::default(), commit: None, receipt }
    }

    pub fn delivered(&self, id: &str) -> E {
        let ((node, attempt), receipt) = (self.attempt(id), Receipt::default());
        E::LegDelivered {
            node,
            attempt,
            work: Work::default(),
            branch: id.into(),
            start: None,
            receipt,
        }
    }

    pub fn failed(&self, id: &str) -> E {
        let ((node, attempt), receipt) = (self.attempt(id), Receipt::default());
        E::LegFailed {
            node,
            attempt,
            failure: Failure::new(FailureKind::Worker, "exit 1"),
            receipt,
        }
    }

    pub fn lost(&self, id: &str) -> E {
        let ((node, attempt), receipt) = (self.attempt(id), Receipt::default());
        E::AttemptLost { node, attempt, failure: Failure::new(FailureKind::Lost, "gone"), receipt }
    }

    pub fn parked(&self, id: &str) -> E {
        let ((node, attempt), receipt) = (self.attempt(id), Receipt::default());
        E::GateParked { node, attempt, note: None, artifact: None, receipt }
    }

    pub fn decided(&self, id: &str, pick: &str) -> E {
        let ((node, attempt), receipt) = (self.attempt(id), Receipt::default());
        E::GateDecided { node, attempt, decision: decision(pick), receipt }
    }
}

pub fn decision(pick: &str) -> Decision {
    Decision {
        pick: pick.into(),
        predicted: "this".into(),
        observed: "that".into(),
        gap: "some".into(),
    }
}

pub fn answer(gate: &str, pick: &str) -> E {
    E::GateAnswered(Answer::new(gate.into(), decision(pick)))
}

/// The one role that may record an event.
pub fn rightful_role(event: &E) -> Role {
    match event {
        E::GateAnswered(_)
        | E::GraphAmended { .. }
        | E::SettingsChanged { .. }
        | E::LegAccepted { .. }
        | E::LegRevised { .. }
        | E::LegSteered { .. }
        | E::LegAdded { .. }
        | E::LegsDropped { .. }
        | E::FollowingSet { .. }
        | E::BranchSynced { .. }
        | E::NodeRetried { .. }
        | E::NodeRerouted { .. }
        | E::FlightAbandoned { .. } => Role::Person,
        _ => Role::Driver,
    }
}
