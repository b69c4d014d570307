//! Gives a leg's folder the trust that the person has given their checkout.
//!
//! An agent heeds a project's settings only in a folder that it has been told to trust, and a leg's
//! folder is new to it. Settings that are not the checkout's own get no trust, since a worker may have written them.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::confine::homes;
use crate::base::limits;
use crate::system::confine::this_machine;
use crate::system::input;

/// A folder that an agent is to work in, and the person's own that it is a copy of.
#[derive(Clone, Copy)]
pub(super) struct Copy<'a> {
    pub folder: &'a Path,
    pub original: &'a Path,
}

impl Copy<'_> {
    /// The rules by which the project lets Claude Code use tools.
    pub fn claude_rules(self) -> Vec<String> {
        const SETTINGS: &str = ".claude/settings.json";
        let machine = this_machine();
        let folder = machine.paths_in("CLAUDE_CONFIG_DIR").next().or(machine.home.clone());
        let projects = &json_in(folder.map(|it| it.join(".claude.json")))["projects"];
        let is_trusted = self.originals().any(|it| projects[it]["hasTrustDialogAccepted"] == true);
        let settings =
            json_in((is_trusted && self.has_same(SETTINGS)).then(|| self.original.join(SETTINGS)));
        let rules = settings["permissions"]["allow"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        rules.filter(|rule| !rule.starts_with('-')).map(String::from).collect()
    }

    pub fn codex_trusts(self) -> bool {
        let file = homes::CODEX.real(&this_machine()).map(|it| it.join("config.toml"));
        let settings: Value =
            toml::from_str(&text_in(file).unwrap_or_default()).unwrap_or_default();
        let nearest =
            self.originals().find_map(|it| settings["projects"][it]["trust_level"].as_str());
        nearest == Some("trusted")
            && [".codex/config.toml", ".codex/hooks.json"].iter().all(|it| self.has_same(it))
    }

    pub fn gemini_trusts(self) -> bool {
        let file = homes::GEMINI.real(&this_machine()).map(|it| it.join("trustedFolders.json"));
        let rules = json_in(file);
        let reach = |(path, level): (&String, &Value)| {
            let folder =
                if level == "TRUST_PARENT" { Path::new(path).parent()? } else { path.as_ref() };
            self.original.starts_with(folder).then(|| (path.len(), level != "DO_NOT_TRUST"))
        };
        let nearest = rules.as_object().into_iter().flatten().filter_map(reach).max();
        nearest.is_some_and(|(_, is_trusted)| is_trusted) && self.has_same(".gemini/settings.json")
    }

    fn originals(&self) -> impl Iterator<Item = &str> {
        self.original.ancestors().filter_map(Path::to_str)
    }

    /// A file that the copy lacks can do no harm.
    fn has_same(self, file: &str) -> bool {
        let [ours, theirs] = [self.folder, self.original].map(|it| it.join(file));
        ours.symlink_metadata().is_err()
            || text_in(Some(ours)).is_some_and(|text| Some(text) == text_in(Some(theirs)))
    }
}

fn text_in(file: Option<PathBuf>) -> Option<String> {
    input::read_text(&file.filter(|it| it.is_file())?, limits::GRAPH_BYTES).ok()
}

fn json_in(file: Option<PathBuf>) -> Value {
    serde_json::from_str(&text_in(file).unwrap_or_default()).unwrap_or_default()
}
