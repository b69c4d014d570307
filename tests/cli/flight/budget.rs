//! What a flight may spend, and how much a leg may build.

use serde_json::{Value, json};

use super::scenes::RUN;
use super::{leg, mutating, with};
use crate::sandbox::Sandbox;

fn reporting(id: &str, report: Value) -> Value {
    leg(id, &format!("echo '{report}' > \"$CONTRAIL_REPORT\""))
}

/// Six legs in a row, each of which spends 100 tokens and a dollar.
fn spender() -> Sandbox {
    let sandbox = Sandbox::new();
    let ids = ["a", "b", "c", "d", "e", "f"];
    let edges: Vec<_> = ids.windows(2).map(|pair| (pair[0], pair[1])).collect();
    sandbox.plan(&ids.map(|id| reporting(id, json!({"tokens": 100, "cost_usd": 1}))), &edges);
    sandbox
}

#[test]
fn a_flight_pauses_at_the_reserve_until_its_budget_is_raised() {
    for (budget, launched) in [
        ("--budget-tokens 220", 2),
        ("--budget-tokens 220 --reserve-percent 0", 3),
        ("--budget-usd 2.20", 2),
        ("--budget-usd 2 --budget-tokens 9000 --reserve-percent 50", 1),
    ] {
        let sandbox = spender();
        sandbox.run(&format!("{RUN} {budget}")).exits(12).says("PAUSED").says("resume p --budget-");
        sandbox.run("flight resume p").exits(12);
        assert_eq!(sandbox.launches().len(), launched, "{budget}");
        sandbox
            .run("flight resume p --budget-tokens 9000 --budget-usd 90")
            .ok()
            .says("600 tokens, $6.00");
    }
}

#[test]
fn consent_at_arming_opens_one_more_tranche_and_no_third() {
    let sandbox = spender();
    sandbox.run(&format!("{RUN} --budget-tokens 200 --second-tranche")).exits(12);
    sandbox.run("flight resume p").exits(12);
    assert_eq!(sandbox.launches().len(), 4);
    sandbox.run("flight resume p --budget-tokens 500").exits(12);
    assert_eq!(sandbox.launches().len(), 5);
    assert_eq!(sandbox.events("--type tranche_granted").len(), 1);
}

#[test]
fn consent_cannot_be_given_later() {
    let sandbox = spender();
    sandbox.run(&format!("{RUN} --budget-tokens 200")).exits(12);
    sandbox.refuses("flight resume p --second-tranche", 4).says("only be given at arming");
}

#[test]
fn a_budget_that_cannot_work_is_refused() {
    let sandbox = spender();
    for (flags, problem) in [
        ("--budget-usd=-1", "not an amount"),
        ("--budget-usd NaN", "not an amount"),
        ("--reserve-percent 100", "less than 100"),
        ("--budget-usd 5 --worker codex", "codex reports no cost"),
    ] {
        sandbox.refuses(&format!("{RUN} {flags}"), 2).says(problem);
    }
}

#[test]
fn measured_and_reported_overruns_land_and_are_shown() {
    let sandbox = Sandbox::with_repository();
    let ceiling = || json!({"max_changed_lines": 3});
    let legs = [
        with(mutating("within", "seq 3 > within"), ceiling()),
        with(mutating("past", "seq 4 > past"), ceiling()),
        reporting("admits", json!({"mvt_overrun": true})),
    ];
    sandbox.plan(&legs, &[("within", "past"), ("past", "admits")]);
    sandbox.run(RUN).ok().says("2 overruns: past, admits went past");
    assert_eq!(sandbox.status()["stats"]["overruns"], 2);
    sandbox.sh("git show flight/p:past").ok();
}
