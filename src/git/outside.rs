//! Notices changes to what is the user's: the checkout, the branches, the stash and the configuration.
//!
//! A worker can reach all of them by their paths. Nothing here tells its changes from the user's own.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Repository;
use super::call::{Call, fields, path_of};
use crate::base::text;
use crate::{Digest, Result};

type States = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    files: States,
    refs: States,
    configuration: Option<Digest>,
}

impl Repository {
    /// The files of the checkout that differ from its last commit, leaving out contrail's own.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        Ok(self.uncommitted_in(&self.root)?.into_keys().collect())
    }

    pub(super) fn uncommitted_in(&self, checkout: &Path) -> Result<States> {
        let flags = ["status", "-z", "--porcelain", "--no-renames", "--untracked-files=all"];
        let rows = Call::new(self, checkout, flags).args(["--", ":(exclude).ai/flight"]).bytes()?;
        let state = |row: &[u8]| {
            let (letters, path) = row.split_at_checked(3)?;
            let (letters, path) = (String::from_utf8_lossy(letters), path_of(path));
            Some((path.display().to_string(), format!("{letters}{}", stamp(&checkout.join(path)))))
        };
        Ok(fields(&rows).filter_map(state).collect())
    }

    pub(super) fn snapshot(&self) -> Result<Snapshot> {
        let mut refs = self.refs(&["refs/heads", "refs/tags", "refs/stash"])?;
        refs.retain(|it, _| {
            !it.starts_with("refs/heads/flight/") && !it.starts_with("refs/heads/leg/")
        });
        let layout = self.layout()?;
        let head = std::fs::read_to_string(layout.git_dir.join("HEAD")).unwrap_or_default();
        refs.insert("HEAD".into(), head);
        let configuration = Digest::of_file(&layout.common_dir.join("config")).ok();
        Ok(Snapshot { files: self.uncommitted_in(&self.root)?, refs, configuration })
    }

    /// What is not as it was `then`, in words.
    pub(super) fn changes_since(&self, then: &Snapshot) -> Result<Vec<String>> {
        let now = self.snapshot()?;
        let files = differing(&then.files, &now.files);
        let checkout = (!files.is_empty()).then(|| format!("the checkout ({})", text::list(files)));
        let name = |name: &String| match (name.strip_prefix("refs/heads/"), name.as_str()) {
            (Some(branch), _) => format!("the branch {branch}"),
            (_, "HEAD") => "the checkout's HEAD".into(),
            (_, "refs/stash") => "the stash".into(),
            (_, tag) => format!("the tag {}", tag.trim_start_matches("refs/tags/")),
        };
        let refs = differing(&then.refs, &now.refs).into_iter().map(name);
        let configuration =
            (then.configuration != now.configuration).then_some("git's configuration");
        Ok(checkout.into_iter().chain(refs).chain(configuration.map(String::from)).collect())
    }
}

fn differing<'a>(then: &'a States, now: &'a States) -> BTreeSet<&'a String> {
    then.keys().chain(now.keys()).filter(|name| then.get(*name) != now.get(*name)).collect()
}

/// Something that changes when a file is written.
pub(super) fn stamp(file: &Path) -> String {
    let stamp = |it: std::fs::Metadata| format!("{} {}.{}", it.len(), it.mtime(), it.mtime_nsec());
    file.symlink_metadata().map(stamp).unwrap_or_default()
}
