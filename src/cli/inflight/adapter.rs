use std::path::PathBuf;

use serde_json::json;

use crate::base::text;
use crate::cli::context::{Format, variable};
use crate::cli::setup::check_managed_settings;
use crate::cli::{Exit, Ui};
use crate::harness::{Settings, claude_code};
use crate::system::process;
use crate::tracker::live::Paths;
use crate::{Error, Result, Timestamp};

/// Wire the tracker's hooks into a harness's settings; it prints a diff by default
#[derive(clap::Args)]
pub struct Args {
    /// What to do
    action: Action,
    /// The harness. For Codex and Hermes, use `contrail setup`
    #[arg(value_parser = ["claude-code"])]
    harness: String,
    /// Write the file, after making a copy of it
    #[arg(long)]
    apply: bool,
    /// Change nothing, even with --apply
    #[arg(long)]
    dry_run: bool,
    /// Claude Code's settings file [default: settings.json in CLAUDE_CONFIG_DIR, else in ~/.claude]
    #[arg(long, value_name = "PATH")]
    settings: Option<PathBuf>,
    /// Go on even if the file's layout would change to two-space JSON
    #[arg(long)]
    allow_reformat: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    Install,
    Uninstall,
    Status,
}

impl Args {
    pub fn run(self, ui: &Ui, paths: &Paths) -> Result<Exit> {
        let folder = variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| "~/.claude".into());
        let file =
            self.settings.clone().unwrap_or_else(|| PathBuf::from(folder).join("settings.json"));
        let (mut settings, hooks) = (Settings::read(&paths.expanded(&file))?, claude_code::hooks());
        match self.action {
            Action::Status => return self.status(ui, &settings),
            Action::Uninstall => settings.remove_hooks(&hooks),
            Action::Install => {
                check_managed_settings()?;
                let program = program()?;
                hooks.iter().try_for_each(|hook| settings.add_hook(hook, &program))?;
            }
        }
        self.change(ui, &settings)
    }

    fn change(&self, ui: &Ui, settings: &Settings) -> Result<Exit> {
        let (file, is_changed) = (settings.path.display().to_string(), settings.is_changed());
        if is_changed && settings.would_reformat() && !self.allow_reformat {
            return Err(Error::input(format!(
                "{file} is not two-space JSON, so its layout would change"
            ))
            .hint("add --allow-reformat; its values and their order are kept"));
        }
        let applies = is_changed && self.apply && !self.dry_run;
        let suffix = Timestamp::now().local().format("inflight-bak-%Y%m%d-%H%M%S");
        let backup = if applies { settings.save(&suffix)? } else { None };
        let backup = backup.map(|backup| backup.display().to_string());
        if self.format.json {
            ui.json(&json!({"settings": file, "diff": is_changed.then(|| settings.diff()),
                "applied": applies, "backup": backup}));
        } else if applies {
            backup.iter().for_each(|backup| ui.say(format_args!("backup -> {backup}")));
            ui.say(format_args!("wrote {file}"));
        } else if is_changed {
            ui.say(settings.diff().trim_end());
            ui.say("(dry run; add --apply to do it)");
        } else {
            ui.say(format_args!("no change to {file}"));
        }
        Ok(Exit::DONE)
    }

    fn status(&self, ui: &Ui, settings: &Settings) -> Result<Exit> {
        let hooks = claude_code::hooks().map(|hook| (hook.event, settings.command_for(&hook)));
        let count = hooks.iter().filter(|(_, command)| command.is_some()).count();
        let file = settings.path.display().to_string();
        let blocked = check_managed_settings().err().map(|error| error.to_string());
        if self.format.json {
            let rows = hooks
                .each_ref()
                .map(|(event, command)| json!({"event": event, "command": command}));
            ui.json(&json!({"harness": self.harness, "settings": file,
                "installed": count == hooks.len(), "hooks": rows, "blocked": blocked}));
        } else {
            ui.say(format_args!("{count} of {} hooks are installed in {file}", hooks.len()));
            let row = |(event, command): (&str, Option<String>)| {
                [event.into(), command.map_or("not installed".into(), |it| text::one_line(&it))]
            };
            ui.table(["EVENT", "COMMAND"], hooks.map(row));
            blocked.iter().for_each(|reason| ui.note(format_args!("note: {reason}")));
        }
        Ok(Exit::DONE)
    }
}

/// This command as a shell has to be given it, whatever the harness's PATH.
fn program() -> Result<String> {
    let binary = process::this_program()?;
    let verb = if binary.ends_with("inflight") { "" } else { " inflight" };
    Ok(format!("{}{verb}", text::shell_word(binary.display())))
}
