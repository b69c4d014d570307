//! Folds admitted events into a flight. Nothing here judges, and nothing here can fail.

use std::collections::{BTreeMap, VecDeque};

use super::board::Board;
use super::event::{Arming, Decision, Failure, FlightEvent, Pause, Receipt, Work};
use super::graph::{Id, Ix, Plan};
use super::phase::{Delivery, Parking, Phase, Stage};
use super::state::{
    Checkpoint, ColdQuestion, Ending, Evidence, Flight, History, Learned, Line, Status,
};
use crate::base::text;
use crate::base::time::Span;
use crate::journal::Stamp;
use crate::worker::Usage;
use crate::{Digest, Timestamp};

/// How many lines the state keeps of its log, so that its size follows the graph and not the history.
const LOG_LINES: usize = 200;

impl Flight {
    pub(super) fn armed(arming: Arming, stamp: &Stamp<'_>) -> Option<Self> {
        let Arming {
            name,
            path,
            workspace,
            branch,
            conducted,
            settings,
            rehearsal,
            forked_from,
            graph,
        } = arming;
        let mut flight = Self {
            name,
            stream: stamp.stream.clone(),
            version: stamp.version,
            workspace,
            armed_at: stamp.at,
            updated_at: stamp.at,
            forked_from,
            conducted,
            settings,
            branch,
            landed: None,
            diverged: None,
            board: Board::new(Plan::for_path(graph, path.as_str()).ok()?.into()),
            histories: BTreeMap::new(),
            checkpoints: Vec::new(),
            cold: Vec::new(),
            log: VecDeque::new(),
            spent: Usage::default(),
            tranches: 1,
            consent_used: false,
            overruns: 0,
            max_wave_width: 0,
            paused: None,
            ended: None,
        };
        let (nodes, routes) =
            (text::count(flight.route().len(), "node"), text::count(rehearsal.routes, "route"));
        flight.say(None, format!("armed with {nodes}, after a rehearsal of {routes}"));
        Some(flight)
    }

    pub(super) fn fold(&mut self, event: FlightEvent, stamp: &Stamp<'_>) {
        use FlightEvent as E;
        (self.version, self.updated_at) = (stamp.version, stamp.at);
        let who = stamp.actor.name();
        match event {
            E::FlightArmed(_) => {}
            E::SettingsChanged { settings } => {
                let (old, new) = (self.settings.budget, settings.budget);
                if (old.tokens, old.microusd) != (new.tokens, new.microusd) {
                    self.tranches = 1;
                }
                self.settings = *settings;
                self.say(None, format!("settings changed by {who}"));
            }
            E::GraphAmended { graph } => {
                if let Ok(plan) = self.route().plan.amended(graph) {
                    self.board.replan(plan.into());
                }
                self.say(None, format!("graph amended by {who}"));
            }
            E::WaveDone { wave, width } => {
                self.board.close_wave(stamp.at);
                self.say(None, format!("wave {wave} done, {width} wide"));
            }
            E::NodeRerouted { node, to } => self.reroute(&node, &to, who),
            E::QuestionFolded { question, into } => {
                self.say(
                    None,
                    format!("cold question {question} folded by {who}{}", after_colon(Some(&into))),
                );
                if let Some(cold) = self.cold.get_mut(question.wrapping_sub(1)) {
                    cold.folds_into = Some(into);
                }
            }
            E::FlightPaused { reason } => {
                self.paused = Some(reason);
                self.say(None, format!("paused: {}", reason.explanation()));
            }
            E::BranchDiverged(divergence) => {
                self.say(None, format!("stopped: {}", divergence.cause));
                self.diverged = Some(divergence);
            }
            E::BranchMended {} => {
                self.diverged = None;
                self.say(None, "the branch agrees with the journal again".into());
            }
            E::FlightResumed {} => {
                self.paused = None;
                self.say(None, "resumed".into());
            }
            E::TrancheGranted {} => {
                (self.tranches, self.consent_used) = (2, true);
                self.say(None, "the budget's second tranche is open, as agreed at arming".into());
            }
            E::FlightAbandoned { reason } => {
                self.say(None, format!("abandoned by {who}{}", after_colon(reason.as_deref())));
                self.ended = Some(Ending::ByPerson { reason });
            }
            E::FlightSuperseded { by } => {
                self.say(None, format!("superseded by {by}"));
                let complete = self.status() == Status::Complete;
                self.ended = Some(Ending::Superseded { by, complete });
            }
            E::NotificationFailed { channel, cause } => {
                self.say(None, format!("could not notify by {channel}: {cause}"))
            }
            event => {
                if let Some(ix) = event.node().and_then(|node| self.route().find(node)) {
                    self.fold_at(ix, event, stamp);
                }
            }
        }
    }

