//! Claude Code: its command line, and what its output means.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::agent::{Agent, Reader};
use super::confine::homes::{CLAUDE, Home};
use super::installed::ask;
use super::story::{Call, Narrator, Outcome, StoryStep, changed_lines, text_of};
use super::{
    Assignment, Ending, Launch, Reply, Session, Trouble, Unknown, Usage, Usd, Week, Worker, rules,
};
use crate::base::sandbox::Machine;
use crate::system::confine::{Backend, this_machine};
use crate::{Error, Result, Timestamp};

/// Claude Code may edit files in its folder. Whatever else would need a person's word is denied.
const DEFAULT_PERMISSION_MODE: &str = "acceptEdits";
/// Before this version, a resumed session's totals start again, and its spending would be undercounted.
const OLDEST_VERSION: [u32; 3] = [2, 1, 277];

pub(super) struct Claude<'a>(pub &'a Worker);

impl Agent for Claude<'_> {
    fn program(&self) -> Option<(String, &'static str)> {
        let hint = "install it with `npm install -g @anthropic-ai/claude-code`, and log in";
        Some(("claude".into(), hint))
    }

    fn check_ready(&self, folder: &Path) -> Result<()> {
        let said = ask("claude", &["--version"], folder)?.stdout;
        let said = String::from_utf8_lossy(&said);
        let version = said.split_whitespace().next().unwrap_or_default();
        let numbers: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
        // A wrapper may say something else, which is no reason to refuse it.
        if numbers.len() == 3 && numbers[..] < OLDEST_VERSION[..] {
            let oldest = OLDEST_VERSION.map(|number| number.to_string()).join(".");
            let problem = format!("Claude Code {version} is too old: contrail needs {oldest}");
            return Err(Error::input(problem).hint("run `claude update`"));
        }
        if ask("claude", &["auth", "status"], folder)?.status.code() == Some(1) {
            return Err(Error::input("Claude Code is not logged in")
                .hint("run `claude auth login`, or set ANTHROPIC_API_KEY"));
        }
        Ok(())
    }

    fn homes(&self, _machine: &Machine) -> Vec<&'static Home> {
        vec![&CLAUDE]
    }

    fn keys(&self, machine: &Machine) -> Vec<String> {
        let cloud = machine.variables.contains_key("CLAUDE_CODE_USE_BEDROCK").then_some(&"AWS_");
        CLAUDE.keys.iter().chain(cloud).map(ToString::to_string).collect()
    }

    /// Claude Code's own sandbox is optional, and on Linux needs the bubblewrap that contrail would have used.
    fn has_own_sandbox(&self, backend: Backend) -> bool {
        let settings = CLAUDE
            .real(&this_machine())
            .and_then(|it| std::fs::read(it.join("settings.json")).ok());
        let settings: Value =
            serde_json::from_slice(&settings.unwrap_or_default()).unwrap_or_default();
        backend == Backend::Seatbelt && settings["sandbox"]["enabled"] == true
    }

    fn always_gives_cost(&self) -> bool {
        true
    }

    fn limits_its_cost(&self) -> bool {
        true
    }

    fn how_to_allow(&self, denied: &[String]) -> String {
        rules::flags(denied, |tool, detail| match (tool, detail.split('/').nth(2)) {
            ("Bash", _) if !detail.is_empty() => rules::for_command(tool, detail),
            ("WebFetch", Some(host)) => vec![format!("WebFetch(domain:{host})")],
            // In its rules, two slashes begin an absolute path, and `Edit` stands for every writer.
            ("Read", _) if detail.starts_with('/') => vec![format!("Read(/{detail})")],
            ("Edit" | "Write", _) if detail.starts_with('/') => vec![format!("Edit(/{detail})")],
            _ => vec![tool.into()],
        })
    }

    fn launch(&self, assignment: &Assignment<'_>, folder: &Path) -> Result<Launch> {
        let Self(worker) = self;
        // Streamed output is what shows the watchdog that a long turn is alive.
        let mut words = vec!["claude", "-p", "--output-format", "stream-json", "--verbose"];
        words.extend(["--json-schema", assignment.schema]);
        let mode = worker.permission_mode.as_deref().unwrap_or(DEFAULT_PERMISSION_MODE);
        words.extend(["--permission-mode", mode, "--permission-prompts", "none"]);
        words.extend(worker.model.iter().flat_map(|model| ["--model", model]));
        words.extend(worker.effort.iter().flat_map(|effort| ["--effort", effort]));
        let projects_own = assignment.copy(folder).claude_rules();
        words.extend(
            worker
                .allow_tools
                .iter()
                .chain(&projects_own)
                .flat_map(|tool| ["--allowedTools", tool]),
        );
        words.extend(assignment.session.iter().flat_map(|session| ["--resume", &session.id]));
        // Claude Code refuses a budget of nothing.
        let most = assignment.max_usd.map(|most| most.max(Usd(1)).dollars().to_string());
        words.extend(most.iter().flat_map(|most| ["--max-budget-usd", most]));
        Ok(assignment.prompting(words.into_iter().map(OsString::from).collect(), folder))
    }

    fn reader(&self, _report_file: &Path) -> Box<dyn Reader> {
        Box::<Output>::default()
    }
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
    /// On a message that stands in for the model's: why there was none.
    error: Option<String>,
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
    tool_input: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RateLimit {
    status: String,
    resets_at: Option<u64>,
    /// Paid usage has taken over, so a window that is used up stops nothing.
    is_using_overage: bool,
    unified_windows: BTreeMap<String, Option<Window>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Window {
    /// From 0 to 1.
    utilization: Option<f64>,
    resets_at: Option<u64>,
}

impl Window {
    fn week(self) -> Option<Week> {
        let percent_left = (100.0 - self.utilization? * 100.0 + 1e-6) as u8;
        Some(Week {
            percent_left,
            resets_at: Timestamp::EPOCH.plus_secs(self.resets_at.unwrap_or(u64::MAX)),
        })
    }
}

#[derive(Default)]
struct Output {
    session: Option<Session>,
    result: Option<Line>,
    /// The tokens of each message, by its id.
    messages: BTreeMap<String, u64>,
    /// The `error` of the latest message.
    cause: Option<String>,
    resets_at: Option<Timestamp>,
    week: Option<Week>,
}

impl Reader for Output {
    fn read(&mut self, line: &[u8]) {
        let Ok(line) = serde_json::from_slice::<Line>(line) else { return };
        self.session = self.session.take().or_else(|| Session::named(&line.session_id));
        match line.r#type.as_str() {
            "result" => self.result = Some(line),
            "assistant" => {
                self.messages.insert(line.message.id, line.message.usage.total());
                self.cause = line.error;
            }
            "rate_limit_event" => {
                let RateLimit { status, resets_at, is_using_overage, mut unified_windows } =
                    line.rate_limit_info;
                self.week = unified_windows
                    .remove("seven_day")
                    .flatten()
                    .and_then(Window::week)
                    .or(self.week);
                let resets_at = resets_at.filter(|_| status == "rejected" && !is_using_overage);
                self.resets_at = resets_at.map(|secs| Timestamp::EPOCH.plus_secs(secs));
            }
            _ => {}
        }
    }

    fn spent(&mut self, resumed: Option<&Session>) -> Usage {
        let Some(spent) = self.bill() else {
            return Usage { tokens: sum(self.messages.values().copied()), ..Usage::default() };
        };
        self.session.clone().map_or(spent, |it| Session { spent, ..it }.spent_since(resumed))
    }

    fn finish(mut self: Box<Self>, _ending: Ending) -> Result<Reply> {
        let (usage, has_bill) = (self.spent(None), self.bill().is_some());
        let Some(result) = &self.result else {
            // The run was cut short, and its bill with it. What it had used by then is still spent.
            let unknown = Unknown { tokens: true, cost: true };
            return Ok(Reply {
                usage,
                unknown,
                session: self.session,
                week: self.week,
                ..Reply::default()
            });
        };
        Ok(Reply {
            trouble: self.trouble(result),
            week: self.week,
            report: result.structured_output.as_ref().map(|report| report.get().to_owned()),
            usage,
            unknown: Unknown { tokens: !has_bill, cost: !has_bill },
            denied_tools: result.permission_denials.iter().map(Denial::to_string).collect(),
            session: self
                .session
                .map(|it| if has_bill { Session { spent: usage, ..it } } else { it }),
        })
    }
}

