//! What travels between a driver and a pool's worker, as JSON. Code travels by git.

use serde::{Deserialize, Serialize};

use crate::flight::live::verdict::Outcome;
use crate::flight::packet::Packet;
use crate::worker::Worker;

/// Temporal takes a payload of up to 2 MB, and this one is JSON within JSON.
pub const MOST_BYTES: usize = 900_000;

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub packet: Packet,
    pub launch: u64,
    pub deferrals: u32,
    pub agent: Option<Worker>,
    pub setup: Option<String>,
    pub stall_secs: u64,
    pub remote: String,
    /// The commit to work from, which `refs.base` has or has had.
    pub base: String,
    pub refs: Refs,
}

/// An attempt's own refs on the remote. They are no branches, so a clone does not fetch them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Refs {
    pub base: String,
    pub work: String,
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
    pub log_tail: String,
    /// Whether `refs.work` has anything.
    pub is_pushed: bool,
}

impl Refs {
    pub fn of(branch: &str) -> Self {
        Self {
            base: format!("refs/contrail/{branch}.base"),
            work: format!("refs/contrail/{branch}.work"),
        }
    }
}

/// Git's arguments to set one of an attempt's [`Refs`]. Nobody else owns it, and no hook is meant for it.
pub fn push<'a>(remote: &'a str, refspec: &'a str) -> [&'a str; 7] {
    ["push", "--quiet", "--force", "--no-verify", "--", remote, refspec]
}
