//! What an index holds, as `git ls-files` gives it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::call::fields;
use super::facts::Entry;

pub(super) const LIST: [&str; 4] = ["ls-files", "-z", "-t", "--stage"];

#[derive(Default)]
pub(super) struct Listing {
    /// By the bytes of each path. That is git's own order, and far quicker than comparing `Path`s.
    entries: BTreeMap<OsString, Entry>,
    pub unmerged: BTreeSet<PathBuf>,
    /// What a sparse checkout leaves off the disk.
    pub skipped: BTreeSet<PathBuf>,
}

impl Listing {
    /// Reads what [`LIST`] prints: rows of `TAG MODE ID STAGE<tab>PATH`.
    pub fn parse(rows: &[u8]) -> Self {
        let (mut unmerged, mut skipped) = (BTreeSet::new(), BTreeSet::new());
        let entry = |row: &[u8]| {
            let (cells, path) = row.split_at(memchr::memchr(b'\t', row)?);
            let (mut cells, path) =
                (str::from_utf8(cells).ok()?.split(' '), OsStr::from_bytes(&path[1..]));
            let (tag, mode, id, stage) =
                (cells.next()?, cells.next()?, cells.next()?, cells.next()?);
            unmerged.extend((stage != "0").then(|| path.into()));
            skipped.extend((tag == "S").then(|| path.into()));
            let mode = u32::from_str_radix(mode, 8).unwrap_or_default();
            Some((path.into(), Entry { mode, id: id.into() }))
        };
        Self { entries: fields(rows).filter_map(entry).collect(), unmerged, skipped }
    }

    pub fn get(&self, path: &Path) -> Option<&Entry> {
        self.entries.get(path.as_os_str())
    }

    pub fn has(&self, path: &Path) -> bool {
        self.get(path).is_some()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Path, &Entry)> {
        self.entries.iter().map(|(path, entry)| (path.as_ref(), entry))
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.entries().map(|(path, _)| path)
    }

    pub fn add_if_absent(&mut self, path: &Path, entry: &Entry) {
        self.entries.entry(path.into()).or_insert_with(|| entry.clone());
    }
}
