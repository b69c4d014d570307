//! Makes a used folder the same as a new one, apart from its cache, by writing only what differs.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::Checkout;
use super::call::{fields, path_list, path_of};
use super::checkout::link;
use super::facts::Entry;
use crate::base::error::{IoContext, require};
use crate::system::files;
use crate::testing::seam::seam;
use crate::{Digest, Result};

/// Says whether a path, which is a folder or not, is to stay.
pub type IsCached<'a> = &'a dyn Fn(&Path, bool) -> bool;

/// One pass over a folder, which removes all that is neither tracked nor cached.
struct Sweep<'a> {
    root: &'a Path,
    files: HashSet<&'a OsStr>,
    folders: HashSet<&'a OsStr>,
    is_cached: IsCached<'a>,
    cached: Vec<PathBuf>,
}

impl Checkout {
    /// Does what [`create`](Self::create) does, to the files that `index` describes. If that cannot
    /// be done exactly, it says no, and the folder has to be made anew.
    pub fn reset(
        &self,
        commit: &str,
        tree: Option<&str>,
        index: &Path,
        is_cached: IsCached<'_>,
    ) -> bool {
        seam!(|_world| false);
        let tried = self.try_to_reset(commit, tree, index, is_cached);
        tried.inspect_err(|error| tracing::debug!(%error, "a folder is made anew")).is_ok()
    }

    /// Keeps the index of a folder that has just been made, for a later [`reset`](Self::reset).
    pub fn keep_index(&self, index: &Path) -> Result<()> {
        seam!(|_world| Ok(()));
        link(&self.path.join(".git/index"), index)
    }

    /// The ignored paths that are here. A folder stands for all that is in it.
    pub fn ignored_paths(&self, index: &Path) -> Result<Vec<PathBuf>> {
        let flags =
            ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let listed = self.with_index(index, flags).args(["--no-empty-directory"]).bytes()?;
        Ok(fields(&listed).map(path_of).collect())
    }

    /// The present digest of each file that `index` lists and `is_wanted` picks.
    pub fn digests(
        &self,
        index: &Path,
        is_wanted: &dyn Fn(&Path) -> bool,
    ) -> Result<Vec<(PathBuf, Option<Digest>)>> {
        let digest = |path: &Path| {
            let file = Some(self.path.join(path)).filter(|file| file.is_file());
            (path.to_owned(), file.and_then(|file| Digest::of_file(&file).ok()))
        };
        Ok(self.list(index)?.paths().filter(|path| is_wanted(path)).map(digest).collect())
    }

    fn try_to_reset(
        &self,
        commit: &str,
        tree: Option<&str>,
        index: &Path,
        is_cached: IsCached<'_>,
    ) -> Result<()> {
        require!(index.is_file() && !self.path.is_symlink(), "it has not been used before");
        // New attributes change how files are written that have not changed themselves.
        let attributes = ["diff-index", "--cached", "--name-only", commit, "--", "*.gitattributes"];
        require!(self.with_index(index, attributes).bytes()?.is_empty(), "its attributes differ");
        let listing = self.list(index)?;
        // A new folder has its submodules empty, so they count as untracked.
        let tracked = listing.entries().filter(|(_, entry)| entry.mode != Entry::SUBMODULE);
        let files: HashSet<&OsStr> = tracked.map(|(path, _)| path.as_os_str()).collect();
        let mut folders = HashSet::default();
        for file in &files {
            let _ = Path::new(*file).ancestors().skip(1).all(|it| folders.insert(it.as_os_str()));
        }
        let mut sweep = Sweep { root: &self.path, files, folders, is_cached, cached: Vec::new() };
        sweep.clear("".as_ref())?;
        self.fill(commit, tree, Some(index))?;
        self.require_ignored(sweep.cached)
    }

    /// A cache that git does not ignore would be taken for the next leg's work.
    fn require_ignored(&self, cached: Vec<PathBuf>) -> Result<()> {
        if cached.is_empty() {
            return Ok(());
        }
        let index = self.path.join(".git/index");
        let call = self.with_index(&index, ["check-ignore", "--no-index", "-z", "--stdin"]);
        let (_, ignored) = call.input(path_list(&cached)).exiting(&[0, 1])?;
        let ignored: HashSet<PathBuf> = fields(&ignored).map(path_of).collect();
        // A virtual environment has a `.gitignore` of its own, which covers all that is in it.
        let holds_untracked = |path: &&PathBuf| {
            let flags = ["--literal-pathspecs", "ls-files", "--others", "--exclude-standard", "--"];
            !self.with_index(&index, flags).args([path]).bytes().is_ok_and(|it| it.is_empty())
        };
        let stray = cached.iter().filter(|path| !ignored.contains(*path)).find(holds_untracked);
        if let Some(stray) = stray {
            tracing::warn!(
                "{stray:?} is in the graph's cache and git does not ignore it, so no cache is kept"
            );
        }
        require!(stray.is_none(), "its cache is not ignored");
        Ok(())
    }
}

impl Sweep<'_> {
    fn clear(&mut self, folder: &Path) -> Result<()> {
        let place = self.root.join(folder);
        let mode = place.symlink_metadata().doing("read", &place)?.permissions().mode();
        require!(mode & 0o700 == 0o700, "{} has been closed", place.display());
        for entry in fs::read_dir(&place).doing("read", &place)? {
            let entry = entry.doing("read", &place)?;
            let (path, is_folder) =
                (folder.join(entry.file_name()), entry.file_type().doing("read", &place)?.is_dir());
            match is_folder {
                false if self.files.contains(path.as_os_str()) => {}
                true if self.folders.contains(path.as_os_str()) => self.clear(&path)?,
                _ if entry.file_name() == ".git" => files::remove_tree(&entry.path())?,
                _ if (self.is_cached)(&path, is_folder) => self.cached.push(path),
                // A cache may be further down, and then this stays as the way to it.
                true => self.clear(&path).map(|()| _ = fs::remove_dir(entry.path()))?,
                false => files::remove_tree(&entry.path())?,
            }
        }
        Ok(())
    }
}
