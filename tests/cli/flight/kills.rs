//! The driver is killed at random moments, and every flight must end as if it had not been.
//!
//! `CONTRAIL_TEST_KILLS` sets how many kills must hit a live driver, and `CONTRAIL_TEST_SEED` the
//! seed of their timing.

use std::time::{Duration, Instant};

use serde_json::json;

use super::process::RUN;
use super::{mutating, with};
use crate::sandbox::{Sandbox, setting};

const LEGS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

/// A fan between two legs. Each appends, so work that is done or landed twice shows in the tree.
fn planned() -> Sandbox {
    let sandbox = Sandbox::with_repository();
    let leg = |id: &str| {
        let work = match id {
            "a" => "seq 40 > shared".into(),
            "f" => "cat a b c d e >> shared".into(),
            _ => {
                let line = (id.as_bytes()[0] - b'a') * 8;
                format!("sed '{line}s/$/ {id}/' shared > draft; mv draft shared")
            }
        };
        let script = format!("echo begun >> {id}; sleep 0.1; {work}; echo ended >> {id}");
        with(mutating(id, &script), json!({"check": format!("grep ended {id}")}))
    };
    let edges: Vec<_> = LEGS[1..5].iter().flat_map(|id| [("a", *id), (*id, "f")]).collect();
    sandbox.plan(&LEGS.map(leg), &edges);
    sandbox
}

/// Asserts that each leg ran once and landed once, and gives the final tree.
fn tree_after_landing(sandbox: &Sandbox) -> String {
    assert_eq!(sandbox.launches(), LEGS);
    assert_eq!(sandbox.landed_nodes(), LEGS);
    let status = sandbox.status();
    let checkpoints = status["checkpoints"].as_array().unwrap();
    let recorded: Vec<_> = checkpoints.iter().filter_map(|it| it["commit"].as_str()).collect();
    assert_eq!(sandbox.git_says("rev-list --reverse main..flight/p"), recorded.join("\n"));
    assert_eq!(sandbox.git_says("branch --list 'leg/*'"), "");
    sandbox.assert_no_worktree_is_left();
    sandbox.run("verify").ok();
    sandbox.git_says("rev-parse 'flight/p^{tree}'")
}

#[test]
fn random_kills_start_no_leg_twice_land_each_once_and_leave_the_same_tree() {
    let (wanted, seed) = (setting("CONTRAIL_TEST_KILLS", 8), setting("CONTRAIL_TEST_SEED", 1));
    eprintln!("CONTRAIL_TEST_SEED={seed}");
    let undisturbed = planned();
    let began = Instant::now();
    undisturbed.run(RUN).ok();
    // Scaled to this machine, so that the kills fall all over a flight.
    let longest_life = began.elapsed() / 3;
    let tree = tree_after_landing(&undisturbed);

    let (mut random, mut kills, mut flights) = (fastrand::Rng::with_seed(seed), 0, 0);
    while kills < wanted {
        let sandbox = planned();
        while kills < wanted {
            let mut driver = sandbox.start(RUN);
            std::thread::sleep(Duration::from_millis(5) + longest_life.mul_f64(random.f64()));
            driver.kill().unwrap();
            if let Some(code) = driver.wait().unwrap().code() {
                assert_eq!(code, 0, "{:#}", sandbox.status());
                break;
            }
            kills += 1;
        }
        sandbox.run(RUN).ok();
        assert_eq!(tree_after_landing(&sandbox), tree);
        flights += 1;
    }
    eprintln!("{kills} kills over {flights} flights");
}
