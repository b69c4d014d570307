//! GitHub, through the user's own `gh` and its login.
//!
//! Pull requests go by `gh api`, which means the same in every version. `gh pr edit` in the
//! versions that distributions ship asks for fields that GitHub has removed.

pub mod issues;
pub mod pull_request;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::credential;
use crate::base::error::IoContext;
use crate::git::REPOSITORY_VARIABLES;
use crate::git::facts::{BranchName, CommitId};
use crate::system::process;
use crate::{Error, Result};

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
}

#[derive(Deserialize)]
pub struct Pull {
    pub number: u64,
    pub html_url: String,
    pub state: String,
    pub body: Option<String>,
    pub merged_at: Option<String>,
    pub head: Head,
}

#[derive(Deserialize)]
pub struct Head {
    pub sha: CommitId,
}

impl GitHub {
    pub fn of(folder: &Path) -> Result<Self> {
        let found: Value = gh(folder, &["repo", "view", "--json", "url,defaultBranchRef"])?;
        let url = found["url"].as_str().unwrap_or_default();
        let [_, "", host, owner, name] = url.split('/').collect::<Vec<_>>()[..] else {
            return Err(unexpected());
        };
        let default_branch = found["defaultBranchRef"]["name"].as_str().filter(|it| !it.is_empty());
        Ok(Self {
            folder: folder.into(),
            host: host.into(),
            owner: owner.into(),
            name: name.into(),
            default_branch: default_branch.map(BranchName::from),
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

    fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call("GET", path, None)
    }

    /// Every page of a list. `path` has a query.
    fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for page in 1..=MOST_PAGES {
            all.extend(self.get::<Vec<T>>(&format!("{path}&per_page={PAGE}&page={page}"))?);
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
        let mut words = vec!["api", "--hostname", &self.host, "--method", method, path];
        // From stdin it would be sent with no length, which some proxies refuse.
        let file = tempfile::NamedTempFile::new().doing("write in", &std::env::temp_dir())?;
        let name = file.path().to_string_lossy();
        if let Some(fields) = fields {
            std::fs::write(&file, fields.to_string()).doing("write", file.path())?;
            words.extend(["--input", &name]);
        }
        gh(&self.folder, &words)
    }
}

fn gh<T: DeserializeOwned>(folder: &Path, words: &[&str]) -> Result<T> {
    let mut command = Command::new("gh");
    let forcing = ["CLICOLOR_FORCE", "GH_FORCE_TTY"];
    REPOSITORY_VARIABLES.iter().chain(&forcing).for_each(|name| _ = command.env_remove(name));
    command.args(words).current_dir(folder);
    command.envs([("GH_PROMPT_DISABLED", "1"), ("GH_NO_UPDATE_NOTIFIER", "1")]);
    let output = process::run(&mut command, b"", LIMIT).map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => Error::input("gh is not installed, or not on the PATH")
            .hint("get it from https://cli.github.com, and run `gh auth login`"),
        _ => Error::failed(format!("cannot run gh: {cause}")).hint("try again"),
    })?;
    if output.status.success() {
        return serde_json::from_slice(&output.stdout).map_err(|_| unexpected());
    }
    // GitHub's reason for a refusal is in the body, which `gh` passes on as it is.
    let body: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let reasons = body.get("errors").map(Value::to_string).unwrap_or_default();
    let said = format!("{} {reasons}", String::from_utf8_lossy(&output.stderr));
    Err(match credential::excerpt(&said, 1000) {
        _ if output.status.code() == Some(NEEDS_LOGIN) || said.contains("HTTP 401") => {
            Error::input("gh is not logged in").hint("run `gh auth login`, or set GH_TOKEN")
        }
        said if said.contains("HTTP 404") || said.contains("HTTP 410") => {
            Error::not_found(format!("GitHub does not have it: {said}"))
                .hint("check the name, and that your login may read the repository")
        }
        said => Error::failed(format!("gh failed: {said}"))
            .hint("mend that, and run this again; that is always safe"),
    })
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

/// The account in a remote's URL, such as `git@host:OWNER/NAME.git`. A folder has none.
pub fn owner_in(url: &str) -> Option<&str> {
    let is_hosted = url.contains(':') && !url.starts_with(['/', '.']) && !url.starts_with("file:");
    url.trim_end_matches('/').rsplit(['/', ':']).nth(1).filter(|_| is_hosted)
}
