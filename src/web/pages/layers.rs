//! Where a graph's nodes and edges go: a column for each depth, from left to right.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::sync::{Arc, Mutex, PoisonError};

use rust_sugiyama::configure::{Config, RankingType};
use unicode_width::UnicodeWidthStr;

use crate::Digest;
use crate::flight::graph::{Ix, Route};

pub const HEIGHT: usize = 46;
const LEAST_WIDTH: usize = 160;
/// The width of a letter of a node's name, and of all that is around the name.
const LETTER: usize = 8;
const PADDING: usize = 46;
const GAP: usize = 14;
const COLUMN_GAP: usize = 56;
/// Up to this many nodes and lanes, crossings are worth reducing. The time for that grows quickly.
const MOST_TO_ORDER: usize = 700;

pub struct Layout {
    /// Each column's left edge and width, and each node's column and the height of its middle.
    columns: Vec<(usize, usize)>,
    places: Vec<(usize, usize)>,
    /// The height at which a node's edges cross a column. Without one, they keep to the gap under its row.
    lanes: BTreeMap<(Ix, usize), usize>,
    pub width: usize,
    pub height: usize,
}

impl Layout {
    /// The layout of a route is worked out once, so that nothing moves while a page is open.
    pub fn of(route: &Route) -> Arc<Self> {
        static RECENT: Mutex<Vec<(Digest, Arc<Layout>)>> = Mutex::new(Vec::new());
        let shape: Vec<_> =
            route.nodes().map(|ix| (route.id(ix), route.predecessors(ix))).collect();
        let (shape, mut recent) = (
            Digest::of(format!("{shape:?}").as_bytes()),
            RECENT.lock().unwrap_or_else(PoisonError::into_inner),
        );
        let known = recent.extract_if(.., |(known, _)| *known == shape).next();
        let layout = known.map_or_else(|| Arc::new(Self::new(route)), |(_, layout)| layout);
        recent.insert(0, (shape, Arc::clone(&layout)));
        recent.truncate(16);
        layout
    }

    fn new(route: &Route) -> Self {
        let (mut places, mut widths) = (vec![(0, 0); route.len()], Vec::new());
        for ix in route.top_down() {
            let column =
                route.links_in(ix).map(|(above, _)| places[above.index()].0 + 1).max().unwrap_or(0);
            places[ix.index()].0 = column;
            widths.resize(widths.len().max(column + 1), LEAST_WIDTH);
            widths[column] = widths[column].max(route.id(ix).as_str().width() * LETTER + PADDING);
        }
        let lefts = widths
            .iter()
            .scan(GAP, |left, width| Some(std::mem::replace(left, *left + width + COLUMN_GAP)));
        let columns: Vec<_> = lefts.zip(widths.iter().copied()).collect();
        let width = columns.last().map_or(0, |(left, width)| left + width) + GAP;
        let mut layout = Self { columns, places, lanes: BTreeMap::new(), width, height: 0 };

        let crossed = |from: Ix| {
            let furthest =
                route.links_out(from).map(|(to, _)| layout.column(to)).max().unwrap_or(0);
            (layout.column(from) + 1..furthest).map(move |column| (from, column))
        };
        let lanes: Vec<_> = route.nodes().flat_map(crossed).take(MOST_TO_ORDER).collect();
        match route.len() + lanes.len() < MOST_TO_ORDER {
            true => layout.order(route, &lanes),
            false => layout.stack(route),
        }
        let lowest = layout.places.iter().map(|(_, y)| y).chain(layout.lanes.values()).max();
        layout.height = lowest.map_or(0, |y| y + HEIGHT / 2 + GAP);
        layout
    }

    fn column(&self, ix: Ix) -> usize {
        self.places[ix.index()].0
    }

    /// Sugiyama's method. Each lane is a vertex, so that it gets room of its own between the nodes.
    fn order(&mut self, route: &Route, lanes: &[(Ix, usize)]) {
        let vertex = |from: Ix, column: usize| {
            lanes.binary_search(&(from, column)).map_or(from.index(), |lane| route.len() + lane)
                as u32
        };
        let along =
            lanes.iter().map(|&(from, column)| (vertex(from, column - 1), vertex(from, column)));
        let arrivals =
            route.nodes().flat_map(|to| route.links_in(to).map(move |(from, _)| (from, to)));
        let arrivals =
            arrivals.map(|(from, to)| (vertex(from, self.column(to) - 1), to.index() as u32));
        let edges = Vec::from_iter(along.chain(arrivals).collect::<BTreeSet<_>>());
        let size = |vertex| (if vertex < route.len() { HEIGHT as f64 } else { 0.0 }, 1.0);
        let vertices: Vec<_> =
            (0..route.len() + lanes.len()).map(|it| (it as u32, size(it))).collect();
        let config = Config {
            vertex_spacing: GAP as f64,
            ranking_type: RankingType::Up,
            transpose: false,
            ..Config::default()
        };

        let mut parts = rust_sugiyama::from_vertices_and_edges(&vertices, &edges, &config);
        parts.sort_by_key(|(part, ..)| part.iter().map(|(vertex, _)| *vertex).min());
        let mut top = GAP + HEIGHT / 2;
        for (part, ..) in parts {
            let first = top;
            for (vertex, (across, _)) in part {
                let y = first + across.round() as usize;
                top = top.max(y + HEIGHT + GAP);
                match vertex.checked_sub(route.len()) {
                    Some(lane) => drop(self.lanes.insert(lanes[lane], y)),
                    None => self.places[vertex].1 = y,
                }
            }
        }
    }

