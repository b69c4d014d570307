//! Enforces a command's [`Rights`]. Each back end only translates them.

mod bubblewrap;
#[cfg(target_os = "linux")]
mod landlock;
pub mod logins;
mod seatbelt;
mod self_test;
pub mod warden;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::base::sandbox::{Machine, Rights};

/// Ordinary programs write to these, and none holds anybody's files.
const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Backend {
    Bubblewrap,
    Landlock,
    Seatbelt,
}

/// A back end, and what it is to enforce.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confinement {
    pub backend: Backend,
    pub rights: Rights,
}

impl Backend {
    /// What the back end cannot do, and how to get that.
    pub fn lacks(self) -> Option<&'static str> {
        match self {
            Self::Bubblewrap => None,
            Self::Landlock => Some(
                "it cannot hide sockets or give a check a network of its own, and Codex has only its own sandbox; \
                 install bubblewrap, and let it make user namespaces",
            ),
            Self::Seatbelt => Some(
                "it has never been tried, checks share the machine's loopback, and Codex has only its own sandbox",
            ),
        }
    }

    /// Whether an agent's own sandbox works inside it.
    pub fn nests(self) -> bool {
        self == Self::Bubblewrap
    }

    pub fn has_private_network(self) -> bool {
        self == Self::Bubblewrap
    }

    /// The back end that costs least, for commands that need no network or processes of their own.
    pub fn lightest(self) -> Self {
        #[cfg(target_os = "linux")]
        if landlock::is_there() {
            return Self::Landlock;
        }
        self
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "Landlock",
            Self::Seatbelt => "Seatbelt",
        })
    }
}

impl Confinement {
    /// A command that runs `program`. It is confined only if [`start`](Self::start) starts it.
    pub fn command(&self, program: impl Into<OsString>) -> Command {
        let mut words = match self.backend {
            Backend::Bubblewrap => bubblewrap::words(&real(&self.rights, true)),
            Backend::Seatbelt => seatbelt::words(&real(&self.rights, false)),
            Backend::Landlock => Vec::new(),
        };
        words.push(program.into());
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        command
    }

    pub fn start(&self, command: &mut Command) -> io::Result<Child> {
        match self.backend {
            #[cfg(target_os = "linux")]
            Backend::Landlock => landlock::start(Some(&real(&self.rights, true)), command),
            #[cfg(target_os = "linux")]
            Backend::Bubblewrap => landlock::start(None, command),
            #[cfg(not(target_os = "linux"))]
            Backend::Landlock | Backend::Bubblewrap => Err(io::Error::other("it needs Linux")),
            Backend::Seatbelt => command.spawn(),
        }
    }
}

/// This machine, as this process sees it.
pub fn this_machine() -> Machine {
    let text = |(name, value): (OsString, OsString)| {
        Some((name.into_string().ok()?, value.to_string_lossy().into_owned()))
    };
    Machine {
        home: std::env::home_dir(),
        user_id: rustix::process::getuid().as_raw(),
        variables: std::env::vars_os().filter_map(text).collect(),
    }
}

/// `rights`, with every link resolved, as the kernel sees paths.
fn real(rights: &Rights, must_exist: bool) -> Rights {
    let resolved = |paths: &[PathBuf]| {
        let resolve = |path: &PathBuf| match must_exist {
            true => path.canonicalize().ok(),
            false => super::files::resolve(path).ok(),
        };
        let mut paths = Vec::from_iter(paths.iter().filter_map(resolve));
        paths.sort();
        paths.dedup();
        paths
    };
    Rights {
        writable: resolved(&rights.writable),
        read_only: resolved(&rights.read_only),
        // `KUBECONFIG=/dev/null` is common.
        hidden: resolved(&rights.hidden).into_iter().filter(|it| !it.starts_with("/dev")).collect(),
        shown: resolved(&rights.shown),
        replaced: Vec::from_iter(
            rights
                .replaced
                .iter()
                .filter_map(|(file, stand_in)| Some((file.canonicalize().ok()?, stand_in.clone()))),
        ),
        ..rights.clone()
    }
}
