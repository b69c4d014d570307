//! What an agent's episodes add up to.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Agent;
use super::event::Status;
use crate::worker::Usage;

#[derive(Default, Serialize)]
pub struct Stats<'a> {
    pub total: usize,
    pub imported: usize,
    pub interrupted: usize,
    pub by_status: BTreeMap<&'a str, usize>,
    pub by_domain: BTreeMap<&'a str, usize>,
    /// Of the episodes that say how many evaluations they had.
    pub by_eval_rounds: BTreeMap<usize, usize>,
    pub passed_first_round: usize,
    pub open_observations: usize,
    pub usage: Usage,
}

impl<'a> Stats<'a> {
    pub fn of(agent: &'a Agent) -> Self {
        let mut stats = Self { open_observations: agent.observations.len(), ..Self::default() };
        let completed = Status::Completed.to_string();
        for listing in agent.listings.values() {
            stats.total += 1;
            *stats.by_status.entry(&listing.status).or_default() += 1;
            *stats.by_domain.entry(&listing.domain).or_default() += 1;
            if let Some(rounds) = listing.eval_rounds {
                *stats.by_eval_rounds.entry(rounds).or_default() += 1;
                stats.passed_first_round += usize::from(rounds == 1 && listing.status == completed);
            }
            match &listing.own {
                Some(own) => {
                    stats.usage += own.usage;
                    stats.interrupted += usize::from(own.interrupted);
                }
                None => stats.imported += 1,
            }
        }
        stats
    }
}
