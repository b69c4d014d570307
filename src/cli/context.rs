//! What a command takes from its surroundings. The library itself reads no environment.

use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;

use super::Ui;
use super::config::Config;
use crate::action::Surroundings;
use crate::base::error::IoContext;
use crate::flight::Flight;
use crate::flight::live::{Flights, Handle};
use crate::journal::Machine;
use crate::{Actor, Error, ErrorKind, Journal, Result, StreamId, git};

pub struct Context<'a> {
    pub ui: &'a Ui,
    pub journal: Journal,
}

impl<'a> Context<'a> {
    pub fn from_environment(ui: &'a Ui) -> Result<Self> {
        let mut journal = Journal::new(home()?, actor());
        if let Some(wait) = seconds("CONTRAIL_LOCK_WAIT_SECS")? {
            journal = journal.lock_wait(wait);
        }
        Ok(Self { ui, journal })
    }

    /// The stream that the user means by `name`.
    pub fn stream(&self, name: &str) -> Result<StreamId> {
        let stream: StreamId = name.parse()?;
        if stream.kind() == Flight::KIND {
            return Ok(self.flight(name)?.flight().stream.clone());
        }
        Ok(stream)
    }

    /// The flights of the workspace: the current repository's root, else the current folder.
    pub fn flights(&self) -> Result<Flights<'_>> {
        let here = std::env::current_dir().doing("find", Path::new("the current folder"))?;
        Ok(Flights {
            journal: &self.journal,
            workspace: git::root_of(&here).unwrap_or(&here).into(),
        })
    }

    /// The flight that the user means by `name`. A worker in a leg's folder means its own flight's.
    pub fn flight(&self, name: &str) -> Result<Handle<'_>> {
        match (self.flights()?.open(name), variable("CONTRAIL_WORKSPACE")) {
            (Err(error), Some(workspace)) if error.kind() == ErrorKind::NotFound => {
                Flights { journal: &self.journal, workspace: workspace.into() }.open(name)
            }
            (found, _) => found,
        }
    }
}

pub fn surroundings() -> Surroundings {
    Surroundings {
        endpoints: |journal, workspace| Ok(Config::load(journal, workspace)?.notify),
        services: super::mission::services,
        paths: super::inflight::paths(None).unwrap_or_default(),
    }
}

/// A variable's value. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// A variable that holds a length of time, of up to a day.
pub fn seconds(name: &str) -> Result<Option<Duration>> {
    let read = |secs: String| {
        let parsed = secs.trim().parse().ok().filter(|secs| (0.0..=86_400.0).contains(secs));
        parsed.map(Duration::from_secs_f64).ok_or_else(|| {
            Error::input(format!("{name} is {secs:?}")).hint("set it to a number of seconds")
        })
    };
    variable(name).map(read).transpose()
}

/// Reads a name.
pub fn not_blank(name: &str) -> Result<String, &'static str> {
    Some(name.trim().to_owned()).filter(|name| !name.is_empty()).ok_or("it is blank")
}

fn home() -> Result<PathBuf> {
    let home = match std::env::var_os("CONTRAIL_HOME").filter(|home| !home.is_empty()) {
        Some(home) => PathBuf::from(home),
        None => {
            let homeless = |_| {
                Error::failed("there is no home folder to keep the journal in")
                    .hint("set CONTRAIL_HOME")
            };
            let usual = etcetera::base_strategy::Xdg::new().map_err(homeless)?;
            let native = etcetera::base_strategy::choose_native_strategy().map_err(homeless)?;
            default_home(&usual.data_dir(), &native.data_dir())
        }
    };
    std::path::absolute(&home).doing("resolve", &home)
}

/// On macOS the native folder has a space in its name, which breaks make and node-gyp in a leg's
/// folder. It is used only for a journal that is there already.
fn default_home(usual: &std::path::Path, native: &std::path::Path) -> PathBuf {
    let earlier = native.join("contrail");
    if usual != native && earlier.is_dir() { earlier } else { usual.join("contrail") }
}

fn actor() -> Actor {
    let name = ["CONTRAIL_ACTOR", "USER", "LOGNAME"].into_iter().find_map(variable);
    match variable("CONTRAIL_FLIGHT").or_else(|| variable("CONTRAIL_EPISODE")) {
        Some(_) => {
            let post = ["CONTRAIL_ROLE", "CONTRAIL_NODE"].into_iter().find_map(variable);
            Actor::worker(post.or(name).unwrap_or_else(|| "worker".into()))
        }
        None => Actor::person(name.unwrap_or_else(|| "user".into())),
    }
}

// The flags below are shared by many commands. They have no doc comments of their own, because
// clap would show those as the help of each command that flattens them.

#[derive(Default, clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long, display_order = 800)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct Force {
    /// Record text even if it looks like a credential
    #[arg(long, display_order = 810)]
    force: bool,
}

impl Force {
    pub fn apply(&self, cx: &mut Context<'_>) {
        cx.journal.force = self.force;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_journal_that_is_in_the_native_folder_stays_there() {
        let root = tempfile::tempdir().unwrap();
        let [usual, native] = ["share", "Application Support"].map(|it| root.path().join(it));
        assert_eq!(super::default_home(&usual, &native), usual.join("contrail"));
        std::fs::create_dir_all(native.join("contrail")).unwrap();
        assert_eq!(super::default_home(&usual, &native), native.join("contrail"));
    }
}
