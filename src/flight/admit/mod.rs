//! The rules of a flight. Typed commands, raw appends and imports all come through [`admit`].

mod route;

use std::sync::Arc;

use super::event::{Arming, Decision, FlightEvent, Pause, Retry};
use super::graph::{self, Dag, Id, Ix, Node, Plan, Route};
use super::state::phase::{NodeStatus, Phase, Stage};
use super::state::settings::Settings;
use super::state::{Ending, Flight, Status};
use crate::base::error::require;
use crate::base::parse::Findings;
use crate::base::{limits, text};
use crate::journal::Stamp;
use crate::{Error, Result, Role};

pub fn admit(flight: Option<&Flight>, event: &FlightEvent, stamp: &Stamp<'_>) -> Result<()> {
    check_role(event, stamp.actor.role())?;
    match (flight, event) {
        (None, FlightEvent::FlightArmed(arming)) => arming.check(),
        (None, _) => Err(Error::refused(format!("{} has not been armed", stamp.stream))
            .hint("start with `contrail flight run`")),
        (Some(flight), _) => flight.admit_next(event),
    }
}

/// People decide and the driver reports. A worker records nothing: the driver speaks for it.
#[deny(clippy::wildcard_enum_match_arm)]
fn check_role(event: &FlightEvent, role: Role) -> Result<()> {
    use FlightEvent as E;
    let decision = match event {
        E::GateAnswered(_) => "answer a gate",
        E::QuestionFolded { .. } => "file a question",
        E::GraphAmended { .. } => "amend a flight",
        E::NodeRerouted { .. } => "reroute a flight",
        E::NodeRetried { .. } => "retry a leg",
        E::LegAccepted { .. } | E::DoubtAccepted { .. } => "accept a leg",
        E::LegRevised { .. } | E::LegSteered { .. } | E::LegAdded { .. } => "revise a leg",
        E::LegsDropped { .. } => "drop a leg",
        E::FollowingSet { .. } => "have a pull request followed",
        E::BranchSynced { .. } => "sync a flight",
        E::SettingsChanged { .. } => "change a flight's settings",
        E::FlightAbandoned { .. } => "end a flight",
        E::FlightArmed(_)
        | E::AttemptStarted { .. }
        | E::AttemptStalled { .. }
        | E::AttemptRevived { .. }
        | E::AttemptDeferred { .. }
        | E::AttemptContinued { .. }
        | E::WorkerChanged { .. }
        | E::WorkerAnswered { .. }
        | E::AttemptLost { .. }
        | E::LegDelivered { .. }
        | E::LegApproved { .. }
        | E::LegJudged { .. }
        | E::BranchChecked { .. }
        | E::LegDone { .. }
        | E::LegFailed { .. }
        | E::RepairGranted { .. }
        | E::GateDecided { .. }
        | E::GateParked { .. }
        | E::WaveDone { .. }
        | E::BranchDiverged(_)
        | E::BranchMended {}
        | E::FlightPaused { .. }
        | E::FlightResumed {}
        | E::TrancheGranted {}
        | E::FlightSuperseded { .. }
        | E::NotificationFailed { .. }
        | E::PullPublished(_)
        | E::PullSeen(_)
        | E::ThreadAnswered { .. }
        | E::PullEnded(_)
        | E::UnrecordedWorkKept { .. } => {
            require!(role == Role::Driver, "only the driver records this event"; "use the commands under `contrail flight`");
            return Ok(());
        }
    };
    require!(
        role == Role::Person,
        "only a person may {decision}, and this is a {role}";
        "with CONTRAIL_FLIGHT set, contrail acts as that flight's worker; leave the decision to a person"
    );
    Ok(())
}

