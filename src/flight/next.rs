//! What can be done now. The driver, a rehearsal and an outside conductor all ask here.

use super::admit::check_runnable;
use super::event::{FlightEvent, Pause};
use super::graph::Ix;
use super::phase::{NodeStatus, Stage};
use super::settings::Settings;
use super::state::Flight;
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
    /// Check and land what it delivered.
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
        if launcher == Launcher::Nobody || !self.is_open() {
            return None;
        }
        // A conductor's legs are still reviewed here.
        let is_ours = |ix| launcher == Launcher::Driver || self.delivery(ix).is_some();
        let due = self.deferred().find(|(ix, until)| *until <= now && is_ours(*ix));
        let ready = self
            .board
            .first_ready()
            .filter(|ix| self.board.wave_for(*ix) <= self.settings.max_waves);
        if (due.is_some() || ready.is_some()) && self.is_out_of_budget() {
            let pause = FlightEvent::FlightPaused { reason: Pause::Budget };
            return Some(if self.has_second_tranche() {
                FlightEvent::TrancheGranted {}
            } else {
                pause
            });
        }
        if let Some((ix, _)) = due {
            return Some(FlightEvent::AttemptContinued {
                node: self.route().id(ix).clone(),
                attempt: self.history(ix).attempt,
            });
        }
        let ix = ready?;
        let node = self.node(ix);
        // An expensive gate is no conductor's to decide, so the engine parks it itself.
        let claimed = launcher == Launcher::Conductor && !node.is_expensive();
        let has_slot =
            self.board.running().len() < self.settings.slots(launcher == Launcher::Conductor);
        let has_runner = claimed || !node.needs_agent() || self.settings.worker.is_some();
        (has_slot && has_runner).then(|| FlightEvent::AttemptStarted {
            node: node.id.clone(),
            attempt: self.history(ix).attempt + 1,
            wave: self.board.wave_for(ix),
            claimed,
        })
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
                // Once the flight has ended, these too need their work put somewhere safe.
                Stage::Claimed | Stage::Deferred { .. } => {
                    pending_effects.extend(self.ended.as_ref().map(|_| (ix, PendingEffect::Work)))
                }
                Stage::Delivered(_) if self.awaits_review(ix) && self.ended.is_none() => {
                    pending_effects.push((ix, PendingEffect::Review))
                }
                Stage::Delivered(delivery) => queue.push((delivery.version, ix)),
            }
        }
        let first = queue.iter().min().filter(|_| self.diverged.is_none() || self.ended.is_some());
        pending_effects.extend(first.map(|(_, ix)| (*ix, PendingEffect::Land)));
        pending_effects
    }

    /// When a deferred attempt is next due, if the flight is in a state to take it up then.
    pub fn wakes_at(&self) -> Option<Timestamp> {
        self.deferred().map(|(_, until)| until).min().filter(|_| self.is_open())
    }

    /// Whether anything may start.
    pub(super) fn is_open(&self) -> bool {
        self.paused.is_none() && self.ended.is_none() && self.diverged.is_none()
    }

    /// The event that lifts a pause, unless the reason for it still holds.
    pub fn resumption(&self) -> Option<FlightEvent> {
        let still_holds = self.paused? == Pause::Budget && self.is_out_of_budget();
        (!still_holds && self.ended.is_none()).then_some(FlightEvent::FlightResumed {})
    }

    /// Refuses to fly on if a node that is still to come has nothing to run it.
    pub fn check_runnable(&self, settings: &Settings) -> Result<()> {
        let pending = self.board.with_status(NodeStatus::Pending).map(|ix| self.node(ix));
        check_runnable(pending, settings.worker.is_some(), self.branch.is_some())
    }

    fn deferred(&self) -> impl Iterator<Item = (Ix, Timestamp)> {
        self.stages().filter_map(|(ix, stage)| match stage {
            Stage::Deferred { until, .. } => Some((ix, *until)),
            _ => None,
        })
    }
}
