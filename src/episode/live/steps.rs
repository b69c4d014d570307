//! One function for each step, for an agent that routes its own subagents and for `run` alike.

use super::{Folder, gist, mailbox, timers, todos};
use crate::base::{credential, limits, text};
use crate::episode::event::{Beginning, Closing, Crew, EpisodeEvent, Remarks, Status};
use crate::episode::handoff::{Return, Role, Topic, status_refusal};
use crate::episode::packet::{Packet, Situation};
use crate::episode::progress::Episode;
use crate::episode::{Agent, document};
use crate::system::input;
use crate::worker::Usage;
use crate::{Error, ErrorKind, Result, Timestamp};

/// What is said of an episode as it begins.
#[derive(Default)]
pub struct Opening {
    /// Naming one says that the last heartbeat is over.
    pub heartbeat: Option<String>,
    pub domain: Option<String>,
    pub slug: Option<String>,
    pub task_id: Option<String>,
    pub title: Option<String>,
    /// What a person asks of the heartbeat.
    pub request: Option<String>,
}

impl Folder<'_> {
    pub fn begin(&mut self, opening: Opening) -> Result<Episode> {
        let _driving = self.lock_driver()?;
        self.begin_with(opening, None)
    }

    pub(super) fn begin_with(&mut self, opening: Opening, crew: Option<Crew>) -> Result<Episode> {
        let is_new_heartbeat = opening.heartbeat.is_some() || crew.is_some();
        let beginning = opening.into_beginning(crew)?;
        self.screen(&crate::base::json::to_json(&beginning))?;
        self.turn(|folder| {
            if let Some(left_over) = folder.agent().open().filter(|_| is_new_heartbeat).cloned() {
                let (episode, by_heartbeat) = (left_over.id.clone(), beginning.heartbeat.clone());
                folder.record(|_, _| {
                    Ok(vec![EpisodeEvent::EpisodeInterrupted { episode, by_heartbeat }])
                })?;
                tracing::warn!("episode {} was left open, and is closed as failed", left_over.id);
                folder.stop_role(&left_over)?;
                folder.tend_latest()?;
            }
            let path = folder.path.clone();
            folder.record(|agent, at| {
                let mut numbered = beginning.clone();
                for n in 2_u64.. {
                    let (_, file) = Episode::names(&numbered, at);
                    if !agent.listings.contains_key(&file) && !path.join(file).exists() {
                        break;
                    }
                    numbered.slug = format!("{}-{n}", beginning.slug);
                }
                Ok(vec![EpisodeEvent::EpisodeBegun(numbered)])
            })
        })?;
        self.latest()
    }

    /// Records what a role returned.
    pub fn report(&mut self, named: Option<&str>, role: Role, said: Return) -> Result<Episode> {
        if said.usage != Usage::default() {
            tracing::warn!("tokens and cost are counted only under `episode run`");
        }
        // The turn takes a typed status out, so the file is looked at first.
        let file = self.agent().open().map(|open| self.read(&open.path)).transpose()?.flatten();
        let has_status = file.is_some_and(|text| document::header(&text, "status").is_some());
        self.turn(|folder| {
            said.notes.on(Topic::Takes).iter().try_for_each(|id| folder.check_taken(id))?;
            folder.record(|agent, _| {
                let open = agent.expect_open(named)?;
                open.allows_turn(role)?;
                if role == Role::Executor && has_status {
                    return Err(status_refusal(role)
                        .hint("it has been taken out of the file; report again"));
                }
                Ok(vec![said.into_event(role, open.id.clone())?])
            })
        })?;
        self.latest()
    }

    /// Refuses an id that is of no todo, no timer and no message that the planner was shown.
    pub(super) fn check_taken(&self, id: &str) -> Result<()> {
        let (now, agent) = (Timestamp::now().local(), self.agent());
        let Err(error) = todos::find(&self.path, id, now.day()) else { return Ok(()) };
        let mut mail = agent.open().into_iter().flat_map(|it| &it.packets).flat_map(Packet::mail);
        if mail.any(|it| it.id.as_deref() == Some(id))
            || timers::list(&self.path, now)?.iter().any(|it| it.id.eq_ignore_ascii_case(id))
        {
            return Ok(());
        }
        Err(error.with_kind(ErrorKind::Refused))
    }

    pub fn block(&mut self, named: Option<&str>, reason: String) -> Result<Episode> {
        self.step(named, |open| {
            Ok(vec![EpisodeEvent::EpisodeBlocked { episode: open.id.clone(), reason }])
        })
    }

    /// Closes the episode, and with it the todos in `done` and those that its evaluator named.
    pub fn close(
        &mut self,
        named: Option<&str>,
        mut remarks: Remarks,
        done: &[String],
    ) -> Result<Episode> {
        let path = self.path.clone();
        let closed = self.step(named, |open| {
            let status = open.closing_status()?;
            let judged =
                |topic| open.rounds.last().map(|it| it.evaluation.on(topic)).unwrap_or_default();
            remarks.follow_ups.extend(open.judged(Topic::FollowUps));
            remarks.advice = open.judged(Topic::Advice);
            // An agent that takes the steps itself also keeps its own list.
            let adds_todos = open.begun.crew.is_some() && !remarks.follow_ups.is_empty();
            remarks.todos_on = adds_todos.then(|| Timestamp::now().local().day());
            let reflection = Some(judged(Topic::Reflection).join(" ")).filter(|it| !it.is_empty());
            remarks.reflection = remarks.reflection.or(reflection);

            let day = open.begun_at.local().day();
            let mut todos =
                done.iter().map(|id| todos::find(&path, id, day)).collect::<Result<Vec<_>>>()?;
            for id in judged(Topic::TodosDone).iter().filter(|_| status == Status::Completed) {
                todos.extend(
                    todos::find(&path, id, day).inspect_err(|error| tracing::warn!("{error}")),
                );
            }
            let todos =
                todos.into_iter().map(|todo| EpisodeEvent::TodoClosed { todo, overruled: false });
            Ok(todos
                .chain([EpisodeEvent::EpisodeClosed(Closing {
                    episode: open.id.clone(),
                    status,
                    remarks,
                })])
                .collect())
        })?;
        self.stop_role(&closed).map(|()| closed)
    }

    /// A role's packet. It is recorded, unless it is the one that was last handed over.
    pub fn packet(
        &mut self,
        named: Option<&str>,
        role: Role,
        threads: &[String],
    ) -> Result<Packet> {
        self.turn(|folder| {
            let agent = folder.agent();
            if role == Role::Planner && named.is_none() && agent.open().is_none() {
                return Ok(Packet::planner(&agent, folder.situation(&agent, threads)?));
            }
            let open = agent.expect_open(named)?;
            open.allows_turn(role)?;
            let packet = match role {
                Role::Planner => Packet::planner(&agent, folder.situation(&agent, threads)?),
                Role::Executor => Packet::executor(open),
                Role::Evaluator => Packet::evaluator(open),
            };
            if open.packets.last() != Some(&packet) {
                let handed = EpisodeEvent::PacketHanded {
                    episode: open.id.clone(),
                    packet: packet.clone().into(),
                };
                folder.record(|_, _| Ok(vec![handed]))?;
            }
            Ok(packet)
        })
    }

    /// Ticks a todo off, and gives its full name.
    pub fn close_todo(&mut self, id: &str, overruled: bool) -> Result<String> {
        let todo = todos::find(&self.path, id, Timestamp::now().local().day())?;
        let name = todo.to_string();
        self.decide(EpisodeEvent::TodoClosed { todo, overruled }).map(|()| name)
    }

    /// Records an event that belongs to no episode.
    pub fn decide(&mut self, event: EpisodeEvent) -> Result<()> {
        self.turn(|folder| folder.record(|_, _| Ok(vec![event])))
    }

    /// Changes the harness's files with the folder locked.
    pub fn exclusively<T>(
        &mut self,
        change: impl FnOnce(&std::path::Path) -> Result<T>,
    ) -> Result<T> {
        self.turn(|folder| change(&folder.path))
    }

    pub(super) fn step(
        &mut self,
        named: Option<&str>,
        decide: impl FnOnce(&Episode) -> Result<Vec<EpisodeEvent>>,
    ) -> Result<Episode> {
        self.turn(|folder| folder.record(|agent, _| decide(agent.expect_open(named)?)))?;
        self.latest()
    }

    fn latest(&self) -> Result<Episode> {
        self.agent().latest.clone().ok_or_else(|| Error::not_found("no episode has begun here"))
    }

    fn situation(&self, agent: &Agent, threads: &[String]) -> Result<Situation> {
        let now = Timestamp::now().local();
        let closed = agent
            .listings
            .values()
            .filter_map(|it| it.own.as_ref())
            .filter(|it| it.closed_at.is_some() && !it.interrupted)
            .map(|it| it.begun_at);
        let last_heartbeat = closed.max().map(Timestamp::local);
        let goal = input::read_text(&self.path.join("Runtime/goal"), limits::REPORT_BYTES).ok();
        let mut todos = todos::list(&self.path, now.day())?;
        todos.retain(|todo| !todo.done);
        todos.iter_mut().for_each(|todo| todo.title = gist(&todo.title));
        Ok(Situation {
            mail: mailbox::unread(&self.path)?,
            reminders: timers::reminders(&self.path, now, last_heartbeat)?,
            goal: goal
                .map(|goal| text::clip(credential::mask(&goal).trim(), 2000).into_owned())
                .filter(|it| !it.is_empty()),
            threads: threads.iter().map(|thread| credential::mask(thread)).collect(),
            todos,
        })
    }
}

