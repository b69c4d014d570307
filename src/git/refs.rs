//! The user's branches: reading them, moving contrail's own, and the lock files that get in the way.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use tempfile::NamedTempFile;

use super::Repository;
use super::call::{fields, path_of};
use super::facts::{BranchName, Commit, CommitId};
use crate::Result;
use crate::system::files;

/// No git command that is alive holds a ref's lock for this long.
const STALE_LOCK: Duration = Duration::from_secs(2);
/// What git locks, beside the ref itself, to delete a branch.
const SHARED_LOCKS: [&str; 3] = ["packed-refs.lock", "config.lock", "reftable/tables.list.lock"];

pub fn branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

impl Repository {
    /// The commit that `name` refers to, if it refers to one.
    pub fn commit_of(&self, name: &str) -> Result<Option<CommitId>> {
        let spec = format!("{name}^{{commit}}");
        self.git(["rev-parse", "--quiet", "--verify", "--end-of-options", &spec]).commit()
    }

    pub fn tip_of(&self, branch: &str) -> Result<Option<CommitId>> {
        self.commit_of(&branch_ref(branch))
    }

    /// The branch that is checked out, if one is.
    pub fn current_branch(&self) -> Result<Option<BranchName>> {
        let name = self.git(["symbolic-ref", "--quiet", "HEAD"]).answer()?;
        Ok(name.and_then(|name| Some(name.strip_prefix("refs/heads/")?.into())))
    }

    pub fn is_ancestor(&self, commit: &str, of: &str) -> Result<bool> {
        Ok(self.git(["merge-base", "--is-ancestor", commit, of]).answer()?.is_some())
    }

    /// The files that a commit has.
    pub fn files_of(&self, commit: &str) -> Result<Vec<PathBuf>> {
        let listed = self.git(["ls-tree", "-r", "-z", "--name-only", commit]).bytes()?;
        Ok(fields(&listed).map(path_of).collect())
    }

    /// What each ref at or under `prefixes` points to, by its full name.
    pub fn refs(&self, prefixes: &[&str]) -> Result<BTreeMap<String, String>> {
        let format = "--format=%(objectname) %(refname)";
        Ok(parse_refs(&self.git(["for-each-ref", format, "--"]).args(prefixes).text()?))
    }

    /// The commits that `tip` has and `base` has not, newest first.
    pub fn commits_since(&self, base: &str, tip: &str) -> Result<Vec<Commit>> {
        // A person may have rewritten the branch, and git may have collected `base` since.
        let flags = ["log", "--ignore-missing", "--no-show-signature", "-z", "--format=%H%n%B"];
        let log = self.git(flags).args([tip, &format!("^{base}"), "--"]).text()?;
        let commits = log.split('\0').filter_map(|commit| commit.split_once('\n'));
        Ok(commits.map(|(id, message)| Commit { id: id.into(), message: message.into() }).collect())
    }

    pub fn is_on_a_branch(&self, commit: &str) -> Result<bool> {
        let branches = ["for-each-ref", "--count=1", "--contains", commit, "refs/heads"];
        Ok(!self.run(branches)?.is_empty())
    }

    /// Whether `branch` changes any file, counted from where it left the commit `tip`.
    pub fn has_changes(&self, branch: &str, tip: &str) -> Result<bool> {
        let range = format!("{tip}...{}", branch_ref(branch));
        Ok(self.git(["diff", "--quiet", "--no-ext-diff", &range, "--"]).answer()?.is_none())
    }

    /// Moves one of contrail's branches to `commit`, but only from `expected`. `None` means that
    /// the branch must be new.
    pub fn move_branch(&self, branch: &str, commit: &str, expected: Option<&str>) -> Result<()> {
        self.update_own_ref(branch, &[commit, expected.unwrap_or_default()])
    }

    /// Points one of contrail's branches at `commit`, wherever it was.
    pub fn set_branch(&self, branch: &str, commit: &str) -> Result<()> {
        self.update_own_ref(branch, &[commit])
    }

    /// A lock that a killed git left on contrail's own branch is contrail's to clear.
    fn update_own_ref(&self, branch: &str, values: &[&str]) -> Result<()> {
        let name = branch_ref(branch);
        let update = || {
            self.in_turn(|| self.git(["update-ref", "-m", "contrail", &name]).args(values).bytes())
        };
        let Err(error) = update() else { return Ok(()) };
        let lock = self.common_dir()?.join(format!("{name}.lock"));
        if !lock.exists() {
            return Err(error);
        }
        if stays(&lock) {
            remove_lock(&lock)?;
        }
        update().map(drop)
    }

