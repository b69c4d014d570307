//! The graph of milestones: its types, reading it from `dag.json`, checking it, and routes.

mod check;

mod menu;
mod read;
mod route;

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::check::{check, id_problem};
use crate::base::json::is_default;
use crate::base::text;
use crate::base::ticks::TaskKey;
use crate::{Error, Result};

pub use self::menu::menu;
pub use self::read::read;
pub use self::route::{Ix, Link, Plan, Route};

/// The id of a node or a path.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct Id(String);

impl Id {
    /// What an option leads to when it ends the flight.
    pub const ABANDON: &str = "ABANDON";

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Id {
    fn from(id: &str) -> Self {
        Self(id.to_owned())
    }
}

impl Borrow<str> for Id {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Every milestone, and the paths that lead through them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dag {
    /// The file of the plan that it was imported from, in which each landing ticks its tasks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    /// What every leg is told, such as the plan's goal and its conventions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// A shell command that prepares each new folder, such as `npm ci`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    /// Globs of ignored paths, such as `node_modules/`, that stay when a folder is used again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cache: Vec<String>,
    /// Globs of the files whose change makes `setup` run again. Without any, it runs every time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub setup_inputs: Vec<String>,
    /// A shell command that has to pass at every landing, after the node's own `check`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// The folder in which every command and agent runs, from the repository's root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workdir: Option<String>,
    /// Globs, as in `.gitignore`. A leg may add files that match, and may change none that is there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub protect: Vec<String>,
    /// Globs of further files that are tests. One that begins with `!` says that a file is code.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
    /// What a node has unless it says otherwise.
    #[serde(default, skip_serializing_if = "is_default")]
    pub defaults: Defaults,
    pub nodes: Vec<Node>,
    pub paths: Vec<Path>,
    /// Nodes that were considered and set aside. A reroute can bring one back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pruned: Vec<Sibling>,
}

/// Values for the keys that nodes leave out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Defaults {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_secs: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_changed_lines: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repair: Option<u32>,
}

/// A milestone: a gate if it has `gate`, and otherwise a leg.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Node {
    pub id: Id,
    pub description: String,
    /// The ids of the tasks that it covers, in the plan that it was imported from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub source: Vec<String>,
    /// The plan's tasks that this node does, as later nights know them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<Task>,
    /// Further boxes of the plan that its landing ticks, such as its criteria.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_ticks: Vec<TaskKey>,
    /// The issue on GitHub that it is a part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closes: Option<u64>,
    /// The riskiest assumption that this milestone tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hypothesis: Option<String>,
    /// The minimum viable test. It is a ceiling on the work, not a floor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mvt: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub done_condition: Option<String>,
    /// Whether the leg's changes land on the flight's branch. The default is true without `run`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mutating: Option<bool>,
    /// A shell command that does the work. Without it, the flight's agent worker does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// The done condition as a shell command, which the engine runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// How long each of the node's commands may run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_secs: Option<u64>,
    /// A leg that changes more lines than this counts as an overrun.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_changed_lines: Option<u64>,
    /// How many further attempts it may have by itself. This outranks `--repair`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repair: Option<u32>,
    /// Globs of the protected files and the tests that it may change, with no doubt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub may_change: Vec<String>,
    /// `false` lets it land without the flight's reviewer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<bool>,
    /// The profile or the agent that does it, in place of the flight's worker.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker: Option<String>,
    /// `false` lets its `run` command run as the person, as a deploy has to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<bool>,
    /// In a flight with a pool: the queue that takes this leg, or `local` to keep it here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<Box<Gate>>,
}

/// One task of a plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub key: TaskKey,
    /// The start of the digest of its text.
    pub text: String,
}

impl Task {
    /// How `text` is wrapped and indented does not count.
    pub fn new(key: TaskKey, text: &str) -> Self {
        let digest = crate::Digest::of(text::one_line(text).as_bytes()).to_string();
        Self { key, text: text::first(&digest, 16).into() }
    }
}

/// A fork in a path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gate {
    pub reversibility: Reversibility,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub what_youll_know: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision_criteria: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inviolate_touched: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub artifact: Option<Artifact>,
    pub options: Vec<Choice>,
}

