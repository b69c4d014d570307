//! The file's format, and the commands that write one entry.

use std::collections::BTreeSet;
use std::process::Stdio;

use serde_json::json;
use sha1::{Digest, Sha1};

use super::{ARCHIVE, TOKEN, TRACKER, days_ago};
use crate::sandbox::Sandbox;

const TWO: &str = "## Right now

**2026-02-03 09:41 [session w7 #4be1a0] — Mailer: not deployed.** Needs a key.
- [x] build

**2026-02-02 [#beef] — mailer docs, after 4be1a0.**
status: done 2026-02-02
";

#[test]
fn entries_start_at_a_bold_date_in_the_first_live_section() {
    let sandbox = Sandbox::with_tracker(
        "**2026-01-01 in the preamble**\n## RIGHT NOW\nlead\n**  2026-01-02 one**\n\n**bold** text\n\
         **1999-01-01 old**\n```\n**2026-01-03 two**\n## Notes\n**2026-01-04 in a section**\n\
         ## Right now\n**2026-01-05 in a second**\n",
    );
    let texts: Vec<_> = sandbox.open_entries().iter().map(|it| it["text"].clone()).collect();
    let one = "**  2026-01-02 one**\n\n**bold** text\n**1999-01-01 old**\n```";
    assert_eq!(texts, [one, "**2026-01-03 two**"]);
    assert!(
        sandbox.read(TRACKER).contains(&format!("## RIGHT NOW\nlead\n\n{one}\n\n**2026-01-03"))
    );
}

#[test]
fn only_the_heads_own_tag_names_an_owner_and_an_id() {
    for (rest, session, id) in [
        ("[session a #0123456789ab] x**", Some("a"), Some("0123456789ab")),
        ("[session a] x**", Some("a"), None),
        ("[#abcd] x**", None, Some("abcd")),
        ("[#abc] [#ABCD] [#0123456789abc] x**", None, None),
        ("[session $V #abcd] x**", None, Some("abcd")),
        ("[${V} #abcd] x**", None, Some("abcd")),
        ("[$V] x**", None, None),
        ("x** as [session a #abcd] said\n[session a #abcd]", None, None),
        ("[session a] x**\n(took over b)", Some("a"), None),
    ] {
        let sandbox = Sandbox::with_tracker(format!("## Right now\n**2026-01-02 {rest}"));
        let entry = &sandbox.open_entries()[0];
        assert_eq!((entry["session"].as_str(), entry["id"].as_str()), (session, id), "{rest}");
    }
}

#[test]
fn the_last_marker_outside_a_fence_counts() {
    let sandbox = Sandbox::with_tracker(
        "## Right now\n**2026-01-02  a   b** status: done\nstatus: done 2026-01-03\nwaiting on: ci\n  \
         STATUS: Paused (stale since 2026-01-04)\n\tWaiting On: ops\n- [x] a\n * [ ] b\n- [~] c\n\
         ```\nstatus: done\n- [ ] d\n```\n~~~\nwaiting on: nobody\n~~~\n",
    );
    let entry = &sandbox.open_entries()[0];
    assert_eq!(entry["label"], "2026-01-02 a b status: done");
    assert_eq!([&entry["state"], &entry["waiting_on"]], ["paused", "ops"]);
    assert_eq!(entry["progress"], json!({"done": 1, "open": 1, "blocked": 1, "total": 3}));

    sandbox.inflight("wait 'a b' vendor").ok();
    sandbox.inflight("done 'a b'").ok();
    assert!(sandbox.read(TRACKER).ends_with(&format!(
        "a   b** status: done\n- [x] a\n * [ ] b\n- [~] c\n```\nstatus: done\n- [ ] d\n```\n\
         ~~~\nwaiting on: nobody\n~~~\nwaiting on: vendor\nstatus: done {}\n",
        days_ago(0)
    )));
}

#[test]
fn an_unclosed_fence_does_not_defeat_done() {
    let sandbox = Sandbox::with_tracker("## Right now\n**2026-01-02 x**\n````sh\nmake\n```\n");
    sandbox.inflight("done x").ok();
    sandbox.inflight("brief").ok().says("nothing open");
}

#[test]
fn an_impossible_date_stops_no_command() {
    let sandbox = Sandbox::with_tracker(
        "## Right now\n**2026-13-45 [session a] x**\nstatus: paused (stale since 2026-02-30)\n",
    );
    for command in ["brief", "sessions", "log", "trim --apply", "done x", "history x"] {
        sandbox.inflight(command).ok();
    }
}

#[test]
fn add_prepends_an_entry_whose_id_is_a_digest() {
    let sandbox = Sandbox::with_tracker(TWO);
    let run =
        sandbox.inflight("add ' **queue: paused** ' 'Resume it.\n- [ ] ask' --session w8").ok();
    let entry = &sandbox.open_entries()[0];
    let (text, id) = (entry["text"].as_str().unwrap(), entry["id"].as_str().unwrap());
    let stamp = &text[2..18];
    let head = format!("**{stamp} [session w8 #{id}] — queue: paused.** Resume it.");
    assert_eq!(text, format!("{head}\n- [ ] ask"));
    let digest = Sha1::digest(format!("{stamp}|w8|queue: paused.|Resume it.\n- [ ] ask"));
    assert_eq!(id, format!("{:02x}{:02x}{:02x}", digest[0], digest[1], digest[2]));
    assert!(run.stdout.starts_with("added to /") && run.stdout.ends_with(&format!(": {head}\n")));

    let run = sandbox.run_with_input("inflight add", "ready?\r\n- body\r\n").ok();
    run.says("] — ready?** - body\nnote: untagged").says(" [#");
    let run = sandbox.inflight(&format!("add {} --session a", "é".repeat(200))).ok();
    assert_eq!(run.stdout.split_once(": ").unwrap().1.trim_end().chars().count(), 120);
    sandbox.inflight("add '**'").exits(2);
    sandbox.inflight("add x --forse").exits(2);
}

#[test]
fn forgery_is_refused_first_and_cannot_be_forced() {
    let sandbox = Sandbox::with_tracker(TWO);
    for words in [
        "'a\nb'",
        "'a\rb'",
        "'[session w7] a'",
        "'a [#beef]'",
        "'[$V] a'",
        "'[${V}] a'",
        "'## a'",
        "a 'b\n**2026-01-01 c**'",
        "a 'b\r## c'",
        "a 'b\n<!-- revision 1-0: keep this line, so that edits merge -->'",
        &format!("'## a' {TOKEN}"),
    ] {
        for force in ["", "--force"] {
            sandbox.changes_nothing(&format!("add {words} {force}"), 4).says("REFUSED: ");
        }
    }
}

#[test]
fn a_credential_is_refused_by_its_kind_unless_it_is_forced() {
    let sandbox = Sandbox::with_tracker(TWO);
    for (kind, start, end) in [
        ("openai/anthropic-style key", "sk-proj-", "a1b2c3d4e5f6a7b8"),
        ("GitHub token", "github_pat_", "abcdefghij0123456789"),
        ("AWS access key id", "ASIA", "ABCDEFGHIJ012345"),
        ("Slack token", "xoxp-", "1234567890"),
        ("Google API key", "AIza", "abcdefghijklmnopqrstuvwxyz012345678"),
        ("private key block", "-----BEGIN EC ", "PRIVATE KEY-----"),
        ("JWT", "eyJabcdefghij.", "eyJabcdefghij.abcdefghij"),
        ("URL with embedded password", "https://ci:", "hunter2@host"),
        ("password/token assignment", "Auth-Token: \"", "hunter22"),
    ] {
        for command in ["add x", "wait beef"] {
            let run = sandbox.changes_nothing(&format!("{command} 'see {start}{end}'"), 5);
            assert!(run.stderr.starts_with("REFUSED: ") && !run.says(kind).stderr.contains(end));
        }
    }
    let id = sandbox.add_entry(&format!("x {TOKEN} --force"));
    let log = sandbox.read(format!("{ARCHIVE}/hooks.log"));
    assert!(log.contains("\"secret-force\"") && log.contains(&id) && !log.contains(TOKEN));

    // It was let through on purpose, so it is not masked when its entry is edited or archived.
    sandbox.edit_tracker(TOKEN, &format!("{TOKEN}\nnote"));
    sandbox.inflight("check").exits(1).says(&format!("#{id} holds a credential (GitHub token)"));
    sandbox.inflight("trim --apply --max-lines 1 --min-entries 0").ok();
    sandbox.inflight(&format!("show {id}")).ok().says("[inflight-").says(TOKEN);
}

#[test]
fn superseding_closes_only_the_callers_entries() {
    let sandbox = Sandbox::with_tracker(TWO);
    for (flags, code) in [
        ("--supersedes 4be1a0", 4),
        ("--supersedes 4be1a0 --session other", 1),
        ("--supersedes 4be1a0 --supersedes beef --session w7", 1),
        ("--supersedes 4be1a0 --supersedes dead --session w7", 1),
    ] {
        sandbox.changes_nothing(&format!("add next {flags}"), code);
    }
    let second = sandbox.add_entry("second --session w7");
    let new = sandbox
        .add_entry(&format!("new --session w7 --supersedes '#4BE1A0' --supersedes {second}"));
    let ending = format!("\nsuperseded by #{new}\nstatus: done {}\n", days_ago(0));
    sandbox.add_entry("newer --session w7 --supersedes 4be1a0");
    let file = sandbox.read(TRACKER);
    assert_eq!([&ending, "superseded by"].map(|text| file.matches(text).count()), [2, 2], "{file}");
}

#[test]
fn an_exact_id_beats_words_and_ambiguity_lists_the_candidates() {
    let sandbox = Sandbox::with_tracker(TWO);
    for query in ["4be1a0", "' #4BE1A0 '", "'MAILER: NOT'"] {
        let run = sandbox.changes_nothing(&format!("done {query} --dry-run"), 0);
        run.says(
            "would mark done: 2026-02-03 09:41 [session w7 #4be1a0] — Mailer: not deployed. Needs",
        );
    }
    sandbox.changes_nothing("done mailer", 2).says("#4be1a0]").says("#beef]");
    sandbox.changes_nothing("done ''", 2);
    sandbox.changes_nothing("done build", 1);
    sandbox.inflight("show build").ok().says("[tracker]\n**2026-02-03 09:41 [session w7");
    sandbox.inflight("show mailer").exits(2);
    sandbox.inflight("show absent").exits(1);
}

#[test]
fn done_and_reopen_say_what_they_did() {
    let sandbox = Sandbox::with_tracker(TWO);
    sandbox.inflight("done docs").ok().says("unchanged (already done): 2026-02-02");
    sandbox.inflight("done docs --reopen").ok().says("marked active: 2026-02-02");
    assert!(!sandbox.read(TRACKER).contains("status:"));
    sandbox.changes_nothing("done docs --reopen", 0).says("unchanged");
    sandbox.inflight("done docs").ok().says("marked done: 2026-02-02 [#beef] — mailer docs");
}

#[test]
fn wait_keeps_one_line() {
    let sandbox = Sandbox::with_tracker(TWO);
    for (text, code) in [("", 2), ("' '", 2), ("'a\nb'", 4), ("'## a'", 4), ("'**2026-01-01 a'", 4)]
    {
        sandbox.changes_nothing(&format!("wait 4be1a0 {text}"), code);
    }
    sandbox.changes_nothing("wait 4be1a0 ops --dry-run", 0);
    sandbox.inflight("wait 4be1a0 ' the  ops\tteam'").ok().says("waiting on 'the ops team': 2026-");
    sandbox.inflight("brief").says(" (waiting on the ops team)");
    sandbox.inflight("wait 4be1a0 --clear").ok().says("cleared waiting on: 2026-02-03");
    assert!(!sandbox.read(TRACKER).contains("waiting"));
}

#[test]
fn a_writer_gives_up_on_a_held_lock_and_a_reader_needs_none() {
    let sandbox = Sandbox::new();
    sandbox.add_entry("first");
    let lock = std::fs::File::open(sandbox.workspace.join(format!("{TRACKER}.lock"))).unwrap();
    lock.lock().unwrap();
    sandbox.changes_nothing("add second", 3).says("REFUSED: ").says("inflight.md.lock");
    sandbox.inflight("brief").ok().says("first");
}

#[test]
fn sixty_four_identical_adds_at_once_get_distinct_and_valid_ids() {
    let sandbox = Sandbox::new();
    let start = |_| sandbox.command("inflight add same").stdout(Stdio::null()).spawn().unwrap();
    for mut adding in Vec::from_iter((0..64).map(start)) {
        assert!(adding.wait().unwrap().success());
    }
    let entries = sandbox.open_entries();
    let ids: BTreeSet<_> = entries.iter().map(|entry| entry["id"].as_str().unwrap()).collect();
    assert_eq!(ids.len(), 64);
    assert!(
        ids.iter().all(|id| (6..=12).contains(&id.len()) && sandbox.read(TRACKER).contains(id))
    );
    sandbox.run("verify").ok();
}

#[test]
fn an_id_in_the_archive_is_not_given_again() {
    let first = Sandbox::new();
    let adopted = format!("# Old\n\n**2026-01-01 [#{}] x**\n", first.add_entry("same"));
    let second = Sandbox::new();
    second.write(format!("{ARCHIVE}/inflight-20260101_000000.md"), adopted);
    second.add_entry("same");
    second.inflight("trim --apply --max-lines 1 --min-entries 0").ok();
    second.add_entry("same");
    second.inflight("log").ok().says("3 of 3 entries");
}
