//! A build without SQLite cannot open Hermes's databases, and knows its sessions by their hooks alone.

use super::Paths;
use crate::tracker::session::{SessionId, Sighting};

pub enum Hermes {}

impl Hermes {
    pub fn open(paths: &Paths) -> Option<Self> {
        tracing::debug!(folder = ?paths.hermes, "this build lacks the feature `sqlite`");
        None
    }

    pub fn sighting(&self, _: &SessionId) -> Option<Sighting> {
        match *self {}
    }

    pub fn founder(&self, _: &SessionId) -> SessionId {
        match *self {}
    }
}
