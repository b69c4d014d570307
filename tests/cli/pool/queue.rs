//! The checks of the landing queue, run by a pool's workers.

use serde_json::json;

use super::rig::{Owned, Rig};
use crate::flight::process::exit_code;
use crate::flight::queue::queued;

#[test]
fn workers_check_each_leg_on_top_of_those_ahead_and_a_red_one_says_why() {
    let Some(rig) = Rig::new() else { return };
    let sandbox = &rig.sandbox;
    queued(sandbox, &["a", "red", "b"], json!({}));
    let _worker = Owned::start(rig.worker_command("one", "legs").args(["--jobs", "6"]));
    let driver =
        sandbox.start(&format!("{} --land-jobs 3 --remote-checks --no-preflight", rig.run()));
    sandbox.line_up(&["a", "red", "b"]);
    sandbox.release("checks");
    assert_eq!(exit_code(driver), Some(11));
    let checks = sandbox.read("../checks");
    assert!(
        checks.starts_with("a sees a on one\nred sees a red on one\n")
            && checks.contains("\nb sees a b on one\n")
 // The branch is checked without the red leg, before that is blamed.
 && checks.contains("\nred sees a on one\n"),
        "{checks}"
    );
    assert_eq!(sandbox.landed_nodes(), ["a", "b"]);
    let failure = &sandbox.status()["failed"][0];
    assert!(
        failure["kind"] == "check" && failure["tail"] == "red" && failure["branch"].is_string(),
        "{failure}"
    );
    assert!(!sandbox.git_says("ls-remote ../remote.git").contains(".check-"));
}
