//! Which worker does a node, and what happens while that worker cannot work.

use serde::{Deserialize, Serialize};

use crate::base::text;
use crate::flight::event::{FlightEvent, Wait};
use crate::flight::graph::{Id, Ix, Node};
use crate::flight::state::Flight;
use crate::flight::state::phase::{Phase, Stage};
use crate::flight::state::settings::Settings;
use crate::worker::{Byline, Program, Worker};
use crate::{Error, Result, Timestamp};

/// How long after a login error a worker is tried again, while a fallback works.
const LOGIN_RETRY_SECS: u64 = 300;

/// A time in which a worker cannot work.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Downtime {
    pub worker: Worker,
    pub cause: Wait,
    /// When the worker may be tried again.
    pub until: Timestamp,
    /// In an outage, the one node that is trying it.
    pub probe: Option<Id>,
}

/// Whether a node that is ready, or that waits, can have a worker now.
#[derive(Debug, PartialEq)]
pub enum Staffing {
    Staffed,
    /// Once this is recorded.
    Change(Box<FlightEvent>),
    Waiting,
}

impl Settings {
    /// The profile of this name, or else the agent. Letter case does not count.
    pub fn worker_named(&self, name: &str) -> Option<Worker> {
        let profile = self.profiles.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        // A typo must not be taken for a command.
        let agent =
            || Some(Worker::of(name)).filter(|it| !matches!(it.program, Program::Command(_)));
        profile.map(|(_, worker)| worker.clone()).or_else(agent)
    }

    /// The worker that a node has unless something goes wrong.
    pub fn worker_for(&self, node: &Node) -> Option<Worker> {
        let named = node.worker.as_deref().and_then(|name| self.worker_named(name));
        named.or_else(|| self.worker.clone())
    }

    /// The workers beside the flight's own, each with what it is for.
    pub fn helpers(&self) -> impl Iterator<Item = (&'static str, &Worker)> {
        let reviewer = self.reviewer.iter().map(|worker| ("the reviewer", worker));
        let fallbacks = self.fallbacks.iter().map(|worker| ("the fallback", worker));
        reviewer.chain(fallbacks).chain(self.escalate.iter().map(|worker| ("--escalate", worker)))
    }

    /// How the record names a worker: by its profile, if it is one.
    pub fn byline(&self, worker: &Worker) -> Byline {
        match self.profiles.iter().find(|(_, profile)| *profile == worker) {
            Some((name, _)) => Byline { name: name.clone(), ..worker.byline() },
            None => worker.byline(),
        }
    }

    /// Refuses a graph that names a worker which these settings do not have, or could not stop.
    pub fn check_named_workers(&self, nodes: &[Node]) -> Result<()> {
        for (at, node) in nodes.iter().enumerate() {
            let Some(name) = &node.worker else { continue };
            let place = format!("nodes[{at}].worker");
            let worker = self.worker_named(name).ok_or_else(|| {
                let known = self.profiles.keys().map(String::as_str).chain(["claude", "codex"]);
                Error::input(format!("{place}: there is no worker {:?}", text::clip(name, 60)))
                    .hint(format!("the flight's workers are {}", text::quoted_list(known)))
                    .hint("a [workers.NAME] table in contrail.toml adds one, before the flight is armed")
            })?;
            worker
                .check()
                .and_then(|()| self.check_caps([&worker].into_iter()))
                .map_err(|it| it.within(place))?;
        }
        Ok(())
    }
}

impl Flight {
    /// The worker that has the node now.
    pub fn worker_of(&self, ix: Ix) -> Option<Worker> {
        self.history(ix).stand_in.clone().or_else(|| self.settings.worker_for(self.node(ix)))
    }

    /// The agent whose turn it is at the node: its worker, or the reviewer.
    pub fn agent_at(&self, ix: Ix) -> Option<Worker> {
        match self.delivery(ix) {
            Some(_) => self.settings.reviewer.clone(),
            None => self.worker_of(ix).filter(|_| self.node(ix).needs_agent()),
        }
    }

    /// The agents that could take the next turn at the node, best first.
    pub fn candidates(&self, ix: Ix) -> Vec<Worker> {
        let present = self.agent_at(ix);
        if present.is_none() || self.delivery(ix).is_some() {
            return present.into_iter().collect();
        }
        let settings = &self.settings;
        let is_last_repair = self.history(ix).brief.repair.is_some_and(|it| it.number == it.of);
        let first = [
            settings.escalate.clone().filter(|_| is_last_repair),
            present,
            settings.worker_for(self.node(ix)),
        ];
        first.into_iter().flatten().chain(settings.fallbacks.iter().cloned()).collect()
    }

