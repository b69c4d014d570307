use maud::html;

use crate::base::text;
use crate::web::layout::{ago, verbatim};
use crate::web::message::Reply;
use crate::web::routes::Visit;
use crate::{Query, Result};

const FILTERS: [(&str, &str); 4] = [
    ("stream", "Stream begins with"),
    ("type", "Type"),
    ("actor", "Actor or role"),
    ("grep", "Text"),
];
const USUAL: usize = 100;
const MOST: usize = 6400;

pub fn page(visit: &Visit<'_>) -> Result<Reply> {
    let given = |name| visit.request.query(name).map(|value| value.trim().to_owned());
    let last = given("n").and_then(|n| n.parse().ok()).unwrap_or(USUAL).min(MOST);
    let query = Query {
        stream: given("stream"),
        event_type: given("type"),
        actor: given("actor"),
        grep: given("grep"),
        last: Some(last),
        ..Query::default()
    };
    let mut rows = Vec::new();
    visit.journal.for_each(&query, |event| {
        rows.push(html! {
            li {
                details id={ "e" (event.seq) } {
                    summary {
                        span.seq { (event.seq) } strong { (event.event_type) }
                        span.meta { span { (event.stream) "@" (event.version) } span { (event.actor.name()) " (" (event.actor.role()) ")" } (ago(event.at)) }
                    }
                    div.document { (verbatim(&text::clip(event.data(), 4000))) }
                }
            }
        });
    })?;
    let more = (last * 4).to_string();
    let filters = FILTERS.iter().filter_map(|(name, _)| Some((*name, visit.request.query(name)?)));
    let earlier = visit.link(&["log"], &filters.chain([("n", more.as_str())]).collect::<Vec<_>>());
    Ok(visit.page("log", "Log", html! {
        h1 { "Log " small { "newest first" } }
        form.filters method="get" {
            (visit.token_field())
            @for (name, label) in FILTERS { label { (label) input name=(name) value=[visit.request.query(name)]; } }
            button { "Filter" }
        }
        div #events data-live {
            @if rows.is_empty() { p.faint { "No event matches." } }
            ol.events { @for row in rows.iter().rev() { (row) } }
            @if rows.len() == last && last < MOST { p { a.button href=(earlier) { "Show earlier events" } } }
        }
    }))
}
