use std::io::BufReader;
use std::path::PathBuf;

use serde_json::json;

use crate::base::text;
use crate::cli::context::Format;
use crate::cli::ui::GOOD;
use crate::cli::{Context, Exit, Ui};
use crate::journal::Witness;
use crate::system::input;
use crate::{ErrorKind, Result, Verified, journal};

/// Check the chains, the head, the indexes, the snapshots, and the logs and artifacts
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
    /// Also check the head in each landing's commit: on every branch here, or in these revisions
    #[arg(long, value_name = "REVISION", num_args = 0..)]
    git: Option<Vec<String>>,
    /// After restoring a backup: record that later events were lost, and reset the head file
    #[arg(long, conflicts_with_all = ["file", "anchor", "git"])]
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
        let mut anchors = Vec::from_iter(anchor.map(Witness::anchor));
        let in_git = self.git.as_ref().map(|git| cx.flights()?.anchors_in_git(git)).transpose()?;
        let commits = in_git.as_ref().map(Vec::len);
        anchors.extend(in_git.into_iter().flatten());
        let verified = match &self.file {
            Some(file) => {
                journal::read_export(BufReader::new(input::open(file)?), &anchors, |_| Ok(()))
                    .map_err(|error| error.within(input::name(file)))
            }
            None => cx.journal.store.verify(&anchors),
        };
        let verified = verified.map_err(|error| match error.to_string().contains(" commit ") {
            true => error.hint(
                "if another journal landed that commit, give --git the revisions that are yours",
            ),
            false => error,
        });
        match &verified {
            Ok(verified) if self.format.json => cx.ui.json(&as_json(verified, commits)),
            Ok(verified) => describe(cx.ui, verified, commits),
            Err(error) if self.format.json && error.kind() == ErrorKind::Damaged => {
                cx.ui.json(&json!({ "ok": false, "damage": error.to_string() }));
            }
            Err(_) => {}
        }
        verified.map(|_| Exit::DONE)
    }
}

fn as_json(verified: &Verified, commits: Option<usize>) -> serde_json::Value {
    let Verified { head, streams, redacted, beside } = verified;
    json!({
        "ok": true,
        "events": head.seq,
        "streams": streams,
        "head": head.to_string(),
        "redacted": redacted,
        "commits": commits,
        "files": beside.map(|it| it.files),
        "files_gone": beside.map(|it| it.files_gone),
        "head_file": beside.map(|it| it.has_head_file),
    })
}

fn describe(ui: &Ui, verified: &Verified, commits: Option<usize>) {
    let Verified { head, streams, redacted, beside } = *verified;
    let (events, streams) = (text::count(head.seq, "event"), text::count(streams, "stream"));
    ui.say_tagged(GOOD, "ok", format_args!(": {events} in {streams}, head {head}"));
    if redacted > 0 {
        let events = text::count(redacted, "event");
        ui.say(format_args!("{events} redacted; `contrail log --stream redaction/` says by whom"));
    }
    if let Some(commits) = commits {
        ui.say(format_args!("checked the anchors in {}", text::count(commits, "commit")));
    }
    let Some(beside) = beside else { return };
    if beside.files + beside.files_gone > 0 {
        let (files, gone) = (text::count(beside.files, "file"), beside.files_gone);
        ui.note(format_args!("checked {files} of logs and artifacts; {gone} no longer there"));
    }
    if !beside.has_head_file && head.seq > 0 {
        ui.note("there is no head file, so a loss of the latest events would not show");
    }
}
