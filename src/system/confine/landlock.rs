//! Rights as Landlock's rules.
//!
//! Landlock confines a thread and all that it starts, so the command is started from a thread of its own.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::DEVICES;
use crate::base::sandbox::Rights;

/// The oldest Landlock that will do. Before it, any file could still be emptied.
const OLDEST: ABI = ABI::V3;

pub(super) fn is_there() -> bool {
    static IS_THERE: LazyLock<bool> = LazyLock::new(|| ruleset().is_ok());
    *IS_THERE
}

/// With no `rights` it only shuts out abstract sockets, which no mount of bubblewrap's can hide.
pub(super) fn start(rights: Option<&Rights>, command: &mut Command) -> io::Result<Child> {
    let confined = || {
        match rights {
            Some(_) if !is_there() => {
                return Err(io::Error::other(
                    "the kernel has no Landlock, or one from before Linux 6.2",
                ));
            }
            Some(rights) => {
                restrict(rights).map_err(io::Error::other).and_then(|()| drop_privileges())?
            }
            None => {
                _ = Ruleset::default()
                    .scope(Scope::AbstractUnixSocket)
                    .and_then(|it| it.create()?.restrict_self())
            }
        }
        command.spawn()
    };
    let started = std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, confined).map(|it| it.join())
    });
    started?.unwrap_or_else(|_| Err(io::Error::other("the thread that confines it has failed")))
}

fn ruleset() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_write(OLDEST) | AccessFs::ReadFile)?
        .set_compatibility(CompatLevel::BestEffort)
        .scope(Scope::from_all(ABI::V6))?
        .set_compatibility(CompatLevel::HardRequirement)
        .create()
}

fn restrict(rights: &Rights) -> Result<(), RulesetError> {
    let hidden = Vec::from_iter(rights.still_hidden().map(PathBuf::as_path));
    let mut readable = Vec::from_iter(hidden.iter().flat_map(|it| rights.shown_in(it)).cloned());
    all_but(&hidden, "/".as_ref(), &mut readable);
    let writable = rights.writable.iter().map(PathBuf::as_path).chain(DEVICES.map(Path::new));
    let ruleset = ruleset()?.add_rules(path_beneath_rules(readable, AccessFs::ReadFile))?;
    ruleset
        .add_rules(path_beneath_rules(writable, AccessFs::from_write(OLDEST)))?
        .restrict_self()
        .map(drop)
}

/// Landlock can only allow. So to hide a path, it is given all that is beside that path and its ancestors.
fn all_but(hidden: &[&Path], path: &Path, found: &mut Vec<PathBuf>) {
    if !hidden.iter().any(|it| it.starts_with(path)) {
        found.push(path.into());
    } else if !hidden.contains(&path) {
        let entries = path.read_dir().into_iter().flatten().flatten();
        // What a link leads to has a rule of its own, unless it is hidden.
        let entries = entries.filter(|entry| entry.file_type().is_ok_and(|it| !it.is_symlink()));
        entries.for_each(|entry| all_but(hidden, &entry.path(), found));
    }
}

/// Drops the capabilities with which root could read the driver's environment in /proc.
fn drop_privileges() -> io::Result<()> {
    let mut sets = capabilities(None)?;
    let dropped = CapabilitySet::SYS_ADMIN | CapabilitySet::SYS_PTRACE | CapabilitySet::PERFMON;
    for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
        set.remove(dropped);
    }
    Ok(set_capabilities(None, sets)?)
}
