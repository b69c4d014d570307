//! What several of a flight's events hold: how it was armed, a retry, an answer, and why it waits.

use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Green;
use crate::base::json::is_default;
use crate::flight::graph::{Dag, Id};
use crate::flight::state::settings::Settings;
use crate::git::facts::{BranchName, CommitId};
use crate::{Digest, StreamId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arming {
    /// What the flight, its folder and its branch are called: the path's id, unless it is a fork.
    pub name: Id,
    pub path: Id,
    pub workspace: PathBuf,
    /// Where mutating legs land. Without it, nodes run in the workspace itself.
    pub branch: Option<Branch>,
    /// Whether the flight was armed for an outside conductor, and so needs no worker.
    pub conducted: bool,
    pub settings: Settings,
    pub rehearsal: Rehearsed,
    /// The flight whose history up to `version` the next events repeat.
    pub forked_from: Option<Origin>,
    pub graph: Arc<Dag>,
    /// Whether the graph's check is the repository's own, because the person's graph named none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub found_check: bool,
    /// What preflight found, if it ran the graph's check.
    #[serde(default, skip_serializing_if = "is_default")]
    pub green: Option<Green>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Branch {
    pub name: BranchName,
    /// The commit that it starts from.
    pub base: CommitId,
    /// The branch that was checked out at arming.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from: Option<BranchName>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    pub node: Id,
    /// What the person tells its worker.
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: Option<String>,
    /// Whether to begin from the work that was kept. After a question, it does so anyway.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from_kept: bool,
    /// The agent that passed the person's word on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub relayed_by: Option<String>,
}

impl Retry {
    pub fn of(node: Id) -> Self {
        Self { node, ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Divergence {
    pub cause: String,
    /// Command lines, each of which is one way to mend the divergence.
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
    pub commit: Option<CommitId>,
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
    /// `--max-usd` or `--max-tokens` has been reached.
    Cap,
    /// The check fails on the branch itself, so no leg could land.
    Red,
    /// The time that `--until` gave has come.
    Morning,
    /// Less of the subscription's week is left than `--keep-quota` keeps.
    Quota,
}

/// What a deferred attempt waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    #[default]
    Quota,
    /// The model's service is down, or out of reach.
    Outage,
    Login,
    /// The attempt has spent its share of a cap.
    Cap,
    /// The machine was short of something, such as disk space, while it ran.
    Machine,
    /// The time that `--until` gave has come.
    Morning,
    /// The attempt was stopped to be told a person's note.
    Note,
}
