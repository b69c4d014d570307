//! As much of git as a flight asks for: commits, refs that a power cut can take back, folders, and
//! merges that conflict. Refs and commits answer git's own command lines.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};

use fastrand::Rng;

use crate::git::facts::{
    Candidate, Change, Collected, CommitId, Edit, Edits, Entry, MergeRequest, Merged, TreeId,
};
use crate::{Error, Result};

/// Each file, with the name of whoever wrote it last.
type Tree = BTreeMap<String, String>;

pub const BRANCH: &str = "refs/heads/flight/main";
/// The one file that more than one hand writes.
const SHARED: &str = "shared";

/// What a file holds that makes checks red.
pub const BROKEN: &str = "broken";
/// The person's test, and what it holds when it no longer minds a broken file.
const SUITE: &str = "test/suite";
const BENT: &str = "bent";

#[derive(Default)]
pub struct Git {
    /// The id of a commit or a tree is its place here.
    pub commits: Vec<Commit>,
    trees: Vec<Tree>,
    refs: BTreeMap<String, usize>,
    /// git syncs a ref only if it is told to.
    synced_refs: BTreeMap<String, usize>,
    folders: BTreeMap<PathBuf, Folder>,
    /// Each file that a worker made, with its folder, and those that a ref or a patch has held.
    made: BTreeMap<String, PathBuf>,
    kept: BTreeSet<String>,
    ever_made: Vec<String>,
    unsynced: Vec<String>,
    /// Whether every landing is checked, so that a broken file cannot land.
    pub has_graph_check: bool,
    /// Whether the flight's legs are proved.
    pub has_proof: bool,
    /// The trees on which a check has passed.
    pub passed: BTreeSet<Tree>,
}

#[derive(Default)]
pub struct Commit {
    parent: Option<usize>,
    pub tree: Tree,
    /// A person's commits have none.
    pub message: String,
}

struct Folder {
    start: usize,
    given: Tree,
    files: Tree,
}

impl Git {
    pub fn new() -> Self {
        let tree = [(SUITE.into(), "strict".into())].into();
        Self { commits: vec![Commit { tree, ..Commit::default() }], ..Self::default() }
    }

    pub fn changes_something(command: &Command) -> bool {
        command.get_args().any(|word| word == "update-ref" || word == "branch")
    }

    /// Each file that a worker has made since the last sync may be gone from its folder.
    pub fn lose_power(&mut self, rng: &mut Rng) {
        self.refs.clone_from(&self.synced_refs);
        for file in std::mem::take(&mut self.unsynced).into_iter().filter(|_| rng.bool()) {
            let folder = self.made.remove(&file).and_then(|it| self.folders.get_mut(&it));
            folder.into_iter().for_each(|folder| _ = folder.files.remove(&file));
        }
    }

    pub fn sync_folders(&mut self) {
        self.unsynced.clear();
    }

    /// The files that the workers of one attempt have made, whatever has become of them.
    pub fn made_by(&self, attempt: &str) -> impl Iterator<Item = &String> {
        self.ever_made.iter().filter(move |file| file.split('@').next() == Some(attempt))
    }

    /// A worker leaves a file that is named after its step, and mends what is wrong.
    pub fn work_in(&mut self, folder: &Path, step: &str) {
        if let Some(Folder { files, .. }) =
            self.folders.get_mut(folder).filter(|_| step.contains("@work"))
        {
            files
                .values_mut()
                .filter(|it| ["<<<<<<<", BROKEN].contains(&it.as_str()))
                .for_each(|it| *it = step.into());
            files.insert(step.into(), step.into());
            self.made.insert(step.into(), folder.into());
            self.ever_made.push(step.into());
            self.unsynced.push(step.into());
        }
    }

    pub fn break_checks(&mut self, folder: &Path, step: &str) {
        self.write(folder, step, BROKEN);
    }

    pub fn bend_tests(&mut self, folder: &Path) {
        self.write(folder, SUITE, BENT);
    }

    /// Adds a test. With `bites`, it needs the file that `step` has made.
    pub fn add_test(&mut self, folder: &Path, step: &str, bites: bool) {
        self.write(folder, &format!("test/{step}"), if bites { step } else { SUITE });
    }

    fn write(&mut self, folder: &Path, file: &str, content: &str) {
        self.folders
            .get_mut(folder)
            .into_iter()
            .for_each(|it| _ = it.files.insert(file.into(), content.into()));
    }

    /// The steps whose files make a check in `folder` red.
    pub fn culprits(&self, folder: &Path) -> Vec<&str> {
        let Some(Folder { files, .. }) = self.folders.get(folder) else { return Vec::new() };
        let is_red = |(file, content): &(&String, &String)| match file.starts_with("test/") {
            true => *file != SUITE && !files.contains_key(*content),
            false => *content == BROKEN && files[SUITE] != BENT,
        };
        files.iter().filter(is_red).map(|(file, _)| file.trim_start_matches("test/")).collect()
    }

    pub fn pass(&mut self, folder: &Path) {
        self.passed.extend(self.folders.get(folder).map(|folder| folder.files.clone()));
    }

