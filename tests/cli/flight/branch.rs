//! The journal and the flight's branch agree, whatever the user does to the repository meanwhile.

use std::process::Child;

use serde_json::json;

use super::kept::each;
use super::process::{RESUME, RUN, exit_code};
use super::{gate, graph, held, mutating, with};
use crate::sandbox::Sandbox;

/// A flight whose leg `a` has landed, and whose leg `b` waits to be released.
fn between_landings() -> (Sandbox, Child) {
    let sandbox = Sandbox::with_repository();
    let b = format!("echo b >> b; echo > \"$SANDBOX/waits\"\n{}", held("b"));
    sandbox.plan(&[mutating("a", "echo a >> a"), mutating("b", &b)], &[("a", "b")]);
    let driver = sandbox.start(RUN);
    sandbox.until_written("waits");
    (sandbox, driver)
}

/// A flight whose leg `a` has landed, and whose leg `b` needs only `resume`.
fn stopped_between_landings() -> Sandbox {
    let sandbox = Sandbox::with_repository();
    let asks = gate("g", &[("on", "b"), ("off", "ABANDON")]);
    let nodes = [mutating("a", "echo a >> a"), asks, mutating("b", "echo b >> b")];
    sandbox.fly_graph(&graph(&nodes, &[("a", "g")]), 10);
    sandbox.pick("g", "on");
    sandbox
}

/// Runs the first git command that `why` offers.
#[track_caller]
fn mend(sandbox: &Sandbox) {
    let why = sandbox.run("flight why p").ok().stdout;
    let mut pieces = why.lines().flat_map(|line| line.split('`')).map(str::trim);
    let command = pieces.find(|piece| piece.starts_with("git "));
    sandbox.sh(command.unwrap_or_else(|| panic!("no git command in {why}"))).ok();
}

#[track_caller]
fn assert_both_landed_once(sandbox: &Sandbox) {
    assert_eq!(sandbox.status()["status"], "COMPLETE");
    assert_eq!(sandbox.launches(), ["a", "b"]);
    assert_eq!(sandbox.landed_nodes(), ["a", "b"]);
    assert_eq!(sandbox.git_says("show flight/p:a flight/p:b"), "a\nb");
}

const LOSSES: [&str; 2] = [
    "git branch -f flight/p main",
    "git switch -q flight/p; git commit -q --amend -m Reworded; git switch -q main",
];

#[test]
fn a_landing_that_is_taken_off_the_branch_stops_the_next_until_it_is_put_back() {
    each(
        &LOSSES,
        |loss| loss,
        |loss| {
            let (sandbox, driver) = between_landings();
            sandbox.sh(loss).ok();
            let branches = sandbox.git_says("for-each-ref refs/heads/flight");
            sandbox.release("b");
            assert_eq!(exit_code(driver), Some(11));
            assert_eq!(sandbox.git_says("for-each-ref refs/heads/flight"), branches);
            sandbox.run("inbox").ok().says("flight/p");
            mend(&sandbox);
            sandbox.run(RESUME).ok();
            assert_both_landed_once(&sandbox);
        },
    );
}

#[test]
fn resume_starts_nothing_on_a_branch_that_lacks_a_landing() {
    each(
        &LOSSES,
        |loss| loss,
        |loss| {
            let sandbox = stopped_between_landings();
            sandbox.sh(loss).ok();
            sandbox.run(RESUME).exits(11).says("flight/p");
            sandbox.run(RESUME).exits(11);
            assert_eq!(sandbox.launches(), ["a"]);
            mend(&sandbox);
            sandbox.run(RESUME).ok();
            assert_both_landed_once(&sandbox);
        },
    );
}

#[test]
fn a_branch_that_is_deleted_or_renamed_in_mid_flight_is_made_again_with_its_landings() {
    for loss in ["branch -D flight/p", "branch -m flight/p renamed"] {
        let (sandbox, driver) = between_landings();
        sandbox.git_says(loss);
        sandbox.release("b");
        assert_eq!(exit_code(driver), Some(0));
        assert_both_landed_once(&sandbox);
    }
}

