//! Hand edits, from buffers however stale.

use super::{TOKEN, TRACKER};
use crate::sandbox::Sandbox;

const ONE: &str = "**2026-02-03 [session a #aaaa] — one.**\nfirst line\nsecond line";
const NAMELESS: &str = "**2026-02-02 — nameless.**\nits body";

/// An adopted tracker, and an editor's buffer of it.
fn opened() -> (Sandbox, String) {
    let sandbox = Sandbox::with_tracker(format!("## Right now\n{ONE}\n{NAMELESS}"));
    sandbox.inflight("brief").ok();
    let buffer = sandbox.read(TRACKER);
    (sandbox, buffer)
}

/// Saves a buffer, and gives the live section once a query has taken that in.
#[track_caller]
fn save(sandbox: &Sandbox, buffer: &str) -> String {
    sandbox.write(TRACKER, buffer);
    sandbox.inflight("brief").ok();
    sandbox.read(TRACKER).split_once("## Right now").unwrap().1.trim().into()
}

#[test]
fn a_stale_buffer_erases_nothing_that_came_since() {
    let (sandbox, buffer) = opened();
    sandbox.add_entry("newer");
    sandbox.inflight("wait aaaa ops").ok();
    sandbox.inflight("take aaaa --session b").ok();
    let merged = save(&sandbox, &buffer.replace("one.**\nfirst", "won.**\nbetter"));
    let one =
        "[session b #aaaa] — won.**\nbetter line\nsecond line\nwaiting on: ops\n(took over a)";
    assert!(merged.contains("— newer.**") && merged.contains(one), "{merged}");
}

#[test]
fn a_file_that_a_crash_left_stale_is_no_edit() {
    let (sandbox, buffer) = opened();
    sandbox.add_entry("newer");
    sandbox.inflight("done aaaa").ok();
    let (head, file) = (sandbox.head(), sandbox.read(TRACKER));
    save(&sandbox, &buffer);
    assert_eq!((sandbox.head(), sandbox.read(TRACKER)), (head, file));
}

#[test]
fn where_both_sides_changed_an_entry_both_texts_stay() {
    let (sandbox, buffer) = opened();
    let edited = |head, line| buffer.replace("one.", head).replace("first line", line);
    save(&sandbox, &edited("mine.", "```\nstep 1\n```"));
    let merged = save(&sandbox, &edited("yours.", "```\nstep 10\n```"));
    let both = "— yours.**\nearlier: **2026-02-03 [session a #aaaa] — mine.**\n\
        ```\nstep 10\n```\n```\nstep 1\n```\nsecond line\n";
    assert!(merged.contains(both), "{merged}");
}

#[test]
fn a_buffer_keeps_what_others_added_to_an_entry_that_it_began() {
    let (sandbox, buffer) = opened();
    let buffer = buffer + "**2026-02-01 — begun.**\n";
    save(&sandbox, &buffer);
    save(&sandbox, &(sandbox.read(TRACKER) + "theirs\n"));
    assert!(save(&sandbox, &(buffer + "mine\n")).ends_with("begun.**\nmine\ntheirs"));
}

#[test]
fn with_no_known_base_nothing_is_deleted() {
    let (sandbox, buffer) = opened();
    let foreign = Sandbox::new();
    foreign.inflight("init").ok();
    let shorter = ONE.replace("second", "third");
    for file in ["## ", &foreign.read(TRACKER), &buffer.replace("revision ", "revision 9")] {
        let top = file.split_once("## ").unwrap().0;
        let merged = save(&sandbox, &format!("{top}\n## Right now\n{shorter}"));
        assert_eq!(merged, format!("{shorter}\nsecond line\n\n{NAMELESS}"));
    }
}

#[test]
fn an_entry_with_no_id_is_followed_through_its_edits() {
    let (sandbox, buffer) = opened();
    sandbox.inflight("wait nameless ops").ok();
    let merged = save(&sandbox, &buffer.replace("nameless", "renamed"));
    assert_eq!(merged, format!("{ONE}\n\n**2026-02-02 — renamed.**\nits body\nwaiting on: ops"));
    sandbox.inflight("history renamed").ok().says("- **2026-02-02 — nameless.**");
}

#[test]
fn one_buffer_can_be_saved_again_and_again() {
    let (sandbox, buffer) = opened();
    let buffer = buffer.replace("second line", "second line\n```\nmake\n```\nhalf")
        + "**2026-02-01 — new.**\n";
    save(&sandbox, &buffer);
    sandbox.inflight("wait aaaa ops").ok();
    sandbox.inflight("wait new. ci").ok();
    let head = sandbox.head();
    let once = save(&sandbox, &buffer);
    assert_eq!(sandbox.head(), head);
    assert_eq!(
        save(&sandbox, &buffer.replace("half", "half a line")),
        once.replace("half", "half a line")
    );
}

