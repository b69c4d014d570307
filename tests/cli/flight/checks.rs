//! What was checked is what landed: a node's `check`, the graph's, `workdir`, and a failure's evidence.

use serde_json::{Value, json};

use super::kept::each;
use super::process::{RESUME, RUN};
use super::{REASONS, gate, graph, held, leg, mutating, with};
use crate::sandbox::Sandbox;

/// A leg whose `main.sh` needs a file that git ignores.
const NEEDS_IGNORED: &str = "mkdir lib; echo true > lib/u.sh; echo '. lib/u.sh' > main.sh";

fn checked(id: &str, work: &str, check: &str) -> Value {
    with(mutating(id, work), json!({"check": check}))
}

fn ignoring_lib() -> Sandbox {
    let sandbox = Sandbox::with_repository();
    sandbox.sh("echo lib/ >> .gitignore; git commit -qam Ignore").ok();
    sandbox
}

/// Two legs that write the same file, of which `b` lands second.
fn conflicting() -> [Value; 2] {
    let landed = r#"git -C "$CONTRAIL_WORKSPACE" log --format=%s --all | grep -q 'Do a'"#;
    let late = format!(
        r#"echo from-b > shared; touch "$SANDBOX/go-a"
        while [ -d "$SANDBOX" ] && ! {landed}; do sleep 0.05; done"#
    );
    [mutating("a", &format!("{}\necho from-a > shared", held("a"))), mutating("b", &late)]
}

#[test]
fn a_check_sees_the_tree_that_lands_and_nothing_else_of_the_worker() {
    let sandbox = ignoring_lib();
    let work = r#"pwd > "$SANDBOX/worked"; mkdir lib empty; touch lib/junk new"#;
    let check =
        r#"pwd > "$SANDBOX/checked"; find . -name .git -prune -o -print | sort > "$SANDBOX/seen""#;
    sandbox.fly_graph(&graph(&[checked("a", work, check)], &[]), 0);
    assert_eq!(sandbox.until_written("seen"), ".\n./.gitignore\n./new\n");
    assert_ne!(sandbox.until_written("checked"), sandbox.until_written("worked"));
}

#[test]
fn what_a_check_does_neither_lands_nor_reaches_the_next_check() {
    let sandbox = ignoring_lib();
    let spoil = "test ! -e lib -a ! -e litter && grep -q good a &&
        mkdir lib && touch lib/junk litter && echo bad > a && git add -A && git commit -qm Check";
    let nodes = [checked("a", "echo good > a", spoil), checked("b", "touch b", spoil)];
    sandbox.fly_graph(&with(graph(&nodes, &[("a", "b")]), json!({"check": spoil})), 0);
    assert_eq!(sandbox.landed_files(), ["a", "b"]);
    assert_eq!(sandbox.git_says("show flight/p:a"), "good");
}

#[test]
fn a_commit_that_a_person_adds_during_the_check_is_checked_too() {
    let sandbox = Sandbox::with_repository();
    let check = r#"test ! -e mine || exit 1; [ ! -e "$SANDBOX/added" ] || exit 0; touch "$SANDBOX/added"
        cd "$CONTRAIL_WORKSPACE"; git switch -q flight/p; touch mine; git add mine
        git commit -qm Mine; git switch -q main"#;
    sandbox.fly_graph(&graph(&[checked("a", "touch a", check)], &[]), 11);
    assert_eq!(sandbox.landed_files(), ["mine"]);
}

#[test]
fn the_second_try_is_on_the_merged_tree() {
    let sandbox = ignoring_lib();
    let late = format!(
        r#"{NEEDS_IGNORED}; touch "$SANDBOX/go-a"; cd "$CONTRAIL_WORKSPACE"
        while [ -d "$SANDBOX" ] && ! git cat-file -e flight/p:a 2>/dev/null; do sleep 0.05; done"#
    );
    let early = mutating("a", &format!("{}\ntouch a", held("a")));
    let nodes = [early, checked("b", &late, "sh main.sh && test ! -e a")];
    sandbox.fly_graph(&graph(&nodes, &[]), 11);
    assert_eq!(sandbox.landed_files(), ["a"]);
}

#[test]
fn a_check_that_passes_only_beside_ignored_files_is_red() {
    let sandbox = ignoring_lib();
    let nodes = [checked("a", NEEDS_IGNORED, "sh main.sh")];
    sandbox.fly_graph(&graph(&nodes, &[]), 11);
    assert_eq!(sandbox.landed_files(), [""; 0]);
    assert!(sandbox.why("a").contains("sh main.sh"));
    sandbox.assert_kept("a", ". lib/u.sh");
}

