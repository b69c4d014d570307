//! What has become of a flight's result: merged in any way, still waiting, or thrown away.

use crate::Result;
use crate::flight::event::PullEnding;
use crate::flight::live::Handle;
use crate::flight::state::Learned;
use crate::flight::state::agreement::HASH;
use crate::git::Repository;
use crate::git::facts::{BranchName, CommitId};

/// A squash is looked for among so many commits that touch the flight's files.
const MOST_COMMITS: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// `HEAD` has it.
    Merged,
    /// This commit, which `HEAD` follows on its remote, has it.
    MergedUpstream(CommitId),
    Waiting,
    /// The flight's branch was deleted, and was not merged.
    Discarded,
}

impl Handle<'_> {
    pub fn fate(&self) -> Result<Fate> {
        let (flight, repository) = (self.flight(), Repository::at(&self.workspace));
        let Some(branch) = &flight.branch else { return Ok(Fate::Waiting) };
        let has_branch = repository.tip_of(&branch.name)?.is_some();
        if flight.landed.is_none() {
            return Ok(if has_branch && flight.ended.is_none() {
                Fate::Waiting
            } else {
                Fate::Discarded
            });
        }
        // Git has collected its commits, so they were either squashed or dropped long ago.
        let Ok(tip) = self.result(&repository) else { return Ok(Fate::Merged) };
        if repository.current_branch()?.as_ref() != Some(&branch.name)
            && self.is_in(&repository, &tip, "HEAD")?
        {
            return Ok(Fate::Merged);
        }
        if let Some(PullEnding::Merged { head, commit: Some(merge) }) = &flight.pull.ending
            && repository.commit_of(merge)?.is_some()
            && repository.is_ancestor(&tip, head).unwrap_or(false)
        {
            if repository.is_ancestor(merge, "HEAD")? {
                return Ok(Fate::Merged);
            }
            let upstream = repository
                .upstream_of("HEAD")?
                .map(|it| it.1)
                .filter(|it| repository.is_ancestor(merge, it).unwrap_or(false));
            return Ok(Fate::MergedUpstream(upstream.unwrap_or_else(|| merge.clone())));
        }
        Ok(match repository.upstream_of("HEAD")? {
            Some((_, upstream)) if self.is_in(&repository, &tip, &upstream)? => {
                Fate::MergedUpstream(upstream)
            }
            _ if has_branch => Fate::Waiting,
            _ => Fate::Discarded,
        })
    }

    /// The branch that has the flight's result already.
    pub fn merged_into(&self) -> Option<BranchName> {
        let (flight, repository) = (self.flight(), Repository::at(&self.workspace));
        let (branch, tip) = (flight.branch.as_ref()?, self.result(&repository).ok()?);
        let has_it = |name: &BranchName| matches!(repository.tip_of(name), Ok(Some(target)) if self.is_in(&repository, &tip, &target).unwrap_or(false));
        let mut names = Vec::from_iter(branch.from.clone());
        names.extend(repository.current_branch().ok().flatten());
        names.dedup();
        names.into_iter().filter(|name| *name != branch.name).find(has_it)
    }

    /// Whether `target` has the work up to `tip`, by a merge, a rebase or a squash.
    fn is_in(&self, repository: &Repository, tip: &CommitId, target: &str) -> Result<bool> {
        let flight = self.flight();
        let Some(base) = flight.branch.as_ref().map(|it| &it.base) else { return Ok(false) };
        if repository.adds_nothing(tip, target)? {
            return Ok(true);
        }
        let last = flight.checkpoints.iter().rev().find_map(|it| match &it.learned {
            Learned::Leg { commit: Some(commit), launch_hash, .. } => Some((commit, launch_hash)),
            _ => None,
        });
        // A trailer survives a squash that later commits have built on, but speaks only for its own landing.
        if let Some((_, hash)) = last.filter(|(commit, _)| *commit == tip)
            && !repository
                .commits_where(base, target, &[&format!("--grep={HASH}{hash}")])?
                .is_empty()
        {
            return Ok(true);
        }
        // A squash may have been given another message, and later commits may have changed its lines.
        let files =
            flight.checkpoints.iter().filter_map(|it| it.work()).flat_map(|work| &work.files);
        let files = Vec::from_iter(files.take(100).map(|file| file.path.as_str()));
        let since = repository.merge_base(tip, target)?.unwrap_or_else(|| base.clone());
        for commit in
            repository.commits_touching(&since, target, &files)?.iter().rev().take(MOST_COMMITS)
        {
            if repository.adds_nothing(tip, commit)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
