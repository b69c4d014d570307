//! Legs outlive their driver: crashes, signals and flying in the background.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::{Value, json};

use super::process::{NOTE_DRIVER, RESUME, RUN, crash, exit_code, is_gone};
use super::{held, mutating, with};
use crate::sandbox::{Sandbox, eventually, find_program};

/// A leg that runs `first`, notes its shell's id, and runs `last` once it is released.
fn in_two_parts(id: &str, first: &str, last: &str) -> Value {
    let (note, hold) = (format!("echo $$ > \"$SANDBOX/{id}\""), held(id));
    mutating(id, &format!("{NOTE_DRIVER}; {first}; {note}\n{hold}\n{last}"))
}

fn slow(id: &str) -> Value {
    in_two_parts(id, &format!("echo begun > {id}"), &format!("echo ended >> {id}"))
}

/// A sandbox with the plan `a`, then `b`, of which `a` is [`slow`].
fn chain() -> Sandbox {
    let sandbox = Sandbox::with_repository();
    sandbox.plan(&[slow("a"), mutating("b", "cp a b")], &[("a", "b")]);
    sandbox
}

fn start_until_a_runs(sandbox: &Sandbox) -> (Child, Pid) {
    // In a group of its own, as a shell would start it.
    let mut command = sandbox.command(RUN);
    let driver = command.stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn();
    (driver.unwrap(), sandbox.noted("a"))
}

/// A terminal signals its whole foreground group.
fn from_terminal(driver: &Child, signal: Signal) {
    kill_process_group(Pid::from_child(driver), signal).unwrap();
}

fn interrupted_once(sandbox: &Sandbox) -> (Child, Pid) {
    let (driver, leg) = start_until_a_runs(sandbox);
    from_terminal(&driver, Signal::INT);
    eventually("the flight is paused", || sandbox.status()["status"] == "PAUSED");
    (driver, leg)
}

#[track_caller]
fn assert_each_leg_ran_once(sandbox: &Sandbox) {
    assert_eq!(sandbox.launches(), ["a", "b"]);
    assert_eq!(sandbox.git_says("show flight/p:b"), "begun\nended");
}

#[test]
fn resume_adopts_the_running_collects_the_finished_and_restarts_only_the_dead() {
    let sandbox = Sandbox::with_repository();
    sandbox.plan(&[slow("running"), slow("finished"), slow("dead")], &[]);
    let driver = sandbox.start(RUN);
    let [_, finished, dead] = ["running", "finished", "dead"].map(|id| sandbox.noted(id));
    crash(driver);
    sandbox.release("finished");
    kill_process_group(dead, Signal::KILL).unwrap();
    eventually("two legs have ended", || is_gone(finished) && is_gone(dead));
    assert_eq!(sandbox.status()["liveness"], "no_driver");
    sandbox.run("flight why p").ok().says("no driver").says(RESUME);

    let driver = sandbox.start(RESUME);
    sandbox.release("dead");
    sandbox.until_node_is("finished", "done");
    sandbox.until_node_is("dead", "done");
    assert_eq!(sandbox.status()["liveness"], "flying");
    sandbox.release("running");
    assert_eq!(exit_code(driver), Some(0));
    assert_eq!(sandbox.launches(), ["dead", "dead", "finished", "running"]);
    assert_eq!(sandbox.landed_nodes(), ["dead", "finished", "running"]);
    let [lost] = &sandbox.recorded("attempt_lost")[..] else { panic!("one attempt is lost") };
    let kept = lost["failure"]["branch"].as_str().unwrap();
    assert_eq!(sandbox.git_says(&format!("show {kept}:dead")), "begun");
}

#[test]
fn a_leg_that_failed_while_no_driver_watched_is_failed_and_not_run_again() {
    let sandbox = Sandbox::with_repository();
    sandbox.plan(&[in_two_parts("a", "true", "exit 9")], &[]);
    let (driver, leg) = start_until_a_runs(&sandbox);
    crash(driver);
    sandbox.release("a");
    eventually("the leg has ended", || is_gone(leg));
    sandbox.run(RESUME).exits(11).says("exited 9");
    assert_eq!(sandbox.launches(), ["a"]);
}

