//! The client of the Agent Client Protocol, against an agent that is a shell script.

use serde_json::{Value, json};

use super::held;
use super::process::{crash, is_gone};
use super::scenes::RUN;
use super::scripted::one_leg;
use crate::sandbox::{Sandbox, eventually};

/// It keeps all that it hears. A test's own cases come first, with `$n` the number of the prompt.
const AGENT: &str = r#"echo $$ $(readlink /proc/self/ns/pid) > "$SANDBOX/agent-id"; echo "$CONTRAIL_NODE" >> "$SANDBOX/launches"; n=0
    hear() { IFS= read -r line && printf '%s\n' "$line" >> "$SANDBOX/heard"; }
    send() { printf '{"jsonrpc": "2.0", %s}\n' "$1"; }
    answer() { send "\"id\": $id, \"result\": $1"; }
    refuse() { send "\"id\": $id, \"error\": {\"code\": $1, \"message\": \"$2\"}"; }
    update() { send "\"method\": \"session/update\", \"params\": {\"sessionId\": \"s1\", \"update\": $1}"; }
    say() { update "{\"sessionUpdate\": \"agent_message_chunk\", \"content\": {\"type\": \"text\", \"text\": \"$(printf %s "$1" | sed 's/"/\\"/g')\"}}"; }
    ask() { send "\"id\": \"$1\", \"method\": \"session/request_permission\", \"params\": {\"sessionId\": \"s1\", \"toolCall\": $2, \"options\":
        [{\"kind\": \"allow_always\", \"name\": \"-\", \"optionId\": \"ever\"}, {\"kind\": \"allow_once\", \"name\": \"-\", \"optionId\": \"yes\"},
         {\"kind\": \"reject_once\", \"name\": \"-\", \"optionId\": \"no\"}]}" | tr -d '\n'; echo; }
    end() { answer '{"stopReason": "end_turn", "usage": {"totalTokens": 100, "inputTokens": 90, "outputTokens": 10}}'; }
    succeed() {
        [ -z "$CONTRAIL_NODE" ] || [ -e file ] || echo work > file
        say 'Done, {as asked}. {"what_proved": "It works", "done_condition_met": tr'
        say 'ue, "mvt_overrun": false, "cold_questions": [], "question": ""}'; end
    }
    while hear; do
        id=${line#*:}; id=${id%%,*}; method=${line#*\"method\":\"}; method=${method%%\"*}
        [ "$method" = session/prompt ] && n=$((n + 1))
        case $method in CASES
            initialize) answer '{"protocolVersion": 1, "agentCapabilities": {"sessionCapabilities": {"resume": {}}}}';;
            session/new) answer '{"sessionId": "s1", "configOptions": [{"id": "m", "name": "Model", "category": "model", "type": "select", "currentValue": "a", "options": []}]}';;
            session/prompt) echo work > file; succeed;;
            *) answer '{}';;
        esac
    done"#;

fn with_agent(fields: Value, cases: &str) -> Sandbox {
    let sandbox = Sandbox::with_repository();
    sandbox.write("dag.json", one_leg(fields).to_string());
    sandbox.put_on_path("agent", &AGENT.replace("CASES", cases));
    sandbox
}

fn heard(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.read("../heard").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn fly(flags: &str) -> String {
    format!("{RUN} --worker acp:agent {flags}")
}

#[test]
fn an_agent_that_demands_it_is_authenticated_in_a_way_that_needs_no_person() {
    let cases = r#"initialize) answer '{"protocolVersion": 1, "authMethods": [{"id": "oauth-personal", "name": "-"}, {"id": "api-key", "name": "-"}]}';;
        authenticate) case $line in *api-key*) known=1; answer '{}';; *) exit;; esac;;
        session/new) if [ "$known" ]; then answer '{"sessionId": "s1"}'; else refuse -32000 'Authentication required'; fi;;"#;
    with_agent(json!({}), cases).run(&fly("")).ok();
}

