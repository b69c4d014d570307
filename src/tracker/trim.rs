//! Keeps the tracker cheap to load: pauses what is stale, and archives what is over or overflows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::brief::{HEADLINE_COST, headline_cost};
use super::document::{Block, Key, Part, TrackerDocument};
use super::entry::{Entry, State, first_day};
use super::event::{Moved, TrackerEvent};
use super::session::SessionId;
use crate::base::text;
use crate::base::time::Day;

/// Ages are in calendar days.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub stale_days: i64,
    pub done_grace_days: i64,
    /// Zero keeps paused entries for ever.
    pub paused_days: i64,
    /// How long another section stays.
    pub days: i64,
    pub max_bytes: usize,
    pub max_lines: usize,
    /// How many of the newest open entries no size limit archives.
    pub min_entries: usize,
}

impl Policy {
    pub const DEFAULT: Self = Self {
        stale_days: 3,
        done_grace_days: 1,
        paused_days: 7,
        days: 7,
        max_bytes: 64_000,
        max_lines: 200,
        min_entries: 3,
    };
}

/// How large the live section is.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Size {
    pub bytes: usize,
    pub lines: usize,
    pub headline_cost: usize,
}

/// What a trim does.
#[derive(Default, serde::Serialize)]
pub struct Trim {
    pub before: Size,
    pub after: Size,
    /// Labels, and the headers of sections.
    pub paused: Vec<String>,
    pub archived: Vec<String>,
    #[serde(skip)]
    pauses: Vec<TrackerEvent>,
    #[serde(skip)]
    moved: Vec<Moved>,
}

/// An entry as it will be once the stale ones are paused.
struct Candidate<'a> {
    key: &'a Key,
    text: String,
    leaves: bool,
}

impl Trim {
    /// `seen` has the day on which each owner was last active.
    pub fn plan(
        document: &TrackerDocument,
        policy: &Policy,
        today: Day,
        seen: &BTreeMap<SessionId, Day>,
    ) -> Self {
        let age = |day: Option<Day>| day.map(|day| today.days_since(day));
        let mut trim = Self { before: Size::of_live(document), ..Self::default() };
        let mut entries = Vec::new();
        for (key, entry) in document.entries() {
            let owner_seen = entry.owner().and_then(|owner| seen.get(&owner).copied());
            let untouched = age(entry.day().max(owner_seen));
            let mut candidate = Candidate { key, text: entry.0.into(), leaves: false };
            match entry.state() {
                State::Active if untouched >= Some(policy.stale_days) => {
                    candidate.text = entry.with_state(State::Paused(Some(today)));
                    trim.paused.push(entry.label());
                    trim.pauses.push(TrackerEvent::EntryPaused {
                        entry: key.clone(),
                        date: today,
                        owner_seen,
                    });
                }
                State::Active => {}
                State::Done(day) => {
                    candidate.leaves = age(day.or(entry.day())) > Some(policy.done_grace_days);
                }
                State::Paused(day) => {
                    let idle = age(day.max(entry.day()).max(owner_seen));
                    candidate.leaves = policy.paused_days > 0 && idle > Some(policy.paused_days);
                }
            }
            entries.push(candidate);
        }

        trim.after = document.live().map(Size::of_header).unwrap_or_default();
        entries.iter().filter(|it| !it.leaves).for_each(|it| trim.after.add(Entry(&it.text)));
        for at in eviction_order(&entries, policy.min_entries) {
            if trim.after.fits(policy) {
                break;
            }
            entries[at].leaves = true;
            trim.after.remove(Entry(&entries[at].text));
        }

        // Entries go first, so that none reads as part of an archived section.
        for Candidate { key, text, .. } in entries.into_iter().filter(|it| it.leaves) {
            trim.archived.push(Entry(&text).label());
            trim.moved.push(Moved { key: key.clone(), text });
        }
        for (key, block) in
            document.blocks().filter(|(_, it)| matches!(it.part, Part::Above | Part::Below))
        {
            let day =
                first_day(block.first_line()).or_else(|| first_day(text::first(&block.text, 400)));
            if block.repeats_live() || age(day).is_none_or(|age| age > policy.days) {
                trim.archived.push(block.first_line().into());
                trim.moved.push(Moved { key: key.clone(), text: block.text.clone() });
            }
        }
        trim
    }

    /// The events that carry it out, into the archive file of this name.
    pub fn events(&self, file: &str) -> Vec<TrackerEvent> {
        let archived = (!self.moved.is_empty()).then(|| TrackerEvent::BlocksArchived {
            file: file.into(),
            blocks: self.moved.clone(),
        });
        self.pauses.iter().cloned().chain(archived).collect()
    }
}

/// The entries that may make room, in the order in which they do.
fn eviction_order(entries: &[Candidate<'_>], exempt: usize) -> Vec<usize> {
    let entry = |at: usize| Entry(&entries[at].text);
    let mut staying: Vec<usize> = (0..entries.len()).filter(|at| !entries[*at].leaves).collect();
    staying.sort_by_cached_key(|at| (!entry(*at).is_open(), Reverse(entry(*at).date()), *at));
    let open = staying.iter().filter(|at| entry(**at).is_open()).count();
    let mut order = staying.split_off(exempt.min(open));
    order.sort_by_cached_key(|at| {
        let (rank, day) = match entry(*at).state() {
            State::Done(_) => (0, None),
            State::Paused(day) => (1, day),
            State::Active => (2, None),
        };
        (rank, day.or(entry(*at).day()), Reverse(*at))
    });
    order
}

impl Size {
    pub fn of_live(document: &TrackerDocument) -> Self {
        let mut size = document.live().map(Self::of_header).unwrap_or_default();
        document.entries().for_each(|(_, entry)| size.add(entry));
        size
    }

    fn of_header(header: &Block) -> Self {
        Self { bytes: header.text.len() + 1, lines: header.text.lines().count(), headline_cost: 0 }
    }

    /// With the blank line above it.
    fn of(entry: Entry<'_>) -> Self {
        let (bytes, lines) = (entry.0.len() + 2, entry.0.lines().count() + 1);
        Self { bytes, lines, headline_cost: headline_cost(entry) }
    }

    fn add(&mut self, entry: Entry<'_>) {
        self.combine(Self::of(entry), usize::saturating_add);
    }

    fn remove(&mut self, entry: Entry<'_>) {
        self.combine(Self::of(entry), usize::saturating_sub);
    }

    fn combine(&mut self, other: Self, by: fn(usize, usize) -> usize) {
        self.bytes = by(self.bytes, other.bytes);
        self.lines = by(self.lines, other.lines);
        self.headline_cost = by(self.headline_cost, other.headline_cost);
    }

    fn fits(self, policy: &Policy) -> bool {
        self.bytes <= policy.max_bytes
            && self.lines <= policy.max_lines
            && self.headline_cost <= HEADLINE_COST
    }
}
