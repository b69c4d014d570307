//! What is tried before a flight, and what its folders and commands are given.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::process::{RESUME, RUN, crash, exit_code};
use super::{graph, held, leg, mutating, with};
use crate::sandbox::Sandbox;

const PREFLIGHT: &str = "flight preflight dag.json --path p";

fn plan(sandbox: &Sandbox, nodes: &[Value], top: Value) {
    sandbox.write("dag.json", with(graph(nodes, &[]), top).to_string());
}

#[test]
fn a_typo_in_setup_is_found_before_anything_is_armed() {
    let sandbox = Sandbox::with_repository();
    let nodes = [mutating("a", "echo a > a")];
    plan(&sandbox, &nodes, json!({"setup": "nmp ci", "check": "true"}));
    sandbox
        .run("flight rehearse dag.json --path p")
        .ok()
        .says("contrail flight preflight dag.json");
    for command in [PREFLIGHT, RUN, &format!("{RUN} --detach")] {
        sandbox.run(command).exits(4).says("the graph's setup exited 127").says("nmp");
    }
    assert!(sandbox.events("").is_empty() && sandbox.launches().is_empty());
    assert_eq!(sandbox.git_says("branch --list 'flight/*'"), "");
    sandbox.assert_no_worktree_is_left();

    let check = r#"test -f made && echo >> "$SANDBOX/checks""#;
    plan(&sandbox, &nodes, json!({"setup": "touch made", "check": check}));
    let found = sandbox.run(&format!("{PREFLIGHT} --json")).ok().json();
    assert_eq!(found["commit"], sandbox.git_says("rev-parse HEAD"));
    assert_eq!([&found["commands"][0]["name"], &found["commands"][1]["name"]], ["setup", "check"]);
    assert!(!sandbox.exists("made"));
    sandbox.run(RUN).ok().says("preflight: running the graph's check");
    sandbox.run(RUN).ok();
    assert_eq!(sandbox.until_written("checks").len(), 3, "two preflights and one landing");
}

#[test]
fn a_check_that_a_leg_is_to_mend_needs_no_preflight() {
    let sandbox = Sandbox::with_repository();
    plan(&sandbox, &[mutating("a", "echo a > a")], json!({"check": "test -f a"}));
    // The checkout has the file, and a leg's folder would not.
    sandbox.write("a", "");
    sandbox.run(RUN).exits(4).says("the graph's check exited 1").says("--no-preflight");
    sandbox.run(&format!("{RUN} --no-preflight")).ok();
    sandbox.write("contrail.toml", "[flight]\nno_preflight = true\n");
    sandbox.run(&format!("{RUN} --new")).ok();
    sandbox.run(PREFLIGHT).exits(4);
}

#[test]
fn a_worker_that_is_missing_old_or_logged_out_is_named() {
    let sandbox = Sandbox::with_repository();
    sandbox.plan(&[json!({"id": "a", "description": "A"})], &[]);
    let with_claude = format!("{PREFLIGHT} --worker claude");
    sandbox.run(&with_claude).exits(4).says("not installed");
    let claude = |version: &str, status: u8| {
        let script = format!(
            "case $1 in --version) echo {version};; auth) exit {status};; *) exit 9;; esac"
        );
        sandbox.put_on_path("claude", &script);
    };
    claude("1.0.3", 0);
    sandbox.run(&with_claude).exits(4).says("too old");
    claude("2.1.358", 1);
    sandbox.run(&with_claude).exits(4).says("not logged in");
    sandbox
        .run(&format!("{PREFLIGHT} --worker true --reviewer claude"))
        .exits(4)
        .says("not logged in");
    claude("2.1.358", 0);
    sandbox.run(&with_claude).ok().says("READY").says("claude");
}

