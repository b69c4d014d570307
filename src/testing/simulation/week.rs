//! A week of one pull request, by the pure rules alone. So it can be longer than a story, and have merges.
//!
//! The follower dies between any effect and its record. GitHub repeats and reorders what it lists,
//! and refuses requests. People comment, edit, resolve, push and merge meanwhile.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::github::PullRequest;
use super::seeds_or;
use crate::Digest;
use crate::flight::event::{
    Errand, Failure, FailureKind, FlightEvent as E, Published, PullEnding, Retry,
};
use crate::flight::follow::{Local, Move, ROUNDS, Sight, Voice};
use crate::flight::schedule::next::PendingEffect;
use crate::flight::state::phase::NodeStatus;
use crate::flight::state::settings::Settings;
use crate::flight::tests::pilot::Pilot;
use crate::flight::tests::scenario::Scenario;
use crate::git::facts::CommitId;
use crate::worker::Worker;

struct Week {
    rng: Rng,
    pilot: Pilot,
    pull: PullRequest,
    /// Each commit, with all that it has.
    commits: BTreeMap<CommitId, BTreeSet<CommitId>>,
    /// The last look, which the follower may go on using after GitHub has changed.
    sight: Option<Sight>,
    is_calm: bool,
}

impl Week {
    fn new(seed: u64) -> Self {
        let settings = Settings { worker: Some(Worker::of("claude")), ..Settings::default() };
        let pilot = Pilot::arm(&Scenario::side_by_side(1).dag, settings);
        let (base, rng) = (CommitId::from("base"), Rng::with_seed(seed));
        let pull =
            PullRequest(Sight { head: base.clone(), base: base.clone(), ..Sight::default() });
        let mut week = Self {
            rng,
            pilot,
            pull,
            commits: [(base.clone(), [base].into())].into(),
            sight: None,
            is_calm: true,
        };
        while week.fly() {}
        week.pilot.record(E::PullPublished(Box::default()));
        week.pilot.record(E::FollowingSet { is_on: true });
        Self { is_calm: false, ..week }
    }

    fn tip(&self) -> CommitId {
        self.pilot.flight.tip().unwrap().clone()
    }

    fn commit(&mut self, parents: &[CommitId]) -> CommitId {
        let id = CommitId::from(self.commits.len().to_string());
        let history = parents
            .iter()
            .flat_map(|parent| &self.commits[parent])
            .cloned()
            .chain([id.clone()])
            .collect();
        self.commits.insert(id.clone(), history);
        id
    }

    fn strikes(&mut self, one_in: u32) -> bool {
        !self.is_calm && self.rng.u32(..one_in) == 0
    }

    /// One step of the driver, or of a person who retries a leg. Says whether there was any.
    fn fly(&mut self) -> bool {
        let flight = self.pilot.flight.clone();
        let failed = flight
            .board
            .with_status(NodeStatus::Failed)
            .map(|ix| E::NodeRetried(Retry::of(flight.route().id(ix).clone())))
            .next();
        let event = match (self.pilot.owed().or(failed), flight.pending_effects().first()) {
            (Some(event), _) => event,
            (None, Some((ix, _))) if flight.is_called_off(*ix) => {
                self.pilot.lost(flight.route().id(*ix).as_str())
            }
            (None, Some((ix, _))) if self.strikes(6) => {
                self.pilot.failed(flight.route().id(*ix).as_str())
            }
            (None, Some((ix, PendingEffect::Work))) if flight.must_land(*ix) => {
                self.pilot.delivered(flight.route().id(*ix).as_str())
            }
            (None, Some((ix, _))) => {
                let merged = if let Some(Errand::Merge { commit, .. }) = flight.errand_of(*ix) {
                    Some(commit.clone())
                } else {
                    None
                };
                let E::LegDone { node, attempt, work, receipt, .. } =
                    self.pilot.done(flight.route().id(*ix).as_str())
                else {
                    unreachable!()
                };
                let lands = flight.must_land(*ix) && (merged.is_some() || !self.strikes(4));
                let commit = lands
                    .then(|| self.commit(&Vec::from_iter(merged.into_iter().chain([self.tip()]))));
                E::LegDone { node, attempt, work, commit, receipt }
            }
            (None, None) => return false,
        };
        self.pilot.record(event);
        true
    }

