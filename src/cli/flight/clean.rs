use indicatif::DecimalBytes;

use crate::Result;
use crate::base::text;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::flight::live::{Cleaning, Leftover, LeftoverKind};

/// List, and with --apply remove, the branches, folders, logs and daemons of flights that are over
///
/// The flight's own branch, its files under .ai/flight and the journal stay.
#[derive(clap::Args)]
pub struct Args {
    /// One flight, with those that it replaced [default: all in this workspace]
    flight: Option<String>,
    /// Remove what is listed
    #[arg(long)]
    apply: bool,
    /// Also remove work that is on no other branch
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let Self { flight, apply, force, format } = self;
        let (ui, only) = (cx.ui, flight.map(|name| cx.flight(&name)).transpose()?);
        let found = cx.flights()?.clean(only.as_ref(), Cleaning { apply, force })?;
        if format.json {
            ui.json(&serde_json::json!({"applied": apply, "leftovers": found}));
            return Ok(Exit::DONE);
        }
        if found.is_empty() {
            ui.say("there is nothing to clean up");
            return Ok(Exit::DONE);
        }
        let row = |it: &Leftover| {
            let kind = match it.kind {
                LeftoverKind::Branch => "branch",
                LeftoverKind::Folder => "folder",
                LeftoverKind::Logs => "logs",
                LeftoverKind::Daemon => "daemon",
            };
            let stays = it.stays.as_ref().map(|why| format!(" (stays: {})", text::one_line(why)));
            let name = format!("{}{}", it.name, stays.unwrap_or_default());
            [it.flight.to_string(), kind.into(), DecimalBytes(it.bytes).to_string(), name]
        };
        ui.table(["FLIGHT", "KIND", "SIZE", "NAME"], found.iter().map(row));
        let going: Vec<u64> =
            found.iter().filter(|it| it.stays.is_none()).map(|it| it.bytes).collect();
        let (count, size) = (text::count(going.len(), "item"), DecimalBytes(going.iter().sum()));
        match apply {
            true => ui.say(format_args!("removed {count}, {size}")),
            false => ui.say(format_args!("--apply would remove {count}, {size}")),
        }
        if found.iter().any(|it| it.stays.as_deref() == Some(Leftover::ONLY_COPY)) {
            ui.say("--force also removes the work that is on no other branch");
        }
        Ok(Exit::DONE)
    }
}
