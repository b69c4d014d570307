//! Every step has a bound: git that never returns, and attempts that are lost again and again.

use rustix::process::Signal;
use serde_json::json;

use super::process::{RESUME, RUN, exit_code, is_gone, signal};
use super::{held, mutating, with};
use crate::sandbox::{Sandbox, eventually};

/// A repository whose `clean` or `smudge` filter for `*.dat` waits to be released.
fn with_hanging_filter(kind: &str) -> Sandbox {
    let sandbox = Sandbox::with_repository();
    sandbox.put_on_path("hang", &format!("echo $$ > \"$SANDBOX/filter\"; {}; cat", held("filter")));
    sandbox
        .sh(&format!(
            "echo '*.dat filter=hang' > .gitattributes; echo old > old.dat; touch -t 202001010000 old.dat
            git add .; git commit -qm Data; git config filter.hang.{kind} hang"
        ))
        .ok();
    sandbox
}

#[test]
fn git_that_hangs_is_seen_as_stalled_and_obeys_sigterm() {
    for kind in ["clean", "smudge"] {
        let sandbox = with_hanging_filter(kind);
        sandbox.plan(&[mutating("a", "echo precious > a.dat")], &[]);
        let driver = sandbox.start(&format!("{RUN} --stall-secs 1"));
        eventually("it is stalled", || sandbox.status()["liveness"] == "stalled");
        signal(&driver, Signal::TERM);
        assert_eq!(exit_code(driver), Some(12), "{kind}");
        sandbox.release("filter");
        sandbox.run(RESUME).ok();
        assert_eq!(sandbox.launches(), ["a"]);
        assert_eq!(sandbox.git_says("show flight/p:a.dat"), "precious");
    }
}

#[test]
fn git_that_hangs_times_out_and_the_work_is_kept() {
    let sandbox = with_hanging_filter("clean");
    sandbox.plan(&[with(mutating("a", "echo precious > a.dat"), json!({"timeout_secs": 5}))], &[]);
    sandbox.run(RUN).exits(11).says("timed out");
    let filter = sandbox.noted("filter");
    eventually("the filter is gone", || is_gone(filter));
    sandbox.release("filter");
    sandbox.assert_kept("a", "precious");
}

#[test]
fn the_fifth_lost_attempt_in_a_row_fails_the_leg_and_a_retry_goes_on() {
    let sandbox = Sandbox::with_repository();
    let work = "echo try-$CONTRAIL_ATTEMPT > a; [ $CONTRAIL_ATTEMPT -gt 6 ] || kill -9 $PPID 0";
    sandbox.plan(&[mutating("a", work)], &[]);
    for _ in 0..5 {
        assert_eq!(sandbox.run(RUN).code, None);
    }
    sandbox.run(RESUME).exits(11).says("lost").says("flight retry p a");
    assert_eq!(sandbox.launches().len(), 5);
    sandbox.assert_kept("a", "try-1");
    sandbox.assert_kept("a", "try-5");

    sandbox.run("flight retry p a").ok();
    assert_eq!(sandbox.run(RESUME).code, None);
    sandbox.run(RESUME).ok();
    assert_eq!(sandbox.git_says("show flight/p:a"), "try-7");
}
