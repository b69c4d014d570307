//! Selecting events, oldest first, a page at a time. No transaction is open while a caller has one.

use std::collections::BinaryHeap;
use std::ops::Range;

use crate::journal::integrity::damage::Damage;
use crate::journal::{Event, Head, Store, StreamId, Tip, View};
use crate::{Result, Timestamp};

/// How much one transaction reads. Each event counts for its data and for `ENVELOPE_BYTES`.
const PAGE_BYTES: usize = 512 << 10;
const ENVELOPE_BYTES: usize = 256;

/// Which events to read. The default is all of them, and each field narrows it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Query {
    /// Streams whose names start with this. An index serves it.
    pub stream: Option<String>,
    /// Events of exactly this type.
    pub event_type: Option<String>,
    /// An actor's name, or a role.
    pub actor: Option<String>,
    /// Events recorded at this time or later.
    pub since: Option<Timestamp>,
    /// Events recorded at this time or earlier.
    pub until: Option<Timestamp>,
    /// Text in the stream's name, the type or the data, in any letter case.
    pub grep: Option<String>,
    /// Only the last so many of the events that match.
    pub last: Option<usize>,
    /// Whether `stream` is a whole name.
    pub(crate) is_exact: bool,
    /// Events with a lower `seq` than this.
    pub(crate) before: Option<u64>,
}

impl Query {
    fn matches(&self, event: &Event) -> bool {
        let greps = |needle: &String| {
            let needle = needle.to_lowercase();
            let holds = |text: &str| text.to_lowercase().contains(&needle);
            // Some writers escape every letter outside ASCII, and all escape quotes.
            [event.stream.as_str(), &event.event_type, event.data()].into_iter().any(holds)
                || event.data.unescaped().any(|text| holds(&text))
        };
        self.stream.as_ref().is_none_or(|prefix| event.stream.as_str().starts_with(prefix))
            && (!self.is_exact || self.stream.as_deref() == Some(event.stream.as_str()))
            && self.before.is_none_or(|before| event.seq < before)
            && self.event_type.as_ref().is_none_or(|wanted| *wanted == event.event_type)
            && self
                .actor
                .as_ref()
                .is_none_or(|who| *who == event.actor.name || who == event.actor.role.as_str())
            && self.since.is_none_or(|since| event.at >= since)
            && self.until.is_none_or(|until| event.at <= until)
            && self.grep.as_ref().is_none_or(greps)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    OldestFirst,
    NewestFirst,
}

/// Events that have yet to be read. It outlasts a transaction, since events never move.
pub enum Cursor {
    /// The events after `start`, up to and including `end`.
    Journal(Range<u64>),
    /// The events of one stream whose versions are after `start`, up to and including `end`.
    Stream(StreamId, Range<u64>),
    Merged(Merge),
    Listed(std::vec::IntoIter<u64>),
}

/// The events of several streams, in the order of their `seq`.
pub struct Merge {
    tips: Vec<Tip>,
    direction: Direction,
    /// Each stream's next event: its rank, the stream's place in `tips`, and its version.
    heap: BinaryHeap<(u64, usize, u64)>,
}

type Events<'a> = Box<dyn Iterator<Item = Result<Event>> + 'a>;

impl Store {
    /// Shows `visit` each event that matches, up to the head that it returns.
    pub fn select(&self, query: &Query, visit: impl FnMut(Event) -> Result<()>) -> Result<Head> {
        let (cursor, head) = self.read(|view| Ok((view.cursor(query)?, view.head()?)))?;
        self.visit_matching(cursor, query, visit).map(|()| head)
    }

    /// Selects only among the events after `seen`, for a reader that follows the journal.
    pub fn select_after(
        &self,
        query: &Query,
        seen: Head,
        visit: impl FnMut(Event) -> Result<()>,
    ) -> Result<Head> {
        let head = self.read(|view| view.head())?;
        self.visit_matching(Cursor::Journal(seen.seq..head.seq), query, visit).map(|()| head)
    }

    fn visit_matching(
        &self,
        cursor: Cursor,
        query: &Query,
        mut visit: impl FnMut(Event) -> Result<()>,
    ) -> Result<()> {
        self.visit(cursor, |event| if query.matches(&event) { visit(event) } else { Ok(()) })
    }

