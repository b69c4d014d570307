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
pub struct StreamSummary<S> {
    pub stream: StreamId,
    pub version: u64,
    pub updated: Timestamp,
    pub place: Option<Place>,
    pub summary: S,
}

impl<T: Table> Tables<T> {
    /// The summaries of `M`'s streams whose names start with `prefix`, oldest stream first.
    pub fn summaries<M: Machine>(&self, prefix: &str) -> Result<Vec<StreamSummary<M::Summary>>> {
        self.summaries_from(&format!("{}/{prefix}", M::KIND), |stream| {
            Ok(Some(Box::new(Typed::<M>::new(stream.clone()))))
        })
    }

    /// The summaries of `M`'s streams that are this journal's own, each with its workspace as of today.
    pub fn located<M: Machine>(&self) -> Result<Vec<(StreamSummary<M::Summary>, PathBuf)>> {
        let local = self.local()?;
        let located = self.summaries::<M>("")?.into_iter().filter_map(|entry| {
            let workspace = local.workspace(&entry.stream, entry.place.as_ref()?)?.to_owned();
            Some((entry, workspace))
        });
        Ok(located.collect())
    }

    /// Every machine's streams, without the part of a summary that is the machine's own.
    pub(in crate::journal) fn all_summaries(
        &self,
        kinds: Kinds,
    ) -> Result<Vec<StreamSummary<serde::de::IgnoredAny>>> {
        let mut summaries = Vec::new();
        for kind in kinds.machines() {
            summaries
                .extend(self.summaries_from(&format!("{kind}/"), |stream| kinds.replica(stream))?);
        }
        Ok(summaries)
    }

    fn summaries_from<S: DeserializeOwned>(
        &self,
        prefix: &str,
        empty: impl Fn(&StreamId) -> Result<Option<Box<Replica<dyn State>>>>,
    ) -> Result<Vec<StreamSummary<S>>> {
        let mut summaries = Vec::new();
        for Tip { stream, version, .. } in self.tips(prefix)? {
            let Some(mut replica) = empty(&stream)? else { continue };
            let cached = Cached::read(&self.summaries, &stream, replica.state.projection())?;
            let parse = |entry: Cached| serde_json::from_slice(&entry.json).ok();
            let mut entry = cached.filter(|entry| entry.version == version).and_then(parse);
            if entry.is_none() {
                replica.catch_up(self)?;
                entry = parse(replica.summary());
            }
            summaries.extend(entry.zip(self.seq_of(&stream, 1)?));
        }
        summaries.sort_by_key(|(_, first_seq)| *first_seq);
        Ok(summaries.into_iter().map(|(entry, _)| entry).collect())
    }
}
