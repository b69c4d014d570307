//! Whether the flight's branch and the journal tell the same story.
//!
//! The branch has to hold every recorded landing that is not dropped, and no other of this flight.
//! A landing is known by its commit or, if a person has rebased the branch, by its trailers.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::phase::Stage;
use super::{Flight, Learned};
use crate::base::text;
use crate::flight::event::{Divergence, FlightEvent};
use crate::flight::graph::Id;
use crate::git::facts::{Commit, CommitId};
use crate::journal::Stamp;
use crate::{Actor, Digest};

pub const NODE: &str = "Contrail-Node: ";
pub const EVENT: &str = "Contrail-Event: ";
pub const HASH: &str = "Contrail-Event-Hash: ";
/// How git's own message for a revert names the commit.
pub const REVERTS: &str = "This reverts commit ";
pub const HEAD: &str = "Contrail-Head: ";

/// The values of the trailer `key`. A squashed commit has those of all that went into it.
///
/// contrail writes its trailers in a paragraph of their own, so a title that looks like one is none.
pub fn trailers<'a>(message: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let paragraphs = message
        .split("\n\n")
        .filter(|it| it.lines().any(|line| line.starts_with(NODE)) && it.lines().count() > 1);
    paragraphs.flat_map(str::lines).filter_map(move |line| line.strip_prefix(key))
}

/// A branch that agrees with the journal.
#[derive(Clone, Debug, Default)]
pub struct Agreement {
    pub tip: CommitId,
    /// Delivered legs whose commit is on the branch already, since the record comes after the landing.
    pub landed: BTreeMap<Id, CommitId>,
}

/// What git says of the flight's branch.
#[derive(Debug)]
pub enum BranchView {
    /// The branch is where it was known to agree.
    Unmoved,
    /// `commits` are those since the flight's base. `has_recorded` is whether the repository has
    /// the last commit that the journal names.
    At {
        tip: CommitId,
        commits: Vec<Commit>,
        has_recorded: bool,
    },
    /// The branch is gone, and so is the last commit that the journal names.
    Gone,
    Unreadable(String),
}

/// What the branch was found to be.
pub type Finding = Result<Agreement, Divergence>;

/// How a branch's commits compare with the journal's landings.
pub struct Tally<'a> {
    landed: BTreeMap<Id, CommitId>,
    /// The legs of which it lacks a landing, and those whose every landing `git revert` has undone.
    pub missing: Vec<&'a Id>,
    pub reverted: Vec<&'a Id>,
    /// The legs, dropped or not, of which it has a landing that no commit says it reverts.
    pub present: BTreeSet<&'a Id>,
    unrecorded: Vec<&'a str>,
}

/// The commits that a later one says it reverts, unless that is reverted in turn.
fn reverted(commits: &[Commit]) -> BTreeSet<&str> {
    let mut reverted = BTreeSet::new();
    for commit in commits {
        if !reverted.contains(&*commit.id) {
            reverted.extend(named_as_reverted(commit));
        }
    }
    reverted
}

fn named_as_reverted(commit: &Commit) -> impl Iterator<Item = &str> {
    commit.message.lines().filter_map(|line| line.strip_prefix(REVERTS)?.split(['.', ',']).next())
}

/// What a commit says of the event that set its attempt going.
struct Claim<'a> {
    commit: &'a CommitId,
    node: &'a str,
    stream: &'a str,
    version: u64,
    /// A format 1 driver wrote none.
    hash: Option<&'a str>,
}

impl<'a> Claim<'a> {
    fn of(commit: &'a Commit) -> Option<Self> {
        let trailer = |key| trailers(&commit.message, key).last();
        let (stream, version) = trailer(EVENT)?.rsplit_once('@')?;
        let (node, version) = (trailer(NODE)?, version.parse().ok()?);
        Some(Self { commit: &commit.id, node, stream, version, hash: trailer(HASH) })
    }
}

