//! Carries out an attempt's actions: its processes and its files. It decides nothing, and touches no
//! journal.

pub mod artifacts;
pub mod git_steps;
mod processes;
pub mod sandbox;
pub mod secrets;
pub mod shortage;
mod trial;
pub mod warm;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::{mpsc, watch};

use super::driver::signals::Signals;
use super::flight_dir::FlightDir;
use crate::base::error::IoContext;
use crate::flight::Flight;
use crate::flight::attempt::packet::Task;
use crate::flight::attempt::{
    Action, Attempt, AttemptKey, Entry, Excerpt, Found, Job, Next, Observation, Place, Script, Seal,
};
use crate::flight::event::{Failure, FlightEvent, Green, Wait};
use crate::flight::graph::Id;
use crate::flight::schedule::dispatcher::Seen;
use crate::git::{Customs, Repository, Settings};
use crate::system::resources;
use crate::worker::{self, Cell, Ending, Ports, Pulse, Step, Watch, block_on, blocking};
use crate::{Digest, Result, Timestamp};

/// The events that end an attempt.
pub type Outcome = Vec<FlightEvent>;

/// The graph's own commands, by the names of their steps.
const COMMANDS: [&str; 2] = ["setup", "check"];

/// What all the runners of one driver share.
pub struct RunContext {
    pub dir: FlightDir,
    pub workspace: PathBuf,
    /// The flight's folder in the workspace.
    pub folder: PathBuf,
    pub repository: Option<Repository>,
    pub dotenv_files: OnceLock<Vec<PathBuf>>,
    pub git_settings: OnceLock<Settings>,
    /// Whether folders are kept for another attempt to use.
    pub reuses_folders: bool,
    pub trials: trial::Room,
    pub customs: tokio::sync::OnceCell<Customs>,
}

impl RunContext {
    pub fn new(dir: FlightDir, workspace: &Path, repository: Option<Repository>) -> Self {
        let (folder, dotenv_files) = (dir.checkout(Place::Work, ""), OnceLock::new());
        Self {
            dir,
            workspace: workspace.into(),
            folder,
            repository,
            dotenv_files,
            git_settings: OnceLock::new(),
            reuses_folders: false,
            trials: Default::default(),
            customs: Default::default(),
        }
    }
}

/// What a runner can be told while it runs.
#[derive(Default)]
pub struct Controls {
    /// Stop every process.
    pub stop: watch::Sender<bool>,
    /// Stop the agent, so that the attempt waits for this cause.
    pub interruption: watch::Sender<Option<Wait>>,
    /// Land, or fail. With it comes where the graph's check last passed.
    pub turn: watch::Sender<Option<Option<Green>>>,
}

pub struct AttemptRunner {
    pub context: Arc<RunContext>,
    pub job: Arc<Job>,
    pub key: AttemptKey,
    pub controls: Arc<Controls>,
    pub stop: watch::Receiver<bool>,
    /// Where the runner reports what it sees. With none it is alone, and no later process adopts its steps.
    listener: Option<mpsc::UnboundedSender<Seen>>,
    /// Kept across steps, so that a stall in one is cleared by life in the next.
    stalled: AtomicBool,
    /// Kept across steps too, so that `setup` can write a port into a file for the next command.
    ports: OnceLock<Ports>,
    /// What an earlier driver left running. The attempt may fail before it has adopted all of that.
    inherited: OnceLock<Vec<Step>>,
    /// The confined command that ran last, with its step and its folder.
    last_cell: Mutex<Option<(Cell, Step, PathBuf)>>,
}

impl AttemptRunner {
    pub fn new(context: &Arc<RunContext>, job: Job, controls: Arc<Controls>) -> Self {
        Self {
            context: Arc::clone(context),
            key: job.key(),
            job: Arc::new(job),
            stop: controls.stop.subscribe(),
            controls,
            listener: None,
            stalled: false.into(),
            ports: OnceLock::new(),
            inherited: OnceLock::new(),
            last_cell: Mutex::default(),
        }
    }

    pub fn reporting_to(self, listener: mpsc::UnboundedSender<Seen>, is_stalled: bool) -> Self {
        Self { listener: Some(listener), stalled: is_stalled.into(), ..self }
    }

    /// A runner for another job of the same attempt, which is told and heard as this one is.
    pub fn beside(&self, job: Job) -> Self {
        let other = Self::new(&self.context, job, Arc::clone(&self.controls));
        Self { listener: self.listener.clone(), stalled: self.is_stalled().into(), ..other }
    }

