//! The two ways to be rid of the file's free pages: giving them back, and leaving the file behind.

use std::sync::Arc;
use std::time::{Duration, Instant};

use redb::{CompactionError, CompactionMode};
use serde::Serialize;

use super::backend::BoundedFile;
use super::tables::Tables;
use super::{Store, builder};
use crate::base::error::IoContext;
use crate::journal::integrity::damage::Stored;
use crate::system::files;
use crate::{Error, Result};

/// The file's size, in bytes.
#[derive(Debug, Serialize)]
pub struct Compacted {
    pub before: u64,
    pub after: u64,
}

impl Store {
    /// Shrinks the file in place, so an older contrail that has it open goes on too.
    pub fn compact(&self) -> Result<Compacted> {
        self.require_file()?;
        let size = || self.path().metadata().map(|file| file.len()).doing("read", &self.path());
        let (before, started) = (size()?, Instant::now());
        self.guarded(|| {
            let (mut shared, _) = self.writer()?;
            self.close();
            loop {
                let compacted =
                    Arc::get_mut(&mut shared).map(|it| it.compact(CompactionMode::Maximum));
                match compacted {
                    None | Some(Err(CompactionError::TransactionInProgress)) => {}
                    Some(compacted) => return compacted.stored(),
                }
                if started.elapsed() >= self.lock_wait {
                    return Err(Error::busy("another process is reading the journal")
                        .hint("try again when it is done; nothing was changed"));
                }
                std::thread::sleep(Duration::from_millis(20));
            }
        })?;
        Ok(Compacted { before, after: size()? })
    }

    /// Copies every row into a new file, and renames that over the old one.
    ///
    /// The journal has to be of a format whose programs all look for that, as format 1's do not.
    pub(in crate::journal) fn replace_file(&self) -> Result<()> {
        let path = files::resolve(&self.path())?;
        let draft = path.with_added_extension("draft");
        self.guarded(|| {
            let (_open, old) = self.begin_write()?;
            let file = files::private().truncate(true).open(&draft).doing("create", &draft)?;
            let copy = || {
                let backend = BoundedFile::new(file, self.lock_wait);
                let database = builder().create_with_backend(backend).stored()?;
                let new = database.begin_write().stored()?;
                Tables::copy(&Tables::open(|table| old.open_table(table))?, &new)?;
                new.commit().stored().map(|()| database)
            };
            let database = copy().inspect_err(|_| drop(std::fs::remove_file(&draft)))?;
            // Nobody may commit to the new file until its name is sure to outlast a power cut.
            let _new = database.begin_write().stored()?;
            std::fs::rename(&draft, &path)
                .and_then(|()| std::fs::File::open(path.parent().unwrap_or(&path))?.sync_all())
                .doing("replace", &path)
        })?;
        self.close();
        Ok(())
    }
}
