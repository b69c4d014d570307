//! Keeps all that an attempt has made, however it went, and ends it.

use super::{Action, Attempt, Deferral, Excerpt, GitAction, Next, Seal, Step, Verdict, hazards};
use crate::Digest;
use crate::flight::event::{Failure, FailureKind, FlightEvent, Receipt, Work};
use crate::git::facts::{BranchName, Collected, CommitId};

/// When this many attempts in a row are lost, something is killing them, and a person should look.
const LOSSES: u32 = 5;
/// How many names an event lists of files, branches or anything else.
const NAMES: usize = 100;

impl Attempt {
    /// Takes stock of the folder, if there is anything to take stock of.
    pub(super) fn close(&mut self, verdict: Verdict) -> Next {
        if self.job.branches.is_none() || !self.has_worked {
            return self.store(verdict, Vec::new());
        }
        // A deferred attempt goes on in the same folder, unless that is on another machine.
        if matches!(verdict, Verdict::Deferred(_)) && !self.job.is_remote {
            return self.store(verdict, vec![Action::SyncFolder]);
        }
        self.act(Step::Collecting(verdict), GitAction::Collect)
    }

    pub(super) fn collected(&mut self, mut verdict: Verdict, mut found: Collected) -> Next {
        self.receipt.changed_outside = std::mem::take(&mut found.outside);
        // Other work becomes a patch, in which the values are covered.
        let is_for_a_branch = self.job.packet.node.is_mutating()
            || self.job.is_remote
            || matches!(verdict, Verdict::Failed(_))
            || !found.strays.is_empty();
        if let Some(failure) = hazards::secrets(&found).filter(|_| is_for_a_branch) {
            return self.store(verdict.spoiled_by(failure), vec![Action::Rescue]);
        }
        let mut actions = self.keep_strays(&found.strays);
        if let Some(failure) = hazards::in_inner_repositories(&found) {
            actions.insert(0, Action::Rescue);
            return self.store(verdict.spoiled_by(failure), actions);
        }
        let (packet, node) = (&self.job.packet, &self.job.packet.node);
        self.receipt.unchanged = found.is_untouched
            && packet.repair.is_some()
            && node.is_mutating()
            && packet.last_failure.as_ref().is_none_or(|it| it.kind != FailureKind::Message);
        if let Verdict::Worked(work) = &mut verdict {
            work.count(&found.changes);
            let hazard = hazards::in_folder(&found)
                .or_else(|| hazards::protected(&self.job, &found.changes));
            if let Some(failure) = hazard.filter(|_| node.is_mutating()) {
                verdict = Verdict::Failed(failure.despite(work));
            }
        }
        let Collected { start, tree, parents, changes, .. } = found;
        let has_changes = !changes.is_empty();
        let has_work = has_changes || parents != [start.clone()];
        let branch = self.own_branch();
        let keep = |what_proved: &Option<String>| {
            let message = self.job.commit_message(None, what_proved.as_deref());
            let (branch, tree, parents) = (branch.clone(), tree.clone(), parents.clone());
            Action::from(GitAction::Keep { branch, tree, parents, message })
        };
        match &mut verdict {
            Verdict::Worked(work) if node.is_mutating() => {
                actions.push(keep(&work.what_proved));
                verdict = Verdict::Delivered { work: std::mem::take(work), start };
            }
            Verdict::Failed(failure) if has_work => {
                actions.push(keep(&failure.what_proved));
                failure.branch = Some(branch);
            }
            Verdict::Failed(_) => {}
            // From another machine, even what becomes a patch has to travel as a commit.
            _ if self.job.is_remote && has_work => {
                actions.push(keep(&None));
                self.receipt.branch = Some(branch);
            }
            _ if has_changes => actions.push(GitAction::SavePatch { from: start, to: tree }.into()),
            _ => {}
        }
        self.store(verdict, actions)
    }

    fn keep_strays(&mut self, strays: &[CommitId]) -> Vec<Action> {
        let (own, first) = (self.own_branch(), self.job.strays + 1);
        let names = (first..).map(|number| own.with_suffix(format_args!(".kept-{number}")));
        self.receipt.strays = names.clone().take(strays.len()).collect();
        let keep = |(branch, commit): (BranchName, &CommitId)| {
            GitAction::KeepCommit { branch, commit: commit.clone() }.into()
        };
        names.zip(strays).map(keep).collect()
    }

    /// Does each of `actions`, last first, and then goes on.
    pub(super) fn store(&mut self, verdict: Verdict, mut actions: Vec<Action>) -> Next {
        match (actions.pop(), verdict) {
            (Some(Action::Rescue), verdict) => self.act(Step::Rescuing(verdict), Action::Rescue),
            (Some(action), verdict) => self.act(Step::Storing { verdict, rest: actions }, action),
            (None, Verdict::Worked(work)) => {
                self.check_in_place(Verdict::Done { work, commit: None })
            }
            (None, verdict) => self.seal(verdict),
        }
    }

    pub(super) fn patch_saved(
        &mut self,
        mut verdict: Verdict,
        rest: Vec<Action>,
        patch: Option<Digest>,
    ) -> Next {
        match &mut verdict {
            Verdict::Worked(work) => work.patch = patch,
            _ => self.receipt.patch = patch,
        }
        self.store(verdict, rest)
    }

