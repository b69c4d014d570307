//! Parks a gate for a person, with the page of evidence that they will decide by.

use std::fs;

use super::runner::AttemptRunner;
use super::verdict::Setback;
use crate::base::error::IoContext;
use crate::flight::Flight;
use crate::flight::event::{Failure, FailureKind, FlightEvent, Receipt};
use crate::flight::packet::Task;
use crate::worker::blocking;
use crate::{Digest, Result};

impl AttemptRunner {
    /// Parks a gate, with its artifact if that can be made. Only being stopped prevents it.
    pub async fn park(
        &self,
        note: Option<String>,
        receipt: &mut Receipt,
    ) -> Result<FlightEvent, Setback> {
        let (artifact, trouble) = match self.make_artifact(receipt).await {
            Ok(artifact) => (artifact, None),
            Err(Setback::Fail(failure)) if failure.kind == FailureKind::Lost => {
                return Err(failure.into());
            }
            Err(
                Setback::Fail(Failure { message, .. }) | Setback::Defer { reason: message, .. },
            ) => (None, Some(format!("there is no artifact: {message}"))),
        };
        let note = [note, trouble]
            .into_iter()
            .flatten()
            .reduce(|first, second| format!("{first}; {second}"));
        let (node, attempt) = (self.packet.node.id.clone(), self.packet.attempt);
        Ok(FlightEvent::GateParked {
            node,
            attempt,
            note,
            artifact,
            receipt: self.seal(receipt).await,
        })
    }

    pub fn makes_artifact(&self) -> bool {
        let artifact = self.packet.node.gate.as_ref().and_then(|gate| gate.artifact.as_ref());
        artifact.is_some_and(|artifact| artifact.run.is_some() || self.agent.is_some())
    }

    async fn make_artifact(&self, receipt: &mut Receipt) -> Result<Option<Digest>, Setback> {
        if !self.makes_artifact() {
            return Ok(None);
        }
        let script =
            self.packet.node.gate.as_ref().and_then(|gate| gate.artifact.as_ref()?.run.as_ref());
        let (step, draft) = (self.step("artifact"), self.context.dir.scratch(&self.key, "page"));
        let ending = if step.exists() {
            self.adopt(&step).await
        } else {
            let redirected = script.map(|script| format!("exec >\"$CONTRAIL_ARTIFACT\"\n{script}"));
            let mut launch = self.worker_launch(Task::Artifact, redirected.as_deref())?;
            launch.env.push(("CONTRAIL_ARTIFACT", draft.clone().into()));
            self.run(&step, launch).await?
        };
        if let Some(html) = self.collect(step, ending, script.is_none(), receipt).await?.html {
            fs::write(&draft, html).doing("write", &draft)?;
        }
        if draft.metadata().map_or(0, |page| page.len()) == 0 {
            return Err(Failure::new(FailureKind::Report, "its worker gave no page").into());
        }
        let page = self.artifact_path(&Flight::artifact_file(&self.packet.node.id))?;
        Ok(Some(
            blocking(move || {
                fs::copy(&draft, &page).doing("write", &page).and_then(|_| Digest::of_file(&page))
            })
            .await?,
        ))
    }
}
