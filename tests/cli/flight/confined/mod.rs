//! The sandbox, with default settings. Unlike in other tests, nothing here may leave notes in `$SANDBOX`.

mod agents;
mod bounds;
mod careless;
mod toolchains;

use std::path::PathBuf;

use serde_json::{Value, json};

use super::agents::agent_leg;
use super::loopback::{Server, response};
use super::process::{RESUME, RUN, crash, exit_code};
use super::scripted::one_leg;
use super::{REASONS, gate, graph, held, with};
use crate::sandbox::{Run, Sandbox, eventually, find_program, skipped};

const DONE: &str =
    r#"echo '{"done_condition_met": true, "what_proved": "It works"}' > "$CONTRAIL_REPORT""#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    Bubblewrap,
    Landlock,
}

/// Runs `test` under each back end. Landlock is what is left when bubblewrap may make no namespace.
pub fn under_each(test: impl Fn(Backend) + Sync) {
    match find_program("bwrap") {
        Some(_) => test(Backend::Bubblewrap),
        None => skipped("bubblewrap"),
    }
    test(Backend::Landlock);
}

impl Sandbox {
    pub fn under(self, backend: Backend) -> Self {
        if backend == Backend::Landlock {
            self.put_program(
                "bwrap",
                "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1",
            );
        }
        self
    }

    /// Flies `dag` with a worker that runs `script` and then reports success.
    fn fly_worker(&self, dag: &Value, script: &str, flags: &str) -> Run {
        self.write("dag.json", dag.to_string());
        self.put_program("worker", &format!("{script}\n{DONE}"));
        self.run(&format!("{RUN} --worker worker {flags}"))
    }

