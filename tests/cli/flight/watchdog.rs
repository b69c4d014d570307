//! Legs that hang, go quiet, flood their log or run out of quota.

use rustix::process::{Signal, kill_process_group};
use serde_json::{Value, json};

use super::process::{RESUME, RUN, crash, exit_code, is_gone, signal};
use super::{graph, held, leg, mutating, with};
use crate::sandbox::{Sandbox, eventually};

/// A leg that never ends, with a grandchild that ignores SIGTERM and notes its id.
fn stubborn() -> Value {
    let grandchild =
        format!("trap \"\" TERM; echo $$ > \"$SANDBOX/grandchild\"; {}", held("never"));
    leg("a", &format!("(sh -c '{grandchild}' & wait) & wait"))
}

/// Plans legs that have no `run`, and gives the arguments that fly them with `script` as the agent.
fn plan_for_agent(sandbox: &Sandbox, ids: &[&str], script: &str) -> String {
    let node = |id| json!({"id": id, "description": "Work"});
    sandbox.plan(&ids.iter().map(node).collect::<Vec<_>>(), &[]);
    let note = r#"echo "$CONTRAIL_NODE.$CONTRAIL_ATTEMPT" >> "$SANDBOX/launches""#;
    let done =
        r#"echo '{"done_condition_met": true, "what_proved": "It works"}' > "$CONTRAIL_REPORT""#;
    sandbox.put_on_path("agent", &format!("{note}\n{script}\n{done}"));
    format!("{RUN} --worker agent")
}

fn nodes_of(sandbox: &Sandbox, event_type: &str) -> Vec<Value> {
    sandbox.recorded(event_type).iter().map(|data| data["node"].clone()).collect()
}

#[test]
fn a_timeout_ends_the_whole_process_group() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[with(stubborn(), json!({"timeout_secs": 2}))], &[]);
    sandbox.run(RUN).exits(11).says("timed out after 2");
    let grandchild = sandbox.noted("grandchild");
    eventually("the grandchild is gone", || is_gone(grandchild));
}

#[test]
fn abandon_ends_the_whole_process_group_with_or_without_a_driver() {
    for has_driver in [true, false] {
        let sandbox = Sandbox::new();
        sandbox.plan(&[stubborn()], &[]);
        let mut driver = sandbox.start(RUN);
        let grandchild = sandbox.noted("grandchild");
        if !has_driver {
            driver.kill().unwrap();
        }
        sandbox.run("flight abandon p").says("ABANDONED");
        eventually("the grandchild is gone", || is_gone(grandchild));
        assert_eq!(exit_code(driver), has_driver.then_some(13));
    }
}

#[test]
fn an_adopted_leg_still_times_out_and_its_work_is_kept() {
    let sandbox = Sandbox::with_repository();
    let script =
        format!("echo half > a; echo $$ > \"$SANDBOX/a\"; kill -9 $PPID\n{}", held("never"));
    sandbox.plan(&[with(mutating("a", &script), json!({"timeout_secs": 2}))], &[]);
    assert_eq!(sandbox.run(RUN).code, None);
    sandbox.run(RESUME).exits(11).says("timed out after 2");
    assert!(is_gone(sandbox.noted("a")));
    assert_eq!(sandbox.git_says("show $(git branch --list 'leg/*'):a"), "half");
}

#[test]
fn time_that_the_driver_was_suspended_counts_toward_no_deadline() {
    let sandbox = Sandbox::new();
    // The leg suspends the driver for longer than both limits, and then lives through two ticks.
    let script = "sleep 0.3; kill -STOP $PPID; sleep 5; kill -CONT $PPID; sleep 0.5";
    sandbox.plan(&[with(leg("a", script), json!({"timeout_secs": 4}))], &[]);
    sandbox.run(&format!("{RUN} --stall-secs 4")).ok();
    assert!(sandbox.recorded("attempt_stalled").is_empty());
}

#[test]
fn a_dead_and_a_hung_leg_are_flagged_but_not_one_that_prints_or_edits() {
    let sandbox = Sandbox::with_repository();
    let busy = |id, work: &str| {
        mutating(id, &held("all").replace("do sleep", &format!("do {work}; sleep")))
    };
    let nodes = [
        mutating("dies", &format!("echo $$ > \"$SANDBOX/dies\"\n{}", held("never"))),
        mutating("hangs", &format!("{}\necho back\n{}", held("hangs"), held("all"))),
        busy("edits", "mkdir -p deep; echo more >> deep/notes"),
        busy("prints", "echo more"),
    ];
    sandbox.plan(&nodes, &[]);
    let driver = sandbox.start_with_notices(&format!("{RUN} --stall-secs 3"));
    kill_process_group(sandbox.noted("dies"), Signal::KILL).unwrap();
    sandbox.until_notified_of("leg hangs has stalled");
    assert_eq!(sandbox.status()["liveness"], "stalled");
    sandbox.run("flight status p").ok().says("FLYING (stalled)").says("was killed by signal 9");
    sandbox
        .run("flight why p hangs")
        .ok()
        .says("no output and no file change")
        .says("pause p --now");

    sandbox.release("hangs");
    eventually("it shows life", || !sandbox.recorded("attempt_revived").is_empty());
    sandbox.release("all");
    assert_eq!(exit_code(driver), Some(11));
    assert!(nodes_of(&sandbox, "attempt_stalled").iter().all(|node| node == "hangs"));
    assert_eq!(nodes_of(&sandbox, "leg_failed"), ["dies"]);
}

