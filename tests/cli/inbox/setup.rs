use serde_json::Value;

use crate::sandbox::Sandbox;

const SETTINGS: &str = "{\n  \"theme\": \"dark\",\n  \"big\": 123456789012345678901234567890\n}\n";

fn json(sandbox: &Sandbox, path: &str) -> Value {
    serde_json::from_str(&sandbox.read(path)).unwrap()
}

#[test]
fn claude_code_gets_a_diff_then_everything_then_its_own_files_back() {
    let sandbox = Sandbox::new();
    let (settings, servers, skill) = (
        "../home/.claude/settings.json",
        "../home/.claude.json",
        "../home/.claude/skills/contrail-flights/SKILL.md",
    );
    [settings, servers].iter().for_each(|file| sandbox.write(file, SETTINGS));
    sandbox
        .run("setup claude-code")
        .ok()
        .says("+  \"mcpServers\"")
        .says("hook session-start")
        .says("dry run");
    assert!(sandbox.read(settings) == SETTINGS && !sandbox.exists(skill));

    sandbox.run("setup claude-code --apply").ok();
    sandbox.run("setup claude-code --apply").ok().says("nothing to change");
    assert_eq!(json(&sandbox, servers)["mcpServers"]["contrail"]["args"][0], "mcp");
    assert_eq!(std::fs::read_dir(sandbox.root.join("home/.claude/skills")).unwrap().count(), 4);
    sandbox.run("inflight add mailer").ok();
    let hook = json(&sandbox, settings)["hooks"]["SessionStart"][0]["hooks"][0]["command"].clone();
    sandbox
        .sh(&format!(r#"echo '{{"session_id": "s"}}' | {}"#, hook.as_str().unwrap()))
        .ok()
        .says("mailer");
    sandbox.run("doctor").ok().says("claude-code hooks  5 in");

    sandbox.write(skill, "my own notes");
    sandbox.run("setup claude-code --remove").ok().says("-my own notes");
    sandbox.run("setup claude-code --remove --apply").ok();
    assert_eq!([sandbox.read(settings), sandbox.read(servers)], [SETTINGS; 2]);
    assert_eq!(sandbox.read(format!("{skill}.contrail-bak")), "my own notes");
    assert!(!sandbox.exists("../home/.claude/skills/contrail-tracker"));
}

#[test]
fn codex_keeps_the_rest_of_its_configuration() {
    let (sandbox, config) = (Sandbox::new(), "../home/.codex/config.toml");
    let own = "\u{feff}# mine\r\n[mcp_servers.other]\r\ncommand = \"other\"\r\n";
    sandbox.write(config, own);
    sandbox.run("setup codex --apply").ok().says("trusted");
    sandbox.run("setup codex").ok().says("nothing to change");
    let table: toml::Table = sandbox.read(config).trim_start_matches('\u{feff}').parse().unwrap();
    assert_eq!(table["mcp_servers"]["contrail"]["args"][0].as_str(), Some("mcp"));
    assert!(sandbox.exists("../home/.agents/skills/contrail-episodes/SKILL.md"));
    assert!(
        sandbox.read("../home/.codex/hooks.json").contains("hook session-start --harness codex")
    );
    let tuned =
        sandbox.read(config) + "enabled = false\r\n[mcp_servers.contrail.env]\r\nA = \"b\"\r\n";
    let program = table["mcp_servers"]["contrail"]["command"].as_str().unwrap();
    sandbox.write(config, tuned.replace(program, "/gone/contrail"));
    sandbox.run("doctor").exits(1).says("/gone/contrail");
    sandbox.run("setup codex --apply").ok();
    assert_eq!(sandbox.read(config), tuned);
    let earlier = tuned.split_inclusive('\n').filter(|line| !line.starts_with("env_vars"));
    sandbox.write(config, earlier.collect::<String>());
    sandbox.run("setup codex --apply").ok();
    assert!(sandbox.read(config).contains("\r\nenv_vars = [\"CONTRAIL_FLIGHT\""));
    sandbox.run("setup codex --remove --apply").ok();
    assert_eq!(sandbox.read(config), own);

    sandbox.write(config, "[mcp_servers\n");
    sandbox.refuses("setup codex --apply", 2).says("not valid TOML");
    assert!(!sandbox.exists("../home/.agents/skills/contrail-episodes"));
}

#[test]
fn the_doctor_fails_on_what_is_broken_and_only_notes_what_is_missing() {
    let sandbox = Sandbox::new();
    sandbox.run("append note/a b").ok();
    sandbox
        .run("doctor")
        .ok()
        .says("1 event verified")
        .says("git version")
        .says("note  codex hooks");
    sandbox.write("contrail.toml", "[worker]\nname = \"no-such-agent\"\n");
    let hook = r#"{"hooks": {"SessionEnd": [{"hooks": [{"command": "/gone/contrail inflight hook session-end --harness claude-code"}]}]}}"#;
    sandbox.write("../home/.claude/settings.json", hook);
    sandbox.write("../journal/journal.redb", "not a database");
    let checks = sandbox.run("doctor --json").exits(1).says("/gone/contrail").json();
    let failed = checks.as_array().unwrap().iter().filter(|check| check["status"] == "fail");
    assert_eq!(
        failed.map(|check| check["name"].as_str().unwrap()).collect::<Vec<_>>(),
        ["journal", "default worker", "claude-code hooks"]
    );
}

#[test]
fn the_starter_graph_fits_its_schema_and_flies() {
    let sandbox = Sandbox::new();
    let made = sandbox.run("flight new").ok();
    let dag = json(&sandbox, "dag.json");
    jsonschema::validate(&json(&sandbox, dag["$schema"].as_str().unwrap()), &dag).unwrap();
    assert!(
        !sandbox
            .sh(made.stdout.split_once("next: ").unwrap().1)
            .exits(10)
            .stderr
            .contains("warning")
    );
    sandbox.refuses("flight new", 2).says("left alone");
}

#[test]
fn completions_and_man_pages_reach_the_deepest_commands() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish"] {
        sandbox.run(&format!("completions {shell}")).ok().says("report-card").says("authorized-by");
    }
    sandbox.run("man").ok().says(".TH contrail 1");
    sandbox.run("man --out pages").ok();
    assert!(sandbox.read("pages/contrail-flight-answer.1").contains("predicted"));
}
