//! All that an attempt knows of its flight. It travels to a pool's worker as it is.

use serde::{Deserialize, Serialize};

use super::Check;
use super::packet::{Packet, Task};
use super::proof::Terms;
use crate::base::names::names;
use crate::base::sandbox::Sandbox;
use crate::base::text;
use crate::base::ticks::TaskKey;
use crate::flight::Flight;
use crate::flight::event::{Errand, Green, Work};
use crate::flight::graph::{Id, Ix, Node};
use crate::flight::schedule::spending::Caps;
use crate::flight::state::agreement;
use crate::flight::state::bounds::Timeouts;
use crate::flight::state::history::History;
use crate::flight::state::phase::Delivery;
use crate::flight::state::settings::Pool;
use crate::git::facts::{BranchName, CommitId, MergeRequest, Ticking};
use crate::worker::{Byline, Session, Worker};
use crate::{Digest, Head, StreamId};

names! {
    /// What an attempt's log, steps, folders and branch are named after, as `NODE.ATTEMPT`.
    AttemptKey;
}

/// What a sync goes by, where an attempt has its node's id. No node can have this one.
pub const SYNC: &str = ".sync";
/// The id under which the tip is checked before COMPLETE.
pub const FINAL_CHECK: &str = ".final";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub packet: Packet,
    /// The version and the hash of the event that set it going.
    pub launch: u64,
    pub launch_hash: Digest,
    /// The journal's head, for the commit that lands it to carry.
    pub anchor: Option<Head>,
    /// The landing to which a person has asked for changes.
    pub revises: Option<CommitId>,
    /// What the leg is to merge, by name and by commit.
    pub merges: Option<(String, CommitId)>,
    /// The tasks that are open again once it lands.
    pub reopens: Vec<TaskKey>,
    /// How often in a row it has been deferred, and the node's attempts have been lost.
    pub deferrals: u32,
    pub losses: u32,
    /// How many stray lines of commits its earlier launches have kept.
    pub strays: usize,
    /// What the attempt's folders are called.
    pub folder: AttemptKey,
    /// What sets this job's files apart from its attempt's, if the job is only one of that attempt's trials.
    pub suffix: String,
    pub agent: Option<Worker>,
    pub byline: Option<Byline>,
    pub session: Option<Session>,
    /// The agents that have worked on it so far.
    pub workers: Vec<Byline>,
    /// What this launch may spend.
    pub share: Caps,
    /// Whether other legs wait to hear that this one's agent has had an answer.
    pub is_probe: bool,
    pub reviewer: Option<Worker>,
    /// The graph's `setup` and `workdir`.
    pub setup: Option<String>,
    pub workdir: Option<String>,
    /// The graph's `cache` and `setup_inputs`.
    pub cache: Vec<String>,
    pub setup_inputs: Vec<String>,
    /// The file of the graph's plan.
    pub plan: Option<String>,
    /// The command that runs the repository's `commit-msg` hook on the commit that is checked out.
    pub hook: Option<String>,
    /// `None` if its work is not to be proved.
    pub terms: Option<Terms>,
    /// Where the graph's check last passed.
    pub green: Option<Green>,
    /// How many trials may run at once. `None` if nothing says that they cannot disturb each other.
    #[serde(default)]
    pub trial_room: Option<u32>,
    /// Whether the person has said that checks may share the machine's network.
    #[serde(default)]
    pub shares_network: bool,
    pub stall_secs: u64,
    pub sandbox: Option<Sandbox>,
    pub timeouts: Option<Timeouts>,
    /// `None` in a flight whose nodes run in the workspace itself.
    pub branches: Option<Branches>,
    /// Where a fresh launch is sent, if not to this machine.
    pub pool: Option<Pool>,
    /// Whether the attempt runs for a driver elsewhere. Then only what is on a branch outlasts it.
    pub is_remote: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Branches {
    /// The flight's branch, and the commit at which that was last seen to agree with the journal.
    pub flight: BranchName,
    pub tip: CommitId,
    /// The branch that keeps this attempt's work.
    pub own: BranchName,
    /// A branch with earlier work, to begin from if a new folder has to be made.
    pub earlier: Option<BranchName>,
}

impl Job {
    /// The job of the attempt that node `ix` is running, when the flight's branch is at `tip`.
    pub fn of(flight: &Flight, ix: Ix, tip: Option<&CommitId>) -> Self {
        let (agent, errand) =
            (flight.worker_of(ix), flight.errand_of(ix).filter(|_| !flight.has_landed(ix)));
        let reworked =
            if let Some(Errand::Rework { nodes }) = errand { nodes.as_slice() } else { &[] };
        let reworked = reworked.iter().filter_map(|node| flight.route().find(node));
        Self {
            merges: if let Some(Errand::Merge { from, commit }) = errand {
                Some((from.clone(), commit.clone()))
            } else {
                None
            },
            reopens: reworked.flat_map(|ix| flight.node(ix).ticks().cloned()).collect(),
            byline: agent.as_ref().map(|agent| flight.settings.byline(agent)),
            agent,
            is_probe: flight.is_probe(ix),
            terms: Terms::of(flight, ix),
            ..Self::with(flight, Packet::new(flight, ix), flight.history(ix), tip)
        }
    }

