//! Follows every stream's chain and the rolling head through a run of events.

use std::collections::HashMap;

use serde::Serialize;

use super::damage::Damage;
use super::{Digest, Event, Head, StreamId};

/// A history that passed every check.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// The head over all its events.
    pub head: Head,
    /// How many streams it holds.
    pub streams: usize,
}

/// A head that someone saw earlier, and that the history therefore has to pass through.
#[derive(Clone, Copy)]
pub struct Witness {
    name: &'static str,
    pub seen: Head,
}

impl Witness {
    pub fn anchor(seen: Head) -> Self {
        Self { name: "the anchor", seen }
    }

    pub fn head_file(seen: Head) -> Self {
        Self { name: "the head file", seen }
    }

    /// Judges a history that `ends_at` some event, given the head that it has at `seen.seq`.
    pub fn check(self, found: Option<Head>, ends_at: u64) -> Result<(), Damage> {
        let Self { name: witness, seen } = self;
        match found {
            Some(head) if head == seen => Ok(()),
            Some(_) => Err(Damage::Rewritten { witness, seen }),
            None => Err(Damage::CutShort { ends_at, witness, seen }),
        }
    }
}

#[derive(Default)]
pub struct Chains {
    pub head: Head,
    tips: HashMap<StreamId, (u64, Digest)>,
}

impl Chains {
    /// Takes the next event, whose own hash the caller has checked.
    pub fn follow(&mut self, event: &Event) -> Result<(), Damage> {
        let tip = match self.tips.get_mut(&event.stream) {
            Some(tip) => tip,
            None => self.tips.entry(event.stream.clone()).or_default(),
        };
        if (tip.0 + 1, tip.1) != (event.version, event.prev) {
            return Err(Damage::Unchained {
                seq: event.seq,
                stream: event.stream.clone(),
                version: event.version,
            });
        }
        *tip = (event.version, event.hash);
        self.head = self.head.advance(event.hash);
        Ok(())
    }

    pub fn verified(&self) -> Verified {
        Verified { head: self.head, streams: self.tips.len() }
    }
}
