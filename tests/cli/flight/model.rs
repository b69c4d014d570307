//! A stand-in for the makers' models, which does what a test's script says in each maker's dialect.

use serde_json::{Value, json};

use super::loopback::{Request, Server, response};

/// Each answer costs this much, in every dialect.
pub const TOKENS_AN_ANSWER: usize = 1250;
/// Words that are in each of a flight's prompts, once, after the node's id.
const PROMPT_MARK: &str = ", one milestone of a longer build";

/// One answer of the model.
#[derive(Clone)]
pub enum Act {
    Read(&'static str),
    /// Writes a whole file with the agent's own tool. Claude Code has to read one that exists first.
    Write(String, String),
    Run(String),
    /// Runs a command that needs a person's approval, whichever the agent.
    RunOutside(&'static str),
    /// Calls a tool of contrail's MCP server.
    Call(&'static str, Value),
    /// Has Codex start a subagent.
    Delegate(&'static str),
    /// Has it wait for that.
    Await,
    Report(Value),
    /// Answers with this HTTP status.
    Refuse(u16),
}

impl Act {
    pub fn write(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self::Write(path.into(), text.into())
    }

    pub fn run(command: impl Into<String>) -> Self {
        Self::Run(command.into())
    }

    pub fn done(what_proved: &str) -> Self {
        Self::leg_report(true, what_proved, "")
    }

    pub fn ask(question: &str) -> Self {
        Self::leg_report(false, "", question)
    }

    /// A reviewer's verdict, which is a refusal if there are findings.
    pub fn verdict(findings: &[&str]) -> Self {
        Self::Report(json!({"findings": findings, "approve": findings.is_empty()}))
    }

    fn leg_report(is_met: bool, what_proved: &str, question: &str) -> Self {
        Self::Report(json!({"what_proved": what_proved, "done_condition_met": is_met,
                            "mvt_overrun": false, "cold_questions": [], "question": question}))
    }
}

/// What one request asks of the model.
pub struct Asked {
    pub agent: &'static str,
    pub node: String,
    pub is_review: bool,
    /// How many prompts the session has had. A repair in the same session is round 2.
    pub round: usize,
    /// The latest prompt and all that has followed it, tools' results included, as JSON.
    pub since_prompt: String,
    /// How many answers have followed that prompt.
    pub turn: usize,
}

struct Dialect {
    agent: &'static str,
    request_line: &'static str,
    /// The key of the conversation, and what each tool's result in it has.
    conversation: &'static str,
    result_mark: &'static str,
    answer: fn(Act, &str) -> Vec<Value>,
    refusal: fn(u16) -> Value,
}

const DIALECTS: [Dialect; 3] = [
    Dialect {
        agent: "claude",
        request_line: "post /v1/messages?",
        conversation: "messages",
        result_mark: r#""type":"tool_result""#,
        answer: anthropic,
        refusal: typed_error,
    },
    Dialect {
        agent: "codex",
        request_line: "post /v1/responses",
        conversation: "input",
        result_mark: r#""type":"function_call_output""#,
        answer: openai,
        refusal: typed_error,
    },
    Dialect {
        agent: "gemini",
        request_line: "post /v1beta/models/some-model:streamgeneratecontent",
        conversation: "contents",
        result_mark: r#""functionResponse":"#,
        answer: google,
        refusal: google_error,
    },
];

pub struct Model(Server);

impl Model {
    /// `script` gives the answers to a prompt, in order. It is called for each request, and may wait.
    pub fn start(script: impl Fn(&Asked) -> Vec<Act> + Send + Sync + 'static) -> Self {
        const JSON: &str = "content-type: application/json";
        Self(Server::start(move |request| {
            let Some((dialect, asked)) = read(request) else { return response(404, JSON, "{}") };
            let act = script(&asked).into_iter().nth(asked.turn).unwrap_or(Act::Refuse(400));
            if let Act::Refuse(status) = act {
                return response(status, JSON, &(dialect.refusal)(status).to_string());
            }
            let frame = |event: &Value| match event["type"].as_str() {
                Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
                None => format!("data: {event}\n\n"),
            };
            let events = (dialect.answer)(act, &format!("{}_{}", asked.round, asked.turn));
            let stream: String = events.iter().map(frame).collect();
            response(200, &stream_headers(), &stream)
        }))
    }

    pub fn url(&self) -> &str {
        &self.0.url
    }

    pub fn has_had(&self, path: &str) -> bool {
        self.0.requests().iter().any(|request| request.head.contains(path))
    }

    /// Each request so far, as it was understood and as it was sent.
    pub fn asked(&self) -> Vec<(Asked, Request)> {
        self.0.requests().into_iter().filter_map(|it| Some((read(&it)?.1, it))).collect()
    }
}

fn read(request: &Request) -> Option<(&'static Dialect, Asked)> {
    let dialect = DIALECTS.iter().find(|it| request.head.starts_with(it.request_line))?;
    let body: Value = serde_json::from_str(&request.body).ok()?;
    let conversation = body[dialect.conversation].to_string();
    let (before, since_prompt) = conversation.rsplit_once(PROMPT_MARK)?;
    let (role, node) = before.rsplit_once("You are ")?.1.split_once(" on ")?;
    let asked = Asked {
        agent: dialect.agent,
        node: node.trim_matches(['\\', '"']).into(),
        is_review: role.starts_with("reviewing"),
        round: conversation.matches(PROMPT_MARK).count(),
        turn: since_prompt.matches(dialect.result_mark).count(),
        since_prompt: since_prompt.into(),
    };
    Some((dialect, asked))
}

fn typed_error(status: u16) -> Value {
    let kind = match status {
        401 => "authentication_error",
        429 => "rate_limit_error",
        _ => "invalid_request_error",
    };
    json!({"type": "error", "error": {"type": kind, "message": "No"}})
}

fn anthropic(act: Act, id: &str) -> Vec<Value> {
    let (tool, input) = match act {
        Act::Read(path) => ("Read".into(), json!({"file_path": path})),
        Act::Write(path, text) => ("Write".into(), json!({"file_path": path, "content": text})),
        Act::Run(command) => ("Bash".into(), json!({"command": command})),
        Act::RunOutside(command) => ("Bash".into(), json!({"command": command})),
        Act::Call(tool, input) => (format!("mcp__contrail__{tool}"), input),
        Act::Report(report) => ("StructuredOutput".into(), report),
        Act::Refuse(_) | Act::Delegate(_) | Act::Await => unreachable!(),
    };
    let usage = json!({"input_tokens": 1000, "cache_read_input_tokens": 200, "output_tokens": 1});
    vec![
        json!({"type": "message_start", "message": {"id": format!("msg_{id}"), "type": "message",
               "role": "assistant", "model": "some-model", "content": [], "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block":
               {"type": "tool_use", "id": format!("toolu_{id}"), "name": tool, "input": {}}}),
        json!({"type": "content_block_delta", "index": 0,
               "delta": {"type": "input_json_delta", "partial_json": input.to_string()}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"},
               "usage": {"output_tokens": 50}}),
        json!({"type": "message_stop"}),
    ]
}

fn openai(act: Act, id: &str) -> Vec<Value> {
    let call = |name: &str, arguments: Value| {
        json!({"type": "function_call", "call_id": format!("call_{id}"), "name": name,
               "arguments": arguments.to_string()})
    };
    let run = |command: String| call("exec_command", json!({"cmd": command}));
    let item = match act {
        Act::Read(path) => run(format!("cat {path}")),
        Act::Write(path, text) => {
            let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch");
            run(format!("apply_patch <<'EOF'\n{patch}\nEOF"))
        }
        Act::Run(command) => run(command),
        Act::RunOutside(command) => call(
            "exec_command",
            json!({"cmd": command, "sandbox_permissions": "require_escalated",
                   "justification": "It has to"}),
        ),
        Act::Call(tool, arguments) => {
            super::with(call(tool, arguments), json!({"namespace": "mcp__contrail"}))
        }
        Act::Delegate(task) => {
            // The escape keeps the task from being taken for a prompt of the parent's.
            let arguments = json!({"task_name": "child", "fork_turns": "none", "message": task})
                .to_string()
                .replace(", ", "\\u002c ");
            super::with(
                call("spawn_agent", json!({})),
                json!({"namespace": "collaboration", "arguments": arguments}),
            )
        }
        Act::Await => {
            super::with(call("wait_agent", json!({})), json!({"namespace": "collaboration"}))
        }
        Act::Report(report) => json!({"type": "message", "role": "assistant", "id": id,
                                      "content": [{"type": "output_text", "text": report.to_string()}]}),
        Act::Refuse(_) => unreachable!(),
    };
    let usage = json!({"input_tokens": 1200, "input_tokens_details": {"cached_tokens": 200},
                       "output_tokens": 50, "total_tokens": 1250});
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}

/// Gemini CLI would retry any 429 but that of a daily quota, for minutes.
fn google_error(status: u16) -> Value {
    let quota = json!({"@type": "type.googleapis.com/google.rpc.QuotaFailure",
                       "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]});
    let details = Vec::from_iter((status == 429).then_some(quota));
    json!({"error": {"code": status, "message": "No", "details": details}})
}

fn google(act: Act, _id: &str) -> Vec<Value> {
    let call = |name: &str, args: Value| json!({"functionCall": {"name": name, "args": args}});
    let part = match act {
        Act::Read(path) => call("read_file", json!({"file_path": path})),
        Act::Write(path, text) => call("write_file", json!({"file_path": path, "content": text})),
        Act::Run(command) => call("run_shell_command", json!({"command": command})),
        Act::RunOutside(command) => call("run_shell_command", json!({"command": command})),
        Act::Call(tool, arguments) => call(&format!("mcp_contrail_{tool}"), arguments),
        Act::Report(report) => json!({"text": format!("That is all.\n```json\n{report:#}\n```")}),
        Act::Refuse(_) | Act::Delegate(_) | Act::Await => unreachable!(),
    };
    let usage = json!({"promptTokenCount": 1200, "cachedContentTokenCount": 200,
                       "candidatesTokenCount": 50, "totalTokenCount": 1250});
    let answer = json!({"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"});
    vec![json!({"candidates": [answer], "usageMetadata": usage})]
}

/// An answer's headers. They tell a subscriber that 15 percent of the week is left.
fn stream_headers() -> String {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let (hour, day) = ((now / 3600 + 2) * 3600, (now / 86_400 + 2) * 86_400);
    let limits = format!(
        "status: allowed,5h-utilization: 0.1,5h-reset: {hour},7d-utilization: 0.85,7d-reset: {day}"
    );
    let limits = limits.split(',').map(|it| format!("\r\nanthropic-ratelimit-unified-{it}"));
    "content-type: text/event-stream".to_owned() + &String::from_iter(limits)
}
