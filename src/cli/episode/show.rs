use serde::Serialize;

use super::Here;
use super::list::Row;
use crate::Result;
use crate::base::text;
use crate::cli::Exit;
use crate::episode::packet::Packet;
use crate::episode::progress::{Round, Statement};
use crate::mission::Summary;

/// Print an episode; with --json, its plan, reports, verdicts and packets too
#[derive(clap::Args)]
pub struct Args {
    /// The episode's id, a part of it that no other id has, or the path of its file
    #[arg(value_name = "ID")]
    episode: String,
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    row: Row<'a>,
    text: &'a str,
    plan: Option<&'a Statement>,
    rounds: &'a [Round],
    blockers: &'a [String],
    packets: &'a [Packet],
    missions: &'a [Summary],
}

impl Args {
    pub(super) fn run(self, here: &mut Here<'_>) -> Result<Exit> {
        let (listing, recorded) = here.folder.show(&self.episode)?;
        let (text, episode) =
            (crate::base::text::without_bom(&recorded.text), recorded.episode.as_ref());
        let mut missions = crate::mission::live::summaries(here.folder.store)?;
        missions.retain(|mission| *mission.episode == *listing.id);
        if here.format.json {
            here.ui.json(&Shown {
                row: Row::from(&listing),
                plan: episode.and_then(|it| it.plan.as_ref()),
                rounds: episode.map_or(&[], |it| &it.rounds),
                blockers: episode.map_or(&[], |it| &it.blockers),
                packets: episode.map_or(&[], |it| &it.packets),
                missions: &missions,
                text,
            });
        } else {
            here.ui.say(text::unix_lines(text).trim_end());
            for Summary { id, state, .. } in &missions {
                here.ui.say(format_args!("\nmission: {id} ({state})"));
            }
        }
        Ok(Exit::DONE)
    }
}
