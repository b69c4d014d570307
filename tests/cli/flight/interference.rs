//! What goes on around a driver: a slow git, an older journal, a redaction and a lost terminal.

use rustix::process::Signal;
use serde_json::json;

use super::agents::agent_leg;
use super::process::{RESUME, crash, exit_code, is_gone, signal};
use super::scenes::RUN;
use super::{graph, held, mutating, with};
use crate::sandbox::{Sandbox, eventually, find_program};

impl Sandbox {
    /// From the moment that `$SANDBOX/slow` exists, git does not answer until it is released.
    fn with_git_that_hangs(&self) {
        let real = find_program("git").unwrap();
        std::fs::remove_file(self.root.join("bin/git")).unwrap();
        let wait = held("git");
        self.put_on_path("git", &format!(r#"[ ! -e "$SANDBOX/slow" ] || {{ touch "$SANDBOX/git-waits"; {wait}; }}; exec {real:?} "$@""#));
    }
}

/// `b` ends once `a` is at work, and git hangs from then on, first of all in collecting `b`.
#[test]
fn a_cap_a_timeout_and_an_interrupt_do_not_wait_for_git() {
    let work = format!(
        r#"case $CONTRAIL_NODE in
            a) echo $$ $(readlink /proc/self/ns/pid) > "$SANDBOX/a"; {}; echo '{{"tokens": 2000}}' > "$CONTRAIL_REPORT"; {} ;;
            b) until [ -s "$SANDBOX/a" ]; do sleep 0.05; done; touch "$SANDBOX/slow" ;;
        esac"#,
        held("spend"),
        held("never")
    );
    for cause in ["cap", "timeout", "interrupt"] {
        let a =
            with(agent_leg("a"), json!({"timeout_secs": if cause == "timeout" { 3 } else { 600 }}));
        let sandbox = Sandbox::scripted(&graph(&[a, agent_leg("b")], &[]), &work);
        sandbox.with_git_that_hangs();
        let driver = sandbox.start(&format!("{RUN} --worker worker --max-tokens 1500"));
        eventually("git hangs", || sandbox.exists("../git-waits"));
        match cause {
            "cap" => sandbox.release("spend"),
            "interrupt" => {
                signal(&driver, Signal::INT);
                eventually("the pause is recorded", || {
                    sandbox.recorded("flight_paused").len() == 1
                });
                signal(&driver, Signal::INT);
            }
            _ => {}
        }
        eventually(&format!("the {cause} has stopped the leg"), || is_gone(sandbox.noted("a")));
        sandbox.release("git");
        assert_eq!(exit_code(driver), Some(if cause == "timeout" { 11 } else { 12 }), "{cause}");
    }
}

