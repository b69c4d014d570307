//! What leaves the tracker: `trim`, and the commands that find it again.

use serde_json::Value;

use super::{ARCHIVE, TRACKER, days_ago};
use crate::sandbox::Sandbox;

/// A tracker in which `{N}` is the date N days ago.
fn dated(text: &str) -> Sandbox {
    let fill = |text: String, days| text.replace(&format!("{{{days}}}"), &days_ago(days));
    Sandbox::with_tracker((0..10).fold(text.into(), fill))
}

/// The last word of each label under `key`.
fn names(trim: &Value, key: &str) -> String {
    let labels = trim[key].as_array().unwrap().iter().map(|label| label.as_str().unwrap());
    labels.map(|label| label.rsplit(' ').next().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn trim_goes_by_calendar_days() {
    let sandbox = dated(
        "Preamble\n## Older {8} section\n## Right now\nLead\n**{2} fresh**\n**{3} stale**\n\
         **{9} just-done**\nstatus: done {1}\n**{9} done**\nstatus: done {2}\n**{2} undated**\nstatus: done\n\
         **{9} resting**\nstatus: paused (stale since {7})\n**{9} rested**\nstatus: paused (stale since {8})\n\
         ## Kept {7}\n## Kept too\nOn {7}.\n## Timeless\n## Right now\n{0}\n",
    );
    let plan = |flags| sandbox.changes_nothing(&format!("trim --json {flags}"), 0).json();
    assert_eq!(names(&plan(""), "paused"), "stale");
    assert_eq!(names(&plan(""), "archived"), "done undated rested section Timeless now");
    let lax = plan("--stale-days 2 --done-grace-days 2 --paused-days 0 --days 8");
    assert_eq!([names(&lax, "paused"), names(&lax, "archived")], ["fresh stale", "Timeless now"]);
    sandbox.changes_nothing("trim --apply --dry-run", 0).says("\n(dry run");

    let run = sandbox.inflight("trim --apply").ok().says("\narchived -> /").says("\nwrote /");
    run.says(&format!(
        "\n  pause (stale 3d+): {} stale\n  archive: {} done\n",
        days_ago(3),
        days_ago(9)
    ));
    let file = sandbox.read(TRACKER);
    assert!(file.starts_with("Preamble\n") && file.contains("## Right now\nLead\n"), "{file}");
    assert!(file.contains(&format!("stale**\nstatus: paused (stale since {})\n", days_ago(0))));
    let archive = sandbox.read(sandbox.archive_of("undated"));
    let moved = format!("\n\n**{} done**\nstatus: done {}\n\n", days_ago(9), days_ago(2));
    assert!(archive.starts_with("# ") && archive.contains(&moved), "{archive}");
    sandbox.changes_nothing("trim --apply", 0).says("already trimmed");
}

#[test]
fn over_budget_the_done_go_first_then_the_paused_then_the_oldest() {
    let sandbox = dated(
        "## Right now\n**{0} g**\n**{1} f**\n**{1} e**\n**{2} d**\n\
         **{5} c**\nstatus: paused (stale since {1})\n**{4} b**\nstatus: paused (stale since {2})\n\
         **{0} a**\nstatus: done {0}\n",
    );
    let archived = |variables: &[_], flags: &str| {
        names(&sandbox.inflight_with(variables, &format!("trim --json {flags}")).json(), "archived")
    };
    let by_lines =
        [(18, ""), (17, "a"), (14, "b a"), (11, "c b a"), (8, "d c b a"), (6, "e d c b a")];
    for (lines, expected) in by_lines {
        assert_eq!(archived(&[], &format!("--min-entries 1 --max-lines {lines}")), expected);
    }
    let tight = [("INFLIGHT_MAX_BYTES", "1"), ("INFLIGHT_MIN_ENTRIES", "few")];
    assert_eq!(archived(&tight, ""), "d c b a");
    assert_eq!(archived(&tight, "--max-bytes 9000"), "");
}

#[test]
fn trim_brings_the_headline_cost_within_what_check_allows() {
    let entry = |n| format!("**{{0}} {n} {}**\n", "w".repeat(90));
    let sandbox = dated(&format!("## Right now\n{}", (0..60).map(entry).collect::<String>()));
    sandbox.inflight("check").exits(1);
    sandbox.inflight("trim --apply").ok();
    sandbox.inflight("check").ok();
    sandbox.inflight("log").ok().says("30 of 60 entries");
    sandbox.inflight("log -n 0").ok().says("60 of 60 entries");
}

#[test]
fn a_trim_that_stops_before_its_files_is_finished_by_the_next_command() {
    let sandbox = dated("## Right now\n**{9} finished**\nstatus: done {9}\n");
    sandbox.inflight("brief").ok();
    let before = sandbox.read(TRACKER);
    sandbox.inflight("trim --apply").ok();
    let archive = sandbox.archive_of("finished");
    let after = [TRACKER, &archive].map(|file| sandbox.read(file));
    sandbox.write(TRACKER, before);
    std::fs::remove_file(sandbox.workspace.join(&archive)).unwrap();
    sandbox.inflight("brief").ok();
    assert_eq!([TRACKER, &archive].map(|file| sandbox.read(file)), after);
}

#[test]
fn an_existing_tracker_and_archive_are_adopted_whole() {
    let typed = "# Mine\n\nA note.\n\n## Right now\nLead.\n\n\
        **2026-03-01 [#aaaa] — live.**  \n\n\tindented\n\n## Ideas\n\nSome.\n";
    let sandbox = Sandbox::with_tracker(typed);
    let archives = [
        (
            "inflight-20260101_000000.md",
            "# A\n\n**2026-01-01 [#bbbb] — first copy.**\n**2026-01-02 [session a] — no id.** First.\n",
        ),
        (
            "inflight-20260201_000000.md",
            "# B\r\n**2026-01-01 [#bbbb] — last copy.**\r\nstatus: done 2026-01-05\r\n\
          **2026-01-02 — no id.** Last.\r\n**2026-03-01 [#aaaa] — earlier life.**\r\n",
        ),
    ];
    archives.iter().for_each(|(name, text)| sandbox.write(format!("{ARCHIVE}/{name}"), text));
    assert_eq!(
        sandbox.inflight("log").ok().stdout,
        "#aaaa  tracker  active  2026-03-01 [#aaaa] — live.\n\
         #------  inflight-20260201_000000.md  archived  2026-01-02 — no id. Last.\n\
         #bbbb  inflight-20260201_000000.md  done  2026-01-01 [#bbbb] — last copy.\n\
         3 of 3 entries\n"
    );
    assert_eq!(sandbox.inflight("log --json -n 1 copy").json()[0]["id"], "bbbb");
    sandbox.inflight("log absent").exits(1);
    sandbox.inflight("show bbbb").ok().says("[inflight-20260201_000000.md]\n**2026-01-01");
    sandbox.changes_nothing("done bbbb", 1).says("is archived in inflight-20260201_000000.md");

    sandbox.sh("rm -r ../home/.agent-inflight/*").ok();
    sandbox.run("rebuild").ok();
    let file = sandbox.read(TRACKER);
    let comment = file.lines().find(|line| line.starts_with("<!-- revision ")).unwrap();
    assert_eq!(file.replace(&format!("{comment}\n\n"), ""), typed);
    for (name, text) in archives {
        assert_eq!(sandbox.read(format!("{ARCHIVE}/{name}")), text);
    }
}

#[test]
fn restore_reopens_an_entry_and_history_follows_the_chain() {
    let sandbox = Sandbox::new();
    let old = sandbox.add_entry("'pr: open' --session a");
    sandbox.add_entry("unrelated --session a");
    sandbox.edit_tracker("pr: open.**", "pr: open.**\nsee the review");
    let new = sandbox.add_entry(&format!("'pr: merged' --session a --supersedes {old}"));
    sandbox.inflight(&format!("done {new} --session b")).ok();
    sandbox.changes_nothing(&format!("restore {new}"), 1).says("in the tracker already");
    sandbox.inflight("trim --apply --max-lines 1 --session c").ok();
    sandbox.changes_nothing(&format!("restore {new} --dry-run"), 0).says("would restore");
    sandbox.inflight(&format!("restore {new} --session d")).ok().says("restored from [inflight-");
    assert_eq!(sandbox.open_entries()[0]["id"], new);

    let history = sandbox.inflight(&format!("history {new} --json")).ok().json();
    let step = |it: &Value| format!("{} {}", it["by"], it["type"]).replace('"', "");
    assert_eq!(
        history.as_array().unwrap().iter().map(step).collect::<Vec<_>>().join(", "),
        "a entry_added, hand edit file_edited, a entry_added, a entry_superseded, b entry_done, \
         c blocks_archived, c blocks_archived, d entry_restored"
    );
    sandbox
        .inflight(&format!("history {old}"))
        .ok()
        .says("written by hand\n    + see the review\n");
}

#[test]
fn an_entry_is_found_as_it_last_was() {
    let sandbox = dated("## Right now\n**{9} [#aaaa] x**\nstatus: done {9}\n");
    sandbox.inflight("trim --apply").ok();
    sandbox.inflight("restore aaaa").ok();
    sandbox.inflight("wait aaaa ops").ok();
    sandbox.edit_tracker(&format!("**{} [#aaaa] x**\nwaiting on: ops", days_ago(9)), "");
    sandbox.inflight("show aaaa").ok().says("[deleted]").says("waiting on: ops");
}
