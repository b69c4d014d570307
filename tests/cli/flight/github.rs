//! A stand-in for GitHub's API, for the real `gh`. A bare repository is the remote.
//!
//! Its paths, fields and statuses are those of GitHub's published REST description and GraphQL schema.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::loopback::{Request, Server, response};
use super::with;
use crate::sandbox::{Sandbox, find_program, skipped};

/// The one host that `gh` speaks plain HTTP to, which lets the stand-in be its proxy.
const HOST: &str = "github.localhost";
const JSON: &str = "content-type: application/json; charset=utf-8";

pub struct GitHub {
    pub server: Server,
    state: Arc<Mutex<State>>,
}

/// The repository `ann/greeter`. Only `ann` and `bob` can write to it, and the token is `ann`'s.
#[derive(Default)]
pub struct State {
    pub pulls: Vec<Value>,
    pub issues: Vec<Value>,
    /// The comments in threads, those in the conversation, and the reviews. All pull requests share them.
    pub in_threads: Vec<Value>,
    pub conversation: Vec<Value>,
    pub reviews: Vec<Value>,
    pub resolved: Vec<u64>,
    /// Each commit's check runs.
    pub checks: BTreeMap<String, Vec<Value>>,
    /// The status and the header that every request is refused with.
    pub refusal: Option<(u16, String)>,
    /// Whether the next comment is taken, and its answer lost.
    pub loses_an_answer: bool,
    remote: PathBuf,
    last_id: u64,
}

