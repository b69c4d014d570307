//! Builds a new journal from the records that can still be read in a damaged one, and in backups.
//!
//! Each record proves itself by its hash, and the rolling hash gives the order. redb copies a page
//! before it changes it, so many a record that is damaged is found whole in an older page.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::backup::BATCH_EVENTS;
use super::carve::{Found, Sources};
use crate::base::error::IoContext;
use crate::base::json::to_json;
use crate::journal::integrity::head_file;
use crate::journal::redact::voucher;
use crate::journal::{Digest, Event, Head, Store, StreamId, Tx, View};
use crate::system::files::{self, Access};
use crate::system::input;
use crate::{Error, ErrorKind, Result, Timestamp};

const LEFT_OVER_FILE: &str = "left-over.jsonl";
const MOST_BACKUPS: usize = 100;

#[derive(Debug, Serialize)]
pub struct Recovered {
    pub head: Head,
    /// What the head file last saw, if it can be read.
    pub witnessed: Option<Head>,
    /// Whether the recovered history passes through that, which proves that none of it is missing.
    pub is_whole: bool,
    /// The streams that have events past a gap, each with the last version that was recovered.
    pub cut_short: BTreeMap<StreamId, u64>,
    /// How many intact events have no place in the new journal, and the file that has them.
    pub left_over: u64,
    pub left_over_file: Option<PathBuf>,
    /// How many events were found only as they were before a redaction.
    pub unredacted: u64,
}

impl Store {
    /// Builds a new journal in `folder` from each stream's events up to its first gap. `backups` are
    /// folders, databases or exports of the same journal, which may fill gaps.
    pub fn recover(&self, folder: &Path, backups: &[PathBuf]) -> Result<Recovered> {
        let copy = self.at(folder)?;
        if copy.path().exists() {
            return Err(Error::conflict(format!("{} holds a journal already", folder.display()))
                .hint("name a new folder"));
        }
        let witnessed = head_file::read(self).ok().filter(|seen| seen.seq > 0);
        let mut line = LineUp::new(self.sources(&copy, backups)?, witnessed);
        line.refuse_strangers(backups)?;
        line.run(&copy, LineUp::place_successor)?;
        let proven = copy.read(|view| view.head())?.seq;
        let reached = witnessed.map(|seen| copy.read(|view| view.head_at(seen.seq))).transpose()?;
        let is_whole = witnessed.is_some() && reached.flatten() == witnessed;
        if !is_whole {
            line.begin_after_gap(proven)?;
            line.run(&copy, LineUp::place_in_stream)?;
        }
        copy.read(|view| {
            let mut recovered = Recovered {
                head: view.head()?,
                cut_short: BTreeMap::new(),
                left_over: 0,
                left_over_file: None,
                unredacted: line.unredacted,
                witnessed,
                is_whole,
            };
            line.write_left_over(view, proven, &copy.home().join(LEFT_OVER_FILE), &mut recovered)?;
            Ok(recovered)
        })
    }

    fn sources(&self, copy: &Self, backups: &[PathBuf]) -> Result<Sources> {
        if backups.len() > MOST_BACKUPS {
            return Err(Error::input(format!("there are more than {MOST_BACKUPS} backups"))
                .hint("give the newest ones"));
        }
        let mut sources = Sources::default();
        sources.add_database(&self.path())?;
        for backup in backups {
            let before = sources.found.len();
            if backup.is_dir() {
                sources.add_database(&self.at(backup)?.path())?;
            } else if input::starts_with(backup, b"redb") {
                sources.add_database(backup)?;
            } else {
                let export = input::open(backup)?;
                files::create_dir(copy.home(), Access::Private)?;
                sources.add_export(export, copy.home())?;
            }
            if sources.found.len() == before {
                return Err(Error::input(format!("{} holds no events", backup.display()))
                    .hint("name a backup's folder, or an export"));
            }
        }
        Ok(sources)
    }
}

/// The records in the order of their `seq`, with those that have none first.
struct LineUp {
    sources: Sources,
    witnessed: Option<Head>,
    /// Past the first gap: the records to try next, and how far along the line that has come.
    queue: Vec<usize>,
    next: usize,
    /// The records with no `seq`, by the hash that they follow in their stream.
    followers: HashMap<Digest, Vec<usize>>,
    /// The hashes of the events that a redaction names.
    redacted: HashSet<Digest>,
    unredacted: u64,
}

