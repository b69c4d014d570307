//! One attempt at one node: its worktree, its processes and its files.
//!
//! A runner touches no journal. It is made from the flight's state, and ends in one event.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{mpsc, watch};

use super::flight_dir::FlightDir;
use crate::base::error::IoContext;
use crate::base::json::to_json;
use crate::flight::Flight;
use crate::flight::event::{Failure, FailureKind, FlightEvent};
use crate::flight::graph::Ix;
use crate::flight::packet::{Packet, Task};
use crate::flight::phase::{Phase, Stage};
use crate::flight::settings::Pool;
use crate::git::{Repository, Worktree};
use crate::system::files::{self, Access};
use crate::worker::{Assignment, Ending, Launch, Pulse, Step, Watch, Worker, blocking};
use crate::{Error, Result};

/// What all the runners of one driver share.
pub struct RunContext {
    pub dir: FlightDir,
    pub workspace: PathBuf,
    /// The flight's folder in the workspace.
    pub folder: PathBuf,
    /// The repository, and the branch that legs land on.
    pub git: Option<(Repository, String)>,
    /// Becomes true when every runner must stop its processes.
    pub stop: watch::Receiver<bool>,
    /// For events that do not end a runner.
    pub news: mpsc::UnboundedSender<FlightEvent>,
}

pub struct AttemptRunner {
    pub context: Arc<RunContext>,
    pub packet: Packet,
    pub key: String,
    pub stage: Stage,
    /// The version of the event that set it going, and how often it has been deferred.
    pub launch: u64,
    pub deferrals: u32,
    /// The agent, if this node needs one.
    pub agent: Option<Worker>,
    pub worktree: Option<Worktree>,
    /// The commit that the journal says the flight's branch has reached.
    pub recorded_tip: Option<String>,
    pub setup: Option<String>,
    pub stall_secs: u64,
    /// Kept across steps, so that a stall in one is cleared by life in the next.
    pub stalled: AtomicBool,
    /// Where a fresh launch is sent, if not to this machine.
    pub pool: Option<Pool>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(FailureKind::Engine, crate::base::credential::mask(&error.to_string()))
    }
}

/// The packet as a command reads it.
#[derive(serde::Serialize)]
struct Input<'a> {
    #[serde(flatten)]
    packet: &'a Packet,
    prompt: &'a str,
}

impl AttemptRunner {
    /// The runner of the attempt that node `ix` is running.
    pub fn of(context: &Arc<RunContext>, flight: &Flight, ix: Ix) -> Self {
        let (packet, history) = (Packet::new(flight, ix), flight.history(ix));
        let key = FlightDir::attempt_key(&packet.node.id, history.attempt);
        let stage = match &flight.board[ix] {
            Phase::Running(stage) => stage.clone(),
            _ => Stage::Claimed,
        };
        Self {
            context: Arc::clone(context),
            launch: history.launch,
            deferrals: history.deferrals,
            agent: flight.settings.worker.clone(),
            worktree: context
                .git
                .as_ref()
                .map(|(repository, _)| Worktree::at(repository, context.dir.worktree(&key))),
            setup: flight.route().plan.dag.setup.clone(),
            stall_secs: flight.settings.stall_secs,
            stalled: stage.stalled_since().is_some().into(),
            pool: flight.settings.pool_for(&packet.node),
            recorded_tip: flight.tip().map(str::to_owned),
            packet,
            key,
            stage,
        }
    }

    /// Where its processes run.
    pub fn folder(&self) -> &Path {
        self.worktree.as_ref().map_or(&self.context.workspace, Worktree::path)
    }

    pub fn step(&self, name: &str) -> Step {
        self.context.dir.step(&self.key, name)
    }

    pub fn work_step(&self) -> Step {
        self.context.dir.work_step(&self.key, self.launch)
    }

    /// Makes the worktree and runs the graph's `setup` in it.
    pub async fn prepare(&self) -> Result<(), Failure> {
        let Some((_, branch)) = self.context.git.clone() else { return Ok(()) };
        self.in_worktree(move |worktree| worktree.create(&branch)).await?;
        let Some(setup) = &self.setup else { return Ok(()) };
        self.run_to_success("setup", setup, FailureKind::Setup).await?;
        // Remembered, so that what the setup made is not taken for the leg's work.
        let file = self.context.dir.scratch(&self.key, "prepared");
        self.in_worktree(move |worktree| {
            fs::write(&file, worktree.snapshot()?).doing("write", &file)
        })
        .await?;
        Ok(())
    }

    /// The tree as the setup left it.
    pub fn prepared_tree(&self) -> Option<String> {
        fs::read_to_string(self.context.dir.scratch(&self.key, "prepared")).ok()
    }

    /// Runs one of the graph's own commands afresh, ending any earlier run of it first.
    pub async fn run_to_success(
        &self,
        name: &str,
        script: &str,
        kind: FailureKind,
    ) -> Result<(), Failure> {
        let step = self.step(name);
        if step.exists() {
            step.end().await;
            step.forget();
        }
        succeeded(
            self.run(&step, Launch::new(script, self.folder())).await?,
            &format!("its {name} command"),
            kind,
        )
    }