impl GitHub {
    /// Makes the sandbox's repository a clone of it.
    pub fn hosting(sandbox: &mut Sandbox) -> Option<Self> {
        let Some(gh) = find_program("gh") else {
            skipped("gh");
            return None;
        };
        std::os::unix::fs::symlink(gh, sandbox.root.join("bin/gh")).unwrap();
        // git fetches from the folder, so gh needs a second remote to know the repository by.
        let url = format!("http://{HOST}/ann/greeter.git");
        let setup = format!(
            r#"git init -q --bare -b main ../remote.git && git remote add origin {url} && git remote add hub {short}
            git config "url.$SANDBOX/remote.git.insteadOf" {url} && git push -qu origin main"#,
            short = url.trim_end_matches(".git")
        );
        sandbox.sh(&setup).ok();
        let state = Arc::new(Mutex::new(State {
            remote: sandbox.root.join("remote.git"),
            ..State::default()
        }));
        let shared = Arc::clone(&state);
        let server = Server::start(move |request| shared.lock().unwrap().respond(request));
        let proxy = server.url.clone();
        sandbox.variables.extend([
            ("GH_HOST", HOST.into()),
            ("GH_TOKEN", "good-token".into()),
            ("HTTP_PROXY", proxy.clone()),
            ("HTTPS_PROXY", proxy),
        ]);
        Some(Self { server, state })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn pulls(&self) -> Vec<Value> {
        self.state().pulls.clone()
    }

    /// The newest pull request's text. Blank before there is one.
    pub fn text(&self) -> String {
        self.pulls().last().and_then(|pull| pull["body"].as_str()).unwrap_or_default().into()
    }

    /// What contrail has answered, each as `ROOT: TEXT`.
    pub fn answers(&self) -> Vec<String> {
        let state = self.state();
        let all = state.in_threads.iter().chain(&state.conversation);
        let own = all.filter_map(|it| {
            Some((&it["in_reply_to_id"], it["body"].as_str()?.split_once("\n\n<!-- contrail")?.0))
        });
        own.map(|(root, body)| format!("{root}: {}", body.replace("\n\n", " "))).collect()
    }
}

fn git(remote: &Path, words: &[&str]) -> Option<String> {
    let output = Command::new(find_program("git")?)
        .env_clear()
        .arg("-C")
        .arg(remote)
        .args(words)
        .output()
        .unwrap();
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

fn user(login: &str) -> Value {
    json!({"login": login, "type": if login.ends_with("[bot]") { "Bot" } else { "User" }})
}

impl State {
    pub fn tip(&self, branch: &str) -> Option<String> {
        git(&self.remote, &["rev-parse", "--verify", &format!("refs/heads/{branch}")])
    }

    fn posted(&mut self, login: &str, body: &str) -> Value {
        self.last_id += 1;
        json!({"id": self.last_id, "user": user(login), "body": body, "created_at": format!("2027-01-01T00:00:00.{:06}Z", self.last_id)})
    }

    /// Begins a thread on the first line of `path`, and gives its id.
    pub fn open_thread(&mut self, login: &str, path: &str, body: &str) -> u64 {
        let place = json!({"path": path, "line": 1, "original_line": 1, "diff_hunk": format!("@@ -0,0 +1 @@\n+in {path}"), "pull_request_review_id": null});
        let comment = with(self.posted(login, body), place);
        self.in_threads.push(comment);
        self.last_id
    }

    pub fn comment(&mut self, login: &str, body: &str) {
        let comment = self.posted(login, body);
        self.conversation.push(comment);
    }

    pub fn review(&mut self, login: &str, state: &str, body: &str) {
        let posted = self.posted(login, body);
        self.reviews.push(json!({"id": posted["id"], "user": posted["user"], "body": body, "state": state, "submitted_at": posted["created_at"]}));
    }

    /// Has a check fail on the commit that `branch` is at.
    pub fn fail_check(&mut self, branch: &str, name: &str) {
        self.last_id += 1;
        let run = json!({"id": self.last_id, "name": name, "status": "completed", "conclusion": "failure", "app": {"slug": "github-actions"}, "output": {"title": null, "summary": null, "text": null}});
        self.checks.entry(self.tip(branch).unwrap()).or_default().push(run);
    }

    /// Merges the newest pull request as one commit, and leaves its branch.
    pub fn squash(&mut self) {
        let pull = self.as_it_stands(self.pulls.len());
        let tree = git(
            &self.remote,
            &["merge-tree", "--write-tree", "main", pull["head"]["sha"].as_str().unwrap()],
        )
        .unwrap();
        let commit = git(
            &self.remote,
            &[
                "-c",
                "user.name=GitHub",
                "-c",
                "user.email=a@localhost",
                "commit-tree",
                "-p",
                "main",
                "-m",
                "Squashed",
                &tree,
            ],
        )
        .unwrap();
        git(&self.remote, &["update-ref", "refs/heads/main", &commit]).unwrap();
        *self.pulls.last_mut().unwrap() = with(
            pull,
            json!({"state": "closed", "merged_at": "2027-01-02T00:00:00Z", "merge_commit_sha": commit}),
        );
    }

    fn as_it_stands(&self, number: usize) -> Value {
        let mut pull = self.pulls[number - 1].clone();
        if pull["state"] == "open" {
            pull["head"]["sha"] = json!(self.tip(pull["head"]["ref"].as_str().unwrap()));
        }
        pull
    }

    fn respond(&mut self, request: &Request) -> String {
        let words: Vec<&str> = request.sent_head.split(' ').take(2).collect();
        let target = words[1].trim_start_matches("http://api.").trim_start_matches(HOST);
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let query = BTreeMap::from_iter(form_urlencoded::parse(query.as_bytes()).into_owned());
        let sent: Value = serde_json::from_str(&request.body).unwrap_or_default();
        if let Some((status, header)) = &self.refusal {
            return response(
                *status,
                &format!("{JSON}\r\n{header}"),
                r#"{"message": "API rate limit exceeded"}"#,
            );
        } else if !request.head.contains("authorization: token good-token\r\n") {
            return response(401, JSON, r#"{"message": "Bad credentials"}"#);
        }
        let (status, body) = match Vec::from_iter(path.split('/').skip(1))[..] {
            ["graphql"] => (
                200,
                json!({"data": self.graphql(sent["query"].as_str().unwrap(), &sent["variables"])}),
            ),
            ["repos", "ann", "greeter", "actions", "jobs", id, "logs"] => {
                return response(302, &format!("location: http://api.{HOST}/download/{id}"), "");
            }
            ["download", _] => {
                let lines = [
                    "##[group]Run lint",
                    "lint: the file `linted` is missing",
                    "##[error]Process completed with exit code 1.",
                    "Post job cleanup.",
                ];
                return response(
                    200,
                    "content-type: text/plain",
                    &String::from_iter(
                        lines.map(|it| format!("2027-01-01T00:00:00.0000000Z {it}\n")),
                    ),
                );
            }
            // It was transferred from `old`.
            ["repos", "old", "greeter"] => {
                (200, json!({"full_name": "ann/greeter", "owner": user("ann")}))
            }
            ["repos", "ann", "greeter", ref rest @ ..] => self.rest(words[0], rest, &query, &sent),
            _ => (404, json!({"message": "Not Found"})),
        };
        response(status, JSON, &body.to_string())
    }

    fn graphql(&mut self, query: &str, variables: &Value) -> Value {
        let of_pull =
            |pull: Value| json!({"viewer": {"login": "ann"}, "repository": {"pullRequest": pull}});
        if let Some(pull) = self.pulls.iter_mut().find(|pull| pull["node_id"] == variables["id"]) {
            pull["draft"] = json!(query.contains("convertPullRequestToDraft"));
            json!({})
        } else if query.contains("reviewThreads") {
            let roots = self.in_threads.iter().filter(|it| it["in_reply_to_id"].is_null());
            let thread = |it: &Value| json!({"isResolved": self.resolved.iter().any(|id| it["id"] == *id), "comments": {"nodes": [{"fullDatabaseId": it["id"].to_string()}]}});
            let start = variables["after"].as_str().map_or(0, |it| it.parse().unwrap());
            let page = json!({"hasNextPage": roots.clone().count() > start + 100, "endCursor": (start + 100).to_string()});
            of_pull(
                json!({"reviewThreads": {"pageInfo": page, "nodes": Value::from_iter(roots.skip(start).take(100).map(thread))}}),
            )
        } else if let Some(number) = variables["number"].as_u64() {
            let pull = self.as_it_stands(number as usize);
            let head = pull["head"]["sha"].as_str().unwrap();
            let state = if pull["merged_at"].is_string() {
                "MERGED".into()
            } else {
                pull["state"].as_str().unwrap().to_uppercase()
            };
            let mergeable = git(&self.remote, &["merge-tree", "--write-tree", "main", head])
                .map_or("CONFLICTING", |_| "MERGEABLE");
            let rollup = self.checks.get(head).map(|runs| json!({"state": "FAILURE", "contexts": {"checkRunCountsByState": [{"state": "FAILURE", "count": runs.len()}], "statusContextCountsByState": []}}));
            of_pull(json!({
                "state": state, "mergeable": mergeable, "updatedAt": format!("2027-01-01T00:00:00.{:06}Z", self.last_id), "headRefOid": head,
                "baseRef": {"target": {"oid": self.tip("main")}}, "mergeCommit": pull["merge_commit_sha"].as_str().map(|oid| json!({"oid": oid})),
                "comments": {"totalCount": self.conversation.len()}, "reviews": {"totalCount": self.reviews.len()},
                "commits": {"nodes": [{"commit": {"statusCheckRollup": rollup}}]},
            }))
        } else {
            json!({"repository": {"url": format!("http://{HOST}/ann/greeter"), "defaultBranchRef": {"name": "main"}}})
        }
    }

    fn rest(
        &mut self,
        method: &str,
        path: &[&str],
        query: &BTreeMap<String, String>,
        sent: &Value,
    ) -> (u16, Value) {
        let number =
            |key: &str, default| query.get(key).map_or(default, |it| it.parse::<usize>().unwrap());
        let page = |all: &[Value]| {
            Value::from_iter(
                all.chunks(number("per_page", 30).min(100))
                    .nth(number("page", 1) - 1)
                    .unwrap_or_default()
                    .to_vec(),
            )
        };
        let invalid = |message: &str| {
            (
                422,
                json!({"message": "Validation Failed", "errors": [{"resource": "PullRequest", "code": "custom", "message": message}]}),
            )
        };
        let (body, missing) =
            (sent["body"].as_str().unwrap_or_default(), (404, json!({"message": "Not Found"})));
        match (method, path) {
            _ if body.chars().count() > 65_536 => {
                invalid("body is too long (maximum is 65536 characters)")
            }
            ("GET", ["pulls"]) => {
                let all = (1..=self.pulls.len()).rev().map(|number| self.as_it_stands(number));
                (
                    200,
                    page(&Vec::from_iter(all.filter(|pull| {
                        query["state"] == "all" && pull["head"]["label"] == query["head"]
                    }))),
                )
            }
            ("POST", ["pulls"]) => {
                let (head, base, number) = (
                    sent["head"].as_str().unwrap(),
                    sent["base"].as_str().unwrap(),
                    self.pulls.len() + 1,
                );
                let Some(branch) = head
                    .strip_prefix("ann:")
                    .filter(|it| self.tip(it).and(self.tip(base)).is_some())
                else {
                    return invalid("the head or the base is invalid");
                };
                if self
                    .pulls
                    .iter()
                    .any(|pull| pull["head"]["label"] == head && pull["state"] == "open")
                {
                    return invalid("A pull request already exists");
                }
                self.pulls.push(with(sent.clone(), json!({
                    "number": number, "node_id": format!("PR_{number}"), "state": "open", "merged_at": null, "base": {"ref": base},
                    "head": {"label": head, "ref": branch, "sha": self.tip(branch)}, "html_url": format!("http://{HOST}/ann/greeter/pull/{number}"),
                })));
                (201, self.as_it_stands(number))
            }
            ("GET" | "PATCH", ["pulls", number]) => {
                let number: usize = number.parse().unwrap();
                sent.get("body")
                    .into_iter()
                    .for_each(|body| self.pulls[number - 1]["body"] = body.clone());
                (200, self.as_it_stands(number))
            }
            ("GET", ["pulls", _, "comments"]) => (200, page(&self.in_threads)),
            ("GET", ["pulls", _, "reviews"]) => (200, page(&self.reviews)),
            ("GET", ["issues", _, "comments"]) => (200, page(&self.conversation)),
            ("POST", ["issues", _, "comments"]) => {
                self.comment("ann", body);
                (201, json!(self.conversation.last()))
            }
            ("POST", ["pulls", _, "comments", root, "replies"]) => {
                let Some(root) = self
                    .in_threads
                    .iter()
                    .find(|it| it["id"].as_u64() == root.parse().ok())
                    .cloned()
                else {
                    return missing;
                };
                let reply = with(
                    with(root.clone(), self.posted("ann", body)),
                    json!({"in_reply_to_id": root["id"]}),
                );
                self.in_threads.push(reply.clone());
                if std::mem::take(&mut self.loses_an_answer) {
                    (502, json!({"message": "Server Error"}))
                } else {
                    (201, reply)
                }
            }
            ("GET", ["collaborators", login, "permission"]) => {
                let permission = match *login {
                    "ann" => "admin",
                    "bob" => "write",
                    _ => "read",
                };
                (
                    200,
                    json!({"permission": permission, "role_name": permission, "user": user(login)}),
                )
            }
            ("GET", ["commits", commit, "check-runs"]) => {
                let runs = self.checks.get(*commit).cloned().unwrap_or_default();
                (200, json!({"total_count": runs.len(), "check_runs": page(&runs)}))
            }
            ("GET", ["commits", _, "status"]) => {
                (200, json!({"state": "pending", "total_count": 0, "statuses": []}))
            }
            ("GET", ["issues"]) => {
                let fits = |it: &&Value| {
                    it["state"] == query["state"] && it["labels"][0]["name"] == query["labels"]
                };
                (200, page(&Vec::from_iter(self.issues.iter().rev().filter(fits).cloned())))
            }
            ("GET", ["issues", number]) => self
                .issues
                .iter()
                .find(|it| it["number"].as_u64() == number.parse().ok())
                .map_or(missing, |it| (200, it.clone())),
            _ => missing,
        }
    }
}
