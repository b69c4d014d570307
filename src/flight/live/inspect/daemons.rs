//! The processes that a flight's attempts have left running.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::Result;
use crate::flight::attempt::{AttemptKey, attempt_key};
use crate::flight::live::Handle;
use crate::system::processes::Process;
use crate::worker::{self, block_on};

#[derive(Debug, Serialize)]
pub struct Daemon {
    /// The attempt that started it, as `NODE.ATTEMPT`.
    pub attempt: String,
    pub process: i32,
    pub program: String,
}

impl Handle<'_> {
    /// What attempts that are over have left running, without each one's children.
    pub fn daemons(&self) -> Vec<Daemon> {
        let mut left = worker::processes_of(&self.dir.steps());
        let running = if left.is_empty() { BTreeSet::new() } else { self.running_attempts() };
        left.retain(|(_, step)| !running.contains(attempt_of(step)));
        let ids: BTreeSet<i32> = left.iter().map(|(process, _)| process.id.as_raw_pid()).collect();
        let daemon = |(process, step): &(Process, String)| Daemon {
            attempt: attempt_of(step).into(),
            process: process.id.as_raw_pid(),
            program: process.program.clone(),
        };
        left.iter().filter(|(process, _)| !ids.contains(&process.parent)).map(daemon).collect()
    }

    /// Ends the [`daemons`](Self::daemons) and their children, and gives them. Running attempts are spared.
    pub fn end_daemons(&mut self) -> Result<Vec<Daemon>> {
        self.catch_up()?;
        let daemons = self.daemons();
        let over: BTreeSet<&str> = daemons.iter().map(|daemon| daemon.attempt.as_str()).collect();
        if !over.is_empty() {
            block_on(async {
                worker::end_processes(&self.dir.steps(), |it| over.contains(attempt_of(it))).await;
                Ok(())
            })?;
        }
        Ok(daemons)
    }

    /// The attempts that the journal has as running, and any that has started since it was read.
    fn running_attempts(&self) -> BTreeSet<AttemptKey> {
        let flight = self.flight();
        let key = |ix| attempt_key(flight.route().id(ix), flight.history(ix).attempt);
        let steps = self.dir.scratch_files().filter(|(key, file)| {
            worker::Step { status: file.clone(), log: self.dir.log(key) }.is_running()
        });
        flight.board.running().map(key).chain(steps.map(|(key, _)| key)).collect()
    }
}

fn attempt_of(step: &str) -> &str {
    step.split('@').next().unwrap_or_default()
}
