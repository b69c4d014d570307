//! The makers' own programs in the sandbox, against the stand-in model.

use serde_json::json;

use super::{Backend, under_each};
use crate::flight::agents::agent_leg;
use crate::flight::isolated::{Agents, with_real_agents};
use crate::flight::loopback::{Server, response};
use crate::flight::model::{Act, Model, TOKENS_AN_ANSWER};
use crate::flight::process::RUN;
use crate::flight::with;
use crate::sandbox::Sandbox;

#[test]
fn claude_code_flies_inside() {
    with_real_agents(|agents| under_each(|backend| fly_inside(agents, "claude", backend)));
}

#[test]
fn codex_flies_inside() {
    with_real_agents(|agents| under_each(|backend| fly_inside(agents, "codex", backend)));
}

#[test]
fn gemini_cli_flies_inside() {
    with_real_agents(|agents| under_each(|backend| fly_inside(agents, "acp:gemini", backend)));
}

/// The agent may run the check's program with no flag, and the repair shows that it has kept its session.
fn fly_inside(agents: &Agents, worker: &str, backend: Backend) {
    let model = Model::start(|asked| match asked.round {
        1 => vec![Act::run("try stray"), Act::done("It has run")],
        _ => vec![Act::write("hello.txt", "hello\n"), Act::done("It is written")],
    });
    let mut sandbox = agents.sandbox(&model).under(backend);
    // Alone, Codex lets its commands write in /tmp, and this home is there.
    sandbox.write(
        "../home/.codex/config.toml",
        sandbox.read("../home/.codex/config.toml")
            + "[sandbox_workspace_write]\nexclude_slash_tmp = true\n",
    );
    sandbox.variables.push(("MODEL", model.url().into()));
    sandbox.write("../home/.profile", "PATH=$SANDBOX/bin:$PATH");
    sandbox.put_program(
        "try",
        r#"[ "$1" = stray ] || exec grep hello hello.txt
        for to in "$CONTRAIL_WORKSPACE" "$CONTRAIL_HOME" ~ ~/.claude ~/.codex ~/.gemini; do touch "$to/escaped"; done
        git ls-remote $MODEL/network; echo ran > ran"#,
    );
    sandbox.plan(&[with(agent_leg("a"), json!({"check": "try it", "timeout_secs": 300}))], &[]);
    let run = sandbox.run(&format!("{RUN} --worker {worker} --model some-model --repair 1"));
    let log = sandbox.run("flight logs p a --attempt 1").stdout;
    assert_eq!(run.code, Some(0), "{run:#?}{log}");
    assert_eq!(
        sandbox.sh("git show flight/p:ran flight/p:hello.txt").stdout,
        "ran\nhello\n",
        "{log}"
    );
    assert_eq!(sandbox.sh("find ../.. -name escaped").ok().stdout, "");
    assert_eq!(model.has_had("/network"), worker != "codex", "Codex keeps its own sandbox");
}

/// A refresh token serves once, so a renewed login that was lost would log the person out.
#[test]
fn a_login_that_claude_code_renews_reaches_the_persons_own_file() {
    with_real_agents(|agents| {
        under_each(|backend| {
            let model = Model::start(|_| vec![Act::write("a", "a\n"), Act::done("It is written")]);
            let mut sandbox = agents.sandbox(&model).under(backend);
            let renewed = json!({"access_token": "renewed", "refresh_token": "second", "expires_in": 28_800, "scope": "user:inference"});
            let proxy = sandbox.proxy_for("platform.claude.com", move |_| {
                response(200, "content-type: application/json", &renewed.to_string())
            });
            sandbox.variables.retain(|(name, _)| *name != "ANTHROPIC_API_KEY");
            let login = json!({"accessToken": "expired", "refreshToken": "first", "expiresAt": 1000, "scopes": ["user:inference"]});
            sandbox.write(
                "../home/.claude/.credentials.json",
                json!({"claudeAiOauth": login}).to_string(),
            );
            sandbox.plan(&[agent_leg("a")], &[]);
            sandbox.run(&format!("{RUN} --worker claude")).ok();
            assert!(proxy.requests().iter().any(|it| it.body.contains("first")));
            assert!(model.asked()[0].1.head.contains("bearer renewed"));
            assert!(sandbox.read("../home/.claude/.credentials.json").contains("second"));
        });
    });
}

