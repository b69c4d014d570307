//! The routing rules: which nodes are settled, ready or pruned, and which wave each belongs to.
//!
//! Every node counts the predecessors that it still waits for, so an event costs only as much as
//! the links that it touches.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Index;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::phase::{NodeStatus, Phase, Pruning};
use crate::Timestamp;
use crate::base::json::is_default;
use crate::flight::graph::{Id, Ix, Route};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Board {
    pub route: Arc<Route>,
    cells: Vec<Cell>,
    ready: Ready,
    running: BTreeSet<Ix>,
    /// How many nodes have each [`NodeStatus`].
    counts: [usize; 6],
    waves: Vec<Wave>,
    closed: u32,
}

/// The pending nodes whose predecessors have all settled, each with its floor.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Ready {
    by_floor: BTreeSet<(u32, Ix)>,
    /// The longest chain first, since that is what makes a night long.
    by_height: BTreeSet<(Reverse<u32>, u32, Ix)>,
}

impl Ready {
    fn insert(&mut self, route: &Route, floor: u32, ix: Ix) {
        self.by_floor.insert((floor, ix));
        self.by_height.insert((Reverse(route.height(ix)), floor, ix));
    }

    fn remove(&mut self, route: &Route, floor: u32, ix: Ix) {
        self.by_floor.remove(&(floor, ix));
        self.by_height.remove(&(Reverse(route.height(ix)), floor, ix));
    }
}

/// One node's place in the routing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Cell {
    #[serde(skip_serializing_if = "is_default")]
    phase: Phase,
    /// The wave of its latest attempt.
    #[serde(skip_serializing_if = "is_default")]
    wave: u32,
    /// The highest wave among its settled ancestors.
    #[serde(skip_serializing_if = "is_default")]
    floor: u32,
    /// How many links into it come from nodes that have not settled, and that are not pruned.
    /// A revision anywhere above it counts as one more that has not settled.
    #[serde(skip_serializing_if = "is_default")]
    unsettled: usize,
    #[serde(skip_serializing_if = "is_default")]
    alive: usize,
    /// The node would have been pruned, had it not begun. Only a changed route brings that about.
    #[serde(skip_serializing_if = "is_default")]
    spared: bool,
    /// The leg was done, and a person has asked for changes.
    #[serde(skip_serializing_if = "is_default")]
    revised: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Wave {
    /// The wave's nodes in the order that they started, each with its status when the wave closed.
    pub members: Vec<(Id, NodeStatus)>,
    /// Each repair that was granted in it, in words.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repairs: Vec<(Id, String)>,
    running: usize,
    pub closed_at: Option<Timestamp>,
}

impl Index<Ix> for Board {
    type Output = Phase;

    fn index(&self, ix: Ix) -> &Phase {
        &self.cells[ix.index()].phase
    }
}

impl Cell {
    /// Says whether the node can be pruned now, and remembers if it was only spared for running.
    fn condemn(&mut self) -> bool {
        self.spared = matches!(self.phase, Phase::Running(_));
        // An amendment may have put a gate above a leg that had already failed.
        matches!(self.phase, Phase::Pending | Phase::Failed)
    }

    fn is_settled(&self) -> bool {
        match self.phase {
            Phase::Done { .. } => true,
            Phase::Pruned(_) => self.unsettled == 0,
            _ => false,
        }
    }
}

impl Board {
    pub fn new(route: Route) -> Self {
        let cells = vec![Cell::default(); route.len()];
        Self::lay_out(Arc::new(route), cells, Vec::new(), 0)
    }

    /// Carries every node's phase over to a changed route, and works out the pruning afresh.
    pub fn replan(&mut self, route: Route) {
        let carried = |ix| {
            let old = self.route.find(route.id(ix)).map(|old| &self.cells[old.index()]);
            let phase = match (route.plan.reroutes.get(route.id(ix)), old.map(|cell| &cell.phase)) {
                (Some(to), _) => Phase::Pruned(Pruning::Rerouted { to: to.clone() }),
                (None, None | Some(Phase::Pruned(_))) => Phase::Pending,
                (None, Some(phase)) => phase.clone(),
            };
            let (phase, spared) = match (route.plan.dropped.get(route.id(ix)), phase) {
                (Some(_), running @ Phase::Running(_)) => (running, true),
                (Some(with), _) => (Phase::Pruned(Pruning::Dropped { with: with.clone() }), false),
                (None, phase) => (phase, false),
            };
            let (wave, revised) = old.map(|cell| (cell.wave, cell.revised)).unwrap_or_default();
            Cell { phase, wave, revised, spared, ..Cell::default() }
        };
        let cells = route.nodes().map(carried).collect();
        *self = Self::lay_out(Arc::new(route), cells, std::mem::take(&mut self.waves), self.closed);
    }

