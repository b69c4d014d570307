//! Any agent that speaks the Agent Client Protocol, version 1.
//!
//! The agent's stdio has to stay connected for as long as it works, so the client is a process of
//! the step's own. It prints what the agent sends and adds [`Note`]s, from which the reply is read.

mod client;
mod connection;
mod narration;
mod permissions;
mod schema;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::client::run as run_client;
pub(super) use self::narration::narrate;
use super::agent::{Agent, Reader};
use super::confine::homes::{self, GEMINI, Home};
use super::{
    Assignment, Ending, Launch, Reply, Session, Trouble, Unknown, Usage, Usd, Worker, rules,
};
use crate::base::json::to_json;
use crate::base::sandbox::Machine;
use crate::system::process;
use crate::{Error, Result};

pub(super) const PREFIX: &str = "acp:";

pub(super) struct Acp<'a> {
    pub worker: &'a Worker,
    pub command: &'a str,
}

/// An agent that can be named by its program alone.
struct Known {
    program: &'static str,
    command: &'static str,
    install: &'static str,
    gives_cost: bool,
    /// Whether the agent's tokens are those of the whole prompt, and not of the model's last reply alone.
    gives_all_tokens: bool,
    home: Option<&'static Home>,
    /// The folders that the agent may write. Its settings are not among them, since the person runs
    /// those unconfined.
    state_folders: &'static [&'static str],
}

const KNOWN: [Known; 2] = [
    Known {
        program: "gemini",
        command: "gemini --acp",
        install: "install it with `npm install -g @google/gemini-cli`, and log in",
        gives_cost: false,
        gives_all_tokens: true,
        home: Some(&GEMINI),
        state_folders: &[],
    },
    Known {
        program: "opencode",
        // Left to itself it asks about nothing, so nothing could be denied.
        command: r#"OPENCODE_PERMISSION='{"bash":"ask","edit":"ask","webfetch":"ask"}' opencode acp"#,
        install: "install it with `npm install -g opencode-ai`, and log in",
        gives_cost: true,
        gives_all_tokens: false,
        home: None,
        state_folders: &[
            "$XDG_DATA_HOME/opencode",
            "$XDG_STATE_HOME/opencode",
            "$XDG_CACHE_HOME/opencode",
        ],
    },
];

/// What the client is to do. It reads this on its standard input.
#[derive(Serialize, Deserialize)]
struct Order {
    command: String,
    worker: Worker,
    prompt: String,
    schema: String,
    session: Option<Session>,
    max_usd: Option<Usd>,
}

/// A line that the client adds to the agent's own.
#[derive(Serialize, Deserialize)]
#[serde(tag = "contrail", rename_all = "snake_case")]
enum Note {
    Began {
        agent: String,
        model: Option<String>,
        session: String,
    },
    /// A line of the agent's that is not a message. Agents print many, to little purpose.
    Printed {
        text: String,
    },
    Denied {
        call: String,
        what: String,
    },
    /// The total is the session's, and takes in its earlier runs.
    Spent {
        total: Usage,
        run: Usage,
        unknown: Unknown,
        ends_turn: bool,
    },
    Reported {
        report: String,
    },
    OverBudget,
    /// The code is the agent's own, if it answered with an error.
    Failed {
        code: Option<i64>,
        message: String,
    },
}

impl Acp<'_> {
    fn known(&self) -> Option<&'static Known> {
        let program = super::program_of(self.command)?;
        KNOWN.iter().find(|known| Path::new(&program).ends_with(known.program))
    }
}

