//! What an attempt asks for, and what it is told in return.

use super::packet::Task;
use super::proof::Survey;
use super::{Job, Trial, Tried, succeeded};
use crate::base::credential;
use crate::base::sandbox::Denial;
use crate::flight::event::{Failure, FailureKind, FlightEvent, Green, Wait};
use crate::flight::state::bounds::Timeouts;
use crate::flight::state::settings::Pool;
use crate::git::facts::{BranchName, Collected, CommitId, Diff, MergeRequest, Merged, TreeId};
use crate::worker::{Ending, Reply};
use crate::{Digest, Error, Result};

/// The bound on a command, where neither its node nor its flight gives one.
const COMMAND_SECS: u64 = 24 * 3600;
/// A step of git's takes its node's timeout, within these.
const GIT_SECS: std::ops::RangeInclusive<u64> = 20..=30 * 60;

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// End any `setup` or check that an earlier driver left running, and say what else is there.
    Inspect,
    /// Have a pool fly the attempt. Without one, follow it to wherever it was sent.
    Delegate(Option<Pool>),
    /// Run one of the graph's own commands afresh.
    Run {
        script: Script,
        place: Place,
    },
    /// Start the process that does `task`: the script, or else the agent.
    Work {
        task: Task,
        script: Option<String>,
        /// Whether the agent goes on in the job's session.
        resume: bool,
    },
    /// Wait for that process, which an earlier driver started.
    Adopt {
        task: Task,
        by_agent: bool,
    },
    /// Set a commit up and check it, here or on a pool.
    /// `ahead` are likely to be wanted next, and are made beside it if there is room.
    Try {
        trial: Trial,
        ahead: Vec<Trial>,
    },
    /// Have the driver record an event before it next gives this attempt its turn.
    Record(Box<FlightEvent>),
    Git(GitAction),
    /// Tell the landing queue which commit the legs behind may build on: this one, or none of its own.
    Offer(Option<CommitId>),
    /// Wait until the legs ahead have landed, as was guessed, and the driver has no objection.
    AwaitTurn,
    /// Keep the page that a gate's worker has printed, or has reported as `html`.
    SavePage {
        html: Option<String>,
    },
    /// If the machine is short of something, wait until it is not. `reported` is a shortage that
    /// the system has named, and that may be over already.
    AwaitResources {
        reported: Option<String>,
    },
    /// Make the files in the attempt's folder outlast a power cut.
    SyncFolder,
    /// Move the attempt's folder to where nothing will remove it.
    Rescue,
    /// End whatever the attempt still runs. Take the digest of its output, and a part of that to quote.
    Seal(Option<Excerpt>),
}

/// One of the graph's own commands.
#[derive(Clone, Debug, PartialEq)]
pub enum Script {
    Setup(String),
    /// Offline, it has only a loopback of its own.
    Check {
        text: String,
        is_offline: bool,
    },
}

