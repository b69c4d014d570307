//! A mission's state, and the files that it renders.

use std::collections::BTreeMap;
use std::path::PathBuf;

use MissionEvent as E;
use serde::{Deserialize, Serialize};

use super::admit;
use super::event::{Dossier, MissionEvent};
use super::names::{MissionId, SpanId, TraceId};
use super::record::{Launch, Observation, Record, Stage};
use super::trace::{Kind, Span};
use crate::base::json::to_pretty_json;
use crate::journal::{Machine, Place, Projection, Stamp};
use crate::system::files::Access;
use crate::{Digest, Result, Timestamp};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mission {
    pub home: PathBuf,
    pub record: Record,
    pub brief: String,
    /// A launch whose outcome is not known yet.
    pub intent: Option<Intent>,
    /// The observations that the trace does not have, by their span ids.
    pub unsent: BTreeMap<SpanId, Span>,
    /// The observations' details, by their places in the record.
    pub details: BTreeMap<usize, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intent {
    pub version: u64,
    pub plan_state: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub id: MissionId,
    pub state: Stage,
    /// When the mission came to that state.
    pub since: Timestamp,
    pub episode: String,
    pub trace: TraceId,
    pub session: Option<String>,
    pub launching: bool,
    /// How many observations and relations `sync` has yet to deliver.
    pub undelivered: usize,
}

impl Mission {
    /// Whether the mission has this very observation already.
    pub fn has_observed(&self, kind: Kind, summary: &str, detail: Option<&String>) -> bool {
        self.record.observations.iter().enumerate().any(|(index, it)| {
            (it.kind, it.summary.as_deref(), self.details.get(&index))
                == (kind, Some(summary), detail)
        })
    }

    fn observe(&mut self, kind: Kind, summary: String, detail: Option<String>, stamp: &Stamp<'_>) {
        let (by, summary) = (Some(stamp.actor.name().to_owned()), Some(summary));
        self.record.observations.push(Observation {
            kind,
            at: stamp.at,
            ok: false,
            by,
            summary,
            error: None,
            id: None,
            detail: None,
        });
        let index = self.record.observations.len() - 1;
        self.details.extend(detail.clone().map(|detail| (index, detail)));
        self.queue(index, detail, stamp);
    }

    /// Gives an observation its span. The id follows from its place, so every replay agrees on it.
    fn queue(&mut self, index: usize, detail: Option<String>, stamp: &Stamp<'_>) {
        let id = SpanId::from(
            &Digest::of(format!("{} {index}", stamp.stream).as_bytes()).to_string()[..16],
        );
        let Record { prompt, observations, .. } = &mut self.record;
        let Observation { kind, at, by, summary, .. } = observations[index].clone();
        observations[index].id = Some(id.clone());
        let (prompt, summary) =
            (Some((prompt.name.clone(), prompt.version)), summary.unwrap_or_default());
        self.unsent.insert(id.clone(), Span { id, kind, at, by, summary, detail, prompt });
    }
}

impl Machine for Mission {
    const KIND: &'static str = "mission";
    const PROJECTION: u32 = 2;
    type Event = MissionEvent;
    type Summary = Summary;

    fn format_of(event: &MissionEvent) -> u32 {
        match event {
            E::MissionPrepared(_)
            | E::MissionAdopted(_)
            | E::LaunchAuthorized { .. }
            | E::SeatOpened(_)
            | E::LaunchFailed { .. }
            | E::Observed { .. }
            | E::ObservationSent { .. }
            | E::RelationAnswered { .. } => 1,
        }
    }

    fn admit(mission: Option<&Self>, event: &MissionEvent, stamp: &Stamp<'_>) -> Result<()> {
        admit::admit(mission, event, stamp)
    }

    fn begin(event: MissionEvent, stamp: &Stamp<'_>) -> Option<Self> {
        let is_new = matches!(event, MissionEvent::MissionPrepared(_));
        let (MissionEvent::MissionPrepared(dossier) | MissionEvent::MissionAdopted(dossier)) =
            event
        else {
            return None;
        };
        let Dossier { home, record, brief } = *dossier;
        let (unsent, details) = (BTreeMap::new(), BTreeMap::new());
        let mut mission = Self { home, record, brief, intent: None, unsent, details };
        for index in 0..mission.record.observations.len() {
            if !mission.record.observations[index].ok {
                mission.queue(index, None, stamp);
            }
        }
        if is_new {
            let Record { prompt, episode, .. } = &mission.record;
            let summary = format!(
                "Pinned {} (sha256 {}) for episode {}",
                prompt.reference, prompt.sha256, episode.r#ref
            );
            mission.observe(Kind::Preparation, summary, None, stamp);
        }
        Some(mission)
    }

    fn apply(&mut self, event: MissionEvent, stamp: &Stamp<'_>) {
        let record = &mut self.record;
        match event {
            MissionEvent::MissionPrepared(_) | MissionEvent::MissionAdopted(_) => {}
            MissionEvent::LaunchAuthorized { authorized_by, relayed_by, plan_state } => {
                let (authorized_by, at) = (Some(authorized_by), Some(stamp.at));
                record.launch = Some(Launch { authorized_by, relayed_by, at, ..Launch::default() });
                self.intent = Some(Intent { version: stamp.version, plan_state });
            }
            MissionEvent::SeatOpened(seat) => {
                let launch = record.launch.get_or_insert_default();
                let row = (!seat.tide_session_id.is_null())
                    .then(|| format!(" (tide session {})", seat.tide_session_id));
                let summary = format!(
                    "Launched in tmux session {}{}, on the word of {}",
                    seat.session.as_deref().unwrap_or_default(),
                    row.unwrap_or_default(),
                    launch.authorized_by.as_deref().unwrap_or_default()
                );
                (launch.executed, launch.seat, launch.recorded_by) =
                    (true, seat, Some(stamp.actor.name().into()));
                (record.state, self.intent) = (Stage::Launched, None);
                self.observe(Kind::Execution, summary, None, stamp);
            }
            MissionEvent::LaunchFailed { .. } => (record.launch, self.intent) = (None, None),
            MissionEvent::Observed { kind, summary, detail } => {
                if kind == Kind::Return {
                    record.state = Stage::Returned;
                }
                self.observe(kind, summary, detail, stamp);
            }
            MissionEvent::ObservationSent { id, error } => {
                if error.is_none() {
                    self.unsent.remove(&id);
                }
                if let Some(sent) =
                    record.observations.iter_mut().rfind(|it| it.id.as_ref() == Some(&id))
                {
                    (sent.ok, sent.error) = (error.is_none(), error);
                }
            }
            MissionEvent::RelationAnswered { relation, status } => {
                let answered =
                    record.episode.relations.iter_mut().filter(|it| it.relation == relation);
                answered.for_each(|relation| relation.answer(status));
            }
        }
    }

    fn summary(&self) -> Summary {
        let Record {
            id, state, prepared_at, episode, trace, launcher, launch, observations, ..
        } = &self.record;
        let returned_at = observations.iter().find(|it| it.kind == Kind::Return).map(|it| it.at);
        Summary {
            id: id.clone(),
            state: *state,
            since: returned_at
                .or(launch.as_ref().and_then(|launch| launch.at))
                .unwrap_or(*prepared_at),
            episode: episode.r#ref.clone(),
            trace: trace.id.clone(),
            session: launcher.session.clone(),
            launching: self.intent.is_some(),
            undelivered: self.unsent.len() + episode.relations.iter().filter(|it| !it.held).count(),
        }
    }

    fn view(&self) -> impl Serialize {
        &self.record
    }

    fn is_settled(&self) -> bool {
        self.record.state == Stage::Returned
    }

    fn place(&self) -> Option<Place> {
        Some(Place { workspace: self.home.clone(), folder: self.record.id.as_str().into() })
    }

    fn render(&self) -> Vec<Projection> {
        vec![
            Projection::shared("mission.json", to_pretty_json(&self.record)),
            Projection {
                access: Access::ReadOnly,
                ..Projection::shared("brief.md", self.brief.clone())
            },
        ]
    }
}
