//! Every path of a graph side by side, in the graph's own order. Choosing is a person's job.

use std::sync::Arc;

use serde::Serialize;

use super::{Dag, Id, Ix, Plan, Route};

#[derive(Serialize)]
pub struct Entry<'a> {
    pub id: &'a Id,
    pub archetype: Option<&'a str>,
    pub thesis: Option<&'a str>,
    pub leans_on: Option<&'a str>,
    pub trades_away: Option<&'a str>,
    /// The first few of the nodes that wait for nothing.
    pub first: Vec<Milestone<'a>>,
    pub legs: usize,
    pub cheap_gates: usize,
    pub expensive_gates: usize,
}

#[derive(Serialize)]
pub struct Milestone<'a> {
    pub id: &'a Id,
    pub description: &'a str,
    pub hypothesis: Option<&'a str>,
}

pub fn menu(dag: &Arc<Dag>) -> Vec<Entry<'_>> {
    let positions = dag.positions();
    let entry = |at: usize| {
        let (path, route) =
            (&dag.paths[at], Route::chart(Plan::new(Arc::clone(dag), at), &positions));
        let milestone = |ix: Ix| {
            let node = &dag.nodes[positions[route.id(ix).as_str()]];
            Milestone {
                id: &node.id,
                description: &node.description,
                hypothesis: node.hypothesis.as_deref(),
            }
        };
        let gates = route.nodes().filter(|ix| route.node(*ix).gate.is_some()).count();
        let expensive_gates = route.nodes().filter(|ix| route.node(*ix).is_expensive()).count();
        Entry {
            id: &path.id,
            archetype: path.archetype.as_deref(),
            thesis: path.thesis.as_deref(),
            leans_on: path.leans_on.as_deref(),
            trades_away: path.trades_away.as_deref(),
            first: route
                .nodes()
                .filter(|ix| route.links_in(*ix).next().is_none())
                .take(5)
                .map(milestone)
                .collect(),
            legs: route.len() - gates,
            cheap_gates: gates - expensive_gates,
            expensive_gates,
        }
    };
    (0..dag.paths.len()).map(entry).collect()
}
