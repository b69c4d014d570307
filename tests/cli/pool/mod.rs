//! Legs on other machines: a real Temporal server on loopback, and workers with homes of their own.

#[cfg(feature = "temporal")]
mod faults;
#[cfg(feature = "temporal")]
mod flying;
#[cfg(feature = "temporal")]
mod queue;
#[cfg(feature = "temporal")]
mod repairing;
#[cfg(feature = "temporal")]
mod rig;
#[cfg(feature = "temporal")]
mod worker_git;

#[test]
#[cfg(not(feature = "temporal"))]
fn a_build_without_the_feature_says_how_to_get_it() {
    let sandbox = crate::sandbox::Sandbox::with_repository();
    sandbox.plan(&[crate::flight::mutating("a", "echo a > a")], &[]);
    let pool = "--temporal 127.0.0.1:1 --queue q";
    for command in
        [format!("flight run dag.json --path p {pool} --remote /r"), format!("worker {pool}")]
    {
        sandbox.refuses(&command, 2).says("--features temporal");
    }
}