#[test]
fn a_leg_is_served_while_no_driver_is_there_and_is_then_adopted() {
    let prompt = r#"session/prompt) echo > "$SANDBOX/prompted"; HELD
        update '{"sessionUpdate": "tool_call", "toolCallId": "1", "kind": "execute", "title": "cargo test"}'
        update '{"sessionUpdate": "something_new"}'
        ask a '{"toolCallId": "1"}'
        ask b '{"toolCallId": "2", "kind": "execute", "rawInput": {"command": "cargo test; make"}}'
        ask c '{"toolCallId": "3", "kind": "edit", "locations": [{"path": "file"}]}'
        send '"id": "d", "method": "fs/read_text_file"'
        hear; hear; hear; hear; echo work > file; succeed;;"#;
    let sandbox = with_agent(json!({}), &prompt.replace("HELD", &held("agent")));
    let driver =
        sandbox.start(&fly("--model big --permission-mode plan --allow-tool 'execute(cargo *)'"));
    sandbox.until_written("prompted");
    crash(driver);
    sandbox.release("agent");
    let agent = sandbox.noted("agent-id");
    eventually("the agent has ended", || is_gone(agent));

    sandbox.run("flight resume p").ok().says("COMPLETE");
    assert_eq!(
        (sandbox.launches().len(), sandbox.git_says("show flight/p:file")),
        (1, "work".into())
    );
    assert_eq!(sandbox.status()["tokens"], 100);
    sandbox.run("flight why p a").says("denied: execute: cargo test; make");
    let heard = heard(&sandbox);
    assert_eq!(heard[2]["params"], json!({"sessionId": "s1", "configId": "m", "value": "big"}));
    assert_eq!(heard[3]["params"], json!({"sessionId": "s1", "modeId": "plan"}));
    let picks: Vec<_> = heard[5..8].iter().map(|it| &it["result"]["outcome"]["optionId"]).collect();
    assert_eq!(picks, ["yes", "no", "yes"]);
    assert_eq!(heard[8]["error"]["code"], -32601);
}

#[test]
fn an_agent_that_breaks_fails_its_leg_with_the_cause_and_its_last_words() {
    let cases = [
        ("initialize) yes blah;;", "does not speak the Agent Client Protocol", "blah"),
        (
            "initialize) echo Log in first >&2;;",
            "did not answer initialize in 2.0s",
            "Log in first",
        ),
        ("initialize) answer '{\"protocolVersion\": 7}';;", "speaks version 7", ""),
        ("session/prompt) echo No memory >&2; exit 9;;", "it exited 9", "No memory"),
        ("session/prompt) say 'I give up'; end;;", "without a report", "I give up"),
        ("session/prompt) answer '{\"stopReason\": \"refusal\"}';;", "its model refused", ""),
        ("session/prompt) refuse -32603 'No such file';;", "its agent failed", "No such file"),
        ("session/prompt) say Hmm; echo Stuck >&2;;", "timed out", "Stuck"),
    ];
    std::thread::scope(|scope| {
        for (case, cause, last_words) in cases {
            scope.spawn(move || {
                let fields =
                    if cause == "timed out" { json!({"timeout_secs": 2}) } else { json!({}) };
                let mut sandbox =
                    with_agent(fields, &case.replacen(") ", ") echo kept > file; ", 1));
                if cause.ends_with("2.0s") {
                    sandbox.variables.push(("CONTRAIL_ACP_WAIT_SECS", "2".into()));
                }
                sandbox.run(&fly("")).exits(11);
                sandbox.run("flight why p a").says(cause).says(last_words);
                let failure = &sandbox.recorded("leg_failed")[0]["failure"];
                let branch = failure["branch"].as_str().unwrap();
                assert_eq!(sandbox.git_says(&format!("show {branch}:file")), "kept");
                assert!(is_gone(sandbox.noted("agent-id")), "{case}");
            });
        }
    });
}

