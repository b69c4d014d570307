//! The tmux launcher, with real tmux.

use std::process::Stdio;

use serde_json::json;

use super::{FOLDER, Fixture, ID, LAUNCH, SEAT, TEXT, each};
use crate::sandbox::eventually;

/// A seat that does as its brief says, by running the commands in it.
const OBEDIENT: &str =
    r#"grep '^       ' "$CONTRAIL_BRIEF" | sh -e > read.txt 2>&1; echo $? > ended"#;

fn assert_one_seat(fixture: &Fixture) {
    fixture.wait_for("seats");
    fixture.declines(LAUNCH, 4).says("launches once");
    assert_eq!(
        each(&fixture.record()["observations"], "kind"),
        json!(["preparation", "execution"])
    );
    assert_eq!(fixture.lines("seats"), ["seat"]);
}

fn assert_returns(fixture: &Fixture) {
    fixture.write("seat.sh", OBEDIENT);
    fixture.mission(LAUNCH).ok().says("tmux attach");
    fixture.wait_for("ended");
    assert_eq!(fixture.read("read.txt"), format!("{TEXT}recorded return on {ID}\n"));
    let record = fixture.record();
    assert_eq!([&record["state"], &record["launch"]["authorized_by"]], ["returned", "ops"]);
    assert_eq!(
        each(&record["observations"], "kind"),
        json!(["preparation", "execution", "return"])
    );
}

#[test]
fn prepare_starts_nothing_and_the_seat_reads_its_text_and_returns() {
    let Some(fixture) = Fixture::with_tmux() else { return };
    fixture.prepared("--seat-command 'sh seat.sh;'");
    assert!(!fixture.exists("tmux.log"));
    assert_returns(&fixture);
    fixture.run("verify").ok();
}

#[test]
fn a_running_server_lends_the_seat_none_of_its_own_settings() {
    let Some(fixture) = Fixture::with_tmux() else { return };
    let other = "CONTRAIL_HOME=$SANDBOX/other MIADI_ENV_FILE=absent ENG_LANGFUSE_PUBLIC_KEY=half";
    fixture.shell(&format!("{other} real-tmux new-session -d -s other cat")).ok();
    let options = || fixture.shell("real-tmux show-options -g").ok().stdout;
    let before = options();
    fixture.prepared("--seat-command 'sh seat.sh'");
    assert_returns(&fixture);
    assert_eq!(options(), before);
}