    /// What git cannot keep is kept as the folder that it is in.
    pub(super) fn could_not_keep(&mut self, verdict: Verdict, failure: Failure) -> Next {
        (self.receipt.strays, self.receipt.branch) = (Vec::new(), None);
        self.act(Step::Rescuing(verdict.spoiled_by(failure)), Action::Rescue)
    }

    pub(super) fn rescued(&mut self, mut verdict: Verdict, place: Option<String>) -> Next {
        if let (Verdict::Failed(failure), Some(place)) = (&mut verdict, &place) {
            failure.message += &format!("; its work could not be committed, and is in {place}");
        }
        self.receipt.rescued = place;
        self.seal(verdict)
    }

    pub(super) fn seal(&mut self, verdict: Verdict) -> Next {
        let excerpt = match &verdict {
            Verdict::Failed(failure) | Verdict::BranchChecked(Some(failure))
                if failure.command.is_some() =>
            {
                self.last_command.map(Excerpt::FirstError)
            }
            // These failures say all that there is to say, and the log would only distract.
            Verdict::Failed(Failure {
                kind: FailureKind::Protected | FailureKind::Unproved | FailureKind::Question,
                ..
            }) => None,
            Verdict::Failed(failure) if failure.review.is_some() => None,
            Verdict::Failed(failure) if failure.tail.is_empty() => Some(Excerpt::End),
            _ => None,
        };
        self.act(Step::Sealing(verdict), Action::Seal(excerpt))
    }

    pub(super) fn end(&mut self, verdict: Verdict, Seal { log, excerpt, denials }: Seal) -> Next {
        use FlightEvent as E;
        let (node, attempt) = (self.job.packet.node.id.clone(), self.job.packet.attempt);
        let mut receipt = Receipt { log, ..std::mem::take(&mut self.receipt) };
        receipt.strays.truncate(NAMES);
        receipt.changed_outside.truncate(NAMES);
        let event = match verdict {
            Verdict::Delivered { work, start } => {
                let (branch, start) = (self.own_branch(), Some(start));
                E::LegDelivered { node, attempt, work, branch, start, receipt }
            }
            Verdict::Worked(work) => E::LegDone { node, attempt, work, commit: None, receipt },
            Verdict::Done { work, commit } => E::LegDone { node, attempt, work, commit, receipt },
            Verdict::Approved(review) => E::LegApproved { node, attempt, review, receipt },
            Verdict::Decided(decision) => E::GateDecided { node, attempt, decision, receipt },
            Verdict::Parked { note, artifact } => {
                E::GateParked { node, attempt, note, artifact, receipt }
            }
            Verdict::Deferred(Deferral { cause, reason, until }) => {
                E::AttemptDeferred { node, attempt, until, reason, cause, receipt }
            }
            Verdict::BranchChecked(mut failure) => {
                failure.iter_mut().for_each(|failure| failure.tail += &excerpt);
                let checked = E::BranchChecked { commit: self.tip(), failure };
                // An attempt that has delivered its work stays as it is. One that could not begin starts again.
                let failure = Failure::new(
                    FailureKind::Lost,
                    "it could not begin, because the branch is red",
                );
                let lost =
                    self.doubts_tip.then_some(E::AttemptLost { node, attempt, failure, receipt });
                return Next::End([checked].into_iter().chain(lost).collect());
            }
            Verdict::Failed(mut failure) => {
                failure.tail += &excerpt;
                failure.denials.extend(denials);
                failure.files.truncate(NAMES);
                let is_lost = failure.kind == FailureKind::Lost;
                if is_lost && (self.was_stopped || self.job.losses + 1 < LOSSES) {
                    return Next::End(vec![E::AttemptLost { node, attempt, failure, receipt }]);
                }
                if is_lost {
                    failure.message += &format!("; that makes {LOSSES} lost attempts in a row");
                }
                match self.job.packet.node.gate {
                    Some(_) => {
                        receipt.branch = failure.branch;
                        let note = Some(failure.message);
                        E::GateParked { node, attempt, note, artifact: None, receipt }
                    }
                    None => E::LegFailed { node, attempt, failure, receipt },
                }
            }
        };
        Next::End(vec![event])
    }

    fn own_branch(&self) -> BranchName {
        self.job.branches.as_ref().map(|branches| branches.own.clone()).unwrap_or_default()
    }
}

impl Verdict {
    /// What is left of it when the attempt's work cannot be put on a branch. A gate's holds.
    fn spoiled_by(self, cause: Failure) -> Self {
        match self {
            Self::Worked(work) | Self::Delivered { work, .. } => Self::Failed(cause.despite(&work)),
            Self::Deferred(_) => Self::Failed(cause),
            Self::Failed(failure) => {
                let message = format!("{}; {}", failure.message, cause.message);
                Self::Failed(Failure { message, branch: None, ..failure })
            }
            verdict => verdict,
        }
    }
}

impl Failure {
    /// Keeps what the worker had said of its `work`, for a person who accepts it after all.
    pub(super) fn despite(self, work: &Work) -> Self {
        Self { what_proved: work.what_proved.clone(), ..self }
    }
}
