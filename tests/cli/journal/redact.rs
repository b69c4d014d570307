//! Taking a secret out.

use std::fs;

use contrail::{Actor, Draft, Journal};
use serde_json::json;

use super::{database_path, tamper, three_notes};
use crate::flight::process::RUN;
use crate::flight::{held, leg};
use crate::sandbox::{Run, Sandbox, eventually, find_program, skipped};

/// No scan knows its shape, and Markdown escapes part of it.
const SECRET: &str = "k9_Zebra*Quartz7";
/// What every spelling of it has.
const CORE: &str = "Quartz7";

fn redact(sandbox: &Sandbox, flags: &str) -> Run {
    let run = sandbox.run_with_input(&format!("redact {flags}"), format!("\u{feff}{SECRET}\r\n"));
    assert!(!format!("{}{}", run.stdout, run.stderr).contains(CORE), "{run:#?}");
    run
}

/// The files of the sandbox that hold the secret.
fn holders(sandbox: &Sandbox) -> String {
    sandbox.sh(&format!(r#"cd "$SANDBOX/.."; grep -rl {CORE} . || true"#)).stdout
}

fn leaked() -> Sandbox {
    let sandbox = three_notes();
    let data =
        format!(r#"{{"z":1.50,"text":"use {SECRET}\n","{SECRET}":["\u006b9_Zebra*Quartz7"]}}"#);
    sandbox.run_with_input("append note/a leak --key k --data -", data).ok();
    sandbox
}

#[test]
fn the_secret_goes_and_every_anchor_stays() {
    let sandbox = leaked();
    let (anchor, before) = (sandbox.head(), fs::read(database_path(&sandbox)).unwrap());
    redact(&sandbox, "").exits(1).says("event 4: note/a@3 leak").says("backups").says("guessed");
    assert_eq!(fs::read(database_path(&sandbox)).unwrap(), before);
    sandbox.sh(&format!("echo '{SECRET}' | CONTRAIL_FLIGHT=f contrail redact --apply")).exits(4);

    redact(&sandbox, "--apply").ok().says("redacted 1 event");
    assert_eq!(holders(&sandbox), "");
    let mark = "[redacted: secret]";
    sandbox
        .run("log --json")
        .says(&format!(r#"{{"z":1.50,"text":"use {mark}\n","{mark}":["{mark}"]}}"#));
    assert_eq!(sandbox.run(&format!("verify --json --anchor {anchor}")).ok().json()["redacted"], 1);
    let [said] = &sandbox.events("--stream redaction/")[..] else { panic!() };
    assert_eq!(
        (&said["actor"]["name"], &said["data"]["stream"]),
        (&json!("tester"), &json!("note/a"))
    );

    let head = sandbox.head();
    redact(&sandbox, "--apply").ok().says("found it in no event");
    assert_eq!(sandbox.head(), head);
    sandbox.run_with_input("redact --apply", "use [redacted\n").ok().says("redacted 1 event");
    sandbox.run(&format!("verify --anchor {anchor}")).ok().says("1 event redacted");
}

#[test]
fn a_redacted_event_travels_with_what_accounts_for_it() {
    let sandbox = leaked();
    sandbox.run("backup old").ok();
    redact(&sandbox, "--apply").ok();
    sandbox.run("backup old").ok().says("may still hold");
    sandbox.sh("rm -r old; contrail backup copy; contrail recover saved").ok();
    for (home, stream) in [("whole", ""), ("single", "note/a")] {
        sandbox
            .sh(&format!("contrail export {stream} | CONTRAIL_HOME={home} contrail import -"))
            .ok();
    }
    for home in ["copy", "saved", "whole", "single"] {
        sandbox.sh(&format!("export CONTRAIL_HOME={home}; contrail verify; contrail export note/a | contrail verify --file -"))
            .ok()
            .says("1 event redacted");
    }
    assert_eq!(holders(&sandbox), "");
    sandbox.run("export note/b").ok().says(r#"{"contrail_export":{"format":1"#);
}

#[test]
fn recovery_from_an_older_backup_does_not_bring_the_secret_back() {
    let sandbox = leaked();
    sandbox.run("backup old").ok();
    redact(&sandbox, "--apply").ok();
    sandbox.sh("contrail recover saved --with old; rm -r old").ok();
    assert_eq!(holders(&sandbox), "");
}

#[test]
fn an_edit_that_no_redaction_accounts_for_is_damage() {
    for (seq, is_redacted) in [(2_u64, false), (4, true)] {
        let sandbox = leaked();
        redact(&sandbox, "--apply").ok();
        tamper(&sandbox, "events", &seq.to_be_bytes(), |record| {
            let record = record.as_mut().unwrap();
            let start =
                record.windows(3).position(|it| it == br#"{"w"# || it == br#"{"z"#).unwrap();
            let data = record.split_off(start);
            match is_redacted {
                true => record.truncate(start - 32),
                false => record.extend([&[1][..], blake3::hash(&data).as_bytes()].concat()),
            }
            record.extend([blake3::hash(b"{}").as_bytes(), &b"{}"[..]].concat());
        });
        let problem =
            format!("the data of event {seq} was changed, and no redaction accounts for it");
        sandbox.refuses("verify", 1).says(&problem);
        sandbox.refuses("export", 1).says(&problem);
    }
    let forged = r#"append redaction/x data_redacted --data '{"stream":"note/a","events":[]}'"#;
    three_notes().refuses(forged, 4).says("only contrail itself");
}

#[test]
fn it_reaches_each_machines_files_while_a_flight_goes_on() {
    let sandbox = Sandbox::new();
    let report = format!(r#"printf '{{"what_proved": "%s"}}' '{SECRET}' > "$CONTRAIL_REPORT""#);
    let waits = format!("echo \"key $KEY\"; {}; echo after", held("b"));
    let big = format!("echo 'key {SECRET}'; {report} # {}", "pad ".repeat(3000));
    sandbox.plan(&[leg("a", &big), leg("b", &waits)], &[("a", "b")]);
    let mut driver = sandbox.command(RUN);
    let mut driver = driver
        .env("KEY", SECRET)
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    eventually("b prints", || sandbox.run("flight logs p b").stdout.contains(CORE));
    let name = "miadiRun-2610121041-beds";
    sandbox.sh(&format!(r#"rm dag.json; secret='{SECRET}'
        contrail inflight add "Uses $secret" 'The first'; contrail inflight add 'Another'
        echo "typed, with $secret" >> ~/.agent-inflight/inflight.md
        contrail episode begin; contrail episode plan --objective "Log in with $secret"
        trace=$(echo "Use $secret" | contrail mission create {name} --text-file - | grep -Eo '[0-9a-f]{{32}}' | head -n 1)
        contrail mission prepare --prompt {name} --version 1 --trace $trace --episode e --seat-command "echo $secret" || true"#)).ok();

    let found = redact(&sandbox, "--apply --json").ok().json().to_string();
    for place in [
        "flight/",
        "tracker/",
        "episode/",
        "prompt/",
        "mission/",
        "a.1.log",
        "b.1.log",
        "dag.json",
        "inflight.md",
        "mission.json",
    ] {
        assert!(found.contains(place), "no {place} in {found}");
    }
    sandbox.release("b");
    assert!(driver.wait().unwrap().success());
    sandbox.run("flight logs p b").says("key ****************\nafter");
    sandbox.run("inflight brief").ok();
    sandbox.sh("grep -F 'typed, with [redacted: secret]' ~/.agent-inflight/inflight.md").ok();
    sandbox.sh("contrail rebuild --check; contrail verify").ok().says("checked 2 files");
    assert_eq!(holders(&sandbox), "");
}

#[test]
fn what_cannot_be_changed_is_named_or_refused() {
    let sandbox = leaked();
    sandbox.run(&format!("append note/a t --key '{SECRET}'")).ok();
    redact(&sandbox, "--apply").exits(1).says("redacted 1 event").says("cannot change event 5");
    let head = sandbox.head();
    redact(&sandbox, "--apply").exits(1).says("cannot change event 5");
    assert_eq!(sandbox.head(), head);

    sandbox.run("episode begin --slug hunter2hunter2").ok();
    let head = sandbox.head();
    for (input, code, problem) in
        [("hunter2hunter2", 4, "would fail at event"), ("\n", 2, "no secret"), ("abc", 2, "line 1")]
    {
        sandbox.run_with_input("redact --apply", input).exits(code).says(problem);
    }
    assert_eq!(sandbox.head(), head);
}

#[test]
fn writers_that_have_the_journal_open_lose_nothing() {
    let sandbox = leaked();
    let journal = Journal::new(sandbox.journal_home(), Actor::person("tester"));
    let append = || journal.append(Draft::new("note/c", "t", "{}").unwrap()).unwrap().version;
    let reader = Journal::new(sandbox.journal_home(), Actor::person("tester"));
    let mut last = (append(), reader.head().unwrap()).0;
    std::thread::scope(|scope| {
        let redacting = scope.spawn(|| redact(&sandbox, "--apply").ok());
        while !redacting.is_finished() {
            last = append();
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
    });
    assert_eq!(append(), last + 1);
    assert_eq!(sandbox.events("--stream note/c").len() as u64, last + 1);
    assert_eq!(reader.verify(None).unwrap().head.to_string(), sandbox.head());
    assert_eq!(holders(&sandbox), "");
}

#[test]
fn a_kill_at_any_sync_leaves_a_whole_journal_and_running_again_finishes() {
    if find_program("strace").is_none() {
        return skipped("strace");
    }
    let sandbox = leaked();
    let anchor = sandbox.head();
    sandbox.sh("cd ../..; tar cf - journal | gzip > start.gz").ok();
    for calls in ["fdatasync", "fsync", "/^rename"] {
        for nth in 1.. {
            let killed = sandbox.sh(&format!(
                "cd ../..; rm -r journal; tar xzf start.gz
                echo '{SECRET}' | strace -o /dev/null -e inject={calls}:signal=KILL:when={nth} contrail redact --apply"
            ));
            if killed.code == Some(0) {
                assert!(nth > 1, "{killed:#?}");
                break;
            }
            assert!(nth < 60, "{killed:#?}");
            sandbox.run(&format!("verify --anchor {anchor}")).ok();
            redact(&sandbox, "--apply").ok();
            assert_eq!(holders(&sandbox), "");
        }
    }
}
