//! Asks each machine what it is waiting for.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use super::{Item, Need};
use crate::base::text::{clip, one_line, shell_word};
use crate::episode::event::Status as EpisodeStatus;
use crate::episode::progress::Next;
use crate::episode::{self, Agent};
use crate::flight::event::FailureKind;
use crate::flight::explain::Liveness;
use crate::flight::explain::remarks::{Remark, RemarkKind};
use crate::flight::graph::Ix;
use crate::flight::live::Flights;
use crate::flight::state::phase::{NodeStatus, Phase};
use crate::flight::{Flight, Status, action};
use crate::journal::{Machine, Typed};
use crate::mission::Mission;
use crate::mission::record::Stage;
use crate::tracker::Tracker;
use crate::tracker::live::{OpenTracker, Paths};
use crate::{Digest, Journal, Result, StreamId, Timestamp};

pub fn all(journal: &Journal) -> Result<Vec<Item>> {
    let mut unreadable = Unreadable::new();
    let mut items = flights(journal, &mut unreadable)?;
    for (agent, folder) in unsettled::<Agent>(journal, &mut unreadable)? {
        items.extend(episodes(agent.state()?, &folder));
        items.extend(held_episode(journal, agent.state()?, &folder));
        items.extend(observations(agent.state()?, &folder));
    }
    for (mission, home) in unsettled::<Mission>(journal, &mut unreadable)? {
        items.push(awaited(mission.stream(), mission.state()?, &home, journal));
    }
    for (tracker, folder) in unsettled::<Tracker>(journal, &mut unreadable)?
        .into_iter()
        .filter(|(_, folder)| folder.is_dir())
    {
        let paths = Paths {
            tracker: folder.join(tracker.state()?.summary().file_name),
            ..Paths::default()
        };
        let read = OpenTracker::new(&journal.store, paths.clone(), journal.actor.clone()).glance();
        let read = read.inspect_err(|error| tracing::warn!("{error}; its hand edits are left out"));
        items.extend(entries(read.as_ref().unwrap_or(tracker.state()?), &paths));
    }
    let needs_its_folder = |item: &&mut Item| item.kind <= Need::FailedEpisode;
    for item in items.iter_mut().filter(needs_its_folder).filter(|item| !item.workspace.is_dir()) {
        item.summary += " (its folder is gone: say where it has moved, or dismiss this)";
        item.command = format!("contrail relocate {} NEW", shell_word(item.workspace.display()));
    }
    for (stream, error) in &unreadable {
        let (source, now) = (Source { stream, workspace: journal.store.home() }, Timestamp::now());
        let (name, why, command) = (stream.as_str(), error.to_string(), "contrail verify".into());
        items.push(source.item(Need::UnreadableStream, "", name, &why, now, command));
    }
    Ok(items)
}

/// Each flight that waits for a person, as `NAME (NEED)`.
pub fn waiting_flights(journal: &Journal) -> Result<Vec<String>> {
    let mut items = flights(journal, &mut Unreadable::new())?;
    items.retain(|item| !item.dismissible);
    items.sort_by(|one, other| (&one.stream, one.kind).cmp(&(&other.stream, other.kind)));
    items.dedup_by(|later, first| later.stream == first.stream);
    Ok(items.iter().map(|item| format!("{} ({})", item.subject, item.kind.label())).collect())
}

/// The streams that cannot be read, each with the reason.
type Unreadable = std::collections::BTreeMap<StreamId, crate::Error>;

fn unsettled<M: Machine>(
    journal: &Journal,
    unreadable: &mut Unreadable,
) -> Result<Vec<(Typed<M>, PathBuf)>> {
    journal.store.read(|view| view.unsettled::<M>(unreadable))
}

/// Where some items come from.
struct Source<'a> {
    stream: &'a StreamId,
    workspace: &'a Path,
}

