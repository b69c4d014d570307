//! How an attempt ended: what it achieved or why it failed, and what it left behind.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Proof;
use crate::Digest;
use crate::base::json::is_default;
use crate::base::sandbox::Denial;
use crate::base::toolchain::Count;
use crate::base::{credential, text};
use crate::git::facts::{BranchName, Change};
use crate::worker::{Byline, Session, Unknown, Usage, Week};

/// What an attempt left behind and used up since its last event, however it ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Receipt {
    /// The digest of the attempt's output so far.
    #[serde(skip_serializing_if = "is_default")]
    pub log: Option<Digest>,
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Usage,
    #[serde(skip_serializing_if = "is_default")]
    pub unknown: Unknown,
    /// The agent that did the work, if one did any.
    #[serde(skip_serializing_if = "is_default")]
    pub worker: Option<Byline>,
    /// The tools that its agent asked for and was denied.
    #[serde(skip_serializing_if = "is_default")]
    pub denied_tools: Vec<String>,
    /// Questions that came up and that hold nothing back.
    #[serde(skip_serializing_if = "is_default")]
    pub cold_questions: Vec<String>,
    /// The branch that keeps its files, if the event names none otherwise.
    #[serde(skip_serializing_if = "is_default")]
    pub branch: Option<BranchName>,
    /// The branches that keep its stashes, and the commits that its `HEAD` had left behind.
    #[serde(skip_serializing_if = "is_default")]
    pub strays: Vec<BranchName>,
    /// Where the attempt's folder is, if git could not keep what is in it.
    #[serde(skip_serializing_if = "is_default")]
    pub rescued: Option<String>,
    /// The digest of the patch that keeps what a gate's worker changed.
    #[serde(skip_serializing_if = "is_default")]
    pub patch: Option<Digest>,
    /// What changed in the user's checkout and repository while it ran, by whatever hand.
    #[serde(skip_serializing_if = "is_default")]
    pub changed_outside: Vec<String>,
    /// The agent's session, which a later launch can resume.
    #[serde(skip_serializing_if = "is_default")]
    pub session: Option<Session>,
    /// Whether the attempt was a repair, and left every file as it was given.
    #[serde(skip_serializing_if = "is_default")]
    pub unchanged: bool,
    /// What the attempt's agent last said of the subscription's week.
    #[serde(skip_serializing_if = "is_default")]
    pub week: Option<Week>,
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
    /// The files that it changed; of very many, a thousand, those that shrank first.
    #[serde(skip_serializing_if = "is_default")]
    pub files: Vec<FileChange>,
    /// In format 2 only: the ignored paths without which its check did not pass.
    #[serde(skip_serializing_if = "is_default")]
    pub needed_ignored: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub accepted_by: Option<String>,
    /// The approval under which it landed.
    #[serde(skip_serializing_if = "is_default")]
    pub review: Option<Review>,
    /// How long the leg waited, behind other legs, for its checks to begin.
    #[serde(skip_serializing_if = "is_default")]
    pub waited_secs: u64,
    /// The worker's reason for changing the tests.
    #[serde(skip_serializing_if = "is_default")]
    pub tests_changed: Option<String>,
    /// The first line of its commit, if its worker gave one.
    #[serde(skip_serializing_if = "is_default")]
    pub subject: Option<String>,
    /// What the leg's worker says to each thread of a review.
    #[serde(skip_serializing_if = "is_default")]
    pub replies: Vec<String>,
    /// The runner's count, in the last check that it passed.
    #[serde(skip_serializing_if = "is_default")]
    pub tests: Option<Count>,
    /// Whether that check ran in a folder with a cache.
    #[serde(skip_serializing_if = "is_default")]
    pub warm: bool,
    /// The checks that were red at first, and green when they ran again.
    #[serde(skip_serializing_if = "is_default")]
    pub flaky: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub proof: Option<Box<Proof>>,
}

/// What a reviewer said of one diff.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Review {
    /// The digest of that diff.
    pub diff: Digest,
    #[serde(default, skip_serializing_if = "is_default")]
    pub findings: Vec<String>,
}

impl Review {
    /// In words, for a review that let the work land.
    pub fn approval(&self) -> String {
        ["approved"]
            .into_iter()
            .chain(self.findings.iter().map(String::as_str))
            .collect::<Vec<_>>()
            .join("; ")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileChange {
    pub path: String,
    /// Lines.
    pub added: u64,
    pub removed: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub created: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deleted: bool,
}

impl std::fmt::Display for FileChange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { path, added, removed, .. } = self;
        match self.deleted {
            true => write!(f, "{path} (deleted)"),
            false => write!(f, "{path} (+{added} -{removed})"),
        }
    }
}

impl Work {
    /// Sets the work's files and size from its `changes`.
    pub fn count(&mut self, changes: &[Change]) {
        const FILES: usize = 1000;
        let file = |change: &Change| FileChange {
            path: text::clip(&credential::mask(&change.name()), 500).into_owned(),
            added: change.added,
            removed: change.removed,
            created: !change.before.exists(),
            deleted: !change.after.exists(),
        };
        self.changed_lines = changes.iter().map(|change| change.added + change.removed).sum();
        let mut listed: Vec<&Change> = changes.iter().collect();
        if listed.len() > FILES {
            listed.sort_by_key(|change| change.after.exists() && change.added >= change.removed);
        }
        self.files = listed.into_iter().take(FILES).map(file).collect();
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
    pub branch: Option<BranchName>,
    /// The `setup` or the check that failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub command: Option<String>,
    /// What the attempt's worker had reported, if the attempt got that far.
    #[serde(default, skip_serializing_if = "is_default")]
    pub what_proved: Option<String>,
    /// The reviewer's refusal. A reviewer that broke has given none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub review: Option<Box<Review>>,
    /// What the sandbox refused the command, as far as its output shows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub denials: Vec<Denial>,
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
    /// The leg changed a file that the graph protects, or changed the tests and gave no reason.
    Protected,
    /// None of the leg's new tests is red on the old code.
    Unproved,
    /// The repository's `commit-msg` hook refused the message of its commit.
    Message,
    /// The reviewer did not approve it.
    Review,
    /// The leg's worker cannot go on without a person's answer.
    Question,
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
            review: None,
            denials: Vec::new(),
        }
    }
}
