use std::path::PathBuf;

use super::Here;
use crate::Result;
use crate::base::limits;
use crate::cli::Exit;
use crate::mission::live::Creation;
use crate::mission::names::Domain;
use crate::system::input;

/// Make a text the next version of a prompt, and record that as research on a trace
#[derive(clap::Args)]
pub struct Args {
    /// The prompt, as miadiRun-YYMMDDHHMM-NAME
    name: String,
    /// The text, which is kept byte for byte; - reads stdin
    #[arg(long, value_name = "FILE")]
    text_file: PathBuf,
    /// ceremony, story, creative or eng, if none holds the name yet [default: ceremony]
    #[arg(long)]
    domain: Option<Domain>,
    /// Add the research to this trace, instead of opening one
    #[arg(long, value_name = "ID")]
    trace: Option<String>,
    /// The new trace's session [default: the prompt's name]
    #[arg(long)]
    session: Option<String>,
}

impl Args {
    pub(super) fn run(self, here: &Here<'_>) -> Result<Exit> {
        let Self { name, text_file, domain, trace, session } = self;
        let text = input::read_exactly(&text_file, limits::PROMPT_BYTES)?;
        let created = here.missions.create(Creation { name, text, domain, trace, session })?;
        Ok(here.report(created, |it| {
            here.ui.say(format_args!("created {}", it.reference));
            here.ui.field("trace", Some(&it.trace));
            here.ui.say(format_args!(
                "next: contrail mission prepare --prompt {} --version {} --trace {} --episode EPISODE --seat claude",
                it.name, it.version, it.trace
            ));
        }))
    }
}
