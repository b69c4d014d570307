//! Arming: from a graph and a path to a flight in the journal.

use std::fs::File;
use std::sync::Arc;

use super::recipe::with_own_check;
use crate::base::error::require;
use crate::base::globs::Globs;
use crate::base::json::to_json;
use crate::base::text;
use crate::flight::event::{Arming, Branch, FlightEvent, Rehearsed};
use crate::flight::graph::{Dag, Id, Route};
use crate::flight::live::{Announce, Flights, Handle, Listed};
use crate::flight::rehearse::Rehearsal;
use crate::flight::state::settings::Settings;
use crate::flight::{Flight, Status, render};
use crate::git::facts::{BranchName, CommitId};
use crate::git::{Repository, secrets_of};
use crate::journal::{Author, Data, Editor, OpenStream};
use crate::system::files::{self, Access};
use crate::worker::Worker;
use crate::{Error, Result, Role};

/// What a person asks to fly.
pub struct ArmRequest {
    pub graph: Arc<Dag>,
    pub path: Id,
    pub settings: Settings,
    /// Start a new flight even if this path has one.
    pub new: bool,
    pub conducted: bool,
    /// The commit to start from, if not `HEAD`.
    pub base: Option<CommitId>,
    /// Whether a graph that names no check gets the repository's own.
    pub finds_check: bool,
    /// With this, a new flight whose graph has a `check` has to pass a preflight first.
    pub preflight: Option<Announce>,
}

