use std::time::Duration;

use super::time;
use crate::base::text;
use crate::cli::context::Format;
use crate::cli::ui::DIM;
use crate::cli::{Context, Exit, Ui};
use crate::{Event, Query, Result};

/// Print events, oldest first
///
/// A TIME is RFC 3339, a UTC date such as 2027-01-02, or an age such as 90m, 2h or 3d.
#[derive(clap::Args)]
pub struct Args {
    /// Only streams whose names start with this
    #[arg(long, value_name = "PREFIX")]
    stream: Option<String>,
    /// Only events of this type
    #[arg(long = "type", value_name = "TYPE")]
    event_type: Option<String>,
    /// Only events by this name, or in this role (person, driver or worker)
    #[arg(long)]
    actor: Option<String>,
    /// Only events at or after this time
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only events at or before this time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Only events with this text in their stream, type or data, in any letter case
    #[arg(long, value_name = "TEXT")]
    grep: Option<String>,
    /// Only the last N events that match
    #[arg(short = 'n', value_name = "N")]
    last: Option<usize>,
    /// Keep printing events as they are committed
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let Self { stream, event_type, actor, since, until, grep, last, follow, format } = self;
        let (since, until) =
            (since.as_deref().map(time).transpose()?, until.as_deref().map(time).transpose()?);
        let query =
            Query { stream, event_type, actor, since, until, grep, last, ..Query::default() };
        let print = |event: Event| {
            if format.json {
                cx.ui.json(&event)
            } else {
                describe(cx.ui, &event)
            }
            cx.ui.still_read()
        };
        let store = &cx.journal.store;
        let mut seen = store.select(&query, print)?;
        if !follow {
            return Ok(Exit::DONE);
        }
        loop {
            cx.ui.pause(Duration::from_millis(200))?;
            seen = store.select_after(&query, seen, print)?;
        }
    }
}

/// One event on one line, for a person.
pub fn describe(ui: &Ui, event: &Event) {
    let Event { seq, at, stream, version, event_type, actor, .. } = event;
    let (name, role, data) = (actor.name(), actor.role(), text::clip(event.data(), 160));
    ui.say_tagged(
        DIM,
        format_args!("{seq:>5} {at} "),
        format_args!("{stream}@{version} {event_type} by {name} ({role}) {data}"),
    );
}
