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
        let ids = |status| flight.board.with_status(status).map(|ix| flight.route().id(ix));
        let (dropped, pruned) = ids(NodeStatus::Pruned).partition(|id| flight.is_dropped(id));
        let [done, pending] = [NodeStatus::Done, NodeStatus::Pending].map(ids).map(Vec::from_iter);
        for (label, ids) in
            [("done", done), ("dropped", dropped), ("pruned", pruned), ("pending", pending)]
        {
            cx.ui.field(label, (!ids.is_empty()).then(|| text::list(ids)).as_deref());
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
