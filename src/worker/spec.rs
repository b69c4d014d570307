//! Which worker, and how it is set up. This is plain data, so machines may record it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::text;
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Worker {
    pub program: Program,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// Claude Code's permission mode, or Codex's sandbox.
    pub permission_mode: Option<String>,
    /// Rules for tools that Claude Code may use without asking.
    pub allow_tools: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Program {
    Claude,
    Codex,
    /// Any shell command.
    Command(String),
    /// A shell command that starts an agent which speaks the Agent Client Protocol.
    Acp(String),
}

/// Who did a piece of work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Byline {
    pub name: String,
    /// `None` if the choice was left to the worker.
    pub model: Option<String>,
}

impl std::fmt::Display for Byline {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)?;
        self.model.iter().try_for_each(|model| write!(f, " ({model})"))
    }
}

impl Worker {
    /// The worker of this name, with no options.
    pub fn of(name: &str) -> Self {
        Self {
            program: name.into(),
            model: None,
            effort: None,
            permission_mode: None,
            allow_tools: Vec::new(),
        }
    }

    /// The oldest format of the journal that can record it.
    pub fn format(&self) -> u32 {
        match self.program {
            Program::Claude | Program::Codex | Program::Command(_) => 1,
            Program::Acp(_) => 2,
        }
    }

    /// Whether the worker can ever say what its work cost in dollars.
    pub fn gives_cost(&self) -> bool {
        self.agent().gives_cost()
    }

    /// Whether the worker says what every piece of its work cost.
    pub fn always_gives_cost(&self) -> bool {
        self.agent().always_gives_cost()
    }

    /// Whether a limit in dollars can be relied on. A command's author is asked to report its cost.
    pub fn promises_cost(&self) -> bool {
        self.always_gives_cost() || matches!(self.program, Program::Command(_))
    }

    /// This worker, also allowed to run read-only git and the programs that `commands` name.
    pub fn allowed_to_run<'a>(&self, commands: impl Iterator<Item = &'a str>) -> Self {
        let mut worker = self.clone();
        if matches!(self.program, Program::Claude | Program::Acp(_)) {
            worker.allow_tools.extend(super::rules::for_project(commands));
        }
        worker
    }

    /// Whether the worker stops by itself at an assignment's `max_usd`, and names no cost until it ends.
    pub fn limits_its_cost(&self) -> bool {
        self.agent().limits_its_cost()
    }

    /// Whether the worker says how much of the subscription's week is left.
    pub fn tells_quota(&self) -> bool {
        self.program == Program::Claude
    }

    /// Whether SIGINT makes the worker say what it has spent before it goes.
    pub fn bills_on_interrupt(&self) -> bool {
        self.agent().bills_on_interrupt()
    }

    /// How the record names it. A command goes by its program's file name, since the rest may be private.
    pub fn byline(&self) -> Byline {
        let whole = self.program.to_string();
        let words = shlex::split(&whole).unwrap_or_default();
        let program =
            words.iter().find(|word| !word.contains('=')).map_or("command", String::as_str);
        let name = program.rsplit('/').next().unwrap_or_default();
        Byline {
            name: text::printable(&text::clip(name, 60)).into_owned(),
            model: self.model.clone(),
        }
    }

    /// What to resume with, so that it may do what it was `denied`.
    pub fn how_to_allow(&self, denied: &[String]) -> String {
        self.agent().how_to_allow(denied)
    }

    /// Refuses values that the worker's program would take for options of its own.
    pub fn check(&self) -> Result<()> {
        self.agent().check_options()?;
        let mut values = [&self.model, &self.effort, &self.permission_mode]
            .into_iter()
            .flatten()
            .chain(&self.allow_tools);
        match values.find(|value| {
            value.trim().is_empty() || value.starts_with('-') || value.contains(text::is_control)
        }) {
            Some(value) => {
                Err(Error::input(format!("{value:?} is not a value for a worker's option"))
                    .hint("give a plain name"))
            }
            None => Ok(()),
        }
    }
}
