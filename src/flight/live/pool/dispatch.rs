//! The driver's side: sends an attempt to the pool, follows it, and brings its work home.

use std::path::Path;
use std::time::Duration;

use super::RemoteAssignment;
use super::order::{self, BASE, Beat, EARLIER, MOST_BYTES, Order, Parcel, remote_ref};
pub use super::pool_worker::serve;
use super::temporal::Server;
use crate::base::json::to_json;
use crate::base::{credential, text};
use crate::flight::attempt::{Branches, GitAction, Job, Observation, Trial, Tried};
use crate::flight::event::{Failure, FailureKind, FlightEvent};
use crate::flight::live::runner::{AttemptRunner, Outcome};
use crate::flight::state::settings::Pool;
use crate::git::{Repository, branch_ref};
use crate::system::files;
use crate::worker::{Pulse, block_on};
use crate::{Error, Result};

/// The bound on a push or a fetch.
const TRANSFER_SECS: u64 = 30 * 60;
const LOOK: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(2);

pub fn check_built() -> Result<()> {
    Ok(())
}

pub fn reach(pool: &Pool, workspace: &Path) -> Result<()> {
    is_polled(pool)?;
    let listed = Repository::at(workspace).run(["ls-remote", "--", &pool.remote, "HEAD"]);
    listed.map(drop).map_err(|error| error.within("the remote cannot be used"))
}

pub fn is_polled(pool: &Pool) -> Result<bool> {
    block_on(async { Server::connect(&pool.address).await?.is_polled(&pool.queue).await })
}

pub async fn fly(
    runner: &AttemptRunner,
    mut assignment: RemoteAssignment,
) -> Result<Outcome, Failure> {
    let parcel = send(runner, &mut assignment, None).await?;
    Ok(take_home(runner, assignment, parcel).await?)
}

pub async fn try_out(
    runner: &AttemptRunner,
    mut assignment: RemoteAssignment,
    trial: Trial,
) -> Result<Tried, Failure> {
    let mut parcel = send(runner, &mut assignment, Some(trial)).await?;
    let tried = parcel.tried.take();
    take_home(runner, assignment, parcel).await?;
    tried.unwrap_or_else(|| Err(Error::failed("its worker made no trial").into()))
}

async fn send(
    runner: &AttemptRunner,
    assignment: &mut RemoteAssignment,
    trial: Option<Trial>,
) -> Result<Parcel, Failure> {
    // Every driver of this launch comes up with the same id, and so finds what the last one started.
    let id = format!("{}/{}@{}", runner.job.packet.stream, runner.key, runner.job.launch);
    let (address, mut stop) = (assignment.pool.address.clone(), runner.stop.clone());
    let followed = tokio::select! {
        biased;
        Ok(()) = async { stop.wait_for(|stop| *stop).await.map(drop) } => None,
        followed = follow(runner, assignment, &id, trial) => Some(followed?),
    };
    let lost = |how: &str| Failure::new(FailureKind::Lost, how);
    let parcel = match followed {
        Some(parcel) => parcel.ok_or_else(|| {
            lost(&format!("{} was lost", assignment.worker.as_deref().unwrap_or("its worker")))
        })?,
        None => {
            let cancelled = async { Server::connect(&address).await?.cancel(&id).await }.await;
            let cancelled = cancelled.inspect_err(|error| {
                tracing::warn!("{error}; {} may still be running", runner.job.packet.node.id)
            });
            cancelled.ok().flatten().ok_or_else(|| lost("it was stopped"))?
        }
    };
    let parcel = serde_json::from_str(&parcel).map_err(|cause| {
        Error::failed(format!(
            "its worker's reply cannot be read ({cause}); run the same contrail everywhere"
        ))
    })?;
    Ok(parcel)
}

/// Waits for the execution's end, through any outage of the server.
async fn follow(
    runner: &AttemptRunner,
    assignment: &mut RemoteAssignment,
    id: &str,
    trial: Option<Trial>,
) -> Result<Option<String>> {
    let Pool { address, queue, remote, lost_after_secs, .. } = assignment.pool.clone();
    let job = Job { pool: None, is_remote: true, ..Job::clone(&runner.job) };
    let json = to_json(&Order { job, remote: remote.clone(), trial });
    crate::base::limits::check_size("the packet", json.len(), MOST_BYTES)?;
    // An attempt that a worker has taken up is known to have started, and must not start again if
    // Temporal has forgotten it.
    let (mut is_started, mut has_warned) = (assignment.worker.is_some(), false);
    if !is_started {
        let Branches { tip, own, earlier, .. } = branches(runner)?;
        let earlier =
            earlier.iter().map(|it| format!("{}:{}", branch_ref(it), remote_ref(own, EARLIER)));
        let refspecs = Vec::from_iter(earlier.chain([format!("{tip}:{}", remote_ref(own, BASE))]));
        transfer(runner, move |repository| repository.push_refs(&remote, &refspecs)).await?;
    }
    loop {
        let followed = async {
            let server = Server::connect(&address).await?;
            if !is_started {
                server.start(id, &queue, json.clone(), lost_after_secs).await?;
                is_started = true;
            }
            tokio::select! {
                result = server.result(id) => result,
                never = listen(&server, id, runner, assignment) => never,
            }
        };
        match followed.await {
            Err(error) if !std::mem::replace(&mut has_warned, true) => {
                tracing::warn!("{error}; trying again")
            }
            Err(_) => tokio::time::sleep(RETRY).await,
            ended => return ended,
        }
    }
}

