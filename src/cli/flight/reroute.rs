use super::relay::Relay;
use super::{Target, steer};
use crate::Result;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::flight::action::Action;

/// Put a pruned sibling in a node's place; `resume` flies it
///
/// The sibling takes the node's edges, and the options that led to it. This also reopens an
/// abandoned flight.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The node to give up
    node: Option<String>,
    /// A node that the graph lists under "pruned" as its sibling
    #[arg(long, value_name = "ID")]
    to: String,
    #[command(flatten)]
    relay: Relay,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        self.relay.apply(cx);
        let ((handle, node), to) = (self.target.open_node(cx, self.node)?, self.to.as_str().into());
        steer(cx, handle, &self.format, Action::Reroute { node, to })
    }
}
