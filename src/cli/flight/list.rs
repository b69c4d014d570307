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
            let row = |Listed { entry, workspace, has_driver }: &Listed| {
                json!({
                    "pathId": entry.summary.name, "stream": entry.stream, "version": entry.version, "status": entry.summary.status,
                    "stats": entry.summary.stats, "updatedAt": entry.updated, "workspace": workspace, "hasDriver": has_driver,
                })
            };
            cx.ui.json(&flights.iter().map(row).collect::<Vec<_>>());
        } else if flights.is_empty() {
            cx.ui.note("no flights yet; `contrail demo` flies an example");
        } else {
            let now = Timestamp::now();
            let row = |Listed { entry, workspace, has_driver }: &Listed| {
                let (status, stats) = (entry.summary.status, entry.summary.stats);
                let (status, place) = match workspace {
                    Some(folder) if status == Status::Flying && !has_driver => {
                        (format!("{status} (no driver)"), folder.display().to_string())
                    }
                    Some(folder) => (status.to_string(), folder.display().to_string()),
                    None if entry.place.is_some() => (status.to_string(), "(imported)".into()),
                    None => ("superseded".into(), String::new()),
                };
                [
                    entry.summary.name.to_string(),
                    status,
                    format!("{} of {}", stats.done, stats.total),
                    stats.pruned.to_string(),
                    format!("{} ago", now.since(entry.updated)),
                    entry.stream.to_string(),
                    place,
                ]
            };
            cx.ui.table(
                ["FLIGHT", "STATUS", "DONE", "PRUNED", "CHANGED", "STREAM", "WORKSPACE"],
                flights.iter().map(row),
            );
        }
        Ok(Exit::DONE)
    }
}
