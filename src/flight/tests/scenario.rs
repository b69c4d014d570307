//! Random graphs, each with a script of what its workers and its person will do.

use std::collections::BTreeMap;
use std::fmt;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::base::json::to_json;
use crate::flight::graph::{Choice, Dag, Edge, Gate, Id, Node, Path, Reversibility, Sibling};

/// The id of every generated graph's one path.
pub const PATH: &str = "main";

#[derive(Clone)]
pub struct Scenario {
    pub dag: Dag,
    pub fates: BTreeMap<Id, Fate>,
    pub jobs: u32,
}

/// What becomes of a node if it flies. That does not depend on when it does.
#[derive(Clone, Debug, Default)]
pub struct Fate {
    /// How often a leg fails before it succeeds, and how often a person will retry it.
    pub failures: usize,
    pub retries: usize,
    /// The label that a gate's worker or person picks.
    pub pick: String,
    /// Whether a cheap gate's worker comes back with no usable pick.
    pub fumbles: bool,
    /// Whether nobody answers the gate once it has parked.
    pub ignored: bool,
}

/// Which options get picked. ABANDON stops a flight where it stands, so after it order matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Picks {
    Onward,
    Any,
}

/// One node, before it is known which others come after it.
#[derive(Clone, Debug)]
struct Sketch {
    gate: Option<Reversibility>,
    mutating: bool,
    edges: Vec<Index>,
    options: Vec<Index>,
    can_abandon: bool,
    pick: Index,
    /// The pick of a second gate with the same options, so that the two can undo each other.
    rival: Option<Index>,
    fate: Fate,
    /// Sorts the graph's `nodes`, so that their order says nothing about the edges.
    rank: u8,
}

/// Graphs of up to `most_nodes`, not counting rival gates and spare legs.
pub fn scenarios(most_nodes: usize, picks: Picks) -> impl Strategy<Value = Scenario> {
    // Short links crowd together, and so make joins and nodes that several gates share.
    let reach = prop_oneof![2 => Just(3), 1 => Just(most_nodes)];
    (vec(sketches(), 1..=most_nodes), reach, 1..=5_u32).prop_map(move |(sketches, reach, jobs)| {
        Scenario::from_sketches(&sketches, reach, jobs, picks)
    })
}

fn sketches() -> impl Strategy<Value = Sketch> {
    let gate = prop_oneof![
        3 => Just(None),
        1 => Just(Some(Reversibility::Cheap)),
        1 => Just(Some(Reversibility::Expensive)),
    ];
    let failures = prop_oneof![5 => Just(0), 1 => 1..3_usize];
    let sometimes = prop::bool::weighted;
    let fate = (failures, 0..4_usize, sometimes(0.2), sometimes(0.1)).prop_map(
        |(failures, retries, fumbles, ignored)| Fate {
            failures,
            retries,
            fumbles,
            ignored,
            ..Fate::default()
        },
    );
    let links = (vec(any::<Index>(), 0..3), vec(any::<Index>(), 2..4), sometimes(0.3));
    let picks = (any::<Index>(), prop::option::weighted(0.4, any::<Index>()));
    (gate, any::<bool>(), links, picks, fate, any::<u8>()).prop_map(
        |(gate, mutating, (edges, options, can_abandon), (pick, rival), fate, rank)| Sketch {
            gate,
            mutating,
            edges,
            options,
            can_abandon,
            pick,
            rival,
            fate,
            rank,
        },
    )
}

impl Scenario {
    /// Legs that all change files and may all run at once.
    pub fn side_by_side(legs: u32) -> Self {
        let leg = |at| Node { mutating: Some(true), ..leg(&format!("n{at}")) };
        let dag = graph((0..legs).map(leg).collect(), Vec::new());
        let fates = dag.nodes.iter().map(|node| (node.id.clone(), Fate::default())).collect();
        Self { dag, fates, jobs: legs }
    }

