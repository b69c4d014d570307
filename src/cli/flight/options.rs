//! The flags that say how a flight is flown. `contrail.toml` takes the same names.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::base::sandbox::Leeway;
use crate::cli::config::Config;
use crate::cli::sandbox_options::{SandboxOptions, anchored};
use crate::cli::worker_options::{WorkerOptions, anchor};
use crate::flight::Flight;
use crate::flight::graph::Route;
use crate::flight::live::pool;
use crate::flight::schedule::spending::Caps;
use crate::flight::state::settings::{Budget, Notify, Pool, Settings};
use crate::worker::{Usd, Worker};
use crate::{Error, ErrorKind, Result, Timestamp, plan};

#[derive(Clone, Default, clap::Args)]
pub struct Options {
    #[command(flatten)]
    worker: WorkerOptions,
    #[command(flatten)]
    flight: FlightOptions,
    #[command(flatten)]
    sandbox: SandboxOptions,
    #[command(flatten)]
    pool: PoolOptions,
}

/// An amount, or the word `none`.
#[derive(Clone, Copy, Deserialize)]
#[serde(untagged, expecting = "a number, or \"none\"")]
enum Limit<T> {
    Amount(T),
    None(Nothing),
}

#[derive(Clone, Copy, Deserialize)]
enum Nothing {
    #[serde(rename = "none")]
    Word,
}

impl<T> Limit<T> {
    fn amount(self) -> Option<T> {
        if let Self::Amount(amount) = self { Some(amount) } else { None }
    }
}

impl<T: std::str::FromStr> std::str::FromStr for Limit<T> {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.eq_ignore_ascii_case("none") {
            true => Ok(Self::None(Nothing::Word)),
            false => text.parse().map(Self::Amount).map_err(|_| "give a number, or none"),
        }
    }
}

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Other machines")]
struct PoolOptions {
    /// Send legs to the workers of this Temporal server, as HOST:PORT; `none` brings them back
    #[arg(long, value_name = "ADDRESS")]
    temporal: Option<String>,
    /// The task queue, for legs that name none of their own
    #[arg(long)]
    queue: Option<String>,
    /// A git remote that this machine and the workers can all push to
    #[arg(long, value_name = "URL")]
    remote: Option<String>,
    /// How long a worker may send no heartbeat before its leg starts again [default: 60]
    #[arg(long, value_name = "SECS")]
    lost_after_secs: Option<u64>,
    /// Run the checks of each landing on the workers too [default: false]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    remote_checks: Option<bool>,
}

impl PoolOptions {
    fn over(self, present: Option<&Pool>) -> Result<Option<Pool>> {
        let Self { temporal, queue, remote, lost_after_secs, remote_checks } = self;
        let is_named = [&temporal, &queue, &remote].iter().any(|it| it.is_some())
            || lost_after_secs.is_some()
            || remote_checks.is_some();
        if temporal.as_deref() == Some("none") || !is_named {
            return Ok(present.cloned().filter(|_| !is_named));
        }
        pool::check_built()?;
        // The workers are elsewhere, so a folder goes by its whole path.
        let remote = remote
            .map(|it| Path::new(&it).canonicalize().map_or(it, |path| path.display().to_string()));
        let needed = |given: Option<String>, kept: fn(&Pool) -> &String| {
            given.or(present.map(kept).cloned()).ok_or_else(|| {
                Error::input("a pool needs --temporal, --queue and --remote").hint("give all three")
            })
        };
        Ok(Some(Pool {
            address: needed(temporal, |pool| &pool.address)?,
            queue: needed(queue, |pool| &pool.queue)?,
            remote: needed(remote, |pool| &pool.remote)?,
            lost_after_secs: lost_after_secs
                .or(present.map(|pool| pool.lost_after_secs))
                .unwrap_or(60),
            checks: remote_checks.unwrap_or(present.is_some_and(|pool| pool.checks)),
        }))
    }
}

