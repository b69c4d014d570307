//! What a node's attempts made that did not land, and where each piece is.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Flight;
use super::history::History;
use crate::Digest;
use crate::flight::event::FlightEvent;
use crate::git::facts::BranchName;

/// The number of any attempt that the journal does not know of. Real ones count from 1.
const UNRECORDED: u32 = 0;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kept {
    pub attempt: u32,
    pub what: What,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum What {
    /// The attempt's files and the commits that led to them, with what its worker had said of them.
    Work { branch: BranchName, what_proved: Option<String> },
    /// A stash, or commits that its `HEAD` had left behind.
    Stray { branch: BranchName },
    /// The attempt's whole folder.
    Rescued { folder: String },
}

impl Kept {
    pub fn branch(&self) -> Option<&BranchName> {
        match &self.what {
            What::Work { branch, .. } | What::Stray { branch } => Some(branch),
            What::Rescued { .. } => None,
        }
    }
}

impl History {
    /// Notes all that an event of the running attempt says was kept.
    pub fn keep(&mut self, event: &FlightEvent) {
        use FlightEvent as E;
        let Some(receipt) = event.receipt() else { return };
        let work = |branch: &BranchName, what_proved: &Option<String>| What::Work {
            branch: branch.clone(),
            what_proved: what_proved.clone(),
        };
        let mut pieces = Vec::from_iter(receipt.branch.iter().map(|branch| work(branch, &None)));
        match event {
            E::AttemptLost { failure, .. } | E::LegFailed { failure, .. } => {
                pieces.extend(failure.branch.iter().map(|it| work(it, &failure.what_proved)))
            }
            E::LegDone { work, .. } => {
                // What the attempt had done before a wait is part of what it has done now.
                let attempt = self.attempt;
                self.kept
                    .retain(|it| it.attempt != attempt || !matches!(it.what, What::Work { .. }));
                self.patch = work.patch;
            }
            E::GateParked { artifact, .. } => self.page = *artifact,
            _ => {}
        }
        pieces.extend(receipt.strays.iter().map(|branch| What::Stray { branch: branch.clone() }));
        pieces
            .extend(receipt.rescued.iter().map(|folder| What::Rescued { folder: folder.clone() }));
        for piece in pieces.into_iter().map(|what| Kept { attempt: self.attempt, what }) {
            // A branch that was accepted and failed again is still the work of the attempt that made it.
            match self
                .kept
                .iter_mut()
                .find(|it| it.branch().is_some() && it.branch() == piece.branch())
            {
                Some(known) => known.what = piece.what,
                None => self.kept.push(piece),
            }
        }
        self.patch = receipt.patch.or(self.patch);
        self.changed_outside.extend(receipt.changed_outside.iter().cloned());
    }

    pub fn keep_unrecorded(&mut self, folders: Vec<String>, branches: Vec<BranchName>) {
        let folders = folders.into_iter().map(|folder| What::Rescued { folder });
        let pieces = folders.chain(branches.into_iter().map(|branch| What::Stray { branch }));
        self.kept.extend(pieces.map(|what| Kept { attempt: UNRECORDED, what }));
    }

    /// The branches that hold whole attempts, newest first.
    pub fn kept_branches(&self) -> impl Iterator<Item = &BranchName> {
        let whole = self.kept.iter().rev().filter(|kept| matches!(kept.what, What::Work { .. }));
        whole.filter_map(Kept::branch)
    }

    /// The branch with the newest work that the latest attempt goes on from.
    pub fn earlier_work(&self) -> Option<&BranchName> {
        self.kept_in_line().find(|kept| matches!(kept.what, What::Work { .. }))?.branch()
    }

    pub fn strays_of(&self, attempt: u32) -> usize {
        let strays = self.kept.iter().filter(|kept| matches!(kept.what, What::Stray { .. }));
        strays.filter(|kept| kept.attempt == attempt).count()
    }

    pub fn proved_by(&self, kept_on: &BranchName) -> Option<String> {
        self.kept.iter().find_map(|kept| match &kept.what {
            What::Work { branch, what_proved } if branch == kept_on => what_proved.clone(),
            _ => None,
        })
    }
}

impl Flight {
    /// Each page and patch, as its place in the flight's folder and its digest.
    pub fn artifacts(&self) -> impl Iterator<Item = (String, Digest)> {
        self.histories.iter().flat_map(|(node, history)| {
            let page = history.page.map(|digest| (Self::artifact_file(node), digest));
            page.into_iter().chain(history.patch.map(|digest| (Self::patch_file(node), digest)))
        })
    }
}

impl fmt::Display for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let attempt = match self.attempt {
            UNRECORDED => "an attempt that the journal does not know of".into(),
            number => format!("attempt {number}"),
        };
        match &self.what {
            What::Work { branch, .. } => {
                write!(f, "the work of {attempt} is kept on branch {branch}")
            }
            What::Stray { branch } => {
                write!(f, "a stash or a stray commit of {attempt} is kept on branch {branch}")
            }
            What::Rescued { folder } => {
                write!(f, "the folder of {attempt} is kept as {folder}")
            }
        }
    }
}
