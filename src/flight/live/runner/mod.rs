//! Carries out an attempt's actions: its processes and its files. It decides nothing, and touches no
//! journal.

pub mod artifacts;
pub mod git_steps;
pub mod landings;
pub mod metering;
pub mod sandbox;
pub mod secrets;
pub mod shortage;
pub mod warm;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use tokio::sync::{mpsc, watch};

use self::landings::QueueLink;
use self::metering::Ledger;
use super::flight_dir::FlightDir;
use crate::base::error::IoContext;
use crate::base::json::to_json;
use crate::flight::Flight;
use crate::flight::attempt::packet::{Packet, Task};
use crate::flight::attempt::{
    Action, Attempt, Entry, Excerpt, Found, Job, Next, Observation, Place,
};
use crate::flight::event::{Failure, FlightEvent};
use crate::git::Repository;
use crate::system::{files, resources};
use crate::worker::{
    self, Assignment, Ending, Launch, Ports, Pulse, Reply, Step, Trouble, Watch, Worker, blocking,
};
use crate::{Digest, Error, Result, Timestamp};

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
    /// Becomes true when every runner must stop its processes.
    pub stop: watch::Receiver<bool>,
    /// For events that do not end an attempt.
    pub news: mpsc::UnboundedSender<FlightEvent>,
    pub dotenv_files: OnceLock<Vec<PathBuf>>,
    pub ledger: Ledger,
    /// Whether folders are kept for another attempt to use.
    pub reuses_folders: bool,
}

pub struct AttemptRunner {
    pub context: Arc<RunContext>,
    pub job: Arc<Job>,
    pub key: String,
    /// Becomes true when this runner must stop its processes.
    pub stop: watch::Receiver<bool>,
    pub queue: Option<QueueLink>,
    /// Kept across steps, so that a stall in one is cleared by life in the next.
    stalled: AtomicBool,
    /// Kept across steps too, so that `setup` can write a port into a file for the next command.
    ports: OnceLock<Ports>,
    /// What an earlier driver left running. The attempt may fail before it has adopted all of that.
    inherited: OnceLock<Vec<Step>>,
}

/// The packet as a command reads it.
#[derive(serde::Serialize)]
struct Input<'a> {
    #[serde(flatten)]
    packet: &'a Packet,
    prompt: &'a str,
}

impl AttemptRunner {
    pub fn new(context: &Arc<RunContext>, job: Job, is_stalled: bool) -> Self {
        Self {
            context: Arc::clone(context),
            key: job.key(),
            queue: None,
            stop: context.stop.clone(),
            job: Arc::new(job),
            stalled: is_stalled.into(),
            ports: OnceLock::new(),
            inherited: OnceLock::new(),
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
            let failed = |failure: Failure| {
                let message = self.context.secrets().cover(&failure.message);
                Observation::Failed(Failure { message, ..failure })
            };
            next = attempt.observe(seen.unwrap_or_else(failed), Timestamp::now());
        }
    }

    pub async fn perform(&self, action: Action, limit_secs: u64) -> Result<Observation, Failure> {
        tracing::debug!(attempt = self.key, ?action);
        Ok(match action {
            Action::Inspect => Observation::Found(self.inspect().await),
            Action::Delegate(pool) => {
                // The pool's worker holds it to its share.
                self.context.ledger.note(&self.key, self.job.share.in_full());
                Observation::Returned(self.delegate(pool).await?)
            }
            Action::Run { name, script, place } => {
                let (step, launch) = (self.step(name), Launch::new(&script, &self.workdir(place)));
                step.forget();
                let (folder, tell) = (launch.folder.clone(), |pulse| self.tell(pulse));
                let watch = self.watch(&folder, limit_secs, &tell);
                Observation::Ended(self.start(&step, launch, Task::Leg, watch).await?)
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
            Action::Offer(commit) => self.offer(commit),
            Action::AwaitTurn => self.await_turn().await,
            Action::Git(action) => self.perform_in_git(action, limit_secs).await?,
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
                self.cover(vec![self.context.dir.log(&self.key)]).await;
                let excerpt = excerpt.map(|excerpt| self.excerpt(excerpt)).unwrap_or_default();
                Observation::Sealed { log: self.log_digest().await, excerpt }
            }
        })
    }

