//! Wires contrail into a harness: the tracker's hooks, the MCP server, and the skills.

use std::path::{Path, PathBuf};

use serde::Serialize;
use toml_edit::{Array, DocumentMut, Table, value};

use super::node::Node;
use super::settings::BOM;
use super::{Hook, Settings, rewrite};
use crate::base::text;
use crate::system::files;
use crate::system::input::Document;
use crate::{Error, Result};

const SERVER: &str = "contrail";
/// Codex gives a server only the variables that are named for it. Without the first five, a worker
/// would count as a person.
const PASSED_ON: [&str; 20] = [
    "CONTRAIL_FLIGHT",
    "CONTRAIL_EPISODE",
    "CONTRAIL_NODE",
    "CONTRAIL_ROLE",
    "CONTRAIL_ATTEMPT",
    "CONTRAIL_ACTOR",
    "CONTRAIL_HOME",
    "CONTRAIL_WORKSPACE",
    "CONTRAIL_AGENT_DIR",
    "CONTRAIL_NOTIFY_COMMAND",
    "CONTRAIL_NOTIFY_URL",
    "XDG_DATA_HOME",
    "INFLIGHT_FILE",
    "INFLIGHT_HOME",
    "INFLIGHT_SESSION_ID",
    "HERMES_HOME",
    "MIADI_API_URL",
    "MIADI_ENV_FILE",
    "MIADI_RUN_HOME",
    "MIADI_SRC",
];
pub(super) const TRACKER_SKILL: &str = include_str!("../../docs/skills/contrail-tracker/SKILL.md");
const SKILLS: [(&str, &str); 4] = [
    ("contrail-flights", include_str!("../../docs/skills/contrail-flights/SKILL.md")),
    ("contrail-episodes", include_str!("../../docs/skills/contrail-episodes/SKILL.md")),
    ("contrail-missions", include_str!("../../docs/skills/contrail-missions/SKILL.md")),
    ("contrail-tracker", TRACKER_SKILL),
];

/// Where one harness keeps what is set up.
pub struct Harness {
    pub hooks_file: PathBuf,
    pub hooks: Vec<Hook>,
    /// JSON, or TOML if it is named so.
    pub servers_file: PathBuf,
    pub skills: PathBuf,
}

/// A change to one file.
pub enum Change {
    Json(Settings),
    /// With no text, the file goes.
    Text {
        path: PathBuf,
        found: Option<Document>,
        text: Option<String>,
        is_ours: bool,
    },
}

#[derive(Serialize)]
struct Server<'a> {
    r#type: &'a str,
    command: &'a str,
    args: [&'a str; 1],
}

impl Harness {
    /// The program that is registered as the MCP server, if one is.
    pub fn server(&self) -> Result<Option<String>> {
        if !self.has_toml() {
            let settings = Settings::read(&self.servers_file)?;
            return Ok(settings
                .root
                .get("mcpServers")
                .and_then(|all| all.get(SERVER)?.get("command")?.text()));
        }
        let text = Document::read(&self.servers_file)?.map(|found| found.text).unwrap_or_default();
        let table = parse_toml(&self.servers_file, &text)?;
        Ok(table
            .get("mcp_servers")
            .and_then(|all| Some(all.get(SERVER)?.get("command")?.as_str()?.into())))
    }

    fn has_toml(&self) -> bool {
        self.servers_file.extension() == Some("toml".as_ref())
    }

    /// What would make `program` the harness's contrail; with none, what would take contrail out.
    pub fn changes(&self, program: Option<&str>) -> Result<Vec<Change>> {
        let mut hooks = Settings::read(&self.hooks_file)?;
        match program.map(|program| format!("{} inflight", text::shell_word(program))) {
            Some(tracker) => {
                self.hooks.iter().try_for_each(|hook| hooks.add_hook(hook, &tracker))?
            }
            None => hooks.remove_hooks(&self.hooks),
        }
        let server = if self.has_toml() {
            in_toml(&self.servers_file, program)
        } else {
            in_json(&self.servers_file, program)
        };
        let mut changes = vec![Change::Json(hooks), server?];
        for (name, skill) in SKILLS {
            let path = self.skills.join(name).join("SKILL.md");
            let found = Document::read(&path)?;
            let is_ours = found.as_ref().is_none_or(|found| found.text == skill);
            changes.push(Change::Text {
                text: program.map(|_| skill.into()),
                path,
                found,
                is_ours,
            });
        }
        changes.retain(Change::changes_anything);
        Ok(changes)
    }
}

