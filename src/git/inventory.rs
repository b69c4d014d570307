//! The tracked files of a folder as it was lent, by which one pass finds all that has been touched since.
//!
//! git's index cannot serve for that. It misses a change of mode, and compares times only to the second.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use foldhash::HashMap;

use super::checkout::write;
use crate::base::error::IoContext;
use crate::system::files;
use crate::{Error, Result};

/// A file's change time in nanoseconds, and its inode. No program can set the first back.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Stamp([u64; 2]);

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        let changed_at = file.ctime().wrapping_mul(1_000_000_000).wrapping_add(file.ctime_nsec());
        Self([changed_at.cast_unsigned(), file.ino()])
    }
}

pub(super) type Stamps = HashMap<OsString, Stamp>;

pub(super) struct Inventory {
    /// The commit or the tree that the files are of.
    pub tree: String,
    pub files: Stamps,
}

impl Inventory {
    /// Writes the tree on a line, and then each file's stamp, path and NUL.
    pub fn write(&self, file: &Path) -> Result<()> {
        let mut bytes = format!("{}\n", self.tree).into_bytes();
        for (path, Stamp(stamp)) in &self.files {
            bytes.extend(stamp.map(u64::to_le_bytes).as_flattened());
            bytes.extend(path.as_bytes());
            bytes.push(0);
        }
        files::remove_if_present(file).and_then(|()| write(file, bytes))
    }

    pub fn read(file: &Path) -> Result<Self> {
        let Stamp([written_at, _]) = Stamp::of(&file.metadata().doing("read", file)?);
        let inventory = Self::parse(&fs::read(file).doing("read", file)?, written_at);
        inventory.ok_or_else(|| Error::failed("its inventory is cut short"))
    }

    fn parse(bytes: &[u8], written_at: u64) -> Option<Self> {
        let (tree, rest) = bytes.split_at(memchr::memchr(b'\n', bytes)?);
        let (mut files, mut rest) = (Stamps::default(), &rest[1..]);
        while !rest.is_empty() {
            let (changed_at, after) = rest.split_first_chunk()?;
            let (inode, after) = after.split_first_chunk()?;
            let (path, after) = after.split_at(memchr::memchr(0, after)?);
            let stamp = [*changed_at, *inode].map(u64::from_le_bytes);
            // A file from the clock's last tick could have changed again within that tick.
            let stamp = if stamp[0] < written_at { Stamp(stamp) } else { Stamp::default() };
            files.insert(OsStr::from_bytes(path).into(), stamp);
            rest = &after[1..];
        }
        Some(Self { tree: str::from_utf8(tree).ok()?.into(), files })
    }
}
