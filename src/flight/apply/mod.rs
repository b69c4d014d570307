//! Folds admitted events into a flight. Nothing here judges, and nothing here can fail.

mod morning;
mod node;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::event::{Arming, FlightEvent, Pause, Wait};
use super::graph::{Ix, Plan};
use super::state::board::Board;
use super::state::history::History;
use super::state::proof::{Checks, Snapshot};
use super::state::{Ending, Flight, Line, Status};
use crate::Role;
use crate::base::text;
use crate::journal::Stamp;
use crate::worker::{Unknown, Usage};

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
            found_check,
            green,
        } = arming;
        let held = branch.iter().map(|branch| Snapshot::of(&branch.base)).collect();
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
            caps: Default::default(),
            branch,
            landed: None,
            diverged: None,
            off_branch: Default::default(),
            checks: Checks { green, held, ..Checks::default() },
            found_check,
            board: Board::new(Plan::for_path(graph, path.as_str()).ok()?.into()),
            errands: Vec::new(),
            pull: Default::default(),
            histories: BTreeMap::new(),
            repairs_due: BTreeSet::new(),
            checkpoints: Vec::new(),
            cold: Vec::new(),
            log: VecDeque::new(),
            spent: Usage::default(),
            unknown: Unknown::default(),
            downtimes: Vec::new(),
            week: None,
            tranches: 1,
            consent_used: false,
            overruns: 0,
            max_wave_width: 0,
            longest_queue: 0,
            paused: None,
            ended: None,
        };
        flight.work_out_caps();
        let (nodes, routes) =
            (text::count(flight.route().len(), "node"), text::count(rehearsal.routes, "route"));
        flight.say(None, format!("armed with {nodes}, after a rehearsal of {routes}"));
        Some(flight)
    }

    pub(super) fn fold(&mut self, event: FlightEvent, stamp: &Stamp<'_>) {
        use FlightEvent as E;
        (self.version, self.updated_at) = (stamp.version, stamp.at);
        let who = stamp.actor.name();
        // Whoever acts after the time that `--until` gave is up, and wants the flight to go on.
        let is_up = stamp.actor.role() == Role::Person || matches!(event, E::FlightResumed {});
        match event {
            E::FlightArmed(_) => {}
            E::SettingsChanged { settings } => {
                let (old, new) = (self.settings.budget, settings.budget);
                if (old.tokens, old.microusd) != (new.tokens, new.microusd) {
                    self.tranches = 1;
                }
                let (old, new) = (std::mem::replace(&mut self.settings, *settings), &self.settings);
                if (&old.worker, &old.fallbacks, &old.escalate)
                    != (&new.worker, &new.fallbacks, &new.escalate)
                {
                    self.reset_crew();
                }
                self.work_out_caps();
                self.say(None, format!("settings changed by {who}"));
            }
            E::GraphAmended { graph } => {
                let old = &self.route().plan.dag;
                if (&old.check, &old.setup, &old.workdir)
                    != (&graph.check, &graph.setup, &graph.workdir)
                {
                    self.checks.green = None;
                }
                if let Ok(plan) = self.route().plan.amended(graph) {
                    self.board.replan(plan.into());
                }
                self.work_out_caps();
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
            E::BranchChecked { failure: None, .. } => {
                self.checks.warm = None;
                self.say(None, "the branch is green in a new folder".into());
            }
            E::BranchChecked { failure: Some(failure), .. } => {
                self.say(
                    None,
                    format!("paused: {}: {}", Pause::Red.explanation(), failure.message),
                );
                (self.paused, self.checks.red) = (Some(Pause::Red), Some(failure));
            }
            E::BranchSynced { from, commit, relayed_by } => {
                self.landed = Some(commit);
                self.checks.warm.take_if(|_| self.board.route.plan.dag.check.is_some());
                self.say(None, format!("synced with {from} by {}", relayed(who, relayed_by)));
            }
            E::FlightResumed {} => {
                (self.paused, self.checks.red) = (None, None);
                self.downtimes.retain(|downtime| downtime.cause != Wait::Login);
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
            E::LegAdded { node, after, errand, relayed_by } => {
                self.add_leg(&node, &after, errand, &relayed(who, relayed_by))
            }
            E::LegsDropped { nodes, commit, by_hand, off_branch, relayed_by } => {
                self.off_branch.retain(|node| !nodes.contains(node));
                self.off_branch.extend(off_branch);
                let how = if by_hand {
                    "taken out by hand, with git".into()
                } else {
                    format!("dropped by {}", relayed(who, relayed_by))
                };
                self.drop_legs(&nodes, commit, &how);
            }
            event @ (E::PullPublished(_)
            | E::FollowingSet { .. }
            | E::PullSeen(_)
            | E::ThreadAnswered { .. }
            | E::PullEnded(_)) => self.fold_pull(event, who),
            E::NotificationFailed { channel, cause } => {
                self.say(None, format!("could not notify by {channel}: {cause}"))
            }
            event => {
                if let Some(ix) = event.node().and_then(|node| self.route().find(node)) {
                    self.fold_at(ix, event, stamp);
                }
            }
        }
        self.settings.until.take_if(|until| is_up && *until <= stamp.at);
    }

    fn work_out_caps(&mut self) {
        self.caps = self.settings.caps_on(self.route());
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
            Self::Cap => "its spending has reached the cap",
            Self::Red => "the branch itself is red",
            Self::Morning => "the time that --until gave has come",
            Self::Quota => "the week's quota is down to what --keep-quota keeps",
        }
    }
}

impl Wait {
    /// The rest of a sentence that begins with the worker's name.
    fn explanation(self) -> &'static str {
        match self {
            Self::Quota => "is out of quota",
            Self::Outage => "cannot reach its model",
            Self::Login => "is not logged in",
            Self::Cap | Self::Machine | Self::Morning | Self::Note => "has to wait",
        }
    }
}

fn relayed(person: &str, by: Option<String>) -> String {
    by.map_or_else(|| person.into(), |agent| format!("{person} (relayed by {agent})"))
}

fn after_colon(detail: Option<&str>) -> String {
    detail
        .map(|detail| format!(": {}", text::clip(&text::one_line(detail), 300)))
        .unwrap_or_default()
}
