//! `inflight adapter`, on Claude Code's settings in a throwaway home.

use serde_json::{Value, json};

use crate::sandbox::{CONTRAIL, Run, Sandbox};

const SETTINGS: &str = "../home/.claude/settings.json";
const OWN: &str = r#"{
  "zebra": 1.50,
  "hooks": {
    "Stop": [],
    "PreToolUse": [
      {
        "matcher": "Bash",
        "hooks": [
          {
            "type": "command",
            "command": "lint caf\u00e9 é"
          }
        ]
      }
    ]
  },
  "apple": {}
}
"#;

impl Sandbox {
    /// The managed settings are the workspace's, and never the machine's.
    fn adapter(&self, arguments: &str) -> Run {
        self.inflight_with(&[("CONTRAIL_CLAUDE_MANAGED_DIR", ".")], &format!("adapter {arguments}"))
    }

    fn claude_settings(&self) -> Value {
        serde_json::from_str(&self.read(SETTINGS)).unwrap()
    }
}

#[test]
fn install_shows_a_diff_and_then_wires_five_hooks() {
    let sandbox = Sandbox::new();
    sandbox.adapter("status claude-code").ok().says("0 of 5");
    sandbox.adapter("install claude-code").ok().says("+    \"SessionStart\": [").says("(dry run");
    sandbox.adapter("install claude-code --apply --dry-run").ok();
    assert!(!sandbox.exists(SETTINGS));

    sandbox.adapter("install claude-code --apply").ok().says("wrote ");
    let status = sandbox.adapter("status claude-code --json").ok().json();
    assert_eq!(status["installed"], true);
    let program = status["hooks"][0]["command"].as_str().unwrap().split(" hook ").next().unwrap();
    let run = |event| format!("{program} hook {event} --harness claude-code");
    let tools = "^(Edit|Write|NotebookEdit|Bash)$";
    let expected = json!({"hooks": {
        "SessionStart": [{"matcher": "startup|resume|clear|compact|fork",
            "hooks": [{"type": "command", "command": run("session-start"), "timeout": 10}]}],
        "PreToolUse": [{"matcher": tools,
            "hooks": [{"type": "command", "command": run("pre-tool"), "timeout": 5}]}],
        "PostToolUse": [{"matcher": tools,
            "hooks": [{"type": "command", "command": run("post-tool"), "async": true}]}],
        "CwdChanged": [{"hooks": [{"type": "command", "command": run("cwd-changed"), "async": true}]}],
        "SessionEnd": [{"hooks": [{"type": "command", "command": run("session-end")}]}],
    }});
    assert_eq!(sandbox.claude_settings(), expected);
    assert_eq!(sandbox.mode(SETTINGS), 0o600);
    sandbox.adapter("install claude-code --apply").ok().says("no change");
    sandbox.adapter("uninstall claude-code --apply").ok();
    assert_eq!(sandbox.read(SETTINGS), "{}\n");
}

#[test]
fn uninstall_gives_back_the_same_bytes_however_the_file_was_saved() {
    for own in [OWN.into(), OWN.trim_end().into(), format!("\u{feff}{}", OWN.replace('\n', "\r\n"))]
    {
        let sandbox = Sandbox::new();
        sandbox.write("dotfile.json", &own);
        sandbox.chmod("dotfile.json", 0o640);
        sandbox.sh("mkdir ~/.claude; ln -s \"$PWD/dotfile.json\" ~/.claude/settings.json").ok();
        let installed = sandbox.adapter("install claude-code --apply --json").ok().json();
        let backup = installed["backup"].as_str().unwrap();
        assert!(backup.contains("settings.json.inflight-bak-"));
        assert_eq!(sandbox.read(backup), own);
        assert!(sandbox.read("dotfile.json").contains("hook pre-tool"));
        sandbox.adapter("uninstall claude-code --apply").ok();
        assert_eq!((sandbox.read("dotfile.json"), sandbox.mode(SETTINGS)), (own, 0o640));
    }
}

