use std::path::PathBuf;

use super::{Here, show};
use crate::cli::Exit;
use crate::episode::live::Folder;
use crate::mission::live::{Order, Setback};
use crate::mission::names::Domain;
use crate::mission::record::{Launcher, LauncherKind};
use crate::system::files;
use crate::{Error, Result};

/// Pin a version, relate it to its episode, and plan its seat. It starts nothing
#[derive(clap::Args)]
pub struct Args {
    /// The prompt
    #[arg(long, value_name = "NAME")]
    prompt: String,
    /// The prompt's version: a number, never a label
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    version: u32,
    /// The trace that gets the mission's observations
    #[arg(long, value_name = "ID")]
    trace: String,
    /// The id of a local episode, or a reference for the episode door
    #[arg(long, value_name = "REF", allow_hyphen_values = true)]
    episode: String,
    /// The prompt's domain, if several hold its name
    #[arg(long)]
    domain: Option<Domain>,
    /// What opens the seat [default: tmux; as miadi-run, tide unless the seat is one of tmux's]
    #[arg(long, value_parser = ["tmux", "tide"])]
    launcher: Option<String>,
    /// With tmux, the preset claude or codex; with tide, its seat [default: mia]
    #[arg(long, allow_hyphen_values = true)]
    seat: Option<String>,
    /// The shell command that is the seat. CONTRAIL_BRIEF has the brief's path
    #[arg(long, value_name = "CMD", conflicts_with = "seat")]
    seat_command: Option<String>,
    /// Name the tmux session [default: after the mission]
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// A further folder that the seat may work in; may be repeated
    #[arg(long = "add-dir", value_name = "DIR", allow_hyphen_values = true)]
    add_dirs: Vec<PathBuf>,
    /// Show what would be recorded and sent, and leave no record
    #[arg(long)]
    dry_run: bool,
    #[arg(long, hide = true, aliases = ["launch", "authorized-by"], num_args = 0..=1)]
    run: Option<Option<String>>,
}

impl Args {
    pub(super) fn run(self, here: &Here<'_>) -> Result<Exit, Setback> {
        let launcher = self.launcher(here.is_script)?;
        let Self { prompt, version, domain, trace, episode, dry_run, .. } = self;
        let is_local = Folder::any_has(&here.missions.journal.store, &episode)?;
        let prepared = here.missions.prepare(Order {
            prompt,
            version,
            domain,
            trace,
            episode,
            is_local,
            launcher,
            dry_run,
        })?;
        Ok(here.report(prepared, |record| {
            let state = if dry_run { "dry run".into() } else { record.state.to_string() };
            show::record(here.ui, record, state);
            here.ui.say(match dry_run {
                true => "(dry run: nothing was recorded)".into(),
                false => format!(
                    "next, on a person's word: contrail mission launch {} --authorized-by WHO",
                    record.id
                ),
            });
        }))
    }

    fn launcher(&self, is_script: bool) -> Result<Launcher> {
        if self.run.is_some() {
            return Err(Error::input(
                "prepare never launches, so it refuses --run, --launch and --authorized-by",
            )
            .hint("prepare first, then use `launch` on a person's word"));
        }
        let add_dirs =
            self.add_dirs.iter().map(|folder| files::resolve(folder)).collect::<Result<_>>()?;
        let (seat, session) = (self.seat.clone(), self.session.clone());
        let seat_command = self.seat_command.clone().filter(|command| !command.trim().is_empty());
        let suits_tmux = self.seat_command.is_some()
            || session.is_some()
            || matches!(seat.as_deref(), Some("claude" | "codex"));
        if self.launcher.as_ref().map_or(!is_script || suits_tmux, |named| named == "tmux") {
            let (kind, folder) = (LauncherKind::Tmux, Some(files::resolve(".".as_ref())?));
            let seat = seat.unwrap_or_else(|| "command".into());
            return Ok(Launcher {
                kind,
                seat,
                seat_command,
                folder,
                add_dirs,
                session,
                ..Launcher::default()
            });
        }
        if seat_command.is_some() || session.is_some() {
            return Err(Error::input("tide chooses its own command and session")
                .hint("leave out --seat-command and --session"));
        }
        Ok(Launcher { seat: seat.unwrap_or_else(|| "mia".into()), add_dirs, ..Launcher::default() })
    }
}
