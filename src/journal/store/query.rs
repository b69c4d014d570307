//! Selecting events, oldest first, without ever holding more than one.

use std::collections::BinaryHeap;

use crate::journal::integrity::damage::Damage;
use crate::journal::{Event, Tip, View};
use crate::{Result, Timestamp};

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

type Seqs<'a> = Box<dyn Iterator<Item = Result<u64>> + 'a>;

impl View {
    /// Shows `visit` each event that matches.
    pub fn select(&self, query: &Query, mut visit: impl FnMut(Event) -> Result<()>) -> Result<()> {
        let matching = |direction| -> Result<_> {
            let events = self.candidates(query, direction)?.map(|seq| self.event(seq?));
            Ok(events.filter(|event| event.as_ref().map_or(true, |event| query.matches(event))))
        };
        match (query.last, &query.stream) {
            (None, None) => self.select_after(query, 0, visit),
            (None, Some(_)) => {
                matching(Direction::OldestFirst)?.try_for_each(|event| visit(event?))
            }
            (Some(last), _) => {
                let newest =
                    matching(Direction::NewestFirst)?.take(last).map(|event| Ok(event?.seq));
                let seqs: Vec<u64> = newest.collect::<Result<_>>()?;
                seqs.into_iter().rev().try_for_each(|seq| visit(self.event(seq)?))
            }
        }
    }

    /// Shows `visit` each matching event after `seq`, for a reader that follows the journal.
    pub fn select_after(
        &self,
        query: &Query,
        seq: u64,
        mut visit: impl FnMut(Event) -> Result<()>,
    ) -> Result<()> {
        for row in self.events_after(seq)? {
            let (event, _) = row?;
            if query.matches(&event) {
                visit(event)?;
            }
        }
        Ok(())
    }

    /// The `seq` of every event in the query's streams, merged from their indexes.
    fn candidates(&self, query: &Query, direction: Direction) -> Result<Seqs<'_>> {
        let Some(prefix) = &query.stream else {
            return Ok(Box::new((1..=self.head()?.seq).rev().map(Ok)));
        };
        let tips = self.tips(prefix)?;
        // The heap gives its greatest entry, so oldest first ranks by the complement.
        let rank = move |seq: u64| if direction == Direction::NewestFirst { seq } else { !seq };
        let entry = move |tip: &Tip, index: usize, version| -> Result<_> {
            let seq =
                self.seq_of(&tip.stream, version)?.ok_or(Damage::Index { index: "version" })?;
            Ok((rank(seq), index, version))
        };
        let start = |tip: &Tip| if direction == Direction::NewestFirst { tip.version } else { 1 };
        let mut heap: BinaryHeap<_> = tips
            .iter()
            .enumerate()
            .map(|(index, tip)| entry(tip, index, start(tip)))
            .collect::<Result<_>>()?;
        Ok(Box::new(std::iter::from_fn(move || {
            let (ranked, index, version) = heap.pop()?;
            let next = if direction == Direction::NewestFirst { version - 1 } else { version + 1 };
            if (1..=tips[index].version).contains(&next) {
                match entry(&tips[index], index, next) {
                    Ok(entry) => heap.push(entry),
                    Err(error) => return Some(Err(error)),
                }
            }
            Some(Ok(rank(ranked)))
        })))
    }
}
