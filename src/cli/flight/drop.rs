use super::relay::Relay;
use super::{Target, steer};
use crate::Result;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::flight::action::Action;

/// Take legs out of a flight, in any state, and keep the rest
///
/// What a leg has landed is reverted by a further commit, which has to pass the check, and its tasks are
/// open again. A leg that has not landed is stopped, with its work kept. Whatever waits for it goes too.
/// If the revert conflicts or is red, nothing changes, and it exits 11.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The legs
    #[arg(value_name = "NODE")]
    nodes: Vec<String>,
    /// If a revert cannot take them out, have the worker do it and keep the other legs
    #[arg(long)]
    rework: bool,
    #[command(flatten)]
    relay: Relay,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        self.relay.apply(cx);
        let (handle, nodes) = self.target.open_at(cx, self.nodes)?;
        steer(cx, handle, &self.format, Action::Drop { nodes, rework: self.rework })
    }
}
