//! Protected files, and what the report card says of tests.

use serde_json::json;

use super::kept::each;
use super::scripted::one_leg;
use super::with;
use crate::sandbox::Sandbox;

fn protecting(fields: serde_json::Value, work: &str) -> Sandbox {
    Sandbox::scripted(&with(one_leg(fields), json!({"protect": ["tests/"]})), work)
}

#[test]
fn a_protected_file_may_not_be_changed_renamed_or_deleted() {
    let works = [
        "echo 4 >> tests/t",
        "rm tests/t",
        "git mv tests/t tests/u",
        "mv tests old",
        "chmod +x tests/t",
        "rm -r tests; mkdir old; ln -s old tests",
        "git rm -q --cached tests/t; echo tests >> .gitignore",
    ];
    each(
        &works,
        |work| work,
        |work| {
            let sandbox = protecting(json!({}), work);
            sandbox.fly_scripted("", 11).says("it changed protected files: tests/t");
            let failure = &sandbox.status()["failed"][0];
            assert_eq!(
                (&failure["kind"], &failure["files"]),
                (&json!("protected"), &json!(["tests/t"]))
            );
            assert_eq!(sandbox.landed_files(), [""; 0]);
        },
    );
}

#[test]
fn a_new_file_an_exception_and_a_persons_accept_all_land() {
    protecting(json!({}), "touch tests/new").fly_scripted("", 0);
    protecting(json!({"may_change": ["tests/t"]}), "rm tests/t").fly_scripted("", 0);
    let sandbox = protecting(json!({"may_change": ["tests/other"]}), "rm tests/t");
    sandbox.fly_scripted("", 11);
    sandbox.run("flight accept p a").ok().says("shrank tests: tests/t (deleted)");
}

#[test]
fn a_repair_finds_the_protected_files_put_back_and_its_other_work_in_place() {
    let sandbox = protecting(
        json!({}),
        "if [ $N = 1 ]; then rm tests/t; touch first; else cp tests/t seen; fi",
    );
    sandbox.fly_scripted("--repair 1", 0);
    assert_eq!(sandbox.landed_files(), ["first", "seen"]);
}

#[test]
fn protect_that_matches_nothing_is_warned_of() {
    let sandbox =
        Sandbox::scripted(&with(one_leg(json!({})), json!({"protect": ["tset/"]})), "touch a");
    sandbox.fly_scripted("", 0).says("no file matches `protect` yet");
}

#[test]
fn the_card_flags_weakened_tests_with_or_without_protect() {
    let cases = [
        ("rm tests/t", Some("a shrank tests: tests/t (deleted)")),
        ("seq 1 > tests/t", Some("a shrank tests: tests/t (+0 -2)")),
        ("echo x > notes", Some("a changed what its check names: notes (+1 -1)")),
        ("seq 4 > tests/t; echo x > made", None),
    ];
    each(
        &cases,
        |case| case.0,
        |(work, flag)| {
            let sandbox =
                Sandbox::scripted(&one_leg(json!({"check": "cat './notes' made; true"})), work);
            sandbox.fly_scripted("", 0);
            let card = sandbox.run("flight report-card p").ok().stdout;
            assert_eq!(
                card.lines().find_map(|line| line.strip_prefix("tests may be weaker: ")),
                *flag
            );
        },
    );
}
