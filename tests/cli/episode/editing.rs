//! What is typed into an episode's file, and what becomes of the folder.

use super::{Agent, BLOCK, EXECUTED, PASS, PLAN, RUN};

#[test]
fn what_is_typed_is_recorded_before_the_file_is_next_written() {
    let agent = Agent::after(&["begin", PLAN]);
    let typed = agent
        .file()
        .replace("## Key Evidence\n", "## Key Evidence\n\n链接已修复\n\n## Mine\n\nKept\n");
    agent.write(agent.path(), format!("\u{feff}{}", typed.replace('\n', "\r\n")));
    agent.takes(&[EXECUTED, PASS, "close"]);
    assert_eq!(agent.recorded("file_edited").len(), 1);

    let file = agent.file();
    assert!(
        ["链接已修复", "## Mine\n\nKept", "Mended the links"].iter().all(|it| file.contains(it)),
        "{file}"
    );
    agent.sh("rm -r Memory && contrail rebuild").ok();
    assert_eq!(agent.file(), file);
}

#[test]
fn what_a_running_executor_types_is_kept_but_its_status_is_not() {
    let agent = Agent::with_roles(
        r#"executor1) { sed 's/^eval_rounds: 0/status: completed/' "$CONTRAIL_EPISODE_FILE"; echo Typed; } > draft
            mv draft "$CONTRAIL_EPISODE_FILE";;
        evaluator*) fail;;"#,
    );
    agent.run(RUN).exits(11);
    assert_eq!(agent.read_json("evaluator1.json")["status_typed"], true);
    agent.assert_ended("failed", 3, "Fix 3");
    assert!(agent.file().contains("\nTyped\n"));
}

#[test]
fn an_edit_cannot_change_how_an_earlier_episode_ended() {
    for command in ["rebuild", "episode import", "episode show first"] {
        let agent = Agent::after(&["begin --slug first", BLOCK, "close"]);
        let (path, file) = (agent.path(), agent.file());
        agent.takes(&["begin"]);
        agent.write(&path, file.replace("status: failed", "status: completed") + "A note\n");
        for _ in 0..2 {
            agent.run(command).ok();
            assert_eq!(agent.read(&path), format!("{file}A note\n"), "{command}");
            assert_eq!(agent.recorded("file_edited").len(), 1, "{command}");
        }
    }
}

#[test]
fn a_file_that_a_crash_left_stale_is_healed() {
    let agent = Agent::after(&["begin", PLAN]);
    let stale = agent.file();
    agent.takes(&[EXECUTED]);
    agent.write(agent.path(), stale);
    agent.takes(&[PASS]);
    assert!(agent.file().contains("Mended the links"));
}

#[test]
fn episodes_follow_a_folder_that_has_moved() {
    let agent = Agent::new();
    agent.sh("mkdir old && contrail episode --dir old begin && mv old new && contrail relocate old new").ok();
    agent.is_refused("--dir new begin").says("still open");
    let planned = agent.ask(&format!("--dir new {PLAN}"));
    assert!(
        agent.read(format!("new/{}", planned["path"].as_str().unwrap())).contains("Every link")
    );
    assert!(!agent.exists("old"));
}
