//! Merges delivered work, has exactly what would land judged, and lands it.

use super::proof::{Judge, Ruling, Survey, Wanted};
use super::{Action, Arrival, Attempt, GitAction, Next, Observation, Verdict, hazards};
use crate::base::{credential, text};
use crate::flight::event::{Failure, FailureKind, FlightEvent, Work};
use crate::git::facts::{BranchName, Candidate, CommitId, Merged};

/// How often a landing is begun, when the branch moves or git fails just as it is to land.
const TRIES: u32 = 3;

#[derive(Debug)]
pub(super) struct Landing {
    arrival: Arrival,
    work: Work,
    /// The merged result, unless it is the same as the tip.
    commit: Option<CommitId>,
    /// Whether the landing has told the legs behind not to build on it.
    has_withdrawn: bool,
}

#[derive(Debug)]
pub(super) enum Step {
    Merging,
    /// Seeing that what was merged is what the reviewer approved.
    Comparing,
    Offering,
    Surveying,
    Trying(Box<Judge>),
    /// The landing is taking its offer back, before it waits for its turn.
    Withdrawing(Box<Step>),
    AwaitingTurn(Box<Judge>),
    /// With the failure that stands if the legs ahead land.
    AwaitingTurnToFail(Failure),
    OfferingAgain,
    Recording,
    AwaitingTurnToLand,
    Advancing,
}

impl Attempt {
    pub(super) fn land(&mut self, arrival: Arrival) -> Next {
        // The work is on its branch, and whatever is in the folder now is a check's.
        self.has_worked = false;
        let (job, work) = (&self.job, arrival.delivery.work.clone());
        if arrival.landed.is_some() {
            return self.seal(Verdict::Done { work, commit: arrival.landed });
        }
        let merge = arrival.merge.as_deref().cloned().or_else(|| job.landing_of(&arrival.delivery));
        let landing = Box::new(Landing { arrival, work, commit: None, has_withdrawn: false });
        match merge {
            _ if landing.arrival.is_last_chance => {
                self.was_stopped = true;
                let failure = Failure::new(FailureKind::Lost, "it was stopped before it landed");
                self.give_up(landing, failure)
            }
            Some(merge) => self.take(landing, Step::Merging, GitAction::Merge(merge)),
            None => self.survey(landing),
        }
    }

    pub(super) fn go_on_landing(
        &mut self,
        mut landing: Box<Landing>,
        step: Step,
        seen: Observation,
    ) -> Next {
        use Observation as O;
        match (step, seen) {
            (Step::Merging, O::Merged(Merged::Clean(candidate))) => self.merged(landing, candidate),
            (Step::Merging, O::Merged(Merged::Conflict { files, hunks, .. })) => {
                let message =
                    format!("its work conflicts with {} in {}", self.onto(), text::list(&files));
                let tail = text::clip(&credential::mask(&hunks), 4000).into_owned();
                let failure =
                    Failure { files, tail, ..Failure::new(FailureKind::Conflict, message) };
                self.give_up(landing, failure)
            }
            (Step::Comparing, O::Diffed(diff)) => {
                if landing.work.review.as_ref().is_some_and(|review| review.diff == diff.digest) {
                    return self.offer(landing, Step::Offering);
                }
                let message = "its branch has changed since its reviewer approved it";
                self.give_up(landing, Failure::new(FailureKind::Review, message))
            }
            (Step::Offering, O::Done) => self.survey(landing),
            (Step::Surveying, O::Surveyed(survey)) => self.begin_judging(landing, Some(*survey)),
            (Step::Trying(mut judge), O::Tried(tried)) => {
                judge.hear(tried);
                self.judge(landing, judge)
            }
            (Step::Withdrawing(then), O::Done) => self.take(landing, *then, Action::AwaitTurn),
            (Step::AwaitingTurn(mut judge), O::Turn(green)) => {
                landing.arrival.is_guess = false;
                judge.take_turn(green);
                self.judge(landing, judge)
            }
            (Step::AwaitingTurnToFail(failure), O::Turn(_)) => {
                landing.arrival.is_guess = false;
                self.give_up(landing, failure)
            }
            (Step::OfferingAgain, O::Done) => self.record(landing),
            (Step::Recording, O::Done) => {
                self.take(landing, Step::AwaitingTurnToLand, Action::AwaitTurn)
            }
            (Step::AwaitingTurnToLand, O::Turn(_)) => {
                landing.arrival.is_guess = false;
                self.advance(landing)
            }
            (Step::Advancing, O::Done) => {
                self.seal(Verdict::Done { work: landing.work, commit: landing.commit })
            }
            (Step::Advancing, O::InUse(how)) => {
                let message = format!(
                    "{} {how}, and landing would change that checkout; switch away, then accept this leg",
                    self.onto()
                );
                self.give_up(landing, Failure::new(FailureKind::Engine, message))
            }
            // The branch may have moved after all, or someone else has moved it. The driver finds out which.
            (Step::Advancing, _) if landing.arrival.tries + 1 < TRIES => Next::End(Vec::new()),
            (Step::Advancing, seen) => {
                let cause = seen.failure("moving the branch");
                let message = format!(
                    "{} could not be moved in {TRIES} tries: {}",
                    self.onto(),
                    cause.message
                );
                self.give_up(landing, Failure { message, ..cause })
            }
            (_, seen) => self.give_up(landing, seen.failure("merging its work")),
        }
    }

