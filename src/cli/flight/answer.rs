use std::path::PathBuf;

use super::relay::Relay;
use super::{Target, steer};
use crate::Result;
use crate::base::limits;
use crate::cli::context::{Force, Format};
use crate::cli::{Context, Exit};
use crate::flight::action::Action;
use crate::flight::attempt::report::read_answers;
use crate::flight::event::{Answer, Decision};
use crate::system::input;

/// Decide a parked gate
///
/// There is no bare approval: an answer has a pick and three statements. It only records. A live
/// driver takes it up within a second, and otherwise `resume` does. A bad answer exits 4.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The gate
    node: Option<String>,
    /// The label of the option that you choose
    #[arg(long, value_name = "LABEL", allow_hyphen_values = true)]
    pick: Option<String>,
    /// What you expected to find
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    predicted: Option<String>,
    /// What you found
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    observed: Option<String>,
    /// How the two differ; "none" will do
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    gap: Option<String>,
    /// Answer several gates, all or none, from a JSON list of {node, pick, predicted, observed, gap}; - is stdin
    #[arg(long, conflicts_with_all = ["node", "pick", "predicted", "observed", "gap"])]
    file: Option<PathBuf>,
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
        self.relay.apply(cx);
        let (handle, node) = self.target.open_near(cx, self.node)?;
        let answers = match &self.file {
            Some(file) => {
                read_answers(&input::read_text(file, limits::REPORT_BYTES)?, &input::name(file))?
            }
            None => {
                let node = node.map_or_else(|| super::target::only_node(&handle), Ok)?;
                let [pick, predicted, observed, gap] =
                    [self.pick, self.predicted, self.observed, self.gap]
                        .map(Option::unwrap_or_default);
                let decision = Decision { pick: pick.trim().into(), predicted, observed, gap };
                vec![Answer::new(node, decision)]
            }
        };
        steer(cx, handle, &self.format, Action::Answer(answers))
    }
}
