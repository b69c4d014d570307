//! What a confined command may do, as plain data.
//!
//! A [`Sandbox`] is recorded with a flight, and names no machine. With a [`Machine`] and a
//! [`Role`] it gives one command's [`Rights`], which `system::confine` enforces.

mod denial;
mod environment;
mod places;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::denial::Denial;
pub use self::environment::Environment;
use super::error::require;
use super::json::is_default;
use super::text;
use crate::Result;

/// A path in `hidden` or `caches` may begin with `~` or with a variable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sandbox {
    /// Further files and folders that may be written, by their whole paths.
    pub allow_write: Vec<PathBuf>,
    /// Paths and sockets that are shown although they are hidden by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_read: Vec<PathBuf>,
    /// Variables that are handed on although they are withheld by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pass_env: Vec<String>,
    /// The stores of credentials, and the sockets of programs that are not confined.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hidden: Vec<String>,
    /// The download caches that may be written, by the program that uses them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub caches: BTreeMap<String, Vec<String>>,
    /// Whether secrets are kept from commands, and pushing is refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub guards_secrets: bool,
    /// Whether the graph's check has only a loopback of its own. Preflight finds that out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checks_offline: bool,
}

/// What a person has said about the sandbox, in flags or in `contrail.toml`.
#[derive(Clone, Debug, Default)]
pub struct Leeway {
    /// `None` leaves it to the default.
    pub is_confined: Option<bool>,
    pub allow_write: Vec<PathBuf>,
    pub allow_read: Vec<PathBuf>,
    pub pass_env: Vec<String>,
}

/// What a command is for. That decides which secrets it gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Setup,
    Worker,
    Check,
}

/// What is known of the machine on which a command runs.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    pub home: Option<PathBuf>,
    pub user_id: u32,
    pub variables: BTreeMap<String, String>,
}

/// What one command may do. It may read whatever is not hidden. A path that does not exist is passed over.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rights {
    pub writable: Vec<PathBuf>,
    /// Exceptions inside `writable`.
    pub read_only: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// Exceptions inside `hidden`.
    pub shown: Vec<PathBuf>,
    /// Files, each with the file that is read in its place. Only bubblewrap can do that.
    pub replaced: Vec<(PathBuf, PathBuf)>,
    /// The folder that stands in for `/tmp`, and the entries of the system's own that still show there.
    pub own_tmp: Option<PathBuf>,
    pub kept_in_tmp: Vec<PathBuf>,
    pub is_offline: bool,
}

impl Sandbox {
    /// What a flight with an agent gets, unless a person says otherwise.
    pub fn standard() -> Self {
        let words = |list: &str| Vec::from_iter(list.split_whitespace().map(String::from));
        Self {
            hidden: places::HIDDEN.iter().map(ToString::to_string).collect(),
            caches: crate::base::toolchain::downloads()
                .map(|(program, paths)| (program.into(), words(paths)))
                .collect(),
            guards_secrets: true,
            ..Self::default()
        }
    }

    pub fn check(&self) -> Result<()> {
        for (flag, paths) in [("write", &self.allow_write), ("read", &self.allow_read)] {
            for path in paths {
                require!(path.is_absolute() && path.to_str().is_some(), "{path:?} is not a whole path in UTF-8"; "change --allow-{flag}");
            }
        }
        for name in &self.pass_env {
            let is_name = name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
            // The text is not quoted: after a `=` there would be a secret.
            require!(is_name && !name.is_empty(), "--pass-env takes a variable's name alone"; "export the variable, and give its name");
        }
        Ok(())
    }

    /// The rights that every command has on `machine`.
    pub fn rights(&self, machine: &Machine) -> Rights {
        let caches = self.caches.values().flatten().flat_map(|path| machine.expand(path));
        Rights {
            writable: caches.chain(self.allow_write.iter().cloned()).collect(),
            hidden: self.hidden.iter().flat_map(|path| machine.expand(path)).collect(),
            shown: self.allow_read.clone(),
            ..Rights::default()
        }
    }

    /// What the sandbox lets through beyond the usual, in words.
    pub fn exceptions(&self) -> Vec<String> {
        let paths = |paths: &[PathBuf]| text::list(paths.iter().map(|path| path.display()));
        let lists = [
            ("may write", paths(&self.allow_write)),
            ("may read", paths(&self.allow_read)),
            ("get", text::list(&self.pass_env)),
        ];
        let lists = lists.into_iter().filter(|(_, list)| !list.is_empty());
        lists.map(|(verb, list)| format!("they {verb} {list}")).collect()
    }
}

impl Leeway {
    /// Fills the gaps from `defaults`.
    pub fn or(self, defaults: Self) -> Self {
        Self {
            is_confined: self.is_confined.or(defaults.is_confined),
            allow_write: [defaults.allow_write, self.allow_write].concat(),
            allow_read: [defaults.allow_read, self.allow_read].concat(),
            pass_env: [defaults.pass_env, self.pass_env].concat(),
        }
    }

    /// The sandbox that this makes of the `present` one.
    pub fn over(&self, present: Option<Sandbox>) -> Option<Sandbox> {
        fn add<T: Clone + PartialEq>(list: &mut Vec<T>, more: &[T]) {
            more.iter().for_each(|it| list.extend((!list.contains(it)).then(|| it.clone())));
        }
        let mut sandbox = match self.is_confined {
            Some(true) => match present {
                Some(whole) if whole.guards_secrets => whole,
                part => Sandbox {
                    allow_write: part.unwrap_or_default().allow_write,
                    ..Sandbox::standard()
                },
            },
            Some(false) => return None,
            None => present?,
        };
        add(&mut sandbox.allow_write, &self.allow_write);
        add(&mut sandbox.allow_read, &self.allow_read);
        add(&mut sandbox.pass_env, &self.pass_env);
        Some(sandbox)
    }
}

impl Rights {
    pub fn may_write(&self, path: &Path) -> bool {
        is_under(path, &self.writable) && !is_under(path, &self.read_only)
    }

    /// The hidden paths that no exception shows whole.
    pub fn still_hidden(&self) -> impl Iterator<Item = &PathBuf> {
        self.hidden.iter().filter(|it| !is_under(it, &self.shown) && !self.writable.contains(it))
    }

    /// What is to be shown inside a hidden folder.
    pub fn shown_in<'a>(&'a self, hidden: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        self.shown.iter().chain(&self.writable).filter(move |it| it.starts_with(hidden))
    }
}

fn is_under(path: &Path, places: &[PathBuf]) -> bool {
    places.iter().any(|place| path.starts_with(place))
}
