//! What holds a flight or a node back, and the commands that free it.

pub mod notice;
pub mod remarks;

use std::collections::BTreeSet;

use serde::Serialize;

use super::action;
use super::event::{Failure, FailureKind, Pause, Wait};
use super::graph::{Id, Ix};
use super::render::{AttemptView, CheckpointView};
use super::schedule::repair::NoRepair;
use super::schedule::spending::Caps;
use super::schedule::workers::Staffing;
use super::state::kept::Kept;
use super::state::phase::{NodeStatus, Phase, Pruning, Stage};
use super::state::{Ending, Flight, Status};
use crate::Timestamp;
use crate::base::text;

/// What the history cannot know: whether anything is at work on the flight at this moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Flying,
    /// A driver is there, and one of its legs shows no life.
    Stalled,
    /// A driver is there, and a signal has stopped it. That is shown as stalled too.
    Suspended {
        process: i32,
    },
    /// There is work to do, and no driver to do it.
    NoDriver,
    /// An outside conductor has the running nodes.
    Conducted,
    /// There is nothing for a driver to do.
    Idle,
}

impl Liveness {
    pub fn has_driver(self) -> bool {
        matches!(self, Self::Flying | Self::Stalled | Self::Suspended { .. })
    }
}

impl Serialize for Liveness {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(match self {
            Self::Flying => "flying",
            Self::Stalled | Self::Suspended { .. } => "stalled",
            Self::NoDriver => "no_driver",
            Self::Conducted => "conducted",
            Self::Idle => "idle",
        })
    }
}

/// One thing that stands in the way, or just where a node stands.
#[derive(Debug, Serialize)]
pub struct Hold {
    /// `None` when it is about the whole flight.
    pub node: Option<Id>,
    pub status: Option<NodeStatus>,
    pub reason: String,
    pub details: Vec<String>,
    /// Command lines, each of which is one way forward.
    pub commands: Vec<String>,
}

impl Flight {
    pub fn liveness(&self, has_driver: bool) -> Liveness {
        let is_stalled = self.stages().any(|(_, stage)| stage.stalled_since().is_some());
        let is_conducted = self.stages().any(|(_, stage)| *stage == Stage::Claimed);
        match (has_driver, self.status()) {
            (true, _) if is_stalled => Liveness::Stalled,
            (true, _) => Liveness::Flying,
            (false, Status::Flying) if is_conducted => Liveness::Conducted,
            (false, Status::Flying) => Liveness::NoDriver,
            (false, _) => Liveness::Idle,
        }
    }

    /// Whether to start a driver, as after an answer: there is work, and nobody else is to do it.
    pub fn can_resume(&self, liveness: Liveness) -> bool {
        !self.conducted
            && !liveness.has_driver()
            && matches!(self.status(), Status::Flying | Status::Paused)
    }

    /// Whether a person has paused it, and its driver is still seeing the running legs out.
    pub fn is_pausing(&self, liveness: Liveness) -> bool {
        self.paused == Some(Pause::Interrupted)
            && self.ended.is_none()
            && liveness.has_driver()
            && self.stages().any(|(_, stage)| stage.is_here() || stage.is_delivered())
    }

    /// Everything that the flight is waiting for.
    pub fn holds(&self, liveness: Liveness, now: Timestamp) -> Vec<Hold> {
        let statuses = [NodeStatus::Failed, NodeStatus::Parked, NodeStatus::Running];
        let nodes = statuses
            .into_iter()
            .flat_map(|status| self.board.with_status(status))
            .chain(self.awaiting_acceptance())
            .filter(|_| self.ended.is_none());
        self.whole_flight_hold(liveness)
            .into_iter()
            .chain(nodes.map(|ix| self.hold_at(ix, now)))
            .collect()
    }

    /// The nodes that hold nothing back, and yet have work kept that did not land.
    pub fn kept_elsewhere(&self, now: Timestamp) -> Vec<Hold> {
        let is_listed = |ix: Ix| {
            use NodeStatus as S;
            self.ended.is_none()
                && (matches!(self.board[ix].status(), S::Failed | S::Parked | S::Running)
                    || !self.open_doubts(self.route().id(ix)).is_empty())
        };
        let has_kept =
            |ix: Ix| !self.history(ix).kept.is_empty() || self.history(ix).patch.is_some();
        let nodes = self.route().nodes().filter(|ix| has_kept(*ix) && !is_listed(*ix));
        nodes.map(|ix| self.hold_at(ix, now)).collect()
    }

