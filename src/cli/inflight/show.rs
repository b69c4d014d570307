use serde::Serialize;

use crate::Result;
use crate::cli::context::Format;
use crate::cli::{Exit, Ui};
use crate::tracker::entry::Facts;
use crate::tracker::live::OpenTracker;
use crate::tracker::past::Found;

/// Print one entry in full, whether it is open, archived or deleted
#[derive(clap::Args)]
pub struct Args {
    /// An id, or words from the entry
    #[arg(value_name = "MATCH")]
    query: String,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
pub struct Shown<'a> {
    r#where: String,
    #[serde(flatten)]
    facts: Facts<'a>,
}

impl<'a> From<&Found<'a>> for Shown<'a> {
    fn from(found: &Found<'a>) -> Self {
        Self {
            r#where: found.place.to_string(),
            facts: Facts { state: found.state(), ..found.entry.facts() },
        }
    }
}

impl Args {
    pub fn run(self, ui: &Ui, tracker: &mut OpenTracker<'_>) -> Result<Exit> {
        let (tracker, past) = tracker.read_all()?;
        let found = past.find(&tracker, &self.query)?;
        match self.format.json {
            true => ui.json(&Shown::from(&found)),
            false => ui.say(format_args!(
                "[{}]\n{}",
                found.place,
                crate::base::text::unix_lines(found.entry.0)
            )),
        }
        Ok(Exit::DONE)
    }
}
