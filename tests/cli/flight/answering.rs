//! Only a person's whole answer decides an expensive gate, whichever entry point it comes through.

use serde_json::{Value, json};

use super::scenes::{RUN, answer, forked_road};
use super::{REASONS, gate, graph, held, leg};
use crate::sandbox::Sandbox;

/// Gates `g1` to `g3`, side by side. Each leads to `gN-left`, to `gN-right` or to the end.
fn three_parked_gates() -> Sandbox {
    let nodes = ["g1", "g2", "g3"].map(|id| {
        let (left, right) = (format!("{id}-left"), format!("{id}-right"));
        let options = [("left", &*left), ("right", &*right), ("stop", "ABANDON")];
        [gate(id, &options), leg(&left, "true"), leg(&right, "true")]
    });
    let sandbox = Sandbox::new();
    sandbox.fly_graph(&graph(nodes.as_flattened(), &[]), 10);
    sandbox
}

fn append(stream: &str, event_type: &str, data: &Value) -> String {
    format!("append {stream} {event_type} --data {}", shlex::try_quote(&data.to_string()).unwrap())
}

#[test]
fn an_answer_says_what_it_changed_and_only_records() {
    let sandbox = Sandbox::parked_at_store();
    let answered = sandbox.pick("store", "sqlite").says("contrail flight resume p");
    assert_eq!(answered.stderr, "store: tester picked \"sqlite\"\nstore: pruned scan\n");
    assert_eq!(sandbox.launches(), ["first"]);
    assert!(!sandbox.exists(".ai/flight/p/parked.md"));
    sandbox.refuses(&format!("flight answer p store --pick files {REASONS}"), 4).says("is done");
}