    fn merged(&mut self, mut landing: Box<Landing>, candidate: Candidate) -> Next {
        landing.work.count(&candidate.changes);
        let lands = self.job.packet.node.is_mutating();
        let delivery = &landing.arrival.delivery;
        let unless_accepted = hazards::to_checkouts(&candidate)
            .or_else(|| {
                hazards::protected(&self.job, &candidate.changes)
                    .filter(|_| self.job.merges.is_none())
            })
            .filter(|_| !delivery.accepted);
        if let Some(failure) = hazards::markers(&candidate).or(unless_accepted).filter(|_| lands) {
            return self.give_up(landing, failure);
        }
        landing.commit = candidate.commit;
        match delivery.start.clone().filter(|_| landing.work.review.is_some()) {
            Some(from) => self.take(
                landing,
                Step::Comparing,
                GitAction::SaveDiff { from, to: candidate.work.to_string() },
            ),
            None => self.offer(landing, Step::Offering),
        }
    }

    fn offer(&mut self, landing: Box<Landing>, step: Step) -> Next {
        let commit = landing.commit.clone().filter(|_| self.job.packet.node.is_mutating());
        self.take(landing, step, Action::Offer(commit))
    }

    fn survey(&mut self, landing: Box<Landing>) -> Next {
        match self.job.terms.as_ref().filter(|it| landing.commit.is_some() || !it.own.is_empty()) {
            Some(_) => {
                let (tip, candidate) = (
                    self.start_of_own_work(&landing),
                    landing.commit.clone().unwrap_or_else(|| self.tip()),
                );
                self.take(landing, Step::Surveying, GitAction::Survey { tip, candidate })
            }
            None => self.begin_judging(landing, None),
        }
    }

    /// What a merge brings in is not its worker's doing.
    fn start_of_own_work(&self, landing: &Landing) -> CommitId {
        landing
            .arrival
            .delivery
            .start
            .clone()
            .filter(|_| self.job.merges.is_some())
            .unwrap_or_else(|| self.tip())
    }

    fn begin_judging(&mut self, landing: Box<Landing>, survey: Option<Survey>) -> Next {
        let judge = Judge::new(&self.job, &landing.arrival, landing.commit.clone(), survey);
        self.judge(landing, Box::new(judge))
    }

    fn judge(&mut self, mut landing: Box<Landing>, judge: Box<Judge>) -> Next {
        match judge.rule(&landing.work) {
            Err(Wanted::Trial(trial)) => {
                let ahead = judge.likely_after(&trial);
                self.take(landing, Step::Trying(judge), Action::Try { trial, ahead })
            }
            Err(Wanted::Turn { is_red: true }) => self.withdraw(landing, Step::AwaitingTurn(judge)),
            Err(Wanted::Turn { is_red: false }) => {
                self.take(landing, Step::AwaitingTurn(judge), Action::AwaitTurn)
            }
            Ok(Ruling::Land(_)) if landing.arrival.is_final => {
                self.seal(Verdict::BranchChecked(None))
            }
            Ok(Ruling::Land(work)) => {
                landing.work = *work;
                match landing.has_withdrawn {
                    true => self.offer(landing, Step::OfferingAgain),
                    false => self.record(landing),
                }
            }
            Ok(Ruling::Fail(failure)) => self.give_up(landing, failure),
            Ok(Ruling::BranchIsRed(failure)) => self.seal(Verdict::BranchChecked(Some(failure))),
        }
    }

    /// A driver that dies just after the branch has moved must not take a doubt with it.
    fn record(&mut self, landing: Box<Landing>) -> Next {
        let results =
            |it: &Work| (it.tests, it.warm, it.flaky.clone(), it.proof.clone().unwrap_or_default());
        if results(&landing.work) == results(&landing.arrival.delivery.work) {
            return self.take(landing, Step::AwaitingTurnToLand, Action::AwaitTurn);
        }
        let (node, attempt) = (self.job.packet.node.id.clone(), self.job.packet.attempt);
        let judged = FlightEvent::LegJudged { node, attempt, work: landing.work.clone() };
        self.take(landing, Step::Recording, Action::Record(Box::new(judged)))
    }

    fn advance(&mut self, landing: Box<Landing>) -> Next {
        match landing.commit.clone().filter(|_| self.job.packet.node.is_mutating()) {
            Some(to) => {
                let advance = GitAction::Advance { branch: self.onto(), from: self.tip(), to };
                self.take(landing, Step::Advancing, advance)
            }
            None => self.seal(Verdict::Done { work: landing.work, commit: None }),
        }
    }

    fn withdraw(&mut self, mut landing: Box<Landing>, then: Step) -> Next {
        landing.has_withdrawn = true;
        self.take(landing, Step::Withdrawing(Box::new(then)), Action::Offer(None))
    }

    fn give_up(&mut self, landing: Box<Landing>, failure: Failure) -> Next {
        // A landing that was only interrupted stays delivered, for the next driver.
        if failure.kind == FailureKind::Lost && !landing.arrival.is_last_chance {
            Next::End(Vec::new())
            // A leg that has been stopped for good is given no turn, and blames nobody.
        } else if landing.arrival.is_guess && failure.kind != FailureKind::Lost {
            self.withdraw(landing, Step::AwaitingTurnToFail(failure))
        } else if landing.arrival.is_final {
            self.seal(Verdict::BranchChecked(Some(failure)))
        } else {
            self.turn_down(&landing.arrival.delivery, failure)
        }
    }

    fn take(&mut self, landing: Box<Landing>, step: Step, action: impl Into<Action>) -> Next {
        self.act(super::Step::Landing(landing, step), action)
    }

    fn onto(&self) -> BranchName {
        self.job.branches.as_ref().map(|branches| branches.flight.clone()).unwrap_or_default()
    }
}
