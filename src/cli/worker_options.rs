//! Which agent to use and how, as flags and as a table of `contrail.toml`.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::base::text;
use crate::worker::{Program, Worker};

#[derive(Clone, Default, clap::Args, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Worker")]
pub struct WorkerOptions {
    /// The agent for nodes with no `run`: claude, codex, or any shell command
    #[arg(long = "worker", id = "worker", value_name = "WORKER")]
    name: Option<String>,
    /// The agent's model
    #[arg(long)]
    model: Option<String>,
    /// How hard the agent thinks, such as low, medium or high
    #[arg(long)]
    effort: Option<String>,
    /// Claude Code's permission mode [default: acceptEdits], or Codex's sandbox [default: workspace-write]
    #[arg(long, value_name = "MODE")]
    permission_mode: Option<String>,
    /// Let Claude Code use a tool, such as 'Bash(cargo test *)'; may be repeated
    #[arg(long = "allow-tool", value_name = "RULE")]
    allow_tools: Vec<String>,
}

impl WorkerOptions {
    /// The options for one of an episode's roles.
    pub fn of(name: Option<String>, model: Option<String>) -> Self {
        Self { name, model, ..Self::default() }
    }

    /// Fills the gaps from `defaults`, unless those are about another program.
    pub fn or(self, defaults: Self) -> Self {
        let program = |options: &Self| options.name.as_deref().map(Program::from);
        if program(&self).zip(program(&defaults)).is_some_and(|(ours, theirs)| ours != theirs) {
            return self;
        }
        let mut allow_tools = defaults.allow_tools;
        let added: Vec<String> =
            self.allow_tools.into_iter().filter(|tool| !allow_tools.contains(tool)).collect();
        allow_tools.extend(added);
        Self {
            name: self.name.or(defaults.name),
            model: self.model.or(defaults.model),
            effort: self.effort.or(defaults.effort),
            permission_mode: self.permission_mode.or(defaults.permission_mode),
            allow_tools,
        }
    }

    pub fn anchor(&mut self, folder: &Path) {
        self.name.iter_mut().for_each(|name| anchor(name, folder));
    }

    /// The worker that these options make of `present`. None is ever chosen unasked.
    pub fn over(self, present: Option<Worker>) -> Option<Worker> {
        let defaults =
            present.map(|Worker { program, model, effort, permission_mode, allow_tools }| Self {
                name: Some(program.to_string()),
                model,
                effort,
                permission_mode,
                allow_tools,
            });
        let Self { name, model, effort, permission_mode, allow_tools } =
            self.or(defaults.unwrap_or_default());
        Some(Worker { program: name?.as_str().into(), model, effort, permission_mode, allow_tools })
    }
}

/// Makes a command's relative path absolute, since it will run in a leg's folder far from `folder`.
pub fn anchor(command: &mut String, folder: &Path) {
    let program = command.split_whitespace().next().unwrap_or_default();
    let file: PathBuf = folder.join(program).components().collect();
    if program.contains('/') && file.is_file() {
        *command = command.replacen(program, &text::shell_word(file.display()), 1);
    }
}
