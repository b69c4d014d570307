use super::surroundings::{Session, no_session};
use crate::base::text;
use crate::cli::{Exit, Ui};
use crate::tracker::live::{Mode, OpenTracker};
use crate::{ErrorKind, Result};

/// Make another session's entry this session's
///
/// It is refused while the owner is active, and for 15 minutes after another session has taken it.
#[derive(clap::Args)]
pub struct Args {
    /// An id, or words from the entry's head
    #[arg(value_name = "MATCH")]
    query: String,
    #[command(flatten)]
    session: Session,
    /// Take the entry even from a session that is active
    #[arg(long)]
    force: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(self, ui: &Ui, tracker: &mut OpenTracker<'_>) -> Result<Exit> {
        let session = self
            .session
            .sign_in(tracker)?
            .ok_or_else(|| no_session().with_kind(ErrorKind::Refused))?;
        let touched =
            tracker.take(&self.query, &session, self.force, Mode::unless(self.dry_run))?;
        let outcome = match (touched.is_changed, self.dry_run) {
            (false, _) => "unchanged (already yours)",
            (true, true) => "would take",
            (true, false) => "took",
        };
        ui.say(format_args!("{outcome}: {}", text::first(&touched.label, 100)));
        Ok(Exit::DONE)
    }
}
