//! The published schemas and golden journals. A file that is added to either folder is tested too.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use walkdir::WalkDir;

use super::{database_path, open_database};
use crate::sandbox::Sandbox;
use crate::schemas::{self, NEWEST_FORMAT, published};

/// Every file below a folder, by its relative path.
pub fn files(folder: &Path) -> BTreeMap<PathBuf, String> {
    let entries = WalkDir::new(folder).into_iter().flatten();
    let read = |file: &Path| {
        (file.strip_prefix(folder).unwrap().into(), fs::read_to_string(file).unwrap())
    };
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| read(entry.path())).collect()
}

pub fn exports() -> Vec<PathBuf> {
    let entries = WalkDir::new(published("golden")).max_depth(2).sort_by_file_name();
    let paths = entries.into_iter().map(|entry| entry.unwrap().into_path());
    let exports: Vec<_> = paths.filter(|path| path.extension() == Some("jsonl".as_ref())).collect();
    assert!(!exports.is_empty());
    exports
}

fn events(export: &Path) -> Vec<Value> {
    let text = fs::read_to_string(export).unwrap();
    let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines.filter(|line| line.get("seq").is_some()).collect()
}

/// The kind and the name of an event's stream.
fn stream(event: &Value) -> (&str, &str) {
    event["stream"].as_str().unwrap().split_once('/').unwrap()
}

fn is_blessing() -> bool {
    std::env::var_os("CONTRAIL_BLESS").is_some_and(|bless| bless == "1")
}

impl Sandbox {
    /// Under `CONTRAIL_BLESS=1`, keeps this journal as a golden one of the newest format, if that is missing.
    pub fn offer_as_golden(&self, name: &str) {
        let export = published(&format!("golden/v{NEWEST_FORMAT}/{name}.jsonl"));
        if is_blessing() && !export.exists() {
            fs::create_dir_all(export.parent().unwrap()).unwrap();
            fs::write(export, self.run("export").ok().stdout).unwrap();
        }
    }
}

/// Makes format 1's database the sandbox's journal.
pub fn restore_golden_database(sandbox: &Sandbox) {
    fs::create_dir_all(sandbox.journal_home()).unwrap();
    fs::copy(published("golden/v1/journal.redb"), database_path(sandbox)).unwrap();
}

/// Asserts that the sandbox's journal renders the files that are kept beside `export`.
fn assert_renders(sandbox: &Sandbox, export: &Path) {
    let (events, golden, out) =
        (events(export), export.with_extension(""), tempfile::tempdir().unwrap());
    let streams: BTreeSet<_> = events.iter().map(stream).collect();
    for (kind, name) in
        streams.into_iter().filter(|(kind, _)| !["local", "note", "redaction"].contains(kind))
    {
        // Only a stream that is new may be blessed: what a release has rendered stays.
        let blesses = is_blessing() && !golden.join(name).exists();
        for folder in [out.path()].into_iter().chain(blesses.then_some(golden.as_path())) {
            let mut replay = sandbox.command("replay");
            replay.arg(format!("{kind}/{name}")).arg("--out").arg(folder.join(name));
            sandbox.finish(replay.env("TZ", "Pacific/Chatham")).ok();
        }
    }
    let (rendered, expected) = (files(out.path()), files(&golden));
    assert_eq!(Vec::from_iter(rendered.keys()), Vec::from_iter(expected.keys()), "{golden:?}");
    for (file, content) in expected {
        assert_eq!(rendered[&file], content, "{:?}", golden.join(&file));
    }
}

#[test]
fn each_golden_export_renders_the_same_bytes() {
    for export in exports() {
        let sandbox = Sandbox::new();
        sandbox.run_with_input("import -", fs::read(&export).unwrap()).ok();
        sandbox.run("verify").ok();
        assert_renders(&sandbox, &export);
    }
}

/// The database is that of a journal which has imported each export of its format.
#[test]
fn the_golden_database_holds_the_same_events_and_takes_more() {
    let (sandbox, golden) = (Sandbox::new(), published("golden/v1/journal.redb"));
    let exports = Vec::from_iter(exports().into_iter().filter(|it| it.parent() == golden.parent()));
    if is_blessing() && !golden.exists() {
        exports
            .iter()
            .for_each(|it| drop(sandbox.run_with_input("import -", fs::read(it).unwrap()).ok()));
        open_database(&sandbox).compact(redb::CompactionMode::Maximum).unwrap();
        fs::copy(database_path(&sandbox), &golden).unwrap();
    }
    restore_golden_database(&sandbox);
    let stored: BTreeSet<String> =
        sandbox.events("").iter().map(|it| it["hash"].to_string()).collect();
    for export in &exports {
        let mut events = events(export).into_iter().filter(|event| stream(event).0 != "local");
        assert!(events.all(|event| stored.contains(&event["hash"].to_string())), "{export:?}");
        assert_renders(&sandbox, export);
    }
    sandbox.sh("contrail append note/later t; contrail verify").ok();
}

