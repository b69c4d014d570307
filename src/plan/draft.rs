//! Has an agent turn a goal into a graph. It works in a copy of the repository that is thrown away.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use crate::base::error::IoContext;
use crate::base::json::to_json;
use crate::base::sandbox::{Role, Sandbox};
use crate::base::{credential, limits};
use crate::flight::graph::{self, Dag, Plan, Route};
use crate::git::{self, Checkout, Repository};
use crate::system::files::{self, Access};
use crate::worker::{
    self, Assignment, Cell, Ending, Launch, Reply, Run, Session, Step, Trouble, Usage, Usd, Watch,
    Worker,
};
use crate::{Error, Result};

/// How often the agent is asked in all.
pub const ROUNDS: u32 = 3;

const DEFAULT_CAP: Usd = Usd(10_000_000);

const BRIEF: &str = include_str!("draft.md");
const GRAPH_SCHEMA: &str = include_str!("../../journal-format/schemas/v2/dag.schema.json");
/// The graph comes as text, because the agents' strict modes allow no optional keys.
const REPORT_SCHEMA: &str = r#"{"type":"object","properties":{"graph":{"type":"string"}},"required":["graph"],"additionalProperties":false}"#;

pub struct Drafting<'a> {
    pub goal: &'a str,
    pub worker: &'a Worker,
    pub workspace: &'a Path,
    /// For each round.
    pub timeout_secs: u64,
    /// The cap on all the rounds together.
    pub cap: Option<Usd>,
    pub sandbox: Option<Sandbox>,
    /// The journal's folder.
    pub home: &'a Path,
}

/// What the rounds so far have come to.
#[derive(Default)]
struct Progress {
    answer: String,
    faults: Vec<String>,
    session: Option<Session>,
    spent: Usage,
}

impl Drafting<'_> {
    /// The graph and what it cost. `on_round` is told each round's number, and the faults that led to it.
    pub fn run(&self, on_round: impl FnMut(u32, &[String])) -> Result<(Dag, Usage)> {
        if self.goal.trim().is_empty() {
            return Err(
                Error::input("the goal is blank").hint("say what should be true at the end")
            );
        }
        limits::check_size("the goal", self.goal.len(), limits::PROMPT_BYTES)?;
        if self.cap.is_some() && !self.worker.promises_cost() {
            return Err(Error::input("this worker may name no cost").hint("leave out --max-usd"));
        }
        self.sandbox
            .iter()
            .try_for_each(|it| it.check().and_then(|()| it.check_here(self.home).map(drop)))?;
        self.worker.check()?;
        self.worker.check_ready(self.workspace)?;
        let scratch = tempfile::Builder::new().prefix("contrail-draft-").tempdir();
        let scratch = scratch.doing("create a folder in", &std::env::temp_dir())?;
        let copy = scratch.path().join("repository");
        self.copy_repository(&copy)?;
        let drafted = worker::block_on(self.ask_until_sound(scratch.path(), &copy, on_round));
        files::remove_tree(&copy)?;
        drafted.map_err(|error| {
            error
                .hint(format!("its output and its last answer are in {}", scratch.keep().display()))
        })
    }

    fn copy_repository(&self, copy: &Path) -> Result<()> {
        let repository = Repository::at(self.workspace);
        let is_repository = self.workspace.join(".git").exists();
        match is_repository.then(|| repository.commit_of("HEAD")).transpose()?.flatten() {
            Some(head) => Checkout::at(&repository, copy.into(), copy.with_file_name("note-"))
                .create(&head, None),
            None => {
                tracing::warn!("there is no commit here, so the agent starts from an empty folder");
                files::create_dir(copy, Access::Private)
            }
        }
    }

    async fn ask_until_sound(
        &self,
        scratch: &Path,
        copy: &Path,
        mut on_round: impl FnMut(u32, &[String]),
    ) -> Result<(Dag, Usage)> {
        let (stop, mut progress) = (stop_at_a_signal()?, Progress::default());
        for round in 1..=ROUNDS {
            on_round(round, &progress.faults);
            let mut reply = self.ask(&progress, scratch, copy, &stop).await?;
            if reply.1.trouble == Some(Trouble::NoSession) {
                progress.session = None;
                reply = self.ask(&progress, scratch, copy, &stop).await?;
            }
            let (ending, reply) = reply;
            let report: Value =
                serde_json::from_str(reply.report.as_deref().unwrap_or("")).unwrap_or_default();
            progress.spent += reply.usage;
            progress.spent += Usage {
                tokens: report["tokens"].as_u64().unwrap_or(0),
                microusd: Usd::from_dollars(report["cost_usd"].as_f64().unwrap_or(0.0)),
            };
            progress.session = reply.session;
            refuse_trouble(ending, reply.trouble)?;
            progress.answer = credential::mask(&match &report["graph"] {
                Value::String(text) => text.clone(),
                Value::Null => String::new(),
                graph => to_json(graph),
            });
            files::replace(
                &scratch.join("answer.json"),
                progress.answer.as_bytes(),
                Access::Private,
            )?;
            match judge(&progress.answer) {
                Ok(dag) => return Ok((dag, progress.spent)),
                Err(faults) => progress.faults = faults,
            }
            if progress.spent.microusd >= self.cap.unwrap_or(DEFAULT_CAP) {
                refuse_trouble(Ending::SUCCESS, Some(Trouble::OverBudget))?;
            }
        }
        let faults = progress.faults.join("\n  ");
        Err(Error::failed(format!("after {ROUNDS} rounds its graph still has faults:\n  {faults}"))
            .hint("mend the graph by hand, or try another goal or model"))
    }

    async fn ask(
        &self,
        progress: &Progress,
        scratch: &Path,
        copy: &Path,
        stop: &watch::Receiver<bool>,
    ) -> Result<(Ending, Reply)> {
        let Progress { answer, faults, session, spent } = progress;
        let mut prompt = format!(
            "{BRIEF}\n## The goal\n{}\n\n## The schema of a graph\n{GRAPH_SCHEMA}",
            self.goal
        );
        if !faults.is_empty() {
            let faults = faults.join("\n");
            prompt += &format!(
                "\n## Your last answer\n{answer}\n\n## Its faults\n{faults}\n\nMend these, and report the whole graph again.\n"
            );
        }
        let packet =
            json!({"task": "draft", "goal": self.goal, "faults": faults, "prompt": prompt});
        let assignment = Assignment {
            prompt: &prompt,
            packet: &format!("{packet}\n"),
            schema: REPORT_SCHEMA,
            schema_file: &scratch.join("schema.json"),
            session: session.as_ref(),
            max_usd: Some(Usd(self.cap.unwrap_or(DEFAULT_CAP).0.saturating_sub(spent.microusd.0))),
            original: self.workspace,
        };
        let mut launch = Launch { is_tethered: true, ..self.worker.launch(&assignment, copy)? };
        // This makes it a worker, which cannot speak for a person.
        launch.env.push(("CONTRAIL_FLIGHT", "draft".into()));
        let step = &Step { status: scratch.join("status"), log: scratch.join("output.log") };
        step.forget();
        let (report, workspace) = (&scratch.join("report/report.json"), self.workspace.to_owned());
        files::create_dir(&scratch.join("report"), Access::Private)?;
        if let Some(sandbox) = &self.sandbox {
            let cell =
                Cell::new(sandbox, Role::Worker, self.home, self.workspace, scratch.join("cell"));
            let (agent, writable) =
                (Some(self.worker.clone()), vec![copy.into(), scratch.join("report")]);
            let (hidden, git) =
                (git::dotenv_files(self.workspace)?, git::Settings::of(self.workspace)?);
            launch = Cell { agent, writable, hidden, git, ..cell }.enclose(launch)?;
        }
        let run = Run { agent: Some(self.worker), step, report, resumed: session.as_ref() };
        let watch = Watch::within(self.timeout_secs, stop, copy);
        let (ending, reply) =
            run.answer(Some(launch), watch, move || git::secrets_of(&workspace)).await?;
        Ok((ending, reply?))
    }
}

