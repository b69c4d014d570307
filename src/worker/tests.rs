//! What is made of output that the real agents printed.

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
    let assignment =
        Assignment { prompt: "", packet: "", schema: "{}", schema_file, session, max_usd };
    let launch = |name| Worker::of(name).launch(&assignment, folder.path()).unwrap();
    assert!(launch("claude").words.ends_with(&["--max-budget-usd".into(), "1.25".into()]));
    assert!(launch("mine").env.contains(&("CONTRAIL_MAX_USD", "1.25".into())));
}
