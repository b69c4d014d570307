//! A flight's state, and what follows from it.

pub mod agreement;
pub mod board;
pub mod bounds;
pub mod errands;
pub mod history;
pub mod kept;
pub mod phase;
pub mod proof;
pub mod settings;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::path::PathBuf;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use self::board::Board;
use self::history::{AttemptRecord, History};
use self::phase::{Delivery, NodeStatus, Phase, Stage};
use self::proof::Checks;
use self::settings::Settings;
use super::event::{Branch, Decision, Divergence, Errand, FlightEvent, Origin, Pause, Work};
use super::follow::Pull;
use super::graph::{Dag, Id, Ix, Node, Route};
use super::schedule::spending::Caps;
use super::schedule::workers::Downtime;
use super::{admit, render};
use crate::base::json::is_default;
use crate::base::time::Span;
use crate::base::{limits, text};
use crate::git::facts::CommitId;
use crate::journal::{Machine, Place, Projection, Stamp};
use crate::worker::{Byline, Unknown, Usage, Week};
use crate::{Digest, Result, StreamId, Timestamp};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flight {
    pub name: Id,
    pub stream: StreamId,
    pub version: u64,
    pub workspace: PathBuf,
    pub armed_at: Timestamp,
    pub updated_at: Timestamp,
    pub forked_from: Option<Origin>,
    pub conducted: bool,
    pub settings: Settings,
    /// The caps that hold, whether they were given or are the default.
    pub caps: Caps,
    pub branch: Option<Branch>,
    /// The latest commit that a leg or a sync landed.
    pub landed: Option<CommitId>,
    /// Why the branch does not agree with the journal, while it does not.
    pub diverged: Option<Divergence>,
    /// The dropped legs whose landings have to stay reverted, or gone from the branch.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub off_branch: BTreeSet<Id>,
    pub checks: Checks,
    /// Whether the graph's check is the repository's own, which stays through an amendment that names none.
    pub found_check: bool,
    pub board: Board,
    /// The legs that were added to the person's graph, oldest first.
    pub errands: Vec<(Id, Errand)>,
    pub pull: Pull,
    pub histories: BTreeMap<Id, History>,
    /// The legs whose failure is the latest thing to have happened to them, and may be repaired.
    pub repairs_due: BTreeSet<Id>,
    pub checkpoints: Vec<Checkpoint>,
    pub cold: Vec<ColdQuestion>,
    /// The latest few things that happened, in words. The journal has all of them.
    pub log: VecDeque<Line>,
    pub spent: Usage,
    pub unknown: Unknown,
    pub downtimes: Vec<Downtime>,
    /// What an agent last said of the subscription's week.
    pub week: Option<Week>,
    /// How many times the present budget may be spent, and whether consent to a second is used up.
    pub tranches: u8,
    pub consent_used: bool,
    pub overruns: usize,
    pub max_wave_width: usize,
    /// The most legs that have waited to land at one time.
    pub longest_queue: usize,
    pub paused: Option<Pause>,
    pub ended: Option<Ending>,
}

/// What the flight learned at one node.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub node: Id,
    pub attempt: u32,
    pub wave: u32,
    /// How long the attempt ran. For a gate that parked, that leaves out the wait for a person.
    pub took: Span,
    pub learned: Learned,
    /// What the attempts that led to it spent, in all and one by one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "is_default")]
    pub records: Vec<AttemptRecord>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub workers: Vec<Byline>,
    /// What a person had told it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubts_accepted_by: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "most nodes are legs")]
pub enum Learned {
    Leg {
        #[serde(default, skip_serializing_if = "is_default")]
        work: Work,
        #[serde(default, skip_serializing_if = "is_default")]
        overrun: bool,
        evidence: Evidence,
        #[serde(default, skip_serializing_if = "is_default")]
        commit: Option<CommitId>,
        /// The version and the hash of the event that the commit's trailers name.
        launch: u64,
        launch_hash: Digest,
    },
    /// `person` is who answered; nobody, if the gate's worker decided.
    Gate { decision: Decision, person: Option<String> },
}

