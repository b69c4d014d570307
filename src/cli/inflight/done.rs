use super::surroundings::Session;
use crate::Result;
use crate::base::text;
use crate::cli::{Exit, Ui};
use crate::tracker::live::{Mode, OpenTracker};

/// Mark an entry as done; a trim archives it after a day
#[derive(clap::Args)]
pub struct Args {
    /// An id, or words from the entry's head
    #[arg(value_name = "MATCH")]
    query: String,
    /// Drop the entry's status instead, so that it is active again
    #[arg(long)]
    reopen: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    session: Session,
}

impl Args {
    pub fn run(self, ui: &Ui, tracker: &mut OpenTracker<'_>) -> Result<Exit> {
        self.session.sign_in(tracker)?;
        let mode = Mode::unless(self.dry_run);
        let (state, touched) = match self.reopen {
            true => ("active", tracker.reopen(&self.query, mode)?),
            false => ("done", tracker.done(&self.query, mode)?),
        };
        let outcome = match (touched.is_changed, self.dry_run) {
            (false, _) => format!("unchanged (already {state})"),
            (true, true) => format!("would mark {state}"),
            (true, false) => format!("marked {state}"),
        };
        ui.say(format_args!("{outcome}: {}", text::first(&touched.label, 100)));
        Ok(Exit::DONE)
    }
}
