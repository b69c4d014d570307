//! Draws a flight's graph, and finds nodes in it.

use maud::{Markup, html};

use super::flight::View;
use super::layers::{HEIGHT, Layout};
use crate::base::text;
use crate::flight::Flight;
use crate::flight::graph::{Ix, Link, Route};
use crate::flight::state::phase::{NodeStatus, Phase, Stage};
use crate::web::layout::{Tone, badge};

/// A browser cannot keep a larger drawing current.
const MOST_DRAWN: usize = 5000;
const MOST_FOUND: usize = 50;
const STATUSES: [NodeStatus; 6] = [
    NodeStatus::Done,
    NodeStatus::Running,
    NodeStatus::Parked,
    NodeStatus::Failed,
    NodeStatus::Pending,
    NodeStatus::Pruned,
];

pub fn tone(status: NodeStatus) -> Tone {
    match status {
        NodeStatus::Pending => Tone::Quiet,
        NodeStatus::Running => Tone::Busy,
        NodeStatus::Done => Tone::Good,
        NodeStatus::Failed => Tone::Bad,
        NodeStatus::Parked => Tone::Asking,
        NodeStatus::Pruned => Tone::Gone,
    }
}

/// The node with exactly this name, or else those whose name or description has the words.
pub fn search(route: &Route, words: &str) -> Vec<Ix> {
    let wanted = words.trim().to_lowercase();
    let has = |text: &str| wanted.split_whitespace().all(|word| text.to_lowercase().contains(word));
    let matching = |test: &dyn Fn(Ix) -> bool| {
        Some(Vec::from_iter(route.nodes().filter(|ix| test(*ix)))).filter(|it| !it.is_empty())
    };
    (matching(&|ix| route.id(ix).as_str().to_lowercase() == wanted))
        .or_else(|| {
            matching(&|ix| has(&format!("{} {}", route.id(ix), route.node(ix).description)))
        })
        .unwrap_or_default()
}

pub fn with_status(flight: &Flight, status: &str) -> Vec<Ix> {
    let statuses = STATUSES.into_iter().filter(|it| it.to_string() == status);
    statuses.flat_map(|it| flight.board.with_status(it)).collect()
}

/// In a flight that has ended, nothing is pending or parked any longer.
pub fn word(flight: &Flight, status: NodeStatus) -> String {
    match status {
        NodeStatus::Pending if flight.ended.is_some() => "not flown".into(),
        NodeStatus::Parked if flight.ended.is_some() => "not decided".into(),
        _ => status.to_string(),
    }
}

pub fn draw(view: &View<'_>, found: Option<&[Ix]>) -> Markup {
    let (flight, route) = (view.then, view.then.route());
    html! {
        div #legend.legend {
            p.meta {
                @for status in STATUSES.into_iter().filter(|status| flight.board.count(*status) > 0) {
                    a.status href={ (view.link(None, None)) "&status=" (status) } data-swap { (badge(tone(status), format!("{} {}", flight.board.count(status), word(flight, status)))) }
                }
            }
            form #search.row method="get" role="search" data-swap {
                (view.visit.token_field())
                @if !view.is_now() { input type="hidden" name="at" value=(flight.version); }
                input #find type="search" name="find" aria-label="Go to a node" placeholder="Go to a node  ( / )";
            }
            div.row.scripted {
                button data-zoom="0.8" aria-label="Zoom out" { "−" }
                button data-zoom="1.25" aria-label="Zoom in" { "+" }
                button data-zoom="fit" { "Fit" }
            }
        }
        @if let Some(found) = found {
            p #found.meta tabindex="-1" {
                span { (text::count(found.len(), "node")) " found" }
                @for id in found.iter().take(MOST_FOUND).map(|ix| route.id(*ix)) { a href=(view.link(Some(id.as_str()), None)) data-swap { (id) } }
            }
        }
        @if route.len() > MOST_DRAWN {
            p.faint { "A graph of more than " (MOST_DRAWN) " nodes is not drawn. Search opens any of them." }
        } @else {
            a #past-graph.skip href="#timeline" { "Skip the graph" }
            div #canvas.canvas { (picture(view, &Layout::of(route))) }
        }
    }
}

fn picture(view: &View<'_>, layout: &Layout) -> Markup {
    let route = view.then.route();
    let is_pruned = |ix| view.then.board[ix].status() == NodeStatus::Pruned;
    // Reading order is also the keyboard's.
    let mut order: Vec<Ix> = route.nodes().collect();
    order.sort_by_key(|ix| layout.frame(*ix));
    html! {
        svg width=(layout.width) height=(layout.height) viewBox={ "0 0 " (layout.width) " " (layout.height) } role="group" aria-label="The flight's graph" {
            @for from in route.nodes() {
                @for (to, link) in route.links_out(from) {
                    path.edge.option[link == Link::Option].gone[is_pruned(from) || is_pruned(to)]
                        .near[view.selected == Some(from) || view.selected == Some(to)] d=(layout.edge(from, to)) {}
                }
            }
            @for ix in order { (node(view, ix, layout.frame(ix))) }
        }
    }
}

fn node(view: &View<'_>, ix: Ix, (x, y, width): (usize, usize, usize)) -> Markup {
    let (node, phase) = (view.then.node(ix), &view.then.board[ix]);
    let tone = tone(phase.status());
    let state = match phase {
        Phase::Done { pick: Some(pick) } => format!("picked {pick}"),
        Phase::Running(stage) if stage.stalled_since().is_some() => "stalled".into(),
        Phase::Running(Stage::Deferred { .. }) => "waiting".into(),
        Phase::Running(Stage::Delivered(_)) => "landing".into(),
        Phase::Running(_) if node.gate.is_none() => {
            let place = view.handle.place_of(&node.id, view.then.history(ix).attempt);
            place.map_or("running".into(), |place| format!("running, {place}"))
        }
        _ if node.gate.is_some() => format!("{}, {}", node.sort(), word(view.then, phase.status())),
        _ if view.then.is_dropped(&node.id) => "dropped".into(),
        _ => word(view.then, phase.status()),
    };
    html! {
        a id={ "n" (ix.index()) } class={ "node " (tone.class()) } href=(view.link(Some(node.id.as_str()), None)) data-swap
            data-node=(node.id) data-status=(phase.status()) aria-current=[(view.selected == Some(ix)).then_some("true")] {
            title { (node.id) ": " (node.description) " (" (state) ")" }
            rect x=(x) y=(y) width=(width) height=(HEIGHT) rx=(if node.gate.is_some() { HEIGHT / 2 } else { 6 }) {}
            text.sign x=(x + 13) y=(y + 28) { (tone.sign()) }
            text.id x=(x + 32) y=(y + 20) { (node.id) }
            text.state x=(x + 32) y=(y + 36) { (text::clip(&state, (width - 40) / 6)) }
        }
    }
}
