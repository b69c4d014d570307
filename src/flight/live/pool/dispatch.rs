//! The driver's side: sends an attempt to the pool, follows it, and brings its work home.

use std::path::Path;
use std::time::Duration;

use super::Posting;
pub use super::hand::serve;
use super::job::{Beat, Job, MOST_BYTES, Parcel, Refs, push};
use super::temporal::Server;
use crate::error::IoContext;
use crate::flight::Flight;
use crate::flight::event::{Failure, FailureKind, FlightEvent};
use crate::flight::live::sortie::Sortie;
use crate::flight::live::verdict::Outcome;
use crate::flight::settings::Pool;
use crate::git::Repository;
use crate::json::to_json;
use crate::worker::{Pulse, block_on, blocking};
use crate::{Digest, Error, Result, credential, files, text};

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

pub async fn fly(sortie: &Sortie, mut posting: Posting) -> Result<Outcome, Failure> {
    // Every driver of this launch comes up with the same id, and so finds what the last one started.
    let id = format!("{}/{}@{}", sortie.packet.stream, sortie.stem, sortie.launch);
    let (address, mut stop) = (posting.pool.address.clone(), sortie.site.stop.clone());
    let followed = tokio::select! {
        biased;
        Ok(()) = async { stop.wait_for(|stop| *stop).await.map(drop) } => None,
        followed = follow(sortie, &mut posting, &id) => Some(followed?),
    };
    let lost = |how: &str| Failure::new(FailureKind::Lost, how);
    let parcel = match followed {
        Some(parcel) => parcel.ok_or_else(|| {
            lost(&format!("{} was lost", posting.worker.as_deref().unwrap_or("its worker")))
        })?,
        None => {
            let cancelled = async { Server::connect(&address).await?.cancel(&id).await }.await;
            let cancelled = cancelled.inspect_err(|error| {
                tracing::warn!("{error}; {} may still be running", sortie.packet.node.id)
            });
            cancelled.ok().flatten().ok_or_else(|| lost("it was stopped"))?
        }
    };
    let parcel = serde_json::from_str(&parcel).map_err(|cause| {
        Error::failed(format!(
            "its worker's reply cannot be read ({cause}); run the same contrail everywhere"
        ))
    })?;
    Ok(take_home(sortie, posting, parcel).await?)
}