#[test]
fn the_graphs_check_follows_the_nodes_at_each_landing_and_stops_a_later_leg_that_breaks_it() {
    let sandbox = Sandbox::with_repository();
    let note = |whose: &str| format!(r#"echo "{whose} $CONTRAIL_NODE" >> "$SANDBOX/checks""#);
    let nodes = [
        checked("a", "touch needed", &note("own")),
        leg("looks", "true"),
        mutating("breaks", "rm needed"),
    ];
    let dag = graph(&nodes, &[("a", "looks"), ("looks", "breaks")]);
    let check = format!("{}; test -e needed", note("graph"));
    sandbox.fly_graph(&with(dag, json!({"check": check})), 11);
    // A red check runs again, and then on the branch without the leg.
    assert_eq!(
        sandbox.until_written("checks"),
        format!("own a\ngraph a\n{}", "graph breaks\n".repeat(3))
    );
    assert_eq!(sandbox.landed_files(), ["needed"]);
    sandbox.run("flight accept p breaks").exits(11);
    assert_eq!(sandbox.landed_files(), ["needed"]);
}

#[test]
fn the_graphs_check_is_set_up_and_holds_an_outside_conductor_too() {
    let sandbox = Sandbox::with_repository();
    let fields = json!({"setup": "touch tool", "check": "test -e tool && test ! -e bad"});
    let nodes = [mutating("a", "true"), mutating("b", "true")];
    sandbox.write("dag.json", with(graph(&nodes, &[]), fields).to_string());
    sandbox.run("flight arm dag.json --path p").ok();
    for packet in sandbox.run("flight next p").ok().json()["packets"].as_array().unwrap() {
        let (id, folder) = (packet["node"]["id"].as_str().unwrap(), &packet["workdir"]);
        let file = if id == "a" { "good" } else { "bad" };
        sandbox.sh(&format!("touch {folder}/{file}; contrail flight report p {id} --data '{{}}'"));
    }
    assert_eq!(sandbox.status()["nodes"], json!({"a": "done", "b": "failed"}));
    assert_eq!(sandbox.landed_files(), ["good"]);
}

fn monorepo() -> Sandbox {
    let sandbox = Sandbox::with_repository();
    sandbox.sh("mkdir -p apps/web; touch apps/web/here; git add .; git commit -qm Web").ok();
    sandbox
}

#[test]
fn a_run_from_a_subfolder_says_that_commands_run_at_the_root() {
    let sandbox = monorepo();
    sandbox.plan(&[mutating("a", "touch a")], &[]);
    let run = sandbox.sh("cd apps/web; contrail flight run ../../dag.json --path p");
    run.ok().says("workdir").says("apps/web");
    assert_eq!(sandbox.landed_files(), ["a"]);
}

#[test]
fn workdir_is_the_folder_of_every_command() {
    let here = "test -e here";
    let fields = json!({"workdir": "apps/web", "setup": here, "check": here});
    let sandbox = monorepo();
    let nodes = [checked("a", "touch a ../../top", here), leg("looks", here)];
    sandbox.fly_graph(&with(graph(&nodes, &[]), fields), 0);
    assert_eq!(sandbox.landed_files(), ["apps/web/a", "top"]);

    let in_place = monorepo();
    in_place.fly_graph(&with(graph(&[leg("looks", here)], &[]), json!({"workdir": "apps/web"})), 0);
}

#[test]
fn a_workdir_that_is_missing_or_outside_starts_no_leg() {
    each(
        &["/tmp", "../other", "apps/../..", "apps/wbe"],
        |workdir| workdir,
        |workdir| {
            let sandbox = monorepo();
            let dag = with(graph(&[mutating("a", "touch a")], &[]), json!({"workdir": workdir}));
            sandbox.write("dag.json", dag.to_string());
            assert_ne!(sandbox.run(RUN).says("workdir").says(workdir).code, Some(0));
            assert!(sandbox.launches().is_empty());
        },
    );
}

#[test]
fn a_red_check_is_shown_with_its_command_from_its_first_error() {
    let sandbox = Sandbox::with_repository();
    let test = r"seq -f 'ok %g - passes' 200; echo 'not ok 201 - adds'
        echo 'AssertionError [ERR_ASSERTION]: 3 == 4'
        seq -f '    at Test.run (node:internal/test_runner/test:%g:25)' 200; exit 1";
    sandbox.write("test.sh", test);
    sandbox.sh("git add .; git commit -qm Test").ok();
    sandbox.fly_graph(
        &graph(&[checked("a", "touch a; echo 'error: from the worker'", "sh test.sh")], &[]),
        11,
    );
    let why = sandbox.why("a");
    assert!(why.contains("sh test.sh") && why.contains("3 == 4"), "{why}");
    assert!(!why.contains("from the worker") && !why.contains("ok 7 - passes"), "{why}");
}

#[test]
fn a_conflict_is_shown_by_its_hunks() {
    let sandbox = Sandbox::with_repository();
    let dag = with(graph(&conflicting(), &[]), json!({"setup": "echo installing"}));
    sandbox.fly_graph(&dag, 11);
    let why = sandbox.why("b");
    assert!(["<<<<<<<", "from-a", "from-b"].iter().all(|text| why.contains(text)), "{why}");
    assert!(!why.contains("installing"), "{why}");
}

#[test]
fn a_conflict_in_a_fork_names_the_forks_branch() {
    let sandbox = Sandbox::with_repository();
    let [a, b] = conflicting();
    let nodes = [gate("g", &[("on", "start"), ("off", "ABANDON")]), leg("start", "true"), a, b];
    sandbox.fly_graph(&graph(&nodes, &[("start", "a"), ("start", "b")]), 10);
    sandbox.run(&format!("flight fork p --at {} --as other", sandbox.status()["version"])).ok();
    sandbox.run(&format!("flight answer other g --pick on {REASONS}")).ok();
    sandbox.run(&RESUME.replace(" p", " other")).exits(11).says("conflicts with flight/other");
    assert_eq!(sandbox.landed_files(), [""; 0]);
}