    /// The process that does `task`: the given script, or else the agent.
    pub fn worker_launch(&self, task: Task, script: Option<&str>) -> Result<Launch> {
        files::remove_if_present(&self.context.dir.report(&self.key))?;
        let packet = Packet { task, ..self.packet.clone() };
        let Some(agent) = self.agent.as_ref().filter(|_| script.is_none()) else {
            let script =
                script.ok_or_else(|| Error::failed("there is no `run` command and no worker"))?;
            return Ok(Launch {
                input: to_json(&packet) + "\n",
                ..Launch::new(script, self.folder())
            });
        };
        let (prompt, schema) = (packet.prompt(), packet.report_schema());
        let input = to_json(&Input { packet: &packet, prompt: &prompt }) + "\n";
        let schema_file = self.context.dir.scratch(&self.key, "schema");
        agent.launch(
            &Assignment {
                prompt: &prompt,
                packet: &input,
                schema: &schema,
                schema_file: &schema_file,
            },
            self.folder(),
        )
    }

    pub async fn run(&self, step: &Step, mut launch: Launch) -> Result<Ending> {
        let Packet { flight, node, attempt, .. } = &self.packet;
        launch.env.extend([
            ("CONTRAIL_FLIGHT", flight.as_str().into()),
            ("CONTRAIL_NODE", node.id.as_str().into()),
            ("CONTRAIL_ATTEMPT", attempt.to_string().into()),
            ("CONTRAIL_REPORT", self.context.dir.report(&self.key).into()),
            ("CONTRAIL_WORKSPACE", self.context.workspace.clone().into()),
        ]);
        step.run(launch, self.watch(&|pulse| self.tell(pulse))).await
    }

    pub async fn adopt(&self, step: &Step) -> Ending {
        step.adopt(self.watch(&|pulse| self.tell(pulse))).await
    }

    fn watch<'a>(&'a self, on_pulse: &'a (dyn Fn(Pulse) + Sync)) -> Watch<'a> {
        let (timeout_secs, stop) = (self.packet.node.timeout_secs, &self.context.stop);
        Watch {
            timeout_secs,
            stop,
            stall_secs: self.stall_secs,
            folder: self.folder(),
            stalled: self.is_stalled(),
            on_pulse,
        }
    }

    pub fn is_stalled(&self) -> bool {
        self.stalled.load(Ordering::Relaxed)
    }

    pub fn is_deferred(&self) -> bool {
        matches!(self.stage, Stage::Deferred { .. })
    }

    pub fn tell(&self, pulse: Pulse) {
        let (node, attempt) = (self.packet.node.id.clone(), self.packet.attempt);
        self.stalled.store(matches!(pulse, Pulse::Stalled { .. }), Ordering::Relaxed);
        let _ = self.context.news.send(match pulse {
            Pulse::Stalled { quiet_secs } => {
                FlightEvent::AttemptStalled { node, attempt, quiet_secs }
            }
            Pulse::Revived => FlightEvent::AttemptRevived { node, attempt },
        });
    }

    /// Runs git in the worktree, off the driver's thread.
    pub async fn in_worktree<T: Send + 'static>(
        &self,
        run: impl FnOnce(&Worktree) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let worktree =
            self.worktree.clone().ok_or_else(|| Error::failed("this flight has no worktrees"))?;
        blocking(move || run(&worktree)).await
    }

    /// A path under the flight's folder, whose own folder exists.
    pub fn artifact_path(&self, file: &str) -> Result<PathBuf> {
        let path = self.context.folder.join(file);
        files::create_dir(path.parent().unwrap_or(&path), Access::Shared).map(|()| path)
    }

    /// The message of the commit that holds this attempt's work.
    pub fn commit_message(&self, what_proved: Option<&str>) -> String {
        let Packet { flight, node, .. } = &self.packet;
        let line = |text: &str, chars| {
            crate::base::text::printable(&crate::base::text::clip(
                &crate::base::text::one_line(text),
                chars,
            ))
            .into_owned()
        };
        let proved = what_proved
            .map(|proved| format!("Proved: {}\n\n", line(proved, 2000)))
            .unwrap_or_default();
        let subject = line(&node.description, 72);
        format!(
            "{subject}\n\n{proved}Contrail-Flight: {flight}\nContrail-Node: {}\n{}",
            node.id,
            self.event_trailer()
        )
    }

    pub fn event_trailer(&self) -> String {
        format!("Contrail-Event: {}@{}", self.packet.stream, self.launch)
    }
}

/// `Ok` if a step exited 0. One that was stopped or vanished is lost, and has not failed.
pub fn succeeded(ending: Ending, what: &str, kind: FailureKind) -> Result<(), Failure> {
    let kind = match ending {
        Ending::SUCCESS => return Ok(()),
        Ending::Stopped | Ending::Vanished => FailureKind::Lost,
        Ending::TimedOut(_) => FailureKind::Timeout,
        Ending::Exited(_) | Ending::Killed(_) => kind,
    };
    Err(Failure::new(kind, format!("{what} {ending}")))
}
