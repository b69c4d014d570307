use super::Summary;
use super::progress::Progress;
use super::relay::Relay;
use crate::Result;
use crate::cli::config::Config;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::flight::Status;
use crate::flight::state::phase::Phase;

/// Check and land a failed leg that you have mended, without running its worker again
///
/// Commit the mend to the branch that keeps the leg's work, which `why` names. Exits 11 if the
/// leg fails again.
#[derive(clap::Args)]
pub struct Args {
    /// The flight
    flight: String,
    /// The leg
    node: String,
    #[command(flatten)]
    relay: Relay,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        self.relay.apply_to_name(cx);
        let (mut handle, node) = (cx.flight(&self.flight)?, self.node.as_str().into());
        let endpoints = Config::load(cx, handle.workspace())?.notify;
        handle.accept(&node, &endpoints, &mut Progress::new(handle.flight()))?;
        Summary::new(cx.ui, &handle).print_as(self.format.json);
        let flight = handle.flight();
        Ok(if flight.board[flight.route().locate(&node)?] == Phase::Failed {
            Status::Blocked.into()
        } else {
            Exit::DONE
        })
    }
}
