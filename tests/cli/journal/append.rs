use serde_json::json;

use super::{TOKEN, seqs, three_notes};
use crate::sandbox::Sandbox;

#[test]
fn a_note_comes_back_with_the_same_values() {
    let sandbox = Sandbox::new();
    let data = r#"{"z":123456789012345678901234567890,"a":[1.50,"解析"]}"#;
    sandbox.run(&format!("append note/a seen --data '{data}'")).ok().says("version 1");
    sandbox.run("log --json").ok().says(&format!(r#""data":{data}}}"#));
    sandbox.run("verify").ok().says("1 event in 1 stream");
}

#[test]
fn each_stream_has_its_own_versions_and_chain() {
    let events = three_notes().events("");
    let places: Vec<_> = events.iter().map(|it| json!([it["stream"], it["version"]])).collect();
    assert_eq!(json!(places), json!([["note/a", 1], ["note/b", 1], ["note/a", 2]]));
    assert_eq!(seqs(&events), [1, 2, 3]);
    assert_eq!(events[1]["prev"], "0".repeat(64));
    assert_eq!(events[2]["prev"], events[0]["hash"]);
    assert_eq!(events[0]["actor"], json!({"name": "tester", "role": "person"}));
}

#[test]
fn a_key_is_looked_at_before_the_expected_version() {
    let sandbox = Sandbox::new();
    let append = r#"append note/a t --key k --expect-version 0 --json --data '{"n":1}'"#;
    let first = sandbox.run(append).ok().json();
    assert_eq!(sandbox.run(&append.replace(":1", ": 1")).ok().json(), first);
    sandbox.refuses(&append.replace(":1", ":2"), 3).says(r#"key "k" belongs to version 1"#);
    sandbox.refuses(&append.replace(" t ", " other "), 3).says(r#"key "k""#);
    assert_eq!(sandbox.run(&append.replace("note/a", "note/b")).ok().json()["seq"], 2);
}

#[test]
fn a_stale_expected_version_is_a_conflict() {
    let sandbox = three_notes();
    sandbox.refuses("append note/a t --expect-version 1", 3).says("at version 2, not 1");
    sandbox.refuses("append note/new t --expect-version 1", 3).says("at version 0, not 1");
    sandbox.run("append note/a t --expect-version 2").ok().says("version 3");
}

#[test]
fn data_comes_from_a_file_or_stdin_as_people_save_it() {
    let sandbox = Sandbox::new();
    let saved = "\u{feff}{\r\n  \"a\": \"é\"\r\n}\r\n\r\n";
    sandbox.write("my data.json", saved);
    sandbox.run("append note/a t --data '@my data.json'").ok();
    sandbox.run_with_input("append note/a t --data -", saved).ok();
    assert_eq!(sandbox.run("log --json").stdout.matches(r#""data":{"a":"é"}}"#).count(), 2);
}

#[test]
fn bad_input_is_refused_by_name() {
    let sandbox = three_notes();
    for (arguments, problem) in [
        ("deploys t", "not a stream's name"),
        ("memo/a t", r#"no stream kind "memo""#),
        ("note/a ' '", "type is blank"),
        ("note/a t --key ''", "key is blank"),
        ("'note/a\x1b' t", "control character"),
        ("note/a t --data [1]", "must be a JSON object"),
        ("note/a t --data {a:1}", "not valid JSON"),
        ("note/a t --data @absent.json", "cannot read absent.json"),
    ] {
        sandbox.refuses(&format!("append {arguments}"), 2).says(problem);
    }
}

#[test]
fn each_limit_lets_its_last_value_through() {
    let sandbox = Sandbox::new();
    let sized = |bytes: usize| format!(r#"{{"a":"{}"}}"#, "x".repeat(bytes - 8));
    let nested = |depth| format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth));
    for (most, past, limit) in
        [(sized(1 << 20), sized((1 << 20) + 1), "1 MiB"), (nested(128), nested(129), "128")]
    {
        sandbox.run_with_input("append note/a t --force --data -", most).ok();
        sandbox.write("past.json", past);
        sandbox.refuses("append note/a t --data @past.json", 2).says(&format!("limit of {limit}"));
    }
    sandbox.run(&format!("append note/a {}", "t".repeat(512))).ok();
    sandbox.refuses(&format!("append note/a {}", "t".repeat(513)), 2).says("limit of 512");
    sandbox.sh("contrail export | contrail verify --file -").ok().says("3 events");
}

#[test]
fn a_batch_is_all_or_nothing() {
    let sandbox = three_notes();
    let head = sandbox.head();
    let credential = format!(r#"{{"stream":"note/c","type":"{TOKEN}"}}"#);
    for (bad, code, problem) in [
        (r#"{"stream":"note/c","type":"t","expect_version":0}"#, 3, "at version 1, not 0"),
        (r#"{"stream":"note/a","type":"t","key":"k1"}"#, 3, "which differs"),
        (r#"{"stream":"note/c","type":"t","expect_verson":1}"#, 2, "expect_version"),
        (r#"{"stream":"note/c"}"#, 2, "is missing"),
        (r#"{"stream":"note/c","#, 2, "not valid JSON"),
        (&credential, 5, "GitHub token"),
    ] {
        let batch = format!("{{\"stream\":\"note/c\",\"type\":\"t\"}}\n\n{bad}\n");
        let run = sandbox.run_with_input("append --batch --json", batch).exits(code);
        assert_eq!(run.says("line 3: ").says(problem).says("hint: ").stdout, "");
        assert_eq!(sandbox.head(), head);
    }
}

#[test]
fn a_batch_with_keys_is_safe_to_repeat() {
    let sandbox = Sandbox::new();
    let line = |key| format!("{{\"stream\":\"note/a\",\"type\":\"t\",\"key\":\"{key}\"}}\r\n");
    let batch = format!("\u{feff}{}\r\n{}", line("x"), line("y"));
    sandbox.run_with_input("append --batch", &batch).ok().says("appended 2 events");
    let again = sandbox.run_with_input("append --batch --json", batch + &line("z")).ok();
    assert_eq!(again.json_lines(), sandbox.events(""));
    assert_eq!(seqs(&again.json_lines()), [1, 2, 3]);
}

#[test]
fn a_credential_is_refused_in_every_field_and_never_shown() {
    let sandbox = Sandbox::new();
    let in_data = format!(r#"append note/a t --data '{{"log":["saw {TOKEN}"]}}'"#);
    for arguments in [
        &in_data,
        &format!("append note/{TOKEN} t"),
        &format!("append memo/{TOKEN} t"),
        &format!("append note/a {TOKEN}"),
        &format!("append note/a t --key {TOKEN}"),
    ] {
        let run = sandbox.refuses(&format!("-vv {arguments}"), 5).says("GitHub token");
        assert!(!run.stderr.contains(TOKEN), "{run:#?}");
    }
    sandbox.run(&format!("{in_data} --force")).ok();
    sandbox.run("log").ok().says(TOKEN);
}

#[test]
fn the_local_stream_takes_no_raw_events() {
    let adopt = r#"append local/journal stream_adopted --data '{"stream":"note/a"}'"#;
    three_notes().refuses(adopt, 4).says("only contrail itself");
}

#[test]
fn a_repeated_key_writes_nothing() {
    let sandbox = super::three_notes();
    let file = || std::fs::read(super::database_path(&sandbox)).unwrap();
    let before = file();
    sandbox.run(r#"append note/a opened --key k1 --data '{"word":"first"}'"#).ok().says("already");
    assert!(file() == before);
}
