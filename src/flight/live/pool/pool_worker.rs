//! A pool's worker: fetches a job's commit, flies its runner, and pushes what came of it.
//!
//! It has no journal, and shares no file with the driver.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};

use super::job::{Beat, Job, Parcel, push};
use super::temporal::Server;
use crate::base::json::to_json;
use crate::base::text;
use crate::flight::event::{Failure, FailureKind, FlightEvent, Receipt};
use crate::flight::live::flight_dir::FlightDir;
use crate::flight::live::runner::{AttemptRunner, RunContext};
use crate::flight::live::verdict::Outcome;
use crate::flight::phase::Stage;
use crate::git::{Repository, Worktree};
use crate::system::files::{self, Access};
use crate::system::process::{self, Input};
use crate::worker::blocking;
use crate::{Error, Result, StreamId, worker};

const LOG_BYTES: u64 = 64 << 10;

pub struct PoolWorker {
    pub name: String,
    /// Holds a repository for each remote, and a dir for each flight.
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
    let host =
        process::run(Command::new("uname").arg("-n"), Input::Bytes(b""), process::LOOKUP_LIMIT)
            .map(|it| String::from_utf8_lossy(&it.stdout).trim().to_owned());
    let name = format!("{}@{}", std::process::id(), host.unwrap_or_default());
    let runtime = tokio::runtime::Runtime::new()
        .map_err(|cause| Error::failed(format!("cannot start a runtime: {cause}")))?;
    runtime.block_on(async {
        end_orphans(&folder).await;
        let server = Server::connect(address).await?;
        server.is_polled(queue).await?;
        tell(&format!("{name} takes up to {} at once from {queue}", text::count(jobs, "leg")));
        let hand = PoolWorker { name, folder, api_key: server.api_key.clone(), tell };
        server.serve(queue, jobs, hand).await
    })
}

