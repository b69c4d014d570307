//! Workers: the agents and commands that do a machine's work, as processes that outlive it.

pub mod claude;
pub mod codex;
mod first_error;
mod relay;
mod runtime;
mod spec;
mod step;
mod transcript;
mod usage;
mod watchdog;

use std::path::Path;

pub use self::first_error::from_first_error;
pub use self::runtime::{block_on, blocking};
pub use self::spec::{Program, Worker};
pub use self::step::{Ending, Launch, Step};
pub use self::transcript::{last_bytes, tail};
pub use self::usage::{Session, Usage, Usd};
pub use self::watchdog::{Pulse, Watch};
use crate::base::error::IoContext;
use crate::base::limits;
use crate::system::input;
use crate::system::process;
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
}

/// What a worker that has ended had to say.
#[derive(Debug, Default, PartialEq)]
pub struct Reply {
    /// Its report, as JSON.
    pub report: Option<String>,
    pub usage: Usage,
    /// Each as `TOOL` or `TOOL: DETAIL`.
    pub denied_tools: Vec<String>,
    pub trouble: Option<Trouble>,
    pub session: Option<Session>,
}

/// Why a worker could not do what it was asked.
#[derive(Debug, PartialEq)]
pub enum Trouble {
    /// Waiting will mend it.
    Quota {
        message: String,
        resets_at: Option<Timestamp>,
    },
    /// Only a person can mend it, and every other launch would meet it too.
    Login(String),
    /// It does not have the session that it was told to resume.
    NoSession,
    Other(String),
}

impl Trouble {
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
        let Assignment { prompt, packet, schema, schema_file, session } = *assignment;
        let agent =
            |words| Launch { words, input: prompt.into(), ..Launch::new(r#"exec "$@""#, folder) };
        if self.program != Program::Claude {
            std::fs::write(schema_file, schema).doing("write", schema_file)?;
        }
        Ok(match &self.program {
            Program::Claude => agent(claude::words(self, schema, session)),
            Program::Codex => {
                agent(codex::words(self, schema_file, session.map(|it| (it, folder))))
            }
            Program::Command(script) => {
                let mut launch = Launch { input: packet.into(), ..Launch::new(script, folder) };
                launch.env.push(("CONTRAIL_SCHEMA", schema_file.into()));
                let tools = Some(self.allow_tools.join(",")).filter(|tools| !tools.is_empty());
                let options = [
                    ("CONTRAIL_MODEL", &self.model),
                    ("CONTRAIL_EFFORT", &self.effort),
                    ("CONTRAIL_PERMISSION_MODE", &self.permission_mode),
                    ("CONTRAIL_ALLOW_TOOLS", &tools),
                ];
                launch.env.extend(
                    options
                        .into_iter()
                        .filter_map(|(name, value)| Some((name, value.as_ref()?.into()))),
                );
                launch
            }
        })
    }

    /// Reads the reply of a step that has ended. A command leaves its report in `report_file`.
    pub fn reply(&self, step: &Step, ending: Ending, report_file: &Path) -> Result<Reply> {
        /// `EX_TEMPFAIL` and `EX_NOPERM`, from sysexits.h.
        const TRY_LATER: Ending = Ending::Exited(75);
        const NOT_ALLOWED: Ending = Ending::Exited(77);
        Ok(match self.program {
            Program::Claude => claude::reply(transcript::lines(step)?),
            Program::Codex => codex::reply(transcript::lines(step)?),
            Program::Command(_) => Reply {
                trouble: match ending {
                    TRY_LATER => Some(Trouble::Quota {
                        message: "its worker is out of quota".into(),
                        resets_at: None,
                    }),
                    NOT_ALLOWED => Some(Trouble::Login("its worker is not logged in".into())),
                    _ => None,
                },
                ..Reply::from_file(report_file)?
            },
        })
    }

    /// The end of a log that this worker wrote to, as a person would want to read it.
    pub fn tail(&self, log: &Path) -> String {
        match self.program {
            Program::Claude | Program::Codex => transcript::spoken_tail(log),
            Program::Command(_) => tail(log),
        }
    }

    /// Fails if the worker's program is not there, which is better learned before nightfall.
    pub fn check_installed(&self, folder: &Path) -> Result<()> {
        let (program, hint) = match &self.program {
            Program::Claude => (
                Some("claude".into()),
                "install it with `npm install -g @anthropic-ai/claude-code`, and log in",
            ),
            Program::Codex => {
                (Some("codex".into()), "install it with `npm install -g @openai/codex`, and log in")
            }
            Program::Command(script) => {
                (program_of(script), "check its name, and that it is executable")
            }
        };
        let Some(program) = program.filter(|program| !is_installed(program, folder)) else {
            return Ok(());
        };
        Err(Error::input(format!("the worker {program:?} is not installed, or not on the PATH"))
            .hint(hint))
    }
}

impl Reply {
    /// Leaves out of its usage what the session that it `resumed` had spent before.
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

    /// The reply of a command that may have written a report.
    pub fn from_file(report_file: &Path) -> Result<Self> {
        let report =
            report_file.is_file().then(|| input::read_text(report_file, limits::REPORT_BYTES));
        Ok(Self { report: report.transpose()?, ..Self::default() })
    }
}

/// The program that a shell command starts with. Only running it would show what a word with an
/// expansion or an assignment in it means.
pub fn program_of(script: &str) -> Option<String> {
    let word = shlex::Shlex::new(script).next()?;
    (!word.contains(|c| "$`~*?[=(;&|<>".contains(c))).then_some(word)
}

/// Whether a shell in `folder` would find `program`.
pub fn is_installed(program: &str, folder: &Path) -> bool {
    // Given a path, some shells' `command -v` asks only whether it exists.
    if program.contains('/') {
        let file = folder.join(program);
        return file.is_file() && rustix::fs::access(&file, rustix::fs::Access::EXEC_OK).is_ok();
    }
    let mut shell = std::process::Command::new(step::SHELL);
    shell.args(["-c", r#"command -v -- "$1""#, "sh", program]).current_dir(folder);
    process::run(&mut shell, b"", process::LOOKUP_LIMIT).is_ok_and(|output| output.status.success())
}
