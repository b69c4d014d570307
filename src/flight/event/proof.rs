//! What was found when a worker's leg was judged by tests that it could not bend.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::json::is_default;
use crate::base::toolchain::Count;
use crate::git::facts::CommitId;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Proof {
    /// Whether the leg changed code, and its new tests are red on the old code.
    #[serde(skip_serializing_if = "is_default")]
    pub proved: bool,
    /// The runner's count before the leg.
    #[serde(skip_serializing_if = "is_default")]
    pub before: Option<Count>,
    /// These doubts take the place of any that the node's earlier landings had.
    #[serde(skip_serializing_if = "is_default")]
    pub doubts: Vec<Doubt>,
    /// The commit whose tests the leg has rewritten. Later legs are held to those too.
    #[serde(skip_serializing_if = "is_default")]
    pub rewrote: Option<CommitId>,
    /// The test files that it changed with a reason or with leave. Later legs are held to its version.
    #[serde(skip_serializing_if = "is_default")]
    pub excused: Vec<String>,
    /// The commits whose tests were red before this leg too, as after a person's own change.
    #[serde(skip_serializing_if = "is_default")]
    pub lapsed: Vec<CommitId>,
}

/// Something that has landed, and that a person has to see before the flight is complete.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Doubt {
    pub kind: DoubtKind,
    /// What contrail found.
    pub message: String,
    /// What the worker said.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::enum_variant_names, reason = "the names are those of the journal")]
pub enum DoubtKind {
    ChangedTests,
    ChangedNothing,
    ChangedWorkflows,
}

/// A commit on which the graph's check has passed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Green {
    pub commit: CommitId,
    /// `None` if the check's output had no count.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tests: Option<Count>,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.reason.iter().try_for_each(|reason| write!(f, ". Its worker says: {reason}"))
    }
}
