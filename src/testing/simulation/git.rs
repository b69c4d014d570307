//! As much of git as a flight asks for. A tree is a set of names, so merges never conflict.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};

type Tree = BTreeSet<String>;

pub struct Git {
    /// A commit's id is its place here.
    pub commits: Vec<Commit>,
    refs: BTreeMap<String, usize>,
    /// git syncs a ref only if it is told to.
    synced_refs: BTreeMap<String, usize>,
    worktrees: BTreeMap<PathBuf, Worktree>,
}

#[derive(Default)]
pub struct Commit {
    parent: Option<usize>,
    pub tree: Tree,
    message: String,
}

#[derive(Default)]
struct Worktree {
    head: usize,
    files: Tree,
}

impl Git {
    pub fn new() -> Self {
        let commits = vec![Commit::default()];
        Self {
            commits,
            refs: BTreeMap::new(),
            synced_refs: BTreeMap::new(),
            worktrees: BTreeMap::new(),
        }
    }

    pub fn changes_something(command: &Command) -> bool {
        let changes = ["update-ref", "branch", "worktree", "checkout", "merge"];
        command.get_args().any(|word| changes.iter().any(|verb| word == *verb))
    }

    pub fn lose_power(&mut self) {
        self.refs.clone_from(&self.synced_refs);
    }

    /// A worker leaves a file that is named after its step.
    pub fn work_in(&mut self, folder: &Path, step: &str) {
        if let Some(worktree) = self.worktrees.get_mut(folder).filter(|_| step.contains("@work")) {
            worktree.files.insert(step.into());
        }
    }

    /// The commits of a branch, newest first.
    pub fn log(&self, branch: &str) -> impl Iterator<Item = usize> {
        self.ancestry(self.refs[&format!("refs/heads/{branch}")])
    }

    fn ancestry(&self, commit: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(commit), |commit| self.commits[*commit].parent)
    }

    pub fn run(&mut self, command: &Command) -> Output {
        let words: Vec<&str> = command.get_args().map(|word| word.to_str().unwrap()).collect();
        let (settings, rest) = words.split_at(words.iter().position(|word| *word == "-C").unwrap());
        let printed = self.answer(Path::new(rest[1]), &rest[2..]);
        if settings.iter().any(|it| it.starts_with("core.fsync=") && it.contains("reference")) {
            self.synced_refs.clone_from(&self.refs);
        }
        let status = ExitStatus::from_raw(i32::from(printed.is_none()) << 8);
        Output { status, stdout: printed.unwrap_or_default().into(), stderr: Vec::new() }
    }

    /// What a command prints, unless it fails.
    fn answer(&mut self, folder: &Path, words: &[&str]) -> Option<String> {
        let mut printed = String::new();
        match *words {
            ["status" | "var" | "add", ..] | ["worktree", "list", _] => {}
            ["rev-parse", "--git-path", file] => printed = file.into(),
            ["rev-parse", .., name] => {
                printed = self.commit(folder, name.strip_suffix("^{commit}")?)?.to_string()
            }
            ["update-ref", "-m", _, name, to, ref expected @ ..] => {
                let present = self.refs.get(name).map(usize::to_string).unwrap_or_default();
                expected.iter().all(|expected| *expected == present).then_some(())?;
                self.refs.insert(name.into(), to.parse().ok()?);
            }
            ["branch", "-D", "--", name] => _ = self.refs.remove(&format!("refs/heads/{name}"))?,
            ["worktree", "add", .., path, start] => {
                let head = self.commit(folder, start)?;
                fs::create_dir(path).ok()?;
                self.worktrees.insert(path.into(), Worktree { head, files: Tree::new() });
            }
            ["worktree", "remove", .., path] => {
                self.worktrees.remove(Path::new(path))?;
                let _ = fs::remove_dir(path);
            }
            ["reset", "--quiet", "--hard"] => self.check_out(folder, "HEAD")?,
            ["reset", "--quiet", commit, "--"] | ["checkout", .., commit] => {
                self.check_out(folder, commit)?
            }
            ["merge", .., branch] => {
                let theirs = self.commits[self.commit(folder, branch)?].tree.clone();
                self.worktrees.get_mut(folder)?.files.extend(theirs);
            }
            ["merge-base", ours, theirs] => {
                let (ours, theirs) = (self.commit(folder, ours)?, self.commit(folder, theirs)?);
                printed = self
                    .ancestry(ours)
                    .find(|it| self.ancestry(theirs).any(|other| other == *it))?
                    .to_string();
            }
            ["write-tree"] => {
                printed =
                    self.worktrees.get(folder)?.files.iter().flat_map(|it| [it, " "]).collect()
            }
            ["diff-tree", .., "--numstat", base, tree] => {
                let base = &self.commits[self.commit(folder, base)?].tree;
                printed = parse_tree(tree)
                    .difference(base)
                    .map(|file| format!("1\t0\t{file}\0"))
                    .collect();
            }
            ["diff-tree", .., "--output", file] => fs::write(file, "a patch").ok()?,
            ["commit-tree", "-p", parent, "-m", message, tree] => {
                let parent = Some(self.commit(folder, parent)?);
                printed = self.commits.len().to_string();
                self.commits.push(Commit {
                    parent,
                    tree: parse_tree(tree),
                    message: message.into(),
                });
            }
            ["log", .., branch, after, "--"] => {
                let later = self
                    .ancestry(self.commit(folder, branch)?)
                    .take_while(|it| format!("^{it}") != after);
                printed = later.map(|id| format!("{id}\n{}\0", self.commits[id].message)).collect();
            }
            _ => unreachable!("the simulator has no `git {}`", words.join(" ")),
        }
        Some(printed)
    }

    fn commit(&self, folder: &Path, name: &str) -> Option<usize> {
        match name {
            "HEAD" => Some(self.worktrees.get(folder).map_or(0, |worktree| worktree.head)),
            _ => self.refs.get(name).copied().or(name.parse().ok()),
        }
    }

    fn check_out(&mut self, folder: &Path, name: &str) -> Option<()> {
        let head = self.commit(folder, name)?;
        *self.worktrees.get_mut(folder)? =
            Worktree { head, files: self.commits[head].tree.clone() };
        Some(())
    }
}

fn parse_tree(id: &str) -> Tree {
    id.split_whitespace().map(String::from).collect()
}
