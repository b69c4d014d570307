//! How a flight is flown, as opposed to where it goes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bounds::Timeouts;
use crate::base::error::require;
use crate::base::json::is_default;
use crate::base::sandbox::Sandbox;
use crate::base::{limits, text};
use crate::flight::graph::{Dag, Node};
use crate::flight::schedule::spending::Caps;
use crate::worker::{Usage, Usd, Worker};
use crate::{Result, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// How many nodes may run at once. Unset, it is 4 for the driver and any number for a conductor.
    pub jobs: Option<u32>,
    pub max_waves: u32,
    /// How long a leg may print nothing and change no file before it counts as stalled.
    pub stall_secs: u64,
    /// The agent that does the nodes with no `run`.
    pub worker: Option<Worker>,
    pub budget: Budget,
    pub notify: Notify,
    /// Where legs run, if not on the driver's machine. Only the driver looks at it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<Pool>,
    /// What workers, `setup` and checks may do. Without one, they run as the person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
    /// How many further attempts each leg with no `run` may have by itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repair: u32,
    /// Who reads each agent's work before it lands.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reviewer: Option<Worker>,
    /// How many runs of the graph's check fit on the machine at once. It is set only for a check that has a network of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub check_room: Option<u32>,
    /// How many delivered legs may be checked at once. Unset, it is `check_room`, or 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub land_jobs: Option<u32>,
    /// The workers that a node may name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub profiles: BTreeMap<String, Worker>,
    /// Who takes over, in this order, from a worker that has no quota, no service or no login.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fallbacks: Vec<Worker>,
    /// Who makes each leg's last repair.
    #[serde(default, skip_serializing_if = "is_default")]
    pub escalate: Option<Worker>,
    /// What the flight's agents may never spend more than.
    #[serde(default, skip_serializing_if = "is_default")]
    pub caps: Caps,
    /// Without `caps`: the cap for each node that an agent does, which is added up for the flight.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cap_per_leg: Caps,
    /// The default timeouts. Without them, each command has a day.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeouts: Option<Timeouts>,
    /// Whether each leg that a worker lands is judged by the tests as they were, and by its new ones.
    #[serde(default, skip_serializing_if = "is_default")]
    pub proof: bool,
    /// When the flight pauses, with its agents' files and sessions kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub until: Option<Timestamp>,
    /// Nothing new starts once less than this percentage of the subscription's week is left.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_quota: u8,
}

/// Machines that take legs from a Temporal queue, and the git remote that they share with the driver.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pool {
    pub address: String,
    pub queue: String,
    pub remote: String,
    /// How long a worker may send no heartbeat before it counts as lost.
    pub lost_after_secs: u64,
    /// Whether the checks of a landing run there too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checks: bool,
}

impl Pool {
    /// What a node gives as its queue to stay on the driver's machine.
    const LOCAL: &str = "local";

    fn check(&self) -> Result<()> {
        for value in [&self.address, &self.queue, &self.remote] {
            require!(
                !value.trim().is_empty() && !value.starts_with('-') && !value.contains(text::is_control),
                "the address, the queue or the remote is blank, begins with a dash, or is not one line"; "correct it"
            );
            // Over HTTP a token often stands where the user's name would.
            let (scheme, rest) = value.split_once("://").unwrap_or_default();
            let user = rest.split('/').next().and_then(|host| Some(host.rsplit_once('@')?.0));
            require!(
                user.is_none_or(|user| scheme.contains("ssh") && !user.contains(':')),
                "the address or the remote holds a login, which would be recorded and sent to the queue";
                "leave it out, and give each machine a credential helper or an SSH key"
            );
        }
        require!(self.remote.starts_with('/') || self.remote.contains(':'), "the remote is not a URL"; "give one that the workers can reach too");
        require!((3..=86_400).contains(&self.lost_after_secs), "a worker must have from 3 seconds to a day"; "change --lost-after-secs");
        Ok(())
    }
}

impl Default for Settings {
    fn default() -> Self {
        let budget =
            Budget { tokens: None, microusd: None, reserve_percent: 10, second_tranche: false };
        Self {
            jobs: None,
            max_waves: 500,
            stall_secs: 3600,
            worker: None,
            budget,
            notify: Notify::None,
            pool: None,
            sandbox: None,
            repair: 0,
            reviewer: None,
            land_jobs: None,
            check_room: None,
            profiles: BTreeMap::new(),
            fallbacks: Vec::new(),
            escalate: None,
            caps: Caps::default(),
            cap_per_leg: Caps::default(),
            timeouts: None,
            proof: false,
            until: None,
            keep_quota: 0,
        }
    }
}

