//! What the sandbox has refused a command, as far as the command's output shows.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Environment, Machine, Rights};
use crate::base::text;

const REFUSED: [&str; 6] = [
    "read-only file system",
    "erofs",
    "permission denied",
    "eacces",
    "operation not permitted",
    "eperm",
];
/// A hidden folder may look empty.
const MISSING: [&str; 4] = ["no such file", "enoent", "cannot connect", "error connecting"];
const OFFLINE: [&str; 7] = [
    "network is unreachable",
    "enetunreach",
    "eai_again",
    "temporary failure in name resolution",
    "could not resolve",
    "couldn't resolve",
    "dial tcp: lookup",
];
const MOST: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Denial {
    Write(PathBuf),
    Read(PathBuf),
    Variable(String),
    Network,
}

impl Denial {
    /// The denials that `output` shows, of a command that ran in `folder`.
    pub fn all_in(
        output: &str,
        folder: &Path,
        (rights, environment): (&Rights, &Environment),
        machine: &Machine,
    ) -> Vec<Self> {
        let mut found = BTreeSet::new();
        // An agent's log is JSON, with its commands' lines inside strings.
        for line in output.lines().flat_map(|line| line.split("\\n")).filter(|it| it.len() < 2000) {
            let lower = line.to_lowercase();
            let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
            let words = || line.split(|c: char| !c.is_alphanumeric() && c != '_');
            let named =
                environment.withheld.iter().filter(|name| words().any(|word| word == *name));
            found.extend(named.cloned().map(Self::Variable));
            found.extend((rights.is_offline && says(&OFFLINE)).then_some(Self::Network));
            if lower.contains("permission denied (publickey")
                || lower.contains("host key verification failed")
            {
                let keys = machine.expand("~/.ssh").into_iter();
                found.extend(
                    keys.filter(|it| rights.still_hidden().any(|hidden| hidden == it))
                        .map(Self::Read),
                );
            } else if says(&REFUSED) || says(&MISSING) {
                let path = path_in(line).unwrap_or_else(|| folder.into());
                if let Some(hidden) = rights.still_hidden().find(|it| path.starts_with(it)) {
                    found.insert(Self::Read(hidden.clone()));
                } else if says(&REFUSED) && !rights.may_write(&path) && !is_systems(&path) {
                    found.insert(Self::Write(machine.worth_allowing(&path)));
                }
            }
        }
        found.into_iter().take(MOST).collect()
    }

    /// The flag that lifts it.
    pub fn flag(&self) -> Option<String> {
        match self {
            Self::Write(path) => {
                Some(format!("--allow-write {}", text::shell_word(path.display())))
            }
            Self::Read(path) => Some(format!("--allow-read {}", text::shell_word(path.display()))),
            Self::Variable(name) => Some(format!("--pass-env {}", text::shell_word(name))),
            Self::Network => None,
        }
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write(path) => write!(f, "the sandbox refused a write to {}", path.display()),
            Self::Read(path) => write!(f, "the sandbox hides {}", path.display()),
            Self::Variable(name) => write!(f, "the sandbox withholds {name}"),
            Self::Network => f.write_str("the check had no network"),
        }?;
        self.flag().iter().try_for_each(|flag| write!(f, "; `{flag}` allows it"))
    }
}

impl Machine {
    /// The folder that a program keeps under the home, if `path` is in one; else `path` itself.
    fn worth_allowing(&self, path: &Path) -> PathBuf {
        let shared = [".cache", ".config", ".local", "share", "state", "Library", "Caches"];
        let Some((home, rest)) =
            self.home.as_ref().and_then(|it| Some((it, path.strip_prefix(it).ok()?)))
        else {
            return path.into();
        };
        let depth = rest.iter().take_while(|part| shared.iter().any(|it| part == it)).count();
        let is_programs = depth > 0 || rest.to_string_lossy().starts_with('.');
        if is_programs {
            home.iter().chain(rest.iter().take(depth + 1)).collect()
        } else {
            path.into()
        }
    }
}

/// The last whole path on a line. The first is often the name of the program that complains.
fn path_in(line: &str) -> Option<PathBuf> {
    let opens = |at: &usize| line[..*at].chars().next_back().is_none_or(|c| " '\"`‘(=".contains(c));
    let at = line.rmatch_indices('/').map(|(at, _)| at).find(opens)?;
    let is_quoted = line[..at].ends_with(['\'', '"', '`', '‘']);
    let rest = &line[at..];
    let ends = if is_quoted || rest.contains(": ") { "'\"`’\\:" } else { "'\"`’\\:), " };
    let path = rest.split(|c| ends.contains(c)).next()?;
    Some(Path::new(path.trim_end()).components().collect())
}

/// No flag would make these writable.
fn is_systems(path: &Path) -> bool {
    ["/proc", "/sys", "/dev", "/bin", "/usr/bin"].iter().any(|it| path.starts_with(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denial_is_read_from_the_words_of_common_programs() {
        let machine = Machine { home: Some("/h".into()), ..Machine::default() };
        let rights = Rights {
            writable: vec!["/leg".into()],
            hidden: vec!["/h/.ssh".into()],
            ..Rights::default()
        };
        let environment = Environment { withheld: vec!["DB_PASS".into()], set: Vec::new() };
        for (line, flag) in [
            (
                "touch: cannot touch '/my work/a b': Read-only file system",
                "--allow-write '/my work/a b'",
            ),
            (
                "/bin/sh: 1: cannot create /h/.cache/tool/x/y: Permission denied",
                "--allow-write /h/.cache/tool",
            ),
            (
                r#"{"text":"ok\nError: EROFS: read-only file system, mkdir '/h/.tool/x'\n"}"#,
                "--allow-write /h/.tool",
            ),
            ("cat: /h/.ssh/id_rsa: No such file or directory", "--allow-read /h/.ssh"),
            ("git@example.com: Permission denied (publickey).", "--allow-read /h/.ssh"),
            ("KeyError: 'DB_PASS'", "--pass-env DB_PASS"),
            ("sh: ./script: Permission denied", ""),
            ("cat: /h/notes: No such file or directory, and DB_PASSED", ""),
        ] {
            let found = Denial::all_in(line, "/leg".as_ref(), (&rights, &environment), &machine);
            assert_eq!(String::from_iter(found.iter().filter_map(Denial::flag)), flag, "{line}");
        }
    }
}
