//! One answer to "what needs me?", across every workspace and all four machines.

mod dismissals;
mod gather;

use std::path::PathBuf;

use serde::Serialize;

pub use self::dismissals::Dismissals;
use self::dismissals::InboxEvent;
pub use self::gather::{launch_command, waiting_flights};
use crate::base::action::{Field, Offer, Shape, Verb};
use crate::base::error::require;
use crate::flight::event::FlightEvent;
use crate::flight::live::Flights;
use crate::journal::OpenStream;
use crate::system::files;
use crate::{Error, Journal, Result, StreamId, Timestamp};

/// In the order in which they are listed: what holds up the most work comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    /// A stream is damaged, so whatever it waits for cannot be listed.
    UnreadableStream,
    ParkedGate,
    /// A leg cannot go on without an answer.
    Question,
    /// A leg has landed, and a person has to see why it may be wrong.
    Doubt,
    BlockedFlight,
    StalledFlight,
    DriverlessFlight,
    /// A pull request's follower cannot go on without a person.
    HeldPullRequest,
    PausedFlight,
    /// `episode run` began it, and is not running.
    PausedEpisode,
    /// An episode can only fail, and nobody has closed it.
    EpisodeToClose,
    FailedEpisode,
    MissionToLaunch,
    MissionToReturn,
    /// A pull request waits for people on GitHub.
    OpenPullRequest,
    WaitingEntry,
    ColdQuestion,
    /// A leg landed, but its check passed only beside files that did not.
    NeededIgnoredFiles,
    Observation,
}

#[derive(Clone, Debug, Serialize)]
pub struct Item {
    /// The id stays the same while the need does, and a need that comes back gets a new one.
    pub id: String,
    pub kind: Need,
    /// The flight, the episode, the mission or the entry.
    pub subject: String,
    pub summary: String,
    pub since: Timestamp,
    pub age_secs: u64,
    /// The command that deals with the item, from any folder.
    pub command: String,
    /// Whether nothing is held up if it is never dealt with.
    pub dismissible: bool,
    pub stream: StreamId,
    pub workspace: PathBuf,
    pub node: Option<String>,
    /// For a doubt: the start of the diff that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// A cold question's number in its flight.
    pub question: Option<usize>,
    /// What commands call the tracker's entry or the episode's observation that it is about.
    #[serde(skip)]
    pub entry: Option<String>,
    /// What can be done about that entry.
    #[serde(skip)]
    pub entry_offers: Vec<Offer>,
}

#[rustfmt::skip]
pub const RESTORE: Verb = Verb { name: "restore", command: ("inbox restore", ""), labels: ["Bring back"; 2], effect: "", fields: &[] };
#[rustfmt::skip]
const DISMISS: Verb = Verb { name: "dismiss", command: ("inbox dismiss", ""), labels: ["Dismiss"; 2], effect: "", fields: &[] };
const FOLD: Verb = Verb {
    name: "fold",
    command: ("inbox fold", ""),
    labels: ["File", "File it"],
    effect: "This question blocks nothing. Filing it under a document closes it for good.",
    fields: &[Field::needed("into", Shape::Line, "Where it belongs")],
};

impl Item {
    /// What can be done about the item itself, beside what its machine offers.
    pub fn offers(&self) -> Vec<Offer> {
        let verbs = [(self.question.is_some(), &FOLD), (self.dismissible, &DISMISS)];
        verbs
            .into_iter()
            .filter(|(is_offered, _)| *is_offered)
            .map(|(_, verb)| verb.offer(None, ""))
            .collect()
    }
}

impl Need {
    pub fn label(self) -> &'static str {
        match self {
            Self::UnreadableStream => "unreadable",
            Self::ParkedGate => "gate to decide",
            Self::Question => "question",
            Self::Doubt => "doubt",
            Self::BlockedFlight => "blocked",
            Self::StalledFlight => "stalled",
            Self::DriverlessFlight => "no driver",
            Self::PausedFlight => "paused",
            Self::HeldPullRequest => "follower held",
            Self::OpenPullRequest => "pull request",
            Self::PausedEpisode => "paused episode",
            Self::EpisodeToClose => "to be closed",
            Self::Observation => "observation",
            Self::FailedEpisode => "failed episode",
            Self::MissionToLaunch => "awaits launch",
            Self::MissionToReturn => "awaits return",
            Self::WaitingEntry => "waiting",
            Self::ColdQuestion => "open question",
            Self::NeededIgnoredFiles => "not in a fresh clone",
        }
    }
}

