//! A pool's worker: fetches a job's commit, flies its runner, and pushes what came of it.
//!
//! It has no journal, and shares no file with the driver.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};

use super::dispatch::transfer;
use super::order::{self, BASE, Beat, EARLIER, Order, Parcel, remote_ref};
use super::temporal::Server;
use crate::base::json::to_json;
use crate::base::text;
use crate::flight::attempt::{Branches, Entry, Place, Trial};
use crate::flight::event::{FlightEvent, Wait};
use crate::flight::live::driver::cleanup::Leftovers;
use crate::flight::live::flight_dir::FlightDir;
use crate::flight::live::runner::{AttemptRunner, Controls, Outcome, RunContext};
use crate::flight::schedule::dispatcher::Seen;
use crate::git::{Repository, branch_ref};
use crate::system::files::{self, Access};
use crate::system::process;
use crate::{Error, Result, StreamId, worker};

const LOG_BYTES: u64 = 64 << 10;

pub struct PoolWorker {
    pub name: String,
    /// Holds a repository for each remote, and a folder for each flight.
    folder: PathBuf,
    api_key: Option<String>,
    tell: fn(&str),
}

/// Works for a queue until it is told to stop. `tell` hears of each leg.
pub fn serve(home: &Path, address: &str, queue: &str, jobs: usize, tell: fn(&str)) -> Result<()> {
    let folder = home.join("pool").join(text::slug(queue));
    let _lock =
        files::lock_file(&folder.join("worker.lock"), Duration::from_secs(1)).map_err(|_| {
            Error::busy(format!("this home has a worker for {queue:?} already"))
                .hint("raise its --jobs, or give this one another CONTRAIL_HOME")
        })?;
    let host = process::run(Command::new("uname").arg("-n"), b"", process::LOOKUP_LIMIT)
        .map(|it| String::from_utf8_lossy(&it.stdout).trim().to_owned());
    let name = format!("{}@{}", std::process::id(), host.unwrap_or_default());
    let runtime = tokio::runtime::Runtime::new()
        .map_err(|cause| Error::failed(format!("cannot start a runtime: {cause}")))?;
    runtime.block_on(async {
        end_orphans(&folder).await;
        let server = Server::connect(address).await?;
        server.is_polled(queue).await?;
        tell(&format!("{name} takes up to {} at once from {queue}", text::count(jobs, "leg")));
        let worker = PoolWorker { name, folder, api_key: server.api_key.clone(), tell };
        server.serve(queue, jobs, worker).await
    })
}

/// The legs of a worker that was killed have been given to others by now.
async fn end_orphans(folder: &Path) {
    let names = files::names_in(&folder.join("flights")).unwrap_or_default().into_iter();
    for stream in names.filter_map(|name| format!("flight/{name}").parse::<StreamId>().ok()) {
        let dir = FlightDir::of(folder, &stream);
        process::end_traced(&dir.git_traces(), Duration::ZERO);
        for (key, status) in dir.scratch_files() {
            let step = worker::Step { status, log: dir.log(&key) };
            if step.is_running() {
                step.end().await;
            }
            step.forget();
        }
    }
}

impl PoolWorker {
    /// Takes an [`Order`] and gives a [`Parcel`]. It cannot fail, so a missing parcel means a lost worker.
    pub async fn fly(
        &self,
        job: &str,
        controls: Arc<Controls>,
        beat: &watch::Sender<Beat>,
    ) -> String {
        let mut parcel = Parcel {
            worker: self.name.clone(),
            outcome: Ok(Vec::new()),
            tried: None,
            log_tail: String::new(),
        };
        parcel.outcome = match serde_json::from_str(job) {
            Ok(job) => self
                .see_through(job, controls, beat, &mut parcel)
                .await
                .map_err(|error| error.to_string()),
            Err(cause) => {
                Err(format!("the job cannot be read ({cause}); run the same contrail everywhere"))
            }
        };
        // A leg inherits this process's environment, and may print it.
        let key = self.api_key.as_deref().filter(|key| !key.is_empty());
        key.iter().fold(to_json(&parcel), |json, key| json.replace(key, "[redacted: key]"))
    }

