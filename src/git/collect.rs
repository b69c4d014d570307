//! Finds out what an attempt has made, whatever state its worker has left git in.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Checkout;
use super::call::path_list;
use super::checkout::{link, trust, write};
use super::facts::{Change, Collected, CommitId, Entry, TreeId};
use super::listing::{LIST, Listing};
use super::merge::parse_changes;
use super::outgoing::PLAIN_DIFF;
use super::outside::Snapshot;
use crate::base::json::to_json;
use crate::system::{files, input, parallel};
use crate::testing::seam::seam;
use crate::{Digest, Error, Result};

/// What git leaves in its folder while it waits for a person, and what that shows it to be in.
const UNFINISHED: [(&str, &str); 6] = [
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase"),
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("sequencer", "a cherry-pick"),
];

/// How things stood when the worker began.
#[derive(Default, Serialize, Deserialize)]
struct Start {
    commit: CommitId,
    /// The files that it was given, before `setup`.
    tree: TreeId,
    /// What `setup` had left in each repository inside the folder.
    inner: BTreeMap<String, String>,
    outside: Option<Snapshot>,
    /// The digest of the other notes, which a power cut may have emptied.
    notes: Option<Digest>,
}

impl Checkout {
    /// Notes how things stand, once the folder holds `commit` or `tree` and any `setup` has run.
    ///
    /// The notes name no object that only they refer to, so `git gc` takes nothing from them.
    pub fn note_start(
        &self,
        commit: &str,
        tree: Option<&str>,
        was_set_up: bool,
        watches_outside: bool,
    ) -> Result<()> {
        seam!(|_world| Ok(()));
        let given = tree.unwrap_or(commit);
        let mut start = Start { commit: commit.into(), tree: given.into(), ..Start::default() };
        if was_set_up {
            let (index, _) = self.index_of_everything()?;
            let raw = ["diff-index", "--cached", "-z", "--raw", "--ignore-submodules=none", given];
            let set_up = self.with_index(&index, raw).bytes()?;
            self.keep_own_copies(&parse_changes(&set_up))?;
            write(&self.note("set-up"), set_up)?;
            start.inner = self.fingerprints(&self.list(&index)?)?;
        }
        start.outside = watches_outside.then(|| self.repository.snapshot()).transpose()?;
        start.notes = Some(self.digest_of_notes()?);
        write(&self.note("start"), to_json(&start))
    }

    /// How the files differ from the commit that the folder began at. The worker and its index are left alone.
    pub fn difference_so_far(&self, detail: super::Detail) -> Result<Vec<u8>> {
        let start: Start = input::read_typed(&self.note("start"))?.unwrap_or_default();
        let index = self.note(&format!("peek-{}", fastrand::u32(..)));
        let git = |words: &[&str]| self.with_index(&index, words.iter().copied()).bytes();
        let diff = git(&["read-tree", &start.tree])
            .and_then(|_| {
                git(&["add", "--intent-to-add", "--ignore-errors", "."]).or(Ok(Vec::new()))
            })
            .and_then(|_| {
                git(&[&["diff"][..], &PLAIN_DIFF, &[detail.flag(), &start.commit, "--"]].concat())
            });
        files::remove_if_present(&index).and(diff)
    }

    /// Whether a worker may have begun here.
    pub fn has_begun(&self) -> bool {
        self.path.is_dir() && self.note("start").exists()
    }

    fn digest_of_notes(&self) -> Result<Digest> {
        Ok(Digest::of(&[self.read_note("set-up")?, self.read_note("included")?].concat()))
    }

    /// No commit of the user's has what `setup` made, so a prune could take it from under a worker's commit.
    fn keep_own_copies(&self, set_up: &[Change]) -> Result<()> {
        let files = set_up.iter().map(|change| &change.after);
        let files = files.filter(|it| it.exists() && it.mode != Entry::SUBMODULE);
        let ids: String = files.map(|it| format!("{}\n", it.id)).collect();
        if !ids.is_empty() {
            let pack = self.as_worker("".as_ref(), ["pack-objects", "--quiet"]);
            let packs = self.git_dir().join("objects/pack");
            let name = pack.args([packs.join("pack")]).input(ids).text()?;
            // The worker's own `git gc` would drop whatever the user's store has too.
            write(&packs.join(format!("pack-{name}.keep")), "")?;
        }
        Ok(())
    }

    /// Takes stock. Doing so again gives the same result.
    pub fn collect(&self) -> Result<Collected> {
        seam!(|world| world.collect(&self.path));
        if !self.path.is_dir() {
            return Err(Error::failed("its folder is gone"));
        }
        let start = input::read_typed::<Start>(&self.note("start"))?;
        // Without its notes, what `setup` made and the copied secrets would be taken for work.
        let notes = self.digest_of_notes()?;
        let start = start.filter(|start| start.notes.is_none_or(|noted| noted == notes));
        let start =
            start.ok_or_else(|| Error::failed("the notes on how its folder began are lost"))?;
        let (index, workers) = self.index_of_everything()?;
        let (mut listing, tree) = self.tree_of_work(&index)?;
        let changes = self.repository.changes(&start.commit, &tree)?;

        // A submodule that the worker has taken out of the tree may still hold its commits.
        let removed = changes.iter().filter(|it| it.before.mode == Entry::SUBMODULE);
        for change in removed.filter(|change| !change.after.exists()) {
            listing.add_if_absent(&change.path, &change.before);
        }
        let commits = self.own_commits(&start.commit, &tree)?;
        let git_dir = self.git_dir();
        let outside = start.outside.map(|then| {
            let unknown = |error| vec![format!("what cannot be read ({error})")];
            self.repository.changes_since(&then).unwrap_or_else(unknown)
        });
        Ok(Collected {
            is_untouched: tree == start.tree
                || start.tree == start.commit.tree() && changes.is_empty(),
            undone: self.undone(commits.forked_at.as_deref(), &start.commit, &changes)?,
            inner: self.inner_work(&listing, &workers, &changes, &start.inner)?,
            unfinished: UNFINISHED.iter().find(|it| git_dir.join(it.0).exists()).map(|it| it.1),
            unmerged: workers.unmerged.iter().map(|path| path.display().to_string()).collect(),
            outside: outside.unwrap_or_default(),
            parents: commits.parents,
            strays: commits.strays,
            leaks: Vec::new(),
            start: start.commit,
            tree,
            changes,
        })
    }

