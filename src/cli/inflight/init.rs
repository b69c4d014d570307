use crate::Result;
use crate::cli::{Exit, Ui};
use crate::tracker::live::{Desk, Mode};

/// Make an empty tracker
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, ui: &Ui, desk: &mut Desk<'_>) -> Result<Exit> {
        let file = desk.paths.tracker.clone();
        if file.exists() {
            ui.say(format_args!("{} exists, left alone", file.display()));
        } else {
            desk.change(Mode::Create, |_| Ok(()))?;
            ui.say(format_args!("created {}", file.display()));
        }
        Ok(Exit::DONE)
    }
}
