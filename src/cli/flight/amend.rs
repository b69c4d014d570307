use std::path::PathBuf;

use super::relay::Relay;
use super::steer;
use crate::Result;
use crate::cli::context::{Force, Format};
use crate::cli::{Context, Exit};
use crate::flight::action::Action;

/// Change the nodes of a flight that are not done or running
///
/// A parked gate cannot be removed or made cheap.
#[derive(clap::Args)]
pub struct Args {
    /// The flight
    flight: String,
    /// The changed graph; - is stdin
    dag: PathBuf,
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
        steer(cx, &self.flight, &self.format, Action::Amend { graph: self.dag })
    }
}
