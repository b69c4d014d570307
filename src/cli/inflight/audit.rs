use super::surroundings::Session;
use super::trim::setting;
use crate::Result;
use crate::base::text;
use crate::base::time::Span;
use crate::cli::context::Format;
use crate::cli::ui::{ATTENTION, BAD, DIM, GOOD};
use crate::cli::{Exit, Ui};
use crate::tracker::audit::{Listed, Report, Written};
use crate::tracker::live::audit::{STALE_MINUTES, Scope};
use crate::tracker::live::{Mode, OpenTracker};

/// Find git work that sessions have left uncommitted, unpushed or stashed; a dry run by default
#[derive(clap::Args)]
pub struct Args {
    /// Write an entry for each session that has gone, and close those with nothing left
    #[arg(long)]
    apply: bool,
    /// Change nothing, even with --apply
    #[arg(long)]
    dry_run: bool,
    /// Look only in the repositories that sessions have worked in
    #[arg(long)]
    catch_up: bool,
    /// Count a session as gone after this many idle minutes [default: INFLIGHT_STALE_MIN, else 120]
    #[arg(long, value_name = "N")]
    stale_min: Option<u64>,
    #[command(flatten)]
    session: Session,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, ui: &Ui, tracker: &mut OpenTracker<'_>) -> Result<Exit> {
        self.session.sign_in(tracker)?;
        let scope = if self.catch_up { Scope::Recorded } else { Scope::Everything };
        let mode = Mode::unless(self.dry_run || !self.apply);
        let report = tracker.audit(scope, stale_after(self.stale_min), mode)?;
        if self.format.json {
            ui.json(&report)
        } else {
            print(ui, &report)
        }
        Ok(Exit::DONE)
    }
}

pub fn stale_after(minutes: Option<u64>) -> Span {
    Span::from_secs(setting(minutes, "STALE_MIN", STALE_MINUTES).saturating_mul(60))
}

fn print(ui: &Ui, report: &Report) {
    for (style, tag, rows) in [
        (ATTENTION, "owed", &report.catch_up),
        (DIM, "in use", &report.in_use),
        (DIM, "waiting", &report.waiting),
        (ATTENTION, "unattributed", &report.unattributed),
        (ATTENTION, "unowned", &report.unowned),
        (DIM, "on default", &report.already_on_default),
    ] {
        for Listed { session, repo, findings, status } in rows {
            let maker = session.as_ref().zip(*status);
            let maker = maker.map(|(session, status)| format!("  session {session} ({status})"));
            ui.say_tagged(
                style,
                format_args!("{tag:<14}"),
                format_args!("{repo}{}", maker.unwrap_or_default()),
            );
            findings.iter().for_each(|finding| ui.say(format_args!("{:16}{finding}", "")));
        }
    }
    for (style, tag, lines) in [
        (GOOD, "resolved", &report.resolved),
        (DIM, "ignored", &report.ignored),
        (DIM, "note", &report.notes),
        (BAD, "error", &report.errors),
    ] {
        lines.iter().for_each(|line| ui.say_tagged(style, format_args!("{tag:<14}"), line));
    }
    ui.say(text::count(report.clean.len(), "clean repository"));
    match report.written {
        Some(Written { added, updated, done, unchanged }) => ui.say(format_args!(
            "entries: {added} added, {updated} updated, {done} done, {unchanged} unchanged"
        )),
        None => ui.say("(dry run; add --apply to write the entries)"),
    }
}
