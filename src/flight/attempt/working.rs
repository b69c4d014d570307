//! From an attempt's entry to its worker's report.

use super::packet::Task;
use super::report::Report;
use super::{
    Action, Attempt, Cache, Deferral, Entry, Found, GitAction, Next, Place, Purpose, Script, Step,
    Verdict, command_succeeded, succeeded,
};
use crate::base::{credential, text};
use crate::flight::event::{Failure, FailureKind, FlightEvent, Wait};
use crate::flight::state::phase::Stage;
use crate::git::facts::{CommitId, MergeRequest, TreeId};
use crate::worker::{Ending, Reply, Trouble, Usage};
use crate::{Digest, Error, Result, Timestamp};

/// An agent that still has no quota or no service after this many waits is not going to get any.
const DEFERRALS: u32 = 200;
/// The longest waits between two tries.
const QUOTA_SECS: u64 = 1800;
const OUTAGE_SECS: u64 = 300;
/// Long enough for the other legs that a cap has stopped to have ended.
const CAP_SECS: u64 = 10;

impl Attempt {
    pub(super) fn enter(&mut self, entry: Entry) -> Next {
        match entry {
            Entry::Launch if self.job.pool.is_some() => {
                self.act(Step::Delegating, Action::Delegate(self.job.pool.clone()))
            }
            Entry::Launch if !self.job.packet.continued => self.prepare(Purpose::OwnWorker),
            Entry::Prepare => self.prepare(Purpose::Conductor),
            Entry::HandBack(report, failure) => {
                self.has_worked = true;
                self.receipt.usage = report.usage;
                self.receipt.cold_questions.clone_from(&report.cold_questions);
                match failure {
                    None => self.conclude(&report, false),
                    Some(failure) => self.fail(failure),
                }
            }
            entry => self.act(Step::Inspecting(entry), Action::Inspect),
        }
    }

    pub(super) fn inspected(&mut self, entry: Entry, found: Found) -> Next {
        let packet = &self.job.packet;
        let (task, by_agent) = (packet.task, packet.node.run.is_none());
        let was_begun = found.has_worker || found.has_page_maker;
        self.has_worked = was_begun
            || packet.continued && found.has_folder
            || found.has_begun && matches!(entry, Entry::Follow(_));
        let ending = match entry {
            Entry::Land(arrival) => return self.land(arrival),
            Entry::Review(delivery) => return self.review(delivery, found.has_reviewer),
            // A deferred attempt's worker has been heard already. To read it again would defer it again.
            Entry::Follow(Stage::Deferred { .. } | Stage::Claimed) => {
                self.has_worked = found.has_folder;
                Ending::Stopped
            }
            Entry::Follow(_) if found.was_delegated => {
                return self.act(Step::Delegating, Action::Delegate(None));
            }
            Entry::Follow(_) if found.has_worker => {
                self.adopts_page_maker = found.has_page_maker;
                self.doubts_files = found.has_rebooted && packet.node.is_mutating();
                return self
                    .act(Step::Working { task, note: None }, Action::Adopt { task, by_agent });
            }
            Entry::Follow(_) if found.has_page_maker => {
                self.adopts_page_maker = true;
                return self.park(None);
            }
            Entry::Follow(_) => Ending::Vanished,
            _ if found.has_folder => return self.prepared(Purpose::OwnWorker),
            _ => return self.prepare(Purpose::OwnWorker),
        };
        self.was_stopped = ending == Ending::Stopped;
        self.fail(Failure::new(FailureKind::Lost, format!("its worker {ending}")))
    }

    /// A pool's worker speaks only of its own attempt, and lands nothing itself.
    pub(super) fn returned(&mut self, events: Vec<FlightEvent>) -> Next {
        let packet = &self.job.packet;
        let is_its_to_say = |event: &FlightEvent| {
            let is_in_bounds = match event {
                FlightEvent::LegDone { commit, .. } => {
                    commit.is_none() && !packet.node.is_mutating()
                }
                FlightEvent::LegDelivered { .. }
                | FlightEvent::LegFailed { .. }
                | FlightEvent::AttemptLost { .. }
                | FlightEvent::AttemptDeferred { .. } => true,
                _ => false,
            };
            let is_about_it = event.subject() == Some((&packet.node.id, packet.attempt));
            is_in_bounds
                && is_about_it
                && event.clone().branches_mut().into_iter().all(|it| self.job.owns(it))
        };
        if events.iter().all(is_its_to_say) && !events.is_empty() {
            return Next::End(events);
        }
        let message = "its worker sent back events that are not this attempt's";
        self.fail(Failure::new(FailureKind::Engine, message))
    }

