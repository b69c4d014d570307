//! What a person should know about a node although it holds nothing back.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use serde::Serialize;

use crate::base::text;
use crate::base::toolchain::Role;
use crate::flight::event::{Errand, FileChange};
use crate::flight::graph::{Id, Ix};
use crate::flight::state::kept::What;
use crate::flight::state::phase::NodeStatus;
use crate::flight::state::{Checkpoint, Flight, Learned};

#[derive(Clone, Debug, Serialize)]
pub struct Remark {
    pub node: Id,
    pub kind: RemarkKind,
    /// The rest of a sentence that begins with the node's id.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RemarkKind {
    /// The leg deleted or shrank a test, or changed a file that its check names.
    WeakenedTests,
    /// A check was red, and then green on the same commit.
    Flaky,
    /// The branch lacks something that the leg's check needed.
    NeededIgnored,
    /// The leg was meant to change files, and changed none.
    ChangedNothing,
    ChangedOutside,
    /// The leg made something that is kept, and is not on the branch.
    NotLanded,
}

impl RemarkKind {
    /// Whether the remark is about the branch, and not about this machine.
    pub fn concerns_a_reviewer(self) -> bool {
        !matches!(self, Self::ChangedOutside | Self::NotLanded)
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::WeakenedTests => "tests may be weaker",
            Self::Flaky => "flaky check",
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
        // A revision does not take back what the leg landed before.
        for (_, work, _) in self.landings_of(ix).filter(|(checkpoint, ..)| {
            checkpoint.doubts().is_empty()
                && !self.is_dropped(&node.id)
                && self.errand_of(ix).is_none_or(|it| !matches!(it, Errand::Rework { .. }))
        }) {
            said.extend(self.weakened_by(ix, &work.files).map(|text| (K::WeakenedTests, text)));
        }
        if let Some(Checkpoint { learned: Learned::Leg { work, commit, .. }, .. }) =
            self.checkpoint(ix)
        {
            if !work.needed_ignored.is_empty() {
                let paths = text::list(&work.needed_ignored);
                said.push((K::NeededIgnored, format!("needed ignored files: {paths}")));
            }
            let flaky = |check: &String| {
                format!("saw `{}` fail once, and pass in a new folder", text::one_line(check))
            };
            said.extend(work.flaky.iter().map(|check| (K::Flaky, flaky(check))));
            if commit.is_none() && self.must_land(ix) && work.proof.is_none() {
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

    /// The ways in which `files` may have made a check easier to pass.
    fn weakened_by(&self, ix: Ix, files: &[FileChange]) -> impl Iterator<Item = String> {
        let dag = &self.route().plan.dag;
        let is_boundary = |c: char| c.is_whitespace() || "'\"`;&|<>()=".contains(c);
        let words =
            self.node(ix).check.iter().chain(&dag.check).flat_map(|it| it.split(is_boundary));
        let workdir = Path::new(dag.workdir.as_deref().unwrap_or_default());
        let named: BTreeSet<PathBuf> = words
            .map(|word| {
                workdir.join(word).components().filter(|it| *it != Component::CurDir).collect()
            })
            .collect();
        let (shrunk, others): (Vec<_>, Vec<_>) = files.iter().partition(|it| {
            Role::of(it.path.as_ref()).is_test() && (it.deleted || it.removed > it.added)
        });
        let is_named = |file: &&FileChange| !file.created && named.contains(Path::new(&file.path));
        [
            ("shrank tests", shrunk),
            ("changed what its check names", others.into_iter().filter(is_named).collect()),
        ]
        .into_iter()
        .filter(|(_, files)| !files.is_empty())
        .map(|(what, files)| format!("{what}: {}", text::list(files)))
    }
}
