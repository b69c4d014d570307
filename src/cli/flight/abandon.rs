use super::relay::Relay;
use super::{Target, steer};
use crate::Result;
use crate::cli::context::{Force, Format};
use crate::cli::{Context, Exit};
use crate::flight::action::Action;

/// End a flight, and stop its legs
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Why, for the record
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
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
        steer(cx, self.target.open(cx)?, &self.format, Action::Abandon { reason: self.reason })
    }
}
