use crate::Result;
use crate::cli::context::Format;
use crate::cli::{Exit, Ui};
use crate::tracker::live::Paths;
use crate::tracker::live::plugins::{self, Plugin};

/// Allow programs that know whether another harness's sessions are alive
///
/// The plugin NAME is a program called inflight-backend-NAME on the PATH.
#[derive(clap::Subcommand)]
pub enum Command {
    /// List the plugins that are installed or enabled
    List(Format),
    /// Put a plugin on the allowlist
    Enable {
        /// The plugin
        name: String,
    },
    /// Take a plugin off the allowlist
    Disable {
        /// The plugin
        name: String,
    },
}

impl Command {
    pub fn run(self, ui: &Ui, paths: &Paths) -> Result<Exit> {
        let (name, state) = match &self {
            Self::List(format) => return list(ui, paths, format),
            Self::Enable { name } => (name, "enabled"),
            Self::Disable { name } => (name, "disabled"),
        };
        let is_changed = plugins::allow(paths, name, matches!(self, Self::Enable { .. }))?;
        ui.say(format_args!("{}{state} {name}", if is_changed { "" } else { "already " }));
        Ok(Exit::DONE)
    }
}

fn list(ui: &Ui, paths: &Paths, format: &Format) -> Result<Exit> {
    let plugins = plugins::list(paths)?;
    if format.json {
        ui.json(&plugins);
    } else if plugins.is_empty() {
        ui.say("no plugins; one is a program called inflight-backend-NAME on the PATH");
    } else {
        let row = |Plugin { name, program, enabled }| {
            let program = program
                .map_or("not installed".into(), |it: std::path::PathBuf| it.display().to_string());
            [name, if enabled { "enabled" } else { "disabled" }.into(), program]
        };
        ui.table(["NAME", "STATE", "PROGRAM"], plugins.into_iter().map(row));
    }
    Ok(Exit::DONE)
}