impl Line {
    /// What a result says that the whole session has spent.
    fn bill(&self) -> Usage {
        let tokens = sum(self.model_usage.values().map(Tokens::total)).max(self.usage.total());
        Usage { tokens, microusd: Usd::from_dollars(self.total_cost_usd) }
    }
}

impl std::fmt::Display for Denial {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match ["command", "file_path", "url"].iter().find_map(|key| self.tool_input[key].as_str()) {
            Some(detail) => write!(f, "{}: {detail}", self.tool_name),
            None => f.write_str(&self.tool_name),
        }
    }
}

impl Output {
    /// After a crash there is no result, or one whose totals are zero.
    fn bill(&self) -> Option<Usage> {
        let result = self.result.as_ref()?;
        let may_have_spent =
            result.subtype == "error_during_execution" || self.messages.values().any(|it| *it > 0);
        Some(result.bill()).filter(|bill| *bill != Usage::default() || !may_have_spent)
    }

    /// A failure of the API comes as a "success" with `is_error` set.
    fn trouble(&self, result: &Line) -> Option<Trouble> {
        const ACCOUNT_ERRORS: [&str; 5] = [
            "authentication_failed",
            "oauth_org_not_allowed",
            "account_on_hold",
            "verification_required",
            "cloud_credential_error",
        ];
        const NO_LOGIN: [&str; 3] = ["Not logged in", "Invalid API key", "Credit balance"];
        const NO_ANSWER: [&str; 5] = [
            "Unable to connect",
            "Connection error",
            "Request timed out",
            "empty or malformed response",
            "stream_truncated",
        ];
        if !result.is_error && !result.subtype.starts_with("error") {
            let last_words = result.result.as_deref().unwrap_or_default();
            return result.structured_output.is_none().then(|| Trouble::no_report(last_words));
        }
        let message = (result.result.clone())
            .unwrap_or_else(|| format!("{} {}", result.subtype, result.errors.join("; ")));
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        let resets_at = self.resets_at;
        Some(match (result.api_error_status, self.cause.as_deref()) {
            _ if result.subtype == "error_max_budget_usd" => Trouble::OverBudget,
            _ if says(&["No conversation found"]) => Trouble::NoSession,
            (Some(401), _) => Trouble::Login(message),
            (_, Some(cause)) if ACCOUNT_ERRORS.contains(&cause) => Trouble::Login(message),
            _ if says(&NO_LOGIN) => Trouble::Login(message),
            (Some(429), _) | (_, Some("rate_limit")) => Trouble::Quota { message, resets_at },
            _ if says(&["You've hit your"]) || resets_at.is_some() => {
                Trouble::Quota { message, resets_at }
            }
            (_, Some("billing_error")) => Trouble::Login(message),
            (Some(500..600), _) | (_, Some("server_error" | "overloaded")) => {
                Trouble::Outage(message)
            }
            (None, _) if says(&NO_ANSWER) => Trouble::Outage(message),
            _ => Trouble::Other(message),
        })
    }
}

