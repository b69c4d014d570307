//! Work that did not land by itself: `accept`, patches and artifacts.

use serde_json::json;

use super::kept::each;
use super::process::RESUME;
use super::{gate, graph, leg, mutating, with};
use crate::sandbox::Sandbox;

#[test]
fn accept_lands_the_work_of_an_earlier_attempt_if_the_last_made_nothing() {
    let sandbox = Sandbox::with_repository();
    let work = "[ $CONTRAIL_ATTEMPT = 2 ] || echo precious > a; exit 1";
    sandbox.fly_graph(&graph(&[mutating("a", work)], &[]), 11);
    sandbox.run("flight retry p a").ok();
    sandbox.run(RESUME).exits(11);
    sandbox.run("flight accept p a").ok().says("COMPLETE");
    assert_eq!(sandbox.git_says("show flight/p:a"), "precious");
}

#[test]
fn accept_refuses_when_the_work_is_not_on_a_branch() {
    let cases = [
        ("a rescued leg", "git init -q app; echo precious > app/code", "true"),
        ("a deleted branch", "touch a; exit 1", "git branch -D $(git branch --list 'leg/*')"),
    ];
    each(
        &cases,
        |case| case.0,
        |(_, work, then)| {
            let sandbox = Sandbox::with_repository();
            sandbox.fly_graph(&graph(&[mutating("a", work)], &[]), 11);
            sandbox.sh(then).ok();
            sandbox.refuses("flight accept p a", 4);
            assert_eq!(sandbox.status()["status"], "BLOCKED");
        },
    );
}

#[test]
fn accept_lands_an_unsafe_link_on_the_persons_word_and_never_a_conflict_marker() {
    let markers = r"printf '<<<<<<< HEAD\n1\n=======\n2\n>>>>>>> side\n' > a";
    for (work, code, landed) in [("ln -s /etc/hosts link", 0, &["link"][..]), (markers, 11, &[])] {
        let sandbox = Sandbox::with_repository();
        sandbox.fly_graph(&graph(&[mutating("a", work)], &[]), 11);
        sandbox.run("flight accept p a").exits(code);
        assert_eq!(sandbox.landed_files(), landed);
    }
}

#[test]
fn accept_keeps_what_the_leg_proved_and_says_who_accepted_it() {
    let sandbox = Sandbox::with_repository();
    let work = r#"touch a; echo '{"what_proved": "All three parse"}' > "$CONTRAIL_REPORT""#;
    let node = with(mutating("a", work), json!({"check": r#"test -e "$SANDBOX/go-check""#}));
    sandbox.fly_graph(&graph(&[node], &[]), 11);
    sandbox.release("check");
    sandbox.run("flight accept p a").ok();
    sandbox.run("flight report-card p").ok().says("All three parse").says("accepted by tester");
}

#[test]
fn a_cheap_gates_edits_are_kept_as_a_patch() {
    let sandbox = Sandbox::with_repository();
    let decide = r#"echo measured > notes
        echo '{"pick": "on", "predicted": "a", "observed": "b", "gap": "c"}' > "$CONTRAIL_REPORT""#;
    let mut cheap = with(gate("g", &[("on", "a"), ("off", "ABANDON")]), json!({"run": decide}));
    cheap["gate"]["reversibility"] = json!("cheap");
    sandbox.fly_graph(&graph(&[cheap, mutating("a", "touch a")], &[]), 0);
    assert_eq!(sandbox.landed_files(), ["a"]);
    assert!(sandbox.why("g").contains("artifacts/g.patch"), "{}", sandbox.why("g"));
    sandbox.git_says("apply .ai/flight/p/artifacts/g.patch");
    assert_eq!(sandbox.read("notes"), "measured\n");
}

#[test]
fn rebuild_brings_back_the_patches_and_artifacts_that_git_clean_removed() {
    let sandbox = Sandbox::with_repository();
    let mut asking = gate("g", &[("on", "a"), ("off", "ABANDON")]);
    asking["gate"]["artifact"] = json!({"run": "echo '<p>Timings'"});
    let nodes = [leg("probe", "echo probed > notes"), asking, mutating("a", "touch a")];
    sandbox.fly_graph(&graph(&nodes, &[("probe", "g")]), 10);
    let read =
        || ["probe.patch", "g.html"].map(|it| sandbox.read(format!(".ai/flight/p/artifacts/{it}")));
    let before = read();
    sandbox.git_says("clean -fdxq");
    assert!(!sandbox.exists(".ai"));
    sandbox.run("rebuild").ok();
    assert_eq!(read(), before);
    sandbox.run("rebuild --check").ok();
}
