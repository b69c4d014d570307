//! Clears up after attempts, once their outcome is in the journal and not before.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use crate::flight::attempt::{AttemptKey, FINAL_CHECK, Place, SYNC, attempt_key, leg_branch};
use crate::flight::graph::Ix;
use crate::flight::live::runner::{AttemptRunner, RunContext};
use crate::flight::state::kept::What;
use crate::flight::state::phase::NodeStatus;
use crate::flight::{Flight, Status};
use crate::git::Repository;
use crate::git::facts::BranchName;
use crate::system::files;
use crate::worker::blocking;

/// What is to go of one attempt.
#[derive(Default)]
pub struct Leftovers {
    pub folder: AttemptKey,
    /// The branch that held its work until that landed.
    pub landed_branch: Option<BranchName>,
    /// Whether the attempt's folder could not be moved to safety, and so is itself what was rescued.
    pub keeps_folder: bool,
}

impl Leftovers {
    /// The places whose folders are to go.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        Place::ALL.into_iter().filter(|place| !(self.keeps_folder && *place == Place::Work))
    }

    /// `delivered` is the branch that the attempt's landing took its work from, if that is known.
    pub fn of(
        context: &RunContext,
        flight: &Flight,
        ix: Ix,
        folder_key: &AttemptKey,
        delivered: Option<BranchName>,
    ) -> Self {
        let (history, folder) = (flight.history(ix), context.dir.checkout(Place::Work, folder_key));
        let has_landed = flight.board[ix].status() == NodeStatus::Done
            && flight.node(ix).is_mutating()
            && *folder_key == history.folder_key(flight.route().id(ix));
        let is_spent = |branch: &BranchName| {
            branch.starts_with(&*leg_branch(&flight.stream, ""))
                && history.kept_branches().all(|kept| kept != branch)
        };
        let is_folder =
            |what: &What| matches!(what, What::Rescued { folder: it } if Path::new(it) == folder);
        Self {
            folder: folder_key.clone(),
            landed_branch: delivered.filter(|branch| has_landed && is_spent(branch)),
            keeps_folder: history.kept.iter().any(|kept| is_folder(&kept.what)),
        }
    }
}

impl AttemptRunner {
    pub async fn tidy(&self, leftovers: Leftovers, is_done: bool) {
        self.end_service(Place::Work).await;
        self.forget_steps();
        let Some(repository) = self.context.repository.clone() else { return };
        if is_done {
            self.tidy_remote().await;
        }
        let context = Arc::clone(&self.context);
        let remove = move || {
            context.remove(&repository, &leftovers);
            Ok(())
        };
        let _ = blocking(remove).await;
    }
}

impl RunContext {
    /// The branch goes first, so that after a crash a folder is still there to show what is owed.
    pub fn remove(&self, repository: &Repository, leftovers: &Leftovers) {
        let Leftovers { folder: key, landed_branch, .. } = leftovers;
        if let Some(Err(error)) = landed_branch.as_ref().map(|it| repository.delete_branch(it)) {
            tracing::debug!(%error, "a landed branch stays");
        }
        for place in leftovers.places() {
            self.checkout(repository, place, key).forget();
            if let Err(error) = files::remove_tree(&self.dir.checkout_name(place, key)) {
                tracing::warn!("{error}");
            }
        }
    }

    /// Clears up as a driver ends. Warm folders stay only if a cache in them can still serve.
    pub fn leave(&self, flight: &Flight) {
        self.sweep(flight);
        let is_over = matches!(flight.status(), Status::Complete | Status::Abandoned);
        if is_over || flight.route().plan.dag.cache.is_empty() {
            self.dir.remove_idle_folders();
        }
    }

    /// Removes what attempts that are over have left behind.
    pub fn sweep(&self, flight: &Flight) {
        let key = |ix| attempt_key(flight.route().id(ix), flight.history(ix).attempt);
        let folder = |ix| flight.history(ix).folder_key(flight.route().id(ix));
        let running: BTreeSet<AttemptKey> =
            flight.board.running().flat_map(|ix| [key(ix), folder(ix)]).collect();
        for (_, file) in self.dir.scratch_files().filter(|(key, _)| !running.contains(key)) {
            let _ = std::fs::remove_file(file);
        }
        let Some(repository) = &self.repository else { return };
        let present: BTreeSet<AttemptKey> =
            Place::ALL.into_iter().flat_map(|it| self.dir.checkouts(it)).collect();
        for folder in [SYNC, FINAL_CHECK].map(|id| attempt_key(&id.into(), 0)) {
            if present.contains(&folder) {
                self.remove(repository, &Leftovers { folder, ..Leftovers::default() });
            }
        }
        // Only the folders of recorded attempts: a worker may have made others beside its own.
        for ix in flight.route().nodes().filter(|_| !present.is_empty()) {
            let attempts = 1..=flight.history(ix).attempt;
            let own = leg_branch(&flight.stream, &key(ix));
            let keys = attempts.map(|attempt| attempt_key(flight.route().id(ix), attempt));
            for key in keys.filter(|key| present.contains(key)) {
                if !running.contains(&key) {
                    let own = own.clone();
                    self.remove(repository, &Leftovers::of(self, flight, ix, &key, Some(own)));
                } else if self.workspace != flight.workspace {
                    let _ = self.checkout(repository, Place::Work, &key).attach();
                }
            }
        }
    }
}