fn in_json(path: &Path, program: Option<&str>) -> Result<Change> {
    let mut settings = Settings::read(path)?;
    if let Some(command) = program {
        let ours = Node::of(&Server { r#type: "stdio", command, args: ["mcp"] });
        let server = settings
            .root
            .get_or("mcpServers", Node::Object(Vec::new()))
            .and_then(|all| all.get_or(SERVER, ours));
        let slot = server
            .and_then(|server| server.get_or("command", Node::of(&command)))
            .ok_or_else(|| {
                Error::input(format!("{}: mcpServers.{SERVER} is not an object", path.display()))
                    .hint("correct it, or take it out")
            })?;
        *slot = Node::of(&command);
    } else if let Some(Node::Object(servers)) = settings.root.get_mut("mcpServers")
        && let Some(at) = servers.iter().position(|(name, _)| name == SERVER)
    {
        servers.remove(at);
        if servers.is_empty()
            && let Node::Object(members) = &mut settings.root
        {
            members.retain(|(key, _)| key != "mcpServers");
        }
    }
    Ok(Change::Json(settings))
}

/// Only our own table changes, so the rest of the file keeps its comments and layout.
fn in_toml(path: &Path, program: Option<&str>) -> Result<Change> {
    let found = Document::read(path)?;
    let before = found.as_ref().map_or("", |found| &found.text);
    let mut document = parse_toml(path, before)?;
    let misshapen = || {
        Error::input(format!("{}: mcp_servers.{SERVER} is not a table", path.display()))
            .hint("take it out")
    };
    if let Some(program) = program {
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let servers = document.entry("mcp_servers").or_insert(implicit.into()).as_table_like_mut();
        let server = servers
            .and_then(|all| all.entry(SERVER).or_insert(toml_edit::table()).as_table_like_mut());
        let server = server.ok_or_else(misshapen)?;
        if server.get("command").and_then(|it| it.as_str()) != Some(program) {
            server.insert("command", value(program));
        }
        server.entry("args").or_insert(value(Array::from_iter(["mcp"])));
        server.entry("env_vars").or_insert(value(Array::from_iter(PASSED_ON)));
        // A call may run a leg's checks, for which Codex's own limit of a minute is too short.
        server.entry("tool_timeout_sec").or_insert(value(86_400));
    } else if let Some(servers) =
        document.get_mut("mcp_servers").and_then(|it| it.as_table_like_mut())
    {
        servers.remove(SERVER);
    }
    let text = text::unix_lines(&document.to_string());
    let text = if before.contains("\r\n") { text.replace('\n', "\r\n") } else { text };
    let text = (found.is_some() || !text.is_empty()).then_some(text);
    Ok(Change::Text { path: path.into(), found, text, is_ours: false })
}

fn parse_toml(path: &Path, text: &str) -> Result<DocumentMut> {
    text.parse().map_err(|cause: toml_edit::TomlError| {
        Error::input(format!("{} is not valid TOML: {}", path.display(), cause.message()))
            .hint("correct it")
    })
}

impl Change {
    pub(super) fn changes_anything(&self) -> bool {
        match self {
            Self::Json(settings) => settings.is_changed(),
            Self::Text { found, text, .. } => {
                found.as_ref().map(|found| &found.text) != text.as_ref()
            }
        }
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Json(settings) => &settings.path,
            Self::Text { path, .. } => path,
        }
    }

    pub fn diff(&self) -> String {
        match self {
            Self::Json(settings) => settings.diff(),
            Self::Text { path, found, text, .. } => {
                let [before, after] = [found.as_ref().map(|it| &it.text), text.as_ref()]
                    .map(|it| it.map_or("", |it| it));
                rewrite::diff(path, before, after)
            }
        }
    }

    /// Makes the change, and gives the copy of whatever of the person's own it wrote over.
    pub fn apply(&self) -> Result<Option<PathBuf>> {
        const BACKUP: &str = "contrail-bak";
        let (path, found, text, is_ours) = match self {
            Self::Json(settings) => return settings.save(BACKUP),
            Self::Text { path, found, text, is_ours } => (path, found, text, is_ours),
        };
        let (folder, found) =
            (path.parent().unwrap_or(path), found.as_ref().map(|it| it.bytes.as_slice()));
        let backup =
            found.filter(|_| !is_ours).map(|_| files::copy_aside(path, BACKUP)).transpose()?;
        let Some(text) = text else {
            files::remove_if_present(path)?;
            let _ = std::fs::remove_dir(folder);
            return Ok(backup);
        };
        let mark =
            if found.is_some_and(|bytes| bytes.starts_with(BOM.as_bytes())) { BOM } else { "" };
        rewrite::file(path, found, &[mark, text].concat()).map(|()| backup)
    }
}
