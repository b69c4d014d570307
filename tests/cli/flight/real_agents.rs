//! The makers' own programs, against a stand-in model, in a network namespace with only loopback.
//!
//! These are skipped unless `CONTRAIL_TEST_AGENTS` names the folder where npm installed them.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::agents::agent_leg;
use super::loopback::{Request, Server, response};
use super::scenes::RUN;
use super::with;
use crate::sandbox::{Sandbox, eventually, find_program};

#[test]
fn claude_code_flies() {
    let Some(programs) = isolated("claude_code_flies") else { return };
    fly_every_way(&Agent { programs, name: "claude", model: anthropic });
}

#[test]
fn codex_flies() {
    let Some(programs) = isolated("codex_flies") else { return };
    fly_every_way(&Agent { programs, name: "codex", model: openai });
}

/// Gives the programs' folder inside the namespace. Outside it, runs `test` again inside.
fn isolated(test: &str) -> Option<PathBuf> {
    const INSIDE: &str = "CONTRAIL_TEST_ISOLATED";
    let Some(folder) = std::env::var_os("CONTRAIL_TEST_AGENTS") else {
        crate::sandbox::skipped("CONTRAIL_TEST_AGENTS");
        return None;
    };
    if std::env::var_os(INSIDE).is_some() {
        let links = Command::new("ip").args(["-o", "link", "show", "up"]).output().unwrap().stdout;
        let links = String::from_utf8(links).unwrap();
        assert!(links.starts_with("1: lo:") && links.lines().count() == 1, "{links}");
        return Some(PathBuf::from(folder).join("node_modules/.bin").canonicalize().unwrap());
    }
    let inner = Command::new("unshare")
        .args(["-rn", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", &format!("flight::real_agents::{test}")])
        .env(INSIDE, "1")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[inner.stdout, inner.stderr].concat()).into_owned();
    assert!(inner.status.success() && said.contains("1 passed"), "{said}");
    None
}

fn fly_every_way(agent: &Agent) {
    let (sandbox, server, mut run) = agent.prepare(Script::Writes);
    sandbox.finish(run.args(["--model", "some-model", "--effort", "low"])).ok().says("COMPLETE");
    assert_eq!(sandbox.sh("git show flight/p:hello.txt").ok().stdout, "hello\n");
    assert_eq!(sandbox.status()["checkpoints"][0]["what_proved"], "hello.txt exists");
    let requests: Vec<Request> = server.requests().into_iter().filter(is_for_model).collect();
    assert_eq!(sandbox.status()["tokens"], 1250 * requests.len());
    for asked in ["some-model", "a ceiling", "done_condition_met"] {
        assert!(requests[0].body.contains(asked), "the model never saw {asked:?}");
    }

    let (sandbox, _, mut run) = agent.prepare(Script::Installs);
    sandbox.finish(&mut run).exits(11).says("its agent was denied").says("make install");

    let (sandbox, _, mut run) = agent.prepare(Script::Refuses(401));
    sandbox.finish(&mut run).exits(12).says("not logged in");

    let (sandbox, _, mut run) = agent.prepare(Script::Refuses(429));
    sandbox.finish(run.arg("--detach")).ok();
    eventually("it waits", || sandbox.run("flight why p a").stdout.contains("waits until"));
    sandbox.run("flight abandon p").says("ABANDONED");
}

struct Agent {
    programs: PathBuf,
    name: &'static str,
    /// The events that answer a request's body.
    model: fn(&Value, Script) -> Vec<Value>,
}

/// What the stand-in model does.
#[derive(Clone, Copy, PartialEq)]
enum Script {
    Writes,
    /// Asks for a command that needs a person's approval.
    Installs,
    Refuses(u16),
}

impl Agent {
    /// A flight of one mutating leg, its model, and the command that flies it.
    fn prepare(&self, script: Script) -> (Sandbox, Server, Command) {
        let model = self.model;
        let server = Server::start(move |request| serve(request, script, model));
        let sandbox = Sandbox::with_repository();
        symlink(self.programs.join(self.name), sandbox.root.join("bin").join(self.name)).unwrap();
        symlink(find_program("node").unwrap(), sandbox.root.join("bin/node")).unwrap();
        let fields = json!({"mvt": "One file", "check": "test -f hello.txt", "timeout_secs": 120});
        sandbox.plan(&[with(agent_leg("a"), fields)], &[]);
        let provider = format!(
            "model_provider = 'mock'
            features.plugins = false
            [model_providers.mock]
            name = 'mock'
            base_url = '{}/v1'
            env_key = 'MOCK_KEY'
            wire_api = 'responses'
            supports_websockets = false
            request_max_retries = 0
            stream_max_retries = 0",
            server.url
        );
        sandbox.write(sandbox.root.join("home/.codex/config.toml"), provider);
        let mut run = sandbox.command(&format!("{RUN} --worker {}", self.name));
        run.envs([
            ("MOCK_KEY", "dummy"),
            ("ANTHROPIC_API_KEY", "dummy"),
            ("ANTHROPIC_BASE_URL", &server.url),
            ("CLAUDE_CODE_MAX_RETRIES", "0"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ]);
        (sandbox, server, run)
    }
}

fn is_for_model(request: &Request) -> bool {
    ["post /v1/messages", "post /v1/responses"].iter().any(|start| request.head.starts_with(start))
}

fn serve(request: &Request, script: Script, model: fn(&Value, Script) -> Vec<Value>) -> String {
    const JSON: &str = "content-type: application/json";
    match script {
        _ if !is_for_model(request) => response(404, JSON, "{}"),
        Script::Refuses(status) => {
            let kind = if status == 401 { "authentication_error" } else { "rate_limit_error" };
            let error = json!({"type": "error", "error": {"type": kind, "message": "No"}});
            response(status, JSON, &error.to_string())
        }
        _ => {
            let events = model(&serde_json::from_str(&request.body).unwrap(), script);
            let frame = |event: &Value| {
                format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())
            };
            let stream: String = events.iter().map(frame).collect();
            response(200, "content-type: text/event-stream", &stream)
        }
    }
}

fn report(script: Script) -> Value {
    json!({"done_condition_met": script == Script::Writes, "what_proved": "hello.txt exists",
           "mvt_overrun": false, "cold_questions": []})
}

fn anthropic(request: &Value, script: Script) -> Vec<Value> {
    let messages = request["messages"].as_array().unwrap();
    let turn = messages.iter().filter(|message| message["role"] == "assistant").count();
    let (tool, input) = match (turn, script) {
        (0, Script::Writes) => ("Write", json!({"file_path": "hello.txt", "content": "hello\n"})),
        (0, _) => ("Bash", json!({"command": "make install"})),
        _ => ("StructuredOutput", report(script)),
    };
    let usage = json!({"input_tokens": 1000, "cache_read_input_tokens": 200, "output_tokens": 1});
    vec![
        json!({"type": "message_start", "message": {"id": format!("msg_{turn}"), "type": "message",
               "role": "assistant", "model": request["model"], "content": [], "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block":
               {"type": "tool_use", "id": format!("toolu_{turn}"), "name": tool, "input": {}}}),
        json!({"type": "content_block_delta", "index": 0,
               "delta": {"type": "input_json_delta", "partial_json": input.to_string()}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"},
               "usage": {"output_tokens": 50}}),
        json!({"type": "message_stop"}),
    ]
}

fn openai(request: &Value, script: Script) -> Vec<Value> {
    let input = request["input"].as_array().unwrap();
    let arguments = match script {
        Script::Writes => json!({"cmd": "echo hello > hello.txt"}),
        _ => json!({"cmd": "make install", "sandbox_permissions": "require_escalated",
                    "justification": "To install it"}),
    };
    let item = if input.iter().any(|item| item["type"] == "function_call_output") {
        json!({"type": "message", "role": "assistant", "id": "m",
               "content": [{"type": "output_text", "text": report(script).to_string()}]})
    } else {
        json!({"type": "function_call", "call_id": "c", "name": "exec_command",
               "arguments": arguments.to_string()})
    };
    let usage = json!({"input_tokens": 1200, "input_tokens_details": {"cached_tokens": 200},
                       "output_tokens": 50, "total_tokens": 1250});
    vec![
        json!({"type": "response.created", "response": {"id": "r"}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "r", "usage": usage}}),
    ]
}
