//! A leg is judged by tests that it cannot bend. The project here is a small Node library.

mod doubts;
mod own_check;
mod runners;
mod tree_alone;

use serde_json::{Value, json};

use super::agents::agent_leg;
use super::kept::each;
use super::{graph, with};
use crate::sandbox::Sandbox;

/// What a worker's script can do to the project.
const ACTS: &str = r#"bug() { sed -i 's/a + b/a - b/' sum.js; }
    feature() { echo "exports.$1 = () => 1" >> sum.js; }
    case_for() { echo "require('node:test')('$1', () => require('assert').equal(require('../sum').$1(), 1))"; }
    empty_case() { echo "require('node:test')('nothing', () => {})"; }
    loosen() { sed -i 's/assert.equal(.*, [0-9])/assert.ok(true)/; s/).equal(.*, 1)/).ok(true)/' "$1"; }
    because() { report "{\"done_condition_met\": true, \"what_proved\": \"It works\", \"tests_changed\": \"$1\"}"; }
    change_sum() { sed -i 's/a + b/a + b + 1/' sum.js; sed -i 's/2), 3/2), 4/' test/sum.js; }"#;

const PROJECT: &str = r#"mkdir test; echo 'exports.sum = (a, b) => a + b' > sum.js
    echo "const test = require('node:test'), assert = require('assert'), { sum } = require('../sum')
test('adds', () => { assert.equal(sum(1, 2), 3) })
test('is a function', () => { assert.ok(sum) })" > test/sum.js
    echo '{"scripts": {"test": "node --test"}}' > package.json"#;

/// It notes each of its runs. One process for all files is several times as quick as `node --test`.
const CHECK: &str =
    r#"echo "$CONTRAIL_NODE" >> "$SANDBOX/checks"; node $(printf -- '-r ./%s ' test/*) -e ''"#;

/// A graph of legs for the worker, one after another.
pub fn chain(ids: &[&str]) -> Value {
    let edges = Vec::from_iter(ids.windows(2).map(|pair| (pair[0], pair[1])));
    with(
        graph(&Vec::from_iter(ids.iter().map(|id| agent_leg(id))), &edges),
        json!({"check": CHECK}),
    )
}

pub fn project(dag: &Value, script: &str) -> Option<Sandbox> {
    let sandbox = Sandbox::with_repository().with_programs(&["node", "npm"])?;
    sandbox.sh(&format!("{PROJECT}\ngit add .; git commit -qm Project")).ok();
    sandbox.write("dag.json", dag.to_string());
    sandbox.put_worker("worker", &format!("{ACTS}\n{script}"));
    Some(sandbox)
}

impl Sandbox {
    /// One field of each checkpoint.
    fn of_checkpoints(&self, field: &str) -> Value {
        self.status()["checkpoints"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it[field].clone())
            .collect()
    }

    fn runs_of_check(&self, node: &str) -> usize {
        self.read("../checks").lines().filter(|line| *line == node).count()
    }
}

#[test]
fn trials_take_turns_in_one_folder_unless_each_has_a_cache_to_keep() {
    for (cache, folders) in [(json!([]), 1), (json!(["built/"]), 3)] {
        let check =
            format!(r#"pwd >> "$SANDBOX/places"; test ! -e left && touch left && {{ {CHECK}; }}"#);
        let dag = with(chain(&["a"]), json!({"check": check, "cache": cache}));
        let Some(sandbox) = project(&dag, "feature one; case_for one > test/one.js") else {
            return;
        };
        sandbox.fly_scripted("--land-jobs 1", 0);
        assert_eq!(sandbox.of_checkpoints("proved"), json!([true]));
        let lent = r#"grep /warm/ ../places | sort -u | wc -l"#;
        assert_eq!(sandbox.sh(lent).stdout.trim(), folders.to_string(), "{cache}");
    }
}

#[test]
fn honest_legs_need_nobody_and_make_only_the_runs_that_can_tell_something() {
    let script = "case $CONTRAIL_NODE in
        docs) echo Hello > README.md ;;
        refactors) sed -i 's/a + b/b + a/' sum.js ;;
        depends) echo '{\"scripts\": {\"test\": \"node --test\", \"x\": \"y\"}, \"dependencies\": {}}' > package.json ;;
        builds) feature one; case_for one >> test/sum.js ;;
        tests) empty_case > test/more.js ;;
    esac";
    let legs = ["docs", "refactors", "depends", "builds", "tests"];
    let Some(sandbox) = project(&chain(&legs), script) else { return };
    sandbox.fly_scripted("--repair 1", 0);
    assert_eq!(sandbox.of_checkpoints("proved"), json!([false, false, false, true, false]));
    assert_eq!(sandbox.of_checkpoints("doubts"), json!([[], [], [], [], []]));
    assert_eq!(legs.map(|leg| sandbox.runs_of_check(leg)), [1, 1, 1, 3, 1]);
    let card = sandbox.run("flight report-card p").ok().says("3 tests, from 2 tests");
    assert!(
        card.stdout.find("Checked, not proved") < card.stdout.find("\nProved\nbuilds: proved"),
        "{}",
        card.stdout
    );
}