/// Waits for the execution's end, through any outage of the server.
async fn follow(sortie: &Sortie, posting: &mut Posting, id: &str) -> Result<Option<String>> {
    let (Pool { address, queue, remote, lost_after_secs }, job) =
        (posting.pool.clone(), job(sortie, &posting.pool)?);
    let json = to_json(&job);
    crate::limits::check_size("the packet", json.len(), MOST_BYTES)?;
    // One that a worker has taken up is known to have started, and must not start again if Temporal has forgotten it.
    let (mut is_started, mut has_warned) = (posting.worker.is_some(), false);
    if !is_started {
        git(sortie, push(&remote, &format!("{}:{}", job.base, job.refs.base))).await?;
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
                never = listen(&server, id, sortie, posting) => never,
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
async fn listen<T>(server: &Server, id: &str, sortie: &Sortie, posting: &mut Posting) -> T {
    loop {
        tokio::time::sleep(LOOK).await;
        let Some(Beat { worker, quiet_secs }) = server.beat(id).await else { continue };
        if posting.worker.is_none() {
            note_worker(sortie, posting, &worker);
        }
        if quiet_secs.is_some() != sortie.is_stalled() {
            sortie.tell(
                quiet_secs.map_or(Pulse::Revived, |quiet_secs| Pulse::Stalled { quiet_secs }),
            );
        }
    }
}

fn note_worker(sortie: &Sortie, posting: &mut Posting, worker: &str) {
    posting.worker = Some(text::clip(&text::one_line(worker), 100).into());
    let _ = posting.write(&sortie.site.hangar, &sortie.stem);
}

fn job(sortie: &Sortie, pool: &Pool) -> Result<Job> {
    Ok(Job {
        packet: sortie.packet.clone(),
        launch: sortie.launch,
        deferrals: sortie.deferrals,
        agent: sortie.agent.clone(),
        setup: sortie.setup.clone(),
        stall_secs: sortie.stall_secs,
        remote: pool.remote.clone(),
        base: sortie
            .recorded_tip
            .clone()
            .ok_or_else(|| Error::failed("the flight has no branch"))?,
        refs: refs(sortie),
    })
}

fn refs(sortie: &Sortie) -> Refs {
    Refs::of(&sortie.site.hangar.branch(&sortie.stem))
}

/// Leaves the log and the branch where a local leg would have.
async fn take_home(sortie: &Sortie, mut posting: Posting, parcel: Parcel) -> Result<Outcome> {
    let (hangar, Parcel { worker, outcome, log_tail, is_pushed }) = (&sortie.site.hangar, parcel);
    note_worker(sortie, &mut posting, &worker);
    files::replace(&hangar.log(&sortie.stem), log_tail.as_bytes(), files::Access::Private)?;
    let outcome =
        outcome.map_err(|why| Error::failed(format!("on {worker}: {}", credential::mask(&why))))?;
    let (branch, node) = (hangar.branch(&sortie.stem), &sortie.packet.node);
    if !outcome.iter().all(|event| is_its_to_say(event, sortie, &branch))
        || outcome.iter().all(|it| it.subject().is_none())
    {
        return Err(Error::failed(format!(
            "{worker} sent back events that are not this attempt's"
        )));
    }
    if !is_pushed {
        return Ok(outcome);
    }
    let (repository, remote) = (Repository::at(&sortie.site.workspace), posting.pool.remote);
    let (from, to) = (refs(sortie).work, format!("refs/heads/{branch}"));
    blocking(move || repository.fetch(&remote, &from, &to)).await?;
    let mut outcome = outcome;
    if let [FlightEvent::LegDone { work, .. }] = &mut outcome[..] {
        // What a leg that is not mutating changed travels as a commit, and is kept as a patch.
        let file = sortie.artifact_path(&Flight::patch_file(&node.id))?;
        let output = format!("--output={}", file.display());
        git(sortie, ["diff-tree", "--patch", "--binary", &output, &format!("{branch}^"), &branch])
            .await?;
        git(sortie, ["update-ref", "-d", &format!("refs/heads/{branch}")]).await?;
        work.patch = Some(Digest::of(&std::fs::read(&file).doing("read", &file)?));
    }
    Ok(outcome)
}

/// A worker speaks only of its own attempt, and lands nothing itself.
fn is_its_to_say(event: &FlightEvent, sortie: &Sortie, own_branch: &str) -> bool {
    let is_in_bounds = match event {
        FlightEvent::FlightPaused { .. } => return true,
        FlightEvent::LegDelivered { branch, .. } => branch == own_branch,
        FlightEvent::LegDone { commit, .. } => {
            commit.is_none() && !sortie.packet.node.is_mutating()
        }
        FlightEvent::LegFailed { failure, .. } | FlightEvent::AttemptLost { failure, .. } => {
            failure.branch.as_ref().is_none_or(|branch| branch == own_branch)
        }
        FlightEvent::AttemptDeferred { .. } => true,
        _ => false,
    };
    is_in_bounds && event.subject() == Some((&sortie.packet.node.id, sortie.packet.attempt))
}

pub async fn tidy(sortie: &Sortie, posting: Posting) {
    let Refs { base, work } = refs(sortie);
    let (base, work) = (format!(":{base}"), format!(":{work}"));
    if let Err(error) =
        git(sortie, ["push", "--quiet", "--no-verify", "--", &posting.pool.remote, &base, &work])
            .await
    {
        tracing::debug!(%error, "an attempt's refs stay on the remote");
    }
}

async fn git<const N: usize>(sortie: &Sortie, words: [&str; N]) -> Result<String> {
    let (repository, words) = (Repository::at(&sortie.site.workspace), words.map(String::from));
    blocking(move || repository.run(words.iter().map(String::as_str))).await
}
