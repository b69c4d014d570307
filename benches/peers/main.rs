//! contrail against the programs that people would use instead, as whole processes.
//!
//! `cargo bench -- [GROUP]...` prints a Markdown table. To add a group, write a module with a
//! `run` function and list it in [`GROUPS`].

// A failed unwrap is how a benchmark fails, and the table is its output.
#![allow(clippy::unwrap_used, clippy::print_stdout, clippy::print_stderr)]

mod append;
mod episode;
mod flight;
mod history;
mod inbox;
mod logs;
mod measure;
mod night;
mod plan;
#[cfg(feature = "temporal")]
mod pool;
#[cfg(feature = "temporal")]
#[path = "../../tests/cli/port.rs"]
mod port;
mod proof;
mod review;
mod sandbox;
mod steps;
mod table;
mod tracker;

use std::process::ExitCode;

use table::Table;

type Group = (&'static str, fn(&mut Table));

const GROUPS: &[Group] = &[
    ("append", append::run),
    ("busy", night::busy),
    ("episode", episode::run),
    ("flight", flight::run),
    ("history", history::run),
    ("inbox", inbox::run),
    ("folders", night::folders),
    ("logs", logs::run),
    ("night", night::run),
    ("plan", plan::run),
    #[cfg(feature = "temporal")]
    ("pool", pool::run),
    ("review", review::run),
    ("sandbox", sandbox::run),
    ("steps", steps::run),
    ("tracker", tracker::run),
];

/// These print findings in place of timings, and run only when they are named.
const TRIALS: &[Group] = &[("commits", proof::commits), ("cheats", proof::cheats)];

fn main() -> ExitCode {
    let (flags, asked): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).partition(|word| word.starts_with('-'));
    // `cargo test --all-targets` runs this program too, without the flag.
    if !flags.iter().any(|flag| flag == "--bench") {
        return ExitCode::SUCCESS;
    }
    let names: Vec<&str> = GROUPS.iter().chain(TRIALS).map(|(name, _)| *name).collect();
    if let Some(unknown) = asked.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("there is no group {unknown:?}; the groups are {}", names.join(", "));
        return ExitCode::from(2);
    }
    let mut table = Table::begin();
    for (name, run) in GROUPS.iter().chain(TRIALS.iter().filter(|_| !asked.is_empty())) {
        if asked.is_empty() || asked.iter().any(|word| word == name) {
            run(&mut table);
        }
    }
    table.end();
    ExitCode::SUCCESS
}
