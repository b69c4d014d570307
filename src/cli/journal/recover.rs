use std::path::PathBuf;

use crate::Result;
use crate::base::text;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};

/// Build a new journal from whatever can still be read in a damaged one
///
/// The damaged journal is not changed. Exits 1 unless the head file proves that nothing is missing.
#[derive(clap::Args)]
pub struct Args {
    /// A new folder, to use as CONTRAIL_HOME afterwards
    folder: PathBuf,
    /// A backup's folder or an export, from which to fill gaps; may be repeated
    #[arg(long = "with", value_name = "BACKUP")]
    backups: Vec<PathBuf>,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &Context<'_>) -> Result<Exit> {
        let (ui, recovered) = (cx.ui, cx.journal.store.recover(&self.folder, &self.backups)?);
        let exit = if recovered.is_whole { Exit::DONE } else { Exit::FINDINGS };
        if self.format.json {
            ui.json(&recovered);
            return Ok(exit);
        }
        ui.say(format_args!(
            "recovered {} into {}",
            text::count(recovered.head.seq, "event"),
            self.folder.display()
        ));
        ui.say(match recovered.witnessed {
            Some(seen) if recovered.is_whole => format!(
                "the history is whole up to event {}, the last that the head file saw",
                seen.seq
            ),
            Some(seen) => format!("events are missing: the head file had seen {}", seen.seq),
            None => "events may be missing: there is no head file to tell".into(),
        });
        for (stream, version) in &recovered.cut_short {
            ui.say(format_args!("{stream} stops after version {version}, at a gap"));
        }
        if let Some(file) = &recovered.left_over_file {
            let events = text::count(recovered.left_over, "more intact event");
            ui.say(format_args!("wrote {events} to {}", file.display()));
        }
        if recovered.unredacted > 0 {
            let events = text::count(recovered.unredacted, "event");
            ui.say(format_args!("{events} came back unredacted; run `contrail redact` again"));
        }
        if !recovered.is_whole && self.backups.is_empty() {
            ui.note("If you have a backup or an export, `--with` fills gaps from it.");
        }
        if recovered.head.seq > 0 {
            ui.note("To use it, set the damaged journal.redb and head aside, and move this folder's into their place.");
        }
        Ok(exit)
    }
}