    fn people_act(&mut self) {
        let Sight { base, head, .. } = self.pull.0.clone();
        match self.rng.u8(..12) {
            0..9 => self.pull.review(&mut self.rng),
            9 => (self.pull.0.base, self.pull.0.conflicts) = (self.commit(&[base]), true),
            10 => self.pull.0.head = self.commit(&[head]),
            _ => self.pilot.record(E::FollowingSet { is_on: true }),
        }
    }

    /// One move of the follower. Says whether there was any.
    fn follow(&mut self) -> bool {
        let sight = self.sight.take().unwrap_or_else(|| self.pull.look(&mut self.rng));
        let (tip, text) =
            (self.tip(), Digest::of(self.pilot.flight.checkpoints.len().to_string().as_bytes()));
        let history = self.commits[&tip].clone();
        let has = |commit: &CommitId| history.contains(commit);
        let local = Local {
            has_head: has(&sight.head),
            has_base: has(&sight.base),
            tip: tip.clone(),
            text,
        };
        let Some(next) = self.pilot.flight.follow(&sight, &local) else { return false };
        // A refused request does nothing, and after a lost answer or a crash nothing is recorded.
        let (is_refused, is_lost) = (self.strikes(8), self.strikes(5));
        let event = match next {
            _ if is_refused => return true,
            Move::Record(event) => *event,
            Move::Reply { root, body, then } => {
                self.pull.post(root, Voice::Own, body);
                *then
            }
            // GitHub refuses a push that is no fast-forward, which it may be after a late push by another.
            Move::Publish if !has(&self.pull.0.head) => {
                assert_ne!(sight.head, self.pull.0.head, "a push would be forced");
                return true;
            }
            Move::Publish => {
                self.pull.0.conflicts &= !has(&self.pull.0.base);
                self.pull.push(&tip);
                E::PullPublished(Box::new(Published { commit: tip, text, ..Published::default() }))
            }
            Move::TakeHead | Move::TakeBase => {
                let theirs =
                    if next == Move::TakeHead { sight.head.clone() } else { sight.base.clone() };
                match self.rng.bool() {
                    true => self.pilot.flight.leg_for_merge(
                        "theirs",
                        theirs,
                        &Failure::new(FailureKind::Conflict, ""),
                    ),
                    false => E::BranchSynced {
                        from: "theirs".into(),
                        commit: self.commit(&[tip, theirs]),
                        relayed_by: None,
                    },
                }
            }
        };
        if is_lost {
            self.pilot = self.pilot.restored();
        } else {
            self.pilot.record(event);
            self.sight = Some(sight);
        }
        true
    }

    fn play(mut self) {
        for _ in 0..self.rng.usize(20..120) {
            match self.rng.u8(..7) {
                0 => self.people_act(),
                1..3 => _ = self.fly(),
                _ => _ = self.follow(),
            }
            assert!(self.pilot.flight.pull.rounds <= ROUNDS, "it has had too many rounds");
        }
        self.is_calm = true;
        // Each `false` of the follower's ends its look, so it rests only after two in a row.
        let rests = (0..2000)
            .any(|_| !(self.fly() || self.follow() || self.follow() || self.grant_rounds()));
        assert!(rests, "it never comes to rest");
        self.check();
        self.pull.0.ending = Some(PullEnding::Closed {});
        while self.follow() {}
        assert!(!self.pilot.flight.pull.is_watched(), "it goes on after the end");
    }

    fn grant_rounds(&mut self) -> bool {
        let is_asked = self.pilot.flight.pull.watch.as_ref().is_some_and(|it| it.needs_rounds);
        is_asked.then(|| self.pilot.record(E::FollowingSet { is_on: true })).is_some()
    }

    fn check(&self) {
        self.pull.check(&self.pilot.flight);
        assert_eq!(self.pull.0.head, self.tip(), "GitHub lacks the last landing");
        assert!(!self.pull.0.conflicts, "a conflict is left");
    }
}

#[test]
fn every_week_acts_on_each_comment_once_and_answers_it_once() {
    for seed in seeds_or("0..200") {
        assert!(std::panic::catch_unwind(|| Week::new(seed).play()).is_ok(), "seed {seed} fails");
    }
}
