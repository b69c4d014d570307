//! Everything that can happen to a flight. These types are the stored format.

use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::graph::{Dag, Id};
use super::settings::Settings;
use crate::base::json::is_default;
use crate::base::{credential, text};
use crate::git::facts::Change;
use crate::worker::Usage;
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
    /// It has printed nothing and changed no file for this long.
    AttemptStalled {
        node: Id,
        attempt: u32,
        quiet_secs: u64,
    },
    /// It showed life again after a stall.
    AttemptRevived {
        node: Id,
        attempt: u32,
    },
    /// Its agent has no quota or no login. It keeps its number and its worktree, and waits.
    AttemptDeferred {
        node: Id,
        attempt: u32,
        until: Timestamp,
        reason: String,
        receipt: Receipt,
    },
    /// The intent to run a deferred attempt's agent again.
    AttemptContinued {
        node: Id,
        attempt: u32,
    },
    /// It died unwatched or was stopped, through no fault of its own. The node will start again.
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
        branch: String,
        /// The commit at which the attempt started. Its work is the difference from that.
        #[serde(default, skip_serializing_if = "is_default")]
        start: Option<String>,
        receipt: Receipt,
    },
    /// The leg met its done condition. `commit` is what it landed.
    LegDone {
        node: Id,
        attempt: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        work: Work,
        #[serde(default, skip_serializing_if = "is_default")]
        commit: Option<String>,
        receipt: Receipt,
    },
    LegFailed {
        node: Id,
        attempt: u32,
        failure: Failure,
        receipt: Receipt,
    },
    /// A person mended a failed leg. This is the intent to check and land it, as a new attempt.
    LegAccepted {
        node: Id,
        attempt: u32,
        wave: u32,
        /// The branch to land, if it is not the one that the last failure names.
        #[serde(default, skip_serializing_if = "is_default")]
        branch: Option<String>,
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
    NodeRetried {
        node: Id,
    },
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arming {
    /// What the flight, its folder and its branch are called: the path's id, unless it is a fork.
    pub name: Id,
    pub path: Id,
    pub workspace: PathBuf,
    /// Where mutating legs land. Without it, nodes run in the workspace itself.
    pub branch: Option<Branch>,
    /// Whether it was armed for an outside conductor, and so needs no worker.
    pub conducted: bool,
    pub settings: Settings,
    pub rehearsal: Rehearsed,
    /// The flight whose history up to `version` the next events repeat.
    pub forked_from: Option<Origin>,
    pub graph: Arc<Dag>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Branch {
    pub name: String,
    /// The commit that it starts from.
    pub base: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Divergence {
    pub cause: String,
    /// Each is one way to mend it.
    pub commands: Vec<String>,
}

/// What the rehearsal before arming found, at its worst over the routes that it flew.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rehearsed {
    pub routes: usize,
    pub waves: u32,
    pub width: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    pub stream: StreamId,
    pub version: u64,
}

/// What an attempt left behind and used up since its last event, however it ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Receipt {
    /// The digest of the attempt's output so far.
    #[serde(skip_serializing_if = "is_default")]
    pub log: Option<Digest>,
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Usage,
    /// The tools that its agent asked for and was denied.
    #[serde(skip_serializing_if = "is_default")]
    pub denied_tools: Vec<String>,
    /// Questions that came up and that hold nothing back.
    #[serde(skip_serializing_if = "is_default")]
    pub cold_questions: Vec<String>,
    /// The branch that keeps its files, if the event names none otherwise.
    #[serde(skip_serializing_if = "is_default")]
    pub branch: Option<String>,
    /// The branches that keep its stashes, and the commits that its `HEAD` had left behind.
    #[serde(skip_serializing_if = "is_default")]
    pub strays: Vec<String>,
    /// Where its folder is, if git could not keep what is in it.
    #[serde(skip_serializing_if = "is_default")]
    pub rescued: Option<String>,
    /// The digest of the patch that keeps what a gate's worker changed.
    #[serde(skip_serializing_if = "is_default")]
    pub patch: Option<Digest>,
    /// What changed in the user's checkout and repository while it ran, by whatever hand.
    #[serde(skip_serializing_if = "is_default")]
    pub changed_outside: Vec<String>,
}

/// What a leg achieved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Work {
    #[serde(skip_serializing_if = "is_default")]
    pub what_proved: Option<String>,
    /// The worker's own word that it went past the minimum viable test.
    #[serde(skip_serializing_if = "is_default")]
    pub mvt_overrun: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub changed_lines: u64,
    /// The digest of the patch that keeps what a leg changed although it is not mutating.
    #[serde(skip_serializing_if = "is_default")]
    pub patch: Option<Digest>,
    /// The files that it changed; of very many, the first thousand.
    #[serde(skip_serializing_if = "is_default")]
    pub files: Vec<FileChange>,
    /// The ignored paths without which its check did not pass. They have not landed.
    #[serde(skip_serializing_if = "is_default")]
    pub needed_ignored: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub accepted_by: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileChange {
    pub path: String,
    /// Lines.
    pub added: u64,
    pub removed: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deleted: bool,
}

impl Work {
    /// Sets its files and its size.
    pub fn count(&mut self, changes: &[Change]) {
        const FILES: usize = 1000;
        let file = |change: &Change| FileChange {
            path: text::clip(&credential::mask(&change.name()), 500).into_owned(),
            added: change.added,
            removed: change.removed,
            deleted: !change.after.exists(),
        };
        self.changed_lines = changes.iter().map(|change| change.added + change.removed).sum();
        self.files = changes.iter().take(FILES).map(file).collect();
    }
}

/// Why an attempt did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// The files that conflicted, or that the leg had changed when its check failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Vec<String>,
    /// The end of its output. For a `command`, its output from the first error; for a conflict, the hunks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tail: String,
    /// The branch that keeps its work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub branch: Option<String>,
    /// The `setup` or the check that failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub command: Option<String>,
    /// What its worker had reported, if the attempt got that far.
    #[serde(default, skip_serializing_if = "is_default")]
    pub what_proved: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The graph's `setup` command failed.
    Setup,
    /// The worker failed, or was killed.
    Worker,
    Timeout,
    /// The report is unreadable, or does not say that the done condition was met.
    Report,
    Check,
    Conflict,
    /// The worker left git in the middle of something, such as a merge.
    Unfinished,
    /// The work would harm the checkout that merges it, or a fresh clone could not follow it.
    Unsafe,
    /// contrail or git could not do its own part.
    Engine,
    /// The processes ended while no driver watched, or a person stopped them.
    Lost,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            files: Vec::new(),
            tail: String::new(),
            branch: None,
            command: None,
            what_proved: None,
        }
    }
}

