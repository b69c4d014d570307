//! What one heartbeat hands to the next, and to a person.

use serde_json::json;

use super::{Agent, BLOCK, EXECUTED, FAIL, PLAN, RUN, each};

#[test]
fn deferred_mail_reaches_each_planner_until_one_deals_with_it() {
    let agent = Agent::after(&["begin"]);
    let mail =
        |n| json!({"id": format!("mail.{n}"), "from": "human", "to": "bot", "message": "Hi"});
    agent.write("mailbox/human.jsonl", format!("{}\n{}\n{}\n", mail(1), mail(10), mail(2)));
    let shown = |plan: &str| {
        let packet = agent.ask("packet planner");
        agent.takes(&[plan, BLOCK, "close", "begin"]);
        each(&packet["mail"], "id").join(" ")
    };
    assert_eq!(shown(&format!("{PLAN} --defer mail.10 --take mail.1")), "mail.1 mail.10 mail.2");
    // This planner is handed nothing, and so deals with nothing.
    agent.takes(&[PLAN, BLOCK, "close", "begin"]);
    assert_eq!(shown(&format!("{PLAN} --defer 'mail.10: it needs a key'")), "mail.10");
    assert_eq!(shown(PLAN), "mail.10");
    assert_eq!(shown(PLAN), "");
}

#[test]
fn under_run_follow_ups_become_todos_and_advice_reaches_the_file_and_the_next_planner() {
    let agent = Agent::with_roles(
        r#"evaluator1) say '{"verdict": "fail", "fixes": "Again", "follow_ups": "Scan in CI", "advice": "Drop s1"}';;
        evaluator2) say '{"verdict": "pass", "follow_ups": ["Scan in CI", "Tell ops"]}';;"#,
    );
    agent.run(RUN).ok();
    assert!(agent.file().ends_with("- Tell ops\n\n### Advice\n\n- Drop s1\n"), "{}", agent.file());
    agent.run(RUN).ok();
    let packet = agent.read_json("planner1.json");
    assert_eq!(each(&packet["todos"], "title"), ["Scan in CI", "Tell ops"]);
    assert_eq!(packet["open_threads"], json!(["The evaluator advises: Drop s1"]));
    assert_eq!(each(&agent.ask("todo list"), "id"), ["t1", "t2"]);
    assert_eq!(agent.run("verify --json").ok().json()["files"], 10);
}

#[test]
fn run_hands_its_task_to_the_planner_and_keeps_it_over_a_pause() {
    let agent = Agent::with_roles("planner1) [ -e paused ] || { touch paused; exit 75; };;");
    agent.refuses(&format!("{RUN} ' '"), 2).says("blank");
    agent.run(&format!("{RUN} 'Mend the links\nin the guide'")).exits(12);

    let inbox = agent.run("inbox --json").ok().json();
    assert_eq!(each(&inbox, "kind"), ["paused_episode"]);
    agent.sh(&format!("cd /; {}", each(&inbox, "command")[0])).ok();
    let packet = agent.read_json("planner1.json");
    assert_eq!(packet["request"], "Mend the links\nin the guide");
    assert!(packet["prompt"].as_str().unwrap().contains("- Mend the links"));
    assert_eq!(agent.latest()["title"], "Mend the links in the guide");
    assert_eq!(agent.run("inbox --json").ok().json(), json!([]));
}

#[test]
fn a_running_heartbeat_is_not_in_the_inbox() {
    let agent = Agent::with_roles("executor1) contrail inbox --json > inbox.json;;");
    agent.run(RUN).ok();
    assert_eq!(agent.read_json("inbox.json"), json!([]));
}

#[test]
fn an_unclosed_failure_and_an_observation_are_in_the_inbox() {
    let observed = format!("{FAIL} --observation 'Skill: scan links'");
    let agent = Agent::after(&["begin", PLAN, EXECUTED, FAIL, EXECUTED, FAIL, EXECUTED]);
    let inbox = || agent.run("inbox --json").ok().json();
    assert_eq!(inbox(), json!([]));
    agent.takes(&[&observed]);
    let listed = inbox();
    assert_eq!(each(&listed, "kind"), ["episode_to_close", "observation"]);
    agent.sh(&format!("cd /; {}", each(&listed, "command").join("; "))).ok();
    assert_eq!(each(&inbox(), "kind"), ["failed_episode"]);
}

#[test]
fn a_plan_takes_on_only_what_is_there() {
    let agent = Agent::after(&[
        "todo add Links",
        "timer add Review --date 2020-01-02 --time 09:00",
        "begin",
    ]);
    agent.is_refused(&format!("{PLAN} --take t1 --take t9")).says("no todo \"t9\"");
    agent.takes(&[&format!("{PLAN} --take t1 --take s1")]);

    let agent = Agent::with_roles(r#"planner1) say '{"objective": "Links", "takes": "t9"}';;"#);
    agent.run(RUN).ok().says("the plan does not take it on");
    assert_eq!(agent.read_json("evaluator1.json")["todos_taken"], json!([]));
}