/// What stands behind a leg's being done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// The engine ran its `check`.
    Check,
    /// The engine ran the graph's `check`, and it has none of its own.
    GraphCheck,
    /// The leg's `run` command exited 0.
    Exit,
    /// An agent or a conductor said so, and nothing confirmed it.
    Claim,
    /// A person accepted it.
    Person,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ColdQuestion {
    pub node: Id,
    pub question: String,
    pub at: Timestamp,
    /// Where a person has said that it belongs. Until then it is open.
    pub folds_into: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    pub version: u64,
    pub at: Timestamp,
    pub node: Option<Id>,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// An answer chose ABANDON.
    AtGate(Id),
    ByPerson {
        reason: Option<String>,
    },
    /// A newer flight has its folder. One that had landed by then stays `complete`.
    Superseded {
        by: StreamId,
        complete: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    /// Something is running or could start. Whether a driver is at it is no part of the history.
    Flying,
    Complete,
    NeedsInput,
    Blocked,
    Paused,
    Abandoned,
    Error,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    pub total: usize,
    pub done: usize,
    pub pruned: usize,
    pub waves: u32,
    pub overruns: usize,
    pub max_wave_width: usize,
    pub cold_questions: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub name: Id,
    pub status: Status,
    pub stats: Stats,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_followed: bool,
}

impl Flight {
    pub fn route(&self) -> &Route {
        &self.board.route
    }

    pub fn node(&self, ix: Ix) -> &Node {
        self.route().node(ix)
    }

    pub fn history(&self, ix: Ix) -> &History {
        static UNTRIED: LazyLock<History> = LazyLock::new(History::default);
        self.histories.get(self.route().id(ix)).unwrap_or(&UNTRIED)
    }

    pub fn checkpoint(&self, ix: Ix) -> Option<&Checkpoint> {
        self.checkpoints
            .get(self.history(ix).checkpoint?)
            .filter(|_| self.board[ix].status() == NodeStatus::Done)
    }

    /// The running attempts, and how far each has got.
    pub fn stages(&self) -> impl Iterator<Item = (Ix, &Stage)> {
        self.board.running().filter_map(|ix| match &self.board[ix] {
            Phase::Running(stage) => Some((ix, stage)),
            _ => None,
        })
    }

    /// The work that a running attempt has delivered.
    pub fn delivery(&self, ix: Ix) -> Option<&Delivery> {
        match &self.board[ix] {
            Phase::Running(Stage::Delivered(delivery)) => Some(delivery),
            Phase::Running(Stage::Deferred { delivery, .. }) => delivery.as_deref(),
            _ => None,
        }
    }

    /// Whether what the leg has delivered may not land before the reviewer has approved it.
    pub fn awaits_review(&self, ix: Ix) -> bool {
        self.settings.reviewer.is_some() && self.delivery(ix).is_some_and(|it| it.needs_review)
    }

    /// Whether the leg has been done, even if changes to it have been asked for since.
    pub fn has_landed(&self, ix: Ix) -> bool {
        self.history(ix).checkpoint.is_some() && self.board[ix].status() != NodeStatus::Pruned
    }

    /// The newest commit that a node has landed.
    pub fn last_landing(&self, node: &Id) -> Option<&CommitId> {
        self.landings_of(self.route().find(node)?).last().map(|(.., commit)| commit)
    }

    pub fn status(&self) -> Status {
        let board = &self.board;
        let can_start = board.first_ready().map(|ix| board.wave_for(ix) <= self.settings.max_waves);
        let can_fly =
            board.running().len() > 0 || can_start == Some(true) || self.owes_final_check();
        if matches!(self.ended, Some(Ending::Superseded { complete: true, .. })) {
            Status::Complete
        } else if self.ended.is_some() {
            Status::Abandoned
        } else if self.diverged.is_some() {
            Status::Blocked
        } else if can_fly && self.paused.is_some() {
            Status::Paused
        } else if can_fly {
            Status::Flying
        } else if can_start == Some(false) {
            Status::Error
        } else if board.count(NodeStatus::Failed) > 0 {
            Status::Blocked
        } else if board.count(NodeStatus::Parked) > 0 || !self.checks.doubted.is_empty() {
            Status::NeedsInput
        } else {
            Status::Complete
        }
    }

    pub fn stats(&self) -> Stats {
        Stats {
            total: self.route().len(),
            done: self.board.count(NodeStatus::Done),
            pruned: self.board.count(NodeStatus::Pruned),
            waves: self.board.closed_waves(),
            overruns: self.overruns,
            max_wave_width: self.max_wave_width,
            cold_questions: self.cold.len(),
        }
    }

    /// A person's `graph`, with the legs that were added to this flight, and the check that was found for it.
    pub fn as_flown(&self, graph: &Dag) -> Dag {
        self.with_errands(match self.found_check && graph.check.is_none() {
            true => graph.checked_as(&self.route().plan.dag),
            false => graph.clone(),
        })
    }

    /// What the flight is about, in a line: its thesis, or else what its first legs are called.
    pub fn title(&self) -> String {
        let route = self.route();
        let titles = || {
            Vec::from_iter(route.top_down().into_iter().take(5).map(|ix| route.node(ix).title()))
                .join("; ")
        };
        route.plan.path().thesis.as_deref().map_or_else(titles, text::headline)
    }

    pub fn is_out_of_budget(&self) -> bool {
        self.settings.budget.is_tripped(self.spent, self.tranches)
    }

    /// Whether the flight's name, folder and branch are still its own, and not a newer flight's.
    pub fn has_its_name(&self) -> bool {
        !matches!(self.ended, Some(Ending::Superseded { .. }))
    }

    /// The commit that the flight's branch has reached.
    pub fn tip(&self) -> Option<&CommitId> {
        self.landed.as_ref().or(self.branch.as_ref().map(|branch| &branch.base))
    }

    /// The gates whose pick led to a node that another gate has pruned, each with that node.
    pub fn undone_picks(&self) -> impl Iterator<Item = (Ix, Ix)> {
        self.route().nodes().filter_map(|gate| {
            let Phase::Done { pick: Some(pick) } = &self.board[gate] else { return None };
            let target = self.route().target(self.node(gate).option(pick)?)?;
            (self.board[target].status() == NodeStatus::Pruned).then_some((gate, target))
        })
    }

    /// The folder of the flight called `name`, relative to its workspace.
    pub fn folder(name: &Id) -> PathBuf {
        [".ai", "flight", name.as_str()].iter().collect()
    }

    /// Where a gate's page is, relative to the flight's folder.
    pub fn artifact_file(node: &Id) -> String {
        format!("artifacts/{}.html", text::slug(node.as_str()))
    }

    /// Where the changes of a leg that is not mutating are kept, relative to the flight's folder.
    pub fn patch_file(node: &Id) -> String {
        format!("artifacts/{}.patch", text::slug(node.as_str()))
    }

    /// A command about this flight, ready to paste: `contrail flight VERB NAME [NODE]`.
    pub fn command(&self, verb: &str, node: Option<&Id>) -> String {
        let node = node.map(|node| format!(" {}", text::shell_word(node))).unwrap_or_default();
        format!("contrail flight {verb} {}{node}", text::shell_word(&self.name))
    }
}

impl Machine for Flight {
    const KIND: &'static str = "flight";
    const PROJECTION: u32 = 7;
    type Event = FlightEvent;
    type Summary = Summary;

    fn format_of(event: &FlightEvent) -> u32 {
        event.format()
    }

    fn admit(flight: Option<&Self>, event: &FlightEvent, stamp: &Stamp<'_>) -> Result<()> {
        admit::admit(flight, event, stamp)
    }

    fn begin(event: FlightEvent, stamp: &Stamp<'_>) -> Option<Self> {
        let FlightEvent::FlightArmed(arming) = event else { return None };
        Self::armed(*arming, stamp)
    }

    fn apply(&mut self, event: FlightEvent, stamp: &Stamp<'_>) {
        self.fold(event, stamp);
    }

    fn summary(&self) -> Summary {
        Summary {
            name: self.name.clone(),
            status: self.status(),
            stats: self.stats(),
            is_followed: self.pull.is_followed,
        }
    }

    fn view(&self) -> impl Serialize {
        render::StateFile::of(self)
    }

    fn changes(&self) -> Vec<String> {
        self.log.iter().filter(|line| line.version == self.version).map(Line::to_string).collect()
    }

    fn is_settled(&self) -> bool {
        let is_over = matches!(self.status(), Status::Complete | Status::Abandoned);
        let has_caveat = |it: &Checkpoint| matches!(&it.learned, Learned::Leg { work, .. } if !work.needed_ignored.is_empty());
        self.place().is_none()
            || is_over
                && !self.pull.is_watched()
                && !self.checkpoints.iter().any(has_caveat)
                && self.cold.iter().all(|cold| cold.folds_into.is_some())
    }

    fn place(&self) -> Option<Place> {
        self.has_its_name()
            .then(|| Place { workspace: self.workspace.clone(), folder: Self::folder(&self.name) })
    }

    fn render(&self) -> Vec<Projection> {
        render::files(self)
    }

    fn data_limit(event_type: &str) -> usize {
        match event_type {
            "flight_armed" | "graph_amended" => limits::GRAPH_BYTES,
            _ => limits::DATA_BYTES,
        }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.node {
            Some(node) => write!(f, "{node}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Flying => "FLYING",
            Self::Complete => "COMPLETE",
            Self::NeedsInput => "NEEDS_INPUT",
            Self::Blocked => "BLOCKED",
            Self::Paused => "PAUSED",
            Self::Abandoned => "ABANDONED",
            Self::Error => "ERROR",
        })
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Check => "confirmed by its check",
            Self::GraphCheck => "confirmed by the graph's check",
            Self::Exit => "its command exited 0",
            Self::Claim => "claimed, with no check",
            Self::Person => "accepted by a person",
        })
    }
}
