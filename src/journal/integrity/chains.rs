//! Follows every stream's chain and the rolling head through a run of events.

use foldhash::HashMap;
use serde::Serialize;

use super::damage::Damage;
use crate::journal::event::Position;
use crate::journal::redact::voucher::Vouchers;
use crate::journal::store::record::Record;
use crate::journal::{Digest, Event, Head, StreamId};

/// A history that passed every check.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// The head over all its events.
    pub head: Head,
    /// How many streams the history holds.
    pub streams: usize,
    /// How many of the history's events have had a secret taken out of their data.
    pub redacted: usize,
    /// What was checked beside the history. An export has nothing beside it.
    #[serde(skip)]
    pub(crate) beside: Option<Beside>,
}

/// The files in a journal's folder.
#[derive(Clone, Copy, Debug, Default)]
pub struct Beside {
    pub has_head_file: bool,
    /// The logs and artifacts that match the digests which events hold.
    pub files: usize,
    /// The logs and artifacts that have been deleted.
    pub files_gone: usize,
}

/// A head that someone saw earlier, and that the history therefore has to pass through.
#[derive(Clone)]
pub struct Witness {
    name: String,
    pub seen: Head,
}

impl Witness {
    /// `name` says where the head was kept, as the subject of a sentence.
    pub fn new(name: impl Into<String>, seen: Head) -> Self {
        Self { name: name.into(), seen }
    }

    pub fn anchor(seen: Head) -> Self {
        Self::new("the anchor", seen)
    }

    pub fn head_file(seen: Head) -> Self {
        Self::new("the head file", seen)
    }

    /// Judges a history that `ends_at` some event, given the head that it has at `seen.seq`.
    pub(in crate::journal) fn check(
        &self,
        found: Option<Head>,
        ends_at: u64,
    ) -> Result<(), Damage> {
        let (witness, seen) = (self.name.clone(), self.seen);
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
    tips: HashMap<String, Link>,
    vouchers: Vouchers,
    /// In a run that starts midway: each stream's first event, and the link that it claims to follow.
    loose: Option<Vec<(u64, String, Link)>>,
}

/// An event's version and hash.
type Link = (u64, Digest);

impl Chains {
    /// A run that starts after `head`. It proves nothing until it is [`join`](Self::join)ed.
    pub fn after(head: Head) -> Self {
        Self { head, loose: Some(Vec::new()), ..Self::default() }
    }

    /// Takes the next event, whose own hash the caller has checked.
    pub fn follow(&mut self, event: &Event) -> Result<(), Damage> {
        self.vouchers.note(event);
        self.link(&event.position())
    }

    /// [`follow`](Self::follow), for an event that is still in its record.
    pub fn follow_record(&mut self, record: &Record<'_>) -> Result<(), Damage> {
        if Vouchers::are_concerned_with(&record.position) {
            self.vouchers.note(&record.to_event());
        }
        self.link(&record.position)
    }

    fn link(&mut self, event: &Position<'_>) -> Result<(), Damage> {
        let &Position { seq, stream, .. } = event;
        let claimed = (event.version.wrapping_sub(1), event.prev);
        let link = (event.version, event.hash);
        if let Some(tip) = self.tips.get_mut(stream) {
            chained(seq, stream, claimed, std::mem::replace(tip, link))?;
        } else {
            match &mut self.loose {
                Some(loose) => loose.push((seq, stream.into(), claimed)),
                None => chained(seq, stream, claimed, Link::default())?,
            }
            self.tips.insert(stream.into(), link);
        }
        self.head = self.head.advance(event.hash);
        Ok(())
    }

    /// Takes the run that starts where this one ends.
    pub fn join(&mut self, next: Self) -> Result<(), Damage> {
        for (seq, stream, claimed) in next.loose.iter().flatten() {
            chained(*seq, stream, *claimed, self.tips.get(stream).copied().unwrap_or_default())?;
        }
        self.tips.extend(next.tips);
        self.vouchers.join(next.vouchers);
        self.head = next.head;
        Ok(())
    }

    /// Judges the run as a whole history.
    pub fn verified(&self) -> Result<Verified, Damage> {
        let redacted = self.vouchers.check()?;
        Ok(Verified { head: self.head, streams: self.tips.len(), redacted, beside: None })
    }
}

fn chained(seq: u64, stream: &str, claimed: Link, tip: Link) -> Result<(), Damage> {
    if claimed == tip {
        return Ok(());
    }
    Err(Damage::Unchained {
        seq,
        stream: StreamId::stored(stream),
        version: claimed.0.wrapping_add(1),
    })
}
