use std::io::BufReader;
use std::path::PathBuf;

use serde_json::json;

use crate::base::text;
use crate::cli::context::Format;
use crate::cli::ui::GOOD;
use crate::cli::{Context, Exit};
use crate::system::input;
use crate::{ErrorKind, Result, Verified, journal};

/// Check the chains, the head, the indexes and the snapshots
///
/// Exits 1 on damage, naming the first bad event.
#[derive(clap::Args)]
pub struct Args {
    /// Check an export instead of the journal; - is stdin
    #[arg(long, value_name = "EXPORT")]
    file: Option<PathBuf>,
    /// A head from earlier, which the history has to pass through
    #[arg(long, value_name = "SEQ:HASH")]
    anchor: Option<String>,
    /// After restoring a backup: record that later events were lost, and reset the head file
    #[arg(long, conflicts_with_all = ["file", "anchor"])]
    accept_rollback: bool,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        if self.accept_rollback {
            let lost = cx.journal.store.accept_rollback(&cx.journal.author())?;
            cx.ui.note(if lost {
                "recorded the loss and reset the head file"
            } else {
                "there is no loss to accept"
            });
        }
        let anchor = self.anchor.as_deref().map(str::parse).transpose()?;
        let verified = match &self.file {
            Some(file) => {
                journal::read_export(BufReader::new(input::open(file)?), anchor, |_| Ok(()))
                    .map_err(|error| error.within(input::name(file)))
            }
            None => cx.journal.verify(anchor),
        };
        match &verified {
            Ok(Verified { head, streams }) if self.format.json => {
                cx.ui.json(&json!({ "ok": true, "events": head.seq, "streams": streams, "head": head.to_string() }));
            }
            Ok(Verified { head, streams }) => {
                let (events, streams) =
                    (text::count(head.seq, "event"), text::count(*streams, "stream"));
                cx.ui.say_tagged(GOOD, "ok", format_args!(": {events} in {streams}, head {head}"));
            }
            Err(error) if self.format.json && error.kind() == ErrorKind::Damaged => {
                cx.ui.json(&json!({ "ok": false, "damage": error.to_string() }));
            }
            Err(_) => {}
        }
        verified.map(|_| Exit::DONE)
    }
}
