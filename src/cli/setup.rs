use std::path::PathBuf;

use super::context::variable;
use super::{Context, Exit, Ui};
use crate::harness::hermes::Hermes;
use crate::harness::setup::{Change, Harness};
use crate::harness::{Hook, claude_code};
use crate::system::process;
use crate::{Error, Result};

/// Give Claude Code, Codex or Hermes the tracker's hooks and contrail's skills
///
/// Claude Code and Codex also get the MCP server. It prints a diff by default. A file of yours is copied before it is changed.
#[derive(clap::Args)]
pub struct Args {
    /// The harness
    harness: Choice,
    /// Write the files
    #[arg(long)]
    apply: bool,
    /// Take the hooks, the server and the skills out again; a diff too, unless --apply is given
    #[arg(long)]
    remove: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    ClaudeCode,
    Codex,
    Hermes,
}

/// The harnesses whose hooks are commands in a settings file.
#[derive(Clone, Copy)]
pub enum Name {
    ClaudeCode,
    Codex,
}

impl Args {
    pub fn run(self, cx: &Context<'_>) -> Result<Exit> {
        let (ui, program) = (cx.ui, (!self.remove).then(process::this_program).transpose()?);
        let spelled = program.as_ref().map(|program| program.display().to_string());
        let changes = match self.harness {
            Choice::ClaudeCode => Name::ClaudeCode.locate()?.changes(spelled.as_deref())?,
            Choice::Codex => Name::Codex.locate()?.changes(spelled.as_deref())?,
            Choice::Hermes => hermes()?.changes(program.as_deref())?,
        };
        show_or_apply(ui, &changes, self.apply)?;
        let caveat = match self.harness {
            _ if self.remove => None,
            Choice::Hermes => (self.apply && !hermes()?.is_enabled()?)
                .then(|| "plugins.disabled lists contrail, so Hermes will not load it".into()),
            Choice::Codex => Some("Codex runs hooks only once you have trusted them there".into()),
            Choice::ClaudeCode => check_managed_settings().err().map(|it| it.to_string()),
        };
        caveat.iter().for_each(|caveat| ui.note(format_args!("note: {caveat}")));
        Ok(Exit::DONE)
    }
}

fn show_or_apply(ui: &Ui, changes: &[Change], apply: bool) -> Result<()> {
    for change in changes {
        if !apply {
            ui.say(change.diff());
            continue;
        }
        let copy = change.apply()?.map(|copy| format!(" (a copy is in {})", copy.display()));
        ui.say(format_args!("changed {}{}", change.path().display(), copy.unwrap_or_default()));
    }
    match (changes.is_empty(), apply) {
        (true, _) => ui.say("nothing to change"),
        (false, false) => ui.say("(dry run; add --apply to do it)"),
        (false, true) => ui.note("Restart the harness for it to take effect."),
    }
    Ok(())
}

pub fn hermes() -> Result<Hermes> {
    let folder = variable("HERMES_HOME").map(PathBuf::from);
    let folder = folder.or_else(|| Some(std::env::home_dir()?.join(".hermes")));
    folder
        .map(Hermes)
        .ok_or_else(|| Error::input("there is no home folder").hint("set HERMES_HOME"))
}

impl Name {
    pub fn locate(self) -> Result<Harness> {
        let home = std::env::home_dir()
            .ok_or_else(|| Error::input("there is no home folder").hint("set HOME"))?;
        Ok(match self {
            Self::ClaudeCode => {
                let moved = variable("CLAUDE_CONFIG_DIR").map(PathBuf::from);
                let folder = moved.clone().unwrap_or_else(|| home.join(".claude"));
                Harness {
                    hooks_file: folder.join("settings.json"),
                    hooks: claude_code::hooks().into(),
                    servers_file: moved.unwrap_or(home).join(".claude.json"),
                    skills: folder.join("skills"),
                }
            }
            Self::Codex => {
                let folder =
                    variable("CODEX_HOME").map_or_else(|| home.join(".codex"), PathBuf::from);
                // Codex has these four events, and tools of other names.
                let [start, before, after, _, end] = claude_code::hooks();
                let for_codex = |hook: Hook| Hook {
                    arguments: hook.arguments.replace("claude-code", "codex"),
                    matcher: None,
                    is_async: false,
                    ..hook
                };
                Harness {
                    hooks_file: folder.join("hooks.json"),
                    hooks: [start, before, after, end].map(for_codex).into(),
                    servers_file: folder.join("config.toml"),
                    skills: home.join(".agents/skills"),
                }
            }
        })
    }
}

pub fn check_managed_settings() -> Result<()> {
    let folder = variable("CONTRAIL_CLAUDE_MANAGED_DIR");
    claude_code::check_hooks_allowed(
        folder.as_deref().unwrap_or(claude_code::MANAGED_FOLDER).as_ref(),
    )
}
