//! Telling a person that a flight needs them.

use super::loopback::{Server, response};
use super::scenes::RUN;
use super::{gate, held, leg};
use crate::sandbox::{Sandbox, eventually};

/// A flight of one leg, a `say` that notes its words, and a command and a webhook to push to.
fn listening(script: &str, webhook_status: u16) -> (Sandbox, Server) {
    let sandbox = Sandbox::new();
    let webhook = Server::start(move |request| {
        let status = if request.head.contains("/moved") { 200 } else { webhook_status };
        response(status, "location: /moved", "")
    });
    sandbox.plan(&[leg("a", script)], &[]);
    sandbox.sh("touch ../spoken ../pushed").ok();
    sandbox.install("say", r#"printf '%s\n' "$*" >> "$SANDBOX/spoken""#);
    sandbox.install("push", r#"read -r line; [ "$line" = "$CONTRAIL_MESSAGE" ] && printf '%s\n' "$line" >> "$SANDBOX/pushed""#);
    let url = &webhook.url;
    sandbox
        .write("contrail.toml", format!("[notify]\ncommand = 'push'\nurl = '{url}/private-topic'"));
    (sandbox, webhook)
}

fn failures(sandbox: &Sandbox) -> Vec<String> {
    let events = sandbox.events("--type notification_failed");
    let text = |event: &serde_json::Value, key| event["data"][key].as_str().unwrap().to_owned();
    events.iter().map(|event| text(event, "channel") + ": " + &text(event, "cause")).collect()
}

#[test]
fn each_policy_uses_its_own_channels() {
    const NEWS: &str = "Flight p: COMPLETE. 1 of 1 done, 0 overruns\n";
    const NOTICE: &str =
        "Flight p: COMPLETE. 1 of 1 done, 0 overruns. Run contrail flight report-card p\n";
    for (flag, spoken, pushed) in [
        ("", "", ""),
        ("--notify none", "", ""),
        ("--notify vsay", NEWS, ""),
        ("--notify push", "", NOTICE),
        ("--notify Both", NEWS, NOTICE),
    ] {
        let (sandbox, webhook) = listening("true", 200);
        sandbox.run(&format!("{RUN} {flag}")).ok();
        let posted: String = webhook.requests().into_iter().map(|post| post.body + "\n").collect();
        let heard = [sandbox.read("../spoken"), sandbox.read("../pushed"), posted];
        assert_eq!(heard, [spoken, pushed, pushed], "{flag}");
        assert!(failures(&sandbox).is_empty());
    }
}

#[test]
fn a_parked_gate_and_a_stalled_leg_are_told_while_the_flight_flies() {
    let (sandbox, _) = listening("true", 200);
    let gate = gate("g", &[("go", "next"), ("stop", "ABANDON")]);
    sandbox.plan(&[gate, leg("next", "true"), leg("slow", &held("slow"))], &[]);
    let mut driver = sandbox.start(&format!("{RUN} --notify push --stall-secs 1"));
    for notice in ["gate g is parked", "leg slow has stalled"] {
        eventually(notice, || sandbox.read("../pushed").contains(notice));
    }
    sandbox.release("slow");
    assert_eq!(driver.wait().unwrap().code(), Some(10));
    assert!(sandbox.read("../pushed").contains("NEEDS_INPUT. g"));
}

#[test]
fn a_workers_words_arrive_as_one_line_of_text() {
    let report = r#"{"done_condition_met": false, "what_proved": "$(touch ran)\n`touch ran` é"}"#;
    let (sandbox, webhook) =
        listening(&format!("printf %s '{report}' > \"$CONTRAIL_REPORT\""), 200);
    sandbox.run(&format!("{RUN} --notify both")).exits(11);
    let (posts, spoken) = (webhook.requests(), sandbox.read("../spoken"));
    // One tells of the leg, and one of the flight.
    assert_eq!((posts.len(), spoken.lines().count()), (2, 2));
    for post in posts {
        assert!(post.head.starts_with("post /private-topic "), "{post:?}");
        assert!(post.body.contains("$(touch ran) `touch ran` é"), "{post:?}");
        assert!(spoken.lines().any(|line| post.body.starts_with(line)), "{spoken}");
    }
    assert!(!sandbox.exists("ran"));
}

#[test]
fn a_failed_notification_is_recorded_without_its_address_and_stops_nothing() {
    for status in [500, 302] {
        let (sandbox, _) = listening("true", status);
        sandbox.install("push", "echo private-topic >&2; exit 3");
        sandbox.install("say", "exit 4");
        sandbox.run(&format!("{RUN} --notify both")).ok();
        let expected = [
            "command: it ended with exit status: 3",
            &format!("webhook: http status: {status}"),
            "speech: it ended with exit status: 4",
        ];
        assert_eq!(failures(&sandbox), expected);
        assert!(!sandbox.run("export").ok().stdout.contains("private-topic"));
    }
}

#[test]
fn a_policy_with_no_channel_is_warned_of_at_the_start() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[leg("a", "true")], &[]);
    let mut run = sandbox.command(&format!("{RUN} --notify both"));
    run.env("PATH", sandbox.root.join("bin"));
    sandbox.finish(&mut run).ok().says("nowhere to push").says("nothing can speak");
    assert_eq!(failures(&sandbox).len(), 2);
}

#[test]
fn the_environment_outranks_the_file() {
    let (sandbox, webhook) = listening("true", 200);
    let mut run = sandbox.command(&format!("{RUN} --notify push"));
    run.env("CONTRAIL_NOTIFY_URL", format!("{}/other", webhook.url));
    sandbox.finish(run.env("CONTRAIL_NOTIFY_COMMAND", "cat > told")).ok();
    assert!(webhook.requests()[0].head.starts_with("post /other "));
    assert!(sandbox.exists("told") && sandbox.read("../pushed").is_empty());
}

#[test]
fn a_webhook_behind_a_companys_own_root_is_reached_once_the_system_trusts_that() {
    if crate::sandbox::find_program("openssl").is_none() {
        return crate::sandbox::skipped("openssl");
    }
    let sandbox = Sandbox::new();
    let webhook = Server::start_with_tls(Some(sandbox.certify("IP:127.0.0.1")), |_| {
        response(200, "server: hook", "")
    });

    sandbox.plan(&[leg("a", "true")], &[]);
    let mut run = sandbox.command(&format!("{RUN} --new --notify push"));
    sandbox.finish(run.env("CONTRAIL_NOTIFY_URL", &webhook.url)).ok();
    assert_eq!((webhook.requests().len(), failures(&sandbox).len()), (0, 1));
    sandbox.finish(run.env("SSL_CERT_FILE", "../root.pem")).ok();
    assert_eq!((webhook.requests().len(), failures(&sandbox).len()), (1, 1));
}
