use crate::Result;
use crate::base::text;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};

/// Render every projection again, from the events alone, and put back missing pages and patches
#[derive(clap::Args)]
pub struct Args {
    /// Write nothing; name the files that differ, and exit 1 if any do
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let mut rebuilt = cx.journal.store.rebuild(self.check)?;
        rebuilt.differing.extend(cx.flights()?.restore_artifacts(self.check)?);
        if self.format.json {
            cx.ui.json(&rebuilt);
        } else {
            for workspace in &rebuilt.skipped {
                cx.ui.note(format_args!(
                    "skipped {}: it is gone; if it moved, use `contrail relocate`",
                    workspace.display()
                ));
            }
            let verb = if self.check { "differs" } else { "rebuilt" };
            rebuilt
                .differing
                .iter()
                .for_each(|file| cx.ui.say(format_args!("{verb}: {}", file.display())));
            if rebuilt.differing.is_empty() {
                cx.ui.say(format_args!(
                    "the files of {} match their events",
                    text::count(rebuilt.streams, "stream")
                ));
            }
        }
        Ok(if self.check && !rebuilt.differing.is_empty() { Exit::FINDINGS } else { Exit::DONE })
    }
}
