use std::path::PathBuf;

use crate::Result;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::system::files;

/// Record that a workspace has moved, so that its streams follow it
#[derive(clap::Args)]
pub struct Args {
    /// Where the workspace, or a folder above it, used to be
    old: PathBuf,
    /// Where that is now
    new: PathBuf,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let (old, new) = (files::resolve(&self.old)?, files::resolve(&self.new)?);
        let moved = cx.journal.store.relocate(&old, &new, &cx.journal.author())?;
        if self.format.json {
            cx.ui.json(&serde_json::json!({ "moved": moved }));
        } else {
            moved.iter().for_each(|stream| {
                cx.ui.say(format_args!("{stream} follows to {}", new.display()))
            });
        }
        Ok(Exit::DONE)
    }
}
