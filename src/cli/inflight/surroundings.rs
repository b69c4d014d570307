//! What the environment says of where the tracker is, and of which session is asking.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::base::error::IoContext;
use crate::cli::context::variable;
use crate::system::process;
use crate::tracker::live::{OpenTracker, Paths};
use crate::tracker::session::SessionId;
use crate::{Error, Result};

pub fn paths(file: Option<&Path>) -> Result<Paths> {
    let mut paths = Paths { user_home: std::env::home_dir(), ..Paths::default() };
    let named = |name| variable(name).map(|path| paths.expanded(path.as_ref()));
    let in_home = |name| paths.user_home.as_ref().map(|home| home.join(name));
    let hermes = named("HERMES_HOME").or_else(|| in_home(".hermes").filter(|it| it.is_dir()));
    let folder = named("INFLIGHT_HOME").or(hermes.clone()).or_else(|| in_home(".agent-inflight"));
    let tracker = (file.map(|file| paths.expanded(file)).or_else(|| named("INFLIGHT_FILE")))
        .or(folder.map(|folder| folder.join("inflight.md")))
        .ok_or_else(|| {
            Error::input("there is no home folder to keep the tracker in").hint("set INFLIGHT_FILE")
        })?;
    paths.hermes = named("HERMES_ROOT").or(hermes);
    paths.tracker = std::path::absolute(&tracker).doing("resolve", &tracker)?;
    paths.programs = std::env::var_os("PATH").iter().flat_map(std::env::split_paths).collect();
    paths.programs.retain(|folder: &PathBuf| folder.is_absolute());
    Ok(paths)
}

#[derive(clap::Args)]
pub struct Session {
    /// The session that is asking [default: the one that `inflight me` prints]
    #[arg(long = "session", value_name = "SID")]
    named: Option<String>,
}

impl Session {
    /// The session, which from now on signs what `tracker` records.
    pub fn sign_in(&self, tracker: &mut OpenTracker<'_>) -> Result<Option<SessionId>> {
        let named =
            self.named.as_deref().filter(|id| !id.is_empty()).map(str::parse).transpose()?;
        let session = named.or_else(session);
        if let Some(session) = &session {
            tracker.actor.name = session.to_string();
        }
        Ok(session)
    }
}

/// The session that the environment names.
pub fn session() -> Option<SessionId> {
    let valid = |name| {
        let id = variable(name)?.trim().parse();
        id.inspect_err(|_| tracing::warn!("{name} is not a session id, and is ignored")).ok()
    };
    valid("INFLIGHT_SESSION_ID").or_else(|| {
        match (valid("HERMES_SESSION_ID"), valid("CLAUDE_CODE_SESSION_ID")) {
            (Some(hermes), Some(claude)) => Some(if is_claude_nearer() { claude } else { hermes }),
            (hermes, claude) => hermes.or(claude).or_else(|| valid("CODEX_THREAD_ID")),
        }
    })
}

pub fn no_session() -> Error {
    Error::not_found("no session is named")
        .hint("set INFLIGHT_SESSION_ID, or give --session where a command takes it")
}

/// Each harness passes its variables down to the other, so the nearer ancestor is the one asking.
fn is_claude_nearer() -> bool {
    const GENERATIONS: usize = 64;
    let Some(claude) = variable("CLAUDE_PID").and_then(|id| id.trim().parse::<u32>().ok()) else {
        return false;
    };
    let mut ancestor = std::os::unix::process::parent_id();
    for _ in 0..GENERATIONS {
        if ancestor == claude {
            return true;
        }
        let mut ps = Command::new("ps");
        ps.args(["-o", "ppid=", "-o", "args=", "-p", &ancestor.to_string()]);
        let listed = process::run(&mut ps, b"", process::LOOKUP_LIMIT);
        let listed =
            listed.map(|it| String::from_utf8_lossy(&it.stdout).into_owned()).unwrap_or_default();
        let mut words = listed.split_whitespace();
        match words.next().and_then(|parent| parent.parse().ok()) {
            Some(parent) if !is_hermes(&words.take(3).collect::<Vec<_>>()) => ancestor = parent,
            _ => break,
        }
    }
    false
}

/// A shell that only mentions Hermes in its command is not Hermes.
fn is_hermes(words: &[&str]) -> bool {
    let name =
        |word: &str| word.rsplit('/').next().unwrap_or(word).trim_start_matches('-').to_owned();
    let is_shell =
        |word: &&str| ["sh", "bash", "dash", "zsh", "fish", "ksh"].contains(&name(word).as_str());
    !words.first().is_some_and(is_shell)
        && words.iter().any(|word| name(word).starts_with("hermes"))
}
