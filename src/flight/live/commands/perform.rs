//! Carries out one of a flight's [`Action`]s. Every front end comes through here.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Result;
use crate::base::action::Offer;
use crate::base::limits;
use crate::flight::Status;
use crate::flight::action::Action;
use crate::flight::admit::check_note;
use crate::flight::event::{Failure, FlightEvent, Retry};
use crate::flight::graph::{self, Dag, Id, Ix};
use crate::flight::live::{Endpoints, Handle, Observer, Proposal, Proposed};
use crate::flight::state::phase::Phase;
use crate::system::input;

/// What came of an action that was not refused.
#[derive(Debug)]
pub enum Outcome {
    /// The action is on the record, and a driver takes it from there.
    Recorded,
    /// Each difference, in words.
    Amended(Vec<String>),
    Landed,
    /// The flight's driver is checking the work.
    Checking,
    FailedAgain(Box<Failure>),
    /// This leg is to do it.
    Added(Id),
    Dropped,
    /// Nothing has changed. `built_on` are the legs that would have to go too.
    NotDropped {
        nodes: Vec<Id>,
        failure: Box<Failure>,
        built_on: Vec<Id>,
    },
    Proposed(Proposed),
    Merged,
    /// The flight's branch has all of this one already.
    UpToDate(String),
    /// The flight's branch has not moved. `log` has the check's output.
    NotMerged {
        from: String,
        failure: Box<Failure>,
        log: PathBuf,
    },
    Flying,
    /// A resume changed nothing, for this reason.
    StillHeld(String),
    /// The running legs are being left to finish.
    Pausing,
    Paused,
    Abandoned,
}

impl Handle<'_> {
    pub fn perform(
        &mut self,
        action: Action,
        endpoints: &Endpoints,
        observer: &mut dyn Observer,
    ) -> Result<Outcome> {
        let recorded = match action {
            Action::Answer(answers) => self.answer(answers),
            Action::Retry { nodes, note, from_kept } => {
                self.retry(&nodes, &Retry { note, from_kept, ..Retry::default() })
            }
            Action::Revise { node: Some(node), note } => {
                self.decide([self.flight().revision(self.flight().route().locate(&node)?, note)])
            }
            Action::Revise { node: None, note } => {
                return check_note(&note)
                    .and_then(|()| self.add_leg(self.flight().leg_for_note(&note)));
            }
            Action::Drop { nodes, rework } => return self.drop_legs(&nodes, rework),
            Action::Propose { follow } => {
                let proposed = self.propose(&Proposal::default())?;
                return if follow && self.flight().pull.open().is_some() {
                    self.follow().map(|()| Outcome::Proposed(proposed))
                } else {
                    Ok(Outcome::Proposed(proposed))
                };
            }
            Action::Unfollow => self.decide([FlightEvent::FollowingSet { is_on: false }]),
            Action::Reroute { node, to } => self.decide([FlightEvent::NodeRerouted { node, to }]),
            Action::Abandon { reason } => self.abandon(reason),
            Action::Amend { graph } => {
                return self.amend(read_graph(&graph)?).map(Outcome::Amended);
            }
            Action::Sync { from } => return self.sync(from),
            Action::Accept { node }
                if self
                    .flight()
                    .awaiting_acceptance()
                    .any(|ix| *self.flight().route().id(ix) == node) =>
            {
                self.decide([FlightEvent::DoubtAccepted { node, relayed_by: None }])
            }
            Action::Accept { node } => {
                self.accept(&node, endpoints, observer)?;
                let (flight, ix) = (self.flight(), self.flight().route().locate(&node)?);
                return Ok(match (&flight.board[ix], &flight.history(ix).last_failure) {
                    (Phase::Done { .. }, _) => Outcome::Landed,
                    (Phase::Failed, Some(failure)) => Outcome::FailedAgain(failure.clone()),
                    _ => Outcome::Checking,
                });
            }
            Action::Pause | Action::Stop => {
                self.pause(matches!(action, Action::Stop))?;
                return Ok(if self.flight().is_pausing(self.liveness()) {
                    Outcome::Pausing
                } else {
                    Outcome::Paused
                });
            }
            Action::Restart => {
                return self.pause(true).and_then(|()| {
                    self.perform(Action::Resume(Default::default()), endpoints, observer)
                });
            }
            Action::Resume(_) if self.flight().is_pausing(self.liveness()) => {
                self.report([FlightEvent::FlightResumed {}])?;
                return self.fly_on(endpoints).map(|()| Outcome::Flying);
            }
            Action::Resume(changes) => {
                let settings = self
                    .flight()
                    .settings_after(|present| Ok(changes.clone().over(present.clone())))?;
                self.detach(settings, endpoints)?;
                let (flight, now) = (self.flight(), crate::Timestamp::now());
                let is_held = matches!(flight.status(), Status::Paused | Status::Error)
                    || flight.diverged.is_some();
                let hold =
                    flight.holds(self.liveness(), now).into_iter().find(|hold| hold.node.is_none());
                return Ok(hold
                    .filter(|_| is_held)
                    .map_or(Outcome::Flying, |hold| Outcome::StillHeld(hold.reason)));
            }
        };
        recorded?;
        Ok(if self.flight().status() == Status::Abandoned {
            Outcome::Abandoned
        } else {
            Outcome::Recorded
        })
    }

    /// Starts a driver in the background, if an action has left work for one. A pause holds.
    pub fn fly_on(&mut self, endpoints: &Endpoints) -> Result<()> {
        if self.flight().paused.is_some() || !self.flight().can_resume(self.liveness()) {
            return Ok(());
        }
        let detached = self.detach(self.flight().settings.clone(), endpoints);
        // Another process may have started one meanwhile.
        detached.map(drop).or_else(|error| self.liveness().has_driver().then_some(()).ok_or(error))
    }

    /// What can be done about the node, or with none about the whole flight.
    pub fn offers(&self, ix: Option<Ix>) -> Vec<Offer> {
        let flight = self.flight();
        if self.is_imported || !flight.has_its_name() || !self.workspace.is_dir() {
            return Vec::new();
        }
        ix.map_or_else(
            || [flight.offers(self.liveness()), flight.pull_offers(self.has_follower())].concat(),
            |ix| flight.offers_at(ix),
        )
    }
}

/// The graph in a file, with its warnings told and its faults as the error.
pub fn read_graph(file: &Path) -> Result<Arc<Dag>> {
    let (text, name) = (input::read_text(file, limits::GRAPH_BYTES)?, input::name(file));
    let (dag, findings) = graph::read(&text).map_err(|error| error.within(&name))?;
    findings.report(&name).map(|()| Arc::new(dag))
}