    /// The lock files that have been in the repository for longer than any git command needs them.
    pub fn stale_locks(&self) -> Result<Vec<PathBuf>> {
        let layout = self.layout()?;
        let own = ["HEAD.lock", "index.lock"].map(|name| layout.git_dir.join(name));
        let shared = SHARED_LOCKS.into_iter().chain(["shallow.lock"]);
        let shared = shared.map(|name| layout.common_dir.join(name));
        let refs = walkdir::WalkDir::new(layout.common_dir.join("refs")).into_iter().flatten();
        let refs = refs.map(walkdir::DirEntry::into_path);
        let refs = refs.filter(|file| file.extension().is_some_and(|it| it == "lock"));
        Ok(own.into_iter().chain(shared).chain(refs).filter(|lock| stays(lock)).collect())
    }

    pub fn rename_branch(&self, branch: &str, to: &str) -> Result<()> {
        self.run(["branch", "-m", "--", branch, to]).map(drop)
    }

    /// Deletes a branch, unless someone has it checked out.
    pub fn delete_branch(&self, branch: &str) -> Result<()> {
        let _note = self.note_deletion(branch);
        self.in_turn(|| self.run(["branch", "-D", "--", branch])).map(drop)
    }

    /// With reftable all refs share one lock, and git before 2.47 does not wait for it at all.
    fn in_turn<T>(&self, write: impl FnOnce() -> Result<T>) -> Result<T> {
        static TURN: Mutex<()> = Mutex::new(());
        let is_shared = self.layout()?.settings.get("extensions.refstorage") == Some("reftable");
        let _turn = is_shared.then(|| TURN.lock());
        write()
    }

    fn deletions(&self) -> Option<PathBuf> {
        Some(self.traces.as_ref()?.with_extension("deleting"))
    }

    /// A file that stays only if this process is killed.
    fn note_deletion(&self, branch: &str) -> Option<NamedTempFile> {
        let folder = self.deletions().filter(|it| fs::create_dir_all(it).is_ok())?;
        NamedTempFile::new_in(folder).ok().filter(|note| fs::write(note, branch).is_ok())
    }

    /// A deletion locks files that the whole repository shares, and leaves them if it is killed.
    /// Those that were made just after a killed one began, and have gone stale, are its own.
    pub fn clear_killed_deletions(&self) -> Result<()> {
        let Some(folder) = self.deletions() else { return Ok(()) };
        for note in files::names_in(&folder)?.into_iter().map(|name| folder.join(name)) {
            let own =
                format!("{}.lock", branch_ref(&fs::read_to_string(&note).unwrap_or_default()));
            for name in [&own, "packed-refs.new"].into_iter().chain(SHARED_LOCKS) {
                let lock = self.common_dir()?.join(name);
                let delay =
                    made(&lock).zip(made(&note)).map(|(it, began)| it.duration_since(began));
                if delay.is_some_and(|it| it.is_ok_and(|it| it < STALE_LOCK)) && stays(&lock) {
                    remove_lock(&lock)?;
                }
            }
            files::remove_if_present(&note)?;
        }
        Ok(())
    }

    /// How a person is using `branch`, in words, if moving it would upset that.
    pub fn use_of(&self, branch: &str) -> Result<Option<&'static str>> {
        let name = branch_ref(branch);
        if !self.run(["for-each-ref", "--format=%(worktreepath)", &name])?.is_empty() {
            return Ok(Some("is checked out"));
        }
        // A rebase detaches the head, and puts the branch back where it was if it is aborted.
        let common = self.common_dir()?;
        let linked = files::names_in(&common.join("worktrees"))?.into_iter();
        let mut folders = linked.map(|it| common.join("worktrees").join(it)).chain([common.into()]);
        let is_rebasing = |folder: PathBuf| {
            ["rebase-merge/head-name", "rebase-apply/head-name"]
                .iter()
                .any(|file| fs::read_to_string(folder.join(file)).is_ok_and(|it| it.trim() == name))
        };
        Ok(folders.any(is_rebasing).then_some("is being rebased"))
    }
}

/// Reads lines of `ID NAME`, as `packed-refs` has them.
pub(super) fn parse_refs(lines: &str) -> BTreeMap<String, String> {
    let refs = lines.lines().filter_map(|line| line.split_once(' '));
    refs.map(|(id, name)| (name.into(), id.into())).collect()
}

/// Whether a lock file is there, and still is once it has reached the age of a stale one.
fn stays(lock: &Path) -> bool {
    let Some(first) = made(lock) else { return false };
    std::thread::sleep(STALE_LOCK.saturating_sub(first.elapsed().unwrap_or_default()));
    made(lock) == Some(first)
}

fn made(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|file| file.modified()).ok()
}

fn remove_lock(lock: &Path) -> Result<()> {
    tracing::warn!("removed {}, which a git that was killed had left", lock.display());
    files::remove_if_present(lock).map(drop)
}
