//! A failed leg mends itself, by the person's consent and within its count.

use serde_json::json;

use super::agents::agent_leg;
use super::kept::each;
use super::process::{RESUME, RUN, crash};
use super::scripted::{ASKS, one_leg};
use super::{graph, mutating, with};
use crate::sandbox::{Sandbox, find_program};

/// A check that fails in other words each time, until the file `good` is there.
const PICKY: &str = "test -e good || { echo \"error: $(ls | tr '0-9' 'g-p')\"; false; }";

#[test]
fn a_repair_starts_from_the_failed_files_and_is_on_the_record() {
    let work =
        r#"pwd >> "$SANDBOX/folders"; if [ -e first ]; then touch good; else touch first; fi"#;
    let sandbox = Sandbox::scripted(&one_leg(json!({"check": PICKY})), work);
    sandbox.fly_scripted("--repair 2 --max-waves 1", 0).says("a: repair 1 of 2 granted");
    assert_eq!(sandbox.landed_files(), ["first", "good"]);
    let (first, repair) = (sandbox.packet("worker-a.1"), sandbox.packet("worker-a.2"));
    assert_eq!(
        (&first["repair"], &repair["repair"]),
        (&json!(null), &json!({"number": 1, "of": 2}))
    );
    assert_eq!(repair["last_failure"]["kind"], "check");
    assert!(
        repair["prompt"].as_str().unwrap().contains("giving up with the reason is a good answer")
    );
    assert_eq!(sandbox.sh("uniq ../folders").stdout.lines().count(), 1);

    let story = "attempt 1: its check command exited 1";
    sandbox.run("flight report-card p").ok().says(story).says("first (+0 -0), good (+0 -0)");
    sandbox.run("flight why p a").ok().says(story);
    sandbox.run("replay flight/p --steps").ok().says("repair 1 of 2 granted");
    assert!(sandbox.read(".ai/flight/p/flight-log.md").contains("got repair 1 of 2"));
    sandbox.assert_no_worktree_is_left();
}

#[test]
fn repairs_stop_at_their_count_or_when_they_get_nowhere() {
    let same = "echo \"error at $(date +%N) in $(git rev-parse HEAD)\"; false";
    let cases = [
        ("", "touch f$N", PICKY, 1, "exited 1"),
        ("--repair 4", "touch f$N", PICKY, 5, "it has had its 4 repairs"),
        ("--repair 4", "touch f", PICKY, 2, "the last one changed no file"),
        ("--repair 4", "touch f$N", same, 3, "it failed so 3 times"),
        ("--repair 4", r#"report '{"done_condition_met": false}'"#, PICKY, 1, "is not repaired"),
        ("--repair 4", "exit 3", PICKY, 1, "is not repaired"),
        ("--repair 4", ASKS, PICKY, 1, "Which port?"),
    ];
    each(
        &cases,
        |case| case.4,
        |(flags, work, check, launches, said)| {
            let sandbox = Sandbox::scripted(&one_leg(json!({"check": check})), work);
            sandbox.fly_scripted(flags, 11).says(said);
            sandbox.run(RESUME).exits(11);
            assert_eq!(sandbox.launches().len(), *launches);
        },
    );
}

#[test]
fn a_conflict_comes_back_as_markers_and_markers_that_remain_fail_it() {
    let work = r#"case $N in 1) echo $CONTRAIL_NODE >> notes ;; 2) cp notes "$SANDBOX/given"; touch more ;;
        *) grep -v '^[<=>]' notes > clean; mv clean notes ;; esac"#;
    let sandbox = Sandbox::scripted(&graph(&[agent_leg("a"), agent_leg("b")], &[]), work);
    sandbox.fly_scripted("--repair 2", 0);
    assert_eq!(sandbox.failure_kinds(), ["conflict", "conflict"]);
    assert!(sandbox.read("../given").contains("<<<<<<<"));
    assert_eq!(sandbox.sh("git show flight/p:notes | sort").stdout, "a\nb\nbase\n");
}

#[test]
fn a_timeout_and_an_unfinished_merge_are_repaired() {
    let merge = "git switch -qc x; echo x > f; git add f; git commit -qm X; git switch -qc y HEAD~; git merge --no-ff --no-commit x";
    for (first, kind) in [("touch f; exec sleep 60", "timeout"), (merge, "unfinished")] {
        let work = format!("if [ $N = 1 ]; then {first}; else touch good; fi");
        let sandbox = Sandbox::scripted(&one_leg(json!({"timeout_secs": 3})), &work);
        sandbox.fly_scripted("--repair 1", 0);
        assert_eq!(sandbox.failure_kinds(), [kind]);
        assert_eq!(sandbox.landed_files(), ["f", "good"]);
    }
}

#[test]
fn a_command_is_repaired_only_by_its_own_key_and_runs_again_from_the_tip() {
    let leg = with(mutating("a", "touch f$CONTRAIL_ATTEMPT"), json!({"check": "test -e f2"}));
    let sandbox = Sandbox::with_repository();
    sandbox.plan(std::slice::from_ref(&leg), &[]);
    sandbox.run(&format!("{RUN} --repair 3")).exits(11);
    sandbox.plan(&[with(leg, json!({"repair": 1}))], &[]);
    sandbox.run(&format!("{RUN} --new")).ok();
    assert_eq!(sandbox.landed_files(), ["f2"]);

    let sandbox = Sandbox::scripted(&one_leg(json!({"check": "false", "repair": 0})), "touch f$N");
    sandbox.fly_scripted("--repair 3", 11);
    assert_eq!(sandbox.launches().len(), 1);
}

