//! A flight's pull request: where it stands, its checks and threads, and what its follower is doing.

use maud::{Markup, html};

use super::card;
use super::flight::View;
use crate::base::action::Offer;
use crate::base::text;
use crate::flight::action::{PROPOSE, UNFOLLOW};
use crate::flight::event::{CheckState, PullEnding};
use crate::flight::state::phase::NodeStatus;
use crate::web::layout::{Tone, badge};

pub fn is_its_offer(offer: &Offer) -> bool {
    [PROPOSE.name, UNFOLLOW.name].contains(&offer.verb.name)
}

pub fn panel(view: &View<'_>) -> Markup {
    let (flight, pull) = (view.then, &view.then.pull);
    if flight.landed.is_none() && !pull.is_followed {
        return html! {};
    }
    let has_follower = !view.is_now() || view.handle.has_follower();
    let (tone, state) = match (&pull.published, &pull.ending) {
        (None, _) => (Tone::Quiet, "not opened"),
        (_, Some(PullEnding::Merged { .. })) => (Tone::Good, "merged"),
        (_, Some(PullEnding::Closed {})) => (Tone::Gone, "closed"),
        (Some(published), None) if published.is_held => {
            (Tone::Asking, "a draft until its doubts are settled")
        }
        (Some(_), None) => (Tone::Busy, "open"),
    };
    let errands = flight.errands.iter().filter_map(|(node, _)| flight.route().find(node));
    let mut at_work = errands.filter(|ix| flight.board[*ix].status() == NodeStatus::Running);
    html! {
        section #pull.panel {
            h2 { "Pull request " (badge(tone, state)) }
            @if let Some(published) = &pull.published {
                p {
                    // The address is GitHub's word, and a link to anything but a page could run as script.
                    a href=[Some(&published.url).filter(|url| url.starts_with("https://") || url.starts_with("http://"))] target="_blank" rel="noreferrer" { (published.url) }
                    " into " code { (published.base) }
                }
                @if pull.ending.is_none() && flight.tip() != Some(&published.commit) { p.faint { "The flight has commits that are not pushed yet." } }
            }
            @if let Some(needs) = flight.pull_needs(has_follower) { p #pull-needs.problem { "It is held: " (needs) } }
            @else if pull.is_followed {
                p #following {
                    @match (pull.open(), at_work.next()) {
                        (None, _) => "It is opened when the flight stops, and then followed.",
                        (_, Some(ix)) => { "It is being followed, and " (card::name(view, flight.route().id(ix))) " is at work: " (text::clip(&flight.node(ix).title(), 200)) }
                        (_, None) => "It is being followed, and waits for reviews, checks or a merge.",
                    }
                }
            } @else if pull.open().is_some() { p.faint { "It is not followed, so its checks and threads are not kept current here." } }
            @if let Some(watch) = pull.watch.as_deref().filter(|_| pull.open().is_some()) {
                @if !watch.checks.is_empty() {
                    div #checks { h3 { "Checks" } ul.lines { @for (name, state) in &watch.checks { li { (badge(tone_of(*state), state.label())) span { (name) } } } } }
                }
                @if !watch.threads.is_empty() {
                    div #threads { h3 { "Unresolved threads" } ul.lines { @for place in &watch.threads { li { code { (place) } } } } }
                }
                @if !watch.strangers.is_empty() { p #strangers.faint { "No agent is told of the comments by " (text::list(&watch.strangers)) ", who cannot write there." } }
            }
            div #pull-actions.actions { @if view.is_now() { (view.visit.flight_buttons(view.handle, None, is_its_offer)) } }
        }
    }
}

fn tone_of(state: CheckState) -> Tone {
    match state {
        CheckState::Running => Tone::Busy,
        CheckState::Passed => Tone::Good,
        CheckState::Failed => Tone::Bad,
        CheckState::FailedOnBase => Tone::Asking,
    }
}
