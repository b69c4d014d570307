//! Reads the flight's branch, for [`agreement`](crate::flight::state::agreement) to judge.

use std::time::Duration;

use crate::flight::event::{Divergence, FlightEvent};
use crate::flight::live::Handle;
use crate::flight::state::agreement::Agreement;
use crate::flight::{Flight, Status};
use crate::git::Repository;
use crate::{Error, Result};

/// A driver takes no signal while it reads the branch.
const LIMIT: Duration = Duration::from_secs(20);

/// What the branch was found to be.
pub type Finding = Result<Agreement, Divergence>;

/// Whether the branch is still where it was `known` to agree.
pub fn is_unmoved(repository: &Repository, flight: &Flight, known: &Agreement) -> bool {
    let tip = |branch: &str| repository.within(LIMIT).tip_of(branch).ok().flatten();
    flight.branch.as_ref().and_then(|branch| tip(&branch.name)).is_some_and(|tip| tip == known.tip)
}

/// Judges the whole branch. One that was deleted in mid-flight is made again where it had got to.
pub fn audit(repository: &Repository, flight: &Flight) -> Finding {
    let (repository, Some((branch, recorded))) =
        (repository.within(LIMIT), flight.branch.as_ref().zip(flight.tip()))
    else {
        return Ok(Agreement::default());
    };
    let look = || -> Result<Finding> {
        let tip = match repository.tip_of(&branch.name)? {
            Some(tip) => tip,
            None if repository.commit_of(recorded)?.is_none() => {
                return Ok(Err(flight.without_its_commits()));
            }
            None if flight.ended.is_some() => recorded.into(),
            None => {
                repository.move_branch(&branch.name, recorded, None).map(|()| recorded.into())?
            }
        };
        let finding = flight.compare_with(&tip, &repository.commits_since(&branch.base, &tip)?);
        Ok(match finding {
            Err(_) if repository.commit_of(recorded)?.is_none() => {
                Err(flight.without_its_commits())
            }
            finding => finding,
        })
    };
    look().unwrap_or_else(|error| {
        let cause = format!("the branch {} cannot be read: {error}", branch.name);
        Err(Divergence { cause, commands: vec![flight.command("resume", None)] })
    })
}

impl Flight {
    /// The event that puts a finding on the record, unless it is there already.
    pub fn news_of(&self, finding: &Finding) -> Option<FlightEvent> {
        match finding {
            _ if self.ended.is_some() => None,
            Ok(_) => self.diverged.as_ref().map(|_| FlightEvent::BranchMended {}),
            Err(found) if self.diverged.as_ref() == Some(found) => None,
            Err(found) => Some(FlightEvent::BranchDiverged(found.clone())),
        }
    }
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
            // It may have been merged and deleted, and then it stays deleted.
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
