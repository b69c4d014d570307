//! Gives a runner to each effect that should be under way, and clears up after those that have ended.

use tokio::sync::oneshot;

use super::cleanup::Leftovers;
use super::{Driver, Scope};
use crate::flight::Status;
use crate::flight::attempt::{Arrival, Entry, Place};
use crate::flight::graph::Id;
use crate::flight::live::runner::AttemptRunner;
use crate::flight::schedule::next::PendingEffect;
use crate::flight::schedule::queue::Order;
use crate::flight::state::phase::{NodeStatus, Phase, Stage};

impl Driver<'_, '_> {
    pub(super) fn retire(&mut self, runner: AttemptRunner) {
        let (flight, packet) = (self.handle.flight(), &runner.job.packet);
        self.busy.remove(&packet.node.id);
        self.context.ledger.settle(&runner.key);
        let ix = flight.route().find(&packet.node.id);
        let now = ix.map(|ix| (flight.board[ix].status(), flight.history(ix).attempt));
        let is_running = now == Some((NodeStatus::Running, packet.attempt));
        self.landings.end(&packet.node.id, is_running);
        // The next legs start with this very commit, and can have these folders.
        let (context, folder) = (&self.context, &runner.job.folder);
        let release = |place| {
            if context.repository.is_some() {
                context.dir.release(place, folder);
            }
        };
        let is_delivered = ix.is_some_and(|ix| flight.delivery(ix).is_some());
        if is_running && is_delivered && !runner.job.may_revisit() {
            release(Place::Work);
        }
        if !ix.is_some_and(|ix| flight.awaits_review(ix)) {
            release(Place::Review);
        }
        if !is_running {
            let is_done = now == Some((NodeStatus::Done, packet.attempt));
            let delivered = self.delivered.remove(&packet.node.id).flatten();
            let leftovers = match ix {
                Some(ix) => Leftovers::of(&self.context, flight, ix, &runner.job.folder, delivered),
                None => Leftovers { folder: runner.job.folder.clone(), ..Leftovers::default() },
            };
            leftovers.places().for_each(release);
            let (tidied, tidying) = oneshot::channel();
            self.tidying.insert(packet.node.id.clone(), tidying);
            self.background.spawn(async move {
                runner.tidy(leftovers, is_done).await;
                drop(tidied);
            });
        }
        while self.background.try_join_next().is_some() {}
    }

    /// Gives a runner to each effect that has none.
    pub(super) fn start_pending_effects(&mut self) {
        let flight = self.handle.flight();
        let has_ended = flight.status() == Status::Abandoned;
        if has_ended {
            self.stop.send_replace(true);
        }
        let is_stopping = *self.stop.borrow();
        let (mut line, mut entries) = (Vec::new(), Vec::new());
        for (ix, effect) in flight.pending_effects() {
            let (node, launch) = (flight.node(ix), flight.history(ix).launch);
            let in_scope = match (effect, self.scope) {
                (PendingEffect::Review, _) => {
                    !is_stopping
                        || self.scope == Scope::Stop && self.taken_up.get(&node.id) != Some(&launch)
                }
                (PendingEffect::Land, _) => {
                    line.extend((has_ended || !is_stopping).then(|| node.id.clone()));
                    continue;
                }
                (PendingEffect::Work, Scope::Land) => has_ended,
                (PendingEffect::Work, Scope::Conduct) => has_ended || node.is_expensive(),
                (PendingEffect::Work, Scope::Fly | Scope::Stop) => true,
            };
            if !in_scope || self.busy.contains(&node.id) {
                continue;
            }
            let entry = match flight.board[ix].clone() {
                Phase::Running(Stage::Delivered(delivery)) if effect == PendingEffect::Review => {
                    self.taken_up.insert(node.id.clone(), launch);
                    Entry::Review(delivery)
                }
                Phase::Running(Stage::Deferred { delivery: Some(delivery), .. }) => {
                    Entry::Land(Arrival {
                        delivery,
                        is_last_chance: has_ended,
                        ..Arrival::default()
                    })
                }
                // Only a launch that this driver committed is made, and only once.
                _ if launch > self.fresh_after
                    && self.taken_up.insert(node.id.clone(), launch) != Some(launch)
                    && !has_ended =>
                {
                    Entry::Launch
                }
                Phase::Running(stage) => Entry::Follow(stage),
                _ => continue,
            };
            entries.push((ix, entry));
        }
        entries.into_iter().for_each(|(ix, entry)| self.spawn(self.runner(ix), entry));
        if is_stopping {
            self.landings.stop_all();
        }
        self.start_landings(line, has_ended);
    }

    fn start_landings(&mut self, mut line: Vec<Id>, is_last_chance: bool) {
        let landed = self.agreement.as_ref().map(|it| it.landed.clone()).unwrap_or_default();
        // A landing that an earlier driver made goes on the record before any that follows it.
        line.sort_by_key(|node| !landed.contains_key(node));
        line.retain(|node| !self.busy.contains(node) || self.delivered.contains_key(node));
        let (tip, width) =
            (self.tip().unwrap_or_default().to_owned(), self.handle.flight().landing_width());
        for order in self.landings.plan(&line, &tip, width) {
            let Order::Begin { node, base, has_turn, earlier_turns, waited_secs } = order else {
                continue;
            };
            let flight = self.handle.flight();
            let Some((ix, delivery)) =
                flight.route().find(&node).and_then(|ix| Some((ix, flight.delivery(ix)?)))
            else {
                continue;
            };
            let mut delivery = Box::new(delivery.clone());
            delivery.work.waited_secs = waited_secs;
            self.delivered.insert(node.clone(), delivery.branch.clone());
            let (landed, is_guess) = (landed.get(&node).cloned(), !has_turn);
            let arrival = Arrival {
                delivery,
                landed,
                is_guess,
                tries: earlier_turns,
                is_last_chance,
                parent: None,
            };
            let mut runner = self.runner_on(ix, Some(&base));
            self.landings.connect(&mut runner);
            self.spawn(runner, Entry::Land(arrival));
        }
    }

    fn spawn(&mut self, runner: AttemptRunner, entry: Entry) {
        let node = &runner.job.packet.node.id;
        self.busy.insert(node.clone());
        let tidying = self.tidying.remove(node);
        self.runners.spawn(async move {
            if let Some(tidying) = tidying {
                let _ = tidying.await;
            }
            let outcome = runner.run(entry).await;
            (runner, outcome)
        });
    }
}