    async fn see_through(
        &self,
        Order { job, remote, trial }: Order,
        controls: Arc<Controls>,
        beat: &watch::Sender<Beat>,
        parcel: &mut Parcel,
    ) -> Result<Outcome> {
        let packet = &job.packet;
        (self.tell)(&format!("{}: {}, attempt {}", packet.flight, packet.node.id, packet.attempt));
        let branches =
            job.branches.clone().ok_or_else(|| Error::failed("the job has no commit"))?;
        let (dir, (listener, mut heard)) =
            (FlightDir::of(&self.folder, &packet.stream), mpsc::unbounded_channel());
        dir.create()?;
        let workspace = self.folder.join("repositories").join(text::slug(&remote));
        let repository = Some(Repository::at(&workspace).traced_in(dir.git_traces()));
        let context = Arc::new(RunContext::new(dir, &workspace, repository));
        let runner = AttemptRunner::new(&context, job, controls).reporting_to(listener, false);

        let flown = async {
            fetch(&runner, &remote, &branches).await?;
            let mut outcome = Outcome::new();
            match trial {
                Some(trial) => {
                    parcel.tried =
                        Some(runner.try_here(&Trial { place: Place::Check, ..trial }).await)
                }
                None => outcome = runner.run(Entry::Launch).await,
            }
            parcel.log_tail =
                worker::last_bytes(&context.dir.log(&runner.key), LOG_BYTES, &context.secrets()?);
            send_back(&runner, &remote, &branches, &outcome).await.map(|()| outcome)
        };
        let pulses = async {
            while let Some(seen) = heard.recv().await {
                match seen {
                    Seen::Spent(_, spent) if runner.job.share.less(spent).is_used_up() => {
                        runner.controls.interruption.send_replace(Some(Wait::Cap));
                    }
                    Seen::News(event) => beat.send_modify(|beat| {
                        beat.quiet_secs = match *event {
                            FlightEvent::AttemptStalled { quiet_secs, .. } => Some(quiet_secs),
                            _ => None,
                        }
                    }),
                    _ => {}
                }
            }
            std::future::pending().await
        };
        tokio::select! { outcome = flown => outcome, never = pulses => never }
    }
}

/// Gives this machine's repository the branches that the job names.
async fn fetch(runner: &AttemptRunner, remote: &str, branches: &Branches) -> Result<()> {
    let (root, remote) = (runner.context.workspace.clone(), remote.to_owned());
    let Branches { flight, tip, own, earlier } = branches.clone();
    transfer(runner, move |repository| {
        files::create_dir(&root, Access::Private)?;
        // One fetch at a time, or two would each download the same objects.
        let _turn = files::lock_folder(&root, Duration::from_secs(3600))?;
        if !root.join(".git/HEAD").exists() {
            let format =
                if tip.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
            repository.run(["init", "--quiet", format])?;
        }
        let base = format!("{}:{}", remote_ref(&own, BASE), branch_ref(&flight));
        let earlier =
            earlier.map(|it| format!("{}:{}", remote_ref(&own, EARLIER), branch_ref(&it)));
        repository.fetch_refs(&remote, &Vec::from_iter(earlier.into_iter().chain([base])))
    })
    .await
}

/// Pushes the branches that the outcome names, and then removes all of the attempt that is here.
async fn send_back(
    runner: &AttemptRunner,
    remote: &str,
    branches: &Branches,
    outcome: &Outcome,
) -> Result<()> {
    let (context, remote, named) =
        (Arc::clone(&runner.context), remote.to_owned(), order::branches_of(outcome));
    let (folder, earlier) = (runner.folder(Place::Work), branches.earlier.clone());
    let keeps_folder =
        outcome.iter().filter_map(FlightEvent::receipt).any(|it| it.rescued.is_some());
    let leftovers =
        Leftovers { folder: runner.job.folder.clone(), landed_branch: None, keeps_folder };
    let own = runner.key.clone();
    transfer(runner, move |repository| {
        let refspecs: Vec<String> =
            named.iter().map(|it| format!("{}:{}", branch_ref(it), remote_ref(it, ""))).collect();
        if !refspecs.is_empty() {
            let kept = format!("its work is in {}, and was not pushed", folder.display());
            repository.push_refs(&remote, &refspecs).map_err(|error| error.within(kept))?;
        }
        named.iter().chain(&earlier).for_each(|branch| _ = repository.delete_branch(branch));
        context.remove(repository, &leftovers);
        let scratch = context.dir.scratch_files().filter(|(key, _)| *key == own);
        scratch.for_each(|(_, file)| _ = std::fs::remove_file(file));
        Ok(())
    })
    .await
}
