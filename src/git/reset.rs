//! Makes a used folder the same as a new one, apart from its cache, by writing only what differs.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::Checkout;
use super::call::{fields, path_list, path_of};
use super::checkout::{link, trust, write};
use super::facts::{Change, Entry};
use super::inventory::{Inventory, Stamp, Stamps};
use super::sweep::{IsCached, Sweep, Swept};
use crate::base::error::require;
use crate::system::{files, parallel};
use crate::testing::seam::seam;
use crate::{Digest, Result};

impl Checkout {
    /// Does what [`create`](Self::create) does, and keeps the folder's index as `index` for the next time.
    ///
    /// With `is_cached`, it resets the files that are here if that can be done exactly, and says
    /// whether any cache is left.
    pub fn renew(
        &self,
        commit: &str,
        tree: Option<&str>,
        index: &Path,
        is_cached: Option<IsCached<'_>>,
    ) -> Result<bool> {
        seam!(|_world| self.create(commit, tree).map(|()| false));
        let reset = is_cached.and_then(|is_cached| {
            let tried = self.reset(commit, tree, index, is_cached);
            tried.inspect_err(|error| tracing::debug!(%error, "a folder is made anew")).ok()
        });
        let (is_warm, files) = match reset {
            Some((is_warm, files)) => (is_warm, tree.is_none().then_some(files)),
            None => self.create(commit, tree).map(|()| (false, None))?,
        };
        link(&self.git_dir().join("index"), index)?;
        let files = files.map_or_else(|| self.stamp_all(index), Ok)?;
        let inventory = Inventory {
            tree: tree.unwrap_or(commit).into(),
            index: Digest::of_file(index)?,
            files,
        };
        inventory.write(&index.with_extension("files")).map(|()| is_warm)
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

    /// Says whether any cache is left, and gives the stamps of the files of `commit`.
    fn reset(
        &self,
        commit: &str,
        tree: Option<&str>,
        index: &Path,
        is_cached: IsCached<'_>,
    ) -> Result<(bool, Stamps)> {
        require!(!self.path.is_symlink(), "it has been replaced by a link");
        let Inventory { tree: before, index: digest, mut files } =
            Inventory::read(&index.with_extension("files"))?;
        require!(Digest::of_file(index)? == digest, "its index has been written into");
        let changes = self.repository.changed_entries(&before, commit)?;
        // New attributes change how files are written that have not changed themselves.
        require!(
            !changes.iter().any(|it| it.path.ends_with(".gitattributes")),
            "its attributes differ"
        );
        for change in changes.iter().filter(|it| it.before.exists()) {
            files.insert(&change.path, Stamp::default());
        }
        // An earlier leg may have edited its copy of an included file, inside the cache.
        let included = self.repository.included()?.into_iter();
        let is_reached =
            |file: &PathBuf| file.ancestors().skip(1).all(|it| !self.path.join(it).is_symlink());
        included.filter(is_reached).try_for_each(|it| files::remove_tree(&self.path.join(it)))?;

        self.forget();
        let (swept, moved) = parallel::join(
            || Sweep::new(&self.path, &files, is_cached)?.run(),
            || self.move_index(index, &changes),
        );
        let (Swept { missing, cached }, ()) = (swept?, moved?);
        let mut missing = BTreeSet::from_iter(missing);
        for Change { path, after, .. } in changes {
            if after.exists() {
                missing.insert(path);
            } else {
                files.remove(&path);
                missing.remove(&path);
            }
        }
        self.create_repository(commit)?;
        // Even with nothing to write, this gives the index its checksum and its true time.
        let flags = ["checkout-index", "--force", "--index", "-z", "--stdin"];
        self.with_index(&self.note("index"), flags).input(path_list(&missing)).bytes()?;
        self.stamp(&Vec::from_iter(missing), &mut files);
        self.finish(tree)?;
        self.require_ignored(&cached)?;
        write(&self.note("cached"), path_list(&cached)).map(|()| (!cached.is_empty(), files))
    }

    /// Makes the folder's first index from `kept` and the `changes` since. It looks at no file.
    fn move_index(&self, kept: &Path, changes: &[Change]) -> Result<()> {
        let index = self.note("index");
        link(kept, &index)?;
        // The sweep finds what has been touched.
        trust(&index)?;
        // A file may take the place of a folder, so what goes comes first.
        let (added, removed): (Vec<_>, Vec<_>) = changes.iter().partition(|it| it.after.exists());
        self.set_entries(&index, removed.iter().chain(&added).map(|it| (&*it.path, &it.after)))
    }

    fn stamp_all(&self, index: &Path) -> Result<Stamps> {
        let names = self.with_index(index, ["ls-files", "-z"]).bytes()?;
        let mut files = Stamps::default();
        self.stamp(&Vec::from_iter(fields(&names).map(path_of)), &mut files);
        Ok(files)
    }

    fn stamp(&self, paths: &[PathBuf], files: &mut Stamps) {
        let stamp =
            |path: &PathBuf| self.path.join(path).symlink_metadata().map(|it| Stamp::of(&it));
        for (path, stamp) in paths.iter().zip(parallel::map(paths, stamp)) {
            files.insert(path, stamp.unwrap_or_default());
        }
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
