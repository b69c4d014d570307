//! `flight logs`, as steps.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::scenes::RUN;
use super::scripted::one_leg;
use super::terminal::Terminal;
use super::{held, leg};
use crate::sandbox::Sandbox;

fn calls(id: &str, tool: &str, input: Value) -> Value {
    let call = json!({"type": "tool_use", "id": id, "name": tool, "input": input});
    json!({"type": "assistant", "message": {"content": [call]}})
}

fn answers(id: &str, is_error: bool, content: &str) -> Value {
    let result =
        json!({"type": "tool_result", "tool_use_id": id, "is_error": is_error, "content": content});
    json!({"type": "user", "message": {"content": [result]}})
}

fn chunk(kind: &str, text: &str) -> Value {
    let update = json!({"sessionUpdate": format!("agent_{kind}_chunk"), "content": {"text": text}});
    json!({"jsonrpc": "2.0", "method": "session/update", "params": {"update": update}})
}

fn lines(values: &[Value]) -> String {
    values.iter().map(|value| format!("{value}\n")).collect()
}

#[test]
fn one_log_of_three_agents_and_a_check_reads_as_steps() {
    let command = json!({"id": "0", "type": "command_execution", "command": "/bin/sh -lc 'npm test'",
                         "exit_code": 0, "status": "completed"});
    let update = json!({"sessionUpdate": "tool_call_update", "toolCallId": "t", "kind": "edit", "status": "completed",
                        "content": [{"type": "diff", "path": "b.js", "oldText": "1\n2\n", "newText": "1\n3\n4\n"}]});
    let output = lines(&[
        calls(
            "1",
            "Edit",
            json!({"file_path": "a.js", "old_string": "a\n", "new_string": "b\nc\n"}),
        ),
        calls("2", "Bash", json!({"command": "make\u{1b}[2J"})),
        answers("2", true, "Exit code 2\n1\n2\n3\n4\n5\nsesame-4242"),
        answers("1", false, "Edited"),
        json!({"type": "item.completed", "item": command}),
        chunk("thought", "So"),
        chunk("message", "It is sesa"),
        chunk("message", "me-4242.\nBye"),
        json!({"jsonrpc": "2.0", "method": "session/update", "params": {"update": update}}),
        json!({"type": "mine"}),
        calls("3", "Bash", json!({"command": "sleep 999"})),
    ]);
    let key = ["-----BEGIN ", "PRIVATE KEY-----\nMIIB\n-----END PRIVATE KEY-----"].concat();
    let mut sandbox = Sandbox::scripted(&one_leg(json!({})), r#"touch a; cat "$SANDBOX/output""#);
    sandbox.write("../output", format!("{output}{key}\nno line break"));
    sandbox.variables.push(("DB_PASS", "sesame-4242".into()));
    sandbox.fly_scripted("", 0);

    insta::assert_snapshot!(sandbox.run("flight logs p a --steps").ok().stdout, @r#"
    ran      make\u001b[2J (exit 2)
             2
             3
             4
             5
             ***********
    edited   a.js (+2 -1)
    ran      npm test (exit 0)
    thought  So
    said     It is ***********.
             Bye
    edited   b.js (+2 -1)
    {"type":"mine"}
    [redacted: private key block]
    no line break
    running  sleep 999
    "#);
    let steps = sandbox.run("flight logs p a --json").ok().json_lines();
    assert_eq!(steps[1], json!({"step": "edited", "path": "a.js", "added": 2, "removed": 1}));
    assert_eq!(
        sandbox.run("flight logs p a --json -n 4").ok().json_lines(),
        steps[steps.len() - 4..]
    );
    assert!(sandbox.run("flight logs p a").ok().stdout.starts_with(r#"{"type""#));
    sandbox.run("flight logs p a --raw --json").exits(2);

    let both = "contrail flight logs p a; contrail flight logs p a --raw";
    let Some(terminal) = Terminal::open(&sandbox, both) else { return };
    let screen = terminal.shows("exit 0.");
    assert!(
        screen.contains("a.js (+2 -1)") && screen.matches("old_string").count() == 1,
        "{screen}"
    );
}

#[test]
fn the_last_steps_of_a_long_log_are_those_of_the_whole() {
    let read = |n: usize| {
        let id = &n.to_string();
        [calls(id, "Read", json!({"file_path": id})), answers(id, false, &"x".repeat(100_000))]
    };
    let sandbox = Sandbox::new();
    sandbox.write("output", lines(&(0..20).flat_map(read).collect::<Vec<_>>()));
    sandbox.plan(&[leg("a", "cat output")], &[]);
    sandbox.run(RUN).ok();
    for count in [0, 1, 2, 3, 19, 20, 21] {
        let expected: String =
            (0..20).skip(20 - count.min(20)).map(|n| format!("read     {n}\n")).collect();
        assert_eq!(sandbox.run(&format!("flight logs p a -n {count}")).ok().stdout, expected);
    }
}

#[test]
fn a_follower_sees_a_long_command_while_it_runs_and_when_it_ends() {
    let sandbox = Sandbox::new();
    sandbox.write("call", lines(&[calls("1", "Bash", json!({"command": "make"}))]));
    sandbox.write("result", lines(&[answers("1", false, "")]));
    sandbox.plan(&[leg("a", &format!("cat call; {}; cat result", held("a")))], &[]);
    sandbox.run(&format!("{RUN} --detach")).ok();
    let mut follower = sandbox.command("flight logs p a -f --steps");
    let mut follower = follower.stdout(Stdio::piped()).spawn().unwrap();
    let mut shown = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(shown.next().unwrap(), "running  make");
    sandbox.release("a");
    assert_eq!(shown.collect::<Vec<_>>(), ["ran      make (exit 0)"]);
    assert!(follower.wait().unwrap().success());
}