/// Turns a line of Claude Code's into steps.
pub(super) fn narrate(line: &Value, narrator: &mut Narrator) -> bool {
    let blocks = line["message"]["content"].as_array().into_iter().flatten();
    match (text_of(&line["type"]), text_of(&line["subtype"])) {
        ("system", "init") => {
            let model = line["model"].as_str().map(String::from);
            narrator.add(StoryStep::Began { agent: "claude".into(), model });
        }
        ("system", "permission_denied") => {
            let tool = line["tool_name"].as_str().map(String::from);
            narrator.deny(text_of(&line["tool_use_id"]), tool);
        }
        ("assistant", _) if line["error"].is_string() => {
            blocks.for_each(|block| narrator.fail(text_of(&block["text"])));
        }
        ("assistant" | "user", _) if line["message"].is_object() => {
            blocks.for_each(|block| narrate_block(block, line, narrator));
        }
        ("result", _) if line["total_cost_usd"].is_number() => {
            let count = |tokens| Tokens::deserialize(tokens).unwrap_or_default().total();
            let models = line["modelUsage"].as_object().into_iter().flat_map(|it| it.values());
            let tokens = sum(models.map(count)).max(count(&line["usage"]));
            if line["is_error"] == true {
                narrator.fail(line["result"].as_str().unwrap_or(text_of(&line["subtype"])));
            }
            narrator.add(StoryStep::Usage { tokens, cost_usd: line["total_cost_usd"].as_f64() });
        }
        (kind, _) => return !kind.is_empty() && line["session_id"].is_string(),
    }
    true
}

