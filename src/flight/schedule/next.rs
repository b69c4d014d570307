//! What can be done now. The driver, a rehearsal and an outside conductor all ask here.

use super::workers::Staffing;
use crate::flight::admit::check_runnable;
use crate::flight::event::{FlightEvent, Pause, Wait};
use crate::flight::graph::Ix;
use crate::flight::state::phase::{Delivery, NodeStatus, Stage};
use crate::flight::state::settings::Settings;
use crate::flight::state::{Flight, Status};
use crate::{Result, Timestamp};

/// Who would run a node that started now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launcher {
    Driver,
    Conductor,
    /// Nobody: only bring the record up to date.
    Nobody,
}

/// An effect that the history says should be under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PendingEffect {
    /// Run the attempt, or find out what became of it.
    Work,
    /// Have the reviewer read what it delivered.
    Review,
    /// Check and land what it delivered. These come last, in the order of the queue.
    Land,
}

impl Flight {
    /// The next event that the engine owes the flight. Record it and ask again, until there is none.
    pub fn next(&self, now: Timestamp, launcher: Launcher) -> Option<FlightEvent> {
        // A repair comes before its wave can close, so it costs no wave.
        let mut failed = self.repairs_due.iter().filter_map(|node| self.route().find(node));
        if let Some(grant) = failed.find_map(|ix| self.grant_for(ix)) {
            return Some(grant);
        }
        if let Some((wave, width)) = self.board.closable(self.ended.is_some()) {
            return Some(FlightEvent::WaveDone { wave, width });
        }
        if self.is_open() && self.lacks_login(now) {
            return Some(FlightEvent::FlightPaused { reason: Pause::Login });
        }
        if self.settings.until.is_some_and(|until| until <= now) && self.status() == Status::Flying
        {
            return Some(FlightEvent::FlightPaused { reason: Pause::Morning });
        }
        if launcher == Launcher::Nobody || !self.is_open() {
            return None;
        }
        // A conductor's legs are still reviewed here.
        let is_ours = |ix| {
            (launcher == Launcher::Driver || self.delivery(ix).is_some()) && !self.is_called_off(ix)
        };
        let mut waiting: Vec<_> = self.deferred().filter(|(ix, ..)| is_ours(*ix)).collect();
        let is_due = waiting.iter().any(|(_, until, _)| *until <= now);
        let can_start = self.board.first_ready().is_some_and(|ix| self.fits_the_waves(ix));
        if (!waiting.is_empty() || can_start) && self.left_to_spend().is_used_up() {
            return Some(FlightEvent::FlightPaused { reason: Pause::Cap });
        }
        if (is_due || can_start) && self.is_short_of_quota(now) {
            return Some(FlightEvent::FlightPaused { reason: Pause::Quota });
        }
        if self.is_out_of_budget() {
            return (is_due || can_start).then(|| match self.has_second_tranche() {
                true => FlightEvent::TrancheGranted {},
                false => FlightEvent::FlightPaused { reason: Pause::Budget },
            });
        }
        // The legs take turns at probing, and a new one goes first: one leg's own request may be what fails.
        waiting.sort_by_key(|(_, until, _)| *until);
        let go_on = |in_outage: bool| {
            let mut waiting =
                waiting.iter().filter(|(.., cause)| (*cause == Wait::Outage) == in_outage);
            // In an outage, the worker's downtime says when.
            waiting
                .find_map(|&(ix, until, _)| self.continuation(ix, in_outage || until <= now, now))
        };
        go_on(false).or_else(|| self.start_next(now, launcher)).or_else(|| go_on(true))
    }

    fn continuation(&self, ix: Ix, is_due: bool, now: Timestamp) -> Option<FlightEvent> {
        let (node, attempt) = (self.route().id(ix).clone(), self.history(ix).attempt);
        self.once_staffed(
            ix,
            now,
            is_due.then_some(FlightEvent::AttemptContinued { node, attempt }),
        )
    }

    fn start_next(&self, now: Timestamp, launcher: Launcher) -> Option<FlightEvent> {
        let is_conducted = launcher == Launcher::Conductor;
        if !self.has_slot(is_conducted) {
            return None;
        }
        self.board.ready().filter(|ix| self.fits_the_waves(*ix)).find_map(|ix| {
            let node = self.node(ix);
            // An expensive gate is no conductor's to decide, so the engine parks it itself.
            let claimed = is_conducted && !node.is_expensive();
            let start = FlightEvent::AttemptStarted {
                node: node.id.clone(),
                attempt: self.history(ix).attempt + 1,
                wave: self.board.wave_for(ix),
                claimed,
            };
            match claimed || !node.needs_agent() {
                true => Some(start),
                false => self.worker_of(ix).and_then(|_| self.once_staffed(ix, now, Some(start))),
            }
        })
    }

