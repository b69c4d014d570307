//! The entries that an audit writes, and what later audits do to them.

use serde_json::json;
use sha1::{Digest, Sha1};

use crate::sandbox::Sandbox;
use crate::tracker::{STATE, TRACKER, minutes_ago};

/// A tracker with w1's entry for one file and one commit, and that entry's id.
fn left_behind() -> (Sandbox, String) {
    let sandbox = Sandbox::with_app();
    sandbox.worked_in_app("w1", json!({}));
    sandbox.in_app("change c; touch d");
    assert_eq!(sandbox.apply_audit(), [1, 0, 0, 0]);
    let digest = Sha1::digest(format!("audit|w1|{}", sandbox.app().display()));
    (sandbox, digest[..4].iter().map(|byte| format!("{byte:02x}")).collect())
}

impl Sandbox {
    /// The last entry's lines after its `repo:`.
    fn audit_lines(&self) -> Vec<String> {
        let file = self.read(TRACKER);
        file.rsplit_once("\nrepo: ").unwrap().1.lines().skip(1).map(String::from).collect()
    }

    #[track_caller]
    fn retype(&self, from: &str, to: &str) {
        let file = self.read(TRACKER);
        assert!(file.contains(from), "{file}");
        self.write(TRACKER, file.replace(from, to));
    }
}

#[test]
fn an_entry_is_written_once_closes_and_comes_back() {
    let (sandbox, id) = left_behind();
    let head = format!("[session w1 #{id}] — audit: ~/code/app: owed work.** (session ended ");
    sandbox
        .inflight("show audit:")
        .ok()
        .says(&head)
        .says(&format!("\nrepo: {}\n", sandbox.app().display()));
    assert_eq!(
        sandbox.audit_lines(),
        ["- [ ] uncommitted: 1 untracked", "- [ ] 1 unpushed commit(s) on main"]
    );
    let journal = sandbox.head();
    assert_eq!(sandbox.apply_audit(), [0, 0, 0, 1]);

    sandbox.in_app("git push -q; rm d");
    sandbox.inflight("audit --apply --dry-run").ok().says("resolved");
    assert_eq!(sandbox.head(), journal);
    assert_eq!(sandbox.apply_audit(), [0, 0, 1, 0]);
    sandbox.inflight("show audit:").ok().says("status: done");
    assert_eq!(sandbox.apply_audit(), [0; 4]);

    sandbox.in_app("touch d");
    assert_eq!(sandbox.apply_audit(), [0, 1, 0, 0]);
    assert_eq!(sandbox.audit_lines(), ["- [ ] uncommitted: 1 untracked"]);
    sandbox.inflight(&format!("history {id}")).ok().says("written by an audit").says("marked done");
    sandbox.sh("contrail inflight check; contrail verify").ok();
}

#[test]
fn notes_ticks_and_a_new_owner_outlast_every_audit() {
    let (sandbox, id) = left_behind();
    let typed = [
        "- [x] 1 unpushed commit(s) on main",
        "Ask ops first.",
        "- [ ] 1 stash entry on the other machine",
        "```",
        "- [ ] 2 stash entries",
        "```",
    ];
    sandbox.retype("- [ ] 1 unpushed commit(s) on main", &typed.join("\n"));
    sandbox.retype("owed work.**", "owed work.** Urgent.");
    sandbox.inflight(&format!("take {id} --session w2")).ok();
    assert_eq!(sandbox.apply_audit(), [0, 0, 0, 1]);

    sandbox.in_app("touch e");
    assert_eq!(sandbox.apply_audit(), [0, 1, 0, 0]);
    let kept = [&typed[..], &["(took over w1)"]].concat();
    assert_eq!(sandbox.audit_lines(), [&kept[..], &["- [ ] uncommitted: 2 untracked"]].concat());
    sandbox.inflight("show audit:").ok().says(&format!("[session w2 #{id}]")).says("Urgent.");

    sandbox.in_app("git push -q; rm d e");
    assert_eq!(sandbox.apply_audit(), [0, 0, 1, 0]);
    assert_eq!(sandbox.audit_lines()[..kept.len()], kept);
}

