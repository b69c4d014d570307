//! Legs on other machines. This is the one seam between them and local ones.
//!
//! A pool's worker flies the very attempt that the driver would have, and sends back the events
//! that it ended in. The driver alone commits them and lands the work, so the flight's machine
//! cannot tell where a leg ran.

#[cfg(feature = "temporal")]
mod dispatch;
#[cfg(feature = "temporal")]
mod order;
#[cfg(feature = "temporal")]
mod pool_worker;
#[cfg(feature = "temporal")]
mod temporal;

#[cfg(not(feature = "temporal"))]
#[path = "absent.rs"]
mod dispatch;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;

use serde::{Deserialize, Serialize};

pub use self::dispatch::{check_built, serve};
use super::Handle;
use super::flight_dir::FlightDir;
use super::runner::{AttemptRunner, Outcome};
use crate::base::error::require;
use crate::base::json::to_json;
use crate::base::text;
use crate::flight::attempt::{Trial, Tried, attempt_key};
use crate::flight::event::Failure;
use crate::flight::explain::Hold;
use crate::flight::graph::{Id, Ix};
use crate::flight::state::phase::NodeStatus;
use crate::flight::state::settings::{Pool, Settings};
use crate::system::files::{self, Access};
use crate::system::input;
use crate::{Error, Result};

/// Where an attempt was sent. It is noted beside its log before it is sent, so a later driver
/// looks in the same place whatever the settings are by then.
#[derive(Clone, Serialize, Deserialize)]
pub struct RemoteAssignment {
    #[serde(flatten)]
    pool: Pool,
    /// The version that set it going.
    launch: u64,
    /// The pool's worker that has taken the attempt up.
    worker: Option<String>,
}

impl RemoteAssignment {
    fn read(dir: &FlightDir, key: &str) -> Option<Self> {
        input::read_typed(&dir.assignment(key)).ok().flatten()
    }

    fn write(&self, dir: &FlightDir, key: &str) -> Result<()> {
        files::replace(&dir.assignment(key), to_json(self).as_bytes(), Access::Private)
    }
}

impl AttemptRunner {
    /// Where this very launch was sent, if it was.
    pub fn assignment(&self) -> Option<RemoteAssignment> {
        RemoteAssignment::read(&self.context.dir, &self.key)
            .filter(|it| it.launch == self.job.launch)
    }

    /// Sends the attempt to `pool`, or follows it to where it was sent, and brings its work home.
    pub async fn delegate(&self, pool: Option<Pool>) -> Result<Outcome, Failure> {
        let fresh =
            pool.map(|pool| RemoteAssignment { pool, launch: self.job.launch, worker: None });
        let assignment = fresh.or_else(|| self.assignment());
        let assignment =
            assignment.ok_or_else(|| Error::failed("nothing says where it was sent"))?;
        assignment.write(&self.context.dir, &self.key)?;
        dispatch::fly(self, assignment).await
    }

    /// Has `pool` make a trial. Its output joins this attempt's, and nothing else is kept.
    pub async fn delegate_trial(&self, pool: Pool, trial: Trial) -> Result<Tried, Failure> {
        let other = self.beside(
            self.job.for_trial(trial.commit.clone(), &format!("{:08x}", fastrand::u32(..))),
        );
        let (dir, log) = (&self.context.dir, self.step_at(trial.place, "check").log);
        let assignment = RemoteAssignment { pool, launch: self.job.launch, worker: None };
        assignment.write(dir, &other.key)?;
        let tried = dispatch::try_out(&other, assignment, trial).await;
        other.tidy_remote().await;
        let output = dir.log(&other.key);
        let appended = fs::read(&output)
            .and_then(|it| files::private().append(true).open(log)?.write_all(&it));
        let _ = (appended, fs::remove_file(output), fs::remove_file(dir.assignment(&other.key)));
        tried
    }

    /// Clears up the remote once a leg that ran elsewhere is done.
    pub async fn tidy_remote(&self) {
        if let Some(assignment) = RemoteAssignment::read(&self.context.dir, &self.key) {
            dispatch::tidy(self, assignment).await;
        }
    }
}

impl Handle<'_> {
    /// Refuses a pool that cannot be used, before any leg is spent on finding that out.
    pub(super) fn check_pool(&self, settings: &Settings) -> Result<()> {
        let Some(pool) = &settings.pool else { return Ok(()) };
        require!(
            self.flight().branch.is_some(),
            "this flight was armed with no branch, so a pool has no commit to fetch";
            "start it again with --new"
        );
        dispatch::reach(pool, &self.workspace)
    }

    /// Where a node's attempt ran or runs, in words; `None` if on this machine.
    pub fn place_of(&self, node: &Id, attempt: u32) -> Option<String> {
        let RemoteAssignment { pool, worker, .. } =
            RemoteAssignment::read(&self.dir, &attempt_key(node, attempt))?;
        Some(format!("{} on queue {}", worker.as_deref().unwrap_or("no worker yet"), pool.queue))
    }

    /// Where each node that has started ran or runs, if the flight has a pool.
    pub fn places(&self) -> BTreeMap<&Id, String> {
        let flight = self.flight();
        let started = flight.histories.iter().filter(|_| flight.settings.pool.is_some());
        started
            .map(|(node, it)| {
                (node, self.place_of(node, it.attempt).unwrap_or("this machine".into()))
            })
            .collect()
    }

    /// What keeps the legs that were sent to a pool from being taken up. It asks the server.
    pub fn pool_holds(&self) -> Vec<Hold> {
        let flight = self.flight();
        let assignment = |ix: Ix| {
            RemoteAssignment::read(
                &self.dir,
                &attempt_key(flight.route().id(ix), flight.history(ix).attempt),
            )
        };
        let waiting = flight
            .board
            .with_status(NodeStatus::Running)
            .filter_map(assignment)
            .filter(|it| it.worker.is_none());
        let pools: BTreeMap<_, _> =
            waiting.map(|it| ((it.pool.address.clone(), it.pool.queue.clone()), it.pool)).collect();
        let hold = |pool: Pool| {
            let [address, queue] = [&pool.address, &pool.queue].map(text::shell_word);
            let (reason, commands) = match dispatch::is_polled(&pool) {
                Ok(true) => return None,
                Ok(false) => (
                    format!("no worker is polling the queue {queue}"),
                    vec![format!("contrail worker --temporal {address} --queue {queue}")],
                ),
                Err(error) => (error.to_string(), Vec::new()),
            };
            Some(Hold { node: None, status: None, reason, details: Vec::new(), commands })
        };
        pools.into_values().filter_map(hold).collect()
    }
}
