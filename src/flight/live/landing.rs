//! Lands delivered work on the flight's branch, once, and clears up after attempts that are over.

use std::collections::BTreeSet;

use super::flight_dir::FlightDir;
use super::runner::{AttemptRunner, RunContext};
use super::verdict::Outcome;
use crate::base::text;
use crate::flight::Flight;
use crate::flight::event::{Failure, FailureKind, FlightEvent, Receipt, Work};
use crate::flight::phase::{Delivery, NodeStatus, Stage};
use crate::git::{Merged, Repository, Worktree};
use crate::worker::blocking;
use crate::{Error, Result};

/// How often a landing starts over because someone else has moved the branch.
const TRIES: usize = 3;

impl AttemptRunner {
    /// Merges, checks and lands. If it is interrupted, the delivery stays for the next driver,
    /// unless the flight `has_ended` and there will be none.
    pub async fn land(&self, has_ended: bool) -> Outcome {
        let Stage::Delivered(delivery) = &self.stage else { return Vec::new() };
        let (node, attempt) = (self.packet.node.id.clone(), self.packet.attempt);
        let mut receipt = Receipt::default();
        let ended = match self.check_and_land(delivery).await {
            Ok((work, commit)) => Ok(FlightEvent::LegDone {
                node,
                attempt,
                work,
                commit,
                receipt: self.seal(&mut receipt).await,
            }),
            Err(failure) if failure.kind == FailureKind::Lost && !has_ended => return Vec::new(),
            Err(failure) => Err(Failure { branch: delivery.branch.clone(), ..failure }.into()),
        };
        self.close(ended, receipt).await
    }

    async fn check_and_land(&self, delivery: &Delivery) -> Result<(Work, Option<String>), Failure> {
        let mut work = delivery.work.clone();
        // An earlier driver's commands may still be running in the worktree that is about to change.
        self.step("setup").end().await;
        self.step("check").end().await;
        let Some((repository, onto)) = self.context.git.clone() else {
            return self.check().await.map(|()| (work, None));
        };
        let lands = self.packet.node.is_mutating();

        if let Some(landed) = self.landed_before(&repository, &onto).await? {
            return Ok((work, Some(landed)));
        }
        if *self.context.stop.borrow() {
            return Err(Failure::new(FailureKind::Lost, "it was stopped before it landed"));
        }
        // What the setup made for the leg may not suit the merged result, if another leg has
        // changed the dependencies. So the check gets a clean worktree, set up after the merge.
        let setup = self.setup.as_ref().filter(|_| self.packet.node.check.is_some());
        let is_clean = setup.is_some() || delivery.accepted || !self.folder().exists();
        for _ in 0..TRIES {
            let (from, message) =
                (delivery.branch.clone(), self.commit_message(work.what_proved.as_deref()));
            let target = (repository.clone(), onto.clone());
            let merged = self.in_worktree(move |worktree| {
                from.iter().try_for_each(|from| tip(&target.0, from).map(drop))?;
                if is_clean {
                    worktree.create(&target.1)?;
                }
                let merged = worktree.merge(&tip(&target.0, &target.1)?, from.as_deref())?;
                let commit = match &merged {
                    Merged::Clean(changes) if lands && !changes.files.is_empty() => {
                        Some(worktree.commit_merged(changes, &message)?)
                    }
                    _ => None,
                };
                Ok((merged, commit))
            });
            let (changes, commit) = match merged.await? {
                (Merged::Clean(changes), commit) => (changes, commit),
                (Merged::Conflict(files), _) => {
                    let message =
                        format!("its work conflicts with {onto} in {}", text::list(&files));
                    return Err(Failure { files, ..Failure::new(FailureKind::Conflict, message) });
                }
            };
            work.changed_lines = changes.lines;
            let checked = async {
                if let Some(setup) = setup {
                    self.run_to_success("setup", setup, FailureKind::Setup).await?;
                }
                self.check().await
            };
            checked.await.map_err(|failure| match failure.kind {
                FailureKind::Setup | FailureKind::Check => Failure {
                    message: failure.message + " on the merged result",
                    files: changes.files.clone(),
                    ..failure
                },
                _ => failure,
            })?;
            let Some(commit) = commit else { return Ok((work, None)) };
            let (repository, onto, landing) = (repository.clone(), onto.clone(), commit.clone());
            if blocking(move || advance(&repository, &onto, &changes.base, &landing)).await? {
                return Ok((work, Some(commit)));
            }
        }
        Err(Failure::new(
            FailureKind::Engine,
            format!("{onto} kept moving while this was being checked"),
        ))
    }

