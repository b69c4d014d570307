//! Carries out the [follower's rules](crate::flight::follow). It records what GitHub asks for, and a driver flies that.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{GitHub, Pull};
use crate::base::time::Span;
use crate::base::{credential, text};
use crate::flight::Status;
use crate::flight::event::{FlightEvent, Published, Watch};
use crate::flight::explain::notice::Notice;
use crate::flight::follow::{Local, Move, Sight, wait_after};
use crate::flight::live::commands::steer::GLANCE;
use crate::flight::live::{Cleaning, Endpoints, Flights, Handle, Observer, Outcome, Proposal};
use crate::git::Repository;
use crate::system::process;
use crate::testing::seam::seam;
use crate::{Error, Result, Timestamp};

/// How often the journal is read between two looks at GitHub.
const TICK: Duration = Duration::from_secs(1);
/// A round that takes more moves than this is going in circles.
const MOST_MOVES: usize = 500;

/// What the person's settings say of following.
pub struct Following {
    /// The bots whose comments count as a writer's.
    pub trust: Vec<String>,
    /// The shortest wait between two looks.
    pub interval: Duration,
    pub endpoints: Endpoints,
}

/// What the last round saw, on GitHub and in the journal.
type Seen = Option<(Value, u64)>;

impl Handle<'_> {
    pub fn has_follower(&self) -> bool {
        self.dir.for_follower().has_driver()
    }

    /// Has the pull request followed in the background, with a fresh count of rounds.
    pub fn follow(&mut self) -> Result<()> {
        self.decide([FlightEvent::FollowingSet { is_on: true }])?;
        self.start_follower()
    }

    pub fn start_follower(&mut self) -> Result<()> {
        let dir = self.dir.for_follower();
        if dir.has_driver() {
            return Ok(());
        }
        dir.create()?;
        let mut command = Command::new(process::this_program()?);
        command
            .args(["flight", "pr", self.flight().stream.as_str(), "--stay"])
            .env("CONTRAIL_HOME", self.journal.store.home());
        let mut follower =
            process::detach(command.current_dir(&self.workspace), &dir.driver_log())?;
        let ended = process::wait_until_started(&mut follower, || dir.driver_id().is_some());
        process::reap_later(follower);
        match ended.filter(|status| !status.success()) {
            Some(_) => Err(Error::failed(format!(
                "the follower did not start:\n{}",
                crate::worker::tail(&dir.driver_log())
            ))
            .hint("try with --once")),
            None => Ok(()),
        }
    }

    /// Stays with the pull request for as long as that is to be followed.
    pub fn stay(&mut self, how: &Following) -> Result<()> {
        let _ = rustix::process::setsid();
        let Some(mut lock) = self.dir.for_follower().lock_driver(GLANCE * 10)? else {
            return Ok(());
        };
        lock.sign();
        let (mut seen, mut idle_looks, mut due, mut version) = (None, 0, Instant::now(), 0);
        while self.flight().pull.is_followed
            && self.flight().has_its_name()
            && self.workspace.is_dir()
        {
            // What a person or a driver has finished is pushed at once.
            let has_news =
                self.flight().version != version && self.flight().status() != Status::Flying;
            if has_news || Instant::now() >= due {
                let before = seen.clone();
                let needs = self.flight().pull_needs(true);
                if let Err(error) =
                    self.round(how, &mut seen).and_then(|()| self.fly_on(&how.endpoints))
                {
                    tracing::warn!("{error}");
                }
                if let Some(needs) = self.flight().pull_needs(true).filter(|_| needs.is_none()) {
                    self.tell(Notice::follower_held(self.flight(), &needs), &how.endpoints);
                }
                idle_looks = if seen == before { idle_looks + 1 } else { 0 };
                let wait = wait_after(
                    idle_looks,
                    Span(how.interval.as_millis().try_into().unwrap_or(u64::MAX)),
                );
                (due, version) =
                    (Instant::now() + Duration::from_millis(wait.0), self.flight().version);
            }
            // Holding the journal open all week would hide a killed writer from readers.
            self.journal.store.close();
            std::thread::sleep(TICK.min(how.interval));
            if let Err(error) = self.catch_up() {
                tracing::warn!("{error}");
                self.journal.store.home().is_dir().then_some(()).ok_or(error)?;
            }
        }
        Ok(())
    }

    /// Makes one round here, and flies what that adds unless the flight has a driver.
    pub fn follow_once(&mut self, how: &Following, observer: &mut dyn Observer) -> Result<()> {
        self.round(how, &mut None)?;
        if self.flight().paused.is_none() && self.flight().can_resume(self.liveness()) {
            self.fly(self.flight().settings.clone(), &how.endpoints, observer)?;
            self.round(how, &mut None)?;
        }
        Ok(())
    }

    /// Does all that there is to do. What goes wrong is put on the record, for the inbox.
    fn round(&mut self, how: &Following, seen: &mut Seen) -> Result<()> {
        let _turn = self.dir.for_follower().take_turn("round.lock")?;
        self.reconcile()?;
        let watch = self.flight().pull.watch.as_deref().cloned().unwrap_or_default();
        let github =
            self.flight().pull.open().map(|it| GitHub::at(&self.workspace, &it.url)).transpose()?;
        let done = match &github {
            Some(github) => {
                github.quiet_until.set(watch.quiet_until);
                self.make_moves(github, how, seen)
            }
            // Another round may have seen the pull request end, while this one waited its turn.
            None if !self.flight().pull.is_followed => Ok(()),
            None if self.flight().landed.is_none() || self.flight().status() == Status::Flying => {
                Ok(())
            }
            None => {
                self.propose(&Proposal::default()).and_then(|_| match self.flight().pull.open() {
                    Some(_) => Ok(()),
                    None => self.decide([FlightEvent::FollowingSet { is_on: false }]),
                })
            }
        };
        let Err(error) = &done else { return done };
        *seen = None;
        let said = [error.to_string()]
            .into_iter()
            .chain(error.hints().iter().cloned())
            .collect::<Vec<_>>()
            .join("; ");
        let (trouble, quiet_until) = (
            Some(credential::excerpt(&self.secrets()?.mask(&said), 1000)),
            github.and_then(|it| it.quiet_until.get()),
        );
        let news = FlightEvent::PullSeen(Box::new(Watch { trouble, quiet_until, ..watch.clone() }));
        let is_waiting = watch.quiet_until.is_some_and(|until| until > Timestamp::now());
        if !is_waiting && self.flight().admit_next(&news).is_ok() {
            self.report([news])?;
        }
        done
    }

    fn make_moves(&mut self, github: &GitHub, how: &Following, seen: &mut Seen) -> Result<()> {
        let (repository, secrets) = (Repository::at(&self.workspace), self.secrets()?);
        let tidy = |text: &str| credential::mask(&secrets.mask(text)).to_string();
        let Some(number) = self.flight().pull.open().map(|it| it.number) else { return Ok(()) };
        let mut glance = github.glance(number)?;
        glance["tip"] = self.result(&repository)?.as_str().into();
        if seen.as_ref().is_some_and(|it| (&it.0, it.1) == (&glance, self.flight().version)) {
            return Ok(());
        }
        let sight = github.sight(number, &glance, &how.trust, &tidy)?;
        for _ in 0..MOST_MOVES {
            let Some(published) = self.flight().pull.open().cloned() else {
                return self.clear_up(&repository);
            };
            let local = self.local(&repository, &sight)?;
            let Some(next) = self.flight().follow(&sight, &local) else {
                *seen = Some((glance, self.flight().version));
                return Ok(());
            };
            self.make(next, github, published)?;
        }
        Err(Error::failed("the pull request keeps changing").hint("it is looked at again shortly"))
    }

    fn local(&self, repository: &Repository, sight: &Sight) -> Result<Local> {
        let tip = self.result(repository)?;
        let has = |commit: &str| {
            Ok::<_, Error>(
                repository.commit_of(commit)?.is_some() && repository.is_ancestor(commit, &tip)?,
            )
        };
        Ok(Local {
            has_head: has(&sight.head)?,
            has_base: has(&sight.base)?,
            text: self.pull_request("")?.digest,
            tip,
        })
    }

    fn make(&mut self, next: Move, github: &GitHub, published: Published) -> Result<()> {
        let Published { number, remote, head, base, url, .. } = &published;
        let (source, branch) = match next {
            Move::Record(event) => {
                let recorded = match *event {
                    event @ FlightEvent::LegAdded { .. } => self.add_leg(event).map(drop),
                    FlightEvent::LegsDropped { nodes, .. } => {
                        self.drop_legs(&nodes, false).map(drop)
                    }
                    event => self.report([event]),
                };
                self.project();
                return recorded;
            }
            Move::Reply { root, body, then } => {
                return github
                    .reply(*number, root, &self.secrets()?.mask(&body))
                    .and_then(|()| self.report([*then]));
            }
            Move::Publish => {
                let (pull, commit) =
                    (github.get::<Pull>(&format!("pulls/{number}"))?, self.tip_to_push()?);
                let to = Published { commit, base: pull.base.r#ref.clone(), ..published };
                return self.publish(github, to, Some(pull), ("", false)).map(drop);
            }
            Move::TakeHead => (remote.clone(), head),
            Move::TakeBase => (self.source_of_base(github, url)?, base),
        };
        let commit = Repository::at(&self.workspace).fetch(&source, branch)?;
        let name =
            if source.contains(':') { branch.to_string() } else { format!("{source}/{branch}") };
        match self.take_in(&name, commit)? {
            Outcome::NotMerged { from, failure, .. } => {
                Err(Error::refused(format!("{from} could not be merged: {}", failure.message))
                    .hint("merge it into the flight's branch yourself"))
            }
            // GitHub has shown a commit that its branch no longer has.
            Outcome::UpToDate(from) => {
                Err(Error::busy(format!("{} has moved", text::one_line(&from)))
                    .hint("it is looked at again shortly"))
            }
            _ => Ok(()),
        }
    }

    /// The remote that has the pull request's base, which in a fork is not the one that is pushed to; or else its address.
    fn source_of_base(&self, github: &GitHub, url: &str) -> Result<String> {
        let repository = Repository::at(&self.workspace);
        let is_it = |remote: &&str| {
            let urls = repository.urls_of(remote).unwrap_or_default();
            urls[1..].iter().filter_map(|url| super::repository_in(url)).any(|(owner, name)| {
                format!("{owner}/{name}").eq_ignore_ascii_case(&github.full_name())
            })
        };
        let address = || url.rsplit_once("/pull/").map_or(url, |it| it.0).to_owned();
        let (remotes, own) = (
            repository.run(["remote"])?,
            self.flight().pull.published.as_ref().map(|it| it.remote.as_str()),
        );
        Ok(own.into_iter().chain(remotes.lines()).find(is_it).map_or_else(address, String::from))
    }

    /// Fetches the merge, for the next night to start from, and removes what `clean --apply` would.
    fn clear_up(&mut self, repository: &Repository) -> Result<()> {
        seam!(|_world| Ok(()));
        if let Some(Published { url, base, .. }) = &self.flight().pull.published {
            let fetched = GitHub::at(&self.workspace, url)
                .and_then(|it| repository.fetch(&self.source_of_base(&it, url)?, base));
            fetched.err().iter().for_each(|error| tracing::warn!("{error}"));
        }
        let flights = Flights { journal: self.journal, workspace: self.workspace.clone() };
        let is_over = matches!(self.flight().status(), Status::Complete | Status::Abandoned);
        is_over
            .then(|| flights.clean(Some(self), Cleaning { apply: true, force: false }))
            .transpose()
            .map(drop)
    }
}