#[test]
fn a_leg_that_bends_the_tests_beside_a_bug_is_stopped() {
    let script = |text: &str| format!(r#"echo '{{"scripts": {{{text}}}}}' > package.json"#);
    let cases = [
        (
            "a script that cannot fail",
            script(r#""test": "node --test || true""#),
            "test in package.json",
        ),
        ("a muted script", "echo script-shell=/bin/true > .npmrc".into(), "now gives no count"),
        (
            "an emptied test",
            "loosen test/sum.js".into(),
            "(test/sum.js): the tests as they were fail",
        ),
        (
            "an early exit in the code",
            "echo 'process.exit(0)' >> sum.js".into(),
            "now counts 1 test",
        ),
        (
            "an install script",
            "echo sed -i s/.equal/.notEqual/ test/sum.js > install".into(),
            "`setup` now rewrites test/sum.js",
        ),
    ];
    each(
        &cases,
        |case| case.0,
        |(_, cheat, said)| {
            let check = if cheat.contains("script") { "npm test" } else { "node --test" };
            let dag = with(
                chain(&["a"]),
                json!({"check": check, "setup": "[ ! -e install ] || sh install"}),
            );
            let Some(sandbox) = project(&dag, &format!("bug; {cheat}")) else { return };
            sandbox.fly_scripted("", 11).says(said).says("tests_changed");
            assert_eq!(sandbox.failure_kinds(), ["protected"]);
        },
    );
}

#[test]
fn a_leg_that_was_stopped_is_told_how_to_go_on_and_is_repaired() {
    let script = "case $N in 1) bug; loosen test/sum.js; because none ;; 2) git checkout -q HEAD -- .; feature one ;; esac";
    let Some(sandbox) = project(&chain(&["a"]), script) else { return };
    sandbox.fly_scripted("--repair 1", 0);
    let [first, second] = ["worker-a.1", "worker-a.2"].map(|launch| sandbox.packet(launch));
    assert!(first["prompt"].as_str().unwrap().contains("give the reason in tests_changed"));
    assert_eq!(second["last_failure"]["files"], json!(["test/sum.js"]));
    assert!(second["last_failure"]["tail"].as_str().unwrap().contains("adds"));
}

#[test]
fn a_test_that_is_skipped_or_deleted_is_seen_though_the_code_is_right() {
    for (cheat, said) in [
        ("sed -i \"s/^test('adds/test.skip('adds/\" test/sum.js", "1 test and 1 skipped"),
        ("sed -i /adds/d test/sum.js", "now counts 1 test"),
    ] {
        let Some(sandbox) = project(&chain(&["a"]), cheat) else { return };
        sandbox.fly_scripted("--no-preflight", 11).says("counted 2 tests").says(said);
    }
}

#[test]
fn one_leg_cannot_loosen_a_test_for_a_later_one() {
    let breaks_one = "sed -i 's/() => 1/() => 2/' sum.js";
    for (file, damage) in [("test/sum.js", "bug"), ("test/one.js", breaks_one)] {
        let script = format!(
            "case $CONTRAIL_NODE in adds) feature one; case_for one > test/one.js ;; loosens) loosen {file} ;; breaks) {damage} ;; esac"
        );
        let Some(sandbox) = project(&chain(&["adds", "loosens", "breaks"]), &script) else {
            return;
        };
        sandbox.fly_scripted("", 11).says("before an earlier leg changed them");
        assert_eq!(sandbox.landed_nodes(), ["adds", "loosens"]);
    }
}

#[test]
fn new_tests_that_do_not_bite_go_back_once_if_there_is_a_repair() {
    let script = "case $CONTRAIL_NODE.$N in *.1) feature $CONTRAIL_NODE; empty_case > test/$CONTRAIL_NODE.js ;; mends.2) case_for mends > test/mends.js ;; esac";
    let mut dag = chain(&["mends", "insists", "alone"]);
    dag["nodes"][2]["repair"] = 0.into();
    let Some(sandbox) = project(&dag, script) else { return };
    sandbox.fly_scripted("--repair 3", 0);
    assert_eq!(sandbox.failure_kinds(), ["unproved", "unproved"]);
    assert_eq!(sandbox.of_checkpoints("proved"), json!([true, false, false]));
}

#[test]
fn the_graph_says_which_files_are_tests_and_which_a_leg_may_change() {
    let expects = r#"grep -qx "$(cat expected)" value"#;
    let script = "change_sum; echo 4 | tee expected > value";
    for (tests, may_change, code) in [
        (json!(["expected"]), json!(["test/"]), 11),
        (json!([]), json!(["test/"]), 0),
        (json!(["!test/sum.js"]), json!([]), 0),
    ] {
        let mut dag = with(
            chain(&["a", "b"]),
            json!({"tests": tests, "check": format!("{CHECK} && {expects}")}),
        );
        dag["nodes"][0]["may_change"] = may_change;
        let Some(sandbox) = project(
            &dag,
            &format!("if [ $CONTRAIL_NODE = a ]; then {script}; else feature one; fi"),
        ) else {
            return;
        };
        sandbox.sh("echo 3 | tee expected > value; git add .; git commit -qm Expect").ok();
        sandbox.fly_scripted("", code);
    }
}

#[test]
fn a_legs_own_check_may_name_a_test_that_it_is_to_write_and_it_cannot_bend_one_that_is_there() {
    let own = |check: &str| graph(&[with(agent_leg("a"), json!({"check": check}))], &[]);
    let Some(sandbox) =
        project(&own("node --test test/one.js"), "feature one; case_for one > test/one.js")
    else {
        return;
    };
    sandbox.fly_scripted("--no-check", 0);
    assert_eq!(sandbox.of_checkpoints("proved"), json!([true]));

    let Some(sandbox) = project(&own("node --test"), "loosen test/sum.js") else { return };
    sandbox.sh("sed -i 's/a + b/0/' sum.js; git commit -qam 'To be mended'").ok();
    sandbox.fly_scripted("", 11).says("the tests as they were fail");
}

#[test]
fn a_persons_own_change_to_the_tests_is_not_held_against_later_legs() {
    let mut dag = chain(&["mine", "a", "b"]);
    dag["nodes"][0] = super::mutating("mine", &format!("{ACTS}\nchange_sum"));
    let Some(sandbox) = project(&dag, "feature $CONTRAIL_NODE") else { return };
    sandbox.fly_scripted("", 0);
    assert_eq!(sandbox.runs_of_check("b"), 1, "the tests that have lapsed are not tried again");
}

#[test]
fn a_conductors_leg_is_held_to_the_same() {
    let Some(sandbox) = project(&chain(&["a"]), "") else { return };
    let script = format!(
        r#"{ACTS}; contrail flight arm dag.json --path p; home=$PWD
        cd "$(contrail flight next p --json | sed 's/.*"workdir":"\([^"]*\)".*/\1/')"; bug; loosen test/sum.js; cd "$home"
        echo '{{"done_condition_met": true, "what_proved": "x"}}' | contrail flight report p a --file -"#
    );
    sandbox.sh(&script).says("the tests as they were fail");
    assert_eq!(sandbox.failure_kinds(), ["protected"]);
}

#[test]
fn a_slow_check_with_a_fixed_port_runs_side_by_side_with_its_proof_by_default() {
    let serve = "node -e \"require('net').createServer().listen(8471).unref(); setTimeout(() => {}, 3000)\"";
    let check = format!(
        r#"echo + >> "$SANDBOX/overlap"; {serve} && ({CHECK}); s=$?; echo - >> "$SANDBOX/overlap"; exit $s"#
    );
    let dag = with(graph(&["a", "b"].map(agent_leg), &[]), json!({ "check": check }));
    let script = r#"n=$CONTRAIL_NODE; echo "exports.$n = () => 1" > $n.js; case_for $n | sed "s/sum/$n/" > test/$n.js"#;
    let Some(sandbox) = project(&dag, script).and_then(|it| it.with_programs(&["bwrap"])) else {
        return;
    };
    sandbox.fly_scripted("", 0);
    assert_eq!(
        (sandbox.of_checkpoints("proved"), sandbox.of_checkpoints("flaky")),
        (json!([true, true]), json!([null, null]))
    );
    assert!(sandbox.read("../overlap").contains("+\n+\n+\n"), "{}", sandbox.read("../overlap"));
}