/// The agent has a process group of its own, which a Ctrl-C would not reach.
fn stop_at_a_signal() -> Result<watch::Receiver<bool>> {
    let (sender, stop) = watch::channel(false);
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signal, sender) =
            (signal(kind).doing("listen for", "signals".as_ref())?, sender.clone());
        tokio::spawn(async move { signal.recv().await.map(|()| sender.send(true)) });
    }
    Ok(stop)
}

fn refuse_trouble(ending: Ending, trouble: Option<Trouble>) -> Result<()> {
    let (said, hint) = match (ending, trouble) {
        (Ending::TimedOut(_), _) => (ending.to_string(), "raise --timeout-secs"),
        (Ending::Stopped, _) => (ending.to_string(), "run it again when you are ready"),
        (_, Some(Trouble::OverBudget)) => ("reached its cap".into(), "raise --max-usd"),
        (_, Some(Trouble::Login(said))) => (format!("failed: {said}"), "log in, and try again"),
        (
            _,
            Some(
                Trouble::Quota { message: said, .. } | Trouble::Outage(said) | Trouble::Other(said),
            ),
        ) => (format!("failed: {said}"), "try again later"),
        (Ending::SUCCESS, _) => return Ok(()),
        _ => (ending.to_string(), "mend the cause, and try again"),
    };
    Err(Error::failed(format!("the agent {}", credential::excerpt(&said, 2000))).hint(hint))
}

/// The graph, if it is sound and leaves a person a real choice; or else what is wrong with it.
fn judge(answer: &str) -> Result<Dag, Vec<String>> {
    let (dag, findings) =
        graph::read(answer).map_err(|error| vec![format!("\"graph\": {error}")])?;
    let mut faults: Vec<String> =
        findings.faults.iter().chain(&findings.warnings).map(ToString::to_string).collect();
    let unconfined = dag.nodes.iter().filter(|node| node.sandbox == Some(false));
    faults.extend(
        unconfined
            .map(|node| format!("node {:?}: only a person may set \"sandbox\"", node.id.as_str())),
    );
    if !findings.faults.is_empty() {
        return Err(faults);
    }
    if !(2..=3).contains(&dag.paths.len()) {
        faults.push(format!("paths: give two or three, not {}", dag.paths.len()));
    }
    let (shared, mut seen) = (Arc::new(dag.clone()), BTreeSet::new());
    for path in &dag.paths {
        let mut fault =
            |problem: &str| faults.push(format!("path {:?} {problem}", path.id.as_str()));
        let Ok(route) = Plan::for_path(Arc::clone(&shared), path.id.as_str()).map(Route::from)
        else {
            continue;
        };
        let nodes = || route.nodes().map(|ix| route.node(ix));
        if !seen.insert(nodes().map(|node| node.id.clone()).collect::<BTreeSet<_>>()) {
            fault("has the same nodes as an earlier one; make it another way to the goal");
        }
        if path.thesis.is_none() {
            fault("has no thesis");
        }
        let mut first = route.nodes().filter(|ix| route.links_in(*ix).next().is_none());
        if first.all(|ix| route.node(ix).hypothesis.is_none()) {
            fault("does not begin with a hypothesis; test the riskiest one first");
        }
        if dag.check.is_none() && nodes().all(|node| node.check.is_none()) {
            fault("has no check; give one to the graph or to its legs");
        }
    }
    if faults.is_empty() { Ok(dag) } else { Err(faults) }
}
