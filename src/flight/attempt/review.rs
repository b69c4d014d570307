//! Has the flight's reviewer read delivered work, in a folder from which nothing is kept.

use super::packet::Task;
use super::working::Setback;
use super::{Action, Attempt, Cache, Deferral, GitAction, Next, Observation, Place, Verdict};
use crate::base::{limits, text};
use crate::flight::event::{Failure, FailureKind, Review};
use crate::flight::state::phase::Delivery;
use crate::git::facts::Diff;
use crate::worker::Ending;
use crate::{Digest, Timestamp};

#[derive(Debug)]
pub(super) enum Step {
    Diffing {
        has_reviewer: bool,
    },
    MakingFolder(Digest),
    /// `adopted` is the diff, if an earlier driver started the reviewer and it may have to start again.
    Reading {
        digest: Digest,
        adopted: Option<Diff>,
    },
}

impl Attempt {
    pub(super) fn review(&mut self, delivery: Box<Delivery>, has_reviewer: bool) -> Next {
        self.has_worked = false;
        let from = delivery.start.clone().unwrap_or_else(|| self.tip());
        let to = format!("refs/heads/{}", delivery.branch.as_deref().unwrap_or_default());
        self.ask(delivery, Step::Diffing { has_reviewer }, GitAction::SaveDiff { from, to })
    }

    pub(super) fn go_on_reviewing(
        &mut self,
        delivery: Box<Delivery>,
        step: Step,
        seen: Observation,
        now: Timestamp,
    ) -> Next {
        use Observation as O;
        let task = Task::Review;
        match (step, seen) {
            (Step::Diffing { has_reviewer }, O::Diffed(diff)) => {
                self.diffed(delivery, diff, has_reviewer)
            }
            (Step::MakingFolder(digest), O::Made(_)) => {
                let work = Action::Work { task, script: None, resume: false };
                self.ask(delivery, Step::Reading { digest, adopted: None }, work)
            }
            (Step::Reading { adopted: Some(diff), .. }, O::Replied(Ending::Vanished, _)) => {
                self.diffed(delivery, diff, false)
            }
            (Step::Reading { digest, .. }, O::Replied(ending, reply)) => {
                let heard = self.hear(ending, *reply, true, now);
                // `why` advises on the leg's own permissions.
                self.receipt.denied_tools.clear();
                match heard {
                    Ok(report) => {
                        let review = Review { diff: digest, findings: report.findings };
                        match report.approve {
                            Some(true) => self.seal(Verdict::Approved(review)),
                            Some(false) => self.refuse(&delivery, review),
                            None => self.unreviewed(&delivery, "it did not report `approve`"),
                        }
                    }
                    Err(Setback::Defer(deferral)) => {
                        let reason = format!("its reviewer: {}", deferral.reason);
                        self.seal(Verdict::Deferred(Deferral { reason, ..deferral }))
                    }
                    Err(Setback::Fail(failure)) => self.broke(&delivery, &failure),
                }
            }
            (_, seen) => self.broke(&delivery, &seen.failure("making its folder")),
        }
    }

    fn diffed(&mut self, delivery: Box<Delivery>, diff: Diff, has_reviewer: bool) -> Next {
        let (packet, digest) = (&self.job.packet, diff.digest);
        // Asking again and again about one diff would sooner or later get a yes.
        let refusal =
            packet.repair.and(packet.last_failure.as_ref()).and_then(|it| it.review.clone());
        if let Some(refusal) = refusal.filter(|refusal| refusal.diff == digest) {
            return self.refuse(&delivery, *refusal);
        }
        if let Err(error) = limits::check_size("the diff", diff.bytes, limits::REPORT_BYTES) {
            return self.unreviewed(&delivery, &error.to_string());
        }
        if has_reviewer {
            let adopt = Action::Adopt { task: Task::Review, by_agent: true };
            return self.ask(delivery, Step::Reading { digest, adopted: Some(diff) }, adopt);
        }
        let commit = delivery.start.clone().unwrap_or_else(|| self.tip());
        let (tree, cache) = (Some(diff.commit.tree()), Cache { is_wanted: true, candidate: None });
        let make = GitAction::MakeFolder { place: Place::Review, commit, tree, cache };
        self.ask(delivery, Step::MakingFolder(digest), make)
    }

    fn refuse(&mut self, delivery: &Delivery, review: Review) -> Next {
        let findings = Some(review.findings.join("; ")).filter(|all| !all.is_empty());
        let findings = findings.unwrap_or_else(|| "it gave no reason".into());
        let message = format!("its reviewer refused it: {}", text::clip(&findings, 2000));
        let review = Some(Box::new(review));
        self.turn_down(delivery, Failure { review, ..Failure::new(FailureKind::Review, message) })
    }

    fn broke(&mut self, delivery: &Delivery, cause: &Failure) -> Next {
        // A review that was only interrupted stays due, for the next driver.
        match self.was_stopped {
            true => Next::End(Vec::new()),
            false => self.unreviewed(delivery, &cause.message),
        }
    }

    fn unreviewed(&mut self, delivery: &Delivery, cause: &str) -> Next {
        let message = format!("its reviewer gave no verdict: {cause}");
        self.turn_down(delivery, Failure::new(FailureKind::Review, message))
    }

    /// Fails delivered work, which stays on its branch.
    pub(super) fn turn_down(&mut self, delivery: &Delivery, failure: Failure) -> Next {
        let branch = delivery.branch.clone();
        self.seal(Verdict::Failed(Failure { branch, ..failure.despite(&delivery.work) }))
    }

    fn ask(&mut self, delivery: Box<Delivery>, step: Step, action: impl Into<Action>) -> Next {
        self.act(super::Step::Reviewing(delivery, step), action)
    }
}
