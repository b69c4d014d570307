//! Counts what agents spend while they run, and stops them at the flight's caps.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;

use super::AttemptRunner;
use crate::flight::attempt::packet::Task;
use crate::flight::event::FlightEvent;
use crate::flight::schedule::spending::Caps;
use crate::worker::{Meter, Usage, Worker};

/// Far less than a model takes to reply.
const TICK: Duration = Duration::from_millis(40);

/// What the running attempts have spent that is not in the journal yet.
#[derive(Default)]
pub struct Ledger(Mutex<Totals>);

#[derive(Default)]
struct Totals {
    /// What the journal leaves under the caps.
    left: Caps,
    by_attempt: BTreeMap<String, Usage>,
}

impl Ledger {
    pub fn allow(&self, left: Caps) {
        self.totals().left = left;
    }

    /// Forgets an attempt whose outcome the journal now has.
    pub fn settle(&self, key: &str) {
        self.totals().by_attempt.remove(key);
    }

    pub fn note(&self, key: &str, spent: Usage) {
        self.totals().by_attempt.insert(key.into(), spent);
    }

    /// Whether `agent` has to stop. One that limits its own cost can use all of its share.
    fn stops(&self, agent: &Worker) -> bool {
        let Totals { left, by_attempt } = &*self.totals();
        let rest = by_attempt.values().fold(*left, |left, spent| left.less(*spent));
        let microusd = if agent.limits_its_cost() { left.microusd } else { rest.microusd };
        Caps { microusd, ..rest }.is_used_up()
    }

    fn totals(&self) -> MutexGuard<'_, Totals> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl AttemptRunner {
    /// Runs `work`, which is `agent` at `task`, and tells it to stop when the runner is told to or
    /// a cap is reached. Also says whether a cap was.
    pub async fn metered<T>(
        &self,
        task: Task,
        agent: Option<&Worker>,
        work: impl AsyncFnOnce(&watch::Receiver<bool>) -> T,
    ) -> (T, bool) {
        let is_capped = self.context.ledger.totals().left != Caps::default();
        let Some(agent) = agent.filter(|_| is_capped || self.job.is_probe) else {
            return (work(&self.stop).await, false);
        };
        let (ledger, mut is_probing) = (&self.context.ledger, self.job.is_probe);
        let session = self.job.session.as_ref().filter(|_| matches!(task, Task::Leg | Task::Gate));
        let mut meter = Meter::new(agent, &self.step_of(task), session, &self.report_file(task));
        let mut is_at_cap = ledger.stops(agent);
        let (stop, stopped) = watch::channel(is_at_cap || *self.stop.borrow());
        let count = async {
            loop {
                tokio::time::sleep(TICK).await;
                let mut spent = meter.read();
                if spent.tokens > 0 && std::mem::take(&mut is_probing) {
                    let (node, attempt) =
                        (self.job.packet.node.id.clone(), self.job.packet.attempt);
                    let _ = self.context.news.send(FlightEvent::WorkerAnswered { node, attempt });
                }
                if agent.limits_its_cost() {
                    spent.microusd = spent.microusd.max(self.job.share.in_full().microusd);
                }
                ledger.note(&self.key, spent);
                is_at_cap |= !*stop.borrow() && ledger.stops(agent);
                if is_at_cap || *self.stop.borrow() {
                    stop.send_replace(true);
                }
            }
        };
        let outcome =
            tokio::select! { biased; outcome = work(&stopped) => outcome, never = count => never };
        (outcome, is_at_cap)
    }
}
