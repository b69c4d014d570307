use std::path::PathBuf;

use super::relay::Relay;
use super::{Target, steer};
use crate::Result;
use crate::cli::context::{Force, Format};
use crate::cli::{Context, Exit};
use crate::flight::action::Action;

/// Change the nodes of a flight that are not done or running
///
/// A parked gate cannot be removed or made cheap.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The changed graph; - is stdin
    dag: Option<PathBuf>,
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
        let (target, graph) = self.target.before(self.dag);
        let graph = graph.ok_or_else(|| {
            crate::Error::input("no graph is named").hint("give the changed graph's file")
        })?;
        steer(cx, target.open(cx)?, &self.format, Action::Amend { graph })
    }
}
