//! One call that carries out any machine's action, for the front ends that take forms.
//!
//! Each machine has its verbs, and the offers that its state makes, in its own `action.rs`.

use std::path::{Path, PathBuf};

use crate::base::action::{Field, Form, Offer, unknown};
use crate::episode::event::{EpisodeEvent, Remarks};
use crate::episode::live::{Folder, has_driver};
use crate::flight::Status;
use crate::flight::live::{Endpoints, Flights, Outcome as Flown};
use crate::mission::live::{Done, Missions, Services};
use crate::mission::trace::Kind;
use crate::tracker::live::{Mode, OpenTracker, Paths};
use crate::{Error, ErrorKind, Journal, Result, episode, flight, inbox, mission, tracker};

/// What the person's environment and settings say. Only a front end may read those.
#[derive(Clone)]
pub struct Surroundings {
    /// Where the notices of a journal's flights in a workspace go.
    pub endpoints: fn(&Journal, &Path) -> Result<Endpoints>,
    pub services: fn() -> Result<Services>,
    /// Where trackers look for what is known of sessions.
    pub paths: Paths,
}

/// What an action is done to.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// A flight, by its name in a workspace or by its stream's.
    Flight(&'a Path, &'a str),
    /// An agent's folder.
    Agent(&'a Path),
    Mission(&'a str),
    /// A tracker's file.
    Tracker(&'a Path),
    /// An item of the inbox.
    Item(&'a str),
}

/// What came of an action that was not refused.
#[derive(Debug)]
pub enum Outcome {
    Flight(Flown),
    Recorded,
    /// The action is recorded, and nothing flies until the flight is resumed.
    Held,
    /// The action is recorded, and these observations could not be passed on to a service.
    Undelivered(Vec<String>),
    Started,
    Dismissed,
    /// The offer that the form came from is no longer made, so nothing was done.
    Overtaken,
}

/// A verb, with the values that a person has given for it.
pub struct Request<'a> {
    pub verb: &'a str,
    pub form: &'a Form,
    /// The [`Offer::standing`] of the offer that it takes up, if it takes one up.
    pub standing: Option<&'a str>,
}

impl Request<'_> {
    /// Whether the offer that it takes up is gone. One that stands has to get all that it asks for.
    fn is_overtaken(&self, offers: &[Offer]) -> Result<bool> {
        let Some(standing) = self.standing else { return Ok(false) };
        let offer = offers.iter().find(|it| it.verb.name == self.verb && it.standing == standing);
        let mut needed = offer.iter().flat_map(|it| &it.asks).filter(|ask| ask.field.is_required);
        let blank = needed.find(|ask| self.form.get(ask.field.name).is_none()).map(|ask| ask.field);
        blank.map_or(Ok(offer.is_none()), |Field { name, label, .. }| {
            Err(Error::input(format!("{label:?} is blank")).at_field(name).hint("fill it in"))
        })
    }
}

pub fn perform(
    journal: &Journal,
    around: &Surroundings,
    target: Target<'_>,
    request: &Request<'_>,
) -> Result<Outcome> {
    match target {
        Target::Flight(workspace, name) => {
            on_flight(Flights { journal, workspace: workspace.into() }, around, name, request)
        }
        Target::Agent(folder) => on_agent(journal, folder, request),
        Target::Mission(id) => {
            on_mission(&Missions { journal, services: (around.services)()? }, id, request)
        }
        Target::Tracker(file) => on_entry(
            journal,
            Paths { tracker: PathBuf::from(file), ..around.paths.clone() },
            request,
        ),
        Target::Item(id) => match on_item(journal, id, request) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Outcome::Overtaken),
            outcome => outcome,
        },
    }
}

