//! The driver: one loop that commits what has happened and takes up what should be happening.
//!
//! It keeps nothing that the journal and the flight's own files do not have, so being killed costs nothing,
//! and recovery is the same loop as flying.

pub mod audit;
pub mod awake;
pub mod cleanup;
pub mod notify;
mod runners;
pub mod signals;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;

use self::audit::{audit, is_unmoved};
use self::notify::{Endpoints, Notice};
use self::signals::{Request, Signals};
use super::Handle;
use super::flight_dir::DriverLock;
use super::inspect::evidence::earlier_diff;
use super::runner::landings::Landings;
use super::runner::metering::Ledger;
use super::runner::{AttemptRunner, Outcome, RunContext};
use crate::flight::attempt::{Entry, Job};
use crate::flight::event::{FlightEvent, Pause};
use crate::flight::graph::{Id, Ix};
use crate::flight::schedule::next::Launcher;
use crate::flight::state::agreement::Agreement;
use crate::flight::state::phase::Phase;
use crate::flight::{Flight, Status};
use crate::{Error, ErrorKind, Result, Timestamp};

/// How often an idle driver looks for what other processes have recorded.
const POLL: Duration = Duration::from_millis(250);
/// How often a commit that fails for no visible reason is tried again. A disk that was full may
/// have room again by the time that the driver looks.
const UNEXPLAINED_RETRIES: u32 = 3;

/// Told of a flight's progress after each commit.
pub trait Observer {
    fn progress(&mut self, _flight: &Flight) {}
    /// A person has interrupted once, and the running legs are being left to finish.
    fn pausing(&mut self, _flight: &Flight) {}
}

impl Observer for () {}

/// How much of a flight's work a driver takes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    /// Everything, until nothing more can fly.
    Fly,
    /// Only landing what is delivered.
    Land,
    /// Parking gates and claiming the rest for an outside conductor.
    Conduct,
    /// Stopping every leg.
    Stop,
}

/// The commits that have failed since the last that did not.
#[derive(Default)]
struct Failures {
    any: bool,
    unexplained: u32,
    has_notified: bool,
}

pub(super) struct Driver<'h, 'j> {
    pub handle: &'h mut Handle<'j>,
    pub context: Arc<RunContext>,
    scope: Scope,
    endpoints: &'h Endpoints,
    lock: DriverLock,
    stop: watch::Sender<bool>,
    news: mpsc::UnboundedReceiver<FlightEvent>,
    /// Events that wait for the next commit, and the runners that those end.
    pending: Vec<FlightEvent>,
    ended: Vec<AttemptRunner>,
    failures: Failures,
    runners: JoinSet<(AttemptRunner, Outcome)>,
    /// The nodes that have a runner, and the launches that this driver has committed and not yet made.
    busy: BTreeSet<Id>,
    fresh_after: u64,
    taken_up: BTreeMap<Id, u64>,
    landings: Landings,
    /// The branch that each landing takes its work from.
    delivered: BTreeMap<Id, Option<String>>,
    /// What the branch was last seen to be, if that agreed with the journal, and at which version.
    agreement: Option<Agreement>,
    audited: u64,
    /// Tidying and notifying, which hold nothing up.
    background: JoinSet<()>,
    /// Each closes when a node's folders are gone. Its next attempt may need their names.
    tidying: BTreeMap<Id, oneshot::Receiver<()>>,
    projected: (u64, Instant),
}

impl<'h, 'j> Driver<'h, 'j> {
    pub fn new(
        handle: &'h mut Handle<'j>,
        lock: DriverLock,
        scope: Scope,
        endpoints: &'h Endpoints,
    ) -> Result<Self> {
        handle.catch_up()?;
        let (stop, stopped) = watch::channel(scope == Scope::Stop);
        let (sender, news) = mpsc::unbounded_channel();
        let repository = handle.repository();
        let context = RunContext {
            dir: handle.dir.clone(),
            workspace: handle.workspace.clone(),
            folder: handle.folder(),
            repository,
            stop: stopped,
            news: sender,
            dotenv_files: Default::default(),
            ledger: Ledger::default(),
            reuses_folders: true,
        };
        context.sweep(handle.flight());
        let mut driver = Self {
            fresh_after: handle.flight().version,
            projected: (0, Instant::now() + POLL),
            context: Arc::new(context),
            pending: Vec::new(),
            ended: Vec::new(),
            failures: Failures::default(),
            runners: JoinSet::new(),
            busy: BTreeSet::new(),
            taken_up: BTreeMap::new(),
            landings: Landings::new(),
            delivered: BTreeMap::new(),
            agreement: None,
            audited: 0,
            background: JoinSet::new(),
            tidying: BTreeMap::new(),
            handle,
            scope,
            endpoints,
            lock,
            stop,
            news,
        };
        driver.audit();
        Ok(driver)
    }

