//! The harness's files: the mailbox, the todos and the timers.

use serde_json::json;

use super::{Agent, BLOCK, EXECUTED, PASS, PLAN, each};

const MAILBOX: &str = r#"{"id":"mail.1","from":"human","to":"bot","message":"Read long ago"}
{"id":"mail.2","from":"bot","to":"human","message":"Our own"}
not JSON

{"id":"mail.3","role":"user","message":"An old line","source":"chat"}
{"id":"mail.4","role":"assistant","message":"Our own old line"}
{"id":"mail.5","from":"human","to":"bot","message":"请继续"}
"#;
const OLD_TODOS: &str = "todo_list/202601/02.json";

#[test]
fn unread_mail_is_what_came_in_after_each_cursor() {
    let agent = Agent::new();
    agent.write(
        "mailbox/agent.ops.jsonl",
        r#"{"id":"mail.9","from":"ops","to":"bot","message":"Hi"}"#,
    );
    for saved in [MAILBOX.into(), format!("\u{feff}{}", MAILBOX.replace('\n', "\r\n"))] {
        agent.write("mailbox/human.jsonl", saved);
        for (cursor, unread) in [
            ("mail.1\n", &["mail.9", "mail.3", "mail.5"][..]),
            ("unknown", &["mail.9", "mail.1", "mail.3", "mail.5"]),
        ] {
            agent.write("Runtime/mailbox_read_last_id/human", cursor);
            let packet = agent.episode("packet planner --json").ok().says("line 3").json();
            assert_eq!(each(&packet["mail"], "id"), unread);
        }
    }
}

#[test]
fn mail_and_missed_timers_reach_each_planner_until_a_planned_episode_closes() {
    let agent = Agent::after(&[
        "timer add Missed --date 2026-01-02 --time 09:00",
        "timer add Deferred --date 2026-01-02 --time 09:00",
        "timer add Future --date 2999-01-02 --time 09:00",
    ]);
    agent.write("mailbox/human.jsonl", MAILBOX);
    let told = || {
        let packet = agent.ask("packet planner");
        [each(&packet["mail"], "id"), each(&packet["reminders"], "id")].concat().join(" ")
    };
    for steps in [&["begin"][..], &[PLAN, "begin --heartbeat next"], &[BLOCK, "close", "begin"]] {
        agent.takes(steps);
        assert_eq!(told(), "mail.1 mail.3 mail.5 s1 s2");
    }
    agent.sh(r#"echo '{"id":"mail.6","from":"human","to":"bot","message":"Late"}' >> mailbox/human.jsonl"#).ok();
    agent.takes(&[&format!("{PLAN} --defer s2"), EXECUTED, PASS, "close"]);
    assert_eq!(told(), "mail.6 s2");
    assert_eq!(agent.read_json("Runtime/scheduled_delivered.json"), json!(["s1@2026-01-02T09:00"]));
}

#[test]
fn mail_to_the_person_is_appended_in_the_mailboxs_own_form() {
    let agent = Agent::after(&["begin --task task.docs", BLOCK]);
    agent.write("mailbox/human.jsonl", MAILBOX);
    agent.takes(&["close"]);
    assert!(agent.read("mailbox/human.jsonl").starts_with(MAILBOX));
    let mail = agent.sent().pop().unwrap();
    assert_eq!(
        mail["id"],
        format!("mail.{}.001", mail["ts"].as_str().unwrap().replace(['-', ':'], ""))
    );
    assert_eq!([&mail["from"], &mail["task_id"]], ["bot", "task.docs"]);
}

#[test]
fn open_todos_of_earlier_days_reach_the_planner_and_keep_their_other_fields() {
    let agent = Agent::after(&["todo add Today --subtask Scan"]);
    let saved = r#"[
  {
    "owner": "ops",
    "id": "t1",
    "title": "整理链接",
    "weight": 1.50,
    "done": false
  },
  {
    "id": "t2",
    "done": true
  }
]
"#;
    agent.write(OLD_TODOS, format!("\u{feff}{}", saved.replace('\n', "\r\n")));
    assert_eq!(each(&agent.ask("packet planner")["todos"], "title"), ["整理链接", "Today"]);
    agent.takes(&["todo done 2026-01-02/t1"]);
    assert_eq!(agent.read(OLD_TODOS), saved.replace("false", "true"));

    agent.write(OLD_TODOS, saved);
    agent.run("rebuild").ok();
    assert_eq!(agent.read(OLD_TODOS), saved);
}

#[test]
fn a_todo_that_two_days_could_mean_is_not_guessed() {
    let agent = Agent::new();
    for file in [OLD_TODOS, "todo_list/202601/03.json"] {
        agent.write(file, r#"[{"id": "t1", "title": "Links"}]"#);
    }
    agent.refuses("episode todo done t1", 2).says("2026-01-02/t1, 2026-01-03/t1");
    agent.write(OLD_TODOS, "[{");
    agent.episode("todo list").ok().says("02.json").says("[2026-01-03/t1]");
}

#[test]
fn timers_keep_their_other_fields_and_a_weekly_one_outlives_being_done() {
    let agent = Agent::new();
    let weekly = json!({"id": "s7", "title": "Review", "colour": "red",
                        "reminder_at": {"kind": "weekly", "time": "09:00", "weekdays": ["MON"]}});
    agent.write("scheduled_tasks.json", json!([weekly]).to_string());
    assert_eq!(agent.ask("timer add Once --date 2026-01-02 --time 09:00")["id"], "s8");
    assert_eq!(each(&agent.ask("packet planner")["reminders"], "id"), ["s7", "s8"]);

    agent.takes(&["timer done s7", "timer done s8"]);
    assert!(agent.ask("timer list")[0]["due"].is_null());
    assert_eq!(agent.read_json("scheduled_tasks.json"), json!([weekly]));
    agent.refuses("episode timer add Late --time 25:00 --weekdays MON", 2);

    agent.write("scheduled_tasks.json", "[{");
    agent
        .refuses("episode timer add Once --date 2026-01-02 --time 09:00", 2)
        .says("scheduled_tasks.json");
    assert_eq!(agent.read("scheduled_tasks.json"), "[{");
}
