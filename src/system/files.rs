//! File-system habits that every part shares: private folders, atomic writes, bounded locks.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};

use walkdir::WalkDir;

use super::parallel;
use crate::base::error::IoContext;
use crate::base::limits;
use crate::{Error, Result};

/// Who may read a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Only the file's owner may use it.
    Private,
    /// Whoever the umask allows.
    Shared,
    /// Only the owner may read the file, and nobody may write it. A folder made for such a file is
    /// only `Shared`.
    ReadOnly,
}

impl Access {
    fn mode(self, shared: u32) -> u32 {
        match self {
            Self::Private => shared & 0o700,
            Self::ReadOnly if shared & 0o100 == 0 => shared & 0o444,
            Self::Shared | Self::ReadOnly => shared,
        }
    }
}

pub fn create_dir(path: &Path, access: Access) -> Result<()> {
    DirBuilder::new().recursive(true).mode(access.mode(0o777)).create(path).doing("create", path)
}

/// Options that open a file to read and write, creating it private.
pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).mode(0o600);
    options
}

/// The bytes of a file that people edit, or `None` if there is no such file.
pub fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    let bytes = read_at_most(path, limits::DOCUMENT_BYTES + 1)?;
    let len = bytes.as_ref().map_or(0, Vec::len);
    limits::check_size(&path.display().to_string(), len, limits::DOCUMENT_BYTES).map(|()| bytes)
}

/// Whether a file holds exactly `expected` or, with `None`, is not there.
pub fn holds(path: &Path, expected: Option<&[u8]>) -> Result<bool> {
    Ok(read_at_most(path, expected.map_or(0, <[u8]>::len) + 1)?.as_deref() == expected)
}

fn read_at_most(path: &Path, most_bytes: usize) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(most_bytes as u64).read_to_end(&mut bytes)) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(|_| Some(bytes)).doing("read", path),
    }
}

pub fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.doing("remove", path),
    }
}

/// Removes a folder and all in it, even where that is read-only, as Go's module cache is.
pub fn remove_tree(folder: &Path) -> Result<()> {
    if fs::remove_file(folder).is_ok()
        || fs::remove_dir_all(folder).is_ok()
        || folder.symlink_metadata().is_err()
    {
        return Ok(());
    }
    let mut closed = vec![folder.to_owned()];
    while let Some(folder) = closed.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        closed.extend(inner.map(|entry| entry.path()));
    }
    fs::remove_dir_all(folder).doing("remove", folder)
}

/// Removes large folders, many parts at a time. A disk may be told of each file, and be slow to answer.
pub fn remove_trees(folders: &[PathBuf]) -> Result<()> {
    for depth in [2, 1] {
        let walk = |it| WalkDir::new(it).follow_root_links(false).min_depth(depth).max_depth(depth);
        let parts = folders.iter().flat_map(walk).flatten().filter(|it| it.file_type().is_dir());
        parallel::for_each(&Vec::from_iter(parts), 8, |it| _ = fs::remove_dir_all(it.path()));
    }
    parallel::map(folders, |it| remove_tree(it)).into_iter().collect()
}

/// Replaces a file in one step, so that no reader sees half of it.
///
/// The caller is the file's only writer. That lets the draft have a fixed name, so one that a
/// crash left behind is cleared by the next write.
pub fn replace(path: &Path, bytes: &[u8], access: Access) -> Result<()> {
    fs::rename(write_draft(path, bytes, access)?, path).doing("write", path)
}

/// [`replace`]s a file that people edit, unless it no longer holds `expected`. Says whether it did.
pub fn replace_unedited(
    path: &Path,
    expected: Option<&[u8]>,
    bytes: &[u8],
    access: Access,
) -> Result<bool> {
    // Through a link, and not over it.
    let mut path = resolve(path)?;
    if let Ok(missing) = path.read_link() {
        path = resolve(&path.with_file_name("").join(missing))?;
    }
    let draft = write_draft(&path, bytes, access)?;
    if !holds(&path, expected)? {
        return remove_if_present(&draft).map(|()| false);
    }
    fs::rename(draft, &path).doing("write", &path).map(|()| true)
}

fn write_draft(path: &Path, bytes: &[u8], access: Access) -> Result<PathBuf> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let draft = path.with_file_name(format!(".{name}.draft"));
    remove_if_present(&draft)?;
    let mut options = OpenOptions::new();
    (options.write(true).create_new(true).mode(access.mode(0o666)).open(&draft))
        .and_then(|mut file| file.write_all(bytes))
        .doing("write", path)?;
    Ok(draft)
}

