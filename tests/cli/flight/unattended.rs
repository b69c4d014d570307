//! Drivers that die or are suspended, reboots, endless output and daemons.

use rustix::process::{Signal, kill_process, kill_process_group};
use serde_json::json;

use super::process::{NOTE_DRIVER, RUN, exit_code, is_gone, signal};
use super::{held, leg, with};
use crate::sandbox::{Sandbox, eventually, find_program, skipped};

#[test]
fn restarts_have_a_bound() {
    let sandbox = Sandbox::new();
    let nodes: Vec<_> = (1..=9).map(|number| leg(&format!("n{number}"), "kill -9 $PPID")).collect();
    sandbox.plan(&nodes, &[]);
    exit_code(sandbox.start_with_notices(&format!("{RUN} --detach -j1")));
    sandbox.until_notified_of("Run contrail flight resume p");
    assert_eq!(sandbox.until_written("notices").matches("has been restarted").count(), 5);
    assert_eq!(sandbox.launches().len(), 6);
}

#[test]
fn a_restart_lifts_no_pause() {
    let sandbox = Sandbox::new();
    let nodes = [leg("a", &format!("{NOTE_DRIVER}; {}", held("a"))), leg("b", "true")];
    sandbox.plan(&nodes, &[("a", "b")]);
    exit_code(sandbox.start_with_notices(&format!("{RUN} --detach")));
    let driver = sandbox.noted("driver");
    sandbox.run("flight pause p").ok();
    kill_process(driver, Signal::KILL).unwrap();
    sandbox.until_notified_of("Run contrail flight resume p");
    assert_eq!(sandbox.status()["paused"], "interrupted");
}

#[test]
fn after_a_reboot_only_the_flights_that_were_flying_are_resumed() {
    let sandbox = Sandbox::new();
    let notes = r#"echo $$ > "$SANDBOX/$CONTRAIL_FLIGHT""#;
    let names = ["power-cut", "shutdown", "paused", "shutdown-paused", "conducted", "moved"];
    let paths = names.map(|id| json!({"id": id, "nodes": ["a"]}));
    let nodes = [leg("a", &format!("{notes}; {}", held("all")))];
    sandbox.write("dag.json", json!({"nodes": nodes, "paths": paths}).to_string());
    let end = |name: &str, first: Option<&str>, how: Signal| {
        let mut run = sandbox.command(&format!("flight run ../dag.json --path {name}"));
        sandbox.write(format!("{name}/file"), "");
        run.current_dir(sandbox.workspace.join(name)).stderr(std::process::Stdio::null());
        let driver = run.stdout(std::process::Stdio::null()).spawn().unwrap();
        let work = sandbox.noted(name);
        first.iter().for_each(|it| _ = sandbox.sh(&format!("cd {name}; {it}")).ok());
        // A shutdown may reach the leg before the driver.
        if how == Signal::TERM {
            kill_process_group(work, how).unwrap();
        }
        signal(&driver, how);
        exit_code(driver);
        let _ = kill_process_group(work, how);
    };
    end("power-cut", None, Signal::KILL);
    end("shutdown", None, Signal::TERM);
    end("paused", Some("contrail flight pause paused"), Signal::KILL);
    end("shutdown-paused", None, Signal::TERM);
    end("moved", None, Signal::KILL);
    sandbox.sh("mv moved elsewhere; contrail flight arm dag.json --path conducted").ok();
    sandbox.sh("cd shutdown-paused; contrail flight pause shutdown-paused").ok();

    let all = sandbox.sh("cd /; contrail flight resume --all").exits(1).says("moved, is gone");
    assert_eq!(all.stdout.lines().count(), 2, "{all:?}");
    assert_eq!(sandbox.run("flight resume --all").stdout, "", "they have drivers now");
    sandbox.release("all");
    let statuses = || {
        let flights = sandbox.run("flight list --json").json();
        let status = |it: &serde_json::Value| it["status"].as_str().unwrap().to_owned();
        flights.as_array().unwrap().iter().map(status).collect::<Vec<_>>().join(" ")
    };
    eventually("two are complete", || statuses().starts_with("COMPLETE COMPLETE"));
    assert_eq!(statuses(), "COMPLETE COMPLETE PAUSED PAUSED FLYING FLYING");
    assert!(sandbox.recorded("leg_failed").is_empty());
}

