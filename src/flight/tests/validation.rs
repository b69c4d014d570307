//! Each fault that a `dag.json` can have, and the spellings that are no fault.

use serde_json::{Value, json};

use crate::base::parse;
use crate::flight::graph::{self, Dag};

fn sound() -> Value {
    json!({
        "nodes": [
            {"id": "parse", "description": "Read the logs"},
            {"id": "store", "description": "Choose", "gate": {"reversibility": "expensive", "options": [
                {"label": "sqlite", "leads_to": "index"},
                {"label": "stop", "leads_to": "ABANDON"},
            ]}},
            {"id": "index", "description": "Build the index"},
            {"id": "loose", "description": "Split on spaces"},
        ],
        "paths": [{"id": "thin", "edges": [["parse", "store"]]}],
        "pruned": [{"id": "loose", "sibling_of": "parse"}],
    })
}

/// The sound graph, with a value set at each JSON pointer.
fn edited(edits: &[(&str, Value)]) -> String {
    let mut dag = sound();
    for (pointer, value) in edits {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        match (dag.pointer_mut(parent).unwrap(), key.parse::<usize>()) {
            (Value::Array(list), Ok(at)) if at == list.len() => list.push(value.clone()),
            (parent, Ok(at)) => parent[at] = value.clone(),
            (parent, Err(_)) => parent[key] = value.clone(),
        }
    }
    serde_json::to_string_pretty(&dag).unwrap()
}

