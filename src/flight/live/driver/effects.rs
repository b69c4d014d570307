//! Carries out the dispatcher's orders as tasks, and brings back what they see.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Observer;
use super::audit::Audit;
use super::cleanup::Leftovers;
use super::notify::Endpoints;
use super::recorder::Recorder;
use super::signals::Signals;
use crate::flight::Flight;
use crate::flight::event::FlightEvent;
use crate::flight::graph::Id;
use crate::flight::live::runner::{AttemptRunner, Controls, RunContext};
use crate::flight::schedule::dispatcher::{Dispatcher, Order, Retirement, Seen, Start};
use crate::flight::state::agreement::BranchView;
use crate::system::process;
use crate::worker::blocking;
use crate::{Error, Result};

pub struct Effects<'a> {
    pub observer: &'a mut dyn Observer,
    context: Arc<RunContext>,
    endpoints: &'a Endpoints,
    pub signals: Signals,
    sender: mpsc::UnboundedSender<Seen>,
    seen: mpsc::UnboundedReceiver<Seen>,
    wake_at: Option<Instant>,
    runs: BTreeMap<Id, Run>,
    /// The runs and the audit.
    tasks: JoinSet<()>,
    notices: JoinSet<()>,
    is_paused: bool,
}

/// The way to one run's task.
struct Run {
    controls: Arc<Controls>,
    /// What to clear up, and whether the node is done. Dropping it ends the task with nothing cleared.
    retirement: oneshot::Sender<(Leftovers, bool)>,
}

impl<'a> Effects<'a> {
    pub fn new(
        context: &Arc<RunContext>,
        endpoints: &'a Endpoints,
        observer: &'a mut dyn Observer,
    ) -> Result<Self> {
        let (sender, seen) = mpsc::unbounded_channel();
        Ok(Self {
            observer,
            context: Arc::clone(context),
            endpoints,
            signals: Signals::new()?,
            sender,
            seen,
            wake_at: None,
            runs: BTreeMap::new(),
            tasks: JoinSet::new(),
            notices: JoinSet::new(),
            is_paused: false,
        })
    }

    /// Waits for something to happen, and tells the dispatcher of all that has.
    pub async fn wait(&mut self, dispatcher: &mut Dispatcher) -> Result<()> {
        let first = self.next().await?;
        self.tell(dispatcher, first);
        // Attempts that are about to end share the next commit, and so its sync.
        tokio::task::yield_now().await;
        while let Ok(seen) = self.seen.try_recv() {
            self.tell(dispatcher, seen);
        }
        Ok(())
    }

