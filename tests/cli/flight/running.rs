//! From a graph to a run that returns: `validate`, `menu`, `rehearse`, `run` and `resume`.

use serde_json::{Value, json};

use super::scenes::{RUN, forked_road};
use super::{gate, graph, held, leg, mutating, with};
use crate::sandbox::{Sandbox, eventually};

fn chain(legs: usize) -> Value {
    let ids: Vec<String> = (0..legs).map(|number| format!("leg{number}")).collect();
    let nodes: Vec<Value> = ids.iter().map(|id| leg(id, "true")).collect();
    let edges: Vec<(&str, &str)> = ids.windows(2).map(|pair| (&*pair[0], &*pair[1])).collect();
    graph(&nodes, &edges)
}

#[test]
fn every_fault_of_a_graph_is_named_with_its_place_and_nothing_starts() {
    let sandbox = Sandbox::new();
    let misspelt = with(leg("build", "true"), json!({"chek": "true"}));
    let nodes =
        [misspelt, leg("test", "true"), gate("ship", &[("yes", "biuld")]), leg("../x", "true")];
    sandbox.plan(&nodes, &[("build", "test"), ("test", "build")]);
    for command in ["flight validate dag.json", "flight menu dag.json", RUN] {
        sandbox
            .refuses(command, 2)
            .says(r#"nodes[0]: unknown key "chek" (did you mean "check"?)"#)
            .says(r#"nodes[2].gate.options[0].leads_to: there is no node "biuld""#)
            .says("nodes[2].gate.options: ")
            .says("nodes[3].id: ")
            .says("paths[0]: a cycle: ");
    }
    let findings = sandbox.run("flight validate dag.json --json").exits(2).json();
    assert_eq!(findings["faults"].as_array().unwrap().len(), 4);
    assert!(sandbox.launches().is_empty() && !sandbox.exists(".ai"));
}

#[test]
fn a_file_that_is_no_graph_is_called_what_it_is() {
    let sandbox = Sandbox::new();
    for (content, cause) in [("# The plan", "prose"), ("", "empty"), ("{\n\"nodes\": [,", "line 2")]
    {
        sandbox.write("dag.json", content);
        sandbox.refuses(RUN, 2).says("dag.json: ").says(cause);
    }
}

#[test]
fn a_graph_saved_on_windows_is_the_same_graph() {
    let sandbox = Sandbox::parked_at_store();
    let saved = format!("\u{feff}{:#}", forked_road()).replace('\n', "\r\n");
    sandbox.write("dag.json", saved.replace("expensive", "Expensive"));
    sandbox.run(RUN).exits(10);
    assert_eq!(sandbox.launches(), ["first"]);
}

#[test]
fn the_menu_shows_every_path_and_the_choice_is_never_made_for_a_person() {
    let (sandbox, mut dag) = (Sandbox::new(), forked_road());
    dag["paths"][0]["thesis"] = json!("Measure, then choose");
    let quick =
        json!({"id": "quick", "archetype": "Spike", "nodes": ["scan"], "trades_away": "Speed"});
    dag["paths"].as_array_mut().unwrap().push(quick);
    sandbox.write("dag.json", dag.to_string());
    insta::assert_snapshot!(sandbox.run("flight menu dag.json").ok().stdout, @r"
    p
      thesis       Measure, then choose
      starts with  first: Do first
      size         3 legs, 0 cheap gates, 1 expensive gate

    quick: Spike
      starts with  scan: Do scan
      trades away  Speed
      size         1 leg, 0 cheap gates, 0 expensive gates
    ");
    sandbox.refuses("flight run dag.json", 2).says(r#"--path with one of "p", "quick""#);
    sandbox.refuses("flight run dag.json --path slow", 2).says(r#"no path "slow""#);
}

#[test]
fn a_rehearsal_tries_every_option_and_has_no_effects() {
    let sandbox = Sandbox::new();
    sandbox.write("dag.json", forked_road().to_string());
    let rehearsal = sandbox.run("flight rehearse dag.json --path p --json").ok().json();
    let routes = rehearsal["routes"].as_array().unwrap();
    let picks: Vec<&Value> = routes.iter().map(|route| &route["picks"][0]["pick"]).collect();
    assert_eq!(picks, ["sqlite", "files", "stop"]);
    assert!(sandbox.launches().is_empty() && !sandbox.exists(".ai"));
    assert!(sandbox.events("").is_empty());
}

#[test]
fn a_node_that_nothing_can_run_starts_nothing() {
    let sandbox = Sandbox::with_repository();
    sandbox.plan(&[leg("first", "true"), json!({"id": "idle", "description": "Think"})], &[]);
    sandbox.refuses(RUN, 2).says(r#"nothing can run "idle""#).says("--worker");
    assert!(sandbox.launches().is_empty());
}

#[test]
fn too_many_waves_are_an_error_until_the_limit_is_raised() {
    let sandbox = Sandbox::new();
    sandbox.write("dag.json", chain(3).to_string());
    sandbox.refuses("flight rehearse dag.json --path p --max-waves 2", 14);
    sandbox.refuses(&format!("{RUN} --max-waves 2"), 14).says("needed 3 waves");
    assert!(sandbox.launches().is_empty());

    // A retry takes a wave that no rehearsal foresaw.
    sandbox.plan(&[leg("only", "test $CONTRAIL_ATTEMPT = 2")], &[]);
    sandbox.run(&format!("{RUN} --max-waves 1")).exits(11);
    sandbox.run("flight retry p only").ok();
    sandbox.run("flight resume p").exits(14).says("resume p --max-waves 2");
    sandbox.run("flight resume p --max-waves 2").ok();
}

#[test]
fn finished_work_does_not_run_again_however_often_a_flight_resumes() {
    let sandbox = Sandbox::parked_at_store();
    let head = sandbox.head();
    for command in ["flight resume p", RUN, "flight resume p"] {
        sandbox.run(command).exits(10);
    }
    assert_eq!(sandbox.head(), head);
    sandbox.pick("store", "files");
    for command in [RUN, "flight resume p", RUN] {
        sandbox.run(command).ok().says("COMPLETE");
    }
    assert_eq!(sandbox.launches(), ["first", "scan"]);
}

#[test]
fn a_changed_graph_is_refused_and_new_starts_again_with_the_old_branch_kept() {
    let sandbox = Sandbox::with_repository();
    sandbox.fly_graph(&graph(&[mutating("write", "echo one > text")], &[]), 0);
    let old = sandbox.flight_stream();
    sandbox.plan(&[mutating("write", "echo two > text")], &[]);
    sandbox.refuses(RUN, 4).says("flight amend p").says("--new");

    sandbox.run(&format!("{RUN} --new")).ok().says("flight/p.old-1");
    assert_ne!(sandbox.flight_stream(), old);
    assert!(sandbox.read(".ai/flight/p/dag.json").contains("echo two"));
    assert_eq!(sandbox.sh("git show flight/p.old-1:text flight/p:text").ok().stdout, "one\ntwo\n");
    sandbox.run("flight list").ok().says("superseded");
    // A command that went by the name would act on the new flight.
    assert!(!sandbox.run(&format!("flight status {old}")).ok().stdout.contains("contrail flight"));
    sandbox.run("rebuild --check").ok();
}

#[test]
fn resume_needs_no_file() {
    let sandbox = Sandbox::parked_at_store();
    sandbox.sh("rm -r dag.json .ai").ok();
    sandbox.pick("store", "sqlite");
    sandbox.run("flight resume p").ok();
    assert_eq!(sandbox.launches(), ["first", "index"]);
    assert!(sandbox.exists(".ai/flight/p/dag.json"));
}

#[test]
fn a_failed_leg_blocks_the_run_and_holds_back_only_its_descendants() {
    let sandbox = Sandbox::new();
    let ship = gate("ship", &[("yes", "after"), ("no", "ABANDON")]);
    let nodes = [
        leg("bad", "exit 3"),
        leg("below", "true"),
        leg("beside", "true"),
        ship,
        leg("after", "true"),
    ];
    sandbox.fly_graph(&graph(&nodes, &[("bad", "below")]), 11).says("BLOCKED").says("exited 3");
    sandbox.run("flight resume p").exits(11);
    assert_eq!(sandbox.launches(), ["bad", "beside"]);
    assert!(sandbox.read(".ai/flight/p/parked.md").contains("## ship: Decide ship"));
}

#[test]
fn a_slow_leg_does_not_hold_back_another_branch() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[leg("slow", &held("slow")), leg("b", "true"), leg("c", "true")], &[("b", "c")]);
    let mut driver = sandbox.start(RUN);
    sandbox.until_node_is("c", "done");
    assert_eq!(sandbox.status()["nodes"]["slow"], "running");
    sandbox.release("slow");
    assert!(driver.wait().unwrap().success());
}

#[test]
fn of_eight_resumes_at_once_one_drives() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[leg("only", &held("only"))], &[]);
    sandbox.run("flight arm dag.json --path p").ok();
    let mut resumes: Vec<_> = (0..8).map(|_| sandbox.start("flight resume p")).collect();
    eventually("seven have given way", || {
        resumes.iter_mut().filter_map(|resume| resume.try_wait().unwrap()).count() == 7
    });
    sandbox.release("only");
    let mut codes: Vec<_> = resumes.iter_mut().filter_map(|it| it.wait().unwrap().code()).collect();
    codes.sort_unstable();
    assert_eq!(codes, [0, 3, 3, 3, 3, 3, 3, 3]);
    assert_eq!(sandbox.launches(), ["only"]);
}

#[test]
fn a_paused_run_exits_12_and_resumes_where_it_was() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[leg("a", &held("a")), leg("b", "true")], &[("a", "b")]);
    let mut driver = sandbox.start(RUN);
    sandbox.until_node_is("a", "running");
    sandbox.run("flight pause p").ok().says("PAUSED");
    sandbox.release("a");
    assert_eq!(driver.wait().unwrap().code(), Some(12));
    assert_eq!(sandbox.launches(), ["a"]);
    sandbox.run("flight resume p").ok();
    assert_eq!(sandbox.launches(), ["a", "b"]);
}