#[test]
fn work_that_an_older_journal_does_not_know_of_is_kept_and_named() {
    let sandbox = Sandbox::with_repository();
    let uncommitted = format!(
        r#"[ -e "$SANDBOX/go-a" ] || {{ echo precious > notes; echo > "$SANDBOX/wrote"; {}; }}; touch a"#,
        held("a")
    );
    let failing = r#"[ -e "$SANDBOX/go-a" ] || { echo first > b; exit 1; }; touch b"#;
    sandbox.plan(&[mutating("a", &uncommitted), mutating("b", failing)], &[]);
    sandbox.sh("contrail flight arm dag.json --path p; contrail backup ../backup").ok();
    let driver = sandbox.start(RESUME);
    sandbox.until_written("wrote");
    sandbox.until_node_is("b", "failed");
    crash(driver);
    sandbox
        .sh(r#"cp ../backup/journal.redb "$CONTRAIL_HOME"; contrail verify --accept-rollback"#)
        .ok();
    sandbox.release("a");
    sandbox.run(RESUME).ok();

    let [a, b] = &sandbox.recorded("unrecorded_work_kept")[..] else {
        panic!("each leg had left work")
    };
    let (folder, branch) = (a["folders"][0].as_str().unwrap(), b["branches"][0].as_str().unwrap());
    assert_eq!(sandbox.read(format!("{folder}/notes")), "precious\n");
    assert_eq!(sandbox.git_says(&format!("show {branch}:b")), "first");
    sandbox.run("flight why p").ok().says(folder).says(branch);
    sandbox.run("flight clean --apply").ok();
    assert!(sandbox.exists(format!("{folder}/notes")));
    sandbox.offer_as_golden("unrecorded");
}

#[test]
fn a_value_that_is_redacted_during_a_check_stays_gone() {
    const VALUE: &str = "correct-horse-battery";
    let check = format!(r#"echo > "$SANDBOX/checking"; {}"#, held("check"));
    let work = format!(
        r#"touch a; report '{{"done_condition_met": true, "what_proved": "It takes {VALUE}"}}'"#
    );
    let sandbox =
        Sandbox::scripted(&graph(&[with(agent_leg("a"), json!({"check": check}))], &[]), &work);
    let driver = sandbox.start(&format!("{RUN} --worker worker"));
    sandbox.until_written("checking");
    sandbox.run_with_input("redact --apply", VALUE).ok();
    sandbox.release("check");
    assert_eq!(exit_code(driver), Some(0));
    assert!(!sandbox.run("export").ok().stdout.contains(VALUE));
    let landing = sandbox.git_says("log -1 --format=%B flight/p");
    assert!(landing.contains("It takes") && !landing.contains(VALUE), "{landing}");
}

#[test]
fn a_check_that_no_later_process_would_adopt_ends_with_its_own() {
    for ending in [Signal::HUP, Signal::KILL] {
        let sandbox = Sandbox::with_repository();
        let check = format!(r#"echo $$ > "$SANDBOX/check"; {}"#, held("never"));
        sandbox.write(
            "dag.json",
            with(graph(&[mutating("a", "touch a")], &[]), json!({"check": check})).to_string(),
        );
        let preflight = sandbox.start("flight preflight dag.json --path p");
        let check = sandbox.noted("check");
        signal(&preflight, ending);
        assert_eq!(exit_code(preflight), None);
        eventually("the check has ended", || is_gone(check));
    }
}

#[test]
fn a_title_that_looks_like_a_trailer_is_text() {
    let sandbox = Sandbox::with_repository();
    let titled =
        |id, title| with(mutating(id, &format!("touch {id}")), json!({"description": title}));
    sandbox
        .plan(&[titled("a", "Contrail-Head: document this"), titled("b", "Contrail-Node: b")], &[]);
    sandbox.run(RUN).ok();
    sandbox.run("verify --git").ok();
}

#[test]
fn a_folder_whose_notes_are_lost_is_kept_and_nothing_of_it_lands() {
    let sandbox = Sandbox::with_repository();
    let empties =
        r#"touch work; for note in "$CONTRAIL_HOME"/flights/*/steps/*set-up; do : > "$note"; done"#;
    sandbox.write(
        "dag.json",
        with(graph(&[mutating("a", empties)], &[]), json!({"setup": "touch made-by-setup"}))
            .to_string(),
    );
    sandbox.run(RUN).exits(11).says("are lost");
    let folder =
        sandbox.recorded("leg_failed")[0]["receipt"]["rescued"].as_str().unwrap().to_owned();
    assert!(sandbox.exists(format!("{folder}/work")));
    assert_eq!(sandbox.git_says("diff --name-only main flight/p"), "");
}

#[test]
fn a_report_that_cannot_be_masked_is_not_read() {
    let mut sandbox = Sandbox::with_repository();
    sandbox.variables.push(("API_TOKEN", "hunter2-hunter2".into()));
    let links = r#"echo "{\"what_proved\": \"$API_TOKEN\"}" > ../elsewhere; ln -s "$PWD/../elsewhere" "$CONTRAIL_REPORT""#;
    sandbox.plan(&[mutating("a", links)], &[]);
    sandbox.run(RUN).exits(11).says("cannot mask the secrets");
    assert!(!sandbox.run("export").ok().stdout.contains("hunter2"));
}
