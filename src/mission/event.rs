//! Everything that can happen to a mission. These types are the stored format.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names::SpanId;
use super::record::{Record, Seat};
use super::trace::Kind;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum MissionEvent {
    /// The first event: a version is pinned, and nothing runs. It is the `preparation` observation.
    MissionPrepared(Box<Dossier>),
    /// The first event of a mission whose record was there already.
    MissionAdopted(Box<Dossier>),

    /// The intent to open the seat. `plan_state` is what tide said just before.
    LaunchAuthorized {
        authorized_by: String,
        relayed_by: Option<String>,
        plan_state: Option<String>,
    },
    /// The seat has opened. This event is the `execution` observation.
    SeatOpened(Seat),
    /// No seat opened, and none can from that intent. The mission may be launched again.
    LaunchFailed { reason: String },

    /// A `research` or a `return`.
    Observed { kind: Kind, summary: String, detail: Option<String> },
    /// The trace has the observation with this span id, or with an `error`, does not have it yet.
    ObservationSent { id: SpanId, error: Option<String> },
    /// The episode door's reply.
    RelationAnswered { relation: String, status: u16 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dossier {
    /// The folder that holds a folder for each mission.
    pub home: PathBuf,
    pub record: Record,
    pub brief: String,
}