/// The faults and the warnings, one a line.
fn findings(edits: &[(&str, Value)]) -> [String; 2] {
    let (_, findings) = graph::read(&edited(edits)).unwrap();
    [findings.faults, findings.warnings]
        .map(|list| list.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
}

fn read_cleanly(text: &str) -> Dag {
    let (dag, findings) = graph::read(&parse::decode(text.as_bytes()).unwrap()).unwrap();
    assert!(findings.faults.is_empty() && findings.warnings.is_empty(), "{findings:?}");
    dag
}

#[test]
fn each_fault_is_reported_once_at_its_place() {
    let option = "/nodes/1/gate/options/1";
    for (pointer, value, expected) in [
        (
            "/paths/0/edges/0/0",
            json!("prase"),
            r#"paths[0].edges[0][0]: there is no node "prase" (did you mean "parse"?)"#,
        ),
        ("/paths/0/nodes", json!(["gone"]), r#"paths[0].nodes[0]: there is no node "gone""#),
        ("/pruned/0/sibling_of", json!("gone"), "pruned[0].sibling_of: there is no node"),
        (
            "/nodes/4",
            json!({"id": "Parse", "description": "x"}),
            r#"nodes[4].id: "Parse" repeats the id of nodes[0]"#,
        ),
        ("/paths/1", json!({"id": "thin", "nodes": ["parse"]}), r#"paths[1].id: "thin" repeats"#),
        (
            &format!("{option}/leads_to"),
            json!("gone"),
            "nodes[1].gate.options[1].leads_to: there is no node",
        ),
        (
            &format!("{option}/label"),
            json!("sqlite"),
            r#"nodes[1].gate.options[1].label: gate "store" repeats the label"#,
        ),
        (
            "/nodes/1/gate/options",
            json!([{"label": "a", "leads_to": "index"}]),
            r#"nodes[1].gate.options: gate "store" has fewer than two"#,
        ),
        (
            "/nodes/1/gate/reversibility",
            json!("dear"),
            r#"nodes[1].gate.reversibility: "dear" is not"#,
        ),
        ("/nodes/1/gate/reversibility", json!(null), "nodes[1].gate.reversibility: is missing"),
        (
            "/paths/0/edges/1",
            json!(["index", "parse"]),
            "paths[0]: a cycle: parse -> store -> index -> parse",
        ),
        ("/paths/0/edges/1", json!(["index", "index"]), "paths[0]: a cycle: index -> index"),
        (
            "/paths/0/edges/1",
            json!(["parse", "store", "index"]),
            "paths[0].edges[1]: an edge joins exactly two",
        ),
        ("/paths/0/edges", json!([]), r#"paths[0]: path "thin" is empty"#),
        ("/paths", json!([]), "paths: the graph has no path"),
        ("/nodes/0/description", json!(" "), "nodes[0].description: is missing or blank"),
        ("/nodes/0/run", json!(""), "nodes[0].run: the command is blank"),
        ("/nodes/0/mutating", json!("yes"), "nodes[0].mutating: expected true or false"),
        ("/nodes/0/timeout_secs", json!(0), "nodes[0].timeout_secs: is zero"),
    ] {
        let [faults, _] = findings(&[(pointer, value)]);
        assert!(
            faults.starts_with(expected) && faults.lines().count() == 1,
            "{expected}\n{faults}"
        );
    }
}

#[test]
fn all_faults_are_reported_at_once() {
    let [faults, _] = findings(&[
        ("/nodes/0/check", json!(7)),
        ("/nodes/1/gate/options/1/leads_to", json!("gone")),
        ("/paths/0/edges/1", json!(["store", "parse"])),
    ]);
    let places: Vec<_> = faults.lines().map(|line| line.split_once(':').unwrap().0).collect();
    assert_eq!(places, ["nodes[0].check", "nodes[1].gate.options[1].leads_to", "paths[0]"]);
}

#[test]
fn an_id_may_be_in_any_script_but_never_a_path_or_an_option() {
    let faults = |id: &str| {
        let [faults, _] = findings(&[("/nodes/4", json!({"id": id, "description": "x"}))]);
        faults
    };
    for id in ["解析", "étape 2", "a.b-c"] {
        assert_eq!(faults(id), "");
    }
    for id in ["", "..", "a/b", "a\\b", "--force", "a\nb", "ABANDON", &"x".repeat(201)] {
        assert!(faults(id).starts_with("nodes[4].id: "), "{id}");
    }
}

#[test]
fn a_file_that_is_no_graph_says_what_it_is() {
    for (text, expected) in [
        ("# The plan\n\nFirst, parse.", "this is prose, not a graph"),
        ("```json\n{}\n```", "line 2 is inside a Markdown fence"),
        ("Here it is:\r\n\r\n~~~\r\n{}\r\n~~~", "line 4 is inside a Markdown fence"),
        ("// The plan\n{}", "opens with a comment"),
        ("/* The plan */ {}", "opens with a comment"),
        ("# The plan\n{}", "opens with a comment"),
        ("\n", "this is empty, not a graph"),
        ("{\"nodes\": [\n,]}", "line 2"),
    ] {
        let error = graph::read(text).unwrap_err();
        assert!(error.to_string().contains(expected) && !error.hints().is_empty(), "{error}");
    }
}

#[test]
fn what_is_probably_not_meant_is_a_warning() {
    let rival = json!({"id": "rival", "description": "x", "gate": {"reversibility": "cheap", "options": [
        {"label": "a", "leads_to": "index"},
        {"label": "b", "leads_to": "loose"},
    ]}});
    for (edits, expected) in [
        (
            vec![("/nodes/0/hypotesis", json!("x"))],
            r#"nodes[0]: unknown key "hypotesis" (did you mean "hypothesis"?)"#,
        ),
        (
            vec![("/paths/0/edges/1", json!(["store", "index"]))],
            r#""index" flies whatever gate "store" picks"#,
        ),
        (vec![("/nodes/1/mutating", json!(true))], "a gate's changes never land"),
        (
            vec![("/nodes/4", rival), ("/paths/0/nodes", json!(["rival"]))],
            r#"gate "store" has an option that leads to "index", which gate "rival" could prune"#,
        ),
    ] {
        let [faults, warnings] = findings(&edits);
        assert!(
            faults.is_empty() && warnings.contains(expected),
            "{expected}\n{faults}\n{warnings}"
        );
    }
}

#[test]
fn a_graph_as_people_save_it_is_the_same_graph() {
    let saved = edited(&[
        ("/$schema", json!("dag.schema.json")),
        ("/setup", json!(null)),
        ("/nodes/0/gate", json!(null)),
        ("/nodes/1/gate/reversibility", json!("Expensive")),
        ("/nodes/1/gate/options/1", json!({"Label": "stop", "leadsTo": "abandon"})),
        ("/paths/0/nodes", json!(null)),
        ("/paths/0/edges/0", json!({"from": " parse", "to": "store"})),
    ]);
    let saved = format!("\u{feff}\n{saved}\n\n").replace('\n', "\r\n");
    assert_eq!(read_cleanly(&saved), read_cleanly(&edited(&[])));
}
