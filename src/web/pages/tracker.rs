use maud::{Markup, html};

use crate::Result;
use crate::tracker::entry::{Entry, State};
use crate::tracker::live::{OpenTracker, Paths};
use crate::tracker::session::Roster;
use crate::web::layout::{Tone, badge, empty, problem, verbatim};
use crate::web::message::Reply;
use crate::web::routes::Visit;

pub fn page(visit: &Visit<'_>) -> Result<Reply> {
    let (store, actor) = (&visit.journal.store, &visit.journal.actor);
    let trackers = OpenTracker::all(store)?;
    Ok(visit.page("tracker", "Tracker", html! {
        h1 { "Tracker" }
        // A hand edit moves no head, so this page looks for itself.
        div #tracker data-live data-ticking {
            @if trackers.is_empty() { (empty("No tracker yet", "contrail inflight add HEADLINE")) }
            @for (_, file) in trackers {
                h2 { (file.display()) }
                @let paths = Paths { tracker: file, ..Paths::default() };
                @match OpenTracker::new(store, paths.clone(), actor.clone()).read() {
                    Err(error) => { (problem(&error)) }
                    Ok(tracker) => {
                        @let roster = paths.roster(tracker.document.owners(), false);
                        @if tracker.document.entries().next().is_none() { p.faint { "Nothing is open." } }
                        ul.cards { @for (_, entry) in tracker.document.entries() { (card(entry, &roster)) } }
                    }
                }
            }
        }
    }))
}

fn card(entry: Entry<'_>, roster: &Roster) -> Markup {
    let (tone, state) = match (entry.state(), entry.waiting_on()) {
        (State::Done(_), _) => (Tone::Good, "done"),
        (_, Some(_)) => (Tone::Asking, "waiting"),
        (State::Paused(_), _) => (Tone::Quiet, "paused"),
        (State::Active, _) => (Tone::Busy, "active"),
    };
    let detail = entry.0.splitn(3, "**").nth(2).unwrap_or(entry.body()).trim();
    html! {
        li class={ "card " (tone.class()) } {
            div.about {
                p.meta {
                    (badge(tone, state))
                    @if let Some(id) = entry.id() { code { "#" (id) } }
                    span { (entry.stamp()) }
                    @if let Some(owner) = entry.owner() {
                        span { "session " (owner) @if roster.sightings.contains_key(&owner) { ", " (roster.presence(&owner)) } }
                    }
                    @if entry.progress().total > 0 { span { (entry.progress()) " done" } }
                }
                h2 { (entry.headline()) }
                @if !detail.is_empty() { div.document { (verbatim(detail)) } }
            }
        }
    }
}
