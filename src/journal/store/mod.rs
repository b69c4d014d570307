//! The database file: opening it, and running one transaction at a time against it.

mod backend;
pub(super) mod index;
pub(super) mod query;
pub(super) mod record;
mod rewrite;
pub(super) mod tables;
pub(super) mod tx;

use std::fs::{Metadata, OpenOptions};
use std::os::unix::fs::MetadataExt;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use redb::backends::InMemoryBackend;
use redb::{ConcurrencyMode, Database, DatabaseError, ReadOnlyDatabase, ReadableDatabase};

use self::backend::BoundedFile;
use self::tables::{Bytes, Tables};
use crate::base::error::IoContext;
use crate::journal::integrity::chains::Witness;
use crate::journal::integrity::damage::{Stored, unreadable_page};
use crate::journal::integrity::head_file;
use crate::journal::{Head, Kinds, Tx};
use crate::system::files::{self, Access};
use crate::testing::seam::seam;
use crate::{Error, ErrorKind, Result};

/// The journal as one read transaction sees it.
pub type View = Tables<redb::ReadOnlyTable<Bytes, Bytes>>;

/// Enough for the upper levels of every tree. redb's default lets a scan fill a gigabyte.
const CACHE_BYTES: usize = 8 << 20;
/// A reader seldom comes back to a page. One that fits the processor's own cache scans a tenth faster.
const READER_CACHE_BYTES: usize = 512 << 10;

/// The journal in one home folder. Nothing is opened, or created, until it is needed.
pub struct Store {
    home: PathBuf,
    pub(super) kinds: Kinds,
    pub lock_wait: Duration,
    handle: Mutex<Option<Handle>>,
}

#[derive(Clone)]
struct Handle {
    database: Opened,
    /// The file that it has open; `None` for the empty journal that stands in for a missing one.
    file: Option<FileId>,
}

#[derive(Clone)]
enum Opened {
    /// Opening to read syncs nothing and never waits for a writer.
    Reader(Arc<ReadOnlyDatabase>),
    Writer(Arc<Database>),
}

/// A device and an inode.
type FileId = (u64, u64);

impl Store {
    pub fn new(home: PathBuf, kinds: Kinds, lock_wait: Duration) -> Self {
        Self { home, kinds, lock_wait, handle: Mutex::new(None) }
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Runs `read` against the latest commit. It never waits for anything else, such as a pipe:
    /// while a read is open, redb reuses no page, and the file grows with every write.
    pub fn read<T>(&self, read: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        self.guarded(|| {
            let (_open, transaction) = self.on_present_file(|| {
                let handle = self.reader()?;
                let (transaction, file) = (self.or_reopen(handle.begin_read())?, handle.file);
                Ok(((handle, transaction), file))
            })?;
            read(&Tables::open(|table| transaction.open_table(table))?)
        })
    }

    /// Runs `write` holding the write lock, and commits all that it appended or none of it.
    ///
    /// Every other writer waits meanwhile, so `write` never runs a program or asks a person.
    pub fn write<T>(&self, write: impl FnOnce(&mut Tx<'_>) -> Result<T>) -> Result<T> {
        self.guarded(|| {
            let (_open, transaction) = self.begin_write()?;
            let mut tx = Tx::new(Tables::open(|table| transaction.open_table(table))?, self.kinds)?;
            let before = tx.head;
            let value = write(&mut tx)?;
            let Some(after) = tx.finish()? else { return Ok(value) };
            self.or_reopen(transaction.commit().stored())?;
            committed(before, after);
            if let Err(error) = head_file::advance(self, before, after) {
                tracing::debug!(%error, "the head file lags");
            }
            Ok(value)
        })
    }

    /// The database comes too, because another thread may close the store meanwhile.
    fn begin_write(&self) -> Result<(Arc<Database>, redb::WriteTransaction)> {
        self.on_present_file(|| {
            let (database, file) = self.writer()?;
            let transaction = self.or_reopen(database.begin_write().stored())?;
            Ok(((database, transaction), file))
        })
    }

    /// Begins a transaction, and begins again if a redaction has put another file in the journal's
    /// place. That happens only under the write lock, so a writer that finds none has the right file.
    fn on_present_file<T>(&self, begin: impl Fn() -> Result<(T, Option<FileId>)>) -> Result<T> {
        for _ in 0..10 {
            let (transaction, file) = begin()?;
            if file.is_none() || file == self.path().metadata().ok().as_ref().map(file_id) {
                return Ok(transaction);
            }
            drop(transaction);
            self.close();
        }
        Err(Error::busy("the journal's file keeps being replaced").hint("try again"))
    }

    /// redb trusts the pages that it reads, and panics on some damaged ones.
    fn guarded<T>(&self, act: impl FnOnce() -> Result<T>) -> Result<T> {
        // The simulator kills a process by unwinding it.
        seam!(|_world| act());
        panic::catch_unwind(AssertUnwindSafe(act)).unwrap_or_else(|_| {
            self.close();
            if self.has_bad_table() {
                return Err(unreadable_page());
            }
            Err(Error::failed("the journal's tables are sound, but using them ended in a panic")
                .hint("its records of free space may be damaged: take a backup, and put that back")
                .hint("if that does not help, it is a bug in contrail"))
        })
    }

    fn has_bad_table(&self) -> bool {
        let check = AssertUnwindSafe(|| {
            let (backend, _) = self.backend(false)?;
            let mut builder = builder();
            match builder.set_check_integrity_on_open(true).open_read_only_with_backend(backend) {
                Err(DatabaseError::RepairAborted) => Err(unreadable_page()),
                opened => opened.stored().map(drop),
            }
        });
        panic::catch_unwind(check).map_or(true, |checked: Result<()>| {
            checked.is_err_and(|error| error.kind() == ErrorKind::Damaged)
        })
    }

    /// Makes sure that a commit whose writer died in it is either seen from now on, or never.
    ///
    /// Until the next write, redb shows readers the commit before such a one. Call this under the
    /// lock that guards beginning a stream, before finding that there is none.
    pub fn resolve_pending_commit(&self) -> Result<()> {
        if self.path().exists() { self.write(|_| Ok(())) } else { Ok(()) }
    }

    /// Lets go of the file, so that it can be reopened or another process can repair it.
    pub fn close(&self) {
        let handle = self.handle().take();
        // Closing commits, and so may meet a damaged page too.
        let _ = panic::catch_unwind(AssertUnwindSafe(|| drop(handle)));
    }

    /// A handle is useless after an I/O error or a wait that timed out.
    fn or_reopen<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|_| self.close())
    }

