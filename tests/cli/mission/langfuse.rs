//! The Langfuse provider, and what goes wrong with it.

use serde_json::json;

use super::stand_in::{Fault, Langfuse};
use super::tide::{TIDE, with_tide};
use super::{Fixture, ID, LAUNCH, NAME, RETURN, TEXT, each, prepare};

const SEND: &str = "POST otel/v1/traces";
const RESEARCH: &str = "observe ID --kind research --summary Clay";

fn remote() -> (Fixture, Langfuse) {
    let mut fixture = with_tide();
    let langfuse = Langfuse::behind(&mut fixture);
    (fixture, langfuse)
}

#[test]
fn the_four_kinds_hang_under_the_root_on_either_server() {
    for is_v3 in [false, true] {
        let (fixture, langfuse) = remote();
        langfuse.project().is_v3 = is_v3;
        let trace = fixture.prepared(TIDE);
        fixture.mission(LAUNCH).ok();
        assert_eq!(fixture.mission("prompt ID").ok().stdout, TEXT);
        fixture.write("detail.md", "Three beds");
        fixture.mission(&format!("{RETURN} --detail-file detail.md")).ok();

        let rows = langfuse.rows();
        let names = ["research", "preparation", "execution", "return"]
            .map(|kind| format!("miadi-run · {kind} · {ID}"));
        let root = &rows[0]["id"];
        assert_eq!(each(&rows, "name"), json!(names));
        assert_eq!(each(&rows, "parentObservationId"), json!([null, root, root, root]));
        assert_eq!(each(&rows, "type"), json!(["EVENT", "EVENT", "GENERATION", "GENERATION"]));
        assert_eq!(each(&rows, "promptName"), json!([null, null, NAME, NAME]));
        assert_eq!(each(&rows, "promptVersion"), json!([null, null, 1, 1]));
        assert_eq!(each(&rows, "traceName"), json!([NAME; 4].to_vec()));
        assert!(rows[3]["output"].as_str().unwrap().contains("Three beds"));
        assert_eq!(
            fixture.mission(&format!("resolve {trace} --json")).ok().json()["observations"],
            4
        );
    }
}

#[test]
fn create_sets_no_label_and_appends_under_the_earliest_root() {
    let (fixture, langfuse) = remote();
    let trace = "d".repeat(32);
    let root = |id: &str, at: &str| json!({"id": id.repeat(16), "traceId": trace, "startTime": at, "traceName": "Talk", "sessionId": "s"});
    langfuse.project().rows = vec![
        root("b", "2026-10-11T10:00:00.5Z"),
        root("a", "2026-10-11T10:00:00Z"),
        root("c", "2026-10-12T00:00:00Z"),
    ];
    fixture.create(TEXT, &format!("--trace {trace}")).ok();
    fixture.create(TEXT, "").exits(4).says("latest version");
    assert_eq!(
        langfuse.project().prompts,
        [json!({"name": NAME, "type": "text", "prompt": TEXT, "version": 1})]
    );
    let added = &langfuse.rows()[3];
    assert_eq!(
        [&added["parentObservationId"], &added["traceName"], &added["sessionId"]],
        ["aaaaaaaaaaaaaaaa", "Talk", "s"]
    );
}

#[test]
fn a_changed_or_deleted_text_is_exit_5() {
    let (fixture, langfuse) = remote();
    fixture.prepared(TIDE);
    langfuse.project().prompts[0]["prompt"] = json!(TEXT.trim_end());
    fixture.declines(LAUNCH, 5).says("no longer has");
    assert_eq!(fixture.declines("prompt ID", 5).stdout, "");
    langfuse.project().prompts.clear();
    fixture.declines(LAUNCH, 5);
    assert!(!fixture.exists("seats"));
}

#[test]
fn a_trace_with_no_root_is_refused_before_anything_is_written() {
    let (fixture, langfuse) = remote();
    let trace = fixture.trace();
    langfuse.project().rows[0]["parentObservationId"] = json!("f".repeat(16));
    fixture.declines(&prepare(&trace, TIDE), 4).says("no root");
    fixture.create("Another", &format!("--trace {trace}")).exits(4).says("no root");
    let project = langfuse.project();
    assert_eq!([project.rows.len(), project.prompts.len()], [1, 1]);
}

#[test]
fn prepare_waits_for_a_new_trace_to_be_readable() {
    let (mut fixture, langfuse) = remote();
    let trace = fixture.trace();
    langfuse.project().lag = 3;
    fixture.declines(&prepare(&trace, TIDE), 4).says("may take a minute");
    fixture.set("CONTRAIL_TRACE_WAIT_SECS", "60");
    fixture.mission(&prepare(&trace, TIDE)).ok();
}

