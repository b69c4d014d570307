//! Everything that can happen to a tracker. These types are the stored format.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::document::{Block, Key};
use super::entry::Entry;
use super::session::{Presence, SessionId};
use super::tag;
use crate::base::json::is_default;
use crate::base::time::Day;

/// Dates are local to whoever recorded the event, as they are in the file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum TrackerEvent {
    /// The first event: the tracker is the file at this path.
    TrackerOpened {
        file: PathBuf,
    },
    /// What a saved file changed. Adopting a tracker is the first such edit.
    FileEdited(Edit),

    EntryAdded(Added),
    /// The entry's owner replaced it with a newer entry.
    EntrySuperseded {
        entry: Key,
        by: Key,
        session: SessionId,
        date: Day,
    },
    EntryDone {
        entry: Key,
        date: Day,
    },
    EntryReopened {
        entry: Key,
    },
    /// The entry waits on someone or something; with no `on`, no longer.
    EntryWaiting {
        entry: Key,
        on: Option<String>,
    },
    /// The entry went stale. `owner_seen` is the day on which its owner was last known to be active.
    EntryPaused {
        entry: Key,
        date: Day,
        owner_seen: Option<Day>,
    },
    /// The entry has a new owner. `presence` is what was known of the old one.
    EntryTaken {
        entry: Key,
        from: Option<SessionId>,
        to: SessionId,
        presence: Presence,
        #[serde(default, skip_serializing_if = "is_default")]
        forced: bool,
    },
    /// The entry came back from an archive file, or from being deleted.
    EntryRestored {
        entry: Key,
        text: String,
        from: String,
    },
    /// An audit wrote it, or wrote it again.
    EntryAudited {
        entry: Key,
        text: String,
    },

    /// Blocks moved to a new archive file, in this order.
    BlocksArchived {
        file: String,
        blocks: Vec<Moved>,
    },
    /// An archive file was found, or found to have been edited.
    ArchiveRead {
        file: String,
        text: String,
    },
    /// An id that came in a file. The event's key keeps a later entry from being given it.
    IdReserved {
        id: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Added {
    /// The entry's id.
    pub entry: Key,
    pub date: Day,
    /// `HH:MM`.
    pub time: String,
    pub session: Option<SessionId>,
    pub headline: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Edit {
    /// The blocks that are new or changed, as they now stand.
    #[serde(skip_serializing_if = "is_default")]
    pub written: BTreeMap<Key, Block>,
    /// What was typed, for those that also hold another's change.
    #[serde(skip_serializing_if = "is_default")]
    pub typed: BTreeMap<Key, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub deleted: BTreeMap<Key, Block>,
    /// Every block, from the top of the file.
    pub order: Vec<Key>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Moved {
    pub key: Key,
    pub text: String,
}

impl Added {
    pub fn text(&self) -> String {
        let Self { entry, date, time, session, headline, body } = self;
        let tag = tag::spell(session.as_ref(), Some(&entry.0));
        format!("**{date} {time} {tag} — {headline}** {body}").trim_end().to_owned()
    }
}

impl TrackerEvent {
    /// Whether the event rests on what contrail saw in files and sessions, so that nobody else may
    /// record it. A new entry does: its id has to be one that the archive lacks too.
    pub fn is_observed(&self) -> bool {
        !matches!(
            self,
            Self::EntrySuperseded { .. }
                | Self::EntryDone { .. }
                | Self::EntryReopened { .. }
                | Self::EntryWaiting { .. }
        )
    }

    /// The entry that it is about.
    pub fn entry(&self) -> Option<&Key> {
        match self {
            Self::EntryAdded(Added { entry, .. })
            | Self::EntrySuperseded { entry, .. }
            | Self::EntryDone { entry, .. }
            | Self::EntryReopened { entry }
            | Self::EntryWaiting { entry, .. }
            | Self::EntryPaused { entry, .. }
            | Self::EntryTaken { entry, .. }
            | Self::EntryRestored { entry, .. }
            | Self::EntryAudited { entry, .. } => Some(entry),
            _ => None,
        }
    }

    /// The id that it brings into use.
    pub fn new_id(&self) -> Option<&str> {
        match self {
            Self::EntryAdded(added) => Some(&added.entry.0),
            Self::EntryAudited { text, .. } => Entry(text).id(),
            Self::IdReserved { id } => Some(id),
            _ => None,
        }
    }

    /// The name and the text of the archive file that it writes.
    pub fn archive_file(&self) -> Option<(&str, String)> {
        match self {
            Self::ArchiveRead { file, text } => Some((file, text.clone())),
            Self::BlocksArchived { file, blocks } => {
                let moved: String = blocks.iter().map(|it| format!("\n{}\n", it.text)).collect();
                Some((file, format!("# Archived from the tracker\n{moved}")))
            }
            _ => None,
        }
    }

    /// Each block that the event changes, and in what way.
    pub fn effects(&self) -> Vec<(&Key, String)> {
        let what = match self {
            Self::FileEdited(Edit { written, deleted, .. }) => {
                let written = written.keys().map(|key| (key, "written by hand".into()));
                return written
                    .chain(deleted.keys().map(|key| (key, "deleted by hand".into())))
                    .collect();
            }
            Self::BlocksArchived { file, blocks } => {
                return blocks.iter().map(|it| (&it.key, format!("archived to {file}"))).collect();
            }
            Self::EntryAdded(_) => "added".into(),
            Self::EntrySuperseded { by, .. } => format!("superseded by {by}"),
            Self::EntryDone { .. } => "marked done".into(),
            Self::EntryReopened { .. } => "reopened".into(),
            Self::EntryWaiting { on: Some(on), .. } => format!("waiting on {on}"),
            Self::EntryWaiting { on: None, .. } => "no longer waiting".into(),
            Self::EntryPaused { .. } => "paused as stale".into(),
            Self::EntryTaken { from: None, to, .. } => format!("taken by {to}"),
            Self::EntryTaken { from: Some(from), to, presence, .. } => {
                format!("taken by {to} from {from} ({presence})")
            }
            Self::EntryRestored { from, .. } => format!("restored from {from}"),
            Self::EntryAudited { .. } => "written by an audit".into(),
            Self::TrackerOpened { .. } | Self::ArchiveRead { .. } | Self::IdReserved { .. } => {
                return Vec::new();
            }
        };
        self.entry().map(|entry| (entry, what)).into_iter().collect()
    }
}
