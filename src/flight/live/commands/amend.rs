//! Replaces a flight's graph, and says how the new one differs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use crate::Result;
use crate::base::text;
use crate::flight::event::FlightEvent;
use crate::flight::graph::{Dag, Id, Node, Route};
use crate::flight::live::{Handle, Outcome};

impl Handle<'_> {
    /// Gives each difference in words.
    pub fn amend(&mut self, graph: Arc<Dag>) -> Result<Vec<String>> {
        let graph = Arc::new(self.flight().as_flown(&graph));
        let before = Route::from(self.flight().route().plan.clone());
        self.change_route(
            &before.plan.amended(Arc::clone(&graph))?.into(),
            FlightEvent::GraphAmended { graph },
        )?;
        Ok(differences(&before, self.flight().route()))
    }

    /// Records a `LegAdded`.
    pub fn add_leg(&mut self, event: FlightEvent) -> Result<Outcome> {
        self.flight().admit_next(&event)?;
        let FlightEvent::LegAdded { node, after, .. } = &event else {
            return Err(crate::Error::failed("that adds no leg"));
        };
        let (id, route) =
            (node.id.clone(), self.flight().route().plan.with_leg(node, after).into());
        self.change_route(&route, event).map(|()| Outcome::Added(id))
    }

    /// Records `event`, which makes the route `after`. A flight that gets its first agent is guarded first.
    fn change_route(&mut self, after: &Route, event: FlightEvent) -> Result<()> {
        let (present, before) = (&self.flight().settings, self.flight().route());
        present
            .check_limits_bind(after)
            .or_else(|error| present.check_limits_bind(before).map_or(Ok(()), |()| Err(error)))?;
        let gets_agent =
            present.agents_on(before).is_empty() && !present.agents_on(after).is_empty();
        let guarded = gets_agent.then(|| FlightEvent::SettingsChanged {
            settings: Box::new(present.clone().guarded()),
        });
        self.decide(guarded.into_iter().chain([event]))
    }
}

fn differences(old: &Route, new: &Route) -> Vec<String> {
    let (old_nodes, new_nodes) = (nodes(old), nodes(new));
    let (old_edges, new_edges) = (edges(old), edges(new));
    let only_in = |one: &BTreeMap<&Id, _>, other: &BTreeMap<&Id, _>| -> Vec<String> {
        one.keys().filter(|id| !other.contains_key(*id)).map(ToString::to_string).collect()
    };
    let changed = new_nodes.iter().filter_map(|(id, node)| {
        let keys = differing_keys(old_nodes.get(id).filter(|old| *old != node)?, node, &[]);
        Some(format!("{id} ({})", keys.join(", ")))
    });
    let lists = [
        ("added", only_in(&new_nodes, &old_nodes)),
        ("removed", only_in(&old_nodes, &new_nodes)),
        ("changed", changed.collect()),
        ("added the edges", new_edges.difference(&old_edges).cloned().collect()),
        ("removed the edges", old_edges.difference(&new_edges).cloned().collect()),
        ("changed the graph's", differing_keys(&old.plan.dag, &new.plan.dag, &["nodes", "paths"])),
        (
            "changed the path's",
            differing_keys(old.plan.path(), new.plan.path(), &["nodes", "edges"]),
        ),
    ];
    let lists = lists.into_iter().filter(|(_, items)| !items.is_empty());
    let said: Vec<String> =
        lists.map(|(what, items)| format!("{what} {}", text::list(items))).collect();
    if said.is_empty() { vec!["nothing on this flight's path has changed".into()] } else { said }
}

fn nodes(route: &Route) -> BTreeMap<&Id, &Node> {
    route.nodes().map(|ix| (route.id(ix), route.node(ix))).collect()
}

fn edges(route: &Route) -> BTreeSet<String> {
    let out_of = |from| route.links_out(from).map(move |(to, _)| (from, to));
    let edges = route.nodes().flat_map(out_of);
    edges.map(|(from, to)| format!("{} -> {}", route.id(from), route.id(to))).collect()
}

/// The keys whose values differ. They are compared as JSON, so that a field which is added later is covered too.
fn differing_keys<T: Serialize>(old: &T, new: &T, except: &[&str]) -> Vec<String> {
    let [old, new] = [old, new].map(|it| serde_json::to_value(it).unwrap_or_default());
    let keys = [&old, &new].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    let keys = keys.filter(|key| old[*key] != new[*key] && !except.contains(&key.as_str()));
    keys.cloned().collect::<BTreeSet<_>>().into_iter().collect()
}
