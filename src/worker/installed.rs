//! Finds a worker's program and its folders on this machine, and asks the program about itself.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use super::step;
use crate::system::process;
use crate::{Error, Result};

/// The program that a shell command starts with. Only running it would show what a word with an
/// expansion or an assignment in it means.
pub fn program_of(script: &str) -> Option<String> {
    let word = shlex::Shlex::new(script).next()?;
    (!word.contains(|c| "$`~*?[=(;&|<>".contains(c))).then_some(word)
}

/// Whether a shell in `folder` would find `program`.
pub fn is_installed(program: &str, folder: &Path) -> bool {
    // Given a path, some shells' `command -v` asks only whether it exists.
    if program.contains('/') {
        let file = folder.join(program);
        return file.is_file() && rustix::fs::access(&file, rustix::fs::Access::EXEC_OK).is_ok();
    }
    let mut shell = Command::new(step::SHELL);
    shell.args(["-c", r#"command -v -- "$1""#, "sh", program]).current_dir(folder);
    process::run(&mut shell, b"", process::LOOKUP_LIMIT).is_ok_and(|output| output.status.success())
}

/// Whether a folder of the `PATH` has a file of this name. That costs no process.
pub fn is_on_path(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .any(|it| it.join(program).is_file())
}

/// What `program` answers to `words`.
pub(super) fn ask(program: &str, words: &[&str], folder: &Path) -> Result<Output> {
    /// An agent is a large program, and its first start after an update is slow.
    const LIMIT: Duration = Duration::from_secs(60);
    process::run(Command::new(program).args(words).current_dir(folder), b"", LIMIT).map_err(
        |cause| {
            Error::failed(format!("`{program} {}` failed: {cause}", words.join(" ")))
                .hint("run it yourself, or install it again")
        },
    )
}

pub(super) fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