#[test]
fn a_command_gets_its_packet_and_may_report() {
    let sandbox = Sandbox::new();
    let report = r#"echo '{"what_proved": "It parses", "mvt_overrun": true, "tokens": 7,
        "cold_questions": ["Gzip too?"]}' > "$CONTRAIL_REPORT""#;
    let mut dag = graph(&[leg("a", report), leg("b", "cat > packet.json")], &[("a", "b")]);
    dag["paths"][0]["thesis"] = json!("One report");
    sandbox.fly_graph(&dag, 0).says("1 overrun").says("1 open question");
    let packet: Value = serde_json::from_str(&sandbox.read("packet.json")).unwrap();
    assert_eq!((&packet["node"]["id"], &packet["thesis"]), (&json!("b"), &json!("One report")));
    assert_eq!(packet["predecessors"][0]["what_proved"], "It parses");
    let card = sandbox.run("flight report-card p").ok();
    card.says("7 tokens, OVERRUN").says("It parses").says("Gzip too?").says("a → b");
}

#[test]
fn twice_the_legs_take_about_twice_the_bytes() {
    let bytes = |legs| {
        let sandbox = Sandbox::new();
        sandbox.fly_graph(&chain(legs), 0);
        sandbox.run("export").ok().stdout.len() as f64
    };
    let growth = bytes(40) / bytes(20);
    assert!((1.8..2.1).contains(&growth), "{growth}");
}

