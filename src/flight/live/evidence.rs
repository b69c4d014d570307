//! What a person looks at before deciding: a gate's artifact, and a node's output and changes.

use std::path::{Path, PathBuf};

use super::Handle;
use crate::flight::Flight;
use crate::flight::event::{Answer, Shown};
use crate::flight::graph::{Id, Ix};
use crate::flight::render::{CheckpointView, Lesson};
use crate::git::Repository;
use crate::{Digest, Error, Result};

/// What a leg landed as `commit`, for the attempt that revises it. A person may have rebased it away.
pub(super) fn earlier_diff(repository: &Repository, commit: &str) -> Option<String> {
    let diff = repository.run(["diff-tree", "--patch", "--no-commit-id", commit]).ok()?;
    Some(crate::base::text::first(&diff, 200_000).into())
}

impl Handle<'_> {
    /// The file at `path` under `artifacts/`. Neither `..` nor a link leads out of that folder.
    pub fn artifact(&self, path: &Path) -> Option<PathBuf> {
        self.refuse_imported().ok()?;
        let root = self.folder().canonicalize().ok()?.join("artifacts");
        root.join(path).canonicalize().ok().filter(|file| file.starts_with(&root) && file.is_file())
    }

    /// The evidence for a gate, as it is at this moment.
    pub fn shown_at(&self, gate: &Id) -> Shown {
        let page = Flight::artifact_file(gate);
        let page = Path::new(&page).file_name().and_then(|name| self.artifact(name.as_ref()));
        Shown {
            commit: self.flight().tip().map(String::from),
            artifact: page.and_then(|page| Digest::of_file(&page).ok()),
        }
    }

    /// Fills in the evidence behind an answer, or refuses one that rests on evidence which has changed.
    pub(super) fn attest(&self, answer: &mut Answer) -> Result<()> {
        let (flight, now) = (self.flight(), self.shown_at(&answer.node));
        let shown = answer.shown.get_or_insert_with(|| now.clone());
        // Other legs may land while a person thinks, so any commit that the branch has had will do.
        let has_had = |commit: &String| {
            let is_it = |it: CheckpointView| matches!(it.lesson, Lesson::Leg { commit: Some(landed), .. } if landed == *commit);
            flight.branch.as_ref().is_some_and(|it| it.base == *commit)
                || CheckpointView::all(flight).into_iter().any(is_it)
        };
        if shown.artifact == now.artifact
            && (shown.commit == now.commit || shown.commit.as_ref().is_some_and(has_had))
        {
            return Ok(());
        }
        Err(Error::conflict(format!(
            "the answer is stale: the evidence for {} has changed since it was shown",
            answer.node
        ))
        .hint("look at it again, then answer"))
    }

    /// What a node changed, as of `then`: the commit that it landed, its patch, or its kept branch.
    pub fn diff(&self, then: &Flight, ix: Ix) -> Result<Option<String>> {
        Ok(self.unmasked_diff(then, ix)?.map(|diff| self.masker().mask(&diff)))
    }

    fn unmasked_diff(&self, then: &Flight, ix: Ix) -> Result<Option<String>> {
        self.refuse_imported()?;
        let (commit, patch) = match then
            .checkpoint(ix)
            .map(|it| CheckpointView::of(then, it).lesson)
        {
            Some(Lesson::Leg { commit, patch, .. }) => (commit, patch),
            _ => (then.history(ix).last_failure.as_ref().and_then(|it| it.branch.clone()), None),
        };
        if let Some(file) =
            patch.and_then(|patch| self.artifact(Path::new(&patch).file_name()?.as_ref()))
        {
            return crate::system::input::read_text(&file, crate::base::limits::REPORT_BYTES)
                .map(Some);
        }
        let show = |commit: String| {
            let flags = [
                "show",
                "--format=%h %s",
                "--stat",
                "--patch",
                "--no-color",
                "--no-ext-diff",
                "--no-textconv",
                "--no-show-signature",
            ];
            Repository::at(&self.workspace).run(flags.into_iter().chain([
                "--end-of-options",
                &commit,
                "--",
            ]))
        };
        commit.map(show).transpose()
    }
}
