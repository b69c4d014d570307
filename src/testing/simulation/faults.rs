//! What goes wrong, and when. Each seed has its own few kinds, so that none drowns out the rest.

use std::collections::BTreeMap;

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// A process is killed between two operations on the journal's file, or while it waits.
    Crash,
    /// A crash just before or just after a commit or an effect.
    CrashAtEffect,
    PowerCut,
    IoError,
    FullDisk,
    ClockRunsBackwards,
    WorkerFails,
    WorkerDies,
    WorkerHangs,
    /// A worker's shell dies, and a child of it writes a report long after.
    WorkerReportsLate,
    QuotaStop,
    Outage,
    /// A worker leaves a file beside which every check is red.
    WorkerBreaksChecks,
    /// A worker changes the tests so that they pass beside such a file.
    WorkerBendsTests,
    /// A worker adds a test that passes without its work too.
    WorkerTestsNothing,
    ReviewerRefuses,
    GitHangs,
    /// A worker changes a file that a person changes on the flight's branch meanwhile.
    Conflict,
    PersonCommits,
    /// A person takes the newest commit off the flight's branch.
    PersonResets,
}

pub type Tally = BTreeMap<Fault, u64>;

impl Fault {
    pub const ALL: [Self; 20] = [
        Self::Crash,
        Self::CrashAtEffect,
        Self::PowerCut,
        Self::IoError,
        Self::FullDisk,
        Self::ClockRunsBackwards,
        Self::WorkerFails,
        Self::WorkerDies,
        Self::WorkerHangs,
        Self::WorkerReportsLate,
        Self::QuotaStop,
        Self::Outage,
        Self::WorkerBreaksChecks,
        Self::WorkerBendsTests,
        Self::WorkerTestsNothing,
        Self::ReviewerRefuses,
        Self::GitHangs,
        Self::Conflict,
        Self::PersonCommits,
        Self::PersonResets,
    ];

    /// One in how many of its chances it takes. A disk gives far more chances than a worker.
    fn rarity(self) -> u32 {
        match self {
            Self::Crash | Self::PowerCut | Self::IoError | Self::FullDisk => 250,
            Self::CrashAtEffect | Self::ClockRunsBackwards => 25,
            Self::GitHangs => 60,
            Self::ReviewerRefuses | Self::WorkerBreaksChecks => 2,
            Self::WorkerBendsTests | Self::WorkerTestsNothing => 2,
            _ => 6,
        }
    }
}

pub struct Faults {
    rng: Rng,
    possible: Vec<Fault>,
    left: u32,
    pub tally: Tally,
}

impl Faults {
    pub fn new(mut rng: Rng) -> Self {
        let possible = Fault::ALL.into_iter().filter(|_| rng.bool()).collect();
        Self { left: rng.u32(1..16), rng, possible, tally: Tally::new() }
    }

    /// The one of `candidates` that strikes now, if any does.
    pub fn strike(&mut self, candidates: &[Fault]) -> Option<Fault> {
        let mut possible =
            candidates.iter().filter(|it| self.left > 0 && self.possible.contains(it));
        let fault = *possible.find(|fault| self.rng.u32(..fault.rarity()) == 0)?;
        self.left -= 1;
        *self.tally.entry(fault).or_default() += 1;
        Some(fault)
    }

    pub fn stop(&mut self) {
        self.left = 0;
    }

    pub fn have_stopped(&self) -> bool {
        self.left == 0
    }
}
