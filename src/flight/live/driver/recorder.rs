//! The driver's commits and renderings. They block, so they are made on a thread of their own.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::flight::Flight;
use crate::flight::event::FlightEvent;
use crate::flight::explain::notice::Notice;
use crate::flight::live::Handle;
use crate::flight::live::runner::RunContext;
use crate::flight::schedule::dispatcher::{POLL, Seen};
use crate::flight::schedule::next::Launcher;
use crate::{Error, ErrorKind, Head, Result, Timestamp};

pub struct Recorder<'h, 'j> {
    handle: &'h mut Handle<'j>,
    context: Arc<RunContext>,
    /// The journal's head, for landings to carry.
    pub head: Head,
    /// The redaction that everything under way has seen.
    redactions: u64,
    /// The version that the files show, and when they may be written again.
    projected: (u64, Option<Instant>),
}

impl<'h, 'j> Recorder<'h, 'j> {
    pub fn new(handle: &'h mut Handle<'j>, context: &Arc<RunContext>) -> Result<Self> {
        let (head, redactions) = (handle.journal.head()?, handle.replica.redactions());
        Ok(Self { handle, context: Arc::clone(context), head, redactions, projected: (0, None) })
    }

    pub fn flight(&self) -> &Flight {
        self.handle.flight()
    }

    /// Says what came of it, and gives the notices that the events call for.
    pub fn commit(&mut self, events: Vec<FlightEvent>, launcher: Launcher) -> (Seen, Vec<Notice>) {
        let written = self.write(events, launcher);
        let redactions = self.handle.replica.redactions();
        if std::mem::replace(&mut self.redactions, redactions) != redactions {
            return (Seen::Redacted, written.unwrap_or_default());
        }
        match written {
            Ok(notices) => {
                self.project_if_due();
                (Seen::Committed, notices)
            }
            Err(error) => {
                (Seen::CommitFailed { error, shortage: self.context.shortage() }, Vec::new())
            }
        }
    }

    /// An idle driver only reads.
    fn write(&mut self, events: Vec<FlightEvent>, launcher: Launcher) -> Result<Vec<Notice>> {
        if events.is_empty() {
            self.handle.catch_up()?;
            if self.flight().next(Timestamp::now(), launcher).is_none() {
                return Ok(Vec::new());
            }
        }
        let (driver, redactions) = (self.handle.driver(), self.redactions);
        let notices = self.handle.write(launcher, |flight| {
            if flight.redactions() != redactions {
                return Err(Error::conflict("a secret has been redacted"));
            }
            let mut notices = Vec::new();
            for event in events {
                match flight.record(&driver, event.clone()) {
                    // A person may have overtaken it, by abandoning the flight for one.
                    Err(error) if error.kind() == ErrorKind::Refused => {
                        tracing::debug!(%error, ?event, "dropped")
                    }
                    recorded => notices
                        .extend(recorded.and(flight.state()).map(|it| Notice::of(it, &event))?),
                }
            }
            Ok(notices)
        })?;
        if self.flight().branch.is_some() {
            self.head = self.handle.journal.head().unwrap_or(self.head);
        }
        Ok(notices)
    }

    /// Rendering costs as much as the flight is large, so it gets a fixed share of the time.
    fn project_if_due(&mut self) {
        let (version, began, least) =
            (self.flight().version, Instant::now(), Duration::from_millis(POLL.0));
        let due = *self.projected.1.get_or_insert(began + least);
        if version != self.projected.0 && began >= due {
            self.handle.project();
            self.projected = (version, Some(Instant::now() + (began.elapsed() * 50).max(least)));
        }
    }
}