pub enum Armed<'a> {
    New(Handle<'a>),
    /// The path already has a flight of this very graph.
    Existing(Handle<'a>),
    /// The rehearsal needed this many waves, which is more than allowed. Nothing was recorded.
    TooManyWaves(u32),
}

impl<'a> Flights<'a> {
    pub fn arm(&self, request: ArmRequest) -> Result<Armed<'a>> {
        let ArmRequest { graph, path, settings, new, conducted, base, finds_check, preflight } =
            request;
        let route = Route::of(&graph, &path)?;
        if self.workspace.to_str().is_none() {
            return Err(
                Error::input("the workspace's path is not valid UTF-8").hint("rename the folder")
            );
        }
        let mut turn = self.arming_turn()?;
        let mut old = match self.newest(path.as_str())? {
            Some(old) if !new => return same_route(old, &graph, &path).map(Armed::Existing),
            old => old,
        };
        let rehearsal = Rehearsal::of(&graph, &path)?.record();
        if rehearsal.waves > settings.max_waves {
            return Ok(Armed::TooManyWaves(rehearsal.waves));
        }
        let (draft, route) = self.draft(route, settings, conducted, finds_check)?;
        let mut arming = self.complete(Arming { rehearsal, ..draft }, &route)?;
        arming.branch.iter_mut().zip(base).for_each(|(branch, base)| branch.base = base);
        if old.is_some() {
            require!(self.journal.actor.role() == Role::Person, "only a person may replace a flight"; "leave that to a person");
        }
        if let Some(announce) = preflight.filter(|_| arming.graph.check.is_some() && !conducted) {
            // A preflight may take long, and other flights must not wait to be armed.
            drop(turn);
            let found = self.try_out(&arming, &route, announce)?;
            found.tune(&mut arming.settings);
            arming.green = found.green();
            turn = self.arming_turn()?;
            old = match self.newest(path.as_str())? {
                Some(old) if !new => return same_route(old, &graph, &path).map(Armed::Existing),
                old => old,
            };
        }
        let armed = self.create(arming, old, new, |_| Ok(())).map(Armed::New);
        drop(turn);
        armed
    }

    /// The arming of a route before anything has been checked, and the route as it will be flown.
    pub fn draft(
        &self,
        mut route: Route,
        settings: Settings,
        conducted: bool,
        finds_check: bool,
    ) -> Result<(Arming, Route)> {
        let path = route.plan.path().id.clone();
        let mutates = route.nodes().any(|ix| route.node(ix).is_mutating());
        // A conductor with no repository looks after its own files.
        let uses_git = (mutates || settings.pool.is_some())
            && (!conducted || self.workspace.join(".git").exists());
        let lacks_check = finds_check && uses_git && route.unchecked_legs().next().is_some();
        let found =
            if lacks_check { with_own_check(&route.plan.dag, &self.workspace)? } else { None };
        let found_check = found.is_some();
        if let Some(graph) = found {
            route = Route::of(&Arc::new(graph), &path)?;
        }
        let branch = Branch { name: branch_name(&path), base: CommitId::default(), from: None };
        let arming = Arming {
            name: path.clone(),
            path,
            workspace: self.workspace.clone(),
            branch: uses_git.then_some(branch),
            conducted,
            settings,
            rehearsal: Rehearsed::default(),
            forked_from: None,
            graph: Arc::clone(&route.plan.dag),
            found_check,
            green: None,
        };
        Ok((arming, route))
    }

    /// Gives a draft the commit that it starts from.
    pub fn complete(&self, mut arming: Arming, route: &Route) -> Result<Arming> {
        // Everything that can refuse comes before anything is changed.
        arming.check()?;
        arming
            .settings
            .check_limits_bind(route)
            .map_err(|error| error.with_kind(crate::ErrorKind::Input))?;
        arming
            .settings
            .sandbox
            .iter()
            .try_for_each(|it| it.check_here(self.journal.store.home()).map(drop))?;
        if !arming.conducted {
            arming.settings.check_worker(route, &self.workspace)?;
        }
        arming.settings.check_helpers(&self.workspace)?;
        if let Some(workdir) =
            arming.graph.workdir.as_ref().filter(|it| !self.workspace.join(it).is_dir())
        {
            return Err(Error::input(format!(
                "the graph's workdir, {workdir:?}, is no folder in {}",
                self.workspace.display()
            ))
            .hint("give it from the repository's root"));
        }
        if let Some(branch) = &mut arming.branch {
            branch.base = self.base_commit(arming.graph.plan.as_deref())?;
            branch.from = Repository::at(&self.workspace).current_branch()?;
            self.warn_of_idle_globs(&arming.graph.protect, &branch.base)?;
        } else if arming.graph.setup.is_some() || arming.graph.check.is_some() {
            tracing::warn!(
                "the graph's `setup` and `check` are for legs that land, and this flight has no mutating leg"
            );
        }
        Ok(arming)
    }

    /// Records a new flight, with whatever `history` adds, in the place of `old`.
    pub fn create(
        &self,
        arming: Arming,
        mut old: Option<Handle<'a>>,
        take_branch: bool,
        history: impl FnOnce(&mut Editor<'_, '_, Flight>) -> Result<()>,
    ) -> Result<Handle<'a>> {
        let person = self.journal.author();
        let armer = Author::driver(&person.actor, person.at);
        let (name, branch) = (arming.name.clone(), arming.branch.clone());
        self.refuse_lookalike(&name)?;
        let typed = to_json(&(&arming.graph, &arming.settings));
        let armed = FlightEvent::FlightArmed(Box::new(arming));
        branch.iter().try_for_each(|branch| self.refuse_rivals(&name, &branch.name))?;
        let taken =
            branch.map(|branch| self.taken_branch(branch.name, take_branch)).transpose()?.flatten();
        let old_driver = old.as_ref().map(Handle::lock_driver).transpose()?;
        // The event is the engine's, but its graph is typed text and is screened as such.
        if !person.force {
            Data::parse(&to_json(&armed))?.refuse_credentials()?;
            secrets_of(&self.workspace)?.refuse(&typed, String::new)?;
        }
        if old.is_none() {
            self.copy_strangers_files(&name)?;
        }
        // Renamed first: after a crash here the old flight gets its branch back from the journal,
        // whereas after a crash in the other order the new one would build on the old one's work.
        taken.map_or(Ok(()), |branch| self.rename_away(&branch))?;

        let mut replica = OpenStream::fresh(&self.journal.store, name.as_str());
        let stream = replica.stream().clone();
        self.journal.store.write(|tx| {
            if let Some(old) = &mut old {
                old.replica.edit_in(tx, |old| {
                    old.record(&armer, FlightEvent::FlightSuperseded { by: stream.clone() })
                })?;
            }
            replica
                .edit_in(tx, |flight| flight.record(&armer, armed).and_then(|()| history(flight)))
        })?;
        replica.catch_up()?;
        if let (Some(old), Some(lock)) = (&mut old, old_driver) {
            old.wind_down(lock)?;
        }
        let dir = crate::flight::live::FlightDir::of(self.journal.store.home(), &stream);
        let mut handle = Handle {
            journal: self.journal,
            replica,
            workspace: self.workspace.clone(),
            dir,
            is_imported: false,
        };
        handle.project();
        handle.hide_from_git();
        if let Some((branch, tip)) = handle.flight().branch.as_ref().zip(handle.flight().tip()) {
            Repository::at(&self.workspace).move_branch(&branch.name, tip, None)?;
        }
        Ok(handle)
    }

    /// Two processes that arm one path at once must not both find it free.
    pub fn arming_turn(&self) -> Result<File> {
        let folder = self.journal.store.home().join("flights");
        files::create_dir(&folder, Access::Private)?;
        let turn = files::lock_folder(&folder, self.journal.store.lock_wait)?;
        self.journal.store.resolve_pending_commit().map(|()| turn)
    }

    /// On many disks, names that differ only in letter case would share a folder and a branch.
    fn refuse_lookalike(&self, name: &Id) -> Result<()> {
        let (name, flights) = (name.as_str(), self.list()?);
        for listed in flights.iter().filter(|it| it.workspace.as_ref() == Some(&self.workspace)) {
            let other = listed.entry.summary.name.as_str();
            require!(
                other == name || other.to_lowercase() != name.to_lowercase(),
                "{name:?} differs only in letter case from the flight {other:?}";
                "choose another name"
            );
        }
        Ok(())
    }

    /// The graph has all of its `plan`, so that need not be committed.
    fn base_commit(&self, plan: Option<&str>) -> Result<CommitId> {
        let place = self.workspace.display();
        if !self.workspace.join(".git").exists() {
            return Err(Error::input(format!(
                "mutating legs land on a git branch, and {place} is not a git repository"
            ))
            .hint(
                "run `git init` and make a first commit, or set \"mutating\": false on each leg",
            ));
        }
        let repository = Repository::at(&self.workspace);
        repository.check_version()?;
        let base = repository.commit_of("HEAD")?.ok_or_else(|| {
            Error::input(format!("the repository in {place} has no commits to start from"))
                .hint("make one; `git commit --allow-empty -m Start` will do")
        })?;
        let mut uncommitted = repository.uncommitted()?;
        let is_ours = |file: &str| file.starts_with(".ai/") || file == "contrail.toml";
        uncommitted.retain(|file| !is_ours(file) && Some(file.as_str()) != plan);
        if !uncommitted.is_empty() {
            tracing::warn!(
                "the legs start from HEAD, and will not see this checkout's uncommitted changes: {}",
                text::list(uncommitted)
            );
        }
        if !repository.has_identity() {
            tracing::warn!(
                "git has no user.name and user.email, so the commits will be by contrail@localhost"
            );
        }
        Ok(base)
    }

    /// A glob with a typo in it would protect nothing, and nobody would know.
    fn warn_of_idle_globs(&self, protect: &[String], commit: &str) -> Result<()> {
        if protect.is_empty() {
            return Ok(());
        }
        let (globs, files) =
            (Globs::new(protect), Repository::at(&self.workspace).files_of(commit)?);
        if !files.iter().any(|file| globs.matches(file)) {
            tracing::warn!("no file matches `protect` yet: {}", text::quoted_list(protect));
        }
        Ok(())
    }

    /// Refuses what would keep the flight `name` from making its branches, or from having `branch` alone.
    fn refuse_rivals(&self, name: &Id, branch: &str) -> Result<()> {
        let repository = Repository::at(&self.workspace);
        let refs = repository.refs(&["refs/heads/leg", "refs/heads/flight"])?;
        for other in refs.keys().filter_map(|name| name.strip_prefix("refs/heads/")) {
            require!(
                !matches!(other, "leg" | "flight") && !other.starts_with(&format!("{branch}/")),
                "git cannot have the branch {other} beside the flight's, which are {branch} and leg/…";
                "rename it: `git branch -m {} NEW-NAME`", text::shell_word(other)
            );
        }
        for Listed { entry, workspace, .. } in self.list()? {
            let is_over = matches!(entry.summary.status, Status::Complete | Status::Abandoned);
            let elsewhere =
                workspace.filter(|it| *it != self.workspace && entry.summary.name == *name);
            let Some(elsewhere) = elsewhere.filter(|_| !is_over) else { continue };
            require!(
                Repository::at(&elsewhere).common_dir().ok() != Some(repository.common_dir()?),
                "a flight {:?} in {} lands on {branch}, and that checkout shares this one's branches", name.as_str(), elsewhere.display();
                "finish or abandon that flight, or give this path another id"
            );
        }
        Ok(())
    }

    /// The branch's name if it exists already, which is a refusal unless it may be taken over.
    fn taken_branch(&self, branch: BranchName, may_take: bool) -> Result<Option<BranchName>> {
        let repository = Repository::at(&self.workspace);
        if repository.tip_of(&branch)?.is_none() {
            return Ok(None);
        }
        require!(
            may_take,
            "the branch {branch} already exists, and is not this flight's";
            "rename or delete it; `contrail flight run --new` renames it for you"
        );
        let in_use = repository.use_of(&branch)?;
        require!(in_use.is_none(), "the branch {branch} {}", in_use.unwrap_or_default(); "switch to another branch first");
        Ok(Some(branch))
    }

    fn rename_away(&self, branch: &str) -> Result<()> {
        let repository = Repository::at(&self.workspace);
        let mut number = 1;
        while repository.tip_of(&format!("{branch}.old-{number}"))?.is_some() {
            number += 1;
        }
        tracing::warn!("the branch that was {branch} is now {branch}.old-{number}");
        repository.rename_branch(branch, &format!("{branch}.old-{number}"))
    }

    /// Files in the folder that no flight here rendered are somebody's only copy.
    fn copy_strangers_files(&self, name: &Id) -> Result<()> {
        let folder = self.workspace.join(Flight::folder(name));
        for file in
            render::FILE_NAMES.iter().map(|file| folder.join(file)).filter(|file| file.is_file())
        {
            let copy = files::copy_aside(&file, "before")?;
            tracing::warn!(
                "the flight writes {}; what was there is now {}",
                file.display(),
                copy.display()
            );
        }
        Ok(())
    }
}

