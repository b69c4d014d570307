//! Workers: the agents and commands that do a machine's work, as processes that outlive it.

mod acp;
mod agent;
mod answer;
mod capped_log;
mod claude;
mod codex;
mod command;
mod confine;
mod daemons;
mod first_error;
mod installed;
mod meter;
mod ports;
mod python;
mod relay;
mod rollouts;
mod rules;
mod runtime;
mod spec;
mod step;
mod story;
#[cfg(test)]
mod tests;
mod tether;
mod transcript;
mod trust;
mod usage;
mod watchdog;

use std::path::Path;

pub use self::acp::run_client as run_acp_client;
pub use self::answer::{Run, mask};
pub use self::capped_log::{RELAY, relay};
pub use self::confine::{Cell, check_apart};
pub use self::daemons::{end_processes, processes_of};
pub use self::first_error::{from_first_error, plain_lines};
pub use self::installed::{is_installed, is_on_path, program_of};
pub use self::meter::Meter;
pub use self::ports::Ports;
pub use self::python::python_path;
pub use self::runtime::{block_on, block_on_with_thread, blocking};
pub use self::spec::{Byline, Program, Worker};
pub use self::step::{Ending, Launch, Step};
pub use self::story::{Story, StoryStep};
#[cfg(feature = "temporal")]
pub use self::transcript::last_bytes;
pub use self::transcript::{end_of_output, tail};
pub use self::usage::{Session, Spend, Unknown, Usage, Usd, Week};
pub use self::watchdog::{Pulse, Watch};
use crate::base::error::IoContext;
use crate::base::limits;
use crate::system::input;
use crate::{Error, Result, Timestamp};

/// What a worker is asked, in both of the forms that workers take.
pub struct Assignment<'a> {
    /// For an agent.
    pub prompt: &'a str,
    /// For a command: a JSON object.
    pub packet: &'a str,
    /// The JSON Schema of the report, and a path at which it may be written out.
    pub schema: &'a str,
    pub schema_file: &'a Path,
    /// The session to go on in, if the agent can.
    pub session: Option<&'a Session>,
    /// The most that this run may cost, for a worker that can hold itself to that.
    pub max_usd: Option<Usd>,
    /// The person's own folder, of which the agent's is a copy.
    pub original: &'a Path,
}

