use super::steer;
use crate::Result;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};

/// Ask for another attempt at a failed leg; `resume` flies it
#[derive(clap::Args)]
pub struct Args {
    /// The flight
    flight: String,
    /// The leg
    node: String,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        steer(cx, &self.flight, &self.format, |handle| handle.retry(&self.node.as_str().into()))
    }
}
