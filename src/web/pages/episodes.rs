use std::path::{Path, PathBuf};

use maud::{Markup, html};

use crate::base::text;
use crate::episode::handoff::Topic;
use crate::episode::live::{self, Folder};
use crate::episode::progress::{Episode, Next};
use crate::episode::{Agent, Listing, Observation};
use crate::inbox::Item;
use crate::web::actions::anchor;
use crate::web::layout::{Tone, ago, badge, command, empty, verbatim};
use crate::web::markdown;
use crate::web::message::Reply;
use crate::web::routes::{Visit, no_such_page};
use crate::{Result, StreamId, mission};

/// Of each agent's, the newest.
const SHOWN: usize = 200;

pub fn page(visit: &Visit<'_>) -> Result<Reply> {
    let known = Folder::all(&visit.journal.store)?.into_iter();
    let agents = known
        .map(|(stream, folder)| Ok((load(visit, &stream)?, folder)))
        .collect::<Result<Vec<_>>>()?;
    Ok(visit.page("episodes", "Episodes", html! {
        h1 { "Episodes" }
        div #episodes data-live {
            @if agents.is_empty() { (empty("No episodes yet", "contrail episode begin")) }
            @for (agent, folder) in &agents {
                h2 { (folder.display()) small { (text::count(agent.listings.len(), "episode")) } }
                (observations(visit, agent, None))
                ul.rows id={ "of-" (anchor(agent.stream.name())) } {
                    @for listing in agent.in_order().into_iter().rev().take(SHOWN) {
                        li id={ "episode-" (anchor(&listing.path)) } {
                            a.name href=(visit.link(&["episodes", agent.stream.name(), &listing.path], &[])) { (listing.title) }
                            (status(listing))
                            p.meta { code { (listing.id) } span { (rounds(listing)) } (dates(listing)) }
                            (markdown::render(&listing.outcome))
                        }
                    }
                }
                @if agent.listings.len() > SHOWN { p.faint { "These are the newest " (SHOWN) ". " code { "contrail episode list" } " has them all." } }
            }
        }
    }))
}

pub fn one(visit: &Visit<'_>, name: &str, episode: &str) -> Result<Reply> {
    let (store, (stream, path)) = (&visit.journal.store, locate(visit, name)?);
    let (listing, recorded) = match path.is_dir() {
        true => Folder::open(store, &path, visit.journal.actor.clone())?.show(episode)?,
        false => live::from_the_record(store, &stream, episode)?,
    };
    let agent = load(visit, &stream)?;
    let missions =
        mission::live::summaries(store)?.into_iter().filter(|it| *it.episode == *listing.id);
    let text = text::unix_lines(&recorded.text);
    let sections = text.split("\n## ").skip(1).filter_map(|section| section.split_once('\n'));
    let mut sections: Vec<_> = sections.filter(|(_, body)| !body.trim().is_empty()).collect();
    sections.sort_by_key(|(title, _)| !title.trim().eq_ignore_ascii_case("outcome"));
    let rounds_so_far = recorded.episode.iter().flat_map(|episode| &episode.rounds);
    let advice: Vec<&String> =
        rounds_so_far.flat_map(|round| round.evaluation.0.get(&Topic::Advice)).flatten().collect();
    Ok(visit.page("episodes", &listing.title, html! {
        div #episode data-live {
            h1 { (listing.title) " " (status(&listing)) }
            p.meta { span { (rounds(&listing)) } (dates(&listing)) span { (path.join(&listing.path).display()) } }
            @if !path.is_dir() {
                div #moved.problem {
                    p { "Its folder is gone, so this is the journal's copy. If the folder has moved, say where:" }
                    (command(&format!("contrail relocate {} NEW", text::shell_word(path.display()))))
                }
            } @else if let Some(open) = agent.open().filter(|open| open.path == listing.path) {
                div #next.panel { h2 { "Next" } (next_step(visit, &agent, open, &path)) }
            }
            @for mission in missions { p { "Mission " a href=(visit.link(&["missions", &mission.id], &[])) { (mission.id) } ", " (mission.state) } }
            div #sections.cards {
                @for (title, body) in sections { section.panel { h2 { (title) } (markdown::render(body)) } }
                @if !advice.is_empty() { section.panel { h2 { "The evaluator's advice" } @for it in advice { p.prose { (it) } } } }
            }
            (observations(visit, &agent, Some(&listing.id)))
            details #file { summary { "The whole file" } div.document { (verbatim(&recorded.text)) } }
        }
    }))
}

