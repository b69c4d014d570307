//! Plugins: programs that know of other harnesses' sessions. Only those on the allowlist run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Paths;
use super::config::Config;
use crate::base::json::to_json;
use crate::system::{files, process};
use crate::tracker::session::{SessionId, Sighting};
use crate::{Error, Result};

/// The plugin `NAME` is the program `inflight-backend-NAME`.
const PREFIX: &str = "inflight-backend-";
const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Serialize)]
pub struct Plugin {
    pub name: String,
    /// `None` if it is enabled but not installed.
    pub program: Option<PathBuf>,
    pub enabled: bool,
}

/// What a plugin is sent, with a list of ids, and what it replies, with a map from them.
#[derive(Serialize, Deserialize)]
struct Message<T> {
    sessions: T,
}

/// The plugins that are installed or enabled, by name.
pub fn list(paths: &Paths) -> Result<Vec<Plugin>> {
    let enabled = Config::load(paths)?.plugins;
    let programs =
        paths.programs.iter().flat_map(|folder| files::names_in(folder).unwrap_or_default());
    let installed = programs.filter_map(|program| program.strip_prefix(PREFIX).map(String::from));
    let names: BTreeSet<String> = installed.chain(enabled.clone()).collect();
    let plugin =
        |name| Plugin { program: program(paths, &name), enabled: enabled.contains(&name), name };
    Ok(names.into_iter().map(plugin).collect())
}

/// Puts a plugin on the allowlist or takes it off, and says whether that changed anything.
pub fn allow(paths: &Paths, name: &String, enabled: bool) -> Result<bool> {
    if enabled && program(paths, name).is_none() {
        return Err(Error::not_found(format!("the plugin {name:?} is not installed")).hint(
            format!(
                "put a program called {PREFIX}{name} on the PATH; Python modules are not loaded"
            ),
        ));
    }
    let _lock = files::lock_file(&paths.lock(), TIMEOUT)?;
    let mut config = Config::load(paths)?;
    if config.plugins.contains(name) == enabled {
        return Ok(false);
    }
    config.plugins.retain(|plugin| plugin != name);
    config.plugins.extend(enabled.then(|| name.clone()));
    config.save(paths).map(|()| true)
}

/// What a plugin knows of these sessions, or why it does not say.
pub(super) fn ask(
    paths: &Paths,
    name: &String,
    sessions: &BTreeSet<SessionId>,
) -> Result<BTreeMap<SessionId, Option<Sighting>>, String> {
    let mut command = Command::new(program(paths, name).ok_or("it is not installed")?);
    let output = process::run(&mut command, to_json(&Message { sessions }).as_bytes(), TIMEOUT);
    let output = output.map_err(|cause| cause.to_string())?;
    if !output.status.success() {
        return Err(format!("it ended with {}", output.status));
    }
    let reply =
        serde_json::from_slice(&output.stdout).map_err(|_| "its reply is not the JSON expected")?;
    let Message { sessions } = reply;
    Ok(sessions)
}

fn program(paths: &Paths, name: &String) -> Option<PathBuf> {
    let mut candidates = paths.programs.iter().map(|folder| folder.join(format!("{PREFIX}{name}")));
    candidates.find(|file| !name.contains('/') && file.is_file())
}