#[test]
fn a_process_that_has_a_dead_legs_or_drivers_id_is_neither_adopted_nor_signalled() {
    let sandbox = chain();
    let (driver, leg) = start_until_a_runs(&sandbox);
    crash(driver);
    kill_process_group(leg, Signal::KILL).unwrap();
    eventually("the leg has ended", || is_gone(leg));
    let mut stranger =
        sandbox.program("cat").stdin(Stdio::piped()).process_group(0).spawn().unwrap();
    let id = stranger.id();
    sandbox
        .sh(&format!(
            r#"cd "$CONTRAIL_HOME"/flights/*/; printf {id} > driver.lock
            status=$(ls steps/a.1@work-*); printf '0\n{id}\n' > "$status""#
        ))
        .ok();
    assert_eq!(sandbox.status()["liveness"], "no_driver");
    sandbox.run("flight pause p --now").ok();
    sandbox.release("a");
    sandbox.run(RESUME).ok();
    assert_eq!(sandbox.launches(), ["a", "a", "b"]);
    drop(stranger.stdin.take());
    assert!(stranger.wait().unwrap().success());
}

#[test]
fn a_crash_at_any_step_of_landing_lands_the_commit_once() {
    let git = find_program("git").unwrap();
    // The driver dies as the git command that has these words returns.
    for words in [
        "update-ref -m contrail refs/heads/leg/",
        "merge-tree",
        "update-ref -m contrail refs/heads/flight/",
        "branch -D",
        "add --all",
    ] {
        let sandbox = Sandbox::with_repository();
        let work = format!("{NOTE_DRIVER}; echo once >> a");
        sandbox.plan(&[with(mutating("a", &work), json!({"check": "test -e a"}))], &[]);
        // With one date, the commit that lands is the very one on the leg's branch.
        let wrapper = format!(
            r#"export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'
            '{}' "$@"; code=$?
            case "$*" in *'{words}'*) [ ! -e "$SANDBOX/driver" ] || {{ rm "$SANDBOX/driver"; kill -9 $PPID; }} ;; esac
            exit $code"#,
            git.display()
        );
        sandbox.put_on_path("git", &wrapper);
        assert_eq!(sandbox.run(RUN).code, None, "{words}");
        sandbox.run(RESUME).ok().says("git merge flight/p");
        assert_eq!(
            (sandbox.launches(), sandbox.landed_nodes()),
            (vec!["a".into()], vec!["a".into()])
        );
        assert_eq!(sandbox.status()["commit"], sandbox.git_says("rev-parse flight/p"), "{words}");
        assert_eq!(sandbox.git_says("branch --list 'leg/*'"), "", "{words}");
        sandbox.assert_no_worktree_is_left();
    }
}

#[test]
fn git_outlives_a_killed_driver_and_a_merge_that_is_cut_short_is_made_again() {
    let sandbox = Sandbox::with_repository();
    sandbox.plan(&[mutating("a", "echo once >> a")], &[]);
    // The first merge prints after its driver has died, and then fails.
    let wrapper = format!(
        r#"case "$*" in *merge-tree*) if [ ! -e "$SANDBOX/printed" ]; then
            kill -9 $PPID; {}; echo Merging; echo > "$SANDBOX/printed"; exit 128
        fi ;; esac
        exec '{}' "$@""#,
        held("merge"),
        find_program("git").unwrap().display()
    );
    sandbox.put_on_path("git", &wrapper);
    assert_eq!(sandbox.run(RUN).code, None);
    sandbox.release("merge");
    sandbox.until_written("printed");
    sandbox.run(RESUME).ok();
    assert_eq!(sandbox.git_says("show flight/p:a"), "once");
}

#[test]
fn a_first_interrupt_lets_the_running_leg_land_and_starts_no_other() {
    let sandbox = chain();
    let (driver, _) = interrupted_once(&sandbox);
    sandbox.release("a");
    assert_eq!(exit_code(driver), Some(12));
    assert_eq!((sandbox.launches(), sandbox.landed_nodes()), (vec!["a".into()], vec!["a".into()]));
    sandbox.run(RESUME).ok();
    assert_each_leg_ran_once(&sandbox);
}

#[test]
fn a_second_interrupt_stops_the_legs_and_keeps_their_work() {
    let sandbox = chain();
    let (driver, leg) = interrupted_once(&sandbox);
    from_terminal(&driver, Signal::INT);
    assert_eq!(exit_code(driver), Some(12));
    assert!(is_gone(leg));
    assert_eq!(sandbox.git_says("show $(git branch --list 'leg/*'):a"), "begun");
    sandbox.release("a");
    sandbox.run(RESUME).ok();
    assert_eq!(sandbox.launches(), ["a", "a", "b"]);
}