/// An inbox item's page and its buttons.
pub fn for_item(visit: &Visit<'_>, item: &Item) -> (String, Markup) {
    let (name, Ok(agent)) = (item.stream.name(), load(visit, &item.stream)) else {
        return (visit.link(&["episodes"], &[]), html! {});
    };
    let observation =
        agent.observations.iter().find(|it| Some(it.id.as_str()) == item.entry.as_deref());
    let episode = observation.map_or(item.subject.as_str(), |it| &it.episode);
    let actions = html! {
        @if let Some(observation) = observation { (verdicts(visit, &agent, observation)) }
        @else if agent.open().is_some_and(|open| open.id == episode) { (way_on(visit, &agent, &item.workspace)) }
    };
    (visit.link(&["episodes", name, episode], &[]), actions)
}

pub fn locate(visit: &Visit<'_>, name: &str) -> Result<(StreamId, PathBuf)> {
    Folder::all(&visit.journal.store)?
        .into_iter()
        .find(|(stream, _)| stream.name() == name)
        .ok_or_else(no_such_page)
}

fn load(visit: &Visit<'_>, stream: &StreamId) -> Result<Agent> {
    Ok(visit.journal.store.read(|view| view.load::<Agent>(stream))?.state()?.clone())
}

fn next_step(visit: &Visit<'_>, agent: &Agent, open: &Episode, folder: &Path) -> Markup {
    html! {
        @match open.next() {
            Next::Turn(role) => {
                p { "It is the " (role) "'s turn." }
                @if let Some(why) = &open.paused { p #paused.prose { (badge(Tone::Asking, "paused")) " " (why) } }
                @if open.begun.crew.is_none() { (command(&format!("contrail episode packet {role} --dir {}", text::shell_word(folder.display())))) }
            }
            Next::Close(_) => { p { "It is ready to be closed." } }
        }
        div.actions { (way_on(visit, agent, folder)) }
    }
}

fn way_on(visit: &Visit<'_>, agent: &Agent, folder: &Path) -> Markup {
    let offers = agent.offers(crate::episode::live::has_driver(&visit.journal.store, folder));
    visit.buttons(["episodes", agent.stream.name()], &offers)
}

/// The observations that wait for a person: all of an agent's, or one episode's.
fn observations(visit: &Visit<'_>, agent: &Agent, episode: Option<&str>) -> Markup {
    let (name, pending) = (agent.stream.name(), agent.observations.iter());
    html! {
        ul.cards.observations id={ "observations-" (anchor(name)) } {
            @for it in pending.filter(|it| episode.is_none_or(|episode| it.episode == episode)) {
                li.card.asking id={ "observation-" (anchor(&format!("{name} {}", it.id))) } {
                    div.about {
                        p.meta { (badge(Tone::Asking, "observation")) span { (it.kind) } }
                        p.prose { (it.text) }
                        div.actions { (verdicts(visit, agent, it)) }
                    }
                }
            }
        }
    }
}

fn verdicts(visit: &Visit<'_>, agent: &Agent, observation: &Observation) -> Markup {
    visit.buttons(["episodes", agent.stream.name()], &agent.offers_at(&observation.id))
}

fn dates(listing: &Listing) -> Markup {
    html! {
        @if let Some(own) = &listing.own {
            span { "began " (ago(own.begun_at)) }
            @if let Some(closed) = own.closed_at { span { "closed " (ago(closed)) } }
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
