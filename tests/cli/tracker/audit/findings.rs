//! Where an audit looks, and what counts as owed.

use serde_json::json;

use crate::sandbox::Sandbox;
use crate::tracker::TRACKER;

#[test]
fn files_commits_and_stashes_are_found() {
    let sandbox = Sandbox::with_app();
    assert_eq!(sandbox.audit("")["clean"], json!([sandbox.app()]));
    sandbox.in_app(
        "echo 1 >>a; git stash -q; echo 2 >>a; git stash -q
         change c; git checkout -qb side; change d; change e
         echo 3 >>a; git mv b renamed; mkdir new; touch new/1 new/2",
    );
    let findings = [
        "uncommitted: 2 modified, 1 untracked",
        "1 unpushed commit(s) on main",
        "3 unpushed commit(s) on side (no upstream)",
        "2 stash entries",
    ];
    assert_eq!(sandbox.audited("unowned"), findings);
    sandbox.inflight("audit").ok().says("unowned").says(findings[2]).says("(dry run");
    assert_eq!(sandbox.apply_audit(), [0; 4]);
    assert!(!sandbox.exists(TRACKER));
}

#[test]
fn a_flights_files_are_nobodys_work() {
    let sandbox = Sandbox::with_app();
    sandbox.in_app("mkdir -p .ai/flight/p; echo {} > .ai/flight/p/state.json");
    assert_eq!(sandbox.audit("")["clean"], json!([sandbox.app()]));
    sandbox.in_app("echo mine > .ai/notes.md");
    assert_eq!(sandbox.audited("unowned"), ["uncommitted: 1 untracked"]);
}

#[test]
fn the_report_has_its_keys() {
    let report = Sandbox::new().audit("--apply --dry-run");
    let expected = json!({"catch_up": [], "in_use": [], "waiting": [], "pending": [], "ignored": [],
        "unowned": [], "unattributed": [], "already_on_default": [], "notes": [], "clean": [],
        "errors": [], "resolved": [], "truncated": false, "written": null});
    assert_eq!(report, expected);
}

#[test]
fn commits_on_a_detached_head_are_owed() {
    let sandbox = Sandbox::with_app();
    sandbox.worked_in_app("w1", json!({}));
    sandbox.in_app("git checkout -q --detach");
    assert!(sandbox.audited("catch_up").is_empty());
    sandbox.in_app("change c; change HEAD");
    assert_eq!(sandbox.audited("catch_up"), ["w1: 2 unpushed commit(s) on detached HEAD"]);
    sandbox.in_app("git branch kept");
    assert_eq!(sandbox.audited("catch_up"), ["w1: 2 unpushed commit(s) on kept (no upstream)"]);
}

#[test]
fn commits_are_not_checked_without_remote_refs() {
    let sandbox = Sandbox::with_app();
    sandbox.in_app("git remote remove origin; change c; git init -q ../unborn; touch ../unborn/f");
    assert_eq!(sandbox.audited("unowned"), ["uncommitted: 1 untracked"]);
    sandbox.inflight("audit").ok().says("app has no remote refs");
}

#[test]
fn a_branch_that_was_picked_or_squashed_is_not_owed() {
    let sandbox = Sandbox::with_app();
    sandbox.in_app(
        "git checkout -qb picked; change c; change d
         git checkout -qb partly; change e
         git checkout -qb squashed main; change f; change g
         git checkout -q main; change h; git cherry-pick main..picked
         git merge --squash squashed; git commit -qm squash; change i; git push -q",
    );
    for rename in ["true", "git remote rename origin upstream"] {
        sandbox.in_app(rename);
        assert_eq!(sandbox.audited("already_on_default"), ["picked", "squashed"]);
        assert_eq!(sandbox.audited("unowned"), ["3 unpushed commit(s) on partly (no upstream)"]);
    }
    sandbox.in_app("git remote rename upstream mirror");
    assert_eq!(sandbox.audited("unowned").len(), 3);
}

#[test]
fn a_branch_whose_check_fails_is_owed() {
    let sandbox = Sandbox::with_app();
    sandbox.in_app("git checkout -q --orphan rootless; git commit -qm other; change c");
    assert_eq!(sandbox.audited("unowned"), ["2 unpushed commit(s) on rootless (no upstream)"]);
}

#[test]
fn roots_are_searched_to_their_depth_and_not_inside_repositories_or_hidden_folders() {
    let sandbox = Sandbox::with_app();
    sandbox.in_app(
        "echo inner >.git/info/exclude
         for repo in inner ../.cache/x ../1/2/3 ../4/5/6/7 ~/elsewhere; do git init -q $repo; done",
    );
    let home = sandbox.root.join("home");
    assert_eq!(sandbox.audit("")["clean"], json!([home.join("code/1/2/3"), sandbox.app()]));
    assert_eq!(sandbox.audit("--catch-up")["clean"], json!([]));
    sandbox.configure_audit(json!({"roots": [{"path": "~", "depth": 1}]}));
    sandbox.worked_in_app("w1", json!({}));
    assert_eq!(sandbox.audit("")["clean"], json!([sandbox.app(), home.join("elsewhere")]));
    assert_eq!(sandbox.audit("--catch-up")["clean"], json!([sandbox.app()]));
}

#[test]
fn ignore_settings_are_globs_and_close_entries() {
    let sandbox = Sandbox::with_app();
    sandbox.worked_in_app("w1", json!({}));
    sandbox.in_app("git checkout -qb wip/a/b; change c; touch d");
    sandbox.configure_audit(json!({"ignore_branches": ["wip/*"]}));
    assert_eq!(sandbox.audited("catch_up"), ["w1: uncommitted: 1 untracked"]);
    assert_eq!(sandbox.apply_audit(), [1, 0, 0, 0]);
    sandbox.configure_audit(json!({"ignore_repos": ["~/code/a*"]}));
    assert_eq!(sandbox.audit("")["ignored"], json!([sandbox.app()]));
    assert_eq!(sandbox.apply_audit(), [0, 0, 1, 0]);
    sandbox.configure_audit(json!({"ignore_repos": ["[a"]}));
    sandbox.refuses("inflight audit", 2).says("config.json");
}

#[test]
fn a_repository_that_is_broken_or_gone_keeps_its_entry() {
    let sandbox = Sandbox::with_app();
    sandbox.worked_in_app("w1", json!({}));
    sandbox.in_app("touch c");
    sandbox.apply_audit();
    let before = sandbox.read(TRACKER);
    // Git must not fall back on the repository above it.
    sandbox.in_app("git init -q ..; rm .git/HEAD");
    sandbox.inflight("audit --apply").ok().says("error").says("app: git ");
    sandbox.sh("rm -rf ~/code").ok();
    sandbox.inflight("audit --apply").ok().says("its repository cannot be found");
    assert_eq!(sandbox.read(TRACKER), before);
}

#[test]
fn a_report_gives_a_path_as_data() {
    let sandbox = Sandbox::new();
    sandbox.sh("git init -q -b main ~/code/_work_; touch ~/code/_work_/file").ok();
    let report = sandbox.audit("");
    assert_eq!(report["unowned"][0]["repo"], json!(sandbox.root.join("home/code/_work_")));
}
