//! How a flight is flown, as opposed to where it goes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::worker::{Program, Usage, Usd, Worker};
use crate::{Result, limits};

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
        }
    }
}

impl Settings {
    /// The most nodes that may run at once, if the next is `claimed` by a conductor or not.
    pub fn slots(&self, claimed: bool) -> usize {
        self.jobs.map_or(if claimed { usize::MAX } else { 4 }, |jobs| jobs as usize)
    }

    pub fn check(&self) -> Result<()> {
        let most = limits::JOBS;
        require!(self.jobs.is_none_or(|jobs| (1..=most).contains(&jobs)), "jobs must be from 1 to {most}"; "change --jobs");
        require!(self.max_waves > 0 && self.stall_secs > 0, "max_waves and stall_secs must be at least 1"; "raise them");
        require!(self.budget.reserve_percent < 100, "the reserve must be less than 100 percent"; "lower --reserve-percent");
        let is_codex = self.worker.as_ref().is_some_and(|worker| worker.program == Program::Codex);
        require!(
            !is_codex || self.budget.microusd.is_none() || self.budget.tokens.is_some(),
            "codex reports no cost, so a budget in dollars would never pause it";
            "add --budget-tokens"
        );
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
