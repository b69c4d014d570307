//! Which journal format each flight event needs.
//!
//! No match here has a wildcard, and no struct is read in part, so the compiler asks about each new
//! event, variant and field.

#![deny(clippy::wildcard_enum_match_arm)]

use super::{Arming, Branch, Failure, FailureKind, FlightEvent, Pause, Receipt, Retry, Wait, Work};
use crate::base::sandbox::Sandbox;
use crate::flight::graph::{Dag, Node};
use crate::flight::state::settings::Settings;

/// The newest of several formats. `field => 2` needs format 2 unless the field is empty.
macro_rules! newest {
    ($($part:expr $(=> $format:literal)?),+ $(,)?) => {
        1_u32$(.max(newest!(@one $part $(=> $format)?)))+
    };
    (@one $part:expr) => { $part };
    (@one $part:expr => $format:literal) => {
        if crate::base::json::is_default($part) { 1 } else { $format }
    };
}

impl FlightEvent {
    /// The oldest format that has this event with these fields.
    pub fn format(&self) -> u32 {
        use FlightEvent as E;
        let own = match self {
            E::FlightArmed(arming) => arming.format(),
            E::SettingsChanged { settings } => settings.format(),
            E::GraphAmended { graph } => graph.format(),
            E::AttemptStalled { node: _, attempt: _, quiet_secs: _, shortage } => {
                newest!(shortage => 2)
            }
            E::AttemptDeferred { cause, .. } => cause.format(),
            E::AttemptLost { failure, .. } | E::LegFailed { failure, .. } => failure.format(),
            E::LegDelivered { work, start, .. } => newest!(work.format(), start => 2),
            E::LegDone { work, .. } => work.format(),
            E::LegAccepted { node: _, attempt: _, wave: _, branch } => newest!(branch => 2),
            E::NodeRetried(Retry { node: _, note, from_kept, relayed_by }) => {
                newest!(note => 2, from_kept => 2, relayed_by => 2)
            }
            E::FlightPaused { reason } => reason.format(),
            E::WorkerChanged { cause, .. } => newest!(2, cause.map_or(1, Wait::format)),

            E::AttemptStarted { .. }
            | E::AttemptRevived { .. }
            | E::AttemptContinued { .. }
            | E::GateDecided { .. }
            | E::GateParked { .. }
            | E::GateAnswered(_)
            | E::WaveDone { .. }
            | E::NodeRerouted { .. }
            | E::QuestionFolded { .. }
            | E::FlightResumed {}
            | E::TrancheGranted {}
            | E::FlightAbandoned { .. }
            | E::FlightSuperseded { .. }
            | E::NotificationFailed { .. } => 1,
            E::WorkerAnswered { .. }
            | E::LegApproved { .. }
            | E::RepairGranted { .. }
            | E::LegRevised { .. }
            | E::BranchDiverged(_)
            | E::BranchMended {}
            | E::BranchSynced { .. } => 2,
            E::UnrecordedWorkKept { .. }
            | E::LegJudged { .. }
            | E::LegSteered { .. }
            | E::LegAdded { .. }
            | E::LegsDropped { .. }
            | E::PullPublished(_)
            | E::FollowingSet { .. }
            | E::PullSeen(_)
            | E::ThreadAnswered { .. }
            | E::PullEnded(_)
            | E::DoubtAccepted { .. }
            | E::BranchChecked { .. } => 3,
        };
        own.max(self.receipt().map_or(1, Receipt::format))
    }
}

impl Arming {
    fn format(&self) -> u32 {
        let Self {
            name: _,
            path: _,
            workspace: _,
            conducted: _,
            rehearsal: _,
            forked_from: _,
            branch,
            settings,
            graph,
            found_check,
            green,
        } = self;
        let branch =
            branch.as_ref().map_or(1, |Branch { name: _, base: _, from }| newest!(from => 2));
        newest!(branch, settings.format(), graph.format(), found_check => 3, green => 3)
    }
}

impl Dag {
    fn format(&self) -> u32 {
        let Self {
            setup: _,
            paths: _,
            pruned: _,
            nodes,
            cache,
            setup_inputs,
            check,
            workdir,
            protect,
            defaults,
            tests,
            plan,
            context,
        } = self;
        let nodes = nodes.iter().map(Node::format).max().unwrap_or(1);
        newest!(nodes, cache => 2, setup_inputs => 2, check => 2, workdir => 2, protect => 2, defaults => 2, tests => 3, plan => 3, context => 3)
    }
}