#[test]
fn a_bad_answer_changes_nothing() {
    let sandbox = Sandbox::parked_at_store();
    for (arguments, cause) in [
        (format!("store --pick sqlit {REASONS}"), r#"the options are "sqlite", "files", "stop""#),
        (format!("stroe --pick files {REASONS}"), r#"did you mean "store"?"#),
        (format!("index --pick files {REASONS}"), "only a parked node"),
        ("store --pick files".into(), "lacks predicted, observed, gap"),
        ("store --pick files --predicted a --observed ' \t' --gap c".into(), "lacks observed"),
    ] {
        sandbox.refuses(&format!("flight answer p {arguments}"), 4).says(cause);
    }
    let leak = format!("--predicted a --observed ghp_{} --gap c", "a1B2".repeat(9));
    sandbox.refuses(&format!("flight answer p store --pick files {leak}"), 5);
}

#[test]
fn gates_that_are_parked_together_each_get_their_own_answer() {
    let sandbox = three_parked_gates();
    for (gate, label) in [("g3", "left"), ("g2", "right"), ("g1", "left")] {
        sandbox.pick(gate, label);
    }
    sandbox.run("flight resume p").ok();
    assert_eq!(sandbox.launches(), ["g1-left", "g2-right", "g3-left"]);
}

#[test]
fn a_file_of_answers_is_taken_whole_or_not_at_all() {
    let sandbox = three_parked_gates();
    let good = answer("g1", "left");
    for (answers, code, cause) in [
        (json!([good, answer("g2", "up")]), 4, r#"answer 2 of 2: gate "g2" has no option "up""#),
        (json!([good, answer("g1", "right")]), 4, r#"answers 1 and 2 are both for "g1""#),
        (json!([good, {"node": "g2", "pick": "left"}]), 4, "answer 2 of 2: the decision"),
        (json!([good, {"node": "g2", "gap": []}]), 2, "[1].gap: expected text"),
        (json!([]), 2, "holds no answer"),
    ] {
        sandbox.write("answers.json", answers.to_string());
        sandbox.refuses("flight answer p --file answers.json", code).says(cause);
    }

    let answers = json!({"resolvedGates": [answer("g3", "stop"), good]});
    let saved = format!("\u{feff}{answers:#}").replace('\n', "\r\n");
    sandbox.run_with_input("flight answer p --file -", saved).ok().says("ABANDONED");
    assert_eq!(sandbox.events("--type gate_answered").len(), 2);
    sandbox.run("flight resume p").exits(13);
    assert!(sandbox.launches().is_empty());
}

#[test]
fn a_live_driver_takes_up_an_answer() {
    let sandbox = Sandbox::new();
    let ship = gate("ship", &[("yes", "after"), ("no", "ABANDON")]);
    sandbox.plan(&[leg("slow", &held("slow")), ship, leg("after", "true")], &[]);
    let mut driver = sandbox.start(RUN);
    sandbox.until_node_is("ship", "parked");
    sandbox.pick("ship", "yes");
    sandbox.until_node_is("after", "done");
    sandbox.release("slow");
    assert!(driver.wait().unwrap().success());
}

#[test]
fn a_raw_append_passes_the_same_rules_as_a_command() {
    let sandbox = Sandbox::parked_at_store();
    let stream = sandbox.flight_stream();
    let mut cheapened = forked_road();
    cheapened["nodes"][1]["gate"]["reversibility"] = json!("cheap");
    let decision = json!({"pick": "files", "predicted": "a", "observed": "b", "gap": "c"});
    let decided = json!({"node": "store", "attempt": 1, "decision": decision, "receipt": {}});
    let armed = sandbox.events("--type flight_armed")[0]["data"].clone();
    let blank = super::with(answer("store", "files"), json!({"gap": " "}));
    for (event_type, data, cause) in [
        ("gate_answered", answer("store", "sqlit"), "has no option"),
        ("gate_answered", answer("index", "files"), "only a parked node"),
        ("gate_answered", blank, "lacks gap"),
        ("graph_amended", json!({"graph": cheapened}), "made cheap"),
        ("node_retried", json!({"node": "first"}), "only a failed node"),
        ("node_rerouted", json!({"node": "first", "to": "spare"}), "cannot be rerouted"),
        ("gate_decided", decided, "only the driver"),
        ("attempt_started", json!({"node": "scan", "attempt": 1, "wave": 3}), "only the driver"),
        ("flight_superseded", json!({"by": "flight/nowhere"}), "only the driver"),
        ("flight_armed", armed, "only the driver"),
    ] {
        sandbox.refuses(&append(&stream, event_type, &data), 4).says(cause);
    }

    sandbox.run(&append(&stream, "gate_answered", &answer("store", "files"))).ok();
    sandbox.run("rebuild --check").ok();
    sandbox.run("flight resume p").ok();
    assert_eq!(sandbox.launches(), ["first", "scan"]);
}

#[test]
fn no_entry_point_lets_a_worker_decide() {
    let (parked, blocked) = (Sandbox::parked_at_store(), Sandbox::blocked_at_first());
    let (stream, mut amended) = (parked.flight_stream(), forked_road());
    amended["nodes"][2]["description"] = json!("Something else");
    let (good, reroute) = (answer("store", "files"), json!({"node": "first", "to": "spare"}));
    parked.write("amended.json", amended.to_string());
    parked.write("answers.json", good.to_string());
    parked.write(
        "batch",
        json!({"stream": stream, "type": "gate_answered", "data": good}).to_string(),
    );
    for (sandbox, command) in [
        (&parked, format!("flight answer p store --pick files {REASONS}")),
        (&parked, "flight answer p --file answers.json --force".into()),
        (&parked, append(&stream, "gate_answered", &good)),
        (&parked, "append --batch < batch".into()),
        (&parked, "flight amend p amended.json".into()),
        (&parked, append(&stream, "graph_amended", &json!({"graph": amended}))),
        (&parked, "flight run amended.json --path p --new".into()),
        (&parked, "flight fork p --at 1 --as mine".into()),
        (&parked, "flight abandon p".into()),
        (&blocked, "flight reroute p first --to spare".into()),
        (&blocked, append(&blocked.flight_stream(), "node_rerouted", &reroute)),
        (&blocked, "flight retry p first".into()),
        (&blocked, "flight accept p first".into()),
    ] {
        let before = sandbox.head();
        sandbox.sh(&format!("CONTRAIL_FLIGHT=p contrail {command}")).exits(4).says("only a person");
        assert_eq!(sandbox.head(), before, "{command}");
    }
}

#[test]
fn an_expensive_gates_own_command_cannot_decide_it() {
    let (sandbox, mut dag) = (Sandbox::new(), forked_road());
    let report = json!({"pick": "files", "predicted": "a", "observed": "b", "gap": "c"});
    dag["nodes"][1]["run"] = json!(format!("echo '{report}' > \"$CONTRAIL_REPORT\""));
    sandbox.fly_graph(&dag, 10);
    sandbox.refuses(&format!("flight report p store --data '{report}'"), 4);
    assert_eq!(sandbox.status()["nodes"]["store"], "parked");
}