/// A pick, and the three statements without which there is no pick.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    pub pick: String,
    pub predicted: String,
    pub observed: String,
    pub gap: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    pub node: Id,
    pub pick: String,
    pub predicted: String,
    pub observed: String,
    pub gap: String,
    /// The evidence that the person was shown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shown: Option<Shown>,
    /// The agent that passed the person's answer on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub relayed_by: Option<String>,
}

/// The commit that the flight's branch had reached, and the digest of the gate's artifact.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Shown {
    pub commit: Option<String>,
    pub artifact: Option<Digest>,
}

impl Answer {
    pub fn new(node: Id, Decision { pick, predicted, observed, gap }: Decision) -> Self {
        Self { node, pick, predicted, observed, gap, shown: None, relayed_by: None }
    }

    pub fn decision(&self) -> Decision {
        let Self { pick, predicted, observed, gap, .. } = self.clone();
        Decision { pick, predicted, observed, gap }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pause {
    Interrupted,
    Budget,
    /// The agent is not logged in, so every leg that started would fail.
    Login,
}

impl FlightEvent {
    /// The running attempt that this event is news of.
    pub fn subject(&self) -> Option<(&Id, u32)> {
        match self {
            Self::AttemptStalled { node, attempt, .. }
            | Self::AttemptRevived { node, attempt }
            | Self::AttemptDeferred { node, attempt, .. }
            | Self::AttemptContinued { node, attempt }
            | Self::AttemptLost { node, attempt, .. }
            | Self::LegDelivered { node, attempt, .. }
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
            | Self::NodeRetried { node }
            | Self::NodeRerouted { node, .. } => Some(node),
            _ => self.subject().map(|(node, _)| node),
        }
    }

    /// Every name of a branch that keeps an attempt's work.
    pub fn branches_mut(&mut self) -> Vec<&mut String> {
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

    pub fn receipt(&self) -> Option<&Receipt> {
        match self {
            Self::AttemptDeferred { receipt, .. }
            | Self::AttemptLost { receipt, .. }
            | Self::LegDelivered { receipt, .. }
            | Self::LegDone { receipt, .. }
            | Self::LegFailed { receipt, .. }
            | Self::GateDecided { receipt, .. }
            | Self::GateParked { receipt, .. } => Some(receipt),
            _ => None,
        }
    }
}
