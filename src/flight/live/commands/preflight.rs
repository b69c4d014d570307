//! Tries what a flight depends on while a person is still there. It records nothing.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use super::steer::GLANCE;
use crate::base::text;
use crate::base::time::Span;
use crate::base::toolchain::Count;
use crate::flight::attempt::{
    Action, Cache, Excerpt, GitAction, Job, Observation, Place, Script, Seal,
};
use crate::flight::event::{Arming, Green};
use crate::flight::graph::{Dag, Id, Route};
use crate::flight::live::Flights;
use crate::flight::live::driver::cleanup::Leftovers;
use crate::flight::live::flight_dir::FlightDir;
use crate::flight::live::runner::{AttemptRunner, RunContext};
use crate::flight::rehearse::dry_run::DryRun;
use crate::flight::state::bounds::Timeouts;
use crate::flight::state::settings::Settings;
use crate::git::Repository;
use crate::git::facts::CommitId;
use crate::system::confine::Backend;
use crate::system::files;
use crate::system::load::Load;
use crate::system::secrets::is_dotenv;
use crate::worker::Ending;
use crate::{Error, ErrorKind, Result};

/// Told in a few words what is about to be tried, since a check can take long.
pub type Announce = fn(&str);

/// What a preflight that passed has found.
#[derive(Debug, Default, Serialize)]
pub struct Preflight {
    /// The workers that are installed and, as far as they say, new enough and logged in.
    pub workers: Vec<String>,
    /// What enforces the sandbox, if there is one.
    pub backend: Option<Backend>,
    /// The commit that was tried. `None` if the legs run in the workspace, and get no folder.
    pub commit: Option<CommitId>,
    pub commands: Vec<Tried>,
    /// The ignored files that each folder gets.
    pub included: Vec<String>,
    /// Ignored files that a leg is likely to need, and will not get.
    pub unlisted: Vec<String>,
}

/// The graph's `setup` or its `check`.
#[derive(Debug, Serialize)]
pub struct Tried {
    pub name: &'static str,
    pub took_ms: Span,
    /// Whether the command passed with only a loopback of its own.
    pub is_offline: bool,
    /// The runner's count, if the check's output has one.
    pub tests: Option<Count>,
    /// How many such checks, each with its `setup`, fit on this machine at once, if several do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub side_by_side: Option<u32>,
}

impl Preflight {
    pub fn green(&self) -> Option<Green> {
        let check = self.commands.iter().find(|it| it.name == "check")?;
        Some(Green { commit: self.commit.clone()?, tests: check.tests })
    }

    /// Fits a new flight's sandbox, timeouts and landing queue to what was found.
    pub fn tune(&self, settings: &mut Settings) {
        for Tried { name, took_ms, is_offline, side_by_side, .. } in &self.commands {
            settings.check_room = *side_by_side;
            if let Some(timeouts) = &mut settings.timeouts {
                let secs = if *name == "setup" {
                    &mut timeouts.setup_secs
                } else {
                    &mut timeouts.check_secs
                };
                *secs = Timeouts::for_measured(*took_ms);
            }
            settings.sandbox.iter_mut().for_each(|it| it.checks_offline |= is_offline);
        }
    }
}

