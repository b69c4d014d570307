//! Mutating legs, with real git: worktrees, landing, conflicts and `accept`.

use serde_json::{Value, json};

use super::process::{RESUME, RUN};
use super::{graph, leg, mutating, with};
use crate::sandbox::Sandbox;

/// A script that waits until `file` has landed, so that its own leg lands second.
fn after_landing_of(file: &str) -> String {
    format!(
        r#"while [ -d "$SANDBOX" ] && ! git -C "$CONTRAIL_WORKSPACE" cat-file -e flight/p:{file} 2>/dev/null; do sleep 0.05; done"#
    )
}

fn plan_with_setup(sandbox: &Sandbox, setup: &str, nodes: &[Value]) {
    sandbox.write("dag.json", with(graph(nodes, &[]), json!({"setup": setup})).to_string());
}

/// A blocked flight in which `b` wrote the file that `a` had just landed.
fn conflicted() -> Sandbox {
    let sandbox = Sandbox::with_repository();
    let late = format!(
        "cat > \"$SANDBOX/packet\"; echo b >> shared.txt; echo > \"$SANDBOX/go-a\"\n{}",
        after_landing_of("shared.txt")
    );
    let early = format!("{}\necho a > shared.txt", super::held("a"));
    sandbox.plan(&[mutating("a", &early), mutating("b", &late)], &[]);
    sandbox.run(RUN).exits(11).says("conflicts with flight/p in shared.txt");
    sandbox
}

fn kept_branch(sandbox: &Sandbox) -> String {
    sandbox.status()["failed"][0]["branch"].as_str().unwrap().to_owned()
}

#[test]
fn mutating_legs_need_a_repository_with_a_commit() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[mutating("a", "touch a")], &[]);
    sandbox.refuses(RUN, 2).says("is not a git repository").says("git init");
    sandbox.sh("git init -q").ok();
    sandbox.refuses(RUN, 2).says("has no commits").says("git commit --allow-empty");
    assert!(sandbox.launches().is_empty());
}

#[test]
fn without_a_git_identity_the_commits_are_contrails() {
    let sandbox = Sandbox::with_repository();
    sandbox.sh("git config --remove-section user; git config user.useConfigOnly true").ok();
    sandbox.plan(&[mutating("a", "touch a"), mutating("b", "touch b")], &[]);
    sandbox.run(RUN).ok().says("git has no user.name and user.email");
    assert_eq!(
        sandbox.git_says("log --format=%ae main..flight/p"),
        ["contrail@localhost"; 2].join("\n")
    );
}