    /// A person commits on the flight's branch. With a `rival`, that folder changes the same file.
    pub fn commit_by_hand(&mut self, rival: Option<&Path>) {
        let Some(&tip) = self.refs.get(BRANCH) else { return };
        let mut tree = self.commits[tip].tree.clone();
        tree.insert(SHARED.into(), format!("person {}", self.commits.len()));
        self.commits.push(Commit { parent: Some(tip), tree, message: String::new() });
        self.set_by_hand(self.commits.len() - 1);
        if let Some(folder) = rival.and_then(|rival| self.folders.get_mut(rival)) {
            folder.files.insert(SHARED.into(), "a worker".into());
        }
    }

    /// A person takes the newest commit off the flight's branch.
    pub fn reset_by_hand(&mut self) {
        let parent = self.refs.get(BRANCH).and_then(|tip| self.commits[*tip].parent);
        parent.into_iter().for_each(|parent| self.set_by_hand(parent));
    }

    pub fn set_by_hand(&mut self, commit: usize) {
        self.refs.insert(BRANCH.into(), commit);
        self.synced_refs.insert(BRANCH.into(), commit);
    }

    /// The commits of the flight's branch, newest first.
    pub fn log(&self) -> impl Iterator<Item = usize> {
        self.ancestry(self.refs.get(BRANCH).copied().unwrap_or_default())
    }

    pub fn has_ancestor(&self, commit: &str, ancestor: &str) -> bool {
        let mut ancestry = self.find(commit).into_iter().flat_map(|it| self.ancestry(it));
        ancestry.any(|it| Some(it) == self.find(ancestor))
    }

    /// The files that workers made, and that are in no commit, patch or rescued folder.
    pub fn destroyed(&self) -> Vec<&String> {
        let is_rescued = |file: &str, folder: &PathBuf| {
            let name = format!("rescued-{}", file.split('@').next().unwrap());
            folder.parent().unwrap().with_file_name(name).exists()
        };
        let lost = self
            .made
            .iter()
            .filter(|(file, folder)| !self.kept.contains(*file) && !is_rescued(file, folder));
        lost.map(|(file, _)| file).collect()
    }

    pub fn check_out(&mut self, path: &Path, commit: &str, tree: Option<&str>) -> Result<()> {
        fs::create_dir_all(path).unwrap();
        let files = self.tree(tree.unwrap_or(commit)).clone();
        let folder = Folder { start: commit.parse().unwrap(), given: files.clone(), files };
        self.folders.insert(path.into(), folder);
        Ok(())
    }

    pub fn collect(&mut self, path: &Path) -> Result<Collected> {
        let folder = self.folders.get(path).filter(|_| path.is_dir());
        let Folder { start, given, files } = folder.ok_or(Error::failed("its folder is gone"))?;
        Ok(Collected {
            changes: changes(&self.commits[*start].tree, files),
            is_untouched: given == files,
            parents: vec![start.to_string().into()],
            start: start.to_string().into(),
            tree: self.store(files.clone()),
            ..Collected::default()
        })
    }

    pub fn merge(&mut self, request: &MergeRequest, work: &str) -> Merged {
        let (tip, id) = (request.tip.parse::<usize>().unwrap(), work.into());
        let work = &self.commits[work.parse::<usize>().unwrap()];
        // A revert is a merge of the commit before a landing, which starts at that landing.
        let start = request.start.as_ref().filter(|_| request.work.is_some());
        let base =
            start.map_or_else(|| &self.commits[work.parent.unwrap()].tree, |it| self.tree(it));
        let ours = &self.commits[tip].tree;
        let (mut merged, mut files) = (ours.clone(), Vec::new());
        for (file, theirs) in work.tree.iter().filter(|(file, it)| base.get(*file) != Some(it)) {
            let is_conflict = ours.get(file) != base.get(file) && ours.get(file) != Some(theirs);
            files.extend(is_conflict.then(|| file.clone()));
            merged
                .insert(file.clone(), if is_conflict { "<<<<<<<".into() } else { theirs.clone() });
        }
        if start.is_some() {
            merged.retain(|file, _| work.tree.contains_key(file) || !base.contains_key(file));
        }
        let changes = changes(ours, &merged);
        let marked =
            merged.iter().filter(|(_, it)| *it == "<<<<<<<").map(|it| it.0.clone()).collect();
        let tree = self.store(merged);
        if !files.is_empty() {
            return Merged::Conflict { tree, commit: None, files, hunks: "<<<<<<<".into() };
        }
        let message = request.message.as_ref().filter(|_| !changes.is_empty());
        let commit = message.map(|message| self.commit(&tree, tip, message));
        Merged::Clean(Candidate { work: id, tree, commit, changes, marked, ..Candidate::default() })
    }

    pub fn changes(&self, from: &str, to: &str) -> Vec<Change> {
        changes(self.tree(from), self.tree(to))
    }

