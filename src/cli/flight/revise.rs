use super::relay::Relay;
use super::{Target, steer};
use crate::Result;
use crate::cli::context::{Force, Format};
use crate::cli::{Context, Exit};
use crate::flight::action::Action;

/// Ask for changes to a leg that is done; `resume` flies it
///
/// A new attempt gets your note and what the leg landed before, and lands a further commit. Whatever
/// is below the leg and has not started waits for it.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The leg
    node: Option<String>,
    /// What should change
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: String,
    #[command(flatten)]
    relay: Relay,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    force: Force,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        self.relay.apply(cx);
        self.force.apply(cx);
        let (handle, node) = self.target.open_node(cx, self.node)?;
        steer(cx, handle, &self.format, Action::Revise { node, note: self.note })
    }
}
