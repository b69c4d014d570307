//! Repairs, protected files, review and questions, when the legs run on another machine.

use serde_json::json;

use super::rig::Rig;
use crate::flight::scripted::{ASKS, one_leg};

#[test]
fn each_repair_goes_on_from_the_files_that_the_last_attempt_left() {
    let Some(rig) = Rig::new() else { return };
    let mut dag = one_leg(json!({"check": "test -e green"}));
    dag["protect"] = json!(["tests/"]);
    let work = format!(
        "echo $MACHINE > f$N; case $N in 1) rm tests/t ;; 3) touch green extra ;; 4) {ASKS} ;; 5) rm extra ;; esac"
    );
    let sandbox = &rig.sandbox;
    sandbox.script(&dag, &work);
    sandbox.put_reviewer(
        r#"[ -e green -a -e extra ] && report '{"approve": false, "findings": ["No extra"]}'; true"#,
    );
    let _worker = rig.worker("one");
    sandbox.run(&format!("{} --worker worker --reviewer reviewer --repair 3", rig.run())).exits(11);
    assert_eq!(sandbox.failure_kinds(), ["protected", "check", "review", "question"]);
    sandbox.run("flight retry p a --note 8080").ok();
    sandbox.run("flight resume p").ok();
    assert_eq!(sandbox.packet("worker-a.5")["note"], "8080");
    let landed = sandbox.git_says("diff --name-only main flight/p");
    assert_eq!(Vec::from_iter(landed.lines()), ["f1", "f2", "f3", "f4", "f5", "green"]);
    assert_eq!(sandbox.git_says("show flight/p:f1 flight/p:f5"), "one\none");
}