#[test]
fn the_service_is_a_diff_until_applied_and_systemd_accepts_it() {
    let Some(analyze) = find_program("systemd-analyze") else { return skipped("systemd-analyze") };
    let sandbox = Sandbox::new();
    let unit = "../home/.config/systemd/user/contrail.service";
    let link = "../home/.config/systemd/user/default.target.wants/contrail.service";
    let service = |words: &str| {
        let program = r#"mkdir -p '5%n $x'; ln -f "$(readlink -f "$SANDBOX/bin/contrail")" '5%n $x/c' 2>/dev/null ||
            cp -n "$SANDBOX/bin/contrail" '5%n $x/c' || true"#;
        let variables = r#"CODEX_HOME='/a "b" <&> 5%n\' ANTHROPIC_API_KEY=kept-out"#;
        sandbox.sh(&format!("{program}; {variables} './5%n $x/c' service {words}")).ok()
    };
    service("install --manager systemd").says("+Type=oneshot").says("dry run");
    assert!(!sandbox.exists("../home/.config"));
    service("install --manager systemd --apply");
    let text = sandbox.read(link);
    assert!(text.contains(r#"Environment="CODEX_HOME=/a \"b\" <&> 5%%n\\""#), "{text}");
    assert!(text.contains("flight resume --all") && !text.contains("kept-out"), "{text}");
    let verify = format!(
        "XDG_RUNTIME_DIR=$TMPDIR SYSTEMD_LOG_LEVEL=$1 {} --user verify {unit}",
        analyze.display()
    );
    let verified = |level| sandbox.sh(&format!("set -- {level}; {verify}")).ok();
    assert_eq!(verified("info").stderr, "");
    verified("debug").says(r"5%n \$x/c").says(r#"CODEX_HOME=/a "b" <&> 5%n\"#);
    service("install --manager systemd --apply").says("nothing to change");
    service("uninstall --manager systemd --apply");
    assert!(!sandbox.exists(unit) && !sandbox.workspace.join(link).is_symlink());

    service("install --manager launchd --apply");
    let agent = sandbox.read("../home/Library/LaunchAgents/contrail.resume.plist");
    assert!(agent.contains(r"<string>/a &quot;b&quot; &lt;&amp;&gt; 5%n\</string>"), "{agent}");
    assert!(agent.contains("<string>resume</string><string>--all</string>"), "{agent}");
}

#[test]
fn a_suspended_driver_shows_as_stalled() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[leg("a", &format!("{NOTE_DRIVER}; {}", held("a")))], &[]);
    let driver = sandbox.start(RUN);
    sandbox.noted("driver");
    signal(&driver, Signal::STOP);
    eventually("it is stalled", || sandbox.status()["liveness"] == "stalled");
    let (status, inbox) = (sandbox.run("flight status p"), sandbox.run("inbox --json"));
    signal(&driver, Signal::CONT);
    status.says("FLYING (stalled)").says(&format!("kill -CONT {}", driver.id()));
    inbox.says("stalled_flight").says("its driver is suspended");
    assert_eq!(sandbox.status()["liveness"], "flying");
    sandbox.release("a");
    assert_eq!(exit_code(driver), Some(0));
}

#[test]
fn a_log_keeps_its_start_and_its_end_under_the_cap_with_no_driver() {
    let sandbox = Sandbox::new();
    let script = r#"kill -9 $PPID; echo first; yes | head -c 150000000; echo last; echo > "$SANDBOX/end"; false"#;
    sandbox.plan(&[leg("a", script)], &[]);
    sandbox.run(RUN);
    sandbox.until_written("end");
    sandbox.run("flight resume p").exits(11);
    assert!(
        sandbox.recorded("leg_failed")[0]["failure"]["tail"].as_str().unwrap().ends_with("y\nlast")
    );
    let log = r#""$CONTRAIL_HOME"/flights/*/logs/a.1.log"#;
    let seen =
        sandbox.sh(&format!("cat {log} | wc -c; head -1 {log}; grep 'left out' {log}")).ok().stdout;
    let lines: Vec<&str> = seen.lines().map(str::trim).collect();
    assert!(
        lines[0].parse::<u64>().unwrap() <= 64 << 20 && lines[1] == "first" && lines.len() == 3,
        "{seen}"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_is_named_and_a_timeout_abandoning_or_cleaning_ends_it() {
    let sandbox = Sandbox::new();
    let daemon = |name: &str, start: &str, end: &str| {
        let body = format!(r#"echo $$ > "$SANDBOX/{name}"; {}"#, held("never"));
        let wait = format!(r#"until [ -s "$SANDBOX/{name}" ]; do sleep 0.02; done"#);
        format!("setsid {start} sh -c '{body}' >/dev/null 2>&1 {end} &\n{wait}\n")
    };
    let both = daemon("bare", r#"env -i SANDBOX="$SANDBOX""#, "") + &daemon("closed", "", "7>&-");
    let slow = daemon("slow", r#"sh -c 'trap "" TERM; exec "$@"' sh"#, "") + &held("never");
    let nodes = [leg("leaves", &both), with(leg("slow", &slow), json!({"timeout_secs": 2}))];
    sandbox.plan(&nodes, &[]);
    let run = sandbox.run(RUN).exits(11);
    let [bare, closed, slow] = ["bare", "closed", "slow"].map(|name| sandbox.noted(name));
    assert!(is_gone(slow) && !is_gone(bare) && !is_gone(closed));
    let named = |id: rustix::process::Pid| {
        format!("daemon: leaves.1 left sh running; `kill {}`", id.as_raw_pid())
    };
    run.says(&named(bare)).says(&named(closed));
    assert_eq!(sandbox.status()["daemons"].as_array().unwrap().len(), 2);

    // Another flight's is none of this one's business.
    let other = Sandbox::new();
    other.plan(&[leg("leaves", &daemon("other", "", ""))], &[]);
    other.run(RUN).ok().says("daemon: leaves.1");
    assert!(!sandbox.run("flight abandon p").ok().stdout.contains("daemon"));
    assert!(is_gone(bare) && is_gone(closed) && !is_gone(other.noted("other")));
    other.run("flight clean p").ok().says("daemon").says("sh, process");
    assert!(!is_gone(other.noted("other")));
    other.run("flight clean p --apply").ok().says("sh, process");
    assert!(is_gone(other.noted("other")));
}
