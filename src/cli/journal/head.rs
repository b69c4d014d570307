use crate::Result;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};

/// Print the journal's head, as SEQ:HASH
///
/// Keep it somewhere else, and `verify --anchor` later proves that the history up to it is whole.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let head = cx.journal.head()?;
        if self.format.json {
            cx.ui.json(&head)
        } else {
            cx.ui.say(head)
        }
        Ok(Exit::DONE)
    }
}
