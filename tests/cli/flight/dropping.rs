//! Keeping some of a night and changing some: `drop`, `revise` and `sync`, and git by hand.

use serde_json::json;

use super::agents::agent_leg;
use super::night::{NIGHT, WRITES};
use super::process::RUN;
use super::terminal::Terminal;
use super::{graph, held, with};
use crate::sandbox::{Sandbox, eventually};

const THREE: &str = "# P\n- [ ] One\n- [ ] Two\n- [ ] Three\n";

/// A complete night of [`THREE`], called `p`.
fn morning(script: &str) -> Option<Sandbox> {
    let sandbox = Sandbox::at_dusk(THREE, script)?;
    sandbox.run(NIGHT).ok();
    Some(sandbox)
}

fn files(sandbox: &Sandbox) -> String {
    sandbox.sh("git diff --name-only --diff-filter=A main flight/p | xargs").stdout.trim().into()
}

#[test]
fn a_landed_leg_is_reverted_the_later_ones_stay_and_its_task_is_open_again() {
    let Some(sandbox) = morning(WRITES) else { return };
    sandbox.run("flight drop tw").ok().says("COMPLETE  p: 2 of 3 done, 1 dropped");
    assert_eq!(files(&sandbox), "one three");
    assert_eq!(sandbox.git_says("show flight/p:PLAN.md"), "# P\n- [x] One\n- [ ] Two\n- [x] Three");
    let text = sandbox.run("flight pr --dry-run").ok().says("## Dropped\n\n- `two`").stdout;
    assert_eq!(text.matches("`two`").count(), 1, "{text}");
    sandbox.refuses("flight drop two", 4).says("out already");
    sandbox.run("flight revise three --note Louder").ok();
    sandbox.put_worker("worker", r#"echo again >> "$CONTRAIL_NODE""#);
    sandbox.take_launches();
    sandbox.run(NIGHT).ok();
    assert_eq!(sandbox.take_launches(), "three.2 two-2.1");
}

#[test]
fn a_revert_that_conflicts_or_is_red_changes_nothing_and_names_what_would_have_to_go() {
    let script = r#"case $CONTRAIL_NODE in one) echo one > list;; two) echo two >> list; touch needed;;
        three) echo three > three;; rework) echo two > list;; esac"#;
    let Some(sandbox) = Sandbox::at_dusk(THREE, script) else { return };
    sandbox.run(&format!("{NIGHT} --check 'test ! -e three || test -e needed'")).ok();
    let tip = sandbox.git_says("rev-parse flight/p");
    sandbox
        .refuses("flight drop p one", 11)
        .says("conflicts in list")
        .says("have to go too: two\n");
    sandbox
        .refuses("flight drop p two", 11)
        .says("the graph's check exited 1")
        .says("have to go too: three\n");
    assert_eq!(sandbox.git_says("rev-parse flight/p"), tip);

    sandbox.run("flight drop p one --rework").ok().says("as the leg rework");
    sandbox.run("flight resume").ok().says("3 of 4 done, 1 dropped");
    assert!(sandbox.packet("worker-rework.1")["prompt"].as_str().unwrap().contains("> +one"));
    assert_eq!(
        sandbox.git_says("show flight/p:list flight/p:PLAN.md"),
        "two\n# P\n- [ ] One\n- [x] Two\n- [x] Three"
    );
}

#[test]
fn a_leg_that_is_running_failed_or_pending_is_pruned_with_what_waits_for_it_and_its_work_is_kept() {
    let dag = graph(
        &["slow", "bad", "fine", "after", "last"].map(agent_leg),
        &[("slow", "after"), ("fine", "after"), ("bad", "last")],
    );
    let script = r#"echo work > $CONTRAIL_NODE; case $CONTRAIL_NODE in slow) touch "$SANDBOX/begun"; sleep 600;; bad) false;; esac"#;
    let sandbox = Sandbox::scripted(&dag, script);
    let driver = sandbox.start(&format!("{RUN} --worker worker"));
    sandbox.until_node_is("bad", "failed");
    eventually("it has begun", || sandbox.exists("../begun"));
    sandbox.run("flight diff p slow").ok().says("+work");
    sandbox.run("flight drop p slow bad").ok();
    assert_eq!(super::process::exit_code(driver), Some(0));
    assert_eq!(
        sandbox.status()["nodes"],
        json!({"slow": "pruned", "bad": "pruned", "fine": "done", "after": "pruned", "last": "pruned"})
    );
    sandbox.run("flight why p after").says("it waited for slow");
    ["slow", "bad"]
        .iter()
        .for_each(|node| _ = sandbox.run(&format!("flight diff p {node}")).ok().says("+work"));
}

