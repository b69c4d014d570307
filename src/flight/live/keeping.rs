//! Keeps what an attempt has changed, however it ended: on a branch, or as a patch.

use super::runner::AttemptRunner;
use crate::flight::Flight;
use crate::flight::event::{Failure, FailureKind};
use crate::flight::phase::Stage;
use crate::git::Changes;
use crate::{Digest, Error, Result};

impl AttemptRunner {
    /// What the leg has changed, if it has a worktree.
    pub async fn changes(&self) -> Result<Option<Changes>> {
        let Some((_, branch)) = self.context.git.clone() else { return Ok(None) };
        let prepared = self.prepared_tree();
        self.in_worktree(move |worktree| worktree.changes(&branch, prepared.as_deref()))
            .await
            .map(Some)
    }

    /// Commits `changes` to the attempt's own branch, and names that.
    pub async fn keep(&self, changes: Changes, what_proved: Option<&str>) -> Result<String> {
        let (branch, message) =
            (self.context.dir.branch(&self.key), self.commit_message(what_proved));
        self.in_worktree(move |worktree| {
            worktree.commit_to(&branch, &changes, &message).map(|()| branch)
        })
        .await
    }

    pub async fn keep_as_patch(&self, changes: Changes) -> Result<Digest> {
        let file = self.artifact_path(&Flight::patch_file(&self.packet.node.id))?;
        self.in_worktree(move |worktree| {
            worktree.write_patch(&changes, &file).and_then(|()| Digest::of_file(&file))
        })
        .await
    }

    /// Puts the work of an attempt that did not succeed where it will be kept, and says where.
    pub async fn salvage(&self, failure: &mut Failure) {
        let has_worked =
            self.work_step().exists() || self.deferrals > 0 || self.stage == Stage::Claimed;
        let is_kept = matches!(self.stage, Stage::Delivered(_));
        if is_kept
            || !has_worked
            || self.worktree.is_none()
            || !self.folder().exists()
            || self.packet.node.gate.is_some()
        {
            return;
        }
        let kept = async {
            let Some(changes) = self.changes().await?.filter(|changes| !changes.files.is_empty())
            else {
                return Ok(None);
            };
            self.keep(changes, None).await.map(Some)
        };
        match kept.await {
            Ok(branch) => failure.branch = branch,
            Err::<_, Error>(error) => {
                let rescued = self.context.dir.rescued(&self.key);
                let moved =
                    self.in_worktree(|worktree| worktree.set_aside(&rescued).map(|()| rescued));
                let place = moved.await.unwrap_or_else(|_| self.folder().into());
                if failure.kind != FailureKind::Engine {
                    failure.message += &format!("; {error}");
                }
                failure.message +=
                    &format!("; its work could not be committed, and is in {}", place.display());
            }
        }
    }
}
