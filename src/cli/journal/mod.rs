//! The commands that work on any stream.

mod append;
mod backup;
mod compact;
mod export;
mod head;
mod import;
mod log;
mod rebuild;
mod recover;
mod redact;
mod relocate;
mod replay;
mod streams;
mod verify;

use super::{Context, Exit};
use crate::{Point, Result, Timestamp};

#[derive(clap::Subcommand)]
pub enum Command {
    Append(append::Args),
    Log(log::Args),
    Streams(streams::Args),
    Head(head::Args),
    Replay(replay::Args),
    Rebuild(rebuild::Args),
    Verify(verify::Args),
    Export(export::Args),
    Import(import::Args),
    Backup(backup::Args),
    Recover(recover::Args),
    Redact(redact::Args),
    Compact(compact::Args),
    Relocate(relocate::Args),
}

impl Command {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        match self {
            Self::Append(args) => args.run(cx),
            Self::Log(args) => args.run(cx),
            Self::Streams(args) => args.run(cx),
            Self::Head(args) => args.run(cx),
            Self::Replay(args) => args.run(cx),
            Self::Rebuild(args) => args.run(cx),
            Self::Verify(args) => args.run(cx),
            Self::Export(args) => args.run(cx),
            Self::Import(args) => args.run(cx),
            Self::Backup(args) => args.run(cx),
            Self::Recover(args) => args.run(cx),
            Self::Redact(args) => args.run(cx),
            Self::Compact(args) => args.run(cx),
            Self::Relocate(args) => args.run(cx),
        }
    }
}

fn time(text: &str) -> Result<Timestamp> {
    Timestamp::parse_relative(text, Timestamp::now())
}

/// Reads the `VERSION|TIME` of an `--at` flag.
pub fn point(text: &str) -> Result<Point> {
    text.parse().map(Point::Version).or_else(|_| time(text).map(Point::Time))
}
