use std::path::PathBuf;

use super::Here;
use crate::Result;
use crate::base::text;
use crate::cli::Exit;
use crate::episode::document;

/// Take in the folder's existing Memory/episodes, leaving the files as they are
///
/// A file that cannot be read is named and skipped, and the exit code is then 1.
#[derive(clap::Args)]
pub struct Args {
    /// The agent's working folder [default: the current one]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

impl Args {
    /// The agent's folder, also if the episodes' own was named.
    pub fn folder(&self) -> Option<PathBuf> {
        let folder = std::path::absolute(self.folder.as_ref()?).ok()?;
        let levels = if folder.ends_with(document::FOLDER) { 2 } else { 0 };
        folder.ancestors().nth(levels).map(PathBuf::from)
    }

    pub(super) fn run(self, here: &mut Here<'_>) -> Result<Exit> {
        let adopted = here.folder.import()?;
        adopted.skipped.iter().for_each(|why| here.ui.note(format_args!("skipped: {why}")));
        match here.format.json {
            true => here.ui.json(&adopted),
            false => here.ui.say(format_args!(
                "imported {}; {} edited, {} unchanged, {} skipped",
                text::count(adopted.imported, "episode"),
                adopted.edited,
                adopted.unchanged,
                adopted.skipped.len()
            )),
        }
        Ok(if adopted.skipped.is_empty() { Exit::DONE } else { Exit::FINDINGS })
    }
}