#[derive(Clone, Default, clap::Args, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "More settings")]
pub struct FlightOptions {
    /// How many nodes may run at once [default: 4; for an outside conductor, any number]
    #[arg(short, long, value_name = "N", help_heading = None)]
    jobs: Option<u32>,
    /// How many delivered legs may be checked at once, each on top of those ahead of it [default: as many as fit, if the check needs no network; else 1]
    #[arg(long, value_name = "N")]
    land_jobs: Option<u32>,
    /// The most waves that the flight may take [default: 500]
    #[arg(long, value_name = "N")]
    max_waves: Option<u32>,
    /// Let each leg with no `run` mend a red check, a conflict or a refusal, up to N times [default: 0]
    #[arg(long, value_name = "N", help_heading = None)]
    repair: Option<u32>,
    /// A worker that has to approve each agent's work before it lands; `none` takes it away
    #[arg(long, value_name = "WORKER", help_heading = None)]
    reviewer: Option<String>,
    /// A worker that takes over when another has no quota, no service or no login; may be repeated
    #[arg(long, value_name = "WORKER", help_heading = "Worker")]
    fallback: Vec<String>,
    /// A worker that makes each leg's last repair; `none` takes it away
    #[arg(long, value_name = "WORKER", help_heading = "Worker")]
    escalate: Option<String>,
    /// Flag a leg that prints nothing and changes no file for this long [default: 3600]
    #[arg(long, value_name = "SECS")]
    stall_secs: Option<u64>,
    /// Pause before the flight's agents have used this many tokens in all
    #[arg(long, value_name = "N", help_heading = "Spending")]
    budget_tokens: Option<u64>,
    /// Pause before the flight's agents have cost this many US dollars in all
    #[arg(long, value_name = "DOLLARS", help_heading = "Spending")]
    budget_usd: Option<f64>,
    /// Stop the running legs, and pause, when the flight's agents have used this many tokens [default: 20 million a leg, if a worker names no cost]
    #[arg(long, value_name = "N", help_heading = "Spending")]
    max_tokens: Option<Limit<u64>>,
    /// Stop the running legs, and pause, when the flight's agents have cost this many US dollars; `none` lifts the cap [default: 10 a leg]
    #[arg(long, value_name = "DOLLARS", help_heading = None)]
    max_usd: Option<Limit<f64>>,
    /// Pause at this time of day, such as 07:00, or after this long, such as 90m. Running legs keep their files and sessions
    #[arg(long, value_name = "TIME", help_heading = None)]
    until: Option<String>,
    /// Start nothing once less than this percentage of the subscription's week is left; for Claude Code
    #[arg(long, value_name = "PERCENT", help_heading = "Spending")]
    keep_quota: Option<u8>,
    /// How much of a budget is kept for the legs that are already running [default: 10]
    #[arg(long, value_name = "PERCENT", help_heading = "Spending")]
    reserve_percent: Option<u8>,
    /// For a new flight: consent to spend the budget a second time, without pausing
    #[arg(long, help_heading = "Spending")]
    second_tranche: bool,
    /// How to tell you of a parked gate, a failed or stalled leg, or the end of a run [default: none]
    #[arg(long, value_name = "POLICY", ignore_case = true, help_heading = None)]
    notify: Option<Notify>,
    /// Confine a graph of `run` commands alone too. A flight with an agent is confined anyway
    #[arg(
        long,
        num_args = 0,
        default_missing_value = "true",
        conflicts_with = "no_sandbox",
        help_heading = "Sandbox"
    )]
    sandbox: Option<bool>,
    /// The sandbox's keys in `contrail.toml`. Its flags are shared with other commands.
    #[arg(skip)]
    no_sandbox: bool,
    #[arg(skip)]
    allow_write: Vec<PathBuf>,
    #[arg(skip)]
    allow_read: Vec<PathBuf>,
    #[arg(skip)]
    pass_env: Vec<String>,
    /// The recipe's keys in `contrail.toml`, which go into the graph that is made from a plan.
    #[arg(skip)]
    setup: Option<String>,
    #[arg(skip)]
    check: Option<String>,
    #[arg(skip)]
    cache: Vec<String>,
    #[arg(skip)]
    setup_inputs: Vec<String>,
    #[arg(skip)]
    protect: Vec<String>,
    /// Only `run` has this flag, so it declares it itself.
    #[arg(skip)]
    pub no_preflight: bool,
}