    /// A runner for the attempt that node `ix` is running.
    pub fn runner(&self, ix: Ix) -> AttemptRunner {
        self.runner_on(ix, self.tip())
    }

    fn runner_on(&self, ix: Ix, tip: Option<&str>) -> AttemptRunner {
        let flight = self.handle.flight();
        let is_stalled =
            matches!(&flight.board[ix], Phase::Running(it) if it.stalled_since().is_some());
        let mut job = Job::of(flight, ix, tip);
        job.anchor = job.branches.as_ref().and_then(|_| self.handle.journal.head().ok());
        let revised =
            flight.history(ix).brief.revises.as_ref().zip(self.context.repository.as_ref());
        job.packet.diff = revised.and_then(|(commit, repository)| earlier_diff(repository, commit));
        AttemptRunner::new(&self.context, job, is_stalled)
    }

    /// The commit that the flight's branch is at.
    pub fn tip(&self) -> Option<&str> {
        self.agreement.as_ref().map(|it| it.tip.as_str()).or(self.handle.flight().tip())
    }

    /// Runs a job that is no node's, and stops it at any signal.
    pub async fn run_alone(&mut self, job: Job, entry: Entry) -> Result<Outcome> {
        let (runner, mut signals) =
            (AttemptRunner::new(&self.context, job, false), Signals::new()?);
        let stop_when_asked = async {
            signals.next().await;
            self.stop.send_replace(true);
            std::future::pending().await
        };
        let outcome = tokio::select! { outcome = runner.run(entry) => outcome, never = stop_when_asked => never };
        self.context.leave(self.handle.flight());
        Ok(outcome)
    }

    /// Has a runner's outcome recorded with the next commit.
    pub fn take(&mut self, runner: AttemptRunner, outcome: Outcome) {
        // A runner's news goes before its outcome, or it would be refused as late.
        self.take_news();
        for event in &outcome {
            if let (FlightEvent::LegDone { node, commit, .. }, Some(agreement)) =
                (event, &mut self.agreement)
            {
                // A landing on the tip that agreed makes a tip that agrees.
                let is_news = agreement.landed.remove(node).is_none();
                if let Some(commit) = commit.as_ref().filter(|_| is_news) {
                    agreement.tip.clone_from(commit);
                }
            }
        }
        self.pending.extend(outcome);
        self.ended.push(runner);
    }

    fn take_news(&mut self) {
        self.pending.extend(std::iter::from_fn(|| self.news.try_recv().ok()));
    }

    /// Drives until there is nothing left within the scope.
    pub async fn drive(&mut self, observer: &mut dyn Observer) -> Result<()> {
        let mut signals = Signals::new()?;
        self.lock.sign();
        let driven = self.turn_until_idle(&mut signals, observer).await;
        self.handle.project();
        driven?;
        if self.scope == Scope::Fly && self.handle.flight().version > self.fresh_after {
            self.notify(Notice::returned(self.handle.flight()));
        }
        while self.background.join_next().await.is_some() {}
        self.commit(Launcher::Nobody)?;
        self.handle.project();
        self.context.leave(self.handle.flight());
        Ok(())
    }

    async fn turn_until_idle(
        &mut self,
        signals: &mut Signals,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        let mut interrupted = false;
        loop {
            let launcher = match self.scope {
                _ if interrupted || *self.stop.borrow() => Launcher::Nobody,
                Scope::Fly => Launcher::Driver,
                Scope::Conduct => Launcher::Conductor,
                Scope::Land | Scope::Stop => Launcher::Nobody,
            };
            match self.commit(launcher) {
                // The legs fly on meanwhile, and their outcomes keep.
                Err(error) if self.scope == Scope::Fly && !interrupted => {
                    self.retry_or_give_up(error)?;
                }
                committed => {
                    committed?;
                    self.failures = Failures::default();
                    self.start_pending_effects();
                    observer.progress(self.handle.flight());
                    if self.busy.is_empty()
                        && (launcher != Launcher::Driver
                            || self.handle.flight().wakes_at().is_none())
                    {
                        return Ok(());
                    }
                    self.project_if_due();
                }
            }
            tokio::select! {
                biased;
                request = signals.next() => {
                    let was_flying = !interrupted && self.handle.flight().paused.is_none();
                    self.context.dir.note_shutdown(was_flying && matches!(request, Request::Leave));
                    self.pending.push(FlightEvent::FlightPaused { reason: Pause::Interrupted });
                    match (request, std::mem::replace(&mut interrupted, true)) {
                        (Request::Leave, _) => return self.commit(Launcher::Nobody).map(|()| self.runners.abort_all()),
                        (Request::Pause, false) => observer.pausing(self.handle.flight()),
                        (Request::Pause | Request::Stop, _) => drop(self.stop.send_replace(true)),
                    }
                }
                Some(joined) = self.runners.join_next() => {
                    // Attempts that are about to end share this commit, and so its sync.
                    tokio::task::yield_now().await;
                    let mut next = Some(joined);
                    while let Some(joined) = next {
                        let (runner, outcome) = joined.map_err(|cause| Error::failed(cause.to_string()))?;
                        self.take(runner, outcome);
                        next = self.runners.try_join_next();
                    }
                }
                Some(event) = self.news.recv() => self.pending.push(event),
                () = self.landings.next_offer() => {}
                () = tokio::time::sleep(POLL) => {}
            }
        }
    }

