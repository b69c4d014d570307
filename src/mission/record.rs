//! `mission.json`, in the shape that the script which contrail replaces gave it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names::{Domain, MissionId, PromptHash, SpanId};
use super::trace::{Kind, TraceRef};
use crate::Timestamp;
use crate::base::json::is_default;
use crate::base::text;

pub const SCHEMA: &str = "miadi-run/mission@1";

/// Another program's value, which is passed on and never looked into.
pub type Opaque = serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    pub schema: String,
    pub id: MissionId,
    pub state: Stage,
    pub prepared_at: Timestamp,
    pub prepared_by: Option<String>,
    pub prompt: Pin,
    pub trace: TraceRef,
    pub episode: Episode,
    pub launcher: Launcher,
    pub launch: Option<Launch>,
    #[serde(default)]
    pub observations: Vec<Observation>,
    #[serde(flatten)]
    pub rest: BTreeMap<String, Opaque>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Prepared,
    Launched,
    Returned,
}

/// Who keeps a prompt or a trace. The original knew only Langfuse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Provider {
    Embedded,
    #[default]
    Langfuse,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pin {
    pub domain: Domain,
    pub name: String,
    pub version: u32,
    pub reference: String,
    pub sha256: PromptHash,
    #[serde(default)]
    pub labels_at_prepare: Vec<String>,
    pub brief: PathBuf,
    #[serde(default)]
    pub provider: Provider,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Episode {
    pub r#ref: String,
    #[serde(default)]
    pub relations: Vec<Relation>,
    /// Whether the episode is in this journal, which then holds the relations itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub local: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Relation {
    pub reference: String,
    pub relation: String,
    pub status: Reply,
    #[serde(default)]
    pub held: bool,
}

/// The episode door's HTTP status, or `pending`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Reply {
    Status(u16),
    Word(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Launcher {
    pub kind: LauncherKind,
    pub seat: String,
    /// The shell command that is the seat, in place of a preset.
    #[serde(skip_serializing_if = "is_default")]
    pub seat_command: Option<String>,
    /// Where a tmux seat starts.
    #[serde(skip_serializing_if = "is_default")]
    pub folder: Option<PathBuf>,
    pub add_dirs: Vec<PathBuf>,
    pub session: Option<String>,
    pub plan_state: Option<String>,
    pub delivers_brief: bool,
    pub refused: Opaque,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LauncherKind {
    Tmux,
    /// tide's.
    #[default]
    Companion,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Launch {
    pub authorized_by: Option<String>,
    /// The agent that passed the person's word on.
    #[serde(skip_serializing_if = "is_default")]
    pub relayed_by: Option<String>,
    pub at: Option<Timestamp>,
    pub executed: bool,
    #[serde(flatten)]
    pub seat: Seat,
    #[serde(skip_serializing_if = "is_default")]
    pub recorded_by: Option<String>,
}

/// A seat that has opened.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Seat {
    #[serde(skip_serializing_if = "is_default")]
    pub via: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub state: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub session: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub tide_session_id: Opaque,
    #[serde(skip_serializing_if = "is_default")]
    pub claude_session_id: Opaque,
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Observation {
    pub kind: Kind,
    pub at: Timestamp,
    /// Whether the trace has it.
    pub ok: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub by: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub summary: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
    /// The observation's span's id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: Option<SpanId>,
    /// Only for showing: the file and the events that hold a record leave it out.
    #[serde(skip_deserializing, skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub detail: Option<String>,
}

impl Record {
    /// What the seat reads first. It holds no prompt text, so that the seat starts from the provider's.
    pub fn brief(&self, program: &str) -> String {
        let Self { id, prompt: Pin { reference, sha256, .. }, .. } = self;
        let (episode, trace) = (text::code_span(&self.episode.r#ref), &self.trace.reference);
        format!(
            "# Mission {id}

Start this mission at once. A person has given the word, so wait for no other instruction.

1. Read the prompt, which is the mission. This prints it, and refuses if it has changed:

       {program} prompt {id}

2. Carry it out.

3. File what came of it: findings, commits and new questions. `--detail-file FILE` adds more.

       {program} observe {id} --kind return --summary 'WHAT CAME OF IT'

- Prompt: `{reference}`
- SHA-256: `{sha256}`
- Episode: {episode}
- Trace: `{trace}`
"
        )
    }
}

impl Relation {
    pub fn pending(reference: &str, relation: &str) -> Self {
        let status = Reply::Word("pending".into());
        Self { reference: reference.into(), relation: relation.into(), status, held: false }
    }

    pub fn answer(&mut self, status: u16) {
        (self.status, self.held) = (Reply::Status(status), (200..300).contains(&status));
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["prepared", "launched", "returned"][*self as usize])
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => status.fmt(f),
            Self::Word(word) => f.pad(word),
        }
    }
}
