//! Removes what flights that are over have left: branches, folders, logs and daemons. The journal, the
//! flight's own branch, and its pages and patches stay.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use crate::base::error::require;
use crate::flight::attempt::{Place, leg_branch};
use crate::flight::graph::Id;
use crate::flight::live::{Flights, Handle};
use crate::flight::state::kept::What;
use crate::flight::{Flight, Status};
use crate::git::{Repository, branch_ref};
use crate::system::files;
use crate::{Result, Role, StreamId};

#[derive(Clone, Copy)]
pub struct Cleaning {
    /// Whether to remove what is found, and not only list it.
    pub apply: bool,
    /// Whether work that is nowhere else goes too.
    pub force: bool,
}

#[derive(Serialize)]
pub struct Leftover {
    pub flight: Id,
    pub stream: StreamId,
    pub kind: Kind,
    /// A branch's name, a path, or a program with its process's id.
    pub name: String,
    pub bytes: u64,
    /// Why the leftover is not removed, if it is not.
    pub stays: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Branch,
    Folder,
    Logs,
    Daemon,
}

impl Leftover {
    pub const ONLY_COPY: &str = "its work is on no other branch";
}

fn is_over(flight: &Flight) -> bool {
    matches!(flight.status(), Status::Complete | Status::Abandoned)
}

impl Flights<'_> {
    /// What the flights of this workspace have left. With `only`, that flight and those that it replaced.
    pub fn clean(&self, only: Option<&Handle<'_>>, how: Cleaning) -> Result<Vec<Leftover>> {
        let is_person = self.journal.actor.role() == Role::Person;
        require!(is_person || !how.apply, "only a person may clean up after a flight"; "leave that to a person");
        if let Some(handle) = only {
            let flight = handle.flight();
            handle.refuse_imported()?;
            require!(is_over(flight), "the flight is {}, and may still need what it has", flight.status(); "let it finish, or end it with `{}`", flight.command("abandon", None));
        }
        let workspace = only.map_or(self.workspace.as_path(), Handle::workspace);
        let (mut over, mut origins) = (Vec::new(), BTreeSet::new());
        for listed in self.list()? {
            if listed.workspace.is_some_and(|it| it != workspace) {
                continue;
            }
            let handle = Handle::open(self.journal, listed.entry.stream)?;
            let flight = handle.flight();
            let is_asked = only.map(Handle::flight).is_none_or(|only| {
                only.stream == flight.stream || only.name == flight.name && only.has_its_name()
            });
            if !is_over(flight) {
                origins.extend(flight.forked_from.as_ref().map(|origin| origin.stream.clone()));
            } else if is_asked && !handle.is_imported && handle.workspace == workspace {
                over.push(handle);
            }
        }
        let mut all = Vec::new();
        for mut handle in over {
            let is_origin = origins.contains(&handle.flight().stream);
            all.extend(handle.clean(how, is_origin)?);
        }
        Ok(all)
    }
}

