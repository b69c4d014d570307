use super::free_text;
use super::surroundings::Session;
use crate::Result;
use crate::base::text;
use crate::cli::{Exit, Ui};
use crate::tracker::decide::waiting_text;
use crate::tracker::live::{Mode, OpenTracker};

/// Say who or what an entry waits on; every brief shows it
#[derive(clap::Args)]
pub struct Args {
    /// An id, or words from the entry's head
    #[arg(value_name = "MATCH")]
    query: String,
    /// Who or what the entry waits on
    #[arg(allow_hyphen_values = true, value_parser = free_text, conflicts_with = "clear")]
    text: Option<String>,
    /// Record that the entry waits no longer
    #[arg(long)]
    clear: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    session: Session,
    /// Record text even if it looks like a credential
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, ui: &Ui, tracker: &mut OpenTracker<'_>) -> Result<Exit> {
        self.session.sign_in(tracker)?;
        let on = (!self.clear).then(|| waiting_text(&self.text.unwrap_or_default())).transpose()?;
        tracker.force = self.force;
        let touched = tracker.wait(&self.query, on.as_deref(), Mode::unless(self.dry_run))?;
        let outcome = match (on, self.dry_run) {
            (Some(on), false) => format!("waiting on '{on}'"),
            (Some(on), true) => format!("would set waiting on '{on}'"),
            (None, false) => "cleared waiting on".into(),
            (None, true) => "would clear waiting on".into(),
        };
        ui.say(format_args!("{outcome}: {}", text::first(&touched.label, 100)));
        Ok(Exit::DONE)
    }
}