    pub fn staffing(&self, ix: Ix, now: Timestamp) -> Staffing {
        let Some(present) = self.agent_at(ix) else { return Staffing::Staffed };
        let obstacle = |worker: &Worker| {
            let downtime = self.downtime_of(worker)?;
            (now < downtime.until || downtime.probe.is_some()).then_some(downtime.cause)
        };
        match self.candidates(ix).into_iter().find(|worker| obstacle(worker).is_none()) {
            Some(worker) if worker == present => Staffing::Staffed,
            Some(worker) => {
                let (node, cause) = (self.route().id(ix).clone(), obstacle(&present));
                Staffing::Change(Box::new(FlightEvent::WorkerChanged { node, worker, cause }))
            }
            // A quota may be one leg's alone, so each finds out for itself.
            None if obstacle(&present) == Some(Wait::Quota) => Staffing::Staffed,
            None => Staffing::Waiting,
        }
    }

    /// Whether a node waits for nothing but a login, which only a person can give.
    pub fn lacks_login(&self, now: Timestamp) -> bool {
        let is_logged_out = |worker: &Worker| {
            self.downtime_of(worker).is_some_and(|it| it.cause == Wait::Login && now < it.until)
        };
        let is_stuck = |ix: Ix| {
            let candidates = self.candidates(ix);
            !candidates.is_empty() && candidates.iter().all(is_logged_out)
        };
        !self.downtimes.is_empty() && self.deferred().any(|(ix, ..)| is_stuck(ix))
    }

    pub fn is_probe(&self, ix: Ix) -> bool {
        self.downtimes.iter().any(|it| it.probe.as_ref() == Some(self.route().id(ix)))
    }

    pub fn downtime_of(&self, worker: &Worker) -> Option<&Downtime> {
        self.downtimes.iter().find(|downtime| downtime.worker == *worker)
    }

    /// Notes what an event says of the agent at node `ix`. Call this before the event changes the node.
    pub fn track_downtime(&mut self, ix: Ix, event: &FlightEvent) {
        use FlightEvent as E;
        if self.downtimes.is_empty() && !matches!(event, E::AttemptDeferred { .. }) {
            return;
        }
        let (Some(worker), node) = (self.agent_at(ix), self.route().id(ix).clone()) else { return };
        let known = self.downtimes.extract_if(.., |it| it.worker == worker).next();
        let others_probe = known.as_ref().and_then(|it| it.probe.clone()).filter(|it| *it != node);
        let in_outage = known.as_ref().is_some_and(|it| it.cause == Wait::Outage);
        self.downtimes.extend(match event {
            E::AttemptDeferred { cause: cause @ (Wait::Quota | Wait::Outage), until, .. } => {
                Some(Downtime { worker, cause: *cause, until: *until, probe: others_probe })
            }
            E::AttemptDeferred { cause: Wait::Login, .. } => {
                let until = self.updated_at.plus_secs(LOGIN_RETRY_SECS);
                Some(Downtime { worker, cause: Wait::Login, until, probe: others_probe })
            }
            E::AttemptStarted { claimed: false, .. } | E::AttemptContinued { .. } if in_outage => {
                known.map(|known| Downtime { probe: Some(node), ..known })
            }
            E::WorkerAnswered { .. } => None,
            E::LegDelivered { .. } | E::LegDone { .. } | E::LegApproved { .. } if in_outage => None,
            // The attempt that was trying the worker has ended with nothing to show either way, so
            // another may try.
            _ if event.receipt().is_some() => {
                known.map(|known| Downtime { probe: others_probe, ..known })
            }
            _ => known,
        });
    }

    /// Hands the nodes that are not at work back to their own workers.
    pub fn reset_crew(&mut self) {
        self.downtimes.clear();
        for ix in self.route().nodes() {
            let is_at_work =
                matches!(self.board[ix], Phase::Running(Stage::Working | Stage::Stalled { .. }));
            if let Some(history) =
                self.histories.get_mut(self.board.route.id(ix)).filter(|_| !is_at_work)
            {
                history.hand_to(None);
            }
        }
    }
}