#[test]
fn a_login_that_codex_renews_reaches_the_persons_own_file() {
    with_real_agents(|agents| {
        let model = Model::start(|_| vec![Act::write("a", "a\n"), Act::done("It is written")]);
        let mut sandbox = agents.sandbox(&model);
        // Three parts in base64, of which the second is `{"exp":1}`.
        const EXPIRED: &str = "e30.eyJleHAiOjF9.c2ln";
        let issuer = Server::start(|_| {
            response(
                200,
                "content-type: application/json",
                r#"{"access_token": "renewed", "refresh_token": "second"}"#,
            )
        });
        sandbox.variables.push(("CODEX_REFRESH_TOKEN_URL_OVERRIDE", issuer.url.clone()));
        let settings = sandbox
            .read("../home/.codex/config.toml")
            .replace("env_key = 'MOCK_KEY'", "requires_openai_auth = true");
        sandbox.write(
            "../home/.codex/config.toml",
            format!("chatgpt_base_url = '{}'\n{settings}", model.url()),
        );
        let tokens = json!({"id_token": EXPIRED, "access_token": EXPIRED, "refresh_token": "first", "account_id": "a"});
        sandbox.write(
            "../home/.codex/auth.json",
            json!({"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}).to_string(),
        );
        sandbox.plan(&[agent_leg("a")], &[]);
        sandbox.run(&format!("{RUN} --worker codex")).ok();
        assert!(sandbox.read("../home/.codex/auth.json").contains("second"));
        assert_eq!(sandbox.sh(r#"find "$CONTRAIL_HOME" -name auth.json"#).ok().stdout, "");
    });
}

#[test]
fn a_leg_has_the_trust_that_the_checkout_has_and_the_persons_deny_rules_hold() {
    with_real_agents(|agents| {
        for is_trusted in [true, false] {
            let model = Model::start(|asked| match asked.agent {
                "claude" => {
                    vec![Act::run("by-project"), Act::run("denied"), Act::done("It has run")]
                }
                _ => vec![Act::done("It has looked")],
            });
            let sandbox = agents.sandbox(&model);
            ["by-project", "denied"]
                .iter()
                .for_each(|it| sandbox.put_program(it, &format!("[ -n \"$1\" ] || touch {it}")));
            sandbox.write(
                ".claude/settings.json",
                json!({"permissions": {"allow": ["Bash(by-project)"]}}).to_string(),
            );
            sandbox.write(".codex/config.toml", "developer_instructions = 'Project words'");
            sandbox.write("GEMINI.md", "Project words");
            sandbox.sh("git add .; git commit -qm Settings").ok();
            sandbox.write(
                "../home/.claude/settings.json",
                json!({"permissions": {"deny": ["Bash(denied *)"]}}).to_string(),
            );
            if is_trusted {
                trust_checkout(&sandbox);
            }
            let leg = |worker: &str| {
                with(
                    agent_leg(worker.trim_start_matches("acp:")),
                    json!({"worker": worker, "check": "denied not", "mutating": worker == "claude"}),
                )
            };
            sandbox.write(
                "contrail.toml",
                "[workers.gemini]\nname = 'acp:gemini'\nmodel = 'some-model'\n",
            );
            sandbox.plan(&["claude", "codex", "gemini"].map(leg), &[]);
            sandbox.run(RUN);
            assert_eq!(
                sandbox.git_says("diff --name-only main flight/p"),
                if is_trusted { "by-project" } else { "" }
            );
            for agent in ["codex", "gemini"] {
                let (_, request) =
                    model.asked().into_iter().find(|(it, _)| it.agent == agent).expect(agent);
                assert_eq!(request.body.contains("Project words"), is_trusted, "{agent}");
            }
        }
    });
}

fn trust_checkout(sandbox: &Sandbox) {
    let checkout = sandbox.workspace.to_str().unwrap();
    sandbox.write(
        "../home/.claude.json",
        json!({"projects": {checkout: {"hasTrustDialogAccepted": true}}}).to_string(),
    );
    sandbox.write(
        "../home/.gemini/trustedFolders.json",
        json!({checkout: "TRUST_FOLDER"}).to_string(),
    );
    let settings = sandbox.read("../home/.codex/config.toml");
    sandbox.write(
        "../home/.codex/config.toml",
        format!("{settings}[projects.{checkout:?}]\ntrust_level = 'trusted'\n"),
    );
}

#[test]
fn the_tokens_of_codexs_subagents_are_counted() {
    with_real_agents(|agents| {
        let model = Model::start(|asked| match asked.node.as_str() {
            "a" => vec![
                Act::Delegate("You are helping on child, one milestone of a longer build"),
                Act::Await,
                Act::done("It has asked"),
            ],
            _ => vec![Act::done("It has helped")],
        });
        let sandbox = agents.sandbox(&model);
        sandbox.plan(&[with(agent_leg("a"), json!({"mutating": false}))], &[]);
        sandbox.run(&format!("{RUN} --worker codex")).ok();
        assert!(model.asked().iter().any(|(asked, _)| asked.node == "child"));
        assert_eq!(sandbox.status()["tokens"], model.asked().len() * TOKENS_AN_ANSWER);
    });
}