#[test]
fn an_entry_deleted_by_hand_is_gone_and_can_be_found_and_restored() {
    let (sandbox, buffer) = opened();
    let without = buffer.replace(ONE, "");
    assert_eq!(save(&sandbox, &without), NAMELESS);
    assert_eq!(save(&sandbox, &buffer), NAMELESS);
    assert_eq!(sandbox.inflight("show aaaa").ok().stdout, format!("[deleted]\n{ONE}\n"));
    sandbox.changes_nothing("done aaaa", 1).says("was deleted by hand");
    sandbox.inflight("restore aaaa").ok();
    assert_eq!(save(&sandbox, &without), format!("{ONE}\n\n{NAMELESS}"));
}

#[test]
fn a_change_beats_a_deletion_or_a_trim() {
    let (sandbox, buffer) = opened();
    sandbox.inflight("wait aaaa ops").ok();
    assert!(save(&sandbox, &buffer.replace(ONE, "")).starts_with(ONE));
    sandbox.inflight("trim --apply --stale-days 99999 --max-lines 1 --min-entries 0").ok();
    let merged = save(&sandbox, &buffer.replace("first", "better"));
    assert_eq!(merged, ONE.replace("first", "better") + "\nwaiting on: ops");
}

#[test]
fn a_missing_or_emptied_file_is_restored() {
    let (sandbox, buffer) = opened();
    for damage in ["rm", ": >", "echo >"] {
        sandbox.sh(&format!("{damage} {TRACKER}")).ok();
        sandbox.inflight("brief").ok().says("is restored").says("#aaaa");
        assert_eq!(sandbox.read(TRACKER), buffer);
    }
}

#[test]
fn a_file_as_another_system_saves_it_is_no_edit() {
    let (sandbox, buffer) = opened();
    let head = sandbox.head();
    let windows = format!("\u{feff}{}", buffer.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.into_bytes(), utf16, buffer.replace("\n\n", "\n \n\n").into_bytes()] {
        sandbox.write(TRACKER, bytes);
        sandbox.inflight("brief").ok();
        assert_eq!((&sandbox.head(), &sandbox.read(TRACKER)), (&head, &buffer));
    }
}

#[test]
fn a_typed_credential_is_masked_and_the_text_is_kept_aside() {
    let (sandbox, buffer) = opened();
    let typed = buffer.replace("first line", &format!("use {TOKEN} here"));
    let merged = save(&sandbox, &typed);
    assert!(merged.contains("GitHub token] here") && !merged.contains(TOKEN), "{merged}");
    assert!(!sandbox.run("export").ok().stdout.contains(TOKEN));
    assert_eq!(sandbox.read(format!("{TRACKER}.unmasked")), typed);
    sandbox.inflight("check").exits(1).says("#aaaa held a credential (GitHub token)");
    sandbox.sh(&format!("rm {TRACKER}.unmasked")).ok();
    sandbox.inflight("check").ok();
}

#[test]
fn a_tracker_that_is_a_link_stays_one() {
    let (sandbox, _) = opened();
    sandbox.sh(&format!("mv {TRACKER} notes.md; ln -s \"$PWD/notes.md\" {TRACKER}")).ok();
    sandbox.add_entry("linked");
    assert!(sandbox.read("notes.md").contains("linked"));
}

#[test]
fn an_entry_that_is_cut_in_one_save_and_pasted_in_the_next_has_only_moved() {
    let (sandbox, buffer) = opened();
    let cut = buffer.replace(ONE, "");
    assert_eq!(save(&sandbox, &cut), NAMELESS);
    sandbox.write(TRACKER, &buffer);
    sandbox.inflight("brief").ok().says("#aaaa was deleted after the saved file was opened");
    assert_eq!(save(&sandbox, &format!("{cut}\n{ONE}\n")), format!("{NAMELESS}\n\n{ONE}"));
}

#[test]
fn a_byte_that_is_not_text_is_placed_and_leaves_a_session_its_brief() {
    let (sandbox, buffer) = opened();
    sandbox.write(TRACKER, [buffer.as_bytes(), b"caf\xe9\n"].concat());
    sandbox.inflight("add more").exits(2).says(&format!("line {}:", buffer.lines().count() + 1));
    sandbox.run_with_input("inflight hook session-start", r#"{"session_id": "a"}"#).ok().says(ONE);
}
