//! Missions, in words.

use crate::Timestamp;
use crate::base::text;
use crate::cli::Ui;
use crate::cli::ui::BOLD;
use crate::mission::Summary;
use crate::mission::record::{Observation, Record};

pub fn record(
    ui: &Ui,
    Record { id, prompt, trace, episode, launcher, launch, observations, .. }: &Record,
    state: impl std::fmt::Display,
) {
    ui.say_tagged(BOLD, id, format_args!("  {state}"));
    let relations =
        text::list(episode.relations.iter().map(|it| format!("{} {}", it.relation, it.status)));
    let relations = if episode.local { "held in the journal" } else { &relations };
    ui.field("prompt", Some(&prompt.reference));
    ui.field("sha256", Some(&prompt.sha256));
    ui.field("brief", prompt.brief.to_str());
    ui.field("trace", Some(&trace.reference));
    ui.field("episode", Some(&format!("{} ({relations})", episode.r#ref)));
    ui.field("seat", Some(launcher.seat_command.as_ref().unwrap_or(&launcher.seat)));
    ui.field("session", launcher.session.as_deref());
    ui.field("word of", launch.as_ref().and_then(|launch| launch.authorized_by.as_deref()));
    ui.field("relayed by", launch.as_ref().and_then(|launch| launch.relayed_by.as_deref()));
    for Observation { kind, at, ok, summary, detail, .. } in observations {
        let unsent = if *ok { "" } else { " (not sent)" };
        ui.field(
            &kind.to_string(),
            Some(&format!("{at}{unsent} {}", summary.as_deref().unwrap_or_default())),
        );
        detail
            .iter()
            .flat_map(|it| it.lines())
            .for_each(|line| ui.say(format_args!("{:15}{line}", "")));
    }
}

pub fn list(ui: &Ui, missions: &[Summary]) {
    if missions.is_empty() {
        return ui.note("no missions; `contrail mission create` and `prepare` make one");
    }
    let row = |it: &Summary| {
        let age = Timestamp::now().since(it.since).to_string();
        [
            it.id.to_string(),
            it.state.to_string(),
            age,
            it.undelivered.to_string(),
            text::one_line(&it.episode),
        ]
    };
    ui.table(["MISSION", "STATE", "AGE", "OWED", "EPISODE"], missions.iter().map(row));
}
