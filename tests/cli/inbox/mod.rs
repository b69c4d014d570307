//! The inbox, and the commands that set contrail up around an agent.

mod mcp;
mod setup;

use serde_json::{Value, json};

use crate::flight::{REASONS, gate, held, leg};
use crate::sandbox::{Sandbox, eventually};

const ASKS: &str = r#"echo '{"cold_questions": ["Who owns the schema?"]}' > "$CONTRAIL_REPORT""#;

impl Sandbox {
    pub fn inbox(&self) -> Vec<Value> {
        self.run("inbox --json").ok().json().as_array().unwrap().clone()
    }

    fn needs(&self) -> Vec<String> {
        self.inbox().iter().map(|item| item["kind"].as_str().unwrap().into()).collect()
    }

    /// A flight with a parked gate, a failed leg and a cold question, and one need of each other machine.
    pub fn with_every_need(words: &str) -> Self {
        let sandbox = Self::new();
        let mut noisy = leg("bad", &format!("echo '{words}'; exit 3"));
        noisy["description"] = json!(words);
        sandbox.plan(
            &[leg("a", ASKS), noisy, gate("g", &[("on", "b"), ("off", "ABANDON")]), leg("b", "")],
            &[("a", "g")],
        );
        sandbox.run("flight run dag.json --path p").exits(11);
        sandbox.write("prompt.txt", "Mend the links.");
        let trace = sandbox
            .run("mission create miadiRun-2701020900-x --text-file prompt.txt --json")
            .ok()
            .json()["trace"]
            .clone();
        sandbox.sh(&format!(
            "contrail episode begin --title '{words}'; contrail episode block --reason '{words}'; contrail episode close
             contrail mission prepare --prompt miadiRun-2701020900-x --version 1 --trace {trace} --episode '{words}' --seat-command true
             contrail inflight add 'mailer {words}' '{words}'; contrail inflight wait mailer ops"
        )).ok();
        sandbox
    }
}

#[test]
fn it_gathers_every_machine_and_its_commands_work_from_anywhere() {
    let sandbox = Sandbox::with_every_need("no key");
    let kinds = [
        "parked_gate",
        "blocked_flight",
        "failed_episode",
        "mission_to_launch",
        "waiting_entry",
        "cold_question",
    ];
    assert_eq!(sandbox.needs(), kinds);
    sandbox.sh("cd /; contrail").ok().says("p › g: Decide g").says("ago, in").says("Waits on ops");

    let items = sandbox.inbox();
    let elsewhere =
        |at: usize| sandbox.sh(&format!("cd /; {}", items[at]["command"].as_str().unwrap()));
    elsewhere(1).says("exited 3");
    elsewhere(2).ok().says("status: failed");
    elsewhere(4).ok();
    elsewhere(5).ok();
    assert_eq!(sandbox.needs(), kinds[..4]);
    assert_eq!(sandbox.status()["cold"][0]["folds_into"], "TARGET");
    sandbox.run("verify").ok();
}

#[test]
fn only_what_holds_nothing_up_can_be_dismissed() {
    let sandbox = Sandbox::with_every_need("no key");
    let ids: Vec<String> =
        sandbox.inbox().iter().map(|item| item["id"].as_str().unwrap().into()).collect();
    sandbox.refuses(&format!("inbox dismiss {} {}", ids[2], ids[0]), 4).says("holds up work");
    sandbox.refuses("inbox dismiss 00000000", 2);
    sandbox.refuses(&format!("inbox fold {} --into docs", ids[0]), 2);
    sandbox.refuses(&format!("inbox fold {} --into ' '", ids[5]), 4);
    sandbox.sh(&format!("CONTRAIL_FLIGHT=p contrail inbox dismiss {}", ids[2])).exits(4);

    sandbox.run(&format!("inbox dismiss {}", ids[2..].join(" "))).ok();
    assert_eq!(sandbox.needs(), ["parked_gate", "blocked_flight"]);
    // A raw append cannot hide a gate, and a wait that comes back is a new need.
    let stream = sandbox.events("--type item_dismissed")[0]["stream"].clone();
    sandbox
        .run(&format!(
            r#"append {stream} item_dismissed --data '{{"item": "{}", "about": "note/x"}}'"#,
            ids[0]
        ))
        .ok();
    sandbox.sh("contrail inflight wait mailer --clear; contrail inflight wait mailer ops").ok();
    assert_eq!(sandbox.needs(), ["parked_gate", "blocked_flight", "waiting_entry"]);
}

