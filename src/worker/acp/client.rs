//! One conversation with an agent: a session, its options, a prompt, and the report.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::connection::{self, Connection, Fault, LOG_IN, NO_SUCH_METHOD};
use super::permissions::{self, ToolCall};
use super::{Note, Order, schema};
use crate::base::error::IoContext;
use crate::base::json::last_object;
use crate::base::time::Span;
use crate::base::{limits, text};
use crate::worker::{Unknown, Usage, Usd};
use crate::{Error, Result};

const PROMPT: &str = "session/prompt";
const LOAD: &str = "session/load";
/// How often an agent that stops at a denial is told to go on.
const DENIALS: usize = 20;
const OPEN_CALLS: usize = 1000;

/// Carries out the order that is on the standard input, and says whether it ended in a report.
///
/// The agent has `wait_secs` for each answer but a prompt's, which the step's own timeout bounds.
pub fn run(wait_secs: u64) -> Result<bool> {
    let order: Order = serde_json::from_reader(std::io::stdin().lock()).map_err(|cause| {
        Error::input(format!("the input is not an order for an agent: {cause}"))
            .hint("contrail starts this command itself, for `--worker acp:COMMAND`")
    })?;
    let folder = std::env::current_dir().doing("find", ".".as_ref())?;
    let ending = Connection::open(&order.command).and_then(|connection| {
        let mut client = Client::new(connection, &order, folder, wait_secs);
        let ending = client.converse();
        client.connection.close();
        ending
    });
    let ending = ending.unwrap_or_else(|Fault { code, message }| Note::Failed { code, message });
    ending.print();
    Ok(matches!(ending, Note::Reported { .. }))
}

struct Client<'a> {
    connection: Connection,
    order: &'a Order,
    folder: PathBuf,
    wait_secs: u64,
    requests: u64,
    session: String,
    /// What it has said since it last began a tool call.
    said: String,
    /// A request for permission may give no more of a call than its id.
    calls: BTreeMap<String, ToolCall>,
    /// Whether the latest request in this turn was denied.
    ends_on_denial: bool,
    earlier: Usage,
    spent: Usage,
    unknown: Unknown,
    /// Where its running cost began: at the session's earlier cost, unless it has started from nothing.
    cost_origin: Option<Usd>,
    /// When it was told to stop, for having spent all that it may.
    cancelled_at: Option<Instant>,
}

impl<'a> Client<'a> {
    fn new(connection: Connection, order: &'a Order, folder: PathBuf, wait_secs: u64) -> Self {
        Self {
            connection,
            order,
            folder,
            wait_secs,
            requests: 0,
            session: String::new(),
            said: String::new(),
            calls: BTreeMap::new(),
            ends_on_denial: false,
            earlier: Usage::default(),
            spent: Usage::default(),
            unknown: Unknown { tokens: true, cost: true },
            cost_origin: None,
            cancelled_at: None,
        }
    }

    fn converse(&mut self) -> Result<Note, Fault> {
        let us = json!({"name": "contrail", "version": env!("CARGO_PKG_VERSION")});
        let hello = json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": us});
        let agent = self.request("initialize", hello)?;
        if agent["protocolVersion"] != 1 {
            let version = &agent["protocolVersion"];
            return Err(Fault::new(format!("it speaks version {version} of the protocol, not 1")));
        }
        let session = self.open_session(&agent["agentCapabilities"])?;
        Note::Began {
            agent: agent["agentInfo"]["name"].as_str().unwrap_or(&self.order.command).into(),
            model: self.order.worker.model.clone(),
            session: self.session.clone(),
        }
        .print();
        self.set_options(session)?;
        let reported = self.get_report();
        match self.cancelled_at {
            Some(_) if reported.is_err() => Ok(Note::OverBudget),
            _ => reported.map(|report| Note::Reported { report }),
        }
    }

    /// Goes on in the order's session if the agent can and still has it, and otherwise in a new one.
    fn open_session(&mut self, able: &Value) -> Result<Value, Fault> {
        let place = json!({"cwd": self.folder.to_string_lossy(), "mcpServers": []});
        let method = match able["sessionCapabilities"]["resume"].is_object() {
            true => Some("session/resume"),
            false => (able["loadSession"] == true).then_some(LOAD),
        };
        if let Some((method, session)) = method.zip(self.order.session.as_ref()) {
            let mut params = place.clone();
            params["sessionId"] = json!(session.id);
            match self.request(method, params) {
                Ok(opened) => {
                    (self.session, self.earlier) = (session.id.clone(), session.spent);
                    return Ok(opened);
                }
                Err(Fault { code: Some(code), .. }) if code != LOG_IN => {}
                Err(fault) => return Err(fault),
            }
        }
        let opened = self.request("session/new", place)?;
        let id = opened["sessionId"].as_str();
        self.session = id.ok_or_else(|| Fault::new("its new session has no id".into()))?.into();
        Ok(opened)
    }

