use std::path::PathBuf;

use maud::{Markup, html};

use crate::Result;
use crate::inbox::Item;
use crate::tracker::entry::{Entry, State};
use crate::tracker::live::{OpenTracker, Paths};
use crate::tracker::session::{Presence, Roster};
use crate::web::actions::anchor;
use crate::web::layout::{Tone, badge, empty, problem, verbatim};
use crate::web::message::Reply;
use crate::web::routes::{Visit, no_such_page};

const STATES: [&str; 4] = ["active", "waiting", "paused", "done"];

pub fn page(visit: &Visit<'_>) -> Result<Reply> {
    let (store, actor) = (&visit.journal.store, &visit.journal.actor);
    let (trackers, state) = (OpenTracker::all(store)?, visit.request.query("state"));
    let words = visit.request.query("find").unwrap_or_default().to_lowercase();
    let is_wanted = |entry: &Entry<'_>| {
        state.is_none_or(|state| state == standing(*entry).1)
            && words.split_whitespace().all(|word| entry.0.to_lowercase().contains(word))
    };
    Ok(visit.page("tracker", "Tracker", html! {
        h1 { "Tracker" }
        form.filters method="get" role="search" {
            (visit.token_field())
            label { "Words" input type="search" name="find" value=[visit.request.query("find")]; }
            label { "State" select name="state" { option value="" { "any" } @for it in STATES { option selected[state == Some(it)] { (it) } } } }
            button { "Filter" }
        }
        div #tracker data-live {
            @if trackers.is_empty() { (empty("No tracker yet", "contrail inflight add HEADLINE")) }
            @for (stream, file) in trackers {
                h2 { (file.display()) }
                @let paths = Paths { tracker: file, ..visit.around.paths.clone() };
                @match OpenTracker::new(store, paths.clone(), actor.clone()).glance() {
                    Err(error) => { (problem(&error)) }
                    Ok(tracker) => {
                        @let roster = paths.roster(tracker.document.owners(), false);
                        @let entries = Vec::from_iter(tracker.document.entries().map(|(_, entry)| entry).filter(is_wanted));
                        @if entries.is_empty() { p.faint { @if state.is_some() || !words.is_empty() { "No entry matches." } @else { "Nothing is open." } } }
                        ul.cards id={ "of-" (anchor(stream.name())) } { @for entry in entries { (card(visit, stream.name(), entry, &roster)) } }
                    }
                }
            }
        }
    }))
}

/// An inbox item's page and its buttons.
pub fn for_item(visit: &Visit<'_>, item: &Item) -> (String, Markup) {
    let (name, entry) = (item.stream.name(), item.entry.as_deref().unwrap_or_default());
    let actions = visit.buttons(["tracker", name], &item.entry_offers);
    (format!("{}#{}", visit.link(&["tracker"], &[]), id_of(name, entry)), actions)
}

/// The file of the tracker whose stream has this name.
pub fn file_of(visit: &Visit<'_>, name: &str) -> Result<PathBuf> {
    let mut all = OpenTracker::all(&visit.journal.store)?.into_iter();
    all.find(|(stream, _)| stream.name() == name).map(|(_, file)| file).ok_or_else(no_such_page)
}

fn id_of(tracker: &str, entry: &str) -> String {
    format!("entry-{}", anchor(&format!("{tracker} {entry}")))
}

fn standing(entry: Entry<'_>) -> (Tone, &'static str) {
    let [active, waiting, paused, done] = STATES;
    match (entry.state(), entry.waiting_on()) {
        (State::Done(_), _) => (Tone::Good, done),
        (_, Some(_)) => (Tone::Asking, waiting),
        (State::Paused(_), _) => (Tone::Quiet, paused),
        (State::Active, _) => (Tone::Busy, active),
    }
}

fn card(visit: &Visit<'_>, tracker: &str, entry: Entry<'_>, roster: &Roster) -> Markup {
    let ((tone, state), name, detail) =
        (standing(entry), entry.query(), entry.after_headline().trim());
    html! {
        li id=(id_of(tracker, &name)) class={ "card " (tone.class()) } {
            div.about {
                p.meta {
                    (badge(tone, state))
                    @if let Some(id) = entry.id() { code { "#" (id) } }
                    span { (entry.stamp()) }
                    @if let Some(owner) = entry.owner() {
                        span { "session " (owner) }
                        @match roster.presence(&owner) {
                            Presence::Active => { (badge(Tone::Busy, "session active")) }
                            Presence::Idle => { (badge(Tone::Quiet, "session idle")) }
                            Presence::Ended => { (badge(Tone::Gone, "session ended")) }
                            Presence::Unknown | Presence::NoBackend => {}
                        }
                    }
                    @if entry.progress().total > 0 { span { (entry.progress()) " done" } }
                }
                h3 { (entry.headline()) }
                @if !detail.is_empty() { div.document { (verbatim(detail)) } }
                div.actions { (visit.buttons(["tracker", tracker], &entry.offers())) }
            }
        }
    }
}
