//! Every entry that a tracker has ever had: live, archived, or deleted by hand.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::Tracker;
use super::decide::{matching, only};
use super::document::{Block, Key, opens_section, without_blank_end};
use super::entry::{Entry, State, opens_entry};
use super::event::TrackerEvent;
use crate::base::text;
use crate::{Error, Result};

/// What has left the tracker. It is gathered from the events when it is wanted.
#[derive(Clone, Default)]
pub struct Past {
    /// The text of each archive file, by its name.
    pub files: BTreeMap<String, String>,
    /// Entries that were deleted, and archive files as they were before an edit; oldest first.
    deleted: Vec<String>,
    /// The entries that were deleted after they were last archived.
    unarchived: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whereabouts<'a> {
    Tracker,
    Archive(&'a str),
    Deleted,
}

#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub entry: Entry<'a>,
    pub place: Whereabouts<'a>,
}

impl Past {
    pub fn note(&mut self, event: &TrackerEvent) {
        if let TrackerEvent::FileEdited(edit) = event {
            self.deleted.extend(edit.deleted.values().map(|block| block.text.clone()));
            self.unarchived.extend(edit.deleted.values().filter_map(Block::entry).map(identity));
        }
        if let Some((name, text)) = event.archive_file() {
            for entry in entries_in(&text) {
                self.unarchived.remove(&identity(entry));
            }
            self.deleted.extend(self.files.insert(name.into(), text));
        }
    }

    /// One copy of each entry: the tracker's, else the last to be archived or deleted.
    pub fn entries<'a>(&'a self, tracker: &'a Tracker) -> Vec<Found<'a>> {
        let found = |place| move |entry| Found { entry, place };
        let mut all: Vec<Found<'_>> = tracker
            .document
            .entries()
            .map(|(_, entry)| entry)
            .map(found(Whereabouts::Tracker))
            .collect();
        let mut seen: BTreeSet<String> = all.iter().map(|it| identity(it.entry)).collect();
        let archived = (self.files.iter().rev())
            .flat_map(|(name, text)| entries_in(text).map(found(Whereabouts::Archive(name))))
            .filter(|found| !self.unarchived.contains(&identity(found.entry)));
        let deleted = self.deleted.iter().rev().flat_map(|text| entries_in(text));
        let gone = archived.chain(deleted.map(found(Whereabouts::Deleted)));
        all.extend(gone.filter(|found| seen.insert(identity(found.entry))));
        all
    }

    /// The entries that `query` means, newest head first.
    pub fn search<'a>(&'a self, tracker: &'a Tracker, query: &str) -> Vec<Found<'a>> {
        let all = self.entries(tracker).into_iter();
        let mut hits = matching(query, all, |found| (found.entry.id(), found.entry.0));
        hits.sort_by_key(|found| std::cmp::Reverse(found.entry.stamp()));
        hits
    }

    pub fn find<'a>(&'a self, tracker: &'a Tracker, query: &str) -> Result<Found<'a>> {
        only(query, self.search(tracker, query), |found| found.entry.label())
    }
}

impl Found<'_> {
    /// An entry that left the tracker while it was open is said to be where it is.
    pub fn state(&self) -> &'static str {
        match (self.entry.state(), self.place) {
            (state @ State::Done(_), _) | (state, Whereabouts::Tracker) => state.name(),
            (_, Whereabouts::Archive(_)) => "archived",
            (_, Whereabouts::Deleted) => "deleted",
        }
    }

    /// The event that brings this entry back into `tracker`, open.
    pub fn restore(&self, tracker: &Tracker) -> Result<TrackerEvent> {
        if self.place == Whereabouts::Tracker {
            return Err(Error::not_found(format!(
                "{} is in the tracker already",
                self.entry.name()
            ))
            .hint("`inflight done --reopen` opens an entry that is done"));
        }
        let id = self.entry.id().filter(|id| !tracker.has_id(id));
        let text = text::unix_lines(self.entry.0);
        Ok(TrackerEvent::EntryRestored {
            entry: id.map_or(Key::nameless(tracker.version + 1, 1), |id| Key(id.into())),
            text: Entry(&text).with_state(State::Active),
            from: self.place.to_string(),
        })
    }
}

impl fmt::Display for Whereabouts<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Tracker => "tracker",
            Self::Archive(name) => name,
            Self::Deleted => "deleted",
        })
    }
}

/// What the copies of one entry share.
pub fn identity(entry: Entry<'_>) -> String {
    entry.id().map_or_else(|| entry.title(), String::from)
}

/// The entries in any text, whatever sections they are under.
pub fn entries_in(text: &str) -> impl Iterator<Item = Entry<'_>> {
    let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
    let mut starts = line_starts
        .filter(|at| opens_entry(&text[*at..]) || opens_section(&text[*at..]))
        .peekable();
    std::iter::from_fn(move || Some(&text[starts.next()?..*starts.peek().unwrap_or(&text.len())]))
        .filter(|block| opens_entry(block))
        .map(|block| Entry(without_blank_end(block).trim_end_matches('\r')))
}