    /// Folds an event that is about one node.
    fn fold_at(&mut self, ix: Ix, event: FlightEvent, stamp: &Stamp<'_>) {
        use FlightEvent as E;
        let (now, version, who) = (self.updated_at, self.version, stamp.actor.name());
        if let Some(receipt) = event.receipt() {
            self.charge(ix, receipt);
            let was_stopped = self.paused.is_some() || self.ended.is_some();
            let history = self.history_mut(ix);
            history.keep(&event);
            history.losses = match event {
                E::AttemptLost { .. } => history.losses + u32::from(!was_stopped),
                _ => 0,
            };
        }
        let (phase, message) = match event {
            E::AttemptStarted { attempt, wave, claimed, .. } => {
                let (stage, verb) =
                    if claimed { (Stage::Claimed, "claimed") } else { (Stage::Working, "started") };
                self.start(ix, attempt, stage, stamp.hash);
                return self.say(Some(ix), format!("{verb} (attempt {attempt}, wave {wave})"));
            }
            E::LegAccepted { attempt, branch, .. } => {
                let history = self.history(ix);
                let branch = branch.or_else(|| history.last_failure.as_ref()?.branch.clone());
                let work = Work {
                    what_proved: branch.as_ref().and_then(|branch| history.proved_by(branch)),
                    accepted_by: Some(who.into()),
                    ..Work::default()
                };
                let delivery =
                    Delivery { version, work, branch, start: None, accepted: true, stalled: None };
                self.start(ix, attempt, Stage::Delivered(Box::new(delivery)), stamp.hash);
                return self.say(Some(ix), format!("accepted by {who}"));
            }
            E::LegDone { work, commit, .. } => return self.finish_leg(ix, work, commit),
            E::GateDecided { decision, .. } => return self.decide(ix, decision, None),
            E::GateAnswered(answer) => {
                let relayed =
                    answer.relayed_by.as_ref().map(|agent| format!("{who} (relayed by {agent})"));
                return self.decide(ix, answer.decision(), Some(relayed.as_deref().unwrap_or(who)));
            }
            E::AttemptStalled { quiet_secs, .. } => {
                let quiet = Span::from_secs(quiet_secs);
                (
                    self.with_stall(ix, Some(now)),
                    format!("stalled: no output and no file change for {quiet}"),
                )
            }
            E::AttemptRevived { .. } => (self.with_stall(ix, None), "working again".into()),
            E::AttemptDeferred { until, reason, .. } => {
                self.history_mut(ix).deferrals += 1;
                let message = format!("waits until {until}: {reason}");
                (Phase::Running(Stage::Deferred { until, reason }), message)
            }
            E::AttemptContinued { attempt, .. } => {
                let history = self.history_mut(ix);
                (history.launch, history.launch_hash) = (version, stamp.hash);
                (Phase::Running(Stage::Working), format!("continued (attempt {attempt})"))
            }
            E::AttemptLost { attempt, failure, .. } => {
                (Phase::Pending, format!("lost attempt {attempt}: {}", self.set_back(ix, failure)))
            }
            E::LegFailed { failure, .. } => {
                (Phase::Failed, format!("failed: {}", self.set_back(ix, failure)))
            }
            E::LegDelivered { work, branch, start, .. } => {
                let delivery = Delivery {
                    version,
                    work,
                    branch: Some(branch),
                    start,
                    accepted: false,
                    stalled: None,
                };
                (
                    Phase::Running(Stage::Delivered(Box::new(delivery))),
                    "delivered, waiting to land".into(),
                )
            }
            E::GateParked { note, artifact, .. } => {
                let message = format!("parked{}", after_colon(note.as_deref()));
                (Phase::Parked(Box::new(Parking { since: now, note, artifact })), message)
            }
            E::NodeRetried { .. } => (Phase::Pending, format!("retry asked for by {who}")),
            _ => return,
        };
        self.board.update(ix, phase);
        self.say(Some(ix), message);
    }

    /// A running node's phase, once it has stalled or come back to life.
    fn with_stall(&self, ix: Ix, stalled: Option<Timestamp>) -> Phase {
        Phase::Running(match &self.board[ix] {
            Phase::Running(Stage::Delivered(delivery)) => {
                Stage::Delivered(Box::new(Delivery { stalled, ..*delivery.clone() }))
            }
            _ => stalled.map_or(Stage::Working, |since| Stage::Stalled { since }),
        })
    }

    fn start(&mut self, ix: Ix, attempt: u32, stage: Stage, hash: Digest) {
        self.history_mut(ix).claimed = stage == Stage::Claimed;
        self.board.start(ix, Phase::Running(stage));
        let width = self.board.waves()[self.board.wave_of(ix) as usize - 1].members.len();
        self.max_wave_width = self.max_wave_width.max(width);
        let (launch, started_at) = (self.version, Some(self.updated_at));
        let history = self.history_mut(ix);
        (history.attempt, history.launch, history.started_at, history.deferrals) =
            (attempt, launch, started_at, 0);
        history.launch_hash = hash;
        history.denied_tools.clear();
    }

