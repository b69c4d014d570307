use std::path::PathBuf;

use crate::Result;
use crate::base::text;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::system::input;

/// Take in an export, whole or not at all
///
/// An imported stream can be read and replayed. It has no files and cannot be resumed, because a
/// stranger's paths and commands are not to be trusted.
#[derive(clap::Args)]
pub struct Args {
    /// The export; - is stdin
    file: PathBuf,
    /// This is your own backup: write its files, and let its flights resume
    #[arg(long)]
    adopt: bool,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let imported =
            (cx.journal.store.import(input::open(&self.file)?, self.adopt, &cx.journal.author()))
                .map_err(|error| error.within(input::name(&self.file)))?;
        if self.format.json {
            cx.ui.json(&imported);
            return Ok(Exit::DONE);
        }
        let (events, streams) =
            (text::count(imported.added, "event"), text::count(imported.streams.len(), "stream"));
        cx.ui.say(format_args!(
            "imported {events} into {streams}; {} already there",
            imported.skipped
        ));
        if self.adopt {
            cx.ui.say(format_args!("adopted {}", text::count(imported.adopted.len(), "stream")));
        }
        Ok(Exit::DONE)
    }
}
