//! Which of a tree's files are its tests.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::globs::Globs;
use crate::base::toolchain::{Reach, Role};
use crate::flight::attempt::Job;

pub struct Split {
    /// The graph's `tests`, which outranks all else, and its `protect`.
    named: Globs,
    protected: Globs,
    /// The files that the check runs, and those that hold its commands.
    scripts: BTreeSet<PathBuf>,
    rule_files: BTreeSet<PathBuf>,
}

impl Split {
    pub fn of(job: &Job, reach: &Reach) -> Self {
        Self {
            named: Globs::new(job.terms.iter().flat_map(|terms| &terms.globs)),
            protected: Globs::new(&job.packet.protect),
            scripts: reach.files.clone(),
            rule_files: reach.commands.keys().map(|(file, _)| file.clone()).collect(),
        }
    }

    pub fn role(&self, file: &Path) -> Role {
        match (Role::of(file), self.named.verdict(file)) {
            (Role::Workflow, _) => Role::Workflow,
            (_, Some(false)) => Role::Code,
            (Role::Settings, _) => Role::Settings,
            (_, Some(true)) => Role::Cases,
            (role @ (Role::Manifest(_) | Role::Lock), _) => role,
            _ if self.rule_files.contains(file) => Role::Settings,
            _ if self.scripts.contains(file) || self.protected.matches(file) => Role::Cases,
            (role, _) => role,
        }
    }
}