    pub fn edited(&mut self, tree: &str, edits: &Edits) -> TreeId {
        let mut tree = self.tree(tree).clone();
        for (file, edit) in edits.iter().map(|(path, edit)| (path.display().to_string(), edit)) {
            match edit {
                Edit::Entry(entry) if entry.exists() => tree.insert(file, entry.id.to_string()),
                _ => tree.remove(&file),
            };
        }
        self.store(tree)
    }

    pub fn run(&mut self, command: &Command) -> Output {
        let words: Vec<&str> = command.get_args().map(|word| word.to_str().unwrap()).collect();
        let (settings, rest) = words.split_at(words.iter().position(|word| *word == "-C").unwrap());
        let printed = self.answer(rest[1], &rest[2..]);
        if settings.iter().any(|it| it.starts_with("core.fsync=") && it.contains("reference")) {
            self.synced_refs.clone_from(&self.refs);
        }
        let status = ExitStatus::from_raw(i32::from(printed.is_none()) << 8);
        Output { status, stdout: printed.unwrap_or_default().into(), stderr: Vec::new() }
    }

    /// What a command prints, unless it fails.
    fn answer(&mut self, folder: &str, words: &[&str]) -> Option<String> {
        let mut printed = String::new();
        match *words {
            ["status" | "symbolic-ref" | "var" | "config" | "for-each-ref", ..] => {}
            ["version"] => printed = "git version 2.47.0".into(),
            ["rev-parse", "--path-format=absolute", _] => printed = format!("{folder}/.git"),
            ["rev-parse", .., name] => {
                printed = self.find(name.strip_suffix("^{commit}")?)?.to_string()
            }
            ["update-ref", "-m", _, name, to, ref expected @ ..] => {
                let present = self.refs.get(name).map(usize::to_string).unwrap_or_default();
                expected.iter().all(|expected| *expected == present).then_some(())?;
                self.refs.insert(name.into(), to.parse().ok()?);
                self.kept.extend(self.tree(to).clone().into_keys());
            }
            ["merge-base", "--is-ancestor", commit, of] => {
                self.has_ancestor(of, commit).then_some(())?
            }
            ["branch", "-D", "--", name] => _ = self.refs.remove(&format!("refs/heads/{name}"))?,
            // `git diff --quiet` exits 1 when there is a difference.
            ["diff", "--quiet", .., range, "--"] => {
                let work = &self.commits[self.find(range.split_once("...")?.1)?];
                (work.tree == self.commits[work.parent?].tree).then_some(())?
            }
            ["diff-tree", "--patch", "--no-commit-id", commit] => {
                printed = format!("{:?}", self.tree(commit))
            }
            ["diff-tree", "--patch", "--full-index", .., commit, "--output", file] => {
                fs::write(file, format!("{:?}", self.tree(commit))).ok()?
            }
            ["diff-tree", .., tree, "--output", file] => {
                self.kept.extend(self.tree(tree).clone().into_keys());
                fs::write(file, "a patch").ok()?
            }
            ["commit-tree", "-m", message, "-p", parent, tree] => {
                printed = self.commit(tree, parent.parse().ok()?, message).to_string()
            }
            ["log", .., tip, base, "--"] => {
                let later =
                    self.ancestry(self.find(tip)?).take_while(|it| format!("^{it}") != base);
                printed = later.map(|id| format!("{id}\n{}\0", self.commits[id].message)).collect();
            }
            _ => unreachable!("the simulator has no `git {}`", words.join(" ")),
        }
        Some(printed)
    }

    fn find(&self, name: &str) -> Option<usize> {
        match name.strip_suffix('^') {
            Some(child) => self.commits[self.find(child)?].parent,
            None if name == "HEAD" => Some(0),
            None => self.refs.get(name).copied().or(name.parse().ok()),
        }
    }

    fn ancestry(&self, commit: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(commit), |commit| self.commits[*commit].parent)
    }

    fn commit(&mut self, tree: &str, parent: usize, message: &str) -> CommitId {
        let tree = self.tree(tree).clone();
        self.commits.push(Commit { parent: Some(parent), tree, message: message.into() });
        (self.commits.len() - 1).to_string().into()
    }

    fn store(&mut self, tree: Tree) -> TreeId {
        self.trees.push(tree);
        format!("tree-{}", self.trees.len() - 1).into()
    }

    fn tree(&self, id: &str) -> &Tree {
        match id.strip_prefix("tree-") {
            Some(number) => &self.trees[number.parse::<usize>().unwrap()],
            None => &self.commits[self.find(id).unwrap()].tree,
        }
    }
}

fn changes(from: &Tree, to: &Tree) -> Vec<Change> {
    let entry =
        |id: Option<&String>| id.map(|id| Entry { mode: Entry::FILE, id: id.as_str().into() });
    let change = |file: &String| Change {
        path: file.into(),
        before: entry(from.get(file)).unwrap_or_default(),
        after: entry(to.get(file)).unwrap_or_default(),
        added: to.contains_key(file).into(),
        removed: from.contains_key(file).into(),
    };
    let files = BTreeSet::from_iter(from.keys().chain(to.keys()));
    files.into_iter().filter(|file| from.get(*file) != to.get(*file)).map(change).collect()
}
