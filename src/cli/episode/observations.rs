use super::Here;
use crate::Result;
use crate::base::text;
use crate::cli::Exit;
use crate::episode::Observation;
use crate::episode::event::{EpisodeEvent, ObservationId};

/// List what evaluators thought worth keeping, until each is promoted or dismissed
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Record that an observation became a note or a skill
    Promote {
        /// The observation, such as o1
        id: ObservationId,
        /// Where the observation now lives
        #[arg(long, value_name = "PLACE")]
        to: Option<String>,
    },
    /// Record that an observation is not worth keeping
    Dismiss {
        /// The observation, such as o1
        id: ObservationId,
        /// Why not
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
}

impl Args {
    pub(super) fn run(self, here: &mut Here<'_>) -> Result<Exit> {
        let (id, verb, event) = match self.command {
            Some(Command::Promote { id, to }) => {
                (id.clone(), "promoted", EpisodeEvent::ObservationPromoted { observation: id, to })
            }
            Some(Command::Dismiss { id, reason }) => (
                id.clone(),
                "dismissed",
                EpisodeEvent::ObservationDismissed { observation: id, reason },
            ),
            None => return Ok(list(here)),
        };
        here.folder.decide(event)?;
        here.did(&id, format_args!("{verb} {id}"))
    }
}

fn list(here: &Here<'_>) -> Exit {
    let open = here.folder.agent().observations.clone();
    if here.format.json {
        here.ui.json(&open);
    } else if open.is_empty() {
        here.ui.note("no observations are open");
    } else {
        let row = |Observation { id, kind, text, episode, .. }| {
            [id.to_string(), kind, episode.to_string(), text::one_line(&text)]
        };
        here.ui.table(["ID", "KIND", "EPISODE", "OBSERVATION"], open.into_iter().map(row));
    }
    Exit::DONE
}
