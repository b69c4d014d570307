//! A pool on a good night.

use base64::prelude::*;
use serde_json::json;

use super::rig::{Owned, Rig, diamond};
use crate::flight::process::{RUN, exit_code, is_gone};
use crate::flight::{held, leg, mutating, with};
use crate::sandbox::{Sandbox, eventually};
use crate::web::{Server, flight_page};

#[test]
fn two_workers_land_the_same_tree_as_a_local_run() {
    let Some(rig) = Rig::new() else { return };
    let (sandbox, workers) = (&rig.sandbox, [rig.worker("one"), rig.worker("two")]);
    diamond(sandbox);
    let driver = sandbox.start(&rig.run());

    let places = rig.until_both_run().to_string();
    let (status, page) =
        (sandbox.run("flight status p").stdout, Server::start(sandbox).page(&flight_page(sandbox)));
    for worker in workers.iter().map(|worker| format!("{}@", worker.0.id())) {
        [&places, &status, &page].iter().for_each(|it| assert!(it.contains(&worker), "{it}"));
    }
    sandbox.release("both");
    assert_eq!(exit_code(driver), Some(0));
    rig.assert_landed_the_diamond();
    assert_eq!(sandbox.launches(), ["first", "last", "left", "right"]);
    assert_eq!(sandbox.git_says("ls-remote ../remote.git"), "");
}

#[test]
fn a_node_may_name_another_queue_or_stay_and_why_names_a_queue_with_no_worker() {
    let Some(rig) = Rig::new() else { return };
    let (sandbox, _worker) = (&rig.sandbox, rig.worker("one"));
    let placed = |id: &str, queue| {
        with(mutating(id, &format!("echo ${{MACHINE:-driver}} > {id}")), json!({"queue": queue}))
    };
    sandbox.plan(
        &[placed("usual", None), placed("big", Some("gpu")), placed("here", Some("Local"))],
        &[],
    );
    let driver = sandbox.start(&rig.run());
    ["usual", "here"].into_iter().for_each(|node| sandbox.until_node_is(node, "done"));
    sandbox.run("flight why p").says("no worker is polling the queue gpu").says("--queue gpu");

    let _gpu = Owned::start(&mut rig.worker_command("large", "gpu"));
    assert_eq!(exit_code(driver), Some(0));
    assert_eq!(
        sandbox.git_says("show flight/p:usual flight/p:big flight/p:here"),
        "one\nlarge\ndriver"
    );
}

#[test]
fn a_failure_a_report_a_patch_and_a_quota_stop_all_come_home() {
    let Some(rig) = Rig::new() else { return };
    let (sandbox, _worker) = (&rig.sandbox, rig.worker("one"));
    let agent = r#"if [ -e half ]; then echo '{"done_condition_met": true, "what_proved": "It went on", "tokens": 7}' > "$CONTRAIL_REPORT"
        else echo half > half; echo '{"retry_after_secs": 1}' > "$CONTRAIL_REPORT"; exit 75; fi"#;
    sandbox.put_on_path("agent", agent);
    let by_agent = json!({"id": "thinks", "description": "Think"});
    sandbox.plan(
        &[
            mutating("breaks", "echo so far > partial; echo out of ideas; exit 3"),
            leg("looks", "echo seen > note"),
            by_agent,
        ],
        &[],
    );
    sandbox.run(&format!("{} --worker agent", rig.run())).exits(11).says("exited 3");

    sandbox.run("flight logs p breaks").ok().says("out of ideas");
    let kept = sandbox.recorded("leg_failed")[0]["failure"]["branch"].as_str().unwrap().to_owned();
    assert_eq!(sandbox.git_says(&format!("show {kept}:partial")), "so far");
    assert!(sandbox.read(".ai/flight/p/artifacts/looks.patch").contains("+seen"));
    assert_eq!(sandbox.recorded("attempt_deferred").len(), 1);
    assert_eq!(sandbox.git_says("show flight/p:half"), "half");
    sandbox.run("flight report-card p").says("It went on");
}

#[test]
fn abandoning_ends_the_process_group_on_the_worker() {
    let Some(rig) = Rig::new() else { return };
    let (sandbox, _worker) = (&rig.sandbox, rig.worker("one"));
    sandbox.plan(
        &[mutating("a", &format!("({}) &\necho $! > \"$SANDBOX/child\"; wait", held("never")))],
        &[],
    );
    let driver = sandbox.start(&rig.run());
    let child = sandbox.noted("child");
    sandbox.run("flight abandon p");
    assert_eq!(exit_code(driver), Some(13));
    eventually("the leg's child is gone", || is_gone(child));
}

#[test]
fn the_namespace_and_the_key_follow_temporals_variables_and_the_key_goes_nowhere() {
    const KEY: &str = "plain-words-that-only-the-pool-knows";
    let Some(rig) = Rig::new() else { return };
    let sandbox = &rig.sandbox;
    let settings =
        [("TEMPORAL_NAMESPACE", "night"), ("TEMPORAL_API_KEY", KEY), ("TEMPORAL_TLS", "false")];
    let _worker = Owned::start(rig.worker_command("one", "legs").envs(settings));
    sandbox.plan(&[mutating("a", r#"echo "the key is $TEMPORAL_API_KEY"; exit 1"#)], &[]);
    sandbox.finish(sandbox.command(&rig.run()).envs(settings)).exits(11);

    let stream = sandbox.events("--type flight_armed")[0]["stream"].as_str().unwrap().to_owned();
    let history = rig.ask(&format!("workflow show -n night -o json -w {stream}/a.1@2")).ok().stdout;
    let payloads = history.split('"').filter_map(|word| BASE64_STANDARD.decode(word).ok());
    let history = payloads.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect();
    for text in [history, sandbox.run("export").ok().stdout] {
        assert!(text.contains("the key is ****") && !text.contains(KEY), "{text}");
    }
    let mut elsewhere = sandbox.command(&format!("{} --new", rig.run()));
    sandbox.finish(elsewhere.env("TEMPORAL_NAMESPACE", "nowhere")).exits(1).says("nowhere");
}

#[test]
fn a_pool_that_is_half_named_or_holds_a_login_is_refused() {
    let sandbox = Sandbox::with_repository();
    diamond(&sandbox);
    let run = |flags: &str| sandbox.refuses(&format!("{RUN} --temporal 127.0.0.1:1 {flags}"), 2);
    run("--queue q").says("--remote");
    run("--queue q --remote https://token@localhost/r.git").says("holds a login");
    run("--queue q --remote origin").says("not a URL");
}
