//! `flight pr`, with the real `gh`, a bare repository as the remote, and a stand-in for GitHub's API.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::loopback::{Request, Server, response};
use super::{REASONS, gate, leg, mutating, with};
use crate::sandbox::{Run, Sandbox, find_program, skipped};

/// The one host that `gh` speaks plain HTTP to, which lets the stand-in be its proxy.
const HOST: &str = "github.localhost";

struct GitHub {
    server: Server,
    pulls: Arc<Mutex<Vec<Value>>>,
}

impl GitHub {
    /// Makes the sandbox's repository a clone of `ann/greeter`.
    fn hosting(sandbox: &Sandbox) -> Option<Self> {
        let Some(gh) = find_program("gh") else {
            skipped("gh");
            return None;
        };
        std::os::unix::fs::symlink(gh, sandbox.root.join("bin/gh")).unwrap();
        let url = format!("http://{HOST}/ann/greeter.git");
        let setup = format!(
            r#"git init -q --bare ../remote.git && git remote add origin {url}
            git config "url.$SANDBOX/remote.git.pushInsteadOf" {url} && git push -q origin main"#
        );
        sandbox.sh(&setup).ok();
        let (pulls, remote) = (Arc::new(Mutex::new(Vec::new())), sandbox.root.join("remote.git"));
        let shared = Arc::clone(&pulls);
        let server = Server::start(move |request| {
            let tip =
                |branch: &str| std::fs::read_to_string(remote.join("refs/heads").join(branch)).ok();
            let (status, body) = answer(request, &mut shared.lock().unwrap(), tip);
            response(status, "content-type: application/json; charset=utf-8", &body.to_string())
        });
        Some(Self { server, pulls })
    }

    fn pr(&self, sandbox: &Sandbox, token: &str, arguments: &str) -> Run {
        let mut command = sandbox.command(&format!("flight pr {arguments}"));
        command.envs([
            ("GH_HOST", HOST),
            ("GH_TOKEN", token),
            ("HTTP_PROXY", &self.server.url),
            ("HTTPS_PROXY", &self.server.url),
        ]);
        sandbox.finish(&mut command)
    }

    fn pulls(&self) -> Vec<Value> {
        self.pulls.lock().unwrap().clone()
    }
}

/// GraphQL's `repository`, and the REST API's list, create and update of pull requests.
fn answer(
    request: &Request,
    pulls: &mut Vec<Value>,
    tip: impl Fn(&str) -> Option<String>,
) -> (u16, Value) {
    let words: Vec<&str> = request.sent_head.split(' ').take(2).collect();
    let target = words[1].trim_start_matches("http://api.").trim_start_matches(HOST);
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let sent: Value = serde_json::from_str(&request.body).unwrap_or_default();
    let invalid = |message: &str| {
        (
            422,
            json!({"message": "Validation Failed", "errors": [{"resource": "PullRequest", "code": "custom", "message": message}]}),
        )
    };
    if !request.head.contains("authorization: token good\r\n") {
        return (401, json!({"message": "Bad credentials"}));
    }
    if sent["body"].as_str().is_some_and(|body| body.chars().count() > 65_536) {
        return invalid("body is too long (maximum is 65536 characters)");
    }
    match (words[0], path.strip_prefix("/repos/ann/greeter/pulls")) {
        ("POST", None) if path == "/graphql" => {
            let repository = json!({"url": format!("http://{HOST}/ann/greeter"), "defaultBranchRef": {"name": "main"}});
            (200, json!({"data": {"repository": repository}}))
        }
        ("GET", Some("")) => {
            let asked = |key| {
                form_urlencoded::parse(query.as_bytes())
                    .find(|it| it.0 == key)
                    .map(|it| it.1.into_owned())
            };
            let state = asked("state").unwrap_or("open".into());
            let fits = |pull: &&Value| {
                (state == "all" || pull["state"] == state)
                    && asked("head").is_none_or(|head| pull["head"]["label"] == head)
            };
            (200, pulls.iter().rev().filter(fits).cloned().collect())
        }
        ("POST", Some("")) => {
            let (head, base) = (sent["head"].as_str().unwrap(), sent["base"].as_str().unwrap());
            let Some((sha, _)) = head.strip_prefix("ann:").and_then(&tip).zip(tip(base)) else {
                return invalid("the head or the base is invalid");
            };
            if pulls.iter().any(|pull| pull["head"]["label"] == head && pull["state"] == "open") {
                return invalid("A pull request already exists");
            }
            let number = pulls.len() + 1;
            pulls.push(with(sent.clone(), json!({
                "number": number, "state": "open", "merged_at": null, "base": {"ref": base},
                "head": {"label": head, "sha": sha.trim()}, "html_url": format!("http://{HOST}/ann/greeter/pull/{number}"),
            })));
            (201, pulls[number - 1].clone())
        }
        ("PATCH", Some(number)) => {
            let pull = &mut pulls[number[1..].parse::<usize>().unwrap() - 1];
            pull["body"] = sent["body"].clone();
            (200, pull.clone())
        }
        _ => (404, json!({"message": "Not Found"})),
    }
}

