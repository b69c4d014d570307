//! Claude Code's hooks, and whether an organisation's managed settings allow them.

use std::path::Path;

use serde_json::Value;

use super::Hook;
use crate::system::{files, input};
use crate::tracker::live::hook::Occasion;
use crate::{Error, Result};

pub const MANAGED_FOLDER: &str = match cfg!(target_os = "macos") {
    true => "/Library/Application Support/ClaudeCode",
    false => "/etc/claude-code",
};

/// How Claude Code is to call each hook. It waits only for those that may have something to say.
pub fn hooks() -> [Hook; 5] {
    const TOOLS: Option<&str> = Some("^(Edit|Write|NotebookEdit|Bash)$");
    let [start, before, after, moved, end, _] = Occasion::ALL.map(|(_, name, event)| Hook {
        event: event.unwrap_or_default(),
        matcher: None,
        arguments: format!("hook {name} --harness claude-code"),
        timeout_secs: None,
        is_async: false,
    });
    [
        Hook {
            matcher: Some("startup|resume|clear|compact|fork"),
            timeout_secs: Some(10),
            ..start
        },
        Hook { matcher: TOOLS, timeout_secs: Some(5), ..before },
        Hook { matcher: TOOLS, is_async: true, ..after },
        Hook { is_async: true, ..moved },
        end,
    ]
}

/// Fails if the managed settings in `folder` would keep a user's own hooks from running.
pub fn check_hooks_allowed(folder: &Path) -> Result<()> {
    let drop_ins = folder.join("managed-settings.d");
    let names = files::names_in(&drop_ins)?.into_iter().filter(|name| name.ends_with(".json"));
    for file in names.map(|name| drop_ins.join(name)).chain([folder.join("managed-settings.json")])
    {
        let read = input::read_typed(&file).inspect_err(|error| tracing::warn!("{error}"));
        let settings: Value = read.ok().flatten().unwrap_or_default();
        let forbids = |key: &&str| match &settings[*key] {
            Value::Array(kinds) => kinds.iter().any(|kind| kind == "hooks"),
            value => value == true,
        };
        let keys = ["allowManagedHooksOnly", "disableAllHooks", "strictPluginOnlyCustomization"];
        if let Some(key) = keys.into_iter().find(forbids) {
            return Err(Error::conflict(format!(
                "{} sets {key}, so the hooks would not run",
                file.display()
            ))
            .hint("ask whoever manages this machine to allow them"));
        }
    }
    Ok(())
}