#[test]
fn listed_ignored_files_reach_every_folder_and_never_land() {
    let sandbox = Sandbox::with_repository();
    let ignored = r".env\n*.local.md\ncerts/\nnode_modules/\nvendor/\n";
    sandbox.sh(&format!("printf '{ignored}' >> .gitignore; git commit -qam Ignore")).ok();
    for file in [
        "certs/dev.pem",
        "certs/prod.pem",
        "node_modules/x/.env",
        "vendor/x/keep",
        "vendor/x/other",
        "CLAUDE.local.md",
        "untracked",
    ] {
        sandbox.write(file, "x");
    }
    sandbox.write("api/.env", "DB_PASS=plum-orchard-71\n");
    let check = "test -f api/.env -a -f certs/dev.pem -a -f vendor/x/keep || { cat \"$CONTRAIL_WORKSPACE/api/.env\" | cut -d= -f2; false; }";
    let forces =
        "cat api/.env; echo more >> api/.env; git add -f api certs; echo a > a; rm .gitignore";
    let red =
        with(mutating("red", "echo b > b"), json!({"check": r#"echo >> "$SANDBOX/tries"; false"#}));
    plan(&sandbox, &[mutating("a", forces), red], json!({"check": check}));
    let refused =
        sandbox.run(RUN).exits(4).says("no leg will get CLAUDE.local.md, api/.env;").says("*****");
    assert!(!refused.stderr.contains("plum"), "{refused:?}");

    let list =
        "\u{feff}# Why\r\n.env\r\n\r\ncerts/\r\n!prod.pem\r\nvendor/**/keep\r\nuntracked\r\n";
    sandbox.write(".worktreeinclude", list);
    let found = sandbox.run(&format!("{PREFLIGHT} --json")).ok().json();
    assert_eq!(found["included"], json!(["api/.env", "certs/dev.pem", "vendor/x/keep"]));
    assert_eq!(found["unlisted"], json!(["CLAUDE.local.md"]));
    sandbox.run(&format!("{RUN} -j1")).exits(11);
    assert_eq!(sandbox.git_says("ls-tree -r --name-only flight/p"), "a");
    assert_eq!(sandbox.read("api/.env"), "DB_PASS=plum-orchard-71\n");
    sandbox.run("flight logs p a").says("DB_PASS=***************");
    assert_eq!(sandbox.until_written("tries").len(), 2, "a red check runs once more");

    sandbox.write(".worktreeinclude", "ok\n{a\n");
    sandbox.run(PREFLIGHT).exits(4).says(".worktreeinclude: line 2");
}

#[test]
fn commands_that_run_at_once_have_ports_of_their_own() {
    let sandbox = Sandbox::new();
    let notes =
        |id: &str| leg(id, &format!(r#"echo $CONTRAIL_PORT > "$SANDBOX/{id}"; {}"#, held("all")));
    let port = |id: &str| sandbox.until_written(id).trim().parse::<u16>().unwrap();
    // If this fails, something else is in the first block, which serves as well.
    let _server = TcpListener::bind("127.0.0.1:20003");
    sandbox.plan(&[notes("a"), notes("b"), notes("c")], &[]);
    let driver = sandbox.start(&format!("{RUN} -j2"));
    let mut ports = vec![20_000, port("a"), port("b")];
    crash(driver);
    let driver = sandbox.start(&format!("{RESUME} -j3"));
    ports.push(port("c"));
    ports.sort();
    assert!(ports.windows(2).all(|pair| pair[1] - pair[0] >= 10), "{ports:?}");
    sandbox.release("all");
    assert_eq!(exit_code(driver), Some(0));
}

#[test]
fn defaults_are_for_the_nodes_that_say_nothing() {
    let sandbox = Sandbox::with_repository();
    let mends = with(
        mutating("mends", "echo $CONTRAIL_ATTEMPT > n"),
        json!({"check": "grep 2 n", "timeout_secs": 90}),
    );
    let nodes = [
        with(leg("slow", "sleep 600"), json!({"repair": 0})),
        with(mutating("long", "seq 3 > long"), json!({"timeout_secs": 90})),
        with(
            mutating("allowed", "seq 3 > allowed"),
            json!({"timeout_secs": 90, "max_changed_lines": 5}),
        ),
        mends,
    ];
    plan(
        &sandbox,
        &nodes,
        json!({"defaults": {"timeout_secs": 1, "max_changed_lines": 2, "repair": 1}}),
    );
    sandbox.run(RUN).exits(11).says("timed out after 1.0s").says("1 overrun: long went");
    assert_eq!(sandbox.launches(), ["allowed", "long", "mends", "mends", "slow"]);

    plan(&sandbox, &nodes, json!({"defaults": {"timeout_secs": 0, "repair": 99}}));
    sandbox
        .run("flight validate dag.json")
        .exits(2)
        .says("defaults.timeout_secs")
        .says("defaults.repair");
}
