use std::path::PathBuf;

use super::{log, point};
use crate::base::text;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::{Event, Result};

/// Show a stream's state at any point in its history, with no effects
#[derive(clap::Args)]
pub struct Args {
    /// The stream; flight/PATH means the newest flight of that path in this workspace
    stream: String,
    /// Stop after this version, or at this time
    #[arg(long, value_name = "VERSION|TIME")]
    at: Option<String>,
    /// Write the files that the state renders into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Show each event and what it changed
    #[arg(long)]
    steps: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(serde::Serialize)]
struct Step<'a> {
    changes: Vec<String>,
    #[serde(flatten)]
    event: &'a Event,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let stream = cx.stream(&self.stream)?;
        let point = self.at.as_deref().map(point).transpose()?;
        let replayed = cx.journal.store.replay(&stream, point, |event, changes| {
            if self.steps && self.format.json {
                cx.ui.json(&Step { changes, event });
            } else if self.steps {
                log::describe(cx.ui, event);
                changes.iter().for_each(|change| {
                    cx.ui.say(format_args!("      → {}", text::one_line(change)))
                });
            }
            cx.ui.still_read()
        })?;
        if let Some(out) = &self.out {
            replayed.write_into(out)?;
            let files = text::count(replayed.files().count(), "file");
            cx.ui.note(format_args!(
                "wrote {files} of {stream} at version {} into {}",
                replayed.version(),
                out.display()
            ));
        }
        if !self.steps && (self.out.is_none() || self.format.json) {
            cx.ui.say(replayed.state().trim_end());
        }
        Ok(Exit::DONE)
    }
}
