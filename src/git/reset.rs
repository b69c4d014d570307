//! Makes a used folder the same as a new one, apart from its cache, by writing only what differs.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::Checkout;
use super::call::{fields, path_list, path_of};
use super::checkout::{link, write};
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
    /// The modes that a new folder and a new file have. A new program has the folder's.
    modes: [u32; 2],
}

impl Checkout {
    /// Does what [`create`](Self::create) does, to the files that `index` describes. If that cannot
    /// be done exactly, it gives `None`, and the folder has to be made anew. Else it says whether any cache is left.
    pub fn reset(
        &self,
        commit: &str,
        tree: Option<&str>,
        index: &Path,
        is_cached: IsCached<'_>,
    ) -> Option<bool> {
        seam!(|_world| None);
        let tried = self.try_to_reset(commit, tree, index, is_cached);
        tried.inspect_err(|error| tracing::debug!(%error, "a folder is made anew")).ok()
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

    /// Whether any submodule is checked out here.
    pub fn has_submodules_out(&self, index: &Path) -> Result<bool> {
        let is_out = |(path, entry): (&Path, &Entry)| {
            entry.mode == Entry::SUBMODULE && self.path.join(path).join(".git").exists()
        };
        Ok(self.list(index)?.entries().any(is_out))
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
    ) -> Result<bool> {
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
        // An earlier leg may have edited its copy, inside the cache.
        let included =
            self.repository.included()?.into_iter().filter(|it| !files.contains(it.as_os_str()));
        let is_reached =
            |file: &PathBuf| file.ancestors().skip(1).all(|it| !self.path.join(it).is_symlink());
        included.filter(is_reached).try_for_each(|it| files::remove_tree(&self.path.join(it)))?;
        let mut sweep = Sweep {
            root: &self.path,
            files,
            folders,
            is_cached,
            cached: Vec::new(),
            modes: self.new_modes()?,
        };
        sweep.clear("".as_ref())?;
        self.fill(commit, tree, Some(index))?;
        self.require_ignored(&sweep.cached)?;
        write(&self.note("cached"), path_list(&sweep.cached)).map(|()| !sweep.cached.is_empty())
    }

    /// The modes that a new folder and a new file get here.
    fn new_modes(&self) -> Result<[u32; 2]> {
        let sample = self.path.with_extension("sample");
        let _ = fs::remove_dir(&sample);
        let mode = fs::create_dir(&sample)
            .and_then(|()| sample.metadata())
            .doing("create", &sample)?
            .mode()
            & 0o7777;
        fs::remove_dir(&sample).doing("remove", &sample).map(|()| [mode, mode & 0o666])
    }

    /// The files among `paths` that were in the cache before this folder was lent, and are untouched since.
    pub(super) fn inherited<'a>(
        &self,
        paths: impl Iterator<Item = &'a Path>,
    ) -> Result<Vec<&'a Path>> {
        let cached = BTreeSet::from_iter(fields(&self.read_note("cached")?).map(path_of));
        let changed_at =
            |file: &Path| file.symlink_metadata().ok().map(|it| (it.ctime(), it.ctime_nsec()));
        let lent_at = changed_at(&self.note("cached"));
        let is_inherited = |path: &&Path| {
            path.ancestors().any(|it| cached.contains(it))
                && changed_at(&self.path.join(path)) < lent_at
        };
        Ok(paths.take_while(|_| !cached.is_empty()).filter(is_inherited).collect())
    }

    /// The committed files that have changed since the folder was made.
    pub fn altered(&self) -> Result<Vec<PathBuf>> {
        seam!(|_world| Ok(Vec::new()));
        let call = self.with_index(&self.note("index"), ["ls-files", "-z", "--modified"]);
        Ok(fields(&call.bytes()?).map(path_of).collect())
    }

    /// A cache that git does not ignore would be taken for the next leg's work.
    fn require_ignored(&self, cached: &[PathBuf]) -> Result<()> {
        if cached.is_empty() {
            return Ok(());
        }
        let index = self.path.join(".git/index");
        let call = self.with_index(&index, ["check-ignore", "--no-index", "-z", "--stdin"]);
        let (_, ignored) = call.input(path_list(cached)).exiting(&[0, 1])?;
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
    fn is_as_new(&self, file: &fs::DirEntry) -> bool {
        let modes = self.modes.map(|mode| mode & 0o777);
        file.metadata().is_ok_and(|it| it.is_symlink() || modes.contains(&(it.mode() & 0o7777)))
    }

    fn clear(&mut self, folder: &Path) -> Result<()> {
        let place = self.root.join(folder);
        let mode = place.symlink_metadata().doing("read", &place)?.permissions().mode();
        require!(mode & 0o700 == 0o700, "{} has been closed", place.display());
        if mode & 0o7777 != self.modes[0] {
            fs::set_permissions(&place, fs::Permissions::from_mode(self.modes[0]))
                .doing("change", &place)?;
        }
        for entry in fs::read_dir(&place).doing("read", &place)? {
            let entry = entry.doing("read", &place)?;
            let (path, is_folder) =
                (folder.join(entry.file_name()), entry.file_type().doing("read", &place)?.is_dir());
            match is_folder {
                // git sees only whether a file is a program, so one with any other mode is written anew.
                false if self.files.contains(path.as_os_str()) && self.is_as_new(&entry) => {}
                true if self.folders.contains(path.as_os_str()) => self.clear(&path)?,
                _ if entry.file_name() == ".git" => files::remove_tree(&entry.path())?,
                _ if (self.is_cached)(&path, is_folder)
                    && !self.files.contains(path.as_os_str()) =>
                {
                    self.cached.push(path)
                }
                // A cache may be further down, and then this stays as the way to it.
                true => self.clear(&path).map(|()| _ = fs::remove_dir(entry.path()))?,
                false => files::remove_tree(&entry.path())?,
            }
        }
        Ok(())
    }
}
