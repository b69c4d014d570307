//! A checkpoint as files, packets and the report card show it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::json::is_default;
use crate::base::text;
use crate::base::toolchain::Count;
use crate::flight::event::{Doubt, FailureKind, FileChange, Review};
use crate::flight::graph::Id;
use crate::flight::schedule::repair::Repair;
use crate::flight::state::history::AttemptRecord;
use crate::flight::state::proof::Grade;
use crate::flight::state::{Checkpoint, Evidence, Flight, Learned};
use crate::git::facts::CommitId;
use crate::worker::{Byline, Spend, Unknown, Usage, Usd};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckpointView {
    pub node: Id,
    #[serde(flatten)]
    pub lesson: Lesson,
    #[serde(flatten)]
    pub judged: Judged,
    pub attempt: u32,
    pub wave: u32,
    pub took_ms: u64,
    /// What all of the node's attempts spent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tokens: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost_usd: f64,
    /// Which of the tokens and the cost is only a lower bound.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unknown: Unknown,
    /// The agents whose work it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub workers: Vec<Byline>,
    /// What changed in the user's checkout and repository while the node ran.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changed_outside: Vec<String>,
    /// The node's attempts, if any of them was a repair.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repaired: Vec<AttemptView>,
    /// What a person had told it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: Option<String>,
}

/// What a leg's checks and its proof found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Judged {
    /// `None` for a gate.
    #[serde(skip)]
    pub grade: Option<Grade>,
    /// This field and the next are set for each leg that was held to a proof.
    #[serde(skip_serializing_if = "is_default")]
    pub proved: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub doubts: Option<Vec<Doubt>>,
    #[serde(skip_serializing_if = "is_default")]
    pub doubts_accepted_by: Option<String>,
    /// The failure that a person overrode by accepting the leg.
    #[serde(skip)]
    pub accepted_despite: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub tests: Option<Count>,
    #[serde(skip_serializing_if = "is_default")]
    pub tests_before: Option<Count>,
    #[serde(skip_serializing_if = "is_default")]
    pub flaky: Vec<String>,
}

impl Judged {
    fn of(flight: &Flight, checkpoint: &Checkpoint) -> Self {
        let Some(work) = checkpoint.work() else { return Self::default() };
        let proof = work.proof.as_deref();
        Self {
            grade: flight.grade(checkpoint),
            proved: proof.map(|it| it.proved),
            doubts: proof.map(|it| it.doubts.clone()),
            doubts_accepted_by: checkpoint.doubts_accepted_by.clone(),
            accepted_despite: work.accepted_by.as_ref().and(
                checkpoint
                    .records
                    .iter()
                    .rev()
                    .find_map(|it| Some(it.setback.as_ref()?.message.clone())),
            ),
            tests: work.tests,
            tests_before: proof.and_then(|it| it.before),
            flaky: work.flaky.clone(),
        }
    }

    /// The count after the leg, with the one before it if that was another.
    pub fn counts(&self) -> Option<String> {
        let before = self.tests_before.filter(|before| Some(*before) != self.tests);
        let before = before.map(|count| format!(", from {count}")).unwrap_or_default();
        self.tests.map(|count| format!("{count}{before}"))
    }

