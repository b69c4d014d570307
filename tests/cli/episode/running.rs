//! `run`, with real processes as its roles.

use serde_json::json;

use super::{Agent, BLOCK, RUN, each};
use crate::flight::held;
use crate::flight::process::{exit_code, is_gone};
use crate::sandbox::eventually;

#[test]
fn a_first_round_pass_closes_the_todos_that_the_evaluator_names() {
    let agent =
        Agent::with_roles(r#"evaluator1) say '{"verdict": "pass", "todos_done": ["t1", "t9"]}';;"#);
    agent.takes(&["todo add Links", "todo add Other"]);
    agent.run(RUN).ok().says("there is no todo \"t9\"");
    assert_eq!(agent.turns(), "planner1 executor1 evaluator1");
    agent.assert_ended("completed", 1, "passed evaluation 1");
    assert_eq!(each(&agent.ask("packet planner")["todos"], "title"), ["Other"]);
}

#[test]
fn a_fail_is_fixed_and_passes() {
    let agent = Agent::with_roles("evaluator1) fail;;");
    agent.run(RUN).ok();
    assert_eq!(agent.turns(), "planner1 executor1 evaluator1 executor2 evaluator2");
    let retry = agent.read_json("executor2.json");
    assert_eq!(retry["required_fixes"], json!(["Fix 1"]));
    assert!(retry["prompt"].as_str().unwrap().contains("Try 1"));
    agent.assert_ended("completed", 2, "passed evaluation 2");
    assert_eq!(agent.ask("stats")["usage"]["tokens"], 200);
}

#[test]
fn three_fails_end_it() {
    let agent = Agent::with_roles("evaluator*) fail;;");
    agent.run(RUN).exits(11);
    assert!(agent.turns().ends_with("evaluator2 executor3 evaluator3"));
    agent.assert_ended("failed", 3, "Still required: Fix 3");
}

#[test]
fn a_blocker_ends_it_unjudged() {
    let agent =
        Agent::with_roles(r#"executor1) say '{"summary": "Stopped", "blockers": "No key"}';;"#);
    agent.run(RUN).exits(11);
    assert_eq!(agent.turns(), "planner1 executor1");
    agent.assert_ended("failed", 0, "No key");
}

#[test]
fn a_role_that_crashes_or_returns_nonsense_fails_the_episode() {
    for (case, why) in [
        ("planner1) exit 3", "the planner exited 3"),
        ("executor1) kill -9 $$", "the executor exited 137"),
        ("executor1) exit", "the executor wrote no report"),
        ("planner1) say 'Sure, here is a plan'", "the planner returned an unusable report"),
        ("planner1) say '{}'", "has no objective"),
        (r#"executor1) printf '\377\376\377' > "$CONTRAIL_REPORT"; exit"#, "unusable report"),
        (r#"executor1) say '{"summary": "Done", "status": "completed"}'"#, "may not set"),
        (r#"evaluator1) say '{"verdict": "mostly"}'"#, "neither pass nor fail"),
        (r#"evaluator1) say '{"verdict": "fail"}'"#, "required fix"),
    ] {
        let agent = Agent::with_roles(&format!("{case};;"));
        agent.run(RUN).exits(11);
        agent.assert_ended("failed", 0, why);
    }
}

#[test]
fn a_role_that_hangs_is_ended() {
    let agent = Agent::with_roles(&format!(
        r#"planner1) echo $$ $(readlink /proc/self/ns/pid) > "$SANDBOX/role"; {};;"#,
        held("never")
    ));
    agent.run(&format!("{RUN} --timeout-secs 2")).exits(11);
    agent.assert_ended("failed", 0, "the planner timed out");
    eventually("the role is gone", || is_gone(agent.noted("role")));
}

#[test]
fn a_role_cannot_take_the_steps_itself() {
    let agent = Agent::with_roles(
        r#"executor1) for step in 'executed --summary Done' 'todo done t1 --force' 'block --reason No'; do
            contrail episode $step; printf '%s ' $? >> codes
        done
        env -u CONTRAIL_EPISODE contrail episode executed --summary Done; printf $? >> codes;;"#,
    );
    agent.takes(&["todo add Links"]);
    // In the sandbox it could not even open the journal.
    agent.run(&format!("{RUN} --no-sandbox")).ok();
    assert_eq!(agent.read("codes"), "4 4 4 4");
}

#[test]
fn a_person_can_give_up_an_episode_that_is_running() {
    for steps in [&[BLOCK][..], &[BLOCK, "close"]] {
        let agent = Agent::with_roles(&format!(
            r#"executor1) echo $$ $(readlink /proc/self/ns/pid) > "$SANDBOX/role"; {};;"#,
            held("role")
        ));
        let driver = agent.start(RUN);
        agent.noted("role");
        agent.refuses(RUN, 3).says("a heartbeat is running");
        agent.takes(steps);
        agent.release("role");
        assert_eq!(exit_code(driver), Some(11));
        assert_eq!(agent.latest()["outcome"], "Failed on a blocker: The site is down");
    }
}

#[test]
fn a_role_with_no_quota_pauses_the_heartbeat() {
    let agent = Agent::with_roles("executor1) [ -e quota ] || exit 75;;");
    agent.run(&format!("{RUN} --heartbeat one")).exits(12).says("run --resume");
    agent.write("quota", "");
    agent.is_refused("run --resume --heartbeat two").says("not carried into another");
    agent.takes(&["run --resume --heartbeat one"]);
    assert_eq!(agent.turns(), "planner1 executor1 executor1 evaluator1");
    agent.assert_ended("completed", 1, "passed");
}

#[test]
fn nothing_begins_until_every_role_has_a_worker() {
    let agent = Agent::new();
    agent.refuses("episode run --planner true", 2).says("play the executor");
    agent.refuses("episode run --worker true --evaluator no-such-agent", 2).says("not installed");
    agent.is_refused("run --resume");
}

#[test]
fn claude_plays_one_role_and_commands_the_others() {
    let agent = Agent::with_roles("");
    let result = json!({"type": "result", "subtype": "success", "usage": {"input_tokens": 7},
                        "structured_output": {"verdict": "pass", "observations": ["skill: scan"]}});
    agent
        .put_on_path("claude", &format!(r#"echo "$@" > arguments; cat > prompt; echo '{result}'"#));
    agent.run(&format!("{RUN} --evaluator claude --evaluator-model opus")).ok();

    assert_eq!(agent.turns(), "planner1 executor1");
    let (arguments, prompt) = (agent.read("arguments"), agent.read("prompt"));
    assert!(arguments.contains("--model opus") && arguments.contains(r#"["pass","fail"]"#));
    assert!(prompt.starts_with("You judge") && prompt.contains("Try 1"), "{prompt}");
    assert_eq!(each(&agent.ask("observations"), "text"), ["scan"]);
    assert_eq!(agent.ask("stats")["usage"]["tokens"], 107);
}

#[test]
fn the_example_fails_once_and_then_passes() {
    let agent = Agent::new();
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/examples/episode/.");
    agent.finish(agent.program("cp").args(["-R", example, "."])).ok();
    agent.takes(&["run --domain garden --title 'Tidy the seed list'"]);
    agent.assert_ended("completed", 2, "passed evaluation 2");
    assert_eq!(agent.read("seeds.txt"), "basil\nleek\nsage\n");
}