    /// Where one node stands, and then whatever it is waiting for, however far above it.
    pub fn holds_on(&self, ix: Ix, liveness: Liveness, now: Timestamp) -> Vec<Hold> {
        let mut holds = vec![self.hold_at(ix, now)];
        if self.board[ix] == Phase::Pending {
            let is_cause = |above: &Ix| {
                !matches!(
                    self.board[*above],
                    Phase::Pending | Phase::Done { .. } | Phase::Pruned(_)
                )
            };
            holds.extend(
                self.route()
                    .ancestors(ix)
                    .into_iter()
                    .filter(is_cause)
                    .map(|above| self.hold_at(above, now)),
            );
        }
        if matches!(self.board[ix], Phase::Pending | Phase::Running(_)) {
            holds.extend(self.whole_flight_hold(liveness));
        }
        holds
    }

    fn whole_flight_hold(&self, liveness: Liveness) -> Option<Hold> {
        if let Liveness::Suspended { process } = liveness {
            let reason = "its driver is suspended, so nothing starts, lands or times out".into();
            let commands = vec![format!("kill -CONT {process}")];
            return Some(Hold { node: None, status: None, reason, details: Vec::new(), commands });
        }
        let resume = self.command("resume", None);
        if let Some(red) = self.checks.red.as_ref().filter(|_| self.status() == Status::Paused) {
            let reason =
                format!("{}: {}, with no leg's work on it", Pause::Red.explanation(), red.message);
            let advice = "mend the cause, or commit a fix to the branch; the work that is waiting lands then".into();
            let commands = vec![if self.conducted { self.command("next", None) } else { resume }];
            return Some(Hold {
                node: None,
                status: None,
                reason,
                details: [red.evidence(), vec![advice]].concat(),
                commands,
            });
        }
        // A conductor's flight has no driver to resume, so its settings change by arming it again.
        let with_flags = match self.conducted {
            true => {
                let graph = text::shell_word(Self::folder(&self.name).join("dag.json").display());
                format!("contrail flight arm {graph} --path {}", text::shell_word(&self.name))
            }
            false => resume.clone(),
        };
        let (reason, commands) = match (&self.ended, self.status(), self.paused) {
            (Some(Ending::Superseded { by, .. }), ..) => {
                (format!("{by} took this flight's place"), Vec::new())
            }
            (Some(Ending::AtGate(gate)), ..) => {
                (format!("the answer at {gate} abandoned the flight"), self.ways_to_reopen())
            }
            (Some(Ending::ByPerson { reason }), ..) => {
                let reason = reason
                    .as_ref()
                    .map(|reason| format!(": {}", text::one_line(reason)))
                    .unwrap_or_default();
                (format!("a person abandoned the flight{reason}"), self.ways_to_reopen())
            }
            _ if self.diverged.is_some() => {
                self.diverged.clone().map(|it| (it.cause, it.commands))?
            }
            (_, Status::Paused, Some(Pause::Budget)) => (
                format!("{}; spent: {}", Pause::Budget.explanation(), self.spend()),
                vec![with_flags + &self.larger("budget", self.settings.budget.limits())],
            ),
            (_, Status::Paused, Some(Pause::Cap)) => (
                format!("{}; spent: {}", Pause::Cap.explanation(), self.spend()),
                vec![with_flags + &self.larger("max", self.caps)],
            ),
            (_, Status::Paused, Some(pause @ Pause::Login)) => {
                (format!("{}; log it in, then resume", pause.explanation()), vec![resume])
            }
            (_, Status::Paused, Some(pause @ Pause::Quota)) => {
                let week = self
                    .week
                    .map(|it| format!("; {}% is left until {}", it.percent_left, it.resets_at));
                (
                    format!("{}{}", pause.explanation(), week.unwrap_or_default()),
                    vec![resume.clone(), resume + " --keep-quota 0"],
                )
            }
            (_, Status::Paused, Some(pause)) if self.conducted => {
                (pause.explanation().into(), vec![self.command("next", None) + " --resume"])
            }
            (_, Status::Paused, Some(pause)) => (pause.explanation().into(), vec![resume]),
            (_, Status::Error, _) => {
                let most = self.settings.max_waves;
                (
                    format!("the flight needs more than its {most} waves"),
                    vec![format!("{with_flags} --max-waves {}", most.saturating_mul(2))],
                )
            }
            (_, Status::Flying, _) if liveness == Liveness::NoDriver => {
                let next = if self.conducted { self.command("next", None) } else { resume };
                ("there is work to do, and no driver".into(), vec![next])
            }
            _ => return None,
        };
        Some(Hold { node: None, status: None, reason, details: Vec::new(), commands })
    }

    /// The flags that would allow as much again as has been spent.
    fn larger(&self, flag: &str, limits: Caps) -> String {
        let tokens = limits.tokens.map(|limit| {
            format!(" --{flag}-tokens {}", limit.max(self.spent.tokens).max(1).saturating_mul(2))
        });
        let usd = limits.microusd.map(|limit| {
            format!(
                " --{flag}-usd {}",
                (limit.max(self.spent.microusd).dollars() * 2.0).ceil().max(1.0)
            )
        });
        tokens.into_iter().chain(usd).collect()
    }

