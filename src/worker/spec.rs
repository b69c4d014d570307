//! Which worker, and how it is set up. This is plain data, so machines may record it.

use std::fmt;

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
}

impl From<&str> for Program {
    fn from(name: &str) -> Self {
        match name.trim().to_lowercase().as_str() {
            "claude" => Self::Claude,
            "codex" => Self::Codex,
            _ => Self::Command(name.to_owned()),
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Command(script) => script,
        })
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

    /// Refuses values that the worker's program would take for options of its own.
    pub fn check(&self) -> Result<()> {
        if matches!(&self.program, Program::Command(script) if script.trim().is_empty() || script.contains('\0'))
        {
            return Err(Error::input("the worker's command is blank")
                .hint("give claude, codex or a shell command"));
        }
        if self.program == Program::Codex && !self.allow_tools.is_empty() {
            return Err(Error::input("codex has no rules for single tools")
                .hint("choose its sandbox with --permission-mode"));
        }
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
