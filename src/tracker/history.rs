//! Who changed what in an entry, and in those that it superseded or that superseded it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Tracker;
use super::document::Key;
use super::entry::Entry;
use super::event::TrackerEvent;
use super::past::{entries_in, identity};
use crate::{Event, Timestamp};

/// One change to one entry.
#[derive(Serialize)]
pub struct Change {
    pub version: u64,
    pub at: Timestamp,
    pub by: String,
    /// The entry's `#id`, or the start of its label.
    pub entry: String,
    #[serde(rename = "type")]
    pub event_type: String,
    pub what: String,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    #[serde(skip)]
    subject: Subject,
}

/// An entry through all its texts: its key, or the name that it has in an adopted archive.
type Subject = String;

#[derive(Default)]
pub struct History {
    changes: Vec<Change>,
    /// Each subject's latest text.
    texts: BTreeMap<Subject, String>,
    links: BTreeMap<Subject, Vec<Subject>>,
}

impl History {
    /// Takes in `event`, which is the latest of `tracker`.
    pub fn note(&mut self, event: &Event, tracker: &Tracker) {
        let Some(latest) = &tracker.latest else { return };
        for (key, what) in latest.effects() {
            self.record(event, &key.0, what, tracker.document.entry(key));
        }
        match latest {
            TrackerEvent::EntrySuperseded { entry: Key(old), by: Key(new), .. } => {
                self.link(old, new)
            }
            TrackerEvent::ArchiveRead { file, text } => {
                for entry in entries_in(text) {
                    let subject = identity(entry);
                    if !self.texts.contains_key(&subject) {
                        self.record(event, &subject, format!("found in {file}"), Some(entry));
                    }
                }
            }
            _ => {}
        }
    }

    fn record(&mut self, event: &Event, subject: &str, what: String, now: Option<Entry<'_>>) {
        let before = self.texts.get(subject).cloned().unwrap_or_default();
        let now = now.unwrap_or(Entry(&before));
        if now.0.is_empty() {
            return;
        }
        let only_in = |text: &str, other: &str| -> Vec<String> {
            let other: BTreeSet<&str> = other.lines().collect();
            text.lines().filter(|line| !other.contains(line)).map(String::from).collect()
        };
        // The original program left only this line to say what followed what.
        for successor in now.markers().filter_map(|line| line.strip_prefix("superseded by #")) {
            self.link(subject, successor.trim());
        }
        self.changes.push(Change {
            version: event.version,
            at: event.at,
            by: event.actor.name().into(),
            entry: now.name(),
            event_type: event.event_type.clone(),
            what,
            added: only_in(now.0, &before),
            removed: only_in(&before, now.0),
            subject: subject.into(),
        });
        self.texts.insert(subject.into(), now.0.into());
    }

    fn link(&mut self, one: &str, other: &str) {
        for (from, to) in [(one, other), (other, one)] {
            self.links.entry(from.into()).or_default().push(to.into());
        }
    }

    /// The changes along the chain that `entry` is in, oldest first.
    pub fn of(mut self, entry: Entry<'_>) -> Vec<Change> {
        let is_it = |text: &str| identity(Entry(text)) == identity(entry);
        let mut unvisited: Vec<&Subject> =
            self.texts.iter().filter(|(_, text)| is_it(text)).map(|(subject, _)| subject).collect();
        let mut chain = BTreeSet::new();
        while let Some(subject) = unvisited.pop() {
            if chain.insert(subject) {
                unvisited.extend(self.links.get(subject).into_iter().flatten());
            }
        }
        self.changes.retain(|change| chain.contains(&change.subject));
        self.changes
    }
}
