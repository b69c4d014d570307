//! Merges another branch into the flight's, by the same steps as any landing.

use std::sync::Arc;

use super::perform::Outcome;
use crate::base::error::require;
use crate::flight::attempt::{Arrival, Entry, Job};
use crate::flight::event::FlightEvent;
use crate::flight::live::Handle;
use crate::flight::live::driver::audit::audit;
use crate::flight::live::runner::AttemptRunner;
use crate::flight::state::phase::Delivery;
use crate::git::Repository;
use crate::git::facts::CommitId;
use crate::{Error, Result, Role};

impl Handle<'_> {
    /// `from` is any name that git has for a commit. The default is the branch that the flight began on.
    pub fn sync(&mut self, from: Option<String>) -> Result<Outcome> {
        require!(self.journal.actor.role() == Role::Person, "only a person may sync a flight"; "leave that to a person");
        let lock = self.lock_driver()?;
        self.catch_up()?;
        self.audit_if_idle()?;
        let (from, parent) = self.source_of_sync(from)?;
        let (context, repository) = (self.take_over(&lock)?, Repository::at(&self.workspace));
        let tip = &audit(&repository, self.flight()).map_err(|it| it.refusal())?.tip;
        if repository.is_ancestor(&parent, tip)? {
            return Ok(Outcome::UpToDate(from));
        }
        let job = Job::for_sync(self.flight(), tip);
        let log = context.dir.log(&job.packet.key());
        let delivery =
            Delivery { branch: Some(from.as_str().into()), accepted: true, ..Delivery::default() };
        let arrival =
            Arrival { delivery: Box::new(delivery), parent: Some(parent), ..Arrival::default() };
        let runner = AttemptRunner::new(&context, job, Arc::default());
        let outcome = runner.until_signal(runner.run(Entry::Land(arrival)));
        context.leave(self.flight());
        match outcome?.pop() {
            Some(FlightEvent::LegDone { commit: Some(commit), .. }) => {
                let synced = FlightEvent::BranchSynced { from, commit, relayed_by: None };
                self.decide([synced]).map(|()| Outcome::Merged)
            }
            Some(FlightEvent::LegFailed { failure, .. }) => {
                Ok(Outcome::NotMerged { from, failure: Box::new(failure), log })
            }
            _ => Err(Error::failed("the sync was interrupted, or the branch moved meanwhile")
                .hint("run it again")),
        }
    }

    /// Its name and its commit, if the flight is in a state to take it.
    fn source_of_sync(&self, from: Option<String>) -> Result<(String, CommitId)> {
        let (flight, repository) = (self.flight(), Repository::at(&self.workspace));
        let Some(branch) = &flight.branch else {
            return Err(Error::refused("this flight has no branch")
                .hint("its legs run in your checkout, and see it as it is"));
        };
        require!(flight.ended.is_none(), "the flight is over"; "start another with `contrail flight run --new`");
        require!(flight.diverged.is_none(), "{} does not agree with the journal", branch.name; "`{}` says how to mend that", flight.command("why", None));
        let in_use = repository.use_of(&branch.name)?;
        require!(in_use.is_none(), "{} {}", branch.name, in_use.unwrap_or_default(); "switch to another branch first");
        let from = from.or(branch.from.as_deref().map(String::from)).ok_or_else(|| {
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
