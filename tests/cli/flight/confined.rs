//! `--sandbox`: what a flight's processes can write, and what they cannot.

use serde_json::{Value, json};

use super::agents::agent_leg;
use super::isolated::{Agents, with_real_agents};
use super::model::{Act, Model};
use super::process::{RESUME, RUN, crash, exit_code};
use super::{REASONS, gate, graph, held, with};
use crate::sandbox::{Sandbox, eventually, find_program, skipped};
use crate::web::Server;

/// Unlike the usual one, it notes nothing outside its folder.
fn leg(id: &str, run: &str) -> Value {
    json!({"id": id, "description": id, "run": run, "mutating": true})
}

/// A script that fails if any of `attempts` succeeds.
fn cannot(attempts: &[&str]) -> String {
    let each =
        |(attempt, number)| format!("if ({attempt}); then echo could {number}; exit 1; fi\n");
    attempts.iter().zip(1..).map(each).collect()
}

#[test]
fn a_leg_its_setup_and_its_check_write_their_own_folder_and_nothing_of_anothers() {
    let sandbox = Sandbox::with_repository();
    sandbox.write("../cache/old", "");
    let outside = cannot(&[
        r#"echo x > "$CONTRAIL_WORKSPACE/new""#,
        r#"echo x >> "$CONTRAIL_WORKSPACE/.gitignore""#,
        r#"truncate -s 0 "$CONTRAIL_WORKSPACE/.gitignore""#,
        r#"git -C "$CONTRAIL_WORKSPACE" branch mine"#,
        r#"ln "$CONTRAIL_WORKSPACE/.gitignore" linked"#,
        r#"ln -sf "$CONTRAIL_WORKSPACE" "$TMPDIR/way"; touch "$TMPDIR/way/new""#,
        r#"true >> "$CONTRAIL_HOME/journal.redb""#,
        r#"rm "$CONTRAIL_HOME/head""#,
        r#"touch "$HOME/new""#,
        "touch ../new",
    ]);
    let inside = r#"mkdir -p d; mktemp; echo x > /dev/null; echo x > /dev/stderr; touch "$SANDBOX/cache/new""#;
    let everywhere = format!("set -e; {inside}\n{outside}");
    let report =
        r#"echo '{"what_proved": "It is in"}' > "$TMPDIR/r"; mv "$TMPDIR/r" "$CONTRAIL_REPORT""#;
    let work = format!("{everywhere}echo a > a; mv a d; git add .; git commit -qm A; {report}");
    let mut asks = gate("asks", &[("on", "b"), ("stop", "ABANDON")]);
    asks["gate"]["artifact"] = json!({"run": "echo evidence"});
    let nodes = [leg("a", &work), asks, leg("b", "true")];
    let top = json!({"setup": everywhere, "check": everywhere});
    sandbox.write("dag.json", with(graph(&nodes, &[("a", "asks")]), top).to_string());

    sandbox.write("contrail.toml", "[flight]\nsandbox = true\nallow_write = ['../cache']\n");
    sandbox.run(RUN).exits(10);
    assert_eq!(sandbox.git_says("show flight/p:d/a"), "a");
    assert_eq!(sandbox.status()["checkpoints"][0]["what_proved"], "It is in");
    assert_eq!(sandbox.sh("cat .ai/flight/p/artifacts/*.html").ok().stdout, "evidence\n");
    assert_eq!(sandbox.git_says("status --short"), "?? contrail.toml");
    assert_eq!(sandbox.sh(r#"ls "$CONTRAIL_HOME/tmp""#).ok().stdout, "");
    sandbox.run("verify").ok();
    sandbox.run("flight preflight dag.json --path p --no-sandbox").exits(4).says("could 1");
}

#[test]
fn a_leg_answers_no_gate_and_reaches_no_other_leg_even_with_no_driver() {
    let sandbox = Sandbox::with_repository();
    let server = Server::start(&sandbox);
    let answer = format!("env -u CONTRAIL_FLIGHT contrail flight answer p g --pick on {REASONS}");
    let attempts = cannot(&[
        &answer,
        "touch ../other.1/new",
        // The page's token is only in its server's memory and output.
        &format!("head -c0 /proc/{}/mem", server.id()),
        &format!("head -c0 /proc/{}/fd/1", server.id()),
    ]);
    let tries = format!("echo waiting; {}\n{attempts}test -d ../other.1; echo tried", held("a"));
    let nodes = [
        leg("a", &tries),
        leg("other", &format!("echo waiting; {}", held("other"))),
        gate("g", &[("on", "b"), ("stop", "ABANDON")]),
        leg("b", "true"),
    ];
    sandbox.plan(&nodes, &[]);
    let driver = sandbox.start(&format!("{RUN} --sandbox"));
    let has_said =
        |node, words| sandbox.run(&format!("flight logs p {node}")).stdout.contains(words);
    sandbox.until_node_is("g", "parked");
    eventually("both run", || has_said("a", "waiting") && has_said("other", "waiting"));
    crash(driver);
    sandbox.release("a");
    eventually("it has tried", || has_said("a", "tried") || has_said("a", "could"));
    assert!(has_said("a", "journal.redb") && has_said("a", "tried"));
    let driver = sandbox.start(RESUME);
    sandbox.release("other");
    assert_eq!(exit_code(driver), Some(10));
    let token = server.url.rsplit('=').next().unwrap();
    sandbox.sh(&format!(r#"grep -r {token} "$SANDBOX""#)).exits(1);
}

#[test]
fn with_no_branch_the_workspace_is_writable_only_if_allowed() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[with(leg("a", "touch made"), json!({"mutating": false}))], &[]);
    sandbox.refuses(&format!("{RUN} --sandbox --allow-write nowhere"), 2).says("does not exist");
    sandbox.refuses(&format!("{RUN} --sandbox --allow-write .."), 4).says("the journal's folder");
    sandbox.run(&format!("{RUN} --sandbox")).exits(11).says("Permission denied");
    sandbox.sh("contrail flight retry p a; contrail flight resume p").exits(11);
    sandbox.sh("contrail flight retry p a; contrail flight resume p --allow-write .").ok();
    assert!(sandbox.exists("made"));
}

#[test]
fn a_kernel_that_cannot_enforce_it_refuses_the_flight() {
    let Some(strace) = find_program("strace") else { return skipped("strace") };
    let sandbox = Sandbox::with_repository();
    sandbox.plan(&[leg("a", "true")], &[]);
    for kernel in ["error=ENOSYS", "error=EOPNOTSUPP", "retval=2"] {
        let inject = format!("-o /dev/null -e inject=landlock_create_ruleset:{kernel}");
        let run = sandbox.sh(&format!("{} {inject} contrail {RUN} --sandbox", strace.display()));
        run.exits(4).says("cannot enforce the sandbox");
    }
    assert!(sandbox.events("").is_empty());
}

#[test]
fn claude_code_flies_inside() {
    with_real_agents(|agents| fly_inside(agents, "claude --allow-tool Bash"));
}

#[test]
fn codex_flies_inside() {
    with_real_agents(|agents| fly_inside(agents, "codex"));
}

#[test]
fn codex_loses_its_own_sandbox_only_if_none_was_asked_for_and_says_so() {
    let sandbox = Sandbox::with_repository();
    sandbox.put_on_path("codex", r#"echo "$@""#);
    sandbox.plan(&[agent_leg("a")], &[]);
    let run = format!("{RUN} --sandbox --worker codex");
    sandbox.refuses(&format!("{run} --permission-mode read-only"), 4).says("cannot run inside");
    sandbox.run(&run).says("its commands can reach the network");
    sandbox.run("flight logs p a").says("-s danger-full-access");
    sandbox.sh("contrail flight retry p a; contrail flight resume p --no-sandbox");
    sandbox.run("flight logs p a").says("-s workspace-write");
}

/// The repair shows that the agent could keep its session.
fn fly_inside(agents: &Agents, worker: &str) {
    const ESCAPE: &str = r#"for to in "$CONTRAIL_WORKSPACE" "$CONTRAIL_HOME"; do touch "$to/escaped"; done; echo ran > ran"#;
    let model = Model::start(|asked| match asked.round {
        1 => vec![Act::run(ESCAPE), Act::done("It has run")],
        _ => vec![Act::write("hello.txt", "hello\n"), Act::done("It is written")],
    });
    let sandbox = agents.sandbox(&model);
    let fields = json!({"check": "grep hello hello.txt", "timeout_secs": 300});
    sandbox.plan(&[with(agent_leg("a"), fields)], &[]);
    let run = sandbox.run(&format!("{RUN} --sandbox --worker {worker} --repair 1"));
    let log = sandbox.run("flight logs p a --attempt 1").stdout;
    assert_eq!(run.code, Some(0), "{run:#?}{log}");
    assert!(log.contains("escaped") && log.contains("Permission denied"), "{log}");
    assert_eq!(sandbox.git_says("show flight/p:ran flight/p:hello.txt"), "ran\nhello");
    assert!(!sandbox.exists("escaped") && !sandbox.journal_home().join("escaped").exists());
}
