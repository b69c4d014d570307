use std::path::PathBuf;

use crate::Result;
use crate::base::text;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};

/// Copy the journal into a folder, even while others write, and verify the copy
///
/// The folder is then a CONTRAIL_HOME with the same head. A later backup into it adds only what is new.
#[derive(clap::Args)]
pub struct Args {
    /// A new folder, or that of an earlier backup
    folder: PathBuf,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &Context<'_>) -> Result<Exit> {
        let backed_up = cx.journal.store.back_up(&self.folder)?;
        if self.format.json {
            cx.ui.json(&backed_up);
        } else {
            let (added, folder) = (text::count(backed_up.added, "event"), self.folder.display());
            cx.ui.say(format_args!("added {added} to {folder}; its head is {}", backed_up.head));
        }
        Ok(Exit::DONE)
    }
}
