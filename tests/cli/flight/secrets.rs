//! The values of secrets reach no event, file, notice or page, and no commit.

use serde_json::json;

use super::process::RUN;
use super::{REASONS, gate, held, leg, mutating, with};
use crate::sandbox::{Sandbox, eventually};
use crate::web::{Server, flight_page};

/// Neither has a shape that would give it away.
const IN_FILE: &str = "plum-orchard-71";
const IN_ENVIRONMENT: &str = "quince-meadow-38";
const LOAD: &str = r#"pass=$(sed -n 's/^DB_PASS=//p' "$CONTRAIL_WORKSPACE/api/.env" | tr -d '\r')"#;

fn with_dotenv() -> Sandbox {
    let sandbox = Sandbox::with_repository();
    sandbox.sh("echo .env >> .gitignore; git commit -qam Ignore").ok();
    sandbox.write("api/.env", format!("\u{feff}PORT=3000\r\n\r\nDB_PASS={IN_FILE}\r\n"));
    sandbox
}

#[track_caller]
fn assert_clean(text: &str) {
    for part in ["plum-", "ard-71", "quince-", "dow-38"] {
        assert!(!text.contains(part), "{part} is in {text}");
    }
}

#[test]
fn no_value_is_stored_or_shown() {
    let sandbox = with_dotenv();
    let say = format!(r#"{LOAD}; echo "error: $pass and $DEPLOY_TOKEN on 3000""#);
    let reports = format!(
        r#"{LOAD}; echo "$pass" > note.txt
        printf '{{"what_proved": "%s", "cold_questions": ["%s"]}}' "$pass" "$DEPLOY_TOKEN" > "$CONTRAIL_REPORT""#
    );
    let mut asks = gate("asks", &[("on", "reports"), ("stop", "ABANDON")]);
    asks["gate"]["options"][0]["leads_to"] = json!("after");
    asks["gate"]["artifact"] = json!({"run": say});
    let nodes = [
        with(mutating("checked", "echo a > a"), json!({"check": format!("{say}; false")})),
        // Only the last 2000 bytes are quoted, and that cut falls inside the value.
        leg("clipped", &format!(r#"{LOAD}; printf "$pass%01992d" 0; false"#)),
        leg("reports", &reports),
        asks,
        leg("after", "true"),
    ];
    sandbox.plan(&nodes, &[]);
    let mut run = sandbox.command(&format!("{RUN} --notify push"));
    run.env("CONTRAIL_NOTIFY_COMMAND", r#"cat >> "$SANDBOX/notices""#);
    let run = sandbox.finish(run.env("DEPLOY_TOKEN", IN_ENVIRONMENT));
    assert_clean(&(run.stdout + &run.stderr));

    let covered = "error: *************** and **************** on 3000";
    sandbox.run("flight why p checked").says(covered);
    sandbox.run("flight logs p checked").ok().says(covered);
    assert_eq!(sandbox.status()["checkpoints"][0]["what_proved"], "***************");
    let stored = r#"contrail export; cat "$SANDBOX/notices"
        find .ai "$CONTRAIL_HOME/flights" -type f -exec cat {} +"#;
    assert_clean(&sandbox.sh(stored).ok().says("note.txt").stdout);
    let server = Server::start(&sandbox);
    for node in ["checked", "clipped", "reports"] {
        assert_clean(&server.page(&format!("{}?node={node}", flight_page(&sandbox))));
    }
    assert!(sandbox.read("api/.env").contains(IN_FILE));
}

#[test]
fn a_running_leg_is_masked_as_it_is_shown() {
    let sandbox = with_dotenv();
    let script =
        format!(r#"{LOAD}; echo "$pass"; printf 'SMTP_PASS%s-here\n' =made-up; {}"#, held("a"));
    sandbox.plan(&[leg("a", &script)], &[]);
    let driver = sandbox.start(RUN);
    eventually("it has printed", || sandbox.run("flight logs p a").stdout.contains("[redacted"));
    let page = Server::start(&sandbox).page(&format!("{}?node=a", flight_page(&sandbox)));
    for shown in [sandbox.run("flight logs p a").stdout, page] {
        assert!(shown.contains("***************") && !shown.contains("made-up-here"), "{shown}");
        assert_clean(&shown);
    }
    sandbox.release("a");
    assert_eq!(super::process::exit_code(driver), Some(0));
}

#[test]
fn a_leg_that_would_first_commit_a_value_fails_and_no_branch_has_it() {
    let sandbox = with_dotenv();
    let writes = format!(r#"{LOAD}; echo "url = $pass" > config.toml"#);
    let hides = format!("{writes}; git add .; git commit -qm Add; git rm -q config.toml");
    let nodes = [
        mutating("writes", &writes),
        mutating("hides", &hides),
        mutating("names", &format!(r#"{LOAD}; touch "$pass.txt""#)),
        mutating("b", "echo 3000 > b"),
    ];
    sandbox.plan(&nodes, &[]);
    sandbox.run(RUN).exits(11);
    for node in ["writes", "hides"] {
        sandbox
            .run(&format!("flight why p {node}"))
            .says("it would commit the value of DB_PASS in config.toml")
            .says(&format!("rescued-{node}.1"));
    }
    assert_eq!(sandbox.landed_nodes(), ["b"]);
    assert_clean(&sandbox.git_says("log --all --patch"));
    assert_clean(&sandbox.run("export").says("DB_PASS in ***************.txt").stdout);

    // What the project has committed already is no secret.
    sandbox.write("README", IN_FILE);
    sandbox.sh("git add README; git commit -qm Publish; contrail flight sync p").ok();
    sandbox.sh("contrail flight retry p --all; contrail flight resume p").ok();
}

#[test]
fn a_value_that_a_person_types_is_refused() {
    let sandbox = with_dotenv();
    sandbox.plan(&[leg("a", &format!("echo {IN_FILE}"))], &[]);
    assert_clean(&sandbox.refuses(RUN, 5).says("the value of DB_PASS").stderr);

    sandbox.plan(
        &[leg("a", "false"), gate("g", &[("on", "b"), ("stop", "ABANDON")]), leg("b", "true")],
        &[],
    );
    sandbox.run(RUN);
    sandbox.refuses(&format!("flight retry p a --note 'try {IN_FILE}'"), 5);
    sandbox.refuses(&format!("flight answer p g --pick on {REASONS}-{IN_FILE}"), 5);
    sandbox.run(&format!("flight retry p a --note 'try {IN_FILE}' --force")).ok();
}

#[test]
fn a_conductors_report_is_masked() {
    let sandbox = with_dotenv();
    sandbox.plan(&[leg("a", "true"), leg("b", "true")], &[]);
    sandbox.sh("contrail flight arm dag.json --path p; contrail flight next p").ok();
    sandbox.run(&format!(r#"flight report p a --data '{{"what_proved": "{IN_FILE}"}}'"#)).ok();
    sandbox.run(&format!("flight report p b --failed {IN_FILE}")).ok();
    assert_clean(&sandbox.run("export").ok().says("***************").stdout);
}

#[test]
fn a_flights_own_files_cause_no_warning() {
    let sandbox = Sandbox::with_repository();
    sandbox.sh("echo dag.json > .gitignore; git commit -qam 'Show .ai'").ok();
    sandbox.plan(&[mutating("a", "echo a > a")], &[]);
    sandbox.run(RUN).ok();
    let again = sandbox.run(&format!("{RUN} --new")).ok();
    assert!(
        !again.stderr.contains("uncommitted") && !again.stdout.contains("changed"),
        "{again:?}"
    );
}
