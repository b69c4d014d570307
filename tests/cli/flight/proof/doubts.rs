//! What lands with a doubt, and what settles one.

use serde_json::json;

use super::{chain, project};
use crate::flight::process::RESUME;
use crate::flight::with;

const REASON: &str = "Sums begin at one now";

#[test]
fn a_leg_with_a_reason_lands_and_the_flight_waits_until_a_person_accepts() {
    let script = format!(
        "case $CONTRAIL_NODE in a) change_sum; because '{REASON}' ;; b) feature one; because Needless ;; esac"
    );
    let Some(sandbox) = project(&chain(&["a", "b"]), &script) else { return };
    sandbox.fly_scripted("", 10).says("2 of 2 done").says(REASON).says("flight accept p a");
    let doubts = sandbox.of_checkpoints("doubts");
    assert_eq!(
        (&doubts[0][0]["kind"], &doubts[0][0]["files"], &doubts[1]),
        (&json!("changed_tests"), &json!(["test/sum.js"]), &json!([]))
    );
    for command in ["inbox", "flight report-card p"] {
        sandbox
            .run(command)
            .ok()
            .says(REASON)
            .says("+test('adds', () => { assert.equal(sum(1, 2), 4) })");
    }
    sandbox.run("flight pr p --dry-run").ok().says("## Doubts").says(REASON).says("Tests: 2 tests");
    sandbox.refuses("flight accept p b", 4);
    sandbox.sh("CONTRAIL_FLIGHT=p contrail flight accept p a").exits(4).says("only a person");

    sandbox.run("flight accept p a").ok().says("COMPLETE");
    sandbox.run("inbox").says("Nothing needs you");
    sandbox.run("flight report-card p").says("Accepted by a person\na: ");
    sandbox.offer_as_golden("doubt");
}

#[test]
fn a_revision_settles_a_doubt_only_by_taking_the_change_back() {
    let script = format!(
        "case $N in 1) change_sum; because '{REASON}' ;; 2) feature one ;; 3) git checkout -q main -- test sum.js; feature two ;; esac"
    );
    let Some(sandbox) = project(&chain(&["a"]), &script) else { return };
    sandbox.fly_scripted("", 10);
    sandbox.run("flight revise p a --note More").ok();
    sandbox.run(RESUME).exits(10).says(REASON);
    sandbox.run("flight revise p a --note 'Take it back'").ok();
    sandbox.run(RESUME).ok();
}

#[test]
fn a_revised_leg_may_change_the_tests_that_it_added_and_no_others() {
    let script = "case $N in
        1) feature one; case_for one > test/one.js ;;
        2) sed -i s/one/two/g sum.js test/one.js ;;
        3) sed -i /two/d sum.js; rm test/one.js ;;
        4) change_sum ;;
    esac";
    for (protect, codes) in [(json!([]), &[0, 0, 11][..]), (json!(["test/"]), &[0])] {
        let Some(sandbox) = project(&with(chain(&["a"]), json!({"protect": protect})), script)
        else {
            return;
        };
        sandbox.fly_scripted("", 0);
        for &code in codes {
            sandbox.run("flight revise p a --note Again").ok();
            sandbox.run(RESUME).exits(code);
        }
    }
}

#[test]
fn a_leg_that_changes_nothing_or_a_workflow_is_doubted() {
    let script = "[ $CONTRAIL_NODE = idle ] || { mkdir -p .github/workflows; echo 'on: push' > .github/workflows/test.yml; }";
    let mut dag = chain(&["idle", "ci"]);
    dag["nodes"][1]["may_change"] = json!([".github/"]);
    let Some(sandbox) = project(&dag, script) else { return };
    sandbox.fly_scripted("", 10).says("it changed nothing").says(".github/workflows/test.yml");
    assert_eq!(sandbox.status()["doubted"], json!(["idle", "ci"]));
    sandbox.run("flight pr p").exits(4).says("secrets").says("flight accept p ci");
    sandbox.run("flight accept p ci").ok().says("NEEDS_INPUT");
    sandbox.run("flight pr p").says("no remote");
}

#[test]
fn a_doubt_outlives_a_driver_that_dies_just_after_the_branch_has_moved() {
    let Some(sandbox) = project(&chain(&["a"]), &format!("change_sum; because '{REASON}'")) else {
        return;
    };
    let git = crate::sandbox::find_program("git").unwrap();
    let dies = r#"case "$*" in *update-ref*flight/p*) [ -e "$SANDBOX/checks" ] && grep -q '^a' "$SANDBOX/checks" && mkdir "$SANDBOX/died" && kill -9 $PPID;; esac"#;
    sandbox.put_on_path("git", &format!("{} \"$@\"; code=$?\n{dies}\nexit $code", git.display()));
    sandbox.run("flight run dag.json --path p --worker worker");
    assert_eq!((sandbox.landed_nodes(), sandbox.recorded("leg_done")), (vec!["a".into()], vec![]));
    sandbox.run(RESUME).exits(10).says(REASON);
}
