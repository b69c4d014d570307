use super::relay::Relay;
use super::steer;
use crate::Result;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::flight::action::Action;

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
        self.relay.apply(cx);
        steer(cx, &self.flight, &self.format, Action::Accept { node: self.node.as_str().into() })
    }
}