impl Source<'_> {
    /// `key` tells it from the stream's other items of its kind.
    fn item(
        &self,
        kind: Need,
        key: &str,
        subject: &str,
        summary: &str,
        since: Timestamp,
        command: String,
    ) -> Item {
        let identity = format!("{} {kind:?} {key}", self.stream);
        Item {
            id: Digest::of(identity.as_bytes()).to_string()[..8].into(),
            subject: subject.into(),
            summary: clip(&one_line(summary), 300).into(),
            age_secs: Timestamp::now().since(since).0 / 1000,
            // Nothing can be done about a flight whose workspace is gone.
            dismissible: kind > Need::PausedFlight || !self.workspace.is_dir(),
            stream: self.stream.clone(),
            workspace: self.workspace.into(),
            node: None,
            diff: None,
            question: None,
            entry: None,
            entry_offers: Vec::new(),
            kind,
            since,
            command,
        }
    }
}

fn flights(journal: &Journal, unreadable: &mut Unreadable) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for (replica, workspace) in unsettled::<Flight>(journal, unreadable)? {
        let (flight, source) =
            (replica.state()?, Source { stream: replica.stream(), workspace: &workspace });
        let liveness = Flights { journal, workspace: workspace.clone() }.liveness_of(flight);
        items.extend(held_nodes(flight, liveness, &source));
        items.extend(doubts(journal, flight, &source));
        items.extend(held_flight(flight, liveness, &source));
        items.extend(pull_request(journal, flight, &source));
        items.extend(flight.route().nodes().flat_map(|ix| remarked(flight, ix, &source)));
        for (cold, number) in
            flight.cold.iter().zip(1..).filter(|(cold, _)| cold.folds_into.is_none())
        {
            let item = source.item(
                Need::ColdQuestion,
                &number.to_string(),
                flight.name.as_str(),
                &cold.question,
                cold.at,
                String::new(),
            );
            let command = format!("contrail inbox fold {} --into TARGET", item.id);
            items.push(Item {
                node: Some(cold.node.to_string()),
                question: Some(number),
                command,
                ..item
            });
        }
    }
    Ok(items)
}

fn held_nodes(flight: &Flight, liveness: Liveness, source: &Source<'_>) -> Vec<Item> {
    let statuses = [NodeStatus::Parked, NodeStatus::Failed, NodeStatus::Running];
    let held = statuses
        .into_iter()
        .flat_map(|status| flight.board.with_status(status))
        .filter(|_| flight.ended.is_none());
    let stream = shell_word(&flight.stream);
    let item = |ix| {
        let (node, history) = (flight.node(ix), flight.history(ix));
        let why = format!("contrail flight why {stream} {}", shell_word(&node.id));
        let (kind, summary, since, command) = match &flight.board[ix] {
            Phase::Parked(parking) => (
                Need::ParkedGate,
                node.description.clone(),
                parking.since,
                format!("contrail flight harvest {stream}"),
            ),
            Phase::Running(stage) => {
                let since = stage.stalled_since().filter(|_| liveness.has_driver())?;
                (Need::StalledFlight, "no output and no file change".into(), since, why)
            }
            _ => {
                let said = flight.log.iter().rfind(|line| line.node.as_ref() == Some(&node.id));
                let since = said.map(|line| line.at).or(history.started_at)?;
                let failure = history.last_failure.as_ref()?;
                let (kind, command) = match failure.kind {
                    FailureKind::Question => (
                        Need::Question,
                        flight.commands_for(&action::RETRY, ix, flight.stream.as_str()).pop()?,
                    ),
                    _ => (Need::BlockedFlight, why),
                };
                (kind, failure.message.clone(), since, command)
            }
        };
        let item = source.item(
            kind,
            &format!("{} {}", node.id, history.attempt),
            flight.name.as_str(),
            &summary,
            since,
            command,
        );
        Some(Item { node: Some(node.id.to_string()), ..item })
    };
    held.filter_map(item).collect()
}

