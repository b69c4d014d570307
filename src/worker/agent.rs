//! What contrail has to know of an agent, and the one list of those that it knows.

use std::path::{Path, PathBuf};

use super::acp::{self, Acp};
use super::claude::{self, Claude};
use super::codex::{self, Codex};
use super::command::ShellCommand;
use super::confine::homes::{self, Home};
use super::story::Narrator;
use super::{Assignment, Ending, Launch, Program, Reply, Session, Usage, Worker};
use crate::Result;
use crate::base::sandbox::Machine;
use crate::system::confine::Backend;

const OTHER_MODELS: [&str; 10] = [
    "OPENROUTER_",
    "OPENCODE_",
    "MISTRAL_",
    "DEEPSEEK_",
    "GROQ_",
    "XAI_",
    "TOGETHER_",
    "MOONSHOT_",
    "DASHSCOPE_",
    "LLM_",
];

/// One kind of worker, with the options that it was given.
pub(super) trait Agent {
    /// The program that has to be installed, if that can be told, and how to get it.
    fn program(&self) -> Option<(String, &'static str)>;

    /// Refuses options that mean nothing to it. This has no effects, since machines call it.
    fn check_options(&self) -> Result<()> {
        Ok(())
    }

    /// Fails if the agent is installed and still could not work. This must not pay for a turn.
    fn check_ready(&self, _folder: &Path) -> Result<()> {
        Ok(())
    }

    /// The homes that it is lent when it is confined. A command may run any agent that the person has.
    fn homes(&self, machine: &Machine) -> Vec<&'static Home> {
        homes::present(machine)
    }

    /// The further folders in which it keeps its sessions and its login.
    fn state_folders(&self, _machine: &Machine) -> Vec<PathBuf> {
        Vec::new()
    }

    /// How the names begin of the variables that hold its model's keys.
    fn keys(&self, _machine: &Machine) -> Vec<String> {
        homes::ALL
            .iter()
            .flat_map(|home| home.keys)
            .chain(&OTHER_MODELS)
            .map(ToString::to_string)
            .collect()
    }

    /// Whether the agent would have a sandbox of its own on a machine where contrail's is `backend`.
    fn has_own_sandbox(&self, _backend: Backend) -> bool {
        false
    }

    /// Whether the agent says what every piece of its work cost.
    fn always_gives_cost(&self) -> bool {
        false
    }

    /// Whether the agent can ever say what its work cost in dollars.
    fn gives_cost(&self) -> bool {
        true
    }

    /// Whether the agent stops by itself at an assignment's `max_usd`, and names no cost until it ends.
    fn limits_its_cost(&self) -> bool {
        false
    }

    /// Whether SIGINT makes the agent say what it has spent before it goes.
    fn bills_on_interrupt(&self) -> bool {
        true
    }

    /// What to resume with, so that it may do what it was `denied`.
    fn how_to_allow(&self, denied: &[String]) -> String;

    fn launch(&self, assignment: &Assignment<'_>, folder: &Path) -> Result<Launch>;

    /// A reader for one run, which was told that its report may go to `report_file`.
    fn reader(&self, report_file: &Path) -> Box<dyn Reader>;
}

/// Takes one run's output a line at a time, while it runs or afterwards.
pub(super) trait Reader: Send {
    fn read(&mut self, line: &[u8]);

    /// What this run has spent so far, leaving out the earlier runs of a session that it `resumed`.
    fn spent(&mut self, resumed: Option<&Session>) -> Usage;

    fn finish(self: Box<Self>, ending: Ending) -> Result<Reply>;
}

/// Each makes steps of a line of its own agent's, and says whether it was one.
pub(super) const DIALECTS: [fn(&serde_json::Value, &mut Narrator) -> bool; 3] =
    [acp::narrate, codex::narrate, claude::narrate];

impl Worker {
    pub(super) fn agent(&self) -> Box<dyn Agent + '_> {
        match &self.program {
            Program::Claude => Box::new(Claude(self)),
            Program::Codex => Box::new(Codex(self)),
            Program::Acp(command) => Box::new(Acp { worker: self, command }),
            Program::Command(script) => Box::new(ShellCommand { worker: self, script }),
        }
    }
}

impl From<&str> for Program {
    fn from(name: &str) -> Self {
        match name.trim().to_lowercase().as_str() {
            "claude" => Self::Claude,
            "codex" => Self::Codex,
            lower if lower.starts_with(acp::PREFIX) => {
                Self::Acp(name.split_once(':').unwrap_or_default().1.trim().into())
            }
            _ => Self::Command(name.to_owned()),
        }
    }
}

impl std::fmt::Display for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Acp(command) => return f.pad(&format!("{}{command}", acp::PREFIX)),
            Self::Command(script) => script,
        })
    }
}