    /// What stands behind the leg, in words.
    pub fn standing(&self, evidence: Evidence) -> String {
        match self.proved {
            Some(true) => "proved by a test that fails without it".into(),
            _ => evidence.to_string(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptView {
    pub attempt: u32,
    pub repair: Option<Repair>,
    /// How the attempt failed, if it did.
    pub kind: Option<FailureKind>,
    pub message: Option<String>,
    pub tokens: u64,
    pub cost_usd: f64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub unknown: Unknown,
}

impl AttemptView {
    pub fn of(AttemptRecord { attempt, repair, usage, unknown, setback }: &AttemptRecord) -> Self {
        Self {
            attempt: *attempt,
            repair: *repair,
            kind: setback.as_ref().map(|setback| setback.kind),
            message: setback.as_ref().map(|setback| setback.message.clone()),
            tokens: usage.tokens,
            cost_usd: usage.microusd.dollars(),
            unknown: *unknown,
        }
    }

    pub fn spend(&self) -> Spend {
        Spend(
            Usage { tokens: self.tokens, microusd: Usd::from_dollars(self.cost_usd) },
            self.unknown,
        )
    }
}

impl fmt::Display for AttemptView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spent =
            Some(self.spend()).filter(|it| it.0 != Usage::default()).and_then(Spend::in_words);
        let about: Vec<String> =
            self.repair.map(|it| it.to_string()).into_iter().chain(spent).collect();
        let about =
            if about.is_empty() { String::new() } else { format!(" ({})", about.join(", ")) };
        write!(f, "attempt {}{about}", self.attempt)?;
        self.message.iter().try_for_each(|message| write!(f, ": {message}"))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Lesson {
    Leg {
        hypothesis: Option<String>,
        what_proved: Option<String>,
        mvt_overrun: bool,
        evidence: Evidence,
        #[serde(default, skip_serializing_if = "is_default")]
        changed_lines: u64,
        #[serde(default, skip_serializing_if = "is_default")]
        commit: Option<CommitId>,
        #[serde(default, skip_serializing_if = "is_default")]
        patch: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        files: Vec<FileChange>,
        #[serde(default, skip_serializing_if = "is_default")]
        needed_ignored: Vec<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        accepted_by: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        review: Option<Box<Review>>,
    },
    Gate {
        decision: String,
        predicted: String,
        observed: String,
        gap: String,
        /// Who answered; `null` if the gate's worker decided.
        answered_by: Option<String>,
    },
}

impl CheckpointView {
    /// The person who let a failure or a doubt through.
    pub fn accepter(&self) -> Option<&String> {
        let Lesson::Leg { accepted_by, .. } = &self.lesson else { return None };
        accepted_by.as_ref().or(self.judged.doubts_accepted_by.as_ref())
    }

    /// What a person let through, in words.
    pub fn acceptance(&self) -> Option<String> {
        let Lesson::Leg { accepted_by, .. } = &self.lesson else { return None };
        let Judged { accepted_despite, doubts, doubts_accepted_by, .. } = &self.judged;
        let failure = accepted_by
            .as_ref()
            .map(|who| (who, accepted_despite.clone().unwrap_or("its failure".into())));
        let doubts = doubts_accepted_by
            .as_ref()
            .map(|who| (who, text::list(doubts.iter().flatten().map(|it| &it.message))));
        let all = failure
            .into_iter()
            .chain(doubts)
            .map(|(who, what)| format!("by {who}, despite this: {what}"));
        all.reduce(|all, next| format!("{all}; {next}"))
    }

    pub fn all(flight: &Flight) -> Vec<Self> {
        flight
            .checkpoints
            .iter()
            .filter(|it| !flight.is_dropped(&it.node))
            .map(|checkpoint| Self::of(flight, checkpoint))
            .collect()
    }

    pub fn of(flight: &Flight, checkpoint: &Checkpoint) -> Self {
        let Checkpoint {
            node, attempt, wave, took, learned, usage, records, workers, note, ..
        } = checkpoint.clone();
        let lesson = match learned {
            Learned::Leg { work, overrun, evidence, commit, .. } => Lesson::Leg {
                hypothesis: flight
                    .route()
                    .find(&node)
                    .and_then(|ix| flight.node(ix).hypothesis.clone()),
                what_proved: work.what_proved,
                mvt_overrun: overrun,
                evidence,
                changed_lines: work.changed_lines,
                commit,
                patch: work.patch.map(|_| Flight::patch_file(&node)),
                files: work.files,
                needed_ignored: work.needed_ignored,
                accepted_by: work.accepted_by,
                review: work.review.map(Box::new),
            },
            Learned::Gate { decision, person } => Lesson::Gate {
                decision: decision.pick,
                predicted: decision.predicted,
                observed: decision.observed,
                gap: decision.gap,
                answered_by: person,
            },
        };
        let history = flight.histories.get(&node);
        let judged = Judged::of(flight, checkpoint);
        let was_repaired = judged.accepted_despite.is_none()
            && records.iter().any(|record| record.repair.is_some());
        let mut unknown = Unknown::default();
        records.iter().for_each(|record| unknown |= record.unknown);
        Self {
            judged,
            unknown,
            workers,
            changed_outside: history.iter().flat_map(|it| it.changed_outside.clone()).collect(),
            repaired: records.iter().filter(|_| was_repaired).map(AttemptView::of).collect(),
            note,
            node,
            lesson,
            attempt,
            wave,
            took_ms: took.0,
            tokens: usage.tokens,
            cost_usd: usage.microusd.dollars(),
        }
    }
}
