//! The journal under a small machine of its own, which has an event of each format.

mod formats;
mod open_stream;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{Actor, Author, Digest, Kind, Kinds, Machine, Stamp, Store, StreamId};
use crate::base::error::require;
use crate::{Result, Timestamp};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum CounterEvent {
    Added {
        amount: u32,
        /// Came with format 2.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        unit: Option<String>,
    },
}

fn added(amount: u32) -> CounterEvent {
    CounterEvent::Added { amount, unit: None }
}

/// Keeps the format and the hash that each event was applied with.
#[derive(Serialize, Deserialize)]
struct Counter {
    stamps: Vec<(u32, Digest)>,
}

impl Machine for Counter {
    const KIND: &'static str = "counter";
    const PROJECTION: u32 = 1;
    type Event = CounterEvent;
    type Summary = usize;

    fn format_of(CounterEvent::Added { unit, .. }: &CounterEvent) -> u32 {
        if unit.is_some() { 2 } else { 1 }
    }

    fn admit(_: Option<&Self>, event: &CounterEvent, stamp: &Stamp<'_>) -> Result<()> {
        let CounterEvent::Added { amount, .. } = *event;
        require!(amount < 100, "the amount is too large"; "add less");
        require!(amount > 0 || stamp.format == 1, "format 2 has no empty amounts"; "add more");
        Ok(())
    }

    fn begin(_: CounterEvent, stamp: &Stamp<'_>) -> Option<Self> {
        Some(Self { stamps: vec![(stamp.format, stamp.hash)] })
    }

    fn apply(&mut self, _: CounterEvent, stamp: &Stamp<'_>) {
        self.stamps.push((stamp.format, stamp.hash));
    }

    fn summary(&self) -> usize {
        self.stamps.len()
    }

    fn view(&self) -> impl Serialize {
        self
    }
}

fn new_store() -> (TempDir, Store) {
    const KINDS: Kinds = Kinds(&[Kind::of::<Counter>()]);
    let home = tempfile::tempdir().unwrap();
    let store = Store::new(home.path().to_owned(), KINDS, Duration::from_secs(5));
    (home, store)
}

fn author() -> Author {
    Author { actor: Actor::person("tester"), at: Timestamp::EPOCH, force: false }
}

fn counter() -> StreamId {
    "counter/a".parse().unwrap()
}
