use std::str::FromStr;

use serde_json::json;

use super::surroundings::Session;
use crate::Result;
use crate::cli::context::{Format, variable};
use crate::cli::{Exit, Ui};
use crate::tracker::live::{Mode, OpenTracker};
use crate::tracker::trim::{Policy, Size};

/// Pause stale entries, and archive what is done, old or over budget; a dry run by default
///
/// Each limit can also be set by a variable, such as INFLIGHT_MAX_BYTES for --max-bytes.
#[derive(clap::Args)]
pub struct Args {
    /// Pause and archive the entries
    #[arg(long)]
    apply: bool,
    /// Change nothing, even with --apply
    #[arg(long)]
    dry_run: bool,
    /// Pause an active entry that has gone untouched for this many days [default: 3]
    #[arg(long, value_name = "N")]
    stale_days: Option<i64>,
    /// Archive an entry that was done more than this many days ago [default: 1]
    #[arg(long, value_name = "N")]
    done_grace_days: Option<i64>,
    /// Archive an entry that was paused more than this many days ago; 0 for never [default: 7]
    #[arg(long, value_name = "N")]
    paused_days: Option<i64>,
    /// Archive another section that is dated more than this many days ago [default: 7]
    #[arg(long, value_name = "N")]
    days: Option<i64>,
    /// The most bytes that the live section may have [default: 64000]
    #[arg(long, value_name = "N")]
    max_bytes: Option<usize>,
    /// The most lines that the live section may have [default: 200]
    #[arg(long, value_name = "N")]
    max_lines: Option<usize>,
    /// How many of the newest open entries stay, whatever their size [default: 3]
    #[arg(long, value_name = "N")]
    min_entries: Option<usize>,
    #[command(flatten)]
    session: Session,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, ui: &Ui, tracker: &mut OpenTracker<'_>) -> Result<Exit> {
        self.session.sign_in(tracker)?;
        let file = tracker.paths.tracker.display().to_string();
        if !tracker.exists()? {
            ui.note(format_args!("there is no tracker at {file}, so nothing to trim"));
            return Ok(Exit::DONE);
        }
        let (policy, applies) = (self.policy(), self.apply && !self.dry_run);
        let (trim, archive) = tracker.trim(&policy, Mode::unless(!applies))?;
        if self.format.json {
            let archive = archive.filter(|_| applies).map(|file| file.display().to_string());
            ui.json(&json!({"before": trim.before, "after": trim.after, "paused": trim.paused,
                "archived": trim.archived, "applied": applies, "archive": archive}));
            return Ok(Exit::DONE);
        }
        for (when, Size { bytes, lines, headline_cost }) in
            [("before", trim.before), ("after", trim.after)]
        {
            ui.say(format_args!(
                "{when}: {bytes} bytes, {lines} lines, headline cost {headline_cost}"
            ));
        }
        let short = |label| crate::base::text::first(label, 100);
        trim.paused.iter().for_each(|it| {
            ui.say(format_args!("  pause (stale {}d+): {}", policy.stale_days, short(it)))
        });
        trim.archived.iter().for_each(|it| ui.say(format_args!("  archive: {}", short(it))));
        ui.say(format_args!("{} paused, {} archived", trim.paused.len(), trim.archived.len()));
        if trim.paused.is_empty() && trim.archived.is_empty() {
            ui.say("already trimmed; nothing to do");
        } else if applies {
            archive.iter().for_each(|file| ui.say(format_args!("archived -> {}", file.display())));
            ui.say(format_args!("wrote {file}"));
        } else {
            ui.say("(dry run; add --apply to do it)");
        }
        Ok(Exit::DONE)
    }

    fn policy(&self) -> Policy {
        let usual = Policy::DEFAULT;
        Policy {
            stale_days: setting(self.stale_days, "STALE_DAYS", usual.stale_days),
            done_grace_days: setting(
                self.done_grace_days,
                "DONE_GRACE_DAYS",
                usual.done_grace_days,
            ),
            paused_days: setting(self.paused_days, "PAUSED_DAYS", usual.paused_days),
            days: setting(self.days, "DAYS", usual.days),
            max_bytes: setting(self.max_bytes, "MAX_BYTES", usual.max_bytes),
            max_lines: setting(self.max_lines, "MAX_LINES", usual.max_lines),
            min_entries: setting(self.min_entries, "MIN_ENTRIES", usual.min_entries),
        }
    }
}

/// The flag, else `INFLIGHT_NAME` if that is a whole number, else the default.
pub fn setting<N: FromStr>(flag: Option<N>, name: &str, default: N) -> N {
    flag.or_else(|| variable(&format!("INFLIGHT_{name}"))?.trim().parse().ok()).unwrap_or(default)
}
