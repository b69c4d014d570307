//! Copies the history into another home, where it has the same head.

use std::path::Path;

use serde::Serialize;

use crate::journal::integrity::chains::Witness;
use crate::journal::integrity::damage::Damage;
use crate::journal::{Event, Head, Store};
use crate::system::files;
use crate::{Error, Result};

/// How many events go into one commit. Between two, the journal that they come from is let go.
pub(in crate::journal) const BATCH_EVENTS: usize = 10_000;

#[derive(Debug, Serialize)]
pub struct BackedUp {
    pub head: Head,
    /// How many events the backup did not have yet.
    pub added: u64,
}

impl Store {
    /// Brings the journal in `folder` up to this one's present head, and verifies it.
    pub fn back_up(&self, folder: &Path) -> Result<BackedUp> {
        self.require_file()?;
        // A backup of a journal that has lost its end would look as good as any other.
        self.check_head_file()?;
        let copy = self.at(folder)?;
        let (had, head) = (copy.read(|view| view.head())?, self.read(|view| view.head())?);
        if Witness::anchor(had).check(self.read(|view| view.head_at(had.seq))?, head.seq).is_err() {
            return Err(Error::conflict(format!(
                "{} holds a history that is not this journal's past",
                folder.display()
            ))
            .hint("back up into a new folder; nothing was changed"));
        }
        for done in (had.seq..head.seq).step_by(BATCH_EVENTS) {
            let most = BATCH_EVENTS.min((head.seq - done) as usize);
            let batch: Vec<(Event, Head)> =
                self.read(|view| view.events_after(done)?.take(most).collect())?;
            copy.write(|tx| {
                batch.iter().try_for_each(|(event, head)| {
                    tx.accept(event)?;
                    if tx.head == *head {
                        Ok(())
                    } else {
                        Err(Damage::WrongHead { seq: event.seq }.into())
                    }
                })
            })?;
        }
        copy.verify(&[Witness::anchor(head)]).map_err(|error| error.within("the backup"))?;
        let lacks_redaction = |view: &crate::journal::View| Ok(view.redacted_at()? > had.seq);
        if had.seq > 0 && self.read(lacks_redaction)? {
            tracing::warn!(
                "{} may still hold what has been redacted since its last backup; \
                 back up into a new folder, and delete that one",
                folder.display()
            );
        }
        Ok(BackedUp { head, added: head.seq - had.seq })
    }

    /// The journal in another folder.
    pub(in crate::journal) fn at(&self, folder: &Path) -> Result<Self> {
        let folder = files::resolve(folder)?;
        if folder == files::resolve(self.home())? {
            return Err(Error::input("that is the journal's own folder").hint("name another"));
        }
        Ok(Self::new(folder, self.kinds, self.lock_wait))
    }
}
