//! Repositories inside an attempt's folder. Of each, git would commit a pointer and nothing more.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::Checkout;
use super::facts::{Change, Entry, InnerWork};
use super::listing::Listing;
use super::outside::stamp;
use crate::{Digest, Result};

/// What a repository inside the folder has that exists nowhere else.
#[derive(Debug, Default)]
struct Unsaved {
    /// Each with its size and time.
    files: Vec<String>,
    commits: String,
}

impl Checkout {
    /// Something for each inner repository that changes when what it alone holds does.
    pub(super) fn fingerprints(&self, listing: &Listing) -> Result<BTreeMap<String, String>> {
        let each = |(path, entry): (&Path, &Entry)| {
            Ok((path.display().to_string(), self.unsaved(path, &entry.id)?.fingerprint(entry)))
        };
        pointers(listing).map(each).collect()
    }

    /// The inner repositories that hold work, leaving out those that are as `setup` left them.
    pub(super) fn inner_work(
        &self,
        listing: &Listing,
        workers: &Listing,
        changes: &[Change],
        at_start: &BTreeMap<String, String>,
    ) -> Result<Vec<(String, InnerWork)>> {
        let mut found = Vec::new();
        let declared = std::cell::LazyCell::new(|| self.declared_submodules());
        for (path, entry) in pointers(listing) {
            let (name, change) =
                (path.display().to_string(), changes.iter().find(|it| it.path == path));
            let is_checked_out = self.path.join(path).join(".git").exists();
            let is_new = change.is_some_and(|change| change.before.mode != Entry::SUBMODULE);
            let pinned = change.map_or(&entry.id, |change| &change.before.id);
            let unsaved = self.unsaved(path, pinned)?;
            let work = if is_new && !declared.contains(path) {
                InnerWork::Repository
            } else if !is_checked_out && workers.get(path).is_some_and(|it| it != entry) {
                InnerWork::Pointer
            } else if at_start.get(&name) == Some(&unsaved.fingerprint(entry)) {
                continue;
            } else if !unsaved.commits.is_empty() {
                InnerWork::Commits
            } else if !unsaved.files.is_empty() {
                InnerWork::Files
            } else {
                continue;
            };
            found.push((name, work));
        }
        Ok(found)
    }

    /// `pinned` is the commit that the outer repository had for it, which counts as published.
    fn unsaved(&self, path: &Path, pinned: &str) -> Result<Unsaved> {
        let folder = self.path.join(path);
        let commits = |repository: &Path| {
            let own = ["rev-list", "--ignore-missing", "--reflog", "--branches", "HEAD"];
            self.as_worker(repository, own).args(["--not", "--remotes", pinned, "--"])
        };
        if folder.join(".git").exists() {
            let files = self.repository.uncommitted_in(&folder)?;
            let files = files.iter().map(|(name, state)| format!("{name} {state}")).collect();
            return Ok(Unsaved { files, commits: commits(path).text()? });
        }
        let files = walkdir::WalkDir::new(&folder).sort_by_file_name().into_iter().flatten();
        let files = files.filter(|it| !it.file_type().is_dir());
        let files = files.map(|it| format!("{} {}", it.path().display(), stamp(it.path())));
        // `git submodule deinit` and `git rm` leave the submodule's repository here.
        let put_away = self.git_dir().join("modules").join(path);
        let list = || commits(&put_away).env("GIT_DIR", ".").env("GIT_WORK_TREE", ".").text();
        let commits = put_away.is_dir().then(list).transpose()?.unwrap_or_default();
        Ok(Unsaved { files: files.collect(), commits })
    }

    fn declared_submodules(&self) -> BTreeSet<PathBuf> {
        let words = ["config", "-z", "--get-regexp", r"^submodule\..*\.path$"];
        let file = self.path.join(".gitmodules");
        let rows = self.repository.git(words).env("GIT_CONFIG", file).text().unwrap_or_default();
        rows.split('\0').filter_map(|row| Some(row.split_once('\n')?.1.into())).collect()
    }
}

impl Unsaved {
    fn fingerprint(&self, pointer: &Entry) -> String {
        Digest::of(format!("{} {self:?}", pointer.id).as_bytes()).to_string()
    }
}

fn pointers(listing: &Listing) -> impl Iterator<Item = (&Path, &Entry)> {
    listing.entries().filter(|(_, entry)| entry.mode == Entry::SUBMODULE)
}
