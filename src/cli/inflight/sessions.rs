use serde::Serialize;
use serde_json::json;

use super::as_usage;
use super::surroundings::Session;
use crate::Result;
use crate::base::text;
use crate::base::time::Span;
use crate::cli::context::Format;
use crate::cli::{Exit, Ui};
use crate::tracker::entry::{Entry, Progress};
use crate::tracker::live::OpenTracker;
use crate::tracker::session::{ACTIVE_MINUTES, Presence, Roster, SessionId, Sighting};

/// Say who owns each entry, and whether that session is still at work
#[derive(clap::Args)]
pub struct Args {
    /// List the sessions that each owner delegated to
    #[arg(long)]
    children: bool,
    /// For how many minutes after it was last seen a session is ACTIVE
    #[arg(long, default_value_t = ACTIVE_MINUTES as f64, value_name = "MINUTES")]
    active_min: f64,
    #[command(flatten)]
    session: Session,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Row<'a> {
    session: SessionId,
    id: Option<&'a str>,
    status: Presence,
    this_session: bool,
    entry: String,
    state: &'static str,
    progress: Progress,
    orphaned: bool,
    #[serde(flatten)]
    sighting: Option<&'a Sighting>,
    #[serde(skip_serializing_if = "Option::is_none")]
    continued_as: Option<&'a SessionId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    children: Option<Vec<Child<'a>>>,
}

#[derive(Serialize)]
struct Child<'a> {
    session: &'a SessionId,
    status: Presence,
    #[serde(flatten)]
    sighting: &'a Sighting,
}

impl Args {
    pub fn run(self, ui: &Ui, tracker: &mut OpenTracker<'_>) -> Result<Exit> {
        let me = self.session.sign_in(tracker)?;
        let document = tracker.read().map_err(as_usage)?.document;
        let active = Span((self.active_min * 60_000.0) as u64);
        let roster = Roster { active, ..tracker.paths.roster(document.owners(), true) };
        let rows: Vec<Row<'_>> = document
            .entries()
            .filter_map(|(_, entry)| self.row(entry, me.as_ref(), &roster))
            .collect();
        let untagged = document.entries().count() - rows.len();
        if self.format.json {
            let backend = Some(roster.backends.join("+")).filter(|names| !names.is_empty());
            ui.json(&json!({"backend": backend, "untagged": untagged, "entries": rows}));
        } else {
            rows.iter().for_each(|row| row.print(ui, &roster));
            ui.say(format_args!("{} tagged entries, {untagged} untagged", rows.len()));
        }
        Ok(Exit::DONE)
    }

    fn row<'a>(
        &self,
        entry: Entry<'a>,
        me: Option<&SessionId>,
        roster: &'a Roster,
    ) -> Option<Row<'a>> {
        let session = entry.owner()?;
        let (status, sighting) = (roster.presence(&session), roster.sightings.get(&session));
        let this_session = me.is_some_and(|me| roster.speaks_for(me, &session));
        let child = |(session, sighting): &'a (_, _)| Child {
            session,
            status: roster.presence_of(sighting),
            sighting,
        };
        Some(Row {
            id: entry.id(),
            entry: text::first(&entry.label(), 110).into(),
            state: entry.state().name(),
            progress: entry.progress(),
            orphaned: roster.is_orphaned(entry, me),
            continued_as: sighting.and_then(|it| it.continuations.last()),
            children: sighting
                .filter(|_| self.children)
                .map(|it| it.delegates.iter().map(child).collect()),
            session,
            status,
            this_session,
            sighting,
        })
    }
}

impl Row<'_> {
    fn print(&self, ui: &Ui, roster: &Roster) {
        let profile = self
            .sighting
            .and_then(|it| it.profile.as_ref())
            .map(|it| format!(" @{}", text::one_line(it)));
        let this = if self.this_session { " (this session)" } else { "" };
        let seen = self.sighting.map(|it| when(it, roster)).unwrap_or_default();
        ui.say(format_args!(
            "{:<10} {}{}{this}{seen}",
            self.status,
            self.session,
            profile.unwrap_or_default()
        ));
        let field = |name: &str, value: &dyn std::fmt::Display| {
            ui.say(format_args!("{:11}{name:<6}: {value}", ""))
        };
        field("entry", &self.entry);
        if self.progress.total > 0 {
            field("state", &format_args!("{}  progress {}", self.state, self.progress));
        } else if self.state != "active" {
            field("state", &self.state);
        }
        if let Some(next) = self.continued_as {
            field("now", &format_args!("continued as {next}"));
        }
        if let Some(sighting) = self.sighting.filter(|_| !self.this_session) {
            sighting.drill.iter().for_each(|command| field("drill", command));
            sighting.resume.iter().for_each(|command| field("resume", command));
        }
        if self.orphaned {
            let id = self.id.unwrap_or("WORDS");
            field("claim", &format_args!("orphaned; verify it, then `inflight take {id}`"));
        }
        for Child { session, status, sighting } in self.children.iter().flatten() {
            let resume = sighting.resume.as_ref().map(|command| format!("  ({command})"));
            field(
                "child",
                &format_args!(
                    "{status} {session}{}{}",
                    when(sighting, roster),
                    resume.unwrap_or_default()
                ),
            );
        }
    }
}

/// `  last 3h ago  ended: logout`.
fn when(sighting: &Sighting, roster: &Roster) -> String {
    let last = sighting.last_seen().map(|seen| match roster.now.since(seen).0 / 60_000 {
        minutes @ 0..120 => format!("  last {minutes}m ago"),
        minutes @ 120..2880 => format!("  last {}h ago", minutes / 60),
        minutes => format!("  last {}d ago", minutes / 1440),
    });
    let reason = sighting.end_reason.as_ref().filter(|_| sighting.ended_at.is_some());
    last.into_iter()
        .chain(reason.map(|reason| format!("  ended: {}", text::one_line(reason))))
        .collect()
}
