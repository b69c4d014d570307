//! Brings the journal up to date with what a person has done to the flight's branch with git.

use std::collections::BTreeSet;

use crate::flight::Status;
use crate::flight::graph::Id;
use crate::flight::live::Handle;
use crate::flight::live::driver::audit::audit;
use crate::flight::schedule::next::Launcher;
use crate::flight::state::agreement::Tally;
use crate::git::facts::CommitId;
use crate::git::{Repository, branch_ref};
use crate::{Result, Role};

impl Handle<'_> {
    /// Records the legs that were reverted by hand, and whether the branch still has all the others.
    pub fn reconcile(&mut self) -> Result<()> {
        self.catch_up()?;
        let (flight, repository) = (self.flight(), Repository::at(&self.workspace));
        let is_ours = self.journal.actor.role() == Role::Person
            && !self.is_imported
            && self.workspace.join(".git").exists();
        let is_live = is_ours && flight.ended.is_none() && flight.pull.ending.is_none();
        let Some((branch, recorded)) =
            flight.branch.as_ref().zip(flight.landed.as_ref()).filter(|_| is_live)
        else {
            return Ok(());
        };
        let Some(tip) = repository.tip_of(&branch.name)? else { return Ok(()) };
        // A revert or a gap may lie under a later commit of contrail's, so an unmoved tip rules out neither.
        let commits = repository.commits_since(&branch.base, &tip)?;
        let tally = flight.tally(&commits);
        let is_untouched = tip == *recorded
            && flight.diverged.is_none()
            && tally.reverted.is_empty()
            && flight.compare_with(&tip, &commits).is_ok();
        // Once the result is merged, the branch is the person's to do with as they like.
        if is_untouched
            || flight.status() == Status::Complete
                && repository.adds_nothing(recorded, "HEAD").unwrap_or(false)
                && repository.current_branch()?.as_ref() != Some(&branch.name)
        {
            return Ok(());
        }
        // While legs run, the branch may be a landing ahead of the journal. Only a revert by name is certain then.
        let is_idle = flight.board.running().len() == 0;
        let mut nodes = self.reverted_by_hand(&repository, &tip, &tally, is_idle);
        // A drop records its own revert.
        if self.dir.for_merges().has_driver() {
            return Ok(());
        }
        self.catch_up()?;
        nodes.retain(|node| !self.flight().is_dropped(node));
        if !nodes.is_empty() {
            self.decide([self.dropping(&nodes, None, true)?])?;
        }
        if !is_idle {
            return Ok(());
        }
        let (version, driver) = (self.flight().version, self.driver());
        let Some(news) = self.flight().news_of(&audit(&repository, self.flight())) else {
            return Ok(());
        };
        // A driver that has come along since has seen more than this did.
        self.write(Launcher::Nobody, |flight| {
            if flight.state()?.version == version { flight.record(&driver, news) } else { Ok(()) }
        })?;
        self.project();
        Ok(())
    }

    /// Records the legs that a commit says it reverts. To a driver, that is one more commit by hand.
    pub(super) fn notice_reverts(&mut self) -> Result<()> {
        let (flight, repository) = (self.flight(), Repository::at(&self.workspace));
        let Some(branch) = flight.branch.as_ref().filter(|_| flight.landed.is_some()) else {
            return Ok(());
        };
        // A branch that cannot be read is for the driver to put on the record.
        let commits = repository.commits_since(&branch.base, &branch_ref(&branch.name));
        if flight.tally(&commits.unwrap_or_default()).reverted.is_empty() {
            return Ok(());
        }
        self.reconcile()
    }

    /// [`reconcile`](Self::reconcile), for a command that only reads. If git fails, the command
    /// shows what the journal has.
    pub fn reconciled(mut self) -> Self {
        if let Err(error) = self.reconcile() {
            tracing::warn!("{error}; this may leave out what was done to the branch by hand");
        }
        self
    }

    /// The legs that a commit says it reverts, and with `by_files` those whose every file is back as it was before them.
    fn reverted_by_hand(
        &self,
        repository: &Repository,
        tip: &CommitId,
        tally: &Tally<'_>,
        by_files: bool,
    ) -> Vec<Id> {
        let flight = self.flight();
        let mut nodes = BTreeSet::from_iter(tally.reverted.iter().copied());
        let changed_since = |commit: &str| {
            repository
                .changes(commit, tip)
                .map(|all| BTreeSet::from_iter(all.iter().map(|it| it.name())))
        };
        let recorded = flight.tip().filter(|_| by_files);
        let touched = recorded.and_then(|it| changed_since(it).ok()).unwrap_or_default();
        for ix in flight
            .route()
            .nodes()
            .filter(|ix| flight.has_landed(*ix) && !tally.missing.contains(&flight.route().id(*ix)))
        {
            let files = || {
                flight.landings_of(ix).flat_map(|(_, work, _)| &work.files).map(|file| &file.path)
            };
            if let Some((.., first)) = flight
                .landings_of(ix)
                .next()
                .filter(|_| files().next().is_some() && files().all(|it| touched.contains(it)))
            {
                let is_undone = changed_since(&first.with_suffix("^"))
                    .is_ok_and(|changed| files().all(|it| !changed.contains(it)));
                nodes.extend(is_undone.then(|| flight.route().id(ix)));
            }
        }
        nodes.into_iter().cloned().collect()
    }
}
