//! The routing rules as `docs/graph.md` words them, worked out afresh for every question.

use std::collections::{BTreeMap, BTreeSet};

use super::scenario::Scenario;
use crate::flight::Flight;
use crate::flight::event::{Answer, FlightEvent as E, Retry};
use crate::flight::graph::{Dag, Edge, Id, Node};
use crate::flight::state::phase::NodeStatus::{
    self, Done, Failed, Parked, Pending, Pruned, Running,
};

pub type Statuses = BTreeMap<Id, NodeStatus>;

/// What the machine says, in the model's terms.
pub fn statuses(flight: &Flight) -> Statuses {
    let status = |ix| (flight.route().id(ix).clone(), flight.board[ix].status());
    flight.route().nodes().map(status).collect()
}

pub struct Model {
    dag: Dag,
    /// What each node's own events say of it, before any pruning.
    facts: Statuses,
    picks: BTreeMap<Id, String>,
    rerouted: Vec<(Id, Id)>,
    /// The wave of each node's latest attempt, and who has started in each wave.
    wave_of: BTreeMap<Id, u32>,
    members: BTreeMap<u32, BTreeSet<Id>>,
    closed: u32,
    /// This field and the next follow from those above.
    links: Vec<Link>,
    pub statuses: Statuses,
    delivered: BTreeSet<Id>,
}

struct Link {
    from: Id,
    to: Id,
    /// The option's label, unless it is a plain edge.
    label: Option<String>,
}

impl Model {
    pub fn new(dag: &Dag) -> Self {
        let mut model = Self {
            dag: dag.clone(),
            facts: dag.paths[0].nodes.iter().map(|id| (id.clone(), Pending)).collect(),
            picks: BTreeMap::new(),
            rerouted: Vec::new(),
            wave_of: BTreeMap::new(),
            members: BTreeMap::new(),
            closed: 0,
            links: Vec::new(),
            delivered: BTreeSet::new(),
            statuses: Statuses::new(),
        };
        model.work_out();
        model
    }

    /// How a scenario ends: its nodes fly one at a time, and each meets its fate at once.
    pub fn ending(scenario: &Scenario) -> Statuses {
        let mut model = Self::new(&scenario.dag);
        while let Some(id) = model.ready().pop() {
            let (node, fate) = (model.node(&id), &scenario.fates[&id]);
            let status = match node.gate {
                None if fate.failures > fate.retries => Failed,
                None => Done,
                Some(_) if (node.is_expensive() || fate.fumbles) && fate.ignored => Parked,
                Some(_) => {
                    model.picks.insert(id.clone(), fate.pick.clone());
                    Done
                }
            };
            model.facts.insert(id, status);
            model.work_out();
        }
        model.statuses
    }

    pub fn observe(&mut self, event: &E) {
        if let Some((node, _)) = event.subject().filter(|_| event.receipt().is_some()) {
            if matches!(event, E::LegDelivered { .. }) {
                self.delivered.insert(node.clone())
            } else {
                self.delivered.remove(node)
            };
        }
        let (node, status) = match event {
            E::AttemptStarted { node, wave, .. } | E::LegAccepted { node, wave, .. } => {
                self.wave_of.insert(node.clone(), *wave);
                self.members.entry(*wave).or_default().insert(node.clone());
                (node, Running)
            }
            E::GateDecided { node, decision, .. } => {
                self.picks.insert(node.clone(), decision.pick.clone());
                (node, Done)
            }
            E::GateAnswered(Answer { node, pick, .. }) => {
                self.picks.insert(node.clone(), pick.clone());
                (node, Done)
            }
            E::LegDone { node, .. } => (node, Done),
            E::LegFailed { node, .. } => (node, Failed),
            E::GateParked { node, .. } => (node, Parked),
            E::AttemptLost { node, .. } | E::NodeRetried(Retry { node, .. }) => (node, Pending),
            E::RepairGranted { node, .. } => (node, Pending),
            E::NodeRerouted { node, to } => {
                if let Some(gate) = self.abandoned_at() {
                    self.picks.remove(&gate);
                    self.facts.insert(gate, Pending);
                }
                self.rerouted.push((node.clone(), to.clone()));
                self.facts.insert(to.clone(), Pending);
                (node, Pruned)
            }
            E::GraphAmended { graph } => {
                // An amendment may bring a pruned node back, and then it starts from nothing.
                for (id, fact) in &mut self.facts {
                    if (*fact, self.statuses[id]) == (Failed, Pruned) {
                        *fact = Pending;
                    }
                }
                self.dag = Dag::clone(graph);
                return self.work_out();
            }
            E::WaveDone { .. } => return self.closed += 1,
            _ => return,
        };
        self.facts.insert(node.clone(), status);
        self.work_out();
    }

