use std::path::PathBuf;

use super::Here;
use crate::base::limits;
use crate::cli::Exit;
use crate::mission::names::Domain;
use crate::mission::trace::Kind;
use crate::system::input;
use crate::{Error, Result};

/// Add research to a mission or a trace, or file a launched mission's return
#[derive(clap::Args)]
pub struct Args {
    /// The mission, as PROMPT.vN
    #[arg(required_unless_present = "trace", conflicts_with = "trace")]
    mission: Option<String>,
    /// Add research to this trace, with no mission
    #[arg(long, value_name = "ID")]
    trace: Option<String>,
    /// The trace's domain
    #[arg(long, requires = "trace")]
    domain: Option<Domain>,
    /// What the observation is. Only `prepare` writes a preparation, and only `launch` an execution
    #[arg(long, value_parser = ["research", "return"])]
    kind: String,
    /// What was found
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: String,
    /// A file with more; - reads stdin
    #[arg(long, value_name = "FILE")]
    detail_file: Option<PathBuf>,
}

impl Args {
    pub(super) fn run(self, here: &Here<'_>) -> Result<Exit> {
        let kind = if self.kind == "return" { Kind::Return } else { Kind::Research };
        if self.summary.trim().is_empty() {
            return Err(Error::input("the summary is blank").hint("say what was found"));
        }
        let detail = self
            .detail_file
            .map(|file| input::read_text(&file, limits::PROMPT_BYTES))
            .transpose()?;
        let said = |about: &str| here.ui.say(format_args!("recorded {kind} on {about}"));
        match (self.mission, self.trace) {
            (Some(id), _) => Ok(here
                .report(here.missions.observe(&id, kind, self.summary, detail)?, |it| {
                    said(&it.id)
                })),
            (None, Some(trace)) if kind == Kind::Research => Ok(here.report(
                here.missions.research(&trace, self.domain, self.summary, detail)?,
                |it| said(&it.reference),
            )),
            _ => Err(Error::input("a return belongs to a mission")
                .hint("name the mission instead of --trace")),
        }
    }
}
