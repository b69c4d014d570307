//! One conversation with an agent: a session, its options, a prompt, and the report.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES as METHODS, AgentCapabilities, AuthMethod, AuthenticateRequest,
    CancelNotification, ContentBlock, ContentChunk, Implementation, InitializeRequest,
    InitializeResponse, LoadSessionRequest, LoadSessionResponse, NewSessionRequest,
    NewSessionResponse, PermissionOptionKind, PromptRequest, PromptResponse,
    RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    SelectedPermissionOutcome, SessionConfigOption, SessionConfigOptionCategory, SessionId,
    SessionUpdate, SetSessionConfigOptionRequest, SetSessionModeRequest, StopReason,
    ToolCallUpdate, UsageUpdate,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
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
    session: SessionId,
    /// What the agent has said since it last began a tool call.
    said: String,
    /// A request for permission may give no more of a call than its id.
    calls: BTreeMap<String, ToolCall>,
    /// Whether the latest request in this turn was denied.
    ends_on_denial: bool,
    earlier: Usage,
    spent: Usage,
    unknown: Unknown,
    /// Where the agent's running cost began: at the session's earlier cost, unless it has started from nothing.
    cost_origin: Option<Usd>,
    /// When the agent was told to stop, for having spent all that it may.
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
            session: SessionId::new(""),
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
        let us = Implementation::new("contrail", env!("CARGO_PKG_VERSION"));
        let agent: InitializeResponse = self.request(
            METHODS.initialize,
            InitializeRequest::new(ProtocolVersion::V1).client_info(us),
        )?;
        if agent.protocol_version != ProtocolVersion::V1 {
            let version = agent.protocol_version;
            return Err(Fault::new(format!("it speaks version {version} of the protocol, not 1")));
        }
        let options = match self.open_session(&agent.agent_capabilities) {
            Err(fault) if fault.code == Some(LOG_IN) && self.authenticate(&agent.auth_methods) => {
                self.open_session(&agent.agent_capabilities)
            }
            opened => opened,
        }?;
        Note::Began {
            agent: agent.agent_info.map_or(self.order.command.clone(), |it| it.name),
            model: self.order.worker.model.clone(),
            session: self.session.to_string(),
        }
        .print();
        self.set_options(options.unwrap_or_default())?;
        let reported = self.get_report();
        match self.cancelled_at {
            Some(_) if reported.is_err() => Ok(Note::OverBudget),
            _ => reported.map(|report| Note::Reported { report }),
        }
    }

    /// Tries each way of logging in that needs no person, and says whether one worked.
    fn authenticate(&mut self, methods: &[AuthMethod]) -> bool {
        let needs_person = |id: &str| {
            ["oauth", "login", "browser", "chatgpt"].iter().any(|it| id.to_lowercase().contains(it))
        };
        let mut unattended = methods
            .iter()
            .filter(|it| matches!(it, AuthMethod::Agent(_)) && !needs_person(&it.id().0));
        unattended.any(|method| {
            self.request::<Value>(
                METHODS.authenticate,
                AuthenticateRequest::new(method.id().clone()),
            )
            .is_ok()
        })
    }

    /// Goes on in the order's session if the agent can and still has it, and otherwise in a new one.
    fn open_session(
        &mut self,
        able: &AgentCapabilities,
    ) -> Result<Option<Vec<SessionConfigOption>>, Fault> {
        let can_resume = able.session_capabilities.resume.is_some();
        if let Some(session) =
            self.order.session.as_ref().filter(|_| can_resume || able.load_session)
        {
            // The two requests have the same fields, and so have their answers.
            let method = if can_resume { METHODS.session_resume } else { METHODS.session_load };
            let id = SessionId::new(session.id.as_str());
            match self.request::<Option<LoadSessionResponse>>(
                method,
                LoadSessionRequest::new(id.clone(), &self.folder),
            ) {
                Ok(opened) => {
                    (self.session, self.earlier) = (id, session.spent);
                    return Ok(opened.and_then(|it| it.config_options));
                }
                Err(Fault { code: Some(code), .. }) if code != LOG_IN => {}
                Err(fault) => return Err(fault),
            }
        }
        let opened: NewSessionResponse =
            self.request(METHODS.session_new, NewSessionRequest::new(&self.folder))?;
        self.session = opened.session_id;
        Ok(opened.config_options)
    }

    /// An option that cannot be set fails the run, which would otherwise be by the wrong model.
    fn set_options(&mut self, mut offered: Vec<SessionConfigOption>) -> Result<(), Fault> {
        use SessionConfigOptionCategory::{Mode, Model, ThoughtLevel};
        let worker = &self.order.worker;
        for (flag, value, category) in [
            ("--model", &worker.model, Model),
            ("--permission-mode", &worker.permission_mode, Mode),
            ("--effort", &worker.effort, ThoughtLevel),
        ] {
            let (Some(value), session) = (value, self.session.clone()) else { continue };
            let set =
                match (offered.iter().find(|it| it.category.as_ref() == Some(&category)), category)
                {
                    (Some(option), _) => {
                        let request = SetSessionConfigOptionRequest::new(
                            session,
                            option.id.clone(),
                            value.as_str(),
                        );
                        // One option may bring others with it, as a model does its levels of thought.
                        self.request::<LoadSessionResponse>(
                            METHODS.session_set_config_option,
                            request,
                        )
                        .map(|set| set.config_options)
                    }
                    (None, Mode) => self
                        .request::<Value>(
                            METHODS.session_set_mode,
                            SetSessionModeRequest::new(session, value.clone()),
                        )
                        .map(|_| None),
                    // The protocol has dropped this request, and Gemini CLI has no other.
                    (None, Model) => self
                        .request::<Value>(
                            "session/set_model",
                            json!({"sessionId": session, "modelId": value}),
                        )
                        .map(|_| None),
                    (None, _) => return Err(Fault::new(format!("it has no setting for {flag}"))),
                };
            let set = set.map_err(|fault| Fault {
                code: fault.code.filter(|code| *code == LOG_IN),
                message: format!("it did not take {flag} {value}: {}", fault.message),
            })?;
            offered = set.unwrap_or(offered);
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
        let ended: PromptResponse = self.request(
            METHODS.session_prompt,
            PromptRequest::new(self.session.clone(), vec![words.into()]),
        )?;
        // Gemini CLI has a place of its own for them.
        let counts = &json!(ended.meta)["quota"]["token_count"];
        let counted = counts["input_tokens"].as_u64().zip(counts["output_tokens"].as_u64());
        let counted = counted.map(|(input, output)| input.saturating_add(output));
        if let Some(tokens) = ended.usage.map(|it| it.total_tokens).or(counted) {
            self.spent += Usage { tokens, ..Usage::default() };
            self.unknown.tokens = false;
        }
        if !(self.unknown.tokens && self.unknown.cost) {
            self.note_spending(true);
        }
        Err(Fault::new(match ended.stop_reason {
            StopReason::EndTurn => return Ok(()),
            StopReason::MaxTokens => "it reached its model's limit on tokens".into(),
            StopReason::MaxTurnRequests => "it reached its limit on turns".into(),
            StopReason::Refusal => "its model refused the task".into(),
            reason => format!("it stopped, with the reason {}", json!(reason)),
        }))
    }

    /// Asks, and serves the agent until it answers.
    fn request<T: DeserializeOwned>(
        &mut self,
        method: &str,
        params: impl Serialize,
    ) -> Result<T, Fault> {
        self.requests += 1;
        self.connection.send(json!({"id": self.requests, "method": method, "params": params}));
        let (asked_at, wait) = (Instant::now(), Duration::from_secs(self.wait_secs));
        loop {
            let since =
                if method == METHODS.session_prompt { self.cancelled_at } else { Some(asked_at) };
            let received = self.connection.receive(since.and_then(|since| since.checked_add(wait)));
            let received = received.map_err(|cause| format!("{cause}, with no answer to {method}"));
            let silence =
                || format!("it did not answer {method} in {}", Span::from_secs(self.wait_secs));
            let (mut message, line) = (received.and_then(|it| it.ok_or_else(silence)))
                .map_err(|problem| self.connection.fault(problem))?;
            // Loading a session replays it, and that is in an earlier log.
            let is_update = message["method"] == "session/update";
            if is_update && method == METHODS.session_load {
                continue;
            }
            connection::print(&line);
            match (message["method"].as_str(), message.get("id")) {
                _ if is_update => SessionUpdate::deserialize(&message["params"]["update"])
                    .into_iter()
                    .for_each(|it| self.take_update(it)),
                (Some("session/request_permission"), Some(id)) => {
                    let outcome = self.decide(Deserialize::deserialize(&message["params"]).ok());
                    self.connection
                        .send(json!({"id": id, "result": RequestPermissionResponse::new(outcome)}));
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
                (None, Some(id)) if *id == self.requests => {
                    let unreadable = |cause| {
                        Fault::new(format!("its answer to {method} is not the protocol's: {cause}"))
                    };
                    return T::deserialize(message["result"].take()).map_err(unreadable);
                }
                _ => {}
            }
        }
    }

    fn take_update(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(ContentChunk {
                content: ContentBlock::Text(chunk),
                ..
            }) => {
                if self.said.len() > limits::REPORT_BYTES {
                    self.said.drain(..self.said.ceil_char_boundary(limits::REPORT_BYTES / 2));
                }
                self.said += &chunk.text;
            }
            SessionUpdate::ToolCall(call) => {
                self.said.clear();
                self.take_update(SessionUpdate::ToolCallUpdate(call.into()));
            }
            SessionUpdate::ToolCallUpdate(update) => {
                let (id, call) = self.take_call(&update);
                if !permissions::is_over(&update) && self.calls.len() < OPEN_CALLS {
                    self.calls.insert(id, call);
                }
            }
            // The update's `used` is the size of the context, which is not spending.
            SessionUpdate::UsageUpdate(UsageUpdate { cost: Some(cost), .. })
                if cost.currency == "USD" =>
            {
                let cost = Usd::from_dollars(cost.amount);
                let earlier = Some(self.earlier.microusd).filter(|earlier| cost >= *earlier);
                let origin = *self.cost_origin.get_or_insert(earlier.unwrap_or_default());
                self.spent.microusd = self.spent.microusd.max(Usd(cost.0.saturating_sub(origin.0)));
                self.unknown.cost = false;
                self.note_spending(false);
                let is_spent = self.order.max_usd.is_some_and(|most| self.spent.microusd >= most);
                if is_spent && self.cancelled_at.is_none() {
                    self.cancelled_at = Some(Instant::now());
                    let params = CancelNotification::new(self.session.clone());
                    self.connection
                        .send(json!({"method": METHODS.session_cancel, "params": params}));
                }
            }
            _ => {}
        }
    }

    /// All that is known of the call that `update` is about.
    fn take_call(&mut self, update: &ToolCallUpdate) -> (String, ToolCall) {
        let id = update.tool_call_id.to_string();
        let mut call = self.calls.remove(&id).unwrap_or_default();
        call.update(update);
        (id, call)
    }

    /// Each answer is for this once, so that the agent stores no rule. A request that cannot be read is denied.
    fn decide(&mut self, request: Option<RequestPermissionRequest>) -> RequestPermissionOutcome {
        let Some(request) = request.filter(|_| self.cancelled_at.is_none()) else {
            return RequestPermissionOutcome::Cancelled;
        };
        let (id, call) = self.take_call(&request.tool_call);
        let option = |kind| {
            let option = request.options.iter().find(|option| option.kind == kind)?;
            Some(RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
                option.option_id.clone(),
            )))
        };
        let is_allowed = permissions::allow(&self.order.worker.allow_tools, &call, &self.folder);
        let granted = option(PermissionOptionKind::AllowOnce).filter(|_| is_allowed);
        self.ends_on_denial = granted.is_none();
        granted.unwrap_or_else(|| {
            Note::Denied { call: id, what: call.to_string() }.print();
            option(PermissionOptionKind::RejectOnce).unwrap_or(RequestPermissionOutcome::Cancelled)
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
