//! Profiles, a worker for each node, fallbacks and escalation.

use serde_json::json;

use super::agents::agent_leg;
use super::outages::OUTAGE;
use super::process::{RESUME, RUN, exit_code};
use super::scripted::one_leg;
use super::{graph, held, mutating, with};
use crate::sandbox::Sandbox;

const PROFILES: &str = "[worker]\nname = 'worker'\nmodel = 'usual'\neffort = 'low'\n
[workers.Strong]\nname = 'worker'\nmodel = 'large'\n";

fn bylines(sandbox: &Sandbox) -> String {
    sandbox.git_says(
        "log -1 --format='%(trailers:key=Contrail-Worker,valueonly,separator=%x2b)' flight/p",
    )
}

#[test]
fn a_node_names_its_profile_which_is_recorded_at_arming() {
    let legs = [agent_leg("a"), with(agent_leg("b"), json!({"worker": "strong"}))];
    let work =
        r#"echo "$CONTRAIL_MODEL/$CONTRAIL_EFFORT" > $CONTRAIL_NODE; [ $CONTRAIL_NODE$N != b1 ]"#;
    let sandbox = Sandbox::scripted(&graph(&legs, &[("a", "b")]), work);
    sandbox.write("contrail.toml", PROFILES);
    sandbox.run(RUN).exits(11);
    sandbox.write("contrail.toml", "");
    sandbox.run("flight retry p b").ok();
    sandbox.run(RESUME).ok();
    assert_eq!(sandbox.git_says("show flight/p:a flight/p:b"), "usual/low\nlarge/");
    assert_eq!(bylines(&sandbox), "Strong (large)");
    assert_eq!(
        sandbox.status()["checkpoints"][0]["workers"],
        json!([{"name": "worker", "model": "usual"}])
    );
    sandbox.run("flight report-card p").ok().says("Strong (large)");
}

#[test]
fn a_profile_serves_as_the_worker_and_as_the_reviewer() {
    let sandbox =
        Sandbox::scripted(&one_leg(json!({})), r#"echo "$CONTRAIL_MODEL/$CONTRAIL_EFFORT" > a"#);
    sandbox.put_reviewer(r#"[ "$CONTRAIL_MODEL" = keen ]"#);
    sandbox.write(
        "contrail.toml",
        format!("{PROFILES}[workers.eye]\nname = 'reviewer'\nmodel = 'keen'\n"),
    );
    sandbox.run(&format!("{RUN} --worker STRONG --effort high --reviewer eye")).ok();
    assert_eq!(sandbox.git_says("show flight/p:a"), "large/high");
}

#[test]
fn an_unknown_or_unclear_worker_is_refused_with_its_place() {
    let sandbox = Sandbox::scripted(&one_leg(json!({"worker": "stronk"})), "");
    sandbox.write("contrail.toml", PROFILES);
    sandbox.refuses(RUN, 2).says("nodes[0].worker").says("\"Strong\"");
    for (table, cause) in [
        ("[workers.strong]\nname = 'codex'", "letter case"),
        ("[workers.bare]\nmodel = 'm'", "which program"),
        ("[workers.'a b']\nname = 'codex'", "cannot be a worker's name"),
    ] {
        sandbox.write("contrail.toml", format!("{PROFILES}{table}"));
        sandbox.refuses(RUN, 2).says(cause);
    }
    sandbox.write("contrail.toml", PROFILES);
    sandbox.write("dag.json", one_leg(json!({})).to_string());
    sandbox
        .refuses(&format!("{RUN} --fallback absent"), 2)
        .says("the fallback")
        .says("not installed");
}

#[test]
fn a_fallback_takes_over_a_leg_with_its_files() {
    for (trouble, cause) in [("exit 75", "quota"), (OUTAGE, "outage"), ("exit 77", "login")] {
        let sandbox = Sandbox::scripted(&one_leg(json!({})), &format!("touch half; {trouble}"));
        sandbox.put_worker("second", "exit 75");
        sandbox.put_worker("third", "mv half whole");
        sandbox.fly_scripted("--fallback second --fallback third", 0);
        assert_eq!(sandbox.git_says("diff --name-only main flight/p"), "whole");
        assert_eq!(sandbox.launches(), ["second a.1", "third a.1", "worker a.1"]);
        let changes = sandbox.recorded("worker_changed");
        assert_eq!(Vec::from_iter(changes.iter().map(|it| &it["cause"])), [cause, "quota"]);
        assert_eq!(bylines(&sandbox), "third");
    }
}

#[test]
fn new_legs_go_to_the_fallback_until_the_first_worker_is_back() {
    for (secs, second_leg) in [(3600, "second b.1"), (1, "worker b.1")] {
        let work = format!(
            r#"touch $CONTRAIL_NODE; [ $CONTRAIL_NODE != a ] || {{ report '{{"retry_after_secs": {secs}}}'; exit 75; }}"#
        );
        let legs = [agent_leg("a"), mutating("pause", "sleep 1"), agent_leg("b")];
        let sandbox = Sandbox::scripted(&graph(&legs, &[("a", "pause"), ("pause", "b")]), &work);
        sandbox.put_worker("second", "touch $CONTRAIL_NODE");
        sandbox.fly_scripted("--fallback second", 0);
        assert_eq!(
            Vec::from_iter(sandbox.launches().into_iter().filter(|it| it.ends_with("b.1"))),
            [second_leg]
        );
    }
}

#[test]
fn a_flight_pauses_only_when_every_worker_is_logged_out() {
    let sandbox = Sandbox::scripted(&one_leg(json!({})), "exit 77");
    sandbox.put_worker("second", "exit 77");
    sandbox.fly_scripted("--fallback second", 12).says("not logged in");
    sandbox.put_worker("worker", "touch a");
    sandbox.run(RESUME).ok();
    assert_eq!(bylines(&sandbox), "worker");
}

#[test]
fn the_last_repair_is_escalated_and_a_new_driver_adopts_it() {
    let sandbox = Sandbox::scripted(&one_leg(json!({"check": "test -e green"})), "touch f$N");
    sandbox.put_worker("strong", &format!("echo > \"$SANDBOX/begun\"; {}; touch green", held("a")));
    let driver = sandbox.start(&format!("{RUN} --worker worker --repair 2 --escalate strong"));
    sandbox.until_written("begun");
    super::process::crash(driver);
    sandbox.release("a");
    assert_eq!(exit_code(sandbox.start(RESUME)), Some(0));
    assert_eq!(sandbox.launches(), ["strong a.3", "worker a.1", "worker a.2"]);
    assert_eq!(bylines(&sandbox), "worker+strong");
}
