//! When an action goes wrong because of the machine, as with a full disk, the attempt waits.

use super::report::Report;
use super::{Action, Attempt, Next, Observation, Step};
use crate::Timestamp;
use crate::flight::event::FailureKind;
use crate::worker::Ending;

/// An action that runs the machine short this often is the cause, and no victim.
const WAITS: u32 = 20;
const SYSTEM_SAYS: [&str; 3] =
    ["No space left on device", "Disk quota exceeded", "Too many open files"];

/// An action that went wrong, put aside while the machine is looked at.
#[derive(Debug)]
pub(super) struct Suspect {
    step: Step,
    action: Action,
    seen: Observation,
}

impl Attempt {
    /// Goes on from `seen`, once it is clear that the machine was not to blame for it.
    pub(super) fn unless_short(
        &mut self,
        step: Step,
        action: Action,
        seen: Observation,
        now: Timestamp,
    ) -> Next {
        let is_here = match action {
            Action::Try { .. } => !self.job.pool.as_ref().is_some_and(|pool| pool.checks),
            _ => !matches!(action, Action::Delegate(_) | Action::Rescue | Action::Seal(_)),
        };
        if !(is_here && self.waits < WAITS && has_gone_wrong(&seen)) {
            return self.go_on(step, seen, now);
        }
        // A command's output proves nothing: a test may print these words.
        let reported = match &seen {
            Observation::Failed(failure) => {
                SYSTEM_SAYS.into_iter().find(|it| failure.message.contains(it))
            }
            _ => None,
        };
        let wait = Action::AwaitResources {
            reported: reported.map(|it| format!("the system says: {it}")),
        };
        self.act(Step::AwaitingResources(Box::new(Suspect { step, action, seen })), wait)
    }

    pub(super) fn waited(&mut self, suspect: Suspect, waited: Observation, now: Timestamp) -> Next {
        let Suspect { step, action, seen } = suspect;
        match (waited, seen) {
            (Observation::Waited(None), seen) => self.go_on(step, seen, now),
            // A worker is not simply run again: its bill and its session go on the record first.
            (Observation::Waited(shortage), seen @ Observation::Replied(..)) => {
                self.shortage = shortage;
                self.go_on(step, seen, now)
            }
            (Observation::Waited(_), _) => {
                self.waits += 1;
                self.act(step, action)
            }
            (_, Observation::Replied(_, reply)) => {
                self.go_on(step, Observation::Replied(Ending::Stopped, reply), now)
            }
            (stopped, _) => self.go_on(step, stopped, now),
        }
    }
}

fn has_gone_wrong(seen: &Observation) -> bool {
    match seen {
        _ if seen.ending() == Some(Ending::Stopped) => false,
        Observation::Replied(Ending::SUCCESS, reply) => match &**reply {
            Ok(reply) if reply.trouble.is_none() => {
                let report = Report::read(reply.report.as_deref().unwrap_or_default());
                !report.is_ok_and(|report| report.done_condition_met != Some(false))
            }
            _ => true,
        },
        Observation::Failed(failure) => failure.kind != FailureKind::Lost,
        Observation::Tried(tried) => tried.iter().any(|(_, it)| it.failure.is_some()),
        _ => seen.ending().is_some_and(|ending| ending != Ending::SUCCESS),
    }
}