#[test]
fn a_dismissed_entry_returns_with_its_notes_only_when_the_findings_change() {
    let (sandbox, id) = left_behind();
    sandbox.retype("on main", "on main\nAsk ops first.\nstatus: done 2020-01-01");
    assert_eq!(sandbox.apply_audit(), [0, 0, 0, 1]);
    sandbox.inflight("trim --apply").ok().says("1 archived");
    assert_eq!(sandbox.apply_audit(), [0, 0, 0, 1]);
    sandbox.in_app("rm d");
    assert_eq!(sandbox.apply_audit(), [1, 0, 0, 0]);
    assert_eq!(sandbox.audit_lines(), ["- [ ] 1 unpushed commit(s) on main", "Ask ops first."]);
    sandbox.inflight(&format!("show {id}")).ok().says("[tracker]");
}

#[test]
fn a_busy_repository_has_only_its_findings_refreshed() {
    let (sandbox, _) = left_behind();
    sandbox.retype("on main", "on main\nstatus: paused (stale since 2020-01-01)");
    sandbox.worked_in_app("w2", json!({"ended_at": null}));
    sandbox.in_app("rm d; echo 1 >>a; git stash -q");
    assert_eq!(sandbox.apply_audit(), [0, 1, 0, 0]);
    let unproven = "- [ ] 1 unpushed commit(s) on main (still in the repo; maker not provable)";
    assert_eq!(sandbox.audit_lines(), ["status: paused (stale since 2020-01-01)", unproven]);
    assert_eq!(sandbox.apply_audit(), [0, 0, 0, 1]);
    sandbox.in_app("git push -q");
    assert_eq!(sandbox.apply_audit(), [0, 0, 1, 0]);
}

#[test]
fn an_adopted_entry_is_rechecked_though_no_session_is_on_record() {
    let sandbox = Sandbox::with_app();
    let head = "**2020-01-01 09:00 [session old #abcd1234] — audit: ~/code/app: owed work.**";
    let app = sandbox.app().display().to_string();
    sandbox.write(
        TRACKER,
        format!("## Right now\r\n\r\n{head}\r\nrepo: {app}\r\n- [ ] 1 stash entry\r\n"),
    );
    sandbox.in_app("echo 1 >>a; git stash -q");
    sandbox.inflight("audit --catch-up --apply").ok().says("1 updated");
    sandbox.in_app("git stash drop -q");
    sandbox.inflight("audit --catch-up --apply").ok().says("1 done");
    assert!(!sandbox.exists(STATE));
}

#[test]
fn names_forge_nothing_and_credentials_are_redacted() {
    let (sandbox, token) = (Sandbox::with_app(), concat!("ghp_", "abcdefghij0123456789"));
    sandbox.in_app(&format!(
        "git checkout -qb {token}; change c; git branch '<b>'; touch 'x\nstatus: done'"
    ));
    let repo =
        sandbox.root.join(format!("home/{token}/x\nstatus: done\n**2027-01-01 [#beef] y**\r## z"));
    std::fs::create_dir(repo.parent().unwrap()).unwrap();
    std::fs::rename(sandbox.app(), &repo).unwrap();
    sandbox.worked_in_app("w1", json!({"repos": {repo.to_str().unwrap(): minutes_ago(0)}}));

    let told = sandbox.inflight("audit --apply").ok().says("1 added").stdout;
    assert!(![told, sandbox.read(TRACKER), sandbox.run("export").stdout].concat().contains(token));
    let lines = [
        "- [ ] uncommitted: 1 untracked",
        "- [ ] 1 unpushed commit(s) on `<b>` (no upstream)",
        "- [ ] 1 unpushed commit(s) on [redacted: GitHub token] (no upstream)",
    ];
    assert_eq!(sandbox.audit_lines(), lines);
    sandbox.inflight("check").says("1 entries, 0 untagged, 1 open");
    assert_eq!(sandbox.apply_audit(), [0, 0, 0, 1]);
    sandbox
        .finish(
            sandbox
                .program("sh")
                .args(["-ec", "git clean -qf; git push -q --all"])
                .current_dir(repo),
        )
        .ok();
    assert_eq!(sandbox.apply_audit(), [0, 0, 1, 0]);
}
