//! The MCP server, called by the official SDK's client.

use std::process::Stdio;

use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::flight::scripted::{ASKS, one_leg};
use crate::flight::{gate, leg};
use crate::sandbox::{Sandbox, eventually};

struct Client {
    session: RunningService<RoleClient, ()>,
    _server: tokio::process::Child,
    runtime: Runtime,
}

impl Client {
    fn of(server: std::process::Command) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (session, _server) = runtime.block_on(async {
            let mut server = tokio::process::Command::from(server);
            let mut server = server
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .kill_on_drop(true)
                .spawn()
                .unwrap();
            (
                ().serve((server.stdout.take().unwrap(), server.stdin.take().unwrap()))
                    .await
                    .unwrap(),
                server,
            )
        });
        Self { session, _server, runtime }
    }

    /// The result, or the refusal.
    fn try_call(&self, tool: &'static str, arguments: Value) -> Result<String, String> {
        let request =
            CallToolRequestParams::new(tool).with_arguments(arguments.as_object().unwrap().clone());
        let result = json!(self.runtime.block_on(self.session.call_tool(request)).unwrap());
        let text = result["content"][0]["text"].as_str().unwrap_or_default().to_owned();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }

    #[track_caller]
    fn call(&self, tool: &'static str, arguments: Value) -> Value {
        let text = self.try_call(tool, arguments).unwrap();
        serde_json::from_str(&text).unwrap_or(json!(text))
    }
}

fn answer(gap: &str) -> Value {
    json!({"flight": "p", "node": "g", "person": "ops", "pick": "on", "predicted": "--fast", "observed": "$(slow)", "gap": gap})
}

fn gated() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.plan(
        &[leg("a", ""), gate("g", &[("on", "b"), ("off", "ABANDON")]), leg("b", "")],
        &[("a", "g")],
    );
    sandbox
}

#[test]
fn a_client_lists_the_tools_and_takes_a_flight_from_arm_to_complete() {
    let sandbox = gated();
    let client = Client::of(sandbox.command("mcp"));
    let tools = client.runtime.block_on(client.session.list_all_tools()).unwrap();
    assert!(
        tools
            .iter()
            .all(|tool| tool.description.is_some() && tool.input_schema["type"] == "object")
    );
    for machine in ["inbox", "journal_", "flight_", "episode_", "mission_", "tracker_"] {
        assert!(tools.iter().any(|tool| tool.name.starts_with(machine)), "{machine}");
    }

    client.call("flight_arm", json!({"dag": "dag.json", "path": "p", "new": false}));
    let work = |node: &str| {
        assert_eq!(
            client.call("flight_next", json!({"flight": "p"}))["packets"][0]["node"]["id"],
            node
        );
        let report = json!({"done_condition_met": true, "what_proved": "it runs"});
        client.call(
            "flight_report",
            json!({"flight": "p", "node": node, "attempt": 1, "report": report}),
        )
    };
    work("a");
    assert_eq!(client.call("flight_next", json!({"flight": "p"}))["status"], "NEEDS_INPUT");
    assert_eq!(client.call("inbox", json!({}))[0]["kind"], "parked_gate");
    assert!(client.try_call("flight_answer", answer(" ")).unwrap_err().contains("gap"));
    assert!(
        client
            .try_call("flight_answer", json!({"flight": "p", "node": "g", "pick": "on", "predicted": "p", "observed": "o", "gap": "g"}))
            .unwrap_err()
            .contains("person")
    );
    assert!(client.try_call("inbox", json!({"all": true})).unwrap_err().contains("no argument"));
    client.call("flight_answer", answer("large"));
    assert_eq!(work("b")["status"], "COMPLETE");

    let answered = client.call("journal_log", json!({"type": "gate_answered"}));
    assert_eq!(
        (&answered["actor"]["name"], &answered["data"]["observed"]),
        (&json!("ops"), &json!("$(slow)"))
    );
    assert!(answered["data"]["relayed_by"].is_string());
    assert!(sandbox.read(".ai/flight/p/flight-log.md").contains("ops (relayed by "));
}

#[test]
fn a_flight_flies_in_the_background_and_its_worker_cannot_answer() {
    let sandbox = gated();
    let client = Client::of(sandbox.command("mcp"));
    client.call("flight_arm", json!({"dag": "dag.json", "path": "p"}));
    client.call("flight_resume", json!({"flight": "p"}));
    eventually("it parks", || {
        client.call("flight_status", json!({"flight": "p"}))["status"] == "NEEDS_INPUT"
    });

    let mut inside = sandbox.command("mcp");
    inside.env("CONTRAIL_FLIGHT", "p");
    assert!(
        Client::of(inside)
            .try_call("flight_answer", answer("none"))
            .unwrap_err()
            .contains("only a person")
    );
}

