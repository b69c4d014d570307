//! Carries the landing queue's orders to the runners, and their offers back.

use std::collections::BTreeMap;

use tokio::sync::{mpsc, watch};

use super::AttemptRunner;
use crate::Timestamp;
use crate::flight::attempt::Observation;
use crate::flight::graph::Id;
use crate::flight::schedule::queue::{LandingQueue, Order};
use crate::worker::Ending;

type Offer = (Id, Option<String>);

pub struct Landings {
    queue: LandingQueue,
    controls: BTreeMap<Id, Controls>,
    offers: (mpsc::UnboundedSender<Offer>, mpsc::UnboundedReceiver<Offer>),
}

struct Controls {
    stop: watch::Sender<bool>,
    turn: watch::Sender<bool>,
}

/// A runner's connection to the queue.
pub struct QueueLink {
    offers: mpsc::UnboundedSender<Offer>,
    turn: watch::Receiver<bool>,
}

impl Landings {
    pub fn new() -> Self {
        Self {
            queue: LandingQueue::default(),
            controls: BTreeMap::new(),
            offers: mpsc::unbounded_channel(),
        }
    }

    /// Passes on the orders for runners that exist, and gives those that need a new one.
    pub fn plan(&mut self, line: &[Id], tip: &str, width: usize) -> Vec<Order> {
        while let Ok((node, commit)) = self.offers.1.try_recv() {
            self.queue.offer(&node, commit);
        }
        let mut orders = self.queue.plan(line, tip, width, Timestamp::now());
        orders.retain(|order| {
            match order {
                Order::Begin { .. } => return true,
                Order::GiveTurn(node) => {
                    self.controls.get(node).map(|it| it.turn.send_replace(true))
                }
                Order::Cancel(node) => self.controls.get(node).map(|it| it.stop.send_replace(true)),
            };
            false
        });
        orders
    }

    pub fn connect(&mut self, runner: &mut AttemptRunner) {
        let ((stop, stopped), (turn, awaited)) =
            (watch::channel(*runner.stop.borrow()), watch::channel(false));
        runner.stop = stopped;
        runner.queue = Some(QueueLink { offers: self.offers.0.clone(), turn: awaited });
        self.controls.insert(runner.job.packet.node.id.clone(), Controls { stop, turn });
    }

    /// Notes that a node's runner has ended, and whether its work has still to land.
    pub fn end(&mut self, node: &Id, stays: bool) {
        self.controls.remove(node);
        self.queue.end_round(node, stays);
    }

    pub fn stop_all(&self) {
        self.controls.values().for_each(|it| _ = it.stop.send_replace(true));
    }

    /// Waits until a runner has made an offer.
    pub async fn next_offer(&mut self) {
        if let Some((node, commit)) = self.offers.1.recv().await {
            self.queue.offer(&node, commit);
        }
    }
}

impl AttemptRunner {
    pub fn offer(&self, commit: Option<String>) -> Observation {
        if let Some(queue) = &self.queue {
            let _ = queue.offers.send((self.job.packet.node.id.clone(), commit));
        }
        Observation::Done
    }

    pub async fn await_turn(&self) -> Observation {
        let Some(QueueLink { turn, .. }) = &self.queue else { return Observation::Done };
        let (mut turn, mut stop) = (turn.clone(), self.stop.clone());
        tokio::select! {
            biased;
            _ = stop.wait_for(|stop| *stop) => Observation::Ended(Ending::Stopped),
            Ok(_) = turn.wait_for(|turn| *turn) => Observation::Done,
        }
    }
}
