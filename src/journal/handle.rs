//! A store, and who is using it. Its public methods are in `api.rs`, which knows the machines.

use super::{Actor, Author, Store};
use crate::Timestamp;

/// A journal in a folder, which any number of threads and processes may use at once.
pub struct Journal {
    pub(crate) store: Store,
    pub(crate) actor: Actor,
    pub(crate) force: bool,
    /// The agent that passes the actor's word on.
    pub(crate) relayed_by: Option<String>,
}

impl Journal {
    /// The author of events that are recorded now.
    pub(crate) fn author(&self) -> Author {
        Author { actor: self.actor.clone(), at: Timestamp::now(), force: self.force }
    }
}
