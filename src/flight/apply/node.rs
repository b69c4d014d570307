//! Folds the events that are about one node.

use super::{after_colon, relayed};
use crate::base::text;
use crate::base::time::Span;
use crate::flight::event::{Decision, FailureKind, FlightEvent, Green, Receipt, Retry, Wait, Work};
use crate::flight::graph::{Id, Ix};
use crate::flight::schedule::repair::Repair;
use crate::flight::state::history::{Brief, History};
use crate::flight::state::phase::{Delivery, Parking, Phase, Stage};
use crate::flight::state::{Checkpoint, ColdQuestion, Ending, Evidence, Flight, Learned};
use crate::git::facts::CommitId;
use crate::journal::Stamp;
use crate::worker::Worker;
use crate::{Digest, Timestamp};

impl Flight {
    pub(super) fn fold_at(&mut self, ix: Ix, event: FlightEvent, stamp: &Stamp<'_>) {
        use FlightEvent as E;
        let (now, version, who) = (self.updated_at, self.version, stamp.actor.name());
        if let E::UnrecordedWorkKept { folders, branches, .. } = event {
            let places = text::list(
                folders.iter().map(String::as_str).chain(branches.iter().map(|it| it.as_str())),
            );
            self.history_mut(ix).keep_unrecorded(folders, branches);
            return self.say(
                Some(ix),
                format!("work that the journal does not know of is kept in {places}"),
            );
        }
        self.track_downtime(ix, &event);
        if matches!(
            event,
            E::AttemptStarted { .. } | E::AttemptContinued { .. } | E::LegDelivered { .. }
        ) {
            self.allot_share(ix, &event);
        }
        if let Some(receipt) = event.receipt() {
            self.charge(ix, receipt);
            let was_stopped = self.paused.is_some() || self.ended.is_some();
            let history = self.history_mut(ix);
            history.keep(&event);
            history.shortage = None;
            history.losses = match event {
                E::AttemptLost { .. } => history.losses + u32::from(!was_stopped),
                _ => 0,
            };
        }
        let id = self.route().id(ix).clone();
        self.repairs_due.remove(&id);
        let (phase, message) = match event {
            E::AttemptStarted { attempt, wave, claimed, .. } => {
                let (stage, verb) =
                    if claimed { (Stage::Claimed, "claimed") } else { (Stage::Working, "started") };
                self.start(ix, attempt, stage, stamp.hash);
                self.history_mut(ix).begin_work();
                let repair = self.history(ix).brief.repair.map(|repair| format!(", {repair}"));
                let repair = repair.unwrap_or_default();
                let message = format!("{verb} (attempt {attempt}, wave {wave}{repair})");
                return self.say(Some(ix), message);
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
                    Delivery { version, work, branch, accepted: true, ..Delivery::default() };
                self.history_mut(ix).brief.repair = None;
                self.start(ix, attempt, Stage::Delivered(Box::new(delivery)), stamp.hash);
                return self.say(Some(ix), format!("accepted by {who}"));
            }
            E::LegDone { work, commit, .. } => return self.finish_leg(ix, work, commit),
            E::GateDecided { decision, .. } => return self.decide(ix, decision, None),
            E::GateAnswered(answer) => {
                return self.decide(ix, answer.decision(), Some(&relayed(who, answer.relayed_by)));
            }
            E::AttemptStalled { quiet_secs, shortage, .. } => {
                let quiet = Span::from_secs(quiet_secs);
                let message = match &shortage {
                    Some(shortage) => format!("waits, because {shortage}"),
                    None => format!("stalled: no output and no file change for {quiet}"),
                };
                self.history_mut(ix).shortage = shortage;
                (self.with_stall(ix, Some(now)), message)
            }
            E::WorkerAnswered { .. } => return self.say(Some(ix), "its worker is back".into()),
            E::WorkerChanged { worker, cause, .. } => return self.change_worker(ix, worker, cause),
            E::AttemptRevived { .. } => {
                self.history_mut(ix).shortage = None;
                (self.with_stall(ix, None), "working again".into())
            }
            E::AttemptDeferred { until, reason, cause, .. } => {
                self.history_mut(ix).deferrals += 1;
                let message = format!("waits until {until}: {reason}");
                let delivery =
                    self.delivery(ix).map(|it| Box::new(Delivery { stalled: None, ..it.clone() }));
                (Phase::Running(Stage::Deferred { until, reason, cause, delivery }), message)
            }
            E::AttemptContinued { attempt, .. } => {
                let is_reviewed = self.delivery(ix).is_some();
                let history = self.history_mut(ix);
                (history.launch, history.launch_hash) = (version, stamp.hash);
                history.has_unheard_note &= is_reviewed;
                let delivery = self.delivery(ix).cloned().map(Box::new);
                (
                    Phase::Running(delivery.map_or(Stage::Working, Stage::Delivered)),
                    format!("continued (attempt {attempt})"),
                )
            }
            E::AttemptLost { attempt, failure, .. } => {
                let message = format!("lost attempt {attempt}: {}", failure.message);
                self.history_mut(ix).set_back(failure);
                (Phase::Pending, message)
            }
            E::LegFailed { failure, .. } => {
                let message = format!("failed: {}", failure.message);
                self.history_mut(ix).set_back(failure);
                // What a person has mended by hand is not handed back to the worker.
                if !self.delivery(ix).is_some_and(|it| it.accepted) && self.repair_for(ix).is_ok() {
                    self.repairs_due.insert(id);
                }
                (Phase::Failed, message)
            }
            E::RepairGranted { number, of, .. } => {
                let (repair, from_kept) = (Repair { number, of }, self.node(ix).run.is_none());
                let history = self.history_mut(ix);
                history.repairs = number;
                history.brief = Brief { repair: Some(repair), from_kept, ..history.brief.clone() };
                let cause =
                    after_colon(history.last_failure.as_ref().map(|it| it.message.as_str()));
                self.board.note_repair(ix, format!("got {repair}{cause}"));
                (Phase::Pending, format!("{repair} granted"))
            }
            E::LegApproved { review, .. } => {
                let Some(mut delivery) = self.delivery(ix).cloned() else { return };
                let findings = Some(review.findings.join("; ")).filter(|all| !all.is_empty());
                (delivery.needs_review, delivery.work.review) = (false, Some(review));
                delivery.version = version;
                let message =
                    format!("approved by its reviewer{}", after_colon(findings.as_deref()));
                (Phase::Running(Stage::Delivered(Box::new(delivery))), message)
            }
            E::LegJudged { work, .. } => {
                let Some(delivery) = self.delivery(ix).cloned() else { return };
                let stage = Stage::Delivered(Box::new(Delivery { work, ..delivery }));
                return self.board.update(ix, Phase::Running(stage));
            }
            E::DoubtAccepted { relayed_by, .. } => {
                let (who, position) = (relayed(who, relayed_by), self.checks.doubted.remove(&id));
                self.say(Some(ix), format!("its doubt was accepted by {who}"));
                position
                    .into_iter()
                    .for_each(|at| self.checkpoints[at].doubts_accepted_by = Some(who.clone()));
                return;
            }
            E::LegRevised { note, relayed_by, .. } => {
                let who = relayed(who, relayed_by);
                let message = format!("changes asked for by {who}{}", after_colon(Some(&note)));
                let revises = self.last_landing(&id).cloned();
                self.history_mut(ix).brief =
                    Brief { note: Some(note), revises, ..Brief::default() };
                self.board.revise(ix);
                return self.say(Some(ix), message);
            }
            E::LegSteered { note, relayed_by, .. } => {
                return self.steer(ix, note, &relayed(who, relayed_by));
            }
            E::LegDelivered { work, branch, start, .. } => {
                let needs_review = self.settings.reviewer.is_some() && self.node(ix).is_reviewed();
                let (branch, rest) = (Some(branch), Delivery::default());
                let delivery = Delivery { version, work, branch, start, needs_review, ..rest };
                let next = if needs_review { "for its reviewer" } else { "to land" };
                (
                    Phase::Running(Stage::Delivered(Box::new(delivery))),
                    format!("delivered, waiting {next}"),
                )
            }
            E::GateParked { note, artifact, .. } => {
                let message = format!("parked{}", after_colon(note.as_deref()));
                (Phase::Parked(Box::new(Parking { since: now, note, artifact })), message)
            }
            E::NodeRetried(Retry { note, from_kept, relayed_by, .. }) => {
                let who = relayed(who, relayed_by);
                let message = format!("retry asked for by {who}{}", after_colon(note.as_deref()));
                self.history_mut(ix).hand_to(None);
                let History { brief, last_failure, .. } = self.history_mut(ix);
                let has_asked =
                    last_failure.as_ref().is_some_and(|it| it.kind == FailureKind::Question);
                (brief.repair, brief.from_kept) = (None, from_kept || has_asked);
                brief.note = note.or(brief.note.take());
                (Phase::Pending, message)
            }
            _ => return,
        };
        let is_delivered = matches!(phase, Phase::Running(Stage::Delivered(_)));
        self.board.update(ix, phase);
        if is_delivered {
            self.longest_queue = self.longest_queue.max(self.waiting_to_land().count());
        }
        self.say(Some(ix), message);
    }

