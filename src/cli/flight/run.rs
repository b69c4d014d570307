use super::arm::{Arming, Pilot};
use super::resume::Flying;
use crate::Result;
use crate::cli::{Context, Exit};

/// Start a flight of one path of a graph, and fly until nothing more can
///
/// A graph with a top-level check has to pass `preflight` first. Run again with the same graph, it
/// resumes. Exits 0 COMPLETE, 10 NEEDS_INPUT, 11 BLOCKED, 12 PAUSED, 13 ABANDONED or 14 ERROR.
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    flying: Flying,
    /// Do not try the graph's setup and check, and the workers' logins, first
    #[arg(long, help_heading = "More settings")]
    no_preflight: bool,
    #[command(flatten)]
    arming: Arming,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        self.arming.force.apply(cx);
        match self.arming.arm(cx, Pilot::Driver { no_preflight: self.no_preflight })? {
            Ok((mut handle, settings)) => self.flying.fly(cx, &mut handle, settings),
            Err(exit) => Ok(exit),
        }
    }
}
