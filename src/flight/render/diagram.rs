//! The route as nodes and arrows. Each node's status is in its label, never in its colour alone.

use serde::Serialize;

use crate::base::text;
use crate::flight::graph::{Id, Ix, Link};
use crate::flight::state::Flight;
use crate::flight::state::phase::NodeStatus;

#[derive(Serialize)]
pub struct Diagram<'a> {
    nodes: Vec<Shape<'a>>,
    edges: Vec<Arrow<'a>>,
}

#[derive(Serialize)]
struct Shape<'a> {
    id: &'a Id,
    gate: bool,
    status: NodeStatus,
}

#[derive(Serialize)]
struct Arrow<'a> {
    from: &'a Id,
    to: &'a Id,
    /// The label of the option, if it is one.
    option: Option<&'a str>,
    /// Ids may hold anything, so the diagram's text names nodes by their place.
    #[serde(skip)]
    ends: (Ix, Option<Ix>),
}

impl<'a> Diagram<'a> {
    pub fn of(flight: &'a Flight) -> Self {
        let route = flight.route();
        let mut diagram = Self { nodes: Vec::new(), edges: Vec::new() };
        for ix in route.nodes() {
            let (node, from) = (route.node(ix), route.id(ix));
            diagram.nodes.push(Shape {
                id: from,
                gate: node.gate.is_some(),
                status: flight.board[ix].status(),
            });
            let mut plain: Vec<Ix> = route
                .links_out(ix)
                .filter(|(_, link)| *link == Link::Plain)
                .map(|(to, _)| to)
                .collect();
            plain.sort();
            diagram.edges.extend(plain.into_iter().map(|to| Arrow {
                from,
                to: route.id(to),
                option: None,
                ends: (ix, Some(to)),
            }));
            diagram.edges.extend(node.options().iter().map(|option| Arrow {
                from,
                to: route.plan.stand_in(&option.leads_to),
                option: Some(&option.label),
                ends: (ix, route.target(option)),
            }));
        }
        diagram
    }

    pub fn mermaid(&self) -> String {
        // Mermaid reads markup even inside quotes, so all but plain characters go in as entities.
        let entity = |c: char| {
            if c.is_alphanumeric() || " -.,".contains(c) {
                c.to_string()
            } else {
                format!("#{};", u32::from(c))
            }
        };
        let escape = |label: &str| text::one_line(label).chars().map(entity).collect::<String>();
        let shapes = self.nodes.iter().enumerate().map(|(at, Shape { id, gate, status })| {
            let (open, close) = if *gate { ("{{", "}}") } else { ("[", "]") };
            format!(
                "  n{at}{open}\"{} - {status}\"{close}\n  style n{at} fill:{},color:#000\n",
                escape(id.as_str()),
                fill(*status)
            )
        });
        let arrows = self.edges.iter().map(|arrow| match (arrow.names(), arrow.option) {
            ((from, to), Some(label)) => format!("  {from} -. \"{}\" .-> {to}\n", escape(label)),
            ((from, to), None) => format!("  {from} --> {to}\n"),
        });
        format!("flowchart TD\n{}", shapes.chain(arrows).collect::<String>().trim_end())
    }

    pub fn dot(&self) -> String {
        let escape = |label: &str| {
            text::printable(&text::one_line(label))
                .replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('&', "&amp;")
        };
        let shapes = self.nodes.iter().enumerate().map(|(at, Shape { id, gate, status })| {
            let (label, shape) = (escape(id.as_str()), if *gate { "hexagon" } else { "box" });
            format!("  n{at} [label=\"{label}\\n{status}\", shape={shape}, style=filled, fillcolor=\"{}\"];\n", fill(*status))
        });
        let arrows = self.edges.iter().map(|arrow| match (arrow.names(), arrow.option) {
            ((from, to), Some(label)) => {
                format!("  {from} -> {to} [label=\"{}\", style=dashed];\n", escape(label))
            }
            ((from, to), None) => format!("  {from} -> {to};\n"),
        });
        format!("digraph flight {{\n{}}}", shapes.chain(arrows).collect::<String>())
    }
}

impl Arrow<'_> {
    fn names(&self) -> (String, String) {
        let name = |ix: Ix| format!("n{}", ix.index());
        (name(self.ends.0), self.ends.1.map_or(Id::ABANDON.into(), name))
    }
}

fn fill(status: NodeStatus) -> &'static str {
    match status {
        NodeStatus::Pending => "#ffffff",
        NodeStatus::Running => "#cfe4ff",
        NodeStatus::Done => "#cdefd3",
        NodeStatus::Failed => "#ffd1cc",
        NodeStatus::Parked => "#ffeab0",
        NodeStatus::Pruned => "#e4e4e4",
    }
}
