//! A flight's files and every past state follow from its events alone.

use serde_json::json;

use super::scenes::{answer, forked_road};
use super::{REASONS, mutating};
use crate::sandbox::Sandbox;

const FILES: [&str; 4] = ["dag.json", "state.json", "parked.md", "flight-log.md"];

fn files(sandbox: &Sandbox, folder: &str) -> [String; 4] {
    FILES.map(|file| sandbox.read(format!("{folder}/{file}")))
}

/// Another journal and workspace, which have the export of `sandbox` in `export.jsonl`.
fn with_export_of(sandbox: &Sandbox) -> Sandbox {
    let other = Sandbox::new();
    other.write("export.jsonl", sandbox.run("export").ok().stdout);
    other
}

#[test]
fn the_demos_files_come_back_byte_for_byte_anywhere() {
    let sandbox = Sandbox::new();
    sandbox.run("demo .").ok();
    sandbox.run(&format!("flight answer thin format --pick csv {REASONS}")).ok();
    sandbox.run("flight accept thin server-errors").ok();
    let landed = sandbox.run("flight resume thin --json").ok().json();
    let (stream, written) =
        (landed["stream"].as_str().unwrap(), files(&sandbox, ".ai/flight/thin"));
    sandbox.run("rebuild --check").ok();

    sandbox.sh("rm -r .ai").ok();
    let missing = sandbox.run("rebuild --check").exits(1);
    assert!(FILES.iter().all(|file| missing.stdout.contains(file)) && !sandbox.exists(".ai"));
    sandbox.run("rebuild").ok();
    assert_eq!(files(&sandbox, ".ai/flight/thin"), written);

    sandbox.sh("TZ=NPT-5:45 LC_ALL=C contrail replay flight/thin --out east").ok();
    assert_eq!(files(&sandbox, "east"), written);

    let other = with_export_of(&sandbox);
    other.run("append note/earlier made").ok();
    other.run("import export.jsonl").ok();
    other.run(&format!("replay {stream} --out copy")).ok();
    assert_eq!(files(&other, "copy"), written);
}

#[test]
fn replay_shows_any_past_moment_and_each_step() {
    let sandbox = Sandbox::parked_at_store();
    let (then, written) = (sandbox.status(), files(&sandbox, ".ai/flight/p"));
    sandbox.pick("store", "files");
    sandbox.run("flight resume p").ok();
    let head = sandbox.head();

    for point in [&then["version"], &then["updatedAt"]] {
        sandbox.run(&format!("replay flight/p --at {point} --out then")).ok();
        assert_eq!(files(&sandbox, "then"), written);
    }
    assert_eq!(sandbox.run("replay flight/p --at 2").ok().json()["nodes"]["first"], "running");
    let steps = sandbox.run("replay flight/p --steps --json").ok().json_lines();
    let answered = steps.iter().find(|step| step["type"] == "gate_answered").unwrap();
    assert_eq!(
        answered["changes"],
        json!(["store: tester picked \"files\"", "store: pruned index"])
    );
    assert_eq!((sandbox.head(), sandbox.status()["status"].clone()), (head, json!("COMPLETE")));
}

#[test]
fn an_imported_flight_is_only_read_until_it_is_adopted() {
    let sandbox = Sandbox::parked_at_store();
    let (stream, other) = (sandbox.flight_stream(), with_export_of(&sandbox));
    sandbox.sh("rm -r .ai").ok();
    other.run("import export.jsonl").ok();
    other.run("rebuild").ok();
    assert!(!sandbox.exists(".ai"));

    other.refuses("flight status p", 2).says(&stream);
    let status = other.run(&format!("flight status {stream}")).ok().says("NEEDS_INPUT (imported)");
    assert!(!status.stdout.contains("contrail flight"), "{status:?}");
    let raw = format!("append {stream} gate_answered --data '{}'", answer("store", "files"));
    other.refuses(&raw, 4).says("--adopt");
    for (verb, rest) in [
        ("resume", ""),
        ("next", ""),
        ("harvest", ""),
        ("abandon", ""),
        ("accept", "first"),
        ("fork", "--at 1 --as mine"),
        ("answer", &format!("store --pick files {REASONS}")),
    ] {
        other.refuses(&format!("flight {verb} {stream} {rest}"), 4).says("--adopt");
    }

    other.run("import export.jsonl --adopt").ok();
    assert!(sandbox.exists(".ai/flight/p/parked.md"));
    other.run(&raw).ok();
    other.run(&format!("flight resume {stream}")).ok();
    assert_eq!(other.launches(), ["scan"]);
}

#[test]
fn a_flight_follows_its_workspace_once_the_move_is_recorded() {
    let (sandbox, mut dag) = (Sandbox::with_repository(), forked_road());
    dag["nodes"][3] = mutating("scan", "echo scanned > result");
    sandbox.fly_graph(&dag, 10);
    sandbox.pick("store", "files");
    sandbox
        .sh(r#"cd .. && mv "work space" moved && cd moved
        if contrail flight resume p 2> ../refusal; then exit 1; fi
        eval "$(sed -n 's/.*`\(contrail relocate.*\)`/\1/p' ../refusal)"
        contrail flight resume p
        contrail rebuild --check
        git show flight/p:result"#)
        .ok()
        .says("scanned");
    assert!(!sandbox.workspace.exists());
}

#[test]
fn a_flight_that_stops_after_any_event_resumes_to_the_same_end() {
    let sandbox = Sandbox::parked_at_store();
    sandbox.pick("store", "files");
    let end = sandbox.run("flight resume p --json").ok().json();

    // A fork has exactly the events up to its point, as a flight does whose driver died there.
    for version in 1..=end["version"].as_u64().unwrap() {
        let (name, before) = (format!("at{version}"), sandbox.launches().len());
        let stopped =
            sandbox.run(&format!("flight fork p --at {version} --as {name} --json")).ok().json();
        let mut resumed = sandbox.run(&format!("flight resume {name} --json"));
        if resumed.code == Some(10) {
            sandbox.run(&format!("flight answer {name} store --pick files {REASONS}")).ok();
            resumed = sandbox.run(&format!("flight resume {name} --json"));
        }
        assert_eq!(resumed.ok().json()["nodes"], end["nodes"], "{name}");
        let left = ["first", "scan"].iter().filter(|leg| stopped["nodes"][leg] != "done").count();
        assert_eq!(sandbox.launches().len() - before, left, "{name}");
    }
}
