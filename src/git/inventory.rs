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
use crate::{Digest, Error, Result};

/// A file's change time in nanoseconds, and its inode. No program can set the first back.
///
/// No file has the default stamp.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Stamp([u64; 2]);

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        let changed_at = file.ctime().wrapping_mul(1_000_000_000).wrapping_add(file.ctime_nsec());
        Self([changed_at.cast_unsigned(), file.ino()])
    }
}

/// The stamps of the files that are directly in one folder, by their names.
pub(super) type Folder = HashMap<OsString, Stamp>;

/// The stamps of a tree's files. Each folder on the way to a file has an entry, by its path.
#[derive(Default)]
pub(super) struct Stamps(HashMap<OsString, Folder>);

impl Stamps {
    pub fn folder(&self, path: &Path) -> Option<&Folder> {
        self.0.get(path.as_os_str())
    }

    pub fn folders(&self) -> impl Iterator<Item = (&Path, &Folder)> {
        self.0.iter().map(|(path, files)| (path.as_ref(), files))
    }

    pub fn insert(&mut self, path: &Path, stamp: Stamp) {
        let (folder, name) = split(path);
        if let Some(files) = self.0.get_mut(folder) {
            files.insert(name.into(), stamp);
            return;
        }
        for on_the_way in Path::new(folder).ancestors() {
            self.0.entry(on_the_way.into()).or_default();
        }
        self.insert(path, stamp);
    }

    pub fn remove(&mut self, path: &Path) {
        let (folder, name) = split(path);
        self.0.get_mut(folder).into_iter().for_each(|files| _ = files.remove(name));
    }
}

/// A tracked file's folder and name.
fn split(path: &Path) -> (&OsStr, &OsStr) {
    let path = path.as_os_str().as_bytes();
    let slash = memchr::memrchr(b'/', path);
    let (folder, name) = slash.map_or((&[][..], path), |at| (&path[..at], &path[at + 1..]));
    (OsStr::from_bytes(folder), OsStr::from_bytes(name))
}

pub(super) struct Inventory {
    /// The commit or the tree that the files are of.
    pub tree: String,
    /// The digest of git's index of these files. A command can write into that, through the folder's link to it.
    pub index: Digest,
    pub files: Stamps,
}

impl Inventory {
    /// Writes the tree and the digest on a line, and then each file's stamp, path and NUL.
    pub fn write(&self, file: &Path) -> Result<()> {
        let mut bytes = format!("{} {}\n", self.tree, self.index).into_bytes();
        for (folder, files) in self.files.folders() {
            let folder = folder.join("");
            for (name, Stamp(stamp)) in files {
                bytes.extend(stamp.map(u64::to_le_bytes).as_flattened());
                bytes.extend(folder.as_os_str().as_bytes());
                bytes.extend(name.as_bytes());
                bytes.push(0);
            }
        }
        files::remove_if_present(file).and_then(|()| write(file, bytes))
    }

    pub fn read(file: &Path) -> Result<Self> {
        let Stamp([written_at, _]) = Stamp::of(&file.metadata().doing("read", file)?);
        let inventory = Self::parse(&fs::read(file).doing("read", file)?, written_at);
        inventory.ok_or_else(|| Error::failed("its inventory is cut short"))
    }

    fn parse(bytes: &[u8], written_at: u64) -> Option<Self> {
        let (heading, rest) = bytes.split_at(memchr::memchr(b'\n', bytes)?);
        let (tree, index) = str::from_utf8(heading).ok()?.split_once(' ')?;
        let (mut files, mut rest) = (Stamps::default(), &rest[1..]);
        while !rest.is_empty() {
            let (changed_at, after) = rest.split_first_chunk()?;
            let (inode, after) = after.split_first_chunk()?;
            let (path, after) = after.split_at(memchr::memchr(0, after)?);
            let stamp = [*changed_at, *inode].map(u64::from_le_bytes);
            // A file from the clock's last tick could have changed again within that tick.
            let stamp = if stamp[0] < written_at { Stamp(stamp) } else { Stamp::default() };
            files.insert(OsStr::from_bytes(path).as_ref(), stamp);
            rest = &after[1..];
        }
        Some(Self { tree: tree.into(), index: index.parse().ok()?, files })
    }
}