#[test]
fn a_preset_gets_the_instruction_as_an_argument() {
    for preset in ["claude", "codex"] {
        let Some(fixture) = Fixture::with_tmux() else { return };
        fixture.install(preset, r#"printf '%s\n' "$CONTRAIL_BRIEF" "$@" > part; mv part words"#);
        fixture.prepared(&format!("--seat {preset} --add-dir 'a $(b) #{{c}};'"));
        fixture.mission(LAUNCH).ok();
        fixture.wait_for("words");
        let (words, folder) =
            (fixture.lines("words"), fixture.workspace.join(FOLDER).canonicalize().unwrap());
        let (folder, added) = (folder.to_str().unwrap(), fixture.workspace.join("a $(b) #{c};"));
        assert_eq!(words[0], format!("{folder}/brief.md"));
        assert!(words[1].starts_with(&format!("Read {} first", words[0])), "{words:?}");
        assert_eq!(words[2..], ["--add-dir", folder, "--add-dir", added.to_str().unwrap()]);
    }
}

#[test]
fn a_session_of_that_name_or_a_failing_tmux_leaves_the_mission_prepared() {
    let Some(fixture) = Fixture::with_tmux() else { return };
    fixture.prepared(&format!("{SEAT} --session beds"));
    fixture.shell("real-tmux new-session -d -s beds cat").ok();
    fixture.declines(LAUNCH, 7).says("exists already");
    fixture.shell("real-tmux rename-session -t beds beds-old").ok();
    fixture.write("before-tmux", "echo no room >&2; exit 1");
    fixture.mission(LAUNCH).exits(7).says("no room");
    fixture.write("before-tmux", "");
    fixture.mission(LAUNCH).ok();
    assert_one_seat(&fixture);
}

#[test]
fn sixteen_launches_at_once_open_one_seat() {
    let Some(fixture) = Fixture::with_tmux() else { return };
    fixture.prepared(SEAT);
    let start =
        || fixture.mission_command(LAUNCH).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let launches: Vec<_> = (0..16).map(|_| start().unwrap()).collect();
    let mut codes: Vec<_> =
        launches.into_iter().map(|mut it| it.wait().unwrap().code().unwrap()).collect();
    codes.sort_unstable();
    assert_eq!(codes, [&[0][..], &[4; 15]].concat());
    assert_one_seat(&fixture);
}

/// Launches, with `script` in place of the call to tmux that has `verb` in it.
fn killed_at(verb: &str, script: &str) -> Option<Fixture> {
    let fixture = Fixture::with_tmux()?;
    fixture.prepared(SEAT);
    fixture.write(
        "before-tmux",
        format!(
            r#"case "$*" in *{verb}*) rm before-tmux; {script}; echo over > over; exit;; esac"#
        ),
    );
    assert_eq!(fixture.mission(LAUNCH).code, None);
    Some(fixture)
}

#[test]
fn a_kill_before_the_seat_opens_leaves_the_mission_to_launch_again() {
    for verb in ["has-session", "new-session"] {
        let Some(fixture) = killed_at(verb, "kill -9 $PPID") else { return };
        assert_eq!(fixture.record()["state"], "prepared");
        fixture.mission(LAUNCH).ok();
        assert_one_seat(&fixture);
    }
}

#[test]
fn after_a_kill_the_next_command_finds_the_seat_even_if_it_has_closed() {
    let opened = r#"real-tmux "$@"; until [ -s seats ]; do sleep 0.02; done"#;
    for then in [":", "real-tmux kill-server"] {
        let Some(fixture) = killed_at("new-session", &format!("{opened}; {then}; kill -9 $PPID"))
        else {
            return;
        };
        assert_eq!(each(&fixture.mission("list --json").ok().json(), "state"), json!(["launched"]));
        fixture.mission("sync").ok();
        assert_eq!(each(&fixture.record()["observations"], "ok"), json!([true, true]));
        assert_one_seat(&fixture);
    }
}

#[test]
fn a_kill_during_the_call_gives_one_seat_whoever_wins_the_race() {
    for _ in 0..4 {
        let Some(fixture) = killed_at("new-session", r#"real-tmux "$@" & kill -9 $PPID; wait"#)
        else {
            return;
        };
        // The next launch finds the seat, opens it, or meets the loser's session as it closes.
        eventually("it is launched", || fixture.mission(LAUNCH).code == Some(4));
        fixture.wait_for("over");
        assert_one_seat(&fixture);
    }
}

#[test]
fn a_tmux_client_that_outlives_its_launch_opens_no_seat() {
    let late = r#"kill -9 $PPID; until [ -e go ] || [ ! -d "$SANDBOX" ]; do sleep 0.02; done; real-tmux "$@" || exit"#;
    let Some(fixture) = killed_at("new-session", late) else { return };
    fixture.mission(LAUNCH).ok();
    fixture.wait_for("seats");
    fixture.shell("real-tmux rename-session first").ok();
    fixture.write("go", "");
    fixture.wait_for("over");
    eventually("the late session closes", || {
        fixture.shell("real-tmux ls -F '#S'").stdout == "first\n"
    });
    assert_one_seat(&fixture);
}

#[test]
fn a_mistyped_seat_command_does_not_use_up_the_launch() {
    let Some(fixture) = Fixture::with_tmux() else { return };
    fixture.prepared("--seat-command 'no-such-agent --go'");
    fixture.declines(LAUNCH, 7).says("\"no-such-agent\" is not on the PATH");
    fixture.install("no-such-agent", "echo $1 > started");
    fixture.mission(LAUNCH).ok();
    fixture.wait_for("started");
}

#[test]
fn a_relocated_missions_seat_gets_the_brief_where_it_now_is() {
    let Some(mut fixture) = Fixture::with_tmux() else { return };
    fixture.prepared(r#"--seat-command 'cat "$CONTRAIL_BRIEF" > seen && echo > ended'"#);
    let home = fixture.workspace.join(FOLDER).with_file_name("").display().to_string();
    fixture.sh(&format!("mv '{home}' moved")).ok();
    fixture.set("MIADI_RUN_HOME", fixture.workspace.join("moved").display().to_string());
    fixture.declines(LAUNCH, 7).says("contrail relocate");
    fixture.run(&format!("relocate '{home}' moved")).ok();
    fixture.mission(LAUNCH).ok();
    fixture.wait_for("ended");
    assert!(fixture.read("seen").contains(ID));
}
