//! `contrail inflight`, with the flags, output and exit codes of the program that it replaces.

mod adapter;
mod add;
mod audit;
mod brief;
mod check;
mod done;
mod history;
pub mod hook;
mod init;
mod log;
mod plugin;
mod restore;
mod sessions;
mod show;
mod surroundings;
mod take;
mod trim;
mod wait;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::CommandFactory;
use serde_json::json;

pub use self::surroundings::paths;
use super::context::Format;
use super::{Context, Exit};
use crate::tracker::live::OpenTracker;
use crate::{Error, ErrorKind, Result};

/// Track what is still open across agent sessions, in inflight.md
///
/// Through a link named `inflight`, contrail is this command.
#[derive(clap::Parser)]
#[command(name = "inflight", max_term_width = 100)]
#[command(version = concat!("1.6 (contrail ", env!("CARGO_PKG_VERSION"), ")"))]
pub struct Args {
    /// The tracker [default: the one that `inflight path` prints]
    #[arg(long, global = true, value_name = "PATH", display_order = 850)]
    file: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    Init(init::Args),
    /// Print where the tracker is
    Path(Format),
    /// Print this session's tag
    Me(Format),
    Add(add::Args),
    Done(done::Args),
    Wait(wait::Args),
    Take(take::Args),
    Brief(brief::Args),
    Sessions(sessions::Args),
    Show(show::Args),
    Log(log::Args),
    History(history::Args),
    Check(check::Args),
    Trim(trim::Args),
    Restore(restore::Args),
    Audit(audit::Args),
    Adapter(adapter::Args),
    /// Take a harness's event, with its JSON on stdin; the exit code is always 0
    ///
    /// The events are session-start, pre-tool, post-tool, cwd-changed, session-end and heartbeat.
    /// With `--harness claude-code`, what it prints is wrapped as that program expects.
    Hook {
        /// The event, then `--harness NAME` if wanted
        #[arg(value_name = "EVENT", allow_hyphen_values = true)]
        words: Vec<OsString>,
    },
    #[command(subcommand)]
    Plugin(plugin::Command),
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let (ui, journal) = (cx.ui, &cx.journal);
        let Some(command) = self.command else {
            ui.say(Self::command().render_help());
            return Ok(Exit::DONE);
        };
        let tracker = &mut OpenTracker::new(
            &journal.store,
            paths(self.file.as_deref())?,
            journal.actor.clone(),
        );
        match command {
            Command::Init(args) => args.run(ui, tracker),
            Command::Path(format) => {
                let path = tracker.paths.tracker.display().to_string();
                if format.json {
                    ui.json(&json!({ "path": path }))
                } else {
                    ui.say(path)
                }
                Ok(Exit::DONE)
            }
            Command::Me(format) => {
                let session = surroundings::session().ok_or_else(surroundings::no_session)?;
                let tag = format!("[session {session}]");
                if format.json {
                    ui.json(&json!({ "session": session, "tag": tag }))
                } else {
                    ui.say(tag)
                }
                Ok(Exit::DONE)
            }
            Command::Add(args) => args.run(ui, tracker),
            Command::Done(args) => args.run(ui, tracker),
            Command::Wait(args) => args.run(ui, tracker),
            Command::Take(args) => args.run(ui, tracker),
            Command::Brief(args) => args.run(ui, tracker, journal),
            Command::Sessions(args) => args.run(ui, tracker),
            Command::Show(args) => args.run(ui, tracker),
            Command::Log(args) => args.run(ui, tracker),
            Command::History(args) => args.run(ui, tracker),
            Command::Check(args) => args.run(ui, tracker),
            Command::Trim(args) => args.run(ui, tracker),
            Command::Restore(args) => args.run(ui, tracker),
            Command::Audit(args) => args.run(ui, tracker),
            Command::Adapter(args) => args.run(ui, &tracker.paths),
            Command::Hook { mut words } => {
                words.extend(self.file.into_iter().flat_map(|file| ["--file".into(), file.into()]));
                Ok(hook::run(&words))
            }
            Command::Plugin(command) => command.run(ui, &tracker.paths),
        }
    }
}

pub fn manner(error: &Error) -> (&'static str, Exit) {
    match (error.kind(), Exit::from(error)) {
        (ErrorKind::NotFound, _) => ("error: ", Exit::FINDINGS),
        (_, exit @ Exit(3..)) => ("REFUSED: ", exit),
        (_, exit) => ("error: ", exit),
    }
}

/// For the commands to which a missing tracker is bad usage, and not a miss.
fn as_usage(error: Error) -> Error {
    if error.kind() == ErrorKind::NotFound { error.with_kind(ErrorKind::Input) } else { error }
}

/// Reads free text, which may begin with a dash. A mistyped flag is still refused.
fn free_text(text: &str) -> Result<String, &'static str> {
    let is_flag = text.starts_with("--") && text.len() > 2 && !text.contains(char::is_whitespace);
    if is_flag { Err("there is no such flag") } else { Ok(text.into()) }
}