impl Node {
    fn format(&self) -> u32 {
        let Self {
            id: _,
            description: _,
            hypothesis: _,
            mvt: _,
            done_condition: _,
            mutating: _,
            run: _,
            check: _,
            timeout_secs: _,
            max_changed_lines: _,
            queue: _,
            gate: _,
            source,
            repair,
            may_change,
            review,
            worker,
            sandbox,
            tasks,
            also_ticks,
            closes,
        } = self;
        newest!(tasks => 3, also_ticks => 3, closes => 3, source => 2, repair => 2, may_change => 2, review => 2, worker => 2, sandbox => 3)
    }
}

impl Settings {
    fn format(&self) -> u32 {
        let Self {
            jobs: _,
            max_waves: _,
            stall_secs: _,
            budget: _,
            notify: _,
            worker,
            pool,
            sandbox,
            repair,
            reviewer,
            land_jobs,
            check_room,
            profiles,
            fallbacks,
            escalate,
            caps,
            cap_per_leg,
            timeouts,
            proof,
            until,
            keep_quota,
        } = self;
        newest!(until => 3, check_room => 3, keep_quota => 3,
            worker.as_ref().map_or(1, |worker| worker.format()),
            &pool.as_ref().is_some_and(|pool| pool.checks) => 2,
            sandbox.as_ref().map_or(1, Sandbox::format),
            repair => 2, reviewer => 2, land_jobs => 2, profiles => 2,
            fallbacks => 2, escalate => 2, caps => 2, cap_per_leg => 3, timeouts => 3, proof => 3,
        )
    }
}

impl Sandbox {
    fn format(&self) -> u32 {
        let Self {
            allow_write: _,
            allow_read,
            pass_env,
            hidden,
            caches,
            guards_secrets,
            checks_offline,
        } = self;
        newest!(2, allow_read => 3, pass_env => 3, hidden => 3, caches => 3, guards_secrets => 3, checks_offline => 3)
    }
}

impl Receipt {
    fn format(&self) -> u32 {
        let Self {
            log: _,
            usage: _,
            denied_tools: _,
            cold_questions: _,
            unknown,
            worker,
            branch,
            strays,
            rescued,
            patch,
            changed_outside,
            session,
            unchanged,
            week,
        } = self;
        newest!(week => 3,
            unknown => 2, worker => 2, branch => 2, strays => 2, rescued => 2, patch => 2,
            changed_outside => 2, session => 2, unchanged => 2,
        )
    }
}

impl Work {
    fn format(&self) -> u32 {
        let Self {
            what_proved: _,
            mvt_overrun: _,
            changed_lines: _,
            patch: _,
            files,
            needed_ignored,
            accepted_by,
            review,
            waited_secs,
            tests_changed,
            tests,
            warm,
            flaky,
            proof,
            subject,
            replies,
        } = self;
        newest!(replies => 3,subject => 3,
            files => 2, needed_ignored => 2, accepted_by => 2, review => 2, waited_secs => 2,
            tests_changed => 3, tests => 3, warm => 3, flaky => 3, proof => 3,
        )
    }
}

impl Failure {
    fn format(&self) -> u32 {
        use FailureKind as K;
        let Self {
            message: _,
            files: _,
            tail: _,
            branch: _,
            kind,
            command,
            what_proved,
            review,
            denials,
        } = self;
        let kind = match kind {
            K::Setup
            | K::Worker
            | K::Timeout
            | K::Report
            | K::Check
            | K::Conflict
            | K::Engine
            | K::Lost => 1,
            K::Unfinished | K::Unsafe | K::Protected | K::Review | K::Question => 2,
            K::Unproved | K::Message => 3,
        };
        newest!(kind, command => 2, what_proved => 2, review => 2, denials => 3)
    }
}

impl Wait {
    fn format(self) -> u32 {
        match self {
            Self::Quota => 1,
            Self::Outage | Self::Login | Self::Cap | Self::Machine => 2,
            Self::Morning | Self::Note => 3,
        }
    }
}

impl Pause {
    fn format(self) -> u32 {
        match self {
            Self::Interrupted | Self::Budget | Self::Login => 1,
            Self::Cap => 2,
            Self::Red | Self::Morning | Self::Quota => 3,
        }
    }
}