impl Flights<'_> {
    /// Asks each worker whether it is ready, and runs the graph's `setup` and `check` in a folder
    /// such as a leg gets. What would stop the flight is a refusal.
    pub fn preflight(
        &self,
        graph: Arc<Dag>,
        path: Id,
        settings: Settings,
        finds_check: bool,
        announce: Announce,
    ) -> Result<(Preflight, Route)> {
        let (draft, route) = self.draft(Route::of(&graph, &path)?, settings, false, finds_check)?;
        let tried = self.complete(draft, &route).and_then(|it| self.try_out(&it, &route, announce));
        Ok((tried.map_err(as_refusal)?, route))
    }

    pub fn try_out(&self, arming: &Arming, route: &Route, announce: Announce) -> Result<Preflight> {
        let backend = arming.settings.sandbox.as_ref().map(|_| Backend::here()).transpose()?;
        let mut found = Preflight { backend, ..Preflight::default() };
        for worker in arming.settings.workers_here(route) {
            let name = worker.program.to_string();
            worker.check_ready(&self.workspace).map_err(as_refusal)?;
            found.workers.extend(Some(name).filter(|name| !found.workers.contains(name)));
        }
        let Some(branch) = &arming.branch else { return Ok(found) };
        found.commit = Some(branch.base.clone());

        let repository = Repository::at(&self.workspace);
        let included = repository.included().map_err(as_refusal)?;
        let is_wanted = |file: &PathBuf| is_dotenv(file) || file.ends_with("CLAUDE.local.md");
        let unlisted = repository.ignored()?.into_iter().filter(is_wanted);
        let unlisted =
            unlisted.filter(|file| !included.contains(file) && self.workspace.join(file).is_file());
        found.unlisted = unlisted.map(|file| file.display().to_string()).collect();
        found.included = included.iter().map(|file| file.display().to_string()).collect();
        if !found.unlisted.is_empty() {
            tracing::warn!(
                "no leg will get {}; list what they need in .worktreeinclude",
                text::list(&found.unlisted)
            );
        }
        found.commands = self.try_commands(arming, &branch.base, announce).map_err(|error| {
match arming.graph.check.as_ref().filter(|_| arming.found_check) {
Some(check) => error.hint(format!("`{check}` was taken for the repository's test command; name another with `night --check` or as the graph's \"check\", or add --no-check")),
None => error,
}
})?;
        Ok(found)
    }

    fn try_commands(
        &self,
        arming: &Arming,
        commit: &CommitId,
        announce: Announce,
    ) -> Result<Vec<Tried>> {
        let dir = FlightDir::for_preflight(
            self.journal.store.home(),
            &self.workspace,
            arming.path.as_str(),
        );
        let _lock = dir.lock_driver(GLANCE)?.ok_or_else(|| {
            Error::busy("a preflight of this path is running already").hint("wait for it to end")
        })?;
        let repository = Repository::at(&self.workspace);
        let context = Arc::new(RunContext::new(dir, &self.workspace, Some(repository.clone())));
        let mut flight = DryRun::new(&arming.graph, &arming.path)?.flight;
        (flight.branch, flight.settings) =
            (arming.branch.clone(), Settings { timeouts: None, ..arming.settings.clone() });
        let runner =
            AttemptRunner::new(&context, Job::for_preflight(&flight, commit), Arc::default());
        let trying = async {
            let tried = runner.try_commands(&arming.graph, commit, announce).await;
            runner.end_service(Place::Work).await;
            tried
        };
        let tried = runner.until_signal(trying).flatten();
        runner.forget_steps();
        let folder = runner.job.folder.clone();
        context.remove(&repository, &Leftovers { folder, ..Leftovers::default() });
        tried
    }
}

impl Settings {
    /// Refuses unless each worker on this machine is installed, new enough and logged in.
    pub fn check_ready(&self, route: &Route, workspace: &Path) -> Result<()> {
        self.workers_here(route)
            .try_for_each(|worker| worker.check_ready(workspace).map_err(as_refusal))
    }
}

