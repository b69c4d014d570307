use maud::{Markup, html};

use crate::Result;
use crate::base::text;
use crate::inbox::{self, Item, Need};
use crate::web::layout::{Tone, ago, badge, command};
use crate::web::message::Reply;
use crate::web::routes::Visit;

pub fn page(visit: &Visit<'_>) -> Result<Reply> {
    let items = inbox::items(visit.journal)?;
    Ok(visit.page("", "Inbox", html! {
        div #inbox data-live {
            h1 { "Inbox" small { (text::count(items.len(), "item")) } }
            @if items.is_empty() {
                div.empty { h2 { "Nothing needs you" } p { "Gates, failures and questions from every workspace appear here." } }
            }
            ul.cards { @for item in &items { (card(visit, item)) } }
        }
    }))
}

pub fn dismiss(visit: &Visit<'_>, item: &str) -> Result<Reply> {
    inbox::dismiss(visit.journal, &[item.into()]).map(|()| Reply::see(visit.link(&[], &[])))
}

pub fn fold(visit: &Visit<'_>, item: &str) -> Result<Reply> {
    inbox::fold(visit.journal, item, visit.request.field("into"))
        .map(|()| Reply::see(visit.link(&[], &[])))
}

fn card(visit: &Visit<'_>, item: &Item) -> Markup {
    let (name, node) = (item.stream.name(), item.node.as_deref().unwrap_or_default());
    let (tone, verb, target) = match item.kind {
        Need::ParkedGate => {
            (Tone::Asking, "Decide", visit.link(&["flights", name, "gates", node], &[]))
        }
        Need::Question | Need::BlockedFlight | Need::StalledFlight => {
            (Tone::Bad, "Open", visit.link(&["flights", name], &[("node", node)]))
        }
        Need::DriverlessFlight | Need::PausedFlight => {
            (Tone::Asking, "Open", visit.link(&["flights", name], &[]))
        }
        Need::ColdQuestion | Need::NeededIgnoredFiles => {
            (Tone::Quiet, "Open", visit.link(&["flights", name], &[("node", node)]))
        }
        Need::FailedEpisode => {
            (Tone::Bad, "Read", visit.link(&["episodes", name, &item.subject], &[]))
        }
        Need::MissionToLaunch => (Tone::Asking, "Open", visit.link(&["missions"], &[])),
        Need::MissionToReturn => (Tone::Busy, "Open", visit.link(&["missions"], &[])),
        Need::UnreadableStream => (Tone::Bad, "Open", visit.link(&["log"], &[])),
        Need::WaitingEntry => (Tone::Quiet, "Open", visit.link(&["tracker"], &[])),
    };
    html! {
        li class={ "card " (tone.class()) } {
            div.about {
                p.meta { (badge(tone, item.kind.label())) (ago(item.since)) span { (item.workspace.display()) } }
                h2 { (item.subject) @if !node.is_empty() { span.faint { " › " } (node) } }
                p { (item.summary) }
                (command(&item.command))
                @if item.kind == Need::ColdQuestion {
                    form.row method="post" action=(visit.link(&["inbox", &item.id, "fold"], &[])) {
                        input name="into" required aria-label="Fold target" placeholder="Where it belongs";
                        button { "Fold" }
                    }
                }
            }
            div.actions {
                a.button.primary[item.kind == Need::ParkedGate] href=(target) { (verb) }
                @if item.dismissible {
                    form method="post" action=(visit.link(&["inbox", &item.id, "dismiss"], &[])) { button { "Dismiss" } }
                }
            }
        }
    }
}
