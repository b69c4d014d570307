//! One pass over a used folder, which removes all but its untouched files and its cache.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::inventory::{Stamp, Stamps};
use crate::Result;
use crate::base::error::{IoContext, require};
use crate::system::files;
use crate::system::parallel;

/// Says whether a path, which is a folder or not, is to stay.
pub type IsCached<'a> = &'a (dyn Fn(&Path, bool) -> bool + Sync);

pub(super) struct Sweep<'a> {
    root: &'a Path,
    files: &'a Stamps,
    /// The folders that hold tracked files.
    folders: HashSet<&'a OsStr>,
    is_cached: IsCached<'a>,
    /// The mode that a new folder gets here.
    folder_mode: u32,
}

/// What a sweep has left in place, by paths from the root.
#[derive(Default)]
pub(super) struct Left<'a> {
    pub untouched: HashSet<&'a OsStr>,
    pub cached: Vec<PathBuf>,
}

/// What is left directly in one folder.
#[derive(Default)]
struct Contents<'a> {
    untouched: Vec<&'a OsStr>,
    cached: Vec<PathBuf>,
    folders: Vec<PathBuf>,
}

impl<'a> Sweep<'a> {
    pub fn new(root: &'a Path, files: &'a Stamps, is_cached: IsCached<'a>) -> Result<Self> {
        let mut folders = HashSet::default();
        for file in files.keys() {
            let _ = Path::new(file).ancestors().skip(1).all(|it| folders.insert(it.as_os_str()));
        }
        let sample = root.with_extension("sample");
        let _ = fs::remove_dir(&sample);
        let made = fs::create_dir(&sample).and_then(|()| sample.metadata());
        let folder_mode = made.doing("create", &sample)?.mode() & 0o7777;
        fs::remove_dir(&sample).doing("remove", &sample)?;
        Ok(Self { root, files, folders, is_cached, folder_mode })
    }

    /// Goes down one level at a time, so that it enters a folder only once that is known to be no link.
    pub fn run(&self) -> Result<Left<'a>> {
        let (mut left, mut level, mut bare) = (Left::default(), vec![PathBuf::new()], Vec::new());
        left.untouched.reserve(self.files.len());
        while !level.is_empty() {
            let cleared = parallel::map(&level, |folder| self.clear(folder));
            for (folder, contents) in std::mem::take(&mut level).into_iter().zip(cleared) {
                let Contents { untouched, cached, folders } = contents?;
                bare.extend(untouched.is_empty().then_some(folder));
                left.untouched.extend(untouched);
                left.cached.extend(cached);
                level.extend(folders);
            }
        }
        // A folder that is the way to a file or a cache is not empty, and so stays.
        let inner = bare.iter().rev().filter(|it| !it.as_os_str().is_empty());
        inner.for_each(|it| _ = fs::remove_dir(self.root.join(it)));
        Ok(left)
    }

    fn clear(&self, folder: &Path) -> Result<Contents<'a>> {
        let (place, mut contents) = (self.root.join(folder), Contents::default());
        let mode = place.symlink_metadata().doing("read", &place)?.permissions().mode();
        require!(mode & 0o700 == 0o700, "{} has been closed", place.display());
        if mode & 0o7777 != self.folder_mode {
            fs::set_permissions(&place, fs::Permissions::from_mode(self.folder_mode))
                .doing("change", &place)?;
        }
        for entry in fs::read_dir(&place).doing("read", &place)? {
            let entry = entry.doing("read", &place)?;
            let path = folder.join(entry.file_name());
            let is_folder = entry.file_type().doing("read", &place)?.is_dir();
            let is_untouched = |stamp| entry.metadata().is_ok_and(|it| Stamp::of(&it) == stamp);
            match self.files.get_key_value(path.as_os_str()) {
                // A new folder has its submodules empty, so no folder counts as untouched.
                Some((file, stamp)) if !is_folder && is_untouched(*stamp) => {
                    contents.untouched.push(file)
                }
                Some(_) => files::remove_tree(&entry.path())?,
                None if is_folder && self.folders.contains(path.as_os_str()) => {
                    contents.folders.push(path)
                }
                None if path.ends_with(".git") => files::remove_tree(&entry.path())?,
                None if (self.is_cached)(&path, is_folder) => contents.cached.push(path),
                // A cache may be further down.
                None if is_folder => contents.folders.push(path),
                None => files::remove_tree(&entry.path())?,
            }
        }
        Ok(contents)
    }
}