impl AttemptRunner {
    async fn try_commands(
        &self,
        graph: &Dag,
        commit: &CommitId,
        announce: Announce,
    ) -> Result<Vec<Tried>> {
        let log = self.context.dir.log(&self.key);
        // A preflight that was killed may have left its check running.
        self.try_action(Action::Inspect).await?;
        files::remove_if_present(&log)?;
        let mut tried = Vec::new();
        // A check that is red with only a loopback of its own may need the network, and gets a new folder to show that.
        let has_network_of_its_own = self.job.sandbox.as_ref().is_some_and(|it| it.guards_secrets)
            && Backend::here()?.has_private_network();
        for is_offline in [true, false].into_iter().filter(|it| has_network_of_its_own || !it) {
            tried.clear();
            let mut load = Load::default();
            self.make_folder(commit).await?;
            let check = graph.check.clone().map(|text| Script::Check { text, is_offline });
            for script in graph.setup.clone().map(Script::Setup).into_iter().chain(check) {
                let (name, began) = (script.name(), Instant::now());
                let is_offline = is_offline && name == "check";
                announce(&format!(
                    "running the graph's {name} in a new folder{}",
                    if is_offline { ", with no network" } else { "" }
                ));
                let ended = load
                    .measure(self.try_action(Action::Run { script, place: Place::Work }))
                    .await?;
                let took_ms = Span(began.elapsed().as_millis().try_into().unwrap_or_default());
                match (ended, self.try_action(Action::Seal(Some(Excerpt::FirstError(name)))).await?)
                {
                    (Observation::Ended(Ending::SUCCESS), _) => {
                        let tests = if name == "check" {
                            self.count(Place::Work).await?.count()
                        } else {
                            None
                        };
                        let side_by_side = load.room_here().filter(|_| is_offline);
                        tried.push(Tried { name, took_ms, is_offline, tests, side_by_side })
                    }
                    (Observation::Ended(Ending::Exited(_) | Ending::TimedOut(_)), _)
                        if is_offline => {}
                    (Observation::Ended(ending), Observation::Sealed(seal)) => {
                        return Err(red(name, ending, &seal, &log));
                    }
                    _ => return Err(Error::failed(format!("the graph's {name} could not be run"))),
                }
            }
            if graph.check.is_none() || tried.last().is_some_and(|it| it.name == "check") {
                break;
            }
        }
        Ok(tried)
    }

    async fn make_folder(&self, commit: &CommitId) -> Result<()> {
        let cache = Cache { is_wanted: false, candidate: None };
        let make =
            GitAction::MakeFolder { place: Place::Work, commit: commit.clone(), tree: None, cache };
        match self.try_action(make.into()).await? {
            Observation::Ended(ending) => {
                Err(Error::refused(format!("making a leg's folder {ending}"))
                    .hint("look for a git filter or a disk that does not answer"))
            }
            _ => Ok(()),
        }
    }

    async fn try_action(&self, action: Action) -> Result<Observation> {
        let limit_secs = action.limit_secs(&self.job);
        match self.perform(action, limit_secs).await {
            Ok(seen) => Ok(seen),
            Err(failure) => Err(Error::refused(self.masked(failure).await.message)
                .hint("a leg would meet the same; mend it, and try again")),
        }
    }
}

/// What a person should know before a flight starts on this machine: each topic, with its line.
pub fn safeguards(settings: &Settings, route: &Route) -> Vec<(&'static str, String)> {
    let backend = settings.sandbox.as_ref().and_then(|_| Backend::here().ok());
    let mut lines = settings.safeguards(route, backend.map(|it| it.to_string()).as_deref());
    lines.extend(settings.until.map(|until| ("until", until.local().format("%A %H:%M"))));
    lines.extend(backend.and_then(|it| Some(("missing", format!("{it}: {}", it.lacks()?)))));
    lines
}

fn red(
    name: &str,
    ending: Ending,
    Seal { excerpt: output, denials, .. }: &Seal,
    log: &Path,
) -> Error {
    if ending == Ending::Stopped {
        return Error::failed("the preflight was interrupted").hint("nothing was started");
    }
    let output: String = output.lines().map(|line| format!("\n  {line}")).collect();
    let colon = if output.is_empty() { "" } else { ":" };
    let error = Error::refused(format!(
        "the graph's {name} {ending}, before any leg had run{colon}{output}"
    ));
    denials.iter().fold(error, |error, denial| error.hint(denial.to_string()))
        .hint(format!("all of its output is in {}", log.display()))
        .hint("a leg's folder has only what is committed, and the ignored files that .worktreeinclude lists")
        .hint("if a leg is meant to mend this, add --no-preflight to `flight run`")
}

/// An input that is wrong is, here, the very thing that was looked for.
fn as_refusal(error: Error) -> Error {
    if error.kind() == ErrorKind::Input { error.with_kind(ErrorKind::Refused) } else { error }
}
