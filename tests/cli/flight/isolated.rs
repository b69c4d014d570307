//! The makers' own programs, with a dummy key and an empty home, where there is only loopback.
//!
//! `CONTRAIL_TEST_AGENTS` names the folder in which npm installed them, and pip Hermes, under `hermes`.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use super::model::Model;
use crate::sandbox::{Sandbox, find_program, skipped};

/// The agents' folder. Only a test that is inside the namespace can have it.
pub struct Agents(PathBuf);

/// Runs the calling test again in a network namespace of its own, and there calls `test`.
pub fn with_real_agents(test: impl FnOnce(&Agents)) {
    const INSIDE: &str = "CONTRAIL_TEST_ISOLATED";
    let Some(folder) = std::env::var_os("CONTRAIL_TEST_AGENTS") else {
        return skipped("CONTRAIL_TEST_AGENTS");
    };
    if std::env::var_os(INSIDE).is_some() {
        let links = Command::new("ip").args(["-o", "link", "show", "up"]).output().unwrap().stdout;
        let links = String::from_utf8(links).unwrap();
        assert!(links.starts_with("1: lo:") && links.lines().count() == 1, "{links}");
        let programs = PathBuf::from(folder).join("node_modules/.bin");
        return test(&Agents(programs.canonicalize().unwrap()));
    }
    let inner = Command::new("unshare")
        .args(["-rn", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(INSIDE, "1")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[inner.stdout, inner.stderr].concat()).into_owned();
    assert!(inner.status.success() && said.contains("1 passed"), "{said}");
}

impl Agents {
    /// The programs of the Python environment that Hermes is installed in.
    pub fn hermes(&self) -> PathBuf {
        self.0.join("../../hermes/bin")
    }

    /// A repository whose commands find every agent, and whose agents talk to `model`.
    pub fn sandbox(&self, model: &Model) -> Sandbox {
        let (mut sandbox, url) = (Sandbox::with_repository(), model.url());
        for name in ["claude", "codex", "gemini"] {
            let program = self.0.join(name).canonicalize().unwrap();
            symlink(program, sandbox.root.join("bin").join(name)).unwrap();
        }
        symlink(find_program("node").unwrap(), sandbox.root.join("bin/node")).unwrap();
        let provider = format!(
            "model_provider = 'mock'
            features.plugins = false
            [model_providers.mock]
            name = 'mock'
            base_url = '{url}/v1'
            env_key = 'MOCK_KEY'
            wire_api = 'responses'
            supports_websockets = false
            request_max_retries = 0
            stream_max_retries = 0\n"
        );
        sandbox.write("../home/.codex/config.toml", provider);
        let variables = [
            ("MOCK_KEY", "dummy"),
            ("GEMINI_API_KEY", "dummy"),
            ("GOOGLE_GEMINI_BASE_URL", url),
            ("ANTHROPIC_API_KEY", "dummy"),
            ("ANTHROPIC_BASE_URL", url),
            ("CLAUDE_CODE_MAX_RETRIES", "0"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ];
        sandbox.variables.extend(variables.map(|(name, value)| (name, value.to_owned())));
        sandbox
    }
}
