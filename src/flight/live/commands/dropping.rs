//! Takes legs out of a flight, in any state, and keeps the rest.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::landing_alone::Landed;
use super::perform::Outcome;
use super::steer::GLANCE;
use crate::base::text;
use crate::flight::attempt::Job;
use crate::flight::event::{Failure, FailureKind, FlightEvent};
use crate::flight::graph::{Id, Ix};
use crate::flight::live::driver::Drive;
use crate::flight::live::{Endpoints, Handle};
use crate::flight::schedule::dispatcher::Scope;
use crate::flight::state::agreement::REVERTS;
use crate::flight::state::phase::NodeStatus;
use crate::flight::{Flight, Status};
use crate::git::facts::{Commit, CommitId, MergeRequest, Merged};
use crate::git::{Detail, Repository};
use crate::{Error, Result};

/// Long enough for a driver to notice, and for a leg's grace to run out.
const STOPPING: Duration = Duration::from_secs(60);

/// What else a drop would take out, as far as can be told without running the check.
#[derive(Debug, Default)]
pub struct Fallout {
    /// The legs that have not landed, and wait for the dropped one.
    pub waiting: Vec<Id>,
    /// The legs that have landed on its lines, so that a revert would conflict.
    pub built_on: Vec<Id>,
}

impl Handle<'_> {
    /// With `rework`, what a revert cannot take out goes to the worker.
    pub fn drop_legs(&mut self, nodes: &[Id], rework: bool) -> Result<Outcome> {
        self.catch_up()?;
        let mut nodes = Vec::from_iter(BTreeSet::from_iter(nodes.iter().cloned()));
        self.flight().admit_next(&self.dropping(&nodes, None, false)?)?;
        let (repository, is_running) =
            (Repository::at(&self.workspace), |it: &Handle<'_>, node: &Id| {
                it.flight()
                    .route()
                    .find(node)
                    .is_some_and(|ix| it.flight().board[ix].status() == NodeStatus::Running)
            });
        let (mut commit, mut lock) = (None, None);
        let landings = self.landings_to_revert(&nodes)?;
        if !landings.is_empty() {
            let message = revert_message(self.flight(), &nodes, &landings);
            let revert = |job: &Job| {
                Ok(revert(&repository, job, &landings)?
                    .map(|it| MergeRequest { message: Some(message.clone()), ..it }))
            };
            match self.land_alone(lock.insert(self.lock_merges()?), &nodes, revert)? {
                Landed::At(reverted) => commit = reverted,
                Landed::Refused { .. } if rework => return self.rework(&nodes),
                Landed::Refused { failure, .. } => {
                    let built_on =
                        self.built_on(&repository, &nodes, failure.kind == FailureKind::Conflict)?;
                    return Ok(Outcome::NotDropped { nodes, failure, built_on });
                }
            }
        }
        self.decide([self.dropping(&nodes, commit, false)?])?;
        drop(lock);
        let began = Instant::now();
        while nodes.iter().any(|node| is_running(self, node)) {
            match self.dir.lock_driver(GLANCE)? {
                Some(lock) => {
                    self.drive(lock, Drive::new(Scope::Land, &Endpoints::default(), &mut ()))?
                }
                None => self.catch_up()?,
            }
            if began.elapsed() > STOPPING {
                return Err(Error::busy("it is dropped, and has not stopped yet").hint(format!(
                    "`{}` shows when it has",
                    self.flight().command("status", None)
                )));
            }
        }
        // A leg may have landed just as it was dropped.
        nodes.retain(|node| !self.flight().is_dropped(node));
        if nodes.is_empty() {
            self.reconcile().map(|()| Outcome::Dropped)
        } else {
            self.drop_legs(&nodes, rework)
        }
    }

    /// The event that drops `nodes`, as the branch now stands.
    pub(super) fn dropping(
        &self,
        nodes: &[Id],
        commit: Option<CommitId>,
        by_hand: bool,
    ) -> Result<FlightEvent> {
        let (flight, repository) = (self.flight(), Repository::at(&self.workspace));
        let mut off_branch = Vec::from(nodes);
        off_branch.retain(|node| flight.last_landing(node).is_some());
        if !off_branch.is_empty() {
            let commits = self.commits_of_result(&repository)?;
            let present = flight.tally(&commits).present;
            off_branch.retain(|node| !present.contains(node));
        }
        Ok(FlightEvent::LegsDropped {
            nodes: nodes.into(),
            commit,
            by_hand,
            off_branch,
            relayed_by: None,
        })
    }

    pub fn fallout(&self, ix: Ix) -> Result<Fallout> {
        let (flight, route) = (self.flight(), self.flight().route());
        let waiting = flight.waiting_for(ix).into_iter().map(|it| route.id(it).clone()).collect();
        let has_landed =
            flight.landings_of(ix).next().is_some() && flight.status() != Status::Abandoned;
        let built_on = has_landed.then(|| {
            self.built_on(&Repository::at(&self.workspace), &[route.id(ix).clone()], true)
        });
        Ok(Fallout { waiting, built_on: built_on.transpose()?.unwrap_or_default() })
    }

    /// The commits that `nodes` have landed and that the branch still has, newest first.
    fn landings_to_revert(&self, nodes: &[Id]) -> Result<Vec<CommitId>> {
        let (flight, repository) = (self.flight(), Repository::at(&self.workspace));
        let landings =
            Vec::from_iter(flight.landings().rev().filter(|(node, ..)| nodes.contains(node)));
        if landings.is_empty() {
            return Ok(Vec::new());
        }
        let commits = self.commits_of_result(&repository)?;
        let (tally, mut found) = (flight.tally(&commits), Vec::new());
        let is_out = |node: &&Id| {
            tally.reverted.contains(node)
                || flight.is_dropped(node) && !tally.present.contains(node)
        };
        for (node, _, commit) in landings.into_iter().filter(|(node, ..)| !is_out(node)) {
            // A leg that seems to be missing may only have been squashed into another.
            let is_there = !tally.missing.contains(&node)
                || repository.commit_of(commit)?.is_some()
                    && repository.has_change_of(commit, &self.result(&repository)?)?;
            found.extend(is_there.then(|| commit.clone()));
        }
        Ok(found)
    }

    /// What the flight's branch has on top of its base, newest first.
    fn commits_of_result(&self, repository: &Repository) -> Result<Vec<Commit>> {
        let Some(branch) = &self.flight().branch else { return Ok(Vec::new()) };
        repository.commits_since(&branch.base, &self.result(repository)?)
    }

    /// The later legs that would have to go too. After a conflict they are found by trying, and after a
    /// red check they are those that waited for `nodes`, or else all that came after.
    fn built_on(
        &self,
        repository: &Repository,
        nodes: &[Id],
        is_conflict: bool,
    ) -> Result<Vec<Id>> {
        let (flight, route) = (self.flight(), self.flight().route());
        let later = flight.landings().skip_while(|(node, ..)| !nodes.contains(node));
        let later = Vec::from_iter(
            later.filter(|(node, ..)| !nodes.contains(node) && !flight.is_dropped(node)),
        );
        let (job, mut going) = (Job::for_sync(flight, &self.result(repository)?), Vec::from(nodes));
        while is_conflict
            && let Err(conflict) = revert(repository, &job, &self.landings_to_revert(&going)?)?
        {
            let mut culprits = later.iter().filter(|(node, work, _)| {
                !going.contains(node)
                    && work.files.iter().any(|it| conflict.files.contains(&it.path))
            });
            let Some((node, ..)) = culprits.next() else { break };
            going.push((*node).clone());
        }
        if !is_conflict {
            let is_below = |node: &Id| {
                route.find(node).is_some_and(|ix| {
                    route.ancestors(ix).iter().any(|it| nodes.contains(route.id(*it)))
                })
            };
            let has_waited = later.iter().any(|it| is_below(it.0));
            going.extend(BTreeSet::from_iter(
                later.iter().map(|it| it.0).filter(|it| !has_waited || is_below(it)).cloned(),
            ));
        }
        Ok(going.split_off(nodes.len()))
    }

    fn rework(&mut self, nodes: &[Id]) -> Result<Outcome> {
        let mut diff = Vec::new();
        for node in nodes {
            diff.extend(self.changes_of(
                self.flight(),
                self.flight().route().locate(node)?,
                Detail::Patch,
            )?);
        }
        let diff = crate::base::credential::mask(&String::from_utf8_lossy(&diff)).to_string();
        self.add_leg(self.flight().leg_for_rework(nodes, &diff))
    }
}