#[test]
fn with_several_flights_and_nothing_to_do_the_list_is_named_and_not_the_demo() {
    let sandbox = Sandbox::new();
    sandbox.run("").ok().says("contrail demo");
    // One flight's leg starts another flight, whose leg looks while both fly.
    let in_workspace = |command| leg("a", &format!(r#"cd "$SANDBOX/work space"; {command}"#));
    sandbox.plan(&[in_workspace("contrail > ../shown 2>&1")], &[]);
    sandbox.sh(r#"sed 's/"p"/"q"/' dag.json > inner.json"#).ok();
    sandbox.plan(&[in_workspace("contrail flight run inner.json --path q")], &[]);
    sandbox.run("flight run dag.json --path p").ok();
    let shown = sandbox.read("../shown");
    assert!(shown.contains("contrail flight list") && !shown.contains("demo"), "{shown}");
}

#[test]
fn a_flight_leaves_when_it_is_over_and_the_brief_names_it_until_then() {
    let sandbox = Sandbox::new();
    sandbox.run("").ok().says("Nothing needs you");
    assert!(!sandbox.journal_home().exists());
    sandbox.plan(
        &[leg("a", ASKS), gate("g", &[("on", "b"), ("off", "ABANDON")]), leg("b", "")],
        &[("a", "g")],
    );
    sandbox.run("flight run dag.json --path p").exits(10);
    sandbox.run("inflight init").ok();
    let waiting = "Flights that wait for a person (`contrail inbox`): p (gate to decide)";
    sandbox.run("inflight brief").ok().says(waiting);
    sandbox
        .run_with_input("inflight hook session-start", r#"{"session_id": "s"}"#)
        .ok()
        .says(waiting);
    sandbox.run(&format!("inflight add long {} --session s", "x".repeat(9000))).ok();
    assert!(sandbox.run("inflight brief --session s").ok().says(waiting).stdout.len() <= 6000);

    sandbox.run(&format!("flight answer p g --pick on {REASONS}")).ok();
    assert_eq!(sandbox.needs(), ["driverless_flight", "cold_question"]);
    sandbox
        .sh(&format!("cd /; {}", sandbox.inbox()[0]["command"].as_str().unwrap()))
        .ok()
        .says("COMPLETE");
    sandbox.run(&format!("inbox fold {} --into docs/schema.md", sandbox.inbox()[0]["id"])).ok();
    assert!(sandbox.inbox().is_empty() && !sandbox.exists(".ai/flight/p/parked.md"));
    let folded =
        "[x] Who owns the schema? *(from: flight, origin: a)* → folds into: docs/schema.md";
    assert!(sandbox.read(".ai/flight/p/flight-log.md").contains(folded));
    assert!(!sandbox.run("inflight brief").ok().stdout.contains("Flights"));
}

#[test]
fn a_stalled_leg_is_listed_while_it_is_stalled() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[leg("a", &held("a"))], &[]);
    let mut driver = sandbox.start("flight run dag.json --path p --stall-secs 1");
    eventually("the leg is listed as stalled", || sandbox.needs() == ["stalled_flight"]);
    sandbox.release("a");
    assert!(driver.wait().unwrap().success());
    assert!(sandbox.inbox().is_empty());
}

#[test]
fn a_workspace_that_has_moved_is_offered_a_way_back() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[leg("a", "exit 1")], &[]);
    sandbox
        .sh("mkdir old; cd old; contrail flight run ../dag.json --path p || mv ../old ../NEW")
        .ok();
    let item = &sandbox.inbox()[0];
    assert!(item["dismissible"] == true && item["summary"].as_str().unwrap().contains("is gone"));
    sandbox.sh(item["command"].as_str().unwrap()).ok();
    sandbox.sh(sandbox.inbox()[0]["command"].as_str().unwrap()).says("exited 1");
}