    fn with(flight: &Flight, packet: Packet, history: &History, tip: Option<&CommitId>) -> Self {
        let (dag, own) = (&flight.route().plan.dag, leg_branch(&flight.stream, &packet.key()));
        let branches = flight.branch.as_ref().zip(tip).map(|(branch, tip)| Branches {
            flight: branch.name.clone(),
            tip: tip.clone(),
            earlier: history.earlier_work().cloned(),
            own,
        });
        Self {
            launch: history.launch,
            launch_hash: history.launch_hash,
            trial_room: flight
                .settings
                .check_room
                .map(|room| flight.settings.land_jobs.unwrap_or(room)),
            shares_network: flight.settings.land_jobs.is_some(),
            anchor: None,
            revises: history.brief.revises.clone(),
            merges: None,
            reopens: Vec::new(),
            deferrals: history.deferrals,
            losses: history.losses,
            strays: history.strays_of(history.attempt),
            folder: history.folder_key(&packet.node.id),
            agent: None,
            byline: None,
            workers: history.workers.clone(),
            share: history.share,
            is_probe: false,
            session: history.session.clone(),
            reviewer: flight.settings.reviewer.clone(),
            setup: dag.setup.clone(),
            workdir: dag.workdir.clone(),
            cache: dag.cache.clone(),
            setup_inputs: dag.setup_inputs.clone(),
            suffix: String::new(),
            plan: dag.plan.clone(),
            hook: None,
            terms: None,
            green: flight.checks.green.clone(),
            stall_secs: flight.settings.stall_secs,
            sandbox: flight.settings.sandbox.clone(),
            timeouts: flight.settings.timeouts,
            pool: flight.settings.pool_for(&packet.node),
            is_remote: false,
            branches,
            packet,
        }
    }

    /// The job of checking and landing a person's merge, when the flight's branch is at `tip`.
    pub fn for_sync(flight: &Flight, tip: &CommitId) -> Self {
        Self::for_no_node(flight, SYNC, tip)
    }

    /// The job of running the last check again on `tip`, in a new folder.
    pub fn for_final_check(flight: &Flight, tip: &CommitId) -> Self {
        let mut job = Self::for_no_node(flight, FINAL_CHECK, tip);
        let last = flight.checks.warm.as_ref().and_then(|node| flight.route().find(node));
        job.packet.node.check = last
            .and_then(|ix| flight.node(ix).check.clone())
            .filter(|_| job.packet.graph_check.is_none());
        job
    }

    /// The job of trying the graph's own commands on the commit `base`.
    pub fn for_preflight(flight: &Flight, base: &CommitId) -> Self {
        Self::for_no_node(flight, "preflight", base)
    }

    fn for_no_node(flight: &Flight, id: &str, tip: &CommitId) -> Self {
        let node = Node { id: id.into(), mutating: Some(true), ..Node::default() };
        let packet =
            Packet { protect: Vec::new(), ..Packet::about(flight, &node, &History::default()) };
        Self::with(flight, packet, &History::default(), Some(tip))
    }

    /// The job of making one trial of `commit`, for a pool. `name` is unique among this attempt's.
    pub fn for_trial(&self, commit: CommitId, name: &str) -> Self {
        let (mut job, suffix) = (self.clone(), format!(".check-{name}"));
        if let Some(branches) = &mut job.branches {
            (branches.tip, branches.earlier) = (commit, None);
            branches.own = branches.own.with_suffix(&suffix);
        }
        job.folder = job.folder.with_suffix(&suffix);
        Self { suffix, ..job }
    }

    /// What the job's files are named after.
    pub fn key(&self) -> AttemptKey {
        self.packet.key().with_suffix(&self.suffix)
    }

    /// The agent that does `task`.
    pub fn agent_for(&self, task: Task) -> Option<&Worker> {
        if task == Task::Review { self.reviewer.as_ref() } else { self.agent.as_ref() }
    }

    /// The graph's and the node's own commands, whose programs an agent may run.
    pub fn commands(&self) -> impl Iterator<Item = &str> {
        let Packet { node, graph_check, .. } = &self.packet;
        self.setup.iter().chain(&node.check).chain(graph_check).map(String::as_str)
    }

    /// The node's own check, and then the graph's. One that is both runs once, as the graph's.
    pub fn checks(&self) -> Vec<Check> {
        let Packet { node, graph_check, .. } = &self.packet;
        let own = node
            .check
            .iter()
            .filter(|own| Some(*own) != graph_check.as_ref())
            .map(|it| (it, false));
        let all = own.chain(graph_check.iter().map(|it| (it, true)));
        all.map(|(script, is_the_graphs)| Check { script: script.clone(), is_the_graphs }).collect()
    }

