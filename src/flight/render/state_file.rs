//! `state.json`. Scripts read these fields, so they may be added to and never changed.

use std::collections::VecDeque;

use serde::{Serialize, Serializer};

use super::CheckpointView;
use crate::base::json::is_default;
use crate::flight::event::{Divergence, Failure, Pause};
use crate::flight::graph::Id;
use crate::flight::state::phase::{NodeStatus, Phase};
use crate::flight::state::{ColdQuestion, Flight, Line, Stats, Status};
use crate::git::facts::CommitId;
use crate::worker::Unknown;
use crate::{StreamId, Timestamp};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StateFile<'a> {
    path_id: &'a Id,
    stream: &'a StreamId,
    version: u64,
    status: Status,
    /// The highest wave that has begun.
    wave: usize,
    started_at: Timestamp,
    updated_at: Timestamp,
    paused: Option<Pause>,
    branch: Option<&'a str>,
    commit: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diverged: Option<&'a Divergence>,
    /// Why the branch itself is red, while the flight is paused for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    red: Option<&'a Failure>,
    stats: Stats,
    tokens: u64,
    cost_usd: f64,
    #[serde(skip_serializing_if = "is_default")]
    unknown: Unknown,
    #[serde(serialize_with = "statuses")]
    nodes: &'a Flight,
    checkpoints: Vec<CheckpointView>,
    parked: Vec<Parked<'a>>,
    failed: Vec<Failed<'a>>,
    /// The legs whose doubts are open.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    doubted: Vec<&'a Id>,
    cold: &'a [ColdQuestion],
    log: &'a VecDeque<Line>,
}

#[derive(Serialize)]
struct Parked<'a> {
    node: &'a Id,
    since: Timestamp,
    options: Vec<&'a str>,
    note: Option<&'a str>,
    artifact: Option<String>,
}

#[derive(Serialize)]
struct Failed<'a> {
    node: &'a Id,
    attempt: u32,
    #[serde(flatten)]
    failure: Option<&'a Failure>,
}

impl<'a> StateFile<'a> {
    pub fn of(flight: &'a Flight) -> Self {
        let parked = |ix| {
            let (node, Phase::Parked(parking)) = (flight.node(ix), &flight.board[ix]) else {
                return None;
            };
            Some(Parked {
                node: &node.id,
                since: parking.since,
                options: node.options().iter().map(|option| option.label.as_str()).collect(),
                note: parking.note.as_deref(),
                artifact: parking.artifact.map(|_| Flight::artifact_file(&node.id)),
            })
        };
        let failed = |ix| {
            let history = flight.history(ix);
            Failed {
                node: flight.route().id(ix),
                attempt: history.attempt,
                failure: history.last_failure.as_deref(),
            }
        };
        Self {
            path_id: &flight.name,
            stream: &flight.stream,
            version: flight.version,
            status: flight.status(),
            wave: flight.board.waves().len(),
            started_at: flight.armed_at,
            updated_at: flight.updated_at,
            paused: flight.paused.filter(|_| flight.status() == Status::Paused),
            branch: flight.branch.as_ref().map(|branch| branch.name.as_str()),
            commit: flight.tip().map(CommitId::as_str),
            diverged: flight.diverged.as_ref(),
            red: flight.checks.red.as_ref(),
            doubted: flight.doubted().into_iter().map(|it| &it.node).collect(),
            stats: flight.stats(),
            tokens: flight.spent.tokens,
            cost_usd: flight.spent.microusd.dollars(),
            unknown: flight.unknown,
            nodes: flight,
            checkpoints: CheckpointView::all(flight),
            parked: flight.route().nodes().filter_map(parked).collect(),
            failed: flight.board.with_status(NodeStatus::Failed).map(failed).collect(),
            cold: &flight.cold,
            log: &flight.log,
        }
    }
}

/// The nodes in the graph's own order, which a map would lose.
fn statuses<S: Serializer>(flight: &&Flight, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(
        flight.route().nodes().map(|ix| (flight.route().id(ix), flight.board[ix].status())),
    )
}
