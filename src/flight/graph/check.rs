//! Finds every fault in a graph, and the things that are legal but probably not meant.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Dag, Edge, Gate, Id, Ix, Link, Node, Plan, Route};
use crate::base::globs::Globs;
use crate::base::parse::Findings;
use crate::base::{limits, text};

pub fn check(dag: &Dag, findings: &mut Findings) {
    let mut checker = Checker { positions: dag.positions(), findings };
    if dag.nodes.len() > limits::GRAPH_NODES {
        checker.findings.fault(
            "nodes",
            format!("more than {} nodes", limits::GRAPH_NODES),
            "split the graph",
        );
    }
    checker.command("setup", dag.setup.as_deref());
    checker.command("check", dag.check.as_deref());
    let is_outside = |folder: &String| {
        folder.starts_with(['/', '~'])
            || folder.split('/').any(|part| part == "..")
            || folder.contains(text::is_control)
    };
    if let Some(folder) = dag.workdir.as_ref().filter(|folder| is_outside(folder)) {
        let problem = format!("{:?} is not a folder inside the repository", text::clip(folder, 60));
        let hint = "give it from the repository's root, such as \"apps/web\"";
        checker.findings.fault("workdir", problem, hint);
    }
    checker.globs("protect", &dag.protect);
    checker.globs("tests", &dag.tests);
    checker.globs("cache", &dag.cache);
    checker.globs("setup_inputs", &dag.setup_inputs);
    if !dag.setup_inputs.is_empty() && (dag.setup.is_none() || dag.cache.is_empty()) {
        let hint = r#"list what "setup" makes under "cache", or remove this key"#;
        checker.findings.fault("setup_inputs", "needs both a `setup` and a `cache`", hint);
    }
    checker.bounds("defaults", dag.defaults.timeout_secs, dag.defaults.repair);
    checker.ids("nodes", dag.nodes.iter().map(|node| &node.id));
    for (at, node) in dag.nodes.iter().enumerate() {
        checker.node(&format!("nodes[{at}]"), node);
    }
    checker.paths(dag);
    for (at, sibling) in dag.pruned.iter().enumerate() {
        checker.reference(|| format!("pruned[{at}].id"), &sibling.id);
        sibling
            .sibling_of
            .iter()
            .for_each(|id| checker.reference(|| format!("pruned[{at}].sibling_of"), id));
    }
}

/// What stops `id` from being an id. Ids become file names and arguments of other programs.
pub fn id_problem(id: &str) -> Option<String> {
    let problem = if id.trim().is_empty() {
        return Some("is missing or blank".into());
    } else if id.len() > limits::ID_BYTES {
        format!("is longer than the limit of {} bytes", limits::ID_BYTES)
    } else if id.contains(['/', '\\']) || id.contains(text::is_control) {
        "holds a slash or a control character".into()
    } else if id.starts_with(['-', '.']) {
        "starts with a dash or a dot".into()
    } else if id == Id::ABANDON {
        "is kept for options that end the flight".into()
    } else {
        return None;
    };
    Some(format!("{:?} {problem}", text::clip(id, 60)))
}

struct Checker<'a> {
    positions: BTreeMap<&'a str, usize>,
    findings: &'a mut Findings,
}

