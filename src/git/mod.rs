//! Git, through the user's own `git` program. Nothing here touches the user's checkout or index.

mod worktree;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use self::worktree::{Changes, Merged, Worktree};
use crate::base::credential;
use crate::base::error::IoContext;
use crate::system::files;
use crate::testing::seam::seam;
use crate::{Error, Result};

/// Set when contrail is run from a git hook, and they would aim every command at that checkout.
pub const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

/// No hook runs, and nothing is left running in the background. By default git syncs neither a new
/// commit nor a ref, so a power cut could take back a landing that the journal has recorded.
const SETTINGS: [&str; 8] = [
    "core.fsync=committed,reference",
    "core.fsyncMethod=batch",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "rerere.enabled=false",
    "submodule.recurse=false",
];

/// Enough for the name of every file in a very large change. Only a diff is longer, and is shown cut.
const OUTPUT_BYTES: u64 = 64 << 20;

/// The nearest folder at or above `folder` that is the root of a checkout.
pub fn root_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

#[derive(Clone)]
pub struct Repository {
    root: PathBuf,
    /// A locked file that every git process inherits, so that a successor can wait for them all.
    lease: Option<Arc<File>>,
    has_identity: Arc<OnceLock<bool>>,
}

impl Repository {
    pub fn at(root: &Path) -> Self {
        Self { root: root.into(), lease: None, has_identity: Arc::default() }
    }

    pub fn with_lease(self, lease: File) -> Self {
        Self { lease: Some(Arc::new(lease)), ..self }
    }

    /// The commit that `name` refers to, if it refers to one.
    pub fn commit_of(&self, name: &str) -> Result<Option<String>> {
        let spec = format!("{name}^{{commit}}");
        let output = self.output(self.command(&self.root).args([
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
            &spec,
        ]))?;
        match output.status.code() {
            Some(1) => Ok(None),
            _ => stdout("rev-parse", output).map(Some),
        }
    }

    pub fn tip_of(&self, branch: &str) -> Result<Option<String>> {
        self.commit_of(&branch_ref(branch))
    }

    /// Moves a branch to `commit`, but only from `expected`; `None` means that it must be new.
    pub fn move_branch(&self, branch: &str, commit: &str, expected: Option<&str>) -> Result<()> {
        self.run([
            "update-ref",
            "-m",
            "contrail",
            &branch_ref(branch),
            commit,
            expected.unwrap_or_default(),
        ])
        .map(drop)
    }

    pub fn rename_branch(&self, branch: &str, to: &str) -> Result<()> {
        self.exclusively(|| self.run(["branch", "-m", "--", branch, to])).map(drop)
    }

    /// Deletes a branch, unless someone has it checked out.
    pub fn delete_branch(&self, branch: &str) -> Result<()> {
        self.exclusively(|| self.run(["branch", "-D", "--", branch])).map(drop)
    }

    pub fn is_checked_out(&self, branch: &str) -> Result<bool> {
        let line = format!("branch {}", branch_ref(branch));
        Ok(self
            .exclusively(|| self.run(["worktree", "list", "--porcelain"]))?
            .lines()
            .any(|listed| listed == line))
    }

    /// Fetches into a ref. Git checks what came against the head of every worktree, so it takes a turn.
    #[cfg(feature = "temporal")]
    pub fn fetch(&self, remote: &str, from: &str, to: &str) -> Result<()> {
        let refspec = format!("+{from}:{to}");
        let words =
            ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", remote, &refspec];
        self.exclusively(|| self.run(words)).map(drop)
    }

    /// Whether the checkout has changes that are not committed, outside the folder `ignored`.
    pub fn is_dirty(&self, ignored: &str) -> Result<bool> {
        Ok(!self
            .run(["status", "--porcelain", "--", ".", &format!(":(exclude){ignored}")])?
            .is_empty())
    }

    /// Whether git knows whose name to put on a commit.
    pub fn has_identity(&self) -> bool {
        *self.has_identity.get_or_init(|| {
            ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"]
                .iter()
                .all(|name| self.run(["var", name]).is_ok())
        })
    }

