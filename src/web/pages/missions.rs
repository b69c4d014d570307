use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use maud::{Markup, html};

use crate::base::text;
use crate::inbox::{Item, Need};
use crate::mission::event::MissionEvent;
use crate::mission::record::{Record, Stage};
use crate::mission::trace::Kind;
use crate::mission::{Mission, live};
use crate::web::actions::{self, Button, Outcome, Turn, anchor, line_box, text_box};
use crate::web::layout::{Tone, ago, badge, command, empty, facts, problem, verbatim};
use crate::web::message::Reply;
use crate::web::routes::{Visit, no_such_page};
use crate::{Error, Result, StreamId, journal};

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
                    ("SHA-256", Some(prompt.sha256.clone())),
                    ("Trace", Some(trace.reference.clone())),
                    ("Episode", Some(episode.r#ref.clone())),
                    ("On the word of", launch.as_ref().and_then(|it| it.authorized_by.clone())),
                    ("Relayed by", launch.as_ref().and_then(|it| it.relayed_by.clone())),
                ]))
                div.actions {
                    @match record.state {
                        // Nobody can authorize what they have not been shown.
                        Stage::Prepared if text.is_ok() => {
                            @let effect = "This opens the seat, which carries out the prompt above. A mission is launched only once.";
                            (Button { label: "Launch it", path: &["missions", id, "launch"], about: &[("sha256", &prompt.sha256)] }
                                .asking(visit, "Launch", effect, line_box("On the word of", "authorized-by", Some(visit.journal.actor.name()), true)))
                        }
                        Stage::Launched => { (return_button(visit, id)) }
                        _ => {}
                    }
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

pub fn act(visit: &Visit<'_>, id: &str, verb: &str) -> Result<Reply> {
    let _turn = Turn::at(&["mission", id]);
    let (_, record) = find(visit, id)?;
    let command = match (verb, record.state) {
        ("launch", Stage::Prepared) if visit.request.field("sha256") != record.prompt.sha256 => {
            return Err(Error::conflict("the mission's prompt is not the one that was shown")
                .hint("read it again"));
        }
        ("launch", Stage::Prepared) => {
            visit.command(&["mission", "launch"], &["authorized-by"], &[id])?
        }
        ("return", Stage::Launched) => visit.command(
            &["mission", "observe", &format!("--kind={}", Kind::Return)],
            &["summary"],
            &[id],
        )?,
        ("launch" | "return", _) => {
            return Ok(visit.after(Outcome::Already, &["missions", id], &[]));
        }
        _ => return Err(no_such_page()),
    };
    actions::run(command).map(|_| visit.after(Outcome::Done, &["missions", id], &[]))
}

/// An inbox item's page and its buttons.
pub fn for_item(visit: &Visit<'_>, item: &Item) -> (String, Markup) {
    let page = visit.link(&["missions", &item.subject], &[]);
    let actions = match item.kind {
        Need::MissionToReturn => return_button(visit, &item.subject),
        _ => html! { a.button.primary href=(page) { "Read and launch" } },
    };
    (page, actions)
}

fn return_button(visit: &Visit<'_>, id: &str) -> Markup {
    let effect = "This records the mission as returned, which cannot be undone.";
    Button { label: "File it", path: &["missions", id, "return"], about: &[] }.asking(
        visit,
        "File its return",
        effect,
        text_box("What came of it", "summary", true),
    )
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

/// The text that was pinned. Its provider may be far away, so it is asked once.
fn prompt_text(visit: &Visit<'_>, record: &Record) -> Result<String> {
    static KNOWN: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
    let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(text) = known().get(&record.prompt.sha256) {
        return Ok(text.clone());
    }
    let printed = actions::run(visit.command(&["mission", "prompt"], &[], &[&record.id])?)?.stdout;
    let text = text::unix_lines(&String::from_utf8_lossy(&printed));
    known().insert(record.prompt.sha256.clone(), text.clone());
    Ok(text)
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
