use std::collections::BTreeMap;

use maud::{Markup, html};

use crate::base::text;
use crate::inbox::{Item, Need};
use crate::mission::Mission;
use crate::mission::event::MissionEvent;
use crate::mission::live::{self, Missions};
use crate::mission::record::{Record, Stage};
use crate::web::actions::anchor;
use crate::web::layout::{Tone, ago, badge, command, empty, facts, problem, verbatim};
use crate::web::message::Reply;
use crate::web::routes::{Visit, no_such_page};
use crate::{Result, StreamId, journal};

pub fn page(visit: &Visit<'_>) -> Result<Reply> {
    let records = records(visit)?;
    Ok(visit.page("missions", "Missions", html! {
        h1 { "Missions" }
        div #missions data-live {
            @if records.is_empty() { (empty("No missions yet", "contrail mission create")) }
            ul.rows {
                @for (_, record) in &records {
                    li id={ "mission-" (anchor(&record.id)) } {
                        a.name href=(visit.link(&["missions", &record.id], &[])) { (record.id) }
                        (stage(record))
                        p.meta { span { "prepared " (ago(record.prepared_at)) } span { (record.episode.r#ref) } }
                    }
                }
            }
        }
    }))
}

pub fn one(visit: &Visit<'_>, id: &str) -> Result<Reply> {
    let (stream, record) = find(visit, id)?;
    let Record { prompt, trace, episode, launcher, launch, observations, .. } = &record;
    let mut details = BTreeMap::new();
    visit.journal.store.read(|view| {
        view.walk(&stream, None, |event, then: &Mission| {
            if let Ok(MissionEvent::Observed { detail: Some(detail), .. }) =
                journal::typed::<Mission>(event)
            {
                details.insert(then.record.observations.len(), detail);
            }
        })
    })?;
    let text = prompt_text(visit, &record);
    let folders = launcher.add_dirs.iter().map(|folder| folder.display().to_string());
    Ok(visit.page("missions", id, html! {
        div #mission data-live {
            h1 { (id) " " (stage(&record)) }
            p.meta { span { "prepared " (ago(record.prepared_at)) @if let Some(who) = &record.prepared_by { " by " (who) } } }
            section #prompt.panel.document {
                h2 { "The prompt " small { (prompt.reference) } }
                @match &text { Ok(text) => { (verbatim(text)) } Err(error) => { (problem(error)) } }
            }
            section #seat.panel {
                h2 { "What runs it" }
                (facts([
                    ("Command", Some(live::seat_command(&record))),
                    ("In the folder", launcher.folder.as_ref().map(|folder| folder.display().to_string())),
                    ("May also use", folders.reduce(|all, folder| format!("{all}\n{folder}"))),
                    ("Session", launcher.session.clone()),
                    ("SHA-256", Some(prompt.sha256.to_string())),
                    ("Trace", Some(trace.reference.clone())),
                    ("Episode", Some(episode.r#ref.clone())),
                    ("On the word of", launch.as_ref().and_then(|it| it.authorized_by.clone())),
                    ("Relayed by", launch.as_ref().and_then(|it| it.relayed_by.clone())),
                ]))
                div.actions {
                    // Nobody can authorize what they have not been shown.
                    @if text.is_ok() || record.state != Stage::Prepared { (buttons(visit, &record)) }
                }
                @if record.state == Stage::Prepared { (command(&crate::inbox::launch_command(id, visit.journal))) }
            }
            section #observations.panel {
                h2 { "What has happened" }
                ol.history {
                    @for (number, it) in (1..).zip(observations) {
                        li {
                            p.meta { strong { (it.kind) } (ago(it.at)) @if let Some(who) = &it.by { span { (who) } } @if !it.ok { (badge(Tone::Bad, "not sent")) } }
                            p.prose { (it.summary.as_deref().unwrap_or_default()) }
                            @if let Some(detail) = details.get(&number) { div.document { (verbatim(detail)) } }
                        }
                    }
                }
            }
        }
    }))
}

/// An inbox item's page and its buttons.
pub fn for_item(visit: &Visit<'_>, item: &Item) -> (String, Markup) {
    let page = visit.link(&["missions", &item.subject], &[]);
    let actions = match item.kind {
        Need::MissionToReturn => {
            find(visit, &item.subject).map(|(_, it)| buttons(visit, &it)).unwrap_or_default()
        }
        _ => html! { a.button.primary href=(page) { "Read and launch" } },
    };
    (page, actions)
}

fn buttons(visit: &Visit<'_>, record: &Record) -> Markup {
    visit.buttons(["missions", &record.id], &record.offers(visit.journal.actor.name()))
}

/// Newest first.
fn records(visit: &Visit<'_>) -> Result<Vec<(StreamId, Record)>> {
    visit.journal.store.read(|view| {
        let streams = view.located::<Mission>()?.into_iter().rev().map(|(entry, _)| entry.stream);
        streams
            .map(|stream| {
                Ok((stream.clone(), view.load::<Mission>(&stream)?.state()?.record.clone()))
            })
            .collect()
    })
}

fn find(visit: &Visit<'_>, id: &str) -> Result<(StreamId, Record)> {
    records(visit)?.into_iter().find(|(_, record)| record.id == id).ok_or_else(no_such_page)
}

/// The text that was pinned. It is read afresh each time, since a secret in it may have been redacted.
fn prompt_text(visit: &Visit<'_>, record: &Record) -> Result<String> {
    let missions = Missions { journal: visit.journal, services: (visit.around.services)()? };
    missions.prompt(&record.id).map(|(_, text)| text::unix_lines(&text)).map_err(|it| it.error)
}

fn stage(record: &Record) -> Markup {
    match record.state {
        Stage::Launched if live::seat_has_gone(record) => {
            badge(Tone::Bad, "its seat has gone, with no return")
        }
        Stage::Prepared => badge(Tone::Asking, record.state),
        Stage::Launched => badge(Tone::Busy, record.state),
        Stage::Returned => badge(Tone::Good, record.state),
    }
}
