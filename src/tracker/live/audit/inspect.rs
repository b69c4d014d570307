//! What one repository holds that has not left it: files, commits and stashes.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use globset::GlobSet;
use walkdir::WalkDir;

use super::git::Git;
use crate::tracker::audit::{Branch, Outcome, Owed, Work};
use crate::{Result, Timestamp};

/// An untracked folder with more files than this has no one time.
const FOLDER_FILES: usize = 5000;
/// How far back the default branch is searched for a squashed branch.
const SQUASH_CANDIDATES: &str = "--max-count=500";
const PATCH: [&str; 5] = ["diff-tree", "-p", "--full-index", "--no-ext-diff", "--no-textconv"];

struct Ref<'a> {
    name: &'a str,
    commit: &'a str,
    has_upstream: bool,
}

impl Git<'_> {
    pub fn inspect(&self, ignored_branches: &GlobSet) -> Result<Outcome> {
        let (mut owed, mut landed) = (self.files()?, Vec::new());
        let format = "--format=%(refname) %(objectname) %(if)%(upstream)%(then)tracks%(end)";
        let listed =
            self.text(&["for-each-ref", format, "refs/heads", "refs/remotes", "refs/stash"])?;
        let refs: Vec<Ref<'_>> = listed.lines().filter_map(Ref::read).collect();
        let commit_of = |name: &str| refs.iter().find(|it| it.name == name).map(|it| it.commit);

        let has_remote = refs.iter().any(|it| it.name.starts_with("refs/remotes/"));
        let default = ["origin", "upstream"].into_iter().find_map(|remote| {
            let mut names = ["HEAD", "main", "master"].into_iter();
            names.find_map(|name| commit_of(&format!("refs/remotes/{remote}/{name}")))
        });
        let unpushed = if has_remote { self.unpushed(&refs, ignored_branches)? } else { vec![] };
        for (on, commits) in unpushed {
            let Some((at, tip)) = commits.first() else { continue };
            // If the check fails, the work is still owed.
            if default.is_some_and(|default| self.has_landed(tip, default).unwrap_or(false)) {
                landed.push(on);
            } else {
                owed.push(Owed { work: Work::Commits { on, count: commits.len() }, at: Some(*at) });
            }
        }
        if commit_of("refs/stash").is_some() {
            let stashes = self.commits(&["--walk-reflogs", "refs/stash"])?.into_iter();
            owed.extend(stashes.map(|(at, _)| Owed { work: Work::Stash, at: Some(at) }));
        }
        Ok(Outcome::Inspected { owed, landed, has_remote })
    }

    fn files(&self) -> Result<Vec<Owed>> {
        let status =
            ["status", "--porcelain", "-z", "--untracked-files=normal", "--ignore-submodules=all"];
        let status = self.pipe(&[&status[..], &["--", ":(exclude).ai/flight"]].concat(), b"")?;
        let (mut records, mut owed) = (status.split(|byte| *byte == 0), Vec::new());
        while let Some((state, name)) = records.next().and_then(|it| it.split_at_checked(3)) {
            if state.contains(&b'R') || state.contains(&b'C') {
                // The name that it had before.
                records.next();
            }
            let path = self.root.join(OsStr::from_bytes(name));
            let (at, newest) = self.newest_file(&path).unzip();
            let work = Work::File { path: newest.unwrap_or(path), is_tracked: state != b"?? " };
            owed.push(Owed { work, at });
        }
        Ok(owed)
    }

    /// The newest file at or under `path`.
    fn newest_file(&self, path: &Path) -> Option<(Timestamp, PathBuf)> {
        let walk = WalkDir::new(path).follow_root_links(false).into_iter();
        let walk = walk.filter_entry(|it| !it.path().ends_with(".ai/flight"));
        let walk = walk.take_while(|_| !self.deadline.has_passed()).flatten();
        let files: Vec<_> =
            walk.filter(|it| !it.file_type().is_dir()).take(FOLDER_FILES + 1).collect();
        let dated = |file: walkdir::DirEntry| {
            Some((
                Timestamp::from_unix_secs(file.metadata().ok()?.mtime() as f64),
                file.into_path(),
            ))
        };
        (files.len() <= FOLDER_FILES).then(|| files.into_iter().filter_map(dated).max())?
    }

    /// The commits of each branch that no remote ref has, and those that only `HEAD` holds.
    fn unpushed(&self, refs: &[Ref<'_>], ignored: &GlobSet) -> Result<Vec<(Branch, Commits)>> {
        let all = self.commits(&["--branches", "--not", "--remotes"])?;
        let all: BTreeSet<&str> = all.iter().map(|(_, commit)| commit.as_str()).collect();
        let mut unpushed = Vec::new();
        for &Ref { name, commit, has_upstream } in refs.iter().filter(|it| all.contains(it.commit))
        {
            if let Some(name) = name.strip_prefix("refs/heads/").filter(|it| !ignored.is_match(it))
            {
                let commits = self.commits(&[commit, "--not", "--remotes"])?;
                unpushed.push((Branch::Named { name: name.into(), has_upstream }, commits));
            }
        }
        let detached = ["--ignore-missing", "HEAD", "--not", "--remotes", "--branches", "--tags"];
        unpushed.push((Branch::Detached, self.commits(&detached)?));
        Ok(unpushed)
    }

    fn commits(&self, revisions: &[&str]) -> Result<Commits> {
        let listed = self.text(&[&["rev-list", "--timestamp"], revisions, &["--"]].concat())?;
        let read = |line: &str| {
            let (secs, commit) = line.split_once(' ')?;
            Some((Timestamp::from_unix_secs(secs.parse().ok()?), commit.to_owned()))
        };
        Ok(listed.lines().filter_map(read).collect())
    }

    /// Whether the default branch has the same changes, commit by commit or squashed into one.
    fn has_landed(&self, tip: &str, default: &str) -> Result<bool> {
        if self
            .commits(&["--cherry-pick", "--right-only", &format!("{default}...{tip}")])?
            .is_empty()
        {
            return Ok(true);
        }
        let base = self.text(&["merge-base", default, tip])?;
        let since = format!("{base}..{default}");
        let since =
            self.pipe(&["rev-list", "--no-merges", SQUASH_CANDIDATES, &since, "--"], b"")?;
        Ok(!since.is_empty()
            && !self
                .patch_ids(&[&base, tip], b"")?
                .is_disjoint(&self.patch_ids(&["--stdin"], &since)?))
    }

    fn patch_ids(&self, what: &[&str], input: &[u8]) -> Result<BTreeSet<String>> {
        let patches = self.pipe(&[&PATCH, what, &["--"]].concat(), input)?;
        let ids = self.pipe(&["patch-id", "--stable"], &patches)?;
        let ids = String::from_utf8_lossy(&ids);
        Ok(ids.lines().filter_map(|line| Some(line.split_once(' ')?.0.into())).collect())
    }
}

/// Each commit's time and name, from the tip down.
type Commits = Vec<(Timestamp, String)>;

impl<'a> Ref<'a> {
    fn read(line: &'a str) -> Option<Self> {
        let mut words = line.split(' ');
        Some(Self {
            name: words.next()?,
            commit: words.next()?,
            has_upstream: words.next() == Some("tracks"),
        })
    }
}
