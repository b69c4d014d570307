//! What a worker is told.

use serde::{Deserialize, Serialize};

use crate::StreamId;
use crate::base::globs::Globs;
use crate::base::json::is_default;
use crate::flight::event::{Errand, Failure, FailureKind};
use crate::flight::graph::{Id, Ix, Node};
use crate::flight::render::CheckpointView;
use crate::flight::schedule::repair::Repair;
use crate::flight::state::Flight;
use crate::flight::state::history::History;

/// What a worker is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Leg,
    Gate,
    Artifact,
    Review,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Packet {
    #[serde(rename = "pathId")]
    pub flight: Id,
    pub stream: StreamId,
    pub task: Task,
    pub attempt: u32,
    pub wave: u32,
    pub node: Node,
    pub thesis: Option<String>,
    /// What the plan has around its tasks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub context: Option<String>,
    /// The subjects of the project's latest commits, whose style its own is to have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recent_subjects: Vec<String>,
    /// For a round of review: how many threads wait for a reply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub threads: usize,
    /// The checkpoints of the nodes directly above it.
    pub predecessors: Vec<CheckpointView>,
    /// What went wrong in the attempt before this one.
    pub last_failure: Option<Box<Failure>>,
    /// Whether this attempt has run before, until its agent ran out of quota.
    pub continued: bool,
    /// The graph's own check, if this node's work has to pass it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub graph_check: Option<String>,
    /// The graph's protected files, if this node's work lands.
    #[serde(default, skip_serializing_if = "is_default")]
    pub protect: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub repair: Option<Repair>,
    /// Whether the leg's work will be judged by the tests as they were, and by its new ones.
    #[serde(default, skip_serializing_if = "is_default")]
    pub proof: bool,
    /// Whether the leg's folder starts with an earlier attempt's files, merged with the tip.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from_kept: bool,
    /// What a person has told it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: Option<String>,
    /// For a review, what is to land. For a revision, what the leg landed before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub diff: Option<String>,
}

impl Packet {
    pub fn new(flight: &Flight, ix: Ix) -> Self {
        let checkpoints = flight
            .route()
            .predecessors(ix)
            .into_iter()
            .filter_map(|above| flight.checkpoint(above));
        Self {
            wave: flight.board.wave_of(ix),
            threads: if let Some(Errand::Review { threads }) = flight.errand_of(ix) {
                threads.len()
            } else {
                0
            },
            predecessors: checkpoints.map(|it| CheckpointView::of(flight, it)).collect(),
            ..Self::about(flight, flight.node(ix), flight.history(ix))
        }
    }

    /// The protected files that the attempt before this one changed.
    pub fn files_to_put_back(&self) -> Vec<String> {
        let failure = self.last_failure.as_ref().filter(|it| it.kind == FailureKind::Protected);
        let (files, protected) =
            (failure.iter().flat_map(|it| &it.files), Globs::new(&self.protect));
        files.filter(|file| protected.matches(file.as_ref())).cloned().collect()
    }

    /// All of a packet that does not depend on the node's place in the route.
    pub fn about(flight: &Flight, node: &Node, history: &History) -> Self {
        Self {
            flight: flight.name.clone(),
            stream: flight.stream.clone(),
            task: if node.gate.is_some() { Task::Gate } else { Task::Leg },
            attempt: history.attempt,
            wave: 0,
            node: flight.route().plan.dag.filled(node),
            thesis: flight.route().plan.path().thesis.clone(),
            context: flight.route().plan.dag.context.clone(),
            recent_subjects: Vec::new(),
            threads: 0,
            predecessors: Vec::new(),
            last_failure: history.last_failure.clone(),
            continued: history.deferrals > 0,
            graph_check: flight.route().plan.dag.check.clone().filter(|_| node.is_mutating()),
            protect: if node.is_mutating() {
                flight.route().plan.dag.protect.clone()
            } else {
                Vec::new()
            },
            repair: history.brief.repair,
            proof: flight.settings.proof
                && flight.branch.is_some()
                && node.is_mutating()
                && node.run.is_none(),
            from_kept: history.brief.from_kept && history.earlier_work().is_some(),
            note: history.brief.note.clone(),
            diff: None,
        }
    }
}