#[test]
fn a_repair_waits_for_the_budget() {
    let work =
        r#"touch f$N; report '{"done_condition_met": true, "what_proved": "x", "tokens": 100}'"#;
    let sandbox = Sandbox::scripted(&one_leg(json!({"check": "test -e f2"})), work);
    sandbox.fly_scripted("--repair 1 --budget-tokens 100", 12);
    sandbox.run(&format!("{RESUME} --budget-tokens 1000")).ok().says("200 tokens");
}

#[test]
fn a_kill_at_any_step_runs_no_repair_or_review_twice() {
    let git = find_program("git").unwrap();
    let kill = &format!(r#"{{ echo > "$SANDBOX/there"; {}; }}"#, super::held("killed"));
    let steps =
        ["worker", "reviewer", "check", "add --all", "--full-index", "merge-tree", "update-ref"];
    each(
        &steps,
        |step| step,
        |step| {
            let at = |here: &str| {
                if here == *step {
                    format!("[ $CONTRAIL_ATTEMPT = 1 ] || {kill}")
                } else {
                    ":".into()
                }
            };
            let dag = one_leg(json!({"check": format!("{}; test -e f2", at("check"))}));

            let sandbox = Sandbox::scripted(&dag, &format!("touch f$N; {}", at("worker")));
            sandbox.put_reviewer(&at("reviewer"));
            let shim = format!(
                r#"'{}' "$@"; code=$?; case "$*" in *'{step}'*) [ ! -e "$SANDBOX/worker-a.2.json" ] || {kill} ;; esac; exit $code"#,
                git.display()
            );
            sandbox.put_on_path("git", &shim);
            let driver =
                sandbox.start(&format!("{RUN} --worker worker --reviewer reviewer --repair 1"));
            sandbox.until_written("there");
            crash(driver);
            sandbox.release("killed");
            sandbox.run(RESUME).ok();
            assert_eq!(
                sandbox.launches(),
                ["reviewer a.1", "reviewer a.2", "worker a.1", "worker a.2"]
            );
            assert_eq!((sandbox.landed_nodes().len(), sandbox.landed_files().len()), (1, 2));
            sandbox.assert_no_worktree_is_left();
        },
    );
}

#[test]
fn an_outside_conductor_is_handed_the_repair_and_its_work_is_reviewed() {
    let sandbox = Sandbox::scripted(&one_leg(json!({"check": "test -e good"})), "false");
    sandbox.put_reviewer("");
    sandbox.run("flight arm dag.json --path p --repair 1 --reviewer reviewer").ok();
    for (attempt, file, repair) in
        [(1, "first", json!(null)), (2, "good", json!({"number": 1, "of": 1}))]
    {
        let packet = &sandbox.run("flight next p").ok().json()["packets"][0];
        assert_eq!(packet["repair"], repair);
        sandbox.write(format!("{}/{file}", packet["workdir"].as_str().unwrap()), "");
        sandbox.run(&format!("flight report p a --attempt {attempt}")).ok();
    }
    assert_eq!(sandbox.landed_files(), ["first", "good"]);
    assert_eq!(sandbox.launches(), ["reviewer a.1", "reviewer a.2"]);
}

#[test]
fn rehearse_counts_the_attempts_of_the_worst_case() {
    let sandbox = Sandbox::new();
    let nodes = [agent_leg("a"), with(agent_leg("b"), json!({"repair": 5})), mutating("c", "true")];
    sandbox.plan(&nodes, &[]);
    sandbox.run("flight rehearse dag.json --path p --repair 2").ok().says("at most 10 attempts");
    sandbox.write("contrail.toml", "[flight]\nrepair = 1\n");
    assert_eq!(sandbox.run("flight rehearse dag.json --path p --json").json()["attempts"], 9);
}

#[test]
fn a_bad_glob_count_or_reviewer_is_refused_with_its_place() {
    let sandbox = Sandbox::scripted(&one_leg(json!({})), "true");
    let run = format!("{RUN} --worker worker");
    sandbox.refuses(&format!("{run} --repair 21"), 2).says("from 0 to 20");
    sandbox.refuses(&format!("{run} --reviewer nobody"), 2).says("the reviewer").says("nobody");
    sandbox.refuses(&format!("{run} --reviewer ' '"), 2).says("the reviewer");
    for (dag, place) in [
        (with(one_leg(json!({})), json!({"protect": ["tests/", "[a"]})), "protect[1]"),
        (with(one_leg(json!({})), json!({"protect": ["./tests"]})), "protect[0]"),
        (with(one_leg(json!({})), json!({"protect": "tests"})), "protect"),
        (one_leg(json!({"may_change": [" "]})), "nodes[0].may_change[0]"),
        (one_leg(json!({"repair": -1})), "nodes[0].repair"),
        (one_leg(json!({"repair": 1_u64 << 40})), "nodes[0].repair"),
        (one_leg(json!({"review": "no"})), "nodes[0].review"),
    ] {
        sandbox.write("dag.json", dag.to_string());
        sandbox.refuses(&run, 2).says(place);
    }
}
