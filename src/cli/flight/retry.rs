use super::relay::Relay;
use super::steer;
use crate::Result;
use crate::cli::context::{Force, Format};
use crate::cli::{Context, Exit};
use crate::flight::event::Retry;
use crate::flight::graph::Id;

/// Ask for another attempt at failed legs, or answer a leg's question; `resume` flies it
///
/// The attempt starts from the tip of the flight's branch. After a question, or with --continue, it
/// starts from the work that was kept, in the same agent session.
#[derive(clap::Args)]
pub struct Args {
    /// The flight
    flight: String,
    /// The legs
    #[arg(value_name = "NODE", required_unless_present = "all")]
    nodes: Vec<String>,
    /// Every failed leg
    #[arg(long, conflicts_with = "nodes")]
    all: bool,
    /// What its worker should know, such as the answer to its question
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    /// Start from the work that was kept
    #[arg(long = "continue")]
    from_kept: bool,
    #[command(flatten)]
    relay: Relay,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    force: Force,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        self.force.apply(cx);
        let nodes: Vec<Id> = self.nodes.iter().map(|node| node.as_str().into()).collect();
        let (note, relayed_by) = (self.note, self.relay.apply(cx));
        let how = Retry { note, from_kept: self.from_kept, relayed_by, ..Retry::default() };
        steer(cx, &self.flight, &self.format, |handle| handle.retry(&nodes, &how))
    }
}
