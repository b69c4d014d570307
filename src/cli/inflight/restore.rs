use super::surroundings::Session;
use crate::Result;
use crate::base::text;
use crate::cli::{Exit, Ui};
use crate::tracker::live::{Mode, OpenTracker};

/// Bring back an entry that was archived or deleted, open again
#[derive(clap::Args)]
pub struct Args {
    /// An id, or words from the entry
    #[arg(value_name = "MATCH")]
    query: String,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    session: Session,
}

impl Args {
    pub fn run(self, ui: &Ui, tracker: &mut OpenTracker<'_>) -> Result<Exit> {
        self.session.sign_in(tracker)?;
        let (label, from) = tracker.restore(&self.query, Mode::unless(self.dry_run))?;
        let verb = if self.dry_run { "would restore" } else { "restored" };
        ui.say(format_args!("{verb} from [{from}]: {}", text::first(&label, 100)));
        Ok(Exit::DONE)
    }
}
