//! `hooks.log`: what went wrong where nobody was looking. It never holds a payload or an entry.

use std::io::Write;

use serde::Serialize;

use super::Paths;
use crate::Timestamp;
use crate::base::json::{is_default, to_json};
use crate::system::files::{self, Access};
use crate::tracker::session::SessionId;

#[derive(Default, Serialize)]
pub struct Logged<'a> {
    pub action: &'a str,
    #[serde(skip_serializing_if = "is_default")]
    pub event: Option<&'a str>,
    #[serde(skip_serializing_if = "is_default")]
    pub session: Option<&'a SessionId>,
    #[serde(skip_serializing_if = "is_default")]
    pub entry_id: Option<&'a str>,
    #[serde(skip_serializing_if = "is_default")]
    pub kinds: Vec<&'a str>,
    #[serde(skip_serializing_if = "is_default")]
    pub plugin: Option<&'a str>,
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<&'a str>,
}

#[derive(Serialize)]
struct Line<'a> {
    ts: Timestamp,
    #[serde(flatten)]
    logged: Logged<'a>,
}

impl Logged<'_> {
    /// A log that cannot be written holds nothing up.
    pub fn write(self, paths: &Paths) {
        let line = to_json(&Line { ts: Timestamp::now(), logged: self }) + "\n";
        let _ = files::create_dir(&paths.archive(), Access::Private);
        let log = files::private().append(true).open(paths.archive().join("hooks.log"));
        let _ = log.and_then(|mut log| log.write_all(line.as_bytes()));
    }
}
