//! Questions, and what a person tells a flight with `retry`, `revise` and `sync`.

use serde_json::json;

use super::agents::agent_leg;
use super::process::{RESUME, RUN, exit_code};
use super::scripted::{ASKS, one_leg};
use super::{gate, graph, held, with};
use crate::sandbox::Sandbox;

#[test]
fn a_question_notifies_at_once_and_its_answer_goes_on_from_the_kept_work() {
    let work = format!(
        "touch $CONTRAIL_NODE$N; case $CONTRAIL_NODE$N in a1) {ASKS} ;; b1) {} ;; esac",
        held("b")
    );
    let sandbox = Sandbox::scripted(&graph(&[agent_leg("a"), agent_leg("b")], &[]), &work);
    let driver = sandbox.start_with_notices(&format!("{RUN} --worker worker"));
    sandbox.until_notified_of("leg a needs your answer: its worker asks: Which port?");
    sandbox.run("inbox").ok().says("question").says("a --note ANSWER");
    sandbox.run("flight retry p a --note '-8080, $(not) this'").ok();
    sandbox.until_node_is("a", "done");
    sandbox.release("b");
    assert_eq!(exit_code(driver), Some(0));
    assert_eq!(sandbox.landed_files(), ["a1", "a2", "b1"]);
    let packet = sandbox.packet("worker-a.2");
    assert!(
        packet["note"] == "-8080, $(not) this"
            && packet["prompt"].as_str().unwrap().contains("-8080, $(not)")
    );
}

#[test]
fn a_failure_notifies_only_when_no_repair_is_left() {
    let sandbox = Sandbox::scripted(&one_leg(json!({"check": "false"})), "touch f$N");
    let driver = sandbox.start_with_notices(&format!("{RUN} --worker worker --repair 1"));
    assert_eq!(exit_code(driver), Some(11));
    assert_eq!(sandbox.read("../notices").matches("leg a has failed").count(), 1);
}

#[test]
fn retry_takes_several_legs_all_or_none_and_starts_afresh_unless_told() {
    let nodes = ["a", "b", "c"].map(agent_leg);
    let sandbox = Sandbox::scripted(&graph(&nodes, &[]), "touch $CONTRAIL_NODE$N; [ $N = 2 ]");
    sandbox.fly_scripted("", 11);
    sandbox.refuses("flight retry p a nobody", 4);
    sandbox.refuses("flight retry p a --note ' '", 4).says("blank");
    sandbox.sh("contrail flight retry p a b a --continue; contrail flight retry p --all").ok();
    sandbox.run(RESUME).ok();
    assert_eq!(sandbox.landed_files(), ["a1", "a2", "b1", "b2", "c2"]);
    sandbox.refuses("flight retry p --all", 4).says("no leg has failed");
}

#[test]
fn a_revision_lands_a_further_commit_and_what_has_not_started_waits() {
    let nodes = [
        agent_leg("a"),
        agent_leg("b"),
        gate("g", &[("on", "c"), ("off", "ABANDON")]),
        agent_leg("c"),
    ];
    let work = "case $CONTRAIL_NODE in c) cat a >> c ;; *) echo try-$N >> $CONTRAIL_NODE ;; esac";
    let sandbox = Sandbox::scripted(&graph(&nodes, &[("a", "b"), ("b", "g")]), work);
    sandbox.fly_scripted("", 10);

    sandbox.run("flight revise p a --note 'Say it twice'").ok();
    sandbox.pick("g", "on");
    sandbox.refuses("flight revise p g --note More", 4).says("is a gate");
    sandbox.run("flight why p c").ok().says("waits for a");
    sandbox.run(RESUME).ok();
    assert_eq!(sandbox.git_says("show flight/p:c"), "try-1\ntry-2");
    assert_eq!(sandbox.landed_nodes(), ["a", "a", "b", "c"]);
    let packet = sandbox.packet("worker-a.2");
    assert!(
        packet["note"] == "Say it twice" && packet["diff"].as_str().unwrap().contains("+try-1")
    );

    sandbox.run("flight revise p c --note Again").ok().says("FLYING");
    sandbox.sh("contrail flight resume p; contrail verify").ok();
}

#[test]
fn with_no_worker_a_sync_that_is_red_or_conflicts_changes_nothing() {
    let sandbox = Sandbox::with_repository();
    let dag = graph(&[super::mutating("a", "echo mine > a")], &[]);
    sandbox.write("dag.json", with(dag, json!({"check": "! test -e bad"})).to_string());
    sandbox.run("flight run dag.json --path p").ok();
    let tip = sandbox.git_says("rev-parse flight/p");
    sandbox.sh("git switch -qc rival; echo theirs > a; git add a; git commit -qm Rival; git switch -q main
        touch bad; git add bad; git commit -qm Break").ok();
    sandbox.refuses("flight sync p", 11).says("the graph's check exited 1");
    sandbox.refuses("flight sync p --from rival", 11).says("| theirs");
    assert_eq!(sandbox.git_says("rev-parse flight/p"), tip);
}

#[test]
fn sync_brings_a_fix_on_main_to_a_blocked_flight() {
    let nodes = [agent_leg("a"), with(agent_leg("b"), json!({"check": "test -e fix"}))];
    let dag = with(graph(&nodes, &[("a", "b")]), json!({"check": "true", "protect": ["tests/"]}));
    let sandbox = Sandbox::scripted(&dag, "echo mine > $CONTRAIL_NODE");
    sandbox.fly_scripted("", 11);
    sandbox.run("flight sync p").ok().says("has all of main already");
    sandbox.refuses("flight sync p --from nowhere", 2).says("nowhere");

    let tip = sandbox.git_says("rev-parse flight/p");

    sandbox
        .sh("touch fix; git rm -q tests/t; git add .; git commit -qm Fix; contrail flight sync p")
        .ok()
        .says("synced with main");
    assert_eq!(
        sandbox.git_says("rev-parse flight/p^1 flight/p^2"),
        sandbox.git_says(&format!("rev-parse {tip} main"))
    );
    sandbox.sh("contrail flight retry p b; contrail flight resume p").ok();
    assert_eq!(sandbox.landed_files(), ["a", "b"]);
    sandbox.assert_no_worktree_is_left();
}

#[test]
fn a_worker_can_give_none_of_the_three() {
    let sandbox =
        Sandbox::scripted(&graph(&[agent_leg("a"), agent_leg("b")], &[]), "[ $CONTRAIL_NODE = a ]");
    sandbox.fly_scripted("", 11);
    sandbox.git_says("commit -q --allow-empty -m More");
    let before = (sandbox.head(), sandbox.git_says("rev-parse flight/p"));
    for command in
        ["retry p b --note Go", "revise p a --note Go", "sync p --person someone --relayed-by me"]
    {
        sandbox
            .sh(&format!("CONTRAIL_FLIGHT=p contrail flight {command}"))
            .exits(4)
            .says("only a person");
    }
    assert_eq!((sandbox.head(), sandbox.git_says("rev-parse flight/p")), before);
}
