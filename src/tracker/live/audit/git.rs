//! Git in a repository that is not trusted: it runs none of the repository's programs, reaches no
//! network and writes nothing.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::base::limits;
use crate::system::process;
use crate::tracker::audit::shown;
use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(5);
const SETTINGS: [&str; 6] = [
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
    "credential.helper=",
    "diff.external=",
    "log.showSignature=false",
    "protocol.allow=never",
];
const VARIABLES: [(&str, &str); 5] = [
    // Unlike `protocol.allow`, this outranks a repository's leave for one protocol.
    ("GIT_ALLOW_PROTOCOL", ""),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("LC_ALL", "C"),
];

/// When the whole audit has to end, if it has to.
#[derive(Clone, Copy)]
pub struct Deadline(pub Option<Instant>);

impl Deadline {
    pub fn has_passed(self) -> bool {
        self.allowance().is_zero()
    }

    fn allowance(self) -> Duration {
        self.0.map_or(TIMEOUT, |end| end.saturating_duration_since(Instant::now()).min(TIMEOUT))
    }
}

pub struct Git<'a> {
    pub root: &'a Path,
    pub deadline: Deadline,
    /// What stands in for each filter setting that the repository makes.
    filters: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl<'a> Git<'a> {
    pub fn open(root: &'a Path, deadline: Deadline) -> Result<Self> {
        let mut git = Self { root, deadline, filters: BTreeMap::new() };
        // An included file's settings are listed in the scope of the file that includes it.
        let listed = git.pipe(&["config", "--list", "--includes", "--show-scope", "-z"], b"")?;
        let fields: Vec<&[u8]> = listed.split(|byte| *byte == 0).collect();
        let mut users = BTreeMap::new();
        for [scope, setting] in fields.as_chunks().0 {
            let mut parts = setting.splitn(2, |byte| *byte == b'\n');
            let (key, value) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
            if matches!(*scope, b"system" | b"global") {
                users.insert(key, value);
            } else if key.starts_with(b"filter.") {
                let driver = &key[..key.iter().rposition(|byte| *byte == b'.').unwrap_or(0)];
                git.filters.insert(key.into(), users.get(key).copied().unwrap_or_default().into());
                git.filters.insert([driver, b".required"].concat(), b"false".into());
            }
        }
        Ok(git)
    }

    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.pipe(arguments, b"")?).trim_end().to_owned())
    }

    pub fn pipe(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let failed = |cause: &str| Error::failed(format!("git {}: {cause}", arguments[0]));
        let allowance = self.deadline.allowance();
        let output = process::run(self.command().args(arguments), input, allowance)
            .map_err(|cause| failed(&cause.to_string()))?;
        if !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            return Err(failed(&shown(complaint.lines().next().unwrap_or("it failed"))));
        }
        // What was cut off could be a filter, or the rest of a patch.
        if output.stdout.len() >= limits::DOCUMENT_BYTES {
            return Err(failed("it printed too much"));
        }
        Ok(output.stdout)
    }

    fn command(&self) -> Command {
        let mut command = Command::new("git");
        for (name, _) in std::env::vars_os().filter(|(it, _)| it.as_bytes().starts_with(b"GIT_")) {
            command.env_remove(name);
        }
        command.envs(VARIABLES).envs(self.root.parent().map(|it| ("GIT_CEILING_DIRECTORIES", it)));
        command.arg("-C").arg(self.root).arg("--no-pager");
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        // `-c` would split at an equals sign in a filter's name.
        for (n, (key, value)) in self.filters.iter().enumerate() {
            let variable = format!("CONTRAIL_FILTER_{n}");
            let flag =
                ["--config-env=".as_ref(), OsStr::from_bytes(key), "=".as_ref(), variable.as_ref()];
            command.arg(OsString::from_iter(flag)).env(variable, OsStr::from_bytes(value));
        }
        command
    }
}
