//! A heartbeat that is killed, and what comes after it.

use std::fs::File;

use rustix::process::{Pid, Signal, getpgid, kill_process_group};

use super::{Agent, BLOCK, PLAN, RUN};
use crate::flight::held;
use crate::flight::process::{crash, exit_code, is_gone, signal};
use crate::sandbox::eventually;

const TURNS: &str = "planner1 executor1 evaluator1 executor2 evaluator2";

/// An agent whose role waits in `turn` until it is released. Its first evaluation is a fail.
fn waiting_in(turn: &str) -> Agent {
    let wait =
        format!(r#"echo $$ $(readlink /proc/self/ns/pid) > "$SANDBOX/role"; {}"#, held("role"));
    Agent::with_roles(&format!(
        "*) if [ $turn = {turn} ]; then {wait}; fi; [ $turn != evaluator1 ] || fail;;"
    ))
}

/// The agent, and the role that has outlived its heartbeat.
fn killed_in(turn: &str) -> (Agent, Pid) {
    let agent = waiting_in(turn);
    let driver = agent.start(RUN);
    let role = agent.noted("role");
    crash(driver);
    (agent, role)
}

#[test]
fn a_role_that_survives_is_adopted_in_each_phase() {
    for turn in TURNS.split(' ') {
        let (agent, _) = killed_in(turn);
        let mut resume = agent.command("episode run --resume");
        let resumed = resume.stderr(File::create(agent.root.join("notes")).unwrap());
        let resumed = resumed.stdout(std::process::Stdio::null()).spawn().unwrap();
        agent.until_written("notes");
        agent.release("role");
        assert_eq!((exit_code(resumed), agent.turns()), (Some(0), TURNS.into()));
        agent.assert_ended("completed", 2, "passed");
    }
}

#[test]
fn a_role_that_finished_unwatched_is_not_repeated() {
    let (agent, role) = killed_in("executor1");
    agent.release("role");
    eventually("the role has finished", || is_gone(role));
    agent.takes(&["run --resume", "run --resume"]);
    assert_eq!(agent.turns(), TURNS);
}

#[test]
fn only_the_role_that_died_too_is_run_again_in_each_phase() {
    for turn in ["planner1", "executor1", "evaluator1"] {
        let (agent, role) = killed_in(turn);
        kill_process_group(getpgid(Some(role)).unwrap(), Signal::KILL).unwrap();
        eventually("the role is gone", || is_gone(role));
        agent.release("role");
        agent.takes(&["run --resume"]);
        assert_eq!(agent.turns(), TURNS.replace(turn, &format!("{turn} {turn}")));
        agent.assert_ended("completed", 2, "passed");
    }
}

#[test]
fn a_new_heartbeat_ends_the_role_that_was_left_running() {
    let (agent, role) = killed_in("executor1");
    agent.takes(&["begin --heartbeat next"]);
    eventually("the role is gone", || is_gone(role));
    assert_eq!(agent.ask("stats")["interrupted"], 1);
}

#[test]
fn ctrl_c_stops_the_role_and_pauses() {
    let agent = waiting_in("executor1");
    let driver = agent.start(RUN);
    let role = agent.noted("role");
    signal(&driver, Signal::INT);
    assert_eq!(exit_code(driver), Some(12));
    eventually("the role is gone", || is_gone(role));
    assert_eq!(agent.latest()["status"], "in_progress");
}

#[test]
fn the_mail_that_a_crash_held_back_is_sent_once() {
    let agent = Agent::with_roles("executor1) exit 1;;");
    agent.write("mailbox/human.jsonl", r#"{"id": "mail.cut sho"#);
    let mailbox = File::open(agent.workspace.join("mailbox/human.jsonl")).unwrap();
    mailbox.lock().unwrap();
    let driver = agent.start(RUN);
    eventually("the episode has closed", || !agent.recorded("episode_closed").is_empty());
    crash(driver);
    mailbox.unlock().unwrap();
    assert!(agent.sent().is_empty());

    for _ in 0..2 {
        agent.episode("run --resume").exits(11);
        agent.assert_ended("failed", 0, "the executor exited 1");
    }
}

#[test]
fn mail_that_was_sent_but_not_yet_recorded_is_not_sent_again() {
    let timer = "timer add Review --date 2026-01-02 --time 09:00";
    let agent = Agent::after(&[timer, "begin", "packet planner", PLAN, BLOCK]);
    // The errands are recorded together, so one that fails leaves them as a crash would.
    agent.write("Runtime/scheduled_delivered.json", "[");
    agent.episode("close").ok().says("tries again");
    assert_eq!((agent.sent().len(), agent.recorded("errands_run").len()), (1, 0));
    agent.write("Runtime/scheduled_delivered.json", "[]");
    agent.takes(&["begin"]);
    assert_eq!((agent.sent().len(), agent.recorded("errands_run").len()), (1, 1));
}