    fn lay_out(route: Arc<Route>, mut cells: Vec<Cell>, waves: Vec<Wave>, closed: u32) -> Self {
        let (mut ready, mut running, mut counts) = (Ready::default(), BTreeSet::new(), [0; 6]);
        // All that is below a revision waits for it, even by way of nodes that are done.
        let mut holds_back = vec![false; cells.len()];
        for ix in route.top_down() {
            let mut cell = std::mem::take(&mut cells[ix.index()]);
            let is_held = route.links_in(ix).any(|(from, _)| holds_back[from.index()]);
            cell.unsettled += usize::from(is_held);
            let mut links = 0;
            for above in route.links_in(ix).map(|(from, _)| &cells[from.index()]) {
                links += 1;
                // A drop names all that goes with it, so it prunes nothing further down.
                let is_dropped = matches!(above.phase, Phase::Pruned(Pruning::Dropped { .. }));
                cell.alive += usize::from(is_dropped || above.phase.status() != NodeStatus::Pruned);
                cell.unsettled += usize::from(!above.is_settled());
                cell.floor = cell.floor.max(if above.is_settled() {
                    above.floor.max(above.wave)
                } else {
                    0
                });
            }
            if links > 0 && cell.alive == 0 && cell.condemn() {
                cell.phase = Phase::Pruned(Pruning::Upstream);
            }
            match &cell.phase {
                Phase::Pending if cell.unsettled == 0 => ready.insert(&route, cell.floor, ix),
                Phase::Running(_) => drop(running.insert(ix)),
                Phase::Done { pick: Some(pick) } => {
                    for doomed in Self::doomed(&route, ix, pick) {
                        if cells[doomed.index()].condemn() {
                            cells[doomed.index()].phase =
                                Phase::Pruned(Pruning::Pick { gate: route.id(ix).clone() });
                        }
                    }
                }
                _ => {}
            }
            cell.revised &= !matches!(cell.phase, Phase::Done { .. } | Phase::Pruned(_));
            holds_back[ix.index()] = is_held || cell.revised;
            counts[cell.phase.status() as usize] += 1;
            cells[ix.index()] = cell;
        }
        Self { route, cells, ready, running, counts, waves, closed }
    }

    /// Abandoning prunes nothing: the flight ends where it stands, and a reroute may reopen it.
    fn doomed(route: &Route, gate: Ix, pick: &str) -> BTreeSet<Ix> {
        let option = route.node(gate).option(pick).filter(|option| !option.abandons());
        option.map(|option| route.doomed_by(gate, option).0).unwrap_or_default()
    }

    pub fn count(&self, status: NodeStatus) -> usize {
        self.counts[status as usize]
    }

    pub fn with_status(&self, status: NodeStatus) -> impl Iterator<Item = Ix> {
        self.route.nodes().filter(move |ix| self[*ix].status() == status)
    }

    pub fn running(&self) -> impl ExactSizeIterator<Item = Ix> {
        self.running.iter().copied()
    }

    /// The ready node that would join the earliest wave.
    pub fn first_ready(&self) -> Option<Ix> {
        self.ready.by_floor.first().map(|(_, ix)| *ix)
    }

    /// The ready nodes, in the order in which they are to start.
    pub fn ready(&self) -> impl ExactSizeIterator<Item = Ix> {
        self.ready.by_height.iter().map(|(.., ix)| *ix)
    }

    pub fn is_ready(&self, ix: Ix) -> bool {
        self.ready.by_floor.contains(&(self.cells[ix.index()].floor, ix))
    }

    pub fn is_settled(&self, ix: Ix) -> bool {
        self.cells[ix.index()].is_settled()
    }

    /// Whether every predecessor has settled.
    pub fn is_clear(&self, ix: Ix) -> bool {
        self.cells[ix.index()].unsettled == 0
    }

    /// The wave that an attempt at the node would join now.
    pub fn wave_for(&self, ix: Ix) -> u32 {
        self.cells[ix.index()].floor.max(self.closed) + 1
    }

    /// The wave of the node's latest attempt.
    pub fn wave_of(&self, ix: Ix) -> u32 {
        self.cells[ix.index()].wave
    }

    pub fn waves(&self) -> &[Wave] {
        &self.waves
    }

    pub fn closed_waves(&self) -> u32 {
        self.closed
    }

    /// The number and the width of the wave that can close now. Once the flight `has_ended`, no
    /// ready node is going to join it.
    pub fn closable(&self, has_ended: bool) -> Option<(u32, usize)> {
        let wave = self.waves.get(self.closed as usize)?;
        let joinable = self.ready.by_floor.first().is_some_and(|(floor, _)| *floor <= self.closed);
        (wave.running == 0 && (has_ended || !joinable))
            .then_some((self.closed + 1, wave.members.len()))
    }

