//! What a flight or one of its legs changed, and whether the person has taken that in.

use std::path::Path;

use crate::base::error::IoContext;
use crate::base::text;
use crate::flight::Flight;
use crate::flight::attempt::{Job, Place};
use crate::flight::graph::Ix;
use crate::flight::live::Handle;
use crate::flight::live::runner::RunContext;
use crate::flight::state::Learned;
use crate::flight::state::agreement::EVENT;
use crate::flight::state::phase::NodeStatus;
use crate::git::facts::CommitId;
use crate::git::{Detail, Repository};
use crate::{Error, Result};

impl Handle<'_> {
    /// Where the flight's branch is, with whatever a person has added. If the branch is gone or is
    /// another flight's now, it is the last landing.
    pub fn result(&self, repository: &Repository) -> Result<CommitId> {
        let flight = self.flight();
        let Some((branch, recorded)) = flight.branch.as_ref().zip(flight.tip()) else {
            return Err(Error::refused("this flight has no branch")
                .hint("none of its legs is mutating; `git diff` shows your checkout"));
        };
        let live = flight.has_its_name().then(|| repository.tip_of(&branch.name)).transpose()?;
        live.flatten().map_or_else(|| existing(repository, recorded), Ok)
    }

    /// All that the flight has changed. What a sync or a rebase brought in is left out.
    pub fn changes(&self, detail: Detail) -> Result<Vec<u8>> {
        self.refuse_imported()?;
        self.changes_until(&self.result(&Repository::at(&self.workspace))?, detail)
    }

    /// What the flight had changed when its branch was at `tip`.
    pub fn changes_until(&self, tip: &CommitId, detail: Detail) -> Result<Vec<u8>> {
        self.refuse_imported()?;
        let repository = Repository::at(&self.workspace);
        let tip = existing(&repository, tip)?;
        self.masked(repository.difference(&self.start_of(&repository, &tip)?, &tip, detail)?)
    }

    /// What one landing changed.
    pub fn changes_in(&self, commit: &CommitId) -> Result<Vec<u8>> {
        self.refuse_imported()?;
        let repository = Repository::at(&self.workspace);
        let patches = repository.patches(&[&existing(&repository, commit)?])?;
        self.masked(patches.into_iter().flat_map(|patch| patch.diff).collect())
    }

    /// Only by value: code is full of lines that merely look like a credential.
    fn masked(&self, mut diff: Vec<u8>) -> Result<Vec<u8>> {
        if !diff.is_empty() {
            self.secrets()?.mask_bytes(&mut diff);
        }
        Ok(diff)
    }

    /// The commit from which the flight's changes up to `tip` are counted.
    pub(super) fn start_of(&self, repository: &Repository, tip: &CommitId) -> Result<CommitId> {
        let flight = self.flight();
        let mut start = flight.branch.as_ref().map(|it| it.base.to_string()).unwrap_or_default();
        let was_rebased = |landed: &str| !repository.is_ancestor(landed, tip).unwrap_or(false);
        if flight.landings().next().is_some_and(|(.., first)| was_rebased(first)) {
            let streams = flight.forked_from.iter().map(|it| &it.stream).chain([&flight.stream]);
            let greps: Vec<String> = streams.map(|it| format!("--grep={EVENT}{it}@")).collect();
            let greps: Vec<&str> = greps.iter().map(String::as_str).collect();
            let first = repository.commits_where(&start, tip, &greps)?.pop();
            start = first.map_or(start, |first| format!("{first}^"));
        }
        let origin = flight.branch.as_ref().and_then(|it| it.from.as_deref());
        let upstream =
            origin.map(|name| repository.upstream_of(name)).transpose()?.flatten().map(|it| it.1);
        let base = flight
            .pull
            .published
            .as_ref()
            .map(|it| repository.commit_of(&format!("refs/remotes/{}/{}", it.remote, it.base)));
        let origins = [
            origin.map(|name| repository.tip_of(name)).transpose()?.flatten(),
            upstream,
            base.transpose()?.flatten(),
        ];
        for merge in repository.commits_where(&start, tip, &["--first-parent", "--merges"])? {
            // Any other branch that was merged in is part of what the flight would bring.
            let merged = format!("{merge}^2");
            if origins
                .iter()
                .flatten()
                .any(|origin| repository.is_ancestor(&merged, origin).unwrap_or(false))
            {
                start = merged;
                break;
            }
        }
        existing(repository, &start)
    }

    /// What a node changed, as of `then`: each of its landings, its patch, or the work that is kept.
    pub fn changes_of(&self, then: &Flight, ix: Ix, detail: Detail) -> Result<Vec<u8>> {
        self.bare_changes_of(then, ix, detail).and_then(|diff| self.masked(diff))
    }

    fn bare_changes_of(&self, then: &Flight, ix: Ix, detail: Detail) -> Result<Vec<u8>> {
        self.refuse_imported()?;
        let (repository, history) = (Repository::at(&self.workspace), then.history(ix));
        if let Some(diff) = self.work_in_progress(then, ix, detail)? {
            return Ok(diff);
        }
        let failed = history.last_failure.as_ref().and_then(|failure| failure.branch.as_ref());
        let delivered = then.delivery(ix).and_then(|delivery| delivery.branch.as_ref());
        let kept = delivered.or(failed).or(history.kept_branches().next());
        if let Some((branch, tip)) = kept.zip(then.tip()).filter(|_| {
            then.board[ix].status() != NodeStatus::Done
                && !(then.is_dropped(then.route().id(ix)) && history.checkpoint.is_some())
        }) {
            let work = repository.tip_of(branch)?.ok_or_else(|| {
                Error::not_found(format!("the branch {branch}, which kept this work, is gone"))
                    .hint("the leg has landed since, or the branch was deleted")
            })?;
            let start = repository.merge_base(tip, &work)?;
            return repository.difference(start.as_deref().unwrap_or(tip), &work, detail);
        }
        let node = then.route().id(ix);
        let patch =
            history.patch.map(|digest| (self.dir.artifact(digest), Flight::patch_file(node)));
        let patch = patch.and_then(|(kept, shown)| match kept.is_file() {
            true => Some(kept),
            false => self.artifact(Path::new(&shown).file_name()?.as_ref()),
        });
        match (patch, detail) {
            (Some(file), Detail::Stat) => return repository.stat_of_patch(&file),
            (Some(file), Detail::Patch) => return std::fs::read(&file).doing("read", &file),
            (None, _) => {}
        }
        let mut all = Vec::new();
        for checkpoint in then.checkpoints.iter().filter(|it| it.node == *node) {
            if let Learned::Leg { commit: Some(commit), .. } = &checkpoint.learned {
                let commit = existing(&repository, commit)?;
                all.extend(repository.difference(&format!("{commit}^"), &commit, detail)?);
            }
        }
        Ok(all)
    }

    /// What is in the folder of a leg that is at work, or that waits to go on there.
    fn work_in_progress(&self, then: &Flight, ix: Ix, detail: Detail) -> Result<Option<Vec<u8>>> {
        let is_at_work =
            then.board[ix].status() == NodeStatus::Running && then.delivery(ix).is_none();
        if !is_at_work || then.version != self.flight().version || then.branch.is_none() {
            return Ok(None);
        }
        let (job, repository) = (Job::of(then, ix, then.tip()), Repository::at(&self.workspace));
        let checkout = RunContext::new(self.dir.clone(), &self.workspace, None).checkout(
            &repository,
            Place::Work,
            &job.folder,
        );
        checkout
            .has_begun()
            .then(|| job.confine_git(checkout, false)?.difference_so_far(detail))
            .transpose()
    }

    /// What a node has changed, over all its landings, in the files that its open doubts name.
    pub fn doubted_changes(&self, then: &Flight, ix: Ix) -> Result<Vec<u8>> {
        self.refuse_imported()?;
        let doubts = then.open_doubts(then.route().id(ix));
        let files = Vec::from_iter(doubts.iter().flat_map(|doubt| doubt.files.clone()));
        let (repository, mut all) = (Repository::at(&self.workspace), Vec::new());
        for (.., commit) in then.landings_of(ix).filter(|_| !files.is_empty()) {
            let commit = existing(&repository, commit)?;
            all.extend(repository.difference_in(&format!("{commit}^"), &commit, &files)?);
        }
        self.masked(all)
    }

    /// The start of [`doubted_changes`](Self::doubted_changes), to show beside the doubt.
    pub fn doubted_excerpt(&self, ix: Ix) -> Option<String> {
        const LINES: usize = 40;
        let diff = self.doubted_changes(self.flight(), ix).ok().filter(|diff| !diff.is_empty())?;
        let diff = String::from_utf8_lossy(&diff);
        let mut lines = diff
            .lines()
            .filter(|line| !line.starts_with("diff --git ") && !line.starts_with("index "));
        let mut shown = Vec::from_iter(
            lines.by_ref().take(LINES).map(|line| text::clip(line, 200).into_owned()),
        );
        let command = self.flight().command("diff", Some(self.flight().route().id(ix)));
        shown.extend(lines.next().map(|_| format!("… `{command}` shows the rest")));
        Some(shown.join("\n"))
    }
}

fn existing(repository: &Repository, commit: &str) -> Result<CommitId> {
    repository.commit_of(commit)?.ok_or_else(|| {
        Error::not_found(format!("this repository no longer has the commit {commit}"))
            .hint("fetch it from a clone that has; the report card still lists each leg's files")
    })
}
