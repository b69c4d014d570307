//! `contrail episode`.

mod begin;
mod close;
mod import;
mod list;
mod observations;
mod packet;
mod report;
mod run;
mod show;
mod stats;
mod timer;
mod todo;

use std::path::PathBuf;

use serde_json::json;

use self::report::{Evaluator, Executor, Planner};
use super::context::{Format, variable};
use super::{Context, Exit, Ui};
use crate::Result;
use crate::episode::live::Folder;
use crate::episode::progress::Episode;

/// Plan, execute and evaluate one piece of work in one heartbeat, with the rules enforced
#[derive(clap::Args)]
pub struct Args {
    /// The agent's working folder [default: the current one]
    #[arg(long, global = true, value_name = "DIR", display_order = 850)]
    dir: Option<PathBuf>,
    /// Record text even if it looks like a credential
    #[arg(long, global = true, display_order = 851)]
    force: bool,
    #[command(flatten)]
    format: GlobalFormat,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Args)]
struct GlobalFormat {
    /// Print JSON
    #[arg(long, global = true, display_order = 852)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    Run(Box<run::Args>),
    Begin(begin::Args),
    /// Record the planner's objective and plan
    Plan(report::Args<Planner>),
    /// Record the executor's report
    Executed(report::Args<Executor>),
    /// Record the evaluator's verdict
    Evaluate(report::Args<Evaluator>),
    Block(close::Block),
    Close(close::Args),
    Packet(packet::Args),
    List(list::Args),
    Show(show::Args),
    /// Count the episodes by status, domain and evaluations
    Stats,
    Observations(observations::Args),
    /// List, add and close todos
    #[command(subcommand)]
    Todo(todo::Command),
    /// List, add and deal with timers
    #[command(subcommand)]
    Timer(timer::Command),
    Import(import::Args),
}

/// What every command here works with.
struct Here<'a> {
    ui: &'a Ui,
    folder: Folder<'a>,
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let named =
            if let Command::Import(import) = &self.command { import.folder() } else { None };
        let path = named.or(self.dir).or_else(|| variable("CONTRAIL_AGENT_DIR").map(PathBuf::from));
        let mut folder =
            Folder::open(&cx.journal.store, &path.unwrap_or(".".into()), cx.journal.actor.clone())?;
        folder.force = self.force;
        let here = &mut Here { ui: cx.ui, folder, format: Format { json: self.format.json } };
        match self.command {
            Command::Run(args) => args.run(here, cx),
            Command::Begin(args) => args.run(here),
            Command::Plan(args) => args.run(here),
            Command::Executed(args) => args.run(here),
            Command::Evaluate(args) => args.run(here),
            Command::Block(args) => args.run(here),
            Command::Close(args) => args.run(here),
            Command::Packet(args) => args.run(here),
            Command::List(args) => args.run(here),
            Command::Show(args) => args.run(here),
            Command::Stats => stats::run(here),
            Command::Observations(args) => args.run(here),
            Command::Todo(command) => command.run(here),
            Command::Timer(command) => command.run(here),
            Command::Import(args) => args.run(here),
        }
    }
}

impl Here<'_> {
    /// Says where an episode stands after a step, and what comes next.
    fn stands(&self, episode: &Episode, text: impl std::fmt::Display) -> Result<Exit> {
        let next = episode.closed.is_none().then(|| episode.next_command());
        if self.format.json {
            let mut listing = json!(list::Row::from(self.folder.agent().find(&episode.path)?));
            listing["next"] = json!(next);
            self.ui.json(&listing);
        } else {
            self.ui.say(text);
            next.iter().for_each(|next| self.ui.note(format_args!("next: {next}")));
        }
        Ok(Exit::DONE)
    }

    /// Prints the outcome of a small change.
    fn did(&self, id: &str, text: impl std::fmt::Display) -> Result<Exit> {
        if self.format.json {
            self.ui.json(&json!({ "id": id }))
        } else {
            self.ui.say(text)
        }
        Ok(Exit::DONE)
    }
}