#[test]
fn a_leg_that_finished_just_before_the_machine_went_down_is_flown_again() {
    let sandbox = chain();
    let (driver, leg) = start_until_a_runs(&sandbox);
    crash(driver);
    sandbox.release("a");
    eventually("the leg has finished", || is_gone(leg));
    // Its exit code reached the disk before the power failed, and its last write did not.
    let power_cut = r#"cd "$CONTRAIL_HOME"/flights/*/; echo begun > worktrees/a.1/a
        for status in steps/*@work-?; do sed '1s/$/-earlier/' "$status" > draft; mv draft "$status"; done"#;
    sandbox.sh(power_cut).ok();
    sandbox.run(RESUME).ok().says("the machine went down");
    assert_eq!(sandbox.git_says("show flight/p:b"), "begun\nended");
}

#[test]
fn sigterm_or_a_closed_terminal_ends_the_driver_and_leaves_the_legs_flying() {
    for (sent, code) in [(Signal::TERM, Some(12)), (Signal::HUP, None)] {
        let sandbox = chain();
        let (driver, leg) = start_until_a_runs(&sandbox);
        from_terminal(&driver, sent);
        assert_eq!(exit_code(driver), code);
        assert!(!is_gone(leg));
        sandbox.run("flight status p").ok().says(RESUME);
        sandbox.release("a");
        sandbox.run(RESUME).ok();
        assert_each_leg_ran_once(&sandbox);
    }
}

#[test]
fn a_detached_flight_lands_after_its_launchers_group_is_killed() {
    let sandbox = chain();
    let script =
        format!("contrail {RUN} --detach; echo > \"$SANDBOX/returned\"; {}", held("never"));
    let mut shell = sandbox.program("/bin/sh");
    shell.args(["-ec", &script]).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
    let launcher = shell.spawn().unwrap();
    sandbox.until_written("returned");
    from_terminal(&launcher, Signal::KILL);
    // This returns only if the flight holds none of the launcher's pipes.
    let said = String::from_utf8(launcher.wait_with_output().unwrap().stdout).unwrap();
    assert!(said.contains("flying in the background"), "{said}");
    sandbox.run(RESUME).exits(3).says("already has a driver");
    sandbox.release("a");
    eventually("the flight lands", || sandbox.status()["status"] == "COMPLETE");
    assert_each_leg_ran_once(&sandbox);
}

#[test]
fn a_detached_driver_that_dies_is_restarted_and_a_person_is_told() {
    let sandbox = chain();
    assert_eq!(exit_code(sandbox.start_with_notices(&format!("{RUN} --detach"))), Some(0));
    kill_process(sandbox.noted("driver"), Signal::KILL).unwrap();
    sandbox.until_notified_of("its driver was killed by signal 9, and has been restarted (1 of 5)");
    sandbox.release("a");
    sandbox.until_notified_of("COMPLETE");
    assert_each_leg_ran_once(&sandbox);
}

#[test]
fn logs_follow_a_leg_through_its_drivers_death_to_its_end() {
    let sandbox = Sandbox::with_repository();
    sandbox.plan(&[in_two_parts("a", "echo first", "echo second >&2")], &[]);
    let (driver, _) = start_until_a_runs(&sandbox);
    let mut follower =
        sandbox.command("flight logs p a --follow").stdout(Stdio::piped()).spawn().unwrap();
    let (mut output, mut seen) = (BufReader::new(follower.stdout.take().unwrap()), String::new());
    output.read_line(&mut seen).unwrap();
    crash(driver);
    sandbox.release("a");
    output.read_to_string(&mut seen).unwrap();
    assert_eq!((seen.as_str(), exit_code(follower)), ("first\nsecond\n", Some(0)));
}

#[test]
fn sleep_is_held_off_for_just_as_long_as_the_driver_lives() {
    let sandbox = chain();
    for inhibitor in ["systemd-inhibit", "caffeinate"] {
        sandbox.put_on_path(
            inhibitor,
            r#"echo $$ > "$SANDBOX/inhibitor"; shift $(($# - 1)); exec "$1""#,
        );
    }
    let (driver, _) = start_until_a_runs(&sandbox);
    let inhibitor = sandbox.noted("inhibitor");
    assert!(!is_gone(inhibitor));
    crash(driver);
    eventually("the machine may sleep again", || is_gone(inhibitor));
}
