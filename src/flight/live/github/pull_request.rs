//! Pushes a flight's branch, and opens or updates its pull request.

use serde::Serialize;
use serde_json::json;

use super::{GitHub, owner_in};
use crate::base::error::require;
use crate::base::text;
use crate::flight::event::DoubtKind;
use crate::flight::live::Handle;
use crate::flight::live::driver::audit::audit;
use crate::flight::render::PullRequest;
use crate::flight::state::Checkpoint;
use crate::git::Repository;
use crate::git::facts::BranchName;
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

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Proposed {
    Opened,
    Updated,
    AlreadyMerged,
}

impl Handle<'_> {
    /// The text, to go in the place of the `earlier` one. It is refused if there is nothing to propose.
    pub fn pull_request(&self, earlier: &str) -> Result<PullRequest> {
        let flight = self.flight();
        require!(flight.landed.is_some(), "the flight has landed nothing, so there is nothing to propose"; "`{}` says where it stands", flight.command("why", None));
        Ok(PullRequest::of(flight, &self.masker()?, self.journal.head()?, earlier))
    }

    /// What was done, and the pull request's address.
    pub fn propose(&self, proposal: &Proposal) -> Result<(Proposed, String)> {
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
        let name = proposal.head.as_ref().unwrap_or(&branch.name);
        if !repository.is_branch_name(name)? {
            return Err(
                Error::input(format!("{name:?} is no name for a branch")).hint("change --head")
            );
        }
        let remote = repository.remote(proposal.remote.as_deref())?;
        let github = GitHub::of(&self.workspace)?;
        let urls = repository.urls_of(&remote)?;
        let head =
            format!("{}:{name}", urls.iter().find_map(|it| owner_in(it)).unwrap_or(&github.owner));
        let pulls = github.pulls_from(&head)?;
        if let Some(pull) = pulls.iter().find(|it| it.merged_at.is_some() && it.head.sha == tip) {
            return Ok((Proposed::AlreadyMerged, pull.html_url.clone()));
        }
        let base = self.base_for(proposal, &repository, &github)?;
        require!(
            ![Some(&base), github.default_branch.as_ref()].contains(&Some(name)),
            "pushing to {name} would merge the flight with no pull request"; "give --head a branch of its own"
        );
        repository.push(&remote, &tip, name)?;
        if let Some(pull) = pulls.iter().find(|pull| pull.state == "open") {
            let mut fields =
                json!({"body": self.pull_request(pull.body.as_deref().unwrap_or(""))?.body});
            proposal.base.iter().for_each(|base| fields["base"] = json!(base));
            return Ok((Proposed::Updated, github.update(pull.number, &fields)?.html_url));
        }
        if let Some(known) = repository.commit_of(&format!("refs/remotes/{remote}/{base}"))? {
            let own = repository.commits_where(&known, &branch.base, &[])?.len();
            if own > 0 {
                let commits = text::count(own, "commit");
                tracing::warn!(
                    "the pull request also has {commits} of yours that {remote}/{base} has not"
                );
            }
        }
        let PullRequest { title, body } = self.pull_request("")?;
        let draft = proposal.draft || !flight.doubted().is_empty();
        let fields =
            json!({"title": title, "body": body, "head": head, "base": base, "draft": draft});
        Ok((Proposed::Opened, github.open(&fields)?.html_url))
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