impl Handle<'_> {
    /// A `.gitignore` that ignores itself too keeps the projections out of `git status`.
    fn hide_from_git(&self) {
        let file = self.folder().with_file_name(".gitignore");
        if self.workspace.join(".git").exists()
            && !file.exists()
            && let Err(error) = files::replace(&file, b"*\n", Access::Shared)
        {
            tracing::warn!("{error}");
        }
    }
}

fn same_route<'a>(old: Handle<'a>, graph: &Dag, path: &Id) -> Result<Handle<'a>> {
    let flight = old.flight();
    let flown = &flight.route().plan.path().id;
    require!(
        flown == path,
        "the flight called {:?} is a fork that flies path {:?}", path.as_str(), flown.as_str();
        "`{}` goes on with the fork, and --new replaces it", flight.command("resume", None)
    );
    require!(
        *flight.route().plan.dag == flight.as_flown(graph),
        "flight {:?} was armed with another version of this graph", flight.name.as_str();
        "`{} DAG` takes the changes into it, and `{}` goes on without them", flight.command("amend", None), flight.command("resume", None);
        "add --new to start again"
    );
    Ok(old)
}

/// `flight/NAME`, unless git would not take that.
pub fn branch_name(name: &Id) -> BranchName {
    let name = name.as_str();
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    let is_legal =
        is_plain && !name.contains("..") && !name.ends_with('.') && !name.ends_with(".lock");
    format!("flight/{}", if is_legal { name.into() } else { text::slug(name) }).into()
}