    pub fn note_repair(&mut self, ix: Ix, story: String) {
        if let Some(wave) =
            self.waves.get_mut((self.cells[ix.index()].wave as usize).wrapping_sub(1))
        {
            wave.repairs.push((self.route.id(ix).clone(), story));
        }
    }

    pub fn close_wave(&mut self, at: Timestamp) {
        let Some(wave) = self.waves.get_mut(self.closed as usize) else { return };
        for (id, status) in &mut wave.members {
            *status = self
                .route
                .find(id)
                .map_or(NodeStatus::Pruned, |ix| self.cells[ix.index()].phase.status());
        }
        wave.closed_at = Some(at);
        self.closed += 1;
    }

    /// Begins an attempt, which joins the wave that [`wave_for`](Self::wave_for) gives.
    pub fn start(&mut self, ix: Ix, phase: Phase) {
        let number = self.wave_for(ix);
        self.waves.resize_with(self.waves.len().max(number as usize), Wave::default);
        if std::mem::replace(&mut self.cells[ix.index()].wave, number) != number {
            self.waves[number as usize - 1]
                .members
                .push((self.route.id(ix).clone(), NodeStatus::Running));
        }
        self.set(ix, phase);
    }

    /// Marks a node done, and gives the nodes that its pick, if any, has pruned.
    pub fn finish(&mut self, ix: Ix, pick: Option<String>) -> Vec<Ix> {
        let route = Arc::clone(&self.route);
        let by_pick = Pruning::Pick { gate: route.id(ix).clone() };
        let doomed = pick.iter().flat_map(|pick| Self::doomed(&route, ix, pick));
        let mut to_prune: Vec<_> = doomed.map(|doomed| (doomed, by_pick.clone())).collect();
        self.set(ix, Phase::Done { pick });

        let (mut pruned, mut settled) = (Vec::new(), vec![ix]);
        let mut next = 0;
        while let Some((ix, cause)) = to_prune.get(next).cloned() {
            next += 1;
            if !self.cells[ix.index()].condemn() {
                continue;
            }
            self.set(ix, Phase::Pruned(cause));
            pruned.push(ix);
            settled.extend(self.is_settled(ix).then_some(ix));
            for (below, _) in route.links_out(ix) {
                self.cells[below.index()].alive -= 1;
                to_prune.extend(
                    (self.cells[below.index()].alive == 0).then_some((below, Pruning::Upstream)),
                );
            }
        }

        while let Some(ix) = settled.pop() {
            let height = self.cells[ix.index()].floor.max(self.wave_of(ix));
            for (below, _) in route.links_out(ix) {
                let cell = &mut self.cells[below.index()];
                cell.floor = cell.floor.max(height);
                cell.unsettled -= 1;
                match cell.phase {
                    Phase::Pending if cell.unsettled == 0 => {
                        self.ready.insert(&route, cell.floor, below);
                    }
                    Phase::Pruned(_) if cell.unsettled == 0 => settled.push(below),
                    _ => {}
                }
            }
        }
        if pruned.iter().chain([&ix]).any(|ix| self.is_revised(*ix)) {
            self.replan(Route::clone(&route));
        }
        pruned
    }

    /// Makes a node that is done pending again, and has all that is below it wait.
    pub fn revise(&mut self, ix: Ix) {
        self.set(ix, Phase::Pending);
        self.cells[ix.index()].revised = true;
        self.replan(Route::clone(&self.route));
    }

    pub fn is_revised(&self, ix: Ix) -> bool {
        self.cells[ix.index()].revised
    }

    /// [`set`](Self::set), for news of an attempt. A node that was spared is pruned once it stops.
    pub fn update(&mut self, ix: Ix, phase: Phase) {
        self.set(ix, phase);
        if self.cells[ix.index()].spared && !self.running.contains(&ix) {
            self.replan(Route::clone(&self.route));
        }
    }

    /// Changes a node's phase without settling it, which only [`finish`](Self::finish) does.
    pub fn set(&mut self, ix: Ix, phase: Phase) {
        let cell = &mut self.cells[ix.index()];
        let (was, is) = (cell.phase.status(), phase.status());
        cell.phase = phase;
        self.counts[was as usize] -= 1;
        self.counts[is as usize] += 1;
        if is == NodeStatus::Pending && cell.unsettled == 0 {
            self.ready.insert(&self.route, cell.floor, ix);
        } else {
            self.ready.remove(&self.route, cell.floor, ix);
        }
        let Some(wave) = self.waves.get_mut((cell.wave as usize).wrapping_sub(1)) else { return };
        if is == NodeStatus::Running {
            wave.running += usize::from(self.running.insert(ix));
        } else {
            wave.running -= usize::from(self.running.remove(&ix));
        }
    }
}