impl Arming {
    pub(super) fn check(&self) -> Result<()> {
        check_graph(&self.graph)?;
        self.settings.check()?;
        if let Some(problem) = graph::id_problem(self.name.as_str()) {
            return Err(Error::input(format!("the flight's name {problem}"))
                .hint("choose a short, plain name"));
        }
        require!(self.workspace.is_absolute(), "the workspace is not an absolute path"; "arm with `contrail flight run`");
        let (waves, most) = (self.rehearsal.waves, self.settings.max_waves);
        require!(waves <= most, "the rehearsal needed {waves} waves, more than {most}"; "raise --max-waves");
        let route = Route::from(Plan::for_path(Arc::clone(&self.graph), self.path.as_str())?);
        self.settings.check_named_workers(&self.graph.nodes)?;
        if !self.conducted {
            check_runnable(
                route.nodes().map(|ix| route.node(ix)),
                Some(&self.settings),
                self.branch.is_some(),
            )?;
        }
        Ok(())
    }
}

fn check_graph(dag: &Dag) -> Result<()> {
    let mut findings = Findings::default();
    graph::check(dag, &mut findings);
    findings.check("the graph")
}

/// Refuses nodes that the driver has no means to fly. Without `settings`, workers are not looked for.
pub(super) fn check_runnable<'a>(
    nodes: impl Iterator<Item = &'a Node>,
    settings: Option<&Settings>,
    has_branch: bool,
) -> Result<()> {
    let (mut idle, mut homeless) = (Vec::new(), Vec::new());
    for node in nodes {
        let has_worker = || settings.is_none_or(|settings| settings.worker_for(node).is_some());
        idle.extend((node.needs_agent() && !has_worker()).then_some(&node.id));
        homeless.extend((node.is_mutating() && !has_branch).then_some(&node.id));
    }
    if !idle.is_empty() {
        return Err(Error::input(format!("nothing can run {}: there is no `run` command and no worker", text::quoted_list(idle)))
            .hint("name an agent with --worker claude, --worker codex or --worker COMMAND, or give each node a `run`"));
    }
    require!(
        homeless.is_empty(),
        "{} would change files, and this flight was armed with no branch to land them on", text::quoted_list(&homeless);
        "start a flight in a git repository with `contrail flight run --new`, or set \"mutating\": false"
    );
    Ok(())
}

