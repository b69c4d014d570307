use super::{Summary, Target};
use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::{ErrorKind, Result, Timestamp};

/// Say what holds a flight or a node back, and the command that frees it
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// One node
    node: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let (handle, node) = self.target.open_near(cx, self.node)?;
        let handle = handle.reconciled();
        let (flight, liveness, now) = (handle.flight(), handle.liveness(), Timestamp::now());
        let node = node.map(|node| flight.route().locate(&node)).transpose();
        let mut holds = match node.map_err(|error| error.with_kind(ErrorKind::NotFound))? {
            Some(ix) => flight.holds_on(ix, liveness, now),
            None => [flight.holds(liveness, now), flight.kept_elsewhere(now)]
                .into_iter()
                .flatten()
                .collect(),
        };
        holds.extend(handle.pool_holds());
        if self.format.json {
            cx.ui.json(&serde_json::json!({ "status": flight.status(), "liveness": liveness, "holds": holds }));
        } else {
            let summary = Summary::new(cx.ui, &handle);
            summary.headline();
            summary.holds(&holds);
        }
        Ok(Exit::DONE)
    }
}