#[test]
fn the_originals_hooks_are_taken_over_in_place_and_removed_alone() {
    let sandbox = Sandbox::new();
    let original = "/opt/bin/inflight hook pre-tool --harness claude-code";
    let own = json!({"command": format!("{original} | tee log")});
    let settings =
        json!({"hooks": {"PreToolUse": [{"hooks": [{"command": original, "timeout": 9}, own]}]}});
    sandbox.write(SETTINGS, format!("{settings:#}"));
    sandbox.adapter("status claude-code").ok().says("1 of 5").says(original);

    sandbox.adapter("install claude-code --apply").ok();
    let groups = &sandbox.claude_settings()["hooks"]["PreToolUse"];
    let taken = &groups[0]["hooks"][0];
    assert!(
        groups[1].is_null() && taken["timeout"] == 9 && taken["command"] != original,
        "{groups}"
    );
    sandbox.adapter("uninstall claude-code --apply").ok();
    assert_eq!(sandbox.claude_settings(), json!({"hooks": {"PreToolUse": [{"hooks": [own]}]}}));
}

#[test]
fn the_installed_command_runs_from_any_path() {
    for (name, verb) in [("contrail", "inflight"), ("inflight", "")] {
        let sandbox = Sandbox::new();
        let script = format!(
            r#"folder="it's \$odd"; mkdir "$folder"; ln "$0" "$folder/{name}" || cp "$0" "$folder/{name}"
            CONTRAIL_CLAUDE_MANAGED_DIR=. "$folder/{name}" {verb} adapter install claude-code --apply"#
        );
        sandbox.finish(sandbox.program("sh").args(["-ec", &script, CONTRAIL])).ok();
        let command = &sandbox.claude_settings()["hooks"]["SessionEnd"][0]["hooks"][0]["command"];
        sandbox.sh(&format!("INFLIGHT_SESSION_ID=w1 {}", command.as_str().unwrap())).ok();
        assert!(sandbox.exists(format!("{}/sessions/w1.json", super::STATE)));
    }
}

#[test]
fn a_file_that_would_be_harmed_is_left_alone() {
    let sandbox = Sandbox::new();
    let token = concat!("ghp_", "abcdefghij0123456789");
    let compact = format!(r#"{{"z": "{token}", "a": 2}}"#);
    for own in ["{,}", "[]", r#"{"hooks": []}"#, r#"{"hooks": {"SessionEnd": 1}}"#, &compact] {
        sandbox.write("own.json", own);
        sandbox
            .adapter("install claude-code --apply --settings own.json")
            .exits(2)
            .says("own.json")
            .says("hint: ");
        assert_eq!(sandbox.read("own.json"), own);
    }
    let install = "install claude-code --settings own.json --allow-reformat";
    assert!(!sandbox.adapter(install).ok().says("[redacted: ").stdout.contains(token));
    sandbox.adapter(&format!("{install} --apply")).ok();
    assert!(
        sandbox.read("own.json").starts_with(&format!("{{\n  \"z\": \"{token}\",\n  \"a\": 2,"))
    );
    sandbox.adapter("install claude-code --settings .").exits(2);
    sandbox.adapter("install other").exits(2);
}

#[test]
fn managed_settings_can_forbid_it() {
    let sandbox = Sandbox::new();
    let variables = [("CONTRAIL_CLAUDE_MANAGED_DIR", "."), ("CLAUDE_CONFIG_DIR", "moved")];
    let install = || sandbox.inflight_with(&variables, "adapter install claude-code --apply");
    for (key, value) in [
        ("allowManagedHooksOnly", json!(true)),
        ("disableAllHooks", json!(true)),
        ("strictPluginOnlyCustomization", json!(true)),
        ("strictPluginOnlyCustomization", json!(["hooks"])),
    ] {
        sandbox.write("managed-settings.json", json!({ key: value }).to_string());
        install().exits(3).says("REFUSED: ").says(key);
        sandbox.adapter("status claude-code").ok().says(key);
    }
    let harmless = json!({"disableAllHooks": false, "strictPluginOnlyCustomization": ["skills"]});
    sandbox.write("managed-settings.json", harmless.to_string());
    assert!(!sandbox.exists("moved"));
    install().ok();
    assert!(sandbox.exists("moved/settings.json"));
}