#[test]
fn a_note_reaches_a_running_leg_in_its_folder_and_waits_for_a_pending_one() {
    let script = r#"if test -e begun; then echo heard > $CONTRAIL_NODE; else touch begun "$SANDBOX/begun"; sleep 600; fi"#;
    let sandbox = Sandbox::scripted(&graph(&["a", "b"].map(agent_leg), &[("a", "b")]), script);
    let driver = sandbox.start(&format!("{RUN} --worker worker"));
    eventually("it has begun", || sandbox.exists("../begun"));
    for words in ["b --note First", "b --note Second", "--note 'Tidy up'", "a --note 'Use tabs'"] {
        sandbox.run(&format!("flight revise p {words}")).ok();
    }
    assert_eq!(super::process::exit_code(driver), Some(0));
    assert_eq!(sandbox.take_launches(), "a.1 a.1 b.1 revision.1");
    assert_eq!(
        [&sandbox.packet("worker-a.1")["note"], &sandbox.packet("worker-b.1")["note"]],
        ["Use tabs", "First\n\nSecond"]
    );
    sandbox.offer_as_golden("steered");
    assert!(sandbox.failure_kinds().is_empty());
}

#[test]
fn a_note_that_comes_during_the_check_is_worked_in_after_the_landing() {
    let check = format!(r#"touch "$SANDBOX/checking"; {}"#, held("check"));
    let sandbox = Sandbox::scripted(
        &graph(&[with(agent_leg("a"), json!({"check": check}))], &[]),
        "echo $N > a",
    );
    let driver = sandbox.start(&format!("{RUN} --worker worker"));
    eventually("it is being checked", || sandbox.exists("../checking"));
    sandbox.run("flight revise p a --note Late").ok();
    sandbox.release("check");
    assert_eq!(super::process::exit_code(driver), Some(0));
    assert_eq!(sandbox.packet("worker-a.2")["note"], "Late");
}

#[test]
fn on_a_terminal_new_work_is_offered_to_be_flown() {
    let Some(sandbox) = morning(WRITES) else { return };
    let Some(terminal) = Terminal::open(&sandbox, "contrail flight revise --note More") else {
        return;
    };
    terminal.reply("Fly on now", "y");
    sandbox.until_node_is("revision", "done");
}

#[test]
fn sync_works_while_flying_and_after_a_commit_by_hand_and_takes_what_the_remote_has() {
    let Some(sandbox) = Sandbox::at_dusk(
        THREE,
        &format!("{WRITES}; test $CONTRAIL_NODE != two || {{ {}; }}", held("two")),
    ) else {
        return;
    };
    let driver = sandbox.start(NIGHT);
    sandbox.until_node_is("two", "running");
    sandbox.sh("touch fix; git add fix; git commit -qm Fix; contrail flight sync").ok();
    sandbox.release("two");
    assert_eq!(super::process::exit_code(driver), Some(0));
    sandbox.sh("git switch -q flight/p; touch hand; git add hand; git commit -qm Hand; git switch -q main").ok();
    sandbox.sh("git clone -q . ../hub; git remote add origin ../hub; git fetch -q; git branch -qu origin/main").ok();
    sandbox.sh("cd ../hub; sed -i.old 's/Three/Three\\n- [ ] Four/' PLAN.md; git -c user.name=Bob -c user.email=b@localhost commit -qam Four").ok();
    sandbox.run("flight sync").ok().says("COMPLETE");
    assert_eq!(
        sandbox.git_says("show flight/p:PLAN.md"),
        "# P\n- [x] One\n- [x] Two\n- [x] Three\n- [ ] Four"
    );
    sandbox.sh("git merge-base --is-ancestor origin/main flight/p && git cat-file -e flight/p:fix && git cat-file -e flight/p:hand").ok();
    assert!(!sandbox.run("flight diff").stdout.contains("+- [ ] Four"));
}

#[test]
fn a_conflict_goes_to_the_worker_and_lands_with_both_parents() {
    let script = r#"case $CONTRAIL_NODE.$N in merge.1) ;; merge.2) sed -i.old '/^[<=>]\{7\}/d' one tests/t; rm one.old tests/t.old;;
        merge-2.*) echo weaker > tests/t;; *) echo ours > $CONTRAIL_NODE; mkdir -p tests; echo $CONTRAIL_NODE >> tests/t;; esac"#;
    let Some(sandbox) = Sandbox::at_dusk(THREE, script) else { return };
    sandbox
        .run(&format!("{NIGHT} --repair 1 --check 'test ! -e tests/t || grep one tests/t'"))
        .ok();
    sandbox.sh("mkdir -p tests .github/workflows; echo theirs | tee one tests/t .github/workflows/ci.yml; git add .; git commit -qm Theirs").ok();
    sandbox.run("flight sync").ok().says("as the leg merge");
    sandbox.run("flight resume").ok();
    assert_eq!(sandbox.git_says("show flight/p:one"), "ours\ntheirs");
    assert_eq!(sandbox.git_says("rev-parse flight/p^2"), sandbox.git_says("rev-parse main"));
    sandbox.run("flight sync").ok().says("already");

    sandbox.sh("echo other > tests/t; git commit -qam Other; contrail flight sync").ok();
    sandbox.run("flight resume").exits(11);
}

