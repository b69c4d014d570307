//! `contrail.toml`: defaults from the workspace, over defaults from the journal's home.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use super::context::{seconds, variable};
use super::flight::FlightOptions;
use super::worker_options::{Profiles, WorkerOptions};
use crate::base::limits;
use crate::base::sandbox::Leeway;
use crate::flight::live::{Endpoints, Following};
use crate::system::files::{self, Access};
use crate::system::input;
use crate::worker::{Program, Worker};
use crate::{Error, Journal, Result};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub flight: FlightOptions,
    pub worker: WorkerOptions,
    workers: BTreeMap<String, WorkerOptions>,
    #[serde(skip)]
    pub profiles: Profiles,
    /// What `[flight]` says of the sandbox. That holds for drafts and episodes too.
    #[serde(skip)]
    pub leeway: Leeway,
    pub notify: Endpoints,
    follow: Follow,
    pub planner: WorkerOptions,
    pub executor: WorkerOptions,
    pub evaluator: WorkerOptions,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Follow {
    /// The bots whose comments on a pull request give an agent work.
    trust: Vec<String>,
}

impl Config {
    pub fn following(self) -> Result<Following> {
        let interval = seconds("CONTRAIL_FOLLOW_SECS")?.unwrap_or(Duration::from_secs(60));
        Ok(Following { trust: self.follow.trust, interval, endpoints: self.notify })
    }

    pub fn load(journal: &Journal, workspace: &Path) -> Result<Self> {
        let (near, far) = (Self::read(workspace)?, Self::read(journal.store.home())?);
        let (command, folder) = match (variable("CONTRAIL_NOTIFY_COMMAND"), near.notify.command) {
            (Some(command), _) => (Some(command), None),
            (None, Some(command)) => (Some(command), near.notify.folder),
            (None, None) => (far.notify.command, far.notify.folder),
        };
        let url = variable("CONTRAIL_NOTIFY_URL").or(near.notify.url).or(far.notify.url);
        let notify = Endpoints { command, url, folder, home: Some(journal.store.home().into()) };
        let mut profiles = far.profiles;
        profiles.retain(|name, _| !near.profiles.keys().any(|it| it.eq_ignore_ascii_case(name)));
        profiles.extend(near.profiles);
        Ok(Self {
            leeway: near.leeway.or(far.leeway),
            flight: near.flight.or(far.flight),
            worker: near.worker.or(far.worker).resolved(&profiles),
            notify,
            follow: Follow { trust: [near.follow.trust, far.follow.trust].concat() },
            planner: near.planner.or(far.planner).resolved(&profiles),
            executor: near.executor.or(far.executor).resolved(&profiles),
            evaluator: near.evaluator.or(far.evaluator).resolved(&profiles),
            workers: BTreeMap::new(),
            profiles,
        })
    }

    fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("contrail.toml");
        // A broken link is an error, or the budget that it led to would silently be gone.
        if path.symlink_metadata().is_err() {
            return Ok(Self::default());
        }
        let toml = input::read_text(&path, limits::REPORT_BYTES)?;
        let mut config: Self = toml::from_str(&toml).map_err(|cause: toml::de::Error| {
            // The line itself is not quoted: it may hold a webhook's URL.
            let line = toml
                .get(..cause.span().map_or(0, |span| span.start))
                .unwrap_or_default()
                .matches('\n')
                .count()
                + 1;
            Error::input(format!("{}: line {line}: {}", path.display(), cause.message())).hint(
                "the tables are [flight], [worker], [workers.NAME], [notify], [follow] and one for each role of an episode, in lower case",
            )
        })?;
        let Self { worker, planner, executor, evaluator, .. } = &mut config;
        [worker, planner, executor, evaluator].into_iter().for_each(|it| it.anchor(folder));
        config.flight.anchor(folder);
        config.leeway = config.flight.leeway(folder);
        config.notify.folder = Some(folder.to_owned());
        config.read_profiles(folder).map_err(|error| error.within(path.display()))?;
        Ok(config)
    }

    fn read_profiles(&mut self, folder: &Path) -> Result<()> {
        for (name, mut options) in std::mem::take(&mut self.workers) {
            let fault = |problem: &str, hint: &str| {
                Error::input(format!("[workers.{name:?}] {problem}")).hint(hint)
            };
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
            if !is_plain || !(1..=60).contains(&name.len()) || name.eq_ignore_ascii_case("none") {
                return Err(fault(
                    "cannot be a worker's name",
                    "use up to 60 letters, digits and dashes",
                ));
            }
            if self.profiles.keys().any(|other| other.eq_ignore_ascii_case(&name)) {
                return Err(fault(
                    "differs from another only in letter case",
                    "rename one of them",
                ));
            }
            options.anchor(folder);
            let agent =
                Some(Worker::of(&name)).filter(|it| !matches!(it.program, Program::Command(_)));
            let worker = options.over(agent).ok_or_else(|| {
                fault(
                    "does not say which program it is",
                    r#"add name = "claude", "codex" or a command"#,
                )
            })?;
            self.profiles.insert(name, worker);
        }
        Ok(())
    }
}

/// Makes `name` the worker of every workspace that names none. The file is outside any repository.
pub fn remember_worker(journal: &Journal, name: &str) -> Result<()> {
    let path = journal.store.home().join("contrail.toml");
    let text = path.exists().then(|| input::read_text(&path, limits::REPORT_BYTES)).transpose()?;
    let mut document: toml_edit::DocumentMut = text.unwrap_or_default().parse().map_err(|_| {
        Error::input(format!("{} is not valid TOML", path.display())).hint("correct it")
    })?;
    document.entry("worker").or_insert(toml_edit::table())["name"] = toml_edit::value(name);
    files::create_dir(journal.store.home(), Access::Private)?;
    files::replace(&path, document.to_string().as_bytes(), Access::Private)
}
