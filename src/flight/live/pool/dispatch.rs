//! The driver's side: sends an attempt to the pool, follows it, and brings its work home.

use std::path::Path;
use std::time::Duration;

use super::RemoteAssignment;
use super::job::{Beat, Job, MOST_BYTES, Parcel, Refs, push};
pub use super::pool_worker::serve;
use super::temporal::Server;
use crate::base::error::IoContext;
use crate::base::json::to_json;
use crate::base::{credential, text};
use crate::flight::Flight;
use crate::flight::event::{Failure, FailureKind, FlightEvent};
use crate::flight::live::runner::AttemptRunner;
use crate::flight::live::verdict::Outcome;
use crate::flight::settings::Pool;
use crate::git::Repository;
use crate::system::files;
use crate::worker::{Pulse, block_on, blocking};
use crate::{Digest, Error, Result};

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
    // Every driver of this launch comes up with the same id, and so finds what the last one started.
    let id = format!("{}/{}@{}", runner.packet.stream, runner.key, runner.launch);
    let (address, mut stop) = (assignment.pool.address.clone(), runner.context.stop.clone());
    let followed = tokio::select! {
        biased;
        Ok(()) = async { stop.wait_for(|stop| *stop).await.map(drop) } => None,
        followed = follow(runner, &mut assignment, &id) => Some(followed?),
    };
    let lost = |how: &str| Failure::new(FailureKind::Lost, how);
    let parcel = match followed {
        Some(parcel) => parcel.ok_or_else(|| {
            lost(&format!("{} was lost", assignment.worker.as_deref().unwrap_or("its worker")))
        })?,
        None => {
            let cancelled = async { Server::connect(&address).await?.cancel(&id).await }.await;
            let cancelled = cancelled.inspect_err(|error| {
                tracing::warn!("{error}; {} may still be running", runner.packet.node.id)
            });
            cancelled.ok().flatten().ok_or_else(|| lost("it was stopped"))?
        }
    };
    let parcel = serde_json::from_str(&parcel).map_err(|cause| {
        Error::failed(format!(
            "its worker's reply cannot be read ({cause}); run the same contrail everywhere"
        ))
    })?;
    Ok(take_home(runner, assignment, parcel).await?)
}

/// Waits for the execution's end, through any outage of the server.
async fn follow(
    runner: &AttemptRunner,
    assignment: &mut RemoteAssignment,
    id: &str,
) -> Result<Option<String>> {
    let (Pool { address, queue, remote, lost_after_secs }, job) =
        (assignment.pool.clone(), job(runner, &assignment.pool)?);
    let json = to_json(&job);
    crate::base::limits::check_size("the packet", json.len(), MOST_BYTES)?;
    // One that a worker has taken up is known to have started, and must not start again if Temporal has forgotten it.
    let (mut is_started, mut has_warned) = (assignment.worker.is_some(), false);
    if !is_started {
        git(runner, push(&remote, &format!("{}:{}", job.base, job.refs.base))).await?;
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

fn job(runner: &AttemptRunner, pool: &Pool) -> Result<Job> {
    Ok(Job {
        packet: runner.packet.clone(),
        launch: runner.launch,
        deferrals: runner.deferrals,
        agent: runner.agent.clone(),
        setup: runner.setup.clone(),
        stall_secs: runner.stall_secs,
        remote: pool.remote.clone(),
        base: runner
            .recorded_tip
            .clone()
            .ok_or_else(|| Error::failed("the flight has no branch"))?,
        refs: refs(runner),
    })
}

fn refs(runner: &AttemptRunner) -> Refs {
    Refs::of(&runner.context.dir.branch(&runner.key))
}

/// Leaves the log and the branch where a local leg would have.
async fn take_home(
    runner: &AttemptRunner,
    mut assignment: RemoteAssignment,
    parcel: Parcel,
) -> Result<Outcome> {
    let (dir, Parcel { worker, outcome, log_tail, is_pushed }) = (&runner.context.dir, parcel);
    note_worker(runner, &mut assignment, &worker);
    files::replace(&dir.log(&runner.key), log_tail.as_bytes(), files::Access::Private)?;
    let outcome =
        outcome.map_err(|why| Error::failed(format!("on {worker}: {}", credential::mask(&why))))?;
    let (branch, node) = (dir.branch(&runner.key), &runner.packet.node);
    if !outcome.iter().all(|event| is_its_to_say(event, runner, &branch))
        || outcome.iter().all(|it| it.subject().is_none())
    {
        return Err(Error::failed(format!(
            "{worker} sent back events that are not this attempt's"
        )));
    }
    if !is_pushed {
        return Ok(outcome);
    }
    let (repository, remote) = (Repository::at(&runner.context.workspace), assignment.pool.remote);
    let (from, to) = (refs(runner).work, format!("refs/heads/{branch}"));
    blocking(move || repository.fetch(&remote, &from, &to)).await?;
    let mut outcome = outcome;
    if let [FlightEvent::LegDone { work, .. }] = &mut outcome[..] {
        // What a leg that is not mutating changed travels as a commit, and is kept as a patch.
        let file = runner.artifact_path(&Flight::patch_file(&node.id))?;
        let output = format!("--output={}", file.display());
        git(runner, ["diff-tree", "--patch", "--binary", &output, &format!("{branch}^"), &branch])
            .await?;
        git(runner, ["update-ref", "-d", &format!("refs/heads/{branch}")]).await?;
        work.patch = Some(Digest::of(&std::fs::read(&file).doing("read", &file)?));
    }
    Ok(outcome)
}

/// A worker speaks only of its own attempt, and lands nothing itself.
fn is_its_to_say(event: &FlightEvent, runner: &AttemptRunner, own_branch: &str) -> bool {
    let is_in_bounds = match event {
        FlightEvent::FlightPaused { .. } => return true,
        FlightEvent::LegDelivered { branch, .. } => branch == own_branch,
        FlightEvent::LegDone { commit, .. } => {
            commit.is_none() && !runner.packet.node.is_mutating()
        }
        FlightEvent::LegFailed { failure, .. } | FlightEvent::AttemptLost { failure, .. } => {
            failure.branch.as_ref().is_none_or(|branch| branch == own_branch)
        }
        FlightEvent::AttemptDeferred { .. } => true,
        _ => false,
    };
    is_in_bounds && event.subject() == Some((&runner.packet.node.id, runner.packet.attempt))
}

pub async fn tidy(runner: &AttemptRunner, assignment: RemoteAssignment) {
    let Refs { base, work } = refs(runner);
    let (base, work) = (format!(":{base}"), format!(":{work}"));
    if let Err(error) =
        git(runner, ["push", "--quiet", "--no-verify", "--", &assignment.pool.remote, &base, &work])
            .await
    {
        tracing::debug!(%error, "an attempt's refs stay on the remote");
    }
}

async fn git<const N: usize>(runner: &AttemptRunner, words: [&str; N]) -> Result<String> {
    let (repository, words) = (Repository::at(&runner.context.workspace), words.map(String::from));
    blocking(move || repository.run(words.iter().map(String::as_str))).await
}
