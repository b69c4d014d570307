//! Carries out an attempt's actions: its processes and its files. It decides nothing, and touches no
//! journal.

pub mod artifacts;
pub mod git_steps;

pub mod sandbox;
pub mod secrets;
pub mod shortage;
pub mod warm;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::sync::{mpsc, watch};

use super::driver::signals::Signals;
use super::flight_dir::FlightDir;
use crate::base::error::IoContext;
use crate::base::json::to_json;
use crate::base::sandbox::Role;
use crate::flight::Flight;
use crate::flight::attempt::packet::{Packet, Task};
use crate::flight::attempt::{
    Action, Attempt, AttemptKey, Entry, Excerpt, Found, GitAction, Job, Next, Observation, Place,
    Script, Seal,
};
use crate::flight::event::{Failure, FlightEvent, Wait};
use crate::flight::graph::Id;
use crate::flight::schedule::dispatcher::Seen;
use crate::git::Repository;
use crate::system::resources;
use crate::worker::{
    self, Assignment, Cell, Ending, Launch, Meter, Ports, Pulse, Reply, Run, Step, Usage, Watch,
    block_on, blocking,
};
use crate::{Digest, Error, Result, Timestamp};

/// The events that end an attempt.
pub type Outcome = Vec<FlightEvent>;

/// The graph's own commands, by the names of their steps.
const COMMANDS: [&str; 2] = ["setup", "check"];

/// How often an agent's spending is read. That is far less than a model takes to reply.
const METER_TICK: Duration = Duration::from_millis(40);

/// What all the runners of one driver share.
pub struct RunContext {
    pub dir: FlightDir,
    pub workspace: PathBuf,
    /// The flight's folder in the workspace.
    pub folder: PathBuf,
    pub repository: Option<Repository>,
    pub dotenv_files: OnceLock<Vec<PathBuf>>,
    /// Whether folders are kept for another attempt to use.
    pub reuses_folders: bool,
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
            reuses_folders: false,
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
    /// Land, or fail.
    pub turn: watch::Sender<bool>,
}