    fn ways_to_reopen(&self) -> Vec<String> {
        let plan = &self.route().plan;
        let originals =
            plan.dag.pruned.iter().filter_map(|sibling| {
                self.route().find(plan.stand_in(sibling.sibling_of.as_ref()?))
            });
        let replaceable = originals.filter(|ix| self.is_replaceable(*ix)).collect::<BTreeSet<_>>();
        replaceable
            .into_iter()
            .flat_map(|ix| self.commands_for(&action::REROUTE, ix, self.name.as_str()))
            .collect()
    }

    fn restart(&self) -> String {
        format!("{} --now && {}", self.command("pause", None), self.command("resume", None))
    }

    fn hold_at(&self, ix: Ix, now: Timestamp) -> Hold {
        let (node, history) = (self.node(ix), self.history(ix));
        let command = |verb| self.command(verb, Some(&node.id));
        let offered = |verb| self.commands_for(verb, ix, self.name.as_str());
        let (mut details, mut commands) = (Vec::new(), Vec::new());
        let doubts = self.open_doubts(&node.id);
        let reason = match &self.board[ix] {
            Phase::Pending | Phase::Parked(_) if self.ended.is_some() => {
                "the flight ended first".into()
            }
            Phase::Done { .. } | Phase::Pruned(_) if !doubts.is_empty() => {
                details.extend(
                    doubts
                        .iter()
                        .filter_map(|it| Some(format!("its worker says: {}", it.reason.as_ref()?))),
                );
                commands.push(command("diff"));
                commands.extend([&action::ACCEPT, &action::REVISE].into_iter().flat_map(offered));
                format!(
                    "landed with a doubt: {}",
                    Vec::from_iter(doubts.iter().map(|it| it.message.as_str())).join("; ")
                )
            }
            Phase::Pending
                if self.board.is_clear(ix) && self.staffing(ix, now) == Staffing::Waiting =>
            {
                "ready, and starts when its worker is back".into()
            }
            Phase::Pending if self.board.is_clear(ix) => {
                "ready, and starts when there is a driver with a free slot".into()
            }
            Phase::Pending => {
                let unsettled = self
                    .route()
                    .predecessors(ix)
                    .into_iter()
                    .filter(|above| !self.board.is_settled(*above));
                let revised =
                    self.route().ancestors(ix).into_iter().filter(|it| self.board.is_revised(*it));
                let awaited: BTreeSet<Ix> = unsettled.chain(revised).collect();
                format!(
                    "waits for {}",
                    text::list(awaited.into_iter().map(|it| self.route().id(it)))
                )
            }
            Phase::Running(stage) => {
                commands.push(match stage {
                    Stage::Claimed => {
                        format!("{} --attempt {} --file REPORT", command("report"), history.attempt)
                    }
                    _ => command("logs"),
                });
                match stage {
                    _ if stage.stalled_since().is_some() && history.shortage.is_some() => {
                        details.push("it goes on by itself once that is mended".into());
                        format!(
                            "waits, because {}",
                            history.shortage.as_deref().unwrap_or_default()
                        )
                    }
                    Stage::Deferred {
                        cause: Wait::Cap | Wait::Morning | Wait::Note,
                        reason,
                        ..
                    } => text::one_line(reason),
                    Stage::Working => format!(
                        "attempt {}{} started {} ago",
                        history.attempt,
                        history
                            .brief
                            .repair
                            .map(|repair| format!(" ({repair})"))
                            .unwrap_or_default(),
                        now.since(history.started_at.unwrap_or(now))
                    ),
                    Stage::Stalled { since } => {
                        details.push("to start it afresh, stop the legs and resume".into());
                        commands.push(self.restart());
                        format!("stalled {} ago: no output and no file change", now.since(*since))
                    }
                    Stage::Claimed => {
                        commands.extend(offered(&action::RETRY));
                        format!("an outside conductor has attempt {}", history.attempt)
                    }
                    Stage::Deferred { until, reason, .. } => {
                        format!("waits until {until}: {}", text::one_line(reason))
                    }
                    Stage::Delivered(delivery) if delivery.stalled.is_some() => {
                        commands.push(self.restart());
                        "its check has stalled: no output and no file change".into()
                    }
                    Stage::Delivered(_) if self.awaits_review(ix) => {
                        "its work is with its reviewer".into()
                    }
                    Stage::Delivered(_) => "its work is waiting to be checked and landed".into(),
                }
            }
            Phase::Failed => {
                let failure = history.last_failure.as_deref();
                let has_asked = failure.is_some_and(|it| it.kind == FailureKind::Question);
                let then = self.command(if history.claimed { "next" } else { "resume" }, None);
                commands.extend(
                    offered(&action::RETRY).into_iter().map(|retry| format!("{retry} && {then}")),
                );
                commands.push(command("logs"));
                commands.extend([&action::ACCEPT, &action::REROUTE].into_iter().flat_map(offered));
                details.extend(failure.into_iter().flat_map(Failure::evidence));
                let earlier = history.records.iter().filter(|it| it.attempt < history.attempt);
                details.extend(
                    earlier
                        .filter(|_| history.repairs > 0)
                        .map(|it| AttemptView::of(it).to_string()),
                );
                let no_repair = self.repair_for(ix).err().filter(|_| !has_asked);
                details.extend(no_repair.and_then(NoRepair::explanation));
                failure.map(|failure| failure.message.clone()).unwrap_or_default()
            }
            Phase::Parked(parking) => {
                details.extend(parking.note.clone());
                let page = Self::folder(&self.name).join(Self::artifact_file(&node.id));
                details.extend(parking.artifact.map(|_| format!("evidence: {}", page.display())));
                details.push(format!(
                    "options: {}",
                    text::quoted_list(node.options().iter().map(|option| &option.label))
                ));
                commands.push(self.command("harvest", None));
                commands.extend(offered(&action::ANSWER));
                format!("waits for a person: {}", text::one_line(&node.description))
            }
            Phase::Done { pick: Some(pick) } => format!("decided: {pick}"),
            Phase::Done { pick: None } => {
                let story = self.checkpoint(ix).map(|it| CheckpointView::of(self, it).repaired);
                details.extend(story.iter().flatten().map(AttemptView::to_string));
                "nothing holds it back".into()
            }
            Phase::Pruned(Pruning::Pick { gate }) => format!("the pick at {gate} went another way"),
            Phase::Pruned(Pruning::Dropped { with }) if *with == node.id => {
                "a person has dropped it".into()
            }
            Phase::Pruned(Pruning::Dropped { with }) => {
                format!("it waited for {with}, which a person has dropped")
            }
            Phase::Pruned(Pruning::Upstream) => "all of its predecessors are pruned".into(),
            Phase::Pruned(Pruning::Rerouted { to }) => format!("{to} took its place"),
        };
        let delivered = self.delivery(ix).and_then(|delivery| delivery.branch.as_ref());
        details.extend(delivered.map(|branch| format!("its work is on branch {branch}")));
        details.extend(history.kept.iter().map(Kept::to_string));
        let patch = Self::folder(&self.name).join(Self::patch_file(&node.id));
        details
            .extend(history.patch.map(|_| format!("its changes are kept as {}", patch.display())));
        if !history.denied_tools.is_empty() {
            details.push(format!("its agent was denied: {}", text::list(&history.denied_tools)));
            // A leg that got by without the tool needs no wider permissions.
            let worker = self.worker_of(ix).into_iter();
            let worker = worker.filter(|_| self.board[ix].status() != NodeStatus::Done);
            let ways = worker
                .map(|worker| worker.how_to_allow(&Vec::from_iter(history.denied_tools.clone())));
            details.extend(ways.map(|way| format!("to allow that, resume with {way}")));
        }
        Hold {
            node: Some(node.id.clone()),
            status: Some(self.board[ix].status()),
            reason,
            details,
            commands,
        }
    }
}

