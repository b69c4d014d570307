//! Git, through the user's own `git` program. Nothing here changes the user's checkout or index.
//!
//! This module does and reports. What a report means for a leg is for `flight::attempt` to say.

mod call;
mod checkout;
mod collect;
mod commits;
mod confined;
mod customs;
pub mod facts;
mod ignored;
mod included;
mod inner;
mod inventory;
mod listing;
mod merge;
mod outgoing;
mod outside;
mod refs;
mod reset;
mod settings;
mod sweep;
mod ticks;
#[cfg(any(test, feature = "temporal"))]
mod transfer;
mod trees;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use self::call::Call;
pub use self::checkout::Checkout;
pub use self::customs::Customs;
use self::facts::CommitId;
pub use self::ignored::{dotenv_files, secrets_of};
pub use self::outgoing::{Detail, Patch};
pub use self::refs::branch_ref;
pub use self::settings::Settings;
pub use self::sweep::IsCached;
use crate::system::process::Deadline;
use crate::{Error, Result};

/// Set when contrail is run from a git hook, and they would aim every command at that checkout.
pub const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

/// The bound on a command that is no part of an attempt.
const DEFAULT_LIMIT: Duration = Duration::from_secs(120);
/// The first git that can merge without a checkout.
const OLDEST_GIT: [u32; 2] = [2, 38];

/// The nearest folder at or above `folder` that is the root of a checkout.
pub fn root_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

/// The user's repository.
#[derive(Clone)]
pub struct Repository {
    root: PathBuf,
    deadline: Deadline,
    /// Where running commands are noted, so that a later driver can end them.
    traces: Option<PathBuf>,
    guard: Option<Arc<confined::Guard>>,
    layout: Arc<OnceLock<Layout>>,
    has_identity: Arc<OnceLock<bool>>,
}

/// Where a repository keeps things, and what a private repository has to take over from it.
#[derive(Clone)]
struct Layout {
    /// This checkout's own git folder, and the one that all linked checkouts share.
    git_dir: PathBuf,
    common_dir: PathBuf,
    object_format: String,
    settings: Settings,
}

impl Repository {
    pub fn at(root: &Path) -> Self {
        Self {
            root: root.into(),
            deadline: DEFAULT_LIMIT.into(),
            traces: None,
            guard: None,
            layout: Arc::default(),
            has_identity: Arc::default(),
        }
    }

    pub fn traced_in(self, folder: PathBuf) -> Self {
        Self { traces: Some(folder), ..self }
    }

    /// This repository, with another time limit on each command.
    pub fn within(&self, deadline: impl Into<Deadline>) -> Self {
        Self { deadline: deadline.into(), ..self.clone() }
    }

    /// Runs any git command in the checkout, and gives what it printed.
    pub fn run<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Result<String> {
        self.git(arguments).text()
    }

    pub fn check_version(&self) -> Result<()> {
        let said = self.run(["version"])?;
        let numbers = said.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok());
        if numbers.take(2).ge(OLDEST_GIT) {
            return Ok(());
        }
        let [major, minor] = OLDEST_GIT;
        Err(Error::input(format!("this is {said}, and landing a leg needs {major}.{minor}"))
            .hint("install a newer git"))
    }

    /// The folder that the linked checkouts of one repository have in common.
    pub fn common_dir(&self) -> Result<&Path> {
        Ok(&self.layout()?.common_dir)
    }

    /// Whether git knows whose name to put on a commit.
    pub fn has_identity(&self) -> bool {
        *self.has_identity.get_or_init(|| {
            ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"]
                .iter()
                .all(|name| self.run(["var", name]).is_ok())
        })
    }

    /// Makes a commit that no branch has yet.
    pub fn commit(&self, tree: &str, parents: &[CommitId], message: &str) -> Result<CommitId> {
        self.commit_call(tree, parents, message, &[]).name()
    }

    fn commit_call(
        &self,
        tree: &str,
        parents: &[CommitId],
        message: &str,
        flags: &[&str],
    ) -> Call<'_> {
        let parents = parents.iter().flat_map(|parent| ["-p", parent.as_str()]);
        let mut call =
            self.git(["commit-tree", "-m", message]).args(flags).args(parents).args([tree]);
        if !self.has_identity() {
            for role in ["AUTHOR", "COMMITTER"] {
                call = call.env(&format!("GIT_{role}_NAME"), "contrail");
                call = call.env(&format!("GIT_{role}_EMAIL"), "contrail@localhost");
            }
        }
        call
    }

    fn git<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Call<'_> {
        Call::new(self, &self.root, arguments)
    }

    /// [`git`](Self::git), for a command that needs only objects. git would load the whole index all the same.
    fn on_objects<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Call<'_> {
        self.git(arguments).env("GIT_INDEX_FILE", self.root.join(".contrail-no-index"))
    }

    /// [`git`](Self::git), with the user's hooks and settings as they are.
    fn as_user<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Call<'_> {
        Call::with_settings(self, &self.root, &[], arguments)
    }

    fn layout(&self) -> Result<&Layout> {
        if let Some(layout) = self.layout.get() {
            return Ok(layout);
        }
        let ask = |flag| self.git(["rev-parse", "--path-format=absolute", flag]).text();
        let layout = Layout {
            git_dir: ask("--git-dir")?.into(),
            common_dir: ask("--git-common-dir")?.into(),
            object_format: ask("--show-object-format")?,
            settings: Settings::read(self)?,
        };
        Ok(self.layout.get_or_init(|| layout))
    }
}