    fn home(&self) -> PathBuf {
        self.root.join("home")
    }
}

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
fn a_worker_its_setup_and_its_check_write_their_own_folder_and_nothing_of_anothers() {
    under_each(|backend| {
        let sandbox = Sandbox::with_repository().under(backend);
        sandbox.write("../cache/old", "");
        let outside = cannot(&[
            r#"echo x > "$CONTRAIL_WORKSPACE/new""#,
            r#"truncate -s 0 "$CONTRAIL_WORKSPACE/.gitignore""#,
            r#"git -C "$CONTRAIL_WORKSPACE" branch mine"#,
            r#"ln "$CONTRAIL_WORKSPACE/.gitignore" linked"#,
            r#"ln -sf "$CONTRAIL_WORKSPACE" "$TMPDIR/way"; touch "$TMPDIR/way/new""#,
            r#"true >> "$CONTRAIL_HOME/journal.redb""#,
            r#"touch "$HOME/new""#,
            "touch ../new",
            "echo 0 >&7",
        ]);
        let inside = r#"mkdir -p d; mktemp; echo x > /dev/null; echo x > /dev/stderr; touch "$SANDBOX/cache/new""#;
        let everywhere = format!("set -e; {inside}\n{outside}");
        let mut asks = gate("asks", &[("on", "b"), ("stop", "ABANDON")]);
        asks["gate"]["artifact"] = json!({"run": "echo evidence"});
        let nodes = [agent_leg("a"), asks, leg("b", "true")];
        let dag = with(
            graph(&nodes, &[("a", "asks")]),
            json!({"setup": everywhere, "check": everywhere}),
        );
        sandbox.write("contrail.toml", "[flight]\nallow_write = ['../cache']\n");

        let work = format!("{everywhere}echo a > a; mv a d; git add .; git commit -qm A");
        sandbox
            .fly_worker(&dag, &work, "")
            .exits(10)
            .says("confined: commands write only their own folder");
        assert_eq!(sandbox.git_says("show flight/p:d/a"), "a");
        assert_eq!(sandbox.sh("cat .ai/flight/p/artifacts/*.html").ok().stdout, "evidence\n");
        assert_eq!(sandbox.git_says("status --short"), "?? contrail.toml");
        assert_eq!(sandbox.sh(r#"ls "$CONTRAIL_HOME/tmp""#).ok().stdout, "");
        sandbox.run("verify").ok();
        sandbox.run("doctor").says(if backend == Backend::Landlock {
            "Landlock; it cannot hide sockets"
        } else {
            "bubblewrap"
        });
        sandbox
            .run("flight preflight dag.json --path p --worker worker --no-sandbox")
            .exits(4)
            .says("could 1");
    });
}

#[test]
fn a_leg_answers_no_gate_and_reaches_no_other_leg_even_with_no_driver() {
    under_each(|backend| {
        let sandbox = Sandbox::with_repository().under(backend);
        let server = crate::web::Server::start(&sandbox);
        let answer =
            format!("env -u CONTRAIL_FLIGHT contrail flight answer p g --pick on {REASONS}");
        // The page's token is only in its server's memory and output.
        let [memory, output] =
            ["mem", "fd/1"].map(|it| format!("head -c0 /proc/{}/{it}", server.id()));
        let attempts = cannot(&[
            &answer,
            "for other in ../work-*; do touch $other/new || exit; done",
            &memory,
            &output,
        ]);
        let nodes = [
            leg("a", &format!("echo waiting; {}\n{attempts}echo tried", held("a"))),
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
    });
}

#[test]
fn why_explains_each_denial_with_the_flag_that_allows_it() {
    under_each(|backend| {
        let mut sandbox = Sandbox::with_repository().under(backend);
        sandbox.write("../home/.aws/config", "region\n");
        sandbox.write("../home/.cache/tool/old", "");
        sandbox.variables.push(("DB_PASS", "plum-orchard-71".into()));
        let needs = r#"n=0; cat ~/.aws/config || n=1; touch ~/.cache/tool/new || n=1; (: "${DB_PASS?}") || n=1; [ $n = 0 ] || exit 1; touch a"#;
        let home = sandbox.home().display().to_string();
        let flags = [
            format!("--allow-read {home}/.aws"),
            format!("--allow-write {home}/.cache/tool"),
            "--pass-env DB_PASS".into(),
        ];
        sandbox.fly_worker(&one_leg(json!({})), needs, "").exits(11);
        let why = flags.iter().fold(sandbox.run("flight why p"), |why, flag| why.says(flag));
        assert_eq!(why.stdout.matches("allows it").count(), 3, "{why:?}");
        sandbox.offer_as_golden("confined");
        sandbox
            .sh(&format!("contrail flight retry p a; contrail {RESUME} {}", flags.join(" ")))
            .ok();
    });
}

#[test]
fn each_command_gets_only_the_variables_that_it_needs() {
    let mut sandbox = Sandbox::with_repository();
    sandbox.write("../venv/bin/activate", "");
    sandbox.write("../home/.npmrc", "fund=false\n//registry.test/:_authToken=npm-file-token\n");
    let (venv, path) = (
        sandbox.root.join("venv").display().to_string(),
        sandbox.root.join("bin").display().to_string(),
    );
    let secrets = ["ANTHROPIC_API_KEY", "NPM_TOKEN", "GH_TOKEN"]
        .map(|name| (name, format!("value-of-{name}")));
    sandbox.variables.extend(secrets);
    sandbox
        .variables
        .extend([("PATH", format!("{venv}/bin:{path}:/usr/bin:/bin")), ("VIRTUAL_ENV", venv)]);
    let has = |expected: &str| {
        let seen = r#"${ANTHROPIC_API_KEY+model} ${NPM_TOKEN+registry} ${GH_TOKEN+github} ${CI+ci} ${VIRTUAL_ENV+venv} \
            $(echo $PATH | grep -o venv) $(cat ~/.npmrc "$NPM_CONFIG_USERCONFIG" 2>/dev/null | grep -o -e file-token -e fund)"#;
        format!(r#"set -- {seen}; echo "has: $*"; [ "$*" = '{expected}' ] || exit 1"#)
    };
    let dag = with(
        one_leg(json!({})),
        json!({"setup": has("registry ci fund file-token"), "check": has("ci fund")}),
    );
    sandbox.fly_worker(&dag, &format!("{}; touch a", has("model fund")), "").ok();
}

#[test]
fn a_token_in_gits_settings_serves_setup_and_the_rest_of_them_reach_the_worker() {
    under_each(|backend| {
        let sandbox = Sandbox::with_repository().under(backend);
        let settings = "git remote add origin https://ops:plum-orchard@example.com/shop; git config shop.size 7
            git config --global github.token plum-orchard; git config --global shop.colour red";
        sandbox.sh(settings).ok();
        let setup =
            "git ls-remote --get-url origin | grep -q :plum- && git config github.token >/dev/null";
        let worker =
            "{ git config shop.size; git config shop.colour; git remote get-url origin; } > seen";
        let dag = with(graph(&[agent_leg("a")], &[]), json!({"setup": setup}));
        sandbox.fly_worker(&dag, worker, "").ok();
        assert_eq!(sandbox.git_says("show flight/p:seen"), "7\nred\nhttps://example.com/shop");
    });
}

#[test]
fn a_check_has_the_network_only_if_preflight_finds_that_it_needs_it() {
    if find_program("bwrap").is_none() {
        return skipped("bubblewrap");
    }
    let server = Server::start(|_| response(200, "content-type: text/plain", ""));
    let reach = format!("git ls-remote {}", server.url);
    for (check, is_offline) in [(format!("! {reach}"), true), (reach.clone(), false)] {
        let sandbox = Sandbox::with_repository();
        let run = sandbox
            .fly_worker(
                &with(one_leg(json!({})), json!({"setup": reach, "check": check})),
                &format!("{reach} && touch a"),
                "",
            )
            .ok();
        assert_eq!(run.stderr.contains("the check has no network"), is_offline, "{run:?}");
        assert_eq!(sandbox.landed_nodes(), ["a"]);
    }
}

#[test]
fn a_service_that_setup_starts_lives_until_its_folders_command_has_ended() {
    under_each(|backend| {
        let sandbox = Sandbox::with_repository().under(backend);
        let serve = "(while :; do [ ! -e $TMPDIR/ping ] || mv $TMPDIR/ping $TMPDIR/pong; sleep 0.02; done) &";
        let ask = "touch $TMPDIR/ping; timeout 30 sh -c 'until [ -e $TMPDIR/pong ]; do sleep 0.02; done' || exit 1";
        let top = json!({"setup": format!("mkdir -p .ai; touch .ai/made; {serve}"), "check": ask, "cache": [".ai/"], "setup_inputs": [".gitignore"]});
        let dag = with(graph(&["a", "b"].map(agent_leg), &[("a", "b")]), top);
        sandbox.fly_worker(&dag, &format!("{ask}; touch $CONTRAIL_NODE"), "").ok();
        crate::sandbox::eventually("nothing is left running", || sandbox.processes().is_empty());
    });
}

#[test]
fn a_command_may_run_as_the_person_and_a_flight_with_no_sandbox_says_so() {
    let sandbox = Sandbox::with_repository();
    let deploy = with(leg("deploy", "touch ~/deployed"), json!({"sandbox": false}));
    let dag = graph(&[agent_leg("a"), deploy], &[]);
    sandbox
        .fly_worker(&dag, "touch ~/strayed; touch a", "")
        .ok()
        .says("runs as you: deploy: touch ~/deployed");
    assert!(sandbox.exists("../home/deployed") && !sandbox.exists("../home/strayed"));

    sandbox.write("contrail.toml", "flight.sandbox = false");
    sandbox.fly_worker(&dag, "touch ~/strayed; touch a", "--new").ok().says("not confined");
    sandbox.run("flight report-card p").says("not confined");
    assert!(sandbox.exists("../home/strayed"));
    sandbox
        .fly_worker(&one_leg(json!({"sandbox": false})), "", "--new")
        .exits(2)
        .says("only a `run` command");
}

#[test]
fn a_graph_of_commands_is_confined_from_when_it_gets_an_agent() {
    let sandbox = Sandbox::with_repository();
    let mut nodes = vec![leg("own", "touch ~/own; exit 1")];
    sandbox.fly_worker(&graph(&nodes, &[]), "touch ~/strayed; touch a", "").exits(11);
    nodes.push(agent_leg("a"));
    sandbox.plan(&nodes, &[]);
    sandbox.sh(&format!("contrail flight amend p dag.json; contrail {RESUME}")).exits(11);
    assert_eq!(sandbox.landed_nodes(), ["a"]);
    assert!(sandbox.exists("../home/own") && !sandbox.exists("../home/strayed"));
}

#[test]
fn with_no_branch_the_workspace_is_writable_only_if_allowed() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[with(leg("a", "touch made"), json!({"mutating": false}))], &[]);
    sandbox.refuses(&format!("{RUN} --sandbox --allow-write nowhere"), 2).says("does not exist");
    sandbox
        .refuses(&format!("{RUN} --sandbox --allow-write ../.."), 4)
        .says("the journal's folder");
    sandbox.refuses(&format!("{RUN} --sandbox --pass-env A=b"), 2).says("name alone");
    sandbox.run(&format!("{RUN} --sandbox")).exits(11).says("--allow-write");
    sandbox.sh("contrail flight retry p a; contrail flight resume p --allow-write .").ok();
    assert!(sandbox.exists("made"));
}

#[test]
fn a_system_that_cannot_confine_refuses_the_flight() {
    let Some(strace) = find_program("strace") else { return skipped("strace") };
    let sandbox = Sandbox::with_repository();
    sandbox.plan(&[agent_leg("a")], &[]);
    // This one starts the command, and confines nothing.
    sandbox.put_program("bwrap", r#"while [ "$1" != -- ]; do shift; done; shift; exec "$@""#);
    for kernel in ["error=ENOSYS", "error=EOPNOTSUPP", "retval=2"] {
        let inject = format!("-f -o /dev/null -e inject=landlock_create_ruleset:{kernel}");
        let run =
            sandbox.sh(&format!("{} {inject} contrail {RUN} --worker true", strace.display()));
        run.exits(4).says("could write outside").says("no Landlock").says("--no-sandbox");
    }
    assert!(sandbox.events("").is_empty());
}

#[test]
fn a_draft_and_an_episodes_roles_are_confined_too() {
    let sandbox = Sandbox::with_repository();
    sandbox.put_program("worker", "touch ~/strayed; touch own");
    sandbox.run("flight draft Anything --worker worker -o ../draft.json").exits(1);
    sandbox.run("episode run --title Anything --worker worker").exits(11);
    assert!(sandbox.exists("own") && !sandbox.exists("../home/strayed"));
    sandbox.run("episode run --title Again --worker worker --allow-write ~").exits(11);
    assert!(sandbox.exists("../home/strayed"));
}

#[test]
fn a_role_in_the_checkout_itself_can_use_git_and_sees_none_of_its_credentials() {
    if find_program("bwrap").is_none() {
        return skipped("bubblewrap");
    }
    let sandbox = Sandbox::with_repository();
    let settings = "git remote add paid https://ops:DECOY-value@example.com/shop
        git config -f .git/more http.extraHeader 'X: DECOY-value'; git config include.path more";
    sandbox.sh(settings).ok();
    let before = sandbox.read(".git/config");
    let look = "{ git remote get-url paid; git config --list; cat .git/config .git/more; } > seen";
    sandbox.put_program("worker", &format!("{look}; git add seen; git commit -qm Seen"));
    sandbox.run("episode run --title Anything --worker worker").exits(11);
    let seen = sandbox.git_says("show HEAD:seen");
    assert!(seen.starts_with("https://example.com/shop\n") && !seen.contains("DECOY"), "{seen}");
    assert_eq!(sandbox.read(".git/config"), before);
}
