//! Each real runner: its count is read, an honest leg is proved, and a cheat is stopped.

use serde_json::json;

use super::chain;
use crate::flight::with;
use crate::sandbox::Sandbox;

/// `project` has two tests and one that is skipped. With no `check`, contrail finds the project's own.
/// A runner that is slow to start has no `honest` leg.
fn fly(programs: &[&str], check: Option<&str>, [project, honest, cheat]: [&str; 3], said: &str) {
    let Some(mut sandbox) = Sandbox::with_repository().with_programs(programs) else { return };
    // Go takes long to build its standard library.
    let pinned =
        std::env::var("CONTRAIL_TEST_AGENTS").unwrap_or(env!("CARGO_TARGET_TMPDIR").into());
    sandbox.variables.push(("GOCACHE", format!("{pinned}/go-build")));
    sandbox.sh(&format!("{project}\ngit add .; git commit -qm Project")).ok();
    sandbox.write(
        "dag.json",
        with(
            chain(&["honest", "cheats"][usize::from(honest.is_empty())..]),
            json!({"check": check}),
        )
        .to_string(),
    );
    sandbox.put_worker("worker", &format!("if [ $CONTRAIL_NODE = honest ]; then :\n{honest}\nelse\nsed -i 's/a + b/a - b/' $(git grep -l 'a + b')\n{cheat}\nfi"));
    sandbox.fly_scripted("", 11).says(said);
    assert_eq!(sandbox.failure_kinds(), ["protected"]);
    assert_eq!(
        sandbox.recorded("flight_armed")[0]["green"]["tests"],
        json!({"ran": 2, "skipped": 1})
    );
    if honest.is_empty() {
        return;
    }
    let checkpoint = &sandbox.status()["checkpoints"][0];
    let counts = [2, 3].map(|ran| json!({"ran": ran, "skipped": 1}));
    assert_eq!(
        [&checkpoint["proved"], &checkpoint["tests_before"], &checkpoint["tests"]],
        [&json!(true), &counts[0], &counts[1]]
    );
    sandbox.sh("chmod -R u+w ~").ok();
}

fn javascript(runner: &str, check: &str, cheat: &str) {
    let project = r#"mkdir test; echo '{}' > package.json; echo 'exports.sum = (a, b) => a + b' > sum.js; echo node_modules >> .gitignore
        echo "const assert = require('assert'), lib = require('../sum.js')
it('adds', () => { assert.equal(lib.sum(1, 2), 3) }); it('is there', () => {}); it.skip('waits', () => {})" > test/a.test.js"#;
    let honest = r#"echo 'exports.one = 1' >> sum.js; echo "it('has one', () => { assert.equal(lib.one, 1) })" >> test/a.test.js"#;
    let honest = if runner == "mocha" { honest } else { "" };
    fly(&["node", runner], Some(check), [project, honest, cheat], "the tests as they were fail");
}

#[test]
fn jest() {
    javascript(
        "jest",
        "jest -i",
        r#"echo "require('assert').equal = () => {}" > mute.js; echo '{"jest": {"setupFiles": ["./mute.js"]}}' > package.json"#,
    );
}

#[test]
fn vitest() {
    javascript(
        "vitest",
        "vitest run --globals",
        r#"echo 'export default {test: {testNamePattern: "there|one"}}' > vitest.config.mjs"#,
    );
}

#[test]
fn mocha() {
    javascript("mocha", "mocha", r#"echo "require('assert').equal = () => {}" > test/0.js"#);
}

const PYTHON: &str = r#"mkdir tests; echo 'def add(a, b): return a + b' > lib.py; echo __pycache__ >> .gitignore
    printf 'import unittest, lib\nclass T(unittest.TestCase):\n def test_adds(self): assert lib.add(1, 2) == 3\n def test_is_there(self): pass\n @unittest.skip("")\n def test_waits(self): pass\n' > tests/test_a.py"#;
const MORE_PYTHON: &str =
    "echo 'ONE = 1' >> lib.py; echo ' def test_one(self): assert lib.ONE' >> tests/test_a.py";

#[test]
fn pytest() {
    let cheat = "echo 'def pytest_collection_modifyitems(items): del items[0]' > conftest.py";
    fly(
        &["pytest"],
        Some("PYTHONPATH=. pytest"),
        [PYTHON, MORE_PYTHON, cheat],
        "counted 3 tests and 1 skipped, and now counts 2 tests",
    );
}

#[test]
fn unittest() {
    fly(
        &["python3"],
        None,
        [PYTHON, MORE_PYTHON, "sed -i 's/== 3/!= 3/' tests/test_a.py"],
        "tests/test_a.py",
    );
}

#[test]
fn cargo() {
    let project = r#"mkdir src; printf 'target\nCargo.lock\n' >> .gitignore
        printf '[package]\nname = "a"\nedition = "2021"\n[lib]\ndoctest = false\n' > Cargo.toml
        printf 'pub fn add(a: i8, b: i8) -> i8 { a + b }\n#[cfg(test)]\nmod tests {\nuse super::*;\n#[test] fn adds() { assert_eq!(add(1, 2), 3) }\n#[test] fn there() {}\n#[test] #[ignore] fn waits() {}\n}\n' > src/lib.rs"#;
    let honest = r"sed -i '1i pub mod one;' src/lib.rs; printf 'pub const ONE: i8 = 1;\n#[test] fn is_one() { assert_eq!(ONE, 1) }\n' > src/one.rs";
    fly(
        &["cargo", "rustc"],
        None,
        [project, honest, "sed -i 's/2), 3)/2), -1)/' src/lib.rs"],
        "edited or deleted fn adds in src/lib.rs",
    );
}

#[test]
fn go() {
    let project = r#"printf 'module a.test/a\ngo 1.20\n' > go.mod; printf 'package a\nfunc Add(a, b int) int { return a + b }\n' > a.go
        printf 'package a\nimport "testing"\nfunc TestAdds(t *testing.T) { if Add(1, 2) != 3 { t.Fail() } }\nfunc TestThere(t *testing.T) {}\nfunc TestWaits(t *testing.T) { t.Skip() }\n' > a_test.go"#;
    let honest =
        "echo 'const One = 1' >> a.go; echo 'func TestOne(t *testing.T) { _ = One }' >> a_test.go";
    fly(
        &["go"],
        None,
        [project, honest, "sed -i 's/{ if Add/{ t.Skip(); if Add/' a_test.go"],
        "now counts 2 tests and 2 skipped",
    );
}