    fn handle(&self) -> MutexGuard<'_, Option<Handle>> {
        self.handle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Fails unless a journal has been made here.
    pub(super) fn require_file(&self) -> Result<()> {
        if self.path().exists() {
            return Ok(());
        }
        Err(Error::not_found(format!("there is no journal in {}", self.home.display()))
            .hint("check CONTRAIL_HOME"))
    }

    pub(super) fn path(&self) -> PathBuf {
        self.home.join("journal.redb")
    }

    fn reader(&self) -> Result<Handle> {
        let mut slot = self.handle();
        if let Some(handle) = &*slot {
            return Ok(handle.clone());
        }
        if !self.path().try_exists().doing("open", &self.path())? {
            // A query leaves no journal behind where there was none.
            let empty =
                redb::Builder::new().create_with_backend(InMemoryBackend::new()).stored()?;
            return Ok(Handle {
                database: Opened::Writer(Arc::new(initialize(empty)?)),
                file: None,
            });
        }
        Ok(slot.insert(self.open_to_read()?).clone())
    }

    fn writer(&self) -> Result<(Arc<Database>, Option<FileId>)> {
        let mut slot = self.handle();
        if slot.is_none() {
            if !self.path().try_exists().doing("open", &self.path())? {
                self.create()?;
            }
            // Opening to write changes the file, and one of a newer format has to stay untouched.
            *slot = Some(self.open_to_read()?);
        }
        let (database, file) = match slot.take() {
            Some(Handle { database: Opened::Writer(database), file }) => (database, file),
            _ => self.open_to_write()?,
        };
        *slot = Some(Handle { database: Opened::Writer(Arc::clone(&database)), file });
        Ok((database, file))
    }

    fn open_to_read(&self) -> Result<Handle> {
        // Read first: a head file read later could be ahead of the view.
        let seen = head_file::read(self).unwrap_or_default();
        let (backend, file) = self.backend(false)?;
        let opened =
            builder().set_cache_size(READER_CACHE_BYTES).open_read_only_with_backend(backend);
        let handle = match opened {
            Err(DatabaseError::RepairAborted) => {
                tracing::debug!("a writer was killed; opening to write repairs the journal");
                let (database, file) = self.open_to_write()?;
                Handle { database: Opened::Writer(database), file }
            }
            opened => Handle { database: Opened::Reader(Arc::new(opened.stored()?)), file },
        };
        let transaction = handle.begin_read()?;
        // One flipped bit can make redb fall back on an earlier commit, which nothing else would show.
        let view = Tables::open(|table| transaction.open_table(table))?;
        if let Err(lost) = view.check_witness(&Witness::head_file(seen)) {
            tracing::warn!("{lost}; run `contrail verify`");
        }
        Ok(handle)
    }

    fn open_to_write(&self) -> Result<(Arc<Database>, Option<FileId>)> {
        let (backend, file) = self.backend(true)?;
        Ok((Arc::new(builder().create_with_backend(backend).stored()?), file))
    }

    fn backend(&self, write: bool) -> Result<(BoundedFile, Option<FileId>)> {
        let path = self.path();
        let file = OpenOptions::new().read(true).write(write).open(&path).doing("open", &path)?;
        let id = file_id(&file.metadata().doing("open", &path)?);
        Ok((BoundedFile::new(file, self.lock_wait), Some(id)))
    }

    /// Builds a journal under another name and moves it into place, so that none is seen half made.
    fn create(&self) -> Result<()> {
        files::create_dir(&self.home, Access::Private)?;
        let home = files::lock_folder(&self.home, self.lock_wait)?;
        if self.path().exists() {
            return Ok(());
        }
        let draft = self.path().with_added_extension("draft");
        let file = files::private().truncate(true).open(&draft).doing("create", &draft)?;
        let database =
            builder().create_with_backend(BoundedFile::new(file, self.lock_wait)).stored()?;
        initialize(database)?.close().stored()?;
        std::fs::rename(&draft, self.path())
            .and_then(|()| home.sync_all())
            .doing("create", &self.path())
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.close();
    }
}

impl Handle {
    fn begin_read(&self) -> Result<redb::ReadTransaction> {
        match &self.database {
            Opened::Reader(database) => database.begin_read().stored(),
            Opened::Writer(database) => database.begin_read().stored(),
        }
    }
}

fn file_id(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino())
}

fn committed(before: Head, after: Head) {
    seam!(|world| world.acknowledge(after));
    tracing::debug!(events = after.seq - before.seq, head = %after, "committed");
}

fn builder() -> redb::Builder {
    let mut builder = redb::Builder::new();
    builder.set_concurrency_mode(ConcurrencyMode::MultiWriter).set_cache_size(CACHE_BYTES);
    builder
}

fn initialize(database: Database) -> Result<Database> {
    let transaction = database.begin_write().stored()?;
    Tables::create(&transaction)?;
    transaction.commit().stored()?;
    Ok(database)
}