fn doubts(journal: &Journal, flight: &Flight, source: &Source<'_>) -> Vec<Item> {
    let flights = Flights { journal, workspace: source.workspace.into() };
    let handle = LazyCell::new(|| flights.open(flight.stream.as_str()).ok());
    let item = |ix| {
        let node = flight.route().id(ix);
        let key = format!("{node} {}", flight.history(ix).attempt);
        let since = flight
            .log
            .iter()
            .rfind(|line| line.node.as_ref() == Some(node))
            .map_or(flight.updated_at, |line| line.at);
        let command = flight.commands_for(&action::ACCEPT, ix, flight.stream.as_str()).pop()?;
        let said = flight
            .open_doubts(node)
            .iter()
            .map(|doubt| clip(&one_line(&doubt.to_string()), 3000).into_owned());
        Some(Item {
            summary: Vec::from_iter(said).join("; "),
            node: Some(node.to_string()),
            diff: handle.as_ref().and_then(|handle| handle.doubted_excerpt(ix)),
            ..source.item(Need::Doubt, &key, flight.name.as_str(), "", since, command)
        })
    };
    flight.awaiting_acceptance().filter_map(item).collect()
}

fn remarked(flight: &Flight, ix: Ix, source: &Source<'_>) -> Vec<Item> {
    let item = |Remark { node, text, .. }| {
        let key = format!("{node} {}", flight.history(ix).attempt);
        let command = format!("contrail flight report-card {}", shell_word(&flight.stream));
        let (kind, name) = (Need::NeededIgnoredFiles, flight.name.as_str());
        let item = source.item(kind, &key, name, &text, flight.updated_at, command);
        Item { node: Some(node.to_string()), ..item }
    };
    let remarks = flight.remarks_on(ix).into_iter();
    remarks.filter(|remark| remark.kind == RemarkKind::NeededIgnored).map(item).collect()
}

fn held_flight(flight: &Flight, liveness: Liveness, source: &Source<'_>) -> Option<Item> {
    let resume = if flight.conducted { "next" } else { "resume" };
    let (kind, verb) = match flight.status() {
        _ if matches!(liveness, Liveness::Suspended { .. }) => (Need::StalledFlight, "why"),
        Status::Flying if liveness == Liveness::NoDriver => (Need::DriverlessFlight, resume),
        Status::Paused => (Need::PausedFlight, "why"),
        Status::Error => (Need::BlockedFlight, "why"),
        Status::Blocked if flight.diverged.is_some() => (Need::BlockedFlight, "why"),
        _ => return None,
    };
    let hold =
        flight.holds(liveness, Timestamp::now()).into_iter().find(|hold| hold.node.is_none())?;
    let command = format!("contrail flight {verb} {}", shell_word(&flight.stream));
    Some(source.item(
        kind,
        &flight.version.to_string(),
        flight.name.as_str(),
        &hold.reason,
        flight.updated_at,
        command,
    ))
}

fn pull_request(journal: &Journal, flight: &Flight, source: &Source<'_>) -> Option<Item> {
    let has_follower = flight
        .pull
        .is_watched()
        .then(|| Flights { journal, workspace: source.workspace.into() }.has_follower(flight))?;
    let (kind, verb) = match flight.pull_needs(has_follower) {
        Some(_) => (Need::HeldPullRequest, "pr"),
        None => flight.pull.open().map(|_| (Need::OpenPullRequest, "status"))?,
    };
    let command = format!(
        "contrail flight {verb} {}{}",
        shell_word(&flight.stream),
        if verb == "pr" { " --follow" } else { "" }
    );
    let standing = flight.pull_standing(has_follower)?;
    Some(source.item(kind, &standing, flight.name.as_str(), &standing, flight.updated_at, command))
}

/// An imported episode failed long ago, and is left out.
fn episodes(agent: &Agent, folder: &Path) -> Vec<Item> {
    let source = Source { stream: &agent.stream, workspace: folder };
    let failed = agent.listings.values().filter(|listing| listing.has_failed());
    let items = failed.filter_map(|listing| {
        let command = format!(
            "contrail episode show {} --dir {}",
            shell_word(&listing.id),
            shell_word(folder.display())
        );
        let summary = format!("{}. {}", listing.title.trim_end_matches('.'), listing.outcome);
        Some(source.item(
            Need::FailedEpisode,
            &listing.path,
            &listing.id,
            &summary,
            listing.own.as_ref()?.closed_at?,
            command,
        ))
    });
    items.collect()
}

