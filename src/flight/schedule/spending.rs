//! Caps on what agents spend, and each running leg's share of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::error::require;
use crate::base::text;
use crate::flight::graph::Ix;
use crate::flight::state::Flight;
use crate::flight::state::phase::{NodeStatus, Stage};
use crate::flight::state::settings::Settings;
use crate::worker::{Spend, Usage, Usd, Worker};

/// The most that may be spent. What is unset has no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Caps {
    pub tokens: Option<u64>,
    pub microusd: Option<Usd>,
}

impl Caps {
    /// What is left of them after `spent`.
    pub fn less(self, spent: Usage) -> Self {
        Self {
            tokens: self.tokens.map(|cap| cap.saturating_sub(spent.tokens)),
            microusd: self.microusd.map(|cap| Usd(cap.0.saturating_sub(spent.microusd.0))),
        }
    }

    pub fn is_used_up(self) -> bool {
        self.tokens == Some(0) || self.microusd == Some(Usd(0))
    }

    /// The usage that would use all of them up.
    pub fn in_full(self) -> Usage {
        Usage { tokens: self.tokens.unwrap_or(0), microusd: self.microusd.unwrap_or_default() }
    }

    fn shared_among(self, takers: u64) -> Self {
        Self {
            tokens: self.tokens.map(|cap| cap.div_ceil(takers)),
            microusd: self.microusd.map(|cap| Usd(cap.0.div_ceil(takers))),
        }
    }
}

impl Settings {
    /// Refuses caps that could never stop one of `workers`.
    pub fn check_caps<'a>(&self, mut workers: impl Iterator<Item = &'a Worker>) -> Result<()> {
        require!(!self.caps.is_used_up(), "a cap must be more than nothing"; "raise --max-usd or --max-tokens");
        let is_in_dollars_alone = self.caps.microusd.is_some() && self.caps.tokens.is_none();
        let silent = workers.find(|worker| is_in_dollars_alone && !worker.gives_cost());
        require!(
            silent.is_none(),
            "{} reports no cost, so a cap in dollars would never stop it", text::list(silent.map(|it| &it.program));
            "add --max-tokens"
        );
        Ok(())
    }
}

impl Flight {
    pub fn spend(&self) -> Spend {
        Spend(self.spent, self.unknown)
    }

    /// What is left under the caps, by the record. Running legs have spent more.
    pub fn left_to_spend(&self) -> Caps {
        self.caps.less(self.spent)
    }

    /// What is left, and is no running leg's share.
    pub fn unshared(&self) -> Caps {
        let left = self.left_to_spend();
        if left == Caps::default() {
            return left;
        }
        self.spenders().fold(left, |left, ix| left.less(self.history(ix).share.in_full()))
    }

    /// The share of an agent that is about to be set going. Shares never add up to more than is left.
    pub fn next_share(&self) -> Caps {
        if self.caps == Caps::default() {
            return Caps::default();
        }
        let (board, spenders) = (&self.board, self.spenders().count());
        // The legs that may want a share before this leg has ended, itself included.
        let idle = board.running().len() - spenders + board.count(NodeStatus::Parked);
        let takers =
            (idle + board.ready().len()).min(self.settings.slots(false).saturating_sub(spenders));
        self.unshared().shared_among(takers.max(1) as u64)
    }

    /// The nodes on which an agent is at work.
    fn spenders(&self) -> impl Iterator<Item = Ix> {
        let spends = |(ix, stage): &(Ix, &Stage)| match stage {
            Stage::Working | Stage::Stalled { .. } => self.node(*ix).needs_agent(),
            Stage::Delivered(_) => self.awaits_review(*ix),
            Stage::Claimed | Stage::Deferred { .. } => false,
        };
        self.stages().filter(spends).map(|(ix, _)| ix)
    }

    /// What is left of each budget and cap, in words.
    pub fn remaining(&self) -> Option<String> {
        let each = self.limits().into_iter().flat_map(|(name, limit)| {
            let Caps { tokens, microusd } = limit.less(self.spent);
            let amounts = microusd
                .map(|it| it.to_string())
                .into_iter()
                .chain(tokens.map(|it| text::count(it, "token")));
            amounts.map(move |amount| format!("{amount} of its {name}"))
        });
        each.reduce(|all, one| format!("{all} and {one}")).map(|all| all + " left")
    }

    fn limits(&self) -> [(&'static str, Caps); 2] {
        let (Caps { tokens, microusd }, times) =
            (self.settings.budget.limits(), u64::from(self.tranches));
        let tokens = tokens.map(|it| it.saturating_mul(times));
        let budget = Caps { tokens, microusd: microusd.map(|it| Usd(it.0.saturating_mul(times))) };
        [("budget", budget), ("cap", self.caps)]
    }

    /// Each budget and cap that has been passed, in words.
    pub fn overspending(&self) -> Option<String> {
        let mut passed = Vec::new();
        for (name, Caps { tokens, microusd }) in self.limits() {
            let tokens = tokens.filter(|limit| self.spent.tokens > *limit);
            let usd = microusd.filter(|limit| self.spent.microusd > *limit);
            let limits = tokens
                .map(|it| text::count(it, "token"))
                .into_iter()
                .chain(usd.map(|it| it.to_string()));
            passed.extend(limits.map(|limit| format!("its {name} of {limit}")));
        }
        (!passed.is_empty()).then(|| format!("past {}", passed.join(" and ")))
    }
}
