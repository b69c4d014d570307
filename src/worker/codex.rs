//! The Codex CLI: its command line, and what its output means.

use std::ffi::OsString;
use std::path::Path;

use serde::Deserialize;

use super::{Reply, Session, Trouble, Worker};
use crate::base::json::to_json;

/// Its commands may write in its folder, and reach no network.
const DEFAULT_SANDBOX: &str = "workspace-write";

pub fn words(
    worker: &Worker,
    schema_file: &Path,
    resume: Option<(&Session, &Path)>,
) -> Vec<OsString> {
    let sandbox = worker.permission_mode.as_deref().unwrap_or(DEFAULT_SANDBOX);
    let effort =
        worker.effort.as_ref().map(|effort| format!("model_reasoning_effort={}", to_json(effort)));
    let mut words = vec!["codex", "exec", "--json", "--skip-git-repo-check", "-s", sandbox];
    words.extend(worker.model.iter().flat_map(|model| ["-m", model]));
    words.extend(effort.iter().flat_map(|effort| ["-c", effort]));
    let mut words: Vec<OsString> = words.into_iter().map(OsString::from).collect();
    words.extend(["--output-schema".into(), schema_file.into()]);
    if let Some((session, folder)) = resume {
        // Without -C it would go back to the folder that the session began in.
        words.extend(["-C".into(), folder.into(), "resume".into(), (&session.id).into()]);
    }
    words.into_iter().chain(["-".into()]).collect()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    r#type: String,
    thread_id: String,
    item: Item,
    usage: Tokens,
    error: Problem,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    r#type: String,
    text: String,
    command: String,
    status: String,
    exit_code: Option<i64>,
    aggregated_output: String,
    changes: Vec<Change>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    path: String,
}

impl Item {
    /// Codex marks a denial as it does any failure. A command that needed approval never ran, and
    /// one that met the sandbox has only the system's words to show for it.
    fn denials(&self) -> Vec<String> {
        const SANDBOX_SAYS: [&str; 2] = ["Read-only file system", "Operation not permitted"];
        let met_sandbox = SANDBOX_SAYS.iter().any(|words| self.aggregated_output.contains(words));
        match (self.r#type.as_str(), self.status.as_str()) {
            ("command_execution", "failed" | "declined")
                if self.exit_code.is_none() || met_sandbox =>
            {
                vec![format!("shell: {}", self.command)]
            }
            ("file_change", "failed" | "declined") => {
                self.changes.iter().map(|change| format!("edit: {}", change.path)).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// Cached and reasoning tokens are counted within these two.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input_tokens: u64,
    output_tokens: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Problem {
    message: String,
}

/// A line of type `error` is passed over, since Codex often recovers from one.
pub fn reply(lines: impl Iterator<Item = Vec<u8>>) -> Reply {
    let mut reply = Reply::default();
    for line in lines {
        if line.starts_with(b"Error: thread/resume") {
            reply.trouble = Some(Trouble::NoSession);
        }
        let Ok(Line { r#type, thread_id, item, usage, error }) = serde_json::from_slice(&line)
        else {
            continue;
        };
        match (r#type.as_str(), item.r#type.as_str()) {
            ("thread.started", _) => reply.session = Session::named(&thread_id),
            ("item.completed", "agent_message") => reply.report = Some(item.text),
            ("item.completed", _) => reply.denied_tools.extend(item.denials()),
            ("turn.completed", _) => {
                reply.usage.tokens = usage.input_tokens.saturating_add(usage.output_tokens);
                reply.session.iter_mut().for_each(|session| session.spent = reply.usage);
                if !reply.report.as_ref().is_some_and(|last| last.trim_start().starts_with('{')) {
                    reply.trouble =
                        Some(Trouble::no_report(&reply.report.take().unwrap_or_default()));
                }
            }
            ("turn.failed", _) => {
                (reply.report, reply.trouble) = (None, Some(trouble(error.message)))
            }
            _ => {}
        }
    }
    reply
}

/// Its errors carry no code, so the wording is all that there is to go by.
fn trouble(message: String) -> Trouble {
    let lower = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    if says(&["unauthorized", "not logged in", "sign in again", "log in again"]) {
        Trouble::Login(message)
    } else if says(&["usage limit", "rate limit", "too many requests", "quota", "at capacity"]) {
        Trouble::Quota { message, resets_at: None }
    } else {
        Trouble::Other(message)
    }
}
