use crate::Result;
use crate::cli::context::Format;
use crate::cli::ui::{BAD, BOLD, GOOD};
use crate::cli::{Exit, Ui};
use crate::tracker::history::Change;
use crate::tracker::live::OpenTracker;

/// Show who changed what in an entry, and in those before and after it that superseded each other
#[derive(clap::Args)]
pub struct Args {
    /// An id, or words from the entry
    #[arg(value_name = "MATCH")]
    query: String,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, ui: &Ui, tracker: &mut OpenTracker<'_>) -> Result<Exit> {
        let changes = tracker.history(&self.query)?;
        if self.format.json {
            ui.json(&changes);
            return Ok(Exit::DONE);
        }
        for Change { at, by, entry, what, added, removed, .. } in &changes {
            ui.say_tagged(
                BOLD,
                at.local().format("%F %R"),
                format_args!("  {entry}  {by}: {what}"),
            );
            removed.iter().for_each(|line| ui.say_tagged(BAD, "    - ", line));
            added.iter().for_each(|line| ui.say_tagged(GOOD, "    + ", line));
        }
        Ok(Exit::DONE)
    }
}
