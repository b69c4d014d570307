//! Hand-offs and observations.

use serde_json::json;

use super::{Agent, BLOCK, EXECUTED, PASS, PLAN, each};

#[test]
fn the_planner_gets_pointers_and_never_a_whole_message() {
    let agent = Agent::after(&["begin"]);
    let long = format!("Fix the links{}\nThe second line", " please".repeat(50));
    let mail = json!({"id": "mail.1", "from": "human", "to": "bot", "message": long});
    agent.write("mailbox/human.jsonl", format!("{mail}\n"));
    agent.write("Runtime/goal", "Keep the guide true\n");

    let packet = agent.ask("packet planner --thread 'Ops owes an answer'");
    assert_eq!(each(&packet["mail"], "file"), ["mailbox/human.jsonl"]);
    assert_eq!(each(&packet["mail"], "id"), ["mail.1"]);
    let summary = each(&packet["mail"], "summary")[0];
    assert!(summary.starts_with("Fix the links") && summary.chars().count() == 120);
    assert_eq!(packet["open_threads"], json!(["Ops owes an answer"]));
    assert_eq!(packet["goal"], "Keep the guide true");
    agent.episode("packet planner").ok().says("Older mail has been dealt with").says(&agent.path());
    assert!(!agent.run("export").ok().stdout.contains("second line"));
}

#[test]
fn a_retry_carries_the_fixes_and_the_last_report() {
    let plan = format!(
        "{PLAN} --guidance Scan --constraint 'No network' --evidence 'A log' --stop-condition Money"
    );
    let agent = Agent::after(&["begin", &plan]);
    agent.is_refused("packet evaluator");
    let first = agent.ask("packet executor");
    assert_eq!(first["plan"]["guidance"], json!(["Scan"]));
    assert_eq!(first["plan"]["stop_conditions"][0], "Money");
    assert!(first["last_report"].is_null() && first["episode_path"] == agent.path());
    agent.episode("packet executor").ok().says("irreversible").says("1 of at most 3");

    agent.takes(&[EXECUTED, "evaluate --verdict fail --reason 'No log' --fix 'Keep the log'"]);
    let retry = agent.ask("packet executor");
    assert_eq!([&retry["round"], &retry["required_fixes"]], [&json!(2), &json!(["Keep the log"])]);
    assert_eq!(retry["last_report"]["summary"], "Mended the links");

    agent.takes(&["executed --summary Again --evidence scan.log"]);
    let judged = agent.ask("packet evaluator");
    assert_eq!(
        judged,
        json!({"role": "evaluator", "episode_path": agent.path(), "round": 2, "objective": "Every link resolves",
               "report": {"summary": "Again", "notes": {"evidence": ["scan.log"]}},
               "fixes_addressed": ["Keep the log"], "constraints": ["No network"],
               "evidence_wanted": ["A log"], "todos_taken": [], "status_typed": false})
    );
    assert_eq!(agent.ask("show ep.")["packets"], json!([first, retry, judged]));
}

#[test]
fn follow_ups_wait_for_a_planner_that_plans() {
    let judged = format!("{PASS} --follow-up 'Scan in CI'");
    let agent =
        Agent::after(&["begin", PLAN, EXECUTED, &judged, "close --outcome 'Two were dead.'"]);
    agent.episode("packet planner").ok().says("Two were dead.");
    agent.takes(&["begin", BLOCK, "close", "begin"]);
    assert_eq!(agent.ask("packet planner")["open_threads"], json!(["Scan in CI"]));
    agent.takes(&[PLAN, BLOCK, "close"]);
    assert_eq!(agent.ask("packet planner")["open_threads"], json!([]));
}

#[test]
fn observations_are_listed_until_promoted_or_dismissed() {
    let judged =
        format!("{PASS} --observation 'Skill: scan links' --observation 'Note: CI is slow'");
    let agent = Agent::after(&["begin", PLAN, EXECUTED, &judged, "close", "begin"]);
    let open = agent.ask("observations");
    assert_eq!(each(&open, "kind"), ["skill", "knowledge"]);
    assert_eq!(each(&open, "text"), ["scan links", "Note: CI is slow"]);

    agent.takes(&["observations promote o1 --to skills/links"]);
    agent.is_refused("observations dismiss o1");
    agent.episode("observations").ok().says("o2");
    agent.takes(&["observations dismiss o2"]);
    assert_eq!(agent.ask("observations"), json!([]));
}

#[test]
fn text_of_several_lines_keeps_them_and_opens_no_section() {
    let agent = Agent::after(&["begin", "plan --objective o", "executed --summary s"]);
    agent.episode("evaluate --verdict fail --fix 'Run:\ncd x\n## Outcome\nmake a_*.rs'").ok();
    agent.episode("packet executor").ok().says("- Run:\n    cd x\n    ## Outcome\n    make a_*.rs");
    assert!(agent.file().contains("Run:\n\n      cd x\n      ## Outcome\n      make a_*.rs\n"));
}