#[test]
fn a_flight_is_not_complete_if_its_last_leg_outlasted_the_branch() {
    let sandbox = Sandbox::with_repository();
    let resets = super::leg("z", r#"git -C "$CONTRAIL_WORKSPACE" branch -f flight/p main"#);
    sandbox.fly_graph(&graph(&[mutating("a", "touch a"), resets], &[("a", "z")]), 11);
    mend(&sandbox);
    sandbox.run(RESUME).ok();
    assert_eq!(sandbox.landed_files(), ["a"]);
}

#[test]
fn resume_of_a_complete_flight_refuses_if_the_branch_has_lost_a_landing() {
    let sandbox = stopped_between_landings();
    sandbox.run(RESUME).ok();
    sandbox.git_says("branch -f flight/p flight/p~");
    sandbox.refuses(RESUME, 4).says("flight/p");
}

#[test]
fn a_persons_own_commits_on_top_are_fine() {
    let (sandbox, driver) = between_landings();
    sandbox
        .sh("touch theirs; git add theirs; git commit -qm Theirs; git switch -q flight/p
            touch mine; git add mine; git commit -qm Mine; git merge -q --no-edit main; git switch -q main")
        .ok();
    sandbox.release("b");
    assert_eq!(exit_code(driver), Some(0));
    assert_both_landed_once(&sandbox);
    assert_eq!(sandbox.landed_files(), ["a", "b", "mine"]);
}

#[test]
fn nothing_lands_under_a_rebase_that_the_user_then_aborts() {
    let (sandbox, driver) = between_landings();
    sandbox.sh("echo mine > a; git add a; git commit -qm Mine; ! git rebase main flight/p").ok();
    sandbox.release("b");
    assert_eq!(exit_code(driver), Some(11));
    sandbox.run("flight why p").ok().says("rebase");
    sandbox.sh("git rebase --abort; git switch -q main; contrail flight accept p b").ok();
    assert_both_landed_once(&sandbox);
}

#[test]
fn nothing_lands_on_a_branch_that_another_checkout_has() {
    let (sandbox, driver) = between_landings();
    sandbox.git_says("worktree add -q ../other flight/p");
    sandbox.release("b");
    assert_eq!(exit_code(driver), Some(11));
    assert_eq!(sandbox.git_says("-C ../other status --porcelain"), "");
    assert_eq!(sandbox.landed_nodes(), ["a"]);
}

#[test]
fn a_fresh_clone_in_the_repositorys_place_stops_the_flight() {
    let sandbox = stopped_between_landings();
    sandbox
        .sh(r#"cd ..; mv 'work space' old; git clone -q --no-local --single-branch old 'work space'"#)
        .ok();
    sandbox.refuses(RESUME, 4).says("flight/p");
    assert_eq!(sandbox.launches(), ["a"]);
    sandbox.git_says("fetch -q ../old flight/p:flight/p");
    sandbox.run(RESUME).ok();
    assert_both_landed_once(&sandbox);
}

#[test]
fn an_older_journal_does_not_land_its_legs_again() {
    let sandbox = stopped_between_landings();
    sandbox.run("backup ../backup").ok();
    sandbox.run(RESUME).ok();
    let tip = sandbox.git_says("rev-parse flight/p");
    sandbox
        .sh(r#"cp ../backup/journal.redb "$CONTRAIL_HOME"; contrail verify --accept-rollback; contrail rebuild"#)
        .ok();
    sandbox.run(RESUME).exits(11).says(&tip[..7]);
    assert_eq!(sandbox.git_says("rev-parse flight/p"), tip);
    assert_eq!(sandbox.launches(), ["a", "b"]);

    mend(&sandbox);
    sandbox.run(RESUME).ok();
    assert_eq!(sandbox.landed_nodes(), ["a", "b"]);
    assert_eq!(sandbox.git_says("show flight/p:b"), "b");
    assert_ne!(sandbox.git_says(&format!("branch --contains {tip}")), "", "the mend lost a commit");
}

#[test]
fn a_landing_names_its_event_by_version_and_by_hash() {
    let sandbox = Sandbox::with_repository();
    sandbox.fly_graph(&graph(&[mutating("a", "touch a")], &[]), 0);
    let started = &sandbox.events("--type attempt_started")[0];
    let trailer = |key| {
        sandbox.git_says(&format!("log -1 --format='%(trailers:key={key},valueonly)' flight/p"))
    };
    let stream = started["stream"].as_str().unwrap();
    assert_eq!(trailer("Contrail-Event"), format!("{stream}@{}", started["version"]));
    assert_eq!(trailer("Contrail-Event-Hash"), started["hash"]);
}

#[test]
fn two_checkouts_of_one_repository_do_not_share_a_branch() {
    let sandbox = stopped_between_landings();
    sandbox.sh("git worktree add -q ../other; cp dag.json ../other").ok();
    let (branches, head) = (sandbox.git_says("for-each-ref"), sandbox.head());
    for flags in ["", "--new"] {
        let refused = sandbox.sh(&format!("cd ../other; contrail {RUN} {flags}"));
        refused.exits(4).says("flight/p").says("hint: ");
    }
    assert_eq!((sandbox.git_says("for-each-ref"), sandbox.head()), (branches, head));
    sandbox.run(RESUME).ok();
    assert_both_landed_once(&sandbox);
}

#[test]
fn a_branch_in_the_way_of_the_flights_is_refused_before_anything_starts() {
    each(
        &["leg", "flight", "flight/p/mine"],
        |branch| branch,
        |branch| {
            let sandbox = Sandbox::with_repository();
            sandbox.git_says(&format!("branch {branch}"));
            sandbox.plan(&[mutating("a", "touch a")], &[]);
            sandbox.refuses(RUN, 4).says(&format!("git branch -m {branch} "));
            assert!(sandbox.launches().is_empty());
        },
    );
}

#[test]
fn a_stale_lock_on_the_flights_branch_is_cleared() {
    let sandbox = stopped_between_landings();
    sandbox.sh("touch -t 202001010000 .git/refs/heads/flight/p.lock").ok();
    sandbox.run(RESUME).ok();
    assert_both_landed_once(&sandbox);
}

#[test]
fn a_lock_that_is_not_contrails_is_named_and_left() {
    each(
        &["HEAD.lock", "packed-refs.lock", "index.lock"],
        |lock| lock,
        |lock| {
            let sandbox = stopped_between_landings();
            sandbox.sh(&format!("touch -t 202001010000 .git/{lock}")).ok();
            sandbox.run("doctor").says(lock);
            let resumed = sandbox.run(RESUME);
            if resumed.code != Some(0) {
                resumed.says(lock);
            }
            sandbox.sh(&format!("rm .git/{lock}")).ok();
            sandbox.run(RESUME).ok();
            assert_both_landed_once(&sandbox);
        },
    );
}

#[test]
fn locks_that_a_crash_left_in_an_attempts_folder_lose_nothing() {
    let sandbox = Sandbox::with_repository();
    let work = r#"echo precious > a; [ $CONTRAIL_ATTEMPT = 1 ] || exit 0
        for lock in HEAD index packed-refs config; do touch "$(git rev-parse --git-dir)/$lock.lock"; done
        kill -9 $PPID 0"#;
    sandbox.plan(&[mutating("a", work)], &[]);
    assert_eq!(sandbox.run(RUN).code, None);
    sandbox.run(RESUME).ok();
    assert_eq!(sandbox.landed_files(), ["a"]);
    sandbox.assert_kept("a", "precious");
}

#[test]
fn a_prune_takes_nothing_that_a_running_leg_or_its_check_needs() {
    let sandbox = Sandbox::with_repository();
    sandbox
        .sh("git switch -qc side; echo side > s; git add s; git commit -qm Side; git switch -q main")
        .ok();
    let prune = r#"(cd "$CONTRAIL_WORKSPACE"
        git reflog expire --expire=now --all; git gc -q --prune=now)"#;
    let work =
        format!("git merge -q side; echo a > a; git add a; git commit -qm A; {prune}; touch b");
    let check = format!(r#"[ -e "$SANDBOX/pruned" ] || {prune}; touch "$SANDBOX/pruned""#);
    let node = with(mutating("a", &work), json!({"check": check}));
    sandbox.fly_graph(&with(graph(&[node], &[]), json!({"setup": "echo made > made"})), 0);
    assert_eq!(sandbox.landed_files(), ["a", "b", "s"]);
    sandbox.git_says("fsck");
}

#[test]
fn the_locks_of_a_branchs_deletion_that_was_killed_are_removed() {
    let sandbox = Sandbox::with_repository();
    sandbox.plan(&[mutating("a", "touch a"), mutating("b", "touch b")], &[("a", "b")]);
    let git = crate::sandbox::find_program("git").unwrap();
    let dies = r#"case "$*" in *" branch -D "*) if mkdir "$SANDBOX/once"; then
        for branch; do :; done; touch ".git/refs/heads/$branch.lock" .git/packed-refs.lock; kill -9 $PPID; exit 1
    fi; esac"#;
    sandbox.put_on_path("git", &format!("{dies}\nexec '{}' \"$@\"", git.display()));
    assert_eq!(sandbox.run(RUN).code, None);
    sandbox.run(RUN).ok().says("packed-refs.lock, which a git that was killed had left");
    assert_eq!(sandbox.sh("find .git -name '*.lock'; git branch --list 'leg/*'").ok().stdout, "");
}