    pub fn node(&self, id: &Id) -> &Node {
        self.dag.nodes.iter().find(|node| node.id == *id).unwrap()
    }

    fn abandoned_at(&self) -> Option<Id> {
        let abandons =
            |(gate, pick): &(&Id, &String)| self.node(gate).option(pick).unwrap().abandons();
        self.picks.iter().find(abandons).map(|(gate, _)| gate.clone())
    }

    fn work_out(&mut self) {
        let stand_in = |id: &Id| {
            self.rerouted.iter().fold(id, |id, (old, new)| if id == old { new } else { id }).clone()
        };
        let plain =
            |Edge(from, to): &Edge| Link { from: stand_in(from), to: stand_in(to), label: None };
        let mut links: Vec<Link> = self.dag.paths[0].edges.iter().map(plain).collect();
        for gate in &self.dag.nodes {
            links.extend(gate.options().iter().filter(|option| !option.abandons()).map(|option| {
                Link {
                    from: gate.id.clone(),
                    to: stand_in(&option.leads_to),
                    label: Some(option.label.clone()),
                }
            }));
        }
        (self.links, self.statuses) = (links, self.facts.clone());

        let abandoned_at = self.abandoned_at();
        let mut doomed = BTreeSet::new();
        for (gate, pick) in
            self.picks.iter().filter(|(gate, _)| abandoned_at.as_ref() != Some(gate))
        {
            let below = |wanted: &dyn Fn(Option<&String>) -> bool| {
                let out = self.links.iter().filter(|link| link.from == *gate);
                self.reach(out.filter(|link| wanted(link.label.as_ref())).map(|link| &link.to))
            };
            let kept = below(&|label| label.is_none_or(|label| label == pick));
            doomed.extend(below(&|label| label.is_some()).difference(&kept).cloned());
        }
        let is_prunable = |model: &Self, id: &Id| {
            let above = model.predecessors(id);
            let is_cut_off =
                !above.is_empty() && above.iter().all(|id| model.statuses[*id] == Pruned);
            matches!(model.statuses[id], Pending | Failed) && (doomed.contains(id) || is_cut_off)
        };
        while let Some(id) = self.facts.keys().find(|id| is_prunable(self, id)) {
            self.statuses.insert(id.clone(), Pruned);
        }
    }

    /// The nodes in `from`, and all that can be reached from them.
    fn reach<'a>(&'a self, from: impl Iterator<Item = &'a Id>) -> BTreeSet<Id> {
        let (mut reached, mut edge): (BTreeSet<Id>, Vec<&Id>) = (BTreeSet::new(), from.collect());
        while let Some(id) = edge.pop() {
            if reached.insert(id.clone()) {
                edge.extend(self.links.iter().filter(|link| link.from == *id).map(|link| &link.to));
            }
        }
        reached
    }

    fn predecessors(&self, id: &Id) -> Vec<&Id> {
        self.links.iter().filter(|link| link.to == *id).map(|link| &link.from).collect()
    }

    /// Whether every predecessor has settled.
    pub fn is_clear(&self, id: &Id) -> bool {
        self.predecessors(id).into_iter().all(|above| match self.statuses[above] {
            Done => true,
            Pruned => self.is_clear(above),
            _ => false,
        })
    }

    pub fn ready(&self) -> Vec<Id> {
        let is_ready = |id: &&Id| self.statuses[*id] == Pending && self.is_clear(id);
        self.statuses.keys().filter(is_ready).cloned().collect()
    }

    /// The running nodes that hold a slot, which one that waits to land does not.
    pub fn working(&self) -> usize {
        let is_working = |(id, status): &(&Id, &NodeStatus)| {
            **status == Running && !self.delivered.contains(*id)
        };
        self.statuses.iter().filter(is_working).count()
    }

    pub fn running(&self) -> usize {
        self.statuses.values().filter(|status| **status == Running).count()
    }

    pub fn wave_for(&self, id: &Id) -> u32 {
        let is_ancestor = |other: &Id| other != id && self.reach([other].into_iter()).contains(id);
        let ran = self.wave_of.iter().filter(|(other, _)| is_ancestor(other));
        ran.map(|(_, wave)| *wave).fold(self.closed, u32::max) + 1
    }

    /// The `wave_done` event that is due, if any.
    pub fn closing(&self) -> Option<E> {
        let wave = self.closed + 1;
        let members = self.members.get(&wave)?;
        let is_over = members.iter().all(|id| matches!(self.statuses[id], Done | Failed | Parked));
        let is_joinable = self.abandoned_at().is_none()
            && self.ready().iter().any(|id| self.wave_for(id) == wave);
        (is_over && !is_joinable).then_some(E::WaveDone { wave, width: members.len() })
    }
}