    /// Shows `visit` each event of `cursor`. It may take as long as it likes.
    pub fn visit(
        &self,
        mut cursor: Cursor,
        mut visit: impl FnMut(Event) -> Result<()>,
    ) -> Result<()> {
        let mut page = Vec::new();
        loop {
            let has_more = self.read(|view| {
                let mut bytes = 0;
                for event in cursor.events(view)? {
                    let event = event?;
                    bytes += ENVELOPE_BYTES + event.data().len();
                    page.push(event);
                    if bytes >= PAGE_BYTES {
                        return Ok(true);
                    }
                }
                Ok(false)
            });
            // What came before a damaged event is still shown.
            page.drain(..).try_for_each(&mut visit)?;
            if !has_more? {
                return Ok(());
            }
        }
    }
}

impl View {
    fn cursor(&self, query: &Query) -> Result<Cursor> {
        let (head, merge) = (self.head()?.seq, |prefix, way| Merge::new(self, prefix, way));
        let Some(last) = query.last else {
            return query.stream.as_deref().map_or(Ok(Cursor::Journal(0..head)), |prefix| {
                merge(prefix, Direction::OldestFirst).map(Cursor::Merged)
            });
        };
        let newest_first: Box<dyn Iterator<Item = Result<u64>>> = match &query.stream {
            None => Box::new((1..query.before.unwrap_or(u64::MAX).min(head + 1)).rev().map(Ok)),
            Some(prefix) => {
                let mut merge = merge(prefix, Direction::NewestFirst)?;
                Box::new(std::iter::from_fn(move || merge.next(self).transpose()))
            }
        };
        let events = newest_first.map(|seq| self.event(seq?));
        let matching = events.filter(|event| event.as_ref().map_or(true, |it| query.matches(it)));
        let mut seqs = matching.take(last).map(|it| Ok(it?.seq)).collect::<Result<Vec<_>>>()?;
        seqs.reverse();
        Ok(Cursor::Listed(seqs.into_iter()))
    }
}

impl Cursor {
    /// Taking an event from this moves the cursor past it.
    fn events<'a>(&'a mut self, view: &'a View) -> Result<Events<'a>> {
        Ok(match self {
            Self::Journal(seqs) => {
                let mut rows = view.events_after(seqs.start)?;
                Box::new(seqs.map(move |before| {
                    Ok(rows.next().ok_or(Damage::Missing { seq: before + 1 })??.0)
                }))
            }
            Self::Stream(stream, versions) => {
                let mut events = view.stream_after(stream, versions.start)?;
                Box::new(
                    versions
                        .map(move |_| events.next().ok_or(Damage::Index { index: "version" })?),
                )
            }
            Self::Merged(merge) => {
                let seqs = std::iter::from_fn(|| merge.next(view).transpose());
                Box::new(seqs.map(|seq| view.event(seq?)))
            }
            Self::Listed(seqs) => Box::new(seqs.map(|seq| view.event(seq))),
        })
    }
}

impl Merge {
    fn new(view: &View, prefix: &str, direction: Direction) -> Result<Self> {
        let mut merge = Self { tips: view.tips(prefix)?, direction, heap: BinaryHeap::new() };
        for index in 0..merge.tips.len() {
            let last = merge.tips[index].version;
            merge.push(view, index, if direction == Direction::NewestFirst { last } else { 1 })?;
        }
        Ok(merge)
    }

    fn next(&mut self, view: &View) -> Result<Option<u64>> {
        let Some((ranked, index, version)) = self.heap.pop() else { return Ok(None) };
        let next = if self.direction == Direction::NewestFirst { version - 1 } else { version + 1 };
        if (1..=self.tips[index].version).contains(&next) {
            self.push(view, index, next)?;
        }
        Ok(Some(self.rank(ranked)))
    }

    fn push(&mut self, view: &View, index: usize, version: u64) -> Result<()> {
        let seq = view.seq_of(&self.tips[index].stream, version)?;
        let rank = self.rank(seq.ok_or(Damage::Index { index: "version" })?);
        self.heap.push((rank, index, version));
        Ok(())
    }

    /// The heap gives its greatest entry, so oldest first ranks by the complement.
    fn rank(&self, seq: u64) -> u64 {
        if self.direction == Direction::NewestFirst { seq } else { !seq }
    }
}