/// The request that undoes `landings`, which are newest first, on the job's tip; or their conflict.
fn revert(
    repository: &Repository,
    job: &Job,
    landings: &[CommitId],
) -> Result<Result<MergeRequest, Failure>> {
    let plain = MergeRequest {
        parent: None,
        message: None,
        ..job.merge_of("the revert", CommitId::default())
    };
    let mut reverted = plain.tip.clone();
    for landing in landings {
        let (work, start) = (Some(landing.with_suffix("^")), Some(landing.clone()));
        match repository.merge(&MergeRequest {
            tip: reverted.clone(),
            work,
            start,
            ..plain.clone()
        })? {
            Merged::Clean(it) => {
                reverted = repository.commit(&it.tree, &[reverted], "To revert")?
            }
            Merged::Conflict { files, .. } => {
                let message = format!("its revert conflicts in {}", text::list(&files));
                return Ok(Err(Failure { files, ..Failure::new(FailureKind::Conflict, message) }));
            }
        }
    }
    Ok(Ok(MergeRequest { work: Some(reverted), start: Some(plain.tip.clone()), ..plain }))
}

/// A revert's message in git's own form, which a project's hooks and tools know.
fn revert_message(flight: &Flight, nodes: &[Id], landings: &[CommitId]) -> String {
    let titles =
        nodes.iter().filter_map(|node| flight.route().find(node)).map(|ix| flight.node(ix).title());
    let subject = text::unlinked(&text::clip_at_word(&text::list(titles), 62));
    format!(
        "Revert \"{subject}\"\n{}",
        String::from_iter(landings.iter().map(|it| format!("\n{REVERTS}{it}.")))
    )
}