impl Checker<'_> {
    fn ids<'i>(&mut self, list: &str, ids: impl Iterator<Item = &'i Id>) {
        // Letter case cannot tell ids apart, because on many disks it does not tell their files apart.
        let mut seen = BTreeMap::new();
        for (at, id) in ids.enumerate() {
            let first = *seen.entry(id.as_str().to_lowercase()).or_insert(at);
            let repeated = || {
                (first != at)
                    .then(|| format!("{:?} repeats the id of {list}[{first}]", id.as_str()))
            };
            if let Some(problem) = id_problem(id.as_str()).or_else(repeated) {
                let hint =
                    "give it a short name of its own, which differs by more than letter case";
                self.findings.fault(&format!("{list}[{at}].id"), problem, hint);
            }
        }
    }

    fn reference(&mut self, place: impl FnOnce() -> String, id: &Id) {
        let id = id.as_str();
        if id.is_empty() {
            return self.findings.fault(&place(), "is missing or blank", "name a node");
        }
        if !self.positions.contains_key(id) && !self.findings.is_full() {
            // Suggestions cost a pass over every id, so only the first few faults get one.
            let suggest = self.findings.faults.len() < 20;
            let nearest =
                suggest.then(|| text::nearest(id, self.positions.keys().copied())).flatten();
            let hint = nearest.map_or(r#"add it to "nodes""#.into(), |nearest| {
                format!("did you mean {nearest:?}?")
            });
            self.findings.fault(
                &place(),
                format!("there is no node {:?}", text::clip(id, 60)),
                hint,
            );
        }
    }

    fn command(&mut self, place: &str, command: Option<&str>) {
        let Some(command) = command else { return };
        if command.trim().is_empty() || command.contains('\0') {
            self.findings.fault(
                place,
                "the command is blank or holds a NUL",
                "write a shell command, or remove the key",
            );
        } else if command.len() > limits::COMMAND_BYTES {
            let problem =
                format!("the command is longer than the limit of {} bytes", limits::COMMAND_BYTES);
            self.findings.fault(place, problem, "put it in a script");
        }
    }

    fn globs(&mut self, list: &str, globs: &[String]) {
        for (at, glob) in globs.iter().enumerate() {
            if let Some(problem) = Globs::problem(glob) {
                self.findings.fault(
                    &format!("{list}[{at}]"),
                    format!("{:?} {problem}", text::clip(glob, 60)),
                    r#"write it as in .gitignore, such as "tests/" or "*.test.js""#,
                );
            }
        }
    }

    fn bounds(&mut self, place: &str, timeout_secs: Option<u64>, repair: Option<u32>) {
        if timeout_secs == Some(0) {
            let place = format!("{place}.timeout_secs");
            self.findings.fault(&place, "is zero", "remove it for no timeout");
        }
        if repair.is_some_and(|count| count > limits::REPAIRS) {
            let problem = format!("is more than the limit of {}", limits::REPAIRS);
            self.findings.fault(&format!("{place}.repair"), problem, "two or three is usual");
        }
    }

    fn node(&mut self, place: &str, node: &Node) {
        if node.description.trim().is_empty() {
            self.findings.fault(
                &format!("{place}.description"),
                "is missing or blank",
                "say what the node is for",
            );
        }
        self.command(&format!("{place}.run"), node.run.as_deref());
        self.command(&format!("{place}.check"), node.check.as_deref());
        self.bounds(place, node.timeout_secs, node.repair);
        self.globs(&format!("{place}.may_change"), &node.may_change);
        if node.sandbox == Some(false) && node.run.is_none() {
            let hint = "remove it; --no-sandbox lets agents run as you";
            self.findings.fault(
                &format!("{place}.sandbox"),
                "is false, and only a `run` command may leave the sandbox",
                hint,
            );
        }
        if node.worker.is_some() && node.run.is_some() {
            let (place, hint) = (format!("{place}.worker"), "remove one of the two");
            self.findings.fault(&place, "is given, and `run` does the work", hint);
        }
        if let Some(gate) = &node.gate {
            if node.mutating == Some(true) {
                self.findings.warn(
                    &format!("{place}.mutating"),
                    "a gate's changes never land",
                    "move the work to a leg",
                );
            }
            self.gate(&format!("{place}.gate"), node, gate);
        }
    }

    fn gate(&mut self, place: &str, node: &Node, gate: &Gate) {
        self.command(
            &format!("{place}.artifact.run"),
            gate.artifact.as_ref().and_then(|artifact| artifact.run.as_deref()),
        );
        let mut labels = BTreeSet::new();
        for (at, option) in gate.options.iter().enumerate() {
            let place = format!("{place}.options[{at}]");
            if option.label.trim().is_empty() {
                self.findings.fault(
                    &format!("{place}.label"),
                    "is missing or blank",
                    "name the option",
                );
            } else if !labels.insert(&option.label) {
                let problem =
                    format!("gate {:?} repeats the label {:?}", node.id.as_str(), option.label);
                self.findings.fault(
                    &format!("{place}.label"),
                    problem,
                    "give each option its own label",
                );
            }
            if !option.abandons() {
                self.reference(|| format!("{place}.leads_to"), &option.leads_to);
            }
        }
        if gate.options.len() < 2 {
            let problem = format!("gate {:?} has fewer than two options", node.id.as_str());
            self.findings.fault(
                &format!("{place}.options"),
                problem,
                "add one; it may lead to ABANDON",
            );
        }
    }

    fn paths(&mut self, dag: &Dag) {
        if dag.paths.is_empty() {
            self.findings.fault(
                "paths",
                "the graph has no path",
                r#"add one, such as {"id": "main", "edges": [["a", "b"]]}"#,
            );
        }
        if dag.paths.len() > limits::GRAPH_PATHS {
            let problem =
                format!("the graph has more than the limit of {} paths", limits::GRAPH_PATHS);
            return self.findings.fault("paths", problem, "split it into several graphs");
        }
        self.ids("paths", dag.paths.iter().map(|path| &path.id));
        let shared = Arc::new(dag.clone());
        for (at, path) in dag.paths.iter().enumerate() {
            let place = format!("paths[{at}]");
            for (at, id) in path.nodes.iter().enumerate() {
                self.reference(|| format!("{place}.nodes[{at}]"), id);
            }
            for (at, Edge(from, to)) in path.edges.iter().enumerate() {
                self.reference(|| format!("{place}.edges[{at}][0]"), from);
                self.reference(|| format!("{place}.edges[{at}][1]"), to);
            }
            if path.nodes.is_empty() && path.edges.is_empty() {
                self.findings.fault(
                    &place,
                    format!("path {:?} is empty", path.id.as_str()),
                    r#"give it "edges" or "nodes""#,
                );
            }
            let route = Route::chart(Plan::new(Arc::clone(&shared), at), &self.positions);
            let cycles = route.cycles();
            for cycle in &cycles {
                let ids: Vec<_> = cycle.iter().map(|ix| route.id(*ix).as_str()).collect();
                let problem = format!("a cycle: {}", text::clip(&ids.join(" -> "), 2000));
                self.findings.also_fault(&place, problem, "remove one of these edges or options");
            }
            if cycles.is_empty() && self.findings.faults.is_empty() {
                self.undoable_picks(&place, &route);
            }
        }
    }

    /// Warns of options that may not do what they say.
    fn undoable_picks(&mut self, place: &str, route: &Route) {
        // Nested gates make this quadratic, and it is only advice.
        let mut steps_left = 2_000_000_usize;
        let mut warned = BTreeSet::new();
        for gate in route.nodes().filter(|ix| route.node(*ix).gate.is_some()) {
            let name = route.id(gate).as_str();
            let always: BTreeSet<Ix> = route
                .links_out(gate)
                .filter(|(_, link)| *link == Link::Plain)
                .map(|(to, _)| to)
                .collect();
            for option in route.node(gate).options().iter().filter(|option| !option.abandons()) {
                if route.target(option).is_some_and(|target| always.contains(&target)) {
                    let problem = format!(
                        "{:?} flies whatever gate {name:?} picks",
                        option.leads_to.as_str()
                    );
                    self.findings.warn(
                        place,
                        problem,
                        "an option is an edge already; remove the plain edge beside it",
                    );
                }
                let (doomed, steps) = route.doomed_by(gate, option);
                for &target in &doomed {
                    let others = route
                        .links_in(target)
                        .filter(|(other, link)| *link == Link::Option && *other != gate);
                    for (other, _) in others.filter(|(other, _)| !doomed.contains(other)) {
                        if warned.insert((other, target)) {
                            let (target, other) =
                                (route.id(target).as_str(), route.id(other).as_str());
                            let problem = format!(
                                "gate {other:?} has an option that leads to {target:?}, which gate {name:?} could prune"
                            );
                            self.findings.warn(
                                place,
                                problem,
                                "a node below several gates runs only if each allows it",
                            );
                        }
                    }
                }
                let Some(left) = steps_left.checked_sub(steps) else {
                    return self.findings.warn(
                        place,
                        "too many nested gates to compare them all",
                        "rehearse the path",
                    );
                };
                steps_left = left;
            }
        }
    }
}
