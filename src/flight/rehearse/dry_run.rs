//! A flight whose events go to no journal, on a clock that its user moves.

use std::sync::Arc;

use crate::flight::event::{Arming, FlightEvent, Receipt, Rehearsed, Work};
use crate::flight::graph::{Dag, Id};
use crate::flight::schedule::next::Launcher;
use crate::flight::state::Flight;
use crate::flight::state::settings::Settings;
use crate::journal::{FORMAT, Machine, Stamp};
use crate::{Actor, Result, Timestamp};

#[derive(Clone)]
pub struct DryRun {
    pub flight: Flight,
    pub now: Timestamp,
    actor: Actor,
}

impl DryRun {
    pub fn new(dag: &Arc<Dag>, path: &Id) -> Result<Self> {
        let arming = Arming {
            name: path.clone(),
            path: path.clone(),
            workspace: "/".into(),
            branch: None,
            conducted: true,
            settings: Settings { max_waves: u32::MAX, ..Settings::default() },
            rehearsal: Rehearsed::default(),
            forked_from: None,
            graph: Arc::clone(dag),
            found_check: false,
            green: None,
        };
        let (actor, stream) = (Actor::person("rehearsal"), "flight/rehearsal".parse()?);
        let flight =
            Flight::armed(arming, &Stamp::unrecorded(FORMAT, &stream, 1, Timestamp::EPOCH, &actor));
        Ok(Self {
            flight: flight.expect("the caller has found the path in the graph"),
            now: Timestamp::EPOCH,
            actor,
        })
    }

    pub fn play(&mut self, event: FlightEvent) {
        let (stream, version) = (self.flight.stream.clone(), self.flight.version + 1);
        let stamp = Stamp::unrecorded(event.format(), &stream, version, self.now, &self.actor);
        self.flight.apply(event, &stamp);
    }

    /// Plays every event that the engine owes.
    pub fn advance(&mut self, launcher: Launcher) {
        while let Some(event) = self.flight.next(self.now, launcher) {
            self.play(event);
        }
    }
}

/// A leg's end, with nothing to show for it.
pub fn done(node: Id, attempt: u32) -> FlightEvent {
    let (work, receipt) = (Work::default(), Receipt::default());
    FlightEvent::LegDone { node, attempt, work, commit: None, receipt }
}

pub fn parked(node: Id, attempt: u32) -> FlightEvent {
    let receipt = Receipt::default();
    FlightEvent::GateParked { node, attempt, note: None, artifact: None, receipt }
}
