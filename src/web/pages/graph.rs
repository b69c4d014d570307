//! Draws a flight's graph from the top down. A wide layer wraps, so a large one only grows downward.

use maud::{Markup, html};

use super::flight::View;
use crate::base::text;
use crate::flight::graph::{Ix, Link, Route};
use crate::flight::phase::{NodeStatus, Phase};
use crate::web::layout::{Tone, badge};

const WIDTH: usize = 168;
const HEIGHT: usize = 46;
const GAP: usize = 14;
const LAYER_GAP: usize = 22;
const MOST_IN_A_ROW: usize = 6;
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

struct Layout {
    /// Each node's top left corner.
    corners: Vec<(usize, usize)>,
    /// In reading order, which is also the keyboard's.
    order: Vec<Ix>,
    width: usize,
    height: usize,
}

impl Layout {
    fn of(route: &Route) -> Self {
        let (mut depths, mut layers) = (vec![0; route.len()], Vec::<Vec<Ix>>::new());
        for ix in route.top_down() {
            let depth =
                route.links_in(ix).map(|(above, _)| depths[above.index()] + 1).max().unwrap_or(0);
            depths[ix.index()] = depth;
            layers.resize_with(layers.len().max(depth + 1), Vec::new);
            layers[depth].push(ix);
        }
        let columns = layers.iter().map(Vec::len).max().unwrap_or(1).min(MOST_IN_A_ROW);
        let mut layout = Self {
            corners: vec![(0, 0); route.len()],
            order: Vec::new(),
            width: columns * (WIDTH + GAP) + GAP,
            height: GAP,
        };
        for mut layer in layers {
            // Under its predecessors, so that few edges cross.
            layer.sort_by_cached_key(|ix| {
                let above: Vec<usize> =
                    route.links_in(*ix).map(|(above, _)| layout.corners[above.index()].0).collect();
                (above.iter().sum::<usize>() / above.len().max(1), *ix)
            });
            for row in layer.chunks(columns) {
                let left = GAP + (columns - row.len()) * (WIDTH + GAP) / 2;
                for (column, ix) in row.iter().enumerate() {
                    layout.corners[ix.index()] = (left + column * (WIDTH + GAP), layout.height);
                }
                layout.height += HEIGHT + GAP;
            }
            layout.height += LAYER_GAP;
            layout.order.extend(layer);
        }
        layout.height -= LAYER_GAP;
        layout
    }

    fn edge(&self, from: Ix, to: Ix) -> String {
        let ((x1, y1), (x2, y2)) = (self.corners[from.index()], self.corners[to.index()]);
        let (x1, y1, x2) = (x1 + WIDTH / 2, y1 + HEIGHT, x2 + WIDTH / 2);
        // A long edge runs straight down and bends only at its end, so it seems to join nothing on the way.
        let bend = y1.max(y2.saturating_sub(GAP + LAYER_GAP));
        let middle = bend.midpoint(y2);
        format!("M{x1} {y1}V{bend}C{x1} {middle} {x2} {middle} {x2} {y2}")
    }
}

pub fn draw(view: &View<'_>) -> Markup {
    let (flight, route) = (view.then, view.then.route());
    let layout = Layout::of(route);
    let is_pruned = |ix| flight.board[ix].status() == NodeStatus::Pruned;
    html! {
        div.legend {
            p.meta {
                @for status in STATUSES.into_iter().filter(|status| flight.board.count(*status) > 0) {
                    (badge(tone(status), format!("{} {status}", flight.board.count(status))))
                }
            }
            form.row method="get" data-swap {
                (view.visit.token_field())
                @if !view.is_now() { input type="hidden" name="at" value=(flight.version); }
                input #find type="search" name="node" list="nodes" aria-label="Go to a node" placeholder="Go to a node  ( / )";
                datalist #nodes { @for ix in route.nodes() { option value=(route.id(ix)) {} } }
            }
        }
        div #canvas.canvas {
            svg width=(layout.width) height=(layout.height) viewBox={ "0 0 " (layout.width) " " (layout.height) } role="group" aria-label="The flight's graph" {
                @for from in route.nodes() {
                    @for (to, link) in route.links_out(from) {
                        path.edge.option[link == Link::Option].gone[is_pruned(from) || is_pruned(to)]
                            .near[view.selected == Some(from) || view.selected == Some(to)] d=(layout.edge(from, to)) {}
                    }
                }
                @for ix in &layout.order { (node(view, *ix, layout.corners[ix.index()])) }
            }
        }
    }
}

fn node(view: &View<'_>, ix: Ix, (x, y): (usize, usize)) -> Markup {
    let (node, phase) = (view.then.node(ix), &view.then.board[ix]);
    let tone = tone(phase.status());
    let state = match phase {
        Phase::Done { pick: Some(pick) } => format!("picked {pick}"),
        Phase::Running(stage) if stage.stalled_since().is_some() => "stalled".into(),
        Phase::Running(_) if node.gate.is_none() => {
            let place = view.handle.place_of(&node.id, view.then.history(ix).attempt);
            place.map_or("running".into(), |place| format!("running, {place}"))
        }
        _ if node.gate.is_some() => format!("{}, {}", node.sort(), phase.status()),
        _ => phase.status().to_string(),
    };
    html! {
        a id={ "n" (ix.index()) } class={ "node " (tone.class()) } href=(view.link(Some(node.id.as_str()))) data-swap
            data-node=(node.id) data-status=(phase.status()) aria-current=[(view.selected == Some(ix)).then_some("true")] {
            title { (node.id) ": " (node.description) " (" (state) ")" }
            rect x=(x) y=(y) width=(WIDTH) height=(HEIGHT) rx=(if node.gate.is_some() { HEIGHT / 2 } else { 6 }) {}
            text.sign x=(x + 13) y=(y + 28) { (tone.sign()) }
            text.id x=(x + 32) y=(y + 20) { (text::clip(node.id.as_str(), 17)) }
            text.state x=(x + 32) y=(y + 36) { (text::clip(&state, 23)) }
        }
    }
}
