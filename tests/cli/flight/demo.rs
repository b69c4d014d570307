//! The examples that ship with contrail.

use crate::sandbox::Sandbox;

#[test]
fn the_demo_mends_proves_and_doubts_and_the_commands_that_it_prints_land_a_working_program() {
    let sandbox = Sandbox::new();
    let parked =
        sandbox.run("demo trial").ok().says("NEEDS_INPUT").says("csv: Commas, for programs");
    let mut kinds = sandbox.failure_kinds();
    kinds.sort();
    assert_eq!(kinds, ["check", "conflict", "protected"]);
    let card = sandbox.sh("cd trial; contrail flight report-card thin").ok();
    card.says("parse: proved by a test")
        .says("Doubts\nserver-errors")
        .says("A 404 is no longer an error");

    let head = sandbox.head();
    sandbox.run("demo trial").ok().says("NEEDS_INPUT");
    assert_eq!(sandbox.head(), head, "it goes on in its own folder");

    let (_, commands) = parked.stdout.split_once("To answer it and land:").unwrap();
    let trial =
        format!("{commands}\ngit merge -q flight/thin\n./logstat sample.log; cat CHANGELOG.md");
    sandbox.sh(&trial).ok().says("COMPLETE").says("/login").says("A sample log").says("A README");
    sandbox.sh("rm -rf trial && contrail demo trial").ok().says("sample: done");
}

#[test]
fn the_demo_leaves_a_folder_that_is_in_use_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("dag.json", "mine");
    sandbox.refuses("demo .", 2).says("is not empty");
    assert_eq!(sandbox.read("dag.json"), "mine");
}

#[test]
fn the_release_example_stops_for_a_person_after_every_check() {
    let sandbox = Sandbox::new();
    sandbox.write("dag.json", include_str!("../../../docs/examples/release/dag.json"));
    assert_eq!(sandbox.run("flight validate dag.json").ok().stderr, "");
    let rehearsal = sandbox.run("flight rehearse dag.json --path release").ok().says("2 routes");
    rehearsal.says("wave 5: package\n  wave 6: publish\n  NEEDS_INPUT at publish\n");
}

/// A page's shell blocks as one script, in which a JSON block is saved as `dag.json`.
fn script_of(page: &str) -> String {
    let blocks = page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    let step = |(language, text): (&str, &str)| match language {
        "json" => format!("cat > dag.json <<'END'\n{text}END\n"),
        _ => text.to_owned(),
    };
    blocks.map(step).collect()
}

#[test]
fn the_getting_started_page_works_as_written() {
    let sandbox = Sandbox::new();
    let script = script_of(include_str!("../../../docs/getting-started.md"));
    let run = "contrail flight run dag.json --path first";
    sandbox.sh(&script.replace(run, &format!("{run} || test $? = 10"))).ok();
    assert!(sandbox.read("logstat/CHANGELOG.md").contains("- Plan a log summariser"));
}