fn on_flight(
    flights: Flights<'_>,
    around: &Surroundings,
    name: &str,
    request: &Request<'_>,
) -> Result<Outcome> {
    let (mut handle, form) = (flights.open(name)?, request.form);
    let node = form.get("node").or(form.get("nodes"));
    let ix = node.map(|node| handle.flight().route().locate(&node.trim().into())).transpose()?;
    if request.is_overtaken(&handle.offers(ix))? {
        return Ok(Outcome::Overtaken);
    }
    let action = flight::action::Action::read(request.verb, form)?;
    let endpoints = (around.endpoints)(flights.journal, handle.workspace())?;
    let outcome = handle.perform(action, &endpoints, &mut ())?;
    if form.get("then").is_some() {
        handle.fly_on(&endpoints).map_err(|error| error.hint("what you asked for is recorded"))?;
        if handle.flight().status() == Status::Paused
            && matches!(outcome, Flown::Recorded | Flown::Added(_))
        {
            return Ok(Outcome::Held);
        }
    }
    Ok(Outcome::Flight(outcome))
}

fn on_agent(journal: &Journal, path: &Path, request: &Request<'_>) -> Result<Outcome> {
    use episode::action::Action;
    let mut folder = Folder::open(&journal.store, path, journal.actor.clone())?;
    folder.force = journal.force;
    let offers = match request.form.get("observation") {
        Some(observation) => folder.agent().offers_at(&observation),
        None => folder.agent().offers(has_driver(&journal.store, path)),
    };
    if request.is_overtaken(&offers)? {
        return Ok(Outcome::Overtaken);
    }
    match Action::read(request.verb, request.form)? {
        Action::Resume => return folder.resume_in_background().map(|()| Outcome::Started),
        Action::Close => drop(folder.close(None, Remarks::default(), &[])?),
        Action::GiveUp { reason } => {
            folder.block(None, reason)?;
            folder.close(None, Remarks::default(), &[])?;
        }
        Action::Promote { observation, to } => {
            folder.decide(EpisodeEvent::ObservationPromoted { observation, to })?
        }
        Action::Dismiss { observation, reason } => {
            folder.decide(EpisodeEvent::ObservationDismissed { observation, reason })?
        }
    }
    Ok(Outcome::Recorded)
}

fn on_mission(missions: &Missions<'_>, id: &str, request: &Request<'_>) -> Result<Outcome> {
    use mission::action::Action;
    if request.is_overtaken(&missions.show(id)?.offers(""))? {
        return Ok(Outcome::Overtaken);
    }
    let Done { shortfalls, warnings, .. } = match Action::read(request.verb, request.form)? {
        Action::Launch { authorized_by } => missions
            .launch(id, &authorized_by, missions.journal.relayed_by.clone())
            .map_err(|it| it.error)?,
        Action::Return { summary } => missions.observe(id, Kind::Return, summary, None)?,
    };
    let undelivered = Vec::from_iter(warnings.iter().chain(&shortfalls).map(ToString::to_string));
    Ok(if undelivered.is_empty() { Outcome::Recorded } else { Outcome::Undelivered(undelivered) })
}

fn on_entry(journal: &Journal, paths: Paths, request: &Request<'_>) -> Result<Outcome> {
    use tracker::action::Action;
    let mut tracker = OpenTracker::new(&journal.store, paths, journal.actor.clone());
    let (entry, mode) = (&request.form.need("entry")?, Mode::unless(false));
    let touched = match Action::read(request.verb, request.form)? {
        Action::Done => tracker.done(entry, mode)?,
        Action::Reopen => tracker.reopen(entry, mode)?,
        Action::StopWaiting => tracker.wait(entry, None, mode)?,
        Action::Take(session) => {
            tracker.actor.name = session.to_string();
            tracker.take(entry, &session, false, mode)?
        }
    };
    Ok(if touched.is_changed { Outcome::Recorded } else { Outcome::Overtaken })
}

fn on_item(journal: &Journal, id: &str, request: &Request<'_>) -> Result<Outcome> {
    match request.verb {
        "dismiss" => inbox::dismiss(journal, &[id.into()]).map(|()| Outcome::Dismissed),
        "restore" => inbox::restore(journal, &[id.into()]).map(|()| Outcome::Recorded),
        "fold" => inbox::fold(journal, id, &request.form.need("into")?).map(|()| Outcome::Recorded),
        verb => Err(Error::with_kind(unknown(verb), ErrorKind::Input)),
    }
}
