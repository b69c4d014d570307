use super::relay::Relay;
use super::{Target, steer};
use crate::Result;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::flight::action::Action;

/// Let a leg that landed with a doubt stand, or check and land a failed leg that you have mended
///
/// Commit a mend to the branch that keeps the leg's work, which `why` names. Its worker does not run
/// again. Exits 11 if the leg fails again.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The leg
    node: Option<String>,
    #[command(flatten)]
    relay: Relay,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        self.relay.apply(cx);
        let (handle, node) = self.target.open_node(cx, self.node)?;
        steer(cx, handle, &self.format, Action::Accept { node })
    }
}