    /// An option that cannot be set fails the run, which would otherwise be by the wrong model.
    fn set_options(&mut self, mut session: Value) -> Result<(), Fault> {
        let worker = &self.order.worker;
        let options = [
            ("--model", &worker.model, "model", Some(("session/set_model", "modelId"))),
            (
                "--permission-mode",
                &worker.permission_mode,
                "mode",
                Some(("session/set_mode", "modeId")),
            ),
            ("--effort", &worker.effort, "thought_level", None),
        ];
        for (flag, value, category, older_way) in options {
            let Some(value) = value else { continue };
            let mut offered = session["configOptions"].as_array().into_iter().flatten();
            let (method, params) = match (offered.find(|it| it["category"] == category), older_way)
            {
                (Some(option), _) => (
                    "session/set_config_option",
                    json!({"sessionId": self.session, "configId": option["id"], "value": value}),
                ),
                (None, Some((method, key))) => {
                    (method, json!({"sessionId": self.session, key: value}))
                }
                (None, None) => return Err(Fault::new(format!("it has no setting for {flag}"))),
            };
            let set = self.request(method, params).map_err(|fault| Fault {
                code: fault.code.filter(|code| *code == LOG_IN),
                message: format!("it did not take {flag} {value}: {}", fault.message),
            })?;
            // One option may bring others with it, as a model does its levels of thought.
            if set["configOptions"].is_array() {
                session = set;
            }
        }
        Ok(())
    }

    /// The protocol cannot force a schema, so the report is asked for in words, and twice if need be.
    fn get_report(&mut self) -> Result<String, Fault> {
        let Order { prompt, schema, .. } = self.order;
        let request = format!(
            "End your last message with your report, as one JSON object that fits this schema:\n{schema}\n"
        );
        self.prompt(&format!("{prompt}\n## Your report\n{request}"))?;
        // Some agents end their turn at a denial, and wait to hear from a person.
        for _ in 0..DENIALS {
            if !std::mem::take(&mut self.ends_on_denial) || last_object(&self.said).is_some() {
                break;
            }
            self.prompt(&format!("That stays denied. Do what you can without it. {request}"))?;
        }
        let first = last_object(&self.said).map(|(_, report)| report);
        let problem = match &first {
            Some(report) => {
                schema::misfit(report, &serde_json::from_str(schema).unwrap_or_default())
            }
            None => Some("your last message has no JSON object".into()),
        };
        let mut report = first;
        if let Some(problem) = problem {
            let gave_up = std::mem::take(&mut self.said);
            self.prompt(&format!(
                "That is not a usable report: {problem}. Do no more work. {request}"
            ))?;
            // Whoever reads the report says what is still wrong with it.
            report = last_object(&self.said).map(|(_, report)| report).or(report);
            if self.said.trim().is_empty() {
                self.said = gave_up;
            }
        }
        report.map(|report| report.to_string()).ok_or_else(|| match self.said.trim() {
            "" => Fault::new("it ended without a report".into()),
            said => {
                Fault::new(format!("it ended without a report, saying: {}", text::clip(said, 2000)))
            }
        })
    }

    fn prompt(&mut self, words: &str) -> Result<(), Fault> {
        if self.cancelled_at.is_some() {
            return Err(Fault::new("it has spent all that it may".into()));
        }
        self.said.clear();
        let params =
            json!({"sessionId": self.session, "prompt": [{"type": "text", "text": words}]});
        let ended = self.request(PROMPT, params)?;
        let counts = &ended["_meta"]["quota"]["token_count"];
        let counted = counts["input_tokens"].as_u64().zip(counts["output_tokens"].as_u64());
        let counted = counted.map(|(input, output)| input.saturating_add(output));
        if let Some(tokens) = ended["usage"]["totalTokens"].as_u64().or(counted) {
            self.spent += Usage { tokens, ..Usage::default() };
            self.unknown.tokens = false;
        }
        if !(self.unknown.tokens && self.unknown.cost) {
            self.note_spending(true);
        }
        Err(Fault::new(match ended["stopReason"].as_str().unwrap_or_default() {
            "end_turn" => return Ok(()),
            "max_tokens" => "it reached its model's limit on tokens".into(),
            "max_turn_requests" => "it reached its limit on turns".into(),
            "refusal" => "its model refused the task".into(),
            reason => format!("it stopped, with the reason {reason:?}"),
        }))
    }

