//! One run of a check on one commit, in a folder where no worker has been.

use serde::{Deserialize, Serialize};

use super::{Place, Script, command_succeeded};
use crate::base::toolchain::Count;
use crate::flight::event::{Failure, FailureKind};
use crate::git::facts::CommitId;
use crate::worker::Ending;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub script: String,
    pub is_the_graphs: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub check: Check,
    pub commit: CommitId,
    pub place: Place,
    /// The commit that is being judged. What the trial builds is used again only if that one lands.
    pub candidate: CommitId,
    /// Whether the trial's folder has to be without a cache.
    pub is_cold: bool,
    /// Whether no other trial may run meanwhile.
    pub is_alone: bool,
    pub is_offline: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tried {
    /// Why the trial is red: `setup` or the check failed, or timed out.
    pub failure: Option<Failure>,
    pub count: Option<Count>,
    pub lacks_coverage: bool,
    /// The committed tests that `setup` changed before the check ran.
    pub altered_tests: Vec<String>,
    /// Whether the trial's folder had a cache.
    pub was_warm: bool,
}

impl Trial {
    pub fn script(&self) -> Script {
        Script::Check { text: self.check.script.clone(), is_offline: self.is_offline }
    }

    /// `Ok` if its `setup` or its check, whichever `script` is, has passed.
    pub fn judge(&self, script: &Script, ending: Ending) -> Result<(), Failure> {
        let (what, text, kind) = match script {
            Script::Setup(text) => ("its setup command", text, FailureKind::Setup),
            Script::Check { text, .. } if self.check.is_the_graphs => {
                ("the graph's check", text, FailureKind::Check)
            }
            Script::Check { text, .. } => ("its check command", text, FailureKind::Check),
        };
        command_succeeded(ending, what, Some(text), kind)
    }
}
