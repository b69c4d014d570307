use serde_json::json;

use super::as_usage;
use super::surroundings::Session;
use crate::cli::context::Format;
use crate::cli::journal::point;
use crate::cli::{Exit, Ui};
use crate::tracker::brief::Brief;
use crate::tracker::entry::Entry;
use crate::tracker::live::OpenTracker;
use crate::tracker::session::Roster;
use crate::{Journal, Point, Result, Timestamp, inbox};

/// Print what a session is told when it starts: its own entries, and a line for each other
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: Session,
    /// The tracker as it was then: a version, a local time, or an age such as 2h
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, ui: &Ui, tracker: &mut OpenTracker<'_>, journal: &Journal) -> Result<Exit> {
        let session = self.session.sign_in(tracker)?;
        let (document, roster) = match self.at.as_deref().map(local_point).transpose()? {
            // Who was alive then is no part of the history.
            Some(point) => (
                tracker.read_at(point).map_err(as_usage)?.document,
                Roster::empty(Timestamp::now()),
            ),
            None => {
                let document = tracker.read().map_err(as_usage)?.document;
                let roster = tracker.paths.roster(document.owners(), true);
                (document, roster)
            }
        };
        let flights = if self.at.is_none() { inbox::waiting_flights(journal)? } else { Vec::new() };
        let brief = Brief { flights: &flights, ..Brief::new(&document, session.as_ref(), &roster) };
        let text = brief.text("session start");
        if self.format.json {
            let facts = |entries: &[Entry<'_>]| {
                json!(entries.iter().map(|it| it.facts()).collect::<Vec<_>>())
            };
            ui.json(&json!({"session": session, "yours": facts(&brief.yours), "others": facts(&brief.others), "flights": flights, "text": text}));
        } else {
            ui.say(text.as_deref().unwrap_or("nothing open"));
        }
        Ok(Exit::DONE)
    }
}

/// The tracker's heads are in local time, so here a time that names no zone is too.
fn local_point(text: &str) -> Result<Point> {
    let names_no_zone = text.get(10..).is_some_and(|time| !time.contains(['Z', 'z', '+', '-']));
    let local = text
        .parse::<Timestamp>()
        .ok()
        .filter(|_| names_no_zone)
        .and_then(|at| at.universal().in_local_zone());
    local.map_or_else(|| point(text), |at| Ok(Point::Time(at)))
}
