//! The journal's files on a disk that fails, fills up, and forgets what was not synced.
//!
//! A real file gives each its name. The real one is as long as the other's number, and holds nothing.

use std::fs::File;
use std::io;
use std::ops::{Bound, RangeInclusive};
use std::path::Path;

use fastrand::Rng;
use redb::{BackendError, StorageBackend};

use super::World;
use super::faults::Fault;

type Outcome<T> = Result<T, BackendError>;
type Edge = Bound<u64>;

#[derive(Default)]
pub struct Disk {
    images: Vec<Image>,
    opened: u32,
    pub full_for_writes: u32,
}

#[derive(Default)]
struct Image {
    /// What a read sees, and what is sure to outlast a power cut.
    cached: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
    locks: Vec<Lock>,
}

enum Change {
    Write { offset: usize, bytes: Vec<u8> },
    Resize(usize),
}

struct Lock {
    owner: Owner,
    range: RangeInclusive<u64>,
    is_shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Owner {
    file: u32,
    process: u32,
}

impl Change {
    fn make(&self, image: &mut Vec<u8>) {
        match self {
            Self::Resize(len) => image.resize(*len, 0),
            // What lies past the end is lost with the growth that made room for it.
            Self::Write { offset, bytes } => {
                if let Some(place) = image.get_mut(*offset..offset + bytes.len()) {
                    place.copy_from_slice(bytes);
                }
            }
        }
    }

    /// The part of a write that a power cut leaves: some run of its bytes.
    fn torn(self, rng: &mut Rng) -> Self {
        let Self::Write { offset, bytes } = self else { return self };
        let from = if rng.bool() { 0 } else { rng.usize(..=bytes.len()) };
        Self::Write {
            offset: offset + from,
            bytes: bytes[from..rng.usize(from..=bytes.len())].into(),
        }
    }
}

impl Disk {
    pub fn lose_power(&mut self, rng: &mut Rng) {
        self.images.iter_mut().for_each(|image| image.lose_power(rng));
    }

    pub fn contents(&self, real: &Path) -> &[u8] {
        &self.images[real.metadata().unwrap().len() as usize - 1].cached
    }
}

impl Image {
    /// Each change since the last sync is kept, torn or dropped, whatever became of the others.
    fn lose_power(&mut self, rng: &mut Rng) {
        for change in std::mem::take(&mut self.unsynced) {
            match rng.u8(..3) {
                0 => change.make(&mut self.durable),
                1 => change.torn(rng).make(&mut self.durable),
                _ => {}
            }
        }
        self.cached.clone_from(&self.durable);
    }

    fn change(&mut self, change: Change) {
        change.make(&mut self.cached);
        self.unsynced.push(change);
    }
}

/// One process's handle on the file.
pub struct OpenFile {
    world: World,
    owner: Owner,
    image: usize,
    /// While this is open, no other file can have its inode.
    _real: File,
}

impl OpenFile {
    pub fn new(world: &World, real: &File) -> Self {
        let mut host = world.host();
        let number = || real.metadata().unwrap().len();
        if number() == 0 {
            host.disk.images.push(Image::default());
            real.set_len(host.disk.images.len() as u64).unwrap();
        }
        let (image, _real) = (number() as usize - 1, real.try_clone().unwrap());
        host.disk.opened += 1;
        let owner =
            Owner { file: host.disk.opened, process: host.stack.last().map_or(0, |id| *id) };
        Self { world: world.clone(), owner, image, _real }
    }

    /// Makes a change or, with `None`, syncs. A write that fails may have been made in part.
    fn change(&self, change: Option<Change>) -> Outcome<()> {
        const FAULTS: [Fault; 4] = [Fault::Crash, Fault::PowerCut, Fault::IoError, Fault::FullDisk];
        self.with_image(|_| ())?;
        let host = &mut *self.world.host();
        let fault = host.faults.strike(&FAULTS);
        fault.into_iter().for_each(|fault| host.suffer(fault));
        host.is_in_doubt |= fault.is_some() || host.disk.full_for_writes > 0;
        let (full_for_writes, image) =
            (&mut host.disk.full_for_writes, &mut host.disk.images[self.image]);
        let failure = match fault {
            Some(Fault::Crash | Fault::PowerCut) => return Err(killed()),
            Some(Fault::IoError) => io::ErrorKind::Other,
            _ if *full_for_writes > 0 && change.is_some() => {
                *full_for_writes -= 1;
                io::ErrorKind::StorageFull
            }
            _ => {
                match change {
                    Some(change) => image.change(change),
                    None => image.unsynced.drain(..).for_each(|it| it.make(&mut image.durable)),
                }
                return Ok(());
            }
        };
        if let Some(write @ Change::Write { .. }) = change {
            image.change(write.torn(&mut host.rng));
        }
        host.excused.insert(self.owner.process);
        Err(io::Error::from(failure).into())
    }

