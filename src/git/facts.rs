//! What git found, as plain data that a pure machine can judge.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::base::names::names;
use crate::base::ticks::TaskKey;

names! {
    /// A commit's whole id.
    CommitId;
    /// The id of a tree, or of a commit that stands for its tree.
    TreeId;
    /// The id of whatever a tree has at one path.
    ObjectId;
    /// A branch's name, without `refs/heads/`.
    BranchName;
}

impl CommitId {
    /// git takes a commit wherever it wants that commit's files.
    pub fn tree(&self) -> TreeId {
        TreeId(self.0.clone())
    }
}

/// What a tree has at one path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    /// 0 if there is nothing.
    pub mode: u32,
    pub id: ObjectId,
}

impl Entry {
    pub const FILE: u32 = 0o100_644;
    pub const SYMLINK: u32 = 0o120_000;
    pub const SUBMODULE: u32 = 0o160_000;

    pub fn exists(&self) -> bool {
        self.mode != 0
    }
}

/// What to put at each path of a tree.
pub type Edits = BTreeMap<PathBuf, Edit>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// An entry that does not exist removes the file.
    Entry(Entry),
    Text {
        mode: u32,
        text: String,
    },
}

/// How one path differs between two trees.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    pub before: Entry,
    pub after: Entry,
    /// Lines. A binary file has none.
    pub added: u64,
    pub removed: u64,
}

impl Change {
    pub fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }
}

/// Everything that an attempt has left in its folder.
#[derive(Clone, Debug, Default)]
pub struct Collected {
    /// The commit at which it started.
    pub start: CommitId,
    /// The files as they are now, without what `setup` made.
    pub tree: TreeId,
    /// How `tree` differs from `start`.
    pub changes: Vec<Change>,
    /// Whether `tree` is the very one that the worker was given.
    pub is_untouched: bool,
    /// What a commit of `tree` needs as parents, to hold both `start` and the worker's own commits.
    pub parents: Vec<CommitId>,
    /// The newest commit of each other line of work, such as a stash.
    pub strays: Vec<CommitId>,
    /// What git is in the middle of, such as `a merge`.
    pub unfinished: Option<&'static str>,
    pub unmerged: Vec<String>,
    /// Files whose earlier changes are undone, because `HEAD` has gone back behind `start`.
    pub undone: Vec<String>,
    /// Repositories inside the folder that hold what no commit of the outer one can.
    pub inner: Vec<(String, InnerWork)>,
    /// What changed in the user's own checkout and repository meanwhile, in words.
    pub outside: Vec<String>,
    /// The secrets that its files or commits have, and `start` has not.
    pub leaks: Vec<Leak>,
}

/// A secret, such as `the value of DB_PASS`, and a file that has it.
#[derive(Clone, Debug)]
pub struct Leak {
    pub what: String,
    pub file: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InnerWork {
    /// A repository or a linked worktree that is no submodule.
    Repository,
    /// Files that the submodule has not committed.
    Files,
    /// Commits that the submodule's remote does not have.
    Commits,
    /// The pointer was moved to a commit that is not checked out, so nothing shows that it exists.
    Pointer,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MergeRequest {
    /// The commit to merge into, and the name of the branch that it is the tip of.
    pub tip: CommitId,
    pub onto: BranchName,
    /// The branch that has the work.
    pub branch: BranchName,
    /// The work is the difference from this commit. Without one, git finds the base as usual.
    pub start: Option<CommitId>,
    /// With a message, a clean result is committed and examined.
    pub message: Option<String>,
    /// Files that the result is to have as the tip has them.
    pub restore: Vec<String>,
    /// The commit that has the work, if `branch` is only what that is called.
    pub work: Option<CommitId>,
    /// A second parent for the result.
    pub parent: Option<CommitId>,
    pub plan: Option<Ticking>,
}

/// What a merge does to the ticks in a plan.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ticking {
    pub file: String,
    /// Each task to tick or to reopen, if the merge changes anything else.
    pub marks: Vec<(TaskKey, bool)>,
    /// Whether the ticks in the work count. A worker's own do not.
    pub keeps_theirs: bool,
}

#[derive(Clone, Debug)]
pub enum Merged {
    Clean(Candidate),
    /// `tree` has the conflict markers in place.
    Conflict {
        tree: TreeId,
        /// A commit of `tree`, if a second parent and a message were given.
        commit: Option<CommitId>,
        files: Vec<String>,
        hunks: String,
    },
}

impl Merged {
    pub fn into_commit(self) -> Option<CommitId> {
        match self {
            Self::Clean(Candidate { commit, .. }) | Self::Conflict { commit, .. } => commit,
        }
    }

    pub fn into_tree(self) -> TreeId {
        match self {
            Self::Clean(Candidate { tree, .. }) | Self::Conflict { tree, .. } => tree,
        }
    }
}

/// What would land.
#[derive(Clone, Debug, Default)]
pub struct Candidate {
    /// The commit that was merged.
    pub work: CommitId,
    pub tree: TreeId,
    /// A commit of `tree` on the tip, if one was asked for and there is anything to commit.
    pub commit: Option<CommitId>,
    /// How `tree` differs from the tip.
    pub changes: Vec<Change>,
    /// Files that gain conflict markers.
    pub marked: Vec<String>,
    /// New or changed files that are too large to land. A file in Git LFS is only a small pointer.
    pub oversized: Vec<String>,
    /// Each new or changed symbolic link, with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Ignored files of the user's checkout that a merge would overwrite without a word.
    pub overwritten: Vec<String>,
    /// New names that differ only in letter case from another, each with that other.
    pub lookalikes: Vec<(String, String)>,
}

/// A diff that has been written to a file.
#[derive(Clone, Debug)]
pub struct Diff {
    /// The commit that it leads to.
    pub commit: CommitId,
    pub digest: crate::Digest,
    pub bytes: usize,
}

/// A commit of a branch.
#[derive(Clone, Debug)]
pub struct Commit {
    pub id: CommitId,
    pub message: String,
}
