//! What a flight remembers of one node's attempts.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::kept::{Kept, What};
use crate::base::json::is_default;
use crate::base::text;
use crate::flight::event::{Failure, FailureKind, Receipt};
use crate::flight::schedule::repair::Repair;
use crate::flight::schedule::spending::Caps;
use crate::git::facts::CommitId;
use crate::worker::{Byline, Session, Unknown, Usage, Worker};
use crate::{Digest, Timestamp};

/// How many of a node's attempts are remembered one by one. The journal has them all.
const RECORDS: usize = 50;

/// What one node's attempts add up to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// The number of the latest attempt.
    pub attempt: u32,
    /// The version that last set its worker going.
    pub launch: u64,
    pub launch_hash: Digest,
    /// When the attempt started, until the node is done.
    #[serde(skip_serializing_if = "is_default")]
    pub started_at: Option<Timestamp>,
    /// Whether an outside conductor ran it.
    #[serde(skip_serializing_if = "is_default")]
    pub claimed: bool,
    /// How many times in a row it has been deferred.
    #[serde(skip_serializing_if = "is_default")]
    pub deferrals: u32,
    /// How many of the node's attempts in a row were lost without a person's asking.
    #[serde(skip_serializing_if = "is_default")]
    pub losses: u32,
    /// What the node's attempts made that has not landed, oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub kept: Vec<Kept>,
    /// What changed in the user's checkout and repository while its attempts ran.
    #[serde(skip_serializing_if = "is_default")]
    pub changed_outside: BTreeSet<String>,
    /// The digests of its latest page and its latest patch.
    #[serde(skip_serializing_if = "is_default")]
    pub page: Option<Digest>,
    #[serde(skip_serializing_if = "is_default")]
    pub patch: Option<Digest>,
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Usage,
    #[serde(skip_serializing_if = "is_default")]
    pub denied_tools: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub last_failure: Option<Box<Failure>>,
    /// A position in the flight's checkpoints.
    #[serde(skip_serializing_if = "is_default")]
    pub checkpoint: Option<usize>,
    /// The positions of its checkpoints from before it was revised.
    #[serde(skip_serializing_if = "is_default")]
    pub earlier_checkpoints: Vec<usize>,
    /// The attempts since it was last done that have spent anything or have failed.
    #[serde(skip_serializing_if = "is_default")]
    pub records: Vec<AttemptRecord>,
    /// What the node's checkpoints have counted of `usage`.
    #[serde(skip_serializing_if = "is_default")]
    pub counted: Usage,
    /// Whether the brief has a note that the running attempt has not been told.
    #[serde(skip_serializing_if = "is_default")]
    pub has_unheard_note: bool,
    /// What the next attempt is to be told, and where it begins.
    #[serde(skip_serializing_if = "is_default")]
    pub brief: Brief,
    /// The attempt that made the work which the latest one goes on from; else the latest itself.
    /// They all use a folder of that one's name, since some agents find a session by its folder.
    pub line_began: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub session: Option<Session>,
    /// How many repairs the node has had since it was last done.
    #[serde(skip_serializing_if = "is_default")]
    pub repairs: u32,
    /// Whether the latest attempt is a repair that changed no file.
    #[serde(skip_serializing_if = "is_default")]
    pub unchanged: bool,
    /// The worker that has taken it over from its own.
    #[serde(skip_serializing_if = "is_default")]
    pub stand_in: Option<Worker>,
    /// The agents that have worked on what the latest attempt goes on from.
    #[serde(skip_serializing_if = "is_default")]
    pub workers: Vec<Byline>,
    /// What the node's latest launch may spend of the flight's caps.
    #[serde(skip_serializing_if = "is_default")]
    pub share: Caps,
    /// What the machine lacks, while the attempt waits for that.
    #[serde(skip_serializing_if = "is_default")]
    pub shortage: Option<String>,
}

/// How the running attempt begins, or the next one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Brief {
    pub repair: Option<Repair>,
    pub from_kept: bool,
    /// A person's latest word. It stands until the leg is done.
    pub note: Option<String>,
    /// The landing to which a person has asked for changes.
    pub revises: Option<CommitId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttemptRecord {
    pub attempt: u32,
    pub repair: Option<Repair>,
    pub usage: Usage,
    pub unknown: Unknown,
    pub setback: Option<Setback>,
}

/// A failure, in short.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setback {
    pub kind: FailureKind,
    pub message: String,
    pub signature: Digest,
}

impl History {
    /// Begins an attempt that a worker will do.
    pub fn begin_work(&mut self) {
        let is_rescued = |kept: &Kept| matches!(kept.what, What::Rescued { .. });
        // A folder that could not be moved is itself what was rescued, and must not be used again.
        if !self.brief.from_kept || self.kept_in_line().any(is_rescued) {
            (self.line_began, self.session) = (self.attempt, None);
            self.workers.clear();
        }
        (self.unchanged, self.has_unheard_note) = (false, false);
    }

    /// What is kept of the attempts that the latest goes on from, newest first.
    pub fn kept_in_line(&self) -> impl Iterator<Item = &Kept> {
        self.kept.iter().rev().filter(|kept| kept.attempt >= self.line_began)
    }

    pub fn charge(&mut self, receipt: &Receipt) {
        self.usage += receipt.usage;
        self.denied_tools.extend(receipt.denied_tools.iter().cloned());
        self.session = receipt.session.clone().or(self.session.take());
        self.unchanged |= receipt.unchanged;
        if receipt.usage != Usage::default()
            || receipt.worker.is_some()
            || self.brief.repair.is_some()
        {
            self.record().usage += receipt.usage;
            self.record().unknown |= receipt.unknown;
        }
        let newcomer = receipt.worker.clone().filter(|it| !self.workers.contains(it));
        self.workers.extend(newcomer);
    }

    /// One agent cannot resume another's session.
    pub fn hand_to(&mut self, stand_in: Option<Worker>) {
        if stand_in != self.stand_in {
            (self.stand_in, self.session) = (stand_in, None);
        }
    }

    /// Keeps a failure for the next attempt to learn from.
    pub fn set_back(&mut self, failure: Failure) {
        let message = text::clip(&text::one_line(&failure.message), 300).into_owned();
        let (kind, signature) = (failure.kind, failure.signature());
        self.record().setback = Some(Setback { kind, message, signature });
        // A repair that is only interrupted still has the same thing to mend.
        if kind != FailureKind::Lost || !self.brief.from_kept || self.last_failure.is_none() {
            self.last_failure = Some(Box::new(failure));
        }
    }

    fn record(&mut self) -> &mut AttemptRecord {
        if self.records.last().is_none_or(|last| last.attempt != self.attempt) {
            self.records.drain(..self.records.len().saturating_sub(RECORDS - 1));
            let (attempt, repair) = (self.attempt, self.brief.repair);
            self.records.push(AttemptRecord { attempt, repair, ..AttemptRecord::default() });
        }
        self.records.last_mut().expect("there is one by now")
    }
}
