//! What must not land, whatever its check says.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use super::Job;
use crate::base::globs::Globs;
use crate::base::{credential, text};
use crate::flight::event::{Failure, FailureKind};
use crate::git::facts::{Candidate, Change, Collected, InnerWork};

fn failure(kind: FailureKind, message: String, files: Vec<String>) -> Option<Failure> {
    Some(Failure { files, ..Failure::new(kind, credential::mask(&message)) })
}

/// Work of which a commit would keep only a pointer, or nothing.
pub fn in_inner_repositories(found: &Collected) -> Option<Failure> {
    let said = |(path, work): &(String, InnerWork)| match work {
        InnerWork::Repository => format!("{path} is a git repository of its own"),
        InnerWork::Files => format!("it changed files in the submodule {path}"),
        InnerWork::Commits => {
            format!("it made commits in the submodule {path} that its remote lacks")
        }
        InnerWork::Pointer => format!("it moved the submodule {path} without checking it out"),
    };
    found.inner.first()?;
    let files = found.inner.iter().map(|(path, _)| path.clone()).collect();
    failure(FailureKind::Unsafe, text::list(found.inner.iter().map(said)), files)
}

/// Secrets, which no branch may be the first to have.
pub fn secrets(found: &Collected) -> Option<Failure> {
    found.leaks.first()?;
    let said = found.leaks.iter().map(|it| format!("{} in {}", it.what, it.file));
    let files = BTreeSet::from_iter(found.leaks.iter().map(|it| it.file.clone()));
    let message = format!("it would commit {}", text::list(BTreeSet::from_iter(said)));
    failure(FailureKind::Unsafe, message, Vec::from_iter(files))
}

/// A state in which the files are not what the worker meant them to be.
pub fn in_folder(found: &Collected) -> Option<Failure> {
    let Collected { unfinished, unmerged, undone, .. } = found;
    let (message, files) = match unfinished {
        Some(what) => (format!("it left git in the middle of {what}"), unmerged),
        None if !unmerged.is_empty() => {
            (format!("it left unmerged entries in {}", text::list(unmerged)), unmerged)
        }
        None if !undone.is_empty() => {
            let files = text::list(undone);
            (format!("it moved HEAD back, which would undo earlier commits in {files}"), undone)
        }
        None => return None,
    };
    failure(FailureKind::Unfinished, message, files.clone())
}

/// Changes to files that the graph protects, and that the node has no leave to change.
pub fn protected(Job { packet, terms, .. }: &Job, changes: &[Change]) -> Option<Failure> {
    packet.protect.first()?;
    let (protected, excepted) = (Globs::new(&packet.protect), Globs::new(&packet.node.may_change));
    let is_forbidden = |it: &&Change| {
        let is_its_own = terms.as_ref().is_some_and(|terms| terms.created.contains(&it.name()));
        it.before.exists()
            && protected.matches(&it.path)
            && !excepted.matches(&it.path)
            && !is_its_own
    };
    let forbidden: Vec<&Change> = changes.iter().filter(is_forbidden).collect();
    let said = |it: &&Change| {
        format!("{}{}", it.name(), if it.after.exists() { "" } else { " (deleted)" })
    };
    forbidden.first()?;
    let message = format!("it changed protected files: {}", text::list(forbidden.iter().map(said)));
    failure(FailureKind::Protected, message, forbidden.into_iter().map(Change::name).collect())
}

/// Conflict markers, which not even a person's `accept` lands.
pub fn markers(candidate: &Candidate) -> Option<Failure> {
    let files = Some(candidate.marked.clone()).filter(|files| !files.is_empty())?;
    failure(
        FailureKind::Conflict,
        format!("it left conflict markers in {}", text::list(&files)),
        files,
    )
}

/// What would harm the checkout that merges it, or would not work in a fresh clone.
pub fn to_checkouts(candidate: &Candidate) -> Option<Failure> {
    let Candidate { changes, links, overwritten, lookalikes, oversized, .. } = candidate;
    let escaping = links.iter().filter(|(path, target)| leaves_the_tree(path, target));
    let escaping = escaping.map(|(path, _)| path.display().to_string()).collect();
    let is_ours = |it: &&Change| it.after.exists() && it.path.starts_with(".ai/flight");
    let problems: [(&str, Vec<String>); 5] = [
        ("a file is over 50 MB, and is not in Git LFS", oversized.clone()),
        ("a symbolic link leads out of the repository", escaping),
        ("merging it would overwrite what your checkout ignores", overwritten.clone()),
        (
            "it writes contrail's own files",
            changes.iter().filter(is_ours).map(Change::name).collect(),
        ),
        (
            "names differ only in letter case",
            lookalikes.iter().flat_map(|(new, other)| [new.clone(), other.clone()]).collect(),
        ),
    ];
    let (problem, files) = problems.into_iter().find(|(_, files)| !files.is_empty())?;
    failure(FailureKind::Unsafe, format!("{problem}: {}", text::list(&files)), files)
}

/// A `..` after a name counts as leaving, since that name may itself be a link.
fn leaves_the_tree(link: &Path, target: &Path) -> bool {
    let mut parts = target.components().filter(|part| *part != Component::CurDir).peekable();
    let climbs = std::iter::from_fn(|| parts.next_if_eq(&Component::ParentDir)).count();
    climbs >= link.components().count() || parts.any(|part| !matches!(part, Component::Normal(_)))
}
