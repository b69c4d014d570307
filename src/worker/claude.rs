//! Claude Code: its command line, and what its output means.

use std::collections::BTreeMap;
use std::ffi::OsString;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Reply, Session, Trouble, Usage, Usd, Worker};
use crate::Timestamp;

/// It may edit files in its folder. Whatever else would need a person's word is denied.
const DEFAULT_PERMISSION_MODE: &str = "acceptEdits";

pub fn words(worker: &Worker, schema: &str, session: Option<&Session>) -> Vec<OsString> {
    // Streamed output is what shows the watchdog that a long turn is alive.
    let mut words = vec![
        "claude",
        "-p",
        "--output-format",
        "stream-json",
        "--verbose",
        "--json-schema",
        schema,
    ];
    let mode = worker.permission_mode.as_deref().unwrap_or(DEFAULT_PERMISSION_MODE);
    words.extend(["--permission-mode", mode, "--permission-prompts", "none"]);
    words.extend(worker.model.iter().flat_map(|model| ["--model", model]));
    words.extend(worker.effort.iter().flat_map(|effort| ["--effort", effort]));
    words.extend(worker.allow_tools.iter().flat_map(|tool| ["--allowedTools", tool]));
    words.extend(session.iter().flat_map(|session| ["--resume", &session.id]));
    words.into_iter().map(OsString::from).collect()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    r#type: String,
    subtype: String,
    session_id: String,
    is_error: bool,
    result: Option<String>,
    errors: Vec<String>,
    api_error_status: Option<u16>,
    structured_output: Option<Box<RawValue>>,
    total_cost_usd: f64,
    /// `usage` covers the main loop alone; this covers subagents too.
    #[serde(rename = "modelUsage")]
    model_usage: BTreeMap<String, Tokens>,
    usage: Tokens,
    permission_denials: Vec<Denial>,
    rate_limit_info: RateLimit,
    message: Message,
}

/// One reply of the model. It is printed again, under the same id, for each of its parts.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    id: String,
    usage: Tokens,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    #[serde(alias = "inputTokens")]
    input_tokens: u64,
    #[serde(alias = "outputTokens")]
    output_tokens: u64,
    #[serde(alias = "cacheReadInputTokens")]
    cache_read_input_tokens: u64,
    #[serde(alias = "cacheCreationInputTokens")]
    cache_creation_input_tokens: u64,
}

impl Tokens {
    fn total(&self) -> u64 {
        let cached = [self.cache_read_input_tokens, self.cache_creation_input_tokens];
        sum([self.input_tokens, self.output_tokens].into_iter().chain(cached))
    }
}

fn sum(counts: impl Iterator<Item = u64>) -> u64 {
    counts.fold(0, u64::saturating_add)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Denial {
    tool_name: String,
    tool_input: serde_json::Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RateLimit {
    status: String,
    resets_at: Option<u64>,
}

pub fn reply(lines: impl Iterator<Item = Vec<u8>>) -> Reply {
    let (mut result, mut resets_at, mut messages) = (None, None, BTreeMap::new());
    let mut session = None;
    for line in lines.filter_map(|line| serde_json::from_slice::<Line>(&line).ok()) {
        session = session.or_else(|| Session::named(&line.session_id));
        match line.r#type.as_str() {
            "result" => result = Some(line),
            "assistant" => _ = messages.insert(line.message.id, line.message.usage.total()),
            "rate_limit_event" => {
                resets_at = line
                    .rate_limit_info
                    .resets_at
                    .filter(|_| line.rate_limit_info.status == "rejected")
            }
            _ => {}
        }
    }
    let Some(result) = result else {
        // It was cut short, and its bill with it. What it had used by then is still spent.
        let usage = Usage { tokens: sum(messages.into_values()), ..Usage::default() };
        return Reply { usage, session, ..Reply::default() };
    };
    let tokens = sum(result.model_usage.values().map(Tokens::total)).max(result.usage.total());
    let denied = |denial: &Denial| match ["command", "file_path", "url"]
        .iter()
        .find_map(|key| denial.tool_input[key].as_str())
    {
        Some(detail) => format!("{}: {detail}", denial.tool_name),
        None => denial.tool_name.clone(),
    };
    let usage = Usage { tokens, microusd: Usd::from_dollars(result.total_cost_usd) };
    Reply {
        session: session.map(|session| Session { spent: usage, ..session }),
        report: result.structured_output.as_ref().map(|report| report.get().to_owned()),
        usage,
        denied_tools: result.permission_denials.iter().map(denied).collect(),
        trouble: trouble(&result, resets_at.map(|secs| Timestamp::EPOCH.plus_secs(secs))),
    }
}

/// A failure of the API comes as a "success" with `is_error` set, and is known by its wording.
fn trouble(result: &Line, resets_at: Option<Timestamp>) -> Option<Trouble> {
    if !result.is_error && !result.subtype.starts_with("error") {
        let last_words = result.result.as_deref().unwrap_or_default();
        return result.structured_output.is_none().then(|| Trouble::no_report(last_words));
    }
    let message = result
        .result
        .clone()
        .unwrap_or_else(|| format!("{} {}", result.subtype, result.errors.join("; ")));
    let starts = |openings: &[&str]| openings.iter().any(|opening| message.starts_with(opening));
    Some(match result.api_error_status {
        _ if message.contains("No conversation found") => Trouble::NoSession,
        Some(401) => Trouble::Login(message),
        _ if starts(&["Not logged in", "Invalid API key", "Credit balance"]) => {
            Trouble::Login(message)
        }
        Some(429 | 529) => Trouble::Quota { message, resets_at },
        _ if starts(&["You've hit your"]) || resets_at.is_some() => {
            Trouble::Quota { message, resets_at }
        }
        _ => Trouble::Other(message),
    })
}
