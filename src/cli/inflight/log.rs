use super::show::Shown;
use crate::base::text;
use crate::cli::context::Format;
use crate::cli::{Exit, Ui};
use crate::tracker::live::OpenTracker;
use crate::{Error, Result};

/// List entries, newest first, from the tracker and its archive
#[derive(clap::Args)]
pub struct Args {
    /// An id, or words from the entries wanted
    #[arg(value_name = "MATCH")]
    query: Option<String>,
    /// How many to list; 0 lists all
    #[arg(short = 'n', long, default_value_t = 30, value_name = "N")]
    limit: usize,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, ui: &Ui, tracker: &mut OpenTracker<'_>) -> Result<Exit> {
        let (tracker, past) = tracker.read_all()?;
        let hits = past.search(&tracker, self.query.as_deref().unwrap_or_default());
        let listed = if self.limit == 0 { &hits[..] } else { &hits[..self.limit.min(hits.len())] };
        if self.format.json {
            ui.json(&listed.iter().map(Shown::from).collect::<Vec<_>>());
        }
        if hits.is_empty() {
            return Err(Error::not_found("no entry matches").hint("try fewer words, or none"));
        }
        for found in listed.iter().filter(|_| !self.format.json) {
            let (id, label) = (found.entry.id().unwrap_or("------"), found.entry.label());
            ui.say(format_args!(
                "#{id}  {}  {}  {}",
                found.place,
                found.state(),
                text::first(&label, 110)
            ));
        }
        if !self.format.json {
            ui.say(format_args!("{} of {} entries", listed.len(), hits.len()));
        }
        Ok(Exit::DONE)
    }
}