    /// Everything that `index` lists, and the tree of as much of it as is the worker's doing.
    fn tree_of_work(&self, index: &Path) -> Result<(Listing, TreeId)> {
        // `add` has just looked at every file. If it changed nothing, this is still the worker's index too.
        if index.metadata().is_ok_and(|it| it.nlink() == 1) {
            trust(index)?;
        }
        let write_tree = || self.with_draft(index, ["write-tree"]).name::<TreeId>();
        let (listing, whole) = parallel::join(|| self.list(index), write_tree);
        let (listing, set_up) = (listing?, parse_changes(&self.read_note("set-up")?));
        // What earlier legs left in the cache is not this one's work, though it may have stopped ignoring that.
        let inherited = self.inherited(listing.paths())?;
        if set_up.is_empty() && inherited.is_empty() {
            return Ok((listing, whole?));
        }
        self.take_back(index, &listing, &set_up)?;
        let remove = self.with_draft(index, ["update-index", "--force-remove", "-z", "--stdin"]);
        remove.input(path_list(inherited)).bytes()?;
        Ok((listing, write_tree()?))
    }

    /// A new index of every file that is here and is not ignored, and what the worker's own has.
    ///
    /// From the worker's index it takes only which ignored files are meant to be tracked.
    pub(super) fn index_of_everything(&self) -> Result<(PathBuf, Listing)> {
        self.remove_planted_links()?;
        let (first, index, theirs) =
            (self.note("index"), self.note("index-now"), self.git_dir().join("index"));
        files::remove_if_present(&index.with_added_extension("lock"))?;
        link(&first, &index)?;
        let inode = |file: &Path| file.metadata().map(|it| it.ino()).ok();
        let is_own = inode(&theirs).is_some_and(|theirs| Some(theirs) != inode(&first));
        let listed = is_own.then(|| self.as_worker("".as_ref(), LIST).bytes().ok()).flatten();
        let workers = listed.as_deref().map(Listing::parse);
        let update = |flag, paths: Vec<&Path>| match paths.is_empty() {
            true => Ok(Vec::new()),
            false => self
                .with_draft(&index, ["update-index", flag, "--replace", "-z", "--stdin"])
                .input(path_list(paths))
                .bytes(),
        };
        if let Some(workers) = &workers {
            let ours = self.list(&index)?;
            update("--force-remove", ours.paths().filter(|path| !workers.has(path)).collect())?;
        }
        self.with_draft(&index, ["add", "--all"]).bytes()?;
        if let Some(workers) = &workers {
            let ours = self.list(&index)?;
            let is_beyond_link = |path: &Path| path.ancestors().any(|it| ours.has(it));
            let is_file =
                |path| self.path.join(path).symlink_metadata().is_ok_and(|it| !it.is_dir());
            let forced = workers.paths().filter(|it| !is_beyond_link(it) && is_file(*it));
            update("--add", forced.collect())?;
            let hidden = workers
                .entries()
                .filter(|(path, _)| workers.skipped.contains(*path) && !ours.has(path));
            self.set_entries(&index, hidden)?;
        }
        // The folder's own rules may not ignore them, and a worker may have added one by force.
        update("--force-remove", self.copies()?.iter().map(PathBuf::as_path).collect())?;
        Ok((index, workers.unwrap_or_default()))
    }

    pub(super) fn list(&self, index: &Path) -> Result<Listing> {
        Ok(Listing::parse(&self.with_index(index, LIST).bytes()?))
    }

    /// Takes out of `index` each change of `setup`'s that the worker has left as it was.
    fn take_back(&self, index: &Path, listing: &Listing, set_up: &[Change]) -> Result<()> {
        let is_as_left = |change: &&Change| {
            listing.get(&change.path) == Some(&change.after).filter(|it| it.exists())
        };
        self.set_entries(index, set_up.iter().filter(is_as_left).map(|it| (&*it.path, &it.before)))
    }

    pub(super) fn set_entries<'a>(
        &self,
        index: &Path,
        entries: impl Iterator<Item = (&'a Path, &'a Entry)>,
    ) -> Result<()> {
        let line = |(path, Entry { mode, id }): (&Path, &Entry)| {
            [format!("{mode:o} {id}\t").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()
        };
        let lines: Vec<u8> = entries.flat_map(line).collect();
        if !lines.is_empty() {
            self.with_draft(index, ["update-index", "-z", "--index-info"]).input(lines).bytes()?;
        }
        Ok(())
    }

    /// The files that `changes` put back as they were at `forked_at`, a commit before `start`.
    fn undone(
        &self,
        forked_at: Option<&str>,
        start: &str,
        changes: &[Change],
    ) -> Result<Vec<String>> {
        let Some(forked_at) = forked_at else { return Ok(Vec::new()) };
        let since = self.repository.changes(forked_at, start)?;
        let then: BTreeMap<_, _> = since.iter().map(|it| (&it.path, &it.before)).collect();
        let is_undone = |change: &&Change| then.get(&change.path) == Some(&&change.after);
        Ok(changes.iter().filter(is_undone).map(Change::name).collect())
    }
}
