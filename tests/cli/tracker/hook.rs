//! `inflight hook`: what each event records and says, and that nothing makes it fail.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::{ARCHIVE, STATE, TRACKER, minutes_ago};
use crate::journal::{database_path, open_database};
use crate::sandbox::{CONTRAIL, Sandbox, find_program};

impl Sandbox {
    /// What a hook prints. It has to exit 0, with nothing on stderr.
    #[track_caller]
    fn hook_with(&self, arguments: &str, input: impl AsRef<[u8]>) -> String {
        let run = self.run_with_input(&format!("inflight hook {arguments}"), input).ok();
        assert_eq!(run.stderr, "");
        run.stdout
    }

    /// Calls a hook for a session in the clone, but for `facts`.
    #[track_caller]
    fn hook(&self, arguments: &str, session: &str, mut facts: Value) -> String {
        facts["session_id"] = session.into();
        facts.as_object_mut().unwrap().entry("cwd").or_insert(json!(self.app()));
        self.hook_with(arguments, facts.to_string())
    }

    fn beat(&self, session: &str) -> Value {
        serde_json::from_str(&self.read(format!("{STATE}/sessions/{session}.json"))).unwrap()
    }

    fn repos_of(&self, session: &str) -> Value {
        self.beat(session)["repos"].as_object().unwrap().keys().cloned().collect()
    }

    fn logged_actions(&self) -> Vec<String> {
        let action =
            |line| serde_json::from_str::<Value>(line).unwrap()["action"].as_str().unwrap().into();
        self.read(format!("{ARCHIVE}/hooks.log")).lines().map(action).collect()
    }

    /// Makes it `minutes` since the last catch-up, and longer since any session was heard from.
    fn age_catch_up(&self, minutes: u64) {
        let state = self.workspace.join(STATE);
        let at = SystemTime::now() - Duration::from_secs(minutes * 60);
        File::open(state.join("last-catch-up")).unwrap().set_modified(at).unwrap();
        for file in fs::read_dir(state.join("sessions")).unwrap() {
            File::open(file.unwrap().path())
                .unwrap()
                .set_modified(at - Duration::from_secs(1))
                .unwrap();
        }
    }
}

#[test]
fn a_session_starts_ends_and_starts_again() {
    let sandbox = Sandbox::with_app();
    assert_eq!(sandbox.hook("session-start", "w1", json!({"harness": "codex"})), "");
    assert_eq!(
        (&sandbox.beat("w1")["harness"], sandbox.repos_of("w1")),
        (&json!("codex"), json!([]))
    );
    assert_eq!(sandbox.mode(format!("{STATE}/sessions/w1.json")), 0o600);
    for (reason, kept) in [(json!(null), "end".into()), (json!("r".repeat(50)), "r".repeat(40))] {
        assert_eq!(sandbox.hook("session-end", "w1", json!({ "reason": reason })), "");
        assert_eq!(sandbox.beat("w1")["end_reason"], kept);
        assert!(sandbox.beat("w1")["ended_at"].is_number());
    }
    sandbox.add_entry("'mailer: not deployed' --session w1");
    for (source, title) in
        [("startup", "session start"), ("compact", "compaction"), ("resume", "resume")]
    {
        let told = sandbox.hook("session-start", "w1", json!({ "source": source }));
        assert!(
            told.starts_with(&format!("[inflight brief: {title}]")) && told.contains("mailer"),
            "{told}"
        );
    }
    assert!(sandbox.beat("w1")["ended_at"].is_null());
}

#[test]
fn every_event_beats_and_only_two_record_the_repository() {
    let sandbox = Sandbox::with_app();
    sandbox.in_app("mkdir deep; ln -s $PWD/deep ~/link; git worktree add -q ../linked");
    let home = sandbox.root.join("home");
    let (none, linked) = (json!([]), json!([home.join("code/linked")]));
    for (event, repos) in [
        ("session-start", &none),
        ("pre-tool", &none),
        ("post-tool", &json!([sandbox.app()])),
        ("cwd-changed", &linked),
        ("session-end", &none),
        ("heartbeat", &none),
    ] {
        sandbox.write_heartbeat(event, json!({"heartbeat_at": 1}));
        let facts = json!({"cwd": home.join("link"), "new_cwd": home.join("code/linked")});
        assert_eq!(sandbox.hook(event, event, facts), "");
        assert_eq!(sandbox.repos_of(event), *repos, "{event}");
        assert!(sandbox.beat(event)["heartbeat_at"].as_f64() > Some(1.0));
    }
    sandbox.inflight_with(&[("INFLIGHT_SESSION_ID", "w9")], "hook heartbeat").ok();
    assert_eq!(sandbox.beat("w9")["session"], "w9");
}

