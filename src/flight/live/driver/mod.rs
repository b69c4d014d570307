//! The driver: a loop that tells the [`Dispatcher`] what has happened, and carries out its orders.
//!
//! The loop decides nothing and never blocks. Git, the journal and each attempt run elsewhere, and
//! report back.

pub mod audit;
pub mod awake;
pub mod cleanup;
mod effects;
pub mod notify;
mod recorder;
pub mod signals;
mod unrecorded;

use std::sync::Arc;

use self::effects::Effects;
use self::notify::Endpoints;
use self::recorder::Recorder;
use super::Handle;
use super::flight_dir::DriverLock;
use super::runner::RunContext;
use crate::flight::Flight;
use crate::flight::attempt::Entry;
use crate::flight::explain::notice::Notice;
use crate::flight::graph::Ix;
use crate::flight::schedule::dispatcher::{Dispatcher, Order, Scope};
use crate::worker::block_on_with_thread;
use crate::{Result, Timestamp};

/// Told of a flight's progress after each commit.
pub trait Observer {
    fn progress(&mut self, _flight: &Flight) {}
    /// A person has interrupted once, and the running legs are being left to finish.
    fn pausing(&mut self) {}
}

impl Observer for () {}

/// What a driver is to do.
pub struct Drive<'a> {
    pub scope: Scope,
    pub endpoints: &'a Endpoints,
    pub observer: &'a mut dyn Observer,
    /// An attempt to take up first, at an entry that its state does not call for.
    pub first: Option<(Ix, Entry)>,
}

impl<'a> Drive<'a> {
    pub fn new(scope: Scope, endpoints: &'a Endpoints, observer: &'a mut dyn Observer) -> Self {
        Self { scope, endpoints, observer, first: None }
    }
}

impl Handle<'_> {
    /// What this flight's runners share, once nothing of an earlier driver's is in their way.
    pub(super) fn take_over(&mut self, _lock: &DriverLock) -> Result<Arc<RunContext>> {
        self.catch_up()?;
        let context = RunContext::new(self.dir.clone(), &self.workspace, self.repository());
        let context =
            Arc::new(RunContext { folder: self.folder(), reuses_folders: true, ..context });
        self.keep_unrecorded_work(&context)?;
        context.sweep(self.flight());
        Ok(context)
    }

    /// Drives until there is nothing left within the scope.
    pub(super) fn drive(&mut self, mut lock: DriverLock, drive: Drive<'_>) -> Result<()> {
        let context = self.take_over(&lock)?;
        let Drive { scope, endpoints, observer, first } = drive;
        let (began_at, mut dispatcher) =
            (self.flight().version, Dispatcher::new(self.flight(), scope));
        let mut orders =
            Vec::from_iter(first.map(|(ix, entry)| dispatcher.take_up(self.flight(), ix, entry)));
        let mut recorder = Recorder::new(self, &context)?;
        let driven = block_on_with_thread(async |thread| {
            let mut effects = Effects::new(&context, endpoints, observer)?;
            if effects.signals.are_heard() {
                lock.sign();
            }
            let exit = 'driving: loop {
                orders.extend(dispatcher.plan(recorder.flight(), Timestamp::now()));
                let mut commit = None;
                for order in orders.drain(..) {
                    match order {
                        Order::Exit(exit) => break 'driving exit,
                        Order::Commit { events, launcher } => commit = Some((events, launcher)),
                        order => effects.carry_out(order, &recorder).await,
                    }
                }
                let Some((events, launcher)) = commit else {
                    effects.wait(&mut dispatcher).await?;
                    continue;
                };
                let committing = thread.run(move || (recorder.commit(events, launcher), recorder));
                let ((seen, notices), returned) =
                    effects.meanwhile(&mut dispatcher, committing).await?;
                recorder = returned;
                orders
                    .extend(notices.into_iter().map(Order::Notify).chain(dispatcher.observe(seen)));
                effects.observer.progress(recorder.flight());
            };
            let has_returned =
                exit.is_ok() && scope == Scope::Fly && recorder.flight().version > began_at;
            if has_returned {
                effects
                    .carry_out(Order::Notify(Notice::returned(recorder.flight())), &recorder)
                    .await;
            }
            exit?;
            Ok(effects.finish().await)
        });
        let recorded =
            driven.and_then(|late| if late.is_empty() { Ok(()) } else { self.report(late) });
        self.project();
        recorded.map(|()| context.leave(self.flight()))
    }
}