impl Script {
    /// The name of its step.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Setup(_) => "setup",
            Self::Check { .. } => "check",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum GitAction {
    /// Make a clean folder of `commit`. With a `tree`, its files are that tree's.
    MakeFolder {
        place: Place,
        commit: CommitId,
        tree: Option<TreeId>,
        cache: Cache,
    },
    /// Note that `setup` has passed in a folder, and with which inputs.
    NoteSetUp(Place),
    /// Note how the work folder stands before its worker begins.
    NoteStart {
        commit: CommitId,
        tree: Option<TreeId>,
        was_set_up: bool,
    },
    Collect,
    /// Commit a tree, and point a branch at the commit.
    Keep {
        branch: BranchName,
        tree: TreeId,
        parents: Vec<CommitId>,
        message: String,
    },
    /// Point a branch at a commit that the worker made.
    KeepCommit {
        branch: BranchName,
        commit: CommitId,
    },
    SavePatch {
        from: CommitId,
        to: TreeId,
    },
    /// Write the diff that a reviewer reads.
    SaveDiff {
        from: CommitId,
        /// A commit, or a ref.
        to: String,
    },
    Merge(MergeRequest),
    Survey {
        tip: CommitId,
        candidate: CommitId,
    },
    /// Move the flight's branch, if it is still at `from` and nobody is using it.
    Advance {
        branch: BranchName,
        from: CommitId,
        to: CommitId,
    },
}

/// What a folder that is used again may keep.
#[derive(Clone, Debug, PartialEq)]
pub struct Cache {
    pub is_wanted: bool,
    /// For a trial: the commit that is being judged. The cache is kept only if it was built for that
    /// one, or for one that has landed.
    pub candidate: Option<CommitId>,
}

/// A folder that has been made.
#[derive(Clone, Copy, Debug, Default)]
pub struct Made {
    /// Whether the folder has a cache, and whether that holds all that `setup` would make.
    pub is_warm: bool,
    pub is_set_up: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Place {
    /// The worker's folder; in a flight with no branch, the workspace.
    Work,
    /// A folder where no worker has been.
    Check,
    /// The reviewer's folder.
    Review,
    /// Where old tests run on a leg's code, and where tests run on the code before it.
    OldTests,
    OldCode,
    /// Where the tests run as they were before an earlier leg changed them.
    OlderTests,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excerpt {
    /// The last lines of all the output.
    End,
    /// The output of the command that was [run](Action::Run) by this name, from its first error.
    FirstError(&'static str),
}

#[derive(Debug)]
pub enum Observation {
    Done,
    Made(Made),
    Surveyed(Box<Survey>),
    /// Each trial that was made, the one that was asked for first.
    Tried(Vec<(Trial, Tried)>),
    /// The legs ahead have landed, and this is where the graph's check last passed.
    Turn(Option<Green>),
    Found(Found),
    /// The events that a pool's worker ended in.
    Returned(Vec<FlightEvent>),
    /// How a command ended, or why any other action was cut short.
    Ended(Ending),
    Replied(Ending, Box<Result<Reply>>),
    /// The agent was stopped, so that the attempt can wait for this cause.
    Interrupted(Wait, Box<Result<Reply>>),
    Collected(Box<Collected>),
    Merged(Merged),
    Diffed(Diff),
    /// The digest of a page or a patch; `None` if it is empty.
    Saved(Option<Digest>),
    /// Where the folder is now; `None` if there was none.
    Rescued(Option<String>),
    /// A person is using the branch in this way, so it has not moved.
    InUse(&'static str),
    /// What the machine was short of, if anything.
    Waited(Option<String>),
    Sealed(Seal),
    Failed(Failure),
}

/// What is taken from an attempt's output at its end.
#[derive(Debug, Default)]
pub struct Seal {
    pub log: Option<Digest>,
    pub excerpt: String,
    pub denials: Vec<Denial>,
}

/// The traces of an attempt.
#[derive(Clone, Copy, Debug, Default)]
pub struct Found {
    pub has_folder: bool,
    /// Whether that folder has been handed to any launch's worker.
    pub has_begun: bool,
    /// Whether this launch was sent to a pool.
    pub was_delegated: bool,
    /// Whether this launch's worker, the maker of a gate's page, and its reviewer were started.
    pub has_worker: bool,
    pub has_page_maker: bool,
    pub has_reviewer: bool,
    /// Whether the machine has started again since that worker was.
    pub has_rebooted: bool,
}

impl Place {
    pub const ALL: [Self; 6] =
        [Self::Work, Self::Check, Self::Review, Self::OldTests, Self::OldCode, Self::OlderTests];

    /// What sets the steps and the log of a trial here apart from the attempt's own.
    pub fn label(self) -> Option<&'static str> {
        match self {
            Self::Work | Self::Check | Self::Review => None,
            Self::OldTests => Some("old-tests"),
            Self::OldCode => Some("old-code"),
            Self::OlderTests => Some("older-tests"),
        }
    }
}

impl Task {
    /// Where the task's worker runs.
    pub fn place(self) -> Place {
        if self == Self::Review { Place::Review } else { Place::Work }
    }
}

impl From<GitAction> for Action {
    fn from(action: GitAction) -> Self {
        Self::Git(action)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(FailureKind::Engine, credential::mask(&error.to_string()))
    }
}

impl Action {
    pub fn limit_secs(&self, job: &Job) -> u64 {
        let ((least, most), timeout_secs) = (GIT_SECS.into_inner(), job.packet.node.timeout_secs);
        let bound = |kind: fn(Timeouts) -> u64| {
            timeout_secs.or(job.timeouts.map(kind)).unwrap_or(COMMAND_SECS)
        };
        match self {
            Self::Run { script: Script::Setup(_), .. } => bound(|it| it.setup_secs),
            Self::Run { script: Script::Check { .. }, .. } => bound(|it| it.check_secs),
            Self::Work { script: None, .. } | Self::Adopt { by_agent: true, .. } => {
                bound(|it| it.agent_secs)
            }
            Self::Work { .. } | Self::Adopt { .. } => timeout_secs.unwrap_or(COMMAND_SECS),
            // Each of its steps has its own bound, and it may wait in a pool's queue for any time.
            Self::Delegate(_) | Self::Try { .. } => u64::MAX,
            // Each step of the legs ahead has its own bound.
            Self::AwaitTurn => u64::MAX,
            // The wait ends when a person has made room, or has stopped the flight.
            Self::AwaitResources { .. } => u64::MAX,
            _ => timeout_secs.map_or(most, |secs| secs.clamp(least, most)),
        }
    }
}

impl Observation {
    pub(super) fn ending(&self) -> Option<Ending> {
        match self {
            Self::Ended(ending) | Self::Replied(ending, _) => Some(*ending),
            _ => None,
        }
    }

    /// The failure to report when an action gave this, and not what it was meant to give.
    pub fn failure(self, doing: &str) -> Failure {
        let unexpected = Failure::new(FailureKind::Engine, format!("{doing} went wrong"));
        match self {
            Self::Failed(failure) => failure,
            Self::Ended(ending) => {
                succeeded(ending, doing, FailureKind::Engine).err().unwrap_or(unexpected)
            }
            _ => unexpected,
        }
    }
}
