//! What a person should know about a node although it holds nothing back.

use serde::Serialize;

use super::graph::{Id, Ix};
use super::kept::What;
use super::phase::NodeStatus;
use super::state::{Checkpoint, Flight, Learned};
use crate::base::text;

#[derive(Clone, Debug, Serialize)]
pub struct Remark {
    pub node: Id,
    pub kind: RemarkKind,
    /// It goes on from the node's id.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RemarkKind {
    /// The branch lacks something that the leg's check needed.
    NeededIgnored,
    /// The leg was meant to change files, and changed none.
    ChangedNothing,
    ChangedOutside,
    /// It made something that is kept, and is not on the branch.
    NotLanded,
}

impl RemarkKind {
    pub fn title(self) -> &'static str {
        match self {
            Self::NeededIgnored => "not in a fresh clone",
            Self::ChangedNothing => "nothing landed",
            Self::ChangedOutside => "outside its folder",
            Self::NotLanded => "not landed",
        }
    }
}

impl Flight {
    pub fn remarks(&self) -> Vec<Remark> {
        self.route().nodes().flat_map(|ix| self.remarks_on(ix)).collect()
    }

    pub fn remarks_on(&self, ix: Ix) -> Vec<Remark> {
        use RemarkKind as K;
        let (node, history, mut said) = (self.node(ix), self.history(ix), Vec::new());
        if let Some(Checkpoint { learned: Learned::Leg { work, commit, .. }, .. }) =
            self.checkpoint(ix)
        {
            if !work.needed_ignored.is_empty() {
                let paths = text::list(&work.needed_ignored);
                said.push((K::NeededIgnored, format!("needed ignored files: {paths}")));
            }
            if commit.is_none() && node.is_mutating() && self.branch.is_some() {
                said.push((K::ChangedNothing, "changed nothing".into()));
            }
        }
        if !history.changed_outside.is_empty() {
            let what = text::list(&history.changed_outside);
            said.push((K::ChangedOutside, format!("found these changed while it ran: {what}")));
        }
        if history.patch.is_some() {
            let patch = Self::folder(&self.name).join(Self::patch_file(&node.id));
            let what = if node.gate.is_some() { "is a gate" } else { "is not mutating" };
            said.push((K::NotLanded, format!("{what}; its changes are in {}", patch.display())));
        }
        // An earlier attempt's own work is only to be expected, and a failed leg's is named with its failure.
        if self.board[ix].status() == NodeStatus::Done {
            said.extend(history.kept.iter().filter_map(|kept| match &kept.what {
                What::Work { .. } => None,
                What::Stray { branch } => Some((
                    K::NotLanded,
                    format!("left a stash or a commit behind, which is on {branch}"),
                )),
                What::Rescued { folder } => {
                    Some((K::NotLanded, format!("left a folder, which is kept as {folder}")))
                }
            }));
        }
        said.into_iter().map(|(kind, text)| Remark { node: node.id.clone(), kind, text }).collect()
    }
}
