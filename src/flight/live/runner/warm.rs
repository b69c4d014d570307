//! Folders that are reset and used again, since making one costs as much as the repository is large.
//!
//! A warm folder never moves, because builds remember their paths. An attempt has one for as long as
//! its own name is a link to it. A folder is of one kind for ever, so a check never runs where a worker
//! has been.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::RunContext;
use crate::base::error::IoContext;
use crate::base::globs::Globs;
use crate::base::json::to_json;
use crate::flight::attempt::{Cache, Job, Made, Place};
use crate::flight::live::flight_dir::FlightDir;
use crate::git::facts::CommitId;
use crate::git::{Checkout, IsCached, Repository};
use crate::system::files::{self, Access};
use crate::system::{input, resources};
use crate::{Digest, Result};

/// Only the driver lends folders, and it does so from several threads.
static LENDING: Mutex<()> = Mutex::new(());

/// What is noted beside a warm folder.
#[derive(Default, Serialize, Deserialize)]
struct Label {
    /// The attempt that had it last.
    key: String,
    /// A checkout is not synced, so none is trusted after the machine has restarted.
    boot: String,
    /// `setup` and its inputs as they were checked out, and as `setup` left them once it had passed.
    given: Option<Digest>,
    set_up: Option<Digest>,
    /// What `setup` had put in the cache. A worker may well run `git clean`.
    made: Vec<PathBuf>,
    /// The commit that was being judged when a trial last built here.
    #[serde(default)]
    built_for: Option<CommitId>,
}

impl Label {
    fn of(folder: &Path) -> Self {
        input::read_typed(&folder.with_extension("json")).ok().flatten().unwrap_or_default()
    }

    fn write(&self, folder: &Path) -> Result<()> {
        files::replace(&folder.with_extension("json"), to_json(self).as_bytes(), Access::Private)
    }
}

impl FlightDir {
    /// Gives the attempt `key` a folder of the kind that `like` has, unless it has one at `place`.
    fn lend(&self, place: Place, like: Place, key: &str) -> Result<PathBuf> {
        let _turn = LENDING.lock().unwrap_or_else(PoisonError::into_inner);
        let name = self.checkout_name(place, key);
        if name.is_symlink() {
            return Ok(self.checkout(place, key));
        }
        let (lent, kind) = (self.lent()?, format!("{like:?}").to_lowercase());
        let all = (1..).map(|number| self.warm().join(format!("{kind}-{number}")));
        let known: Vec<PathBuf> =
            all.clone().take_while(|it| it.with_extension("json").exists()).collect();
        // A process that was left behind could go on writing there.
        let mut free: Vec<&PathBuf> = known
            .iter()
            .filter(|it| {
                !lent.contains(*it) && it.is_dir() && !crate::system::processes::is_in_use(it)
            })
            .collect();
        // Some agents find a session by its folder, so a repair goes back to the same one.
        free.sort_by_cached_key(|folder| Label::of(folder).key != key);
        let folder = free.first().map_or_else(
            || self.warm().join(format!("{kind}-{}", known.len() + 1)),
            |it| (*it).clone(),
        );

        files::create_dir(&self.warm(), Access::Private)?;
        name.parent().into_iter().try_for_each(|it| files::create_dir(it, Access::Private))?;
        Label { key: key.into(), ..Label::of(&folder) }.write(&folder)?;
        files::remove_tree(&name)?;
        let target = Path::new("../warm").join(folder.file_name().unwrap_or_default());
        std::os::unix::fs::symlink(target, &name).doing("create", &name).map(|()| folder)
    }

    /// Frees the attempt's warm folder. An empty file keeps its name, until the attempt is cleared up.
    pub fn release(&self, place: Place, key: &str) {
        let name = self.checkout_name(place, key);
        if name.is_symlink() {
            let _ = fs::remove_file(&name).and_then(|()| fs::write(&name, ""));
        }
    }

    /// Removes the warm folders that no attempt has.
    pub fn remove_idle_folders(&self) {
        let (Ok(lent), Ok(names)) = (self.lent(), files::names_in(&self.warm())) else { return };
        let entries = names.into_iter().map(|name| self.warm().join(name));
        // Labels stay while any folder does, since they are numbered without a gap.
        let is_needed = |it: &PathBuf| {
            lent.contains(&it.with_extension(""))
                || !lent.is_empty() && it.extension() == Some("json".as_ref())
        };
        let idle: Vec<PathBuf> = entries.filter(|it| !is_needed(it)).collect();
        // A label goes after its folder, so that no folder is ever without one.
        let (folders, notes): (Vec<_>, Vec<_>) = idle.into_iter().partition(|it| it.is_dir());
        let removed = files::remove_trees(&folders)
            .and_then(|()| notes.iter().try_for_each(|it| files::remove_tree(it)));
        removed.unwrap_or_else(|it| tracing::warn!("{it}"));
        let _ = fs::remove_dir(self.warm());
    }

