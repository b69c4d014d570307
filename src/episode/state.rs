//! An agent's state: its latest episode in full, and a line about each other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::event::{EpisodeEvent, EpisodeId, HeartbeatId, ObservationId, Status, TodoRef};
use super::packet::Mail;
use super::progress::Episode;
use super::{admit, document};
use crate::base::json::is_default;
use crate::base::time::Day;
use crate::base::{limits, text};
use crate::journal::{Machine, Place, Projection, Stamp};
use crate::worker::Usage;
use crate::{Digest, Error, Result, StreamId, Timestamp};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Agent {
    pub stream: StreamId,
    pub version: u64,
    /// When the latest episode last took a step.
    pub stepped_at: Timestamp,
    pub folder: PathBuf,
    /// The latest episode that began here, open or closed.
    pub latest: Option<Episode>,
    /// Every episode, by its file's path.
    pub listings: BTreeMap<String, Listing>,
    pub(super) heartbeats: BTreeSet<HeartbeatId>,
    /// The observations that are neither promoted nor dismissed, and how many there have been.
    pub observations: Vec<Observation>,
    pub(super) observed: u64,
    /// What closed episodes have left for the next planner.
    pub(super) follow_ups: Vec<String>,
    /// Mail that a planner put off. The mailbox's cursor cannot skip it, so it is kept here.
    pub(super) deferred_mail: Vec<Mail>,
    /// What the files around the episodes are still owed.
    pub errands: Vec<Errand>,
    /// The path and the text of the file that the latest event changed.
    #[serde(skip)]
    pub written: Option<(String, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listing {
    pub id: EpisodeId,
    /// `in_progress`, `completed` or `failed`; an imported file may say anything.
    pub status: String,
    pub eval_rounds: Option<usize>,
    pub title: String,
    pub domain: String,
    pub task_id: Option<String>,
    pub path: String,
    /// The start of its Outcome.
    pub outcome: String,
    /// What is known only of an episode that began here, and was not imported.
    pub own: Option<Own>,
    /// Of the file as it should be on disk.
    pub digest: Digest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Own {
    /// The version that began it. Stamps can tie, so this gives the order.
    pub version: u64,
    pub heartbeat: HeartbeatId,
    pub begun_at: Timestamp,
    pub closed_at: Option<Timestamp>,
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "is_default")]
    pub interrupted: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observation {
    pub id: ObservationId,
    /// `skill`, `knowledge` or `roadmap`.
    pub kind: String,
    pub text: String,
    pub episode: EpisodeId,
    pub at: Timestamp,
}

/// A write to a file that is not a projection. Each is safe to repeat.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Errand {
    MailHuman { episode: EpisodeId, task_id: String, message: String },
    MarkRead { contact: String, id: String },
    MarkDelivered { occurrence: String },
    CloseTodo(TodoRef),
    AddTodo { day: Day, title: String, episode: EpisodeId },
}

impl Agent {
    pub fn open(&self) -> Option<&Episode> {
        self.latest.as_ref().filter(|episode| episode.closed.is_none())
    }

    /// The open episode, which `named` must mean if it is given.
    pub fn expect_open(&self, named: Option<&str>) -> Result<&Episode> {
        let named = named.map(|name| self.find(name)).transpose()?;
        match (self.open(), named) {
            (open, Some(named)) if open.is_none_or(|open| open.path != named.path) => {
                Err(Error::refused(format!("{} is not open: it is {}", named.id, named.status))
                    .hint("`contrail episode begin` opens a new one"))
            }
            (open, _) => open.ok_or_else(no_open_episode),
        }
    }

    /// Every episode, oldest first as far as that is known.
    pub fn in_order(&self) -> Vec<&Listing> {
        let mut listings: Vec<&Listing> = self.listings.values().collect();
        listings.sort_by_cached_key(|it| {
            (
                it.own.as_ref().map(|own| own.version),
                document::name_parts(&it.path).map(|[stamp, ..]| stamp),
            )
        });
        listings
    }

    /// The episode with this id or path, or else the only one whose id holds `name`.
    pub fn find(&self, name: &str) -> Result<&Listing> {
        let mut matches: Vec<&Listing> =
            self.listings.values().filter(|it| it.id == name || it.path == name).collect();
        if matches.is_empty() {
            matches.extend(self.listings.values().filter(|it| {
                it.id.contains(name) || name.ends_with(".md") && it.path.ends_with(name)
            }));
        }
        match matches[..] {
            [listing] => Ok(listing),
            [] => Err(Error::not_found(format!("there is no episode {name:?}"))
                .hint("`contrail episode list` names them")),
            _ => Err(Error::input(format!("{name:?} is ambiguous")).hint(format!(
                "give a whole id, or one of these paths: {}",
                text::list(matches.iter().map(|it| &it.path))
            ))),
        }
    }
}

pub(super) fn no_open_episode() -> Error {
    Error::refused("no episode is open").hint("`contrail episode begin` opens one")
}

impl Listing {
    pub const IN_PROGRESS: &str = "in_progress";

    /// What a file says of itself. Its name fills any gap.
    pub(super) fn read(path: &str, text: &str) -> Self {
        let header = |key| document::header(text, key);
        let [stamp, domain, slug] = document::name_parts(path).unwrap_or_default();
        let outcome =
            document::section(text, "Outcome").lines().filter(|line| !line.starts_with('#'));
        let words: Vec<&str> = outcome.flat_map(str::split_whitespace).take(101).collect();
        Self {
            id: header("id")
                .map_or_else(|| format!("ep.{stamp}.{domain}.{slug}"), String::from)
                .into(),
            status: header("status").map_or(Self::IN_PROGRESS.into(), str::to_lowercase),
            eval_rounds: header("eval_rounds").and_then(|rounds| rounds.parse().ok()),
            title: text::clip(header("title").unwrap_or(slug), 200).into(),
            domain: header("domain").unwrap_or(domain).into(),
            task_id: header("task_id").map(String::from),
            path: path.into(),
            outcome: text::clip(&words.join(" "), 200).into(),
            own: None,
            digest: Digest::of(text.as_bytes()),
        }
    }
    pub fn has_failed(&self) -> bool {
        self.status == Status::Failed.to_string()
    }
}

impl Machine for Agent {
    const KIND: &'static str = "episode";
    const PROJECTION: u32 = 3;
    /// Each event reads or rewrites a whole file, so replaying costs far more than loading.
    const TAIL_PERCENT: usize = 10;
    type Event = EpisodeEvent;
    type Summary = ();

    fn format_of(event: &EpisodeEvent) -> u32 {
        event.format()
    }

    fn admit(agent: Option<&Self>, event: &EpisodeEvent, stamp: &Stamp<'_>) -> Result<()> {
        admit::admit(agent, event, stamp)
    }

    fn begin(event: EpisodeEvent, stamp: &Stamp<'_>) -> Option<Self> {
        let EpisodeEvent::AgentRegistered { folder } = event else { return None };
        Some(Self::new(stamp.stream.clone(), folder))
    }

    fn apply(&mut self, event: EpisodeEvent, stamp: &Stamp<'_>) {
        self.fold(event, stamp);
    }

    fn summary(&self) {}

    fn view(&self) -> impl Serialize {
        self
    }

    fn changes(&self) -> Vec<String> {
        let listing = self.written.as_ref().and_then(|(path, _)| self.listings.get(path));
        let change = |it: &Listing| {
            format!(
                "{}: {}, {}",
                it.id,
                it.status,
                text::count(it.eval_rounds.unwrap_or(0), "evaluation")
            )
        };
        listing.map(change).into_iter().collect()
    }

    fn is_settled(&self) -> bool {
        self.heartbeats.is_empty()
    }

    fn place(&self) -> Option<Place> {
        Some(Place { workspace: self.folder.clone(), folder: PathBuf::new() })
    }

    fn archived_file(&self) -> Option<Projection> {
        self.written.as_ref().map(|(path, text)| Projection::shared(path, text.clone()))
    }

    fn data_limit(event_type: &str) -> usize {
        match event_type {
            "file_imported" | "file_edited" | "packet_handed" => limits::GRAPH_BYTES,
            _ => limits::DATA_BYTES,
        }
    }
}
