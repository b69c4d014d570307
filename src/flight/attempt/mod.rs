//! One attempt at one node, as a pure machine.
//!
//! ```text
//! prepare ─► work ─► collect ─► keep ─┬─► deliver ┄► review ┄► merge ─► check ─► prove ─► land
//!                                     └─► check in place, if nothing is to land
//! ```
//!
//! Each dotted arrow is an event in the journal. A [repair](super::repair) is a further attempt,
//! which prepares its folder from the work that the last one kept.
//!
//! An [`Attempt`] is told what became of its last [`Action`] and gives the next one, with its
//! deadline, until it ends in the events to record. It keeps nothing that a crash could lose: a
//! later driver begins again at another [`Entry`], and every action is safe to repeat.

mod action;
mod closing;
mod hazards;
mod job;
mod landing;
pub mod packet;
mod prompt;
pub mod proof;
pub mod report;
mod review;
mod shortage;
mod trial;
mod working;

pub use self::action::{
    Action, Cache, Excerpt, Found, GitAction, Made, Observation, Place, Script, Seal,
};
#[cfg(feature = "temporal")]
pub use self::job::Branches;
pub use self::job::{AttemptKey, FINAL_CHECK, Job, SYNC, attempt_key, leg_branch, stream_name};
use self::landing::Landing;
use self::packet::Task;
use self::report::Report;
pub use self::trial::{Check, Trial, Tried};
use super::event::{Decision, Failure, FailureKind, FlightEvent, Receipt, Review, Wait, Work};
use super::state::phase::{Delivery, Stage};
use crate::git::facts::{CommitId, MergeRequest, TreeId};
use crate::worker::Ending;
use crate::{Digest, Timestamp};

/// Where an attempt is taken up.
#[derive(Clone, Debug)]
pub enum Entry {
    /// Nothing has been done for this launch yet.
    Launch,
    /// Another process began the attempt, and had got this far.
    Follow(Stage),
    /// Only make the attempt's folder, for an outside conductor. That ends in no event unless it fails.
    Prepare,
    /// An outside conductor has done the work, or failed to.
    HandBack(Box<Report>, Option<Failure>),
    Review(Box<Delivery>),
    Land(Arrival),
}

/// Delivered work whose turn has come.
#[derive(Clone, Debug, Default)]
pub struct Arrival {
    pub delivery: Box<Delivery>,
    /// The commit that landed it, if a driver died before it could record that.
    pub landed: Option<CommitId>,
    /// Whether the job's tip is only the queue's guess, so that it may not land or fail before its turn.
    pub is_guess: bool,
    /// How often the leg has had its turn under this driver before.
    pub tries: u32,
    /// Whether the flight has ended, so that no later driver will take it up.
    pub is_last_chance: bool,
    /// For a sync or a revert, which is no leg's work: the merge to make.
    pub merge: Option<Box<MergeRequest>>,
    /// Whether there is no work, and the tip is to be checked in a new folder.
    pub is_final: bool,
}

#[derive(Debug)]
#[expect(
    clippy::large_enum_variant,
    reason = "it is returned and matched at once, and nearly always acts"
)]
pub enum Next {
    Act {
        action: Action,
        limit_secs: u64,
    },
    /// With no events, the attempt stays as the journal has it, to be taken up again.
    End(Vec<FlightEvent>),
}

pub struct Attempt {
    job: Job,
    /// The pending action, and what it is for. `None` before the first one and after the end.
    pending: Option<(Action, Step)>,
    receipt: Receipt,
    /// The commit that its folder is made from, if that is not the tip.
    start: Option<CommitId>,
    /// Whether the attempt's folder may hold work that is not kept anywhere else yet.
    has_worked: bool,
    /// Whether a person asked for it to stop, which is not counted against it.
    was_stopped: bool,
    /// Whether an earlier driver has started what makes a gate's page.
    adopts_page_maker: bool,
    /// Whether a power cut may have taken some of what its worker wrote, and left the exit code.
    doubts_files: bool,
    last_command: Option<&'static str>,
    /// How often the attempt has waited for the machine, and what that lacked while its worker ran.
    waits: u32,
    shortage: Option<String>,
    /// Whether `setup` has failed once on a tip that was green.
    doubts_tip: bool,
    /// Why the driver stopped its agent.
    interruption: Option<Wait>,
}

/// How the attempt will end, unless a later step goes wrong.
#[derive(Debug)]
enum Verdict {
    /// The worker has finished, and its files have yet to be looked at.
    Worked(Work),
    Delivered {
        work: Work,
        start: CommitId,
    },
    Done {
        work: Work,
        commit: Option<CommitId>,
    },
    Approved(Review),
    Decided(Decision),
    Parked {
        note: Option<String>,
        artifact: Option<Digest>,
    },
    Deferred(Deferral),
    Failed(Failure),
    /// The branch was checked by itself, and is red if there is a failure.
    BranchChecked(Option<Failure>),
}

/// Why an agent cannot work for now.
#[derive(Debug)]
struct Deferral {
    cause: Wait,
    reason: String,
    until: Timestamp,
}

