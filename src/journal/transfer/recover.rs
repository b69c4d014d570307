//! Takes what can still be read out of a damaged journal's file, with no help from redb.
//!
//! Each record proves itself by its hash, and the hashes give the order. redb copies a page before
//! it changes it, so many a record that is damaged is found whole in an older page.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use serde::Serialize;

use super::backup::BATCH_EVENTS;
use crate::base::error::IoContext;
use crate::journal::integrity::head_file;
use crate::journal::store::record;
use crate::journal::{Digest, Event, Head, Store, StreamId};
use crate::{Error, Result};

#[derive(Debug, Serialize)]
pub struct Recovered {
    pub head: Head,
    /// What the head file last saw, if it can be read.
    pub witnessed: Option<Head>,
    /// Whether the recovered history passes through that, which proves that none of it is missing.
    pub is_whole: bool,
    /// The streams that have events past a gap, each with the last version that was recovered.
    pub cut_short: BTreeMap<StreamId, u64>,
}

/// The records that were found, by the stream and the hash that they follow, and then by their own.
type Found = HashMap<(StreamId, Digest), BTreeMap<Digest, Record>>;

struct Record {
    event: Event,
    /// The rolling hashes stored with its copies. Unlike the event, they may be damaged.
    heads: BTreeSet<Digest>,
}

impl Store {
    /// Builds a new journal in `folder` from each stream's events up to its first gap.
    pub fn recover(&self, folder: &Path) -> Result<Recovered> {
        let copy = self.at(folder)?;
        if copy.path().exists() {
            return Err(Error::conflict(format!("{} holds a journal already", folder.display()))
                .hint("name a new folder"));
        }
        let mut found = scan(&std::fs::read(self.path()).doing("read", &self.path())?);
        let history = line_up(&mut found);
        for batch in history.chunks(BATCH_EVENTS) {
            copy.write(|tx| batch.iter().try_for_each(|event| tx.accept(event)))?;
        }
        let witnessed = head_file::read(self).ok().filter(|seen| seen.seq > 0);
        copy.read(|view| {
            let mut cut_short = BTreeMap::new();
            for (stream, _) in found.into_keys() {
                let version = view.tip(&stream)?.map_or(0, |tip| tip.version);
                cut_short.insert(stream, version);
            }
            let reached = witnessed.map(|seen| view.head_at(seen.seq)).transpose()?.flatten();
            let is_whole = reached.is_some() && reached == witnessed;
            Ok(Recovered { head: view.head()?, witnessed, is_whole, cut_short })
        })
    }
}

fn scan(bytes: &[u8]) -> Found {
    let mut found = Found::new();
    for (event, head) in (0..bytes.len()).filter_map(|at| record::carve(&bytes[at..])) {
        let rivals = found.entry((event.stream.clone(), event.prev)).or_default();
        rivals
            .entry(event.hash)
            .or_insert(Record { event, heads: BTreeSet::new() })
            .heads
            .insert(head.hash);
    }
    found
}

/// Takes out each event that follows from its stream's start: in the order that the rolling hash
/// gives, and by time where that has a gap.
fn line_up(found: &mut Found) -> Vec<Event> {
    let starts: Vec<_> =
        found.keys().filter(|(_, prev)| *prev == Digest::default()).cloned().collect();
    // Two events in one place mean a commit that failed, and then the later is the one that counted.
    let mut take = |place| {
        let record = found.remove(&place)?.into_values().max_by_key(|record| record.event.at)?;
        Some(((record.event.at, record.event.hash), record))
    };
    let mut next: BTreeMap<_, _> = starts.into_iter().filter_map(&mut take).collect();
    let (mut history, mut head) = (Vec::new(), Head::default());
    loop {
        let follows = |(_, it): &(_, &Record)| it.heads.contains(&head.advance(it.event.hash).hash);
        let successor = next.iter().find(follows).map(|(key, _)| *key);
        let chosen = successor.or_else(|| next.keys().next().copied());
        let Some(Record { event, heads }) = chosen.and_then(|key| next.remove(&key)) else {
            return history;
        };
        head = head.advance(event.hash);
        next.extend(take((event.stream.clone(), event.hash)));
        // Past a gap, only the stored hash leads on. If it is the damaged one, ours does.
        let leads_on = |hash| {
            next.values()
                .any(|it| it.heads.contains(&Head { hash, ..head }.advance(it.event.hash).hash))
        };
        if successor.is_none() && !leads_on(head.hash) {
            head.hash = heads.into_iter().find(|hash| leads_on(*hash)).unwrap_or(head.hash);
        }
        history.push(event);
    }
}