/// Everything that waits and has not been dismissed; within each kind, the oldest first.
pub fn items(journal: &Journal) -> Result<Vec<Item>> {
    sorted(journal).map(|(listed, _)| listed)
}

/// The items that wait, and apart from them those that still wait and have been dismissed.
pub fn sorted(journal: &Journal) -> Result<(Vec<Item>, Vec<Item>)> {
    let mut items = gather::all(journal)?;
    items.sort_by_key(|item| (item.kind, item.since));
    let dismissals = (!items.is_empty()).then(|| dismissals(journal));
    let dismissals = dismissals.and_then(|it| {
        it.inspect_err(|error| tracing::warn!("{error}; dismissed items are listed too")).ok()
    });
    let dismissals = dismissals.as_ref().and_then(OpenStream::get);
    Ok(items
        .into_iter()
        .partition(|item| !(item.dismissible && dismissals.is_some_and(|it| it.has(&item.id)))))
}

/// Takes items off the list, all or none.
pub fn dismiss(journal: &Journal, ids: &[String]) -> Result<()> {
    let (items, mut events) = (items(journal)?, Vec::new());
    for id in ids {
        let item = find(&items, id)?;
        require!(item.dismissible, "{id} holds up work, so it cannot be dismissed"; "deal with it: {}", item.command;
            "or end the flight with `contrail flight abandon {}`", item.stream);
        events
            .push(InboxEvent::ItemDismissed { item: item.id.clone(), about: item.stream.clone() });
    }
    record(journal, events)
}

/// Puts dismissed items back on the list, all or none.
pub fn restore(journal: &Journal, ids: &[String]) -> Result<()> {
    let (_, dismissed) = sorted(journal)?;
    let restored = |id: &String| {
        let missing = |_| {
            Error::not_found(format!("no item {id:?} has been dismissed and still waits"))
                .hint("`contrail inbox --dismissed` lists those that have")
        };
        find(&dismissed, id)
            .map(|item| InboxEvent::ItemRestored { item: item.id.clone() })
            .map_err(missing)
    };
    record(journal, ids.iter().map(restored).collect::<Result<_>>()?)
}

fn record(journal: &Journal, events: Vec<InboxEvent>) -> Result<()> {
    // Without it, two first dismissals at once would each begin a stream.
    let _turn =
        files::lock_file(&journal.store.home().join("inbox.lock"), journal.store.lock_wait)?;
    journal.store.resolve_pending_commit()?;
    dismissals(journal)?.record(&journal.author(), events)
}

/// Gives a cold question its fold target.
pub fn fold(journal: &Journal, id: &str, into: &str) -> Result<()> {
    let Item { stream, workspace, question, .. } = find(&gather::all(journal)?, id)?.clone();
    let question = question.ok_or_else(|| {
        Error::input(format!("{id} is not an open question"))
            .hint("only a question that blocks nothing can be filed")
    })?;
    let folded = FlightEvent::QuestionFolded { question, into: crate::base::text::one_line(into) };
    Flights { journal, workspace }.open(stream.as_str())?.decide([folded])
}

fn find<'a>(items: &'a [Item], id: &str) -> Result<&'a Item> {
    items.iter().find(|item| item.id.eq_ignore_ascii_case(id.trim())).ok_or_else(|| {
        Error::not_found(format!("the inbox has no item {id:?}"))
            .hint("`contrail inbox` lists them")
    })
}

fn dismissals(journal: &Journal) -> Result<OpenStream<'_, Dismissals>> {
    OpenStream::find_or_fresh(&journal.store, "dismissed", |()| true)
}