    /// Links only lead to later sketches, so there is no cycle, and the last one is always a leg.
    fn from_sketches(sketches: &[Sketch], reach: usize, jobs: u32, picks: Picks) -> Self {
        let ids: Vec<Id> = (0..sketches.len()).map(|at| format!("n{at}").as_str().into()).collect();
        let (mut ranked, mut edges, mut fates) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (at, (sketch, id)) in sketches.iter().zip(&ids).enumerate() {
            let (mut node, mut fate) = (leg(id.as_str()), sketch.fate.clone());
            let later = &ids[at + 1..ids.len().min(at + 1 + reach)];
            match sketch.gate {
                _ if later.is_empty() => {}
                None => {
                    node.mutating = Some(sketch.mutating);
                    edges.extend(
                        sketch.edges.iter().map(|to| Edge(id.clone(), to.get(later).clone())),
                    );
                }
                Some(reversibility) => {
                    let onward = sketch.options.iter().map(|to| to.get(later).as_str());
                    let targets: Vec<&str> =
                        onward.chain(sketch.can_abandon.then_some(Id::ABANDON)).collect();
                    node = gate(id.as_str(), reversibility, &targets);
                    let open =
                        if picks == Picks::Any { targets.len() } else { sketch.options.len() };
                    fate.pick = sketch.pick.get(&node.options()[..open]).label.clone();
                    if let Some(pick) = sketch.rival {
                        let rival = gate(&format!("{id}-rival"), reversibility, &targets);
                        let pick = pick.get(&rival.options()[..open]).label.clone();
                        fates.insert(rival.id.clone(), Fate { pick, ..Fate::default() });
                        ranked.push((!sketch.rank, rival));
                    }
                    // Fewer plain edges leave a gate, since each one saves nodes from its pick.
                    let plain = sketch.edges.iter().skip(1);
                    edges.extend(plain.map(|to| Edge(id.clone(), to.get(later).clone())));
                }
            }
            ranked.push((sketch.rank, node));
            fates.insert(id.clone(), fate);
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        let dag = graph(ranked.into_iter().map(|(_, node)| node).collect(), edges);
        fates.extend(dag.pruned.iter().map(|spare| (spare.id.clone(), Fate::default())));
        Self { dag, fates, jobs }
    }
}

/// What a failing property prints. The graph is ready to save as a `dag.json`.
impl fmt::Debug for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} jobs, {}, {:?}", self.jobs, to_json(&self.dag), self.fates)
    }
}

pub fn leg(id: &str) -> Node {
    Node { id: id.into(), description: id.into(), run: Some("true".into()), ..Node::default() }
}

/// A gate whose options are labelled `0`, `1` and so on.
pub fn gate(id: &str, reversibility: Reversibility, targets: &[&str]) -> Node {
    let option = |(at, target): (usize, &&str)| Choice {
        label: at.to_string(),
        summary: None,
        leads_to: (*target).into(),
    };
    let gate = Gate {
        reversibility,
        what_youll_know: None,
        decision_criteria: None,
        inviolate_touched: None,
        artifact: None,
        options: targets.iter().enumerate().map(option).collect(),
    };
    Node { gate: Some(Box::new(gate)), ..leg(id) }
}

/// One path through all of `nodes`, and two more legs, `spare` and `extra`, to reroute to.
pub fn graph(mut nodes: Vec<Node>, edges: Vec<Edge>) -> Dag {
    const SPARES: [&str; 2] = ["spare", "extra"];
    let ids = nodes.iter().map(|node| node.id.clone()).collect();
    nodes.extend(SPARES.map(leg));
    Dag {
        plan: None,
        context: None,
        cache: Vec::new(),
        setup_inputs: Vec::new(),
        protect: Vec::new(),
        tests: Vec::new(),
        defaults: Default::default(),
        setup: None,
        check: None,
        workdir: None,
        nodes,
        paths: vec![Path { id: PATH.into(), nodes: ids, edges, ..Path::default() }],
        pruned: SPARES.map(|id| Sibling { id: id.into(), sibling_of: None, reason: None }).into(),
    }
}
