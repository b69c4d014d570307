//! Which journal format each flight event needs.

use super::{Failure, FailureKind, FlightEvent, Pause, Receipt, Retry, Wait, Work};
use crate::flight::graph::{Dag, Node};
use crate::flight::state::settings::{Pool, Settings};

impl FlightEvent {
    /// The oldest format that has this event with these fields.
    pub fn format(&self) -> u32 {
        use FlightEvent as E;
        let is_new = match self {
            E::BranchDiverged(_) | E::BranchMended {} | E::BranchSynced { .. } => true,
            E::LegApproved { .. } | E::RepairGranted { .. } | E::LegRevised { .. } => true,
            E::WorkerChanged { .. } | E::WorkerAnswered { .. } => true,
            E::AttemptDeferred { cause, .. } => *cause != Wait::Quota,
            E::AttemptStalled { shortage, .. } => shortage.is_some(),
            E::FlightPaused { reason } => *reason == Pause::Cap,
            E::FlightArmed(arming) => {
                let names_origin = arming.branch.as_ref().is_some_and(|it| it.from.is_some());
                names_origin || arming.graph.is_new() || arming.settings.is_new()
            }
            E::SettingsChanged { settings } => settings.is_new(),
            E::NodeRetried(retry) => *retry != Retry::of(retry.node.clone()),
            E::GraphAmended { graph } => graph.is_new(),
            E::LegDelivered { work, start, .. } => work.is_new() || start.is_some(),
            E::LegDone { work, .. } => work.is_new(),
            E::AttemptLost { failure, .. } | E::LegFailed { failure, .. } => failure.is_new(),
            E::LegAccepted { branch, .. } => branch.is_some(),
            _ => false,
        };
        if is_new || self.receipt().is_some_and(Receipt::is_new) { 2 } else { 1 }
    }
}

/// Each of these compares a value with its own format 1 fields, so a field that is added later counts
/// as new without being listed.
trait InFormatOne: PartialEq + Sized {
    fn in_format_one(&self) -> Self;

    fn is_new(&self) -> bool {
        self.in_format_one() != *self
    }
}

impl InFormatOne for Dag {
    fn in_format_one(&self) -> Self {
        let Self { setup, nodes, paths, pruned, .. } = self.clone();
        let old = |node| {
            let Node { id, description, hypothesis, mvt, done_condition, mutating, .. } = node;
            let Node { run, check, timeout_secs, max_changed_lines, queue, gate, .. } = node;
            let node = Node { run, check, timeout_secs, max_changed_lines, ..Node::default() };
            Node { id, description, hypothesis, mvt, done_condition, mutating, queue, gate, ..node }
        };
        Self {
            setup,
            nodes: nodes.into_iter().map(old).collect(),
            paths,
            pruned,
            ..Self::default()
        }
    }
}

impl InFormatOne for Settings {
    fn in_format_one(&self) -> Self {
        let Self { jobs, max_waves, stall_secs, worker, budget, notify, pool, .. } = self.clone();
        let pool = pool.map(|pool| Pool { checks: false, ..pool });
        let worker = worker.filter(|worker| worker.is_in_format_one());
        Self { jobs, max_waves, stall_secs, worker, budget, notify, pool, ..Self::default() }
    }
}

impl InFormatOne for Receipt {
    fn in_format_one(&self) -> Self {
        let Self { log, usage, denied_tools, cold_questions, .. } = self.clone();
        Self { log, usage, denied_tools, cold_questions, ..Self::default() }
    }
}

impl InFormatOne for Work {
    fn in_format_one(&self) -> Self {
        let Self { what_proved, mvt_overrun, changed_lines, patch, .. } = self.clone();
        Self { what_proved, mvt_overrun, changed_lines, patch, ..Self::default() }
    }
}

impl InFormatOne for Failure {
    fn in_format_one(&self) -> Self {
        use FailureKind as K;
        let Self { kind, message, files, tail, branch, .. } = self.clone();
        let old = [K::Setup, K::Worker, K::Timeout, K::Report, K::Check, K::Conflict, K::Lost];
        let kind = if old.contains(&kind) { kind } else { K::Engine };
        Self { files, tail, branch, ..Self::new(kind, message) }
    }
}
