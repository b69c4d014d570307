//! One pass over a used folder, which removes all but its untouched files and its cache.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::inventory::{Stamp, Stamps};
use crate::Result;
use crate::base::error::{IoContext, require};
use crate::system::{files, parallel};

/// Says whether a path, which is a folder or not, is to stay.
pub type IsCached<'a> = &'a (dyn Fn(&Path, bool) -> bool + Sync);

pub(super) struct Sweep<'a> {
    root: &'a Path,
    files: &'a Stamps,
    is_cached: IsCached<'a>,
    /// The mode that a new folder gets here.
    folder_mode: u32,
}

/// What a sweep has found, by paths from the root.
#[derive(Default)]
pub(super) struct Swept {
    /// The tracked files that were gone, or were touched and are gone now.
    pub missing: Vec<PathBuf>,
    pub cached: Vec<PathBuf>,
}

/// What is left directly in one folder.
#[derive(Default)]
struct Contents<'a> {
    untouched: Vec<&'a OsString>,
    cached: Vec<PathBuf>,
    folders: Vec<PathBuf>,
}

impl<'a> Sweep<'a> {
    pub fn new(root: &'a Path, files: &'a Stamps, is_cached: IsCached<'a>) -> Result<Self> {
        let sample = root.with_extension("sample");
        let _ = fs::remove_dir(&sample);
        let made = fs::create_dir(&sample).and_then(|()| sample.metadata());
        let folder_mode = made.doing("create", &sample)?.mode() & 0o7777;
        fs::remove_dir(&sample).doing("remove", &sample)?;
        Ok(Self { root, files, is_cached, folder_mode })
    }

    /// Goes down one level at a time, so that it enters a folder only once that is known to be no link.
    pub fn run(&self) -> Result<Swept> {
        let (mut swept, mut level, mut bare) = (Swept::default(), vec![PathBuf::new()], Vec::new());
        let mut unseen = HashSet::from_iter(self.files.folders().map(|(path, _)| path));
        while !level.is_empty() {
            let cleared = parallel::map(&level, |folder| self.clear(folder));
            for (folder, contents) in std::mem::take(&mut level).into_iter().zip(cleared) {
                let Contents { untouched, cached, folders } = contents?;
                swept.missing.extend(self.files_but(&folder, &untouched));
                swept.cached.extend(cached);
                level.extend(folders);
                unseen.remove(&*folder);
                bare.extend(untouched.is_empty().then_some(folder));
            }
        }
        swept.missing.extend(unseen.into_iter().flat_map(|folder| self.files_but(folder, &[])));
        // A folder that is the way to a file or a cache is not empty, and so stays.
        let inner = bare.iter().rev().filter(|it| !it.as_os_str().is_empty());
        inner.for_each(|it| _ = fs::remove_dir(self.root.join(it)));
        Ok(swept)
    }

    /// The paths of the tracked files in `folder`, apart from the `untouched`.
    fn files_but(&self, folder: &Path, untouched: &[&OsString]) -> Vec<PathBuf> {
        let Some(files) = self.files.folder(folder).filter(|it| it.len() > untouched.len()) else {
            return Vec::new();
        };
        let untouched = HashSet::from_iter(untouched);
        files.keys().filter(|name| !untouched.contains(name)).map(|it| folder.join(it)).collect()
    }

    fn clear(&self, folder: &Path) -> Result<Contents<'a>> {
        let (place, mut contents) = (self.root.join(folder), Contents::default());
        let mode = place.symlink_metadata().doing("read", &place)?.permissions().mode();
        require!(mode & 0o700 == 0o700, "{} has been closed", place.display());
        if mode & 0o7777 != self.folder_mode {
            fs::set_permissions(&place, fs::Permissions::from_mode(self.folder_mode))
                .doing("change", &place)?;
        }
        let tracked = self.files.folder(folder);
        for entry in fs::read_dir(&place).doing("read", &place)? {
            let entry = entry.doing("read", &place)?;
            let (name, is_folder) =
                (entry.file_name(), entry.file_type().doing("read", &place)?.is_dir());
            if let Some((name, stamp)) = tracked.and_then(|files| files.get_key_value(&name)) {
                // A new folder has its submodules empty, so no folder counts as untouched.
                match !is_folder && entry.metadata().is_ok_and(|it| Stamp::of(&it) == *stamp) {
                    true => contents.untouched.push(name),
                    false => files::remove_tree(&entry.path())?,
                }
                continue;
            }
            match folder.join(&name) {
                path if is_folder && self.files.folder(&path).is_some() => {
                    contents.folders.push(path)
                }
                _ if name == ".git" => files::remove_tree(&entry.path())?,
                path if (self.is_cached)(&path, is_folder) => contents.cached.push(path),
                // A cache may be further down.
                path if is_folder => contents.folders.push(path),
                _ => files::remove_tree(&entry.path())?,
            }
        }
        Ok(contents)
    }
}
