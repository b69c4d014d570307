//! Lists streams by their summaries, without loading their states.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Cached;
use crate::journal::machine::State;
use crate::journal::store::tables::{Table, Tables};
use crate::journal::{Kinds, Machine, Place, Replica, StreamId, Tip, Typed};
use crate::{Result, Timestamp};

/// What a listing shows of one stream.
#[derive(Debug, Serialize, Deserialize)]
pub struct Card<S> {
    pub stream: StreamId,
    pub version: u64,
    pub updated: Timestamp,
    pub place: Option<Place>,
    pub summary: S,
}

impl<T: Table> Tables<T> {
    /// The cards of `M`'s streams whose names start with `prefix`, oldest stream first.
    pub fn cards<M: Machine>(&self, prefix: &str) -> Result<Vec<Card<M::Summary>>> {
        self.cards_from(&format!("{}/{prefix}", M::KIND), |stream| {
            Ok(Some(Box::new(Typed::<M>::new(stream.clone()))))
        })
    }

    /// The cards of `M`'s streams that are this journal's own, each with its workspace as of today.
    pub fn located<M: Machine>(&self) -> Result<Vec<(Card<M::Summary>, PathBuf)>> {
        let local = self.local()?;
        let located = self.cards::<M>("")?.into_iter().filter_map(|card| {
            let workspace = local.workspace(&card.stream, card.place.as_ref()?)?.to_owned();
            Some((card, workspace))
        });
        Ok(located.collect())
    }

    /// The cards of every machine's streams, without their summaries.
    pub(in crate::journal) fn all_cards(
        &self,
        kinds: Kinds,
    ) -> Result<Vec<Card<serde::de::IgnoredAny>>> {
        let mut cards = Vec::new();
        for kind in kinds.machines() {
            cards.extend(self.cards_from(&format!("{kind}/"), |stream| kinds.replica(stream))?);
        }
        Ok(cards)
    }

    fn cards_from<S: DeserializeOwned>(
        &self,
        prefix: &str,
        empty: impl Fn(&StreamId) -> Result<Option<Box<Replica<dyn State>>>>,
    ) -> Result<Vec<Card<S>>> {
        let mut cards = Vec::new();
        for Tip { stream, version, .. } in self.tips(prefix)? {
            let Some(mut replica) = empty(&stream)? else { continue };
            let cached = Cached::read(&self.cards, &stream, replica.state.projection())?;
            let parse = |card: Cached| serde_json::from_slice(&card.json).ok();
            let mut card = cached.filter(|card| card.version == version).and_then(parse);
            if card.is_none() {
                replica.catch_up(self)?;
                card = parse(replica.card());
            }
            cards.extend(card.zip(self.seq_of(&stream, 1)?));
        }
        cards.sort_by_key(|(_, first_seq)| *first_seq);
        Ok(cards.into_iter().map(|(card, _)| card).collect())
    }
}
