//! Hermes has no hooks that run a command, so it gets a plugin that does, and the tracker's skill.

mod config;

use std::path::{Path, PathBuf};

use super::setup::{Change, TRACKER_SKILL};
use crate::base::json::to_json;
use crate::system::input::Document;
use crate::{Error, Result};

const PLUGIN: &str = include_str!("plugin.py");
/// The line of the plugin that is filled in.
const COMMAND: &str = "COMMAND = ";

/// One profile's folder.
pub struct Hermes(pub PathBuf);

impl Hermes {
    pub fn plugin(&self) -> PathBuf {
        self.0.join("plugins/contrail/__init__.py")
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.yaml")
    }

    /// The words with which the installed plugin calls the tracker.
    pub fn command(&self) -> Result<Option<Vec<String>>> {
        let plugin = Document::read(&self.plugin())?.map(|it| it.text).unwrap_or_default();
        Ok(plugin.lines().find_map(|line| serde_json::from_str(line.strip_prefix(COMMAND)?).ok()))
    }

    pub fn is_enabled(&self) -> Result<bool> {
        let text = Document::read(&self.config())?.map(|it| it.text).unwrap_or_default();
        config::is_enabled(&text).map_err(|error| error.within(self.config().display()))
    }

    /// What would make `program` this profile's tracker; with none, what would take it out.
    pub fn changes(&self, program: Option<&Path>) -> Result<Vec<Change>> {
        // Making the folder would also move the default tracker into it.
        if program.is_some() && !self.0.is_dir() {
            return Err(Error::not_found(format!("Hermes has no folder at {}", self.0.display()))
                .hint("run Hermes once, or set HERMES_HOME"));
        }
        let plugin = |words: &[String]| {
            PLUGIN.replacen(&format!("{COMMAND}[]"), &format!("{COMMAND}{}", to_json(&words)), 1)
        };
        let words = program.map(|program| {
            let verb = (!program.ends_with("inflight")).then(|| "inflight".into());
            Vec::from_iter([program.display().to_string()].into_iter().chain(verb))
        });
        let (installed, manifest) =
            (plugin(&self.command()?.unwrap_or_default()), include_str!("plugin.yaml"));
        let mut changes = Vec::new();
        for (path, ours, text) in [
            (self.plugin(), installed.as_str(), words.as_deref().map(plugin)),
            (
                self.plugin().with_file_name("plugin.yaml"),
                manifest,
                program.map(|_| manifest.into()),
            ),
            (
                self.0.join("skills/contrail-tracker/SKILL.md"),
                TRACKER_SKILL,
                program.map(|_| TRACKER_SKILL.into()),
            ),
        ] {
            let found = Document::read(&path)?;
            let is_ours = found.as_ref().is_none_or(|found| found.text == ours);
            changes.push(Change::Text { path, found, text, is_ours });
        }
        let (path, found) = (self.config(), Document::read(&self.config())?);
        let text = config::set(found.as_ref().map_or("", |it| &it.text), program.is_some())
            .map_err(|error| error.within(path.display()))?;
        let text = (found.is_some() || !text.is_empty()).then_some(text);
        changes.push(Change::Text { path, found, text, is_ours: false });
        changes.retain(Change::changes_anything);
        Ok(changes)
    }
}
