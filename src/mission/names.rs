//! What prompts, missions and traces are called.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::base::names::names;
use crate::base::{limits, text};
use crate::{Error, Result};

names! {
    /// A mission's id, as `PROMPT.vN`.
    MissionId;
    /// 32 hex digits in lower case.
    TraceId;
    /// The id of one observation in a trace.
    SpanId;
    /// The SHA-256 of a prompt's text, in hex.
    PromptHash;
}

/// A project of the provider. Each has its own keys.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Domain {
    Ceremony,
    Story,
    Creative,
    Eng,
}

impl Domain {
    pub const ALL: [Self; 4] = [Self::Ceremony, Self::Story, Self::Creative, Self::Eng];

    pub fn name(self) -> &'static str {
        ["ceremony", "story", "creative", "eng"][self as usize]
    }

    pub fn prompt_reference(self, name: &str, version: u32) -> String {
        format!("miadi-tracing:{self}/prompt/{name}@{version}")
    }

    pub fn trace_reference(self, id: &str) -> String {
        format!("miadi-tracing:{self}/trace/{id}")
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Domain {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::ALL.into_iter().find(|domain| domain.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| Error::input(format!("the domains are {}", text::list(Self::ALL))))
    }
}

/// Refuses a name outside the convention. One inside it is safe in a path, a URL and a command.
pub fn check_prompt_name(name: &str) -> Result<()> {
    let parts = name.strip_prefix("miadiRun-").and_then(|rest| rest.split_once('-'));
    let is_valid = parts.is_some_and(|(stamp, rest)| {
        stamp.len() == 10
            && stamp.bytes().all(|byte| byte.is_ascii_digit())
            && rest.starts_with(|c: char| c.is_ascii_alphanumeric())
            && rest.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    });
    if is_valid && name.len() <= limits::ID_BYTES {
        return Ok(());
    }
    Err(Error::input(format!("{:?} is not a prompt's name", text::clip(name, 80)))
        .hint("write miadiRun-YYMMDDHHMM-NAME, where NAME has only letters, digits and . _ -"))
}

pub fn mission_id(prompt: &str, version: u32) -> MissionId {
    format!("{prompt}.v{version}").into()
}

pub fn is_mission_id(id: &str) -> bool {
    let parts = id.rsplit_once(".v");
    parts.is_some_and(|(name, version)| {
        check_prompt_name(name).is_ok() && version.parse::<u32>().is_ok()
    })
}

/// The id in a trace's id or reference, and the domain that a reference names.
pub fn trace_id(text: &str) -> Result<(TraceId, Option<Domain>)> {
    let reference = text.strip_prefix("miadi-tracing:").and_then(|rest| rest.split_once("/trace/"));
    let (domain, id) = reference.map_or((None, text), |(domain, id)| (Some(domain), id));
    if id.len() != 32 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Error::input(format!("{:?} is not a trace's id", text::clip(text, 80)))
            .hint("an id has 32 hex digits; `create` prints one"));
    }
    Ok((id.to_lowercase().into(), domain.map(str::parse).transpose()?))
}

/// What pins a prompt's text.
pub fn sha256(text: &str) -> PromptHash {
    text::hex(&Sha256::digest(text)).into()
}
