//! Everything that can happen in an agent's folder. These types are the stored format.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::handoff::{Notes, Role};
use super::packet::Packet;
use crate::base::json::is_default;
use crate::base::names::names;
use crate::base::sandbox::Sandbox;
use crate::base::time::Day;
use crate::worker::{Usage, Worker};
use crate::{Digest, Error, Result};

names! {
    /// An episode's id, as `ep.STAMP.DOMAIN.SLUG`.
    EpisodeId;
    /// What a heartbeat is called by whoever runs it.
    HeartbeatId;
    /// An observation's id, such as `o1`.
    ObservationId;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum EpisodeEvent {
    /// The first event: the agent works in this folder.
    AgentRegistered {
        folder: PathBuf,
    },

    /// The episode's stamp is this event's own time, so none can be invented.
    EpisodeBegun(Beginning),
    EpisodePlanned {
        episode: EpisodeId,
        objective: String,
        #[serde(default)]
        notes: Notes,
    },
    EpisodeExecuted {
        episode: EpisodeId,
        summary: String,
        #[serde(default)]
        notes: Notes,
    },
    EpisodeEvaluated {
        episode: EpisodeId,
        verdict: Verdict,
        #[serde(default)]
        notes: Notes,
    },
    /// The episode cannot go on, and will fail whatever its verdict is.
    EpisodeBlocked {
        episode: EpisodeId,
        reason: String,
    },
    EpisodeClosed(Closing),
    /// A new heartbeat found it still open, which fails it.
    EpisodeInterrupted {
        episode: EpisodeId,
        by_heartbeat: HeartbeatId,
    },

    /// What a role was given.
    PacketHanded {
        episode: EpisodeId,
        packet: Box<Packet>,
    },
    /// The intent to run a role's process.
    RoleStarted {
        episode: EpisodeId,
        role: Role,
        worker: Worker,
    },
    /// The role's process is over. `log` is the digest of what it printed.
    RoleEnded {
        episode: EpisodeId,
        usage: Usage,
        log: Option<Digest>,
        /// Why the heartbeat pauses here, if it does.
        #[serde(default, skip_serializing_if = "is_default")]
        paused: Option<String>,
    },

    /// The intent to tick a todo off in its file.
    TodoClosed {
        todo: TodoRef,
        /// A person closes it although the episode that took it on has failed.
        #[serde(default, skip_serializing_if = "is_default")]
        overruled: bool,
    },
    /// What was owed to the mailbox, the todos and the timers has been written.
    ErrandsRun {},
    ObservationPromoted {
        observation: ObservationId,
        to: Option<String>,
    },
    ObservationDismissed {
        observation: ObservationId,
        reason: Option<String>,
    },

    /// An episode file that was there already.
    FileImported(Found),
    /// Someone typed into an episode's file.
    FileEdited(Found),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Beginning {
    pub heartbeat: HeartbeatId,
    pub domain: String,
    pub slug: String,
    /// Without one, it is made from the domain and the slug.
    pub task_id: Option<String>,
    /// Without one, the objective serves.
    pub title: Option<String>,
    /// What a person asked of this heartbeat.
    #[serde(default, skip_serializing_if = "is_default")]
    pub request: Option<String>,
    /// Who plays the roles, if contrail runs them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub crew: Option<Box<Crew>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Crew {
    pub planner: Worker,
    pub executor: Worker,
    pub evaluator: Worker,
    /// For each run of a role.
    pub timeout_secs: u64,
    /// What the planner is told that no file says.
    pub threads: Vec<String>,
    /// Without one, the roles run as the person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Closing {
    pub episode: EpisodeId,
    /// The status has to be the one that follows from the evaluations and the blockers.
    pub status: Status,
    #[serde(default)]
    pub remarks: Remarks,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Remarks {
    pub outcome: Option<String>,
    pub reflection: Option<String>,
    pub follow_ups: Vec<String>,
    /// The day whose list gets each follow-up as a todo.
    #[serde(skip_serializing_if = "is_default")]
    pub todos_on: Option<Day>,
    /// The evaluator's, for the next planner.
    #[serde(skip_serializing_if = "is_default")]
    pub advice: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Found {
    /// Relative to the agent's folder.
    pub path: String,
    /// The whole file, with any byte order mark and carriage returns.
    pub text: String,
    /// If a credential was masked in `text`, the digest of the file as it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unmasked: Option<Digest>,
}

/// Ids start again each day, so a todo is known by both. It prints as `2027-01-02/t1`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TodoRef {
    pub day: Day,
    pub id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Completed,
    Failed,
}

impl EpisodeEvent {
    /// The open episode that it is a step of.
    pub fn episode(&self) -> Option<&str> {
        match self {
            Self::EpisodePlanned { episode, .. }
            | Self::EpisodeExecuted { episode, .. }
            | Self::EpisodeEvaluated { episode, .. }
            | Self::EpisodeBlocked { episode, .. }
            | Self::EpisodeClosed(Closing { episode, .. })
            | Self::EpisodeInterrupted { episode, .. }
            | Self::PacketHanded { episode, .. }
            | Self::RoleStarted { episode, .. }
            | Self::RoleEnded { episode, .. } => Some(episode),
            _ => None,
        }
    }

    /// The oldest format that has this event with these fields.
    pub fn format(&self) -> u32 {
        let two_if = |is_new: bool| if is_new { 2 } else { 1 };
        match self {
            Self::EpisodeBegun(Beginning { request, crew, .. }) => {
                let workers = crew.iter().flat_map(|it| [&it.planner, &it.executor, &it.evaluator]);
                let sandbox = crew.as_ref().and_then(|it| it.sandbox.as_ref()).map(|_| 3);
                workers.map(Worker::format).chain(sandbox).fold(two_if(request.is_some()), u32::max)
            }
            Self::RoleStarted { worker, .. } => worker.format(),
            Self::RoleEnded { paused: Some(_), .. } => 3,
            Self::PacketHanded { packet, .. } => {
                two_if(matches!(**packet, Packet::Planner { request: Some(_), .. }))
            }
            Self::EpisodeClosed(Closing { remarks, .. }) => {
                two_if(remarks.todos_on.is_some() || !remarks.advice.is_empty())
            }
            Self::AgentRegistered { .. }
            | Self::EpisodePlanned { .. }
            | Self::EpisodeExecuted { .. }
            | Self::EpisodeEvaluated { .. }
            | Self::EpisodeBlocked { .. }
            | Self::EpisodeInterrupted { .. }
            | Self::RoleEnded { .. }
            | Self::TodoClosed { .. }
            | Self::ErrandsRun { .. }
            | Self::ObservationPromoted { .. }
            | Self::ObservationDismissed { .. }
            | Self::FileImported(_)
            | Self::FileEdited(_) => 1,
        }
    }

    /// Whether the event rests on what contrail saw or did, so that nobody else may record it.
    pub fn is_observed(&self) -> bool {
        match self {
            Self::EpisodeBegun(beginning) => beginning.crew.is_some(),
            Self::AgentRegistered { .. }
            | Self::PacketHanded { .. }
            | Self::RoleStarted { .. }
            | Self::RoleEnded { .. }
            | Self::ErrandsRun {}
            | Self::FileImported(_)
            | Self::FileEdited(_) => true,
            Self::EpisodePlanned { .. }
            | Self::EpisodeExecuted { .. }
            | Self::EpisodeEvaluated { .. }
            | Self::EpisodeBlocked { .. }
            | Self::EpisodeClosed(_)
            | Self::EpisodeInterrupted { .. }
            | Self::TodoClosed { .. }
            | Self::ObservationPromoted { .. }
            | Self::ObservationDismissed { .. } => false,
        }
    }
}

impl Crew {
    pub fn worker(&self, role: Role) -> &Worker {
        match role {
            Role::Planner => &self.planner,
            Role::Executor => &self.executor,
            Role::Evaluator => &self.evaluator,
        }
    }
}

impl Verdict {
    pub fn read(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "pass" => Ok(Self::Pass),
            "fail" => Ok(Self::Fail),
            _ => {
                Err(Error::input("the verdict is neither pass nor fail").hint("give one of those"))
            }
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Pass { "PASS" } else { "FAIL" })
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Completed { "completed" } else { "failed" })
    }
}

impl fmt::Display for TodoRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.day, self.id)
    }
}
