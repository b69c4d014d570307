//! The library's entry point: the journal, with every machine's rules in force.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use crate::base::limits;
use crate::episode::{self, Agent};
use crate::flight::{self, Flight};
use crate::inbox::Dismissals;
use crate::journal::{Appended, Kind, Kinds, Store, Witness};
use crate::mission::{Mission, Prompt, Trace};
use crate::tracker::{self, Tracker};
use crate::{
    Actor, Draft, Error, Event, Head, Imported, Journal, Point, Query, Replayed, Result, StreamId,
    Tip, Verified,
};

/// Every machine. A new one joins the journal by being listed here.
pub(crate) const MACHINES: Kinds = Kinds(&[
    Kind::of::<Flight>().keeping(flight::live::kept_files),
    Kind::of::<Dismissals>(),
    Kind::of::<Mission>(),
    Kind::of::<Prompt>(),
    Kind::of::<Trace>(),
    Kind::of::<Agent>().synced_by(episode::live::sync_files).keeping(episode::live::kept_files),
    Kind::of::<Tracker>().synced_by(tracker::live::sync_files),
]);

impl Journal {
    /// The journal in `home`, whose new events `actor` signs. The first append creates it.
    pub fn new(home: impl Into<PathBuf>, actor: Actor) -> Self {
        let store = Store::new(home.into(), MACHINES, Duration::from_secs(limits::LOCK_WAIT_SECS));
        Self { store, actor, force: false, relayed_by: None }
    }

    /// Sets how long to wait for another process's lock. The default is 15 seconds.
    pub fn lock_wait(mut self, wait: Duration) -> Self {
        self.store.lock_wait = wait;
        self
    }

    /// Lets through text that looks like a credential, which is otherwise refused.
    pub fn allow_credentials(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Admits and commits one event. Once this returns, the event survives a kill or a power cut.
    pub fn append(&self, draft: Draft) -> Result<Event> {
        Ok(self.append_one(draft)?.event)
    }

    /// Commits all of the events, or none.
    pub fn append_all(&self, drafts: impl IntoIterator<Item = Draft>) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        let placed = drafts.into_iter().map(|draft| (None, Ok(draft))).collect::<Vec<_>>();
        self.append_placed(placed, |appended| events.push(appended.event))?;
        Ok(events)
    }

    /// Appends one draft. A note that repeats its key is answered without a write, and so without a sync.
    pub(crate) fn append_one(&self, draft: Draft) -> Result<Appended> {
        if draft.key.is_some()
            && !MACHINES.has_machine(&draft.stream)
            && let Some(event) = self.store.read(|view| view.repeat_of(&draft))?
        {
            return Ok(Appended { event, repeated: true });
        }
        let mut appended = None;
        self.append_placed([(None, Ok(draft))], |it| appended = Some(it))?;
        Ok(appended.expect("a draft gives an event"))
    }

    /// Appends drafts that may come from numbered lines, so that an error can name the line.
    pub(crate) fn append_placed(
        &self,
        drafts: impl IntoIterator<Item = (Option<u64>, Result<Draft>)>,
        mut each: impl FnMut(Appended),
    ) -> Result<()> {
        let mut streams = BTreeSet::new();
        self.store.write(|tx| {
            let (author, mut local) = (self.author(), None);
            let mut append = |draft: Draft| {
                if MACHINES.has_machine(&draft.stream) && streams.insert(draft.stream.clone()) {
                    let local = match &local {
                        Some(local) => local,
                        None => local.insert(tx.tables.local()?),
                    };
                    local.refuse_foreign(&draft.stream)?;
                }
                tx.append(draft, &author)
            };
            for (line, draft) in drafts {
                each(draft.and_then(&mut append).map_err(|error| match line {
                    Some(line) => error.within(format_args!("line {line}")),
                    None => error,
                })?);
            }
            Ok(())
        })?;
        self.store.refresh(&streams);
        Ok(())
    }

    /// Shows `visit` each event that matches, oldest first.
    pub fn for_each(&self, query: &Query, mut visit: impl FnMut(Event)) -> Result<()> {
        let visit = |event| {
            visit(event);
            Ok(())
        };
        self.store.select(query, visit).map(drop)
    }

    /// The events that match, oldest first.
    pub fn events(&self, query: &Query) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        self.for_each(query, |event| events.push(event))?;
        Ok(events)
    }

    /// Every stream, by name.
    pub fn streams(&self) -> Result<Vec<Tip>> {
        self.store.read(|view| view.tips(""))
    }

    /// The rolling hash over every event.
    pub fn head(&self) -> Result<Head> {
        self.store.read(|view| view.head())
    }

    /// A stream's state and files at `point`, or at its end. It has no effects.
    pub fn replay(&self, stream: &StreamId, point: Option<Point>) -> Result<Replayed> {
        self.store.replay(stream, point, |_, _| Ok(()))
    }

    /// Checks the whole journal and the files whose digests it holds, and that its history passes through `anchor`.
    pub fn verify(&self, anchor: Option<Head>) -> Result<Verified> {
        self.store.verify(anchor.map(Witness::anchor).as_slice())
    }

    /// Writes one stream, or the whole journal, as JSON Lines.
    pub fn export(&self, stream: Option<&StreamId>, mut out: impl Write) -> Result<()> {
        self.store.export(stream, |line| {
            writeln!(out, "{line}")
                .map_err(|cause| Error::failed(format!("cannot write the export: {cause}")))
        })
    }

    /// Takes in an export, as history that can be read and replayed.
    pub fn import(&self, export: impl Read) -> Result<Imported> {
        self.store.import(export, false, &self.author())
    }
}
