//! Where keys come from, and where they must never go.

use walkdir::WalkDir;

use super::episodes::door;
use super::stand_in::{Fault, Langfuse, PUBLIC, SECRET, basic};
use super::tide::{TIDE, with_tide};
use super::{Fixture, LAUNCH, RETURN, SEAT, TEXT, prepare};

/// Goes through a mission in which each service fails once, and looks for the keys everywhere.
fn assert_no_key_escapes(mut fixture: Fixture, flags: &str) {
    let (langfuse, door) = (Langfuse::behind(&mut fixture), door(&mut fixture, 1));
    let trace = fixture.trace();
    langfuse.fail("POST otel/v1/traces", Fault::Status(401), 1);
    let mut seen = String::new();
    for (arguments, code) in [
        (prepare(&trace, &format!("--launcher tide --seat {SECRET}")), 2),
        (prepare(&trace, flags), 8),
        ("sync".into(), 0),
        (LAUNCH.into(), 0),
        (format!("observe ID --kind research --force --summary {SECRET}"), 2),
        (RETURN.into(), 0),
        ("show ID --json".into(), 0),
    ] {
        let run = fixture.mission(&format!("{arguments} -vvv")).exits(code);
        seen.extend([run.stdout, run.stderr]);
    }
    fixture.wait_for("seats");
    seen.extend(
        [langfuse.server.requests(), door.requests()].concat().into_iter().map(|it| it.body),
    );
    let files = WalkDir::new(fixture.root.parent().unwrap())
        .into_iter()
        .flatten()
        .filter(|it| it.file_type().is_file());
    for file in files {
        seen += &String::from_utf8_lossy(&std::fs::read(file.path()).unwrap_or_default());
    }
    assert!(seen.contains("launch_authorized") && seen.contains("HTTP 401"));
    for key in [PUBLIC, SECRET, &basic(), "planted-writer-token"] {
        assert!(!seen.contains(key), "{key}");
    }
}

#[test]
fn no_key_escapes_through_tmux() {
    let Some(fixture) = Fixture::with_tmux() else { return };
    fixture.shell("real-tmux new-session -d -s other cat").ok();
    // The seat can read its prompt only if it got the keys.
    let seat = SEAT.replace("echo seat", "contrail mission prompt $CONTRAIL_MISSION");
    assert_no_key_escapes(fixture, &seat);
}

#[test]
fn no_key_escapes_through_tide() {
    let fixture = with_tide();
    fixture.write("on-plan", r#"say ',"refused":"'$CEREMONY_LANGFUSE_SECRET_KEY'"'; exit"#);
    assert_no_key_escapes(fixture, TIDE);
}

#[test]
fn keys_come_from_the_env_file_as_people_save_it() {
    let mut fixture = Fixture::new();
    let langfuse = Langfuse::behind(&mut fixture);
    fixture.variables.retain(|(name, _)| !name.ends_with("_KEY"));
    fixture.set("MIADI_SRC", ".");
    fixture.write(
        ".env",
        format!(
            "\u{feff}export\tCEREMONY_LANGFUSE_PUBLIC_KEY = \"{PUBLIC}\" # ours\r\n\r\n\
         CEREMONY_LANGFUSE_SECRET_KEY={SECRET}\t# ours\r\n# CEREMONY_LANGFUSE_SECRET_KEY=old\r\n\
         ENG_LANGFUSE_SECRET_KEY= # none yet\r\nOTHER=$(touch ran)"
        ),
    );
    fixture.trace();
    assert_eq!(langfuse.project().prompts[0]["prompt"], TEXT);
    assert!(!fixture.exists("ran"));

    fixture.set("CEREMONY_LANGFUSE_SECRET_KEY", "the environment's");
    fixture.declines("resolve NAME", 1).says("HTTP 401");
    fixture.set("MIADI_ENV_FILE", "absent.env");
    fixture.declines("resolve NAME", 2).says("absent.env");
    fixture.write("absent.env", "");
    fixture.declines("resolve NAME", 2).says("only one of");
}
