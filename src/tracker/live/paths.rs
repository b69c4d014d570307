//! Where a tracker and everything beside it are.

use std::path::{Path, PathBuf};

use crate::tracker::state::ARCHIVE_FOLDER;

#[derive(Clone, Debug, Default)]
pub struct Paths {
    /// An absolute path.
    pub tracker: PathBuf,
    pub user_home: Option<PathBuf>,
    /// The folder of Hermes's `state.db`.
    pub hermes: Option<PathBuf>,
    /// The folders in which plugins are looked for.
    pub programs: Vec<PathBuf>,
}

impl Paths {
    pub fn folder(&self) -> &Path {
        self.tracker.parent().unwrap_or(&self.tracker)
    }

    pub fn lock(&self) -> PathBuf {
        self.tracker.with_added_extension("lock")
    }

    pub fn archive(&self) -> PathBuf {
        self.folder().join(ARCHIVE_FOLDER)
    }

    pub fn state(&self) -> PathBuf {
        self.folder().join("inflight-state")
    }

    pub fn sessions(&self) -> PathBuf {
        self.state().join("sessions")
    }

    pub fn config(&self) -> PathBuf {
        self.state().join("config.json")
    }

    /// `path`, with a leading `~` spelled out.
    pub fn expanded(&self, path: &Path) -> PathBuf {
        let under_home = self.user_home.as_ref().zip(path.strip_prefix("~").ok());
        under_home.map_or_else(|| path.into(), |(home, rest)| home.join(rest))
    }
}