impl FlightOptions {
    pub fn anchor(&mut self, folder: &Path) {
        let names = self.reviewer.iter_mut().chain(&mut self.fallback).chain(&mut self.escalate);
        names.for_each(|name| anchor(name, folder));
    }

    /// What these options say of the sandbox. Their paths begin at `folder`.
    pub fn leeway(&self, folder: &Path) -> Leeway {
        let Self { sandbox, no_sandbox, allow_write, allow_read, pass_env, .. } = self.clone();
        let is_confined = if no_sandbox { Some(false) } else { sandbox };
        anchored(Leeway { is_confined, allow_write, allow_read, pass_env }, folder)
    }

    /// `given`, with these options for what it leaves out.
    pub fn under(&self, given: plan::Options) -> plan::Options {
        let Self { setup, check, cache, setup_inputs, protect, .. } = self.clone();
        plan::Options {
            setup: given.setup.or(setup),
            check: given.check.or(check),
            cache: or(given.cache, cache),
            setup_inputs: or(given.setup_inputs, setup_inputs),
            protect: or(given.protect, protect),
            ..given
        }
    }

    pub fn or(self, defaults: Self) -> Self {
        Self {
            setup: self.setup.or(defaults.setup),
            check: self.check.or(defaults.check),
            cache: or(self.cache, defaults.cache),
            setup_inputs: or(self.setup_inputs, defaults.setup_inputs),
            protect: or(self.protect, defaults.protect),
            until: self.until.or(defaults.until),
            keep_quota: self.keep_quota.or(defaults.keep_quota),
            jobs: self.jobs.or(defaults.jobs),
            land_jobs: self.land_jobs.or(defaults.land_jobs),
            max_waves: self.max_waves.or(defaults.max_waves),
            repair: self.repair.or(defaults.repair),
            reviewer: self.reviewer.or(defaults.reviewer),
            fallback: or(self.fallback, defaults.fallback),
            escalate: self.escalate.or(defaults.escalate),
            max_tokens: self.max_tokens.or(defaults.max_tokens),
            max_usd: self.max_usd.or(defaults.max_usd),
            stall_secs: self.stall_secs.or(defaults.stall_secs),
            budget_tokens: self.budget_tokens.or(defaults.budget_tokens),
            budget_usd: self.budget_usd.or(defaults.budget_usd),
            reserve_percent: self.reserve_percent.or(defaults.reserve_percent),
            second_tranche: self.second_tranche || defaults.second_tranche,
            notify: self.notify.or(defaults.notify),
            no_preflight: self.no_preflight || defaults.no_preflight,
            ..Self::default()
        }
    }
}

fn or(given: Vec<String>, defaults: Vec<String>) -> Vec<String> {
    if given.is_empty() { defaults } else { given }
}

impl Options {
    /// These options, with a night's defaults where neither they nor `contrail.toml` say.
    pub fn for_a_night(mut self, config: &Config) -> Self {
        self.flight.repair =
            self.flight.repair.or(config.flight.repair).or(Some(plan::Night::REPAIRS));
        self
    }

    /// These options, with the limits that `contrail.toml` sets on every night.
    pub fn for_another_night(mut self, config: &Config) -> Self {
        self.flight.until = self.flight.until.or(config.flight.until.clone());
        self
    }

    pub fn with_worker(self, worker: Worker) -> Self {
        Self { worker: self.worker.or(worker.into()), ..self }
    }

    /// The settings of a new flight: the flags, over `contrail.toml`, over the defaults.
    pub fn for_arming(self, route: &Route, config: &Config) -> Result<Settings> {
        let (leeway, Self { flight, worker, pool, sandbox }) =
            (self.leeway().or(config.leeway.clone()), self.anchored());
        let flight = flight.or(config.flight.clone());
        let options = Self {
            flight,
            worker: worker.resolved(&config.profiles).or(config.worker.clone()),
            pool,
            sandbox,
        };
        let defaults = Settings { profiles: config.profiles.clone(), ..Settings::default() };
        defaults.for_first_agent(route, |present| options.clone().over(present, &leeway, config))
    }

