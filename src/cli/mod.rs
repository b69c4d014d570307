//! The command line: parse, call the library, present. It holds no rules.
//!
//! This module is public only so that the binary can reach it, and is no part of the library's
//! interface.

mod bad_page;
mod config;
mod context;
mod demo;
mod diagnostics;
mod flight;
mod journal;
mod ui;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::context::Context;
use self::ui::Ui;
use crate::{Error, ErrorKind, Result};

/// An exact, replayable journal and flight driver for coding agents that work overnight
///
/// Start with `contrail demo`.
#[derive(Parser)]
#[command(name = "contrail", version, max_term_width = 100)]
struct Cli {
    /// Print diagnostics on stderr; twice for more. RUST_LOG is honoured too
    #[arg(short, long, global = true, action = clap::ArgAction::Count, display_order = 900)]
    verbose: u8,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    #[command(subcommand)]
    Flight(flight::Command),
    #[command(flatten)]
    Journal(journal::Command),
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

/// Runs the program.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    diagnostics::install(cli.verbose);
    bad_page::report_as_damage();
    let ui = Ui::new();
    let outcome = Context::from_environment(&ui).and_then(|mut cx| run(cli.command, &mut cx));
    let Exit(code) = ui.finish(outcome).unwrap_or_else(|error| {
        ui.error(&error);
        Exit::from(&error)
    });
    ExitCode::from(code)
}

fn run(command: Command, cx: &mut Context<'_>) -> Result<Exit> {
    match command {
        Command::Demo(args) => args.run(cx),
        Command::Flight(command) => command.run(cx),
        Command::Journal(command) => command.run(cx),
    }
}
