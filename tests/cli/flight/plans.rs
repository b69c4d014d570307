//! From a plan or a goal to a graph.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

pub const PLAN: &str = "# Greet people\n\n## 1. Say hello to everyone who arrives, in whichever language they happen to speak\n\n- [x] 1.1 Make the file\n- [ ] 1.2 Say hello\n\n## 2. Part\n\n- [ ] 2.1 Say goodbye\n";
/// A worker that does any leg, and whose report would mention a person and close an issue.
pub const WORKER: &str = r#"cat > /dev/null
echo "$CONTRAIL_NODE" >> greetings
echo '{"done_condition_met": true, "what_proved": "Fixes #12, as @ann asked", "cost_usd": 0.25, "cold_questions": ["Ask @org/team?"]}' > "$CONTRAIL_REPORT""#;

impl Sandbox {
    /// A repository in which [`PLAN`] has been flown, as the flight `main`.
    pub fn after_a_night() -> Self {
        let sandbox = Self::with_repository();
        sandbox.write("changes/greet/tasks.md", PLAN);
        sandbox.write("changes/greet/design.md", "Be brief");
        sandbox.write("../worker", WORKER);
        sandbox
            .sh(r#"git add . && git commit -qm Plan
            contrail flight import changes/greet/tasks.md --check 'ls changes' -o ../night.json
            contrail flight run ../night.json --path main --worker 'sh "$SANDBOX/worker"'"#)
            .ok();
        sandbox
    }
}

#[test]
fn an_imported_plan_flies_and_the_report_card_names_its_tasks() {
    let sandbox = Sandbox::after_a_night();
    let graph = sandbox.read("../night.json");
    assert!(
        graph.contains("in changes/greet/tasks.md.")
            && graph.contains("read changes/greet/design.md")
    );
    assert_eq!(sandbox.run("flight validate ../night.json").ok().stderr, "");
    let again =
        sandbox.sh("cd changes && contrail flight import greet/tasks.md --check 'ls changes'");
    assert_eq!(again.ok().stdout, graph);
    sandbox.run("flight report-card main").ok().says("Done in the plan\n1.2, 2.1\n");
    assert_eq!(
        sandbox.run("flight report-card main --json").json()["doneInPlan"],
        json!(["1.2", "2.1"])
    );
    sandbox
        .sh("git log --format=%B flight/main")
        .says("1. Say hello to everyone who arrives, in whichever language they happen…\n\nProved: Fixes `#12,` as");
}

#[test]
fn import_takes_the_graphs_globs_and_refuses_a_bad_one() {
    let sandbox = Sandbox::with_repository();
    sandbox.write("tasks.md", PLAN);
    let flags =
        "--setup make --protect test/ --protect '*.spec' --cache out/ --setup-input Makefile";
    let dag = sandbox.run(&format!("flight import tasks.md {flags}")).ok().json();
    assert_eq!(
        json!([dag["protect"], dag["cache"], dag["setup_inputs"]]),
        json!([["test/", "*.spec"], ["out/"], ["Makefile"]])
    );
    sandbox.refuses("flight import tasks.md --protect 'test['", 2).says("is not a glob");
}

#[test]
fn import_writes_over_nothing_unasked_and_says_what_it_guessed() {
    let sandbox = Sandbox::with_repository();
    let tags = r#"{"master": {"tasks": [{"id": 1, "status": "done"}]}, "web": {"tasks": [{"id": 1, "title": "Page", "status": "pending"}]}}"#;
    sandbox.write(".taskmaster/tasks/tasks.json", format!("\u{feff}{tags}"));
    let import = "flight import .taskmaster/tasks/tasks.json";
    sandbox
        .refuses(&format!("{import} -o dag.json"), 4)
        .says("nothing in this plan is open")
        .says("--tag");
    assert!(!sandbox.exists("dag.json"));

    sandbox.write(".taskmaster/state.json", r#"{"currentTag": "web"}"#);
    sandbox.write("dag.json", "mine");
    sandbox.refuses(&format!("{import} -o dag.json"), 2).says("--force");
    assert_eq!(sandbox.read("dag.json"), "mine");
    sandbox
        .refuses(&format!("{import} -o .taskmaster/tasks/tasks.json --force"), 2)
        .says("the plan");
    let forced = sandbox.run(&format!("{import} -o dag.json --force")).ok();
    forced.says("took the tag \"web\"").says("nothing will check the legs' work");
    assert!(sandbox.read("dag.json").contains("Page"));
    sandbox.refuses(&format!("{import} --check ' '"), 2).says("blank");
    sandbox.write("Cargo.toml", "");
    sandbox.refuses("flight import Cargo.toml", 2).says("userStories");
    assert_eq!(
        sandbox.run_with_input("flight import -", "* [ ] Dig").ok().json()["nodes"][0]["source"],
        json!(["Dig"])
    );
}

/// A worker that gives each of `answers` in turn, keeps what it was told, and spoils a file.
fn drafter(sandbox: &Sandbox, answers: &[Value]) -> &'static str {
    for (answer, round) in answers.iter().zip(1..) {
        sandbox.write(
            format!("../answer-{round}"),
            json!({"graph": answer.to_string(), "cost_usd": 0.5}).to_string(),
        );
    }
    let script = r#"echo >> "$SANDBOX/rounds"; round=$(( $(wc -l < "$SANDBOX/rounds") ))
        cat > "$SANDBOX/packet-$round"; test -f .gitignore || exit 9; echo spoiled >> .gitignore
        cp "$SANDBOX/answer-$round" "$CONTRAIL_REPORT""#;
    sandbox.write("../worker", script);
    sandbox.let_workers_take_notes();
    r#"flight draft 'Make it fast' --worker 'sh "$SANDBOX/worker"'"#
}

#[test]
fn a_draft_is_sent_back_until_it_is_sound_and_shows_every_command() {
    let sandbox = Sandbox::with_repository();
    let node = |id: &str| json!({"id": id, "description": "Try", "hypothesis": "It helps", "check": format!("./time {id}\nrm -f out")});
    let path = |id: &str, node: &str| json!({"id": id, "thesis": format!("Use a {node}"), "nodes": [node]});
    let graph = |paths: &[Value]| json!({"setup": "make deps", "nodes": [node("cache"), node("index")], "paths": paths});
    let answers = [
        graph(&[path("a", "cash")]),
        graph(&[path("a", "cache"), path("b", "cache")]),
        graph(&[path("a", "cache"), path("b", "index")]),
    ];
    let draft = drafter(&sandbox, &answers);
    let run = sandbox.run(draft).ok().says("Use a index").says("setup: make deps").says("$1.50");
    run.says("index, check: ./time index\n      rm -f out");
    assert!(sandbox.read("../packet-1").contains("Make it fast"));
    assert!(sandbox.read("../packet-2").contains("there is no node"));
    assert!(sandbox.read("../packet-3").contains("the same nodes as an earlier one"));
    assert_eq!(serde_json::from_str::<Value>(&sandbox.read("dag.json")).unwrap(), answers[2]);
    assert_eq!(sandbox.sh("git status --short; ls \"$TMPDIR\"").ok().stdout, "");
    assert!(sandbox.events("").is_empty());
    sandbox.refuses(draft, 2).says("is taken");
    assert!(!sandbox.exists("../packet-4"));
}

#[test]
fn a_draft_that_fails_says_why_and_keeps_the_last_answer() {
    let sandbox = Sandbox::with_repository();
    let draft = drafter(&sandbox, &[json!("prose"), json!({}), json!({"nodes": [], "paths": []})]);
    sandbox.refuses(draft, 1).says("after 3 rounds").says("the graph has no path");
    sandbox.sh(r#"grep -q paths "$TMPDIR"/contrail-draft-*/answer.json"#).ok();
    sandbox.refuses("flight draft Go --worker 'exit 3'", 1).says("exited 3");
    sandbox.refuses("flight draft Go --worker 'sleep 60' --timeout-secs 1", 1).says("timed out");
    sandbox.refuses("flight draft Go", 2).says("--worker");
    assert!(!sandbox.exists("dag.json"));
}
