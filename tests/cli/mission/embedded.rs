//! The verbs, with nothing but the journal behind them.

use std::fs;

use serde_json::json;

use super::{FOLDER, Fixture, ID, LAUNCH, NAME, RETURN, SEAT, TEXT, each, prepare};

#[test]
fn create_adds_versions_where_the_name_is_held() {
    let fixture = Fixture::new();
    let first = fixture.create("abc", "--domain story --session beds").ok().json();
    assert_eq!([&first["name"], &first["version"]], [&json!(NAME), &json!(1)]);
    assert_eq!(first["sha256"], "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    fixture.declines("create NAME --text-file prompt.txt", 4).says("latest version");

    let trace = first["trace"].as_str().unwrap();
    let second = fixture.create("abc\n", &format!("--domain eng --trace {trace}")).ok().json();
    assert_eq!(second["reference"], format!("miadi-tracing:story/prompt/{NAME}@2"));
    assert_eq!(fixture.mission("resolve NAME --json").ok().json()["versions"], json!([1, 2]));
    fixture.mission(&format!("observe --trace {trace} --kind research --summary Deeper")).ok();
    let seen =
        fixture.mission(&format!("resolve miadi-tracing:story/trace/{trace} --json")).ok().json();
    assert_eq!(
        json!([seen["name"], seen["session"], seen["observations"]]),
        json!([NAME, "beds", 3])
    );
    fixture.declines("resolve NAME --domain creative", 4);
}

#[test]
fn text_comes_back_byte_for_byte() {
    let fixture = Fixture::new();
    let largest = "\u{1}".repeat(128 * 1024);
    for (version, text) in (1..).zip([TEXT, "\u{feff}marked\r", "\n\nblank lines\n\n", &largest]) {
        let trace = fixture.create(text, "").ok().json()["trace"].as_str().unwrap().to_owned();
        fixture
            .mission(&prepare(&trace, SEAT).replace("version 1", &format!("version {version}")))
            .ok();
        assert!(
            fixture.mission(&format!("prompt NAME.v{version}")).ok().stdout == text,
            "{version}"
        );
    }
    assert_eq!(fixture.mission("prompt ID --json").ok().json()["text"], TEXT);
    fixture.create(&format!("{largest}x"), "").exits(2);
}

#[test]
fn bad_input_is_refused_and_leaves_nothing() {
    let fixture = Fixture::new();
    let trace = fixture.trace();
    fixture.write("blank.txt", " \n");
    fixture.write("latin.txt", b"caf\xe9");
    let seated = |flags: &str| prepare(&trace, &format!("{SEAT} {flags}"));
    for (arguments, code, problem) in [
        ("create garden --text-file prompt.txt".into(), 2, "not a prompt's name"),
        ("create NAME/../x --text-file prompt.txt".into(), 2, "not a prompt's name"),
        ("create NAME --text-file blank.txt".into(), 2, "blank"),
        ("create NAME --text-file latin.txt".into(), 2, "UTF-8"),
        ("create NAME --text-file prompt.txt --domain poetry".into(), 2, "ceremony"),
        (seated("--run"), 2, "never launches"),
        (seated("--launch"), 2, "never launches"),
        (seated("--authorized-by ops"), 2, "never launches"),
        (seated("--episode --run"), 9, "only a launch"),
        (seated("--add-dir --run"), 9, "only a launch"),
        (prepare(&trace, "--launcher tide --seat --run"), 9, "only a launch"),
        (seated("--session a:b"), 2, "cannot name"),
        (seated("").replace("version 1", "version latest"), 2, "latest"),
        (seated("").replace("version 1", "version 7"), 4, "no version 7"),
        (prepare(&"a".repeat(32), SEAT), 4, "no trace"),
        (prepare(&trace, "--seat mia"), 2, "--launcher tide"),
        (prepare(&trace, &format!("--seat-command {}", "x".repeat(9000))), 2, "command line"),
        ("show ID".into(), 4, "no mission"),
        ("prompt ../x".into(), 4, "no mission"),
        (LAUNCH.into(), 4, "no mission"),
        (format!("observe --trace {trace} --kind return --summary x"), 2, "belongs to a mission"),
        ("observe ID --kind execution --summary x".into(), 2, "research"),
    ] {
        fixture.declines(&arguments, code).says(problem);
    }
    assert!(!fixture.exists("../home/.miadi"));
}

#[test]
fn a_version_prepares_once_and_a_dry_run_leaves_no_record() {
    let fixture = Fixture::new();
    let trace = fixture.trace();
    fixture.declines(&prepare(&trace, &format!("{SEAT} --dry-run")), 0).says("preparation");
    assert!(!fixture.exists(FOLDER));
    fixture.mission(&prepare(&trace, SEAT)).ok();
    fixture.declines(&prepare(&trace, SEAT), 4).says("prepares once");
    fixture.declines(RETURN, 4).says("not been launched");
    for word in ["", "--authorized-by", "--authorized-by ' '"] {
        fixture.declines(&format!("launch ID {word}"), 3).says("explicit word");
    }
    fixture.finish(fixture.mission_command(LAUNCH).env("CONTRAIL_FLIGHT", "night")).exits(3);
    assert_eq!(each(&fixture.mission("list --json").ok().json(), "state"), json!(["prepared"]));
}

#[test]
fn the_files_are_projections_and_the_brief_holds_no_prompt_text() {
    let fixture = Fixture::new();
    fixture.prepared(SEAT);
    let files = ["mission.json", "brief.md"].map(|name| format!("{FOLDER}/{name}"));
    let [record, brief] = files.each_ref().map(|file| fixture.read(file));
    assert_eq!(serde_json::from_str::<serde_json::Value>(&record).unwrap(), fixture.record());
    for part in
        [format!("{NAME}@1"), format!("prompt {ID}"), "at once".into(), "--kind return".into()]
    {
        assert!(brief.contains(&part), "{part}\n{brief}");
    }
    assert!(!brief.contains("Dig the beds") && !record.contains("Dig the beds"));

    fs::remove_dir_all(fixture.workspace.join(FOLDER)).unwrap();
    fixture.run("rebuild --check").exits(1).says("brief.md");
    fixture.run("rebuild").ok();
    assert_eq!(files.each_ref().map(|file| fixture.read(file)), [record, brief]);
    assert!(fixture.workspace.join(&files[1]).metadata().unwrap().permissions().readonly());
    fixture.run("verify").ok();
}

#[test]
fn raw_append_meets_the_same_rules() {
    let fixture = Fixture::new();
    fixture.prepared(SEAT);
    let events = fixture.events("");
    let stream =
        events.iter().find(|it| it["type"] == "mission_prepared").unwrap()["stream"].as_str();
    let append =
        |event: &str, data: &str| format!("append {} {event} --data '{data}'", stream.unwrap());
    let authorized = append("launch_authorized", r#"{"authorized_by":"ops"}"#);
    fixture.refuses(&append("launch_authorized", "{}"), 4).says("authorized_by");
    fixture
        .refuses(&append("launch_authorized", r#"{"authorized_by":" "}"#), 4)
        .says("explicit word");
    fixture
        .refuses(&append("observed", r#"{"kind":"execution","summary":"x"}"#), 4)
        .says("only `prepare`");
    fixture.run(&authorized).ok();
    fixture.refuses(&authorized, 4).says("launches once");
    fixture.refuses(&append("seat_opened", "{}"), 4).says("only contrail");
    fixture
        .refuses(&append("observed", r#"{"kind":"return","summary":"x"}"#), 4)
        .says("not been launched");
    // No seat came of that intent.
    assert_eq!(fixture.record()["launch"], json!(null));
}

#[test]
fn a_link_named_miadi_run_is_the_mission_command() {
    let mut fixture = Fixture::new();
    fixture.set("MIADI_RUN_HOME", "runs");
    fixture.prepared(SEAT);
    assert!(fixture.exists(format!("runs/{ID}/mission.json")));
    fixture.sh("ln -s contrail ../bin/miadi-run").ok();
    assert_eq!(fixture.shell(&format!("miadi-run prompt {ID}")).ok().stdout, TEXT);
    fixture.shell(&format!("miadi-run launch {ID}")).exits(3);
    fixture.shell("miadi-run --help").ok().says("Usage: miadi-run");
}