fn narrate_block(block: &Value, line: &Value, narrator: &mut Narrator) {
    let (input, text) = (&block["input"], |key: &str| text_of(&block["input"][key]));
    let edit = |old, new| Call::Edit {
        path: text("file_path").into(),
        lines: Some(changed_lines(text(old), text(new))),
    };
    let call = match (text_of(&block["type"]), text_of(&block["name"])) {
        ("text", _) if line["type"] == "assistant" => return narrator.say(text_of(&block["text"])),
        ("thinking", _) => return narrator.think(text_of(&block["thinking"])),
        ("tool_result", _) => return narrate_result(block, &line["tool_use_result"], narrator),
        ("tool_use", "StructuredOutput") => return narrator.report(input),
        ("tool_use", "Bash") => Call::Run(text("command").into()),
        ("tool_use", "Read") => Call::Read(text("file_path").into()),
        ("tool_use", "Edit") => edit("old_string", "new_string"),
        ("tool_use", "Write") => edit("", "content"),
        ("tool_use", tool) => {
            let details = ["pattern", "url", "query", "description", "notebook_path"].map(text);
            let detail = details.into_iter().find(|detail| !detail.is_empty());
            Call::Other(detail.map_or(tool.into(), |detail| format!("{tool}: {detail}")))
        }
        _ => return,
    };
    narrator.begin(text_of(&block["id"]), call);
}

/// `more` is what Claude Code knows of the result beyond what it tells its model.
fn narrate_result(block: &Value, more: &Value, narrator: &mut Narrator) {
    let (id, failed) = (text_of(&block["tool_use_id"]), block["is_error"] == true);
    let hunks = more["structuredPatch"].as_array().filter(|hunks| !hunks.is_empty());
    if let (Some(hunks), Some(Call::Edit { lines, .. })) = (hunks, narrator.open_call(id)) {
        let all = || hunks.iter().filter_map(|hunk| hunk["lines"].as_array()).flatten();
        let count = |sign| all().filter(|line| text_of(line).starts_with(sign)).count() as u64;
        *lines = Some((count('+'), count('-')));
    }
    let output = block["content"].as_str().unwrap_or(text_of(&block["content"][0]["text"]));
    let (first, rest) = output.split_once('\n').unwrap_or((output, ""));
    let code = first.strip_prefix("Exit code ").and_then(|code| code.parse().ok());
    let (exit_code, output) = match code.filter(|_| failed) {
        Some(code) => (Some(code), rest),
        // A command that was left running, or whose code it found no fault with, has not exited 0.
        None => {
            let has_more =
                ["backgroundTaskId", "returnCodeInterpretation"].map(|it| more[it].is_string());
            ((!failed && has_more == [false; 2]).then_some(0), output)
        }
    };
    narrator.end(id, Outcome { failed, exit_code, output });
}