impl Settings {
    pub fn check_helpers(&self, workspace: &std::path::Path) -> Result<()> {
        let check = |(role, it): (_, &Worker)| {
            it.check_installed(workspace).map_err(|error| error.within(role))
        };
        self.helpers_here().try_for_each(check)
    }

    pub fn check_worker(&self, route: &Route, workspace: &std::path::Path) -> Result<()> {
        self.own_workers_here(route).iter().try_for_each(|worker| worker.check_installed(workspace))
    }

    /// Every worker that may run on this machine.
    pub fn workers_here(&self, route: &Route) -> impl Iterator<Item = Worker> {
        let helpers = self.helpers_here().map(|(_, worker)| worker.clone());
        self.own_workers_here(route).into_iter().chain(helpers)
    }

    /// A pool's machines may have a fallback that this one lacks.
    fn helpers_here(&self) -> impl Iterator<Item = (&'static str, &Worker)> {
        self.helpers().filter(|(_, it)| self.pool.is_none() || Some(*it) == self.reviewer.as_ref())
    }

    fn own_workers_here(&self, route: &Route) -> Vec<Worker> {
        let nodes = route.nodes().map(|ix| route.node(ix));
        let needed = nodes.filter(|node| node.needs_agent() && self.pool_for(node).is_none());
        let mut workers = Vec::from_iter(self.worker.clone().filter(|_| self.pool.is_none()));
        for worker in needed.filter_map(|node| self.worker_for(node)) {
            workers.extend((!workers.contains(&worker)).then_some(worker));
        }
        workers
    }
}
