//! `config.json`, which other programs may share, so a write keeps the keys that are not ours.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Paths;
use crate::Result;
use crate::base::json::to_pretty_json;
use crate::system::files::{self, Access};
use crate::system::input;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Config {
    /// The plugins that may run.
    pub plugins: Vec<String>,
    pub audit: AuditConfig,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(default)]
pub struct AuditConfig {
    pub roots: Vec<Root>,
    /// Globs.
    pub ignore_branches: Vec<String>,
    pub ignore_repos: Vec<String>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// A folder under which an audit looks for repositories.
#[derive(Serialize, Deserialize)]
pub struct Root {
    pub path: PathBuf,
    #[serde(default = "Root::usual_depth")]
    pub depth: usize,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Root {
    fn usual_depth() -> usize {
        3
    }
}

impl Default for AuditConfig {
    fn default() -> Self {
        let roots =
            vec![Root { path: "~/code".into(), depth: Root::usual_depth(), rest: Map::new() }];
        Self { roots, ignore_branches: Vec::new(), ignore_repos: Vec::new(), rest: Map::new() }
    }
}

impl Config {
    pub fn load(paths: &Paths) -> Result<Self> {
        Ok(input::read_typed(&paths.config())?.unwrap_or_default())
    }

    pub fn save(&self, paths: &Paths) -> Result<()> {
        files::create_dir(&paths.state(), Access::Private)?;
        files::replace(&paths.config(), to_pretty_json(self).as_bytes(), Access::Private)
    }
}
