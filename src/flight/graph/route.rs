//! One path of a graph, as the directed graph that a flight follows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::{astar, kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, EdgeRef, NodeFiltered, Reversed, Walker};
use serde::{Deserialize, Serialize};

use super::{Choice, Dag, Edge, Id, Node, Path};
use crate::base::text;
use crate::{Error, Result};

/// A node's place on a route. Places follow the order of the graph's `nodes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ix(u32);

impl Ix {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<NodeIndex> for Ix {
    fn from(index: NodeIndex) -> Self {
        Self(index.index() as u32)
    }
}

impl From<Ix> for NodeIndex {
    fn from(ix: Ix) -> Self {
        Self::new(ix.index())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Plain,
    /// From a gate to where one of its options leads.
    Option,
}

/// All that a route is worked out from, and so all that a snapshot needs to keep of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub dag: Arc<Dag>,
    /// A position in the graph's `paths`.
    path: usize,
    /// Each node that was rerouted, and the sibling that now stands in for it.
    pub reroutes: BTreeMap<Id, Id>,
    /// Each node that was dropped, with the one that a person named: itself, or one that it waited for.
    pub dropped: BTreeMap<Id, Id>,
}

impl Plan {
    pub(super) fn new(dag: Arc<Dag>, path: usize) -> Self {
        Self { dag, path, reroutes: BTreeMap::new(), dropped: BTreeMap::new() }
    }

    pub fn for_path(dag: Arc<Dag>, path: &str) -> Result<Self> {
        let wanted = dag.path(path)?;
        let position = dag.paths.iter().take_while(|path| path.id != wanted.id).count();
        Ok(Self::new(dag, position))
    }

    /// This route's path and reroutes, over another graph.
    pub fn amended(&self, dag: Arc<Dag>) -> Result<Self> {
        Ok(Self {
            reroutes: self.reroutes.clone(),
            dropped: self.dropped.clone(),
            ..Self::for_path(dag, self.path().id.as_str())?
        })
    }

    /// This route, with one more leg that waits for those that it comes `after`.
    pub fn with_leg(&self, node: &Node, after: &[Id]) -> Self {
        let mut dag = Dag::clone(&self.dag);
        dag.nodes.push(node.clone());
        dag.paths[self.path].nodes.push(node.id.clone());
        dag.paths[self.path]
            .edges
            .extend(after.iter().map(|above| Edge(above.clone(), node.id.clone())));
        Self { dag: Arc::new(dag), ..self.clone() }
    }

    pub fn rerouted(&self, node: &Id, to: &Id) -> Self {
        let mut plan = self.clone();
        plan.reroutes
            .values_mut()
            .filter(|stand_in| *stand_in == node)
            .for_each(|stand_in| *stand_in = to.clone());
        plan.reroutes.insert(node.clone(), to.clone());
        plan
    }

    pub fn path(&self) -> &Path {
        &self.dag.paths[self.path]
    }

