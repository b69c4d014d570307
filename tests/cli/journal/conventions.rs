use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::{database_path, tamper, three_notes};
use crate::sandbox::Sandbox;

#[test]
fn queries_create_nothing() {
    let sandbox = Sandbox::new();
    for query in ["log", "streams", "head", "verify", "export", "rebuild --check"] {
        sandbox.run(&format!("{query} --json")).ok();
    }
    assert_eq!(sandbox.head(), format!("0:{}", "0".repeat(64)));
    assert!(!sandbox.journal_home().exists());
}

#[test]
fn the_home_is_private_whatever_the_umask() {
    let sandbox = Sandbox::new();
    sandbox.sh("umask 0; contrail append note/a t").ok();
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let files = fs::read_dir(sandbox.journal_home()).unwrap();
    assert_eq!(files.map(|file| mode(&file.unwrap().path())).collect::<Vec<_>>(), [0o600; 2]);
    assert_eq!(mode(&sandbox.journal_home()), 0o700);
}

#[test]
fn a_newer_journal_is_refused_untouched() {
    let sandbox = three_notes();
    sandbox.sh("contrail export >backup").ok();
    tamper(&sandbox, "meta", b"format", |format| *format = Some(b"4".to_vec()));
    let before = fs::read(database_path(&sandbox)).unwrap();
    for command in
        ["append note/a t", "log", "verify --accept-rollback", "import backup", "rebuild", "export"]
    {
        sandbox.run(command).exits(1).says("format 4, which is newer").says("upgrade contrail");
    }
    assert!(fs::read(database_path(&sandbox)).unwrap() == before);
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let sandbox = three_notes();
    for command in ["log", "log --follow", "export", "streams", "replay note/a --steps"] {
        let (_, writer) = std::io::pipe().unwrap();
        assert_eq!(sandbox.finish(sandbox.command(command).stdout(writer)).ok().stderr, "");
    }
}

#[test]
fn control_characters_never_come_out_raw() {
    let sandbox = Sandbox::new();
    let data = "{\"a\":\"\\u001b[2J \u{9b} \u{7f} \u{202e}\"}";
    sandbox.run_with_input("append note/a t --data -", data).ok();
    for command in ["log", "log --json", "export", "replay note/a --steps", "import '\x1b[2J'"] {
        let run = sandbox.run(command).says("\\u001b[2J");
        assert!((run.stdout + &run.stderr).bytes().all(|byte| matches!(byte, b'\n' | b' '..=b'~')));
    }
    assert_eq!(sandbox.events("")[0]["data"]["a"], "\x1b[2J \u{9b} \u{7f} \u{202e}");
}

#[test]
fn diagnostics_go_to_stderr_when_asked_for() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run("append note/a t").ok().stderr, "");
    for asked in ["contrail -v", "RUST_LOG=debug contrail", "RUST_LOG=contrail=debug contrail"] {
        let run = sandbox.sh(&format!("{asked} append note/a t --json")).ok();
        assert!(run.stderr.contains("committed"), "{run:#?}");
        assert_eq!(run.json()["type"], "t");
    }
}