    /// Whether `branch` is one of those that keep this attempt's work.
    pub fn owns(&self, branch: &str) -> bool {
        let rest = self.branches.as_ref().and_then(|branches| branch.strip_prefix(&*branches.own));
        let is_stray =
            |rest: &str| rest.strip_prefix(".kept-").is_some_and(|it| it.parse::<u32>().is_ok());
        rest.is_some_and(|rest| rest.is_empty() || is_stray(rest))
    }

    /// A merge that leaves the plan's ticks as the tip has them.
    pub fn ticking(&self) -> Option<Ticking> {
        self.plan.clone().map(|file| Ticking { file, ..Ticking::default() })
    }

    /// The merge of `commit`, which is called `from`, into the tip, history and all.
    pub fn merge_of(&self, from: &str, commit: CommitId) -> MergeRequest {
        let (tip, onto) = self
            .branches
            .as_ref()
            .map(|it| (it.tip.clone(), it.flight.clone()))
            .unwrap_or_default();
        let (message, plan) = (
            Some(format!("Merge {from} into {onto}")),
            self.ticking().map(|it| Ticking { keeps_theirs: true, ..it }),
        );
        MergeRequest {
            tip,
            onto,
            branch: from.into(),
            work: Some(commit.clone()),
            parent: Some(commit),
            message,
            plan,
            ..MergeRequest::default()
        }
    }

    /// The merge that lands `delivery`. `None` if there is nothing to land.
    pub(super) fn landing_of(
        &self,
        Delivery { work, branch, start, .. }: &Delivery,
    ) -> Option<MergeRequest> {
        let (branches, parent) =
            (self.branches.as_ref()?, self.merges.as_ref().map(|it| it.1.clone()));
        let ticks = self.packet.node.ticks().map(|key| (key.clone(), true));
        let marks = ticks.chain(self.reopens.iter().map(|key| (key.clone(), false))).collect();
        Some(MergeRequest {
            message: Some(self.landing_message(work)),
            tip: branches.tip.clone(),
            onto: branches.flight.clone(),
            branch: branch.clone()?,
            start: start.clone().filter(|_| parent.is_none()),
            plan: self.ticking().map(|it| Ticking { marks, keeps_theirs: parent.is_some(), ..it }),
            parent,
            ..MergeRequest::default()
        })
    }

    /// The message of a commit that holds this attempt's work.
    pub(super) fn commit_message(
        &self,
        subject: Option<&str>,
        what_proved: Option<&str>,
    ) -> String {
        let Packet { flight, node, .. } = &self.packet;
        // A message reaches GitHub too, where a worker's "fixes #1" would close that issue.
        let line = |text: &str| text::unlinked(&text::clip(&text::one_line(text), 2000));
        let proved = what_proved
            .map(|proved| text::wrapped(&format!("Proved: {}", line(proved)), 72) + "\n\n");
        let subject = text::unlinked(
            &subject
                .map_or_else(|| text::clip_at_word(&node.title(), 72).into_owned(), String::from),
        );
        let proved = proved.unwrap_or_default();
        format!("{subject}\n\n{proved}Contrail-Flight: {flight}\n{}{}", agreement::NODE, node.id)
    }

    /// The message of the commit that lands it. Only that one names the event.
    fn landing_message(&self, work: &Work) -> String {
        let event = format!("{}{}@{}", agreement::EVENT, self.packet.stream, self.launch);
        let hash = format!("{}{}", agreement::HASH, self.launch_hash);
        let workers = self
            .workers
            .iter()
            .map(|it| format!("\nContrail-Worker: {}", text::one_line(&it.to_string())));
        let anchor = self.anchor.map(|head| format!("\n{}{head}", agreement::HEAD));
        format!(
            "{}\n{event}\n{hash}{}",
            self.commit_message(
                work.subject.as_deref().filter(|_| self.merges.is_none()),
                work.what_proved.as_deref()
            ),
            anchor.into_iter().chain(workers).collect::<String>()
        )
    }
}

impl Packet {
    pub fn key(&self) -> AttemptKey {
        attempt_key(&self.node.id, self.attempt)
    }
}

impl History {
    /// What the folders of the node's latest attempt are called.
    pub fn folder_key(&self, node: &Id) -> AttemptKey {
        attempt_key(node, self.line_began)
    }
}

/// What everything that belongs to one attempt is named after.
pub fn attempt_key(node: &Id, attempt: u32) -> AttemptKey {
    format!("{}.{attempt}", text::slug(node.as_str())).into()
}

/// A stream's name, made safe for a path and a ref: an imported one could be anything.
pub fn stream_name(stream: &StreamId) -> String {
    let is_safe = stream.name().chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_');
    if is_safe { stream.name().into() } else { text::slug(stream.name()) }
}

/// The branch that keeps the work of the attempt `key`.
pub fn leg_branch(stream: &StreamId, key: &str) -> BranchName {
    format!("leg/{}/{key}", stream_name(stream)).into()
}
