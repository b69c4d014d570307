//! What travels between a driver and a pool's worker, as JSON. Code travels by git.

use serde::{Deserialize, Serialize};

use crate::flight::attempt::{Job, Trial, Tried};
use crate::flight::event::{Failure, FlightEvent};
use crate::flight::live::runner::Outcome;
use crate::git::facts::BranchName;

/// Temporal takes a payload of up to 2 MB, and this one is JSON within JSON.
pub const MOST_BYTES: usize = 900_000;

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub job: Job,
    /// Has the job's tip and its earlier work, under the attempt's [`remote_ref`]s.
    pub remote: String,
    /// With one, the job is only to make it.
    pub trial: Option<Trial>,
}

/// What a worker says in each heartbeat.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Beat {
    pub worker: String,
    /// For how long the leg has shown no life, once it has stalled.
    pub quiet_secs: Option<u64>,
}

/// What a worker sends back.
#[derive(Serialize, Deserialize)]
pub struct Parcel {
    pub worker: String,
    /// The events that the attempt ended in, or why the worker could not do its own part.
    pub outcome: Result<Outcome, String>,
    pub tried: Option<Result<Tried, Failure>>,
    pub log_tail: String,
}

/// The refs that an attempt is sent with. What it sends back goes by the names of its branches.
pub const BASE: &str = ".base";
pub const EARLIER: &str = ".earlier";

/// Where the remote has `branch`, or what goes with it. That is no branch, so no clone fetches it.
pub fn remote_ref(branch: &str, part: &str) -> String {
    format!("refs/contrail/{branch}{}", if part.is_empty() { ".work" } else { part })
}

/// The branches that an outcome names.
pub fn branches_of(outcome: &Outcome) -> Vec<BranchName> {
    let of = |event: &FlightEvent| {
        Vec::from_iter(event.clone().branches_mut().into_iter().map(|it| it.clone()))
    };
    outcome.iter().flat_map(of).collect()
}