    /// The commit on `branch`, later than the commit `after`, whose message has exactly this line.
    pub fn find_commit(&self, branch: &str, after: &str, line: &str) -> Result<Option<String>> {
        let commits = self.run([
            "log",
            // A person may have rewritten the branch, and git may have collected `after` since.
            "--ignore-missing",
            "--no-show-signature",
            "-z",
            "--format=%H%n%B",
            "-F",
            &format!("--grep={line}"),
            &branch_ref(branch),
            &format!("^{after}"),
            "--",
        ])?;
        let found = commits.split('\0').find(|commit| commit.lines().any(|found| found == line));
        Ok(found.and_then(|commit| commit.lines().next()).map(str::to_owned))
    }

    /// Runs any git command in the checkout, and gives what it printed.
    pub fn run<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Result<String> {
        self.run_in(&self.root, arguments)
    }

    fn run_in(
        &self,
        folder: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String> {
        let mut arguments = arguments.into_iter().peekable();
        let verb = arguments
            .peek()
            .map(|verb| verb.as_ref().to_string_lossy().into_owned())
            .unwrap_or_default();
        let mut command = self.command(folder);
        if matches!(verb.as_str(), "commit" | "commit-tree" | "merge") && !self.has_identity() {
            command.envs([
                ("GIT_AUTHOR_NAME", "contrail"),
                ("GIT_AUTHOR_EMAIL", "contrail@localhost"),
            ]);
            command.envs([
                ("GIT_COMMITTER_NAME", "contrail"),
                ("GIT_COMMITTER_EMAIL", "contrail@localhost"),
            ]);
        }
        stdout(&verb, self.output(command.args(arguments))?)
    }

    fn command(&self, folder: &Path) -> Command {
        let mut command = Command::new("git");
        REPOSITORY_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        // The ceiling keeps a worktree that has lost its `.git` from finding some repository above it.
        command
            .env("GIT_CEILING_DIRECTORIES", folder.parent().unwrap_or(folder))
            .env("GIT_OPTIONAL_LOCKS", "0");
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).arg("-C").arg(folder);
        // In a group of its own, git finishes its step even when contrail is interrupted.
        command.process_group(0);
        command
    }

    fn output(&self, command: &mut Command) -> Result<std::process::Output> {
        seam!(|world| Ok(world.git(command)));
        let lease = self.lease.as_ref().and_then(|lease| lease.try_clone().ok());
        tracing::trace!(?command);
        // Into files, because a pipe whose reader has died would kill git halfway through its step.
        let folder = std::env::temp_dir();
        let spool = || {
            let file = tempfile::tempfile().and_then(|file| Ok((file.try_clone()?, file)));
            file.doing("create a file in", &folder)
        };
        let ((to_stdout, stdout), (to_stderr, stderr)) = (spool()?, spool()?);
        command.stdin(lease.map_or_else(Stdio::null, Stdio::from));
        let status = command.stdout(to_stdout).stderr(to_stderr).status().map_err(|cause| {
            Error::failed(format!("cannot run git: {cause}"))
                .hint("install git, or put it on the PATH")
        })?;
        let read = |mut file: File| {
            let mut bytes = Vec::new();
            let read = file.rewind().and_then(|()| file.take(OUTPUT_BYTES).read_to_end(&mut bytes));
            read.map(|_| bytes).doing("read git's output in", &folder)
        };
        Ok(std::process::Output { status, stdout: read(stdout)?, stderr: read(stderr)? })
    }

    /// Git does not expect its list of worktrees to change while it reads it, so those take turns.
    fn exclusively<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let _turn = files::lock_folder(&self.root.join(".git"), Duration::from_secs(600))?;
        change()
    }
}

fn branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

fn stdout(verb: &str, output: std::process::Output) -> Result<String> {
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned());
    }
    let said = credential::excerpt(&String::from_utf8_lossy(&output.stderr), 1000);
    Err(Error::failed(format!("git {verb} failed: {said}"))
        .hint("mend what git says, then try again"))
}
