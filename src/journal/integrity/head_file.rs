//! The copy of the head beside the database, which shows when the history's tail was cut off.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::error::IoContext;
use crate::journal::{Head, Store};
use crate::system::files;
use crate::{Error, ErrorKind, Result};

/// A file that lags is healthy, so a writer does not wait long for its turn.
const LOCK_WAIT: Duration = Duration::from_millis(250);

pub fn path(store: &Store) -> PathBuf {
    store.home().join("head")
}

pub fn exists(store: &Store) -> bool {
    path(store).exists()
}

/// The latest head that the file has seen.
pub fn read(store: &Store) -> Result<Head> {
    let path = path(store);
    let file = match File::open(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Head::default()),
        opened => opened.doing("open", &path)?,
    };
    // Without the lock the worst case is a torn read, so a stopped writer does not stop a reader.
    files::lock_within(LOCK_WAIT, || file.try_lock_shared()).doing("lock", &path)?;
    parse(&file, &path)
}

/// Moves the file on to `after`, but only along the history that it has already seen.
pub fn advance(store: &Store, before: Head, after: Head) -> Result<()> {
    let path = path(store);
    let file = open_locked(&path)?;
    let seen = parse(&file, &path)?;
    if seen.seq < after.seq
        && (seen == before || store.read(|view| view.head_at(seen.seq))? == Some(seen))
    {
        // A later head is never shorter, so this overwrites all of the old one.
        write(&file, &path, after)?;
    }
    Ok(())
}

/// Makes the file forget what it has seen.
pub fn reset(store: &Store, head: Head) -> Result<()> {
    let path = path(store);
    let file = open_locked(&path)?;
    file.set_len(0).doing("write", &path)?;
    write(&file, &path, head)
}

fn open_locked(path: &Path) -> Result<File> {
    files::lock(files::private().open(path).doing("open", path)?, path, LOCK_WAIT)
}

fn write(file: &File, path: &Path, head: Head) -> Result<()> {
    file.write_all_at(format!("{head}\n").as_bytes(), 0).doing("write", path)
}

fn parse(file: &File, path: &Path) -> Result<Head> {
    let mut bytes = Vec::new();
    file.take(256).read_to_end(&mut bytes).doing("read", path)?;
    // The file is not synced, so a power cut can leave it empty or full of zeros.
    match String::from_utf8_lossy(&bytes).trim_matches('\0') {
        "" => Ok(Head::default()),
        text => text.parse().map_err(|_| {
            Error::new(
                ErrorKind::Damaged,
                format!("the head file {} holds no head", path.display()),
            )
        }),
    }
}