#[test]
fn a_session_is_warned_once_of_active_company() {
    let sandbox = Sandbox::with_app();
    sandbox.worked_in_app("ended", json!({}));
    sandbox.worked_in_app("idle", json!({"ended_at": null, "heartbeat_at": minutes_ago(16)}));
    sandbox.worked_in_app("away", json!({"ended_at": null, "repos": {}}));
    sandbox.worked_in_app("h1", json!({"ended_at": null, "harness": "hermes"}));
    sandbox.hook("post-tool", "me", json!({}));
    assert_eq!(sandbox.hook("pre-tool", "me", json!({})), "");

    let writes = json!({sandbox.app().join("a").to_str().unwrap(): minutes_ago(0)});
    sandbox.worked_in_app("h1", json!({"ended_at": null, "harness": "hermes", "writes": writes}));
    for session in ["w1", "w2", "w3"] {
        sandbox.hook("post-tool", session, json!({}));
    }
    let warning = format!(
        "[inflight] another active session (h1, w1, w2) touched {}",
        sandbox.app().display()
    );
    assert!(sandbox.hook("pre-tool", "me", json!({})).starts_with(&warning));
    assert_eq!(sandbox.hook("pre-tool", "me", json!({})), "");

    let hermes = rusqlite::Connection::open(sandbox.workspace.join("state.db")).unwrap();
    let family = "CREATE TABLE sessions (id, parent_session_id, title, started_at, ended_at,
        end_reason, last_activity_at); INSERT INTO sessions (id, parent_session_id)
        VALUES ('h0', NULL), ('h1', 'h0'), ('h2', 'h0')";
    hermes.execute_batch(family).unwrap();
    sandbox.write("payload", json!({"session_id": "h2", "cwd": sandbox.app()}).to_string());
    sandbox
        .sh("HERMES_ROOT=$PWD contrail inflight hook pre-tool <payload")
        .ok()
        .says("(me, w1, w2)");
}

#[test]
fn claude_code_gets_context_and_no_decision() {
    let sandbox = Sandbox::with_app();
    sandbox.add_entry("mailer --session w1");
    sandbox.hook("post-tool", "w2", json!({}));
    for (event, name) in [("session-start", "SessionStart"), ("pre-tool", "PreToolUse")] {
        let told = sandbox.hook(&format!("{event} --harness claude-code"), "w1", json!({}));
        let told: Value = serde_json::from_str(&told).unwrap();
        let context = told["hookSpecificOutput"]["additionalContext"].as_str().unwrap();
        assert!(context.starts_with("[inflight"));
        assert_eq!(
            told,
            json!({"hookSpecificOutput": {"hookEventName": name, "additionalContext": context}})
        );
    }
    assert_eq!(sandbox.beat("w1")["harness"], "claude-code");
}

#[test]
fn a_new_session_catches_up_every_ten_minutes_or_when_one_has_ended() {
    let sandbox = Sandbox::with_app();
    let start = |source: &str| sandbox.hook("session-start", "new", json!({ "source": source }));
    let lists =
        |files: u32| sandbox.read(TRACKER).contains(&format!("uncommitted: {files} untracked"));
    sandbox.hook("post-tool", "w1", json!({}));
    sandbox.in_app("touch 1");
    sandbox.hook("session-end", "w1", json!({}));
    assert_eq!([start("resume"), start("compact")], ["", ""]);
    assert!(start("startup").contains("audit: ~/code/app: owed work"));

    sandbox.in_app("touch 2");
    sandbox.age_catch_up(5);
    start("startup");
    assert!(lists(1));
    sandbox.hook("session-end", "w2", json!({}));
    start("clear");
    assert!(lists(2));

    sandbox.in_app("touch 3");
    sandbox.age_catch_up(11);
    start("new");
    assert!(lists(3));
}

#[test]
fn a_git_that_hangs_is_given_up_on() {
    let sandbox = Sandbox::with_app();
    sandbox.worked_in_app("w1", json!({}));
    sandbox.add_entry("mailer");
    sandbox.in_app("touch c; mkfifo .git/never; git config include.path never");
    assert!(sandbox.hook("session-start", "new", json!({})).contains("mailer"));
    assert!(!sandbox.read(TRACKER).contains("audit:"));
}

