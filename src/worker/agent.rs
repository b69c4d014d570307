//! What contrail has to know of an agent, and the one list of those that it knows.

use std::path::{Path, PathBuf};

use super::acp::{self, Acp};
use super::claude::{self, Claude};
use super::codex::{self, Codex};
use super::command::ShellCommand;
use super::story::Narrator;
use super::{Assignment, Ending, Launch, Program, Reply, Session, Usage, Worker};
use crate::Result;

/// One kind of worker, with the options that it was given.
pub(super) trait Agent {
    /// The program that has to be installed, if that can be told, and how to get it.
    fn program(&self) -> Option<(String, &'static str)>;

    /// Refuses options that mean nothing to it. This has no effects, since machines call it.
    fn check_options(&self) -> Result<()> {
        Ok(())
    }

    /// Fails if it is installed and still could not work. This must not pay for a turn.
    fn check_ready(&self, _folder: &Path) -> Result<()> {
        Ok(())
    }

    /// Where it keeps its sessions and its login.
    fn state_paths(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The permission mode that it needs in place of its default, when contrail confines it.
    fn mode_when_confined(&self) -> Option<&'static str> {
        None
    }

    /// Whether it can ever say what its work cost in dollars.
    fn gives_cost(&self) -> bool {
        true
    }

    /// Whether it stops by itself at an assignment's `max_usd`, and names no cost until it ends.
    fn limits_its_cost(&self) -> bool {
        false
    }

    /// Whether SIGINT makes it say what it has spent before it goes.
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