    /// Waits for `work`, and keeps the dispatcher told meanwhile.
    pub async fn meanwhile<T>(
        &mut self,
        dispatcher: &mut Dispatcher,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                done = &mut work => return done,
                seen = self.next() => self.tell(dispatcher, seen?),
            }
        }
    }

    /// Waits for the last notices to be sent, and gives the events of those that failed.
    pub async fn finish(mut self) -> Vec<FlightEvent> {
        while self.notices.join_next().await.is_some() {}
        let seen = std::iter::from_fn(|| self.seen.try_recv().ok());
        let news =
            seen.filter_map(|seen| if let Seen::News(event) = seen { Some(*event) } else { None });
        news.filter(|event| event.node().is_none()).collect()
    }

    async fn next(&mut self) -> Result<Seen> {
        loop {
            let wake_at = self.wake_at;
            tokio::select! {
                biased;
                request = self.signals.next() => return Ok(Seen::Signal(request)),
                () = tokio::time::sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {
                    self.wake_at = None;
                    return Ok(Seen::Woken);
                }
                Some(seen) = self.seen.recv() => return Ok(seen),
                Some(ended) = self.tasks.join_next() => ended.map_err(|cause| Error::failed(cause.to_string()))?,
            }
        }
    }

    fn tell(&mut self, dispatcher: &mut Dispatcher, seen: Seen) {
        dispatcher.observe(seen).into_iter().for_each(|order| self.signal(order));
    }

    /// Carries out any order but a commit or an exit, which are the loop's own.
    pub async fn carry_out(&mut self, order: Order, recorder: &Recorder<'_, '_>) {
        let (flight, sender) = (recorder.flight(), self.sender.clone());
        self.is_paused = flight.paused.is_some();
        match order {
            Order::Start(mut start) => {
                start.job.anchor = start.job.branches.as_ref().map(|_| recorder.head);
                self.start(*start);
            }
            Order::Retire(retirement) => self.retire(flight, retirement),
            Order::Audit { known } => {
                let audit = Audit::of(flight).zip(self.context.repository.clone());
                let read =
                    move || Ok(audit.map_or(BranchView::Unmoved, |(it, git)| it.read(&git, known)));
                self.tasks.spawn(async move {
                    let view = blocking(read)
                        .await
                        .unwrap_or_else(|it| BranchView::Unreadable(it.to_string()));
                    let _ = sender.send(Seen::Audited(view));
                });
            }
            Order::Notify(notice) => {
                let (policy, endpoints) = (flight.settings.notify, self.endpoints.clone());
                while self.notices.try_join_next().is_some() {}
                self.notices.spawn(async move {
                    for failure in notice.send(policy, &endpoints).await {
                        let _ = sender.send(Seen::News(Box::new(failure)));
                    }
                });
            }
            Order::LetGo => {
                self.tasks.shutdown().await;
                self.runs.clear();
                while self.seen.try_recv().is_ok() {}
                let traces = self.context.dir.git_traces();
                let end_git = move || {
                    process::end_traced(&traces, Duration::from_secs(5));
                    Ok(())
                };
                let _ = blocking(end_git).await;
            }
            order => self.signal(order),
        }
    }

    /// Carries out an order that needs no flight, as all those of [`Dispatcher::observe`] are.
    fn signal(&mut self, order: Order) {
        let controls = |node| self.runs.get(node).map(|run| &run.controls).into_iter();
        match &order {
            Order::Stop(node) => controls(node).for_each(|it| _ = it.stop.send_replace(true)),
            Order::GiveTurn(node, green) => {
                controls(node).for_each(|it| _ = it.turn.send_replace(Some(green.clone())))
            }
            Order::Interrupt(node, cause) => {
                controls(node).for_each(|it| _ = it.interruption.send_replace(Some(*cause)))
            }
            Order::WakeAfter(span) => {
                self.wake_at = Some(Instant::now() + Duration::from_millis(span.0))
            }
            Order::Warn(error) => tracing::warn!("{error}; trying again"),
            Order::SayPausing => self.observer.pausing(),
            Order::NoteShutdown(is_so) => self.context.dir.note_shutdown(*is_so && !self.is_paused),
            _ => tracing::error!(?order, "an order came out of turn"),
        }
    }

    fn start(&mut self, Start { mut job, entry, is_stalled }: Start) {
        let (node, controls) = (job.packet.node.id.clone(), Arc::<Controls>::default());
        let (retirement, retired) = oneshot::channel();
        self.runs.insert(node.clone(), Run { controls: Arc::clone(&controls), retirement });
        let (context, sender) = (Arc::clone(&self.context), self.sender.clone());
        self.tasks.spawn(async move {
            context.brief(&mut job).await;
            let runner = AttemptRunner::new(&context, job, controls)
                .reporting_to(sender.clone(), is_stalled);
            let _ = sender.send(Seen::Ended(node.clone(), runner.run(entry).await));
            if let Ok((leftovers, is_done)) = retired.await {
                runner.tidy(leftovers, is_done).await;
                let _ = sender.send(Seen::Tidied(node));
            }
        });
    }

    fn retire(&mut self, flight: &Flight, retirement: Retirement) {
        let Retirement { node, folder, released, is_over, is_done, delivered } = retirement;
        let leftovers = match flight.route().find(&node) {
            Some(ix) => Leftovers::of(&self.context, flight, ix, &folder, delivered),
            None => Leftovers { folder: folder.clone(), ..Leftovers::default() },
        };
        // The next legs start with this very commit, and can have these folders.
        for place in leftovers
            .places()
            .filter(|it| released.contains(it) && self.context.repository.is_some())
        {
            self.context.dir.release(place, &folder);
        }
        if let Some(run) = self.runs.remove(&node).filter(|_| is_over) {
            let _ = run.retirement.send((leftovers, is_done));
        }
    }
}
