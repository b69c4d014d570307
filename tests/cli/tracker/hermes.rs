//! The plugin for Hermes, and Hermes itself with it, against a stand-in model.

use serde_json::{Value, json};

use crate::flight::isolated::with_real_agents;
use crate::flight::loopback::{Request, Server, response};
use crate::sandbox::Sandbox;

const CONFIG: &str = "../home/.hermes/config.yaml";
const TRACKER: &str = "../home/.hermes/inflight.md";
const UNTAGGED: &str = "**2027-01-02 03:04 [session $HERMES_SESSION_ID] — ";

#[test]
fn the_plugin_is_shown_installed_and_taken_out_again() {
    let sandbox = Sandbox::new();
    sandbox.refuses("setup hermes --apply", 2).says("run Hermes once");
    let config = "# Mine\nplugins:\n  enabled:\n  - other\n";
    sandbox.write(CONFIG, config);
    let is_installed = || sandbox.run("doctor").stdout.contains("plugins/contrail");
    sandbox.run("setup hermes").ok().says("+  - contrail").says("dry run");
    assert!(!is_installed());

    sandbox.run("setup hermes --apply").ok().says("SKILL.md");
    assert!(is_installed());
    sandbox.run("setup hermes --apply").ok().says("nothing to change");
    sandbox.write(CONFIG, config);
    sandbox.run("doctor").exits(1).says("does not enable it");

    sandbox.sh("contrail setup hermes --apply; contrail setup hermes --remove --apply").ok();
    assert_eq!(sandbox.read(CONFIG), config);
    assert_eq!(sandbox.sh("cd ~/.hermes; find plugins skills -type f").ok().stdout, "");
}

/// The model makes the tool call that the user's message holds after `CALL`, and then says that it is done.
fn answer(request: &Request) -> String {
    let Ok(body) = serde_json::from_str::<Value>(&request.body) else {
        return response(404, "x: y", "");
    };
    let Some(last) = body["messages"].as_array().and_then(|it| it.last()) else {
        return response(404, "x: y", "");
    };
    let said =
        last["content"].as_str().filter(|_| last["role"] == "user" && body["tools"].is_array());
    let call = said.and_then(|said| said.strip_prefix("CALL ")?.lines().next()?.split_once(' '));
    let (message, reason) = match call {
        Some((name, arguments)) => {
            let call = json!({"index": 0, "id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments}});
            (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
        }
        None => (json!({"role": "assistant", "content": "Done."}), "stop"),
    };
    let reply = |part: &str| {
        json!({"id": "1", "model": "m", "created": 1, "choices": [{"index": 0, part: message, "finish_reason": reason}],
               "usage": {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 11}})
    };
    match body["stream"] == true {
        true => response(
            200,
            "content-type: text/event-stream",
            &format!("data: {}\n\ndata: [DONE]\n\n", reply("delta")),
        ),
        false => response(200, "content-type: application/json", &reply("message").to_string()),
    }
}

/// Drives Hermes's own agent through several turns in one process, as its terminal and gateway do.
const TURNS: &str = r#"
import json, sys
from run_agent import AIAgent
from hermes_state import SessionDB
from agent.context_compressor import SUMMARY_PREFIX

def agent(session, platform="cli"):
    return AIAgent(base_url=sys.argv[1], api_key="dummy", model="m", provider="custom", quiet_mode=True,
                   session_id=session, platform=platform, session_db=SessionDB(), enabled_toolsets=["file"])
def turn(agent, text, history=None):
    return agent.run_conversation(text, conversation_history=history)["messages"]

one = agent("one")
history = turn(one, "CALL write_file " + json.dumps({"path": "new/one.txt", "content": "1"}))
turn(one, "second turn", history)
summary = [{"role": "user", "content": SUMMARY_PREFIX + "Wrote a file"}, {"role": "assistant", "content": "Yes."}]
turn(one, "after compaction", summary)
turn(agent("two"), "resumed", [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Yes."}])
turn(agent("helper", "subagent"), "delegated")
turn(agent("nightly", "cron"), "scheduled")
turn(agent("three"), "CALL write_file " + json.dumps({"path": "three.txt", "content": "3"}))
"#;

#[test]
fn hermes_is_briefed_tags_its_own_entry_and_has_its_writes_recorded() {
    with_real_agents(|agents| {
        let (server, sandbox, programs) =
            (Server::start(answer), Sandbox::with_repository(), agents.hermes());
        let url = format!("{}/v1", server.url);
        let model = format!(
            "model:\n  provider: custom\n  default: m\n  base_url: {url}\n  api_key: dummy\n  context_length: 200000\n"
        );
        sandbox.write(CONFIG, model);
        sandbox.run("setup hermes --apply").ok();
        sandbox.write(TRACKER, format!("## Right now\n\n{UNTAGGED}mailer: not deployed.**\n"));
        // What followed the user's words in the turn that began with them.
        let added_to = |words: &str| {
            let turns = server
                .requests()
                .into_iter()
                .filter_map(|it| serde_json::from_str::<Value>(&it.body).ok());
            let mut said = turns.filter(|it| it["tools"].is_array()).filter_map(|it| {
                Some(
                    it["messages"].as_array()?.last()?["content"]
                        .as_str()?
                        .strip_prefix(words)?
                        .to_owned(),
                )
            });
            said.next().unwrap_or_else(|| panic!("no turn began with {words:?}"))
        };

        let content =
            format!("## Right now\n\n{UNTAGGED}mine.**\n\n{UNTAGGED}mailer: not deployed.**\n");
        let edit = format!(
            "CALL write_file {}",
            json!({"path": "~/.hermes/inflight.md", "content": content})
        );
        sandbox
            .finish(
                sandbox
                    .program(programs.join("hermes"))
                    .args(["chat", "-Q", "-t", "file", "-q", &edit]),
            )
            .ok();
        let brief = added_to(&edit);
        assert!(
            brief.contains("[inflight brief: session start]") && brief.contains("mailer"),
            "{brief}"
        );
        let sessions = sandbox.inflight("sessions --json").ok().json();
        let [mine] = &sessions["entries"].as_array().unwrap()[..] else { panic!("{sessions}") };
        assert!(
            mine["backend"] == "hermes" && mine["entry"].as_str().unwrap().contains("mine"),
            "{mine}"
        );
        assert!(sandbox.read(TRACKER).contains("$HERMES_SESSION_ID"));

        sandbox.finish(sandbox.program(programs.join("python")).args(["-c", TURNS, &url])).ok();
        assert!(added_to("after compaction").contains("[inflight brief: compaction]"));
        assert!(added_to("resumed").contains("[inflight brief: resume]"));
        assert_eq!(["second turn", "delegated", "scheduled"].map(added_to), [""; 3]);
        let warning = "another active session (one) touched";
        assert!(server.requests().iter().any(|it| it.body.contains(warning)));
        let audit = sandbox.inflight("audit --catch-up --json").ok().json();
        let owners: Vec<_> =
            audit["in_use"].as_array().unwrap().iter().map(|it| &it["session"]).collect();
        assert_eq!(owners, ["one", "three"], "{audit}");
    });
}
