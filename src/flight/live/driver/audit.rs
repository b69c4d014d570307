//! Reads the flight's branch, for [`agreement`](crate::flight::state::agreement) to judge.

use std::time::Duration;

use crate::flight::event::{Branch, Divergence};
use crate::flight::live::Handle;
use crate::flight::state::agreement::{BranchView, Finding};
use crate::flight::{Flight, Status};
use crate::git::Repository;
use crate::git::facts::CommitId;
use crate::{Error, Result};

/// The bound on each of git's answers.
const LIMIT: Duration = Duration::from_secs(20);

/// What there is to read, so that it can be read on another thread.
pub struct Audit {
    branch: Branch,
    recorded: CommitId,
    has_ended: bool,
}

impl Audit {
    /// `None` for a flight that has no branch.
    pub fn of(flight: &Flight) -> Option<Self> {
        let (branch, recorded) = (flight.branch.clone()?, flight.tip()?.clone());
        Some(Self { branch, recorded, has_ended: flight.ended.is_some() })
    }

    /// A branch that was deleted in mid-flight is made again where it had got to.
    pub fn read(self, repository: &Repository, known: Option<CommitId>) -> BranchView {
        let (Self { branch, recorded, has_ended }, repository) = (self, repository.within(LIMIT));
        let read = || -> Result<BranchView> {
            let tip = repository.tip_of(&branch.name)?;
            if tip.is_some() && tip == known {
                return Ok(BranchView::Unmoved);
            }
            let has_recorded =
                tip.as_ref() == Some(&recorded) || repository.commit_of(&recorded)?.is_some();
            let tip = match tip {
                Some(tip) => tip,
                None if !has_recorded => return Ok(BranchView::Gone),
                None if has_ended => recorded.clone(),
                None => repository
                    .move_branch(&branch.name, &recorded, None)
                    .map(|()| recorded.clone())?,
            };
            let commits = if tip == branch.base {
                Vec::new()
            } else {
                repository.commits_since(&branch.base, &tip)?
            };
            Ok(BranchView::At { tip, commits, has_recorded })
        };
        read().unwrap_or_else(|error| BranchView::Unreadable(error.to_string()))
    }
}

/// Reads and judges the whole branch.
pub fn audit(repository: &Repository, flight: &Flight) -> Finding {
    flight.judge(&Audit::of(flight).map_or(BranchView::Unmoved, |it| it.read(repository, None)))
}

impl Handle<'_> {
    /// Looks at the branch before a person's decision, which may be the last that the flight needs.
    /// While an attempt runs, its driver does the looking.
    pub fn audit_if_idle(&mut self) -> Result<()> {
        let flight = self.flight();
        let is_idle = flight.board.running().len() == 0 && flight.status() != Status::Complete;
        if flight.landed.is_none() || !is_idle || self.is_imported || !self.workspace.is_dir() {
            return Ok(());
        }
        let (version, finding) = (flight.version, audit(&Repository::at(&self.workspace), flight));
        let Some(news) = flight.news_of(&finding) else { return Ok(()) };
        let driver = self.driver();
        self.write(crate::flight::schedule::next::Launcher::Nobody, |flight| {
            // A driver that has come along since has seen more than this did.
            if flight.state()?.version == version { flight.record(&driver, news) } else { Ok(()) }
        })
    }

    /// Refuses to call a flight complete again when the repository no longer has what it landed.
    pub fn confirm_complete(&self) -> Result<()> {
        let (flight, repository) = (self.flight(), Repository::at(&self.workspace));
        let Some((branch, landed)) = flight.branch.as_ref().zip(flight.landed.as_ref()) else {
            return Ok(());
        };
        let divergence = if repository.tip_of(&branch.name)?.is_some() {
            audit(&repository, flight).err()
        } else if repository.commit_of(landed)?.is_none() {
            Some(flight.without_its_commits())
        } else {
            // The branch may have been merged and deleted, and then it stays deleted.
            (!repository.is_on_a_branch(landed)?).then(|| flight.without_its_branch())
        };
        divergence.map_or(Ok(()), |it| Err(it.refusal().within("the flight had landed")))
    }

    /// The journal outlives a repository that is deleted and made again in the same place.
    pub fn confirm_commits(&self) -> Result<()> {
        let (flight, repository) = (self.flight(), Repository::at(&self.workspace));
        let Some((branch, tip)) = flight.branch.as_ref().zip(flight.tip()) else { return Ok(()) };
        if repository.tip_of(&branch.name)?.is_none() && repository.commit_of(tip)?.is_none() {
            return Err(flight.without_its_commits().refusal());
        }
        Ok(())
    }
}

impl Divergence {
    pub fn refusal(self) -> Error {
        let hint = |error: Error, command| error.hint(format!("run `{command}`"));
        self.commands.iter().fold(Error::refused(self.cause), hint)
    }
}