impl Flight {
    #[deny(clippy::wildcard_enum_match_arm)]
    pub fn admit_next(&self, event: &FlightEvent) -> Result<()> {
        use FlightEvent as E;
        // News of a running attempt is taken even after the flight has ended.
        let is_news = event.subject().is_some();
        let outlives_the_flight = is_news
            || matches!(
                event,
                E::WaveDone { .. }
                    | E::PullPublished(_)
                    | E::PullEnded(_)
                    | E::FollowingSet { is_on: false }
                    | E::NotificationFailed { .. }
                    | E::NodeRerouted { .. }
                    | E::QuestionFolded { .. }
                    | E::UnrecordedWorkKept { .. }
                    | E::FlightSuperseded { .. }
            );
        match &self.ended {
            Some(Ending::Superseded { by, .. })
                if !is_news && !matches!(event, E::WaveDone { .. }) =>
            {
                return Err(Error::refused(format!("{} was superseded by {by}", self.stream))
                    .hint("use that flight"));
            }
            Some(_) => {
                require!(
                    outlives_the_flight,
                    "flight {:?} is abandoned", self.name.as_str();
                    "reopen it with `{} NODE --to SIBLING`, or start again with --new", self.command("reroute", None)
                );
            }
            None => {}
        }
        match event {
            E::FlightArmed(_) => Err(Error::refused(format!("{} is already armed", self.stream))
                .hint("use --new for a new flight")),
            E::SettingsChanged { settings } => {
                let consents_late =
                    settings.budget.second_tranche && !self.settings.budget.second_tranche;
                require!(!consents_late, "consent to a second tranche can only be given at arming"; "raise the budget instead");
                settings.check()?;
                settings.check_named_workers(&self.route().plan.dag.nodes)
            }
            E::GraphAmended { graph } => self.admit_amendment(graph),
            E::AttemptStarted { node, attempt, wave, claimed } => {
                self.admit_start(self.route().locate(node)?, *attempt, *wave, *claimed)
            }
            E::LegAccepted { node, attempt, wave, .. } => {
                let ix = self.with_status(node, NodeStatus::Failed, "accepted")?;
                require!(self.node(ix).gate.is_none(), "{node} is a gate now"; "run `{}`", self.command("retry", Some(node)));
                require!(self.board.is_clear(ix), "{node} has predecessors that have yet to fly"; "retry it instead");
                self.check_numbers(ix, *attempt, *wave)
            }
            E::GateAnswered(answer) => {
                let ix = self.with_status(&answer.node, NodeStatus::Parked, "answered")?;
                check_decision(self.node(ix), &answer.decision())
            }
            E::NodeRetried(Retry { node, note, .. }) => {
                note.iter().try_for_each(|note| check_note(note))?;
                let phase = &self.board[self.route().locate(node)?];
                // A conductor may have died, and only a person can know. If its claim had made
                // anything, the loss was recorded first, to say where that is kept.
                let is_claim = *phase == Phase::Running(Stage::Claimed)
                    || *phase == Phase::Pending && self.was_claim_lost(node) && event.format() > 1;
                if is_claim {
                    Ok(())
                } else {
                    self.with_status(node, NodeStatus::Failed, "retried").map(drop)
                }
            }
            E::RepairGranted { node, .. } => {
                out_of_turn(self.grant_for(self.route().locate(node)?).as_ref() == Some(event))
            }
            E::WorkerChanged { node, worker, .. } => {
                let ix = self.route().locate(node)?;
                let waits = matches!(
                    self.board[ix],
                    Phase::Running(Stage::Deferred { delivery: None, .. })
                );
                let is_free = waits || self.board.is_ready(ix);
                out_of_turn(is_free && self.is_open() && self.candidates(ix).contains(worker))
            }
            E::LegRevised { node, note, .. } => {
                let ix = self.with_status(node, NodeStatus::Done, "revised")?;
                require!(self.node(ix).gate.is_none(), "{node} is a gate"; "to decide it again, use `{}`", self.command("fork", None));
                check_note(note)
            }
            E::LegSteered { node, note, .. } => {
                self.admit_steering(self.route().locate(node)?).and_then(|()| check_note(note))
            }
            E::LegAdded { node, after, errand, .. } => self.admit_addition(node, after, errand),
            E::LegsDropped { nodes, commit, .. } => self.admit_drop(nodes, commit.is_some()),
            E::PullPublished(_) => out_of_turn(self.branch.is_some()),
            E::FollowingSet { is_on } => {
                require!(self.branch.is_some(), "this flight has no branch"; "there is no pull request to follow");
                require!(*is_on || self.pull.is_followed, "its pull request is not being followed"; "there is nothing to stop");
                Ok(())
            }
            E::PullSeen(watch) => out_of_turn(self.pull.watch.as_ref() != Some(watch)),
            E::ThreadAnswered { node, thread } => {
                out_of_turn(self.unanswered().any(|it| (it.0, it.1) == (node, *thread)))
            }
            E::PullEnded(_) => out_of_turn(self.pull.open().is_some()),
            E::DoubtAccepted { node, .. } => {
                let ix = self.route().locate(node)?;
                require!(self.awaiting_acceptance().any(|it| it == ix), "{node} has no doubt that waits to be accepted"; "`{}` says what the flight needs", self.command("why", None));
                Ok(())
            }
            E::BranchChecked { failure, .. } => out_of_turn(
                self.branch.is_some() && (failure.is_some() || self.checks.warm.is_some()),
            ),
            E::BranchSynced { .. } => out_of_turn(self.branch.is_some() && self.diverged.is_none()),
            E::NodeRerouted { node, to } => self.admit_reroute(self.route().locate(node)?, to),
            E::QuestionFolded { question, into } => {
                require!((1..=self.cold.len()).contains(question), "there is no open question {question}"; "`contrail inbox` lists them");
                require!(!into.trim().is_empty(), "no place is given to file it under"; "name the document or the milestone that will settle it");
                Ok(())
            }
            E::WaveDone { wave, width } => {
                out_of_turn(self.board.closable(self.ended.is_some()) == Some((*wave, *width)))
            }
            E::FlightPaused { reason } => out_of_turn(
                self.paused != Some(*reason)
                    && *reason != Pause::Red
                    && (*reason != Pause::Budget || self.is_out_of_budget())
                    && (*reason != Pause::Cap || self.left_to_spend().is_used_up()),
            ),
            E::BranchDiverged(divergence) => {
                out_of_turn(self.branch.is_some() && self.diverged.as_ref() != Some(divergence))
            }
            E::BranchMended {} => out_of_turn(self.diverged.is_some()),
            E::FlightResumed {} => out_of_turn(self.paused.is_some()),
            E::TrancheGranted {} => {
                out_of_turn(self.is_out_of_budget() && self.has_second_tranche())
            }
            E::FlightAbandoned { .. } => {
                require!(self.status() != Status::Complete, "flight {:?} is complete", self.name.as_str(); "there is nothing to abandon");
                Ok(())
            }
            E::FlightSuperseded { .. }
            | E::NotificationFailed { .. }
            | E::UnrecordedWorkKept { .. } => Ok(()),

            E::AttemptStalled { node, attempt, .. } => {
                self.admit_news(node, *attempt, |_, stage| {
                    (stage.is_here() || stage.is_delivered()) && stage.stalled_since().is_none()
                })
            }
            E::AttemptRevived { node, attempt } => {
                self.admit_news(node, *attempt, |_, stage| stage.stalled_since().is_some())
            }
            E::AttemptDeferred { node, attempt, .. } => {
                self.admit_news(node, *attempt, |ix, stage| {
                    stage.is_here() || stage.is_delivered() && self.awaits_review(ix)
                })
            }
            E::AttemptContinued { node, attempt } => self.admit_news(node, *attempt, |_, stage| {
                matches!(stage, Stage::Deferred { .. }) && self.is_open()
            }),
            E::WorkerAnswered { node, attempt } => {
                self.admit_news(node, *attempt, |ix, _| self.is_probe(ix))
            }
            E::AttemptLost { node, attempt, .. } => self.admit_news(node, *attempt, |_, _| true),
            E::LegDelivered { node, attempt, .. } => {
                self.admit_news(node, *attempt, |ix, stage| {
                    stage.is_at_work() && self.must_land(ix)
                })
            }
            E::LegApproved { node, attempt, .. } => self.admit_news(node, *attempt, |ix, stage| {
                stage.is_delivered() && self.awaits_review(ix)
            }),
            E::LegJudged { node, attempt, .. } => self.admit_news(node, *attempt, |ix, stage| {
                stage.is_delivered() && !self.awaits_review(ix)
            }),
            E::LegDone { node, attempt, commit, .. } => {
                self.admit_news(node, *attempt, |ix, stage| {
                    let lands_nothing =
                        stage.is_at_work() && !self.must_land(ix) && commit.is_none();
                    self.node(ix).gate.is_none()
                        && !self.awaits_review(ix)
                        && (stage.is_delivered() || lands_nothing)
                })
            }
            E::LegFailed { node, attempt, .. } => self.admit_news(node, *attempt, |ix, stage| {
                self.node(ix).gate.is_none() && (stage.is_at_work() || stage.is_delivered())
            }),
            E::GateParked { node, attempt, .. } => self.admit_news(node, *attempt, |ix, stage| {
                self.node(ix).gate.is_some() && stage.is_at_work()
            }),
            E::GateDecided { node, attempt, decision, .. } => {
                check_worker_decision(self.node(self.running_attempt(node, *attempt)?), decision)?;
                self.admit_news(node, *attempt, |_, stage| stage.is_at_work())
            }
        }
    }

