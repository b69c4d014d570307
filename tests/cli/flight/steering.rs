//! Looking at a flight that has stopped, and the ways on from there.

use serde_json::json;

use super::scenes::{RUN, forked_road};
use super::{REASONS, gate, graph, leg, mutating, with};
use crate::sandbox::Sandbox;

#[test]
fn why_leads_from_a_waiting_node_to_the_command_that_frees_it() {
    let sandbox = Sandbox::blocked_at_first();
    let why = sandbox.run("flight why p scan").ok().says("waits for store").says("| try 1");
    let retry = why.stdout.lines().find(|line| line.contains("flight retry")).unwrap();
    sandbox.write("mended", "");
    sandbox.sh(retry).exits(10);
    assert_eq!(sandbox.run("flight logs p first").ok().stdout, "try 2\n");
    assert_eq!(sandbox.run("flight logs p first --attempt 1").ok().stdout, "try 1\n");
    sandbox.refuses("flight logs p first --attempt 3", 2).says("its latest is attempt 2");
    sandbox.refuses("flight logs p scan", 2).says("has not started");
    sandbox.refuses("flight why p frist", 2).says(r#"did you mean "first"?"#);
    sandbox.refuses("flight retry p first", 4).says("is done");
}

#[test]
fn status_gives_the_state_file_and_draws_no_conclusion_in_its_exit_code() {
    let sandbox = Sandbox::parked_at_store();
    sandbox.run("flight status p").ok().says("NEEDS_INPUT  p: 1 of 4 done, 1 parked, 2 waves");
    let (status, file) = (sandbox.status(), sandbox.read(".ai/flight/p/state.json"));
    let file: serde_json::Map<_, _> = serde_json::from_str(&file).unwrap();
    assert_eq!(
        file["nodes"],
        json!({"first": "done", "store": "parked", "index": "pending", "scan": "pending"})
    );
    file.iter().for_each(|(key, value)| assert_eq!(&status[key], value, "{key}"));
    sandbox.run("flight graph p").ok().says("flowchart").says("store - parked");
    sandbox.run("flight graph p --format DOT").ok().says("digraph").says("sqlite");
}

#[test]
fn a_flight_is_found_from_another_workspace_by_its_stream() {
    let sandbox = Sandbox::parked_at_store();
    sandbox.pick("store", "files");
    sandbox.sh("cd; contrail flight status p").exits(2).says("work space; run the command there");
    let listed = sandbox.sh("cd; contrail flight list --json").ok().json();
    assert_eq!(listed[0]["workspace"], json!(sandbox.workspace));

    let status = sandbox.sh(&format!("cd; contrail flight status {}", listed[0]["stream"])).ok();
    let commands: Vec<&str> = status.stdout.lines().filter(|it| it.starts_with("    ")).collect();
    sandbox.sh(&format!("cd\n{}", commands.join("\n"))).ok().says("COMPLETE");
}

#[test]
fn a_reroute_gives_a_failed_legs_place_to_its_sibling() {
    let sandbox = Sandbox::blocked_at_first();
    sandbox.refuses("flight reroute p first --to scan", 4).says(r#"siblings are "spare""#);
    sandbox.run("flight reroute p first --to spare").ok().says("first: rerouted to spare");
    assert_eq!(sandbox.launches(), ["first"]);
    sandbox.run("flight resume p").exits(10);
    assert_eq!(sandbox.launches(), ["first", "spare"]);
    assert_eq!(sandbox.status()["nodes"]["first"], "pruned");
}

#[test]
fn an_abandoned_flight_stays_so_until_it_is_rerouted() {
    let sandbox = Sandbox::blocked_at_first();
    sandbox.run("flight abandon p --reason 'No time'").ok().says("ABANDONED").says("No time");
    sandbox.run(RUN).exits(13).says("contrail flight reroute p first --to spare");
    sandbox.refuses("flight retry p first", 4).says("is abandoned");
    sandbox.run("flight reroute p first --to spare").ok();
    sandbox.run("flight resume p").exits(10);
}

#[test]
fn an_abandoned_flight_says_how_to_start_again() {
    let sandbox = Sandbox::parked_at_store();
    let ended = sandbox.pick("store", "stop");
    sandbox.sh(ended.stdout.lines().find(|line| line.ends_with("--new")).unwrap()).exits(10);
    assert_eq!(sandbox.launches(), ["first", "first"]);
}

#[test]
fn an_amendment_changes_only_what_has_yet_to_fly() {
    let sandbox = Sandbox::parked_at_store();
    let amend = |field: &str, value| {
        let mut dag = forked_road();
        *dag.pointer_mut(field).unwrap() = value;
        sandbox.write("dag.json", dag.to_string());
        "flight amend p dag.json"
    };
    for (field, value, code, cause) in [
        ("/nodes/0/run", json!("false"), 4, r#""first" is done"#),
        ("/nodes/1/gate/reversibility", json!("cheap"), 4, r#"gate "store" is parked"#),
        ("/nodes/1", leg("store", "true"), 4, r#"gate "store" is parked"#),
        ("/nodes/3", mutating("scan", "true"), 4, "no branch to land them on"),
        ("/paths/0/edges/0/1", json!("nowhere"), 2, "paths[0].edges[0][1]"),
        ("/paths/0/id", json!("p"), 4, "already has"),
    ] {
        sandbox.refuses(amend(field, value), code).says(cause);
    }

    sandbox.run(amend("/nodes/3/run", json!("touch amended"))).ok().says("graph amended by tester");
    sandbox.pick("store", "files");
    sandbox.run(RUN).ok();
    assert!(sandbox.exists("amended"));
    assert!(sandbox.read(".ai/flight/p/dag.json").contains("touch amended"));
}

#[test]
fn a_fork_takes_the_other_option_from_the_code_as_it_was() {
    let (sandbox, mut dag) = (Sandbox::with_repository(), forked_road());
    for (at, id) in [(0, "first"), (2, "index"), (3, "scan")] {
        dag["nodes"][at] = mutating(id, &format!("echo {id} | tee -a built"));
    }
    dag["nodes"][1]["gate"]["artifact"] = json!({"run": "cat built"});
    sandbox.fly_graph(&dag, 10);
    let at = &sandbox.status()["version"];
    sandbox.pick("store", "sqlite");
    sandbox.run("flight resume p").ok();
    let origin = sandbox.status();

    sandbox.run(&format!("flight fork p --at {at} --as other")).ok().says("NEEDS_INPUT");
    assert_eq!(sandbox.read(".ai/flight/other/artifacts/store.html"), "first\n");
    assert_eq!(sandbox.run("flight logs other first").ok().stdout, "first\n");
    sandbox.refuses("flight logs other index --attempt 1", 2);
    sandbox.run(&format!("flight answer other store --pick files {REASONS}")).ok();
    sandbox.run("flight resume other").ok();

    let built = |branch| sandbox.sh(&format!("git show flight/{branch}:built")).ok().stdout;
    assert_eq!([built("p"), built("other")], ["first\nindex\n", "first\nscan\n"]);
    assert_eq!(sandbox.launches(), ["first", "index", "scan"]);
    assert_eq!(sandbox.status(), origin);
    sandbox.run("verify").ok();
}

#[test]
fn a_fork_needs_a_point_that_exists_and_a_name_of_its_own() {
    let (sandbox, mut dag) = (Sandbox::new(), forked_road());
    dag["paths"].as_array_mut().unwrap().push(json!({"id": "quick", "nodes": ["scan"]}));
    sandbox.fly_graph(&dag, 10);
    sandbox.refuses("flight fork p --at 99 --as other", 2).says("its versions run from 1 to");
    sandbox.refuses("flight fork p --at 1 --as ../other", 2).says("slash");
    sandbox.refuses("flight fork p --at 1 --as p", 4).says("already");
    sandbox.refuses("flight fork p --at 1 --as P", 4).says("letter case");
    sandbox.run("flight fork p --at 1 --as quick").ok();
    sandbox.refuses("flight run dag.json --path quick", 4).says(r#"a fork that flies path "p""#);
}

#[test]
fn a_flight_whose_repository_was_made_anew_says_so() {
    let (sandbox, mut dag) = (Sandbox::with_repository(), forked_road());
    dag["nodes"][0] = mutating("first", "touch built");
    sandbox.fly_graph(&dag, 10);
    sandbox.pick("store", "files");
    sandbox.sh("rm -rf .git; git init -q; git -c user.name=ops -c user.email=ops@localhost commit -qm Anew --allow-empty").ok();
    for command in [RUN, "flight fork p --at 1 --as other"] {
        sandbox.refuses(command, 4).says("which this repository does not have");
    }
    sandbox.run(&format!("{RUN} --new")).exits(10);
}

#[test]
fn hostile_text_stays_text() {
    const HOSTILE: &str = "\x1b[2J\u{202e}<img src=x>\n# Title [link](x)";
    let sandbox = Sandbox::new();
    let (id, label) = ("解析 $(touch owned)", "نعم; touch owned");
    let report = json!({"what_proved": HOSTILE, "cold_questions": [HOSTILE]});
    sandbox.write("report.json", report.to_string());
    sandbox.write("noise", HOSTILE);
    let script = r#"cat noise; cp report.json "$CONTRAIL_REPORT"; test $CONTRAIL_ATTEMPT = 2"#;
    let nodes = [
        leg(id, script),
        gate("врата", &[(label, "end"), (HOSTILE, "ABANDON")]),
        leg("end", "true"),
    ];
    let nodes =
        nodes.map(|node| with(node, json!({"description": HOSTILE, "hypothesis": HOSTILE})));

    let blocked = sandbox.fly_graph(&graph(&nodes, &[(id, "врата")]), 11);
    let retry = blocked.stdout.lines().find(|line| line.contains("flight retry")).unwrap();
    let mut runs = vec![sandbox.sh(retry).exits(10), blocked];
    let mut pages = sandbox.read(".ai/flight/p/parked.md");
    for command in [
        "menu dag.json".into(),
        "rehearse dag.json --path p".into(),
        "status p".into(),
        "graph p".into(),
        format!("logs p '{id}'"),
        format!("answer p врата --pick '{label}' --predicted '{HOSTILE}' --observed b --gap c"),
        "resume p".into(),
        "report-card p".into(),
    ] {
        runs.push(sandbox.run(&format!("flight {command}")).ok());
    }
    runs.push(sandbox.run("replay flight/p --steps").ok());
    pages += &sandbox.read(".ai/flight/p/flight-log.md");

    for run in runs {
        assert!(!format!("{}{}", run.stdout, run.stderr).contains(['\x1b', '\u{202e}']), "{run:?}");
    }
    // Markup is inert in a code span, which is where an option's label goes.
    let prose: String = pages.split('`').step_by(2).collect();
    for markup in ["\x1b", "<img", "\n# Title", "[link]("] {
        assert!(!prose.contains(markup), "{markup:?} in {pages}");
    }
    assert!(!sandbox.exists("owned"));
    assert_eq!(sandbox.status()["checkpoints"][0]["what_proved"], HOSTILE);
}
