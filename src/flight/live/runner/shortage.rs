//! Waits while the machine is short of disk space, file descriptors or a temporary folder.

use std::time::Duration;

use super::{AttemptRunner, RunContext};
use crate::flight::attempt::Observation;
use crate::system::resources;
use crate::worker::{Ending, Pulse};

const LOOK: Duration = Duration::from_secs(1);

impl RunContext {
    pub fn shortage(&self) -> Option<String> {
        resources::shortage(&[self.dir.path(), &self.workspace])
    }
}

impl AttemptRunner {
    pub async fn await_resources(&self, reported: Option<String>) -> Observation {
        let Some(shortage) = self.context.shortage().or(reported) else {
            return Observation::Waited(None);
        };
        if self.is_stalled() {
            self.tell(Pulse::Revived);
        }
        self.tell_of(Pulse::Stalled { quiet_secs: 0 }, Some(shortage.clone()));
        loop {
            tokio::time::sleep(LOOK).await;
            if *self.stop.borrow() {
                return Observation::Ended(Ending::Stopped);
            } else if self.context.shortage().is_none() {
                self.tell(Pulse::Revived);
                return Observation::Waited(Some(shortage));
            }
        }
    }
}
