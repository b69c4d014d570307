//! `run`: one whole heartbeat. Each role is a process that outlives this one, so resuming after a
//! crash is the same loop as running.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;
use tokio::sync::watch;

use super::{Folder, Opening, gist};
use crate::base::error::require;
use crate::base::{credential, text};
use crate::episode::Agent;
use crate::episode::event::{Crew, EpisodeEvent, Remarks};
use crate::episode::handoff::{Return, Role, Topic};
use crate::episode::packet::Packet;
use crate::episode::progress::{Episode, Next, Running};
use crate::journal::{KeptFile, Store, typed};
use crate::system::{files, process};
use crate::worker::{
    self, Assignment, Cell, Ending, Launch, Reply, Run, Step, Trouble, Watch, block_on,
};
use crate::{Digest, Error, ErrorKind, Query, Result, StreamId, git};

/// How a heartbeat stopped.
pub enum Halt {
    Closed(Box<Episode>),
    /// The episode is still open, for this reason, and can be resumed.
    Paused(String),
}

/// What came of one run of a role.
enum Outcome {
    Said(Return),
    Failed(String),
    Paused(String),
    /// The role died while nobody watched, through no fault of its own.
    Lost,
}

impl Folder<'_> {
    /// Begins an episode and sees it through. `tell` hears of each role as it starts.
    pub fn run(
        &mut self,
        opening: Opening,
        crew: Crew,
        tell: &dyn Fn(&Episode, Role),
    ) -> Result<Halt> {
        self.check_crew(&crew)?;
        let _driving = self.lock_driver()?;
        self.begin_with(opening, Some(crew.clone()))?;
        self.drive(&crew, tell)
    }

    /// Goes on with the open episode, from its last recorded phase.
    pub fn resume(
        &mut self,
        Opening { heartbeat, .. }: Opening,
        crew: &Crew,
        tell: &dyn Fn(&Episode, Role),
    ) -> Result<Halt> {
        if let Some((open, named)) = self.agent().open().zip(heartbeat) {
            require!(
                open.begun.heartbeat == named.as_str(),
                "episode {} belongs to heartbeat {:?}, and is not carried into another", open.id, open.begun.heartbeat;
                "leave out --heartbeat to go on with it, or --resume to close it as failed"
            );
        }
        self.check_crew(crew)?;
        let _driving = self.lock_driver()?;
        self.drive(crew, tell)
    }

    /// [`resume`](Self::resume), in a process of its own that outlives this one.
    pub fn resume_in_background(&mut self) -> Result<()> {
        let crew = self.agent().open().and_then(|open| open.begun.crew.clone());
        self.check_crew(&*crew.ok_or_else(|| {
            Error::refused("no episode can be resumed")
                .hint("begin one with `contrail episode run`")
        })?)?;
        drop(self.lock_driver()?);
        let mut run = std::process::Command::new(process::this_program()?);
        run.args(["episode", "run", "--resume", "--dir"])
            .arg(&self.path)
            .env("CONTRAIL_HOME", self.store.home());
        let log = private_dir(self.store, &self.path).join("driver.log");
        let mut heartbeat = process::detach(run.process_group(0), &log)?;
        // Until it has the lock, the episode would still be offered for resuming.
        process::wait_until_started(&mut heartbeat, || has_driver(self.store, &self.path));
        process::reap_later(heartbeat);
        Ok(())
    }

    /// Writes what a crash may have left unwritten, and gives the latest episode.
    pub fn recover(&mut self) -> Result<Option<Episode>> {
        self.turn(|folder| Ok(folder.agent().latest.clone()))
    }

    fn drive(&mut self, crew: &Crew, tell: &dyn Fn(&Episode, Role)) -> Result<Halt> {
        // contrail takes the steps from here on, and what it records has been masked.
        (self.actor, self.force) = (self.actor.driver(), true);
        loop {
            let episode =
                self.recover()?.ok_or_else(|| Error::not_found("no episode has begun here"))?;
            if episode.closed.is_some() {
                return Ok(Halt::Closed(episode.into()));
            }
            let Next::Turn(role) = episode.next() else {
                self.close(None, Remarks::default(), &[])?;
                continue;
            };
            tell(&episode, role);
            let (running, packet) = match episode.running.clone() {
                Some(running) => (running, None),
                None => {
                    let packet = self.packet(None, role, &crew.threads)?;
                    let (episode, worker) = (episode.id.clone(), crew.worker(role).clone());
                    let started = self.step(None, |_| {
                        Ok(vec![EpisodeEvent::RoleStarted { episode, role, worker }])
                    })?;
                    (
                        started
                            .running
                            .ok_or_else(|| Error::conflict("the episode has moved on"))?,
                        Some(packet),
                    )
                }
            };
            let answer = block_on(self.attend(&episode, &running, packet, crew))?;
            if let Some(reason) = self.conclude(&episode, &running, answer)? {
                return Ok(Halt::Paused(reason));
            }
        }
    }

    /// Starts a role with `packet`, or follows the one that an earlier run started, to its end.
    async fn attend(
        &self,
        episode: &Episode,
        running: &Running,
        packet: Option<Packet>,
        crew: &Crew,
    ) -> Result<(Ending, Result<Reply>)> {
        let (stop, stopped) = watch::channel(false);
        tokio::spawn(async move {
            if tokio::signal::ctrl_c().await.is_ok() {
                stop.send_replace(true);
            }
            stop.closed().await;
        });
        let launch =
            packet.map(|packet| self.launch(episode, running, &packet, crew)).transpose()?;
        let (step, report) = (&self.role_step(running), &self.role_report(running, crew));
        let run = Run { agent: Some(&running.worker), step, report, resumed: None };
        let (watch, folder) =
            (Watch::within(crew.timeout_secs, &stopped, &self.path), self.path.clone());
        run.answer(launch, watch, move || git::secrets_of(&folder)).await
    }

    fn launch(
        &self,
        episode: &Episode,
        running: &Running,
        packet: &Packet,
        crew: &Crew,
    ) -> Result<Launch> {
        let (prompt, schema) = (packet.prompt(), running.role.schema());
        let mut input = json!(packet);
        input["prompt"] = json!(prompt);
        let schema_file = self.role_file(running, "schema.json");
        let assignment = Assignment {
            prompt: &prompt,
            packet: &format!("{input}\n"),
            schema: &schema,
            schema_file: &schema_file,
            session: None,
            max_usd: None,
            original: &self.path,
        };
        let mut launch = running.worker.launch(&assignment, &self.path)?;
        launch.env.extend([
            ("CONTRAIL_EPISODE", episode.id.as_str().into()),
            ("CONTRAIL_EPISODE_FILE", self.path.join(&episode.path).into()),
            ("CONTRAIL_AGENT_DIR", self.path.clone().into()),
            ("CONTRAIL_ROLE", running.role.name().into()),
            ("CONTRAIL_ROUND", (episode.evaluations() + 1).to_string().into()),
        ]);
        let Some(sandbox) = &crew.sandbox else { return Ok(launch) };
        let outbox = self.role_report(running, crew).with_file_name("");
        files::create_dir(&outbox, files::Access::Private)?;
        let cell = Cell::new(
            sandbox,
            crate::base::sandbox::Role::Worker,
            self.store.home(),
            &self.path,
            self.scratch(running),
        );
        Cell {
            agent: Some(running.worker.clone()),
            writable: vec![self.path.clone(), outbox],
            git: crate::git::Settings::of(&self.path)?,
            ..cell
        }
        .enclose(launch)
    }

    /// A confined role gets a folder for its report, so that it can replace the file as well as write it.
    fn role_report(&self, running: &Running, crew: &Crew) -> PathBuf {
        let folder = self.role_file(running, "report");
        if crew.sandbox.is_some() || folder.is_dir() {
            folder.join("report.json")
        } else {
            folder.with_added_extension("json")
        }
    }

    /// The sandbox's folder for a role. Its name is short, since a socket's whole path has to be.
    fn scratch(&self, running: &Running) -> PathBuf {
        let name =
            Digest::of(self.role_file(running, "").as_os_str().as_encoded_bytes()).to_string();
        self.store.home().join("tmp").join(&name[..10])
    }

    /// Records how a role ended, and says why if the heartbeat has to pause.
    fn conclude(
        &mut self,
        episode: &Episode,
        running: &Running,
        (ending, reply): (Ending, Result<Reply>),
    ) -> Result<Option<String>> {
        let (role, step) = (running.role, self.role_step(running));
        let mut usage = reply.as_ref().map(|reply| reply.usage).unwrap_or_default();
        let mut outcome = Outcome::of(role, ending, reply);
        if let Outcome::Said(said) = &mut outcome {
            usage += said.usage;
            // Nobody is there to correct it, and the rest of the plan may be good.
            let warn = |error: &Error| {
                tracing::warn!(
                    "{}; the plan does not take it on",
                    credential::mask(&error.to_string())
                )
            };
            if let Some(taken) = said.notes.0.get_mut(&Topic::Takes) {
                taken.retain(|id| self.check_taken(id).inspect_err(warn).is_ok());
            }
        }
        let id = || episode.id.clone();
        let paused = match &outcome {
            Outcome::Paused(why) => Some(format!("the {role} {}", credential::mask(&gist(why)))),
            _ => None,
        };
        let log = Digest::of_file(&step.log).ok();
        let ended = EpisodeEvent::RoleEnded { episode: id(), usage, log, paused: paused.clone() };
        let blocked = |why: String| EpisodeEvent::EpisodeBlocked {
            episode: id(),
            reason: format!(
                "the {role} {}; its output is in {}",
                credential::excerpt(&why, 500),
                step.log.display()
            ),
        };
        let mut record = |next: Option<EpisodeEvent>| {
            self.turn(|folder| {
                folder.record(|agent, _| {
                    // A person may have blocked or closed the episode while the role ran.
                    let Some(open) = agent.open().filter(|open| open.id == episode.id) else {
                        return Ok(Vec::new());
                    };
                    let next = next.filter(|_| open.allows_turn(role).is_ok());
                    Ok([ended.clone()].into_iter().chain(next).collect())
                })
            })
        };
        match outcome {
            Outcome::Said(said) => {
                let recorded =
                    said.tidied().into_event(role, id()).and_then(|event| record(Some(event)));
                match recorded {
                    Err(error) if matches!(error.kind(), ErrorKind::Refused | ErrorKind::Input) => {
                        record(Some(blocked(format!("returned an unusable report: {error}"))))?;
                    }
                    recorded => recorded?,
                }
            }
            Outcome::Failed(why) => record(Some(blocked(why)))?,
            Outcome::Paused(_) | Outcome::Lost => record(None)?,
        }
        step.forget();
        let _ = files::remove_tree(&self.scratch(running));
        Ok(paused)
    }

    /// Ends the role that an episode which is over has left running.
    pub(super) fn stop_role(&self, episode: &Episode) -> Result<()> {
        let Some(running) = &episode.running else { return Ok(()) };
        block_on(async {
            self.role_step(running).end().await;
            Ok(())
        })
    }

    /// The right to begin and to drive. It is the folder's, since a new agent has no stream yet.
    pub(super) fn lock_driver(&self) -> Result<File> {
        match files::lock_file(
            &private_dir(self.store, &self.path).join("driver.lock"),
            Duration::from_secs(1),
        ) {
            Err(error) if error.kind() == ErrorKind::Busy => {
                Err(Error::busy("a heartbeat is running in this folder")
                    .hint("wait for it to end, or stop it with Ctrl-C"))
            }
            locked => locked,
        }
    }

    fn check_crew(&self, crew: &Crew) -> Result<()> {
        if let Some(sandbox) = &crew.sandbox {
            sandbox.check()?;
            worker::check_apart(&self.path, self.store.home())?;
            sandbox.check_here(self.store.home())?;
        }
        let mut workers = Role::ALL.into_iter().map(|role| crew.worker(role));
        workers
            .try_for_each(|worker| worker.check().and_then(|()| worker.check_installed(&self.path)))
    }

    fn role_file(&self, running: &Running, extension: &str) -> PathBuf {
        role_file(&private_dir(self.store, &self.path), self.replica.stream(), running, extension)
    }

    fn role_step(&self, running: &Running) -> Step {
        Step { status: self.role_file(running, "status"), log: self.role_file(running, "log") }
    }
}