impl LineUp {
    fn new(mut sources: Sources, witnessed: Option<Head>) -> Self {
        // A copy with no `seq` adds nothing to one that has, unless it is the redacted one.
        sources.found.sort_unstable_by_key(|it| (it.id, it.is_redacted, Reverse(it.seq)));
        for index in 1..sources.found.len() {
            if let [before, it] = &mut sources.found[index - 1..=index]
                && (it.id, it.seq) == (before.id, 0)
            {
                it.seq = before.seq;
            }
        }
        sources.found.sort_unstable_by_key(|it| (it.seq, it.source));
        let redacted = sources.vouched.keys().map(|(_, hash, _)| *hash).collect();
        let (queue, followers) = (Vec::new(), HashMap::new());
        Self { sources, witnessed, queue, next: 0, followers, redacted, unredacted: 0 }
    }

    /// Refuses a backup that has other events wherever it and the journal both have one.
    fn refuse_strangers(&self, backups: &[PathBuf]) -> Result<()> {
        for (source, backup) in (1..).zip(backups) {
            let groups = self.sources.found.chunk_by(|one, other| one.seq == other.seq);
            let mut agreements = groups.filter(|group| group[0].seq > 0).filter_map(|group| {
                let of = |source| group.iter().filter(move |it| it.source == source);
                of(0).next().and(of(source).next())?;
                Some(of(0).any(|own| of(source).any(|it| it.id == own.id)))
            });
            if agreements.next() == Some(false) && !agreements.any(|agrees| agrees) {
                return Err(Error::conflict(format!(
                    "{} holds a history that is not this journal's",
                    backup.display()
                ))
                .hint("leave it out; `contrail import` takes in another journal's streams"));
            }
        }
        Ok(())
    }

