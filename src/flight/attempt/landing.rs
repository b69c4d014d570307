//! Merges delivered work, checks exactly what would land, and lands it.

use super::{
    Action, Arrival, Attempt, GitAction, Next, Observation, Place, Script, Verdict,
    command_succeeded, hazards,
};
use crate::base::{credential, text};
use crate::flight::event::{Failure, FailureKind, FlightEvent, Work};
use crate::git::facts::{BranchName, Candidate, CommitId, MergeRequest, Merged};
use crate::worker::Ending;

/// How often a landing is begun, when the branch moves or git fails just as it is to land.
const TRIES: u32 = 3;

#[derive(Debug)]
pub(super) struct Landing {
    arrival: Arrival,
    work: Work,
    /// The merged result, unless it is the same as the tip.
    commit: Option<CommitId>,
    /// The checks that have yet to pass, last first.
    checks: Vec<Check>,
    has_turn: bool,
}

#[derive(Debug)]
struct Check {
    script: String,
    is_the_graphs: bool,
}

#[derive(Debug)]
pub(super) enum Step {
    Merging,
    /// Seeing that what was merged is what the reviewer approved.
    Comparing,
    Offering,
    /// Taking its offer back, because of this failure.
    Withdrawing(Failure),
    /// With the failure that stands if the legs ahead land.
    AwaitingTurn(Option<Failure>),
    MakingFolder,
    SettingUp,
    CheckingElsewhere,
    Checking,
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
        let merge = arrival.delivery.branch.clone().zip(job.branches.as_ref());
        let merge = merge.map(|(branch, branches)| MergeRequest {
            message: Some(match arrival.parent {
                Some(_) => format!("Merge {branch} into {}", branches.flight),
                None => job.landing_message(work.what_proved.as_deref()),
            }),
            tip: branches.tip.clone(),
            onto: branches.flight.clone(),
            branch,
            start: arrival.delivery.start.clone(),
            restore: Vec::new(),
            parent: arrival.parent.clone(),
        });
        let (node, graphs) = (&job.packet.node, job.packet.graph_check.as_ref());
        // A check that is the graph's too is run once, by the stricter rules.
        let own = node.check.as_ref().filter(|own| Some(*own) != graphs);
        let check =
            |script: &String, is_the_graphs| Check { script: script.clone(), is_the_graphs };
        let checks =
            graphs.map(|it| check(it, true)).into_iter().chain(own.map(|it| check(it, false)));
        let landing = Box::new(Landing {
            arrival,
            work,
            commit: None,
            checks: checks.collect(),
            has_turn: false,
        });
        match merge {
            _ if landing.arrival.is_last_chance => {
                self.was_stopped = true;
                let failure = Failure::new(FailureKind::Lost, "it was stopped before it landed");
                self.give_up(landing, failure)
            }
            Some(merge) => self.take(landing, Step::Merging, GitAction::Merge(merge)),
            None => self.next_check(landing),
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
                    return self.offer(landing);
                }
                let message = "its branch has changed since its reviewer approved it";
                self.give_up(landing, Failure::new(FailureKind::Review, message))
            }
            (Step::Offering, O::Done) => self.next_check(landing),
            (Step::Withdrawing(failure), O::Done) => {
                self.take(landing, Step::AwaitingTurn(Some(failure)), Action::AwaitTurn)
            }
            (Step::AwaitingTurn(failure), O::Done) => {
                (landing.arrival.is_guess, landing.has_turn) = (false, true);
                match failure {
                    Some(failure) => self.give_up(landing, failure),
                    None => self.next_check(landing),
                }
            }
            (Step::CheckingElsewhere, O::Returned(mut events)) => match events.pop() {
                Some(FlightEvent::LegDone { .. }) => {
                    landing.checks.pop();
                    self.next_check(landing)
                }
                Some(FlightEvent::LegFailed { failure, .. }) => {
                    let failure = landing.on_merged_result(failure);
                    self.give_up(landing, failure)
                }
                // Its worker was stopped, and another will be asked.
                _ => Next::End(Vec::new()),
            },
            (Step::MakingFolder, O::SetUpAlready) | (Step::SettingUp, O::Done) => {
                self.run_check(landing, Place::Check)
            }
            // What `setup` made for the worker may not suit the merged result, so it runs again.
            (Step::MakingFolder, O::Done) => match self.job.setup.clone() {
                Some(script) => {
                    let run = Action::Run { script: Script::Setup(script), place: Place::Check };
                    self.take(landing, Step::SettingUp, run)
                }
                None => self.run_check(landing, Place::Check),
            },
            (Step::SettingUp, O::Ended(ending)) => {
                let script = self.job.setup.as_ref();
                match command_succeeded(ending, "its setup command", script, FailureKind::Setup) {
                    Ok(()) if self.job.setup_inputs.is_empty() => {
                        self.run_check(landing, Place::Check)
                    }
                    Ok(()) => {
                        self.take(landing, Step::SettingUp, GitAction::NoteSetUp(Place::Check))
                    }
                    Err(failure) => {
                        let failure = landing.on_merged_result(failure);
                        self.give_up(landing, failure)
                    }
                }
            }
            (Step::Checking, O::Ended(ending)) => match landing.judge_check(ending) {
                Ok(()) => self.next_check(landing),
                Err(failure) => self.give_up(landing, failure),
            },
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
            // It may have moved after all, or someone else has moved it. The driver finds out which.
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
            .or_else(|| hazards::protected(&self.job.packet, &candidate.changes))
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
            None => self.offer(landing),
        }
    }

    fn offer(&mut self, landing: Box<Landing>) -> Next {
        let commit = landing.commit.clone().filter(|_| self.job.packet.node.is_mutating());
        self.take(landing, Step::Offering, Action::Offer(commit))
    }

    /// Each check gets a clean folder, so that none passes on what another has left.
    fn next_check(&mut self, landing: Box<Landing>) -> Next {
        if !landing.checks.is_empty() && self.job.branches.is_none() {
            return self.run_check(landing, Place::Work);
        } else if let Some(Check { script, is_the_graphs }) = landing.checks.last() {
            let commit = landing.commit.clone().unwrap_or_else(|| self.tip());
            if let Some(pool) = self.job.pool.clone().filter(|pool| pool.checks) {
                let (script, is_the_graphs) = (script.clone(), *is_the_graphs);
                let delegate = Action::DelegateCheck { pool, commit, script, is_the_graphs };
                return self.take(landing, Step::CheckingElsewhere, delegate);
            }
            let make = GitAction::MakeFolder { place: Place::Check, commit, tree: None };
            return self.take(landing, Step::MakingFolder, make);
        } else if !landing.has_turn {
            return self.take(landing, Step::AwaitingTurn(None), Action::AwaitTurn);
        }
        match landing.commit.clone().filter(|_| self.job.packet.node.is_mutating()) {
            Some(to) => {
                let advance = GitAction::Advance { branch: self.onto(), from: self.tip(), to };
                self.take(landing, Step::Advancing, advance)
            }
            None => self.seal(Verdict::Done { work: landing.work, commit: None }),
        }
    }

    fn run_check(&mut self, landing: Box<Landing>, place: Place) -> Next {
        let Some(Check { script, is_the_graphs }) = landing.checks.last() else {
            return self.next_check(landing);
        };
        let is_offline =
            *is_the_graphs && self.job.sandbox.as_ref().is_some_and(|it| it.checks_offline);
        let script = Script::Check { text: script.clone(), is_offline };
        self.take(landing, Step::Checking, Action::Run { script, place })
    }

    fn give_up(&mut self, landing: Box<Landing>, failure: Failure) -> Next {
        // A landing that was only interrupted stays delivered, for the next driver.
        if failure.kind == FailureKind::Lost && !landing.arrival.is_last_chance {
            return Next::End(Vec::new());
        } else if landing.arrival.is_guess {
            return self.take(landing, Step::Withdrawing(failure), Action::Offer(None));
        }
        self.turn_down(&landing.arrival.delivery, failure)
    }

    fn take(&mut self, landing: Box<Landing>, step: Step, action: impl Into<Action>) -> Next {
        self.act(super::Step::Landing(landing, step), action)
    }

    fn onto(&self) -> BranchName {
        self.job.branches.as_ref().map(|branches| branches.flight.clone()).unwrap_or_default()
    }
}

impl Landing {
    /// Takes the check off the list if it has passed.
    fn judge_check(&mut self, ending: Ending) -> Result<(), Failure> {
        let Some(Check { script, is_the_graphs }) = self.checks.last() else { return Ok(()) };
        let what = if *is_the_graphs { "the graph's check" } else { "its check command" };
        command_succeeded(ending, what, Some(script), FailureKind::Check)
            .map_err(|failure| self.on_merged_result(failure))?;
        self.checks.pop();
        Ok(())
    }

    fn on_merged_result(&self, failure: Failure) -> Failure {
        if self.arrival.delivery.branch.is_none() {
            return failure;
        }
        let files = self.work.files.iter().map(|file| file.path.clone()).collect();
        Failure { message: failure.message + " on the merged result", files, ..failure }
    }
}
