//! Limits where a step can write, with Linux's Landlock.
//!
//! The limit is set by a new process of this program, which then becomes the step's shell. It holds
//! for all that the shell starts, and nothing can lift it.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use tokio::process::Command;

use super::Worker;
use crate::{Error, Result};

/// The first argument, when this program is run to set the limit.
pub const CONFINE: &str = "--confine";
/// Ordinary programs write to these, and none holds anybody's files.
const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm"];

/// A command that runs `program`, which can write only at and under the `writable` paths.
pub(super) fn confined(program: &str, writable: &[PathBuf]) -> Command {
    // By this name it is there even after an upgrade has replaced its file.
    let mut command = Command::new("/proc/self/exe");
    command.arg(CONFINE).args(writable).args(["--", program]);
    command
}

/// Takes the arguments after [`CONFINE`], and returns only if the program could not be run confined.
pub fn enter_confinement(arguments: &[OsString]) -> Error {
    let at = arguments.iter().position(|word| word == "--").unwrap_or(arguments.len());
    let (writable, [_, program, words @ ..]) = arguments.split_at(at) else {
        return Error::input("there is no program to confine");
    };
    match kernel::restrict(writable.iter().map(Path::new).chain(DEVICES.map(Path::new))) {
        Ok(()) => {
            let cause = std::process::Command::new(program).args(words).exec();
            Error::failed(format!("cannot run {}: {cause}", program.display()))
        }
        Err(cause) => unenforceable(&cause),
    }
}

impl Worker {
    /// How it has to be set up to work when confined. A narrower mode that was asked for is not dropped.
    pub fn confined(&self) -> Result<Self> {
        let Some(needed) = self.agent().mode_when_confined() else { return Ok(self.clone()) };
        if let Some(asked) = self.permission_mode.as_ref().filter(|asked| *asked != needed) {
            let problem =
                format!("{}'s own sandbox, {asked:?}, cannot run inside contrail's", self.program);
            return Err(Error::refused(problem).hint("leave out --permission-mode, or --sandbox"));
        }
        Ok(Self { permission_mode: Some(needed.into()), ..self.clone() })
    }
}

/// Fails where the kernel could not enforce the limit.
pub fn check_confinement() -> Result<()> {
    kernel::check().map_err(|cause| unenforceable(&cause))
}

fn unenforceable(cause: &str) -> Error {
    Error::refused(format!("this system cannot enforce the sandbox: {cause}"))
        .hint("it needs Linux 6.2 or later, with Landlock turned on; --no-sandbox flies without it")
}

#[cfg(target_os = "linux")]
mod kernel {
    use std::path::Path;

    use landlock::{
        ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
        RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
    };

    /// Before this one, any file could still be emptied.
    const OLDEST: ABI = ABI::V3;

    fn ruleset() -> Result<RulesetCreated, RulesetError> {
        Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_write(OLDEST))?
            .set_compatibility(CompatLevel::BestEffort)
            .scope(Scope::from_all(ABI::V6))?
            .set_compatibility(CompatLevel::HardRequirement)
            .create()
    }

    pub fn check() -> Result<(), String> {
        ruleset().map(drop).map_err(|_| "its kernel has no Landlock, or too old a one".into())
    }

    pub fn restrict<'a>(writable: impl Iterator<Item = &'a Path>) -> Result<(), String> {
        check()?;
        let rules = path_beneath_rules(writable, AccessFs::from_write(OLDEST));
        let restricted = ruleset().and_then(|it| it.add_rules(rules)?.restrict_self());
        restricted.map(drop).map_err(|cause| cause.to_string())
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    pub fn check() -> Result<(), String> {
        Err("it is not Linux".into())
    }

    pub fn restrict<'a>(_: impl Iterator<Item = &'a std::path::Path>) -> Result<(), String> {
        check()
    }
}
