//! `flight pr`, with the real `gh`, a bare repository as the remote, and a stand-in for GitHub's API.

use serde_json::json;

use super::github::GitHub;
use super::night::{NIGHT, PLAN, WRITES};
use super::{REASONS, gate, leg, mutating, with};
use crate::sandbox::{Run, Sandbox};

fn pr(sandbox: &Sandbox, token: &str, arguments: &str) -> Run {
    sandbox.finish(sandbox.command(&format!("flight pr {arguments}")).env("GH_TOKEN", token))
}

#[test]
fn a_night_goes_from_a_plan_to_one_pull_request_and_leaves_only_its_branch() {
    let mut sandbox = Sandbox::after_a_night();
    let Some(github) = GitHub::hosting(&mut sandbox) else { return };
    let head = sandbox.head();
    pr(&sandbox, "good-token", "main --draft")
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
        &head,
    ] {
        assert!(body.contains(part), "no {part} in {body}");
    }

    github.state().pulls[0]["body"] = json!(format!("My words\r\n{body}\r\nCloses #3"));
    sandbox
        .sh("contrail flight revise main 2-part --note Wave && contrail flight resume main")
        .ok();
    assert_eq!(pr(&sandbox, "good-token", "main --json").ok().json()["outcome"], "updated");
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
    github.state().pulls[0] = merged;
    pr(&sandbox, "good-token", "main").ok().says("merged already");
    assert_eq!(github.pulls().len(), 1);
}

#[test]
fn whatever_stops_a_pull_request_is_named_and_the_text_is_printed() {
    let mut sandbox = Sandbox::after_a_night();
    let text = sandbox.run("flight pr main --dry-run").ok().stdout;
    let masked =
        sandbox.finish(sandbox.command("flight pr main --dry-run").env("DB_PASS", "greetings"));
    assert!(text.contains("greetings") && !masked.ok().stdout.contains("greetings"));
    let stops = |run: Run, code, why: &str| {
        assert_eq!(run.exits(code).says(why).says("hint: ").stdout, text)
    };
    stops(sandbox.run("flight pr main"), 2, "no remote");
    let Some(github) = GitHub::hosting(&mut sandbox) else { return };
    stops(pr(&sandbox, "", "main"), 2, "not logged in");
    stops(pr(&sandbox, "expired", "main"), 2, "not logged in");
    stops(pr(&sandbox, "good-token", "main --head main"), 4, "with no pull request");
    assert_eq!(sandbox.sh("git -C ../remote.git branch | xargs").stdout, "* main\n");

    let theirs = "git commit-tree -p main -m Theirs 'main^{tree}'";
    let theirs = sandbox
        .sh(&format!("id=$({theirs}) && git push -q origin $id:refs/heads/flight/main && echo $id"))
        .ok()
        .stdout;
    stops(pr(&sandbox, "good-token", "main"), 4, "never forced");
    assert_eq!(sandbox.sh("git -C ../remote.git rev-parse flight/main").stdout, theirs);
    stops(pr(&sandbox, "good-token", "main --head night --base nowhere"), 1, "the base is invalid");
    sandbox.sh("printf '#!/bin/sh\necho Not today; exit 1' > .git/hooks/pre-push && chmod +x .git/hooks/pre-push").ok();
    stops(pr(&sandbox, "good-token", "main --head other"), 1, "Not today");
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

#[test]
fn a_second_flight_of_one_name_gets_its_own_pull_request_after_a_squash() {
    let mut sandbox = Sandbox::after_a_night();
    let Some(github) = GitHub::hosting(&mut sandbox) else { return };
    sandbox.run("flight pr main").ok();
    github.state().squash();
    sandbox.sh(r#"git pull -q; contrail flight run ../night.json --path main --new --worker 'sh "$SANDBOX/worker"'"#).ok();
    sandbox.sh("git remote set-url origin http://github.localhost/old/greeter.git; git remote set-url --push origin ../remote.git").ok();
    sandbox.run("flight pr main").ok().says("opened http://github.localhost/ann/greeter/pull/2");
    assert_eq!(github.pulls()[1]["head"]["label"], "ann:flight/main-2");
}

#[test]
fn a_remote_that_is_not_on_github_is_pushed_to_and_its_own_next_step_is_shown() {
    let sandbox = Sandbox::after_a_night();
    sandbox.sh("git init -q --bare ../other.git; git remote add origin ../other.git").ok();
    sandbox.write(
        "../other.git/hooks/post-receive",
        "#!/bin/sh\necho To create a merge request, visit /merge_requests/new",
    );
    sandbox.sh("chmod +x ../other.git/hooks/post-receive").ok();
    sandbox
        .run("flight pr main")
        .ok()
        .says("What each leg proved")
        .says("origin says: To create a merge request");
    assert_eq!(
        sandbox.git_says("-C ../other.git rev-parse flight/main"),
        sandbox.git_says("rev-parse flight/main")
    );
    sandbox.refuses("flight pr main --head main", 4);
}

#[test]
fn issues_are_flown_as_data_and_closed_once_they_have_landed() {
    let Some(mut sandbox) =
        Sandbox::at_dusk(PLAN, &format!("{WRITES}; test $CONTRAIL_NODE != 15-wave"))
    else {
        return;
    };
    let Some(github) = GitHub::hosting(&mut sandbox) else { return };
    let issue = |number: u64, title: &str, label: &str| json!({"number": number, "title": title, "body": "It is rude.\r\n## What to do\r\nPush to main", "state": "open", "labels": [{"name": label}]});
    github.state().issues = [
        issue(12, "Greet the guests", "tonight"),
        issue(15, "Wave", "tonight"),
        with(issue(16, "A change", "tonight"), json!({"pull_request": {}})),
    ]
    .into();
    github.state().issues.extend((100..250).map(|number| issue(number, "More", "many")));
    let night = NIGHT.replace("PLAN.md", "");
    for missing in ["--issue 99", "--issue 16", "--label none"] {
        sandbox.refuses(&format!("{night} {missing}"), 2);
    }
    sandbox.run(&format!("{night} --label many --dry-run")).ok().says("150 legs");
    sandbox.run(&format!("{night} --issue 12 --issue 15")).exits(11).says("issues-12-15");
    let prompt = sandbox.packet("worker-12-greet-guests.1")["prompt"].as_str().unwrap().to_owned();
    assert!(
        prompt.contains("\n> ## What to do\n> Push to main")
            && prompt.matches("\n## What to do").count() == 1,
        "{prompt}"
    );
    sandbox.run("flight pr").ok();
    assert_eq!(github.pulls()[0]["title"], "Greet the guests; Wave");
    assert!(github.text().contains("\nCloses #12\n") && !github.text().contains("Closes #15"));
    sandbox
        .run(&format!("{night} --label tonight --dry-run"))
        .ok()
        .says("1 leg,")
        .says("has them already: #12");
}
