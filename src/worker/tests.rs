//! What is made of output that the real agents printed.

use serde_json::json;

use super::*;

fn reply_of(agent: &str, case: &str) -> Reply {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/flight/recorded");
    let output = std::fs::read_to_string(format!("{folder}/{agent}-{case}.jsonl")).unwrap();
    let lines = output.lines().map(Vec::from);
    Worker::of(agent).reply_in(lines, Ending::Exited(1), "".as_ref()).unwrap()
}

#[test]
fn an_outage_is_told_from_a_quota() {
    let claude = ["500", "cut", "closed"].map(|case| ("claude", case));
    for (agent, case) in claude.into_iter().chain(["500", "503", "cut"].map(|it| ("codex", it))) {
        let trouble = reply_of(agent, case).trouble;
        assert!(matches!(trouble, Some(Trouble::Outage(_))), "{agent} {case}: {trouble:?}");
    }
}

fn claude_says(lines: &[serde_json::Value]) -> Reply {
    let lines = lines.iter().map(|line| line.to_string().into_bytes());
    Worker::of("claude").reply_in(lines, Ending::Exited(1), "".as_ref()).unwrap()
}

#[test]
fn a_crash_of_claudes_has_an_unknown_cost() {
    let said = json!({"type": "assistant", "message": {"id": "1", "usage": {"input_tokens": 9}}});
    let zeroed = json!({"type": "result", "subtype": "error_during_execution", "is_error": true, "total_cost_usd": 0});
    for lines in [&[said.clone(), zeroed][..], &[said]] {
        let reply = claude_says(lines);
        assert_eq!((reply.usage.tokens, reply.unknown.cost), (9, true));
    }
}

#[test]
fn every_error_of_claudes_account_needs_a_person_and_paid_overage_is_no_quota() {
    let failed = json!({"type": "result", "subtype": "success", "is_error": true, "result": "No"});
    for error in [
        "oauth_org_not_allowed",
        "account_on_hold",
        "verification_required",
        "cloud_credential_error",
    ] {
        let reply = claude_says(&[json!({"type": "assistant", "error": error}), failed.clone()]);
        assert_eq!(reply.trouble, Some(Trouble::Login("No".into())), "{error}");
    }
    let window = json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 4_000_000_000_u64, "isUsingOverage": true}});
    let reply = claude_says(&[window, json!({"type": "assistant", "error": "overloaded"}), failed]);
    assert_eq!(reply.trouble, Some(Trouble::Outage("No".into())));
}

#[test]
fn claude_has_a_bill_at_its_budget_and_when_it_is_interrupted() {
    let reply = reply_of("claude", "over-budget");
    assert_eq!((reply.trouble, reply.usage.microusd), (Some(Trouble::OverBudget), Usd(15_000)));
    let reply = reply_of("claude", "interrupted");
    assert_eq!((reply.unknown, reply.usage.microusd), (Unknown::default(), Usd(5000)));
}

#[test]
fn codex_never_has_a_cost_and_has_no_tokens_when_it_is_interrupted() {
    assert_eq!(reply_of("codex", "success").unknown, Unknown { tokens: false, cost: true });
    assert_eq!(reply_of("codex", "interrupted").unknown, Unknown { tokens: true, cost: true });
}

#[test]
fn the_most_that_a_run_may_cost_reaches_claude_and_a_command() {
    let folder = tempfile::tempdir().unwrap();
    let schema_file = &folder.path().join("schema");
    let (session, max_usd) = (None, Some(Usd(1_250_000)));
    let assignment = Assignment {
        prompt: "",
        packet: "",
        schema: "{}",
        schema_file,
        session,
        max_usd,
        original: folder.path(),
    };
    let launch = |name| Worker::of(name).launch(&assignment, folder.path()).unwrap();
    assert!(launch("claude").words.ends_with(&["--max-budget-usd".into(), "1.25".into()]));
    assert!(launch("mine").env.contains(&("CONTRAIL_MAX_USD", "1.25".into())));
}
