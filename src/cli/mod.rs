//! The command line: parse, call the library, present. It holds no rules.
//!
//! This module is public only so that the binary can reach it, and is no part of the library's
//! interface.

mod acp_client;
mod bad_page;
mod config;
mod context;
mod demo;
mod diagnostics;
mod doctor;
#[cfg(test)]
mod documented;
mod episode;
mod flight;
mod inbox;
mod inflight;
mod internal;
mod journal;
mod manuals;
mod mcp;
mod mission;
#[cfg(test)]
mod reference;
mod sandbox_options;
mod serve;
mod service;
mod setup;
mod ui;
mod worker;
mod worker_options;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::context::Context;
use self::ui::Ui;
use crate::{Error, ErrorKind, Result};

/// Puts the few commands that most people need, as `before_help`, ahead of the whole list.
const HELP_TEMPLATE: &str = "{about}\n\n{usage-heading} {usage}\n\n{before-help}{all-args}";

const A_NIGHT: &str = "\
A night:
  demo            See one, with no key or network
  night           Fly the plan that you have while you sleep
  inbox           In the morning, see what needs you. `contrail` alone does the same
  flight pr       Open a pull request";

/// Runs coding agents overnight, and keeps an exact record of what they did
#[derive(Parser)]
#[command(name = "contrail", version, max_term_width = 100)]
#[command(help_template = HELP_TEMPLATE, before_help = A_NIGHT, subcommand_help_heading = "All commands")]
struct Cli {
    /// Print diagnostics on stderr; twice for more. RUST_LOG is honoured too
    #[arg(short, long, global = true, action = clap::ArgAction::Count, display_order = 900)]
    verbose: u8,
    #[command(subcommand)]
    command: Option<Command>,
}

// Building every command's arguments would be a tenth of an `append`, so only the chosen one's are
// built. The list in `--help` therefore needs each summary here.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Fly an example that builds a small program in a scratch repository
    Demo(demo::Args),
    /// Fly a plan, a task or GitHub's issues tonight, with everything else worked out
    Night(Box<flight::night::Args>),
    /// Show what needs you, in every workspace, with the command that deals with each
    Inbox(inbox::Args),
    /// Serve the inbox, the flights and the journal as a web page, on this machine only
    Serve(serve::Args),
    /// Fly a graph of milestones in parallel, parking only the decisions that a person must make
    #[command(subcommand)]
    Flight(flight::Command),
    /// Give Claude Code, Codex or Hermes the tracker's hooks and contrail's skills
    Setup(setup::Args),
    /// Have the system resume your flights after a reboot
    #[command(subcommand)]
    Service(service::Command),
    /// Serve the commands to an agent as MCP tools, over stdio
    Mcp(mcp::Args),
    /// Check the journal, git, tmux, the workers and the hooks; exit 1 if any is broken
    Doctor(doctor::Args),
    /// Plan, execute and evaluate one piece of work in one heartbeat, with the rules enforced
    Episode(episode::Args),
    /// Pin one version of a prompt, launch it once on a person's word, and trace what came of it
    Mission(mission::Args),
    /// Track what is still open across agent sessions, in inflight.md
    Inflight(inflight::Args),
    #[command(flatten)]
    Journal(journal::Command),
    /// Fly other machines' legs, taken from a Temporal queue
    Worker(worker::Args),
    /// Print the script that completes contrail's commands in a shell
    Completions(manuals::Completions),
    /// Print the man page
    Man(manuals::Man),
    /// Talk to one agent for a leg or a role. contrail starts this itself
    #[command(hide = true)]
    AcpClient,
}

/// How a command that ran to its end turned out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Exit(u8);

impl Exit {
    const DONE: Self = Self(0);
    const FINDINGS: Self = Self(1);
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        Self(match error.kind() {
            ErrorKind::Failed | ErrorKind::Damaged => 1,
            ErrorKind::Input | ErrorKind::NotFound => 2,
            ErrorKind::Busy | ErrorKind::Conflict => 3,
            ErrorKind::Refused => 4,
            ErrorKind::Credential => 5,
        })
    }
}

/// Runs the program. Through a link with the name of a tool that it replaces, it is that tool.
pub fn main() -> ExitCode {
    let words: Vec<OsString> = std::env::args_os().collect();
    if let Some(exit) = words.get(1..).and_then(internal::run) {
        return exit.into();
    }
    let called = words.first().and_then(|program| Path::new(program).file_name());
    let tool = usize::from(called.is_none_or(|name| name != "inflight"));
    // A hook runs before every tool call, so it does not wait for the whole parser to be built.
    if let Some([name, verb, rest @ ..]) = words.get(tool..)
        && (tool == 0 || name == "inflight")
        && verb == "hook"
        && !rest.iter().any(|word| word == "--help")
    {
        return inflight::hook::run(rest).into();
    }
    let cli = match tool {
        0 => Cli { verbose: 0, command: Some(Command::Inflight(inflight::Args::parse())) },
        _ if called.is_some_and(|name| name == "miadi-run") => {
            Cli { verbose: 0, command: Some(Command::Mission(mission::Args::parse_as_script())) }
        }
        _ => Cli::parse(),
    };
    diagnostics::install(cli.verbose);
    bad_page::report_as_damage();
    let command = cli.command.unwrap_or(Command::Inbox(inbox::Args::bare()));
    let (ui, manner) = (Ui::new(), command.manner());
    let outcome = Context::from_environment(&ui).and_then(|mut cx| command.run(&mut cx));
    let exit = ui.finish(outcome).unwrap_or_else(|error| {
        let (prefix, exit) = manner(&error);
        ui.error_as(prefix, &error);
        exit
    });
    exit.into()
}

impl Command {
    fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        match self {
            Self::Demo(args) => args.run(cx),
            Self::Night(args) => args.run(cx),
            Self::Inbox(args) => args.run(cx),
            Self::Serve(args) => args.run(cx),
            Self::Flight(command) => command.run(cx),
            Self::Episode(args) => args.run(cx),
            Self::Mission(args) => args.run(cx),
            Self::Inflight(args) => args.run(cx),
            Self::Journal(command) => command.run(cx),
            Self::Worker(args) => args.run(cx),
            Self::Setup(args) => args.run(cx),
            Self::Service(command) => command.run(cx),
            Self::Mcp(args) => args.run(cx),
            Self::Doctor(args) => args.run(cx),
            Self::Completions(args) => args.run(cx),
            Self::Man(args) => args.run(cx),
            Self::AcpClient => acp_client::run(),
        }
    }

    /// How an error opens, and the exit code for it. A replaced tool keeps its own.
    fn manner(&self) -> fn(&Error) -> (&'static str, Exit) {
        match self {
            Self::Mission(_) => mission::manner,
            Self::Inflight(_) => inflight::manner,
            _ => |error| ("error: ", error.into()),
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(Exit(code): Exit) -> Self {
        code.into()
    }
}
