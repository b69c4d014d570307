//! Where the tracker is, and which session is asking.

use serde_json::json;

use super::{ARCHIVE, TRACKER, minutes_ago};
use crate::sandbox::{CONTRAIL, Sandbox};

#[test]
fn the_path_comes_from_the_first_setting_that_is_not_empty() {
    let sandbox = Sandbox::new();
    let is_at = |variables: &[(&str, &str)], flags: &str, expected: &str| {
        let path = sandbox.inflight_with(variables, &format!("path {flags}")).ok().stdout;
        assert_eq!(path, format!("{}/{expected}\n", sandbox.root.display()));
    };
    let all = [("INFLIGHT_FILE", "a.md"), ("INFLIGHT_HOME", "~/b"), ("HERMES_HOME", "c")];
    is_at(&[], "", "home/.agent-inflight/inflight.md");
    sandbox.write("../home/.hermes/config.yaml", "");
    is_at(&all.map(|(name, _)| (name, "")), "", "home/.hermes/inflight.md");
    is_at(&all[2..], "", "work space/c/inflight.md");
    is_at(&all[1..], "", "home/b/inflight.md");
    is_at(&all, "", "work space/a.md");
    is_at(&all, "--file d.md", "work space/d.md");
    assert!(sandbox.inflight("path --json").json()["path"].is_string());
    assert!(!sandbox.journal_home().exists());
}

#[test]
fn files_and_folders_are_private() {
    let sandbox = Sandbox::new();
    sandbox.add_entry("x");
    sandbox.inflight("trim --apply --max-bytes 1 --min-entries 0").ok();
    let files = [TRACKER, &format!("{TRACKER}.lock"), &sandbox.archive_of("x")];
    assert_eq!(files.map(|file| sandbox.mode(file)), [0o600; 3]);
    assert_eq!([ARCHIVE, &format!("{ARCHIVE}/..")].map(|folder| sandbox.mode(folder)), [0o700; 2]);
}

#[test]
fn init_leaves_an_existing_file_alone() {
    let sandbox = Sandbox::new();
    sandbox.inflight("init").ok().says("created ");
    assert!(sandbox.read(TRACKER).ends_with("\n## Right now\n"));
    let sandbox = Sandbox::with_tracker("mine");
    sandbox.inflight("init").ok().says("inflight.md exists, left alone");
    assert_eq!(sandbox.read(TRACKER), "mine");
}

#[test]
fn each_command_has_its_own_exit_for_a_missing_tracker() {
    let sandbox = Sandbox::new();
    for (command, code) in [
        ("trim --apply", 0),
        ("done x", 1),
        ("wait x ops", 1),
        ("check", 1),
        ("brief", 2),
        ("sessions", 2),
    ] {
        sandbox.inflight(command).exits(code).says("there is no tracker at ");
        assert!(!sandbox.exists(TRACKER));
    }
}

#[test]
fn the_session_comes_from_the_first_setting_that_names_one() {
    let sandbox = Sandbox::new();
    let all =
        [("INFLIGHT_SESSION_ID", "a"), ("HERMES_SESSION_ID", "b"), ("CLAUDE_CODE_SESSION_ID", "c")];
    for (from, (_, session)) in all.iter().enumerate() {
        let me = sandbox.inflight_with(&all[from..], "me").ok();
        assert_eq!(me.stdout, format!("[session {session}]\n"));
    }
    assert_eq!(sandbox.inflight_with(&all, "me --json").json()["session"], "a");
    sandbox.inflight_with(&all.map(|(name, _)| (name, "")), "me").exits(1);
    sandbox.inflight_with(&all, "add x --session d").ok().says("[session d #");
    sandbox.write_heartbeat("d", json!({"heartbeat_at": minutes_ago(1)}));
    sandbox.inflight_with(&all, "sessions --session d").says("ACTIVE     d (this session)");
}

#[test]
fn of_two_harnesses_the_nearer_ancestor_is_asking() {
    let sandbox = Sandbox::new();
    if sandbox.sh("command -v ps").code != Some(0) {
        return crate::sandbox::skipped("ps");
    }
    std::os::unix::fs::symlink("/bin/sh", sandbox.root.join("bin/hermes")).unwrap();
    let me = |script: &str| {
        let both = "export HERMES_SESSION_ID=h CLAUDE_CODE_SESSION_ID=c CLAUDE_PID=$$";
        sandbox.sh(&format!("{both}; {script}; true")).ok().stdout
    };
    assert_eq!(me("contrail inflight me"), "[session c]\n");
    assert_eq!(me("sh -c 'hermes=1; contrail inflight me; true'"), "[session c]\n");
    assert_eq!(me("hermes -c 'contrail inflight me; true'"), "[session h]\n");
    assert_eq!(me("CLAUDE_PID= contrail inflight me"), "[session h]\n");
}

#[test]
fn an_invalid_session_is_refused() {
    let sandbox = Sandbox::new();
    let longest = "a".repeat(128);
    for session in ["a #beef] [session b", "a b", "_a", "a..b", "a/b", "$X", &format!("{longest}a")]
    {
        let run = sandbox.inflight(&format!("add x --session '{session}'")).exits(4);
        assert!(run.stderr.starts_with("REFUSED: "), "{run:?}");
        sandbox.inflight_with(&[("INFLIGHT_SESSION_ID", session)], "me").exits(1);
    }
    assert!(!sandbox.exists(TRACKER));
    sandbox.add_entry(&format!("x --session {longest}"));
    sandbox.add_entry("x --session 2027_a.b:c-d");
}

#[test]
fn a_link_named_inflight_is_the_tracker() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(CONTRAIL, sandbox.root.join("bin/inflight")).unwrap();
    sandbox.sh("inflight add 'through the link' && inflight done link").ok().says("marked done");
    sandbox.inflight("show link").ok().says("status: done");
    sandbox.sh("inflight --version").ok().says("inflight 1.6");
    sandbox.sh("inflight").ok().says("Usage: inflight");
    sandbox.sh("inflight help").ok().says("Usage: inflight");
    sandbox.sh("inflight unheard-of").exits(2);
    sandbox.sh("inflight done nothing").exits(1);
    sandbox.sh("inflight add '## x'").exits(4).says("REFUSED: ");
}

#[test]
fn a_hook_takes_the_file_flag_before_its_name_too() {
    let sandbox = Sandbox::new();
    sandbox.run("inflight --file elsewhere/open.md add 'kept elsewhere'").ok();
    let hook = "inflight --file elsewhere/open.md hook session-start";
    sandbox.run_with_input(hook, r#"{"session_id": "s1"}"#).ok().says("kept elsewhere");
}

#[test]
fn a_command_that_codex_runs_is_in_its_thread() {
    Sandbox::new().inflight_with(&[("CODEX_THREAD_ID", "thread-7")], "me").ok().says("thread-7");
}