#[test]
fn a_night_goes_from_a_plan_to_one_pull_request_and_leaves_only_its_branch() {
    let sandbox = Sandbox::after_a_night();
    let Some(github) = GitHub::hosting(&sandbox) else { return };
    github
        .pr(&sandbox, "good", "main --draft")
        .ok()
        .says("opened http://github.localhost/ann/greeter/pull/1");
    let is_pushed =
        r#"test "$(git rev-parse flight/main)" = "$(git -C ../remote.git rev-parse flight/main)""#;
    sandbox.sh(is_pushed).ok();
    let pull = &github.pulls()[0];
    assert_eq!(
        (&pull["title"], &pull["draft"], &pull["base"]["ref"]),
        (&json!("Greet people"), &json!(true), &json!("main"))
    );
    let body = pull["body"].as_str().unwrap();
    for part in [
        "Fixes `#12,` as `@ann` asked",
        "Ask `@org/team?`",
        "the graph's check",
        "$0.50",
        "`1.2`, `2.1`",
        &sandbox.head(),
    ] {
        assert!(body.contains(part), "no {part} in {body}");
    }

    github.pulls.lock().unwrap()[0]["body"] = json!(format!("My words\r\n{body}\r\nCloses #3"));
    sandbox
        .sh("contrail flight revise main 2-part --note Wave && contrail flight resume main")
        .ok();
    assert_eq!(github.pr(&sandbox, "good", "main --json").ok().json()["outcome"], "updated");
    sandbox.sh(is_pushed).ok();
    let [pull] = &github.pulls()[..] else { panic!("one pull request") };
    let body = pull["body"].as_str().unwrap();
    assert!(
        body.starts_with("My words\r\n")
            && body.ends_with("\r\nCloses #3")
            && body.contains("Note: Wave"),
        "{body}"
    );
    assert_eq!(body.matches("## What each leg proved").count(), 1);

    sandbox.run("flight clean --apply").ok();
    let left = sandbox.sh("git branch --format='%(refname:short)'; git status --short --ignored; git worktree list | wc -l | xargs");
    assert_eq!(left.ok().stdout, "flight/main\nmain\n!! .ai/\n1\n");

    let tip = sandbox.sh("git rev-parse flight/main").stdout;
    let merged = with(
        pull.clone(),
        json!({"state": "closed", "merged_at": "2026-01-01T00:00:00Z", "head": {"label": "ann:flight/main", "sha": tip.trim()}}),
    );
    github.pulls.lock().unwrap()[0] = merged;
    github.pr(&sandbox, "good", "main").ok().says("merged already");
    assert_eq!(github.pulls().len(), 1);
}

