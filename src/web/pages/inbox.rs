use std::collections::BTreeMap;

use maud::{Markup, html};

use super::{episodes, missions, steering, tracker};
use crate::base::text;
use crate::flight::live::Handle;
use crate::inbox::{self, Item, Need};
use crate::web::actions::{Button, Outcome, Turn, line_box};
use crate::web::layout::{Tone, ago, badge, command};
use crate::web::message::Reply;
use crate::web::routes::{Visit, no_such_page};
use crate::{ErrorKind, Result, StreamId};

pub fn page(visit: &Visit<'_>) -> Result<Reply> {
    let (items, dismissed) = inbox::sorted(visit.journal)?;
    let mut flights = BTreeMap::<&StreamId, Option<Handle<'_>>>::new();
    for stream in items.iter().map(|item| &item.stream).filter(|stream| stream.kind() == "flight") {
        flights.entry(stream).or_insert_with(|| visit.flight(stream.name()).ok());
    }
    Ok(visit.page("", "Inbox", html! {
        div #inbox data-live {
            h1 { "Inbox" small { (text::count(items.len(), "item")) } }
            @if items.is_empty() {
                div.empty {
                    h2 { "Nothing needs you" }
                    p { "Gates, failures and questions from every workspace appear here." }
                    p { "To see some, fly the example: " (command("contrail demo")) }
                }
            }
            ul #items.cards { @for item in &items { (card(visit, item, flights.get(&item.stream).and_then(Option::as_ref))) } }
            @if !dismissed.is_empty() {
                details #dismissed {
                    summary { "Dismissed (" (dismissed.len()) ")" }
                    ul.cards {
                        @for item in &dismissed {
                            li.card.slim.quiet id={ "dismissed-" (item.id) } {
                                p.about { strong { (item.subject) } " " (item.summary) }
                                (Button { label: "Bring back", path: &["inbox", &item.id, "restore"], about: &[] }.plain(visit))
                            }
                        }
                    }
                }
            }
        }
    }))
}

pub fn act(visit: &Visit<'_>, item: &str, verb: &str) -> Result<Reply> {
    let (_turn, ids) = (Turn::at(&["inbox", item]), [item.to_owned()]);
    let acted = match verb {
        "dismiss" => inbox::dismiss(visit.journal, &ids).map(|()| Outcome::Dismissed),
        "restore" => inbox::restore(visit.journal, &ids).map(|()| Outcome::Done),
        "fold" => {
            inbox::fold(visit.journal, item, visit.request.field("into")).map(|()| Outcome::Done)
        }
        _ => return Err(no_such_page()),
    };
    let outcome = match acted {
        Err(error) if error.kind() == ErrorKind::NotFound => Outcome::Already,
        acted => acted?,
    };
    Ok(visit.after(outcome, &[], &[("item", item)]))
}

fn card(visit: &Visit<'_>, item: &Item, flight: Option<&Handle<'_>>) -> Markup {
    let (name, node) = (item.stream.name(), item.node.as_deref().unwrap_or_default());
    let tone = match item.kind {
        Need::ParkedGate
        | Need::DriverlessFlight
        | Need::PausedFlight
        | Need::MissionToLaunch
        | Need::PausedEpisode => Tone::Asking,
        Need::MissionToReturn => Tone::Busy,
        Need::ColdQuestion | Need::NeededIgnoredFiles | Need::WaitingEntry | Need::Observation => {
            Tone::Quiet
        }
        _ => Tone::Bad,
    };
    let (page, actions) = match (item.stream.kind(), flight) {
        _ if item.kind == Need::UnreadableStream => {
            (visit.link(&["log"], &[("exact", item.stream.as_str())]), html! {})
        }
        (_, Some(handle)) if node.is_empty() => {
            (visit.link(&["flights", name], &[]), steering::for_flight(visit, handle))
        }
        (_, Some(handle)) => {
            let ix = handle.flight().route().find(&node.into()).filter(|_| !item.dismissible);
            (
                visit.link(&["flights", name], &[("node", node)]),
                html! { @if let Some(ix) = ix { (steering::for_node(visit, handle, ix)) } },
            )
        }
        ("episode", _) => episodes::for_item(visit, item),
        ("mission", _) => missions::for_item(visit, item),
        ("tracker", _) => tracker::for_item(visit, item),
        _ => (visit.link(&["log"], &[("exact", item.stream.as_str())]), html! {}),
    };
    html! {
        li id={ "item-" (item.id) } class={ "card " (tone.class()) } {
            div.about {
                p.meta { (badge(tone, item.kind.label())) (ago(item.since)) span { (item.workspace.display()) } }
                h2 { a href=(page) { (item.subject) @if !node.is_empty() { span.faint { " › " } (node) } } }
                p { (item.summary) }
                div.actions {
                    (actions)
                    @if item.kind == Need::ColdQuestion {
                        @let effect = "This question blocks nothing. Filing it under a document closes it for good.";
                        (Button { label: "File it", path: &["inbox", &item.id, "fold"], about: &[] }.asking(visit, "File", effect, line_box("Where it belongs", "into", None, true)))
                    }
                    @if item.dismissible { (Button { label: "Dismiss", path: &["inbox", &item.id, "dismiss"], about: &[] }.plain(visit)) }
                }
                details id={ "how-" (item.id) } { summary.faint { "In a terminal" } (command(&item.command)) }
            }
        }
    }
}
