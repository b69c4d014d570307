//! Where one node stands.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::flight::event::{Wait, Work};
use crate::flight::graph::Id;
use crate::git::facts::{BranchName, CommitId};
use crate::{Digest, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Pending,
    Running(Stage),
    /// A gate that is done has a pick.
    Done {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pick: Option<String>,
    },
    Failed,
    Parked(Box<Parking>),
    Pruned(Pruning),
}

/// How far a running attempt has got.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    Working,
    Stalled {
        since: Timestamp,
    },
    /// An outside conductor has it.
    Claimed,
    Deferred {
        until: Timestamp,
        reason: String,
        cause: Wait,
        /// The leg's work, if it is the reviewer that has to wait.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        delivery: Option<Box<Delivery>>,
    },
    /// The leg's work waits to be checked and landed.
    Delivered(Box<Delivery>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    /// The version that delivered or approved it, which is its place in the queue.
    pub version: u64,
    pub work: Work,
    /// `None` when a person accepted a leg that has no changes to land.
    pub branch: Option<BranchName>,
    /// The commit that the work is the difference from. Git finds one for a branch that a person mended.
    pub start: Option<CommitId>,
    /// Whether a person vouches for it, and not a worker.
    pub accepted: bool,
    /// Whether the flight's reviewer has yet to approve it.
    pub needs_review: bool,
    /// When the leg's check was found to show no life. Every later delivery waits behind it.
    pub stalled: Option<Timestamp>,
}

impl Stage {
    /// Whether the attempt's worker runs under the driver.
    pub fn is_here(&self) -> bool {
        matches!(self, Self::Working | Self::Stalled { .. })
    }

    /// Whether the attempt's worker runs at all, under the driver or an outside conductor.
    pub fn is_at_work(&self) -> bool {
        self.is_here() || *self == Self::Claimed
    }

    pub fn is_delivered(&self) -> bool {
        matches!(self, Self::Delivered(_))
    }

    pub fn stalled_since(&self) -> Option<Timestamp> {
        match self {
            Self::Stalled { since } => Some(*since),
            Self::Delivered(delivery) => delivery.stalled,
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parking {
    pub since: Timestamp,
    pub note: Option<String>,
    pub artifact: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pruning {
    Pick {
        gate: Id,
    },
    /// All of the node's predecessors are pruned.
    Upstream,
    Rerouted {
        to: Id,
    },
    /// A person has dropped `with`, which is the node itself or one that it waited for.
    Dropped {
        with: Id,
    },
}

/// A phase without its details, as `state.json` has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeStatus {
    Pending,
    Running,
    Done,
    Failed,
    Parked,
    Pruned,
}

impl Phase {
    pub fn status(&self) -> NodeStatus {
        match self {
            Self::Pending => NodeStatus::Pending,
            Self::Running(_) => NodeStatus::Running,
            Self::Done { .. } => NodeStatus::Done,
            Self::Failed => NodeStatus::Failed,
            Self::Parked(_) => NodeStatus::Parked,
            Self::Pruned(_) => NodeStatus::Pruned,
        }
    }
}

impl fmt::Display for NodeStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Parked => "parked",
            Self::Pruned => "pruned",
        })
    }
}
