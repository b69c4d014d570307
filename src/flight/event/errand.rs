//! Why a leg was added to a flight, and what the flight knows of its pull request.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::json::is_default;
use crate::flight::graph::Id;
use crate::git::facts::{BranchName, CommitId};
use crate::{Digest, Timestamp};

/// What a leg that is not in the person's graph is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Errand {
    /// A person's note on the whole flight.
    Note {},
    /// A merge that conflicts or is red. It lands with `commit` as its second parent.
    Merge { from: String, commit: CommitId },
    /// Taking these legs out, where a revert could not.
    Rework { nodes: Vec<Id> },
    /// A round of review. Each thread gets one answer.
    Review { threads: Vec<Thread> },
    /// The checks that failed on GitHub at `commit`.
    Checks { commit: CommitId },
}

/// The comments of one thread that a round acts on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Thread {
    /// GitHub's id for the thread's first comment. `None` is the pull request's own conversation.
    pub root: Option<u64>,
    /// Each as `KIND-ID`, since GitHub numbers each kind apart.
    pub comments: Vec<String>,
}

/// What was last pushed to a pull request, and where that is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Published {
    pub number: u64,
    pub url: String,
    pub remote: String,
    /// The flight's branch as the remote names it, and the branch to merge into.
    pub head: BranchName,
    pub base: BranchName,
    pub commit: CommitId,
    /// The digest of what its text says of the flight.
    pub text: Digest,
    /// Whether contrail has made it a draft, until its doubts are settled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_held: bool,
}

/// How a pull request stands on GitHub, as far as a person has to know.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Watch {
    #[serde(skip_serializing_if = "is_default")]
    pub checks: Vec<(String, CheckState)>,
    /// Where each unresolved thread is, as `FILE:LINE`.
    #[serde(skip_serializing_if = "is_default")]
    pub threads: Vec<String>,
    /// The people who have commented and cannot write to the repository. No agent is told what they said.
    #[serde(skip_serializing_if = "is_default")]
    pub strangers: Vec<String>,
    /// Whether there is more to do, and the follower has used its rounds.
    #[serde(skip_serializing_if = "is_default")]
    pub needs_rounds: bool,
    /// Why the follower cannot go on for now.
    #[serde(skip_serializing_if = "is_default")]
    pub trouble: Option<String>,
    /// GitHub has asked for no request before this time.
    #[serde(skip_serializing_if = "is_default")]
    pub quiet_until: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    Running,
    Passed,
    Failed,
    /// The check fails on the base too, so it is not the flight's to mend.
    FailedOnBase,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum PullEnding {
    /// `head` was merged, and `commit` is what that made on the base.
    Merged {
        head: CommitId,
        commit: Option<CommitId>,
    },
    Closed {},
}

impl CheckState {
    pub fn label(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::FailedOnBase => "fails on the base too",
        }
    }
}
