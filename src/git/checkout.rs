//! A folder with a private repository, in which one attempt works or one check runs.
//!
//! The repository borrows the user's objects and includes the user's configuration. It shares no
//! ref, stash or lock file, so nothing that a worker does to it reaches the user. contrail itself
//! does not rely on it: its own commands use the user's repository and an index of their own.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::call::Call;
use super::settings::{Scope, quoted};
use super::{Layout, Repository};
use crate::Result;
use crate::base::error::IoContext;
use crate::system::files::{self, Access};
use crate::testing::seam::seam;

#[derive(Clone)]
pub struct Checkout {
    pub(super) repository: Repository,
    pub(super) path: PathBuf,
    /// How the names of contrail's notes on it begin. They are outside the folder.
    notes: PathBuf,
}

impl Checkout {
    pub fn at(repository: &Repository, path: PathBuf, notes: PathBuf) -> Self {
        Self { repository: repository.clone(), path, notes }
    }

    /// Checks out `commit` in place of whatever was here. With a `tree`, the files are that tree's,
    /// as changes that are staged.
    pub fn create(&self, commit: &str, tree: Option<&str>) -> Result<()> {
        seam!(|world| world.check_out(&self.path, commit, tree));
        files::remove_tree(&self.path)?;
        self.forget();
        self.create_repository(commit)?;
        // With 0, git writes the files on every core.
        let flags = ["-c", "checkout.workers=0", "read-tree", "--reset", "-u", commit];
        self.with_index(&self.note("index"), flags).bytes()?;
        self.finish(tree)
    }

    /// Gives the folder its index, any `tree` and the included files, once it has the files of its commit.
    pub(super) fn finish(&self, tree: Option<&str>) -> Result<()> {
        // git replaces an index and never writes into one, so the note stays as it is now. A copy
        // would have a later time, and git would miss a change made within the same instant.
        let index = self.git_dir().join("index");
        link(&self.note("index"), &index)?;
        if let Some(tree) = tree {
            self.with_index(&index, ["read-tree", "--reset", "-u", tree]).bytes()?;
        }
        self.copy_included()
    }

    pub(super) fn create_repository(&self, commit: &str) -> Result<()> {
        let (git_dir, common) = (self.path.join(".git"), self.repository.common_dir()?);
        for folder in ["objects/info", "refs", "info", "hooks"] {
            files::create_dir(&git_dir.join(folder), Access::Shared)?;
        }
        let mut refs = String::new();
        for (name, id) in self.repository.refs(&["refs/heads", "refs/tags", "refs/remotes"])? {
            let _ = writeln!(refs, "{id} {name}");
        }
        write(&git_dir.join("HEAD"), format!("{commit}\n"))?;
        write(&git_dir.join("packed-refs"), refs)?;
        link(&git_dir.join("packed-refs"), &self.note("refs"))?;
        let hooks = files::names_in(&common.join("hooks"))?.into_iter();
        let hooks = hooks.filter(|it| !it.ends_with(".sample")).map(|it| format!("hooks/{it}"));
        let copied = ["shallow", "info/exclude", "info/attributes"].map(String::from);
        for file in copied.into_iter().chain(hooks).filter(|file| common.join(file).is_file()) {
            fs::copy(common.join(&file), git_dir.join(&file)).doing("copy", &common.join(file))?;
        }
        self.attach()
    }

    /// Points the private repository at the user's, which may have moved since it was made.
    pub fn attach(&self) -> Result<()> {
        self.remove_planted_links()?;
        let git_dir = self.path.join(".git");
        let layout = self.repository.layout()?;
        let objects = layout.common_dir.join("objects").to_string_lossy().into_owned();
        // `git clone` cannot follow a quoted path, so only one that needs quotes gets them.
        let objects = if objects.contains('\n') { quoted(&objects) } else { objects };
        write(&git_dir.join("objects/info/alternates"), objects + "\n")?;
        // git-crypt looks for its key in the git folder.
        let (key, shortcut) = (layout.git_dir.join("git-crypt"), git_dir.join("git-crypt"));
        if key.is_dir() {
            files::remove_if_present(&shortcut)?;
            std::os::unix::fs::symlink(key, &shortcut).doing("create", &shortcut)?;
        }
        // A confined command cannot read a file that holds a credential, so git must not need that file.
        let included = match layout.settings.stand_in(Scope::Local) {
            Some(text) => {
                write(&git_dir.join("config.user"), text).map(|()| "config.user".into())?
            }
            None => layout.common_dir.join("config"),
        };
        write(&git_dir.join("config"), configuration(layout, &included))
    }

