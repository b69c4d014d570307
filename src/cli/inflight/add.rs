use super::free_text;
use super::surroundings::Session;
use crate::Result;
use crate::base::{limits, text};
use crate::cli::context::Format;
use crate::cli::{Exit, Ui};
use crate::system::input;
use crate::tracker::decide::Words;
use crate::tracker::entry::Entry;
use crate::tracker::live::OpenTracker;

/// Put a new entry at the top
///
/// With no arguments it reads stdin, whose first line is the headline.
#[derive(clap::Args)]
pub struct Args {
    /// The thing and its state, such as "mailer: committed, not pushed"
    #[arg(allow_hyphen_values = true, value_parser = free_text)]
    headline: Option<String>,
    /// What has not landed, the next step, and who decides
    #[arg(allow_hyphen_values = true, value_parser = free_text)]
    body: Option<String>,
    /// Close this entry of yours in the same write; may be repeated
    #[arg(long, value_name = "ID")]
    supersedes: Vec<String>,
    #[command(flatten)]
    session: Session,
    /// Record text even if it looks like a credential
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, ui: &Ui, tracker: &mut OpenTracker<'_>) -> Result<Exit> {
        let session = self.session.sign_in(tracker)?;
        let words = match self.headline {
            Some(headline) => Words::new(&headline, &self.body.unwrap_or_default())?,
            None => {
                let typed = text::unix_lines(&input::read_argument("-", limits::DATA_BYTES)?);
                let typed = Entry(typed.trim_start());
                Words::new(typed.head(), typed.body())?
            }
        };
        tracker.force = self.force;
        let added = tracker.add(&words, session.as_ref(), &self.supersedes)?.text();
        if self.format.json {
            ui.json(&Entry(&added).facts());
            return Ok(Exit::DONE);
        }
        let head = text::first(Entry(&added).head(), 120);
        ui.say(format_args!("added to {}: {head}", tracker.paths.tracker.display()));
        if session.is_none() {
            ui.say(
                "note: untagged, as no session is named; set INFLIGHT_SESSION_ID or give --session",
            );
        }
        Ok(Exit::DONE)
    }
}
