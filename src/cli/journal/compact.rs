use crate::Result;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};

/// Give the database's free space back to the file system
///
/// No event changes. Other commands wait while it runs.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &Context<'_>) -> Result<Exit> {
        let compacted = cx.journal.store.compact()?;
        if self.format.json {
            cx.ui.json(&compacted);
        } else {
            let [before, after] = [compacted.before, compacted.after].map(|it| it as f64 / 1e6);
            cx.ui.say(format_args!("the database went from {before:.1} MB to {after:.1} MB"));
        }
        Ok(Exit::DONE)
    }
}
