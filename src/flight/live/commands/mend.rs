//! What a person does about a leg: retry it, accept it, or ask for changes.

use std::sync::Arc;

use super::steer::GLANCE;
use crate::base::error::require;
use crate::flight::attempt::{Entry, Job, attempt_key, leg_branch};
use crate::flight::event::{FlightEvent, Retry};
use crate::flight::graph::{Id, Ix};
use crate::flight::live::driver::{Drive, Observer};
use crate::flight::live::runner::AttemptRunner;
use crate::flight::live::{Endpoints, Handle};
use crate::flight::schedule::dispatcher::Scope;
use crate::flight::state::kept::{Kept, What};
use crate::flight::state::phase::{NodeStatus, Phase, Stage};
use crate::git::Repository;
use crate::git::facts::BranchName;
use crate::{Result, Role};

impl Handle<'_> {
    /// Asks for another attempt at each of `nodes`, all or none, as `how` says. With no nodes, it
    /// takes every failed leg.
    pub fn retry(&mut self, nodes: &[Id], how: &Retry) -> Result<()> {
        let flight = self.flight();
        let mut nodes = nodes.to_vec();
        if nodes.is_empty() {
            nodes.extend(
                flight
                    .board
                    .with_status(NodeStatus::Failed)
                    .map(|ix| flight.route().id(ix).clone()),
            );
            require!(!nodes.is_empty(), "no leg has failed"; "`{}` says where the flight stands", flight.command("why", None));
        }
        nodes.sort();
        nodes.dedup();
        let mut retries = Vec::new();
        for node in nodes {
            let retry = Retry { node, ..how.clone() };
            // The loss of a claim frees its node as a plain retry would.
            if !(self.take_claim_back(&retry.node)? && retry == Retry::of(retry.node.clone())) {
                retries.push(FlightEvent::NodeRetried(retry));
            }
        }
        self.decide(retries)
    }

    /// Records a conductor's claim as lost, if it has made anything to keep. Says whether it had.
    fn take_claim_back(&mut self, node: &Id) -> Result<bool> {
        let flight = self.flight();
        let is_claimed = |ix: &Ix| flight.board[*ix] == Phase::Running(Stage::Claimed);
        let Some(ix) =
            flight.route().find(node).filter(|ix| is_claimed(ix) && flight.branch.is_some())
        else {
            return Ok(false);
        };
        require!(self.journal.actor.role() == Role::Person, "only a person may retry a leg"; "leave that to a person");
        let (_turn, lock) = self.conductors_turn()?;
        let (context, flight) = (self.take_over(&lock)?, self.flight());
        let runner =
            AttemptRunner::new(&context, Job::of(flight, ix, flight.tip()), Arc::default());
        let lost = runner.until_signal(runner.run(Entry::Follow(Stage::Claimed)))?;
        let has_kept = |event: &FlightEvent| {
            !event.clone().branches_mut().is_empty()
                || event.receipt().is_some_and(|it| it.rescued.is_some())
        };
        if !lost.iter().any(has_kept) {
            return Ok(false);
        }
        self.report(lost).map(|()| true)
    }

    /// Checks and lands a failed leg that a person has mended. A live driver is left to do that.
    pub fn accept(
        &mut self,
        node: &Id,
        endpoints: &Endpoints,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        self.refuse_imported()?;
        let lock = self.dir.lock_driver(GLANCE)?;
        self.catch_up()?;
        let (flight, ix) = (self.flight(), self.flight().route().locate(node)?);
        let (attempt, wave) = (flight.history(ix).attempt + 1, flight.board.wave_for(ix));
        let branch = self.work_to_accept(ix)?;
        self.decide([FlightEvent::LegAccepted { node: node.clone(), attempt, wave, branch }])?;
        lock.map_or(Ok(()), |lock| self.drive(lock, Drive::new(Scope::Land, endpoints, observer)))
    }

    /// The newest kept branch that changes anything. An attempt that made nothing hides no earlier one.
    fn work_to_accept(&self, ix: Ix) -> Result<Option<BranchName>> {
        let (flight, repository) = (self.flight(), Repository::at(&self.workspace));
        let (node, history) = (flight.route().id(ix), flight.history(ix));
        let Some(tip) = flight.tip().filter(|_| flight.board[ix] == Phase::Failed) else {
            return Ok(None);
        };
        // What was kept before the leg last landed has been overtaken.
        let landed = history.checkpoint.map_or(0, |at| flight.checkpoints[at].attempt);
        for attempt in (landed + 1..=history.attempt).rev() {
            let key = attempt_key(node, attempt);
            let branch = leg_branch(&flight.stream, &key);
            let pieces = || history.kept.iter().filter(|kept| kept.attempt == attempt);
            let named =
                pieces().find(|kept| matches!(kept.what, What::Work { .. })).and_then(Kept::branch);
            let branch = named.cloned().unwrap_or(branch);
            let rescued = pieces().find_map(|kept| match &kept.what {
                What::Rescued { folder } => Some(folder.clone()),
                _ => None,
            });
            let retry = flight.command("retry", Some(node));
            if repository.tip_of(&branch)?.is_none() {
                require!(
                    rescued.is_none(), "the work of {node} is in {}, and on no branch", rescued.unwrap_or_default();
                    "commit what should land to a new branch {branch}, then accept again"; "or run `{retry}`"
                );
                require!(named.is_none(), "the branch {branch}, which kept the work of {node}, is gone"; "put it back, or run `{retry}`");
            } else if repository.has_changes(&branch, tip).unwrap_or(true) {
                return Ok(Some(branch));
            }
        }
        Ok(None)
    }
}
