//! For an outside conductor, which runs the legs itself and leaves the rules to contrail.

use std::fs::File;
use std::path::PathBuf;

use serde::Serialize;

use crate::Result;
use crate::base::error::require;
use crate::base::{credential, text};
use crate::flight::attempt::packet::Packet;
use crate::flight::attempt::report::Report;
use crate::flight::attempt::{Entry, Place};
use crate::flight::event::{Failure, FailureKind, Pause};
use crate::flight::graph::Id;
use crate::flight::live::driver::{Driver, Scope};
use crate::flight::live::flight_dir::DriverLock;
use crate::flight::live::runner::AttemptRunner;
use crate::flight::live::{Endpoints, Handle};
use crate::flight::state::phase::{Phase, Stage};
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
        block_on(async {
            let mut driver = Driver::new(self, lock, Scope::Conduct, endpoints)?;
            driver.drive(&mut ()).await?;
            let flight = driver.handle.flight();
            let claimed = flight.stages().filter(|(ix, stage)| {
                **stage == Stage::Claimed && flight.history(*ix).launch > before
            });
            let runners: Vec<AttemptRunner> = claimed.map(|(ix, _)| driver.runner(ix)).collect();
            let mut claims = Vec::new();
            for runner in runners {
                let failure = runner.run(Entry::Prepare).await;
                if failure.is_empty() {
                    let (workdir, packet) =
                        (runner.workdir(Place::Work), runner.job.packet.clone());
                    claims.push(Claim { workdir, prompt: packet.prompt(), packet });
                } else {
                    driver.handle.report(failure)?;
                    driver.handle.project();
                }
            }
            Ok(claims)
        })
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
        let failure = failed.map(|reason| {
            let reason = credential::mask(&self.secrets().cover(reason));
            Failure::new(FailureKind::Worker, text::clip(&reason, 2000))
        });
        block_on(async {
            let mut driver = Driver::new(self, lock, Scope::Land, endpoints)?;
            let runner = driver.runner(ix);
            let outcome = runner.run(Entry::HandBack(Box::new(report.clone()), failure)).await;
            driver.take(runner, outcome);
            driver.drive(&mut ()).await
        })
    }

    /// A conductor's commands wait for one another, and are refused beside a real driver.
    pub fn conductors_turn(&mut self) -> Result<(File, DriverLock)> {
        self.refuse_imported()?;
        let turn = self.dir.take_turn("conductor.lock")?;
        let lock = self.lock_driver()?;
        self.catch_up().map(|()| (turn, lock))
    }
}
