//! The legs that were added to a flight, and those that were taken out of it.

use std::collections::{BTreeMap, BTreeSet};

use super::Flight;
use super::phase::NodeStatus;
use crate::base::text;
use crate::flight::event::{Errand, Failure, FlightEvent};
use crate::flight::graph::{Dag, Id, Ix, Node};
use crate::git::facts::CommitId;

impl Flight {
    pub fn errand_of(&self, ix: Ix) -> Option<&Errand> {
        self.errands.iter().find(|(node, _)| node == self.route().id(ix)).map(|it| &it.1)
    }

    /// The leg that has a merge still to make.
    pub fn open_merge(&self) -> Option<&Id> {
        let merges = self
            .errands
            .iter()
            .filter(|it| matches!(it.1, Errand::Merge { .. }) && !self.is_dropped(&it.0));
        merges
            .map(|it| &it.0)
            .find(|node| self.route().find(node).is_some_and(|ix| !self.has_landed(ix)))
    }

    pub fn is_dropped(&self, node: &Id) -> bool {
        self.route().plan.dropped.contains_key(node)
    }

    /// Whether the node's attempt is to be stopped, with its work kept.
    pub fn is_called_off(&self, ix: Ix) -> bool {
        self.ended.is_some() || self.is_dropped(self.route().id(ix))
    }

    /// What has yet to land and waits for `ix`, and so goes if that is dropped.
    pub fn waiting_for(&self, ix: Ix) -> BTreeSet<Ix> {
        let (mut found, mut next) = (BTreeSet::new(), vec![ix]);
        while let Some(ix) = next.pop() {
            let waits = |it: &Ix| {
                !self.has_landed(*it)
                    && !matches!(self.board[*it].status(), NodeStatus::Running | NodeStatus::Pruned)
            };
            next.extend(
                self.route()
                    .links_out(ix)
                    .map(|it| it.0)
                    .filter(|it| waits(it) && found.insert(*it)),
            );
        }
        found
    }

    /// How many nodes are pruned and how many dropped, in words.
    pub fn left_out(&self) -> impl Iterator<Item = String> {
        let is_out = |node: &&Id| {
            self.route().find(node).is_some_and(|ix| self.board[ix].status() == NodeStatus::Pruned)
        };
        let dropped = self.route().plan.dropped.keys().filter(is_out).count();
        let counts =
            [(self.board.count(NodeStatus::Pruned) - dropped, "pruned"), (dropped, "dropped")];
        counts.into_iter().filter(|it| it.0 > 0).map(|(count, what)| format!("{count} {what}"))
    }

    /// The issues of which every leg has landed.
    pub fn closed_issues(&self) -> Vec<u64> {
        let mut issues = BTreeMap::new();
        // An issue that was dropped may have been flown again since.
        for ix in self.route().nodes().filter(|ix| !self.is_dropped(self.route().id(*ix))) {
            let has_landed = self.landings_of(ix).next().is_some();
            self.node(ix)
                .closes
                .into_iter()
                .for_each(|it| *issues.entry(it).or_insert(true) &= has_landed);
        }
        issues.into_iter().filter(|it| it.1).map(|it| it.0).collect()
    }

    /// `graph`, with those of the added legs that it lacks.
    pub(super) fn with_errands(&self, mut graph: Dag) -> Dag {
        let own = self.route().plan.path();
        for ix in self.errands.iter().filter_map(|(node, _)| self.route().find(node)) {
            let (node, has) = (self.node(ix), |id: &Id| graph.nodes.iter().any(|it| it.id == *id));
            let edges = Vec::from_iter(
                own.edges.iter().filter(|it| it.1 == node.id && has(&it.0)).cloned(),
            );
            if let (false, Some(path)) =
                (has(&node.id), graph.paths.iter_mut().find(|it| it.id == own.id))
            {
                path.nodes.push(node.id.clone());
                path.edges.extend(edges);
                graph.nodes.push(node.clone());
            }
        }
        graph
    }

    /// The event that adds a leg. Its id is `stem`, with a number after the first of its kind.
    pub fn addition(&self, stem: &str, description: String, errand: Errand) -> FlightEvent {
        let (graph, route) = (&self.route().plan.dag, self.route());
        let (mut id, mut number) = (Id::from(stem), 1);
        while graph.nodes.iter().any(|node| node.id.as_str().eq_ignore_ascii_case(id.as_str())) {
            number += 1;
            id = format!("{stem}-{number}").as_str().into();
        }
        let worker = route
            .agent_nodes()
            .find_map(|it| it.worker.clone())
            .filter(|_| self.settings.worker.is_none());
        let mut node = Box::new(Node { id, description, worker, ..Node::default() });
        let mut after = Vec::new();
        match &errand {
            Errand::Note {} => after = self.last_to_fly(),
            // The tests that those legs brought go with them.
            Errand::Rework { nodes } => {
                let landings = nodes
                    .iter()
                    .filter_map(|it| route.find(it))
                    .flat_map(|ix| self.landings_of(ix));
                let files = landings.flat_map(|(_, work, _)| &work.files);
                node.may_change = Vec::from_iter(BTreeSet::from_iter(
                    files.map(|file| crate::base::globs::only(&file.path)),
                ));
            }
            Errand::Merge { .. } | Errand::Review { .. } | Errand::Checks { .. } => {}
        }
        FlightEvent::LegAdded { node, after, errand, relayed_by: None }
    }

    /// The last of the nodes that will fly with no word from a person.
    fn last_to_fly(&self) -> Vec<Id> {
        let (route, mut held, mut flying) = (self.route(), BTreeSet::new(), BTreeSet::new());
        for ix in route.top_down() {
            let is_held =
                self.node(ix).gate.is_some() || route.links_in(ix).any(|it| held.contains(&it.0));
            match self.board[ix].status() {
                NodeStatus::Done | NodeStatus::Pruned => false,
                NodeStatus::Pending | NodeStatus::Running if !is_held => flying.insert(ix),
                _ => held.insert(ix),
            };
        }
        let last =
            flying.iter().filter(|ix| route.links_out(**ix).all(|it| !flying.contains(&it.0)));
        last.map(|ix| route.id(*ix).clone()).collect()
    }

    pub fn leg_for_note(&self, note: &str) -> FlightEvent {
        let title = text::clip_at_word(&text::headline(note), 72).into_owned();
        let text = format!(
            "{title}\n\nThe person who runs the build asks for this, on top of all that the build has done:\n\n{note}"
        );
        self.addition("revision", text, Errand::Note {})
    }

    pub fn leg_for_merge(&self, from: &str, commit: CommitId, failure: &Failure) -> FlightEvent {
        let text = format!(
            "Merge {from} into {}\n\nThe current folder has the two merged, and that went wrong: {}. Where a file has conflict markers, keep what both \
             sides meant, and remove the markers. Then make the check pass, and change nothing else. You need no git command.\n\n{}",
            self.branch.as_ref().map_or("", |it| &it.name),
            failure.message,
            text::quoted_block(&failure.tail)
        );
        self.addition("merge", text, Errand::Merge { from: from.into(), commit })
    }

    /// `diff` is what the `nodes` landed.
    pub fn leg_for_rework(&self, nodes: &[Id], diff: &str) -> FlightEvent {
        let text = format!(
            "Take {} out\n\nA person no longer wants the change below, and later work has been built on it. Take it out, with its tests, and keep all \
             the other work as it behaves now.\n\n{}",
            text::list(nodes),
            text::quoted_block(text::first(diff, 60_000))
        );
        self.addition("rework", text, Errand::Rework { nodes: nodes.into() })
    }
}
