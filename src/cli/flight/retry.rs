use super::relay::Relay;
use super::{Target, steer};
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
    #[command(flatten)]
    target: Target,
    /// The legs
    #[arg(value_name = "NODE")]
    nodes: Vec<String>,
    /// Every failed leg
    #[arg(long, conflicts_with = "nodes")]
    all: bool,
    /// What the leg's worker should know, such as the answer to its question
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
        let (handle, mut nodes) = self.target.open_at(cx, self.nodes)?;
        if nodes.is_empty() && !self.all {
            nodes.push(super::target::only_node(&handle).map_err(|it| it.hint("or add --all"))?);
        }
        steer(
            cx,
            handle,
            &self.format,
            Action::Retry { nodes, note: self.note, from_kept: self.from_kept },
        )
    }
}