    pub(super) fn prepare(&mut self, then: Purpose) -> Next {
        let node = &self.job.packet.node;
        let is_used = node.run.is_some() || node.needs_agent() || self.page_maker().is_some();
        let Some(branches) = self.job.branches.as_ref().filter(|_| is_used) else {
            return self.prepared(then);
        };
        if let Some((from, commit)) = self.job.merges.clone().filter(|_| self.start.is_none()) {
            let merge = MergeRequest {
                message: Some("To work from".into()),
                ..self.job.merge_of(&from, commit)
            };
            return self.act(Step::MergingSource { then }, GitAction::Merge(merge));
        }
        let Some(earlier) = branches.earlier.clone() else { return self.make_folder(then, None) };
        let (tip, onto) = (branches.tip.clone(), branches.flight.clone());
        // A worker that may run no git command could not put a protected file back.
        let restore = self.job.packet.files_to_put_back();
        let merge = MergeRequest {
            tip,
            onto,
            branch: earlier,
            restore,
            plan: self.job.ticking(),
            ..MergeRequest::default()
        };
        self.act(Step::MergingKeptWork { then }, GitAction::Merge(merge))
    }

    pub(super) fn make_folder(&mut self, then: Purpose, tree: Option<TreeId>) -> Next {
        let cache = Cache { is_wanted: !self.doubts_tip, candidate: None };
        let make = GitAction::MakeFolder {
            place: Place::Work,
            commit: self.start.clone().unwrap_or_else(|| self.tip()),
            tree: tree.clone(),
            cache,
        };
        self.act(Step::MakingFolder { then, tree }, make)
    }

    pub(super) fn set_up(&mut self, then: Purpose, tree: Option<TreeId>) -> Next {
        let Some(script) = self.job.setup.clone() else { return self.note_start(then, tree) };
        let run = Action::Run { script: Script::Setup(script), place: Place::Work };
        self.act(Step::SettingUp { then, tree }, run)
    }

    pub(super) fn was_set_up(
        &mut self,
        then: Purpose,
        tree: Option<TreeId>,
        ending: Ending,
    ) -> Next {
        let script = self.job.setup.as_ref();
        match command_succeeded(ending, "its setup command", script, FailureKind::Setup) {
            Ok(()) if self.job.setup_inputs.is_empty() => self.note_start(then, tree),
            Ok(()) => self.act(Step::NotingSetUp { then, tree }, GitAction::NoteSetUp(Place::Work)),
            // Kept work may be what breaks it, as with conflict markers in a manifest.
            Err(failure)
                if failure.kind == FailureKind::Setup
                    && (tree.is_some() || self.start.is_some()) =>
            {
                self.note_start(then, tree)
            }
            // On a tip that was green, it is the branch that has turned red, if it fails in a new folder too.
            Err(failure)
                if failure.kind != FailureKind::Lost
                    && tree.is_none()
                    && self.job.green.is_some()
                    && !self.job.is_remote =>
            {
                match std::mem::replace(&mut self.doubts_tip, true) {
                    true => self.seal(Verdict::BranchChecked(Some(failure))),
                    false => self.make_folder(then, tree),
                }
            }
            Err(failure) => self.fail(failure),
        }
    }

    pub(super) fn note_start(&mut self, then: Purpose, tree: Option<TreeId>) -> Next {
        let (commit, was_set_up) =
            (self.start.clone().unwrap_or_else(|| self.tip()), self.job.setup.is_some());
        self.act(Step::NotingStart { then }, GitAction::NoteStart { commit, tree, was_set_up })
    }

    pub(super) fn prepared(&mut self, then: Purpose) -> Next {
        let (task, node) = (self.job.packet.task, &self.job.packet.node);
        if then == Purpose::Conductor {
            return Next::End(Vec::new());
        }
        if node.run.is_none() && !node.needs_agent() {
            return self.park(None);
        }
        let (script, resume) = (node.run.clone(), self.job.session.is_some());
        self.has_worked = true;
        self.act(Step::Working { task, note: None }, Action::Work { task, script, resume })
    }

