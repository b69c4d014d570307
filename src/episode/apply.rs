//! Folds an event into an agent's state.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::event::{Closing, EpisodeEvent, Found, Remarks, Status};
use super::handoff::{Notes, Topic};
use super::packet::Packet;
use super::progress::{Episode, Round, Running, Statement, impose_status};
use super::state::{Errand, Observation, Own};
use super::{Agent, Listing, document};
use crate::base::text;
use crate::journal::Stamp;
use crate::{Digest, StreamId, Timestamp};

impl Agent {
    pub fn new(stream: StreamId, folder: PathBuf) -> Self {
        Self {
            version: 1,
            stepped_at: Timestamp::EPOCH,
            latest: None,
            listings: BTreeMap::new(),
            heartbeats: BTreeSet::new(),
            observations: Vec::new(),
            observed: 0,
            follow_ups: Vec::new(),
            deferred_mail: Vec::new(),
            errands: Vec::new(),
            written: None,
            stream,
            folder,
        }
    }

    pub(super) fn fold(&mut self, event: EpisodeEvent, stamp: &Stamp<'_>) {
        (self.version, self.written) = (stamp.version, None);
        match event {
            EpisodeEvent::AgentRegistered { .. } => {}
            EpisodeEvent::EpisodeBegun(beginning) => {
                self.heartbeats.insert(beginning.heartbeat.clone());
                self.stepped_at = stamp.at;
                self.latest = Some(Episode::new(beginning, stamp.at));
                self.rewrite(None, stamp);
            }
            EpisodeEvent::TodoClosed { todo, .. } => self.errands.push(Errand::CloseTodo(todo)),
            EpisodeEvent::ErrandsRun {} => self.errands.clear(),
            EpisodeEvent::ObservationPromoted { observation, .. }
            | EpisodeEvent::ObservationDismissed { observation, .. } => {
                self.observations.retain(|open| open.id != observation);
            }
            EpisodeEvent::FileImported(found) | EpisodeEvent::FileEdited(found) => {
                self.take_in(found, stamp)
            }
            step => self.step(step, stamp),
        }
    }

    fn step(&mut self, step: EpisodeEvent, stamp: &Stamp<'_>) {
        let Some(open) = &mut self.latest else { return };
        self.stepped_at = stamp.at;
        match step {
            EpisodeEvent::PacketHanded { packet, .. } => return open.packets.push(*packet),
            EpisodeEvent::RoleStarted { role, worker, .. } => {
                (open.running, open.paused) =
                    (Some(Running { role, worker, launch: stamp.version }), None);
                return;
            }
            EpisodeEvent::RoleEnded { usage, paused, .. } => {
                open.usage += usage;
                (open.running, open.paused) = (None, paused);
                return;
            }
            EpisodeEvent::EpisodePlanned { objective, notes, .. } => {
                open.plan = Some(Statement { summary: objective, notes });
            }
            EpisodeEvent::EpisodeExecuted { summary, notes, .. } => {
                open.blockers.extend_from_slice(notes.on(Topic::Blockers));
                let report = Statement { summary, notes };
                open.rounds.push(Round { report, verdict: None, evaluation: Notes::default() });
            }
            EpisodeEvent::EpisodeEvaluated { episode, verdict, notes } => {
                for said in notes.on(Topic::Observations) {
                    self.observed += 1;
                    self.observations.push(observation(self.observed, said, &episode, stamp.at));
                }
                open.status_typed = false;
                if let Some(round) = open.rounds.last_mut() {
                    (round.verdict, round.evaluation) = (Some(verdict), notes);
                }
            }
            EpisodeEvent::EpisodeBlocked { reason, .. } => open.blockers.push(reason),
            EpisodeEvent::EpisodeClosed(closing) => open.closed = Some(closing),
            EpisodeEvent::EpisodeInterrupted { episode, .. } => {
                open.closed =
                    Some(Closing { episode, status: Status::Failed, remarks: Remarks::default() });
                open.interrupted = true;
            }
            _ => {}
        }
        if let Some(closing) = &open.closed {
            if open.has_dealt_with_inputs() {
                self.follow_ups.clear();
                for mail in open.packets.iter().flat_map(Packet::mail) {
                    self.deferred_mail.retain(|earlier| earlier != mail);
                    if mail.id.as_ref().is_some_and(|id| open.defers(id)) {
                        self.deferred_mail.push(mail.clone());
                    }
                }
            }
            let Remarks { follow_ups, todos_on, advice, .. } = &closing.remarks;
            // Follow-ups that become todos reach the planner as todos.
            self.follow_ups.extend(follow_ups.iter().filter(|_| todos_on.is_none()).cloned());
            self.follow_ups.extend(advice.iter().map(|it| format!("The evaluator advises: {it}")));
            self.errands.extend(errands_at_close(open));
        }
        self.rewrite(None, stamp);
    }

