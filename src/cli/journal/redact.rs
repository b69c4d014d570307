use std::io::IsTerminal;

use crate::Result;
use crate::base::{limits, text};
use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::journal::Secrets;
use crate::system::input;

const NOT_REACHED: &str = "Rotate the secret. This does not reach backups, exports, git's commits and \
    checkouts, agents' own transcripts, anything sent elsewhere, the secret in another encoding, or the \
    disk's old blocks. A short secret can still be guessed from the digest that its event had.";

/// Find a secret in the journal and its files, and with --apply take it out
///
/// Each line of stdin is a secret. Every hash stays as it was, so earlier anchors still verify.
/// Exits 1 if the secret is still somewhere that was searched.
#[derive(clap::Args)]
pub struct Args {
    /// Replace the secret for good, and record that you did
    #[arg(long)]
    apply: bool,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &Context<'_>) -> Result<Exit> {
        let (ui, store) = (cx.ui, &cx.journal.store);
        if std::io::stdin().is_terminal() {
            ui.note("Paste the secret, then press Enter and Ctrl-D.");
        }
        let secrets = Secrets::parse(&input::read_text("-".as_ref(), limits::NOTE_BYTES)?)?;
        let found = match self.apply {
            true => store.redact(&secrets, &cx.journal.author())?,
            false => store.find_secrets(&secrets)?,
        };
        let is_gone = found.unreached.is_empty() && (self.apply || found.is_empty());
        let exit = if is_gone { Exit::DONE } else { Exit::FINDINGS };
        if self.format.json {
            ui.json(&found);
            return Ok(exit);
        }
        for it in &found.events {
            ui.say(format_args!(
                "event {}: {}@{} {}",
                it.seq, it.stream, it.version, it.event_type
            ));
        }
        found.files.iter().for_each(|file| ui.say(format_args!("file {file}")));
        found.unreached.iter().for_each(|place| ui.say(format_args!("cannot change {place}")));
        let (events, files) =
            (text::count(found.events.len(), "event"), text::count(found.files.len(), "file"));
        let database = if found.in_database { ", and the database's pages" } else { "" };
        ui.say(match (found.is_empty(), self.apply) {
            (true, _) => "found it in no event and no file that can be changed".into(),
            (false, true) => format!("redacted {events} and {files}{database}"),
            (false, false) => {
                format!("found it in {events} and {files}{database}; --apply takes it out")
            }
        });
        ui.note(NOT_REACHED);
        Ok(exit)
    }
}