    fn change_worker(&mut self, ix: Ix, worker: Worker, cause: Option<Wait>) {
        let why = match (self.worker_of(ix), cause) {
            (Some(old), Some(cause)) => {
                format!("because {} {}", self.settings.byline(&old), cause.explanation())
            }
            _ => "for its last repair".into(),
        };
        self.say(Some(ix), format!("handed to {}, {why}", self.settings.byline(&worker)));
        self.history_mut(ix).hand_to(Some(worker));
        if let Phase::Running(Stage::Deferred { reason, cause, delivery, .. }) =
            self.board[ix].clone()
        {
            let stage = Stage::Deferred { until: self.updated_at, reason, cause, delivery };
            self.board.set(ix, Phase::Running(stage));
        }
    }

    /// A reviewer gets what the leg has left of its share, and any other launch a new one.
    fn allot_share(&mut self, ix: Ix, event: &FlightEvent) {
        self.history_mut(ix).share = match event.receipt() {
            Some(receipt) => self.history(ix).share.less(receipt.usage),
            None => self.next_share(),
        };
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
        self.unknown |= receipt.unknown;
        self.week = receipt.week.or(self.week);
        let history = self.history_mut(ix);
        history.charge(receipt);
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

    fn finish_leg(&mut self, ix: Ix, work: Work, commit: Option<CommitId>) {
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
            || graph.filled(node).max_changed_lines.is_some_and(|most| work.changed_lines > most);
        self.overruns += usize::from(overrun);
        self.say(Some(ix), format!("done{}", after_colon(work.what_proved.as_deref())));
        self.note_checks(ix, &work, commit.as_ref(), evidence);
        if commit.is_some() {
            self.landed.clone_from(&commit);
        }
        let history = self.history_mut(ix);
        history
            .kept
            .retain(|kept| kept.branch().is_none_or(|it| Some(it) != landed_branch.as_ref()));
        let (launch, launch_hash) = (history.launch, history.launch_hash);
        let unheard = history.brief.note.take_if(|_| std::mem::take(&mut history.has_unheard_note));
        self.note_checkpoint(
            ix,
            Learned::Leg { work, overrun, evidence, commit, launch, launch_hash },
        );
        self.board.finish(ix, None);
        self.follow_up(ix, unheard);
    }

    /// Takes in what a leg's checks have found. Its checkpoint is about to be added.
    fn note_checks(&mut self, ix: Ix, work: &Work, commit: Option<&CommitId>, evidence: Evidence) {
        let node = self.route().id(ix).clone();
        if self.must_land(ix) && matches!(evidence, Evidence::Check | Evidence::GraphCheck) {
            self.checks.warm = work.warm.then(|| node.clone());
        }
        if let Some(commit) = commit.filter(|_| self.route().plan.dag.check.is_some()) {
            self.checks.green = Some(Green { commit: commit.clone(), tests: work.tests });
        }
        let Some(proof) = &work.proof else { return };
        commit.into_iter().for_each(|commit| self.checks.hold(proof, commit));
        self.checks.doubted.remove(&node);
        for doubt in &proof.doubts {
            self.checks.doubted.insert(node.clone(), self.checkpoints.len());
            self.say(Some(ix), format!("a doubt{}", after_colon(Some(&doubt.to_string()))));
        }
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

    pub(super) fn reroute(&mut self, node: &Id, to: &Id, who: &str) {
        // The gate that ended the flight is asked again, in the light of the new route.
        if let Some(Ending::AtGate(gate)) = self.ended.take()
            && let Some(gate) = self.route().find(&gate)
        {
            self.board.set(gate, Phase::Pending);
        }
        self.board.replan(self.route().plan.rerouted(node, to).into());
        self.work_out_caps();
        self.say(self.route().find(node), format!("rerouted to {to} by {who}"));
    }

    fn note_checkpoint(&mut self, ix: Ix, learned: Learned) {
        let ended = match &self.board[ix] {
            Phase::Parked(parking) => parking.since,
            _ => self.updated_at,
        };
        let position = self.checkpoints.len();
        let history = self.history_mut(ix);
        history.earlier_checkpoints.extend(history.checkpoint.replace(position));
        history.last_failure = None;
        let (attempt, took) =
            (history.attempt, ended.since(history.started_at.take().unwrap_or(ended)));
        let usage = history.usage.since(std::mem::replace(&mut history.counted, history.usage));
        let (records, brief) =
            (std::mem::take(&mut history.records), std::mem::take(&mut history.brief));
        (history.repairs, history.session, history.stand_in) = (0, None, None);
        let workers = std::mem::take(&mut history.workers);
        let (node, wave, note) = (self.route().id(ix).clone(), self.board.wave_of(ix), brief.note);
        self.checkpoints.push(Checkpoint {
            node,
            attempt,
            wave,
            took,
            learned,
            usage,
            records,
            workers,
            note,
            doubts_accepted_by: None,
        });
    }
}
