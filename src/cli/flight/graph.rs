use super::Target;
use crate::Result;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::flight::render;

/// Draw a flight, with each node's status
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The diagram's language
    #[arg(long = "format", value_name = "FORMAT", default_value = "mermaid", ignore_case = true)]
    language: Language,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Mermaid,
    Dot,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let handle = self.target.open(cx)?;
        let diagram = render::Diagram::of(handle.flight());
        match self.language {
            _ if self.format.json => cx.ui.json(&diagram),
            Language::Mermaid => cx.ui.say(diagram.mermaid()),
            Language::Dot => cx.ui.say(diagram.dot()),
        }
        Ok(Exit::DONE)
    }
}
