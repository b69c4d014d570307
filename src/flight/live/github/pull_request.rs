//! Pushes a flight's branch, and opens or updates its pull request.

use serde::Serialize;
use serde_json::json;

use super::{GitHub, Pull};
use crate::base::error::require;
use crate::base::text;
use crate::flight::event::{DoubtKind, FlightEvent, Published};
use crate::flight::live::Handle;
use crate::flight::live::driver::audit::audit;
use crate::flight::render::PullRequest;
use crate::flight::state::Checkpoint;
use crate::git::Repository;
use crate::git::facts::{BranchName, CommitId};
use crate::{Error, Result, Role};

/// Where and how a person wants it opened.
#[derive(Default)]
pub struct Proposal {
    pub remote: Option<String>,
    /// The branch to merge into, and the flight's branch as the remote is to name it.
    pub base: Option<BranchName>,
    pub head: Option<BranchName>,
    pub draft: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case", tag = "outcome")]
pub enum Proposed {
    Opened {
        url: String,
    },
    Updated {
        url: String,
    },
    AlreadyMerged {
        url: String,
    },
    /// The remote is not on GitHub. `said` is what it answered the push with, which is its own next step.
    Pushed {
        remote: String,
        branch: BranchName,
        said: Vec<String>,
    },
}

impl Handle<'_> {
    /// The text, to go in the place of the `earlier` one. It is refused if there is nothing to propose.
    pub fn pull_request(&self, earlier: &str) -> Result<PullRequest> {
        let flight = self.flight();
        require!(flight.landed.is_some(), "the flight has landed nothing, so there is nothing to propose"; "`{}` says where it stands", flight.command("why", None));
        Ok(PullRequest::of(flight, &self.masker()?, self.journal.head()?, earlier))
    }

    /// Refuses now what would keep a pull request from being opened later.
    pub fn check_proposable(workspace: &std::path::Path) -> Result<()> {
        Repository::at(workspace).remote(None).and_then(|_| GitHub::of(workspace)).map(drop)
    }

    pub fn propose(&mut self, proposal: &Proposal) -> Result<Proposed> {
        self.reconcile()?;
        let (tip, repository) = (self.tip_to_push()?, Repository::at(&self.workspace));
        let (flight, last) = (self.flight(), self.flight().pull.open());
        let own = flight.branch.as_ref().map(|it| it.name.clone()).unwrap_or_default();
        let name = proposal.head.clone().or(last.map(|it| it.head.clone())).unwrap_or(own);
        if !repository.is_branch_name(&name)? {
            return Err(
                Error::input(format!("{name:?} is no name for a branch")).hint("change --head")
            );
        }
        let remote =
            repository.remote(proposal.remote.as_deref().or(last.map(|it| it.remote.as_str())))?;
        let urls = repository.urls_of(&remote)?;
        let github = match GitHub::of(&self.workspace) {
            Err(_)
                if urls.iter().all(|url| !url.to_lowercase().contains("github"))
                    && last.is_none() =>
            {
                let began_on = flight.branch.as_ref().and_then(|it| it.from.as_ref());
                refuse_merging_push(
                    &name,
                    [
                        proposal.base.as_ref(),
                        began_on,
                        Some(&"main".into()),
                        Some(&"master".into()),
                    ],
                )?;
                let said = repository.push(&remote, &tip, &name)?;
                return Ok(Proposed::Pushed { remote, branch: name, said });
            }
            found => found?,
        };
        let owner = github.owner_at(&urls)?;
        let (mut head, mut pulls) = (name.clone(), github.pulls_from(&format!("{owner}:{name}"))?);
        for number in 2.. {
            if let Some(pull) = pulls.iter().find(|it| it.merged_at.is_some() && it.head.sha == tip)
            {
                return Ok(Proposed::AlreadyMerged { url: pull.html_url.clone() });
            }
            // A squash leaves the old branch on the remote, with commits that nothing will build on.
            let is_spent = |pull: &Pull| {
                pull.state != "open"
                    && !repository.is_ancestor(&pull.head.sha, &tip).unwrap_or(false)
            };
            if proposal.head.is_some() || !pulls.first().is_some_and(is_spent) {
                break;
            }
            head = name.with_suffix(format_args!("-{number}"));
            pulls = github.pulls_from(&format!("{owner}:{head}"))?;
        }
        let open = pulls.into_iter().find(|pull| pull.state == "open");
        let base = match (&proposal.base, &open) {
            (None, Some(pull)) => pull.base.r#ref.clone(),
            _ => self.base_for(proposal, &repository, &github)?,
        };
        refuse_merging_push(&head, [Some(&base), github.default_branch.as_ref()])?;
        let published =
            Published { remote, head, base, commit: tip, ..last.cloned().unwrap_or_default() };
        self.publish(&github, published, open, (&owner, proposal.draft))
    }

