//! The heartbeat backend: one small file a session, which hooks keep. It is never synced.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Paths;
use crate::Result;
use crate::base::json::to_json;
use crate::system::files::{self, Access};
use crate::system::input;
use crate::tracker::session::{SessionId, Sighting};

/// Every hook rewrites the file, so it has to stay small.
pub const MOST_WRITES: usize = 1000;

/// Times are Unix seconds.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heartbeat {
    session: String,
    pub harness: Option<String>,
    pub started_at: Option<f64>,
    pub heartbeat_at: Option<f64>,
    pub ended_at: Option<f64>,
    pub end_reason: Option<String>,
    /// When the session last worked in each repository, and wrote each file.
    pub repos: BTreeMap<PathBuf, f64>,
    pub writes: BTreeMap<PathBuf, f64>,
    /// The repositories in which it has been told of another session.
    pub warned: Vec<PathBuf>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Heartbeat {
    /// A file that cannot be read says nothing, and the next beat replaces it.
    pub fn read(paths: &Paths, session: &SessionId) -> Option<Self> {
        input::read_typed(&Self::file(paths, session)).ok().flatten()
    }

    /// The sessions that have a file.
    pub fn sessions(paths: &Paths) -> impl Iterator<Item = SessionId> + use<> {
        let names = files::names_in(&paths.sessions()).unwrap_or_default().into_iter();
        names.filter_map(|name| name.strip_suffix(".json")?.parse().ok())
    }

    pub fn file(paths: &Paths, session: &SessionId) -> PathBuf {
        paths.sessions().join(format!("{session}.json"))
    }

    /// Changes a session's file, and gives the result. A change of nothing takes no lock.
    pub fn update(paths: &Paths, session: &SessionId, change: impl Fn(&mut Self)) -> Result<Self> {
        /// A session's hooks overlap, but each holds the lock for one small write.
        const WAIT: Duration = Duration::from_millis(500);
        let changed = || {
            let before = Self::read(paths, session);
            let mut after =
                Self { session: session.to_string(), ..before.clone().unwrap_or_default() };
            change(&mut after);
            (before.as_ref() != Some(&after), after)
        };
        if let (false, same) = changed() {
            return Ok(same);
        }
        let folder = paths.sessions();
        files::create_dir(&folder, Access::Private)?;
        let _lock = files::lock_folder(&folder, WAIT)?;
        let (_, after) = changed();
        files::replace(&Self::file(paths, session), to_json(&after).as_bytes(), Access::Private)?;
        Ok(after)
    }

    pub fn note_write(&mut self, file: PathBuf, at: f64) {
        self.writes.insert(file, at);
        if self.writes.len() > MOST_WRITES {
            let oldest = self.writes.iter().min_by(|one, other| one.1.total_cmp(other.1));
            let oldest = oldest.map(|(file, _)| file.clone()).unwrap_or_default();
            self.writes.remove(&oldest);
        }
    }

    pub fn sighting(self) -> Sighting {
        Sighting {
            profile: self.harness,
            started_at: self.started_at,
            last_activity_at: self.heartbeat_at,
            ended_at: self.ended_at,
            end_reason: self.end_reason,
            ..Sighting::default()
        }
    }
}
