use serde_json::{Value, json};

use super::{TOKEN, three_notes};
use crate::sandbox::Sandbox;

fn export(sandbox: &Sandbox, stream: &str) -> String {
    sandbox.run(&format!("export {stream}")).ok().stdout
}

fn import(sandbox: &Sandbox, flags: &str, export: &str) -> Value {
    sandbox.run_with_input(&format!("import - --json {flags}"), export).ok().json()
}

fn is_imported(sandbox: &Sandbox, stream: &str) -> bool {
    sandbox.run(&format!("streams {stream} --json")).ok().json()[0]["imported"] == true
}

#[test]
fn an_import_keeps_every_byte_and_is_safe_to_repeat() {
    let (source, target) = (three_notes(), Sandbox::new());
    let data = format!(r#"{{"z":1e400,"a":"{TOKEN}"}}"#);
    source.run(&format!("append note/b t --force --data '{data}'")).ok();
    let file = export(&source, "");
    let saved_on_windows = format!("\u{feff}{}", file.replace('\n', "\r\n\r\n"));
    assert_eq!(import(&target, "", &saved_on_windows)["added"], 4);
    assert_eq!(target.run("log --json --stream note/").stdout, source.run("log --json").stdout);

    let head = target.head();
    let again = json!({"added": 0, "skipped": 4, "streams": [], "adopted": []});
    assert_eq!(import(&target, "", &file), again);
    assert_eq!(target.head(), head);
    target.run(&format!("verify --anchor {}", source.head())).ok();
}

#[test]
fn one_stream_travels_alone_and_grows_later() {
    let (source, target) = (three_notes(), Sandbox::new());
    target.run("append note/mine t").ok();
    assert_eq!(import(&target, "", &export(&source, "note/a"))["streams"], json!(["note/a"]));
    let latest = source.run("append note/a t --json").ok().json();
    let imported = import(&target, "", &export(&source, "note/a"));
    assert_eq!((&imported["added"], &imported["skipped"]), (&json!(1), &json!(2)));
    assert_eq!(target.events("--stream note/a -n 1")[0]["hash"], latest["hash"]);
    target.run("verify").ok();
    source.refuses("export note/absent", 2).says("no stream");
}

#[test]
fn a_bad_export_is_refused_with_its_place() {
    let file = export(&three_notes(), "");
    let lines: Vec<&str> = file.split_inclusive('\n').collect();
    let picked = |order: &[usize]| order.iter().map(|index| lines[*index]).collect::<String>();
    let target = Sandbox::new();
    target.run("append note/mine t").ok();
    for (bad, problem) in [
        (String::new(), "the export is empty"),
        (picked(&[0, 1, 2, 3]), "the export was cut short: it stops after line 4"),
        (picked(&[0, 1]) + &lines[2][..40], "line 3: the export was cut short"),
        (picked(&[0, 1, 2, 4]), "line 4: the closing line does not match"),
        (picked(&[1, 2, 3, 4]), "line 1: this is not the first line"),
        (picked(&[0, 2, 1, 3, 4]), "line 2: event 2 does not belong"),
        (picked(&[0, 3, 2, 1, 4]), "line 2: event 3 (note/a, version 2) does not follow"),
        (picked(&[0, 1, 1, 2, 3, 4]), "line 3: event 1 (note/a, version 1) does not follow"),
        (picked(&[0, 1, 0, 1, 2, 3, 4]), "line 3: the export was cut short"),
        (file.repeat(2), "line 6: there is more after the closing line"),
        (file.replace("second", "secund"), "line 3: event 2 does not match its hash"),
        (file.replace("tester", "taster"), "line 2: event 1 does not match its hash"),
        (file.replace(r#""key":null"#, r#""extra":1"#), "line 3: this is not an event"),
        (file.replace(r#"2,"format":1"#, r#"2,"format":0"#), "line 3: there is no format 0"),
        (file.replace(r#"2,"format":1"#, r#"2,"format":4"#), "line 3: the event has format 4"),
        (
            file.replacen(r#""format":1"#, r#""format":4,"signed":true"#, 1),
            "line 1: the export has format 4, which is newer",
        ),
    ] {
        target.write("bad.jsonl", bad);
        for command in ["verify --file", "import"] {
            target.refuses(&format!("{command} bad.jsonl"), 1).says(&format!("jsonl: {problem}"));
        }
    }
    target.refuses("import absent.jsonl", 2).says("cannot read absent.jsonl");
    target.refuses("import .", 2).says("cannot read");
}

#[test]
fn an_endless_wrong_file_is_refused_at_its_first_line() {
    let import = "ulimit -f 2048; yes | contrail import -";
    Sandbox::new().sh(import).exits(1).says("line 1: this is not the first line");
}

#[test]
fn a_diverged_stream_stops_the_whole_import() {
    let target = Sandbox::new();
    target.run("append note/b mine").ok();
    target.write("theirs.jsonl", export(&three_notes(), ""));
    target.refuses("import theirs.jsonl --adopt", 3).says("line 3: note/b has diverged");
}

#[test]
fn importing_and_adopting_are_recorded() {
    let (file, target) = (export(&three_notes(), "note/b"), Sandbox::new());
    import(&target, "", &file);
    assert!(is_imported(&target, "note/b"));
    target.write("backup", &file);
    target.sh("CONTRAIL_FLIGHT=f contrail import backup --adopt").exits(4).says("only a person");
    assert_eq!(import(&target, "--adopt", &file)["adopted"], json!(["note/b"]));
    assert!(!is_imported(&target, "note/b"));
    let facts = target.events("--stream local/");
    let facts: Vec<_> = facts.iter().map(|fact| &fact["type"]).collect();
    assert_eq!(facts, ["stream_imported", "stream_adopted"]);
}

#[test]
fn a_backup_vouches_only_for_its_own_events() {
    let (own, stranger, target) = (three_notes(), Sandbox::new(), Sandbox::new());
    import(&stranger, "", &export(&own, ""));
    stranger.run("append note/a added_by_a_stranger").ok();
    assert_eq!(import(&target, "--adopt", &export(&stranger, ""))["adopted"], json!([]));
    let run = target.run_with_input("import - --adopt", export(&own, "")).ok();
    run.says("note/a is not adopted");
    assert!(is_imported(&target, "note/a") && !is_imported(&target, "note/b"));
}