    async fn inspect(&self) -> Found {
        for step in COMMANDS.map(|name| self.step(name)).iter().filter(|step| step.exists()) {
            step.end().await;
        }
        self.inherited.get_or_init(|| self.context.dir.running_steps(&self.key));
        Found {
            has_folder: self.folder(Place::Work).is_dir(),
            was_delegated: self.assignment().is_some(),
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
        self.job.sandbox.iter().for_each(|_| self.remove_temporary());
        self.step_of(self.job.packet.task).forget();
        if self.job.packet.node.check.is_some() || self.context.repository.is_some() {
            COMMANDS.iter().for_each(|name| self.step(name).forget());
        }
    }

    /// The process that does `task`: the given script, or else the agent.
    fn worker_launch(&self, task: Task, script: Option<&str>, resume: bool) -> Result<Launch> {
        files::remove_if_present(&self.report_file(task))?;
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
                self.as_run(agent)?.launch(
                    &Assignment {
                        prompt,
                        packet,
                        schema,
                        schema_file,
                        session,
                        max_usd: self.job.share.microusd,
                    },
                    &folder,
                )?
            }
            (None, None) => return Err(Error::failed("there is no `run` command and no worker")),
        };
        if task == Task::Artifact {
            launch.env.push(("CONTRAIL_ARTIFACT", self.scratch("page").into()));
        }
        self.grant(&mut launch, task, self.job.agent_for(task).filter(|_| script.is_none()))?;
        Ok(launch)
    }

    pub fn report_file(&self, task: Task) -> PathBuf {
        let suffix = if task == Task::Review { ".review" } else { "" };
        self.report_named(&format!("{}{suffix}", self.key))
    }

    async fn start(
        &self,
        step: &Step,
        mut launch: Launch,
        task: Task,
        watch: Watch<'_>,
    ) -> Result<Ending> {
        let Packet { flight, node, attempt, .. } = &self.job.packet;
        self.confine(&mut launch)?;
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
            ("CONTRAIL_REPORT", self.report_file(task).into()),
            ("CONTRAIL_WORKSPACE", self.context.workspace.clone().into()),
        ]);
        step.run(launch, watch).await
    }

    /// Sees the process that does `task` to its end. Without a `launch`, an earlier driver started it.
    async fn work(
        &self,
        task: Task,
        by_agent: bool,
        launch: Option<Launch>,
        limit_secs: u64,
    ) -> Result<Observation> {
        let (agent, step) = (self.job.agent_for(task).filter(|_| by_agent), self.step_of(task));
        let (folder, tell) = (self.workdir(task.place()), |pulse| self.tell(pulse));
        let interrupts_first = agent.is_some_and(Worker::bills_on_interrupt);
        let run = async |stop: &watch::Receiver<bool>| {
            let watch = Watch { stop, interrupts_first, ..self.watch(&folder, limit_secs, &tell) };
            match launch {
                Some(launch) => self.start(&step, launch, task, watch).await,
                None => Ok(step.adopt(watch).await),
            }
        };
        let (ending, is_at_cap) = self.metered(task, agent, run).await;
        let (mut ending, file) = (ending?, self.report_file(task));
        let secrets = self.cover(vec![step.log.clone(), file.clone()]).await;
        let mut reply = match agent.cloned() {
            // It was stopped before it began, and the log has only what earlier launches said.
            Some(_) if !step.exists() => Ok(Reply::default()),
            Some(agent) => {
                let reply = blocking(move || agent.reply(&step, ending, &file)).await;
                reply.map(|reply| reply.after(self.job.session.as_ref()))
            }
            None => Reply::from_file(&file),
        };
        if is_at_cap && ending == Ending::Stopped {
            // Its last reply may be the one that reached the cap. An interrupted agent can exit 0 too.
            let is_whole = reply.as_ref().is_ok_and(Reply::is_whole);
            match if interrupts_first { is_whole } else { self.step_of(task).has_succeeded() } {
                true => ending = Ending::SUCCESS,
                false => {
                    reply = Ok(Reply {
                        trouble: Some(Trouble::OverBudget),
                        ..reply.unwrap_or_default()
                    })
                }
            }
        }
        let covered =
            |it: Reply| Reply { report: it.report.map(|it| secrets.cover_json(&it)), ..it };
        Ok(Observation::Replied(ending, Box::new(reply.map(covered))))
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
        let (node, attempt) = (self.job.packet.node.id.clone(), self.job.packet.attempt);
        self.stalled.store(matches!(pulse, Pulse::Stalled { .. }), Ordering::Relaxed);
        let _ = self.context.news.send(match pulse {
            Pulse::Stalled { quiet_secs } => {
                FlightEvent::AttemptStalled { node, attempt, quiet_secs, shortage }
            }
            Pulse::Revived => FlightEvent::AttemptRevived { node, attempt },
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
