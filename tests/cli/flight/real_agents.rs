//! The makers' own programs as workers, against the stand-in model.

use serde_json::json;

use super::agents::agent_leg;
use super::isolated::{Agents, with_real_agents};
use super::model::{Act, Asked, Model, TOKENS_AN_ANSWER};
use super::scenes::RUN;
use super::with;
use crate::sandbox::eventually;

#[test]
fn claude_code_flies() {
    with_real_agents(|agents| fly_every_way(agents, "claude --effort low"));
}

#[test]
fn codex_flies() {
    with_real_agents(|agents| fly_every_way(agents, "codex --effort low"));
}

#[test]
fn gemini_cli_flies() {
    with_real_agents(|agents| fly_every_way(agents, "acp:gemini"));
}

/// `a` is denied a command, is red, and is repaired. `b` has a bad key, and then no quota.
fn fly_every_way(agents: &Agents, worker: &str) {
    let model = Model::start(|asked| match (asked.node.as_str(), asked.round) {
        ("a", 1) => vec![
            Act::RunOutside("make install"),
            Act::write("hello.txt", "helo\n"),
            Act::run("ls hello.txt missing"),
            Act::done("It is written"),
        ],
        ("a", _) => {
            vec![
                Act::Read("hello.txt"),
                Act::write("hello.txt", "hello\n"),
                Act::done("It is spelt"),
            ]
        }
        _ if asked.since_prompt.contains("You were interrupted") => vec![Act::Refuse(429)],
        _ => vec![Act::Refuse(401)],
    });
    let sandbox = agents.sandbox(&model);
    let fields = json!({"mvt": "One file", "check": "grep hello hello.txt", "timeout_secs": 300});
    sandbox.plan(&[with(agent_leg("a"), fields), agent_leg("b")], &[("a", "b")]);

    let run = sandbox.run(&format!("{RUN} --worker {worker} --model some-model --repair 1"));
    run.exits(12).says("not logged in");
    assert_eq!(sandbox.sh("git show flight/p:hello.txt").ok().stdout, "hello\n");
    assert_eq!(sandbox.status()["checkpoints"][0]["what_proved"], "It is spelt");
    let denied = &sandbox.events("--type leg_delivered")[0]["data"]["receipt"]["denied_tools"];
    assert!(denied.to_string().contains("make install"), "{denied}");
    let asked: Vec<_> = model.asked().into_iter().filter(|(it, _)| it.node == "a").collect();
    let rounds: Vec<usize> = asked.iter().map(|(asked, _)| asked.round).collect();
    assert_eq!(rounds, [1, 1, 1, 1, 2, 2, 2], "the repair is in the same session");
    assert_eq!(sandbox.status()["tokens"], TOKENS_AN_ANSWER * asked.len());
    let (Asked { agent, .. }, first) = &asked[0];
    assert!(worker.contains(agent));
    for words in ["some-model", "a ceiling", "done_condition_met"] {
        assert!(first.body.contains(words) || first.head.contains(words), "no {words:?}");
    }

    let steps = sandbox.run("flight logs p a --attempt 1 --json").ok().json_lines();
    let step = |kind: &str| steps.iter().find(|step| step["step"] == kind).expect(kind);
    assert_eq!(step("denied")["what"], "make install");
    assert_eq!(step("edited")["path"], "hello.txt");
    assert_eq!(step("ran")["command"], "ls hello.txt missing");
    assert_eq!(step("usage")["tokens"], 4 * TOKENS_AN_ANSWER);

    sandbox.run("flight resume p --detach").ok();
    eventually("it waits", || sandbox.run("flight why p b").stdout.contains("waits until"));
    sandbox.run("flight abandon p").says("ABANDONED");
}

#[test]
fn both_draft_a_graph_and_mend_its_faults_in_one_session() {
    with_real_agents(|agents| {
        let node = |id| json!({"id": id, "description": "Try", "hypothesis": "It helps"});
        let path = |id| json!({"id": id, "thesis": "Either", "nodes": [id]});
        let graph = move |second| json!({"check": "true", "nodes": [node("a"), node("b")], "paths": [path("a"), path(second)]});
        for worker in ["claude", "codex"] {
            let model = Model::start(move |asked| {
                let is_sent_back = asked.round == 2 && asked.since_prompt.contains("no node");
                let graph = graph(if is_sent_back { "b" } else { "c" });
                vec![Act::Report(json!({"graph": graph.to_string()}))]
            });
            let sandbox = agents.sandbox(&model);
            // The stand-in knows a prompt by these words.
            let goal = "You are planning on x, one milestone of a longer build";
            let run =
                sandbox.run(&format!("flight draft '{goal}' --worker {worker} -o ../draft.json"));
            run.ok().says("round 2 of 3").says(&format!("{} tokens", 2 * TOKENS_AN_ANSWER));
            sandbox.run("flight validate ../draft.json").ok().says("2 paths");
        }
    });
}

#[test]
fn claude_code_calls_a_tool_that_setup_gave_it() {
    with_real_agents(|agents| {
        call_tools(agents, "claude-code", "claude --allow-tool mcp__contrail")
    });
}

#[test]
fn codex_calls_a_tool_that_setup_gave_it() {
    with_real_agents(|agents| call_tools(agents, "codex", "codex"));
}

fn call_tools(agents: &Agents, harness: &str, worker: &str) {
    let model = Model::start(|_| {
        vec![
            Act::Call("flight_status", json!({"flight": "p"})),
            Act::Call("flight_retry", json!({"flight": "p", "nodes": ["a"], "person": "ops"})),
            Act::done("It has looked"),
        ]
    });
    let sandbox = agents.sandbox(&model);
    sandbox.run(&format!("setup {harness} --apply")).ok();
    sandbox.plan(&[with(agent_leg("a"), json!({"mutating": false}))], &[]);
    sandbox.run(&format!("{RUN} --worker {worker}")).ok();

    // Only a server that has this test's CONTRAIL_HOME could know the stream.
    let (Asked { since_prompt, .. }, _) = model.asked().pop().unwrap();
    assert!(since_prompt.contains(&sandbox.flight_stream()), "{since_prompt}");
    assert!(!since_prompt.contains("hint: "), "a person's tool was called unasked: {since_prompt}");
}
