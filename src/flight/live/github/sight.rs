//! Reads a pull request: a glance that costs one request, and the whole of it when that has changed.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{GitHub, MOST_PAGES, encoded, too_long, unexpected};
use crate::base::text;
use crate::flight::event::{CheckState, PullEnding};
use crate::flight::follow::{Check, Comment, Sight, Voice, is_marked};
use crate::testing::seam::seam;
use crate::{ErrorKind, Result};

/// All that changes when there is anything new to read.
const GLANCE: &str = "query Glance($owner: String!, $name: String!, $number: Int!) { viewer { login } repository(owner: $owner, name: $name) { \
    pullRequest(number: $number) { state mergeable updatedAt headRefOid baseRef { target { oid } } mergeCommit { oid } \
    comments { totalCount } reviews { totalCount } commits(last: 1) { nodes { commit { statusCheckRollup { state \
    contexts { checkRunCountsByState { state count } statusContextCountsByState { state count } } } } } } } } }";
/// Only GraphQL says whether a thread is resolved.
const THREADS: &str = "query Threads($owner: String!, $name: String!, $number: Int!, $after: String) { repository(owner: $owner, name: $name) { \
    pullRequest(number: $number) { reviewThreads(first: 100, after: $after) { pageInfo { hasNextPage endCursor } \
    nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } } } } } }";
const LOG_LINES: usize = 80;
/// The logs of so many failed checks are read.
const MOST_LOGS: usize = 10;

/// A comment in a thread or in the conversation, or the body of a review.
#[derive(Deserialize)]
struct Posted {
    id: u64,
    /// `None` once its account is deleted.
    user: Option<User>,
    body: Option<String>,
    #[serde(alias = "submitted_at")]
    created_at: Option<String>,
    state: Option<String>,
    pull_request_review_id: Option<u64>,
    in_reply_to_id: Option<u64>,
    path: Option<String>,
    line: Option<u64>,
    original_line: Option<u64>,
    diff_hunk: Option<String>,
}

#[derive(Deserialize)]
struct User {
    login: String,
    r#type: String,
}

impl GitHub {
    pub(super) fn glance(&self, number: u64) -> Result<Value> {
        self.graphql(GLANCE, json!({"owner": self.owner, "name": self.name, "number": number}))
    }

    /// `trust` are the bots whose comments count. `tidy` takes the secrets out of a text.
    pub(super) fn sight(
        &self,
        number: u64,
        glance: &Value,
        trust: &[String],
        tidy: &dyn Fn(&str) -> String,
    ) -> Result<Sight> {
        seam!(|world| world.look_at_github());
        let pull = &glance["repository"]["pullRequest"];
        let head = pull["headRefOid"].as_str().ok_or_else(unexpected)?.into();
        let base = pull["baseRef"]["target"]["oid"].as_str().unwrap_or_default().into();
        let mut sight =
            Sight { head, base, conflicts: pull["mergeable"] == "CONFLICTING", ..Sight::default() };
        match pull["state"].as_str() {
            Some("OPEN") => {
                sight.comments = self.comments(
                    number,
                    glance["viewer"]["login"].as_str().ok_or_else(unexpected)?,
                    trust,
                    tidy,
                )?;
                sight.checks = self.checks(&sight, tidy)?;
            }
            Some("MERGED") => {
                sight.ending = Some(PullEnding::Merged {
                    head: sight.head.clone(),
                    commit: pull["mergeCommit"]["oid"].as_str().map(Into::into),
                })
            }
            Some("CLOSED") => sight.ending = Some(PullEnding::Closed {}),
            _ => return Err(unexpected()),
        }
        Ok(sight)
    }

    /// Posts `body` in the thread that begins with `root`, or else in the conversation.
    pub(super) fn reply(&self, number: u64, root: Option<u64>, body: &str) -> Result<()> {
        let path = root.map_or(format!("issues/{number}/comments"), |root| {
            format!("pulls/{number}/comments/{root}/replies")
        });
        self.call::<Value>("POST", &path, Some(&json!({"body": body}))).map(drop)
    }

