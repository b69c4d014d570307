//! Forking: a new flight whose history repeats another's up to a point.

use super::arm::branch_name;
use crate::base::error::require;
use crate::flight::Flight;
use crate::flight::attempt::leg_branch;
use crate::flight::event::{Failure, FailureKind, FlightEvent, Origin, Receipt};
use crate::flight::graph::Id;
use crate::flight::live::{Flights, Handle};
use crate::git::Repository;
use crate::journal::{self, Author};
use crate::{Error, Point, Result, Role};

impl<'a> Handle<'a> {
    /// The events keep their actors and times, and pass the rules again in the new stream.
    pub fn fork(&self, at: Point, name: &Id) -> Result<Handle<'a>> {
        require!(self.journal.actor.role() == Role::Person, "only a person may fork a flight"; "leave that to a person");
        self.refuse_imported()?;
        let here = Flights { journal: self.journal, workspace: self.workspace.clone() };
        let _turn = here.arming_turn()?;
        require!(here.newest(name.as_str())?.is_none(), "there is a flight {:?} already", name.as_str(); "choose another name for --as");
        let stream = self.replica.stream();
        let (version, events) = self.journal.store.read(|view| {
            let version = view.version_at(stream, Some(at))?;
            let copy = |event: crate::Event| {
                Ok((
                    journal::typed::<Flight>(&event)?,
                    Author { actor: event.actor, at: event.at, force: true },
                ))
            };
            let events = view
                .stream_after(stream, 0)?
                .take(version as usize)
                .map(|event| event.and_then(copy));
            Ok((version, events.collect::<Result<Vec<_>>>()?))
        })?;

        // Events about the origin's folder and branch stay behind, since the fork has its own.
        let is_shared = |event: &FlightEvent| {
            use FlightEvent as E;
            !matches!(
                event,
                E::FlightSuperseded { .. }
                    | E::BranchDiverged(_)
                    | E::BranchMended {}
                    | E::PullPublished(_)
                    | E::FollowingSet { .. }
                    | E::PullSeen(_)
                    | E::PullEnded(_)
            )
        };
        let mut events = events.into_iter().filter(|(event, _)| is_shared(event));
        let Some((FlightEvent::FlightArmed(mut arming), _)) = events.next() else {
            return Err(Error::failed(format!("{stream} does not begin by being armed"))
                .hint("run `contrail verify`"));
        };
        arming.name = name.clone();
        arming.workspace.clone_from(&here.workspace);
        arming.forked_from = Some(Origin { stream: stream.clone(), version });
        let own_branch = branch_name(name);
        let old_branch =
            arming.branch.as_mut().map(|it| std::mem::replace(&mut it.name, own_branch.clone()));
        arming.check()?;

        let repository = Repository::at(&self.workspace);
        let mut landed = events.clone().filter_map(|(event, _)| match event {
            FlightEvent::LegDone { commit, .. } | FlightEvent::LegsDropped { commit, .. } => commit,
            FlightEvent::BranchSynced { commit, .. } => Some(commit),
            _ => None,
        });
        if let Some(branch) = &arming.branch {
            let tip = landed.next_back().unwrap_or_else(|| branch.base.clone());
            require!(
                repository.commit_of(&tip)?.is_some(),
                "the flight's work is in commit {tip}, which this repository does not have";
                "fetch that commit, or start again with `contrail flight run DAG --path P --new`"
            );
        }

        let driver = self.driver();
        let fork = here.create(*arming, None, false, |fork| {
            let (theirs, ours) = (leg_branch(stream, ""), leg_branch(&fork.state()?.stream, ""));
            for (mut event, author) in events {
                for branch in event.branches_mut() {
                    *branch = branch.replacen(&*theirs, &ours, 1).into();
                }
                if let (FlightEvent::LegFailed { failure, .. }, Some(old)) =
                    (&mut event, &old_branch)
                {
                    for text in [&mut failure.message, &mut failure.tail] {
                        *text = text.replace(&**old, &own_branch).replace(&*theirs, &ours);
                    }
                }
                fork.record(&author, event)?;
            }
            let flight = fork.state()?;
            let lost = |ix| FlightEvent::AttemptLost {
                node: flight.route().id(ix).clone(),
                attempt: flight.history(ix).attempt,
                failure: Failure::new(FailureKind::Lost, "it was running at the point of the fork"),
                receipt: Receipt::default(),
            };
            let lost: Vec<_> = flight.board.running().map(lost).collect();
            lost.into_iter().try_for_each(|event| fork.record(&driver, event))
        })?;
        // Each flight may mend, land and delete its kept branches without the other's losing them.
        let (theirs, ours) = (leg_branch(stream, ""), leg_branch(&fork.flight().stream, ""));
        let kept = fork.flight().histories.values().flat_map(|history| &history.kept);
        for branch in kept.filter_map(|kept| kept.branch()).filter(|it| it.starts_with(&*ours)) {
            if let Some(commit) = repository.tip_of(&branch.replacen(&*ours, &theirs, 1))? {
                repository.set_branch(branch, &commit)?;
            }
        }
        fork.copy_artifacts_of(self).map(|()| fork)
    }
}