#[test]
fn the_other_machines_keep_their_rules() {
    let sandbox = Sandbox::new();
    // A tmux that has no session and cannot make one: the word is recorded, and no seat opens.
    sandbox.sh(r#"printf '#!/bin/sh\nexit 1\n' > "$SANDBOX/bin/tmux"; chmod +x "$SANDBOX/bin/tmux"; mkdir agent"#).ok();
    let client = Client::of(sandbox.command("mcp"));
    let episode =
        client.call("episode_begin", json!({"title": "Links", "workspace": "agent"}))["id"].clone();
    let step = |step: &str, report: Value| {
        client.try_call(
            "episode_report",
            json!({"step": step, "report": report, "workspace": "agent"}),
        )
    };
    assert!(step("executed", json!({"summary": "x"})).unwrap_err().contains("planner's turn"));
    assert_eq!(
        client.call("episode_packet", json!({"role": "planner", "workspace": "agent"}))["role"],
        "planner"
    );
    step("plan", json!({"objective": "Links resolve"})).unwrap();
    step("executed", json!({"summary": "Mended"})).unwrap();
    step("evaluate", json!({"verdict": "pass"})).unwrap();
    assert_eq!(
        client.call("episode_close", json!({"step": "close", "workspace": "agent"}))["status"],
        "completed"
    );

    let (name, mission) = ("miadiRun-2701020900-x", "miadiRun-2701020900-x.v1");
    let trace =
        client.call("mission_create", json!({"name": name, "text": "Go.\r\n"}))["trace"].clone();
    client.call("mission_prepare", json!({"prompt": name, "version": 1, "trace": trace, "episode": episode, "seat_command": "true"}));
    assert_eq!(sandbox.run(&format!("mission prompt {mission}")).ok().stdout, "Go.\r\n");
    let observe = |kind| {
        client
            .try_call("mission_observe", json!({"mission": mission, "kind": kind, "summary": "x"}))
    };
    assert!(
        observe("research").is_ok() && observe("return").unwrap_err().contains("not been launched")
    );
    assert!(
        client
            .try_call("mission_launch", json!({"mission": mission, "person": " "}))
            .unwrap_err()
            .contains("person's explicit word")
    );
    assert!(
        client
            .try_call("mission_launch", json!({"mission": mission, "person": "ops"}))
            .unwrap_err()
            .contains("tmux failed")
    );
    let word = &sandbox.events("--type launch_authorized")[0]["data"];
    assert!(word["authorized_by"] == "ops" && word["relayed_by"].is_string(), "{word}");

    let old =
        client.call(
            "tracker_add",
            json!({"headline": "mailer", "body": "- [ ] key", "session": "s"}),
        )["id"]
            .clone();
    let new = client.call(
        "tracker_add",
        json!({"headline": "mailer, again", "supersedes": [old], "session": "s"}),
    )["id"]
        .clone();
    assert_eq!(
        client.call("tracker_brief", json!({"session": "s"}))["yours"].as_array().unwrap().len(),
        1
    );
    client.call("tracker_done", json!({"entry": new}));
    sandbox.run("inflight brief").says("nothing open");
}

#[test]
fn a_client_relays_an_answer_a_sync_and_a_revision_in_the_persons_name() {
    let work = format!("touch f$N; [ $N != 1 ] || {ASKS}");
    let sandbox = Sandbox::scripted(&one_leg(json!({})), &work);
    sandbox.fly_scripted("", 11);
    sandbox.sh("touch fix; git add fix; git commit -qm Fix").ok();
    let client = Client::of(sandbox.command("mcp"));
    client.call("flight_sync", json!({"flight": "p", "person": "ops"}));
    let answer = json!({"flight": "p", "nodes": ["a"], "person": "ops", "note": "--8080"});
    client.call("flight_retry", answer);
    sandbox.run("flight resume p").ok();
    client.call(
        "flight_revise",
        json!({"flight": "p", "node": "a", "person": "ops", "note": "More"}),
    );
    sandbox.run("flight resume p").ok();

    assert_eq!(sandbox.git_says("diff --name-only main flight/p"), "f1\nf2\nf3");
    assert_eq!(sandbox.packet("worker-a.2")["note"], "--8080");
    for kind in ["branch_synced", "node_retried", "leg_revised"] {
        let event = &sandbox.events(&format!("--type {kind}"))[0];
        assert!(event["actor"].to_string().contains("ops"), "{event}");
        assert!(event["data"]["relayed_by"].is_string(), "{event}");
    }
}

#[test]
fn an_agent_imports_a_plan_and_relays_the_ways_out_of_blocked() {
    let sandbox = Sandbox::with_repository();
    sandbox.write("tasks.md", "- [ ] Dig\n- [ ] Sow\n");
    sandbox.write("../worker", crate::flight::plans::WORKER);
    let client = Client::of(sandbox.command("mcp"));
    let import = json!({"plan": "tasks.md", "output": "dag.json", "check": "! test -e greetings"});
    client.call("flight_import", import.clone());
    assert!(client.try_call("flight_import", import).unwrap_err().contains("is taken"));
    let tried = client.try_call(
        "flight_preflight",
        json!({"dag": "dag.json", "path": "main", "worker": "claude"}),
    );
    assert!(tried.unwrap_err().contains("not installed"));
    sandbox.run(r#"flight run dag.json --path main --worker 'sh "$SANDBOX/worker"'"#).exits(11);

    assert_eq!(client.call("flight_why", json!({"flight": "main"}))["holds"][0]["node"], "dig");
    let diff = client.call("flight_diff", json!({"flight": "main", "node": "dig"}));
    assert!(diff.as_str().unwrap().ends_with("+dig"), "{diff}");
    sandbox.write("dag.json", sandbox.read("dag.json").replace("! test", "test"));
    client.call("flight_amend", json!({"flight": "main", "dag": "dag.json", "person": "ops"}));
    let accepted =
        client.call("flight_accept", json!({"flight": "main", "node": "dig", "person": "ops"}));
    assert_eq!(accepted["nodes"]["dig"], "done");
    let reroute = json!({"flight": "main", "node": "sow", "to": "other", "person": "ops"});
    assert!(client.try_call("flight_reroute", reroute).unwrap_err().contains("other"));
    assert_eq!(
        client.call("flight_abandon", json!({"flight": "main", "person": "ops"}))["status"],
        "ABANDONED"
    );
    assert!(sandbox.read(".ai/flight/main/state.json").contains("amended by ops (relayed by "));
}