    /// Takes steps until one says that there are no more, and commits now and then.
    fn run(
        &mut self,
        copy: &Store,
        step: fn(&mut Self, &mut Tx<'_>) -> Result<bool>,
    ) -> Result<()> {
        let mut has_more = true;
        while has_more {
            copy.write(|tx| {
                for _ in 0..BATCH_EVENTS {
                    has_more = has_more && step(self, tx)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn at(&self, seq: u64) -> Range<usize> {
        let found = &self.sources.found;
        found.partition_point(|it| it.seq < seq)..found.partition_point(|it| it.seq <= seq)
    }

    /// Places the event that the rolling hash shows to be next.
    fn place_successor(&mut self, tx: &mut Tx<'_>) -> Result<bool> {
        let (head, listed) = (tx.head, self.at(tx.head.seq + 1));
        let following = self.at(head.seq + 2).map(|index| self.read(index));
        let following: Vec<(Event, Head)> = following.collect::<Result<_>>()?;
        // Two events in one place mean a commit that failed. The one that counted leads on.
        let proof = |event: &Event, stored: Head| {
            let after = head.advance(event.hash);
            let leads_on = Some(after) == self.witnessed
                || following.iter().any(|(next, it)| after.advance(next.hash).hash == it.hash);
            (leads_on, after.hash == stored.hash)
        };
        let mut candidates = Vec::new();
        for index in listed.clone() {
            let (event, stored) = self.read(index)?;
            // An export has no heads, and is taken at its word.
            let is_exported = stored.hash == Digest::default();
            let proof = proof(&event, stored);
            if proof != (false, false) || is_exported {
                candidates.push(((proof, self.rank(index, &event)), index, event));
            }
        }
        // The record's page was damaged, and has the wrong `seq` for it or none.
        let later = listed.end..self.sources.found.len();
        let mut others = (0..listed.start).chain(later).filter(|it| !self.found(*it).is_placed);
        while candidates.is_empty()
            && let Some(index) = others.next()
        {
            let (event, stored) = self.read(index)?;
            if proof(&event, stored) != (false, false) {
                candidates.push((Default::default(), index, event));
            }
        }
        candidates.sort_by_key(|(rank, ..)| Reverse(*rank));
        // Any copy of the best event will do, and the best of those is the latest redacted.
        let best = candidates.first().map(|(_, index, _)| self.found(*index));
        let mut copies = Vec::new();
        for index in best.map_or(0..0, |best| self.at(best.seq)) {
            if Some(self.found(index).id) == best.map(|best| best.id) {
                copies.push(index);
            }
        }
        self.place_best(tx, copies)
    }

    fn begin_after_gap(&mut self, proven: u64) -> Result<()> {
        self.next = self.at(proven).end.max(self.at(0).end);
        for index in self.at(0) {
            let (event, _) = self.read(index)?;
            self.followers.entry(event.prev).or_default().push(index);
            self.queue.push(index);
        }
        Ok(())
    }

    /// Past a gap the rolling hash proves nothing, so this tries the next record that its stream can take.
    fn place_in_stream(&mut self, tx: &mut Tx<'_>) -> Result<bool> {
        let rivals = match (self.queue.pop(), self.sources.found.get(self.next)) {
            (Some(index), _) => index..index + 1,
            (None, Some(next)) => {
                let rivals = self.at(next.seq);
                self.next = rivals.end;
                rivals
            }
            (None, None) => return Ok(false),
        };
        self.place_best(tx, rivals.collect()).map(|_| true)
    }

    /// Places the best of `rivals` that continues its stream, and says whether any does.
    fn place_best(&mut self, tx: &mut Tx<'_>, rivals: Vec<usize>) -> Result<bool> {
        let read = |index: &usize| Ok((*index, self.read(*index)?.0));
        let mut events: Vec<(usize, Event)> = rivals.iter().map(read).collect::<Result<_>>()?;
        events.sort_by_cached_key(|(index, event)| Reverse(self.rank(*index, event)));
        for (index, event) in events {
            let version = tx.tables.tip(&event.stream)?.map_or(0, |tip| tip.version);
            let prev = tx.tables.hash_at(&event.stream, version)?.unwrap_or_default();
            let is_vouched =
                voucher::needed_by(&event).is_none_or(|it| self.sources.vouched.contains_key(&it));
            if (event.version, event.prev) != (version + 1, prev) || !is_vouched {
                continue;
            }
            match tx.accept(&event) {
                Err(error) if matches!(error.kind(), ErrorKind::Refused | ErrorKind::Input) => {
                    continue;
                }
                accepted => accepted?,
            }
            let id = self.found(index).id;
            for rival in rivals {
                let found = &mut self.sources.found[rival];
                found.is_placed |= found.id == id;
            }
            self.unredacted +=
                u64::from(event.redacted.is_none() && self.redacted.contains(&event.hash));
            self.queue.extend(self.followers.remove(&event.hash).unwrap_or_default());
            return Ok(true);
        }
        Ok(false)
    }

    /// The greatest is the latest redaction's, then the journal's own, then that of the later commit.
    fn rank(&self, index: usize, event: &Event) -> Option<(Option<Timestamp>, bool, Timestamp)> {
        let redacted = voucher::needed_by(event).and_then(|it| self.sources.vouched.get(&it));
        Some((redacted.copied(), self.found(index).source == 0, event.at))
    }

    /// Writes each intact event that was not placed, unless it is shown to be of a commit that failed.
    fn write_left_over(
        &self,
        view: &View,
        proven: u64,
        path: &Path,
        recovered: &mut Recovered,
    ) -> Result<()> {
        let (mut out, mut written) = (None, HashSet::new());
        let is_failed = |found: &Found| (1..=proven).contains(&found.seq);
        for group in self.sources.found.chunk_by(|one, other| one.seq == other.seq) {
            for found in group.iter().filter(|it| !it.is_placed && !is_failed(it)) {
                let (event, _) = self.sources.read(*found)?;
                // The secret must not come back by this way.
                let is_outdated = event.redacted.is_none() && self.redacted.contains(&event.hash);
                if is_outdated
                    || view.hash_at(&event.stream, event.version)? == Some(event.hash)
                    || !written.insert(found.id)
                {
                    continue;
                }
                let out = match &mut out {
                    Some(out) => out,
                    None => out.insert(BufWriter::new(
                        files::private().truncate(true).open(path).doing("write", path)?,
                    )),
                };
                writeln!(out, "{}", to_json(&event)).doing("write", path)?;
                let version = view.tip(&event.stream)?.map_or(0, |tip| tip.version);
                if !recovered.is_whole && event.version > version {
                    recovered.cut_short.insert(event.stream, version);
                }
            }
        }
        recovered.left_over = written.len() as u64;
        recovered.left_over_file = out.is_some().then(|| path.into());
        let finish =
            |mut out: BufWriter<std::fs::File>| out.flush().and_then(|()| out.get_ref().sync_all());
        out.map_or(Ok(()), finish).doing("write", path)
    }

    fn found(&self, index: usize) -> Found {
        self.sources.found[index]
    }

    fn read(&self, index: usize) -> Result<(Event, Head)> {
        self.sources.read(self.found(index))
    }
}
