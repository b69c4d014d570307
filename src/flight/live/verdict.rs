//! Takes a runner from its worker's start to the event that says how it went.

use super::runner::{AttemptRunner, succeeded};
use crate::base::{credential, text};
use crate::flight::event::{Failure, FailureKind, FlightEvent, Pause, Receipt, Work};
use crate::flight::phase::Stage;
use crate::flight::report::Report;
use crate::worker::{self, Ending, Reply, Step, Trouble, blocking};
use crate::{Digest, Error, Result, Timestamp};

/// An agent that is still out of quota after this many waits is not going to get any.
const DEFERRALS: u32 = 200;

/// The events that end a runner.
pub type Outcome = Vec<FlightEvent>;

/// Why a runner ends without its node being done.
pub enum Setback {
    Fail(Failure),
    /// Its agent cannot work for now; with a `pause`, not until a person has acted.
    Defer {
        until: Timestamp,
        reason: String,
        pause: Option<Pause>,
    },
}

impl<T: Into<Failure>> From<T> for Setback {
    fn from(failure: T) -> Self {
        Self::Fail(failure.into())
    }
}

impl AttemptRunner {
    /// Does the node's work. Unless it is `fresh`, another driver started it, and it is only followed.
    pub async fn fly(&self, fresh: bool) -> Outcome {
        let mut receipt = Receipt::default();
        let ended = async {
            let report = self.work(fresh, &mut receipt).await?;
            self.conclude(&report, self.packet.node.run.is_none(), &mut receipt).await
        };
        let ended = ended.await;
        self.close(ended, receipt).await
    }

    /// Concludes work that an outside conductor has done, or failed to do.
    pub async fn hand_back(&self, report: &Report, failure: Option<Failure>) -> Outcome {
        let mut receipt = Receipt {
            usage: report.usage,
            cold_questions: report.cold_questions.clone(),
            ..Receipt::default()
        };
        let ended = match failure {
            Some(failure) => Err(failure.into()),
            None => self.conclude(report, false, &mut receipt).await,
        };
        self.close(ended, receipt).await
    }

    async fn work(&self, fresh: bool, receipt: &mut Receipt) -> Result<Report, Setback> {
        let (node, step) = (&self.packet.node, self.work_step());
        // A deferred attempt's worker has been heard already. To read it again would defer it again.
        let is_deferred = self.is_deferred();
        if is_deferred || !fresh && !step.exists() && !self.step("artifact").exists() {
            self.step("setup").end().await;
            let ending = if is_deferred || self.stage == Stage::Claimed {
                Ending::Stopped
            } else {
                Ending::Vanished
            };
            succeeded(ending, "its worker", FailureKind::Worker)?;
        }
        let has_worker = node.run.is_some() || node.needs_agent();
        if fresh && !self.packet.continued && (has_worker || self.makes_artifact()) {
            self.prepare().await?;
        }
        if !has_worker {
            return Ok(Report::default());
        }
        let ending = match fresh {
            true => {
                self.run(&step, self.worker_launch(self.packet.task, node.run.as_deref())?).await?
            }
            false => self.adopt(&step).await,
        };
        self.collect(step, ending, node.run.is_none(), receipt).await
    }

    /// Reads what a worker left. What it spent goes on the receipt however it ended.
    pub async fn collect(
        &self,
        step: Step,
        ending: Ending,
        by_agent: bool,
        receipt: &mut Receipt,
    ) -> Result<Report, Setback> {
        let file = self.context.dir.report(&self.key);
        let reply = match self.agent.clone().filter(|_| by_agent) {
            Some(agent) => blocking(move || agent.reply(&step, ending, &file)).await,
            None => Reply::from_file(&file),
        };
        let (reply, unreadable) =
            reply.map_or_else(|error| (Reply::default(), Some(error)), |reply| (reply, None));
        let report = unreadable
            .map_or_else(|| Report::read(reply.report.as_deref().unwrap_or_default()), Err);
        let tidy = |text: &str| credential::excerpt(text, 300);
        receipt.usage += reply.usage;
        receipt.denied_tools.extend(reply.denied_tools.iter().take(20).map(|tool| tidy(tool)));
        if let Ok(report) = &report {
            receipt.usage += report.usage;
            receipt.cold_questions.extend(report.cold_questions.iter().cloned());
        }

        let now = Timestamp::now();
        match reply.trouble {
            Some(Trouble::Login(message)) => {
                return Err(Setback::Defer {
                    until: now,
                    reason: tidy(&message),
                    pause: Some(Pause::Login),
                });
            }
            Some(Trouble::Quota { message, resets_at }) if self.deferrals < DEFERRALS => {
                let asked = report
                    .ok()
                    .and_then(|report| report.retry_after_secs)
                    .map(|secs| now.plus_secs(secs));
                let backoff = now.plus_secs((15 << self.deferrals.min(7)).min(1800));
                let until = resets_at.filter(|reset| *reset > now).or(asked).unwrap_or(backoff);
                return Err(Setback::Defer { until, reason: tidy(&message), pause: None });
            }
            Some(Trouble::Quota { message, .. } | Trouble::Other(message))
                if matches!(ending, Ending::Exited(_)) =>
            {
                return Err(Failure::new(
                    FailureKind::Worker,
                    format!("its agent failed: {}", tidy(&message)),
                )
                .into());
            }
            _ => {}
        }
        succeeded(ending, if by_agent { "its agent" } else { "its command" }, FailureKind::Worker)?;
        let unusable = |error: Error| {
            format!("{} ({})", credential::mask(&error.to_string()), error.hints().join("; "))
        };
        Ok(report.map_err(|error| {
            Failure::new(FailureKind::Report, text::clip(&unusable(error), 2000))
        })?)
    }

