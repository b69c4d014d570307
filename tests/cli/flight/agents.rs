//! Agents as workers. `claude` and `codex` here print what the real ones did, from `recorded/`.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::scenes::RUN;
use super::{gate, held, leg, with};
use crate::sandbox::{Run, Sandbox, eventually};

const AGENTS: [&str; 2] = ["claude", "codex"];

/// A leg with no `run`, which the flight's worker has to do.
pub fn agent_leg(id: &str) -> Value {
    json!({"id": id, "description": format!("Do {id}")})
}

fn recording(agent: &str, case: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/flight/recorded");
    std::fs::read_to_string(format!("{folder}/{agent}-{case}.jsonl")).unwrap()
}

/// The recording of a success, with another report.
fn reporting(agent: &str, report: &Value) -> String {
    let replace = |line: &str| {
        let mut line: Value = serde_json::from_str(line).unwrap();
        if let Some(output) = line.get_mut("structured_output") {
            *output = report.clone();
        } else if let Some(text) = line.pointer_mut("/item/text") {
            *text = report.to_string().into();
        }
        format!("{line}\n")
    };
    recording(agent, "success").lines().map(replace).collect()
}

impl Sandbox {
    /// Puts a shell script on the path.
    pub fn install(&self, name: &str, script: &str) {
        self.let_workers_take_notes();
        let file = self.root.join("bin").join(name);
        self.write(&file, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(file, PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// A repository with one leg for `agent`, which will act out a recorded case.
    pub fn with_agent(agent: &str, case: &str) -> Self {
        let sandbox = Self::with_repository();
        sandbox.plan(&[agent_leg("a")], &[]);
        sandbox.act_out(agent, case);
        sandbox
    }

    fn act_out(&self, agent: &str, case: &str) {
        let fails = case.starts_with(['4', '5'])
            || ["no-login", "no-credit", "expired", "usage-limit", "cut", "closed"].contains(&case);
        self.fake(agent, &recording(agent, case), &format!("exit {}", u8::from(fails)));
    }

    /// Installs an agent that notes what it was given, writes a file, prints `output`, and goes on to `ending`.
    fn fake(&self, agent: &str, output: &str, ending: &str) {
        self.write("../output", output);
        let script = r#"echo "$CONTRAIL_NODE" >> "$SANDBOX/launches"
            printf '%s\n' "$@" > "$SANDBOX/arguments"
            cat > "$SANDBOX/prompt"
            echo hello > hello.txt; [ "$CONTRAIL_NODE" != b ] || touch b
            cat "$SANDBOX/output""#;
        self.install(agent, &format!("{script}\n{ending}"));
    }

    /// What the agent was last started with, less the report's schema and what every confined agent gets.
    pub fn agent_arguments(&self) -> String {
        let arguments = self.read("../arguments");
        let words = arguments.lines().filter(|word| !word.starts_with(['{', '/']));
        let words = words.collect::<Vec<_>>().join(" ");
        words.split(" --allowedTools Bash(git blame").next().unwrap().into()
    }

    fn fly_with(&self, worker: &str) -> Run {
        self.run(&format!("{RUN} --worker {worker}"))
    }
}

#[test]
fn claude_lands_a_leg_and_bypasses_nothing() {
    let sandbox = Sandbox::with_agent("claude", "success");
    sandbox.fly_with("claude").ok().says("2560 tokens, $0.01");
    assert_eq!(
        sandbox.agent_arguments(),
        "-p --output-format stream-json --verbose --json-schema \
         --permission-mode acceptEdits --permission-prompts none"
    );
    assert_eq!(sandbox.sh("git show flight/p:hello.txt").ok().stdout, "hello\n");
    let checkpoint = &sandbox.status()["checkpoints"][0];
    assert_eq!(checkpoint["what_proved"], "hello.txt exists");
    assert_eq!(checkpoint["evidence"], "claim");
    assert_eq!((&checkpoint["tokens"], &checkpoint["cost_usd"]), (&json!(2560), &json!(0.01038)));
}

#[test]
fn codex_lands_a_leg_inside_its_sandbox() {
    let sandbox = Sandbox::with_agent("codex", "success");
    sandbox.plan(&[with(agent_leg("a"), json!({"check": "test -f hello.txt"}))], &[]);
    sandbox.fly_with("Codex").ok().says("2100 tokens");
    assert_eq!(
        sandbox.agent_arguments(),
        "exec --json --skip-git-repo-check -s workspace-write --output-schema -"
    );
    assert_eq!(sandbox.status()["checkpoints"][0]["evidence"], "check");
}

#[test]
fn model_effort_and_permissions_reach_the_agent() {
    let options = "--model big --effort high --permission-mode";
    let claude = Sandbox::with_agent("claude", "success");
    claude.fly_with(&format!("claude {options} dontAsk --allow-tool 'Bash(make *)'")).ok();
    assert!(claude.agent_arguments().ends_with(
        "dontAsk --permission-prompts none --model big --effort high --allowedTools Bash(make *)"
    ));

    let codex = Sandbox::with_agent("codex", "success");
    codex.refuses(&format!("{RUN} --worker codex --allow-tool Bash"), 2).says("no rules");
    codex.refuses(&format!("{RUN} --worker codex --model=--other"), 2).says("not a value");
    codex.fly_with(&format!("codex {options} read-only")).ok();
    let expected = r#"-s read-only -m big -c model_reasoning_effort="high""#;
    assert!(codex.agent_arguments().contains(expected));
}

#[test]
fn the_prompt_has_the_node_its_ceiling_and_what_came_before() {
    let sandbox = Sandbox::with_agent("claude", "success");
    let first = leg("first", r#"echo '{"what_proved": "Logs are UTF-8"}' > "$CONTRAIL_REPORT""#);
    let fields = json!({"hypothesis": "One grammar does", "mvt": "Parse $(three) samples",
        "done_condition": "None is rejected", "check": "test $CONTRAIL_ATTEMPT = 2",
        "max_changed_lines": 40});
    sandbox.plan(&[first, with(agent_leg("a"), fields)], &[("first", "a")]);
    sandbox.fly_with("claude").exits(11);
    let prompt = sandbox.read("../prompt");
    for part in [
        "Do a",
        "One grammar does",
        "Parse $(three) samples\n\nThis is a ceiling",
        "None is rejected",
        "at most 40 lines",
        "Logs are UTF-8",
    ] {
        assert!(prompt.contains(part), "no {part:?} in {prompt}");
    }
    assert!(!prompt.contains("What went wrong"));

    sandbox.sh("contrail flight retry p a; contrail flight resume p").ok();
    assert!(sandbox.read("../prompt").contains("its check command exited 1"));
}

#[test]
fn why_names_a_denied_tool_and_the_flag_that_allows_it() {
    let sandbox = Sandbox::with_agent("claude", "denied");
    sandbox.fly_with("claude").exits(11).says("the done condition is not met");
    sandbox
        .run("flight why p a")
        .says("denied: Bash: make install")
        .says("--allow-tool 'Bash(make *)'");

    sandbox.act_out("claude", "success");
    sandbox.sh("contrail flight retry p a; contrail flight resume p --allow-tool Bash").ok();
    assert!(sandbox.agent_arguments().ends_with("--allowedTools Bash"));
    assert_eq!(sandbox.status()["tokens"], 2 * 2560);
}

#[test]
fn what_codex_was_denied_is_told_from_a_command_that_failed() {
    let why = |case| {
        let sandbox = Sandbox::with_agent("codex", case);
        sandbox.fly_with("codex").exits(11);
        sandbox.run("flight why p a")
    };
    why("denied").says("denied: shell: /bin/bash -lc 'make install'").says("--permission-mode");
    why("sandboxed").says("denied: shell: /bin/bash -lc 'echo hello > hello.txt'");
    why("denied-edit").says("denied: edit: /project/hello.txt");
    assert!(!why("failed-command").stdout.contains("was denied"));
}

#[test]
fn an_agent_that_gives_up_and_exits_0_blocks_the_flight_and_its_work_is_kept() {
    for agent in AGENTS {
        let sandbox = Sandbox::with_agent(agent, "gives-up");
        sandbox.fly_with(agent).exits(11).says("without a report, saying: I give up.");
        let why = sandbox.run("flight why p a").says("| I give up.").stdout;
        assert!(!why.contains(r#""type":"#), "{why}");
        sandbox.sh("git show flight/p:hello.txt").exits(128);
        let branch = sandbox.status()["failed"][0]["branch"].as_str().unwrap().to_owned();
        sandbox.sh(&format!("git show '{branch}:hello.txt'")).ok();
    }
}

#[test]
fn silence_or_a_claim_without_evidence_is_not_success() {
    let claim = json!({"done_condition_met": true, "what_proved": " "});
    for (output, problem) in
        [(String::new(), "did not report"), (reporting("claude", &claim), "gives no evidence")]
    {
        let sandbox = Sandbox::with_agent("claude", "success");
        sandbox.fake("claude", &output, "");
        sandbox.fly_with("claude").exits(11).says(problem);
    }
}

#[test]
fn tokens_count_even_if_claude_is_cut_short() {
    let sandbox = Sandbox::with_agent("claude", "success");
    let whole = recording("claude", "success");
    let lines: Vec<&str> = whole.lines().collect();
    sandbox.fake("claude", &[lines[0], lines[1], lines[1], lines[2], ""].join("\n"), "kill -9 $$");
    sandbox.fly_with("claude").exits(11);
    assert_eq!(sandbox.status()["tokens"], 2 * 1231);
}

#[test]
fn no_worker_is_chosen_unasked() {
    let sandbox = Sandbox::with_agent("claude", "success");
    sandbox.act_out("codex", "success");
    sandbox.refuses(RUN, 2).says("--worker claude");
    sandbox.refuses(&format!("{RUN} --model big"), 2).says("no worker");
    assert!(sandbox.launches().is_empty());
}

#[test]
fn a_worker_that_is_not_installed_starts_nothing() {
    let sandbox = Sandbox::with_repository();
    sandbox.plan(&[agent_leg("a")], &[]);
    sandbox.write("not executable.sh", "true");
    for (worker, hint) in [
        ("claude", "npm install -g @anthropic-ai/claude-code"),
        ("codex", "npm install -g @openai/codex"),
        ("cluade --fast", "check its name"),
        ("'./not executable.sh'", "that it is executable"),
    ] {
        let mut run = sandbox.command(RUN);
        run.args(["--worker", worker]).env("PATH", sandbox.root.join("bin"));
        sandbox.finish(&mut run).exits(2).says("is not installed").says(hint);
    }
    assert!(sandbox.status().is_null());
}

fn cheap_gate() -> Value {
    let mut gate = gate("g", &[("left", "l"), ("right", "r")]);
    gate["gate"]["reversibility"] = "cheap".into();
    gate
}

#[test]
fn agents_decide_cheap_gates_and_predict_before_they_pick() {
    for (agent, pick, code) in [("claude", "right", 0), ("codex", "right", 0), ("codex", "up", 10)]
    {
        let sandbox = Sandbox::new();
        sandbox.plan(&[cheap_gate(), leg("l", "true"), leg("r", "true")], &[]);
        let decision =
            json!({"predicted": "slow", "observed": "fast", "gap": "wide", "pick": pick});
        let keep_schema =
            r#"for word; do [ -f "$word" ] && cat "$word"; done >> "$SANDBOX/arguments"; true"#;
        sandbox.fake(agent, &reporting(agent, &decision), keep_schema);
        sandbox.fly_with(agent).exits(code);
        assert_eq!(sandbox.launches(), if code == 0 { &["g", "r"][..] } else { &["g"] });
        let schema = sandbox.read("../arguments");
        assert!(schema.contains(r#"["left","right"]"#), "{schema}");
        assert!(schema.find(r#""predicted":"#).unwrap() < schema.find(r#""pick":"#).unwrap());
    }
}

#[test]
fn agents_write_an_expensive_gates_artifact_and_do_not_decide_it() {
    for agent in AGENTS {
        let sandbox = Sandbox::new();
        let mut gate = gate("g", &[("go", "l"), ("stop", "ABANDON")]);
        gate["gate"]["artifact"] = json!({"kind": "table", "brief": "Timings of both"});
        sandbox.plan(&[gate, leg("l", "true")], &[]);
        sandbox.fake(agent, &reporting(agent, &json!({"html": "<p>12 ms", "pick": "go"})), "");
        sandbox.fly_with(agent).exits(10);
        assert!(sandbox.read("../prompt").contains("Timings of both"));
        let status = sandbox.status();
        let page = status["parked"][0]["artifact"].as_str().unwrap();
        assert_eq!(sandbox.read(format!(".ai/flight/p/{page}")), "<p>12 ms");
        assert!(status["tokens"].as_u64().unwrap() > 2000);
    }
}

#[test]
fn a_login_error_stops_launching_and_charges_no_attempt() {
    for (agent, case) in [
        ("claude", "401"),
        ("claude", "no-login"),
        ("claude", "expired"),
        ("claude", "no-credit"),
        ("codex", "401"),
        ("codex", "no-credit"),
    ] {
        let sandbox = Sandbox::with_agent(agent, case);
        sandbox.plan(&[agent_leg("a"), agent_leg("b")], &[]);
        sandbox.fly_with(&format!("{agent} --jobs 1")).exits(12).says("not logged in");
        assert_eq!(sandbox.launches(), ["a"]);

        sandbox.act_out(agent, "success");
        sandbox.run("flight resume p").ok();
        assert_eq!(sandbox.status()["checkpoints"][0]["attempt"], 1);
    }
}

#[test]
fn a_rate_limit_or_an_outage_makes_the_leg_wait_and_abandon_ends_that() {
    let claude = ["429", "500", "cut", "closed"].map(|case| ("claude", case));
    let codex = ["429", "usage-limit", "500", "503", "cut"].map(|case| ("codex", case));
    for (agent, case) in claude.into_iter().chain(codex) {
        let sandbox = Sandbox::with_agent(agent, case);
        let mut driver = sandbox.start(&format!("{RUN} --worker {agent}"));
        eventually("it waits", || sandbox.run("flight why p a").stdout.contains("waits until"));
        sandbox.run("flight abandon p").says("ABANDONED");
        assert_eq!(driver.wait().unwrap().code(), Some(13));
    }
}

#[test]
fn codex_that_times_out_while_it_waits_for_the_network_is_tried_again() {
    let sandbox = Sandbox::with_agent("codex", "closed");
    sandbox.plan(&[with(agent_leg("a"), json!({"timeout_secs": 1}))], &[]);
    sandbox.fake("codex", &recording("codex", "closed"), &held("agent"));
    let mut driver = sandbox.start(&format!("{RUN} --worker codex"));
    eventually("it waits", || sandbox.run("flight why p a").stdout.contains("waits until"));
    driver.kill().and_then(|()| driver.wait()).unwrap();
}

#[test]
fn doctor_finds_an_agent_that_is_too_old_or_logged_out() {
    let claude = |version, code| {
        format!(r#"[ "$1" = --version ] && echo '{version} (Claude Code)' || exit {code}"#)
    };
    let logged_out = String::from("echo 'Not logged in' >&2; exit 1");
    for (agent, script, settings, problem) in [
        ("claude", claude("2.1.276", 0), "", Some("2.1.276 is too old")),
        ("claude", claude("2.1.277", 1), "", Some("claude auth login")),
        ("claude", claude("2.10.0", 0), "", None),
        ("codex", logged_out.clone(), "", Some("codex login")),
        ("codex", logged_out, "model_provider = 'mine'", None),
    ] {
        let sandbox = Sandbox::with_repository();
        sandbox.install(agent, &script);
        sandbox.write("contrail.toml", format!("worker.name = '{agent}'"));
        sandbox.write(sandbox.root.join("home/.codex/config.toml"), settings);
        let run = sandbox.run("doctor");
        match problem {
            Some(problem) => run.says(problem),
            None => run.ok(),
        };
    }
}

#[test]
fn claude_waits_for_the_reset_that_it_names() {
    let sandbox = Sandbox::with_agent("claude", "usage-limit");
    let output = recording("claude", "usage-limit").replace("1798234487", "4102444800");
    sandbox.fake("claude", &output, "exit 1");
    let mut driver = sandbox.start(&format!("{RUN} --worker claude"));
    eventually("it waits", || sandbox.run("flight why p a").stdout.contains("until 2100-01-01"));
    driver.kill().and_then(|()| driver.wait()).unwrap();
}

#[test]
fn an_agents_report_is_collected_after_its_driver_is_killed() {
    let sandbox = Sandbox::with_agent("codex", "success");
    sandbox.fake("codex", &recording("codex", "success"), &held("agent"));
    let mut driver = sandbox.start(&format!("{RUN} --worker codex"));
    eventually("it starts", || !sandbox.launches().is_empty());
    driver.kill().and_then(|()| driver.wait()).unwrap();
    sandbox.release("agent");
    sandbox.run("flight resume p").ok().says("2100 tokens");
    assert_eq!(sandbox.launches(), ["a"]);
}

#[test]
fn any_command_is_a_worker_and_can_ask_to_be_run_again() {
    let sandbox = Sandbox::with_repository();
    sandbox.plan(&[agent_leg("a")], &[]);
    sandbox.install(
        "mine",
        r#"if [ ! -e begun ]; then
            touch begun
            echo '{"retry_after_secs": 0, "tokens": 5}' > "$CONTRAIL_REPORT"
            exit 75
        fi
        cat > "$SANDBOX/packet"
        cp "$CONTRAIL_SCHEMA" "$SANDBOX/schema"
        echo "{\"done_condition_met\": true, \"what_proved\": \"$1 $CONTRAIL_MODEL $CONTRAIL_EFFORT\",
               \"tokens\": 7, \"cost_usd\": 0.5}" > "$CONTRAIL_REPORT""#,
    );
    sandbox.fly_with("'mine --fast' --model big --effort low").ok().says("12 tokens, $0.50");
    assert_eq!(sandbox.status()["checkpoints"][0]["what_proved"], "--fast big low");
    let read = |file| serde_json::from_str::<Value>(&sandbox.read(file)).unwrap();
    let packet = read("../packet");
    assert_eq!((&packet["attempt"], &packet["continued"]), (&json!(1), &json!(true)));
    assert!(packet["prompt"].as_str().unwrap().contains("Work in progress"));
    assert_eq!(read("../schema")["properties"]["done_condition_met"]["type"], "boolean");
}
