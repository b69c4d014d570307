//! Where the graph names no check, the repository's own is used.

use serde_json::{Value, json};

use super::project;
use crate::flight::scripted::one_leg;
use crate::sandbox::Sandbox;

#[test]
fn it_is_recorded_at_arming_and_stays_through_a_second_run_and_an_amendment() {
    let Some(sandbox) = project(&one_leg(json!({})), "bug") else { return };
    sandbox.sh("echo node_modules >> .gitignore; git commit -qam Ignore").ok();
    sandbox.fly_scripted("--no-preflight", 11).says("the repository's own, `npm test`");
    sandbox.fly_scripted("", 11);
    sandbox.write("dag.json", one_leg(json!({"description": "Try again"})).to_string());
    sandbox.run("flight amend p dag.json").ok();
    let flown: Value = serde_json::from_str(&sandbox.read(".ai/flight/p/dag.json")).unwrap();
    assert_eq!((&flown["check"], &flown["cache"]), (&json!("npm test"), &json!(["node_modules/"])));

    sandbox.fly_scripted("--new --no-check", 0).says("only their agent's word for a");
}

#[test]
fn import_writes_it_into_the_graph() {
    let Some(sandbox) = project(&json!({}), "") else { return };
    sandbox.write("plan.md", "- [ ] Add one\n");
    let graph = sandbox.run("flight import plan.md").ok().json();
    assert_eq!(
        (&graph["check"], &graph["cache"]),
        (&json!("npm test"), &Value::Null),
        "git does not ignore a cache"
    );
    assert_eq!(sandbox.run("flight import plan.md --no-check").ok().json()["check"], Value::Null);
}

#[test]
fn one_that_is_red_is_refused_with_the_way_out_and_a_repository_with_none_says_so_first() {
    let sandbox = Sandbox::scripted(&one_leg(json!({})), "touch a");
    let flown = sandbox.fly_scripted("", 0);
    assert!(flown.stderr.find("no check: ").unwrap() < flown.stderr.find("a: started").unwrap());
    let Some(sandbox) = sandbox.with_programs(&["make"]) else { return };
    sandbox.sh(r"printf 'test:\n\tfalse\n' > Makefile; git add .; git commit -qm Red").ok();
    sandbox.fly_scripted("--new", 4).says("`make test` was taken").says("--no-check");
}