#[test]
fn bad_calls_print_nothing_and_record_only_a_log_line() {
    let (sandbox, good) = (Sandbox::new(), r#"{"session_id": "w1"}"#);
    let arguments =
        ["", "no-such-event", "pre-tool --bogus", "pre-tool --harness", "pre-tool again"];
    for arguments in arguments {
        assert_eq!(sandbox.hook_with(arguments, good), "");
    }
    for id in ["../escape", "a b", "x]\n**2027-01-01", ""] {
        assert_eq!(sandbox.hook("session-start", id, json!({})), "");
    }
    for input in
        [&b"{private"[..], br#"["w1"]"#, b"\xff\xfe\xfd", br#"{"session_id": ["private"]}"#]
    {
        assert_eq!(sandbox.hook_with("session-start", input), "");
    }
    assert_eq!(sandbox.logged_actions(), [&["hook-refused"; 9][..], &["hook-error"; 4]].concat());
    assert!(!sandbox.read(format!("{ARCHIVE}/hooks.log")).contains("private"));
    assert!(!sandbox.exists(STATE) && !sandbox.journal_home().exists());
    sandbox.hook_with("heartbeat", format!("\u{feff}{good}\r\n"));
    assert_eq!(sandbox.beat("w1")["session"], "w1");
}

#[test]
fn a_session_is_briefed_whatever_is_locked_or_damaged() {
    let sandbox = Sandbox::with_app();
    sandbox.add_entry("mailer");
    sandbox.worked_in_app("w1", json!({}));
    sandbox.in_app("touch c");
    sandbox.write(TRACKER, sandbox.read(TRACKER) + "\n**2027-01-01 typed by hand**\n");
    let start = || {
        let told = sandbox.hook("session-start", "new", json!({}));
        assert!(told.contains("mailer") && told.contains("typed by hand"), "{told}");
        told.contains("audit:")
    };

    let lock = File::open(sandbox.workspace.join(format!("{TRACKER}.lock"))).unwrap();
    lock.lock().unwrap();
    assert!(!start());
    lock.unlock().unwrap();

    let database = open_database(&sandbox);
    let stuck = database.begin_write().unwrap();
    assert!(!start());
    stuck.abort().unwrap();
    drop(database);
    assert_eq!(sandbox.logged_actions(), ["hook-error"; 4]);
    assert!(start(), "a catch-up that met a lock is tried again");

    let whole = fs::read(database_path(&sandbox)).unwrap();
    fs::write(database_path(&sandbox), vec![0xa5; whole.len()]).unwrap();
    assert!(start());
    let mut pages = whole;
    pages[4096..].fill(0xa5);
    fs::write(database_path(&sandbox), pages).unwrap();
    assert!(start());
}

#[test]
fn nothing_of_a_tool_is_stored() {
    let sandbox = Sandbox::with_app();
    sandbox.add_entry("mailer");
    for event in ["session-start", "pre-tool", "post-tool", "session-end", "no-such-event"] {
        let facts = json!({"tool": "private", "call_id": "private", "args": ["private"],
            "tool_input": {"file_path": "private"}, "tool_response": "private"});
        sandbox.hook(event, "w1", facts);
    }
    let holding = |word| sandbox.sh(&format!("grep -rl {word} ~/.agent-inflight $CONTRAIL_HOME"));
    holding("w1").ok();
    holding("private").exits(1);
}

#[test]
fn tool_hooks_sync_nothing_and_leave_the_journal_shut() {
    let Some(strace) = find_program("strace") else { return crate::sandbox::skipped("strace") };
    let sandbox = Sandbox::with_app();
    sandbox.write("payload", json!({"session_id": "w1", "cwd": sandbox.app()}).to_string());
    let trace = |arguments: &[&str]| {
        let mut command = sandbox.program(&strace);
        command.args(["-f", "-e", "trace=%file,/sync", CONTRAIL, "inflight"]).args(arguments);
        sandbox.finish(command.stdin(File::open(sandbox.workspace.join("payload")).unwrap()))
    };
    let added = trace(&["add", "mailer"]);
    if !added.stderr.contains("execve(") {
        return crate::sandbox::skipped("leave to trace");
    }
    added.ok().says("sync(").says("journal.redb");
    sandbox.hook("post-tool", "w2", json!({}));
    for event in ["pre-tool", "post-tool"] {
        let calls = trace(&["hook", event]).ok().says("w1.json").stderr;
        assert!(!calls.contains("sync(") && !calls.contains("journal.redb"), "{calls}");
    }
}