#[test]
fn a_failed_read_is_named_and_a_passing_one_is_retried() {
    let (mut fixture, langfuse) = remote();
    fixture.trace();
    for (fault, times, code, said) in [
        (Fault::Status(401), 1, 1, "CEREMONY_LANGFUSE_SECRET_KEY"),
        (Fault::Status(404), 1, 1, "CEREMONY_LANGFUSE_BASE_URL"),
        (Fault::Status(500), 3, 1, "HTTP 500"),
        (Fault::Status(500), 1, 0, "versions"),
        (Fault::CutShort, 1, 0, "versions"),
        (Fault::RetryAfter(0), 3, 0, "versions"),
        (Fault::RetryAfter(0), 4, 1, "HTTP 429"),
        (Fault::RetryAfter(3600), 1, 1, "HTTP 429"),
    ] {
        langfuse.fail("GET v2/prompts", fault, times);
        fixture.declines("resolve NAME", code).says(said);
        assert!(langfuse.project().faults.is_empty(), "{said}");
    }
    langfuse.fail("GET v2/prompts", Fault::Hang, 1);
    fixture.set("CONTRAIL_HTTP_TIMEOUT_SECS", "0.5");
    fixture.declines("resolve NAME", 1).says("timed out");
}

#[test]
fn a_race_or_a_lost_reply_adds_one_version() {
    let (fixture, langfuse) = remote();
    for (version, fault) in (1..).zip([Fault::Status(409), Fault::CutShort, Fault::RetryAfter(0)]) {
        langfuse.fail("POST v2/prompts", fault, 1);
        assert_eq!(fixture.create(&format!("Take {version}"), "").ok().json()["version"], version);
        assert_eq!(langfuse.project().prompts.len(), version);
    }
    langfuse.fail("POST v2/prompts", Fault::Status(409), 3);
    fixture.create("Never", "").exits(1).says("HTTP 409");
}

#[test]
fn sync_delivers_what_was_not_sent_and_never_twice() {
    let (fixture, langfuse) = remote();
    fixture.prepared(TIDE);
    let faults = [401, 404, 500].map(Fault::Status).into_iter().chain([
        Fault::RetryAfter(3600),
        Fault::CutShort,
        Fault::Hang,
    ]);
    for (rows, fault) in (3..).zip(faults) {
        langfuse.fail(SEND, fault, 1);
        let timeout = if matches!(fault, Fault::Hang) { "1" } else { "60" };
        fixture
            .finish(fixture.mission_command(RESEARCH).env("CONTRAIL_HTTP_TIMEOUT_SECS", timeout))
            .exits(8)
            .says("research observation was not sent");
        fixture.mission("show ID").ok().says("(not sent) Clay");
        assert_eq!(fixture.mission("sync --json").ok().json()["delivered"], 1);
        assert_eq!(langfuse.project().rows.len(), rows);
    }
    assert_eq!(fixture.declines("sync --json", 0).json()["delivered"], 0);
}

#[test]
fn sync_waits_out_the_lag_before_it_sends_again() {
    let (mut fixture, langfuse) = remote();
    fixture.prepared(TIDE);
    fixture.set("CONTRAIL_TRACE_WAIT_SECS", "60");
    langfuse.fail(SEND, Fault::CutShort, 1);
    fixture.mission(RESEARCH).exits(8);
    langfuse.project().lag = 2;
    fixture.mission("sync ID").ok();
    let project = langfuse.project();
    assert_eq!((project.rows.len(), project.lag), (3, 0));
}

#[test]
fn an_older_server_is_sent_nothing_again_while_it_may_still_show_the_first_try() {
    let (mut fixture, langfuse) = remote();
    fixture.prepared(TIDE);
    fixture.variables.retain(|(name, _)| *name != "CONTRAIL_TRACE_WAIT_SECS");
    langfuse.project().is_v3 = true;
    langfuse.fail(SEND, Fault::Status(401), 1);
    fixture.mission(RESEARCH).exits(8);
    fixture.mission("sync ID").ok();

    langfuse.fail(SEND, Fault::CutShort, 1);
    fixture.mission(RESEARCH).exits(8);
    let queued = langfuse.project().rows.pop();
    fixture.mission("sync ID").exits(8).says("it may have arrived");
    langfuse.project().rows.extend(queued);
    fixture.mission("sync ID").ok();
    assert_eq!(langfuse.project().rows.len(), 4);
}

#[test]
fn research_with_no_mission_is_owed_too() {
    let (fixture, langfuse) = remote();
    langfuse.fail(SEND, Fault::Status(503), 2);
    fixture.create(TEXT, "").exits(8);
    assert_eq!(
        fixture.mission("sync --json").exits(8).json(),
        json!({"delivered": 0, "pending": 1})
    );
    assert_eq!(fixture.mission("sync --json").ok().json(), json!({"delivered": 1, "pending": 0}));
    assert_eq!(langfuse.project().rows.len(), 1);
}
