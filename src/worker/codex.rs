//! The Codex CLI: its command line, and what its output means.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::agent::{Agent, Reader};
use super::confine::homes::{CODEX, Home};
use super::installed::{ask, variable};
use super::rollouts::Rollouts;
use super::story::{Call, Narrator, Outcome, StoryStep, text_of};
use super::{Assignment, Ending, Launch, Reply, Session, Trouble, Unknown, Usage, Worker};
use crate::base::json::to_json;
use crate::base::sandbox::Machine;
use crate::system::confine::{Backend, this_machine};
use crate::{Error, Result};

/// Codex's commands may write in its folder, and reach no network.
const DEFAULT_SANDBOX: &str = "workspace-write";

pub(super) struct Codex<'a>(pub &'a Worker);

impl Agent for Codex<'_> {
    fn program(&self) -> Option<(String, &'static str)> {
        Some(("codex".into(), "install it with `npm install -g @openai/codex`, and log in"))
    }

    fn check_options(&self) -> Result<()> {
        if !self.0.allow_tools.is_empty() {
            return Err(Error::input("codex has no rules for single tools")
                .hint("choose its sandbox with --permission-mode"));
        }
        Ok(())
    }

    fn check_ready(&self, folder: &Path) -> Result<()> {
        let status = ask("codex", &["login", "status"], folder)?;
        let said = String::from_utf8_lossy(&[status.stdout, status.stderr].concat()).into_owned();
        // Codex says that it is not logged in even when it has a key, or a provider that needs no login.
        let settings = home().and_then(|it| std::fs::read_to_string(it.join("config.toml")).ok());
        let has_another_way = variable("CODEX_API_KEY").is_some()
            || settings.is_some_and(|settings| settings.contains("model_provider"));
        if said.contains("Not logged in") && !has_another_way {
            return Err(Error::input("Codex is not logged in")
                .hint("run `codex login`, or set CODEX_API_KEY"));
        }
        Ok(())
    }

    fn homes(&self, _machine: &Machine) -> Vec<&'static Home> {
        vec![&CODEX]
    }

    /// The variables that hold Codex's keys. Each provider in its settings names one.
    fn keys(&self, machine: &Machine) -> Vec<String> {
        let settings =
            CODEX.real(machine).and_then(|it| std::fs::read_to_string(it.join("config.toml")).ok());
        let settings: Value = toml::from_str(&settings.unwrap_or_default()).unwrap_or_default();
        let providers =
            settings["model_providers"].as_object().into_iter().flat_map(|it| it.values());
        let named = providers
            .filter_map(|provider| provider["env_key"].as_str())
            .filter(|it| !it.is_empty());
        named.chain(CODEX.keys.iter().copied()).map(String::from).collect()
    }

    fn has_own_sandbox(&self, _backend: Backend) -> bool {
        self.0.permission_mode.as_deref() != Some("danger-full-access")
    }

    fn gives_cost(&self) -> bool {
        false
    }

    fn how_to_allow(&self, _denied: &[String]) -> String {
        "a wider sandbox in --permission-mode".into()
    }

    fn launch(&self, assignment: &Assignment<'_>, folder: &Path) -> Result<Launch> {
        let Worker { model, effort, permission_mode, .. } = self.0;
        let sandbox = permission_mode.as_deref().unwrap_or(DEFAULT_SANDBOX);
        let effort = effort.as_ref().map(|it| format!("model_reasoning_effort={}", to_json(it)));
        let mut words = vec!["codex", "exec", "--json", "--skip-git-repo-check", "-s", sandbox];
        words.extend(model.iter().flat_map(|model| ["-m", model]));
        // A dotted key could not hold a path with a dot in it.
        let root = crate::git::root_of(folder).unwrap_or(folder).to_string_lossy();
        let trust = assignment
            .copy(folder)
            .codex_trusts()
            .then(|| format!("projects={{{}={{trust_level=\"trusted\"}}}}", to_json(&root)));
        words.extend(effort.iter().chain(&trust).flat_map(|setting| ["-c", setting]));
        let mut words: Vec<OsString> = words.into_iter().map(OsString::from).collect();
        words.extend(["--output-schema".into(), assignment.write_strict_schema()?.into()]);
        if let Some(session) = assignment.session {
            // Without -C it would go back to the folder that the session began in.
            words.extend(["-C".into(), folder.into(), "resume".into(), (&session.id).into()]);
        }
        words.push("-".into());
        Ok(assignment.prompting(words, folder))
    }

    fn reader(&self, _report_file: &Path) -> Box<dyn Reader> {
        Box::new(Output { rollouts: Rollouts::under(home()), ..Output::default() })
    }
}

