//! Records that the original script left.

use serde_json::json;

use super::stand_in::Langfuse;
use super::tide::with_tide;
use super::{FOLDER, Fixture, ID, LAUNCH, NAME, RETURN, each, prepare};

const ORIGINAL: &str = include_str!("original.json");

#[test]
fn a_prepared_record_is_adopted_and_carried_on() {
    let mut fixture = with_tide();
    let langfuse = Langfuse::behind(&mut fixture);
    let chat = json!([{"role": "system", "content": "Dig"}, {"role": "user", "content": "Now"}]);
    langfuse.project().prompts = vec![json!({"name": NAME, "version": 1, "prompt": chat})];
    let saved = format!("\u{feff}{}", ORIGINAL.replace('\n', "\r\n"));
    fixture.write(format!("{FOLDER}/mission.json"), &saved);
    fixture.write(format!("{FOLDER}/brief.md"), "The old brief\n");

    fixture.mission(&prepare(&"a".repeat(32), "--launcher tide")).exits(4).says("already prepared");
    assert_eq!(fixture.mission("prompt ID").ok().stdout, "system: Dig\n\nuser: Now");
    fixture.mission(LAUNCH).ok();
    assert_eq!(
        each(&langfuse.rows(), "parentObservationId"),
        json!(["0123456789abcdef", "0123456789abcdef"])
    );
    assert_eq!(fixture.record()["given"], "a later script's field");
    assert_eq!(fixture.read(format!("{FOLDER}/mission.json.before")), saved);
    assert_eq!(fixture.read(format!("{FOLDER}/brief.md")), "The old brief\n");
    fixture.run("rebuild --check").ok();
}

#[test]
fn a_launched_record_does_not_launch_again_and_its_return_waits_for_keys() {
    let fixture = Fixture::new();
    let launch = r#""launch": {"authorized_by": "ops", "executed": true, "tide_session_id": null}"#;
    let launched =
        ORIGINAL.replace(r#""prepared""#, r#""launched""#).replace(r#""launch": null"#, launch);
    fixture.write(format!("{FOLDER}/mission.json"), launched);
    assert_eq!(each(&fixture.mission("list --json").ok().json(), "id"), json!([ID]));
    fixture.declines(LAUNCH, 4).says("launches once");
    fixture.mission(RETURN).exits(8).says("has no keys");
    assert_eq!(fixture.record()["state"], "returned");
}

#[test]
fn a_broken_record_is_named_and_left_alone() {
    let (fixture, file) = (Fixture::new(), format!("{FOLDER}/mission.json"));
    for broken in [&ORIGINAL[..200], &ORIGINAL.replace("mission@1", "mission@2")] {
        fixture.write(&file, broken);
        fixture.declines("show ID", 2).says("mission.json");
        fixture.declines("list", 0).says("left out");
        assert_eq!(fixture.read(&file), broken);
    }
}
