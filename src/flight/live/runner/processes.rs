//! Starts an attempt's commands and its worker, and sees them to their end.

use std::fs;
use std::time::Duration;

use tokio::sync::watch;

use super::AttemptRunner;
use crate::base::error::IoContext;
use crate::base::json::to_json;
use crate::base::toolchain;
use crate::flight::attempt::packet::{Packet, Task};
use crate::flight::attempt::{Observation, Place, Script};
use crate::flight::schedule::dispatcher::Seen;
use crate::worker::{
    self, Assignment, Cell, Ending, Launch, Meter, Ports, Reply, Run, Step, Usage, Watch,
};
use crate::{Error, Result};

/// How often an agent's spending is read. That is far less than a model takes to reply.
const METER_TICK: Duration = Duration::from_millis(40);

/// The packet as a command reads it.
#[derive(serde::Serialize)]
struct Input<'a> {
    #[serde(flatten)]
    packet: &'a Packet,
    prompt: &'a str,
}

impl AttemptRunner {
    pub(super) async fn run_script(
        &self,
        script: &Script,
        place: Place,
        limit_secs: u64,
    ) -> Result<Ending> {
        let (step, folder, tell) =
            (self.step_at(place, script.name()), self.workdir(place), |pulse| self.tell(pulse));
        let text = match script {
            Script::Setup(text) => text.clone(),
            Script::Check { text, .. } => {
                toolchain::preamble(|file| folder.join(file).exists()) + text
            }
        };
        step.forget();
        let mut launch = Launch::new(&text, &folder);
        launch.env.push(("CONTRAIL_REPORT", self.report_file(Task::Leg).into()));
        let launch = self.equip(&step, launch, place, self.script_cell(script, place)).await?;
        step.run(launch, self.watch(&folder, limit_secs, &tell)).await
    }

    /// The process that does `task`: the given script, or else the agent.
    pub(super) fn worker_launch(
        &self,
        task: Task,
        script: Option<&str>,
        resume: bool,
    ) -> Result<Launch> {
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

    /// Gives a process what every step of the attempt has.
    async fn equip(
        &self,
        step: &Step,
        mut launch: Launch,
        place: Place,
        cell: Option<Cell>,
    ) -> Result<Launch> {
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
        if self.context.repository.is_some() && !self.job.checks().is_empty() {
            let path = worker::python_path(
                self.job.commands(),
                &self.context.workspace,
                &self.folder(place),
            );
            launch.env.extend(path.map(|path| ("PYTHONPATH", path)));
        }
        self.enclose(Launch { is_tethered: self.listener.is_none(), ..launch }, cell).await
    }

    /// Sees the process that does `task` to its end. Without a `launch`, an earlier driver started it.
    pub(super) async fn work(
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
            Some(launch) => Some(self.equip(step, launch, task.place(), cell).await?),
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
        // The agent's last reply may be what brought the interruption on. An interrupted agent can exit 0 too.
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
}
