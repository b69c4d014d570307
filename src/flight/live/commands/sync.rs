//! Merges another branch into the flight's. What conflicts or is red goes to the worker.

use super::landing_alone::Landed;
use super::perform::Outcome;
use crate::base::error::require;
use crate::flight::event::{FailureKind, FlightEvent};
use crate::flight::live::Handle;
use crate::git::Repository;
use crate::git::facts::CommitId;
use crate::{Error, Result};

impl Handle<'_> {
    /// `from` is any name that git has for a commit. The default is the branch that the flight began on.
    pub fn sync(&mut self, from: Option<String>) -> Result<Outcome> {
        let repository = Repository::at(&self.workspace);
        self.reconcile()?;
        self.tip_to_build_on(&repository)?;
        let began_on =
            self.flight().branch.as_ref().and_then(|it| it.from.as_deref().map(String::from));
        let from = from.or(began_on).ok_or_else(|| {
            Error::input("there is no record of a branch that this flight began on")
                .hint("name one with --from")
        })?;
        let commit = repository.commit_of(&from)?.ok_or_else(|| {
            Error::input(format!("git has no branch or commit {from:?}"))
                .hint("name one with --from")
        })?;
        if let Err(error) = repository.fetch_upstream(&from) {
            tracing::warn!("{error}; going by what was fetched before");
        }
        match repository.upstream_of(&from)? {
            Some((_, upstream)) if repository.is_ancestor(&upstream, &commit)? => {
                self.take_in(&from, commit)
            }
            Some((name, upstream)) if repository.is_ancestor(&commit, &upstream)? => {
                self.take_in(&name, upstream)
            }
            Some((name, upstream)) => match self.take_in(&from, commit)? {
                Outcome::Merged => self.take_in(&name, upstream).map(|it| {
                    if matches!(it, Outcome::UpToDate(_)) { Outcome::Merged } else { it }
                }),
                Outcome::UpToDate(_) => self.take_in(&name, upstream),
                other => Ok(other),
            },
            None => self.take_in(&from, commit),
        }
    }

    /// Merges `commit`, which is called `from`.
    pub fn take_in(&mut self, from: &str, commit: CommitId) -> Result<Outcome> {
        let (flight, repository) = (self.flight(), Repository::at(&self.workspace));
        require!(flight.diverged.is_none(), "the flight's branch does not agree with the journal"; "`{}` says how to mend that", flight.command("why", None));
        if repository.is_ancestor(&commit, &self.tip_to_build_on(&repository)?)? {
            return Ok(Outcome::UpToDate(from.into()));
        } else if let Some(node) = flight.open_merge() {
            return Ok(Outcome::Added(node.clone()));
        }
        let lock = self.lock_merges()?;
        match self.land_alone(&lock, &[], |job| Ok(Ok(job.merge_of(from, commit.clone()))))? {
            Landed::At(None) => Ok(Outcome::UpToDate(from.into())),
            Landed::At(Some(commit)) => self
                .decide([FlightEvent::BranchSynced { from: from.into(), commit, relayed_by: None }])
                .map(|()| Outcome::Merged),
            Landed::Refused { failure, log } => {
                let leg = self.flight().leg_for_merge(from, commit, &failure);
                let is_mendable = matches!(
                    failure.kind,
                    FailureKind::Conflict | FailureKind::Check | FailureKind::Setup
                );
                match is_mendable && self.flight().admit_next(&leg).is_ok() {
                    true => self.add_leg(leg),
                    false => Ok(Outcome::NotMerged { from: from.into(), failure, log }),
                }
            }
        }
    }
}