/// Why `nodes` are still in the flight. `built_on` are the legs that would have to go too.
pub fn not_dropped(nodes: &[Id], failure: &Failure, built_on: &[Id]) -> crate::Error {
    let lines = [format!(
        "{} was not dropped, and nothing has changed: {}",
        text::list(nodes),
        failure.message
    )];
    let error = crate::Error::refused(
        Vec::from_iter(lines.into_iter().chain(failure.evidence())).join("\n  "),
    );
    let also = (!built_on.is_empty())
        .then(|| format!("these would have to go too: {}", text::list(built_on)));
    also.into_iter()
        .fold(error, crate::Error::hint)
        .hint("with --rework, the worker takes it out and keeps the rest")
}

impl Failure {
    /// The lines that show what went wrong.
    pub fn evidence(&self) -> Vec<String> {
        let lines: Vec<&str> = self.tail.lines().collect();
        // A command's excerpt and a conflict's begin with what matters, and any other ends with it.
        let shown = match self.command.is_some() || self.kind == FailureKind::Conflict {
            true => &lines[..lines.len().min(15)],
            false => &lines[lines.len().saturating_sub(5)..],
        };
        let command =
            self.command.iter().map(|it| format!("$ {}", text::clip(&text::one_line(it), 200)));
        let files = (!self.files.is_empty()).then(|| format!("files: {}", text::list(&self.files)));
        command
            .chain(shown.iter().map(|line| format!("| {}", text::clip(line, 200))))
            .chain(files)
            .chain(self.denials.iter().map(ToString::to_string))
            .collect()
    }
}
