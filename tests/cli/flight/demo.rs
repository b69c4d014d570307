use crate::sandbox::Sandbox;

#[test]
fn the_commands_that_the_demo_prints_land_a_working_program() {
    let sandbox = Sandbox::new();
    let parked = sandbox.run("demo .").ok().says("NEEDS_INPUT");
    let (_, commands) = parked.stdout.split_once("To answer it and land:").unwrap();
    sandbox.sh(commands).ok().says("COMPLETE");
    sandbox.sh("git merge -q flight/thin && ./logstat sample.log").ok().says("/login");
}
