//! Turns what a person or an agent asks for into events.

use sha1::{Digest, Sha1};

use super::Tracker;
use super::admit::{check_waiting, check_words};
use super::document::{Key, LIVE_HEADER, Saved, TrackerDocument};
use super::entry::{Entry, State};
use super::event::{Added, Edit, TrackerEvent};
use super::session::{Presence, Roster, SessionId};
use crate::base::text;
use crate::base::time::{Day, WallClock};
use crate::{Error, Result};

const PREAMBLE: &str = "# In flight

What is still open across the agent sessions on this machine. `inflight add` writes an entry, and
editing this file by hand is fine too.";

/// The words of a new entry.
pub struct Words {
    pub headline: String,
    pub body: String,
}

impl Words {
    pub fn new(headline: &str, body: &str) -> Result<Self> {
        let body = text::unix_lines(body).trim().to_owned();
        check_words(headline, &body)?;
        let mut headline =
            headline.trim_matches(|c: char| c == '*' || c.is_whitespace()).to_owned();
        if headline.is_empty() {
            return Err(
                Error::input("the headline is blank").hint("say what is open, and in what state")
            );
        }
        if !headline.ends_with(['.', '!', '?']) {
            headline.push('.');
        }
        Ok(Self { headline, body })
    }

    /// The entry that these words make, with the shortest id of theirs that is not in use.
    pub fn added(
        &self,
        session: Option<&SessionId>,
        now: WallClock,
        is_used: impl Fn(&str) -> Result<bool>,
    ) -> Result<Added> {
        let (date, time, Self { headline, body }) = (now.day(), now.format("%H:%M"), self);
        let seed =
            format!("{date} {time}|{}|{headline}|{body}", session.map_or("", SessionId::as_str));
        let mut digest = sha1_hex(&seed);
        let mut len = 6;
        while is_used(&digest[..len])? {
            // An id has at most twelve digits, so after that it is the digest that changes.
            if len < 12 { len += 1 } else { digest = sha1_hex(&digest) }
        }
        let (entry, session) = (Key(digest[..len].into()), session.cloned());
        Ok(Added { entry, date, time, session, headline: headline.clone(), body: body.clone() })
    }
}

pub fn sha1_hex(text: &str) -> String {
    text::hex(&Sha1::digest(text))
}

/// What a new tracker's file holds.
pub fn blank() -> TrackerEvent {
    let TrackerDocument { blocks, order } =
        Saved::parse(&format!("{PREAMBLE}\n\n{LIVE_HEADER}")).into();
    TrackerEvent::FileEdited(Edit { written: blocks, order, ..Edit::default() })
}

/// What an entry may wait on, on one line.
pub fn waiting_text(on: &str) -> Result<String> {
    if on.trim().is_empty() {
        return Err(
            Error::input("there is no text").hint("say who or what it waits on, or give --clear")
        );
    }
    check_waiting(on).map(|()| text::one_line(on))
}

/// The items that `query` means: those with exactly that id, else those whose text holds it.
pub fn matching<'a, T>(
    query: &str,
    items: impl Iterator<Item = T>,
    id_and_text: impl Fn(&T) -> (Option<&'a str>, &'a str),
) -> Vec<T> {
    let query = query.trim().to_lowercase();
    let is_exact = |item: &T| id_and_text(item).0 == Some(query.trim_start_matches('#'));
    let holds = |item: &T| {
        let text = id_and_text(item).1.to_lowercase();
        text.contains(&query) || text::one_line(&text.replace("**", "")).contains(&query)
    };
    let mut items: Vec<T> = items.filter(|item| is_exact(item) || holds(item)).collect();
    if items.iter().any(is_exact) {
        items.retain(is_exact);
    }
    items
}

