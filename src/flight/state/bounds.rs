//! What a flight with an agent is held to when nobody has said otherwise.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Flight;
use super::settings::Settings;
use crate::Result;
use crate::base::error::require;
use crate::base::sandbox::Sandbox;
use crate::base::text;
use crate::base::time::Span;
use crate::flight::graph::Route;
use crate::flight::schedule::spending::Caps;
use crate::worker::{Usd, Worker};

const CAP_PER_LEG: Caps = Caps { tokens: Some(20_000_000), microusd: Some(Usd(10_000_000)) };
const LEAST_COMMAND_SECS: u64 = 15 * 60;

/// How long each kind of command may run, where its node has no `timeout_secs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Timeouts {
    pub setup_secs: u64,
    pub check_secs: u64,
    pub agent_secs: u64,
}

impl Timeouts {
    const STANDARD: Self = Self {
        setup_secs: LEAST_COMMAND_SECS,
        check_secs: LEAST_COMMAND_SECS,
        agent_secs: 3 * 3600,
    };

    /// The bound on a command that preflight has seen take so long.
    pub fn for_measured(took: Span) -> u64 {
        (took.0 / 100).max(LEAST_COMMAND_SECS)
    }
}

impl Settings {
    /// These settings, with the sandbox and the bounds that a flight gets once an agent works on it.
    pub fn guarded(self) -> Self {
        Self {
            sandbox: self.sandbox.or_else(|| Some(Sandbox::standard())),
            timeouts: Some(Timeouts::STANDARD),
            cap_per_leg: CAP_PER_LEG,
            proof: true,
            ..self
        }
    }

    /// What `change` makes of these, for a flight of `route` that has had no agent. If it gets one, it is guarded first.
    pub fn for_first_agent(
        &self,
        route: &Route,
        change: impl Fn(&Self) -> Result<Self>,
    ) -> Result<Self> {
        // An outside conductor's legs are proved too, though no agent runs here.
        let proof = self.proof || route.agent_nodes().any(|node| node.is_mutating());
        let changed = Self { proof, ..change(self)? };
        if changed.agents_on(route).is_empty() {
            Ok(changed)
        } else {
            change(&self.clone().guarded())
        }
    }

    /// Every worker that may fly on `route`, each once. A graph of commands alone has none.
    pub fn agents_on(&self, route: &Route) -> Vec<Worker> {
        let mut agents = Vec::new();
        let own = route.agent_nodes().filter_map(|node| self.worker_for(node));
        let mut add = |agent: Worker| agents.extend((!agents.contains(&agent)).then_some(agent));
        let has_own = own.map(&mut add).count() > 0;
        self.helpers().filter(|_| has_own).for_each(|(_, agent)| add(agent.clone()));
        agents
    }

    /// The caps that were given, or else the default ones for `route`. Those are never below a budget.
    pub fn caps_on(&self, route: &Route) -> Caps {
        if self.caps != Caps::default() || self.cap_per_leg == Caps::default() {
            return self.caps;
        }
        let (agents, legs) = (self.agents_on(route), route.agent_nodes().count() as u64);
        let tranches = 1 + u64::from(self.budget.second_tranche);
        let total = |each: u64, budget: Option<u64>| {
            each.saturating_mul(legs).max(budget.unwrap_or(0).saturating_mul(tranches))
        };
        let (Caps { tokens, microusd }, budget) = (self.cap_per_leg, self.budget);
        Caps {
            tokens: tokens
                .filter(|_| !agents.iter().all(Worker::always_gives_cost))
                .map(|it| total(it, budget.tokens)),
            microusd: microusd
                .filter(|_| agents.iter().any(Worker::gives_cost))
                .map(|it| Usd(total(it.0, budget.microusd.map(|it| it.0)))),
        }
    }

