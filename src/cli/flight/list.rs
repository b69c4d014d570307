use serde_json::json;

use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::flight::Status;
use crate::flight::live::Listed;
use crate::{Result, Timestamp};

/// List the flights of every workspace, oldest first
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let flights = cx.flights()?.list()?;
        if self.format.json {
            let row = |Listed { card, workspace, has_driver }: &Listed| {
                json!({
                    "pathId": card.summary.name, "stream": card.stream, "version": card.version, "status": card.summary.status,
                    "stats": card.summary.stats, "updatedAt": card.updated, "workspace": workspace, "hasDriver": has_driver,
                })
            };
            cx.ui.json(&flights.iter().map(row).collect::<Vec<_>>());
        } else if flights.is_empty() {
            cx.ui.note("no flights yet; `contrail demo` flies an example");
        } else {
            let now = Timestamp::now();
            let row = |Listed { card, workspace, has_driver }: &Listed| {
                let (status, stats) = (card.summary.status, card.summary.stats);
                let nowhere = if card.place.is_some() { "(imported)" } else { "(superseded)" };
                [
                    card.summary.name.to_string(),
                    format!(
                        "{status}{}",
                        if status == Status::Flying && !has_driver { " (no driver)" } else { "" }
                    ),
                    format!("{}/{}", stats.done, stats.total - stats.pruned),
                    format!("{} ago", now.since(card.updated)),
                    card.stream.to_string(),
                    workspace
                        .as_ref()
                        .map_or(nowhere.into(), |workspace| workspace.display().to_string()),
                ]
            };
            cx.ui.table(
                ["FLIGHT", "STATUS", "DONE", "CHANGED", "STREAM", "WORKSPACE"],
                flights.iter().map(row),
            );
        }
        Ok(Exit::DONE)
    }
}
