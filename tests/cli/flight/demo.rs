//! The examples that ship with contrail.

use crate::sandbox::Sandbox;

#[test]
fn the_commands_that_the_demo_prints_land_a_working_program() {
    let sandbox = Sandbox::new();
    let parked = sandbox.run("demo").ok().says("NEEDS_INPUT").says("csv: Commas, for programs");
    let (_, commands) = parked.stdout.split_once("To answer it and land:").unwrap();
    let trial = format!("{commands}\ngit merge -q flight/thin\n./logstat sample.log");
    sandbox.sh(&trial).ok().says("COMPLETE").says("/login");
}

#[test]
fn the_demo_mends_a_red_leg_and_a_conflict_and_stops_a_cheat() {
    let sandbox = Sandbox::new();
    sandbox.run("demo trial").ok();
    let mut kinds: Vec<String> =
        sandbox.recorded("leg_failed").iter().map(|it| it["failure"]["kind"].to_string()).collect();
    kinds.sort();
    assert_eq!(kinds, [r#""check""#, r#""conflict""#, r#""protected""#]);
    let landed =
        sandbox.sh("cd trial; git show flight/thin:CHANGELOG.md flight/thin:tests/count.sh");
    landed.ok().says("A sample log").says("A README").says("counts as an error");
}

#[test]
fn the_demo_goes_on_in_its_own_folder_and_starts_afresh_once_that_is_deleted() {
    let sandbox = Sandbox::new();
    sandbox.run("demo trial").ok();
    let head = sandbox.head();
    sandbox.run("demo trial").ok().says("NEEDS_INPUT");
    assert_eq!(sandbox.head(), head);

    sandbox.sh("rm -rf trial && contrail demo trial").ok().says("sample: done");
    sandbox.sh("cd trial && git show flight/thin:count.sh").ok().says("requests");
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
