//! Reads a `dag.json` as people write it. What is missing comes out blank, for `check` to report.

use super::{
    Artifact, Choice, Dag, Defaults, Edge, Gate, Id, Node, Path, Reversibility, Sibling, Task,
    check,
};
use crate::base::limits;
use crate::base::parse::{self, Fields, Findings, Spot};
use crate::base::ticks::TaskKey;
use crate::{Error, Result};

/// The graph in `text`, and everything that is wrong with it.
pub fn read(text: &str) -> Result<(Dag, Findings)> {
    if !text.trim_start().starts_with(['{', '[']) {
        return Err(not_json(text));
    }
    let (dag, mut findings) = parse::read_json(text, dag)?;
    let dag = dag?;
    check(&dag, &mut findings);
    Ok((dag, findings))
}

/// Says what a file is that does not open as JSON does. It may still have a graph inside.
fn not_json(text: &str) -> Error {
    let lines = || (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
    if let Some((start, _)) = lines().find(|(_, line)| line.starts_with('{')) {
        let before = || lines().take_while(|(number, _)| *number < start).map(|(_, line)| line);
        if before().last().is_some_and(|line| line.starts_with("```") || line.starts_with("~~~")) {
            return Error::input(format!("the JSON at line {start} is inside a Markdown fence"))
                .hint("keep only what is between the fence's two lines");
        }
        if before().all(|line| line.starts_with('#')) {
            return leading_comment();
        }
    }
    let found = match text.trim_start() {
        "" => "empty",
        text if text.starts_with("//") || text.starts_with("/*") => return leading_comment(),
        _ => "prose",
    };
    Error::input(format!("this is {found}, not a graph")).hint(
        r#"a graph is a JSON object with "nodes" and "paths"; `contrail demo` writes one to start from"#,
    )
}

fn leading_comment() -> Error {
    Error::input("this opens with a comment, which JSON does not allow")
        .hint("remove all that comes before the first `{`")
}

fn dag(top: Spot<'_>) -> Result<Dag> {
    let fields = top.fields(&[
        "$schema",
        "plan",
        "context",
        "setup",
        "check",
        "workdir",
        "protect",
        "tests",
        "cache",
        "setup_inputs",
        "defaults",
        "nodes",
        "paths",
        "pruned",
    ]);
    let nodes = fields.need("nodes").map(|nodes| nodes.list());
    if nodes.as_ref().is_some_and(|nodes| nodes.len() > limits::GRAPH_NODES) {
        let problem = format!("the graph has more than the limit of {} nodes", limits::GRAPH_NODES);
        return Err(Error::input(problem).hint("split it into several flights"));
    }
    let mut dag = Dag {
        plan: fields.text("plan"),
        context: fields.text("context"),
        setup: command(&fields, "setup"),
        check: command(&fields, "check"),
        workdir: fields.text("workdir"),
        cache: texts(&fields, "cache"),
        setup_inputs: texts(&fields, "setup_inputs"),
        protect: texts(&fields, "protect"),
        tests: texts(&fields, "tests"),
        defaults: fields.get("defaults").map(defaults).unwrap_or_default(),
        nodes: nodes.into_iter().flatten().map(node).collect(),
        paths: fields.list("paths").map(path).collect(),
        pruned: fields.list("pruned").map(sibling).collect(),
    };
    if !dag.nodes.iter().any(|node| is_abandon(&node.id)) {
        let options =
            dag.nodes.iter_mut().flat_map(|node| &mut node.gate).flat_map(|gate| &mut gate.options);
        options
            .filter(|option| is_abandon(&option.leads_to))
            .for_each(|option| option.leads_to = Id::ABANDON.into());
    }
    Ok(dag)
}

fn defaults(spot: Spot<'_>) -> Defaults {
    let fields = spot.fields(&["timeout_secs", "max_changed_lines", "repair"]);
    Defaults {
        timeout_secs: fields.count("timeout_secs"),
        max_changed_lines: fields.count("max_changed_lines"),
        repair: repair(&fields),
    }
}

fn repair(fields: &Fields<'_>) -> Option<u32> {
    fields.count("repair").map(|count| count.try_into().unwrap_or(u32::MAX))
}

fn is_abandon(id: &Id) -> bool {
    id.as_str().eq_ignore_ascii_case(Id::ABANDON)
}

fn node(spot: Spot<'_>) -> Node {
    let fields = spot.fields(&[
        "id",
        "description",
        "source",
        "tasks",
        "also_ticks",
        "closes",
        "hypothesis",
        "mvt",
        "done_condition",
        "mutating",
        "run",
        "check",
        "timeout_secs",
        "max_changed_lines",
        "repair",
        "may_change",
        "review",
        "sandbox",
        "worker",
        "queue",
        "gate",
    ]);
    Node {
        id: id(fields.get("id")),
        description: fields.text("description").unwrap_or_default(),
        source: texts(&fields, "source"),
        tasks: fields.list("tasks").map(task).collect(),
        also_ticks: fields.list("also_ticks").map(task_key).collect(),
        closes: fields.count("closes"),
        hypothesis: fields.text("hypothesis"),
        mvt: fields.text("mvt"),
        done_condition: fields.text("done_condition"),
        mutating: fields.flag("mutating"),
        run: command(&fields, "run"),
        check: command(&fields, "check"),
        timeout_secs: fields.count("timeout_secs"),
        max_changed_lines: fields.count("max_changed_lines"),
        repair: repair(&fields),
        may_change: texts(&fields, "may_change"),
        review: fields.flag("review"),
        sandbox: fields.flag("sandbox"),
        worker: fields.text("worker").map(|name| name.trim().into()),
        queue: fields.text("queue").map(|queue| queue.trim().into()),
        gate: fields.get("gate").map(gate).map(Box::new),
    }
}

fn task(spot: Spot<'_>) -> Task {
    let fields = spot.fields(&["key", "text"]);
    Task {
        key: fields.need("key").map(task_key).unwrap_or_default(),
        text: fields.text("text").unwrap_or_default(),
    }
}

fn task_key(spot: Spot<'_>) -> TaskKey {
    let fields = spot.fields(&["title", "under", "repeats"]);
    let [title, under] = ["title", "under"].map(|key| fields.text(key).unwrap_or_default());
    TaskKey { title, under, repeats: fields.flag("repeats").unwrap_or(false) }
}

fn gate(spot: Spot<'_>) -> Gate {
    let fields = spot.fields(&[
        "reversibility",
        "what_youll_know",
        "decision_criteria",
        "inviolate_touched",
        "artifact",
        "options",
    ]);
    Gate {
        reversibility: fields
            .need("reversibility")
            .and_then(reversibility)
            .unwrap_or(Reversibility::Expensive),
        what_youll_know: fields.text("what_youll_know"),
        decision_criteria: fields.text("decision_criteria"),
        inviolate_touched: fields.text("inviolate_touched"),
        artifact: fields.get("artifact").map(artifact),
        options: fields.list("options").map(choice).collect(),
    }
}

fn reversibility(spot: Spot<'_>) -> Option<Reversibility> {
    match spot.text()?.trim().to_lowercase().as_str() {
        "cheap" => Some(Reversibility::Cheap),
        "expensive" => Some(Reversibility::Expensive),
        other => {
            spot.fault(
                format!("{other:?} is not a reversibility"),
                r#"write "cheap" or "expensive""#,
            );
            None
        }
    }
}

fn artifact(spot: Spot<'_>) -> Artifact {
    let fields = spot.fields(&["kind", "brief", "run"]);
    Artifact {
        kind: fields.text("kind"),
        brief: fields.text("brief"),
        run: command(&fields, "run"),
    }
}

fn choice(spot: Spot<'_>) -> Choice {
    let fields = spot.fields(&["label", "summary", "leads_to"]);
    Choice {
        label: fields.text("label").unwrap_or_default().trim().to_owned(),
        summary: fields.text("summary"),
        leads_to: id(fields.get("leads_to")),
    }
}

fn path(spot: Spot<'_>) -> Path {
    let fields =
        spot.fields(&["id", "archetype", "thesis", "leans_on", "trades_away", "nodes", "edges"]);
    Path {
        id: id(fields.get("id")),
        archetype: fields.text("archetype"),
        thesis: fields.text("thesis"),
        leans_on: fields.text("leans_on"),
        trades_away: fields.text("trades_away"),
        nodes: fields.list("nodes").map(Some).map(id).collect(),
        edges: fields.list("edges").map(edge).collect(),
    }
}

fn edge(spot: Spot<'_>) -> Edge {
    if spot.is_object() {
        let fields = spot.fields(&["from", "to"]);
        return Edge(id(fields.need("from")), id(fields.need("to")));
    }
    let mut ends = spot.list();
    if ends.len() != 2 {
        spot.fault(
            "an edge joins exactly two nodes",
            r#"write ["a", "b"] or {"from": "a", "to": "b"}"#,
        );
    }
    Edge(id(ends.next()), id(ends.next()))
}

fn sibling(spot: Spot<'_>) -> Sibling {
    let fields = spot.fields(&["id", "sibling_of", "reason"]);
    let sibling_of = fields.text("sibling_of").map(|id| id.trim().into());
    Sibling { id: id(fields.get("id")), sibling_of, reason: fields.text("reason") }
}

fn id(spot: Option<Spot<'_>>) -> Id {
    spot.and_then(|spot| spot.text()).unwrap_or_default().trim().into()
}

/// A blank one is kept, so that `check` names the right place.
fn texts(fields: &Fields<'_>, key: &str) -> Vec<String> {
    fields.list(key).map(|spot| spot.text().unwrap_or_default().trim().to_owned()).collect()
}

/// A blank command is kept, for `check` to refuse: dropping it would hand the node to an agent.
fn command(fields: &Fields<'_>, key: &str) -> Option<String> {
    fields.get(key)?.text()
}