    /// Pushes, and opens the pull request or brings the `open` one up to date. A new one is from `owner`, and may be a draft.
    pub(super) fn publish(
        &mut self,
        github: &GitHub,
        mut to: Published,
        open: Option<Pull>,
        (owner, is_draft): (&str, bool),
    ) -> Result<Proposed> {
        let (repository, has_doubts) =
            (Repository::at(&self.workspace), !self.flight().doubted().is_empty());
        // A doubt holds it back before anyone can merge the commit that has it.
        if let Some(pull) = open.as_ref().filter(|pull| has_doubts && !pull.draft) {
            to.is_held = github
                .set_draft(pull, true)
                .inspect_err(|error| tracing::warn!("it could not be made a draft: {error}"))
                .is_ok();
        }
        repository.push(&to.remote, &to.commit, &to.head)?;
        let PullRequest { title, body, digest } =
            self.pull_request(open.as_ref().and_then(|it| it.body.as_deref()).unwrap_or(""))?;
        let pull = match &open {
            Some(pull) if pull.base.r#ref == to.base => {
                github.update(pull.number, &json!({"body": body}))?
            }
            Some(pull) => github.update(pull.number, &json!({"body": body, "base": to.base}))?,
            None => {
                self.warn_of_own_commits(&repository, &to)?;
                to.is_held = has_doubts && !is_draft;
                let head = format!("{owner}:{}", to.head);
                github.open(&json!({"title": title, "body": body, "head": head, "base": to.base, "draft": is_draft || has_doubts}))?
            }
        };
        if !has_doubts && std::mem::take(&mut to.is_held) && pull.draft {
            github.set_draft(&pull, false)?;
        }
        let (url, number) = (pull.html_url, pull.number);
        let published = Published { number, url: url.clone(), text: digest, ..to };
        if self.flight().pull.open() != Some(&published) {
            self.report([FlightEvent::PullPublished(Box::new(published))])?;
            self.project();
        }
        Ok(if open.is_some() { Proposed::Updated { url } } else { Proposed::Opened { url } })
    }

    fn warn_of_own_commits(
        &self,
        repository: &Repository,
        Published { remote, base, .. }: &Published,
    ) -> Result<()> {
        let known = repository.commit_of(&format!("refs/remotes/{remote}/{base}"))?;
        let Some((known, branch)) = known.zip(self.flight().branch.as_ref()) else { return Ok(()) };
        let own = repository.commits_where(&known, &branch.base, &[])?.len();
        if own > 0 {
            tracing::warn!(
                "the pull request also has {} of yours that {remote}/{base} has not",
                text::count(own, "commit")
            );
        }
        Ok(())
    }

    /// The flight's result, unless it may not be pushed.
    pub(super) fn tip_to_push(&self) -> Result<CommitId> {
        let (flight, repository) = (self.flight(), Repository::at(&self.workspace));
        require!(self.journal.actor.role() == Role::Person, "only a person may open a pull request"; "leave that to a person");
        self.refuse_imported()?;
        require!(flight.has_its_name(), "a newer flight has taken this one's branch"; "push its old branch yourself, and use this text");
        let tip = self.result(&repository)?;
        let Some(branch) = &flight.branch else { return Err(Error::refused("it has no branch")) };
        // The text vouches for the landings, so they have to be what is pushed.
        if repository.tip_of(&branch.name)?.is_some() {
            audit(&repository, flight).map_err(|divergence| divergence.refusal())?;
        }
        for Checkpoint { node, .. } in flight.doubted() {
            require!(
                flight.open_doubts(node).iter().all(|doubt| doubt.kind != DoubtKind::ChangedWorkflows),
                "{node} changed the CI workflows, which would run with the repository's secrets once they are pushed";
                "read `{}`, and then run `{}`", flight.command("diff", Some(node)), flight.command("accept", Some(node))
            );
        }
        Ok(tip)
    }

    /// The branch that the flight began on, if a remote has that, and else the default one.
    fn base_for(
        &self,
        proposal: &Proposal,
        repository: &Repository,
        github: &GitHub,
    ) -> Result<BranchName> {
        let is_shared = |name: &BranchName| {
            repository.refs(&[&format!("refs/remotes/*/{name}")]).is_ok_and(|refs| !refs.is_empty())
        };
        let began_on = self.flight().branch.as_ref().and_then(|branch| branch.from.clone());
        let base =
            proposal.base.clone().or(began_on.filter(is_shared)).or(github.default_branch.clone());
        base.ok_or_else(|| {
            Error::input("the repository on GitHub has no branch to merge into")
                .hint("push one first")
        })
    }
}

fn refuse_merging_push<const N: usize>(
    head: &BranchName,
    bases: [Option<&BranchName>; N],
) -> Result<()> {
    require!(!bases.contains(&Some(head)), "pushing to {head} would merge the flight with no pull request"; "give --head a branch of its own");
    Ok(())
}