pub struct AttemptRunner {
    pub context: Arc<RunContext>,
    pub job: Arc<Job>,
    pub key: AttemptKey,
    pub controls: Arc<Controls>,
    pub stop: watch::Receiver<bool>,
    /// Who hears what it sees. A runner that nobody hears is alone, and no later process adopts its steps.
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

/// The packet as a command reads it.
#[derive(serde::Serialize)]
struct Input<'a> {
    #[serde(flatten)]
    packet: &'a Packet,
    prompt: &'a str,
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
                Observation::Ended(self.run_script(script, place, limit_secs).await?)
            }
            Action::Work { task, script, resume } => {
                let launch = self.worker_launch(task, script.as_deref(), resume)?;
                self.work(task, script.is_none(), Some(launch), limit_secs).await?
            }
            Action::Adopt { task, by_agent } => self.work(task, by_agent, None, limit_secs).await?,
            Action::AwaitResources { reported } => self.await_resources(reported).await,
            Action::DelegateCheck { pool, commit, script, is_the_graphs } => {
                let name = format!("{:08x}", fastrand::u32(..));
                let job = self.job.for_check(commit, script, is_the_graphs, &name);
                Observation::Returned(self.delegate_check(pool, job).await?)
            }
            Action::Offer(commit) => {
                self.report(|node| Seen::Offered(node, commit));
                Observation::Done
            }
            Action::AwaitTurn => self.await_turn().await,
            Action::Git(action) => {
                // A node that lands nothing is checked in its own folder, after this.
                if self.job.packet.node.is_mutating() && action == GitAction::Collect {
                    self.end_service().await;
                }
                if let GitAction::MakeFolder { place, .. } = action {
                    self.end_service().await;
                    self.remove_temporary(place);
                }
                self.perform_in_git(action, limit_secs).await?
            }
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
                    excerpt.map(|it| (self.excerpt(it), self.denials())).unwrap_or_default();
                Observation::Sealed(Seal { log: self.log_digest().await, excerpt, denials })
            }
        })
    }

    async fn run_script(&self, script: Script, place: Place, limit_secs: u64) -> Result<Ending> {
        let (step, folder, tell) =
            (self.step(script.name()), self.workdir(place), |pulse| self.tell(pulse));
        let (text, cell) = match &script {
            Script::Setup(text) => (text, self.cell(Role::Setup, place)),
            Script::Check { text, is_offline } => (
                text,
                self.cell(Role::Check, place).map(|cell| Cell { is_offline: *is_offline, ..cell }),
            ),
        };
        step.forget();
        self.note_cell(cell.as_ref(), &step, &folder);
        let mut launch = Launch::new(text, &folder);
        launch.env.push(("CONTRAIL_REPORT", self.report_file(Task::Leg).into()));
        let ending = step
            .run(self.equip(&step, launch, cell).await?, self.watch(&folder, limit_secs, &tell))
            .await?;
        if matches!(script, Script::Check { .. }) {
            self.end_service().await;
        }
        Ok(ending)
    }

    async fn inspect(&self) -> Found {
        for step in COMMANDS.map(|name| self.step(name)).iter().filter(|step| step.exists()) {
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
            COMMANDS.iter().for_each(|name| self.step(name).forget());
        }
    }

    /// The process that does `task`: the given script, or else the agent.
    fn worker_launch(&self, task: Task, script: Option<&str>, resume: bool) -> Result<Launch> {
        let (mut packet, folder) =
            (Packet { task, ..self.job.packet.clone() }, self.workdir(task.place()));
        if task == Task::Review {
            let file = self.scratch("diff");
            let diff = String::from_utf8_lossy(&fs::read(&file).doing("read", &file)?).into_owned();
            packet = Packet { diff: Some(diff), continued: false, repair: None, ..packet };
        }
        if let Some(checkout) = self.checkout(Place::Work).filter(|_| packet.continued) {
            checkout.unlock();
        }
        let mut launch = match (script, self.job.agent_for(task)) {
            (Some(script), _) => {
                let redirect =
                    if task == Task::Artifact { "exec >\"$CONTRAIL_ARTIFACT\"\n" } else { "" };
                let script = format!("{redirect}{script}");
                Launch { input: to_json(&packet) + "\n", ..Launch::new(&script, &folder) }
            }
            (None, Some(agent)) => {
                let (prompt, schema) = (&packet.prompt(), &packet.report_schema());
                let packet = &(to_json(&Input { packet: &packet, prompt }) + "\n");
                let schema_file = &self.scratch("schema");
                let session = self.job.session.as_ref().filter(|_| resume);
                let original = &self
                    .job
                    .workdir
                    .iter()
                    .fold(self.context.workspace.clone(), |root, it| root.join(it));
                let agent = if self.job.sandbox.is_some() {
                    &agent.allowed_to_run(self.job.commands())
                } else {
                    agent
                };
                agent.launch(
                    &Assignment {
                        prompt,
                        packet,
                        schema,
                        schema_file,
                        session,
                        max_usd: self.job.share.microusd,
                        original,
                    },
                    &folder,
                )?
            }
            (None, None) => return Err(Error::failed("there is no `run` command and no worker")),
        };
        if task == Task::Artifact {
            launch.env.push(("CONTRAIL_ARTIFACT", self.scratch("page").into()));
        }

        Ok(launch)
    }

    pub fn report_file(&self, task: Task) -> PathBuf {
        let suffix = if task == Task::Review { ".review" } else { "" };
        self.report_named(&format!("{}{suffix}", self.key))
    }

    /// Gives a process what every step of the attempt has.
    async fn equip(&self, step: &Step, mut launch: Launch, cell: Option<Cell>) -> Result<Launch> {
        let Packet { flight, node, attempt, .. } = &self.job.packet;

        let ports = match self.ports.get() {
            Some(ports) => ports,
            None => {
                Ports::take(&self.context.dir.ports()).map(|it| self.ports.get_or_init(|| it))?
            }
        };
        launch.env.extend([
            ("CONTRAIL_PORT", ports.lend_to(step).to_string().into()),
            ("CONTRAIL_FLIGHT", flight.as_str().into()),
            ("CONTRAIL_NODE", node.id.as_str().into()),
            ("CONTRAIL_ATTEMPT", attempt.to_string().into()),
            ("CONTRAIL_WORKSPACE", self.context.workspace.clone().into()),
        ]);
        self.enclose(Launch { is_tethered: self.listener.is_none(), ..launch }, cell).await
    }

    /// A failure whose message holds no secret. If the secrets cannot be read, it says only that.
    pub async fn masked(&self, failure: Failure) -> Failure {
        match blocking(self.secrets()).await {
            Ok(secrets) => Failure { message: secrets.mask(&failure.message), ..failure },
            Err(error) => error.into(),
        }
    }

    async fn await_turn(&self) -> Observation {
        self.report(Seen::AwaitsTurn);
        let (mut turn, mut stop) = (self.controls.turn.subscribe(), self.stop.clone());
        tokio::select! {
            biased;
            _ = stop.wait_for(|stop| *stop) => Observation::Ended(Ending::Stopped),
            _ = turn.wait_for(|turn| *turn || self.listener.is_none()) => Observation::Done,
        }
    }

    /// Sees the process that does `task` to its end. Without a `launch`, an earlier driver started it.
    async fn work(
        &self,
        task: Task,
        by_agent: bool,
        launch: Option<Launch>,
        limit_secs: u64,
    ) -> Result<Observation> {
        let (agent, step) = (self.job.agent_for(task).filter(|_| by_agent), &self.step_of(task));
        let (folder, tell) = (self.workdir(task.place()), |pulse| self.tell(pulse));
        let resumed = self.job.session.as_ref().filter(|_| matches!(task, Task::Leg | Task::Gate));
        let run = Run { agent, step, report: &self.report_file(task), resumed };
        let cell = self.worker_cell(task, by_agent)?;
        self.note_cell(cell.as_ref(), step, &folder);
        let launch = match launch {
            Some(launch) => Some(self.equip(step, launch, cell).await?),
            None => None,
        };
        let watch = self.watch(&folder, limit_secs, &tell);
        let Some(agent) = agent else {
            let (ending, reply) = run.answer(launch, watch, self.secrets()).await?;
            return Ok(Observation::Replied(ending, Box::new(reply)));
        };

        let interruption = || self.controls.interruption.borrow().filter(|_| !*self.stop.borrow());
        let must_stop = || *self.stop.borrow() || interruption().is_some();
        let (stop, stopped) = watch::channel(must_stop());
        let meter = async {
            let (mut meter, mut told) =
                (Meter::new(agent, step, resumed, run.report), Usage::default());
            loop {
                tokio::time::sleep(METER_TICK).await;
                let spent = meter.read();
                if std::mem::replace(&mut told, spent) != spent {
                    self.report(|node| Seen::Spent(node, spent));
                    tokio::task::yield_now().await;
                }
                stop.send_if_modified(|stop| !std::mem::replace(stop, must_stop()) && *stop);
            }
        };
        let answer = run.answer(launch, Watch { stop: &stopped, ..watch }, self.secrets());
        let (ending, reply) =
            tokio::select! { biased; answer = answer => answer?, never = meter => never };
        // Its last reply may be what brought the interruption on. An interrupted agent can exit 0 too.
        let is_whole = match agent.bills_on_interrupt() {
            true => reply.as_ref().is_ok_and(Reply::is_whole),
            false => step.has_succeeded(),
        };
        Ok(match interruption().filter(|_| ending == Ending::Stopped) {
            Some(_) if is_whole => Observation::Replied(Ending::SUCCESS, Box::new(reply)),
            Some(cause) => Observation::Interrupted(cause, Box::new(reply)),
            None => Observation::Replied(ending, Box::new(reply)),
        })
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
