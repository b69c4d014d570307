//! Merges another branch into the flight's, by the same steps as any landing.

use std::path::PathBuf;

use crate::base::error::require;
use crate::flight::attempt::{Arrival, Entry, Job};
use crate::flight::event::{Failure, FlightEvent};
use crate::flight::live::driver::{Driver, Scope};
use crate::flight::live::{Endpoints, Handle};
use crate::flight::state::phase::Delivery;
use crate::git::Repository;
use crate::worker::block_on;
use crate::{Error, Result, Role};

/// How a sync went.
pub enum Synced {
    Merged,
    /// The flight's branch has all of this one already.
    UpToDate(String),
    /// The flight's branch has not moved. `log` has the check's output.
    Failed {
        from: String,
        failure: Box<Failure>,
        log: PathBuf,
    },
}

impl Handle<'_> {
    /// `from` is any name that git has for a commit. The default is the branch that the flight began on.
    pub fn sync(&mut self, from: Option<String>, relayed_by: Option<String>) -> Result<Synced> {
        require!(self.journal.actor.role() == Role::Person, "only a person may sync a flight"; "leave that to a person");
        let lock = self.lock_driver()?;
        self.catch_up()?;
        self.audit_if_idle()?;
        let (from, parent) = self.source_of_sync(from)?;
        let (endpoints, repository) = (Endpoints::default(), Repository::at(&self.workspace));
        let mut driver = Driver::new(self, lock, Scope::Land, &endpoints)?;
        let tip = driver.tip().unwrap_or_default();
        if repository.is_ancestor(&parent, tip)? {
            return Ok(Synced::UpToDate(from));
        }
        let job = Job::for_sync(driver.handle.flight(), tip);
        let log = driver.context.dir.log(&job.packet.key());
        let delivery =
            Delivery { branch: Some(from.clone()), accepted: true, ..Delivery::default() };
        let arrival =
            Arrival { delivery: Box::new(delivery), parent: Some(parent), ..Arrival::default() };
        match block_on(driver.run_alone(job, Entry::Land(arrival)))?.pop() {
            Some(FlightEvent::LegDone { commit: Some(commit), .. }) => {
                let synced = FlightEvent::BranchSynced { from, commit, relayed_by };
                driver.handle.decide([synced]).map(|()| Synced::Merged)
            }
            Some(FlightEvent::LegFailed { failure, .. }) => {
                Ok(Synced::Failed { from, failure: Box::new(failure), log })
            }
            _ => Err(Error::failed("the sync was interrupted, or the branch moved meanwhile")
                .hint("run it again")),
        }
    }

    /// Its name and its commit, if the flight is in a state to take it.
    fn source_of_sync(&self, from: Option<String>) -> Result<(String, String)> {
        let (flight, repository) = (self.flight(), Repository::at(&self.workspace));
        let Some(branch) = &flight.branch else {
            return Err(Error::refused("this flight has no branch")
                .hint("its legs run in your checkout, and see it as it is"));
        };
        require!(flight.ended.is_none(), "the flight is over"; "start another with `contrail flight run --new`");
        require!(flight.diverged.is_none(), "{} does not agree with the journal", branch.name; "`{}` says how to mend that", flight.command("why", None));
        let in_use = repository.use_of(&branch.name)?;
        require!(in_use.is_none(), "{} {}", branch.name, in_use.unwrap_or_default(); "switch to another branch first");
        let from = from.or(branch.from.clone()).ok_or_else(|| {
            Error::input("there is no record of a branch that this flight began on")
                .hint("name one with --from")
        })?;
        let commit = repository.commit_of(&from)?.ok_or_else(|| {
            Error::input(format!("git has no branch or commit {from:?}"))
                .hint("name one with --from")
        })?;
        Ok((from, commit))
    }
}
