//! redb's file backend, with a bound on every wait for a lock.
//!
//! redb waits for ever, both to open and to write, so one stopped process would hang all the rest.

use std::fs::File;
use std::io;
use std::ops::Bound;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use redb::backends::FileBackend;
use redb::{BackendError, StorageBackend};

use crate::testing::seam::seam;

type Outcome<T> = Result<T, BackendError>;
type Edge = Bound<u64>;

#[derive(Debug)]
pub struct BoundedFile {
    file: Arc<dyn StorageBackend>,
    lock_wait: Duration,
}

impl BoundedFile {
    pub fn new(file: File, lock_wait: Duration) -> Self {
        seam!(|world| Self { file: world.open(&file), lock_wait });
        Self { file: Arc::new(FileBackend::new(file)), lock_wait }
    }

    /// Queues for a lock on another thread, because the kernel's queue is fairer and quicker than
    /// polling but has no timeout. After a timeout the store drops this backend, and a lock that
    /// the thread gets late goes with the thread's own handle on the file.
    fn queue(
        &self,
        lock: impl FnOnce(&dyn StorageBackend) -> Outcome<()> + Send + 'static,
    ) -> Outcome<()> {
        let (sender, receiver) = mpsc::channel();
        let file = Arc::clone(&self.file);
        std::thread::Builder::new()
            .stack_size(64 << 10)
            .spawn(move || sender.send(lock(&*file)).is_ok())?;
        receiver.recv_timeout(self.lock_wait).unwrap_or_else(|_| {
            let waited =
                format!("another process has held its lock for {} s", self.lock_wait.as_secs_f64());
            Err(io::Error::new(io::ErrorKind::TimedOut, waited).into())
        })
    }
}

impl StorageBackend for BoundedFile {
    fn lock_range(&self, start: Edge, end: Edge) -> Outcome<()> {
        if self.file.try_lock_range(start, end)? {
            return Ok(());
        }
        self.queue(move |file| file.lock_range(start, end))
    }

    fn lock_shared_range(&self, start: Edge, end: Edge) -> Outcome<()> {
        if self.file.try_lock_shared_range(start, end)? {
            return Ok(());
        }
        self.queue(move |file| file.lock_shared_range(start, end))
    }

    fn try_lock_range(&self, start: Edge, end: Edge) -> Outcome<bool> {
        self.file.try_lock_range(start, end)
    }

    fn try_lock_shared_range(&self, start: Edge, end: Edge) -> Outcome<bool> {
        self.file.try_lock_shared_range(start, end)
    }

    fn unlock_range(&self, start: Edge, end: Edge) -> Outcome<()> {
        self.file.unlock_range(start, end)
    }

    fn query_lock_range(&self, start: Edge, end: Edge) -> Outcome<bool> {
        self.file.query_lock_range(start, end)
    }

    fn len(&self) -> Outcome<u64> {
        self.file.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Outcome<()> {
        self.file.read(offset, out)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Outcome<()> {
        self.file.write(offset, data)
    }

    fn set_len(&self, len: u64) -> Outcome<()> {
        self.file.set_len(len)
    }

    fn sync_data(&self) -> Outcome<()> {
        self.file.sync_data()
    }

    fn close(&self) -> Outcome<()> {
        self.file.close()
    }
}
