//! The rules for changing a flight's route: rerouting and amending.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{check_graph, check_runnable};
use crate::Result;
use crate::base::error::require;
use crate::base::{limits, text};
use crate::flight::event::Errand;
use crate::flight::graph::{Dag, Id, Ix, Node, Route};
use crate::flight::state::phase::NodeStatus;
use crate::flight::state::{Ending, Flight};

impl Flight {
    pub(super) fn admit_reroute(&self, ix: Ix, to: &Id) -> Result<()> {
        let (route, node) = (self.route(), self.node(ix));
        let (id, status) = (node.id.as_str(), self.board[ix].status());
        let siblings = self.siblings(ix);
        let choices = match siblings.as_slice() {
            [] if self.ended.is_some() => format!(
                "the graph lists none; go back to before the end with `{} --at VERSION --as NAME`",
                self.command("fork", None)
            ),
            [] => format!(
                "list one under \"pruned\" with \"sibling_of\": {id:?}, and record that with `{} DAG`",
                self.command("amend", None)
            ),
            siblings => format!("its pruned siblings are {}", text::quoted_list(siblings)),
        };
        require!(siblings.contains(&to), "{:?} is not a pruned sibling of {id:?}", to.as_str(); "{choices}");
        require!(
            self.is_replaceable(ix),
            "{id:?} is a {status} {}, and cannot be rerouted", node.sort();
            "reroute a failed or pending leg; in an abandoned flight, also a done leg or the gate that ended it"
        );
        self.check_route(&route.plan.rerouted(&node.id, to).into())
    }

    pub fn is_replaceable(&self, ix: Ix) -> bool {
        let node = self.node(ix);
        match self.board[ix].status() {
            // Rerouting any other gate would get past it with no decision.
            _ if node.gate.is_some() => self.ended == Some(Ending::AtGate(node.id.clone())),
            NodeStatus::Pending | NodeStatus::Failed => true,
            NodeStatus::Done => self.ended.is_some(),
            _ => false,
        }
    }

    /// The pruned nodes that could take this one's place, and are not on the route already.
    pub fn siblings(&self, ix: Ix) -> Vec<&Id> {
        let (plan, id) = (&self.route().plan, self.route().id(ix));
        let fits = |of: &Option<Id>| of.as_ref().is_none_or(|of| plan.stand_in(of) == id);
        let unused =
            plan.dag.pruned.iter().filter(|sibling| self.route().find(&sibling.id).is_none());
        unused.filter(|sibling| fits(&sibling.sibling_of)).map(|sibling| &sibling.id).collect()
    }

    pub(super) fn admit_amendment(&self, graph: &Arc<Dag>) -> Result<()> {
        check_graph(graph)?;
        self.settings.check_named_workers(&graph.nodes)?;
        let old = self.route();
        require!(*graph != old.plan.dag, "the graph is the one that the flight already has"; "edit it, then amend");
        let new = Route::from(old.plan.amended(Arc::clone(graph))?);
        self.check_route(&new)?;
        for id in old.plan.reroutes.iter().flat_map(|(node, to)| [node, to]) {
            require!(new.find(id).is_some(), "{:?} is part of a reroute, and cannot be removed", id.as_str(); "put it back");
        }
        let above = |route: &Route, ix| -> BTreeSet<Id> {
            route.links_in(ix).map(|(from, _)| route.id(from).clone()).collect()
        };
        for ix in old.nodes() {
            let (node, status) = (old.node(ix), self.board[ix].status());
            let in_place = new
                .find(&node.id)
                .filter(|kept| above(&new, *kept) == above(old, ix))
                .map(|kept| new.node(kept));
            let id = node.id.as_str();
            require!(self.open_doubts(&node.id).is_empty() || new.find(&node.id).is_some(), "{id:?} has landed with a doubt, and cannot be removed"; "put it back");
            match status {
                NodeStatus::Done | NodeStatus::Running => {
                    require!(
                        in_place == Some(node),
                        "{id:?} is {status}, so neither it nor the edges into it can change";
                        "put it back as it is in the flight's dag.json, or branch off earlier with `contrail flight fork`"
                    );
                }
                NodeStatus::Parked => {
                    require!(
                        in_place.is_some_and(|kept| kept.gate.is_some() && (kept.is_expensive() || !node.is_expensive())),
                        "gate {id:?} is parked, so it cannot be removed, moved or made cheap";
                        "its wording and its options may change; to get past it, answer it"
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn admit_steering(&self, ix: Ix) -> Result<()> {
        let (id, status) = (self.route().id(ix), self.board[ix].status());
        require!(self.node(ix).gate.is_none(), "{id} is a gate"; "answer it with `{}`", self.command("harvest", None));
        require!(!matches!(status, NodeStatus::Done | NodeStatus::Pruned) && !self.is_dropped(id), "{id} is {status}, and takes no note"; "for one more leg, run `{} --note TEXT`", self.command("revise", None));
        Ok(())
    }

    pub(super) fn admit_addition(&self, node: &Node, after: &[Id], errand: &Errand) -> Result<()> {
        require!(self.branch.is_some(), "this flight has no branch for a further leg to land on"; "start another with `contrail night`");
        require!(self.conducted || self.settings.worker_for(node).is_some(), "this flight has no worker to do it"; "give it one with `{} --worker claude`", self.command("resume", None));
        require!(node.is_mutating() && node.needs_agent(), "an added leg is a worker's"; "use `{}` for any other", self.command("amend", None));
        limits::check_size("the leg's text", node.description.len(), limits::DATA_BYTES / 2)?;
        if let Errand::Rework { nodes } = errand {
            self.admit_drop(nodes, false)?;
        }
        let plan = self.route().plan.with_leg(node, after);
        check_graph(&plan.dag)?;
        self.check_route(&plan.into())
    }

    pub(super) fn admit_drop(&self, nodes: &[Id], has_revert: bool) -> Result<()> {
        require!(!nodes.is_empty(), "no leg is named"; "name the leg to take out");
        for node in nodes {
            let ix = self.route().locate(node)?;
            require!(self.node(ix).gate.is_none(), "{node} is a gate"; "answer it, or drop a leg above it");
            let is_out = self.board[ix].status() == NodeStatus::Pruned || self.is_dropped(node);
            // A person may have put a dropped leg's landing back on the branch.
            let may_be_back =
                self.off_branch.contains(node) && (has_revert || self.diverged.is_some());
            require!(!is_out || may_be_back, "{node} is out already"; "there is nothing to drop");
        }
        Ok(())
    }

    fn check_route(&self, route: &Route) -> Result<()> {
        require!(route.cycles().is_empty(), "that would make a cycle"; "check where the sibling's options lead");
        // A worker can still be named at `resume`; a branch cannot be added.
        check_runnable(
            route.nodes().map(|ix| route.node(ix)),
            None,
            self.branch.is_some() || self.conducted,
        )
    }
}
