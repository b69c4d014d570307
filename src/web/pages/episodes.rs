use maud::{Markup, html};

use crate::base::text;
use crate::episode::live::Folder;
use crate::episode::{Agent, Listing};
use crate::web::layout::{Tone, badge, empty, verbatim};
use crate::web::message::Reply;
use crate::web::routes::Visit;
use crate::{Error, Result, mission};

/// Of each agent's, the newest.
const SHOWN: usize = 200;

pub fn page(visit: &Visit<'_>) -> Result<Reply> {
    let store = &visit.journal.store;
    let load = |(stream, folder)| {
        Ok((store.read(|view| view.load::<Agent>(&stream))?.state()?.clone(), folder))
    };
    let agents = Folder::all(store)?.into_iter().map(load).collect::<Result<Vec<_>>>()?;
    Ok(visit.page("episodes", "Episodes", html! {
        h1 { "Episodes" }
        div #episodes data-live {
            @if agents.is_empty() { (empty("No episodes yet", "contrail episode begin")) }
            @for (agent, folder) in &agents {
                h2 { (folder.display()) small { (text::count(agent.listings.len(), "episode")) } }
                ul.rows {
                    @for listing in agent.in_order().into_iter().rev().take(SHOWN) {
                        li {
                            a.name href=(visit.link(&["episodes", agent.stream.name(), &listing.path], &[])) { (listing.title) }
                            (status(listing))
                            p.meta { code { (listing.id) } span { (rounds(listing)) } span { (listing.outcome) } }
                        }
                    }
                }
                @if agent.listings.len() > SHOWN { p.faint { "These are the newest " (SHOWN) ". " code { "contrail episode list" } " has them all." } }
            }
        }
    }))
}

pub fn one(visit: &Visit<'_>, agent: &str, episode: &str) -> Result<Reply> {
    let store = &visit.journal.store;
    let known = Folder::all(store)?.into_iter().find(|(stream, _)| stream.name() == agent);
    let (_, path) = known.ok_or_else(|| Error::not_found("there is no such agent"))?;
    let (listing, recorded) =
        Folder::open(store, &path, visit.journal.actor.clone())?.show(episode)?;
    let missions =
        mission::live::summaries(store)?.into_iter().filter(|it| it.episode == listing.id);
    Ok(visit.page("episodes", &listing.title, html! {
        div #episode data-live {
            h1 { (listing.title) " " (status(&listing)) }
            p.meta { span { (rounds(&listing)) } span { (path.join(&listing.path).display()) } }
            @for mission in missions { p { "Mission " a href=(visit.link(&["missions"], &[])) { (mission.id) } ", " (mission.state) } }
            div.cards {
                    @for section in text::unix_lines(&recorded.text).split("\n## ").skip(1) {
                        @if let Some((title, body)) = section.split_once('\n').filter(|(_, body)| !body.trim().is_empty()) {
                            section.panel { h2 { (title) } (prose(body)) }
                        }
                    }
                }
                details #file { summary { "The whole file" } div.document { (verbatim(&recorded.text)) } }
        }
    }))
}

/// A section's paragraphs. Of their Markdown, only a heading is honoured.
fn prose(body: &str) -> Markup {
    html! {
        @for paragraph in body.trim().split("\n\n") {
            @if let Some(heading) = paragraph.strip_prefix("### ").filter(|it| !it.contains('\n')) {
                h3 { (heading) }
            } @else {
                p.prose { (text::printable(paragraph)) }
            }
        }
    }
}

fn status(listing: &Listing) -> Markup {
    let tone = match listing.status.as_str() {
        "completed" => Tone::Good,
        "failed" => Tone::Bad,
        Listing::IN_PROGRESS => Tone::Busy,
        _ => Tone::Quiet,
    };
    badge(tone, listing.status.replace('_', " "))
}

fn rounds(listing: &Listing) -> String {
    listing
        .eval_rounds
        .map_or("evaluations not recorded".into(), |rounds| text::count(rounds, "evaluation"))
}
