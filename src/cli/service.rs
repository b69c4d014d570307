use std::path::PathBuf;

use super::context::variable;
use super::{Context, Exit};
use crate::harness::service::{Manager, Run, Service};
use crate::system::process;
use crate::{Error, Result};

/// The variables that say where programs and their settings are. One that may hold a secret is
/// never written down.
const CARRIED: [&str; 3] = ["PATH", "CLAUDE_CONFIG_DIR", "CODEX_HOME"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Have the system run `flight resume --all` when it starts, or when you log in
    ///
    /// It writes a systemd user unit or a launchd agent, with the PATH that you have now. It prints
    /// a diff by default.
    Install(Args),
    /// Take the service out again; a diff too, unless --apply is given
    Uninstall(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// Change the files
    #[arg(long)]
    apply: bool,
    /// The service manager [default: launchd on macOS, and otherwise systemd]
    #[arg(long)]
    manager: Option<Manager>,
}

impl Command {
    pub fn run(self, cx: &Context<'_>) -> Result<Exit> {
        let is_wanted = matches!(self, Self::Install(_));
        let (Self::Install(args) | Self::Uninstall(args)) = self;
        let (ui, journal, program) = (cx.ui, cx.journal.store.home(), process::this_program()?);
        let carried = CARRIED.into_iter().filter_map(|name| Some((name, variable(name)?)));
        let variables = carried.chain([("CONTRAIL_HOME", journal.display().to_string())]).collect();
        let run = Run { program: &program, variables, log: journal.join("service.log") };

        let service = args.locate()?;
        let change = service.change(is_wanted.then_some(&run))?;
        let link = service.link_to_change(is_wanted);
        if change.is_none() && link.is_none() {
            ui.say("nothing to change");
        } else if !args.apply {
            change.iter().for_each(|change| ui.say(change.diff()));
            let verb = if is_wanted { "make" } else { "remove" };
            link.iter()
                .for_each(|link| ui.say(format_args!("and {verb} the link {}", link.display())));
            ui.say("(dry run; add --apply to do it)");
        } else {
            if let Some(change) = change {
                let copy =
                    change.apply()?.map(|copy| format!(" (a copy is in {})", copy.display()));
                ui.say(format_args!(
                    "changed {}{}",
                    change.path().display(),
                    copy.unwrap_or_default()
                ));
            }
            link.iter().try_for_each(|link| service.set_link(link, is_wanted))?;
            if is_wanted && service.manager == Manager::Systemd {
                ui.note(
                    "It runs when you log in. After `loginctl enable-linger`, it runs at boot.",
                );
            } else if is_wanted {
                ui.note("It runs when you log in. macOS keeps it out of Documents, Desktop and Downloads until you give contrail Full Disk Access in System Settings.");
            }
        }
        Ok(Exit::DONE)
    }
}

impl Args {
    fn locate(&self) -> Result<Service> {
        let home = std::env::home_dir()
            .ok_or_else(|| Error::input("there is no home folder").hint("set HOME"))?;
        let native = if cfg!(target_os = "macos") { Manager::Launchd } else { Manager::Systemd };
        let manager = self.manager.unwrap_or(native);
        let settings = variable("XDG_CONFIG_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
        let folder = match manager {
            Manager::Systemd => {
                settings.unwrap_or_else(|| home.join(".config")).join("systemd/user")
            }
            Manager::Launchd => home.join("Library/LaunchAgents"),
        };
        Ok(Service { manager, folder })
    }
}
