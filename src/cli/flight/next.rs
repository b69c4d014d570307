use super::Target;
use crate::Result;
use crate::cli::config::Config;
use crate::cli::{Context, Exit};
use crate::flight::Status;
use crate::flight::live::Claim;

/// For an outside conductor: claim the ready nodes, as packets
///
/// Prints {"status", "packets"} as JSON. Expensive gates are parked, and never handed out.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// End a pause. Without this, a paused flight hands out nothing
    #[arg(long)]
    resume: bool,
    /// Packets are always JSON
    #[arg(long, hide = true)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Claimed {
    status: Status,
    packets: Vec<Claim>,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let mut handle = self.target.open(cx)?;
        let packets =
            handle.claim(self.resume, &Config::load(&cx.journal, handle.workspace())?.notify)?;
        cx.ui.json(&Claimed { status: handle.flight().status(), packets });
        Ok(Exit::DONE)
    }
}
