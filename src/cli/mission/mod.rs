//! `contrail mission`, with the verbs, flags and exit codes of the script that it replaces.

mod create;
mod launch;
mod observe;
mod prepare;
mod resolve;
mod show;
mod surroundings;

use serde::Serialize;
use serde_json::json;

pub use self::surroundings::services;
use super::ui::{self, ATTENTION};
use super::{Context, Exit, Ui};
use crate::base::text;
use crate::mission::live::{Done, Fault, Missions, Setback};
use crate::{Error, ErrorKind, Result};

/// Pin one version of a prompt, launch it once on a person's word, and trace what came of it
///
/// Through a link named `miadi-run`, contrail is this command.
#[derive(clap::Parser)]
#[command(name = "miadi-run", max_term_width = 100)]
pub struct Args {
    /// Print JSON
    #[arg(long, global = true, display_order = 850)]
    json: bool,
    /// Record text even if it looks like a credential
    #[arg(long, global = true, display_order = 851)]
    force: bool,
    #[command(subcommand)]
    command: Command,
    /// Whether contrail was called by the script's name.
    #[arg(skip)]
    is_script: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    Create(create::Args),
    Resolve(resolve::Args),
    Prepare(prepare::Args),
    Launch(launch::Args),
    /// Print a mission's prompt from its provider; exit 5 if that is no longer the pinned text
    Prompt {
        /// The mission, as PROMPT.vN
        mission: String,
    },
    Observe(observe::Args),
    /// Print a mission's record
    Show {
        /// The mission, as PROMPT.vN
        mission: String,
    },
    /// List the missions, oldest first
    List,
    /// Deliver the observations and the episode relations that are still owed
    Sync {
        /// Only this mission's
        mission: Option<String>,
    },
}

/// What every verb works with.
struct Here<'a> {
    ui: &'a Ui,
    missions: Missions<'a>,
    json: bool,
    is_script: bool,
}

impl Args {
    pub fn parse_as_script() -> Self {
        Self { is_script: true, ..clap::Parser::parse() }
    }

    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        cx.journal.force = self.force;
        let missions = Missions { journal: &cx.journal, services: services()? };
        match self.command.run(&Here {
            ui: cx.ui,
            missions,
            json: self.json,
            is_script: self.is_script,
        }) {
            Ok(exit) => Ok(exit),
            Err(Setback { fault: None, error }) => Err(error),
            Err(Setback { fault: Some(fault), error }) => {
                cx.ui.error(&error);
                Ok(Exit(match fault {
                    Fault::Unauthorized => 3,
                    Fault::Changed => 5,
                    Fault::NoPlan => 6,
                    Fault::NoSeat => 7,
                    Fault::Guarded => 9,
                }))
            }
        }
    }
}

impl Command {
    fn run(self, here: &Here<'_>) -> Result<Exit, Setback> {
        let Here { ui, missions, .. } = here;
        Ok(match self {
            Self::Create(args) => args.run(here)?,
            Self::Resolve(args) => args.run(here)?,
            Self::Prepare(args) => args.run(here)?,
            Self::Launch(args) => args.run(here)?,
            Self::Observe(args) => args.run(here)?,
            Self::Prompt { mission } => {
                let (pin, text) = missions.prompt(&mission)?;
                let shown = json!({"mission": mission, "reference": pin.reference, "sha256": pin.sha256, "text": text});
                here.print(&shown, |_| ui.verbatim(&text))
            }
            Self::Show { mission } => here
                .print(&missions.show(&mission)?, |record| show::record(ui, record, record.state)),
            Self::List => here.print(&missions.list()?, |all| show::list(ui, all)),
            Self::Sync { mission } => {
                let Done { value: delivered, shortfalls, .. } =
                    missions.sync(mission.as_deref())?;
                let pending = missions.owed()?;
                let value = json!({"delivered": delivered, "pending": pending});
                here.report(Done::owing(value, shortfalls), |_| {
                    ui.say(format_args!(
                        "delivered {}; {pending} still pending",
                        text::count(delivered, "item")
                    ));
                })
            }
        })
    }
}

impl Here<'_> {
    fn print<T: Serialize>(&self, value: &T, in_words: impl FnOnce(&T)) -> Exit {
        if self.json {
            self.ui.json(value)
        } else {
            in_words(value)
        }
        Exit::DONE
    }

    /// Prints what was recorded, and then what could not be passed on.
    fn report<T: Serialize>(
        &self,
        Done { value, shortfalls, warnings }: Done<T>,
        in_words: impl FnOnce(&T),
    ) -> Exit {
        self.print(&value, in_words);
        if shortfalls.is_empty() && warnings.is_empty() {
            return Exit::DONE;
        }
        self.ui.flush();
        warnings.iter().chain(&shortfalls).for_each(|it| ui::remark(ATTENTION, "warning: ", it));
        if !shortfalls.is_empty() {
            self.ui.note(
                "hint: once the cause is gone, `contrail mission sync` delivers what is still owed",
            );
        }
        Exit(8)
    }
}

pub fn manner(error: &Error) -> (&'static str, Exit) {
    let code = match error.kind() {
        ErrorKind::Input | ErrorKind::Credential => 2,
        ErrorKind::NotFound | ErrorKind::Refused | ErrorKind::Conflict => 4,
        ErrorKind::Failed | ErrorKind::Damaged | ErrorKind::Busy => 1,
    };
    ("error: ", Exit(code))
}