    fn was_claim_lost(&self, node: &Id) -> bool {
        self.histories.get(node).is_some_and(|it| it.claimed && it.last_failure.is_some())
    }

    pub(super) fn has_second_tranche(&self) -> bool {
        self.settings.budget.second_tranche && !self.consent_used
    }

    /// The node, if `attempt` is the one that it is running. A late report stops here.
    pub fn running_attempt(&self, node: &Id, attempt: u32) -> Result<Ix> {
        let ix = self.with_status(node, NodeStatus::Running, "reported on")?;
        let current = self.history(ix).attempt;
        require!(
            attempt == current,
            "this is about attempt {attempt} of {node}, but attempt {current} is the one that is running";
            "a late report is never credited to another attempt; drop it"
        );
        Ok(ix)
    }

    fn with_status(&self, node: &Id, wanted: NodeStatus, verb: &str) -> Result<Ix> {
        let ix = self.route().locate(node)?;
        let status = self.board[ix].status();
        require!(
            status == wanted,
            "{:?} is {status}, and only a {wanted} node can be {verb}", node.as_str();
            "`{}` says what it needs", self.command("why", Some(node))
        );
        Ok(ix)
    }

    fn admit_start(&self, ix: Ix, attempt: u32, wave: u32, claimed: bool) -> Result<()> {
        let is_parking = self.node(ix).is_expensive();
        let has_slot = self.has_slot(claimed || is_parking);
        let has_means = !self.is_out_of_budget() && !self.left_to_spend().is_used_up();
        let may_launch = self.is_open() && has_means && wave <= self.settings.max_waves;
        out_of_turn(self.board.is_ready(ix) && has_slot && may_launch && !(claimed && is_parking))?;
        if !claimed {
            check_runnable(
                [self.node(ix)].into_iter(),
                Some(&self.settings),
                self.branch.is_some(),
            )?;
        }
        self.check_numbers(ix, attempt, wave)
    }

