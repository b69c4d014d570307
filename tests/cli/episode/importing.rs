//! Episode files that were there before contrail, and the commands that list them. All are invented.

use serde_json::{Value, json};

use super::{Agent, EXECUTED, PASS, PLAN, each};

const REGULAR: &str = "---
id: ep.STAMP.docs.SLUG
task_id: task.docs.SLUG
domain: docs
title: Repair links
objective: Every link resolves.
status: completed
eval_rounds: 1
last_edited_at: 2026-01-02
---

## Objective
Every link resolves.
## Context Snapshot
Two are dead.
## Actions Taken
Mended both.
## Key Evidence
The scan is clean.
## Outcome
Completed.
## Reflection
Scan sooner.
## Follow-up Actions
None.
";

/// A slug, the text that differs from the regular file's, what stands there, and what `list` then says.
fn irregularities() -> Vec<(&'static str, &'static str, String, Value)> {
    let case =
        |slug, regular, irregular: &str, listed| (slug, regular, irregular.to_owned(), listed);
    let not_yaml = format!("objective: Check: {}", "[this: and that ".repeat(130));
    vec![
        case("no-status", "status: completed\n", "", json!({"status": "in_progress"})),
        case("active", "status: completed", "status: active", json!({"status": "active"})),
        case(
            "abandoned",
            "status: completed",
            "Status: 'Abandoned'",
            json!({"status": "abandoned"}),
        ),
        case(
            "blocked-pass",
            "status: completed",
            "status: failed\nfailure_mode: blocker after PASS",
            json!({"status": "failed"}),
        ),
        case("no-report", "Mended both.\n", "", json!({})),
        case("no-rounds", "eval_rounds: 1\n", "", json!({"eval_rounds": null})),
        case("zero-rounds", "eval_rounds: 1", "eval_rounds: 0", json!({"eval_rounds": 0})),
        case("three-rounds", "eval_rounds: 1", "eval_rounds: 3", json!({"eval_rounds": 3})),
        case("no-objective", "objective: Every link resolves.\n", "", json!({})),
        case("not-yaml", "objective: Every link resolves.", &not_yaml, json!({})),
        case(
            "colon",
            "title: Repair links",
            "title: Links: round #2",
            json!({"title": "Links: round #2"}),
        ),
        case("other-domain", "domain: docs", "domain: site", json!({"domain": "site"})),
        case("no-section", "## Outcome\nCompleted.\n", "", json!({"outcome": ""})),
        case("extra-section", "## Reflection", "## 停止条件\n无\n## Reflection", json!({})),
        case("subsections", "Completed.", "### Verdict\nCompleted.", json!({})),
        case(
            "twice",
            "## Key Evidence",
            "## Outcome\nNot yet.\n## Reflection\nLater.\n## Key Evidence",
            json!({}),
        ),
        case(
            "placeholder",
            "Completed.",
            "(to be filled in)",
            json!({"outcome": "(to be filled in)"}),
        ),
        case(
            "chinese",
            "title: Repair links",
            "title: \"修复链接：第二轮\"",
            json!({"title": "修复链接：第二轮"}),
        ),
        case(
            "early-mail",
            "Mended both.",
            "Sent mail.20260101T190000Z.001, and closed t1.",
            json!({}),
        ),
        case("bom", "---\nid", "\u{feff}---\nid", json!({})),
        case("crlf", "\n", "\r\n", json!({})),
        case("no-last-newline", "None.\n", "None.", json!({})),
    ]
}

/// All share one stamp, whose seconds are 00.
fn path(slug: &str) -> String {
    format!("Memory/episodes/2026/01/ep--20260102T030400Z--docs--{slug}.md")
}

fn regular(slug: &str) -> String {
    REGULAR.replace("STAMP", "20260102T030400Z").replace("SLUG", slug)
}

/// An agent with a file for each irregularity, and those files' paths and texts.
fn irregular() -> (Agent, Vec<(String, String)>) {
    let agent = Agent::new();
    let files = irregularities().into_iter().map(|(slug, usual, irregular, _)| {
        assert!(REGULAR.contains(usual), "{slug}");
        (path(slug), regular(slug).replace(usual, &irregular))
    });
    let files: Vec<_> = files.collect();
    files.iter().for_each(|(path, text)| agent.write(path, text));
    (agent, files)
}

