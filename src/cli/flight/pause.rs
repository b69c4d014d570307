use super::{Target, steer};
use crate::Result;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::flight::action::Action;

/// Start nothing more, and let the running legs finish
///
/// This is Ctrl-C for a flight that is in the background.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Stop the running legs too. Their work is kept on branches, and `resume` starts them again
    #[arg(long)]
    now: bool,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        steer(
            cx,
            self.target.open(cx)?,
            &self.format,
            if self.now { Action::Stop } else { Action::Pause },
        )
    }
}