/// Who decides a gate: its worker if it is cheap, and a person if it is expensive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reversibility {
    Cheap,
    Expensive,
}

/// The page of evidence that a person looks at before deciding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Artifact {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub brief: Option<String>,
    /// A shell command that prints the page's HTML.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
}

/// One of a gate's options.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    pub label: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// A node's id, or `ABANDON`.
    pub leads_to: Id,
}

/// One way through the nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Path {
    pub id: Id,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archetype: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thesis: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leans_on: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trades_away: Option<String>,
    /// Nodes that are on the path although no edge names them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<Id>,
    /// Each edge makes its second node wait for its first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edges: Vec<Edge>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Edge(pub Id, pub Id);

/// A node that could take another's place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sibling {
    pub id: Id,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sibling_of: Option<Id>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Dag {
    /// `node`, with the graph's defaults for what it leaves out. A gate takes only the timeout.
    pub fn filled(&self, node: &Node) -> Node {
        let (defaults, is_leg) = (self.defaults, node.gate.is_none());
        Node {
            timeout_secs: node.timeout_secs.or(defaults.timeout_secs),
            max_changed_lines: (node.max_changed_lines)
                .or(defaults.max_changed_lines.filter(|_| is_leg)),
            repair: node.repair.or(defaults.repair.filter(|_| is_leg)),
            ..node.clone()
        }
    }

    /// This graph with `other`'s check. Unless it has a `setup`, it takes that and the cache too.
    pub fn checked_as(&self, other: &Self) -> Self {
        let mut graph = Self { check: other.check.clone(), ..self.clone() };
        if self.setup.is_none() {
            graph.setup.clone_from(&other.setup);
        }
        if self.cache.is_empty() && graph.setup == other.setup {
            (graph.cache, graph.setup_inputs) = (other.cache.clone(), other.setup_inputs.clone());
        }
        graph
    }

    pub fn path(&self, id: &str) -> Result<&Path> {
        self.paths.iter().find(|path| path.id.0 == id).ok_or_else(|| {
            Error::not_found(format!("the graph has no path {id:?}")).hint(format!(
                "its paths are {}",
                text::quoted_list(self.paths.iter().map(|path| &path.id))
            ))
        })
    }

    /// Each node's position in `nodes`; the first, if an id is repeated.
    fn positions(&self) -> BTreeMap<&str, usize> {
        self.nodes.iter().enumerate().rev().map(|(at, node)| (node.id.as_str(), at)).collect()
    }
}

impl Node {
    /// The first paragraph of its description.
    pub fn title(&self) -> String {
        text::headline(&self.description)
    }

    /// The marks that its landing sets in the plan.
    pub fn ticks(&self) -> impl Iterator<Item = &TaskKey> {
        self.tasks.iter().map(|task| &task.key).chain(&self.also_ticks)
    }

    pub fn is_mutating(&self) -> bool {
        self.gate.is_none() && self.mutating.unwrap_or(self.run.is_none())
    }

    pub fn is_expensive(&self) -> bool {
        self.gate.as_ref().is_some_and(|gate| gate.reversibility == Reversibility::Expensive)
    }

    /// Whether only an agent can do this node's work.
    pub fn needs_agent(&self) -> bool {
        self.run.is_none() && !self.is_expensive()
    }

    /// Whether a flight that has a reviewer has it read this node's work.
    pub fn is_reviewed(&self) -> bool {
        self.is_mutating() && self.run.is_none() && self.review != Some(false)
    }

    /// `leg`, `cheap gate` or `expensive gate`.
    pub fn sort(&self) -> &'static str {
        match &self.gate {
            None => "leg",
            Some(_) if self.is_expensive() => "expensive gate",
            Some(_) => "cheap gate",
        }
    }

    /// A gate's options; none for a leg.
    pub fn options(&self) -> &[Choice] {
        self.gate.as_ref().map_or(&[], |gate| &gate.options)
    }

    pub fn option(&self, label: &str) -> Option<&Choice> {
        self.options().iter().find(|option| option.label == label)
    }
}

impl Choice {
    pub fn abandons(&self) -> bool {
        self.leads_to.0 == Id::ABANDON
    }
}
