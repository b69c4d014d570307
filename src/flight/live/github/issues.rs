//! Reads the issues that a night is to fly.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{GitHub, encoded};
use crate::{Error, ErrorKind, Result};

#[derive(Deserialize)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub state: String,
    /// GitHub lists pull requests among the issues.
    pull_request: Option<IgnoredAny>,
}

/// The issues with these numbers, and the open ones with any of these labels, in the order of their numbers.
pub fn issues(workspace: &Path, numbers: &[u64], labels: &[String]) -> Result<Vec<Issue>> {
    let (github, mut found) = (GitHub::of(workspace)?, Vec::new());
    for number in numbers {
        let missing = || {
            Error::not_found(format!("{} has no issue {number}", github.full_name()))
                .hint("`gh issue list` shows those that it has")
        };
        match github.get::<Issue>(&format!("issues/{number}")) {
            Ok(issue) if issue.pull_request.is_none() => found.push(issue),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => return Err(missing()),
        }
    }
    for label in labels {
        let listed =
            github.list::<Issue>(&format!("issues?state=open&labels={}", encoded(label)))?;
        if listed.is_empty() {
            github
                .get::<IgnoredAny>(&format!("labels/{}", encoded(label).replace('+', "%20")))
                .map_err(|error| error.within(format_args!("the label {label:?}")))?;
        }
        found.extend(listed.into_iter().filter(|issue| issue.pull_request.is_none()));
    }
    found.sort_by_key(|issue| issue.number);
    found.dedup_by_key(|issue| issue.number);
    Ok(found)
}
