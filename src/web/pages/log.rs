use maud::{Markup, html};

use crate::base::text;
use crate::web::layout::{ago, facts, verbatim};
use crate::web::message::Reply;
use crate::web::routes::{Visit, no_such_page};
use crate::{Event, Query, Result};

const FILTERS: [(&str, &str); 5] = [
    ("stream", "Stream begins with"),
    ("exact", "Stream is"),
    ("type", "Type"),
    ("actor", "Actor or role"),
    ("grep", "Text"),
];
const USUAL: usize = 100;
/// Past this many rows, earlier events are a page of their own.
const MOST: usize = 1000;
const DATA_CHARS: usize = 4000;

pub fn page(visit: &Visit<'_>) -> Result<Reply> {
    let given = |name| visit.request.query(name).map(|value| value.trim().to_owned());
    let last = given("n").and_then(|n| n.parse().ok()).unwrap_or(USUAL).clamp(1, MOST);
    let query = Query {
        stream: given("exact").or(given("stream")),
        is_exact: given("exact").is_some(),
        event_type: given("type"),
        actor: given("actor"),
        grep: given("grep"),
        before: given("before").and_then(|seq| seq.parse().ok()),
        last: Some(last),
        ..Query::default()
    };
    let mut rows = Vec::new();
    visit.journal.for_each(&query, |event| rows.push((event.seq, row(visit, &event))))?;
    let link = |more: &[(&str, &str)]| {
        let filters =
            FILTERS.iter().filter_map(|(name, _)| Some((*name, visit.request.query(name)?)));
        visit.link(&["log"], &Vec::from_iter(filters.chain(more.iter().copied())))
    };
    let (oldest, before) =
        (rows.first().map_or(0, |(seq, _)| *seq), given("before").unwrap_or_default());
    Ok(visit.page("log", "Log", html! {
        h1 { "Log " small { "newest first" } }
        form.filters method="get" role="search" {
            (visit.token_field())
            @for (name, label) in FILTERS { label { (label) input name=(name) value=[visit.request.query(name)]; } }
            button { "Filter" }
        }
        div #events data-live {
            @if !before.is_empty() { p { "Before event " (before) ". " a href=(link(&[])) { "Back to the newest" } } }
            @if rows.is_empty() { p.faint { "No event matches." } }
            ol #rows.events { @for (_, row) in rows.iter().rev() { (row) } }
            @if rows.len() == last && oldest > 1 {
                p #more {
                    @if last < MOST {
                        a #earlier.button href=(link(&[("n", &(last + 3 * USUAL).to_string()), ("before", &before)])) data-swap { "Show earlier events" }
                    } @else {
                        a #earlier.button href=(link(&[("before", &oldest.to_string())])) { "Go on to earlier events" }
                    }
                }
            }
        }
    }))
}

fn row(visit: &Visit<'_>, event: &Event) -> Markup {
    let shown = text::first(event.data(), DATA_CHARS);
    html! {
        li id={ "row-" (event.seq) } {
            details id={ "e" (event.seq) } {
                summary {
                    span.seq { (event.seq) } strong { (event.event_type) }
                    span.meta { span { (event.stream) "@" (event.version) } span { (event.actor.name()) " (" (event.actor.role()) ")" } (ago(event.at)) }
                }
                div.document { (verbatim(shown)) }
                p.meta {
                    a href=(visit.link(&["log", &event.seq.to_string()], &[])) { @if shown.len() < event.data().len() { "It is cut here: see all of it" } @else { "This event's page" } }
                    a href=(visit.link(&["log"], &[("exact", event.stream.as_str())])) { "Only this stream" }
                }
            }
        }
    }
}

pub fn one(visit: &Visit<'_>, seq: &str) -> Result<Reply> {
    let head = visit.journal.head()?.seq;
    let seq = seq.parse().ok().filter(|seq| (1..=head).contains(seq)).ok_or_else(no_such_page)?;
    let event = visit.journal.store.read(|view| view.event(seq))?;
    Ok(visit.page("log", &format!("Event {seq}"), html! {
        h1 { "Event " (seq) " " small { (event.event_type) } }
        section.panel.document {
            (facts([
                ("Stream", Some(format!("{}@{}", event.stream, event.version))),
                ("By", Some(format!("{} ({})", event.actor.name(), event.actor.role()))),
                ("At", Some(event.at.to_string())),
                ("Hash", Some(event.hash.to_string())),
            ]))
            (verbatim(event.data()))
            p { a href=(visit.link(&["log"], &[("exact", event.stream.as_str())])) { "The rest of its stream" } }
        }
    }))
}
