//! Records that the original script left.

use serde_json::json;

use super::stand_in::Langfuse;
use super::tide::with_tide;
use super::{Desk, FOLDER, ID, LAUNCH, NAME, RETURN, each, prepare};

const ORIGINAL: &str = include_str!("original.json");

#[test]
fn a_prepared_record_is_adopted_and_carried_on() {
    let mut desk = with_tide();
    let langfuse = Langfuse::behind(&mut desk);
    let chat = json!([{"role": "system", "content": "Dig"}, {"role": "user", "content": "Now"}]);
    langfuse.project().prompts = vec![json!({"name": NAME, "version": 1, "prompt": chat})];
    let saved = format!("\u{feff}{}", ORIGINAL.replace('\n', "\r\n"));
    desk.write(format!("{FOLDER}/mission.json"), &saved);
    desk.write(format!("{FOLDER}/brief.md"), "The old brief\n");

    desk.mission(&prepare(&"a".repeat(32), "--launcher tide")).exits(4).says("already prepared");
    assert_eq!(desk.mission("prompt ID").ok().stdout, "system: Dig\n\nuser: Now");
    desk.mission(LAUNCH).ok();
    assert_eq!(
        each(&langfuse.rows(), "parentObservationId"),
        json!(["0123456789abcdef", "0123456789abcdef"])
    );
    assert_eq!(desk.record()["given"], "a later script's field");
    assert_eq!(desk.read(format!("{FOLDER}/mission.json.before")), saved);
    assert_eq!(desk.read(format!("{FOLDER}/brief.md")), "The old brief\n");
    desk.run("rebuild --check").ok();
}

#[test]
fn a_launched_record_does_not_launch_again_and_its_return_waits_for_keys() {
    let desk = Desk::new();
    let launch = r#""launch": {"authorized_by": "ops", "executed": true, "tide_session_id": null}"#;
    let launched =
        ORIGINAL.replace(r#""prepared""#, r#""launched""#).replace(r#""launch": null"#, launch);
    desk.write(format!("{FOLDER}/mission.json"), launched);
    assert_eq!(each(&desk.mission("list --json").ok().json(), "id"), json!([ID]));
    desk.declines(LAUNCH, 4).says("launches once");
    desk.mission(RETURN).exits(8).says("has no keys");
    assert_eq!(desk.record()["state"], "returned");
}

#[test]
fn a_broken_record_is_named_and_left_alone() {
    let (desk, file) = (Desk::new(), format!("{FOLDER}/mission.json"));
    for broken in [&ORIGINAL[..200], &ORIGINAL.replace("mission@1", "mission@2")] {
        desk.write(&file, broken);
        desk.declines("show ID", 2).says("mission.json");
        desk.declines("list", 0).says("left out");
        assert_eq!(desk.read(&file), broken);
    }
}
