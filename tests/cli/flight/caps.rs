//! Caps stop legs while they run, and what is spent is told as it is.

use serde_json::{Value, json};

use super::agents::agent_leg;
use super::graph;
use super::process::RESUME;
use super::scripted::one_leg;
use crate::sandbox::Sandbox;

/// Each reply of its model takes half a second, and costs 100 tokens and 10 cents.
const SPENDS: &str = r#"touch $CONTRAIL_NODE; n=0
    while [ ! -e "$SANDBOX/enough" ]; do
        sleep 0.5; n=$((n + 1)); echo >> "$SANDBOX/replies"
        echo "{\"tokens\": ${n}00, \"cost_usd\": ${n}e-1}" > "$CONTRAIL_REPORT.new"; mv "$CONTRAIL_REPORT.new" "$CONTRAIL_REPORT"
    done"#;

#[test]
fn running_legs_are_stopped_at_the_cap_and_go_on_from_their_files() {
    for (cap, raised) in [("--max-tokens 1000", "--max-tokens"), ("--max-usd 1", "--max-usd")] {
        let ids = ["a", "b", "c", "d"];
        let sandbox = Sandbox::scripted(&graph(&ids.map(agent_leg), &[]), SPENDS);
        sandbox.fly_scripted(cap, 12).says("reached the cap").says(&format!("resume p {raised} "));
        let replies = sandbox.read("../replies").len();
        assert!(replies >= 10, "{cap}: stopped early, after {replies} replies");
        assert_eq!(sandbox.status()["paused"], "cap");
        sandbox.run(RESUME).exits(12);
        assert_eq!(sandbox.read("../replies").len(), replies);

        sandbox.put_worker("worker", "test -e $CONTRAIL_NODE");
        sandbox.run(&format!("{RESUME} {raised} 9000")).ok();
        assert_eq!(sandbox.landed_nodes(), ids);
        assert_eq!(sandbox.recorded("attempt_started").len(), 4);
    }
}

/// A `claude` that spends its whole allowance and a cent, or 30 cents if that will do.
const CLAUDE: &str = r#"cat >/dev/null; touch $CONTRAIL_NODE
    while [ $# -gt 1 ]; do [ $1 != --max-budget-usd ] || most=$2; shift; done
    echo $most >> "$SANDBOX/shares"
    awk -v most=$most 'BEGIN { over = most < 0.3; printf "{\"type\":\"result\",\"subtype\":\"%s\",\"total_cost_usd\":%f,\"structured_output\":{\"done_condition_met\":true,\"what_proved\":\"It works\"}}\n", over ? "error_max_budget_usd" : "success", over ? most + 0.01 : 0.3 }'"#;

#[test]
fn claude_is_given_shares_that_add_up_to_the_cap() {
    let sandbox = Sandbox::scripted(&graph(&["a", "b", "c", "d"].map(agent_leg), &[]), "");
    sandbox.put_on_path("claude", CLAUDE);
    let run = sandbox.run("flight run dag.json --path p --worker claude --max-usd 1").exits(12);
    run.says("past its cap of $1.00");
    assert_eq!(sandbox.read("../shares"), "0.25\n".repeat(4));
    assert_eq!(sandbox.status()["costUsd"], 1.04);
    sandbox.run("flight resume p --max-usd 3").ok();
}

#[test]
fn an_agent_that_times_out_is_interrupted_for_its_bill_and_silence_is_not_nothing() {
    let bill = r#"{"type":"result","subtype":"error_during_execution","total_cost_usd":0.42}"#;
    let billing =
        "cat > /dev/null; trap 'cat \"$SANDBOX/bill\"; exit' INT; while sleep 0.1; do :; done";
    for (claude, said) in [(billing, "$0.42"), ("exec sleep 60", "spending unknown")] {
        let sandbox = Sandbox::scripted(&one_leg(json!({"timeout_secs": 1})), "");
        sandbox.write("../bill", format!("{bill}\n"));
        sandbox.put_on_path("claude", claude);
        sandbox.run("flight run dag.json --path p --worker claude").exits(11).says(said);
        let card = sandbox.run("flight report-card p").ok().stdout;
        let costs = card.split_once("Cost of each attempt").unwrap().1;
        assert!(costs.contains("attempt 1, failed") && costs.contains(said), "{card}");
    }
}

#[test]
fn the_card_and_each_notice_say_what_failed_attempts_cost_and_that_the_budget_is_passed() {
    let work = r#"touch f$N; report '{"done_condition_met": true, "what_proved": "It works", "tokens": 9, "cost_usd": 0.7}'"#;
    let sandbox = Sandbox::scripted(&one_leg(json!({"check": "false"})), work);
    let driver = sandbox.start_with_notices(
        "flight run dag.json --path p --worker worker --repair 1 --budget-usd 1",
    );
    assert_eq!(super::process::exit_code(driver), Some(11));
    let notices = sandbox.read("../notices");
    assert!(notices.lines().all(|it| it.contains("past its budget of $1.00")), "{notices}");
    let card: Value =
        serde_json::from_str(&sandbox.run("flight report-card p --json").stdout).unwrap();
    let costs =
        Vec::from_iter(card["attempts"].as_array().unwrap().iter().map(|it| &it["cost_usd"]));
    assert_eq!(costs, [0.7, 0.7]);
}

#[test]
fn a_cap_that_could_stop_nothing_is_refused() {
    let sandbox = Sandbox::scripted(&one_leg(json!({})), "");
    for (flags, cause) in [
        ("--worker worker --max-usd 0", "more than nothing"),
        ("--worker worker --max-usd NaN", "not an amount"),
        ("--worker worker --fallback codex --max-usd 5", "add --max-tokens"),
    ] {
        sandbox.refuses(&format!("flight run dag.json --path p {flags}"), 2).says(cause);
    }
}