/// The only one of `matches`.
pub fn only<T>(query: &str, mut matches: Vec<T>, label: impl Fn(&T) -> String) -> Result<T> {
    if query.trim().is_empty() {
        return Err(Error::input("no entry is named").hint("give an id, or words from an entry"));
    }
    if matches.len() > 1 {
        let line = |item| format!("\n  {}", text::first(&label(item), 110));
        let candidates: String = matches.iter().take(20).map(line).collect();
        return Err(Error::input(format!(
            "{query:?} is ambiguous: {} entries match{candidates}",
            matches.len()
        ))
        .hint("give an id, or more words"));
    }
    matches.pop().ok_or_else(|| {
        Error::not_found(format!("no entry matches {query:?}")).hint("`inflight log` lists them")
    })
}

impl Tracker {
    /// The live entry whose head `query` means.
    pub fn find(&self, query: &str) -> Result<(&Key, Entry<'_>)> {
        let nameless = self
            .document
            .entries()
            .filter(|(_, it)| it.id().is_none() && it.query() == query.trim_start_matches('#'));
        // Of entries that are alike in every word, any will do.
        if let Some(found) = nameless.min_by_key(|(_, it)| !it.is_open()) {
            return Ok(found);
        }
        let matches =
            matching(query, self.document.entries(), |(_, entry)| (entry.id(), entry.head()));
        only(query, matches, |(_, it)| {
            if it.id().is_some() { it.label() } else { format!("#{} {}", it.query(), it.label()) }
        })
    }

    pub fn has_id(&self, id: &str) -> bool {
        self.document.entries().any(|(key, entry)| key.0 == id || entry.id() == Some(id))
    }

    /// What closes the caller's entry `id` in favour of a new one. Nothing, if it is done already.
    pub fn supersede(&self, id: &str, by: &Added, roster: &Roster) -> Result<Vec<TrackerEvent>> {
        let Some(session) = &by.session else {
            return Err(Error::refused("only a session can supersede its entries")
                .hint("give --session, or close the old entry with `inflight done`"));
        };
        let id = id.trim().trim_start_matches('#').to_lowercase();
        let found = self
            .document
            .entries()
            .find(|(key, entry)| entry.id() == Some(&id) && **key != by.entry);
        let (key, entry) = found.ok_or_else(|| {
            Error::not_found(format!("there is no entry #{id} to supersede; nothing was written"))
                .hint("`inflight log` lists the ids")
        })?;
        if !entry.owner().is_some_and(|owner| roster.speaks_for(session, &owner)) {
            return Err(Error::not_found(format!(
                "#{id} is not this session's; nothing was written"
            ))
            .hint(format!("`inflight take {id}` makes it yours")));
        }
        let superseded = TrackerEvent::EntrySuperseded {
            entry: key.clone(),
            by: by.entry.clone(),
            session: session.clone(),
            date: by.date,
        };
        let events = take(key, entry, session, roster, false).into_iter().chain([superseded]);
        Ok(events.filter(|_| entry.is_open()).collect())
    }
}

pub fn done(key: &Key, entry: Entry<'_>, date: Day) -> Option<TrackerEvent> {
    entry.is_open().then(|| TrackerEvent::EntryDone { entry: key.clone(), date })
}

pub fn reopen(key: &Key, entry: Entry<'_>) -> Option<TrackerEvent> {
    (entry.with_state(State::Active) != entry.0)
        .then(|| TrackerEvent::EntryReopened { entry: key.clone() })
}

pub fn wait(key: &Key, entry: Entry<'_>, on: Option<&str>) -> Option<TrackerEvent> {
    (entry.waiting_on() != on)
        .then(|| TrackerEvent::EntryWaiting { entry: key.clone(), on: on.map(String::from) })
}

pub fn take(
    key: &Key,
    entry: Entry<'_>,
    to: &SessionId,
    roster: &Roster,
    forced: bool,
) -> Option<TrackerEvent> {
    let from = entry.owner();
    let presence = match &from {
        Some(owner) if owner == to => return None,
        // The old owner lives on only as the taker.
        Some(owner) if roster.speaks_for(to, owner) => Presence::Ended,
        Some(owner) => roster.presence(owner),
        None => Presence::Unknown,
    };
    Some(TrackerEvent::EntryTaken { entry: key.clone(), from, to: to.clone(), presence, forced })
}