#[derive(Debug)]
enum Step {
    Inspecting(Entry),
    Delegating,
    /// The steps that make a folder. `then` is what the folder is for.
    MergingSource {
        then: Purpose,
    },
    MergingKeptWork {
        then: Purpose,
    },
    MakingFolder {
        then: Purpose,
        tree: Option<TreeId>,
    },
    SettingUp {
        then: Purpose,
        tree: Option<TreeId>,
    },
    NotingSetUp {
        then: Purpose,
        tree: Option<TreeId>,
    },
    NotingStart {
        then: Purpose,
    },
    Working {
        task: Task,
        note: Option<String>,
    },
    SavingPage {
        note: Option<String>,
    },
    CheckingInPlace(Verdict),
    Collecting(Verdict),
    /// `rest` is done after the pending action, last first.
    Storing {
        verdict: Verdict,
        rest: Vec<Action>,
    },
    Rescuing(Verdict),
    Reviewing(Box<Delivery>, review::Step),
    Landing(Box<Landing>, landing::Step),
    Sealing(Verdict),
    AwaitingResources(Box<shortage::Suspect>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Purpose {
    OwnWorker,
    Conductor,
}

impl Attempt {
    pub fn begin(job: Job, entry: Entry) -> (Self, Next) {
        let mut attempt = Self {
            job,
            pending: None,
            receipt: Receipt::default(),
            start: None,
            has_worked: false,
            was_stopped: false,
            adopts_page_maker: false,
            doubts_files: false,
            last_command: None,
            waits: 0,
            shortage: None,
            interruption: None,
            doubts_tip: false,
        };
        let next = attempt.enter(entry);
        (attempt, next)
    }

    /// Takes what became of the pending action, at the time `now`.
    pub fn observe(&mut self, seen: Observation, now: Timestamp) -> Next {
        let seen = match seen {
            Observation::Interrupted(cause, reply) => {
                self.interruption = Some(cause);
                Observation::Replied(Ending::Stopped, reply)
            }
            seen => seen,
        };
        self.was_stopped |= seen.ending() == Some(Ending::Stopped);
        match self.pending.take() {
            None => Next::End(Vec::new()),
            Some((_, Step::AwaitingResources(suspect))) => self.waited(*suspect, seen, now),
            Some((action, step)) => self.unless_short(step, action, seen, now),
        }
    }

    fn go_on(&mut self, step: Step, seen: Observation, now: Timestamp) -> Next {
        use {Observation as O, Step as S};
        match (step, seen) {
            (S::Inspecting(entry), O::Found(found)) => self.inspected(entry, found),
            (S::Delegating, O::Returned(events)) => self.returned(events),
            (S::MergingSource { then }, O::Merged(merged)) => {
                self.start = Some(merged.into_commit().unwrap_or_else(|| self.tip()));
                self.prepare(then)
            }
            (S::MergingKeptWork { then }, O::Merged(merged)) => {
                self.make_folder(then, Some(merged.into_tree()))
            }
            (S::MakingFolder { then, tree }, O::Made(made)) if made.is_set_up => {
                self.note_start(then, tree)
            }
            (S::MakingFolder { then, tree }, O::Made(_)) => self.set_up(then, tree),
            (S::NotingSetUp { then, tree }, O::Done) => self.note_start(then, tree),
            (S::SettingUp { then, tree }, O::Ended(ending)) => self.was_set_up(then, tree, ending),
            (S::NotingStart { then }, O::Done) => self.prepared(then),
            (S::Working { task, note }, O::Replied(ending, reply)) => {
                self.replied(task, note, ending, *reply, now)
            }
            (S::SavingPage { note }, O::Saved(page)) => self.page_saved(note, page),
            (S::CheckingInPlace(verdict), O::Ended(ending)) => self.checked(verdict, ending),
            (S::Collecting(verdict), O::Collected(found)) => self.collected(verdict, *found),
            (S::Storing { verdict, rest }, O::Done) => self.store(verdict, rest),
            (S::Storing { verdict, rest }, O::Saved(patch)) => {
                self.patch_saved(verdict, rest, patch)
            }
            (S::Rescuing(verdict), O::Rescued(place)) => self.rescued(verdict, place),
            (S::Reviewing(delivery, step), seen) => self.go_on_reviewing(delivery, step, seen, now),
            (S::Landing(landing, step), seen) => self.go_on_landing(landing, step, seen),
            (S::Sealing(verdict), O::Sealed(seal)) => self.end(verdict, seal),
            (S::Sealing(verdict), _) => self.end(verdict, Seal::default()),
            (S::Rescuing(verdict), _) => self.seal(verdict),
            (S::Collecting(verdict) | S::Storing { verdict, .. }, seen) => {
                self.could_not_keep(verdict, seen.failure("keeping its work"))
            }
            (S::Working { task: Task::Artifact, note } | S::SavingPage { note }, seen) => {
                self.park_without_page(note, seen.failure("making its page"))
            }
            (_, seen) => self.fail(seen.failure("making its folder")),
        }
    }

    fn act(&mut self, step: Step, action: impl Into<Action>) -> Next {
        let action = action.into();
        if let Action::Run { script, .. } = &action {
            self.last_command = Some(script.name());
        }
        self.pending = Some((action.clone(), step));
        Next::Act { limit_secs: action.limit_secs(&self.job), action }
    }
}

/// `Ok` if a process exited 0. One that was stopped or vanished is lost, and has not failed.
fn succeeded(ending: Ending, what: &str, kind: FailureKind) -> Result<(), Failure> {
    let kind = match ending {
        Ending::SUCCESS => return Ok(()),
        Ending::Stopped | Ending::Vanished => FailureKind::Lost,
        Ending::TimedOut(_) => FailureKind::Timeout,
        Ending::Exited(_) | Ending::Killed(_) => kind,
    };
    Err(Failure::new(kind, format!("{what} {ending}")))
}

/// [`succeeded`], for one of the graph's own commands, which the failure then quotes.
fn command_succeeded(
    ending: Ending,
    what: &str,
    script: Option<&String>,
    kind: FailureKind,
) -> Result<(), Failure> {
    succeeded(ending, what, kind).map_err(|failure| Failure {
        command: script
            .filter(|_| failure.kind != FailureKind::Lost)
            .map(|script| crate::base::text::clip(script, 2000).into_owned()),
        ..failure
    })
}
