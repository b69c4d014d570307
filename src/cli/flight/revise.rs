use super::relay::Relay;
use super::{Target, steer};
use crate::Result;
use crate::cli::context::{Force, Format};
use crate::cli::{Context, Exit};
use crate::flight::action::Action;

/// Tell a leg something, in any state, or with no leg ask for one more
///
/// A running agent is interrupted, and goes on with your note in its folder and its session. A leg that
/// has landed gets a new attempt, which lands a further commit, and what is below it waits for that.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The leg [default: a new one, on top of the whole flight]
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
        let (handle, node) = self.target.open_near(cx, self.node)?;
        steer(cx, handle, &self.format, Action::Revise { node, note: self.note })
    }
}
