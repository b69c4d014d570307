//! Forking: a new flight whose history repeats another's up to a point.

use super::arm::branch_name;
use super::steer::require_commit;
use super::{Flights, Handle};
use crate::base::error::{IoContext, require};
use crate::flight::Flight;
use crate::flight::event::{Failure, FailureKind, FlightEvent, Origin, Receipt};
use crate::flight::graph::Id;
use crate::flight::phase::Phase;
use crate::flight::state::Learned;
use crate::git::Repository;
use crate::journal::{self, Author};
use crate::system::files::{self, Access};
use crate::{Digest, Error, Point, Result, Role};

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

        let mut events = events
            .into_iter()
            .filter(|(event, _)| !matches!(event, FlightEvent::FlightSuperseded { .. }));
        let Some((FlightEvent::FlightArmed(mut arming), _)) = events.next() else {
            return Err(Error::failed(format!("{stream} does not begin by being armed"))
                .hint("run `contrail verify`"));
        };
        arming.name = name.clone();
        arming.workspace.clone_from(&here.workspace);
        arming.forked_from = Some(Origin { stream: stream.clone(), version });
        arming.branch.iter_mut().for_each(|branch| branch.name = branch_name(name));
        arming.check()?;

        let mut landed = events.clone().filter_map(|(event, _)| match event {
            FlightEvent::LegDone { commit, .. } => commit,
            _ => None,
        });
        if let Some(branch) = &arming.branch {
            let tip = landed.next_back().unwrap_or_else(|| branch.base.clone());
            require_commit(&Repository::at(&self.workspace), &tip)?;
        }

        let driver = self.driver();
        let fork = here.create(*arming, None, false, |fork| {
            events.try_for_each(|(event, author)| fork.record(&author, event))?;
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
        copy_artifacts(self, &fork).map(|()| fork)
    }
}

/// Gives the fork its gates' pages and its legs' patches, where the origin still has those very files.
fn copy_artifacts(origin: &Handle<'_>, fork: &Handle<'_>) -> Result<()> {
    let flight = fork.flight();
    for ix in flight.route().nodes() {
        let (id, learned) = (flight.route().id(ix), flight.checkpoint(ix).map(|it| &it.learned));
        let (file, digest) = match (&flight.board[ix], learned) {
            (Phase::Parked(parking), _) => (Flight::artifact_file(id), parking.artifact),
            (_, Some(Learned::Leg { work, .. })) => (Flight::patch_file(id), work.patch),
            _ => continue,
        };
        let (from, to) = (origin.folder().join(&file), fork.folder().join(&file));
        if digest.is_some() && Digest::of_file(&from).ok() == digest {
            files::create_dir(to.parent().unwrap_or(&to), Access::Shared)?;
            std::fs::copy(&from, &to).doing("copy", &from)?;
        }
    }
    Ok(())
}