#[test]
fn every_irregularity_is_read_as_it_was_meant() {
    let (agent, files) = irregular();
    assert_eq!(agent.ask("import")["imported"], files.len());
    let listed = agent.ask("list");
    for (slug, _, _, differences) in irregularities() {
        let mut expected = json!({
            "id": format!("ep.20260102T030400Z.docs.{slug}"), "status": "completed", "eval_rounds": 1,
            "title": "Repair links", "domain": "docs", "task_id": format!("task.docs.{slug}"),
            "path": path(slug), "outcome": "Completed.", "heartbeat": null, "imported": true,
        });
        expected.as_object_mut().unwrap().extend(differences.as_object().unwrap().clone());
        assert_eq!(
            listed.as_array().unwrap().iter().find(|row| row["path"] == path(slug)),
            Some(&expected)
        );
    }
}

#[test]
fn files_stay_as_they_are_are_imported_once_and_come_back_byte_for_byte() {
    let (agent, files) = irregular();
    let assert_unchanged =
        || files.iter().for_each(|(path, text)| assert_eq!(agent.read(path), *text));
    agent.takes(&["import Memory/episodes"]);
    let head = agent.head();
    assert_eq!(agent.ask("import .")["unchanged"], files.len());
    assert_eq!(agent.head(), head);

    // One of them has no status, and is not taken for an open episode.
    agent.takes(&["begin"]);
    assert_unchanged();
    agent.sh("rm -r Memory && contrail rebuild --check").exits(1);
    agent.run("rebuild").ok();
    assert_unchanged();
}

#[test]
fn an_unreadable_file_is_named_and_skipped() {
    let agent = Agent::new();
    agent.write(path("good"), regular("good"));
    agent.write(path("latin"), b"---\ntitle: caf\xe9\n---\n");
    agent.write(path("empty"), "");
    std::os::unix::fs::symlink("nowhere", agent.workspace.join(path("link"))).unwrap();
    for guide in ["README.md", "CLAUDE.md", "2026/AGENTS.md", ".hidden.md"] {
        agent.write(format!("Memory/episodes/{guide}"), regular("guide"));
    }
    let run = agent.episode("import").exits(1).says("imported 1 episode;").says("3 skipped");
    run.says("latin.md is not UTF-8").says("empty.md is empty").says("link.md is not a file");
    assert_eq!(each(&agent.ask("list"), "path"), [path("good")]);
}

#[test]
fn a_later_edit_of_an_imported_file_is_kept() {
    let agent = Agent::new();
    let edited = regular("one").replace("status: completed", "status: failed");
    for (text, counted) in [(&regular("one"), "imported"), (&edited, "edited")] {
        agent.write(path("one"), text);
        assert_eq!(agent.ask("import")[counted], 1);
    }
    agent.sh("rm -r Memory && contrail rebuild").ok();
    assert_eq!((agent.file(), &agent.latest()["status"]), (edited, &json!("failed")));
}

#[test]
fn a_credential_reaches_the_journal_only_by_force() {
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    for (command, is_recorded) in [("import", false), ("import --force", true)] {
        let (agent, text) = (Agent::new(), regular("leak").replace("Two are dead.", &token));
        agent.write(path("leak"), &text);
        assert_eq!(agent.episode(command).ok().stderr.contains("masked"), !is_recorded);
        assert_eq!(agent.ask("import")["unchanged"], 1);
        assert_eq!(agent.run("export").ok().stdout.contains(&token), is_recorded);
        assert_eq!(agent.sh("cat Memory/episodes/*/*/*").ok().stdout, text);
    }
}

#[test]
fn list_show_and_stats_cover_imported_episodes_and_new_ones() {
    let (agent, files) = irregular();
    agent.takes(&["import", "begin --domain site --title Fresh", PLAN, EXECUTED, PASS, "close"]);
    let titles = |filter: &str| each(&agent.ask(&format!("list {filter}")), "title").join(", ");
    assert_eq!(titles("--domain Site"), "Repair links, Fresh");
    assert_eq!(titles("--status in-progress"), "Repair links");
    assert_eq!(titles("--task task.docs.chinese"), "修复链接：第二轮");
    assert_eq!(titles("--domain site --status failed"), "");

    assert_eq!(agent.episode("show crlf").ok().stdout, regular("crlf"));
    assert_eq!(agent.ask("show fresh")["rounds"][0]["verdict"], "pass");
    agent.refuses("episode show ep.20260102T030400Z", 2).says("ambiguous");
    agent.refuses("episode show nothing", 2);

    let stats = agent.ask("stats");
    assert_eq!([&stats["total"], &stats["imported"]], [files.len() + 1, files.len()]);
    assert_eq!(
        stats["by_status"],
        json!({"abandoned": 1, "active": 1, "completed": 19, "failed": 1, "in_progress": 1})
    );
    assert_eq!(stats["by_eval_rounds"], json!({"0": 1, "1": 20, "3": 1}));
    agent.episode("stats").ok().says("23 episodes, 22 imported").says("16 passed");
}