    /// A flight keeps its settings until flags change them.
    pub fn for_resuming(&self, flight: &Flight, config: &Config) -> Result<Settings> {
        flight
            .settings_after(|present| self.clone().anchored().over(present, &self.leeway(), config))
    }

    fn leeway(&self) -> Leeway {
        self.sandbox.leeway().or(Leeway { is_confined: self.flight.sandbox, ..Leeway::default() })
    }

    fn over(self, present: &Settings, leeway: &Leeway, config: &Config) -> Result<Settings> {
        let Self { flight, worker, pool, .. } = self;
        let lifts_cap = matches!(flight.max_usd, Some(Limit::None(_)))
            || matches!(flight.max_tokens, Some(Limit::None(_)));
        // Lifting one cap lifts the other, unless that is given.
        let caps = if lifts_cap { Caps::default() } else { present.caps };
        let (max_usd, max_tokens) =
            (flight.max_usd.and_then(Limit::amount), flight.max_tokens.and_then(Limit::amount));
        for (name, usd) in [("budget", flight.budget_usd), ("cap", max_usd)] {
            if usd.is_some_and(|usd| !usd.is_finite() || usd < 0.0) {
                return Err(Error::input(format!("the {name} is not an amount of dollars"))
                    .hint("give a number such as 25 or 7.50"));
            }
        }
        let mut profiles = config.profiles.clone();
        profiles.extend(present.profiles.clone());
        let named = |name| WorkerOptions::worker_named(name, &profiles);
        let sandbox = leeway.over(present.sandbox.clone());
        let settings = Settings {
            check_room: present
                .check_room
                .filter(|_| sandbox.as_ref().is_some_and(|it| it.checks_offline)),
            sandbox,
            timeouts: present.timeouts,
            proof: present.proof,
            until: flight
                .until
                .map(|it| Timestamp::parse_ahead(&it, Timestamp::now()))
                .transpose()?
                .or(present.until),
            keep_quota: flight.keep_quota.unwrap_or(present.keep_quota),
            cap_per_leg: if lifts_cap { Caps::default() } else { present.cap_per_leg },
            jobs: flight.jobs.or(present.jobs),
            land_jobs: flight.land_jobs.or(present.land_jobs),
            max_waves: flight.max_waves.unwrap_or(present.max_waves),
            stall_secs: flight.stall_secs.unwrap_or(present.stall_secs),
            worker: worker.resolved(&profiles).over(present.worker.clone()),
            budget: Budget {
                tokens: flight.budget_tokens.or(present.budget.tokens),
                microusd: flight.budget_usd.map(Usd::from_dollars).or(present.budget.microusd),
                reserve_percent: flight.reserve_percent.unwrap_or(present.budget.reserve_percent),
                second_tranche: flight.second_tranche || present.budget.second_tranche,
            },
            notify: flight.notify.unwrap_or(present.notify),
            repair: flight.repair.unwrap_or(present.repair),
            reviewer: flight.reviewer.map_or(present.reviewer.clone(), named),
            profiles: present.profiles.clone(),
            fallbacks: match flight.fallback.is_empty() {
                true => present.fallbacks.clone(),
                false => flight.fallback.into_iter().filter_map(named).collect(),
            },
            escalate: flight.escalate.map_or(present.escalate.clone(), named),
            caps: Caps {
                tokens: max_tokens.or(caps.tokens),
                microusd: max_usd.map(Usd::from_dollars).or(caps.microusd),
            },
            pool: pool.over(present.pool.as_ref())?,
        };
        settings.check().map_err(|error| error.with_kind(ErrorKind::Input)).map(|()| settings)
    }

    fn anchored(mut self) -> Self {
        let here = std::env::current_dir().unwrap_or_else(|_| Path::new(".").into());
        self.worker.anchor(&here);
        self.flight.anchor(&here);
        self
    }
}