#[test]
fn a_stall_in_setup_is_cleared_when_the_worker_shows_life() {
    let sandbox = Sandbox::with_repository();
    let nodes = [mutating("a", &format!("echo working\n{}", held("a")))];
    sandbox
        .write("dag.json", with(graph(&nodes, &[]), json!({"setup": held("setup")})).to_string());
    let driver = sandbox.start(&format!("{RUN} --stall-secs 1"));
    eventually("the setup stalls", || sandbox.status()["liveness"] == "stalled");
    sandbox.release("setup");
    eventually("it shows life", || !sandbox.recorded("attempt_revived").is_empty());
    sandbox.release("a");
    assert_eq!(exit_code(driver), Some(0));
}

#[test]
fn a_check_that_hangs_while_landing_is_flagged_too() {
    let sandbox = Sandbox::with_repository();
    sandbox.plan(&[with(mutating("a", "touch a"), json!({"check": held("check")}))], &[]);
    let driver = sandbox.start_with_notices(&format!("{RUN} --stall-secs 2"));
    sandbox.until_notified_of("leg a has stalled");
    sandbox.run("flight status p").ok().says("FLYING (stalled)");
    signal(&driver, Signal::TERM);
    assert_eq!(exit_code(driver), Some(12));
    sandbox.release("check");
    sandbox.run(RESUME).ok();
    assert_eq!((sandbox.launches(), sandbox.landed_nodes()), (vec!["a".into()], vec!["a".into()]));
}

#[test]
fn a_leg_out_of_quota_waits_through_a_restart_and_goes_on_in_the_same_attempt() {
    let sandbox = Sandbox::with_repository();
    let script = r#"echo part >> work
        if [ $(wc -l < work) = 1 ]; then echo '{"retry_after_secs": 3}' > "$CONTRAIL_REPORT"; exit 75; fi"#;
    let driver = sandbox.start(&plan_for_agent(&sandbox, &["a"], script));
    sandbox.until_written("launches");
    eventually("it waits", || !sandbox.recorded("attempt_deferred").is_empty());
    crash(driver);
    sandbox.run(RESUME).ok();
    assert_eq!(sandbox.launches(), ["a.1", "a.1"]);
    assert_eq!(sandbox.git_says("show flight/p:work"), "part\npart");
    let until = &sandbox.recorded("attempt_deferred")[0]["until"];
    let continued = &sandbox.events("--type attempt_continued")[0]["at"];
    assert!(continued.as_str().unwrap() >= until.as_str().unwrap(), "{continued} {until}");
}

#[test]
fn waiting_for_quota_says_until_when_and_keeps_its_work() {
    let sandbox = Sandbox::with_repository();
    let script = r#"touch half; echo '{"retry_after_secs": 9000}' > "$CONTRAIL_REPORT"; exit 75"#;
    let driver = sandbox.start(&plan_for_agent(&sandbox, &["a"], script));
    eventually("it waits", || sandbox.run("flight why p a").stdout.contains("waits until"));

    sandbox.run("flight abandon p").says("ABANDONED");
    assert_eq!(exit_code(driver), Some(13));
    assert_eq!(sandbox.git_says("diff --name-only main $(git branch --list 'leg/*')"), "half");
}

#[test]
fn a_login_error_stops_launching_and_charges_no_attempt() {
    let sandbox = Sandbox::with_repository();
    let run = plan_for_agent(
        &sandbox,
        &["a", "b"],
        r#"[ -e "$SANDBOX/go-login" ] || exit 77; touch $CONTRAIL_NODE"#,
    );
    sandbox.run(&format!("{run} --jobs 1")).exits(12).says("not logged in").says(RESUME);
    assert_eq!(sandbox.launches(), ["a.1"]);
    sandbox.release("login");
    sandbox.run(RESUME).ok();
    assert_eq!(sandbox.launches(), ["a.1", "a.1", "b.1"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_gigabyte_of_output_leaves_the_drivers_memory_flat() {
    let sandbox = Sandbox::new();
    // An agent's output is parsed as well as hashed. Most of this one is a hole, to spare the disk.
    let flood = r#"grep VmHWM /proc/$(cat "$SANDBOX/driver")/status > "$SANDBOX/before"
        head -c 16M /dev/zero; truncate -s 1G "$CONTRAIL_HOME"/flights/*/logs/flood.1.log || exit
        printf '\nthe end\n'; exit 1"#;
    sandbox.put_on_path("claude", flood);
    let agent = json!({"id": "flood", "description": "Print", "mutating": false});
    let measure =
        format!(r#"{}; grep VmHWM /proc/$PPID/status > "$SANDBOX/after""#, held("measure"));
    let nodes = [leg("note", super::process::NOTE_DRIVER), agent, leg("measure", &measure)];
    sandbox.plan(&nodes, &[("note", "flood")]);
    let driver = sandbox.start(&format!("{RUN} --worker claude --no-sandbox"));
    sandbox.until_node_is("flood", "failed");
    sandbox.release("measure");
    assert_eq!(exit_code(driver), Some(11));
    let kib = |name| {
        sandbox.until_written(name).split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()
    };
    assert!(kib("after") < kib("before") + (24 << 10), "{} to {}", kib("before"), kib("after"));
    assert!(sandbox.status()["failed"][0]["tail"].as_str().unwrap().ends_with("the end"));
}
