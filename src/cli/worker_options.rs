//! Which agent to use and how, as flags and as a table of `contrail.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::base::text;
use crate::worker::{Program, Worker};

#[derive(Clone, Default, clap::Args, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Worker")]
pub struct WorkerOptions {
    /// The agent for nodes with no `run`: claude, codex, acp:gemini, acp:COMMAND, a profile, or any shell command
    #[arg(long = "worker", id = "worker", value_name = "WORKER", help_heading = None)]
    name: Option<String>,
    /// The agent's model
    #[arg(long)]
    model: Option<String>,
    /// How hard the agent thinks, such as low, medium or high
    #[arg(long)]
    effort: Option<String>,
    /// Claude Code's permission mode [default: acceptEdits], Codex's sandbox [default: workspace-write], or an ACP agent's mode
    #[arg(long, value_name = "MODE")]
    permission_mode: Option<String>,
    /// Let Claude Code or an ACP agent use a tool, such as 'Bash(cargo test *)'; may be repeated
    #[arg(long = "allow-tool", value_name = "RULE", help_heading = None)]
    allow_tools: Vec<String>,
    /// Whether these options come from a profile, which takes nothing from any other options.
    #[arg(skip)]
    #[serde(skip)]
    is_whole: bool,
}

/// The `[workers.NAME]` tables.
pub type Profiles = BTreeMap<String, Worker>;

impl WorkerOptions {
    /// The options for one of an episode's roles.
    pub fn of(name: Option<String>, model: Option<String>) -> Self {
        Self { name, model, ..Self::default() }
    }

    /// Fills the gaps from `defaults`, unless those are about another program.
    pub fn or(self, defaults: Self) -> Self {
        let program = |options: &Self| options.name.as_deref().map(Program::from);
        let differ =
            program(&self).zip(program(&defaults)).is_some_and(|(ours, theirs)| ours != theirs);
        if differ || self.is_whole {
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
            is_whole: defaults.is_whole,
        }
    }

    /// Puts a profile's options in place of its name.
    pub fn resolved(self, profiles: &Profiles) -> Self {
        let is_named = |name: &String| {
            self.name.as_ref().is_some_and(|it| it.trim().eq_ignore_ascii_case(name))
        };
        match profiles.iter().find(|(name, _)| is_named(name)).filter(|_| !self.is_whole) {
            Some((_, profile)) => {
                Self { name: None, ..self }.or(Self { is_whole: true, ..profile.clone().into() })
            }
            None => self,
        }
    }

    /// The worker that a flag such as `--reviewer` names. `none` names nobody.
    pub fn worker_named(name: String, profiles: &Profiles) -> Option<Worker> {
        let name = Some(name).filter(|name| !name.eq_ignore_ascii_case("none"));
        Self::of(name, None).resolved(profiles).over(None)
    }

    pub fn anchor(&mut self, folder: &Path) {
        self.name.iter_mut().for_each(|name| anchor(name, folder));
    }

    /// The worker that these options make of `present`. None is ever chosen unasked.
    pub fn over(self, present: Option<Worker>) -> Option<Worker> {
        let Self { name, model, effort, permission_mode, allow_tools, .. } =
            self.or(present.map(Self::from).unwrap_or_default());
        Some(Worker { program: name?.as_str().into(), model, effort, permission_mode, allow_tools })
    }
}

impl From<Worker> for WorkerOptions {
    fn from(Worker { program, model, effort, permission_mode, allow_tools }: Worker) -> Self {
        let name = Some(program.to_string());
        Self { name, model, effort, permission_mode, allow_tools, is_whole: false }
    }
}

/// Makes a command's relative path absolute, since it will run in a leg's folder far from `folder`.
pub fn anchor(command: &mut String, folder: &Path) {
    let program = command.trim_start().trim_start_matches("acp:").split_whitespace().next();
    let program = program.unwrap_or_default();
    let file: PathBuf = folder.join(program).components().collect();
    if program.contains('/') && file.is_file() {
        *command = command.replacen(program, &text::shell_word(file.display()), 1);
    }
}