/// Copies a file to the first free name of `NAME.SUFFIX`, `NAME.SUFFIX-2` and so on.
pub fn copy_aside(path: &Path, suffix: &str) -> Result<PathBuf> {
    let named = |n| match n {
        1 => path.with_added_extension(suffix),
        _ => path.with_added_extension(format!("{suffix}-{n}")),
    };
    let copy = (1_u64..).map(named).find(|copy| copy.symlink_metadata().is_err());
    let copy = copy.expect("a folder holds fewer files than there are numbers");
    fs::copy(path, &copy).doing("copy", path)?;
    Ok(copy)
}

/// Keeps calling `try_lock` for up to `wait`, and says whether it got the lock.
pub fn lock_within(
    wait: Duration,
    try_lock: impl Fn() -> Result<(), TryLockError>,
) -> std::io::Result<bool> {
    let started = Instant::now();
    let mut pause = Duration::from_micros(100);
    loop {
        match try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(cause)) => return Err(cause),
            Err(TryLockError::WouldBlock) if started.elapsed() >= wait => return Ok(false),
            Err(TryLockError::WouldBlock) => std::thread::sleep(pause),
        }
        pause = (pause * 2).min(Duration::from_millis(10));
    }
}

/// Locks `file`, which is open at `path`, until it is closed.
pub fn lock(file: File, path: &Path, wait: Duration) -> Result<File> {
    if lock_within(wait, || file.try_lock()).doing("lock", path)? {
        return Ok(file);
    }
    Err(Error::busy(format!("another process holds the lock on {}", path.display()))
        .hint("try again; if it persists, look for a stopped process"))
}

/// Locks a folder that exists, without putting anything in it.
pub fn lock_folder(folder: &Path, wait: Duration) -> Result<File> {
    lock(File::open(folder).doing("open", folder)?, folder, wait)
}

/// Opens and locks a file that exists only to be locked.
pub fn lock_file(path: &Path, wait: Duration) -> Result<File> {
    create_dir(path.parent().unwrap_or(path), Access::Private)?;
    lock(private().open(path).doing("open", path)?, path, wait)
}

/// The name of everything in a folder, sorted. A folder that is not there holds nothing.
pub fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Vec::new()
        }
        entries => entries.and_then(Iterator::collect).doing("read", folder)?,
    };
    let mut names =
        Vec::from_iter(entries.iter().filter_map(|it| it.file_name().into_string().ok()));
    names.sort();
    Ok(names)
}

/// Whether some process holds an exclusive lock on the file. A lock that cannot be tried counts as held.
pub fn is_locked(path: &Path) -> bool {
    match File::open(path) {
        Ok(file) => file.try_lock_shared().is_err(),
        Err(cause) => !matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory),
    }
}

/// The real, absolute form of a path whose last parts may no longer exist.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for part in std::path::absolute(path).doing("resolve", path)?.components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            _ => resolved.push(part),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    Ok(resolved)
}

/// The name of the network file system that `path`, or the nearest folder above it, is on.
pub fn network_file_system(path: &Path) -> Option<&'static str> {
    let found = path.ancestors().find_map(|folder| rustix::fs::statfs(folder).ok())?;
    #[cfg(target_os = "linux")]
    return network_file_system_numbered(found.f_type as u32);
    #[cfg(not(target_os = "linux"))]
    {
        let name = found.f_fstypename.iter().take_while(|it| **it != 0).map(|it| *it as u8);
        ["nfs", "smbfs", "afpfs", "webdav"].into_iter().find(|it| it.bytes().eq(name.clone()))
    }
}

/// By the numbers in statfs(2).
#[cfg(target_os = "linux")]
fn network_file_system_numbered(magic: u32) -> Option<&'static str> {
    Some(match magic {
        0x6969 => "NFS",
        0x517b | 0xff53_4d42 | 0xfe53_4d42 => "SMB",
        0x0102_1997 => "9P",
        0x00c3_6400 => "Ceph",
        0x5346_414f | 0x6b41_4653 => "AFS",
        0x0bd0_0bd0 => "Lustre",
        // sshfs and the like cannot be told from the FUSE file systems that are local.
        0x6573_5546 => "FUSE",
        _ => return None,
    })
}