    /// `launch`, if the node has an agent that can work and a share to spend; or the change that gives it one.
    fn once_staffed(
        &self,
        ix: Ix,
        now: Timestamp,
        launch: Option<FlightEvent>,
    ) -> Option<FlightEvent> {
        match self.staffing(ix, now) {
            Staffing::Change(change) => Some(*change),
            Staffing::Staffed => launch.filter(|_| !self.unshared().is_used_up()),
            Staffing::Waiting => None,
        }
    }

    /// Whether another node may start, `claimed` by a conductor or not.
    pub fn has_slot(&self, claimed: bool) -> bool {
        let (running, slots) = (self.board.running().len(), self.settings.slots(claimed));
        running < slots || running - self.waiting_to_land().count() < slots
    }

    pub fn waiting_to_land(&self) -> impl Iterator<Item = (Ix, &Delivery)> {
        self.stages().filter_map(|(ix, stage)| match stage {
            Stage::Delivered(delivery) if !self.awaits_review(ix) => Some((ix, &**delivery)),
            _ => None,
        })
    }

    /// How many legs may be checked at once. With no branch, checks share the workspace.
    pub fn landing_width(&self) -> usize {
        let is_wide = self.branch.is_some() && self.ended.is_none();
        let width = self.settings.land_jobs.or(self.settings.check_room);
        width.filter(|_| is_wide).map_or(1, |width| width.max(1) as usize)
    }

    fn is_short_of_quota(&self, now: Timestamp) -> bool {
        self.week.is_some_and(|week| {
            week.percent_left < self.settings.keep_quota && now < week.resets_at
        })
    }

    fn fits_the_waves(&self, ix: Ix) -> bool {
        self.board.wave_for(ix) <= self.settings.max_waves
    }

    /// The effects that should be under way. Recovery is nothing more than taking these up.
    pub fn pending_effects(&self) -> Vec<(Ix, PendingEffect)> {
        let mut pending_effects = Vec::new();
        let mut queue = Vec::new();
        for (ix, stage) in self.stages() {
            match stage {
                Stage::Working | Stage::Stalled { .. } => {
                    pending_effects.push((ix, PendingEffect::Work))
                }
                // Once they are called off, these too need their work put somewhere safe.
                Stage::Claimed | Stage::Deferred { .. } => pending_effects
                    .extend(self.is_called_off(ix).then_some((ix, PendingEffect::Work))),
                Stage::Delivered(_) if self.awaits_review(ix) && !self.is_called_off(ix) => {
                    pending_effects.push((ix, PendingEffect::Review))
                }
                Stage::Delivered(delivery) => queue.push((delivery.version, ix)),
            }
        }
        queue.retain(|(_, ix)| {
            self.diverged.is_none() && self.checks.red.is_none() || self.is_called_off(*ix)
        });
        queue.sort();
        pending_effects.extend(queue.into_iter().map(|(_, ix)| (ix, PendingEffect::Land)));
        pending_effects
    }

    /// When a node that waits is next due, if the flight is in a state to take it up then.
    pub fn wakes_at(&self) -> Option<Timestamp> {
        let retried_at = |ix| {
            let downtime = self.downtime_of(&self.agent_at(ix)?)?;
            (downtime.cause != Wait::Quota).then_some(downtime.until)
        };
        let waiting = self.deferred().map(|(ix, until, _)| retried_at(ix).unwrap_or(until));
        let ready = self.board.ready().take_while(|_| !self.downtimes.is_empty());
        let ready = ready.filter(|ix| self.fits_the_waves(*ix)).filter_map(retried_at);
        waiting.chain(ready).min().filter(|_| self.is_open())
    }

    /// Whether anything may start.
    pub fn is_open(&self) -> bool {
        self.paused.is_none() && self.ended.is_none() && self.diverged.is_none()
    }

    /// The event that lifts a pause, unless the reason for it still holds.
    pub fn resumption(&self) -> Option<FlightEvent> {
        let still_holds = match self.paused? {
            Pause::Budget => self.is_out_of_budget(),
            Pause::Cap => self.left_to_spend().is_used_up(),
            Pause::Interrupted | Pause::Login | Pause::Red | Pause::Morning | Pause::Quota => false,
        };
        (!still_holds && self.ended.is_none()).then_some(FlightEvent::FlightResumed {})
    }

    /// Refuses to fly on if a node that is still to come has nothing to run it.
    pub fn check_runnable(&self, settings: &Settings) -> Result<()> {
        let pending = self.board.with_status(NodeStatus::Pending).map(|ix| self.node(ix));
        check_runnable(pending, Some(settings), self.branch.is_some())
    }

    pub fn deferred(&self) -> impl Iterator<Item = (Ix, Timestamp, Wait)> {
        self.stages().filter_map(|(ix, stage)| match stage {
            Stage::Deferred { until, cause, .. } => Some((ix, *until, *cause)),
            _ => None,
        })
    }
}