    fn charge(&mut self, ix: Ix, receipt: &Receipt) {
        self.spent += receipt.usage;
        let history = self.history_mut(ix);
        history.usage += receipt.usage;
        history.denied_tools.extend(receipt.denied_tools.iter().cloned());
        let is_retry = history.attempt > 1;
        let node = self.route().id(ix).clone();
        for question in &receipt.cold_questions {
            // Another attempt tends to come up with the same questions.
            if !(is_retry
                && self.cold.iter().any(|cold| cold.node == node && cold.question == *question))
            {
                let (node, question) = (node.clone(), question.clone());
                self.cold.push(ColdQuestion {
                    node,
                    question,
                    at: self.updated_at,
                    folds_into: None,
                });
            }
        }
    }

    /// Keeps a failure for the next attempt to learn from, and gives its message.
    fn set_back(&mut self, ix: Ix, failure: Failure) -> String {
        self.history_mut(ix).last_failure.insert(Box::new(failure)).message.clone()
    }

    fn finish_leg(&mut self, ix: Ix, work: Work, commit: Option<String>) {
        let node = self.node(ix);
        let (lands, graph) = (node.is_mutating() && self.branch.is_some(), &self.route().plan.dag);
        let landed_branch = match &self.board[ix] {
            Phase::Running(Stage::Delivered(delivery)) if lands => delivery.branch.clone(),
            _ => None,
        };
        let evidence = match &self.board[ix] {
            _ if node.check.is_some() => Evidence::Check,
            _ if lands && graph.check.is_some() => Evidence::GraphCheck,
            Phase::Running(Stage::Delivered(delivery)) if delivery.accepted => Evidence::Person,
            _ if node.run.is_none() || self.history(ix).claimed => Evidence::Claim,
            _ => Evidence::Exit,
        };
        let overrun = work.mvt_overrun
            || node.max_changed_lines.is_some_and(|most| work.changed_lines > most);
        self.overruns += usize::from(overrun);
        self.say(Some(ix), format!("done{}", after_colon(work.what_proved.as_deref())));
        if commit.is_some() {
            self.landed.clone_from(&commit);
        }
        let history = self.history_mut(ix);
        history
            .kept
            .retain(|kept| kept.branch().is_none_or(|it| Some(it) != landed_branch.as_deref()));
        let (launch, launch_hash) = (history.launch, history.launch_hash);
        self.note_checkpoint(
            ix,
            Learned::Leg { work, overrun, evidence, commit, launch, launch_hash },
        );
        self.board.finish(ix, None);
    }

    fn decide(&mut self, ix: Ix, decision: Decision, person: Option<&str>) {
        let pick = decision.pick.clone();
        self.say(Some(ix), format!("{} picked {pick:?}", person.unwrap_or("its worker")));
        if self.node(ix).option(&pick).is_some_and(|option| option.abandons()) {
            self.ended = Some(Ending::AtGate(self.route().id(ix).clone()));
        }
        self.note_checkpoint(ix, Learned::Gate { decision, person: person.map(str::to_owned) });
        let pruned = self.board.finish(ix, Some(pick));
        if !pruned.is_empty() {
            self.say(
                Some(ix),
                format!("pruned {}", text::list(pruned.iter().map(|ix| self.route().id(*ix)))),
            );
        }
    }

    fn reroute(&mut self, node: &Id, to: &Id, who: &str) {
        // The gate that ended the flight is asked again, in the light of the new route.
        if let Some(Ending::AtGate(gate)) = self.ended.take()
            && let Some(gate) = self.route().find(&gate)
        {
            self.board.set(gate, Phase::Pending);
        }
        self.board.replan(self.route().plan.rerouted(node, to).into());
        self.say(self.route().find(node), format!("rerouted to {to} by {who}"));
    }

    fn note_checkpoint(&mut self, ix: Ix, learned: Learned) {
        let ended = match &self.board[ix] {
            Phase::Parked(parking) => parking.since,
            _ => self.updated_at,
        };
        let position = self.checkpoints.len();
        let history = self.history_mut(ix);
        (history.checkpoint, history.last_failure) = (Some(position), None);
        let (attempt, took) =
            (history.attempt, ended.since(history.started_at.take().unwrap_or(ended)));
        let (node, wave) = (self.route().id(ix).clone(), self.board.wave_of(ix));
        self.checkpoints.push(Checkpoint { node, attempt, wave, took, learned });
    }

    fn history_mut(&mut self, ix: Ix) -> &mut History {
        self.histories.entry(self.board.route.id(ix).clone()).or_default()
    }

    fn say(&mut self, about: Option<Ix>, message: String) {
        if self.log.len() == LOG_LINES {
            self.log.pop_front();
        }
        let node = about.map(|ix| self.route().id(ix).clone());
        self.log.push_back(Line { version: self.version, at: self.updated_at, node, message });
    }
}

impl Pause {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Interrupted => "it was interrupted",
            Self::Budget => "the budget is down to its reserve",
            Self::Login => "the agent is not logged in",
        }
    }
}

fn after_colon(detail: Option<&str>) -> String {
    detail
        .map(|detail| format!(": {}", text::clip(&text::one_line(detail), 300)))
        .unwrap_or_default()
}