    fn comments(
        &self,
        number: u64,
        viewer: &str,
        trust: &[String],
        tidy: &dyn Fn(&str) -> String,
    ) -> Result<Vec<Comment>> {
        // The reviews are read last, so that none is missing whose comments have been read.
        let (in_threads, said) = (
            self.list::<Posted>(&format!("pulls/{number}/comments"))?,
            self.list(&format!("issues/{number}/comments"))?,
        );
        let (mut reviews, resolved) =
            (self.list::<Posted>(&format!("pulls/{number}/reviews"))?, self.resolved(number)?);
        let has_state = |review: &Posted, states: &[&str]| {
            review.state.as_deref().is_some_and(|it| states.contains(&it))
        };
        let unsent = BTreeSet::from_iter(
            reviews.iter().filter(|it| has_state(it, &["PENDING"])).map(|it| it.id),
        );
        // An approval asks for nothing.
        reviews.retain(|it| has_state(it, &["COMMENTED", "CHANGES_REQUESTED"]));
        let (mut writers, mut comments) = (BTreeMap::new(), Vec::new());
        for (kind, all) in [("thread", in_threads), ("comment", said), ("review", reviews)] {
            for posted in all
                .into_iter()
                .filter(|it| it.pull_request_review_id.is_none_or(|it| !unsent.contains(&it)))
            {
                let Some(body) = posted.body.filter(|it| !it.trim().is_empty()) else { continue };
                let User { login, r#type } =
                    posted.user.unwrap_or(User { login: "ghost".into(), r#type: "Ghost".into() });
                let is_trusted = |it: &String| {
                    it.trim_end_matches("[bot]")
                        .eq_ignore_ascii_case(login.trim_end_matches("[bot]"))
                };
                if r#type == "User" && !writers.contains_key(&login) {
                    writers.insert(login.clone(), self.can_write(&login)?);
                }
                let voice = match r#type.as_str() {
                    _ if login.trim_end_matches("[bot]") == viewer.trim_end_matches("[bot]")
                        && is_marked(&body) =>
                    {
                        Voice::Own
                    }
                    "Bot" if trust.iter().any(is_trusted) => Voice::Writer,
                    "Bot" => Voice::Bot,
                    _ if writers.get(&login) == Some(&true) => Voice::Writer,
                    _ => Voice::Stranger,
                };
                let root = (kind == "thread").then(|| posted.in_reply_to_id.unwrap_or(posted.id));
                let line = posted
                    .line
                    .or(posted.original_line)
                    .map(|line| format!(":{line}"))
                    .unwrap_or_default();
                comments.push(Comment {
                    id: format!("{kind}-{}", posted.id),
                    is_resolved: root.is_some_and(|root| resolved.contains(&root)),
                    root,
                    author: login,
                    voice,
                    created_at: posted.created_at.unwrap_or_default(),
                    body: if voice == Voice::Own { body } else { tidy(&body) },
                    place: tidy(&posted.path.unwrap_or_default()) + &line,
                    hunk: tidy(&posted.diff_hunk.unwrap_or_default()),
                });
            }
        }
        Ok(comments)
    }

    fn can_write(&self, login: &str) -> Result<bool> {
        match self.get::<Value>(&format!("collaborators/{}/permission", encoded(login))) {
            Ok(found) => Ok(found["permission"] == "write" || found["permission"] == "admin"),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// The first comment of each thread that is resolved.
    fn resolved(&self, number: u64) -> Result<BTreeSet<u64>> {
        let (mut roots, mut after) = (BTreeSet::new(), Value::Null);
        for _ in 0..MOST_PAGES {
            let page = self.graphql(
                THREADS,
                json!({"owner": self.owner, "name": self.name, "number": number, "after": after}),
            )?;
            let page = &page["repository"]["pullRequest"]["reviewThreads"];
            let resolved = page["nodes"]
                .as_array()
                .ok_or_else(unexpected)?
                .iter()
                .filter(|it| it["isResolved"] == true);
            roots.extend(resolved.filter_map(|it| {
                it["comments"]["nodes"][0]["fullDatabaseId"].as_str()?.parse::<u64>().ok()
            }));
            if page["pageInfo"]["hasNextPage"] != true {
                return Ok(roots);
            }
            after = page["pageInfo"]["endCursor"].clone();
        }
        Err(too_long("threads"))
    }

    fn checks(&self, sight: &Sight, tidy: &dyn Fn(&str) -> String) -> Result<Vec<Check>> {
        let (found, mut checks) = (self.checks_at(&sight.head)?, Vec::<Check>::new());
        let is_red = found.iter().any(|it| it.1 == CheckState::Failed);
        let on_base = if is_red && !sight.base.is_empty() {
            self.checks_at(&sight.base)?
        } else {
            Vec::new()
        };
        for (name, state, details) in found {
            let fails_on_base =
                on_base.iter().any(|it| (&it.0, it.1) == (&name, CheckState::Failed));
            let state = if state == CheckState::Failed && fails_on_base {
                CheckState::FailedOnBase
            } else {
                state
            };
            let is_read = state == CheckState::Failed
                && checks.iter().filter(|it| !it.log.is_empty()).count() < MOST_LOGS;
            let log = if is_read { tidy(&self.log_of(&details)?) } else { String::new() };
            checks.push(Check { name: text::clip(&tidy(&name), 200).into(), state, log });
        }
        Ok(checks)
    }

    /// Each check run and each status of a commit: its name, its state, and all that GitHub says of it.
    fn checks_at(&self, commit: &str) -> Result<Vec<(String, CheckState, Value)>> {
        let runs = self.list_in::<Value>(&format!("commits/{commit}/check-runs"), "/check_runs")?;
        let statuses = self.list_in::<Value>(&format!("commits/{commit}/status"), "/statuses")?;
        let read = |it: Value| {
            let state = match it["conclusion"].as_str().or(it["state"].as_str()) {
                Some("failure" | "timed_out" | "error") => CheckState::Failed,
                Some("success" | "neutral" | "skipped") => CheckState::Passed,
                _ => CheckState::Running,
            };
            (it["name"].as_str().or(it["context"].as_str()).unwrap_or_default().into(), state, it)
        };
        Ok(runs.into_iter().chain(statuses).map(read).collect())
    }

    /// The end of the failed step's log. Only GitHub Actions keeps one there, and only for a time.
    fn log_of(&self, check: &Value) -> Result<String> {
        let said = [
            &check["description"],
            &check["output"]["title"],
            &check["output"]["summary"],
            &check["output"]["text"],
        ];
        let said = Vec::from_iter(said.into_iter().filter_map(Value::as_str)).join("\n");
        let path = format!("repos/{}/actions/jobs/{}/logs", self.full_name(), check["id"]);
        let log = match (check["app"]["slug"] == "github-actions")
            .then(|| self.request("GET", &path, None))
        {
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => return Err(error),
            Some(Ok(log)) => anstream::adapter::strip_str(&log).to_string(),
            _ => return Ok(said),
        };
        // Each line opens with its time, and the steps after the failed one only clear up.
        let lines =
            Vec::from_iter(log.lines().map(|line| line.split_once("Z ").map_or(line, |it| it.1)));
        let end = lines
            .iter()
            .rposition(|line| line.starts_with("##[error]"))
            .map_or(lines.len(), |at| at + 1);
        Ok(lines[end.saturating_sub(LOG_LINES)..end].join("\n"))
    }
}