    fn check_numbers(&self, ix: Ix, attempt: u32, wave: u32) -> Result<()> {
        out_of_turn(attempt == self.history(ix).attempt + 1 && wave == self.board.wave_for(ix))
    }

    /// Admits news of the attempt that `node` is running, if it `fits` how far that has got.
    fn admit_news(&self, node: &Id, attempt: u32, fits: impl Fn(Ix, &Stage) -> bool) -> Result<()> {
        let ix = self.running_attempt(node, attempt)?;
        out_of_turn(matches!(&self.board[ix], Phase::Running(stage) if fits(ix, stage)))
    }

    /// Whether the node is done only once its work is on the flight's branch.
    pub fn must_land(&self, ix: Ix) -> bool {
        self.node(ix).is_mutating() && self.branch.is_some()
    }
}

/// The driver's own events follow from the state, so one that does not has no more to say.
fn out_of_turn(follows: bool) -> Result<()> {
    require!(follows, "the event does not follow from the flight's state"; "`contrail flight status` shows that state");
    Ok(())
}

pub fn check_note(note: &str) -> Result<()> {
    require!(!note.trim().is_empty(), "the note is blank"; "say what the leg should know, or leave --note out");
    limits::check_size("the note", note.len(), limits::NOTE_BYTES)
}

fn check_decision(gate: &Node, decision: &Decision) -> Result<()> {
    let Decision { pick, predicted, observed, gap } = decision;
    let id = gate.id.as_str();
    require!(
        gate.option(pick).is_some(),
        "gate {id:?} has no option {:?}", text::clip(pick, 80);
        "the options are {}", text::quoted_list(gate.options().iter().map(|option| &option.label))
    );
    let fields = [("predicted", predicted), ("observed", observed), ("gap", gap)];
    let blank: Vec<_> =
        fields.iter().filter(|(_, text)| text.trim().is_empty()).map(|(name, _)| name).collect();
    require!(
        blank.is_empty(),
        "the decision at gate {id:?} lacks {}", text::list(&blank);
        "say what you predicted, what you observed, and the gap between them (\"none\" will do)"
    );
    Ok(())
}

pub(super) fn check_worker_decision(gate: &Node, decision: &Decision) -> Result<()> {
    require!(!gate.is_expensive(), "only an answer decides the expensive gate {}", gate.id; "use `contrail flight answer`");
    check_decision(gate, decision)?;
    let abandons = gate.option(&decision.pick).is_some_and(|option| option.abandons());
    require!(!abandons, "its worker picked {:?}, which ends the flight", decision.pick; "only a person may do that");
    Ok(())
}
