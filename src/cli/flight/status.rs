use super::{Summary, Target};
use crate::Result;
use crate::base::text;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::flight::state::phase::NodeStatus;

/// Show where a flight stands, and whether it is flying, stalled or has no driver
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let handle = self.target.open(cx)?.reconciled();
        let (flight, summary) = (handle.flight(), Summary::new(cx.ui, &handle));
        if self.format.json {
            summary.print_as(true);
            return Ok(Exit::DONE);
        }
        summary.headline();
        cx.ui.field("stream", Some(&format!("{}, version {}", flight.stream, flight.version)));
        cx.ui.field("branch", flight.branch.as_ref().map(|branch| branch.name.as_str()));
        let origin =
            flight.forked_from.as_ref().map(|it| format!("{}, version {}", it.stream, it.version));
        cx.ui.field("forked from", origin.as_deref());
        for status in [NodeStatus::Done, NodeStatus::Pruned, NodeStatus::Pending] {
            let ids = text::list(flight.board.with_status(status).map(|ix| flight.route().id(ix)));
            cx.ui.field(&status.to_string(), Some(ids.as_str()).filter(|ids| !ids.is_empty()));
        }
        let places = handle.places();
        for node in flight.board.running().map(|ix| flight.route().id(ix)) {
            cx.ui.field(
                "running",
                places.get(node).map(|place| format!("{node}, with {place}")).as_deref(),
            );
        }
        summary.remarks();
        summary.next_steps();
        Ok(Exit::DONE)
    }
}