    /// Judges a report, and runs the check unless that has to wait for the merge.
    async fn conclude(
        &self,
        report: &Report,
        by_agent: bool,
        receipt: &mut Receipt,
    ) -> Result<FlightEvent, Setback> {
        let spec = &self.packet.node;
        let (node, attempt) = (spec.id.clone(), self.packet.attempt);
        if spec.is_expensive() {
            return self.park(None, receipt).await;
        }
        if spec.gate.is_some() {
            let decision = report.decision_at(spec)?;
            self.check().await?;
            return Ok(FlightEvent::GateDecided {
                node,
                attempt,
                decision,
                receipt: self.seal(receipt).await,
            });
        }
        let mut work = report.work(by_agent)?;
        let changes = self.changes().await?;
        work.changed_lines = changes.as_ref().map_or(0, |changes| changes.lines);
        match changes {
            Some(changes) if spec.is_mutating() => {
                let branch = self.keep(changes, work.what_proved.as_deref()).await?;
                return Ok(FlightEvent::LegDelivered {
                    node,
                    attempt,
                    work,
                    branch,
                    receipt: self.seal(receipt).await,
                });
            }
            Some(changes) if !changes.files.is_empty() => {
                work = Work { patch: Some(self.keep_as_patch(changes).await?), ..work }
            }
            _ => {}
        }
        self.check().await?;
        Ok(FlightEvent::LegDone {
            node,
            attempt,
            work,
            commit: None,
            receipt: self.seal(receipt).await,
        })
    }

    pub async fn check(&self) -> Result<(), Failure> {
        match &self.packet.node.check {
            Some(check) => self.run_to_success("check", check, FailureKind::Check).await,
            None => Ok(()),
        }
    }

    /// Turns a setback into events, keeping whatever work there is.
    pub async fn close(
        &self,
        ended: Result<FlightEvent, Setback>,
        mut receipt: Receipt,
    ) -> Outcome {
        let (node, attempt) = (self.packet.node.id.clone(), self.packet.attempt);
        let ended = match ended {
            // A gate never fails: what its worker could not decide goes to a person.
            Err(Setback::Fail(failure))
                if self.packet.node.gate.is_some() && failure.kind != FailureKind::Lost =>
            {
                self.park(Some(failure.message), &mut receipt).await
            }
            ended => ended,
        };
        match ended {
            Ok(event) => vec![event],
            Err(Setback::Defer { until, reason, pause }) => {
                let deferred = FlightEvent::AttemptDeferred {
                    node,
                    attempt,
                    until,
                    reason,
                    receipt: self.seal(&mut receipt).await,
                };
                [deferred]
                    .into_iter()
                    .chain(pause.map(|reason| FlightEvent::FlightPaused { reason }))
                    .collect()
            }
            Err(Setback::Fail(mut failure)) => {
                self.salvage(&mut failure).await;
                let log = self.context.dir.log(&self.key);
                failure.tail = match self.agent.as_ref().filter(|_| self.packet.node.run.is_none())
                {
                    Some(agent) => agent.tail(&log),
                    None => worker::tail(&log),
                };
                failure.files.truncate(100);
                let receipt = self.seal(&mut receipt).await;
                vec![match failure.kind {
                    FailureKind::Lost => {
                        FlightEvent::AttemptLost { node, attempt, failure, receipt }
                    }
                    _ => FlightEvent::LegFailed { node, attempt, failure, receipt },
                }]
            }
        }
    }

    /// The receipt so far, with the digest of the log.
    pub async fn seal(&self, receipt: &mut Receipt) -> Receipt {
        /// Below this, hashing costs less than handing it to another thread.
        const SMALL_LOG_BYTES: u64 = 256 << 10;
        let log = self.context.dir.log(&self.key);
        let digest = match log.metadata().map_or(0, |log| log.len()) {
            0 => None,
            1..SMALL_LOG_BYTES => Digest::of_file(&log).ok(),
            _ => blocking(move || Digest::of_file(&log)).await.ok(),
        };
        Receipt { log: digest, ..std::mem::take(receipt) }
    }
}
