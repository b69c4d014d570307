//! Checks every event's hash, chain, head and index rows, in stretches that run side by side.

use std::hash::BuildHasher;
use std::num::Wrapping;
use std::ops::Range;

use foldhash::quality::RandomState;
use redb::{ReadableTable, ReadableTableMetadata};

use super::chains::{Chains, Verified};
use super::damage::{Damage, Stored};
use crate::Result;
use crate::journal::View;
use crate::journal::store::index::Index;
use crate::journal::store::record::Record;
use crate::system::parallel;

/// Fixed, so that the memory is too, and every machine cuts a journal at the same places.
const STRETCHES: u64 = 4;

/// A sum of hashes of an index's rows, in whatever order. Comparing two sums saves a lookup for
/// each event. The hash has a new random key each time, so whoever wrote the rows could not aim at it.
type Sum = Wrapping<u64>;

/// What a stretch has shown, up to its end or its first fault.
#[derive(Default)]
struct Stretch {
    chains: Chains,
    sums: [Sum; Index::ALL.len()],
}

impl View {
    /// Names the first event that is wrong, and failing that an index that is.
    pub(in crate::journal) fn check_events(&self) -> Result<Verified> {
        let (events, hasher) = (self.events.len().stored()?, &RandomState::default());
        let edge = |nth: u64| events / STRETCHES * nth + (events % STRETCHES).min(nth);
        let check = |&nth: &u64| {
            let mut stretch = Stretch::default();
            (self.check_stretch(edge(nth)..edge(nth + 1), hasher, &mut stretch), stretch)
        };
        let (stretches, stored) = parallel::join(
            || parallel::map(&Vec::from_iter(0..STRETCHES), check),
            || Index::ALL.map(|index| self.sum(index, hasher)),
        );

        let mut whole = Stretch::default();
        for (checked, next) in stretches {
            whole.chains.join(next.chains)?;
            checked?;
            whole.sums = [0, 1].map(|index| whole.sums[index] + next.sums[index]);
        }
        if whole.chains.head != self.head()? {
            return Err(Damage::Index { index: "sequence" }.into());
        }
        for ((index, stored), due) in Index::ALL.into_iter().zip(stored).zip(whole.sums) {
            if stored? != due {
                return Err(self.fault_in(index)?.into());
            }
        }
        Ok(whole.chains.verified()?)
    }

    /// Checks the events after `seqs.start`, up to and including `seqs.end`.
    fn check_stretch(
        &self,
        seqs: Range<u64>,
        hasher: &RandomState,
        so_far: &mut Stretch,
    ) -> Result<()> {
        let start = self.head_at(seqs.start)?.ok_or(Damage::Missing { seq: seqs.start })?;
        so_far.chains = Chains::after(start);
        let mut rows = self.events.range((seqs.start + 1).to_be_bytes().as_slice()..).stored()?;
        let (format, mut row) = (self.format()?, Vec::new());
        for seq in seqs.map(|before| before + 1) {
            let stored = rows.next().transpose().stored()?;
            let (_, stored) = stored
                .filter(|(key, _)| key.value() == seq.to_be_bytes())
                .ok_or(Damage::Missing { seq })?;
            let record = Record::check(seq, stored.value())?;
            so_far.chains.follow_record(&record)?;
            if so_far.chains.head != record.head {
                return Err(Damage::WrongHead { seq }.into());
            }
            if record.position.needed_format() > format {
                return Err(Damage::AboveFormat { seq, format }.into());
            }
            for (index, sum) in Index::ALL.into_iter().zip(&mut so_far.sums) {
                if index.put_row(&record.position, &mut row) {
                    *sum += hasher.hash_one((row.as_slice(), seq.to_be_bytes().as_slice()));
                }
            }
        }
        Ok(())
    }

    fn sum(&self, index: Index, hasher: &RandomState) -> Result<Sum> {
        let rows = self.index(index).iter().stored()?;
        rows.map(|row| {
            row.stored().map(|(row, seq)| Wrapping(hasher.hash_one((row.value(), seq.value()))))
        })
        .sum()
    }

    /// The slow search, for an index that is known to be wrong.
    fn fault_in(&self, index: Index) -> Result<Damage> {
        for row in self.events_after(0)? {
            let (event, _) = row?;
            if let Some(row) = index.row_of(&event)
                && self.look_up(index, &row)? != Some(event.seq)
            {
                return Ok(Damage::Unindexed { index: index.name(), seq: event.seq });
            }
        }
        Ok(Damage::Index { index: index.name() })
    }
}