    /// A process that has been killed still unwinds through redb, but reaches the disk no more.
    fn with_image<T>(&self, act: impl FnOnce(&mut Image) -> T) -> Outcome<T> {
        let host = &mut *self.world.host();
        let image = &mut host.disk.images[self.image];
        image.locks.retain(|lock| !host.killed.contains(&lock.owner.process));
        let is_alive = !host.killed.contains(&self.owner.process);
        is_alive.then(|| act(image)).ok_or_else(killed)
    }

    fn is_barred(&self, range: &RangeInclusive<u64>, is_shared: bool) -> Outcome<bool> {
        let overlaps =
            |lock: &Lock| lock.range.start() <= range.end() && range.start() <= lock.range.end();
        let bars = |lock: &Lock| {
            lock.owner != self.owner && !(is_shared && lock.is_shared) && overlaps(lock)
        };
        self.with_image(|image| image.locks.iter().any(bars))
    }

    fn try_lock(&self, range: RangeInclusive<u64>, is_shared: bool) -> Outcome<bool> {
        if self.is_barred(&range, is_shared)? {
            return Ok(false);
        }
        self.with_image(|image| image.locks.push(Lock { owner: self.owner, range, is_shared }))?;
        Ok(true)
    }
}

/// Only one process runs at a time, so a lock that had to be waited for would be a deadlock. The
/// blocking calls are left unsupported.
impl StorageBackend for OpenFile {
    fn len(&self) -> Outcome<u64> {
        self.with_image(|image| image.cached.len() as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Outcome<()> {
        let place = offset as usize..offset as usize + out.len();
        let read =
            self.with_image(|image| image.cached.get(place).map(|it| out.copy_from_slice(it)))?;
        let mut host = self.world.host();
        if host.faults.strike(&[Fault::IoError]).is_some() {
            host.excused.insert(self.owner.process);
            return Err(io::Error::from(io::ErrorKind::Other).into());
        }
        read.ok_or_else(|| io::Error::from(io::ErrorKind::UnexpectedEof).into())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Outcome<()> {
        self.change(Some(Change::Write { offset: offset as usize, bytes: bytes.into() }))
    }

    fn set_len(&self, len: u64) -> Outcome<()> {
        self.change(Some(Change::Resize(len as usize)))
    }

    fn sync_data(&self) -> Outcome<()> {
        self.change(None)
    }

    fn close(&self) -> Outcome<()> {
        self.with_image(|image| image.locks.retain(|lock| lock.owner != self.owner))
    }

    fn try_lock_range(&self, start: Edge, end: Edge) -> Outcome<bool> {
        self.try_lock(range(start, end), false)
    }

    fn try_lock_shared_range(&self, start: Edge, end: Edge) -> Outcome<bool> {
        self.try_lock(range(start, end), true)
    }

    fn unlock_range(&self, start: Edge, end: Edge) -> Outcome<()> {
        let is_it = |lock: &Lock| lock.owner == self.owner && lock.range == range(start, end);
        self.with_image(|image| image.locks.retain(|lock| !is_it(lock)))
    }

    fn query_lock_range(&self, start: Edge, end: Edge) -> Outcome<bool> {
        self.is_barred(&range(start, end), false)
    }
}

impl std::fmt::Debug for OpenFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.owner.fmt(f)
    }
}

fn killed() -> BackendError {
    io::Error::other("the process was killed").into()
}

fn range(start: Edge, end: Edge) -> RangeInclusive<u64> {
    let first = match start {
        Bound::Included(at) => at,
        Bound::Excluded(at) => at + 1,
        Bound::Unbounded => 0,
    };
    match end {
        Bound::Included(at) => first..=at,
        Bound::Excluded(at) => first..=at - 1,
        Bound::Unbounded => first..=u64::MAX,
    }
}