    /// Asks, and serves the agent until it answers.
    fn request(&mut self, method: &str, params: Value) -> Result<Value, Fault> {
        self.requests += 1;
        self.connection.send(json!({"id": self.requests, "method": method, "params": params}));
        let (asked_at, wait) = (Instant::now(), Duration::from_secs(self.wait_secs));
        loop {
            let since = if method == PROMPT { self.cancelled_at } else { Some(asked_at) };
            let received = self.connection.receive(since.and_then(|since| since.checked_add(wait)));
            let received = received.map_err(|cause| format!("{cause}, with no answer to {method}"));
            let silence =
                || format!("it did not answer {method} in {}", Span::from_secs(self.wait_secs));
            let (mut message, line) = (received.and_then(|it| it.ok_or_else(silence)))
                .map_err(|problem| self.connection.fault(problem))?;
            // Loading a session replays it, and that is in an earlier log.
            let is_update = message["method"] == "session/update";
            if is_update && method == LOAD {
                continue;
            }
            connection::print(&line);
            match (message["method"].as_str(), message.get("id")) {
                _ if is_update => self.take_update(&message["params"]["update"]),
                (Some("session/request_permission"), Some(id)) => {
                    let outcome = self.decide(&message["params"]);
                    self.connection.send(json!({"id": id, "result": {"outcome": outcome}}));
                }
                (Some(_), Some(id)) => {
                    let error = json!({"code": NO_SUCH_METHOD, "message": "Method not found"});
                    self.connection.send(json!({"id": id, "error": error}));
                }
                // An error with a null id is about a request that could not be read.
                (None, Some(id))
                    if (*id == self.requests || id.is_null()) && message["error"].is_object() =>
                {
                    return Err(fault_of(&message["error"]));
                }
                (None, Some(id)) if *id == self.requests => return Ok(message["result"].take()),
                _ => {}
            }
        }
    }

    fn take_update(&mut self, update: &Value) {
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "agent_message_chunk" => {
                if self.said.len() > limits::REPORT_BYTES {
                    self.said.drain(..self.said.ceil_char_boundary(limits::REPORT_BYTES / 2));
                }
                self.said += update["content"]["text"].as_str().unwrap_or_default();
            }
            kind @ ("tool_call" | "tool_call_update") => {
                if kind == "tool_call" {
                    self.said.clear();
                }
                let (id, call) = self.take_call(update);
                let is_over = update["status"] == "completed" || update["status"] == "failed";
                if !is_over && self.calls.len() < OPEN_CALLS {
                    self.calls.insert(id, call);
                }
            }
            // Its `used` is the size of the context, which is not spending.
            "usage_update" if update["cost"]["currency"] == "USD" => {
                let cost = Usd::from_dollars(update["cost"]["amount"].as_f64().unwrap_or(0.0));
                let earlier = Some(self.earlier.microusd).filter(|earlier| cost >= *earlier);
                let origin = *self.cost_origin.get_or_insert(earlier.unwrap_or_default());
                self.spent.microusd = self.spent.microusd.max(Usd(cost.0.saturating_sub(origin.0)));
                self.unknown.cost = false;
                self.note_spending(false);
                let is_spent = self.order.max_usd.is_some_and(|most| self.spent.microusd >= most);
                if is_spent && self.cancelled_at.is_none() {
                    self.cancelled_at = Some(Instant::now());
                    let params = json!({"sessionId": self.session});
                    self.connection.send(json!({"method": "session/cancel", "params": params}));
                }
            }
            _ => {}
        }
    }

    /// All that is known of the call that `update` is about.
    fn take_call(&mut self, update: &Value) -> (String, ToolCall) {
        let id = update["toolCallId"].as_str().unwrap_or_default().to_owned();
        let mut call = self.calls.remove(&id).unwrap_or_default();
        call.update(update);
        (id, call)
    }

    /// Each answer is for this once, so that the agent stores no rule.
    fn decide(&mut self, request: &Value) -> Value {
        let (id, call) = self.take_call(&request["toolCall"]);
        let option = |kind: &str| {
            let mut options = request["options"].as_array()?.iter();
            let id = &options.find(|option| option["kind"] == kind)?["optionId"];
            Some(json!({"outcome": "selected", "optionId": id}))
        };
        let cancelled = json!({"outcome": "cancelled"});
        if self.cancelled_at.is_some() {
            return cancelled;
        }
        let is_allowed = permissions::allow(&self.order.worker.allow_tools, &call, &self.folder);
        let granted = option("allow_once").filter(|_| is_allowed);
        self.ends_on_denial = granted.is_none();
        granted.unwrap_or_else(|| {
            Note::Denied { call: id, what: call.to_string() }.print();
            option("reject_once").unwrap_or(cancelled)
        })
    }

    fn note_spending(&self, ends_turn: bool) {
        let mut total = self.earlier;
        total += self.spent;
        Note::Spent { total, run: self.spent, unknown: self.unknown, ends_turn }.print();
    }
}

fn fault_of(error: &Value) -> Fault {
    let (message, data) = (error["message"].as_str().unwrap_or("an error"), &error["data"]);
    let message = match data.as_str().or(data["details"].as_str()) {
        Some(details) => format!("{message}: {details}"),
        None => message.into(),
    };
    Fault { code: Some(error["code"].as_i64().unwrap_or_default()), message }
}
