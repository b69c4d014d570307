//! The tide launcher, against a stub that keeps tide's contract.

use serde_json::json;

use super::{FOLDER, Fixture, ID, LAUNCH, prepare};

pub const TIDE: &str = "--launcher tide";

/// Its plan is in `state`. `on-plan` and `on-run` are scripts that change what it does.
const STUB: &str = r#"echo "$*" >> tide.log
[ "$1 $2 $3 $5 $7" = "companion open --episode --seat --brief" ] && [ -f "$8" ] || exit 2
say() { echo '{"session":"episode-42-mia-companion","state":"'"$state"'","commands":[]'"$1}"; }
seat() { echo seat >> seats; echo listening > state; }
state=$(cat state)
case "$*" in
    *'--format json --run') . ./on-run; seat; say ',"executed":true,"session_id":17,"run":{"warnings":[],"steps":[]}';;
    *'--format json') . ./on-plan; say;;
    *) exit 2;;
esac"#;

pub fn with_tide() -> Fixture {
    let fixture = Fixture::new();
    fixture.install("tide", STUB);
    for program in ["tmux", "claude", "coaia", "miacompanionyolo"] {
        fixture.install(program, r#"echo "$0 $*" >> others.log"#);
    }
    fixture.sh("echo create > state; touch on-plan on-run").ok();
    fixture
}

#[test]
fn prepare_asks_only_for_the_plan_and_launch_runs_it() {
    for state in ["create", "archive-then-create", "re-arm: launch in the existing shell"] {
        let fixture = with_tide();
        fixture.write("state", state);
        fixture.prepared("--launcher tide --add-dir /srv/a --add-dir /srv/b");
        let brief = fixture.workspace.join(FOLDER).canonicalize().unwrap().join("brief.md");
        let plan = format!(
            "companion open --episode 42 --seat mia --brief {} --add-dir /srv/a --add-dir /srv/b --format json",
            brief.display()
        );
        assert_eq!(fixture.lines("tide.log"), [plan.as_str()]);
        let launched = fixture.mission(&format!("{LAUNCH} --json")).ok().json();
        assert_eq!(fixture.lines("tide.log")[1..], [plan.clone(), format!("{plan} --run")]);
        assert_eq!(launched["launch"]["tide_session_id"], 17);
        assert_eq!(launched["launch"]["session"], "episode-42-mia-companion");
        assert!(!fixture.exists("others.log"));
    }
}

#[test]
fn a_plan_that_would_not_type_the_brief_warns_and_bars_the_launch() {
    let fixture = with_tide();
    fixture.write("state", "listening");
    fixture.mission(&prepare(&fixture.trace(), TIDE)).exits(8).says("would not type");
    assert_eq!(fixture.record()["launcher"]["delivers_brief"], false);
    fixture.declines(LAUNCH, 7).says("would not type");
    fixture.write("on-plan", "state=refused; say; exit 4");
    fixture.declines(LAUNCH, 7).says("refused");
    fixture.sh("echo create > state; : > on-plan").ok();
    fixture.mission(LAUNCH).ok();
}

#[test]
fn no_plan_is_exit_6_and_no_record() {
    let fixture = with_tide();
    let trace = fixture.trace();
    fixture.declines(&prepare(&trace, "--launcher tide --dry-run"), 0);
    for script in ["echo no such episode >&2; exit 2", "exit 1", "echo nonsense; exit"] {
        fixture.write("on-plan", script);
        fixture.declines(&prepare(&trace, TIDE), 6).says("could not plan");
        assert!(!fixture.exists(FOLDER));
    }
}

#[test]
fn a_run_that_tide_refuses_stays_prepared_and_prints_the_command() {
    let fixture = with_tide();
    fixture.prepared(TIDE);
    for code in [1, 2, 4] {
        fixture.write("on-run", format!("exit {code}"));
        fixture.mission(LAUNCH).exits(7).says(&format!("mission launch {ID} --authorized-by ops"));
        assert_eq!(fixture.record()["state"], "prepared");
    }
}

#[test]
fn a_run_with_warnings_counts_as_the_launch() {
    let fixture = with_tide();
    fixture.prepared(TIDE);
    fixture.write("on-run", r#"say ',"executed":true,"run":{"warnings":["never idle"]}'; exit 3"#);
    fixture.mission(LAUNCH).exits(8).says("never idle").says("do not launch again");
    fixture.declines(LAUNCH, 4);
}

#[test]
fn a_run_that_typed_nothing_leaves_the_mission_to_be_launched() {
    let fixture = with_tide();
    fixture.prepared(TIDE);
    let run = r#"say ',"executed":true,"run":{"warnings":["never idle"],"steps":[STEPS]}'; exit 3"#;
    fixture.write("on-run", run.replace("STEPS", r#"{"step":"created"}"#));
    fixture.mission(LAUNCH).exits(7).says("never typed the brief").says("never idle");
    fixture.write(
        "on-run",
        run.replace("STEPS", r#"{"step":"created"},{"step":"starter prompt sent"}"#),
    );
    fixture.mission(LAUNCH).exits(8).says("do not launch again");
}

#[test]
fn when_tide_is_killed_its_next_plan_tells_which_way_it_went() {
    let fixture = with_tide();
    fixture.prepared(TIDE);
    fixture.write("on-run", "kill -9 $$");
    fixture.mission(LAUNCH).exits(7).says("cut short");

    fixture.write("on-run", "seat; echo exit 1 > on-plan; kill -9 $$");
    fixture.mission(LAUNCH).exits(7).says("may be open");
    fixture.declines(LAUNCH, 4).says("under way");
    fixture.write("on-plan", "");
    assert_eq!(fixture.record()["state"], json!("launched"));
    assert_eq!(fixture.lines("seats"), ["seat"]);
}

#[test]
fn a_tide_that_outlives_its_launch_is_waited_for() {
    let fixture = with_tide();
    fixture.prepared(TIDE);
    fixture.write(
        "on-run",
        r#"kill -9 $PPID; until [ -e go ] || [ ! -d "$SANDBOX" ]; do sleep 0.02; done"#,
    );
    assert_eq!(fixture.mission(LAUNCH).code, None);
    fixture.declines(LAUNCH, 4).says("still running");
    fixture.write("go", "");
    crate::sandbox::eventually("the seat is found", || fixture.record()["state"] == "launched");
    assert_eq!(fixture.lines("seats"), ["seat"]);
}

#[test]
fn under_the_scripts_name_the_launcher_is_tide_unless_the_seat_is_for_tmux() {
    let fixture = with_tide();
    let line = prepare(&fixture.trace(), "").replace("NAME", super::NAME);
    fixture.sh("ln -s contrail ../bin/miadi-run").ok();
    let kind = |flags| {
        fixture.shell(&format!("miadi-run {line} --json {flags}")).ok().json()["launcher"]["kind"]
            .clone()
    };
    assert_eq!(
        [kind("--dry-run --seat claude"), kind("--dry-run --seat-command true")],
        ["tmux"; 2]
    );
    assert_eq!(kind(""), "companion");
}

#[test]
fn sync_is_not_advised_where_it_cannot_help_and_a_dry_run_is_not_called_prepared() {
    let fixture = with_tide();
    let line = prepare(&fixture.trace(), TIDE);
    fixture.write("state", "listening");
    let dry = fixture.declines(&format!("{line} --dry-run"), 8).says("dry run");
    assert!(!dry.stdout.contains("prepared"), "{dry:#?}");
    let prepared = fixture.mission(&line).exits(8);
    fixture.write("state", "create");
    fixture.write("on-run", r#"say ',"executed":true,"run":{"warnings":["never idle"]}'; exit 3"#);
    for run in [dry, prepared, fixture.mission(LAUNCH).exits(8)] {
        assert!(!run.stderr.contains("sync"), "{run:#?}");
    }
}

#[test]
fn a_repeated_return_is_recorded_once_and_shown_with_its_detail() {
    let fixture = with_tide();
    fixture.prepared(TIDE);
    fixture.mission(LAUNCH).ok();
    fixture.write("detail", "Three beds.\nOne had stones.\n");
    let observe = format!("{} --detail-file detail", super::RETURN);
    fixture.mission(&observe).ok();
    fixture.declines(&observe, 0);
    fixture.mission("show ID").ok().says("All dug").says("  One had stones.");
    fixture.mission(super::RETURN).ok();
    let details = super::each(&fixture.record()["observations"], "detail");
    assert_eq!(details, json!([null, null, "Three beds.\nOne had stones.\n", null]));
}
