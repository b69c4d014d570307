//! The driver: one loop that commits what has happened and takes up what should be happening.
//!
//! It keeps nothing that the journal and the dir do not have, so being killed costs nothing,
//! and recovery is the same loop as flying.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Handle;
use super::flight_dir::DriverLock;
use super::notify::{Endpoints, Notice};
use super::runner::{AttemptRunner, RunContext};
use super::verdict::Outcome;
use crate::flight::event::{FlightEvent, Pause};
use crate::flight::graph::Id;
use crate::flight::next::{Launcher, PendingEffect};
use crate::flight::phase::NodeStatus;
use crate::flight::{Flight, Status};
use crate::{Error, ErrorKind, Result, Timestamp};

/// How often an idle driver looks for what other processes have recorded.
const POLL: Duration = Duration::from_millis(250);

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
    runners: JoinSet<(AttemptRunner, Outcome)>,
    /// The nodes that have a runner, and the launches that this driver has committed and not yet made.
    busy: BTreeSet<Id>,
    fresh_after: u64,
    taken_up: BTreeMap<Id, u64>,
    /// Tidying and notifying, which hold nothing up.
    background: JoinSet<()>,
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
        let git = handle.repository()?;
        let context = RunContext {
            dir: handle.dir.clone(),
            workspace: handle.workspace.clone(),
            folder: handle.folder(),
            git,
            stop: stopped,
            news: sender,
        };
        context.sweep(handle.flight());
        Ok(Self {
            fresh_after: handle.flight().version,
            projected: (0, Instant::now() + POLL),
            context: Arc::new(context),
            pending: Vec::new(),
            ended: Vec::new(),
            runners: JoinSet::new(),
            busy: BTreeSet::new(),
            taken_up: BTreeMap::new(),
            background: JoinSet::new(),
            handle,
            scope,
            endpoints,
            lock,
            stop,
            news,
        })
    }

    /// Has a runner's outcome recorded with the next commit.
    pub fn take(&mut self, runner: AttemptRunner, outcome: Outcome) {
        // A runner's news goes before its outcome, or it would be refused as late.
        self.take_news();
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
        self.context.sweep(self.handle.flight());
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
                Err(error)
                    if error.kind() == ErrorKind::Busy
                        && self.scope == Scope::Fly
                        && !interrupted =>
                {
                    tracing::warn!("{error}; trying again")
                }
                committed => {
                    committed?;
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
                    self.pending.push(FlightEvent::FlightPaused { reason: Pause::Interrupted });
                    match (request, std::mem::replace(&mut interrupted, true)) {
                        (Request::Leave, _) => return self.commit(Launcher::Nobody).map(|()| self.runners.abort_all()),
                        (Request::Pause, false) => observer.pausing(self.handle.flight()),
                        (Request::Pause | Request::Stop, _) => drop(self.stop.send_replace(true)),
                    }
                }
                Some(joined) = self.runners.join_next() => {
                    // Sorties that are about to end share this commit, and so its sync.
                    tokio::task::yield_now().await;
                    let mut next = Some(joined);
                    while let Some(joined) = next {
                        let (runner, outcome) = joined.map_err(|cause| Error::failed(cause.to_string()))?;
                        self.take(runner, outcome);
                        next = self.runners.try_join_next();
                    }
                }
                Some(event) = self.news.recv() => self.pending.push(event),
                () = tokio::time::sleep(POLL) => {}
            }
        }
    }

    /// Commits what is pending and what follows from it. An idle driver only reads.
    fn commit(&mut self, launcher: Launcher) -> Result<()> {
        self.take_news();
        if self.pending.is_empty() {
            self.handle.catch_up()?;
        }
        if !self.pending.is_empty()
            || self.handle.flight().next(Timestamp::now(), launcher).is_some()
        {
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
        for runner in std::mem::take(&mut self.ended) {
            self.retire(runner);
        }
        Ok(())
    }

    fn retire(&mut self, runner: AttemptRunner) {
        let (flight, id) = (self.handle.flight(), &runner.packet.node.id);
        self.busy.remove(id);
        let now = flight
            .route()
            .find(id)
            .map(|ix| (flight.board[ix].status(), flight.history(ix).attempt));
        if now != Some((NodeStatus::Running, runner.packet.attempt)) {
            let is_done = now == Some((NodeStatus::Done, runner.packet.attempt));
            self.background.spawn(async move { runner.tidy(is_done).await });
        }
        while self.background.try_join_next().is_some() {}
    }

    /// Gives a runner to each effect that has none.
    fn start_pending_effects(&mut self) {
        let flight = self.handle.flight();
        let has_ended = flight.status() == Status::Abandoned;
        if has_ended {
            self.stop.send_replace(true);
        }
        let is_stopping = *self.stop.borrow();
        for (ix, effect) in flight.pending_effects() {
            let (node, launch) = (flight.node(ix), flight.history(ix).launch);
            let in_scope = match (effect, self.scope) {
                (PendingEffect::Land, _) => has_ended || !is_stopping,
                (PendingEffect::Work, Scope::Land) => has_ended,
                (PendingEffect::Work, Scope::Conduct) => has_ended || node.is_expensive(),
                (PendingEffect::Work, Scope::Fly | Scope::Stop) => true,
            };
            if !in_scope || self.busy.contains(&node.id) {
                continue;
            }
            self.busy.insert(node.id.clone());
            // Only a launch that this driver committed is made, and only once.
            let fresh = launch > self.fresh_after
                && self.taken_up.insert(node.id.clone(), launch) != Some(launch)
                && !has_ended;
            let runner = AttemptRunner::of(&self.context, flight, ix);
            self.runners.spawn(async move {
                let outcome = match effect {
                    PendingEffect::Work => runner.fly_anywhere(fresh).await,
                    PendingEffect::Land => runner.land(has_ended).await,
                };
                (runner, outcome)
            });
        }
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

/// What a signal asks of the driver.
#[derive(Clone, Copy)]
enum Request {
    /// Start nothing more, and let the running legs finish. Asked twice, it means `Stop`.
    Pause,
    /// Stop the running legs.
    Stop,
    /// Exit at once. The legs fly on, for the next driver to adopt.
    Leave,
}

struct Signals([Signal; 3]);

impl Signals {
    fn new() -> Result<Self> {
        let listen = |kind| {
            signal(kind)
                .map_err(|cause| Error::failed(format!("cannot listen for signals: {cause}")))
        };
        Ok(Self([
            listen(SignalKind::interrupt())?,
            listen(SignalKind::user_defined1())?,
            listen(SignalKind::terminate())?,
        ]))
    }

    async fn next(&mut self) -> Request {
        let [pause, stop, leave] = &mut self.0;
        tokio::select! {
            _ = pause.recv() => Request::Pause,
            _ = stop.recv() => Request::Stop,
            _ = leave.recv() => Request::Leave,
        }
    }
}