    /// Refuses a limit in dollars alone that one of the route's workers would never reach.
    /// Stored events are not judged by this, since formats 1 and 2 allowed such limits.
    pub fn check_limits_bind(&self, route: &Route) -> Result<()> {
        let agents = self.agents_on(route);
        let mute = agents.iter().find(|it| self.keep_quota > 0 && !it.tells_quota());
        require!(mute.is_none(), "{} does not say how much quota is left, so --keep-quota would never stop it", mute.map(|it| it.byline().name).unwrap_or_default(); "use --max-usd or --max-tokens, or --worker claude");
        let Some(silent) = agents.iter().find(|it| !it.promises_cost()) else { return Ok(()) };
        for (flag, Caps { tokens, microusd }) in
            [("max", self.caps), ("budget", self.budget.limits())]
        {
            require!(
                microusd.is_none() || tokens.is_some(),
                "{} may name no cost, so --{flag}-usd alone would never stop it", silent.byline().name;
                "add --{flag}-tokens"
            );
        }
        Ok(())
    }
}

impl Flight {
    /// What `change` makes of its settings.
    pub fn settings_after(
        &self,
        change: impl Fn(&Settings) -> Result<Settings>,
    ) -> Result<Settings> {
        match self.settings.agents_on(self.route()).is_empty() {
            true => {
                let changed = self.settings.for_first_agent(self.route(), change)?;
                let is_guarded = changed.timeouts.is_some();
                Ok(Settings { proof: self.settings.proof || is_guarded, ..changed })
            }
            false => change(&self.settings),
        }
    }

    /// Whether an agent works on it with no sandbox.
    pub fn is_unconfined(&self) -> bool {
        self.settings.sandbox.is_none() && !self.settings.agents_on(self.route()).is_empty()
    }
}

impl Settings {
    /// What a person should know before a flight of `route` starts: each topic, with its line.
    /// `backend` is what enforces the sandbox.
    pub fn safeguards(&self, route: &Route, backend: Option<&str>) -> Vec<(&'static str, String)> {
        let (mut lines, caps) = (Vec::new(), self.caps_on(route));
        let has_agent = !self.agents_on(route).is_empty();
        match &self.sandbox {
            Some(sandbox) => {
                let by = backend.map(|it| format!(" ({it})")).unwrap_or_default();
                let mut parts = vec![format!("commands write only their own folder{by}")];
                parts.extend(
                    sandbox
                        .guards_secrets
                        .then(|| "they see no credentials and push nothing".into()),
                );
                parts.extend(sandbox.checks_offline.then(|| "the check has no network".into()));
                lines.push(("confined", [parts, sandbox.exceptions()].concat().join("; ")));
                let free =
                    route.nodes().map(|ix| route.node(ix)).filter(|it| it.sandbox == Some(false));
                let free = Vec::from_iter(free.map(|node| {
                    format!(
                        "{}: {}",
                        node.id,
                        text::one_line(node.run.as_deref().unwrap_or_default())
                    )
                }));
                lines.extend(free.into_iter().map(|command| ("runs as you", command)));
            }
            None => lines
                .extend(has_agent.then(|| ("not confined", "every command runs as you".into()))),
        }
        let unchecked = Vec::from_iter(route.unchecked_legs().map(|node| &node.id));
        if !unchecked.is_empty() {
            let line = format!(
                "there is only their agent's word for {}; give the graph a \"check\"",
                text::list(unchecked)
            );
            lines.insert(0, ("no check", line));
        }
        if has_agent {
            let amounts = caps
                .microusd
                .map(|it| it.to_string())
                .into_iter()
                .chain(caps.tokens.map(|it| text::count(it, "token")));
            lines.push((
                "cap",
                amounts.reduce(|usd, tokens| format!("{usd} or {tokens}")).unwrap_or("none".into()),
            ));
        }
        lines.extend((self.keep_quota > 0).then(|| {
            (
                "quota",
                format!("nothing starts once less than {}% of the week is left", self.keep_quota),
            )
        }));
        lines
    }
}