    /// Waits for `work`, which is this runner's, and stops that at any signal.
    pub fn until_signal<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        block_on(async {
            let mut signals = Signals::new()?;
            let stop_when_asked = async {
                signals.next().await;
                self.controls.stop.send_replace(true);
                std::future::pending().await
            };
            Ok(tokio::select! { done = work => done, never = stop_when_asked => never })
        })
    }

    fn report(&self, seen: impl FnOnce(Id) -> Seen) {
        if let Some(listener) = &self.listener {
            let _ = listener.send(seen(self.job.packet.node.id.clone()));
        }
    }

    /// Takes the attempt from `entry` to its end.
    pub async fn run(&self, entry: Entry) -> Outcome {
        let (mut attempt, mut next) = Attempt::begin(Job::clone(&self.job), entry);
        loop {
            let seen = match next {
                Next::Act { action, limit_secs } => self.perform(action, limit_secs).await,
                Next::End(events) => return events,
            };
            let seen = match seen {
                Ok(seen) => seen,
                Err(failure) => Observation::Failed(self.masked(failure).await),
            };
            next = attempt.observe(seen, Timestamp::now());
        }
    }

    pub async fn perform(&self, action: Action, limit_secs: u64) -> Result<Observation, Failure> {
        tracing::debug!(attempt = %self.key, ?action);
        Ok(match action {
            Action::Inspect => Observation::Found(self.inspect().await),
            Action::Delegate(pool) => Observation::Returned(self.delegate(pool).await?),
            Action::Run { script, place } => {
                let (step, folder) = (self.step_at(place, script.name()), self.workdir(place));
                self.note_cell(self.script_cell(&script, place).as_ref(), &step, &folder);
                let ending = self.run_script(&script, place, limit_secs).await?;
                if matches!(script, Script::Check { .. }) {
                    self.end_service(place).await;
                }
                Observation::Ended(ending)
            }
            Action::Work { task, script, resume } => {
                let launch = self.worker_launch(task, script.as_deref(), resume)?;
                self.work(task, script.is_none(), Some(launch), limit_secs).await?
            }
            Action::Adopt { task, by_agent } => self.work(task, by_agent, None, limit_secs).await?,
            Action::AwaitResources { reported } => self.await_resources(reported).await,
            Action::Try { trial, ahead } => self.take_trials(trial, ahead).await?,
            Action::Record(event) => {
                self.report(|_| Seen::News(event));
                Observation::Done
            }
            Action::Offer(commit) => {
                self.report(|node| Seen::Offered(node, commit));
                Observation::Done
            }
            Action::AwaitTurn => self.await_turn().await,
            Action::Git(action) => self.change_files(action, limit_secs).await?,
            Action::SavePage { html } => {
                let (context, draft) = (Arc::clone(&self.context), self.scratch("page"));
                html.iter().try_for_each(|html| fs::write(&draft, html).doing("write", &draft))?;
                let file = Flight::artifact_file(&self.job.packet.node.id);
                Observation::Saved(blocking(move || context.save_artifact(&draft, &file)).await?)
            }
            Action::SyncFolder => {
                let folder = self.folder(Place::Work);
                blocking(move || resources::sync_disk(&folder).doing("sync", &folder)).await?;
                Observation::Done
            }
            Action::Rescue => {
                Observation::Rescued(self.rescue().map(|it| it.display().to_string()))
            }
            Action::Seal(excerpt) => {
                for step in self.inherited.get().into_iter().flatten().filter(|it| it.is_running())
                {
                    step.cut_short().await;
                }
                worker::mask(vec![self.context.dir.log(&self.key)], self.secrets()).await?;
                let (excerpt, denials) =
                    excerpt.map(|it| (self.excerpt(it), self.last_denials())).unwrap_or_default();
                Observation::Sealed(Seal { log: self.log_digest().await, excerpt, denials })
            }
        })
    }

    async fn inspect(&self) -> Found {
        for step in self.command_steps().filter(|step| step.exists()) {
            // A confined `setup` is outside its shell's process group.
            if step.is_running() && self.job.sandbox.is_some() {
                step.cut_short().await
            } else {
                step.end().await
            }
        }
        self.inherited.get_or_init(|| self.context.dir.running_steps(&self.key));
        Found {
            has_folder: self.folder(Place::Work).is_dir(),
            was_delegated: self.assignment().is_some(),
            has_begun: self.checkout(Place::Work).is_some_and(|it| it.has_begun()),
            has_worker: self.step_of(self.job.packet.task).exists(),
            has_page_maker: self.step_of(Task::Artifact).exists(),
            has_reviewer: self.step_of(Task::Review).exists(),
            has_rebooted: self.step_of(self.job.packet.task).predates_boot(),
        }
    }

    /// The root of the folder for `place`.
    pub fn folder(&self, place: Place) -> PathBuf {
        match self.context.repository {
            Some(_) => self.context.dir.checkout(place, &self.job.folder),
            None => self.context.workspace.clone(),
        }
    }

    /// Where processes run.
    pub fn workdir(&self, place: Place) -> PathBuf {
        self.job.workdir.iter().fold(self.folder(place), |root, workdir| root.join(workdir))
    }

    pub fn scratch(&self, name: &str) -> PathBuf {
        self.context.dir.scratch(&self.key, name)
    }

    pub fn step(&self, name: &str) -> Step {
        self.context.dir.step(&self.key, name)
    }

    /// A trial of the proof has steps and a log of its own.
    pub fn step_at(&self, place: Place, name: &str) -> Step {
        self.context.dir.step_at(&self.key, place, name)
    }

    fn command_steps(&self) -> impl Iterator<Item = Step> {
        let places = Place::ALL.into_iter().filter(|it| {
            *it == Place::Work || it.label().is_some() && self.context.repository.is_some()
        });
        places.flat_map(|place| COMMANDS.map(|name| self.step_at(place, name)))
    }

    pub fn step_of(&self, task: Task) -> Step {
        match task {
            Task::Artifact => self.step("artifact"),
            // A verdict on one diff must never be read as the verdict on another.
            Task::Review => {
                let diff = Digest::of_file(&self.scratch("diff")).unwrap_or_default();
                self.step(&format!("review-{}-{diff}", self.job.launch))
            }
            Task::Leg | Task::Gate => self.context.dir.work_step(&self.key, self.job.launch),
        }
    }

    /// Removes the traces of its processes, other than their output.
    pub fn forget_steps(&self) {
        Place::ALL.into_iter().for_each(|place| self.remove_temporary(place));
        self.step_of(self.job.packet.task).forget();
        if self.job.packet.node.check.is_some() || self.context.repository.is_some() {
            self.command_steps().for_each(|step| step.forget());
        }
    }

    pub fn report_file(&self, task: Task) -> PathBuf {
        let suffix = if task == Task::Review { ".review" } else { "" };
        self.report_named(&format!("{}{suffix}", self.key))
    }

    /// A failure whose message holds no secret. If the secrets cannot be read, it says only that.
    pub async fn masked(&self, failure: Failure) -> Failure {
        match blocking(self.secrets()).await {
            Ok(secrets) => Failure { message: secrets.mask(&failure.message), ..failure },
            Err(error) => error.into(),
        }
    }

    async fn await_turn(&self) -> Observation {
        if self.listener.is_none() && !*self.stop.borrow() {
            return Observation::Turn(self.job.green.clone());
        }
        // Each turn is given after a fresh look at the journal.
        self.controls.turn.send_replace(None);
        self.report(Seen::AwaitsTurn);
        let (mut turn, mut stop) = (self.controls.turn.subscribe(), self.stop.clone());
        tokio::select! {
            biased;
            _ = stop.wait_for(|stop| *stop) => Observation::Ended(Ending::Stopped),
            Ok(turn) = turn.wait_for(Option::is_some) => Observation::Turn(turn.clone().flatten()),
        }
    }

    pub fn watch<'a>(
        &'a self,
        folder: &'a Path,
        limit_secs: u64,
        on_pulse: &'a (dyn Fn(Pulse) + Sync),
    ) -> Watch<'a> {
        Watch {
            timeout_secs: Some(limit_secs),
            stop: &self.stop,
            interrupts_first: false,
            stall_secs: self.job.stall_secs,
            stalled: self.is_stalled(),
            folder,
            on_pulse,
        }
    }

    pub fn is_stalled(&self) -> bool {
        self.stalled.load(Ordering::Relaxed)
    }

    pub fn tell(&self, pulse: Pulse) {
        self.tell_of(pulse, None);
    }

    pub fn tell_of(&self, pulse: Pulse, shortage: Option<String>) {
        let attempt = self.job.packet.attempt;
        self.stalled.store(matches!(pulse, Pulse::Stalled { .. }), Ordering::Relaxed);
        self.report(|node| {
            Seen::News(Box::new(match pulse {
                Pulse::Stalled { quiet_secs } => {
                    FlightEvent::AttemptStalled { node, attempt, quiet_secs, shortage }
                }
                Pulse::Revived => FlightEvent::AttemptRevived { node, attempt },
            }))
        });
    }

    /// Where the folder is afterwards. One that cannot be moved stays, and is never swept.
    fn rescue(&self) -> Option<PathBuf> {
        let (folder, rescued) = (self.folder(Place::Work), self.context.dir.rescued(&self.key));
        let _ = fs::rename(&folder, &rescued);
        [folder, rescued].into_iter().find(|place| place.exists())
    }

    async fn log_digest(&self) -> Option<Digest> {
        /// Below this, hashing costs less than handing it to another thread.
        const SMALL_LOG_BYTES: u64 = 256 << 10;
        let log = self.context.dir.log(&self.key);
        match log.metadata().map_or(0, |log| log.len()) {
            0 => None,
            1..SMALL_LOG_BYTES => Digest::of_file(&log).ok(),
            _ => blocking(move || Digest::of_file(&log)).await.ok(),
        }
    }

    fn excerpt(&self, excerpt: Excerpt) -> String {
        let log = self.context.dir.log(&self.key);
        match (excerpt, self.job.agent.as_ref().filter(|_| self.job.packet.node.run.is_none())) {
            (Excerpt::FirstError(name), _) => worker::from_first_error(&self.step(name)),
            (Excerpt::End, Some(agent)) => agent.tail(&log),
            (Excerpt::End, None) => worker::tail(&log),
        }
    }
}
