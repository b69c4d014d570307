//! What a flight with an agent is held to with no flag: time, spending, and what may land.

use serde_json::json;

use crate::flight::agents::agent_leg;
use crate::flight::process::{RESUME, RUN};
use crate::flight::scripted::one_leg;
use crate::flight::{graph, with};
use crate::sandbox::Sandbox;

#[test]
fn spending_is_capped_for_each_leg_until_that_is_lifted() {
    let sandbox = Sandbox::with_repository();
    let spends = r#"[ -e begun ] || { touch begun; echo '{"cost_usd": 21}' > "$CONTRAIL_REPORT"; exec sleep 600; }"#;
    let dag = graph(&["a", "b"].map(agent_leg), &[("a", "b")]);
    let run = sandbox.fly_worker(&dag, &format!("{spends}; touch $CONTRAIL_NODE"), "").exits(12);
    run.says("cap: $20.00 or 40000000 tokens").says("reached the cap");
    sandbox.run(&format!("{RESUME} --max-usd none")).ok();
}

#[test]
fn a_default_cap_is_in_the_terms_that_the_workers_give() {
    let sandbox = Sandbox::with_repository();
    sandbox.plan(&[agent_leg("a")], &[]);
    ["claude", "codex"].iter().for_each(|agent| sandbox.put_program(agent, ""));
    for (flags, cap) in [
        ("claude", "$10.00"),
        ("codex", "20000000 tokens"),
        ("claude --fallback codex", "$10.00 or 20000000 tokens"),
        ("claude --budget-usd 50", "$50.00"),
        ("claude --max-usd none", "none"),
    ] {
        let said = sandbox
            .run(&format!("flight preflight dag.json --path p --worker {flags}"))
            .ok()
            .stdout;
        assert!(
            said.lines()
                .any(|line| line.trim_start().starts_with("cap")
                    && line.ends_with(&format!(" {cap}"))),
            "{said}"
        );
    }
    for (flags, wanted) in [
        ("claude --fallback codex --budget-usd 5", "--budget-tokens"),
        ("acp:true --max-usd 5", "--max-tokens"),
    ] {
        sandbox.refuses(&format!("{RUN} --worker {flags}"), 2).says(wanted);
    }
}

#[test]
fn commands_and_agents_have_timeouts() {
    let sandbox = Sandbox::with_repository();
    sandbox.fly_worker(&with(one_leg(json!({})), json!({"check": "true"})), "touch a", "").ok();
    let timeouts = &sandbox.recorded("flight_armed")[0]["settings"]["timeouts"];
    assert_eq!(*timeouts, json!({"setup_secs": 900, "check_secs": 900, "agent_secs": 10_800}));
}

#[test]
fn a_large_file_lands_only_if_it_is_accepted() {
    let sandbox = Sandbox::with_repository();
    sandbox
        .fly_worker(&one_leg(json!({})), "truncate -s 51MB dump", "")
        .exits(11)
        .says("over 50 MB")
        .says("dump");
    assert_eq!(sandbox.failure_kinds(), ["unsafe"]);
    sandbox.run("flight accept p a").ok().says("COMPLETE");
}

#[test]
fn a_providers_credential_does_not_land_unless_the_branch_has_it() {
    let sandbox = Sandbox::with_repository();
    let writes = "printf 'ghp_%s AKIAIOSFODNN7EXAMPLE' h3Jk92LmQp0Zx7Vb1Nc5Rt8Wy4Us6Ae2Df9G >";
    sandbox
        .fly_worker(&one_leg(json!({})), &format!("{writes} config"), "")
        .exits(11)
        .says("a credential (GitHub token) in config");
    assert_eq!(sandbox.git_says("branch --list 'leg/*'"), "");
    sandbox.sh(&format!("{writes} fixture; git add fixture; git commit -qm Fixture")).ok();
    sandbox.run(&format!("{RUN} --worker worker --new")).ok();
}

#[test]
fn a_tasks_title_closes_no_issue() {
    let sandbox = Sandbox::with_repository();
    sandbox.fly_worker(&one_leg(json!({"description": "Fixes #12 in part"})), "touch a", "").ok();
    assert_eq!(sandbox.git_says("log -1 --format=%s flight/p"), "Fixes `#12` in part");
}

#[test]
fn settings_from_a_conditional_include_reach_a_legs_repository() {
    let sandbox = Sandbox::with_repository();
    sandbox.write(
        "../home/work.git",
        "[core]\nsshCommand = ssh -i work\n[credential \"https://a.test\"]\nusername = me\n",
    );
    sandbox.write("../home/.gitconfig", "[includeIf \"gitdir:work space/\"]\npath = work.git\n");
    let setup = r#"[ "$(git config core.sshCommand) $(git config credential.https://a.test.username)" = 'ssh -i work me' ]"#;
    sandbox.fly_worker(&with(one_leg(json!({})), json!({"setup": setup})), "touch a", "").ok();
}

#[test]
fn many_legs_land_in_a_repository_whose_refs_share_one_lock() {
    let sandbox = Sandbox::new();
    let init = "git init -q -b main --ref-format=reftable; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m Start";
    if sandbox.sh(init).code != Some(0) {
        return crate::sandbox::skipped("git 2.45");
    }
    // As with a git that does not wait for that lock, on a slow disk.
    let real = crate::sandbox::find_program("git").unwrap();
    sandbox.put_program("git", &format!(r#"case "$*" in *update-ref* | *'branch -D'*) mkdir "$SANDBOX/lock" || exit 128; {real:?} "$@"; code=$?; sleep 0.02; rmdir "$SANDBOX/lock"; exit $code;; esac; exec {real:?} "$@""#));
    let legs =
        Vec::from_iter((0..16).map(|it| super::leg(&format!("n{it}"), "touch $CONTRAIL_NODE")));
    sandbox.plan(&legs, &[]);
    sandbox.run(&format!("{RUN} --jobs 16")).ok();
}
