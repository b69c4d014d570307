//! Rights as bubblewrap's command line: a read-only root, with mounts for the exceptions.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::base::sandbox::Rights;

/// What root keeps. Without `SETFCAP`, an agent's own sandbox could not start inside this one.
const CAPABILITIES: [&str; 8] =
    ["CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID", "SETFCAP", "NET_BIND_SERVICE"];

/// A later kind wins at one path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mount {
    Shown,
    Writable,
    ReadOnly,
    Hidden,
}

pub(super) fn words(rights: &Rights) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut add = |flags: &str, paths: &[&Path]| {
        words.extend(
            flags
                .split(' ')
                .map(OsStr::new)
                .chain(paths.iter().map(AsRef::as_ref))
                .map(OsString::from),
        );
    };
    add("bwrap --unshare-pid --unshare-ipc --ro-bind / / --dev /dev --proc /proc", &[]);
    if rights.is_offline {
        add("--unshare-net", &[]);
    }
    if rustix::process::geteuid().is_root() {
        add("--cap-drop ALL", &[]);
        CAPABILITIES.iter().for_each(|name| add(&format!("--cap-add CAP_{name}"), &[]));
    }
    rights.own_tmp.iter().for_each(|folder| add("--bind", &[folder, "/tmp".as_ref()]));
    let mounts = mounts(rights);
    for (path, mount) in &mounts {
        match mount {
            Mount::Shown | Mount::ReadOnly => add("--ro-bind-try", &[path, path]),
            Mount::Writable => add("--bind-try", &[path, path]),
            Mount::Hidden if path.is_dir() => add("--tmpfs", &[path]),
            // Outside /dev a device cannot be opened, so the file gives "Permission denied".
            Mount::Hidden => add("--ro-bind /dev/null", &[path]),
        }
    }
    rights.replaced.iter().for_each(|(file, stand_in)| add("--ro-bind", &[stand_in, file]));
    let hidden = mounts.iter().filter(|(path, mount)| *mount == Mount::Hidden && path.is_dir());
    hidden.for_each(|(path, _)| add("--remount-ro", &[path]));
    add("--", &[]);
    words
}

/// Each folder comes before what is inside it.
fn mounts(rights: &Rights) -> Vec<(PathBuf, Mount)> {
    let hidden = Vec::from_iter(rights.still_hidden());
    let in_tmp = |path: &Path| {
        let first = path.strip_prefix("/tmp").ok().and_then(|rest| rest.iter().next());
        first.filter(|_| rights.own_tmp.is_some()).map(|first| Path::new("/tmp").join(first))
    };
    let mut mounts = Vec::from_iter(rights.writable.iter().map(|it| (it.clone(), Mount::Writable)));
    mounts.extend(rights.read_only.iter().map(|it| (it.clone(), Mount::ReadOnly)));
    // Of the system's /tmp, a command sees only the entries that it has a use for.
    let needed = rights.kept_in_tmp.iter().chain(&rights.shown).filter_map(|it| in_tmp(it));
    mounts.extend(needed.filter(|it| !rights.may_write(it)).map(|it| (it, Mount::Shown)));
    let is_seen =
        |path: &Path| in_tmp(path).is_none() || mounts.iter().any(|it| path.starts_with(&it.0));
    let is_outermost = |path: &Path| !hidden.iter().any(|it| *it != path && path.starts_with(it));
    for path in Vec::from_iter(hidden.iter().filter(|it| is_seen(it) && is_outermost(it))) {
        mounts.push(((*path).clone(), Mount::Hidden));
        mounts.extend(rights.shown_in(path).map(|it| (it.clone(), Mount::Shown)));
    }
    mounts.sort();
    mounts.dedup();
    mounts
}