/// Where the journal's folder keeps the lock and the logs of the agent that works in `folder`.
fn private_dir(store: &Store, folder: &Path) -> PathBuf {
    store.home().join("episodes").join(text::slug(&folder.to_string_lossy()))
}

/// Whether a `run` is under way in the agent's folder.
pub fn has_driver(store: &Store, folder: &Path) -> bool {
    files::is_locked(&private_dir(store, folder).join("driver.lock"))
}

fn role_file(dir: &Path, stream: &StreamId, running: &Running, extension: &str) -> PathBuf {
    let (stream, Running { role, launch, .. }) = (text::slug(stream.name()), running);
    dir.join(format!("{stream}.{launch}.{role}.{extension}"))
}

/// The log of each run of a role that is over.
pub fn kept_files(store: &Store) -> Result<Vec<KeptFile>> {
    let mut kept = Vec::new();
    for (stream, folder) in Folder::all(store)? {
        let (dir, mut running) = (private_dir(store, &folder), None);
        let roles = Query { stream: Some(stream.to_string()), ..Query::default() };
        store.select(&roles, |event| {
            match event
                .event_type
                .starts_with("role_")
                .then(|| typed::<Agent>(&event))
                .transpose()?
            {
                Some(EpisodeEvent::RoleStarted { role, worker, .. }) => {
                    running = Some(Running { role, worker, launch: event.version });
                }
                Some(EpisodeEvent::RoleEnded { log: Some(digest), .. }) => {
                    let path = running.take().map(|it| role_file(&dir, &stream, &it, "log"));
                    kept.extend(path.map(|path| KeptFile { path, digest, seq: event.seq }));
                }
                _ => {}
            }
            Ok(())
        })?;
    }
    Ok(kept)
}

impl Outcome {
    fn of(role: Role, ending: Ending, reply: Result<worker::Reply>) -> Self {
        match (ending, reply) {
            (Ending::Vanished, _) => Self::Lost,
            (Ending::Stopped, _) => Self::Paused("was stopped".into()),
            (
                _,
                Ok(Reply {
                    trouble:
                        Some(
                            Trouble::Quota { message, .. }
                            | Trouble::Outage(message)
                            | Trouble::Login(message),
                        ),
                    ..
                }),
            ) => Self::Paused(format!("cannot work for now: {message}")),
            (Ending::Exited(_), Ok(Reply { trouble: Some(Trouble::Other(message)), .. })) => {
                Self::Failed(format!("failed: {message}"))
            }
            (Ending::SUCCESS, Ok(Reply { report: None, .. })) => {
                Self::Failed("wrote no report to the path in CONTRAIL_REPORT".into())
            }
            (Ending::SUCCESS, reply) => {
                let said =
                    reply.and_then(|reply| Return::read(role, &reply.report.unwrap_or_default()));
                said.map_or_else(
                    |error| Self::Failed(format!("returned an unusable report: {error}")),
                    Self::Said,
                )
            }
            (ending, _) => Self::Failed(ending.to_string()),
        }
    }
}