impl Settings {
    /// The most nodes that may run at once, if the next is `claimed` by a conductor or not.
    pub fn slots(&self, claimed: bool) -> usize {
        self.jobs.map_or(if claimed { usize::MAX } else { 4 }, |jobs| jobs as usize)
    }

    /// The pool that a node is sent to, with the node's own queue. A gate always stays.
    pub fn pool_for(&self, node: &Node) -> Option<Pool> {
        let pool = self.pool.clone().filter(|_| node.gate.is_none())?;
        let queue = node.queue.clone().unwrap_or(pool.queue);
        (!queue.eq_ignore_ascii_case(Pool::LOCAL)).then_some(Pool { queue, ..pool })
    }

    /// How often a node may be repaired. A command that has failed is run again only on its own word.
    pub fn repairs_for(&self, dag: &Dag, node: &Node) -> u32 {
        let default = if node.run.is_none() { self.repair } else { 0 };
        if node.gate.is_some() { 0 } else { node.repair.or(dag.defaults.repair).unwrap_or(default) }
    }

    pub fn check(&self) -> Result<()> {
        let most = limits::REPAIRS;
        require!(self.repair <= most, "repair must be from 0 to {most}"; "change --repair");
        for (name, worker) in &self.profiles {
            worker.check().map_err(|error| error.within(format_args!("[workers.{name}]")))?;
        }
        for (role, worker) in self.helpers() {
            worker.check().map_err(|error| error.within(role))?;
        }
        self.pool.iter().try_for_each(Pool::check)?;
        self.sandbox.iter().try_for_each(Sandbox::check)?;
        let most = limits::JOBS;
        require!(self.jobs.is_none_or(|jobs| (1..=most).contains(&jobs)), "jobs must be from 1 to {most}"; "change --jobs");
        require!(self.land_jobs.is_none_or(|jobs| (1..=most).contains(&jobs)), "land_jobs must be from 1 to {most}"; "change --land-jobs");
        require!(self.max_waves > 0 && self.stall_secs > 0, "max_waves and stall_secs must be at least 1"; "raise them");
        require!(self.budget.reserve_percent < 100, "the reserve must be less than 100 percent"; "lower --reserve-percent");
        require!(self.keep_quota < 100, "the quota to keep must be less than 100 percent"; "lower --keep-quota");
        let gives_cost = self.worker.as_ref().is_none_or(Worker::gives_cost);
        require!(
            gives_cost || self.budget.microusd.is_none() || self.budget.tokens.is_some(),
            "codex reports no cost, so a budget in dollars would never pause it";
            "add --budget-tokens"
        );
        self.check_caps(self.worker.iter().chain(self.helpers().map(|(_, worker)| worker)))?;
        self.worker.as_ref().map_or(Ok(()), Worker::check)
    }
}

/// What a flight's agents may spend in all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub tokens: Option<u64>,
    pub microusd: Option<Usd>,
    /// Nothing new starts once only this much is left, since running legs go on spending.
    pub reserve_percent: u8,
    /// Consent, given at arming, to spend the same again, once.
    pub second_tranche: bool,
}

impl Budget {
    pub fn limits(&self) -> Caps {
        Caps { tokens: self.tokens, microusd: self.microusd }
    }

    /// Whether `spent` has eaten into the reserve of the last of `tranches`.
    pub fn is_tripped(&self, spent: Usage, tranches: u8) -> bool {
        let usable_percent =
            (u128::from(tranches) * 100).saturating_sub(self.reserve_percent.into());
        let trips = |limit: Option<u64>, spent: u64| {
            limit.is_some_and(|limit| u128::from(spent) * 100 >= u128::from(limit) * usable_percent)
        };
        trips(self.tokens, spent.tokens) || trips(self.microusd.map(|usd| usd.0), spent.microusd.0)
    }
}

/// How a person is told that a flight needs them.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Notify {
    /// Speak, through the system's program
    Vsay,
    /// Run the configured command, or post to the configured URL
    Push,
    /// Speak and push
    Both,
    /// Stay silent
    None,
}

impl Notify {
    pub fn pushes(self) -> bool {
        matches!(self, Self::Push | Self::Both)
    }

    pub fn speaks(self) -> bool {
        matches!(self, Self::Vsay | Self::Both)
    }
}
