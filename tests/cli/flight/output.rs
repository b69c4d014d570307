//! What a leg does with its output changes neither its log nor whether it is seen to be alive.

use rustix::process::{Signal, kill_process};

use super::process::{RESUME, RUN, crash, exit_code, is_gone};
use super::{held, leg};
use crate::sandbox::{Sandbox, eventually};

fn log_of(sandbox: &Sandbox, node: &str) -> String {
    sandbox.run(&format!("flight logs p {node}")).ok().stdout
}

fn numbers(last: u32) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

#[test]
fn opening_stdout_or_stderr_by_name_cuts_nothing_from_the_log() {
    let endings = [
        ("stderr", "echo oops >/dev/stderr", "oops\n"),
        ("stdout", "echo oops >/dev/stdout", "oops\n"),
        ("tee", "echo oops | tee /dev/stderr", "oops\noops\n"),
        ("late", "sleep 0.2; echo oops >/dev/stderr", "oops\n"),
    ];
    let sandbox = Sandbox::new();
    sandbox.plan(&endings.map(|(id, last, _)| leg(id, &format!("seq 1000; {last}"))), &[]);
    sandbox.run(&format!("{RUN} --jobs 1")).ok();
    for (id, _, printed) in endings {
        assert_eq!(log_of(&sandbox, id), numbers(1000) + printed, "{id}");
    }
}

#[test]
fn a_leg_prints_more_than_a_pipe_holds_with_or_without_its_driver() {
    for first in ["true", "kill -9 $PPID", "(sleep 0.03; kill -9 $PPID) & true"] {
        let sandbox = Sandbox::new();
        let script = format!("{first}; seq 200000; echo end >/dev/stderr; echo > \"$SANDBOX/end\"");
        sandbox.plan(&[leg("short", "echo short"), leg("a", &script)], &[("short", "a")]);
        sandbox.run(RUN);
        sandbox.until_written("end");
        sandbox.run(RESUME).ok();
        assert_eq!(sandbox.launches(), ["a", "short"]);
        assert_eq!(log_of(&sandbox, "short"), "short\n");
        assert!(log_of(&sandbox, "a") == numbers(200_000) + "end\n", "{first}");
    }
}

#[test]
fn a_child_that_keeps_the_output_open_holds_up_nothing() {
    for last in ["true", "kill -9 $PPID"] {
        let sandbox = Sandbox::new();
        let script = format!("({}) & echo $! > \"$SANDBOX/child\"; echo a; {last}", held("never"));
        sandbox.plan(&[leg("a", &script)], &[]);
        sandbox.run(RUN);
        sandbox.run(RESUME).ok();
        assert!(log_of(&sandbox, "a").starts_with("a\n"));
        let child = sandbox.noted("child");
        eventually("the child is gone", || is_gone(child));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_holds_up_nothing_and_prints_to_the_log_of_its_own_leg() {
    let sandbox = Sandbox::new();
    let daemon =
        format!(r#"touch "$SANDBOX/go-up"; {}; echo late; touch "$SANDBOX/go-b""#, held("daemon"));
    let starts = leg("a", &format!("setsid sh -c '{daemon}' &\n{}", held("up")));
    let next = leg("b", &format!("touch \"$SANDBOX/go-daemon\"; {}; echo b", held("b")));
    sandbox.plan(&[starts, next], &[("a", "b")]);
    sandbox.run(RUN).ok();
    assert_eq!(log_of(&sandbox, "b"), "b\n");
    eventually("the daemon's line is in its log", || log_of(&sandbox, "a") == "late\n");
}

#[test]
fn a_leg_with_a_log_of_its_own_is_ended_before_another_attempt_starts() {
    let sandbox = Sandbox::new();
    let script = format!(
        r#"exec >>my.log 2>&1
        if [ $CONTRAIL_ATTEMPT = 1 ]; then
            echo $$ > "$SANDBOX/wrapper"; exec sh -c 'echo $$ > "$SANDBOX/first"; {}'
        fi
        echo > "$SANDBOX/second"; {}"#,
        held("never"),
        held("second")
    );
    sandbox.plan(&[leg("a", &script)], &[]);
    let driver = sandbox.start(RUN);
    let first = sandbox.noted("first");
    crash(driver);
    kill_process(sandbox.noted("wrapper"), Signal::KILL).unwrap();

    let driver = sandbox.start(RESUME);
    sandbox.until_written("second");
    assert!(is_gone(first), "two attempts run at once");
    sandbox.release("second");
    assert_eq!(exit_code(driver), Some(0));
}
