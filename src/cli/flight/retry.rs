use super::relay::Relay;
use super::steer;
use crate::Result;
use crate::cli::context::{Force, Format};
use crate::cli::{Context, Exit};
use crate::flight::action::Action;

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
        self.relay.apply(cx);
        self.force.apply(cx);
        let nodes = self.nodes.iter().map(|node| node.as_str().into()).collect();
        steer(
            cx,
            &self.flight,
            &self.format,
            Action::Retry { nodes, note: self.note, from_kept: self.from_kept },
        )
    }
}