impl Assignment<'_> {
    fn copy<'a>(&'a self, folder: &'a Path) -> trust::Copy<'a> {
        trust::Copy { folder, original: self.original }
    }

    /// The schema as a file, for strict modes. They want every property required.
    fn write_strict_schema(&self) -> Result<&Path> {
        let schema: serde_json::Value = serde_json::from_str(self.schema).unwrap_or_default();
        let names = schema["properties"].as_object().into_iter().flat_map(|it| it.keys());
        let optional = names.filter(|name| {
            !schema["required"].as_array().is_some_and(|it| it.contains(&name.as_str().into()))
        });
        let optional = String::from_iter(optional.map(|name| format!("{name:?},")));
        // As text, since the order of the properties is the order in which a model writes them.
        std::fs::write(
            self.schema_file,
            self.schema.replacen("\"required\":[", &format!("\"required\":[{optional}"), 1),
        )
        .doing("write", self.schema_file)?;
        Ok(self.schema_file)
    }

    /// Runs the program that `words` name, with the prompt as its input.
    fn prompting(&self, words: Vec<std::ffi::OsString>, folder: &Path) -> Launch {
        Launch { words, input: self.prompt.into(), ..Launch::new(r#"exec "$@""#, folder) }
    }
}

/// What a worker that has ended had to say.
#[derive(Debug, Default, PartialEq)]
pub struct Reply {
    /// The worker's report, as JSON.
    pub report: Option<String>,
    pub usage: Usage,
    pub unknown: Unknown,
    /// Each as `TOOL` or `TOOL: DETAIL`.
    pub denied_tools: Vec<String>,
    pub trouble: Option<Trouble>,
    pub session: Option<Session>,
    pub week: Option<Week>,
}

/// Why a worker could not do what it was asked.
#[derive(Debug, PartialEq)]
pub enum Trouble {
    /// The worker is out of quota, which waiting will mend.
    Quota {
        message: String,
        resets_at: Option<Timestamp>,
    },
    /// The worker's service is down, or out of reach. Waiting will mend that too.
    Outage(String),
    /// The worker stopped at the assignment's `max_usd`.
    OverBudget,
    /// Only a person can mend it, and every other launch would meet it too.
    Login(String),
    /// The worker does not have the session that it was told to resume.
    NoSession,
    Other(String),
}

impl Trouble {
    /// For an error that carries no code, so that its wording is all that there is to go by.
    fn worded(message: String) -> Self {
        let lower = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        if says(&["unauthorized", "not logged in", "sign in again", "log in again"])
            || says(&[
                "api key not valid",
                "incorrect api key",
                "invalid api key",
                "invalid x-api-key",
            ])
            || says(&["credit balance", "out of credits", "billing details", "payment required"])
        {
            Self::Login(message)
        } else if says(&["usage limit", "rate limit", "too many requests", "quota", "at capacity"])
        {
            Self::Quota { message, resets_at: None }
        } else if says(&["status 5", "status: 5", "high demand", "stream disconnected"])
            || says(&[
                "connection failed",
                "error sending request",
                "request timed out",
                "cannot connect",
            ])
        {
            Self::Outage(message)
        } else {
            Self::Other(message)
        }
    }

    /// An agent that gives up tends to say why in prose, and exit 0.
    fn no_report(last_words: &str) -> Self {
        Self::Other(match last_words.trim() {
            "" => "it ended without a report".into(),
            said => format!("it ended without a report, saying: {said}"),
        })
    }
}

impl Worker {
    /// The process that carries out `assignment` in `folder`.
    pub fn launch(&self, assignment: &Assignment<'_>, folder: &Path) -> Result<Launch> {
        self.agent().launch(assignment, folder)
    }

    /// Reads the reply of a step that has ended. A command leaves its report in `report_file`.
    fn reply(&self, step: &Step, ending: Ending, report_file: &Path) -> Result<Reply> {
        self.reply_in(transcript::lines(step)?, ending, report_file)
    }

    /// [`Self::reply`], from the lines that it printed.
    pub fn reply_in(
        &self,
        lines: impl Iterator<Item = Vec<u8>>,
        ending: Ending,
        report_file: &Path,
    ) -> Result<Reply> {
        let mut reader = self.agent().reader(report_file);
        lines.for_each(|line| reader.read(&line));
        reader.finish(ending)
    }

    /// The end of a log that this worker wrote to, as a person would want to read it.
    pub fn tail(&self, log: &Path) -> String {
        match self.program {
            Program::Command(_) => tail(log),
            _ => transcript::spoken_tail(log),
        }
    }

    /// Fails if the worker's program is not there, which is better learned before nightfall.
    pub fn check_installed(&self, folder: &Path) -> Result<()> {
        match self.agent().program() {
            Some((program, hint)) if !is_installed(&program, folder) => {
                let problem =
                    format!("the worker {program:?} is not installed, or not on the PATH");
                Err(Error::input(problem).hint(hint))
            }
            _ => Ok(()),
        }
    }

    /// The agents on this machine that are logged in. With none, the error says what each lacks.
    pub fn ready_here(folder: &Path) -> Result<Vec<Self>> {
        let known = ["claude", "codex", "acp:gemini", "acp:opencode"].into_iter();
        let installed =
            known.filter(|name| is_on_path(name.trim_start_matches(acp::PREFIX))).map(Self::of);
        let (ready, faults): (Vec<_>, Vec<_>) =
            installed.map(|it| it.check_ready(folder).map(|()| it)).partition(Result::is_ok);
        if !ready.is_empty() {
            return ready.into_iter().collect();
        }
        let none = || {
            Error::input("no coding agent is installed: contrail looked for claude, codex, gemini and opencode").hint("install one, as with `npm install -g @anthropic-ai/claude-code`, and log in")
        };
        Err(faults
            .into_iter()
            .find_map(Result::err)
            .unwrap_or_else(none)
            .hint("or name a worker with --worker"))
    }

    /// Fails unless the worker is installed, new enough and logged in. No turn is paid for.
    pub fn check_ready(&self, folder: &Path) -> Result<()> {
        self.check_installed(folder)?;
        self.agent().check_ready(folder)
    }
}

impl Reply {
    /// Takes out of the reply's usage what the session that it `resumed` had spent before.
    pub fn after(mut self, resumed: Option<&Session>) -> Self {
        if let Some((session, resumed)) =
            self.session.as_mut().zip(resumed).filter(|(now, then)| now.id == then.id)
        {
            match session.spent == Usage::default() {
                true => session.spent = resumed.spent,
                false => self.usage = session.spent.since(resumed.spent),
            }
        }
        self
    }

    /// Whether an agent got as far as its report and its bill.
    pub fn is_whole(&self) -> bool {
        self.trouble.is_none() && self.report.is_some() && !self.unknown.tokens
    }

    /// The reply of a command that may have written a report.
    pub fn from_file(report_file: &Path) -> Result<Self> {
        let report =
            report_file.is_file().then(|| input::read_own_file(report_file, limits::REPORT_BYTES));
        Ok(Self { report: report.transpose()?, ..Self::default() })
    }
}