    pub(super) fn replied(
        &mut self,
        task: Task,
        note: Option<String>,
        ending: Ending,
        reply: Result<Reply>,
        now: Timestamp,
    ) -> Next {
        let script = match task {
            Task::Artifact => self.page_maker().flatten(),
            _ => self.job.packet.node.run.clone(),
        };
        if let (Ok(reply), Task::Leg | Task::Gate) = (&reply, task) {
            // Another machine or another agent has the session. The packet tells all that matters.
            if reply.trouble == Some(Trouble::NoSession) && self.job.session.take().is_some() {
                return self.prepared(Purpose::OwnWorker);
            }
            self.receipt.session.clone_from(&reply.session);
            self.receipt.worker =
                self.job.byline.clone().filter(|_| script.is_none() && !was_turned_away(reply));
        }
        match (task, self.hear(ending, reply, script.is_none(), now)) {
            _ if self.doubts_files => {
                let message = "the machine went down before its files were committed";
                self.fail(Failure::new(FailureKind::Lost, message))
            }
            (Task::Artifact, Ok(Report { html, .. })) => {
                self.act(Step::SavingPage { note }, Action::SavePage { html })
            }
            (Task::Artifact, Err(setback)) => self.park_without_page(note, setback.into_failure()),
            (_, Ok(report)) => self.conclude(&report, script.is_none()),
            (_, Err(Setback::Fail(failure))) => self.fail(failure),
            (_, Err(Setback::Defer(deferral))) => self.close(Verdict::Deferred(deferral)),
        }
    }

    /// Reads what a worker left. What it spent goes on the receipt however it ended.
    pub(super) fn hear(
        &mut self,
        ending: Ending,
        reply: Result<Reply>,
        by_agent: bool,
        now: Timestamp,
    ) -> Result<Report, Setback> {
        let report = reply.as_ref().map_err(Error::clone);
        let report = report.and_then(|it| Report::read(it.report.as_deref().unwrap_or_default()));
        let reply = reply.unwrap_or_default();
        let tidy = |text: &str| credential::excerpt(text, 300);
        self.receipt.usage += reply.usage;
        self.receipt.week = reply.week;
        if !was_turned_away(&reply) {
            self.receipt.unknown |= reply.unknown;
        }
        self.receipt.denied_tools.extend(reply.denied_tools.iter().take(20).map(|it| tidy(it)));
        if let Ok(report) = &report {
            self.receipt.usage += report.usage;
            self.receipt.cold_questions.extend(report.cold_questions.iter().cloned());
        }
        let asked_secs = report.as_ref().ok().and_then(|report| report.retry_after_secs);
        if let Some(deferral) = self.deferral(reply.trouble.as_ref(), asked_secs, now) {
            return Err(Setback::Defer(deferral));
        }
        match reply.trouble {
            Some(
                Trouble::Quota { message, .. } | Trouble::Outage(message) | Trouble::Other(message),
            ) if matches!(ending, Ending::Exited(_)) => {
                let message = format!("its agent failed: {}", tidy(&message));
                return Err(Failure::new(FailureKind::Worker, message).into());
            }
            _ => {}
        }
        succeeded(ending, if by_agent { "its agent" } else { "its command" }, FailureKind::Worker)?;
        report.map_err(|error| {
            let said =
                format!("{} ({})", credential::mask(&error.to_string()), error.hints().join("; "));
            Failure::new(FailureKind::Report, text::clip(&said, 2000)).into()
        })
    }

    /// The wait that a worker's trouble calls for, if waiting can mend it.
    fn deferral(
        &mut self,
        trouble: Option<&Trouble>,
        asked_secs: Option<u64>,
        now: Timestamp,
    ) -> Option<Deferral> {
        let (deferrals, shortage, interruption) =
            (self.job.deferrals, self.shortage.take(), self.interruption.take());
        let after =
            |most: u64| now.plus_secs(asked_secs.unwrap_or((15 << deferrals.min(7)).min(most)));
        let (cause, reason, until) = match trouble {
            Some(Trouble::Login(message)) => (Wait::Login, message.as_str(), now),
            _ if interruption == Some(Wait::Cap) => {
                (Wait::Cap, "it was stopped at the flight's cap", now.plus_secs(CAP_SECS))
            }
            _ if interruption == Some(Wait::Morning) => {
                (Wait::Morning, "it was stopped at the time that --until gave", now)
            }
            _ if interruption == Some(Wait::Note) => {
                (Wait::Note, "it was stopped to be told a note", now)
            }
            Some(Trouble::OverBudget) => {
                (Wait::Cap, "it has spent its share of the flight's cap", now)
            }
            _ if deferrals >= DEFERRALS => return None,
            Some(Trouble::Outage(message)) => (Wait::Outage, message.as_str(), after(OUTAGE_SECS)),
            Some(Trouble::Quota { message, resets_at }) => {
                let reset = resets_at.filter(|reset| *reset > now);
                (Wait::Quota, message.as_str(), reset.unwrap_or(after(QUOTA_SECS)))
            }
            _ => (Wait::Machine, shortage.as_deref()?, now),
        };
        Some(Deferral { cause, reason: credential::excerpt(reason, 300), until })
    }

