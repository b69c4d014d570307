//! Legs are checked side by side, and land in order.

use serde_json::{Value, json};

use super::process::{RESUME, RUN, crash, exit_code};
use super::{graph, held, mutating, with};
use crate::sandbox::{Sandbox, eventually};

const WIDE: &str = "--land-jobs 4 --no-preflight";

/// Legs that each add a file of their name, and deliver when the test lets them. The check notes
/// the files that it sees, waits for the test, and is red beside a file called `red`.
pub fn queued(sandbox: &Sandbox, ids: &[&str], fields: Value) {
    let leg =
        |id: &&str| with(mutating(id, &format!("{}; echo {id} > {id}", held(id))), fields.clone());
    let mut dag = graph(&Vec::from_iter(ids.iter().map(leg)), &[]);
    dag["check"] = json!(format!(
        r#"echo "$CONTRAIL_NODE sees $(echo *)${{MACHINE:+ on $MACHINE}}" >> "$SANDBOX/checks"; {}; ! ls red"#,
        held("checks")
    ));
    sandbox.write("dag.json", dag.to_string());
    sandbox.write("../checks", "");
}

impl Sandbox {
    /// Lets each leg deliver in turn, and waits until its check has begun.
    pub fn line_up(&self, ids: &[&str]) {
        for id in ids {
            self.release(id);
            eventually(&format!("{id} is being checked"), || {
                self.read("../checks").contains(&format!("{id} sees"))
            });
        }
    }

    fn landing_order(&self) -> Vec<Value> {
        self.recorded("leg_done").into_iter().map(|mut it| it["node"].take()).collect()
    }
}

#[test]
fn each_is_checked_on_top_of_those_ahead_and_only_once() {
    let sandbox = Sandbox::with_repository();
    queued(&sandbox, &["a", "b", "c"], json!({}));
    let driver = sandbox.start(&format!("{RUN} {WIDE}"));
    sandbox.line_up(&["c", "a", "b"]);
    assert_eq!(sandbox.git_says("rev-parse flight/p"), sandbox.git_says("rev-parse main"));
    sandbox.release("checks");
    assert_eq!(exit_code(driver), Some(0));
    assert_eq!(sandbox.read("../checks"), "c sees c\na sees a c\nb sees a b c\n");
    assert_eq!(sandbox.landing_order(), ["c", "a", "b"]);
    sandbox.assert_no_worktree_is_left();
}

#[test]
fn those_behind_a_red_leg_are_checked_again_without_it_and_charged_nothing() {
    let sandbox = Sandbox::with_repository();
    queued(&sandbox, &["a", "red", "b", "c"], json!({"repair": 1}));
    let driver = sandbox.start(&format!("{RUN} {WIDE}"));
    sandbox.line_up(&["a", "red", "b", "c"]);
    sandbox.release("checks");
    assert_eq!(exit_code(driver), Some(11));
    assert_eq!(sandbox.landing_order(), ["a", "b", "c"]);
    let checks = sandbox.read("../checks");
    assert!(checks.contains("b sees a b\n") && checks.contains("c sees a b c\n"), "{checks}");
    for kind in ["leg_failed", "repair_granted"] {
        assert!(sandbox.recorded(kind).iter().all(|event| event["node"] == "red"));
    }
    assert_eq!(sandbox.launches(), ["a", "b", "c", "red", "red"]);
}

#[test]
fn a_conflict_with_a_leg_that_does_not_land_is_no_conflict() {
    for (first, failed) in [("red", "red"), ("a", "b")] {
        let sandbox = Sandbox::with_repository();
        queued(&sandbox, &[first, "b"], json!({}));
        let dag = sandbox.read("dag.json").replace("; echo b >", "; echo b > shared; echo b >");
        sandbox.write(
            "dag.json",
            dag.replace(
                &format!("; echo {first} >"),
                &format!("; echo 1 > shared; echo {first} >"),
            ),
        );
        let driver = sandbox.start(&format!("{RUN} {WIDE}"));
        sandbox.line_up(&[first]);
        sandbox.release("b");
        eventually("b has delivered", || sandbox.recorded("leg_delivered").len() == 2);
        sandbox.release("checks");
        assert_eq!(exit_code(driver), Some(11));
        assert_eq!(
            Vec::from_iter(sandbox.recorded("leg_failed").iter().map(|it| it["node"].clone())),
            [failed]
        );
    }
}

#[test]
fn a_killed_driver_makes_its_guesses_again_and_a_persons_commit_is_checked_with_them() {
    let sandbox = Sandbox::with_repository();
    queued(&sandbox, &["a", "b", "c"], json!({}));
    let driver = sandbox.start(&format!("{RUN} {WIDE}"));
    sandbox.line_up(&["a", "b", "c"]);
    crash(driver);
    let driver = sandbox.start(RESUME);
    eventually("all three are checked again", || sandbox.read("../checks").lines().count() == 6);
    sandbox.sh("git switch -q flight/p; touch mine; git add mine; git commit -qm Mine; git switch -q main").ok();
    sandbox.release("checks");
    assert_eq!(exit_code(driver), Some(0));
    assert_eq!(sandbox.landing_order(), ["a", "b", "c"]);
    assert!(sandbox.read("../checks").contains("c sees a b c mine\n"));
    assert_eq!(sandbox.launches(), ["a", "b", "c"]);
    sandbox.assert_no_worktree_is_left();
}

#[test]
fn legs_that_wait_to_land_hold_no_slot() {
    let sandbox = Sandbox::with_repository();
    let ids = ["a", "b", "c", "d"];
    queued(&sandbox, &ids, json!({}));
    ids.iter().for_each(|id| sandbox.release(id));
    let driver = sandbox.start(&format!("{RUN} --jobs 2 --no-preflight"));
    eventually("all four have delivered", || sandbox.recorded("leg_delivered").len() == 4);
    eventually("the first is checked", || sandbox.exists("../checks"));
    sandbox.release("checks");
    assert_eq!(exit_code(driver), Some(0));
    assert_eq!(sandbox.landed_nodes(), ids);
}

#[test]
fn with_one_job_the_longest_chain_starts_first() {
    let sandbox = Sandbox::with_repository();
    let legs = ["short", "long", "longer"].map(|id| mutating(id, &format!("touch {id}")));
    sandbox.plan(&legs, &[("long", "longer")]);
    sandbox.run(&format!("{RUN} --jobs 1")).ok();
    assert_eq!(sandbox.recorded("attempt_started")[0]["node"], "long");
    sandbox.refuses(&format!("{RUN} --new --land-jobs 0"), 2).says("--land-jobs");
}
