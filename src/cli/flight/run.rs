use super::arm::Arming;
use super::resume::Flying;
use crate::Result;
use crate::cli::{Context, Exit};

/// Rehearse a path, arm it, and fly until nothing more can
///
/// Run again with the same graph, it resumes. Exits 0 COMPLETE, 10 NEEDS_INPUT, 11 BLOCKED,
/// 12 PAUSED, 13 ABANDONED or 14 ERROR.
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    flying: Flying,
    #[command(flatten)]
    arming: Arming,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        self.arming.force.apply(cx);
        match self.arming.arm(cx, false)? {
            Ok((mut handle, settings)) => self.flying.fly(cx, &mut handle, settings),
            Err(exit) => Ok(exit),
        }
    }
}
