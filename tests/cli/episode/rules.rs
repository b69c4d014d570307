//! The steps, one command each, and what they refuse.

use super::{Agent, BLOCK, EXECUTED, FAIL, PASS, PLAN, each};

#[test]
fn an_episode_that_passes_has_the_whole_file() {
    let agent = Agent::new();
    let begun = agent.episode("begin --domain Docs --title 'Repair links' --task task.docs").ok();
    agent.takes(&[
        "plan --objective 'Links: all resolve' --why 'Readers asked' --guidance 'Scan first'",
        "executed --summary '## Outcome <b>' --change 'Mended two' --check 'None is dead'",
        "evaluate --verdict PASS --reason 'Ran the scan' --reflection 'Scan in CI'",
        "close --outcome 'Two were dead.' --follow-up 'Add the scan'",
    ]);

    // The stamp is the journal's own time.
    let events = agent.events("--stream episode");
    let at = |event_type| {
        events.iter().find(|event| event["type"] == event_type).unwrap()["at"].as_str().unwrap()
    };
    let (began, day) = (at("episode_begun"), &at("episode_closed")[..10]);
    let (month, stamp) = (began[..7].replace('-', "/"), began[..19].replace(['-', ':'], ""));
    assert_eq!(begun.stdout, format!("ep.{stamp}Z.docs.repair-links\n"));
    assert_eq!(
        agent.read(format!("Memory/episodes/{month}/ep--{stamp}Z--docs--repair-links.md")),
        include_str!("passed.md").replace("STAMP", &stamp).replace("DAY", day)
    );
}

#[test]
fn no_phase_is_skipped_or_repeated() {
    let agent = Agent::new();
    let order = ["begin", PLAN, EXECUTED, PASS, "close"];
    for due in order {
        for other in order.into_iter().filter(|other| *other != due) {
            agent.is_refused(other);
        }
        agent.takes(&[due]);
    }
    agent.assert_ended("completed", 1, "passed evaluation 1");
    agent.is_refused(&format!("{BLOCK} {}", agent.path())).says("it is completed");
}

#[test]
fn a_heartbeat_has_one_episode() {
    let agent = Agent::after(&["begin --heartbeat one"]);
    agent.is_refused("begin").says("is still open").says("contrail episode close");
    agent.is_refused("begin --heartbeat one").says("has had its episode");
    agent.takes(&[PLAN, EXECUTED, PASS, "close", "begin --heartbeat two"]);
    agent.is_refused("begin --heartbeat one").says("has had its episode");

    agent.write("other/notes", "");
    agent.takes(&["--dir other begin --heartbeat one"]);
}

#[test]
fn a_new_heartbeat_fails_what_was_left_open_and_tells_its_planner() {
    let agent = Agent::after(&["begin", PLAN, EXECUTED, PASS, BLOCK]);
    let left = agent.path();
    agent.episode("begin --heartbeat next").ok().says("closed as failed");
    assert_eq!(each(&agent.ask("list"), "status"), ["failed", "in_progress"]);
    assert!(agent.read(&left).contains("interrupted"));
    agent.episode("packet planner").ok().says("interrupted").says("The site is down").says(&left);
    assert_eq!(agent.sent().len(), 1);
}

#[test]
fn there_is_no_fourth_evaluation() {
    let agent = Agent::after(&["begin", PLAN, EXECUTED, FAIL]);
    agent.is_refused(PASS).says("the executor's turn");
    agent.is_refused("close");
    agent.takes(&[EXECUTED, FAIL, EXECUTED, FAIL]);
    for step in [EXECUTED, PASS, FAIL] {
        agent.is_refused(step).says("has had its 3 evaluations");
    }
    agent.takes(&["close"]);
    agent.assert_ended("failed", 3, "Mend the last link");
}

#[test]
fn a_fail_needs_a_fix() {
    let agent = Agent::after(&["begin", PLAN, EXECUTED]);
    agent.is_refused("evaluate --verdict fail --reason Thin").says("required fix");
    agent.is_refused("evaluate --verdict fail --fix ' '");
    agent.refuses("episode evaluate --verdict maybe", 2);
}

#[test]
fn the_executor_sets_no_status() {
    let agent = Agent::after(&["begin", PLAN]);
    agent.is_refused(&format!("{EXECUTED} --status completed")).says("may not set");
    agent.write("report.json", r#"{"summary": "Done", "Status": "completed"}"#);
    agent.is_refused("executed --file report.json").says("may not set");

    for line in ["status: completed", "  Status : completed"] {
        agent.write(
            agent.path(),
            agent.file().replace("eval_rounds: 0", &format!("{line}\neval_rounds: 1")),
        );
        agent.episode(EXECUTED).exits(4).says("taken out of the file");
        assert!(!agent.file().contains("completed") && agent.file().contains("eval_rounds: 0"));
    }
    agent.takes(&[EXECUTED]);
    agent.episode("packet evaluator").ok().says("A status was typed");
}

#[test]
fn a_todo_is_closed_only_after_a_pass() {
    let agent = Agent::after(&["todo add Links"]);
    for step in ["begin", PLAN, EXECUTED, FAIL, EXECUTED] {
        agent.takes(&[step]);
        agent.is_refused("todo done t1").says("has a PASS");
    }
    agent.is_refused("todo done t1 --force");
    agent.takes(&[PASS, "todo done t1"]);
    assert_eq!(agent.ask("todo list --all")[0]["done"], true);
}

#[test]
fn a_todo_that_a_failed_episode_took_on_is_for_a_person_to_close() {
    let agent = Agent::after(&["todo add Links", "begin", &format!("{PLAN} --take T1"), BLOCK]);
    agent.is_refused("close --todo-done t1");
    agent.takes(&["close"]);
    agent.is_refused("todo done t1").says("had no PASS");
    agent.sh("CONTRAIL_EPISODE=any contrail episode todo done t1 --force").exits(4);
    agent.takes(&["todo done t1 --force"]);
}

#[test]
fn a_blocker_fails_the_episode_whatever_the_verdict() {
    let reported = format!("{EXECUTED} --blocker 'The site is down'");
    for steps in [&[EXECUTED, PASS, BLOCK][..], &[&reported, PASS]] {
        let agent = Agent::after(&["begin", PLAN]);
        agent.takes(steps);
        agent.takes(&["close"]);
        agent.assert_ended("failed", 1, "The site is down");
    }
}

#[test]
fn raw_appends_meet_the_same_rules_and_write_the_same_files() {
    let agent = Agent::after(&["begin", PLAN]);
    let (stream, id) = (agent.events("")[0]["stream"].clone(), agent.latest()["id"].clone());
    let append = |event_type, data| {
        format!(r#"append {stream} {event_type} --data '{{"episode": {id}, {data}}}'"#)
    };
    let close = append("episode_closed", r#""status": "completed""#);
    agent.refuses(&close, 4).says("no phase may be skipped");
    agent.run(&append("episode_blocked", r#""reason": "No key""#)).ok();
    agent.refuses(&close, 4).says("cannot be completed");
    agent.run(&close.replace("completed", "failed")).ok();
    agent.assert_ended("failed", 0, "No key");
}

#[test]
fn of_several_that_begin_at_once_one_does() {
    let agent = Agent::new();
    let racers: Vec<_> = (0..4).map(|_| agent.start("episode begin")).collect();
    let won =
        racers.into_iter().filter_map(|mut racer| racer.wait().unwrap().success().then_some(()));
    assert_eq!((won.count(), each(&agent.ask("list"), "status")), (1, vec!["in_progress"]));
}
