//! Checks a journal from end to end: hashes, chains, head, indexes, rules and caches.

use super::chains::{Verified, Witness};
use super::damage::Damage;
use super::head_file;
use crate::base::error::require;
use crate::journal::cache::Cached;
use crate::journal::local::LocalEvent;
use crate::journal::machine::State;
use crate::journal::{Author, Replica, Role, Store, View};
use crate::{Error, ErrorKind, Result};

impl Store {
    /// Verifies everything, and that the history passes through `anchors`. Stops at the first fault.
    pub fn verify(&self, anchors: &[Witness]) -> Result<Verified> {
        let verified = self.read(|view| self.verify_history(view, anchors))?;
        self.check_head_file()?;
        Ok(Verified { beside: Some(self.check_kept_files()?), ..verified })
    }

    /// Fails if the history does not pass through the head that the file beside it has seen.
    pub(in crate::journal) fn check_head_file(&self) -> Result<()> {
        // Read first: a head file read later could be ahead of the view.
        let witness = |seen| self.read(|view| view.check_witness(&Witness::head_file(seen)));
        head_file::read(self).and_then(witness).map_err(|error| {
            error.hint(
                "if you restored a backup, `contrail verify --accept-rollback` records the loss",
            )
        })
    }

    /// Records that the journal has lost history that the head file saw, and resets that file.
    /// Says whether there was any such loss.
    pub fn accept_rollback(&self, author: &Author) -> Result<bool> {
        require!(author.actor.role == Role::Person, "only a person may accept a loss of history"; "ask one to");
        let seen = match head_file::read(self) {
            Err(error) if error.kind() == ErrorKind::Damaged => None,
            seen => Some(seen?),
        };
        let intact = self.read(|view| {
            self.verify_history(view, &[])?;
            Ok(seen.is_some_and(|seen| view.check_witness(&Witness::anchor(seen)).is_ok()))
        })?;
        if !intact {
            let event = LocalEvent::RollbackAccepted { lost: seen.map(|head| head.to_string()) };
            let head = self.write(|tx| tx.record_local(author, vec![event]).map(|()| tx.head))?;
            head_file::reset(self, head)?;
        }
        Ok(!intact)
    }

    /// Rebuilds each cache that does not match its events.
    pub(in crate::journal) fn repair_caches(&self) -> Result<()> {
        for mut replica in self.read(|view| self.miscached(view))? {
            self.write(|tx| tx.recache(&mut replica))?;
        }
        Ok(())
    }

    fn verify_history(&self, view: &View, anchors: &[Witness]) -> Result<Verified> {
        let verified = view.check_events()?;
        if let Some(replica) = self.miscached(view)?.first() {
            let problem = format!("the snapshot of {} does not match its events", replica.stream());
            return Err(Error::new(ErrorKind::Damaged, problem)
                .hint("the events are whole; `contrail rebuild` mends it"));
        }
        anchors.iter().try_for_each(|anchor| view.check_witness(anchor))?;
        Ok(verified)
    }

    /// Runs every machine's events past its rules again, and gives the streams whose caches differ.
    fn miscached(&self, view: &View) -> Result<Vec<Box<Replica<dyn State>>>> {
        let mut miscached = Vec::new();
        for tip in view.tips("")? {
            let Some(mut replica) = self.kinds.replica(&tip.stream)? else { continue };
            let snapshot = Cached::read_any(&view.snapshots, &tip.stream)?;
            let entry = Cached::read_any(&view.summaries, &tip.stream)?;
            let mut sound = !matches!(snapshot, Some(None)) && !matches!(entry, Some(None));
            let current = |cached: &Cached| cached.projection == replica.state.projection();
            let (snapshot, entry) =
                (snapshot.flatten().filter(current), entry.flatten().filter(current));
            for event in view.stream_after(&tip.stream, 0)? {
                let event = event?;
                replica.state.accept(&event).map_err(|cause| Damage::Illegal {
                    seq: event.seq,
                    stream: event.stream.clone(),
                    cause: cause.to_string(),
                })?;
                replica.pass(&event);
                let here = |cached: &&Cached| cached.version == event.version;
                sound &= snapshot
                    .as_ref()
                    .filter(here)
                    .is_none_or(|cached| *cached == replica.snapshot());
                sound &=
                    entry.as_ref().filter(here).is_none_or(|cached| *cached == replica.summary());
            }
            if !sound || view.is_marked(&tip.stream)? == replica.state.is_settled() {
                miscached.push(replica);
            }
        }
        Ok(miscached)
    }
}

impl View {
    pub(in crate::journal) fn check_witness(&self, witness: &Witness) -> Result<()> {
        let checked = witness.check(self.head_at(witness.seen.seq)?, self.head()?.seq);
        checked.map_err(|damage| {
            damage
                .bare()
                .hint("events have been lost or replaced; look for a newer copy of the journal")
        })
    }
}