#[test]
fn a_dirty_checkout_keeps_its_branch_index_and_files() {
    let sandbox = Sandbox::with_repository();
    sandbox
        .sh("echo one > tracked; git add .; git commit -qm More; git switch -qc mine
            echo staged > tracked; git add tracked; echo unstaged > tracked; echo new > untracked
            touch contrail.toml")
        .ok();
    let look = "cksum .git/index .git/HEAD tracked untracked; ls; git rev-parse mine main";
    sandbox.plan(&[mutating("a", "test ! -e untracked && echo leg >> tracked")], &[]);
    let before = sandbox.sh(look).ok().stdout;
    sandbox
        .run(RUN)
        .ok()
        .says("uncommitted changes: tracked, untracked\n")
        .says("git merge flight/p");
    assert_eq!(sandbox.sh(look).ok().stdout, before);
    assert_eq!(sandbox.git_says("show flight/p:tracked"), "one\nleg");
}

#[test]
fn paths_with_spaces_work_and_worktrees_are_outside_the_checkout() {
    let sandbox = Sandbox::with_repository();
    let script = r#"pwd > "$SANDBOX/folder"; mkdir 'a b'; echo x > 'a b/-é "c".txt'"#;
    sandbox.plan(&[mutating("two words", script)], &[]);
    let home = sandbox.root.join("journal home");
    sandbox.finish(sandbox.command(RUN).env("CONTRAIL_HOME", &home)).ok();
    assert!(sandbox.until_written("folder").starts_with(home.to_str().unwrap()));
    assert_eq!(sandbox.git_says(r#"show 'flight/p:a b/-é "c".txt'"#), "x");
}

#[test]
fn an_existing_flight_branch_is_refused_or_renamed_but_never_overwritten() {
    let sandbox = Sandbox::with_repository();
    sandbox
        .sh("git switch -qc flight/p; git commit -q --allow-empty -m Mine; git switch -q main")
        .ok();
    sandbox.plan(&[mutating("a", "touch a")], &[]);
    sandbox.refuses(RUN, 4).says("flight/p already exists").says("--new");
    sandbox.run(&format!("{RUN} --new")).ok().says("flight/p.old-1");
    assert_eq!(sandbox.git_says("log --format=%s flight/p.old-1"), "Mine\nStart");
    assert_eq!(sandbox.git_says("log --format=%s flight/p"), "Do a\nStart");
}

#[test]
fn a_leg_lands_as_one_commit_whose_trailers_name_its_node_and_event() {
    let sandbox = Sandbox::with_repository();
    let commits_itself = "touch one; git add .; git commit -qm Own; touch two";
    let nodes = [mutating("a", commits_itself), mutating("idle", "test -e one -a -e two")];
    sandbox.plan(&nodes, &[("a", "idle")]);
    sandbox.run(RUN).ok();
    let started = &sandbox.events("--type attempt_started")[0];
    let event = format!("{}@{}", started["stream"].as_str().unwrap(), started["version"]);
    let message = sandbox.git_says("log --format='%an: %s%n%(trailers)' main..flight/p");
    let (message, anchor) = message.split_once("\nContrail-Head: ").unwrap();
    sandbox.run(&format!("verify --anchor {anchor}")).ok();
    assert_eq!(
        message,
        format!(
            "tester: Do a\nContrail-Flight: p\nContrail-Node: a\nContrail-Event: {event}\nContrail-Event-Hash: {}",
            started["hash"].as_str().unwrap()
        )
    );
    assert_eq!(sandbox.status()["commit"], sandbox.git_says("rev-parse flight/p"));
}

#[test]
fn sixteen_legs_at_once_all_land_and_leave_nothing_behind() {
    let sandbox = Sandbox::with_repository();
    let ids: Vec<String> = (10..26).map(|n| format!("n{n}")).collect();
    let nodes: Vec<Value> = ids.iter().map(|id| mutating(id, &format!("touch {id}"))).collect();
    sandbox.plan(&nodes, &[]);
    sandbox.run(&format!("{RUN} --jobs 16")).ok();
    assert_eq!((sandbox.launches(), sandbox.landed_nodes()), (ids.clone(), ids));
    assert_eq!(sandbox.git_says("branch --format='%(refname:short)'"), "flight/p\nmain");
    sandbox.assert_no_worktree_is_left();
}

#[test]
fn what_setup_makes_is_there_for_the_leg_and_its_check_but_does_not_land() {
    let sandbox = Sandbox::with_repository();
    let work = mutating("a", "test -d deps && echo edited >> lock && touch a");
    let nodes = [with(work, json!({"check": "test -e deps/tool"}))];
    plan_with_setup(&sandbox, "mkdir deps && touch deps/tool && echo made >> lock", &nodes);
    sandbox.run(RUN).ok();
    assert_eq!(sandbox.git_says("diff --name-only main flight/p"), "a\nlock");
    assert_eq!(sandbox.git_says("show flight/p:lock"), "made\nedited");
}

#[test]
fn a_check_is_set_up_for_the_dependencies_that_another_leg_landed() {
    let sandbox = Sandbox::with_repository();
    let early = format!("{}\necho parser > needs", super::held("a"));
    let late = format!("touch b \"$SANDBOX/go-a\"\n{}", after_landing_of("needs"));
    let nodes =
        [mutating("a", &early), with(mutating("b", &late), json!({"check": "cmp needs has"}))];
    plan_with_setup(&sandbox, "cat needs > has || true", &nodes);
    sandbox.run(RUN).ok();
}

#[test]
fn a_failed_setup_fails_the_leg_before_its_worker_starts() {
    let sandbox = Sandbox::with_repository();
    plan_with_setup(&sandbox, "echo no network; exit 3", &[mutating("a", "touch a")]);
    sandbox.run(RUN).exits(11).says("its setup command exited 3").says("no network");
    assert!(sandbox.launches().is_empty());
    sandbox.assert_no_worktree_is_left();
}

#[test]
fn a_conflict_keeps_the_branch_and_a_retry_is_told_and_starts_from_the_new_tip() {
    let sandbox = conflicted();
    let branch = kept_branch(&sandbox);
    sandbox.run("flight why p b").ok().says("files: shared.txt").says(&branch);
    assert_eq!(sandbox.git_says(&format!("show {branch}:shared.txt")), "b");
    sandbox.assert_no_worktree_is_left();

    sandbox.run("flight retry p b").ok();
    sandbox.run(RESUME).ok();
    let packet: Value = serde_json::from_str(&sandbox.until_written("packet")).unwrap();
    let told = &packet["last_failure"];
    assert_eq!((&told["kind"], &told["files"]), (&json!("conflict"), &json!(["shared.txt"])));
    assert_eq!(told["branch"], branch);
    assert_eq!(sandbox.git_says("show flight/p:shared.txt"), "a\nb");
}

#[test]
fn legs_that_pass_alone_and_fail_together_leave_the_branch_green() {
    let sandbox = Sandbox::with_repository();
    let check = json!({"check": "if [ -e a -a -e b ]; then echo both are here; exit 1; fi"});
    let early = format!("{}\ntouch a", super::held("a"));
    let late = format!("touch b \"$SANDBOX/go-a\"\n{}", after_landing_of("a"));
    let nodes = [with(mutating("a", &early), check.clone()), with(mutating("b", &late), check)];
    sandbox.plan(&nodes, &[]);
    sandbox.run(RUN).exits(11).says("on the merged result").says("both are here").says("files: b");
    assert_eq!(sandbox.git_says("diff --name-only main flight/p"), "a");
    assert_eq!(sandbox.git_says(&format!("diff --name-only main {}", kept_branch(&sandbox))), "b");
}

#[test]
fn accept_lands_a_mended_branch_without_running_the_worker_again() {
    let sandbox = conflicted();
    sandbox.run("flight accept p b").exits(11).says("conflicts with flight/p");
    let branch = kept_branch(&sandbox);
    sandbox
        .sh(&format!(
            "git switch -q {branch}; git merge flight/p || echo both > shared.txt
            git commit -qam Mend; git switch -q main"
        ))
        .ok();
    sandbox.run("flight accept p b").ok().says("COMPLETE");
    assert_eq!(sandbox.git_says("show flight/p:shared.txt"), "both");
    assert_eq!(sandbox.launches(), ["a", "b"]);
    assert_eq!(sandbox.landed_nodes(), ["a", "b"]);
    assert_eq!(sandbox.git_says("branch --list 'leg/*'"), "");
    sandbox.refuses("flight accept p b", 4);
}

#[test]
fn accept_runs_the_check_and_starts_nothing_else() {
    let sandbox = Sandbox::with_repository();
    let check = json!({"check": "test -e \"$SANDBOX/go-check\""});
    let nodes = [with(mutating("a", "echo more >> lock; exit 1"), check), mutating("b", "true")];
    let graph = with(graph(&nodes, &[("a", "b")]), json!({"setup": "echo made >> lock"}));
    sandbox.write("dag.json", graph.to_string());
    sandbox.run(RUN).exits(11);
    sandbox.run("flight accept p a").exits(11).says("its check command exited 1");
    sandbox.release("check");
    sandbox.run("flight accept p a").ok().says(RESUME);
    assert_eq!(sandbox.git_says("show flight/p:lock"), "made\nmore");
    assert_eq!(sandbox.launches(), ["a"]);
}

#[test]
fn what_a_leg_that_is_not_mutating_changed_is_kept_as_a_patch() {
    let sandbox = Sandbox::with_repository();
    let nodes = [mutating("a", "echo a > a"), leg("probe", "echo probed >> a; echo new > b")];
    sandbox.plan(&nodes, &[("a", "probe")]);
    let run = sandbox.run(RUN).ok();
    assert_eq!(sandbox.landed_nodes(), ["a"]);
    let patch =
        format!(".ai/flight/p/{}", sandbox.status()["checkpoints"][1]["patch"].as_str().unwrap());
    run.says(&patch);
    let applied = sandbox.sh(&format!("git merge -q flight/p; git apply {patch}; cat a b"));
    assert_eq!(applied.ok().stdout, "a\nprobed\nnew\n");
}

#[test]
fn nothing_lands_on_a_flight_branch_that_is_checked_out() {
    let sandbox = Sandbox::with_repository();
    sandbox
        .plan(&[mutating("a", r#"touch a; git -C "$CONTRAIL_WORKSPACE" switch -q flight/p"#)], &[]);
    sandbox.run(RUN).exits(11).says("flight/p is checked out");
    assert_eq!(sandbox.git_says("status --porcelain"), "");
    sandbox.git_says("switch -q main");
    sandbox.run("flight accept p a").ok();
    assert_eq!(sandbox.landed_nodes(), ["a"]);
}

#[test]
fn work_that_git_cannot_commit_is_set_aside_and_not_removed() {
    let sandbox = Sandbox::with_repository();
    let nested = "git init -q app && cd app && echo precious > code && git add . &&
        git -c user.name=tester -c user.email=tester@localhost commit -qm Inner";
    sandbox.plan(&[mutating("a", nested)], &[]);
    sandbox.run(RUN).exits(11).says("app is a git repository of its own").says("rescued-a.1");
    let kept = sandbox.sh(r#"cat "$CONTRAIL_HOME"/flights/*/rescued-a.1/app/code"#);
    assert_eq!(kept.ok().stdout, "precious\n");
    sandbox.assert_no_worktree_is_left();
}