#[test]
fn a_drill_ranks_the_legs_by_what_their_faults_would_cost() {
    let sandbox = Sandbox::new();
    let thinks = json!({"id": "thinks", "description": "Think", "timeout_secs": 1800});
    let nodes = [
        leg("root", "true"),
        thinks,
        leg("aside", "true"),
        gate("g", &[("a", "one"), ("b", "other")]),
        leg("one", "true"),
        leg("other", "true"),
    ];
    sandbox.plan(&nodes, &[("root", "thinks"), ("thinks", "g")]);
    let faults =
        &sandbox.run("flight rehearse dag.json --path p --faults --json").ok().json()["faults"];
    let minutes = |ms: &Value| ms.as_u64().map(|ms| ms / 60_000);
    let row = |it: &Value| {
        let [held, crash, quota] = ["held_ms", "crash_ms", "quota_ms"].map(|key| minutes(&it[key]));
        format!(
            "{} {} {held:?} {crash:?} {quota:?}",
            it["node"].as_str().unwrap(),
            it["held_nodes"]
        )
    };
    let expected = [
        "root 3 Some(40) Some(10) None",
        "thinks 2 Some(10) Some(30) Some(60)",
        // The crash that takes this one takes `root` too.
        "aside 0 Some(0) Some(10) None",
        "one 0 Some(0) Some(10) None",
        "other 0 Some(0) Some(10) None",
    ];
    assert_eq!(Vec::from_iter(faults["risks"].as_array().unwrap().iter().map(row)), expected);
    sandbox.run("flight rehearse dag.json --path p --faults").ok().says("3 nodes, 40m 00s");
    assert!(sandbox.launches().is_empty() && sandbox.head().starts_with("0:"));
}
