//! Takes an export's events into this journal, hashes and all, or takes none of them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};

use serde::Serialize;

use super::export::read_export;
use crate::base::error::{IoContext, require};
use crate::journal::local::{Local, LocalEvent};
use crate::journal::machine::State;
use crate::journal::{Author, Event, Kinds, Machine, Role, Store, StreamId, Tx};
use crate::system::files::{self, Access};
use crate::{Error, Result};

/// What an import did.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Imported {
    /// How many events were new.
    pub added: u64,
    /// How many were here already.
    pub skipped: u64,
    /// The streams that grew.
    pub streams: Vec<StreamId>,
    /// The streams that have files and can be resumed from now on.
    pub(crate) adopted: Vec<StreamId>,
}

/// One stream of the export.
struct Arrival {
    /// The stream's version here before the import, and its last version in the file.
    had: u64,
    last: u64,
}

impl Store {
    /// Imports an export. With `adopt`, its streams become this journal's own.
    pub fn import(&self, export: impl Read, adopt: bool, author: &Author) -> Result<Imported> {
        require!(!adopt || author.actor.role == Role::Person, "only a person may adopt streams"; "import without --adopt");
        // Checked from a private copy, so that a slow pipe or a bad file never holds the write lock.
        files::create_dir(self.home(), Access::Private)?;
        let mut copy = tempfile::tempfile_in(self.home()).doing("write in", self.home())?;
        let copying = Copying { export, copy: &copy };
        read_export(BufReader::new(copying), &[], |event| self.kinds.check_size(&event))?;
        copy.rewind().doing("read the export in", self.home())?;

        let imported = self.write(|tx| {
            let mut import = Import {
                kinds: self.kinds,
                ours: tx.tables.local()?,
                theirs: None,
                arrivals: BTreeMap::new(),
                adopt,
            };
            read_export(BufReader::new(&copy), &[], |event| import.take(tx, &event))?;
            import.finish(tx, author)
        })?;
        self.refresh(imported.adopted.iter().chain(&imported.streams));
        Ok(imported)
    }
}

/// Copies an export as it is checked, so that a wrong file is refused before it fills the disk.
struct Copying<'a, R> {
    export: R,
    copy: &'a File,
}

impl<R: Read> Read for Copying<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.export.read(buffer)?;
        self.copy.write_all(&buffer[..len]).map_err(|cause| {
            io::Error::other(format!("it cannot be copied into CONTRAIL_HOME: {cause}"))
        })?;
        Ok(len)
    }
}

struct Import {
    kinds: Kinds,
    ours: Local,
    /// The exporting journal's local facts. They are consulted, but they do not become ours.
    theirs: Option<Local>,
    arrivals: BTreeMap<StreamId, Arrival>,
    adopt: bool,
}

impl Import {
    fn take(&mut self, tx: &mut Tx<'_>, event: &Event) -> Result<()> {
        let Event { stream, version, .. } = event;
        if stream.kind() == Local::KIND {
            return self.theirs.accept(event);
        }
        let had = match self.arrivals.get(stream) {
            Some(arrival) => arrival.had,
            None => tx.tables.tip(stream)?.map_or(0, |tip| tip.version),
        };
        self.arrivals.insert(stream.clone(), Arrival { had, last: *version });
        if *version <= had {
            if tx.tables.hash_at(stream, *version)? == Some(event.hash) {
                return Ok(());
            }
            return Err(Error::conflict(format!(
                "{stream} has diverged: its version {version} here is another event"
            ))
            .hint("import into an empty CONTRAIL_HOME to compare the two; nothing was imported"));
        }
        require!(
            had == 0 || self.adopt || self.ours.is_foreign(stream) || !self.kinds.has_machine(stream),
            "the export would add events to {stream}, which is this journal's own";
            "if it is your own backup, add --adopt"
        );
        if let Some(key) = &event.key {
            let unused = tx.tables.seq_of_key(stream, key)?.is_none();
            require!(unused, "{stream} uses the key {key:?} twice"; "contrail did not write this export");
        }
        tx.accept(event)
    }

    fn finish(self, tx: &mut Tx<'_>, author: &Author) -> Result<Imported> {
        let theirs = self.theirs.unwrap_or_default();
        let mut imported = Imported::default();
        let mut facts = Vec::new();
        for (stream, Arrival { had, last }) in self.arrivals {
            imported.skipped += had.min(last);
            if last > had {
                imported.added += last - had;
                imported.streams.push(stream.clone());
                facts.push(LocalEvent::StreamImported { stream: stream.clone(), version: last });
            }
            let is_foreign = last > had || self.ours.is_foreign(&stream);
            if !self.adopt || !is_foreign {
                continue;
            }
            // A backup vouches only for events that it holds, and that were its own journal's.
            if last < had {
                tracing::warn!("{stream} is not adopted: it has events here that the export lacks");
            } else if theirs.is_foreign(&stream) {
                tracing::warn!(
                    "{stream} is not adopted: the exporting journal had only imported it"
                );
            } else {
                imported.adopted.push(stream.clone());
                facts.push(LocalEvent::StreamAdopted { stream });
            }
        }
        if self.adopt && !theirs.moved.is_empty() {
            for entry in tx.tables.all_summaries(self.kinds)? {
                let follows = imported.adopted.binary_search(&entry.stream).is_ok()
                    && !self.ours.moved.contains_key(&entry.stream);
                if let (true, Some(to), Some(place)) =
                    (follows, theirs.moved.get(&entry.stream), entry.place)
                {
                    facts.push(LocalEvent::WorkspaceMoved {
                        stream: entry.stream,
                        from: place.workspace,
                        to: to.clone(),
                    });
                }
            }
        }
        tx.record_local(author, facts).map(|()| imported)
    }
}
