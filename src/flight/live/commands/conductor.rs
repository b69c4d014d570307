//! For an outside conductor, which runs the legs itself and leaves the rules to contrail.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use crate::Result;
use crate::base::error::require;
use crate::base::{credential, text};
use crate::flight::attempt::packet::Packet;
use crate::flight::attempt::report::Report;
use crate::flight::attempt::{Entry, Job, Place};
use crate::flight::event::{Failure, FailureKind, Pause};
use crate::flight::graph::Id;
use crate::flight::live::driver::Drive;
use crate::flight::live::flight_dir::DriverLock;
use crate::flight::live::runner::{AttemptRunner, RunContext};
use crate::flight::live::{Endpoints, Handle};
use crate::flight::schedule::dispatcher::Scope;
use crate::flight::state::phase::{Phase, Stage};
use crate::git::Repository;
use crate::worker::block_on;

/// A node that is the conductor's to run.
#[derive(Serialize)]
pub struct Claim {
    #[serde(flatten)]
    pub packet: Packet,
    /// Where to do the work.
    pub workdir: PathBuf,
    pub prompt: String,
}

impl Handle<'_> {
    /// Parks the expensive gates that are due, and claims every other node that is ready.
    ///
    /// A conductor asks in a loop, so a person's pause holds unless it is told to `resume`.
    pub fn claim(&mut self, resume: bool, endpoints: &Endpoints) -> Result<Vec<Claim>> {
        let (_turn, lock) = self.conductors_turn()?;
        if resume || self.flight().paused != Some(Pause::Interrupted) {
            self.lift_pause()?;
        }
        let before = self.flight().version;
        self.drive(lock, Drive::new(Scope::Conduct, endpoints, &mut ()))?;
        let flight = self.flight();
        let repository = flight.branch.as_ref().map(|_| Repository::at(&self.workspace));
        let context = Arc::new(RunContext::new(self.dir.clone(), &self.workspace, repository));
        let claimed = flight
            .stages()
            .filter(|(ix, stage)| **stage == Stage::Claimed && flight.history(*ix).launch > before);
        let claim = |(ix, _)| {
            let mut job = Job::of(flight, ix, flight.tip());
            job.packet.diff = block_on(async { Ok(context.revised_diff(&job).await) })?;
            let packet = job.packet.clone();
            let workdir = AttemptRunner::new(&context, job, Arc::default()).workdir(Place::Work);
            Ok(Claim { workdir, prompt: packet.prompt(), packet })
        };
        claimed.map(claim).collect()
    }

    /// Takes a conductor's report on a claimed node, then checks and lands the work.
    pub fn hand_back(
        &mut self,
        node: &Id,
        attempt: Option<u32>,
        report: &Report,
        failed: Option<&str>,
        endpoints: &Endpoints,
    ) -> Result<()> {
        let (_turn, lock) = self.conductors_turn()?;
        let flight = self.flight();
        let current = flight.history(flight.route().locate(node)?).attempt;
        let ix = flight.running_attempt(node, attempt.unwrap_or(current))?;
        flight.running_attempt(node, report.attempt.unwrap_or(current))?;
        require!(
            attempt.or(report.attempt).is_some() || current == 1,
            "{node} has had several attempts, and the report does not say which it is about";
            "give --attempt, with the number from the packet"
        );
        require!(flight.board[ix] == Phase::Running(Stage::Claimed), "no conductor has claimed {node}"; "run `{}`", flight.command("resume", None));
        let secrets = self.secrets()?;
        let failure = failed.map(|reason| {
            let reason = credential::mask(&secrets.mask(reason));
            Failure::new(FailureKind::Worker, text::clip(&reason, 2000))
        });
        let first = Some((ix, Entry::HandBack(Box::new(report.clone()), failure)));
        self.drive(lock, Drive { first, ..Drive::new(Scope::Land, endpoints, &mut ()) })
    }

    /// A conductor's commands wait for one another, and are refused beside a real driver.
    pub fn conductors_turn(&mut self) -> Result<(File, DriverLock)> {
        self.refuse_imported()?;
        let turn = self.dir.take_turn("conductor.lock")?;
        let lock = self.lock_driver()?;
        self.catch_up().map(|()| (turn, lock))
    }
}