fn home() -> Option<PathBuf> {
    CODEX.real(&this_machine())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    r#type: String,
    thread_id: String,
    item: Item,
    usage: Tokens,
    error: Problem,
    message: String,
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

impl Tokens {
    fn total(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

#[derive(Default)]
struct Output {
    reply: Reply,
    /// Whether the turn was completed, which is the only time that it prints its tokens.
    has_bill: bool,
    /// An `error` with nothing after it yet. Codex often recovers from one.
    last_error: Option<String>,
    /// What the thread itself has used, leaving out its subagents.
    own_tokens: u64,
    rollouts: Rollouts,
}

impl Reader for Output {
    fn read(&mut self, line: &[u8]) {
        let reply = &mut self.reply;
        if line.starts_with(b"Error: thread/resume") {
            reply.trouble = Some(Trouble::NoSession);
        }
        let Ok(Line { r#type, thread_id, item, usage, error, message }) =
            serde_json::from_slice(line)
        else {
            return;
        };
        self.last_error = (r#type == "error").then_some(message);
        match (r#type.as_str(), item.r#type.as_str()) {
            ("thread.started", _) => reply.session = Session::named(&thread_id),
            ("item.completed", "agent_message") => reply.report = Some(item.text),
            ("item.completed", _) => reply.denied_tools.extend(item.denials()),
            ("turn.completed", _) => {
                (self.own_tokens, self.has_bill) = (usage.total(), true);
                if !reply.report.as_ref().is_some_and(|last| last.trim_start().starts_with('{')) {
                    reply.trouble =
                        Some(Trouble::no_report(&reply.report.take().unwrap_or_default()));
                }
            }
            ("turn.failed", _) => {
                (reply.report, reply.trouble) = (None, Some(Trouble::worded(error.message)))
            }
            _ => {}
        }
    }

    fn spent(&mut self, resumed: Option<&Session>) -> Usage {
        let (own, subagents) = self
            .reply
            .session
            .as_ref()
            .map(|it| self.rollouts.tokens_of(&it.id))
            .unwrap_or_default();
        self.reply.usage.tokens =
            subagents.saturating_add(if self.has_bill { self.own_tokens } else { own });
        let Some(session) = &mut self.reply.session else { return self.reply.usage };
        session.spent = self.reply.usage;
        session.spent_since(resumed)
    }

    fn finish(mut self: Box<Self>, ending: Ending) -> Result<Reply> {
        self.rollouts.look_again();
        self.spent(None);
        let Self { mut reply, has_bill, last_error, .. } = *self;
        // With no network it never gives up.
        let waiting = last_error.filter(|error| error.starts_with("Reconnecting"));
        if let (Ending::TimedOut(_), Some(message)) = (ending, waiting) {
            reply.trouble = Some(Trouble::Outage(message));
        }
        Ok(Reply { unknown: Unknown { tokens: !has_bill, cost: true }, ..reply })
    }
}

/// Turns a line of Codex's into steps. Codex does not say how many lines an edit changed.
pub(super) fn narrate(line: &Value, narrator: &mut Narrator) -> bool {
    match text_of(&line["type"]) {
        "thread.started" => narrator.add(StoryStep::Began { agent: "codex".into(), model: None }),
        "turn.started" | "item.updated" => {}
        "item.started" => narrate_item(&line["item"], false, narrator),
        "item.completed" => narrate_item(&line["item"], true, narrator),
        "turn.completed" => {
            let tokens = Tokens::deserialize(&line["usage"]).unwrap_or_default().total();
            narrator.add(StoryStep::Usage { tokens, cost_usd: None });
        }
        "turn.failed" => narrator.fail(text_of(&line["error"]["message"])),
        "error" if line["message"].is_string() => narrator.fail(text_of(&line["message"])),
        _ => return false,
    }
    true
}

fn narrate_item(whole: &Value, is_over: bool, narrator: &mut Narrator) {
    let (item, id) = (Item::deserialize(whole).unwrap_or_default(), text_of(&whole["id"]));
    let calls = match item.r#type.as_str() {
        "agent_message" if is_over => return narrator.say(&item.text),
        "reasoning" if is_over => return narrator.think(&item.text),
        "error" if is_over => return narrator.say(text_of(&whole["message"])),
        "command_execution" => vec![Call::Run(without_shell(&item.command))],
        "file_change" => item
            .changes
            .iter()
            .map(|it| Call::Edit { path: it.path.clone(), lines: None })
            .collect(),
        "mcp_tool_call" => vec![Call::Other(text_of(&whole["tool"]).into())],
        "web_search" => vec![Call::Other(format!("search: {}", text_of(&whole["query"])))],
        _ => return,
    };
    for (number, call) in calls.into_iter().enumerate() {
        let id = &format!("{id}.{number}");
        narrator.begin(id, call);
        if is_over && !item.denials().is_empty() {
            narrator.deny(id, None);
        }
        if is_over {
            let (failed, exit_code) = (item.status == "failed", item.exit_code);
            let output = whole["error"]["message"].as_str().unwrap_or(&item.aggregated_output);
            narrator.end(id, Outcome { failed, exit_code, output });
        }
    }
}

/// Codex gives each command as `/bin/bash -lc COMMAND`.
fn without_shell(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([_, flag, script]) if flag == "-lc" || flag == "-c" => script.clone(),
        _ => command.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_that_has_not_ended_is_counted_from_its_rollout() {
        let home = tempfile::tempdir().unwrap();
        let mut output =
            Output { rollouts: Rollouts::under(Some(home.path().into())), ..Output::default() };
        output.read(br#"{"type":"thread.started","thread_id":"t1"}"#);
        assert_eq!(output.spent(None).tokens, 0);

        let folder = home.path().join("sessions/2026/12/26");
        let count = |input| {
            let total = serde_json::json!({"input_tokens": input, "output_tokens": 50});
            serde_json::json!({"payload": {"info": {"total_token_usage": total}}})
        };
        let lines =
            format!("{}\n{}\n{{\"payload\":{{\"info\":null}}}}\n", count(1000), count(3000));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("rollout-2026-t1.jsonl"), lines).unwrap();
        output.rollouts.look_again();
        let resumed =
            Session { id: "t1".into(), spent: Usage { tokens: 1050, ..Usage::default() } };
        assert_eq!(output.spent(Some(&resumed)).tokens, 2000);
        let reply = Box::new(output).finish(Ending::Stopped).unwrap().after(Some(&resumed));
        assert_eq!((reply.usage.tokens, reply.unknown.tokens), (2000, true));
    }
}
