//! One run of git.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use super::facts::CommitId;
use super::{REPOSITORY_VARIABLES, Repository};
use crate::base::{credential, limits};
use crate::system::process;
use crate::testing::seam::seam;
use crate::{Error, Result};

const SETTINGS: [&str; 15] = [
    // By default git syncs neither a commit nor a ref, and a power cut could take back a landing.
    "core.fsync=committed,reference",
    "core.fsyncMethod=batch",
    // No hook runs, and nothing is left running in the background.
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "rerere.enabled=false",
    "submodule.recurse=false",
    // An attempt's index has to stand alone, and to describe every file.
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "index.sparse=false",
    // With reftable all refs share one lock, for which git waits only a tenth of a second.
    "reftable.lockTimeout=30000",
    "core.quotePath=false",
    "advice.addEmbeddedRepo=false",
];

pub(super) struct Call<'a> {
    repository: &'a Repository,
    command: Command,
    verb: String,
    input: Vec<u8>,
}

impl<'a> Call<'a> {
    pub fn new<'w>(
        repository: &'a Repository,
        folder: &Path,
        arguments: impl IntoIterator<Item = &'w str>,
    ) -> Self {
        Self::with_settings(repository, folder, &SETTINGS, arguments)
    }

    pub fn with_settings<'w>(
        repository: &'a Repository,
        folder: &Path,
        settings: &[&str],
        arguments: impl IntoIterator<Item = &'w str>,
    ) -> Self {
        let arguments: Vec<&str> = arguments.into_iter().collect();
        let is_verb = |word: &&&str| !word.starts_with('-') && !word.contains('=');
        let verb = arguments.iter().find(is_verb).unwrap_or(&"").to_string();
        let guard = repository.guard.as_deref();
        let mut command =
            guard.map_or_else(|| Command::new("git"), |it| it.confinement.command("git"));
        guard.iter().flat_map(|it| &it.withheld).for_each(|name| _ = command.env_remove(name));
        REPOSITORY_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        // The ceiling keeps a folder that has lost its `.git` from finding some repository above it.
        command.env("GIT_CEILING_DIRECTORIES", folder.parent().unwrap_or(folder));
        command.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_TERMINAL_PROMPT", "0")]);
        command.args(settings.iter().flat_map(|setting| ["-c", setting]));
        command.arg("-C").arg(folder).args(arguments);
        Self { repository, command, verb, input: Vec::new() }
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// What git printed, without the last line break.
    pub fn text(self) -> Result<String> {
        self.bytes().map(|bytes| text_of(&bytes))
    }

    /// The id or the name that it printed.
    pub fn name<T: From<String>>(self) -> Result<T> {
        self.text().map(T::from)
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        self.exiting(&[0]).map(|(_, bytes)| bytes)
    }

    /// [`text`](Self::text), for a command that exits 1 to say no.
    pub fn answer(self) -> Result<Option<String>> {
        self.exiting(&[0, 1]).map(|(code, bytes)| (code == 0).then(|| text_of(&bytes)))
    }

    /// [`answer`](Self::answer), for a command that prints a commit's id.
    pub fn commit(self) -> Result<Option<CommitId>> {
        Ok(self.answer()?.map(CommitId::from))
    }

    /// git's exit code, which has to be one of `codes`, and what it printed.
    pub fn exiting(mut self, codes: &[i32]) -> Result<(i32, Vec<u8>)> {
        let Output { status, stdout, stderr } = self.finish()?;
        let what = format!("the output of git {}", self.verb);
        limits::check_size(&what, stdout.len() + 1, limits::OUTPUT_BYTES)?;
        status.code().filter(|code| codes.contains(code)).map(|code| (code, stdout)).ok_or_else(
            || {
                let said = credential::excerpt(&String::from_utf8_lossy(&stderr), 1000);
                Error::failed(format!("git {} failed: {said}", self.verb))
                    .hint("mend what git says, then try again")
            },
        )
    }

    pub fn finish(&mut self) -> Result<Output> {
        seam!(|world| Ok(world.git(&self.command)));
        tracing::trace!(command = ?self.command);
        let Repository { deadline, traces, guard, .. } = self.repository;
        let confinement = guard.as_ref().map(|it| &it.confinement);
        let output = process::run_with(
            &mut self.command,
            &self.input,
            deadline,
            traces.as_deref(),
            confinement,
        );
        output.map_err(|cause| match cause.kind() {
            ErrorKind::TimedOut | ErrorKind::Interrupted => {
                Error::failed(format!("git {}: {cause}", self.verb))
                    .hint("look for a filter, a remote or a disk that does not answer")
            }
            _ => Error::failed(format!("cannot run git: {cause}"))
                .hint("install git, or put it on the PATH"),
        })
    }
}

fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned()
}

/// The fields of what a command prints with `-z`.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

pub(super) fn path_of(field: &[u8]) -> PathBuf {
    OsStr::from_bytes(field).into()
}

/// Paths as a command reads them with `-z --stdin`.
pub(super) fn path_list(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    let each = |path: &Path| [path.as_os_str().as_bytes(), b"\0"].concat();
    paths.into_iter().flat_map(|path| each(path.as_ref())).collect()
}
