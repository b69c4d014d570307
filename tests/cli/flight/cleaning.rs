//! `flight clean`.

use serde_json::json;

use super::{mutating, with};
use crate::sandbox::Sandbox;

fn branches(sandbox: &Sandbox) -> String {
    let names = "git branch --format='%(refname:short)' | sed 's|leg/[^/]*/|leg/|' | xargs";
    sandbox.sh(names).ok().stdout.trim().into()
}

#[test]
fn clean_removes_what_is_safe_and_the_rest_only_by_force() {
    let sandbox = Sandbox::with_repository();
    let second_time = |id: &str, script: &str| {
        with(mutating(id, script), json!({"check": "test $CONTRAIL_ATTEMPT = 2"}))
    };
    let nested =
        "test $CONTRAIL_ATTEMPT = 2 || { git init -q inner && echo precious > inner/file; }";
    let nodes = [
        second_time("same", "echo a > a"),
        second_time("other", "echo $CONTRAIL_ATTEMPT > b"),
        mutating("nested", nested),
    ];
    sandbox.plan(&nodes, &[]);
    sandbox.run("flight run dag.json --path p").exits(11);
    sandbox.refuses("flight clean p --apply --force", 4).says("BLOCKED");
    sandbox.run("flight clean --apply --force").ok().says("nothing to clean");
    sandbox.sh("contrail flight retry p --all && contrail flight resume p").ok();
    let (head, all) = (sandbox.head(), branches(&sandbox));
    assert!(all.contains("leg/other.1") && all.contains("leg/same.1"), "{all}");
    let folder = r#""$CONTRAIL_HOME"/flights/p-*"#;
    sandbox
        .sh(&format!(
            "cd {folder} && mkdir -p more/cache && echo x > more/cache/x && chmod 500 more/cache"
        ))
        .ok();

    sandbox
        .run("flight clean")
        .ok()
        .says("kB")
        .says("--apply would remove")
        .says("other.1 (stays: its work is on no other branch)");
    assert_eq!(branches(&sandbox), all);
    let as_worker =
        sandbox.finish(sandbox.command("flight clean --apply").env("CONTRAIL_FLIGHT", "p"));
    as_worker.exits(4);
    sandbox.run("flight clean p --apply").ok().says("--force also removes");
    assert!(
        branches(&sandbox).contains("leg/other.1") && !branches(&sandbox).contains("leg/same.1")
    );
    sandbox.sh(&format!("cd {folder} && test -f rescued-nested.1/inner/file && ! test -e more && test -z \"$(ls logs)\"")).ok();

    sandbox.sh("git switch -q $(git branch --list 'leg/*/other.1')").ok();
    sandbox.run("flight clean --apply --force").ok().says("stays: it is checked out");
    sandbox.sh("git switch -q main && contrail flight clean --apply --force").ok();
    assert_eq!(branches(&sandbox), "flight/p main");
    assert_eq!(sandbox.sh(&format!("find {folder} -type f ! -name '*.lock'")).ok().stdout, "");
    assert_eq!(sandbox.run("flight clean --json").json()["leftovers"], json!([]));
    assert_eq!(sandbox.head(), head);
    sandbox
        .sh("contrail verify && contrail rebuild --check && contrail flight diff p same")
        .ok()
        .says("+a");
    sandbox.sh("contrail flight revise p same --note Again && contrail flight resume p || test $? = 11").ok().says("same: started");
}

#[test]
fn a_replaced_flights_branch_goes_once_it_is_merged() {
    let sandbox = Sandbox::with_repository();
    sandbox.plan(&[mutating("a", r#"wc -l < "$SANDBOX/launches" > a"#)], &[]);
    sandbox
        .sh("contrail flight run dag.json --path p && contrail flight run dag.json --path p --new")
        .ok();
    sandbox.run("flight clean p --apply").ok().says("flight/p.old-1 (stays");
    sandbox.sh("git merge -q flight/p.old-1 && contrail flight clean p --apply").ok();
    assert_eq!(branches(&sandbox), "flight/p main");
}
