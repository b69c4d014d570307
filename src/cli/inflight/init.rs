use crate::Result;
use crate::cli::{Exit, Ui};
use crate::tracker::live::{Mode, OpenTracker};

/// Make an empty tracker
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, ui: &Ui, tracker: &mut OpenTracker<'_>) -> Result<Exit> {
        let file = tracker.paths.tracker.clone();
        if file.exists() {
            ui.say(format_args!("{} exists, left alone", file.display()));
        } else {
            tracker.change(Mode::Create, |_| Ok(()))?;
            ui.say(format_args!("created {}", file.display()));
        }
        Ok(Exit::DONE)
    }
}
