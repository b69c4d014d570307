//! An outside conductor runs the legs, with `arm`, `next` and `report`.

use serde_json::{Value, json};

use super::scenes::forked_road;
use super::{graph, leg, with};
use crate::sandbox::Sandbox;

fn armed(sandbox: Sandbox, dag: &Value) -> Sandbox {
    sandbox.write("dag.json", dag.to_string());
    sandbox.run("flight arm dag.json --path p").ok().says("contrail flight next p");
    sandbox
}

fn claim(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.run("flight next p").ok().json()["packets"].as_array().unwrap().clone()
}

#[test]
fn each_node_is_handed_out_once_and_an_expensive_gate_never() {
    let sandbox = armed(Sandbox::new(), &forked_road());
    assert_eq!(claim(&sandbox)[0]["node"]["id"], "first");
    assert!(claim(&sandbox).is_empty());
    sandbox.refuses("flight resume p", 3).says(r#"has claimed "first""#);
    sandbox.run(r#"flight report p first --data '{"what_proved": "It reads"}'"#).ok();

    let next = sandbox.run("flight next p").ok().json();
    assert_eq!(next, json!({"status": "NEEDS_INPUT", "packets": []}));
    sandbox.pick("store", "files");
    assert_eq!(claim(&sandbox)[0]["predecessors"][0]["decision"], "files");
    sandbox.run("flight report p scan").ok().says("COMPLETE");
    assert!(sandbox.launches().is_empty());
}

#[test]
fn a_conductors_work_is_checked_and_landed() {
    let write = json!({"id": "write", "description": "Write it", "check": "grep good text"});
    let sandbox = armed(Sandbox::with_repository(), &graph(&[write], &[]));
    for (attempt, text, status) in [(1, "bad", "BLOCKED"), (2, "good", "COMPLETE")] {
        if attempt > 1 {
            sandbox.run("flight retry p write").ok();
        }
        sandbox.write(format!("{}/text", claim(&sandbox)[0]["workdir"].as_str().unwrap()), text);
        sandbox.run(&format!("flight report p write --attempt {attempt}")).ok().says(status);
    }
    assert_eq!(sandbox.sh("git show flight/p:text").ok().stdout, "good");
}

#[test]
fn a_late_report_is_not_credited_to_the_next_attempt() {
    let sandbox = armed(Sandbox::new(), &forked_road());
    claim(&sandbox);
    sandbox.run("flight retry p first").ok();
    assert_eq!(claim(&sandbox)[0]["attempt"], 2);
    for flags in
        ["--attempt 1", r#"--data '{"attempt": 1}'"#, r#"--attempt 2 --data '{"attempt": 1}'"#]
    {
        sandbox.refuses(&format!("flight report p first {flags}"), 4).says("about attempt 1");
    }
    sandbox.refuses("flight report p first", 4).says("--attempt");
    sandbox.run("flight report p first --attempt 2").ok().says("first: done");
}

#[test]
fn a_bad_report_leaves_the_claim_standing() {
    let sandbox = armed(Sandbox::new(), &forked_road());
    sandbox.refuses("flight report p first", 4).says("is pending");
    claim(&sandbox);
    for (report, cause) in [
        ("All done!", "line 1"),
        (r#"{"done_condition_met": "maybe"}"#, "done_condition_met: expected true or false"),
        (r#"{"tokens": -1}"#, "tokens: "),
    ] {
        sandbox.refuses(&format!("flight report p first --data '{report}'"), 2).says(cause);
    }
    sandbox.run("flight report p first --failed 'The disk is full'").ok().says("BLOCKED");
    sandbox.run("flight why p").ok().says("The disk is full");
}

#[test]
fn a_pause_holds_however_often_a_conductor_asks() {
    let sandbox = armed(Sandbox::new(), &forked_road());
    sandbox.run("flight pause p").ok().says("contrail flight next p --resume");
    assert_eq!(
        sandbox.run("flight next p").ok().json(),
        json!({"status": "PAUSED", "packets": []})
    );
    let resumed = sandbox.run("flight next p --resume").ok().json();
    assert_eq!(resumed["packets"][0]["node"]["id"], "first");
}

#[test]
fn a_piped_report_is_read() {
    let sandbox = armed(Sandbox::new(), &forked_road());
    claim(&sandbox);
    let report = r#"{"done_condition_met": false}"#;
    sandbox.run_with_input("flight report p first", report).ok().says("BLOCKED");
}

#[test]
fn a_conductor_decides_a_cheap_gate_only_with_its_reasons() {
    let mut dag = forked_road();
    dag["nodes"][1]["gate"]["reversibility"] = json!("cheap");
    dag["paths"] = json!([{"id": "p", "nodes": ["store"]}]);
    let bare = json!({"pick": "files"});
    let reasoned = with(bare.clone(), json!({"predicted": "a", "observed": "b", "gap": "c"}));
    for (report, status) in [(bare, "parked"), (reasoned, "done")] {
        let sandbox = armed(Sandbox::new(), &dag);
        assert_eq!(claim(&sandbox)[0]["task"], "gate");
        sandbox.run_with_input("flight report p store --file -", report.to_string()).ok();
        assert_eq!(sandbox.status()["nodes"]["store"], status);
    }
}

#[test]
fn conductors_that_ask_at_once_never_share_a_node() {
    let legs = ["a", "b", "c"].map(|id| leg(id, "true"));
    let sandbox = armed(Sandbox::new(), &graph(&legs, &[]));
    let asked =
        sandbox.sh("for n in 1 2 3 4; do contrail flight next p > $n.out & done; wait; cat *.out");
    let claims = asked.ok().json_lines();
    assert_eq!(claims.len(), 4);
    assert_eq!(claims.iter().map(|it| it["packets"].as_array().unwrap().len()).sum::<usize>(), 3);
}

#[test]
fn the_command_that_raises_a_conducted_flights_budget_works() {
    let sandbox = Sandbox::new();
    let thought = |id| json!({"id": id, "description": "Think", "mutating": false});
    sandbox.plan(&[thought("a"), thought("b")], &[("a", "b")]);
    sandbox.run("flight arm dag.json --path p --budget-tokens 100").ok();
    claim(&sandbox);
    sandbox.run(r#"flight report p a --data '{"tokens": 100}'"#).ok();
    assert!(claim(&sandbox).is_empty());
    let why = sandbox.run("flight why p --json").json();
    sandbox.sh(why["holds"][0]["commands"][0].as_str().unwrap()).ok();
    assert_eq!(claim(&sandbox)[0]["node"]["id"], "b");
}