#[test]
fn a_report_that_does_not_fit_is_asked_for_once_more() {
    let prompt = r#"session/prompt) [ $n = 1 ] && { say '{"done": true}'; end; } || succeed;;"#;
    let sandbox = with_agent(json!({}), prompt);
    sandbox.run(&fly("")).ok();
    let again = &heard(&sandbox)[3]["params"];
    assert!(again["prompt"][0]["text"].as_str().unwrap().contains(r#"has no "done""#), "{again}");
    assert_eq!((&again["sessionId"], &sandbox.status()["tokens"]), (&json!("s1"), &json!(200)));
}

#[test]
fn it_reviews_and_is_repaired_in_its_session_or_else_in_a_new_one() {
    let cases = r#"session/resume) [ $CONTRAIL_ATTEMPT = 2 ] && answer '{}' || refuse -32603 Gone;;
        session/new) answer '{"sessionId": "s'$(wc -l < "$SANDBOX/launches")'"}';;
        session/prompt) case $line in
            *reviewing*) grep -q 3 file && say '{"findings": [], "approve": true}' ||
                say '{"findings": ["Not '$(tr 12 ab < file)'"], "approve": false}'; end;;
            *) echo $CONTRAIL_ATTEMPT > file; succeed;;
        esac;;"#;
    let sandbox = with_agent(json!({}), cases);
    sandbox.run(&fly("--reviewer acp:agent --repair 2")).ok();
    let methods = heard(&sandbox).into_iter().map(|it| it["method"].as_str().unwrap().to_owned());
    let opened: Vec<String> =
        methods.filter(|it| it != "initialize" && it != "session/prompt").collect();
    assert_eq!(opened.join(" ").replace("session/", ""), "new new resume new resume new new");
    assert_eq!(sandbox.status()["tokens"], 600);
}

#[test]
fn a_login_pauses_and_bad_options_are_refused() {
    let sandbox = with_agent(json!({}), "session/new) refuse -32000 'Authentication required';;");
    sandbox.run(&fly("--allow-tool WebFetch")).exits(2).says("the kinds are");
    sandbox.run(&format!("{RUN} --worker acp:")).exits(2).says("no command");
    sandbox.run(&format!("{RUN} --worker acp:gemini")).exits(2).says("@google/gemini-cli");
    sandbox.run(&fly("")).exits(12).says("not logged in");

    let sandbox = with_agent(json!({}), "");
    sandbox.run(&fly("--effort high")).exits(11).says("no setting for --effort");
}

#[test]
fn it_plays_an_episodes_roles() {
    let cases = r#"session/prompt) case $CONTRAIL_ROLE in
            planner) say '{"objective": "Links resolve"}';;
            executor) say '{"summary": "Mended"}';;
            *) say '{"verdict": "pass"}';;
        esac; end;;"#;
    let sandbox = with_agent(json!({}), cases);
    sandbox.run("episode run --worker acp:agent").ok();
    assert_eq!(sandbox.recorded("episode_planned")[0]["objective"], "Links resolve");
}

#[test]
fn an_agent_that_stops_at_each_denial_is_told_to_go_on() {
    let prompt = r#"session/prompt) [ $n = 4 ] && succeed ||
        { ask a '{"toolCallId": "1", "kind": "fetch", "title": "A page"}'; hear; end; };;"#;
    with_agent(json!({}), prompt).run(&fly("")).ok();
}

#[test]
fn a_cap_cancels_the_turn_and_a_larger_one_goes_on_in_the_session() {
    let prompt = r#"session/prompt)
        cost() { update '{"sessionUpdate": "usage_update", "used": 9000, "size": 9999, "cost": {"amount": '$1', "currency": "USD"}}'; }
        if [ -e file ]; then cost 1.5; succeed; else
            echo work > file; cost 0.5; cost 1.25; hear; answer '{"stopReason": "cancelled"}'
        fi;;"#;
    let sandbox = with_agent(json!({}), prompt);
    sandbox.run(&fly("--max-usd 1 --max-tokens 9000")).exits(12).says("cap");
    sandbox.run("flight resume p --max-usd 9").ok();
    assert!(heard(&sandbox).iter().any(|it| it["method"] == "session/resume"));
    assert_eq!(
        (&sandbox.status()["costUsd"], &sandbox.status()["tokens"]),
        (&json!(1.5), &json!(100))
    );
}

#[test]
fn an_upgrade_during_the_flight_leaves_later_legs_their_client() {
    let sandbox = with_agent(json!({}), "");
    let upgrade = r#"cd "$SANDBOX"; cp mine new; mv new mine"#;
    sandbox.plan(&[super::leg("up", upgrade), super::agents::agent_leg("a")], &[("up", "a")]);
    sandbox.sh(&format!("cp ../bin/contrail ../mine; ../mine {}", fly(""))).ok();
}