#[test]
fn the_golden_journals_hold_every_type_of_event() {
    let events: Vec<Value> = exports().iter().flat_map(|export| events(export)).collect();
    let held: BTreeSet<_> =
        events.iter().map(|event| (stream(event).0, event["type"].as_str().unwrap())).collect();
    for file in files(&schemas::folder(NEWEST_FORMAT)).into_keys() {
        let Some(kind) = file.to_str().unwrap().strip_suffix("-events.schema.json") else {
            continue;
        };
        for variant in
            schemas::schema(NEWEST_FORMAT, &format!("{kind}-events"))["oneOf"].as_array().unwrap()
        {
            let name = variant["properties"]["type"]["const"].as_str().unwrap();
            assert!(held.contains(&(kind, name)), "no golden journal has the {kind} event {name}");
        }
    }
}

#[test]
fn the_schemas_take_every_golden_event_and_refuse_altered_ones() {
    for event in exports().iter().flat_map(|export| events(export)) {
        schemas::assert_fits_its_format(&event);
        let format = event["format"].as_u64().unwrap();
        assert!(format == 1 || !schemas::fits(&event, format - 1), "an older format has {event}");
        let unknown = (stream(&event).0 != "note").then(|| ("type", json!("unheard_of")));
        for (key, value) in
            [("hash", json!("not hex")), ("data", json!([]))].into_iter().chain(unknown)
        {
            let mut altered = event.clone();
            altered[key] = value;
            assert!(!schemas::fits(&altered, format), "{altered}");
        }
    }
}

/// One digest of a format's schemas, its golden journals and any `more` files.
fn digest_of_format(format: u64, more: &[&str]) -> String {
    let schemas = WalkDir::new(schemas::folder(format)).max_depth(1).sort_by_file_name();
    let golden = WalkDir::new(published(&format!("golden/v{format}"))).sort_by_file_name();
    let more = more.iter().flat_map(|name| WalkDir::new(published(name)));
    let entries = schemas.into_iter().chain(golden).chain(more);
    let mut hasher = blake3::Hasher::new();
    for file in entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file()) {
        hasher.update(file.strip_prefix(published("")).unwrap().to_str().unwrap().as_bytes());
        hasher.update(blake3::hash(&fs::read(file).unwrap()).as_bytes());
    }
    hasher.finalize().to_string()
}

#[test]
fn the_files_of_each_released_format_are_as_they_were() {
    assert_eq!(
        [digest_of_format(1, &["vectors.json"]), digest_of_format(2, &[])],
        [
            "f22fbb5d41d04462b9fec22a6bc8fe218631af4027ebe1330cc76f2fbea74ca8",
            "3d647441bf1d2a0b1a95f837efc84ad1658c6c369a1cbfd78c1ec1e20a04d363",
        ],
        "a released format is frozen, so a change needs a new one"
    );
}

#[test]
fn the_graph_schema_agrees_with_validate() {
    let (schema, sandbox) = (schemas::validator(NEWEST_FORMAT, "dag"), Sandbox::new());
    let verdicts = |dag: &Value| {
        let run = sandbox.run_with_input("flight validate -", dag.to_string());
        (schema.is_valid(dag), run.code == Some(0))
    };
    let demo = serde_json::from_str(include_str!("../../../docs/examples/demo/dag.json")).unwrap();
    let free = json!({
        "$schema": "dag.schema.json",
        "setup": null,
        "nodes": [
            {"id": "a", "description": "A leg", "run": null, "gate": null, "timeout_secs": null},
            {"id": "b", "description": "Another"},
            {"id": "g", "description": "A gate", "gate": {"reversibility": "Expensive", "artifact": null, "options": [
                {"label": "on", "summary": null, "leads_to": "b"},
                {"label": "off", "leads_to": "ABANDON"},
            ]}},
        ],
        "paths": [
            {"id": "one", "nodes": null, "edges": [{"from": "a", "to": "g"}, ["a", "b"]]},
            {"id": "two", "nodes": ["a"], "edges": null},
        ],
        "pruned": null,
    });
    assert_eq!([verdicts(&demo), verdicts(&free)], [(true, true); 2]);

    for (pointer, value) in [
        ("/nodes/0/description", json!(null)),
        ("/nodes/0/timeout_secs", json!("soon")),
        ("/nodes/2/gate/reversibility", json!("dear")),
        ("/nodes/2/gate/options", json!([{"label": "on", "leads_to": "b"}])),
        ("/paths/0/edges/0", json!({"from": "a"})),
        ("/paths/0/edges/1", json!(["a", "b", "g"])),
        ("/paths", json!([])),
    ] {
        let mut bad = free.clone();
        *bad.pointer_mut(pointer).unwrap() = value;
        assert_eq!(verdicts(&bad), (false, false), "{pointer}");
    }
}