    /// The node that stands where the graph says `id`.
    pub fn stand_in<'a>(&'a self, id: &'a Id) -> &'a Id {
        self.reroutes.get(id).unwrap_or(id)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Plan", into = "Plan")]
pub struct Route {
    pub plan: Plan,
    /// Each weight is a position in the graph's `nodes`.
    graph: DiGraph<usize, Link>,
    places: BTreeMap<Id, Ix>,
    /// The length of the longest chain above each node. Every link leads to a greater depth.
    depths: Vec<u32>,
    /// The length of the longest chain below each node.
    heights: Vec<u32>,
}

impl From<Plan> for Route {
    fn from(plan: Plan) -> Self {
        let dag = Arc::clone(&plan.dag);
        Self::chart(plan, &dag.positions())
    }
}

impl From<Route> for Plan {
    fn from(route: Route) -> Self {
        route.plan
    }
}

impl Route {
    pub fn of(dag: &Arc<Dag>, path: &Id) -> Result<Self> {
        Plan::for_path(Arc::clone(dag), path.as_str()).map(Self::from)
    }

    /// Ids that name no node are passed over, so that a faulty graph can be searched for cycles.
    pub(super) fn chart(plan: Plan, positions: &BTreeMap<&str, usize>) -> Self {
        let position = |id: &Id| positions.get(id.as_str()).copied();
        let stand_in = |id: &Id| position(plan.stand_in(id));
        let path = plan.path();
        let plain = |Edge(from, to): &Edge| Some((stand_in(from)?, stand_in(to)?, Link::Plain));
        let mut links: Vec<_> = path.edges.iter().filter_map(plain).collect();

        let named =
            path.nodes.iter().chain(path.edges.iter().flat_map(|Edge(from, to)| [from, to]));
        let mut unvisited: Vec<usize> =
            named.filter_map(stand_in).chain(plan.reroutes.keys().filter_map(position)).collect();
        let mut members = BTreeSet::new();
        while let Some(at) = unvisited.pop() {
            if members.insert(at) {
                for target in plan.dag.nodes[at]
                    .options()
                    .iter()
                    .filter_map(|option| stand_in(&option.leads_to))
                {
                    links.push((at, target, Link::Option));
                    unvisited.push(target);
                }
            }
        }

        let mut graph = DiGraph::with_capacity(members.len(), links.len());
        let indexes: BTreeMap<usize, NodeIndex> =
            members.iter().map(|at| (*at, graph.add_node(*at))).collect();
        graph.extend_with_edges(
            links.iter().map(|(from, to, link)| (indexes[from], indexes[to], *link)),
        );
        let order = toposort(&graph, None).unwrap_or_default();
        let longest_chains = |nodes: &mut dyn Iterator<Item = &NodeIndex>, direction| {
            let mut lengths = vec![0; members.len()];
            for node in nodes {
                let beyond = graph.neighbors_directed(*node, direction);
                lengths[node.index()] = beyond.map(|it| lengths[it.index()] + 1).max().unwrap_or(0);
            }
            lengths
        };
        let depths = longest_chains(&mut order.iter(), Incoming);
        let heights = longest_chains(&mut order.iter().rev(), Outgoing);
        let places = indexes
            .iter()
            .map(|(at, index)| (plan.dag.nodes[*at].id.clone(), Ix::from(*index)))
            .collect();
        Self { plan, graph, places, depths, heights }
    }

    pub fn len(&self) -> usize {
        self.graph.node_count()
    }

    pub fn nodes(&self) -> impl Iterator<Item = Ix> + use<> {
        self.graph.node_indices().map(Ix::from)
    }

    /// The nodes that give an agent work: to do them, or to make a gate's page.
    pub fn agent_nodes(&self) -> impl Iterator<Item = &Node> {
        let makes_page = |node: &Node| {
            node.gate
                .as_ref()
                .and_then(|it| it.artifact.as_ref())
                .is_some_and(|it| it.run.is_none())
        };
        self.nodes()
            .map(|ix| self.node(ix))
            .filter(move |node| node.needs_agent() || makes_page(node))
    }

    /// The legs that would land on their worker's word alone.
    pub fn unchecked_legs(&self) -> impl Iterator<Item = &Node> {
        let is_unchecked = |node: &&Node| {
            node.is_mutating() && node.check.is_none() && self.plan.dag.check.is_none()
        };
        self.agent_nodes().filter(is_unchecked)
    }

    /// Every node after all of its ancestors.
    pub fn top_down(&self) -> Vec<Ix> {
        let mut order: Vec<Ix> = self.nodes().collect();
        order.sort_by_key(|ix| self.depths[ix.index()]);
        order
    }

    pub fn node(&self, ix: Ix) -> &Node {
        &self.plan.dag.nodes[self.graph[NodeIndex::from(ix)]]
    }

    /// The length of the longest chain of nodes that wait for this one.
    pub fn height(&self, ix: Ix) -> u32 {
        self.heights[ix.index()]
    }

    pub fn id(&self, ix: Ix) -> &Id {
        &self.node(ix).id
    }

    pub fn find(&self, id: &Id) -> Option<Ix> {
        self.places.get(id).copied()
    }

    /// [`find`](Self::find), for an id that a person typed.
    pub fn locate(&self, id: &Id) -> Result<Ix> {
        self.find(id).ok_or_else(|| {
            let hint = match text::nearest(id.as_str(), self.places.keys().map(Id::as_str)) {
                Some(nearest) => format!("did you mean {nearest:?}?"),
                None => format!("its nodes are {}", text::quoted_list(self.places.keys())),
            };
            Error::refused(format!(
                "path {:?} has no node {:?}",
                self.plan.path().id.as_str(),
                id.as_str()
            ))
            .hint(hint)
        })
    }

    /// The id that `start` is the start of. One that fits no node comes back as it is.
    pub fn complete(&self, start: &str) -> Result<Id> {
        let start = Id::from(start.trim());
        let ids = self.places.range(start.clone()..).map(|(id, _)| id);
        match Vec::from_iter(ids.take_while(|id| id.as_str().starts_with(start.as_str())))[..] {
            [only] if !start.as_str().is_empty() => Ok(only.clone()),
            ref several @ [first, _, ..] if *first != start => {
                Err(Error::input(format!("{:?} is the start of more than one id", start.as_str()))
                    .hint(format!("name one of {}", text::quoted_list(several))))
            }
            _ => Ok(start),
        }
    }

    /// Where an option leads; nowhere if it abandons.
    pub fn target(&self, option: &Choice) -> Option<Ix> {
        self.find(self.plan.stand_in(&option.leads_to))
    }

    /// The links into a node. Two nodes may be joined more than once.
    pub fn links_in(&self, ix: Ix) -> impl Iterator<Item = (Ix, Link)> {
        self.graph
            .edges_directed(ix.into(), Incoming)
            .map(|edge| (edge.source().into(), *edge.weight()))
    }

    pub fn links_out(&self, ix: Ix) -> impl Iterator<Item = (Ix, Link)> {
        self.graph
            .edges_directed(ix.into(), Outgoing)
            .map(|edge| (edge.target().into(), *edge.weight()))
    }

    pub fn predecessors(&self, ix: Ix) -> BTreeSet<Ix> {
        self.links_in(ix).map(|(from, _)| from).collect()
    }

    pub fn ancestors(&self, ix: Ix) -> BTreeSet<Ix> {
        let upwards = Reversed(&self.graph);
        Dfs::new(upwards, ix.into()).iter(upwards).skip(1).map(Ix::from).collect()
    }

    /// The nodes that picking `option` prunes, and the work that finding them took.
    ///
    /// They are those below the gate's other options that neither this one nor a plain edge
    /// reaches. The walk goes down by depth, so a node's fate is known when it is visited, and it
    /// stops at the join, so a long path of gates costs no more than its length.
    pub fn doomed_by(&self, gate: Ix, option: &Choice) -> (BTreeSet<Ix>, usize) {
        let picked = self.target(option);
        let (mut kept, mut at_risk) = (BTreeSet::new(), BTreeSet::new());
        let reach = |kept: &mut BTreeSet<_>, at_risk: &mut BTreeSet<_>, ix: Ix, keeps: bool| {
            let entry = (self.depths[ix.index()], ix);
            if keeps {
                at_risk.remove(&entry);
                kept.insert(entry);
            } else if !kept.contains(&entry) {
                at_risk.insert(entry);
            }
        };
        for (to, link) in self.links_out(gate) {
            reach(&mut kept, &mut at_risk, to, link == Link::Plain || Some(to) == picked);
        }
        let (mut doomed, mut steps) = (BTreeSet::new(), kept.len() + at_risk.len());
        while let Some(next_at_risk) = at_risk.first() {
            let keeps = kept.first().is_some_and(|next_kept| next_kept < next_at_risk);
            let Some((_, ix)) = (if keeps { kept.pop_first() } else { at_risk.pop_first() }) else {
                break;
            };
            doomed.extend((!keeps).then_some(ix));
            for (to, _) in self.links_out(ix) {
                reach(&mut kept, &mut at_risk, to, keeps);
                steps += 1;
            }
        }
        (doomed, steps)
    }

    /// One cycle from each knot in the route, with its first node repeated at its end.
    pub fn cycles(&self) -> Vec<Vec<Ix>> {
        let cycle_in = |knot: Vec<NodeIndex>| {
            let knot: BTreeSet<NodeIndex> = knot.into_iter().collect();
            let start = *knot.first()?;
            let closing: BTreeSet<NodeIndex> = self
                .graph
                .neighbors_directed(start, Incoming)
                .filter(|from| knot.contains(from))
                .collect();
            closing.first()?;
            let within = NodeFiltered::from_fn(&self.graph, |node| knot.contains(&node));
            let (_, way) = astar(&within, start, |node| closing.contains(&node), |_| 1, |_| 0)?;
            Some(way.into_iter().chain([start]).map(Ix::from).collect())
        };
        let mut cycles: Vec<Vec<Ix>> =
            kosaraju_scc(&self.graph).into_iter().filter_map(cycle_in).collect();
        cycles.sort();
        cycles
    }
}