    /// The warm folders that attempts have.
    pub fn lent(&self) -> Result<BTreeSet<PathBuf>> {
        let mut lent = BTreeSet::new();
        for place in Place::ALL {
            let keys = files::names_in(&self.checkout_name(place, ""))?;
            lent.extend(keys.iter().map(|key| self.checkout(place, key)));
        }
        lent.retain(|folder| folder.starts_with(self.warm()));
        Ok(lent)
    }
}

impl RunContext {
    /// Gives the job a clean folder of `commit`, or of `tree` on top of that.
    pub fn make_folder(
        &self,
        repository: &Repository,
        job: &Job,
        place: Place,
        (commit, tree): (&str, Option<&str>),
        Cache { is_wanted, candidate }: &Cache,
    ) -> Result<Made> {
        let checkout = || job.confine_git(self.checkout(repository, place, &job.folder), true);
        if !self.reuses_folders {
            return checkout()?.create(commit, tree).map(|()| Made::default());
        }
        let like = if job.shares_folders_at(place) { Place::Check } else { place };
        let folder = self.dir.lend(place, like, &job.folder)?;
        let (checkout, index) = (checkout()?, folder.with_extension("index"));
        let (before, boot, cache) =
            (Label::of(&folder), resources::boot_id(), Globs::new(&job.cache));
        let inputs = || job.setup_digest(&checkout, &index);
        let is_as_set_up = before.set_up.is_some() && inputs() == before.set_up;
        // Until the folder is whole again, its label vouches for nothing.
        Label { key: before.key.clone(), ..Label::default() }.write(&folder)?;

        let has_landed = |built: &CommitId| {
            job.branches
                .as_ref()
                .is_some_and(|it| repository.is_ancestor(built, &it.tip).unwrap_or(false))
        };
        let is_kept = *is_wanted
            && !job.cache.is_empty()
            && (before.built_for == *candidate
                || before.built_for.as_ref().is_some_and(has_landed));
        let is_cached = |path: &Path, is_folder| is_kept && cache.names(path, is_folder);
        let is_cached = (before.boot == boot).then_some::<IsCached<'_>>(&is_cached);
        let is_warm = checkout.renew(commit, tree, &index, is_cached)?;
        let given = inputs();
        let is_set_up = is_warm
            && is_as_set_up
            && given == before.given
            && before.made.iter().all(|it| folder.join(it).exists());
        let (set_up, built_for) = (given.filter(|_| is_set_up), candidate.clone());
        Label { boot, given, set_up, built_for, ..before }.write(&folder)?;
        Ok(Made { is_warm, is_set_up })
    }

    pub fn note_set_up(&self, repository: &Repository, job: &Job, place: Place) -> Result<()> {
        // A service ends with its folder's command, so the `setup` that starts one is never skipped.
        let has_service = job.sandbox.is_some()
            && files::is_locked(&self.dir.step_at(&job.key(), place, "setup").status);
        if !self.reuses_folders || has_service {
            return Ok(());
        }
        let (folder, checkout) =
            (self.dir.checkout(place, &job.folder), self.checkout(repository, place, &job.folder));
        let (index, cache) = (folder.with_extension("index"), Globs::new(&job.cache));
        let mut made = checkout.ignored_paths(&index)?;
        made.retain(|path| {
            path.to_str().is_some()
                && cache.names(path.components().as_path(), folder.join(path).is_dir())
        });
        // With nothing of it in the cache, there is nothing to skip it for. No cache keeps a submodule.
        let is_kept = !made.is_empty() && !checkout.has_submodules_out(&index)?;
        let set_up = job.setup_digest(&checkout, &index).filter(|_| is_kept);
        Label { set_up, made, ..Label::of(&folder) }.write(&folder)
    }
}

impl Job {
    /// Whether a trial at `place` may use any other trial's folder. Without a cache, they are all alike.
    pub(super) fn shares_folders_at(&self, place: Place) -> bool {
        self.cache.is_empty() && !matches!(place, Place::Work | Place::Review)
    }

    /// The digest of `setup` and of its inputs as they are in the folder. `None` if it has none there.
    fn setup_digest(&self, checkout: &Checkout, index: &Path) -> Option<Digest> {
        let globs = (!self.setup_inputs.is_empty()).then(|| Globs::new(&self.setup_inputs))?;
        let inputs = checkout
            .digests(index, &|path| globs.matches(path))
            .ok()
            .filter(|it| !it.is_empty())?;
        Some(Digest::of(
            format!("{:?}", (&self.setup, &self.workdir, &self.cache, inputs)).as_bytes(),
        ))
    }
}
