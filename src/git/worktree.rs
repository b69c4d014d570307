//! A private checkout with a detached head, in which one attempt works and lands.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Repository, branch_ref};
use crate::base::error::IoContext;
use crate::{Error, Result};

#[derive(Clone)]
pub struct Worktree {
    repository: Repository,
    path: PathBuf,
}

/// How a tree differs from the commit that it started at.
pub struct Changes {
    pub base: String,
    pub tree: String,
    pub files: Vec<String>,
    pub lines: u64,
}

pub enum Merged {
    /// The merged tree is checked out.
    Clean(Changes),
    Conflict(Vec<String>),
}

impl Worktree {
    pub fn at(repository: &Repository, path: PathBuf) -> Self {
        Self { repository: repository.clone(), path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Checks out the tip of `branch`, in place of whatever was here.
    pub fn create(&self, branch: &str) -> Result<()> {
        self.remove()?;
        let words =
            ["worktree", "add", "--quiet", "--force", "--force", "--no-checkout", "--detach", "--"]
                .map(OsStr::new);
        let start = branch_ref(branch);
        let arguments = words.into_iter().chain([self.path.as_os_str(), start.as_ref()]);
        self.repository.exclusively(|| self.repository.run_in(&self.repository.root, arguments))?;
        // Filling it is the slow part, and needs no lock.
        self.run(["reset", "--quiet", "--hard"]).map(drop)
    }

    pub fn remove(&self) -> Result<()> {
        if self.path.exists() && self.deregister().is_err() {
            // Git refuses a worktree that is damaged, and accepts one that is gone.
            fs::remove_dir_all(&self.path).doing("remove", &self.path)?;
            let _ = self.deregister();
        }
        Ok(())
    }

    /// Moves on to the commit that `remote` has as `name`, if it has one.
    #[cfg(feature = "temporal")]
    pub fn take_up(&self, remote: &str, name: &str) -> Result<()> {
        if self.run(["ls-remote", "--", remote, name])?.is_empty() {
            return Ok(());
        }
        self.repository
            .exclusively(|| self.run(["fetch", "--quiet", "--no-tags", "--", remote, name]))?;
        self.run(["checkout", "--quiet", "--force", "--detach", "FETCH_HEAD"]).map(drop)
    }

    /// Turns the worktree into the plain folder `to`, which is no longer git's concern.
    pub fn set_aside(&self, to: &Path) -> Result<()> {
        fs::rename(&self.path, to).doing("move", &self.path)?;
        let _ = (fs::remove_file(to.join(".git")), self.deregister());
        Ok(())
    }

    fn deregister(&self) -> Result<String> {
        let words = ["worktree", "remove", "--force", "--force", "--"].map(OsStr::new);
        let arguments = words.into_iter().chain([self.path.as_os_str()]);
        self.repository.exclusively(|| self.repository.run_in(&self.repository.root, arguments))
    }

    /// Ties the worktree and its repository together again, after the repository has moved.
    pub fn repair(&self) -> Result<()> {
        let arguments = [OsStr::new("worktree"), OsStr::new("repair"), self.path.as_os_str()];
        self.repository
            .exclusively(|| self.repository.run_in(&self.repository.root, arguments))
            .map(drop)
    }

    /// Clears the lock that a git process leaves when it is killed. Nothing may be running here.
    pub fn unlock(&self) -> Result<()> {
        let lock = self.run(["rev-parse", "--git-path", "index.lock"])?;
        crate::system::files::remove_if_present(&self.path.join(lock))
    }

    /// The tree of everything that is here and not ignored, leaving the index as it was checked out.
    pub fn snapshot(&self) -> Result<String> {
        self.run(["add", "--all"])?;
        let tree = self.run(["write-tree"])?;
        self.run(["reset", "--quiet"]).map(|_| tree)
    }

    /// What has been done here since it left `branch`, committed or not.
    ///
    /// Files that are just as they were in the `prepared` snapshot are no part of that.
    pub fn changes(&self, branch: &str, prepared: Option<&str>) -> Result<Changes> {
        self.unlock()?;
        let base = self.run(["merge-base", "HEAD", &branch_ref(branch)])?;
        self.run(["add", "--all"])?;
        if let Some(prepared) = prepared {
            let tree = self.run(["write-tree"])?;
            self.run(["read-tree", "-i", "-m", "--aggressive", prepared, &tree, &base])?;
            for changed_twice in self.unmerged()?.chunks(100) {
                self.run(
                    ["update-index", "--add", "--remove", "--"]
                        .into_iter()
                        .chain(changed_twice.iter().map(String::as_str)),
                )?;
            }
        }
        let changes = self.staged_since(base)?;
        self.refuse_nested_repositories(&changes).map(|()| changes)
    }

    /// Of a repository inside this one git commits only a pointer, so its files would be lost.
    fn refuse_nested_repositories(&self, changes: &Changes) -> Result<()> {
        let modules = fs::read_to_string(self.path.join(".gitmodules")).unwrap_or_default();
        let is_nested = |file: &&String| {
            self.path.join(file).join(".git").is_dir()
                && !modules.lines().any(|line| line.trim() == format!("path = {file}"))
        };
        changes.files.iter().find(is_nested).map_or(Ok(()), |folder| {
            Err(Error::failed(format!("{folder} is a git repository of its own"))
                .hint("remove its .git, or make it a submodule"))
        })
    }

    /// Makes a commit of `changes` on top of the head, and points `branch` at it.
    ///
    /// The head stays where it is, so doing this again after a crash gives the same result.
    pub fn commit_to(&self, branch: &str, changes: &Changes, message: &str) -> Result<()> {
        let commit = self.run(["commit-tree", "-p", "HEAD", "-m", message, &changes.tree])?;
        self.run(["update-ref", "-m", "contrail", &branch_ref(branch), &commit]).map(drop)
    }

    /// Commits what a [`merge`](Self::merge) has checked out. No branch has the commit yet.
    pub fn commit_merged(&self, changes: &Changes, message: &str) -> Result<String> {
        let commit =
            self.run(["commit-tree", "-p", &changes.base, "-m", message, &changes.tree])?;
        self.run(["reset", "--quiet", &commit, "--"]).map(|_| commit)
    }

    /// Writes `changes` as a patch that `git apply` takes.
    pub fn write_patch(&self, changes: &Changes, file: &Path) -> Result<()> {
        let words = ["diff-tree", "--patch", "--binary", &changes.base, &changes.tree, "--output"]
            .map(OsStr::new);
        self.repository.run_in(&self.path, words.into_iter().chain([file.as_os_str()])).map(drop)
    }

    /// Checks out `tip` with the work of `branch`, if there is one, merged in and not committed.
    pub fn merge(&self, tip: &str, branch: Option<&str>) -> Result<Merged> {
        self.unlock()?;
        // By way of the branch, which clears any files of its that a merge left when it was cut short.
        for commit in branch.map(branch_ref).as_deref().into_iter().chain([tip]) {
            self.run(["checkout", "--quiet", "--force", "--detach", commit])?;
        }
        let merge = |branch| {
            self.run([
                "merge",
                "--quiet",
                "--squash",
                "--ff",
                "--no-verify-signatures",
                &branch_ref(branch),
            ])
        };
        match branch.map(merge).transpose() {
            Ok(_) => self.staged_since(tip.to_owned()).map(Merged::Clean),
            Err(error) => Some(self.unmerged()?)
                .filter(|files| !files.is_empty())
                .map(Merged::Conflict)
                .ok_or(error),
        }
    }

    fn staged_since(&self, base: String) -> Result<Changes> {
        let tree = self.run(["write-tree"])?;
        let counts = self.run(["diff-tree", "-r", "-z", "--numstat", &base, &tree])?;
        let mut changes = Changes { base, tree, files: Vec::new(), lines: 0 };
        for row in counts.split_terminator('\0') {
            let mut cells = row.splitn(3, '\t');
            // A binary file has dashes for counts.
            changes.lines +=
                cells.by_ref().take(2).filter_map(|count| count.parse::<u64>().ok()).sum::<u64>();
            changes.files.extend(cells.map(str::to_owned));
        }
        Ok(changes)
    }

    fn unmerged(&self) -> Result<Vec<String>> {
        let rows = self.run(["ls-files", "-z", "--unmerged"])?;
        let mut files: Vec<String> = rows
            .split_terminator('\0')
            .filter_map(|row| Some(row.split_once('\t')?.1.to_owned()))
            .collect();
        files.dedup();
        Ok(files)
    }

    fn run<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Result<String> {
        self.repository.run_in(&self.path, arguments)
    }
}
