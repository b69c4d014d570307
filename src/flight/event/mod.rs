//! Everything that can happen to a flight. These types are the stored format.

mod errand;
mod format;
mod outcome;
mod parts;
mod proof;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::errand::{CheckState, Errand, Published, PullEnding, Thread, Watch};
pub use self::outcome::{Failure, FailureKind, FileChange, Receipt, Review, Work};
pub use self::parts::{
    Answer, Arming, Branch, Decision, Divergence, Origin, Pause, Rehearsed, Retry, Shown, Wait,
};
pub use self::proof::{Doubt, DoubtKind, Green, Proof};
use super::graph::{Dag, Id, Node};
use super::state::settings::Settings;
use crate::base::json::is_default;
use crate::git::facts::{BranchName, CommitId};
use crate::worker::Worker;
use crate::{Digest, StreamId, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum FlightEvent {
    /// The first event: a rehearsed path is ready to fly.
    FlightArmed(Box<Arming>),
    SettingsChanged {
        settings: Box<Settings>,
    },
    /// A person changed the part of the graph that has yet to fly.
    GraphAmended {
        graph: Arc<Dag>,
    },

    /// The intent to run a node. Attempts count from 1.
    AttemptStarted {
        node: Id,
        attempt: u32,
        wave: u32,
        /// An outside conductor runs it, so there is no process here to look for.
        #[serde(default, skip_serializing_if = "is_default")]
        claimed: bool,
    },
    /// The attempt has printed nothing and changed no file for this long.
    AttemptStalled {
        node: Id,
        attempt: u32,
        quiet_secs: u64,
        /// What the machine lacks, if the attempt is waiting for that.
        #[serde(default, skip_serializing_if = "is_default")]
        shortage: Option<String>,
    },
    /// The attempt showed life again after a stall.
    AttemptRevived {
        node: Id,
        attempt: u32,
    },
    /// The attempt's agent cannot work for now. The attempt keeps its number and its folder, and waits.
    AttemptDeferred {
        node: Id,
        attempt: u32,
        until: Timestamp,
        reason: String,
        #[serde(default, skip_serializing_if = "is_default")]
        cause: Wait,
        receipt: Receipt,
    },
    /// The intent to run a deferred attempt's agent again.
    AttemptContinued {
        node: Id,
        attempt: u32,
    },
    /// Another worker takes over a node that is ready or deferred. With no `cause`, for its last repair.
    WorkerChanged {
        node: Id,
        worker: Worker,
        cause: Option<Wait>,
    },
    /// The attempt that was trying a worker in an outage has had an answer from the model.
    WorkerAnswered {
        node: Id,
        attempt: u32,
    },
    /// The attempt died unwatched or was stopped, through no fault of its own. The node will start again.
    AttemptLost {
        node: Id,
        attempt: u32,
        failure: Failure,
        receipt: Receipt,
    },

    /// The intent to land the work that is on `branch`.
    LegDelivered {
        node: Id,
        attempt: u32,
        work: Work,
        branch: BranchName,
        /// The commit at which the attempt started. Its work is the difference from that.
        #[serde(default, skip_serializing_if = "is_default")]
        start: Option<CommitId>,
        receipt: Receipt,
    },
    /// The flight's reviewer has read the delivered work, and lets it land.
    LegApproved {
        node: Id,
        attempt: u32,
        review: Review,
        receipt: Receipt,
    },
    /// Delivered work has passed its checks, with these results. It comes before the branch moves.
    LegJudged {
        node: Id,
        attempt: u32,
        work: Work,
    },
    /// The leg met its done condition. `commit` is what it landed.
    LegDone {
        node: Id,
        attempt: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        work: Work,
        #[serde(default, skip_serializing_if = "is_default")]
        commit: Option<CommitId>,
        receipt: Receipt,
    },
    LegFailed {
        node: Id,
        attempt: u32,
        failure: Failure,
        receipt: Receipt,
    },
    /// A failed leg gets another attempt, by the consent given at arming. Repairs count from 1.
    RepairGranted {
        node: Id,
        number: u32,
        of: u32,
    },
    /// A person asked for changes to a leg that is done.
    LegRevised {
        node: Id,
        note: String,
        #[serde(default, skip_serializing_if = "is_default")]
        relayed_by: Option<String>,
    },
    /// A person told a leg that is not done something. An agent at work is interrupted to hear it.
    LegSteered {
        node: Id,
        note: String,
        #[serde(default, skip_serializing_if = "is_default")]
        relayed_by: Option<String>,
    },
    /// One more leg, which waits for those that it comes `after`.
    LegAdded {
        node: Box<Node>,
        #[serde(default, skip_serializing_if = "is_default")]
        after: Vec<Id>,
        errand: Errand,
        #[serde(default, skip_serializing_if = "is_default")]
        relayed_by: Option<String>,
    },
    /// A person took these legs out. `commit` reverts what they had landed, unless that was done `by_hand`.
    LegsDropped {
        nodes: Vec<Id>,
        #[serde(default, skip_serializing_if = "is_default")]
        commit: Option<CommitId>,
        #[serde(default, skip_serializing_if = "is_default")]
        by_hand: bool,
        /// Those of `nodes` whose landings were then reverted by name, or gone from the branch. They have to stay so.
        #[serde(default, skip_serializing_if = "is_default")]
        off_branch: Vec<Id>,
        #[serde(default, skip_serializing_if = "is_default")]
        relayed_by: Option<String>,
    },
    /// A person mended a failed leg. This is the intent to check and land it, as a new attempt.
    LegAccepted {
        node: Id,
        attempt: u32,
        wave: u32,
        /// The branch to land, if it is not the one that the last failure names.
        #[serde(default, skip_serializing_if = "is_default")]
        branch: Option<BranchName>,
    },

    /// A person has seen a leg's doubts, and lets it stand.
    DoubtAccepted {
        node: Id,
        #[serde(default, skip_serializing_if = "is_default")]
        relayed_by: Option<String>,
    },

    /// An attempt that the journal does not know of left work, as when an older journal is put back.
    UnrecordedWorkKept {
        node: Id,
        folders: Vec<String>,
        branches: Vec<BranchName>,
    },

    /// A cheap gate's worker decided it.
    GateDecided {
        node: Id,
        attempt: u32,
        decision: Decision,
        receipt: Receipt,
    },
    /// A gate waits for a person. `note` says why a cheap one does, or why there is no artifact.
    GateParked {
        node: Id,
        attempt: u32,
        note: Option<String>,
        artifact: Option<Digest>,
        receipt: Receipt,
    },
    /// A person decided a parked gate.
    GateAnswered(Answer),

    /// Every member of the wave is done, failed or parked, and no other node can join it.
    WaveDone {
        wave: u32,
        width: usize,
    },
    /// A person asked for another attempt.
    NodeRetried(Retry),
    /// A person put a pruned sibling in a node's place.
    NodeRerouted {
        node: Id,
        to: Id,
    },

    /// A person said where a cold question belongs. Questions count from 1.
    QuestionFolded {
        question: usize,
        into: String,
    },

    /// The flight's branch does not agree with the journal. Nothing starts or lands until it does.
    BranchDiverged(Divergence),
    BranchMended {},
    /// The branch was checked with no leg on it and no cache. A `failure` pauses the flight.
    BranchChecked {
        commit: CommitId,
        #[serde(default, skip_serializing_if = "is_default")]
        failure: Option<Failure>,
    },
    /// A person had `from` merged into the flight's branch, which is now at `commit`.
    BranchSynced {
        from: String,
        commit: CommitId,
        #[serde(default, skip_serializing_if = "is_default")]
        relayed_by: Option<String>,
    },

    /// The branch was pushed, and its pull request opened or brought up to date.
    PullPublished(Box<Published>),
    /// A person wants the pull request followed, or no longer does.
    FollowingSet {
        is_on: bool,
    },
    PullSeen(Box<Watch>),
    /// The thread at this position in a review's leg has its answer on GitHub.
    ThreadAnswered {
        node: Id,
        thread: usize,
    },
    PullEnded(PullEnding),

    FlightPaused {
        reason: Pause,
    },
    FlightResumed {},
    /// The budget ran out, and the consent given at arming doubles it.
    TrancheGranted {},
    FlightAbandoned {
        reason: Option<String>,
    },
    /// A new flight has taken over this one's folder and its branch's name.
    FlightSuperseded {
        by: StreamId,
    },
    NotificationFailed {
        channel: String,
        cause: String,
    },
}

impl FlightEvent {
    /// The running attempt that this event is news of.
    pub fn subject(&self) -> Option<(&Id, u32)> {
        match self {
            Self::AttemptStalled { node, attempt, .. }
            | Self::AttemptRevived { node, attempt }
            | Self::AttemptDeferred { node, attempt, .. }
            | Self::AttemptContinued { node, attempt }
            | Self::WorkerAnswered { node, attempt }
            | Self::AttemptLost { node, attempt, .. }
            | Self::LegDelivered { node, attempt, .. }
            | Self::LegApproved { node, attempt, .. }
            | Self::LegJudged { node, attempt, .. }
            | Self::LegDone { node, attempt, .. }
            | Self::LegFailed { node, attempt, .. }
            | Self::GateDecided { node, attempt, .. }
            | Self::GateParked { node, attempt, .. } => Some((node, *attempt)),
            _ => None,
        }
    }

    /// The node that this event is about.
    pub fn node(&self) -> Option<&Id> {
        match self {
            Self::AttemptStarted { node, .. }
            | Self::LegAccepted { node, .. }
            | Self::GateAnswered(Answer { node, .. })
            | Self::RepairGranted { node, .. }
            | Self::WorkerChanged { node, .. }
            | Self::LegRevised { node, .. }
            | Self::LegSteered { node, .. }
            | Self::DoubtAccepted { node, .. }
            | Self::UnrecordedWorkKept { node, .. }
            | Self::NodeRetried(Retry { node, .. })
            | Self::NodeRerouted { node, .. } => Some(node),
            _ => self.subject().map(|(node, _)| node),
        }
    }

    /// Every name of a branch that keeps an attempt's work.
    pub fn branches_mut(&mut self) -> Vec<&mut BranchName> {
        let (branch, receipt) = match self {
            Self::LegAccepted { branch, .. } => return branch.iter_mut().collect(),
            Self::LegDelivered { branch, receipt, .. } => (Some(branch), receipt),
            Self::AttemptLost { failure, receipt, .. }
            | Self::LegFailed { failure, receipt, .. } => (failure.branch.as_mut(), receipt),
            Self::AttemptDeferred { receipt, .. }
            | Self::LegDone { receipt, .. }
            | Self::GateDecided { receipt, .. }
            | Self::GateParked { receipt, .. } => (None, receipt),
            _ => return Vec::new(),
        };
        branch.into_iter().chain(&mut receipt.branch).chain(&mut receipt.strays).collect()
    }

    /// The field that names the agent which passed on a person's word, if the event has one.
    pub fn relayed_by_mut(&mut self) -> Option<&mut Option<String>> {
        match self {
            Self::GateAnswered(Answer { relayed_by, .. })
            | Self::NodeRetried(Retry { relayed_by, .. })
            | Self::LegRevised { relayed_by, .. }
            | Self::LegSteered { relayed_by, .. }
            | Self::LegAdded { relayed_by, .. }
            | Self::LegsDropped { relayed_by, .. }
            | Self::DoubtAccepted { relayed_by, .. }
            | Self::BranchSynced { relayed_by, .. } => Some(relayed_by),
            _ => None,
        }
    }

    pub fn receipt(&self) -> Option<&Receipt> {
        match self {
            Self::AttemptDeferred { receipt, .. }
            | Self::AttemptLost { receipt, .. }
            | Self::LegDelivered { receipt, .. }
            | Self::LegApproved { receipt, .. }
            | Self::LegDone { receipt, .. }
            | Self::LegFailed { receipt, .. }
            | Self::GateDecided { receipt, .. }
            | Self::GateParked { receipt, .. } => Some(receipt),
            _ => None,
        }
    }
}