impl Opening {
    fn into_beginning(self, crew: Option<Crew>) -> Result<Beginning> {
        let given =
            |text: Option<String>| text.map(|it| text::one_line(&it)).filter(|it| !it.is_empty());
        let name = |text: &str| {
            Some(document::slug(text)).filter(|slug| !slug.is_empty()).ok_or_else(|| {
                Error::input(format!("{text:?} cannot name an episode"))
                    .hint("give letters or digits")
            })
        };
        let request = self.request.map(|it| it.trim().to_owned());
        if request.as_ref().is_some_and(String::is_empty) {
            return Err(
                Error::input("the task is blank").hint("say what is to be done, or leave it out")
            );
        }
        limits::check_size(
            "the task",
            request.as_ref().map_or(0, String::len),
            limits::NOTE_BYTES,
        )?;
        let title = given(self.title.or(request.as_ref().map(|it| text::clip(it, 80).into())));
        let from_title = title.as_deref().and_then(|title| name(title).ok());
        Ok(Beginning {
            heartbeat: self
                .heartbeat
                .unwrap_or_else(|| format!("hb-{:012x}", fastrand::u64(..1 << 48)))
                .into(),
            domain: name(self.domain.as_deref().unwrap_or("general"))?,
            slug: self
                .slug
                .as_deref()
                .map(name)
                .transpose()?
                .or(from_title)
                .unwrap_or_else(|| "heartbeat".into()),
            task_id: given(self.task_id),
            crew: crew.map(Box::new),
            request,
            title,
        })
    }
}