    /// Brings the latest episode's text and listing level with its facts, and with what was `typed`.
    fn rewrite(&mut self, typed: Option<String>, stamp: &Stamp<'_>) {
        let Some(episode) = &mut self.latest else { return };
        let before = typed.as_ref().unwrap_or(&episode.text);
        let mut text = episode.imposed_on(before);
        if typed.is_none() || document::header(&text, "last_edited_at").is_none() {
            document::set_header(
                &mut text,
                "last_edited_at",
                Some(&stamp.at.universal().day().to_string()),
                "",
            );
        }
        episode.earlier.extend([before, &episode.text].map(|text| Digest::of(text.as_bytes())));
        episode.text = text;

        let known = self.listings.get(&episode.path).and_then(|listing| listing.own.as_ref());
        let own = Own {
            version: known.map_or(stamp.version, |own| own.version),
            closed_at: episode
                .closed
                .as_ref()
                .map(|_| known.and_then(|own| own.closed_at).unwrap_or(stamp.at)),
            heartbeat: episode.begun.heartbeat.clone(),
            begun_at: episode.begun_at,
            usage: episode.usage,
            interrupted: episode.interrupted,
        };
        let mut listing = Listing { own: Some(own), ..Listing::read(&episode.path, &episode.text) };
        if episode.closed.is_some() {
            listing.outcome = text::clip(&episode.outcome_with_remark(), 200).into();
        }
        self.listings.insert(episode.path.clone(), listing);
        self.written = Some((episode.path.clone(), episode.text.clone()));
    }

    fn take_in(&mut self, Found { path, mut text, unmasked }: Found, stamp: &Stamp<'_>) {
        if let Some(latest) = self.latest.as_mut().filter(|latest| latest.path == path) {
            latest.status_typed |=
                latest.closed.is_none() && document::header(&text, "status").is_some();
            return self.rewrite(Some(text), stamp);
        }
        let listing = match self.listings.remove(&path) {
            // How an episode of our own ended is not for a later edit to say.
            Some(ours @ Listing { own: Some(_), .. }) => {
                impose_status(&mut text, Some(ours.status.clone()), ours.eval_rounds.unwrap_or(0));
                Listing {
                    id: ours.id,
                    outcome: ours.outcome,
                    own: ours.own,
                    ..Listing::read(&path, &text)
                }
            }
            _ => {
                let listing = Listing::read(&path, &text);
                Listing { digest: unmasked.unwrap_or(listing.digest), ..listing }
            }
        };
        self.listings.insert(path.clone(), listing);
        self.written = Some((path, text));
    }
}

fn observation(n: u64, said: &str, episode: &str, at: Timestamp) -> Observation {
    let kinded = said.split_once(':').map(|(kind, text)| (kind.trim().to_lowercase(), text.trim()));
    let (kind, text) = kinded
        .filter(|(kind, _)| ["skill", "knowledge", "roadmap"].contains(&kind.as_str()))
        .unwrap_or(("knowledge".into(), said));
    Observation { id: format!("o{n}").into(), kind, text: text.into(), episode: episode.into(), at }
}

fn errands_at_close(episode: &Episode) -> Vec<Errand> {
    let mut errands = Vec::new();
    for packet in episode.packets.iter().filter(|_| episode.has_dealt_with_inputs()) {
        let Packet::Planner { mail, reminders, .. } = packet else { continue };
        let last_ids: BTreeMap<_, _> =
            mail.iter().filter_map(|it| Some((&it.contact, it.id.clone()?))).collect();
        errands.extend(
            last_ids
                .into_iter()
                .map(|(contact, id)| Errand::MarkRead { contact: contact.clone(), id }),
        );
        let delivered = reminders.iter().filter(|it| !episode.defers(&it.id));
        errands.extend(delivered.map(|it| Errand::MarkDelivered { occurrence: it.occurrence() }));
    }
    if let Some(Closing { remarks: Remarks { follow_ups, todos_on: Some(day), .. }, .. }) =
        &episode.closed
    {
        let titles = follow_ups.iter().map(|it| text::one_line(it)).filter(|it| !it.is_empty());
        errands.extend(titles.map(|title| Errand::AddTodo {
            day: *day,
            title,
            episode: episode.id.clone(),
        }));
    }
    if episode.closed.as_ref().is_some_and(|closing| closing.status == Status::Failed) {
        errands.push(Errand::MailHuman {
            episode: episode.id.clone(),
            task_id: document::header(&episode.text, "task_id").unwrap_or_default().into(),
            message: format!(
                "Episode {} failed. {} See {}",
                episode.id,
                text::clip(&episode.outcome_with_remark(), 1000),
                episode.path
            ),
        });
    }
    errands
}