impl Agent for Acp<'_> {
    fn program(&self) -> Option<(String, &'static str)> {
        let hint =
            self.known().map_or("check its name, and that it is executable", |it| it.install);
        Some((super::program_of(self.command)?, hint))
    }

    fn check_options(&self) -> Result<()> {
        if self.command.is_empty() || self.command.contains('\0') {
            return Err(Error::input("there is no command after `acp:`")
                .hint("give acp:gemini, acp:opencode, or 'acp:COMMAND'"));
        }
        self.worker.allow_tools.iter().try_for_each(|rule| permissions::check_rule(rule))
    }

    fn homes(&self, machine: &Machine) -> Vec<&'static Home> {
        self.known().map_or_else(|| homes::present(machine), |known| Vec::from_iter(known.home))
    }

    fn state_folders(&self, machine: &Machine) -> Vec<PathBuf> {
        let folders = self.known().into_iter().flat_map(|known| known.state_folders);
        folders.filter_map(|folder| machine.expand(folder).pop()).collect()
    }

    fn always_gives_cost(&self) -> bool {
        self.known().is_some_and(|known| known.gives_cost)
    }

    fn gives_cost(&self) -> bool {
        self.known().is_none_or(|known| known.gives_cost)
    }

    fn bills_on_interrupt(&self) -> bool {
        false
    }

    fn how_to_allow(&self, denied: &[String]) -> String {
        rules::flags(denied, permissions::rules_for)
    }

    fn launch(&self, assignment: &Assignment<'_>, folder: &Path) -> Result<Launch> {
        let known = KNOWN.iter().find(|known| known.program.eq_ignore_ascii_case(self.command));
        let order = Order {
            command: known.map_or(self.command, |known| known.command).into(),
            worker: self.worker.clone(),
            prompt: assignment.prompt.into(),
            schema: assignment.schema.into(),
            session: assignment.session.cloned(),
            max_usd: assignment.max_usd,
        };
        let words = vec![process::this_program()?.into(), "acp-client".into()];
        let mut launch = Launch { input: to_json(&order), ..assignment.prompting(words, folder) };
        if self.known().is_some_and(|it| it.program == "gemini")
            && assignment.copy(folder).gemini_trusts()
        {
            launch.env.push(("GEMINI_CLI_TRUST_WORKSPACE", "true".into()));
        }
        Ok(launch)
    }

    fn reader(&self, _report_file: &Path) -> Box<dyn Reader> {
        let unknown = Unknown { tokens: true, cost: true };
        let undercounts = self.known().is_some_and(|known| !known.gives_all_tokens);
        Box::new(Notes {
            undercounts,
            reply: Reply { unknown, ..Reply::default() },
            run: Usage::default(),
        })
    }
}

struct Notes {
    undercounts: bool,
    reply: Reply,
    run: Usage,
}

impl Reader for Notes {
    fn read(&mut self, line: &[u8]) {
        let (reply, is_note) = (&mut self.reply, line.starts_with(br#"{"contrail":"#));
        let Some(Ok(note)) = is_note.then(|| serde_json::from_slice(line)) else { return };
        match note {
            Note::Began { session, .. } => reply.session = Session::named(&session),
            Note::Printed { .. } => {}
            Note::Denied { what, .. } => reply.denied_tools.push(what),
            Note::Spent { total, run, unknown, .. } => {
                (reply.usage, reply.unknown, self.run) = (total, unknown, run);
                reply.session.iter_mut().for_each(|session| session.spent = total);
            }
            Note::Reported { report } => reply.report = Some(report),
            Note::OverBudget => reply.trouble = Some(Trouble::OverBudget),
            Note::Failed { code, message } => reply.trouble = Some(trouble(code, message)),
        }
    }

    fn spent(&mut self, _resumed: Option<&Session>) -> Usage {
        self.run
    }

    fn finish(mut self: Box<Self>, _ending: Ending) -> Result<Reply> {
        self.reply.unknown.tokens |= self.undercounts;
        Ok(self.reply)
    }
}

/// The protocol has a code for a login alone. Agents pass on their service's status, or only its words.
fn trouble(code: Option<i64>, message: String) -> Trouble {
    match code {
        None => Trouble::Other(message),
        Some(connection::LOG_IN | 401) => Trouble::Login(message),
        Some(429) => Trouble::Quota { message, resets_at: None },
        Some(code) => match Trouble::worded(message) {
            Trouble::Other(message) if (500..600).contains(&code) => Trouble::Outage(message),
            trouble => trouble,
        },
    }
}