    /// Rows on a grid, each node near those that lead to it.
    fn stack(&mut self, route: &Route) {
        let mut columns = vec![Vec::new(); self.columns.len()];
        route.nodes().for_each(|ix| columns[self.column(ix)].push(ix));
        for mut column in columns {
            column.sort_by_cached_key(|ix| {
                let above: Vec<usize> =
                    route.links_in(*ix).map(|(above, _)| self.places[above.index()].1).collect();
                above.iter().sum::<usize>() / above.len().max(1)
            });
            for (row, ix) in column.into_iter().enumerate() {
                self.places[ix.index()].1 = GAP + HEIGHT / 2 + row * (HEIGHT + GAP);
            }
        }
    }

    /// A node's left edge, top edge and width.
    pub fn frame(&self, ix: Ix) -> (usize, usize, usize) {
        let (column, y) = self.places[ix.index()];
        (self.columns[column].0, y - HEIGHT / 2, self.columns[column].1)
    }

    /// The straight runs of an edge, each as its two ends and its height. Bends join them between columns.
    fn runs(&self, from: Ix, to: Ix) -> Vec<(usize, usize, usize)> {
        let ((first, from_y), (last, to_y)) = (self.places[from.index()], self.places[to.index()]);
        let (left, right) = (
            |column: usize| self.columns[column].0,
            |column: usize| self.columns[column].0 + self.columns[column].1,
        );
        let mut runs = vec![(right(first), right(first), from_y)];
        if self.lanes.is_empty() && last > first + 1 {
            runs.push((left(first + 1), right(last - 1), from_y + (HEIGHT + GAP) / 2));
        } else {
            runs.extend(
                (first + 1..last)
                    .filter_map(|it| Some((left(it), right(it), *self.lanes.get(&(from, it))?))),
            );
        }
        runs.push((left(last), left(last), to_y));
        runs
    }

    /// An edge, as an SVG path.
    pub fn edge(&self, from: Ix, to: Ix) -> String {
        let runs = self.runs(from, to);
        let mut path = format!("M{} {}", runs[0].1, runs[0].2);
        for ((_, x1, y1), (x2, end, y2)) in runs.iter().zip(&runs[1..]) {
            let middle = x1.midpoint(*x2);
            let _ = write!(path, "C{middle} {y1} {middle} {y2} {x2} {y2}H{end}");
        }
        path
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flight::graph::{self, Plan};

    fn random_route(nodes: usize, rng: &mut fastrand::Rng) -> Route {
        let (id, reach) = (|node| format!("n{node}"), rng.usize(1..40));
        let pairs = (1..nodes)
            .flat_map(|to| [to; 2])
            .map(|to| (rng.usize(to.saturating_sub(reach)..to), to, rng.u8(..3)));
        let edges: BTreeSet<_> =
            pairs.filter(|it| it.2 > 0).map(|(from, to, _)| [id(from), id(to)]).collect();
        let described =
            Vec::from_iter((0..nodes).map(|it| json!({"id": id(it), "description": "A leg"})));
        let path = json!({"id": "p", "nodes": Vec::from_iter((0..nodes).map(id)), "edges": edges});
        let (dag, _) =
            graph::read(&json!({"nodes": described, "paths": [path]}).to_string()).unwrap();
        Plan::for_path(dag.into(), "p").unwrap().into()
    }

    #[test]
    fn no_node_touches_another_and_no_edge_runs_behind_one() {
        let mut rng = fastrand::Rng::with_seed(1);
        for nodes in (1..40).chain([150, 150, 150, 800]) {
            let route = random_route(nodes, &mut rng);
            let layout = Layout::new(&route);
            let frames: Vec<_> = route.nodes().map(|ix| layout.frame(ix)).collect();
            let behind = |(left, right, y): (usize, usize, usize)| {
                let covers = |(x, top, width): &&(usize, usize, usize)| {
                    left < x + width && *x < right && (*top..=top + HEIGHT).contains(&y)
                };
                frames.iter().filter(covers).count()
            };
            for (from, (x, top, width)) in route.nodes().zip(frames.iter().copied()) {
                assert_eq!(
                    [top, top + HEIGHT].map(|y| behind((x, x + width, y))),
                    [1, 1],
                    "of {nodes}"
                );
                assert!(x + width <= layout.width && top + HEIGHT <= layout.height);
                for (to, _) in route.links_out(from) {
                    let runs = layout.runs(from, to);
                    assert!(runs.iter().all(|run| behind(*run) == 0), "of {nodes}");
                    assert!(runs.windows(2).all(|pair| pair[1].0 - pair[0].1 == COLUMN_GAP));
                }
            }
        }
    }
}