#[test]
fn what_contrail_says_follows_a_revert_or_a_rebase_by_hand() {
    for revert in ["git revert --no-edit HEAD", "git rm -q three; git commit -qm Unwanted"] {
        let Some(sandbox) = morning(WRITES) else { return };
        sandbox.sh(&format!("git switch -q flight/p; {revert}; git switch -q main")).ok();
        sandbox
            .run("flight pr --dry-run")
            .ok()
            .says("2 of 3 done, 1 dropped")
            .says("## Dropped\n\n- `three`");
    }
    let Some(sandbox) = morning(WRITES) else { return };
    sandbox
        .sh("git rebase -X theirs --onto flight/p~2 flight/p~1 flight/p; git switch -q main")
        .ok();
    sandbox.run("flight status").ok().says("BLOCKED").says("contrail flight drop p two");
    sandbox.run("flight pr --dry-run").ok().says("**BLOCKED**");
    sandbox.run("flight drop p two").ok().says("COMPLETE  p: 2 of 3 done, 1 dropped");
    assert_eq!(files(&sandbox), "one three");
}

#[test]
fn a_revert_counts_under_a_later_landing_and_one_that_is_taken_off_blocks_the_flight() {
    let Some(sandbox) = morning(WRITES) else { return };
    sandbox.sh("contrail flight drop three; git branch -f flight/p flight/p^").ok();
    sandbox.run("flight status").ok().says("BLOCKED").says("the dropped work of three again");
    sandbox.run("flight drop three").ok().says("COMPLETE");
    assert_eq!(files(&sandbox), "one two");

    let Some(sandbox) = morning(WRITES) else { return };
    sandbox.run("flight revise one --note Again").ok();
    sandbox.sh("git switch -q flight/p; git revert --no-edit HEAD; git switch -q main").ok();
    sandbox.put_worker("worker", "echo again >> one");
    sandbox.run("flight resume").ok().says("COMPLETE  p: 2 of 3 done, 1 dropped");
}

#[test]
fn an_accepted_change_to_a_protected_file_is_not_called_repaired() {
    let Some(sandbox) = Sandbox::at_dusk("# P\n- [ ] One", "echo '# $N' >> Makefile") else {
        return;
    };
    sandbox.run(&format!("{NIGHT} --protect Makefile")).exits(11);
    sandbox.run("flight accept").ok();
    for said in ["flight report-card", "flight pr --dry-run"]
        .map(|it| sandbox.run(it).ok().stdout.to_lowercase())
    {
        assert!(
            said.contains("despite")
                && said.contains("protected files")
                && !said.contains("repaired"),
            "{said}"
        );
    }
}

#[test]
fn a_leg_that_is_being_checked_behind_another_is_dropped_at_once() {
    let check = format!(r#"touch "$SANDBOX/checking-$CONTRAIL_NODE"; {}"#, super::held("check"));
    let mut dag = graph(&["a", "b"].map(agent_leg), &[]);
    dag["check"] = check.into();
    let script =
        format!("[ $CONTRAIL_NODE = a ] || {{ {}; }}; touch $CONTRAIL_NODE", super::held("b"));
    let sandbox = Sandbox::scripted(&dag, &script);
    let driver = sandbox.start(&format!("{RUN} --worker worker --land-jobs 2 --no-preflight"));
    eventually("a is being checked", || sandbox.exists("../checking-a"));
    sandbox.release("b");
    eventually("b is being checked", || sandbox.exists("../checking-b"));
    sandbox.run("flight drop p b").ok();
    sandbox.release("check");
    assert_eq!(super::process::exit_code(driver), Some(0));
    assert_eq!(sandbox.landed_nodes(), ["a"]);
}