impl Flight {
    pub fn judge(&self, view: &BranchView) -> Finding {
        match view {
            BranchView::Unmoved => Ok(Agreement {
                tip: self.tip().cloned().unwrap_or_default(),
                landed: BTreeMap::new(),
            }),
            BranchView::At { tip, commits, has_recorded } => self
                .compare_with(tip, commits)
                .map_err(|it| if *has_recorded { it } else { self.without_its_commits() }),
            BranchView::Gone => Err(self.without_its_commits()),
            BranchView::Unreadable(error) => Err(Divergence {
                cause: format!("the branch {} cannot be read: {error}", self.branch_name()),
                commands: vec![self.command("resume", None)],
            }),
        }
    }

    /// The event that puts a finding on the record, unless it is there already.
    pub fn news_of(&self, finding: &Finding) -> Option<FlightEvent> {
        match finding {
            _ if self.ended.is_some() => None,
            Ok(_) => self.diverged.as_ref().map(|_| FlightEvent::BranchMended {}),
            Err(found) if self.diverged.as_ref() == Some(found) => None,
            Err(found) => Some(FlightEvent::BranchDiverged(found.clone())),
        }
    }

    /// Goes through `commits`, which are the branch's since its base, newest first.
    pub fn tally<'a>(&'a self, commits: &'a [Commit]) -> Tally<'a> {
        let reverted = reverted(commits);
        let ids: BTreeSet<&str> = commits.iter().map(|commit| commit.id.as_str()).collect();
        let mut claims: BTreeMap<u64, Vec<Claim<'_>>> = BTreeMap::new();
        for claim in commits.iter().filter_map(Claim::of) {
            claims.entry(claim.version).or_default().push(claim);
        }
        let shared = self.forked_from.as_ref().map_or(0, |origin| origin.version);
        // Takes the claims to this launch off the list, and gives a commit that makes one.
        let mut settle = |node: &Id, launch: u64, hash: Digest| {
            let is_right = |claim: &mut Claim<'_>| match claim.stream == self.stream.as_str() {
                _ if claim.node.trim() != node.as_str().trim() => false,
                true => claim.hash.is_none_or(|claimed| claimed == hash.to_string()),
                false => launch <= shared,
            };
            claims
                .get_mut(&launch)?
                .extract_if(.., is_right)
                .last()
                .map(|claim| claim.commit.to_owned())
        };

        let named = BTreeSet::from_iter(commits.iter().flat_map(named_as_reverted));
        let (mut missing, mut present, mut standing) =
            (Vec::new(), BTreeSet::new(), BTreeMap::new());
        for checkpoint in &self.checkpoints {
            let Learned::Leg { commit: Some(commit), launch, launch_hash, .. } =
                &checkpoint.learned
            else {
                continue;
            };
            let found = settle(&checkpoint.node, *launch, *launch_hash)
                .or(ids.contains(&**commit).then(|| commit.clone()));
            if found.as_ref().is_some_and(|it| !named.contains(&**it) && !named.contains(&**commit))
            {
                present.insert(&checkpoint.node);
            }
            match found {
                _ if self.is_dropped(&checkpoint.node) => {}
                Some(found) => {
                    *standing.entry(&checkpoint.node).or_insert(false) |=
                        !reverted.contains(&*found) && !reverted.contains(&**commit)
                }
                None => missing.push(&checkpoint.node),
            }
        }
        let mut landed = BTreeMap::new();
        for (ix, _) in self.stages().filter(|(_, stage)| matches!(stage, Stage::Delivered(_))) {
            let (node, history) = (self.route().id(ix), self.history(ix));
            let commit = settle(node, history.launch, history.launch_hash);
            landed.extend(commit.map(|commit| (node.clone(), commit)));
        }
        let unrecorded = claims.values().flatten().filter(|it| it.stream == self.stream.as_str());
        let reverted = standing.into_iter().filter(|(_, stands)| !stands).map(|it| it.0).collect();
        missing.dedup();