    /// The commit that landed this very attempt, if a driver died before it could record that.
    async fn landed_before(&self, repository: &Repository, onto: &str) -> Result<Option<String>> {
        let Some(after) = self.recorded_tip.clone() else { return Ok(None) };
        let (repository, onto, trailer) =
            (repository.clone(), onto.to_owned(), self.event_trailer());
        blocking(move || repository.find_commit(&onto, &after, &trailer)).await
    }

    /// Clears up once the attempt's outcome is in the journal, and not before.
    pub async fn tidy(&self, is_done: bool) {
        let dir = &self.context.dir;
        let node = &self.packet.node;
        self.work_step().forget();
        if node.check.is_some() {
            self.step("check").forget();
        }
        let Some((repository, _)) = self.context.git.clone() else { return };
        if is_done {
            self.tidy_remote().await;
        }
        let landed = match &self.stage {
            Stage::Delivered(delivery) if is_done && node.is_mutating() => {
                delivery.branch.clone().filter(|branch| dir.owns_branch(branch))
            }
            _ => None,
        };
        let _ = self
            .in_worktree(move |worktree| {
                remove(&repository, worktree, landed.as_deref());
                Ok(())
            })
            .await;
    }
}

fn tip(repository: &Repository, branch: &str) -> Result<String> {
    repository.tip_of(branch)?.ok_or_else(|| Error::failed(format!("the branch {branch} is gone")))
}

/// Moves `branch` from `base` to `commit`, or says that it is no longer at `base`.
fn advance(repository: &Repository, branch: &str, base: &str, commit: &str) -> Result<bool> {
    if repository.is_checked_out(branch)? {
        return Err(Error::failed(format!(
            "{branch} is checked out, and landing would change that checkout; switch away, then accept this leg"
        )));
    }
    match repository.move_branch(branch, commit, Some(base)) {
        Err(_) if tip(repository, branch)? != base => Ok(false),
        moved => moved.map(|()| true),
    }
}

/// The branch goes first, so that after a crash the worktree is still there to show what is owed.
fn remove(repository: &Repository, worktree: &Worktree, landed: Option<&str>) {
    if let Some(Err(error)) = landed.map(|branch| repository.delete_branch(branch)) {
        tracing::debug!(%error, "a landed branch stays");
    }
    if let Err(error) = worktree.remove() {
        tracing::warn!("{error}");
    }
}

impl RunContext {
    /// Removes what attempts that are over have left behind.
    pub fn sweep(&self, flight: &Flight) {
        let key = |ix| FlightDir::attempt_key(flight.route().id(ix), flight.history(ix).attempt);
        let running: BTreeSet<String> = flight.board.running().map(key).collect();
        for (_, file) in self.dir.scratch_files().filter(|(key, _)| !running.contains(key)) {
            let _ = std::fs::remove_file(file);
        }
        let Some((repository, _)) = &self.git else { return };
        let done = std::cell::LazyCell::new(|| {
            flight.board.with_status(NodeStatus::Done).map(key).collect::<BTreeSet<_>>()
        });
        for key in self.dir.worktree_keys() {
            let worktree = Worktree::at(repository, self.dir.worktree(&key));
            if self.workspace != flight.workspace {
                let _ = worktree.repair();
            }
            if !running.contains(&key) {
                remove(
                    repository,
                    &worktree,
                    done.contains(&key).then(|| self.dir.branch(&key)).as_deref(),
                );
            }
        }
    }
}