/// Passes on what the heartbeats say: who has the leg, and whether it has stalled.
async fn listen<T>(
    server: &Server,
    id: &str,
    runner: &AttemptRunner,
    assignment: &mut RemoteAssignment,
) -> T {
    loop {
        tokio::time::sleep(LOOK).await;
        let Some(Beat { worker, quiet_secs }) = server.beat(id).await else { continue };
        if assignment.worker.is_none() {
            note_worker(runner, assignment, &worker);
        }
        if quiet_secs.is_some() != runner.is_stalled() {
            runner.tell(
                quiet_secs.map_or(Pulse::Revived, |quiet_secs| Pulse::Stalled { quiet_secs }),
            );
        }
    }
}

fn note_worker(runner: &AttemptRunner, assignment: &mut RemoteAssignment, worker: &str) {
    assignment.worker = Some(text::clip(&text::one_line(worker), 100).into());
    let _ = assignment.write(&runner.context.dir, &runner.key);
}

fn branches(runner: &AttemptRunner) -> Result<&Branches> {
    runner.job.branches.as_ref().ok_or_else(|| Error::failed("the flight has no branch"))
}

/// Leaves the log and the branches where a local leg would have.
async fn take_home(
    runner: &AttemptRunner,
    mut assignment: RemoteAssignment,
    Parcel { worker, outcome, log_tail, .. }: Parcel,
) -> Result<Outcome> {
    note_worker(runner, &mut assignment, &worker);
    let log = runner.context.dir.log(&runner.key);
    files::replace(&log, log_tail.as_bytes(), files::Access::Private)?;
    let mut outcome =
        outcome.map_err(|why| Error::failed(format!("on {worker}: {}", credential::mask(&why))))?;
    // Another's branch is not fetched, and the attempt's machine refuses the events that name it.
    let named = order::branches_of(&outcome).into_iter().filter(|branch| runner.job.owns(branch));
    let refspecs: Vec<String> = named
        .map(|branch| format!("{}:{}", remote_ref(&branch, ""), branch_ref(&branch)))
        .collect();
    if !refspecs.is_empty() {
        let remote = assignment.pool.remote;
        transfer(runner, move |repository| repository.fetch_refs(&remote, &refspecs)).await?;
    }
    // What a leg that is not mutating changed travels as a commit, and is kept as a patch.
    if let [FlightEvent::LegDone { work, receipt, .. }] = &mut outcome[..]
        && let Some(branch) = receipt.branch.take_if(|branch| runner.job.owns(branch))
    {
        let (to, from) = (branch_ref(&branch), start_of(runner, &branch).await?);
        let saved = runner
            .perform_in_git(
                GitAction::SavePatch { from: from.into(), to: to.into() },
                TRANSFER_SECS,
            )
            .await?;
        let Observation::Saved(patch) = saved else {
            return Err(Error::failed(format!(
                "its changes are on {branch}, and no patch could be made"
            )));
        };
        work.patch = patch;
        transfer(runner, move |repository| repository.delete_branch(&branch)).await?;
    }
    Ok(outcome)
}

/// The commit from which the worker began the work on `branch`. An earlier driver may have sent it.
async fn start_of(runner: &AttemptRunner, branch: &str) -> Result<String> {
    let (tip, branch) = (branches(runner)?.tip.clone(), branch_ref(branch));
    transfer(runner, move |repository| repository.run(["merge-base", &tip, &branch])).await
}

pub async fn tidy(runner: &AttemptRunner, assignment: RemoteAssignment) {
    let Ok(Branches { own, .. }) = branches(runner) else { return };
    let refspecs = [BASE, EARLIER, ""].map(|part| format!(":{}", remote_ref(own, part)));
    let deleted = transfer(runner, move |it| it.push_refs(&assignment.pool.remote, &refspecs));
    if let Err(error) = deleted.await {
        tracing::debug!(%error, "an attempt's refs stay on the remote");
    }
}

pub(super) async fn transfer<T: Send + 'static>(
    runner: &AttemptRunner,
    work: impl FnOnce(&Repository) -> Result<T> + Send + 'static,
) -> Result<T> {
    let done = runner.in_git(TRANSFER_SECS, work).await;
    done.unwrap_or_else(|ending| Err(Error::failed(format!("its transfer by git {ending}"))))
}
