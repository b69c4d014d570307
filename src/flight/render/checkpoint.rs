//! A checkpoint as files, packets and the report card show it.

use serde::{Deserialize, Serialize};

use crate::base::json::is_default;
use crate::flight::event::FileChange;
use crate::flight::graph::Id;
use crate::flight::state::{Checkpoint, Evidence, Flight, Learned};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckpointView {
    pub node: Id,
    #[serde(flatten)]
    pub lesson: Lesson,
    pub attempt: u32,
    pub wave: u32,
    pub took_ms: u64,
    /// What all of the node's attempts spent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tokens: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost_usd: f64,
    /// What changed in the user's checkout and repository while the node ran.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changed_outside: Vec<String>,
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
        commit: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        patch: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        files: Vec<FileChange>,
        #[serde(default, skip_serializing_if = "is_default")]
        needed_ignored: Vec<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        accepted_by: Option<String>,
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
    pub fn all(flight: &Flight) -> Vec<Self> {
        flight.checkpoints.iter().map(|checkpoint| Self::of(flight, checkpoint)).collect()
    }

    pub fn of(flight: &Flight, checkpoint: &Checkpoint) -> Self {
        let Checkpoint { node, attempt, wave, took, learned } = checkpoint.clone();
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
        let usage = history.map(|history| history.usage).unwrap_or_default();
        Self {
            changed_outside: history.iter().flat_map(|it| it.changed_outside.clone()).collect(),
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
