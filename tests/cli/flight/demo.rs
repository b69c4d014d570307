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
    insta::assert_snapshot!(sandbox.run("flight rehearse dag.json --path release").ok().stdout, @r"
    Route 1: publish → release
      wave 1: clean, fmt
      wave 2: clippy
      wave 3: tests
      wave 4: docs
      wave 5: package
      wave 6: publish
      NEEDS_INPUT at publish
      wave 7: instructions
      COMPLETE

    Route 2: publish → hold
      wave 1: clean, fmt
      wave 2: clippy
      wave 3: tests
      wave 4: docs
      wave 5: package
      wave 6: publish
      NEEDS_INPUT at publish
      ABANDONED

    2 routes: at most 7 waves, and 2 wide
    ");
}
