//! Where a flight stands, as programs are told it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::daemons::Daemon;
use crate::Timestamp;
use crate::flight::explain::{Hold, Liveness};
use crate::flight::graph::Id;
use crate::flight::live::Handle;
use crate::flight::render::StateFile;

/// The fields of `state.json`, and what holds the flight.
#[derive(Serialize)]
pub struct Overview<'a> {
    #[serde(flatten)]
    state: StateFile<'a>,
    liveness: Liveness,
    holds: Vec<Hold>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    places: BTreeMap<&'a Id, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    daemons: Vec<Daemon>,
}

impl Handle<'_> {
    pub fn overview(&self) -> Overview<'_> {
        let (flight, liveness) = (self.flight(), self.liveness());
        Overview {
            state: StateFile::of(flight),
            liveness,
            holds: flight.holds(liveness, Timestamp::now()),
            places: self.places(),
            daemons: self.daemons(),
        }
    }
}