fn held_episode(journal: &Journal, agent: &Agent, folder: &Path) -> Option<Item> {
    let open = agent.open()?;
    let (kind, summary) = match (&open.begun.crew, open.next()) {
        (Some(_), _) if episode::live::has_driver(&journal.store, folder) => return None,
        (Some(_), Next::Turn(role)) => (
            Need::PausedEpisode,
            open.paused.clone().unwrap_or(format!("it stopped at the {role}'s turn")),
        ),
        (Some(_), Next::Close(_)) | (None, Next::Close(EpisodeStatus::Failed)) => {
            (Need::EpisodeToClose, open.outcome())
        }
        (None, _) => return None,
    };
    let command = format!("{} --dir {}", open.next_command(), shell_word(folder.display()));
    let key = format!("{} {}", open.id, agent.stepped_at);
    let source = Source { stream: &agent.stream, workspace: folder };
    Some(source.item(kind, &key, &open.id, &summary, agent.stepped_at, command))
}

fn observations(agent: &Agent, folder: &Path) -> Vec<Item> {
    let (source, dir) =
        (Source { stream: &agent.stream, workspace: folder }, shell_word(folder.display()));
    let items = agent.observations.iter().map(|it| {
        let command = format!("contrail episode observations promote {} --dir {dir}", it.id);
        let summary = format!("{}: {}", it.kind, it.text);
        let item = source.item(Need::Observation, &it.id, &it.episode, &summary, it.at, command);
        Item { entry: Some(it.id.to_string()), ..item }
    });
    items.collect()
}

fn awaited(stream: &StreamId, mission: &Mission, home: &Path, journal: &Journal) -> Item {
    let (source, about) = (Source { stream, workspace: home }, mission.summary());
    let (id, session) = (&about.id, about.session.unwrap_or_default());
    let (kind, summary, command) = match about.state {
        _ if about.launching => (
            Need::MissionToLaunch,
            "a launch is under way, or was cut short".into(),
            format!("contrail mission show {id}"),
        ),
        Stage::Prepared => (
            Need::MissionToLaunch,
            format!("prepared for {}", about.episode),
            launch_command(id, journal),
        ),
        _ => (
            Need::MissionToReturn,
            format!("launched in tmux session {session}"),
            format!("contrail mission observe {id} --kind return --summary TEXT"),
        ),
    };
    source.item(kind, "", id, &summary, about.since, command)
}

/// The command that launches a mission. It is in the name of whoever reads it, since it will be pasted as it is.
pub fn launch_command(mission: &str, journal: &Journal) -> String {
    format!(
        "contrail mission launch {mission} --authorized-by {}",
        shell_word(journal.actor.name())
    )
}

fn entries(tracker: &Tracker, paths: &Paths) -> Vec<Item> {
    let source = Source { stream: &tracker.stream, workspace: paths.folder() };
    let open = tracker.document.entries().filter(|(_, entry)| entry.is_open());
    let items = open.filter_map(|(key, entry)| {
        let (on, headline) = (entry.waiting_on()?, entry.headline());
        let waited = tracker.waited.get(key).copied();
        let written = entry
            .day()
            .and_then(|day| day.at(entry.stamp().get(11..).unwrap_or("00:00"))?.in_local_zone());
        let name = shell_word(entry.query());
        let command = format!(
            "contrail inflight wait {name} --clear --file {}",
            shell_word(paths.tracker.display())
        );
        let (subject, summary) = (
            entry.id().map_or("entry".into(), |id| format!("#{id}")),
            format!("{headline} Waits on {on}"),
        );
        let item = source.item(
            Need::WaitingEntry,
            &format!("{key} {on} {}", waited.map_or(0, Timestamp::unix_millis)),
            &subject,
            &summary,
            waited.or(written).unwrap_or_else(Timestamp::now),
            command,
        );
        Some(Item { entry: Some(entry.query()), entry_offers: entry.offers(), ..item })
    });
    items.collect()
}