impl Handle<'_> {
    fn clean(&mut self, how: Cleaning, is_origin: bool) -> Result<Vec<Leftover>> {
        // Under the driver's lock, nothing can reopen the flight and start to use what is going.
        let lock = how.apply.then(|| self.dir.lock_driver(Duration::from_secs(2))).transpose()?;
        self.catch_up()?;
        let has_driver = lock.as_ref().map_or_else(|| self.dir.has_driver(), Option::is_none);
        let flight = self.flight();
        if has_driver
            || !is_over(flight)
            || flight.board.running().any(|ix| self.dir.is_at_work(flight, ix))
        {
            tracing::warn!("{} is left alone, because it is still at work", flight.name);
            return Ok(Vec::new());
        }
        // Daemons go first, or they could write into a folder that is being removed.
        let daemons = if how.apply { self.end_daemons()? } else { self.daemons() };
        let repository = Repository::at(&self.workspace);
        let mut found = self.leftover_files(how.force, is_origin);
        if self.flight().branch.is_some() && self.workspace.join(".git").exists() {
            found.extend(self.leftover_branches(&repository, how.force)?);
        }
        for leftover in found.iter_mut().filter(|it| how.apply && it.stays.is_none()) {
            let path = Path::new(&leftover.name);
            let removed = match leftover.kind {
                Kind::Branch => repository.delete_branch(&leftover.name),
                _ if path.is_dir() && !path.is_symlink() => files::remove_tree(path),
                _ => files::remove_if_present(path),
            };
            leftover.stays = removed.err().map(|error| error.to_string());
        }
        let named = daemons.iter().map(|it| format!("{}, process {}", it.program, it.process));
        found.extend(named.map(|name| self.leftover(Kind::Daemon, name, 0, None)));
        Ok(found)
    }

    fn leftover(&self, kind: Kind, name: String, bytes: u64, stays: Option<&str>) -> Leftover {
        let Flight { name: flight, stream, .. } = self.flight();
        Leftover {
            flight: flight.clone(),
            stream: stream.clone(),
            kind,
            name,
            bytes,
            stays: stays.map(Into::into),
        }
    }

    fn leftover_files(&self, force: bool, is_origin: bool) -> Vec<Leftover> {
        let flight = self.flight();
        let kept = flight.histories.values().flat_map(|history| &history.kept);
        let rescued = kept.filter_map(|kept| match &kept.what {
            What::Rescued { folder } => Some(PathBuf::from(folder)),
            _ => None,
        });
        // No driver has collected the work of an attempt that never ended.
        let unended = flight.board.running().map(|ix| {
            self.dir.checkout(Place::Work, &flight.history(ix).folder_key(flight.route().id(ix)))
        });
        let only_copies: BTreeSet<PathBuf> = rescued.chain(unended).collect();
        let holds_only_copy = |path: &Path| {
            let real = |path: &Path| files::resolve(path).unwrap_or(path.into());
            only_copies.iter().any(|copy| real(copy).starts_with(real(path)))
        };
        let each = [self.dir.removable(), vec![self.dir.for_merges().path().to_owned()]]
            .concat()
            .into_iter()
            .filter_map(|path| {
                let name = path.file_name()?.to_string_lossy();
                let kind = if name == "logs" || name.ends_with(".log") {
                    Kind::Logs
                } else {
                    Kind::Folder
                };
                let stays = match kind {
                    Kind::Logs if is_origin => Some("a fork that is still flying reads them"),
                    _ if holds_only_copy(&path) || name.starts_with("rescued-") => {
                        Some(Leftover::ONLY_COPY)
                    }
                    _ => None,
                };
                let bytes = size_of(&path)?;
                Some(self.leftover(
                    kind,
                    path.display().to_string(),
                    bytes,
                    stays.filter(|_| !force),
                ))
            });
        each.collect()
    }

    fn leftover_branches(&self, repository: &Repository, force: bool) -> Result<Vec<Leftover>> {
        let flight = self.flight();
        let own = flight.branch.as_ref().map_or(String::new(), |it| branch_ref(&it.name));
        let mut branches = repository.refs(&[&branch_ref(&leg_branch(&flight.stream, ""))])?;
        if let Some(tip) = flight.tip().filter(|_| !flight.has_its_name()) {
            let mut renamed = repository.refs(&[&format!("{own}.old-*")])?;
            renamed.retain(|_, commit| tip == &commit.as_str());
            branches.extend(renamed);
        }
        // Another flight's leftovers may go next, so they keep nothing safe.
        let lasts = |name: &String| {
            let is_replaced = name.starts_with("refs/heads/flight/") && name.contains(".old-");
            !is_replaced && !name.starts_with("refs/heads/leg/")
        };
        let targets = [
            repository.commit_of(&own)?.map(|it| it.to_string()),
            repository.current_branch()?.map(|it| branch_ref(&it)).filter(lasts),
        ];
        let targets: Vec<&str> = targets.iter().flatten().map(String::as_str).collect();
        let mut found = Vec::new();
        for (name, commit) in &branches {
            let name = name.trim_start_matches("refs/heads/");
            let is_elsewhere = force
                || repository.branches_with(commit)?.iter().any(lasts)
                || targets.iter().any(|it| repository.adds_nothing(commit, it).unwrap_or(false));
            let in_use = repository.use_of(name)?.map(|how| format!("it {how}"));
            let stays = in_use.as_deref().or((!is_elsewhere).then_some(Leftover::ONLY_COPY));
            let bytes = repository.bytes_only_in(commit, &targets)?;
            found.push(self.leftover(Kind::Branch, name.into(), bytes, stays));
        }
        Ok(found)
    }
}

/// The space that a file or a folder takes. `None` for a folder with nothing in it.
fn size_of(path: &Path) -> Option<u64> {
    let entries = walkdir::WalkDir::new(path).follow_root_links(false).into_iter().flatten();
    let entries = entries.filter(|entry| entry.depth() > 0 || !entry.file_type().is_dir());
    entries.map(|entry| entry.metadata().map_or(0, |it| it.blocks() * 512)).reduce(|a, b| a + b)
}
