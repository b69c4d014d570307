//! Each part of a pool is killed in the middle of a flight.

use rustix::process::Signal;

use super::rig::{Rig, diamond};
use crate::flight::process::{RESUME, crash, exit_code, signal};
use crate::flight::{held, mutating};
use crate::sandbox::eventually;

const ONCE_EACH: [&str; 4] = ["first", "last", "left", "right"];

#[test]
fn a_new_driver_attaches_to_the_legs_of_one_that_was_killed() {
    let Some(rig) = Rig::new() else { return };
    let (sandbox, _workers) = (&rig.sandbox, [rig.worker("one"), rig.worker("two")]);
    diamond(sandbox);
    let driver = sandbox.start(&rig.run());
    rig.until_both_run();
    crash(driver);
    let driver = sandbox.start(RESUME);
    sandbox.release("both");
    assert_eq!(exit_code(driver), Some(0));
    rig.assert_landed_the_diamond();
    assert_eq!(sandbox.launches(), ONCE_EACH);
}

#[test]
fn a_killed_workers_leg_becomes_a_new_attempt() {
    let Some(rig) = Rig::new() else { return };
    let (sandbox, doomed, _other) = (&rig.sandbox, rig.worker("one"), rig.worker("two"));
    diamond(sandbox);
    let driver = sandbox.start(&format!("{} --lost-after-secs 8", rig.run()));
    rig.until_both_run();
    let name = format!("{}@", doomed.0.id());
    drop(doomed);
    sandbox.release("both");
    assert_eq!(exit_code(driver), Some(0));
    rig.assert_landed_the_diamond();
    let lost = sandbox.recorded("attempt_lost");
    assert!(lost.len() == 1 && lost[0].to_string().contains(&name), "{lost:?}");
}

#[test]
fn a_late_result_from_a_lost_worker_does_not_land() {
    let Some(rig) = Rig::new() else { return };
    let (sandbox, frozen) = (&rig.sandbox, rig.worker("late"));
    let script = format!("{}\necho $MACHINE > a", held("$MACHINE"));
    sandbox.plan(&[mutating("a", &script)], &[]);
    let driver = sandbox.start(&format!("{} --lost-after-secs 8", rig.run()));
    eventually("the first attempt runs", || sandbox.launches().len() == 1);
    signal(&frozen.0, Signal::STOP);
    sandbox.release("late");
    let _other = rig.worker("prompt");
    eventually("the second attempt runs", || sandbox.launches().len() == 2);

    signal(&frozen.0, Signal::CONT);
    eventually("the late work is pushed", || {
        sandbox.git_says("ls-remote ../remote.git").contains("a.1.work")
    });
    sandbox.release("prompt");
    assert_eq!(exit_code(driver), Some(0));
    assert_eq!(sandbox.git_says("show flight/p:a"), "prompt");
    assert_eq!(sandbox.landed_nodes(), ["a"]);
}

#[test]
fn a_flight_outlasts_a_restart_of_the_server() {
    let Some(mut rig) = Rig::new() else { return };
    let _workers = [rig.worker("one"), rig.worker("two")];
    diamond(&rig.sandbox);
    let driver = rig.sandbox.start(&rig.run());
    rig.until_both_run();
    rig.server = None;
    rig.sandbox.release("both");
    rig.start_server();
    assert_eq!(exit_code(driver), Some(0));
    rig.assert_landed_the_diamond();
}

#[test]
fn a_server_that_cannot_be_reached_is_an_error_that_costs_no_attempt() {
    let Some(mut rig) = Rig::new() else { return };
    diamond(&rig.sandbox);
    rig.sandbox.release("both");
    rig.server = None;
    let unreachable = format!("cannot reach Temporal at {}", rig.address());
    rig.sandbox.run(&rig.run()).exits(1).says(&unreachable).says("hint: ");
    rig.sandbox.finish(&mut rig.worker_command("one", "legs")).exits(1).says(&unreachable);
    assert_eq!(rig.sandbox.recorded("attempt_started").len(), 0);

    rig.start_server();
    let _worker = rig.worker("one");
    rig.sandbox.run(RESUME).ok();
    rig.assert_landed_the_diamond();
    assert_eq!(rig.sandbox.launches(), ONCE_EACH);
}
