//! Checks and lands a person's merge or revert, beside any driver. To a driver it is like a commit by hand.

use std::path::PathBuf;
use std::sync::Arc;

use super::steer::GLANCE;
use crate::base::error::require;
use crate::flight::attempt::{Arrival, Entry, Job};
use crate::flight::event::{Divergence, Failure, FlightEvent};
use crate::flight::graph::Id;
use crate::flight::live::Handle;
use crate::flight::live::driver::cleanup::Leftovers;
use crate::flight::live::flight_dir::DriverLock;
use crate::flight::live::runner::{AttemptRunner, RunContext};
use crate::flight::state::phase::Delivery;
use crate::git::Repository;
use crate::git::facts::{CommitId, MergeRequest};
use crate::system::files;
use crate::{Error, Result, Role};

/// How often a merge or a revert begins again because a leg has landed meanwhile.
const TRIES: usize = 5;

pub enum Landed {
    /// `None` if it would change nothing.
    At(Option<CommitId>),
    /// The branch has not moved. `log` has the check's output.
    Refused { failure: Box<Failure>, log: PathBuf },
}

impl Handle<'_> {
    /// The tip of the flight's branch, if a person may move that now.
    pub(super) fn tip_to_build_on(&self, repository: &Repository) -> Result<CommitId> {
        let flight = self.flight();
        require!(self.journal.actor.role() == Role::Person, "only a person may change a flight's branch"; "leave that to a person");
        self.refuse_imported()?;
        let Some(branch) = &flight.branch else {
            return Err(Error::refused("this flight has no branch")
                .hint("its legs run in your checkout, and see it as it is"));
        };
        require!(flight.ended.is_none(), "the flight is over"; "start another with `contrail night`");
        let in_use = repository.use_of(&branch.name)?;
        require!(in_use.is_none(), "{} {}", branch.name, in_use.unwrap_or_default(); "switch to another branch first");
        let tip = self.result(repository)?;
        if repository.tip_of(&branch.name)?.is_none() {
            repository.move_branch(&branch.name, &tip, None)?;
        }
        Ok(tip)
    }

    /// The right to land alone. Hold it until the landing is recorded, or that could be taken for one by hand.
    pub(super) fn lock_merges(&self) -> Result<DriverLock> {
        self.dir.for_merges().lock_driver(GLANCE)?.ok_or_else(|| {
            Error::busy("a sync or a drop of this flight is under way already")
                .hint("wait for it to end")
        })
    }

    /// `merge` makes the request for a job, whose tip is the branch's at that moment.
    ///
    /// The branch may lack the landings of `leaving`. To build on any other gap would record a tip without that work.
    pub(super) fn land_alone(
        &mut self,
        _lock: &DriverLock,
        leaving: &[Id],
        merge: impl Fn(&Job) -> Result<Result<MergeRequest, Failure>>,
    ) -> Result<Landed> {
        let (dir, repository) = (self.dir.for_merges(), Repository::at(&self.workspace));
        let context = Arc::new(RunContext::new(dir, &self.workspace, Some(repository.clone())));
        for _ in 0..TRIES {
            self.catch_up()?;
            let (flight, tip) = (self.flight(), self.tip_to_build_on(&repository)?);
            let base = flight.branch.as_ref().map_or(&tip, |it| &it.base);
            let commits = repository.commits_since(base, &tip)?;
            if flight.tally(&commits).missing.iter().any(|node| !leaving.contains(node)) {
                flight.compare_with(&tip, &commits).map_err(Divergence::refusal)?;
            }
            let job = Job::for_sync(flight, &tip);
            let (log, folder) = (context.dir.log(&job.key()), job.folder.clone());
            files::remove_if_present(&log)?;
            let merge = match merge(&job)? {
                Ok(merge) => Box::new(merge),
                Err(failure) => return Ok(Landed::Refused { failure: Box::new(failure), log }),
            };
            let delivery = Box::new(Delivery {
                branch: Some(merge.branch.clone()),
                accepted: true,
                ..Delivery::default()
            });
            let runner = AttemptRunner::new(&context, job, Arc::default());
            let outcome = runner.until_signal(runner.run(Entry::Land(Arrival {
                delivery,
                merge: Some(merge),
                ..Arrival::default()
            })));
            runner.forget_steps();
            context.remove(&repository, &Leftovers { folder, ..Leftovers::default() });
            match outcome?.pop() {
                Some(FlightEvent::LegDone { commit, .. }) => {
                    return self.latest_with(&repository, commit).map(Landed::At);
                }
                Some(FlightEvent::LegFailed { failure, .. }) => {
                    return Ok(Landed::Refused { failure: Box::new(failure), log });
                }
                _ if *runner.stop.borrow() => break,
                _ => {}
            }
        }
        Err(Error::failed("it was interrupted, or the branch kept moving meanwhile")
            .hint("run it again"))
    }

    /// `commit`, unless a leg has landed on top of it already.
    fn latest_with(
        &mut self,
        repository: &Repository,
        commit: Option<CommitId>,
    ) -> Result<Option<CommitId>> {
        self.catch_up()?;
        let landed = self.flight().landed.clone();
        let is_later = |it: &CommitId| {
            commit
                .as_ref()
                .is_some_and(|commit| repository.is_ancestor(commit, it).unwrap_or(false))
        };
        Ok(landed.filter(is_later).or(commit))
    }
}