    /// Gives a commit's error back, unless waiting may mend it.
    fn retry_or_give_up(&mut self, error: Error) -> Result<()> {
        match (self.context.shortage(), error.kind()) {
            (Some(shortage), _) => {
                if !std::mem::replace(&mut self.failures.has_notified, true) {
                    self.notify(Notice::short_of(self.handle.flight(), &shortage));
                }
            }
            (None, ErrorKind::Busy) => {}
            (None, ErrorKind::Failed) if self.failures.unexplained < UNEXPLAINED_RETRIES => {
                self.failures.unexplained += 1;
            }
            (None, _) => return Err(error),
        }
        if !std::mem::replace(&mut self.failures.any, true) {
            tracing::warn!("{error}; trying again");
        }
        Ok(())
    }

    /// Commits what is pending and what follows from it. An idle driver only reads.
    fn commit(&mut self, launcher: Launcher) -> Result<()> {
        self.take_news();
        // After a failure, the state may hold events that never committed.
        if self.pending.is_empty() || self.failures.any {
            self.handle.catch_up()?;
        }
        let flight = self.handle.flight();
        let is_owed = flight.next(Timestamp::now(), launcher).is_some();
        if is_owed
            || !self.pending.is_empty()
            || !self.ended.is_empty()
            || flight.version != self.audited
        {
            self.audit();
        }
        if is_owed || !self.pending.is_empty() {
            let (driver, pending) = (self.handle.driver(), &self.pending);
            let notices = self.handle.write(launcher, |flight| {
                let mut notices = Vec::new();
                for event in pending {
                    match flight.record(&driver, event.clone()) {
                        // A person may have overtaken it, by abandoning the flight for one.
                        Err(error) if error.kind() == ErrorKind::Refused => {
                            tracing::debug!(%error, ?event, "dropped")
                        }
                        recorded => notices.extend(
                            recorded.and(flight.state()).map(|flight| Notice::of(flight, event))?,
                        ),
                    }
                }
                Ok(notices)
            })?;
            self.pending.clear();
            notices.into_iter().for_each(|notice| self.notify(notice));
        }
        self.audited = self.handle.flight().version;
        self.context.ledger.allow(self.handle.flight().left_to_spend());
        for runner in std::mem::take(&mut self.ended) {
            self.retire(runner);
        }
        Ok(())
    }

    /// Sees that the branch agrees with the journal, before anything starts, lands or completes the flight.
    fn audit(&mut self) {
        let flight = self.handle.flight();
        let Some(repository) = &self.context.repository else { return };
        let is_unmoved = |known| is_unmoved(repository, flight, known);
        if flight.status() == Status::Complete || self.agreement.as_ref().is_some_and(is_unmoved) {
            return;
        }
        let finding = audit(repository, &flight.with_landings(&self.pending));
        let is_finding =
            |it: &_| matches!(it, FlightEvent::BranchDiverged(_) | FlightEvent::BranchMended {});
        self.pending.retain(|event| !is_finding(event));
        self.pending.splice(..0, flight.news_of(&finding));
        self.agreement = finding.ok();
    }

    /// Rendering costs as much as the flight is large, so it gets a fixed share of the time.
    fn project_if_due(&mut self) {
        let (version, began) = (self.handle.flight().version, Instant::now());
        if version != self.projected.0 && began >= self.projected.1 {
            self.handle.project();
            self.projected = (version, Instant::now() + (began.elapsed() * 50).max(POLL));
        }
    }

    fn notify(&mut self, notice: Notice) {
        let (policy, endpoints, news) = (
            self.handle.flight().settings.notify,
            self.endpoints.clone(),
            self.context.news.clone(),
        );
        self.background.spawn(async move {
            for failure in notice.send(policy, &endpoints).await {
                let _ = news.send(failure);
            }
        });
    }
}
