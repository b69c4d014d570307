//! GitHub, through the user's own `gh` and its login.
//!
//! Pull requests go by `gh api`, which means the same in every version. `gh pr edit` in the
//! versions that distributions ship asks for fields that GitHub has removed.

pub mod follower;
pub mod issues;
pub mod pull_request;
mod sight;

use std::cell::Cell;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::credential;
use crate::base::error::IoContext;
use crate::git::REPOSITORY_VARIABLES;
use crate::git::facts::{BranchName, CommitId};
use crate::system::process;
use crate::testing::seam::seam;
use crate::{Error, Result, Timestamp};

const LIMIT: Duration = Duration::from_secs(120);
/// The longest page that GitHub gives, and how many pages of one list are read.
const PAGE: usize = 100;
const MOST_PAGES: usize = 100;
/// What `gh` exits with when it has no login.
const NEEDS_LOGIN: i32 = 4;

/// The repository that `gh` opens this checkout's pull requests in.
pub struct GitHub {
    folder: PathBuf,
    host: String,
    pub owner: String,
    name: String,
    pub default_branch: Option<BranchName>,
    quiet_until: Cell<Option<Timestamp>>,
}

#[derive(Deserialize)]
pub struct Pull {
    pub number: u64,
    pub node_id: String,
    #[serde(default)]
    pub draft: bool,
    pub html_url: String,
    pub state: String,
    pub body: Option<String>,
    pub merged_at: Option<String>,
    pub head: Head,
    pub base: Base,
}

#[derive(Deserialize)]
pub struct Head {
    pub sha: CommitId,
}

#[derive(Deserialize)]
pub struct Base {
    pub r#ref: BranchName,
}

impl GitHub {
    pub fn of(folder: &Path) -> Result<Self> {
        let output = gh(folder, &["repo", "view", "--json", "url,defaultBranchRef"])?;
        if !output.status.success() {
            return Err(refusal(&output, ""));
        }
        let found: Value = serde_json::from_slice(&output.stdout).map_err(|_| unexpected())?;
        let default_branch = found["defaultBranchRef"]["name"]
            .as_str()
            .filter(|it| !it.is_empty())
            .map(BranchName::from);
        Ok(Self { default_branch, ..Self::at(folder, found["url"].as_str().unwrap_or_default())? })
    }

    /// The repository that `url` is in. That costs no request.
    fn at(folder: &Path, url: &str) -> Result<Self> {
        let [_, "", host, owner, name, ..] = url.split('/').collect::<Vec<_>>()[..] else {
            return Err(unexpected());
        };
        Ok(Self {
            folder: folder.into(),
            host: host.into(),
            owner: owner.into(),
            name: name.into(),
            default_branch: None,
            quiet_until: Cell::default(),
        })
    }

    pub fn full_name(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }

    /// The pull requests from `head`, which is `OWNER:BRANCH`, newest first.
    pub fn pulls_from(&self, head: &str) -> Result<Vec<Pull>> {
        self.list(&format!("pulls?state=all&head={}", encoded(head)))
    }

    pub fn open(&self, fields: &Value) -> Result<Pull> {
        self.call("POST", "pulls", Some(fields))
    }

    pub fn update(&self, number: u64, fields: &Value) -> Result<Pull> {
        self.call("PATCH", &format!("pulls/{number}"), Some(fields))
    }

    pub fn set_draft(&self, pull: &Pull, is_draft: bool) -> Result<()> {
        let verb =
            if is_draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        let mutation = format!(
            "mutation($id: ID!) {{ {verb}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
        );
        self.graphql(&mutation, serde_json::json!({"id": pull.node_id})).map(drop)
    }

    /// The account that has the repository at one of `urls` today. One that was transferred still answers under its old name.
    pub fn owner_at(&self, urls: &[String]) -> Result<String> {
        let other = urls
            .iter()
            .find_map(|url| repository_in(url))
            .filter(|(owner, _)| !owner.eq_ignore_ascii_case(&self.owner));
        let Some((owner, name)) = other else { return Ok(self.owner.clone()) };
        let found: Value = self.api("GET", &format!("repos/{owner}/{name}"), None)?;
        found["owner"]["login"].as_str().map(String::from).ok_or_else(unexpected)
    }

    fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call("GET", path, None)
    }

    fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.list_in(path, "")
    }

    /// Every page of the list that the JSON `pointer` leads to in each answer.
    fn list_in<T: DeserializeOwned>(&self, path: &str, pointer: &str) -> Result<Vec<T>> {
        let (mut all, joint) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
        for page in 1..=MOST_PAGES {
            let answer: Value = self.get(&format!("{path}{joint}per_page={PAGE}&page={page}"))?;
            all.extend(
                answer
                    .pointer(pointer)
                    .and_then(|it| Vec::<T>::deserialize(it).ok())
                    .ok_or_else(unexpected)?,
            );
            if all.len() < page * PAGE {
                return Ok(all);
            }
        }
        Err(too_long(path))
    }

    /// `path` begins at the repository.
    fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        fields: Option<&Value>,
    ) -> Result<T> {
        self.api(method, &format!("repos/{}/{path}", self.full_name()), fields)
    }

    fn api<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        fields: Option<&Value>,
    ) -> Result<T> {
        serde_json::from_str(&self.request(method, path, fields)?).map_err(|_| unexpected())
    }

    /// The `data` of a query or a mutation.
    fn graphql(&self, query: &str, variables: Value) -> Result<Value> {
        let mut answer: Value = self.api(
            "POST",
            "graphql",
            Some(&serde_json::json!({"query": query, "variables": variables})),
        )?;
        Some(answer["data"].take()).filter(Value::is_object).ok_or_else(unexpected)
    }

    /// The body of GitHub's answer. Nothing is sent while GitHub has asked for quiet.
    fn request(&self, method: &str, path: &str, fields: Option<&Value>) -> Result<String> {
        seam!(|world| world.ask_github(path, fields));
        if let Some(until) = self.quiet_until.get().filter(|until| *until > Timestamp::now()) {
            return Err(Error::busy(format!("GitHub's rate limit holds until {until}"))
                .hint("try again then"));
        }
        let mut words =
            vec!["api", "--include", "--hostname", &self.host, "--method", method, path];
        // From stdin it would be sent with no length, which some proxies refuse.
        let file = tempfile::NamedTempFile::new().doing("write in", &std::env::temp_dir())?;
        let name = file.path().to_string_lossy();
        if let Some(fields) = fields {
            std::fs::write(&file, fields.to_string()).doing("write", file.path())?;
            words.extend(["--input", &name]);
        }
        let output = gh(&self.folder, &words)?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let (head, body) = printed.split_once("\r\n\r\n").unwrap_or_default();
        self.quiet_until.set(quiet_until(head, &output));
        if output.status.success() { Ok(body.into()) } else { Err(refusal(&output, body)) }
    }
}

fn gh(folder: &Path, words: &[&str]) -> Result<Output> {
    let mut command = Command::new("gh");
    let forcing = ["CLICOLOR_FORCE", "GH_FORCE_TTY"];
    REPOSITORY_VARIABLES.iter().chain(&forcing).for_each(|name| _ = command.env_remove(name));
    command.args(words).current_dir(folder);
    command.envs([("GH_PROMPT_DISABLED", "1"), ("GH_NO_UPDATE_NOTIFIER", "1")]);
    process::run(&mut command, b"", LIMIT).map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => Error::input("gh is not installed, or not on the PATH")
            .hint("get it from https://cli.github.com, and run `gh auth login`"),
        _ => Error::failed(format!("cannot run gh: {cause}")).hint("try again"),
    })
}

/// The time before which an answer's `head` asks for no further request.
fn quiet_until(head: &str, output: &Output) -> Option<Timestamp> {
    let header = |name: &str| {
        let mut headers = head.lines().filter_map(|line| line.split_once(':'));
        headers.find(|it| it.0.eq_ignore_ascii_case(name))?.1.trim().parse::<u64>().ok()
    };
    let reset = header("x-ratelimit-reset").filter(|_| header("x-ratelimit-remaining") == Some(0));
    let is_limited = String::from_utf8_lossy(&output.stderr).contains("rate limit");
    let after = |secs| Timestamp::now().plus_secs(secs);
    header("retry-after")
        .map(after)
        .or(reset.map(|secs| Timestamp::EPOCH.plus_secs(secs)))
        .or(is_limited.then(|| after(60)))
}

/// GitHub's reason is in the `body`, which `gh` passes on as it is.
fn refusal(output: &Output, body: &str) -> Error {
    let body: Value = serde_json::from_str(body).unwrap_or_default();
    let reasons = body.get("errors").map(Value::to_string).unwrap_or_default();
    let said = credential::excerpt(
        &format!("{} {reasons}", String::from_utf8_lossy(&output.stderr)),
        1000,
    );
    if output.status.code() == Some(NEEDS_LOGIN) || said.contains("HTTP 401") {
        Error::input("gh is not logged in").hint("run `gh auth login`, or set GH_TOKEN")
    } else if said.contains("HTTP 404") || said.contains("HTTP 410") {
        Error::not_found(format!("GitHub does not have it: {said}"))
            .hint("check the name, and that your login may read the repository")
    } else {
        Error::failed(format!("gh failed: {said}"))
            .hint("mend that, and run this again; that is always safe")
    }
}

fn encoded(value: &str) -> String {
    form_urlencoded::byte_serialize(value.as_bytes()).collect()
}

fn too_long(list: &str) -> Error {
    Error::failed(format!("GitHub's list of {list} has more than {} entries", PAGE * MOST_PAGES))
        .hint("ask for fewer")
}

fn unexpected() -> Error {
    Error::failed("gh's answer is not what GitHub's API gives")
        .hint("see whether `gh repo view` works here")
}

/// The account and the name in a remote's URL, such as `git@host:OWNER/NAME.git`. A folder has none.
fn repository_in(url: &str) -> Option<(&str, &str)> {
    let is_hosted = url.contains(':') && !url.starts_with(['/', '.']) && !url.starts_with("file:");
    let mut parts =
        url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).filter(|_| is_hosted);
    parts.next().zip(parts.next()).map(|(name, owner)| (owner, name))
}