    /// Clears the locks that a worker's git left when it was killed. Nothing may be running here.
    pub fn unlock(&self) {
        if self.remove_planted_links().is_err() {
            return;
        }
        let git_dir = self.git_dir();
        for name in files::names_in(&git_dir)
            .unwrap_or_default()
            .iter()
            .filter(|name| name.ends_with(".lock"))
        {
            let _ = fs::remove_file(git_dir.join(name));
        }
    }

    /// Removes contrail's notes on it.
    pub fn forget(&self) {
        for name in
            ["index", "index.lock", "index-now", "refs", "start", "set-up", "included", "cached"]
        {
            let _ = fs::remove_file(self.note(name));
        }
    }

    /// The folder's own `.git`.
    pub(super) fn git_dir(&self) -> PathBuf {
        self.path.join(".git")
    }

    pub(super) fn note(&self, name: &str) -> PathBuf {
        let mut path = self.notes.clone().into_os_string();
        path.push(name);
        path.into()
    }

    /// A note that was never written is empty.
    pub(super) fn read_note(&self, name: &str) -> Result<Vec<u8>> {
        match fs::read(self.note(name)) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(Vec::new()),
            read => read.doing("read", &self.note(name)),
        }
    }

    /// A command on this folder's files, which reads and writes the user's objects.
    pub(super) fn with_index<'a>(
        &self,
        index: &Path,
        arguments: impl IntoIterator<Item = &'a str>,
    ) -> Call<'_> {
        let whole = ["-c", "core.sparseCheckout=false"];
        // Without a layout the repository is gone, and git says so itself.
        let git_dir = self.repository.layout().map(|layout| layout.git_dir.clone());
        Call::new(&self.repository, &self.path, whole.into_iter().chain(arguments))
            .env("GIT_DIR", git_dir.unwrap_or_else(|_| self.repository.root.join(".git")))
            .env("GIT_WORK_TREE", &self.path)
            .env("GIT_INDEX_FILE", index)
    }

    /// [`with_index`](Self::with_index), for an index that only contrail's git will read.
    ///
    /// Its checksum takes longer than the rest of writing it, and only other programs ask for one.
    pub(super) fn with_draft<'a>(
        &self,
        index: &Path,
        arguments: impl IntoIterator<Item = &'a str>,
    ) -> Call<'_> {
        self.with_index(index, ["-c", "index.skipHash=true"].into_iter().chain(arguments))
    }

    /// A command that sees what the worker's git would, in `folder` under this one.
    pub(super) fn as_worker<'a>(
        &self,
        folder: &Path,
        arguments: impl IntoIterator<Item = &'a str>,
    ) -> Call<'_> {
        Call::new(&self.repository, &self.path.join(folder), arguments)
    }
}

/// Later settings win, so the user's come between the defaults and what has to hold.
fn configuration(
    Layout { common_dir, object_format, settings, .. }: &Layout,
    user: &Path,
) -> String {
    let [lfs, user] = [&common_dir.join("lfs"), user].map(|it| quoted(&it.to_string_lossy()));
    format!(
        "[lfs]\nstorage = {lfs}\n[include]\npath = {user}\n{}\
         [core]\nrepositoryFormatVersion = 1\nbare = false\nsparseCheckout = false\n\
         splitIndex = false\nlogAllRefUpdates = true\n[gc]\nauto = 0\n[maintenance]\nauto = false\n\
         [extensions]\nobjectFormat = {object_format}\n",
        settings.conditional()
    )
}

pub(super) fn write(file: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    fs::write(file, content).doing("write", file)
}

pub(super) fn link(file: &Path, name: &Path) -> Result<()> {
    files::remove_if_present(name)?;
    fs::hard_link(file, name).doing("link", file)
}

/// Keeps git from reading again each file that is as new as `index`, in case it changed within that second.
pub(super) fn trust(index: &Path) -> Result<()> {
    let later = SystemTime::now() + Duration::from_secs(1);
    fs::File::open(index).and_then(|it| it.set_modified(later)).doing("change", index)
}
