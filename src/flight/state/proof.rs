//! What a flight remembers of its checks: the tests that legs are held to, and the doubts that are open.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::phase::NodeStatus;
use super::{Checkpoint, Evidence, Flight, Learned};
use crate::Digest;
use crate::base::json::to_json;
use crate::flight::event::{Doubt, Failure, Green, Proof, Work};
use crate::flight::graph::{Dag, Id, Ix};
use crate::git::facts::CommitId;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checks {
    /// Where the graph's check, as it is now, last passed.
    pub green: Option<Green>,
    /// Why the branch itself is red, until the flight is resumed.
    pub red: Option<Failure>,
    /// The leg whose check ran last, if that was in a folder with a cache.
    pub warm: Option<Id>,
    /// The tests as they were at first, and before the latest leg that rewrote any. A leg that only
    /// loosens a test passes it, so the legs after it have to pass the earlier version too.
    pub held: Vec<Snapshot>,
    /// The position of each checkpoint whose doubts are open, by its node.
    pub doubted: BTreeMap<Id, usize>,
}

/// The tests of one commit, with some files as other commits have them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub commit: CommitId,
    pub replaced: BTreeMap<String, CommitId>,
}

/// How closely a landing deserves to be read, the closest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Doubted,
    /// A person accepted a failure or a doubt.
    Overridden,
    /// There is only the agent's word for the leg.
    Claimed,
    Checked,
    Proved,
}

impl Snapshot {
    pub fn of(commit: &CommitId) -> Self {
        Self { commit: commit.clone(), replaced: BTreeMap::new() }
    }

    /// The commit that has its version of `file`.
    pub fn source_of(&self, file: &str) -> &CommitId {
        self.replaced.get(file).unwrap_or(&self.commit)
    }
}

impl Checks {
    /// Takes in the proof of the leg that has landed `commit`.
    pub fn hold(&mut self, Proof { rewrote, excused, lapsed, .. }: &Proof, commit: &CommitId) {
        self.held.retain(|snapshot| !lapsed.contains(&snapshot.commit));
        if let Some(parent) =
            rewrote.as_ref().filter(|it| self.held.iter().all(|held| held.commit != **it))
        {
            self.held.truncate(1);
            self.held.push(Snapshot::of(parent));
        }
        for snapshot in &mut self.held {
            snapshot.replaced.extend(excused.iter().map(|file| (file.clone(), commit.clone())));
        }
        if self.held.is_empty() {
            self.held.push(Snapshot::of(commit));
        }
    }
}

impl Checkpoint {
    pub fn work(&self) -> Option<&Work> {
        match &self.learned {
            Learned::Leg { work, .. } => Some(work),
            Learned::Gate { .. } => None,
        }
    }

    /// Open or not.
    pub fn doubts(&self) -> &[Doubt] {
        self.work().and_then(|work| work.proof.as_ref()).map_or(&[], |proof| &proof.doubts)
    }
}

impl Flight {
    /// The checkpoints whose doubts are open, oldest first.
    pub fn doubted(&self) -> Vec<&Checkpoint> {
        let mut positions = Vec::from_iter(self.checks.doubted.values());
        positions.sort();
        positions.into_iter().map(|at| &self.checkpoints[*at]).collect()
    }

    /// The legs that wait for a person to accept their doubts. One that is being revised does not.
    pub fn awaiting_acceptance(&self) -> impl Iterator<Item = Ix> {
        let legs =
            self.doubted().into_iter().filter_map(|checkpoint| self.route().find(&checkpoint.node));
        legs.filter(|ix| matches!(self.board[*ix].status(), NodeStatus::Done | NodeStatus::Pruned))
    }

    pub fn open_doubts(&self, node: &Id) -> &[Doubt] {
        self.checks.doubted.get(node).map_or(&[], |at| self.checkpoints[*at].doubts())
    }

    /// `None` for a gate.
    pub fn grade(&self, checkpoint: &Checkpoint) -> Option<Grade> {
        let Learned::Leg { work, evidence, .. } = &checkpoint.learned else { return None };
        let open =
            self.checks.doubted.get(&checkpoint.node).map(|at| self.checkpoints[*at].attempt);
        Some(match evidence {
            _ if open == Some(checkpoint.attempt) => Grade::Doubted,
            _ if work.accepted_by.is_some() || checkpoint.doubts_accepted_by.is_some() => {
                Grade::Overridden
            }
            _ if work.proof.as_ref().is_some_and(|proof| proof.proved) => Grade::Proved,
            Evidence::Claim => Grade::Claimed,
            Evidence::Check | Evidence::GraphCheck | Evidence::Exit | Evidence::Person => {
                Grade::Checked
            }
        })
    }

    /// Every landing, oldest first.
    pub fn landings(&self) -> impl DoubleEndedIterator<Item = (&Id, &Work, &CommitId)> {
        self.checkpoints.iter().filter_map(|it| match &it.learned {
            Learned::Leg { work, commit: Some(commit), .. } => Some((&it.node, work, commit)),
            _ => None,
        })
    }

    /// Each of a node's landings, oldest first.
    pub fn landings_of(&self, ix: Ix) -> impl Iterator<Item = (&Checkpoint, &Work, &CommitId)> {
        let history = self.history(ix);
        let positions = history.earlier_checkpoints.iter().chain(&history.checkpoint);
        positions.map(|at| &self.checkpoints[*at]).filter_map(|checkpoint| {
            let Learned::Leg { work, commit: Some(commit), .. } = &checkpoint.learned else {
                return None;
            };
            Some((checkpoint, work, commit))
        })
    }

    /// The digest of all that decides whether the node's work may land.
    pub fn rules_for(&self, ix: Ix) -> Digest {
        let Dag { setup, check, workdir, protect, tests, .. } = &*self.route().plan.dag;
        let rules =
            (setup, check, workdir, protect, tests, &self.node(ix).check, &self.checks.held);
        Digest::of(to_json(&rules).as_bytes())
    }

    /// Whether all that is left is to see that the tip passes without a cache too.
    pub fn owes_final_check(&self) -> bool {
        let settled = self.board.count(NodeStatus::Done) + self.board.count(NodeStatus::Pruned);
        self.checks.warm.is_some() && settled == self.route().len() && self.ended.is_none()
    }
}

impl Grade {
    pub fn title(self) -> &'static str {
        match self {
            Self::Doubted => "Doubts",
            Self::Overridden => "Accepted by a person",
            Self::Claimed => "On their agent's word",
            Self::Checked => "Checked, not proved",
            Self::Proved => "Proved",
        }
    }
}