        Tally {
            landed,
            missing,
            reverted,
            present,
            unrecorded: unrecorded.map(|claim| claim.node).collect(),
        }
    }

    pub fn compare_with(&self, tip: &CommitId, commits: &[Commit]) -> Finding {
        let Tally { landed, missing, present, unrecorded, .. } = self.tally(commits);
        let back = self.off_branch.iter().filter(|it| self.is_dropped(it) && present.contains(it));
        let back = Vec::from_iter(back);

        let problem = match (&missing[..], &unrecorded[..]) {
            ([], []) if back.is_empty() => return Ok(Agreement { tip: tip.clone(), landed }),
            ([], []) => format!("holds the dropped work of {} again", text::list(&back)),
            ([], nodes) => format!(
                "has landings of {} that this journal has no record of, as when an older journal is put back",
                text::list(nodes)
            ),
            (nodes, _) => format!("no longer holds the landings of {}", text::list(nodes)),
        };
        let (branch, recorded) = (self.branch_name(), self.tip().cloned().unwrap_or_default());
        let (name, aside) =
            (text::shell_word(branch), format!("{branch}.was-{}", text::first(tip, 8)));
        let mend = format!(
            "git branch -f {} {name} && git branch -f {name} {recorded} && {}",
            text::shell_word(aside),
            self.command("resume", None)
        );
        let nodes = missing.iter().chain(&back).map(|node| format!(" {}", text::shell_word(node)));
        let nodes = String::from_iter(nodes);
        let drop = (!nodes.is_empty()).then(|| self.command("drop", None) + &nodes);
        // Going back to the recorded commit is no help if the branch is there already.
        let mend = (*tip != recorded || drop.is_none()).then_some(mend);
        Err(Divergence {
            cause: format!("the branch {branch} {problem}"),
            commands: mend.into_iter().chain(drop).collect(),
        })
    }

    /// The flight as it will be once the landings among `events` are recorded.
    pub fn with_landings<'e>(
        &self,
        events: impl Iterator<Item = &'e FlightEvent>,
    ) -> Cow<'_, Self> {
        let (mut flight, actor) = (Cow::Borrowed(self), Actor::person("audit"));
        for event in events.filter(|it| matches!(it, FlightEvent::LegDone { commit: Some(_), .. }))
        {
            // A commit that seemed to fail may have recorded it already.
            if flight.admit_next(event).is_err() {
                continue;
            }
            let stamp = Stamp::unrecorded(
                event.format(),
                &self.stream,
                self.version,
                self.updated_at,
                &actor,
            );
            flight.to_mut().fold(event.clone(), &stamp);
        }
        flight
    }

    /// The divergence of a repository that lacks the last commit that the journal has recorded.
    pub fn without_its_commits(&self) -> Divergence {
        let (branch, tip) = (self.branch_name(), self.tip().cloned().unwrap_or_default());
        let graph = text::shell_word(Self::folder(&self.name).join("dag.json").display());
        let path = text::shell_word(&self.route().plan.path().id);
        let refspec = text::shell_word(format_args!("+{branch}:{branch}"));
        Divergence {
            cause: format!(
                "the flight's work is in commit {tip}, which this repository does not have"
            ),
            commands: vec![
                format!("git fetch OLD-REPOSITORY {refspec} && {}", self.command("resume", None)),
                format!("contrail flight run {graph} --path {path} --new"),
            ],
        }
    }

    /// The divergence of a finished flight whose branch was deleted without being merged.
    pub fn without_its_branch(&self) -> Divergence {
        let (branch, tip) = (self.branch_name(), self.tip().cloned().unwrap_or_default());
        Divergence {
            cause: format!("the branch {branch} is gone, and no other has its commits"),
            commands: vec![format!("git branch {} {tip}", text::shell_word(branch))],
        }
    }

    fn branch_name(&self) -> &str {
        self.branch.as_ref().map_or("", |branch| &branch.name)
    }
}