    fn conclude(&mut self, report: &Report, by_agent: bool) -> Next {
        let node = &self.job.packet.node;
        if node.is_expensive() {
            return self.park(None);
        }
        if node.gate.is_some() {
            return match report.decision_at(node) {
                Ok(decision) => self.check_in_place(Verdict::Decided(decision)),
                Err(failure) => self.fail(failure),
            };
        }
        match report.work(by_agent) {
            Ok(work) => self.close(Verdict::Worked(work)),
            Err(failure) => self.fail(failure),
        }
    }

    /// Runs the check of a node that lands nothing, in its own folder.
    pub(super) fn check_in_place(&mut self, verdict: Verdict) -> Next {
        let Some(script) = self.job.packet.node.check.clone() else { return self.passed(verdict) };
        let run = Action::Run {
            script: Script::Check { text: script, is_offline: false },
            place: Place::Work,
        };
        self.act(Step::CheckingInPlace(verdict), run)
    }

    pub(super) fn checked(&mut self, verdict: Verdict, ending: Ending) -> Next {
        let script = self.job.packet.node.check.as_ref();
        let checked = command_succeeded(ending, "its check command", script, FailureKind::Check);
        match (checked, verdict) {
            (Ok(()), verdict) => self.passed(verdict),
            (Err(failure), Verdict::Done { work, .. }) => self.fail(failure.despite(&work)),
            (Err(failure), _) => self.fail(failure),
        }
    }

    /// A leg's files were kept before its check, and a gate's are kept last of all.
    fn passed(&mut self, verdict: Verdict) -> Next {
        match verdict {
            Verdict::Decided(_) => self.close(verdict),
            _ => self.seal(verdict),
        }
    }

    pub(super) fn fail(&mut self, failure: Failure) -> Next {
        // A gate never fails: what its worker could not decide goes to a person.
        match self.job.packet.node.gate.is_some() && failure.kind != FailureKind::Lost {
            true => self.park(Some(failure.message)),
            false => self.close(Verdict::Failed(failure)),
        }
    }

    /// Parks a gate, with its page if that can be made.
    fn park(&mut self, note: Option<String>) -> Next {
        let Some(script) = self.page_maker() else {
            return self.close(Verdict::Parked { note, artifact: None });
        };
        let (task, by_agent) = (Task::Artifact, script.is_none());
        self.has_worked |= note.is_none();
        let action = match self.adopts_page_maker {
            true => Action::Adopt { task, by_agent },
            false => Action::Work { task, script, resume: false },
        };
        self.act(Step::Working { task, note }, action)
    }

    pub(super) fn page_saved(&mut self, note: Option<String>, page: Option<Digest>) -> Next {
        if page.is_none() {
            let failure = Failure::new(FailureKind::Report, "its worker gave no page");
            return self.park_without_page(note, failure);
        }
        self.close(Verdict::Parked { note, artifact: page })
    }

    /// Only being stopped keeps a gate from parking.
    pub(super) fn park_without_page(&mut self, note: Option<String>, failure: Failure) -> Next {
        if failure.kind == FailureKind::Lost {
            return self.fail(failure);
        }
        let trouble = format!("there is no artifact: {}", failure.message);
        let note = note.into_iter().chain([trouble]).collect::<Vec<_>>().join("; ");
        self.close(Verdict::Parked { note: Some(note), artifact: None })
    }

    /// What makes the gate's page, if anything can: a script, or else the agent.
    fn page_maker(&self) -> Option<Option<String>> {
        let script = &self.job.packet.node.gate.as_ref()?.artifact.as_ref()?.run;
        (script.is_some() || self.job.agent.is_some()).then(|| script.clone())
    }

    pub(super) fn tip(&self) -> CommitId {
        self.job.branches.as_ref().map(|branches| branches.tip.clone()).unwrap_or_default()
    }
}

/// Whether an agent got no answer at all from its model, and so has done and spent nothing.
fn was_turned_away(reply: &Reply) -> bool {
    reply.usage == Usage::default()
        && matches!(
            reply.trouble,
            Some(Trouble::Quota { .. } | Trouble::Outage(_) | Trouble::Login(_))
        )
}

/// Why a worker has no report to go by.
pub(super) enum Setback {
    Fail(Failure),
    Defer(Deferral),
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self::Fail(failure)
    }
}

impl Setback {
    /// For work that is not worth waiting for.
    fn into_failure(self) -> Failure {
        match self {
            Self::Fail(failure) => failure,
            Self::Defer(deferral) => Failure::new(FailureKind::Worker, deferral.reason),
        }
    }
}
