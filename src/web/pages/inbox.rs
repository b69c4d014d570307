use std::collections::BTreeMap;

use maud::{Markup, html};

use super::{episodes, missions, review, tracker};
use crate::base::text;
use crate::flight::live::Handle;
use crate::inbox::{self, Item, Need};
use crate::web::layout::{Tone, ago, badge, command, verbatim};
use crate::web::message::Reply;
use crate::web::routes::Visit;
use crate::{Result, StreamId};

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
                                (visit.buttons(["inbox", &item.id], &[inbox::RESTORE.offer(None, "")]))
                            }
                        }
                    }
                }
            }
        }
    }))
}

fn card(visit: &Visit<'_>, item: &Item, flight: Option<&Handle<'_>>) -> Markup {
    let (name, node) = (item.stream.name(), item.node.as_deref().unwrap_or_default());
    let tone = match item.kind {
        Need::ParkedGate
        | Need::Doubt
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
            (visit.link(&["flights", name], &[]), visit.flight_buttons(handle, None, |_| true))
        }
        (_, Some(handle)) => {
            let ix = handle.flight().route().find(&node.into()).filter(|_| !item.dismissible);
            (
                visit.link(&["flights", name], &[("node", node)]),
                html! { @if let Some(ix) = ix { (visit.flight_buttons(handle, Some(ix), |_| true)) } },
            )
        }
        ("episode", _) => episodes::for_item(visit, item),
        ("mission", _) => missions::for_item(visit, item),
        ("tracker", _) => tracker::for_item(visit, item),
        _ => (visit.link(&["log"], &[("exact", item.stream.as_str())]), html! {}),
    };
    let review = flight.filter(|it| it.flight().landed.is_some()).map(|_| {
        let leg =
            (item.kind == Need::Doubt).then(|| format!("#{}", review::place_of(&node.into())));
        visit.link(&["flights", name, "review"], &[]) + &leg.unwrap_or_default()
    });
    html! {
        li id={ "item-" (item.id) } class={ "card " (tone.class()) } {
            div.about {
                p.meta { (badge(tone, item.kind.label())) (ago(item.since)) span { (item.workspace.display()) } }
                h2 { a href=(page) { (item.subject) @if !node.is_empty() { span.faint { " › " } (node) } } }
                p { (item.summary) }
                @if let Some(diff) = &item.diff { (verbatim(diff)) }
                div.actions {
                    (actions)
                    @if let Some(review) = &review { a.button href=(review) { "Review" } }
                    (visit.buttons(["inbox", &item.id], &item.offers()))
                }
                details id={ "how-" (item.id) } { summary.faint { "In a terminal" } (command(&item.command)) }
            }
        }
    }
}
