//! Claude Code: its command line, and what its output means.

use std::collections::BTreeMap;
use std::ffi::OsString;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Reply, Trouble, Usage, Usd, Worker};
use crate::Timestamp;

/// It may edit files in its folder. Whatever else would need a person's word is denied.
const DEFAULT_PERMISSION_MODE: &str = "acceptEdits";

pub fn words(worker: &Worker, schema: &str) -> Vec<OsString> {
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
    words.into_iter().map(OsString::from).collect()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    r#type: String,
    subtype: String,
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
    let (mut result, mut resets_at) = (None, None);
    for line in lines.filter_map(|line| serde_json::from_slice::<Line>(&line).ok()) {
        match line.r#type.as_str() {
            "result" => result = Some(line),
            "rate_limit_event" => {
                resets_at = line
                    .rate_limit_info
                    .resets_at
                    .filter(|_| line.rate_limit_info.status == "rejected")
            }
            _ => {}
        }
    }
    let Some(result) = result else { return Reply::default() };
    let counted = if result.model_usage.is_empty() {
        vec![&result.usage]
    } else {
        result.model_usage.values().collect()
    };
    let counts = counted.iter().flat_map(|it| {
        [
            it.input_tokens,
            it.output_tokens,
            it.cache_read_input_tokens,
            it.cache_creation_input_tokens,
        ]
    });
    let denied = |denial: &Denial| match ["command", "file_path", "url"]
        .iter()
        .find_map(|key| denial.tool_input[key].as_str())
    {
        Some(detail) => format!("{}: {detail}", denial.tool_name),
        None => denial.tool_name.clone(),
    };
    Reply {
        report: result.structured_output.as_ref().map(|report| report.get().to_owned()),
        usage: Usage {
            tokens: counts.fold(0, u64::saturating_add),
            microusd: Usd::from_dollars(result.total_cost_usd),
        },
        denied_tools: result.permission_denials.iter().map(denied).collect(),
        trouble: trouble(&result, resets_at.map(|secs| Timestamp::EPOCH.plus_secs(secs))),
    }
}

/// A failure of the API comes as a "success" with `is_error` set, and is known by its wording.
fn trouble(result: &Line, resets_at: Option<Timestamp>) -> Option<Trouble> {
    if !result.is_error && !result.subtype.starts_with("error") {
        return None;
    }
    let message = result
        .result
        .clone()
        .unwrap_or_else(|| format!("{} {}", result.subtype, result.errors.join("; ")));
    let starts = |openings: &[&str]| openings.iter().any(|opening| message.starts_with(opening));
    Some(match result.api_error_status {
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