/// The legs of a worker that was killed have been given to others by now.
async fn end_orphans(folder: &Path) {
    let names = files::names_in(&folder.join("flights")).into_iter();
    for stream in names.filter_map(|name| format!("flight/{name}").parse::<StreamId>().ok()) {
        let dir = FlightDir::of(folder, &stream);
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
    /// Takes a [`Job`] and gives a [`Parcel`]. It cannot fail, so a missing parcel means a lost worker.
    pub async fn fly(
        &self,
        job: &str,
        stop: watch::Receiver<bool>,
        beat: &watch::Sender<Beat>,
    ) -> String {
        let mut parcel = Parcel {
            worker: self.name.clone(),
            outcome: Ok(Vec::new()),
            log_tail: String::new(),
            is_pushed: false,
        };
        parcel.outcome = match serde_json::from_str(job) {
            Ok(job) => self
                .see_through(job, stop, beat, &mut parcel)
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
        job: Job,
        stop: watch::Receiver<bool>,
        beat: &watch::Sender<Beat>,
        parcel: &mut Parcel,
    ) -> Result<Outcome> {
        let (remote, refs, (news, mut heard)) =
            (job.remote.clone(), job.refs.clone(), mpsc::unbounded_channel());
        (self.tell)(&format!(
            "{}: {}, attempt {}",
            job.packet.flight, job.packet.node.id, job.packet.attempt
        ));
        let runner = self.runner(job, stop, news).await?;
        let (repository, base) =
            runner.context.git.clone().expect("a job's runner is made with a repository");
        let flown = async {
            if runner.packet.continued
                && let Err(failure) = take_up(&runner, &remote, &refs.work).await
            {
                return runner.close(Err(failure.into()), Receipt::default()).await;
            }
            runner.fly(true).await
        };
        let pulses = async {
            while let Some(pulse) = heard.recv().await {
                let quiet = if let FlightEvent::AttemptStalled { quiet_secs, .. } = pulse {
                    Some(quiet_secs)
                } else {
                    None
                };
                beat.send_modify(|beat| beat.quiet_secs = quiet);
            }
            std::future::pending().await
        };
        let outcome: Outcome =
            tokio::select! { outcome = flown => outcome, never = pulses => never };
        parcel.log_tail = worker::last_bytes(&runner.context.dir.log(&runner.key), LOG_BYTES);

        // Work that is neither delivered nor failed has no branch yet, and this worktree is about to go.
        if matches!(
            outcome.first(),
            Some(FlightEvent::AttemptDeferred { .. } | FlightEvent::LegDone { .. })
        ) {
            runner.salvage(&mut Failure::new(FailureKind::Lost, "")).await;
        }
        let branch = runner.context.dir.branch(&runner.key);
        parcel.is_pushed = runner
            .in_worktree(move |worktree| {
                let has_work = repository.tip_of(&branch)?.is_some();
                if has_work {
                    let refspec = format!("refs/heads/{branch}:{}", refs.work);
                    repository.run(push(&remote, &refspec)).map_err(|error| {
                        error.within(format_args!(
                            "its work is in {}, and was not pushed",
                            worktree.path().display()
                        ))
                    })?;
                }
                let _ = (
                    worktree.remove(),
                    repository.delete_branch(&branch),
                    repository.delete_branch(&base),
                );
                Ok(has_work)
            })
            .await?;
        let scratch = runner.context.dir.scratch_files().filter(|(key, _)| *key == runner.key);
        scratch.for_each(|(_, file)| _ = std::fs::remove_file(file));
        Ok(outcome)
    }

    /// The job's runner, with its commit fetched onto a branch that stands for the flight's.
    async fn runner(
        &self,
        job: Job,
        stop: watch::Receiver<bool>,
        news: mpsc::UnboundedSender<FlightEvent>,
    ) -> Result<AttemptRunner> {
        let Job { packet, launch, deferrals, agent, setup, stall_secs, remote, base, refs } = job;
        let (dir, key) = (
            FlightDir::of(&self.folder, &packet.stream),
            FlightDir::attempt_key(&packet.node.id, packet.attempt),
        );
        let (root, branch) = (
            self.folder.join("repositories").join(text::slug(&remote)),
            format!("base/{}", dir.branch(&key)),
        );
        let (repository, place) =
            (Repository::at(&root), (dir.clone(), root.clone(), branch.clone()));
        blocking(move || {
            let (repository, (dir, root, branch)) = (Repository::at(&place.1), place);
            files::create_dir(&root, Access::Private)?;
            // One fetch at a time, or two would each download the same objects.
            let _turns =
                (dir.take_turn("git.lock")?, files::lock_folder(&root, Duration::from_secs(3600))?);
            if !root.join(".git/HEAD").exists() {
                repository.run(["init", "--quiet"])?;
            }
            // A ref that stays tells the remote what this repository has already.
            repository.fetch(&remote, &refs.base, "refs/latest")?;
            repository
                .run(["update-ref", "--end-of-options", &format!("refs/heads/{branch}"), &base])
                .map(drop)
        })
        .await?;
        let worktree = Some(Worktree::at(&repository, dir.worktree(&key)));
        let folder = dir.worktree(&key).with_file_name("");
        let context = Arc::new(RunContext {
            dir,
            workspace: root,
            folder,
            git: Some((repository, branch)),
            stop,
            news,
        });
        let (stage, stalled) = (Stage::Working, false.into());
        Ok(AttemptRunner {
            context,
            packet,
            key,
            stage,
            launch,
            deferrals,
            agent,
            worktree,
            recorded_tip: None,
            setup,
            stall_secs,
            stalled,
            pool: None,
        })
    }
}

/// Sets a worktree up with what the attempt had done, perhaps elsewhere, before its quota ran out.
async fn take_up(runner: &AttemptRunner, remote: &str, work: &str) -> Result<(), Failure> {
    runner.prepare().await?;
    let (remote, work) = (remote.to_owned(), work.to_owned());
    Ok(runner.in_worktree(move |worktree| worktree.take_up(&remote, &work)).await?)
}