#[test]
fn whatever_stops_a_pull_request_is_named_and_the_text_is_printed() {
    let sandbox = Sandbox::after_a_night();
    let text = sandbox.run("flight pr main --dry-run").ok().stdout;
    let masked =
        sandbox.finish(sandbox.command("flight pr main --dry-run").env("DB_PASS", "greetings"));
    assert!(text.contains("greetings") && !masked.ok().stdout.contains("greetings"));
    let stops = |run: Run, code, why: &str| {
        assert_eq!(run.exits(code).says(why).says("hint: ").stdout, text)
    };
    stops(sandbox.run("flight pr main"), 2, "no remote");
    let Some(github) = GitHub::hosting(&sandbox) else { return };
    stops(github.pr(&sandbox, "", "main"), 2, "not logged in");
    stops(github.pr(&sandbox, "expired", "main"), 2, "not logged in");
    stops(github.pr(&sandbox, "good", "main --head main"), 4, "with no pull request");
    assert_eq!(sandbox.sh("git -C ../remote.git branch | xargs").stdout, "main\n");

    let theirs = "git commit-tree -p main -m Theirs 'main^{tree}'";
    let theirs = sandbox
        .sh(&format!("id=$({theirs}) && git push -q origin $id:refs/heads/flight/main && echo $id"))
        .ok()
        .stdout;
    stops(github.pr(&sandbox, "good", "main"), 4, "never forced");
    assert_eq!(sandbox.sh("git -C ../remote.git rev-parse flight/main").stdout, theirs);
    stops(
        github.pr(&sandbox, "good", "main --head night --base nowhere"),
        1,
        "the base is invalid",
    );
    sandbox.sh("printf '#!/bin/sh\necho Not today; exit 1' > .git/hooks/pre-push && chmod +x .git/hooks/pre-push").ok();
    stops(github.pr(&sandbox, "good", "main --head other"), 1, "Not today");
    assert!(github.pulls().is_empty());

    std::fs::remove_file(sandbox.root.join("bin/gh")).unwrap();
    stops(
        sandbox.finish(sandbox.command("flight pr main").env("PATH", sandbox.root.join("bin"))),
        2,
        "gh is not installed",
    );
}

#[test]
fn a_long_night_fits_and_keeps_its_repairs_flags_and_decisions() {
    let sandbox = Sandbox::with_repository();
    sandbox.sh("seq 9 > a.test && git add . && git commit -qm Test").ok();
    let report = json!({"what_proved": "証".repeat(3000)});
    sandbox.write("../report", report.to_string());
    let mended = with(
        mutating("mend", "echo $CONTRAIL_ATTEMPT > a.test"),
        json!({"check": "grep 2 a.test", "repair": 1}),
    );
    let mut nodes =
        vec![mended, gate("ship", &[("yes", "last"), ("no", "ABANDON")]), leg("last", "false")];
    nodes.extend(
        (0..24).map(|n| leg(&format!("n{n}"), r#"cp "$SANDBOX/report" "$CONTRAIL_REPORT""#)),
    );
    let edges: Vec<_> =
        nodes[3..].iter().map(|node| ("mend", node["id"].as_str().unwrap())).collect();
    sandbox.plan(&nodes, &edges);
    sandbox.run("flight run dag.json --path p").exits(10);
    sandbox
        .sh(&format!(
            "contrail flight answer p ship {REASONS} --pick yes && contrail flight resume p"
        ))
        .exits(11);
    let text = sandbox.run("flight pr p --dry-run --json").ok().json();
    let body = text["body"].as_str().unwrap();
    assert!((60_000..65_536).contains(&body.len()), "{}", body.len());
    for part in [
        "**BLOCKED**",
        "`last` (failed)",
        "tests may be weaker",
        "Repaired after",
        "Observed: faster",
        " more, which",
    ] {
        assert!(body.contains(part), "no {part}");
    }
}
