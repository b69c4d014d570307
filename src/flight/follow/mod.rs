//! The rules of following a pull request: from what GitHub shows, the one thing to do next.
//!
//! A comment is acted on once, because the leg that takes it up names it in the journal. It is answered
//! once, because each answer ends in a mark that is looked for on GitHub before another is posted.

mod wording;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::wording::is_marked;
use super::event::{CheckState, Errand, FlightEvent, Published, PullEnding, Thread, Watch};
use super::graph::{Id, Ix};
use super::state::phase::NodeStatus;
use super::{Flight, Status};
use crate::Digest;
use crate::base::time::Span;
use crate::git::facts::CommitId;

/// How many legs the follower adds before it asks a person.
pub const ROUNDS: u32 = 5;
/// More threads than this wait for the next round.
const THREADS_A_ROUND: usize = 50;

/// What a flight remembers of its pull request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pull {
    pub is_followed: bool,
    pub published: Option<Published>,
    pub watch: Option<Box<Watch>>,
    pub ending: Option<PullEnding>,
    /// The legs that have been added for it since a person last asked for it to be followed.
    pub rounds: u32,
    /// Each review's leg, with the position of a thread that has its answer.
    pub answered: BTreeSet<(Id, usize)>,
}

/// All that one look at GitHub has shown. Its lists may be in any order, and may have repeats.
#[derive(Clone, Debug, Default)]
pub struct Sight {
    pub ending: Option<PullEnding>,
    pub head: CommitId,
    pub base: CommitId,
    pub conflicts: bool,
    pub comments: Vec<Comment>,
    pub checks: Vec<Check>,
}

/// How the flight's branch stands to a [`Sight`].
#[derive(Clone, Debug)]
pub struct Local {
    pub tip: CommitId,
    pub has_head: bool,
    pub has_base: bool,
    /// The digest of the text that the pull request should have.
    pub text: Digest,
}

#[derive(Clone, Debug, Default)]
pub struct Comment {
    /// As a [`Thread`] names it.
    pub id: String,
    pub root: Option<u64>,
    pub author: String,
    pub voice: Voice,
    pub created_at: String,
    pub body: String,
    /// In a thread: `FILE:LINE`, and the hunk.
    pub place: String,
    pub hunk: String,
    pub is_resolved: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Voice {
    #[default]
    Stranger,
    /// A bot that is not trusted.
    Bot,
    /// Someone who can write to the repository, or a bot that is trusted.
    Writer,
    /// One of contrail's own answers.
    Own,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub name: String,
    pub state: CheckState,
    /// The end of the log of its failed step.
    pub log: String,
}

#[derive(Debug, PartialEq)]
pub enum Move {
    Record(Box<FlightEvent>),
    /// Merge the pull request's head, to which someone else has pushed.
    TakeHead,
    TakeBase,
    /// Push, and bring the text up to date.
    Publish,
    Reply {
        root: Option<u64>,
        body: String,
        then: Box<FlightEvent>,
    },
}

impl Pull {
    /// What was published, unless it has been merged or closed.
    pub fn open(&self) -> Option<&Published> {
        self.published.as_ref().filter(|_| self.ending.is_none())
    }

    pub fn is_watched(&self) -> bool {
        self.is_followed || self.watch.is_some()
    }
}

/// How long to wait for the next look, after so many in a row have found nothing new or have failed.
pub fn wait_after(idle_looks: u32, least: Span) -> Span {
    Span(least.0.saturating_mul(u64::from((idle_looks / 10 + 1).min(5))))
}

impl Flight {
    /// `None` once there is nothing to do until something changes.
    pub fn follow(&self, sight: &Sight, local: &Local) -> Option<Move> {
        let (published, record) = (self.pull.open()?, |event| Move::Record(Box::new(event)));
        if let Some(ending) = &sight.ending {
            let nodes = Vec::from_iter(self.open_errands().map(|ix| self.route().id(ix).clone()));
            return Some(record(match nodes.is_empty() || self.ended.is_some() {
                true => FlightEvent::PullEnded(ending.clone()),
                false => FlightEvent::LegsDropped {
                    nodes,
                    commit: None,
                    by_hand: false,
                    off_branch: Vec::new(),
                    relayed_by: None,
                },
            }));
        }
        let work = self.work_for(sight, local);
        let watch = Box::new(Watch {
            needs_rounds: work.is_some() && self.pull.rounds >= ROUNDS,
            ..sight.watch()
        });
        if self.pull.watch.as_ref() != Some(&watch) {
            return Some(record(FlightEvent::PullSeen(watch)));
        } else if self.status() == Status::Flying || self.diverged.is_some() {
            return None;
        }
        if local.has_head && (published.commit != local.tip || published.text != local.text) {
            return Some(Move::Publish);
        }
        let reply = self
            .unanswered()
            .filter(|_| local.has_head)
            .find_map(|(node, at, thread)| self.answer(node, at, thread, sight));
        reply.or(work.filter(|_| !watch.needs_rounds))
    }

    /// The new work that the pull request calls for. One round is flown at a time.
    fn work_for(&self, sight: &Sight, local: &Local) -> Option<Move> {
        if self.open_errands().next().is_some() || !self.is_open() {
            return None;
        }
        let has_tried = |wanted: &CommitId| {
            self.errands
                .iter()
                .any(|it| matches!(&it.1, Errand::Merge { commit, .. } if commit == wanted))
        };
        let is_current = sight.head == local.tip;
        if !local.has_head {
            return (!has_tried(&sight.head)).then_some(Move::TakeHead);
        } else if is_current && sight.conflicts && !local.has_base && !has_tried(&sight.base) {
            return Some(Move::TakeBase);
        }
        let failed =
            Vec::from_iter(sight.checks.iter().filter(|it| it.state == CheckState::Failed));
        let is_new =
            self.errands.iter().all(|it| it.1 != Errand::Checks { commit: sight.head.clone() });
        let for_checks = || {
            (is_current && is_new && !failed.is_empty())
                .then(|| self.leg_for_checks(&sight.head, &failed))
        };
        self.leg_for_new_comments(sight)
            .or_else(for_checks)
            .map(|event| Move::Record(Box::new(event)))
    }

    fn leg_for_new_comments(&self, sight: &Sight) -> Option<FlightEvent> {
        let taken = BTreeSet::from_iter(self.threads().flat_map(|(.., thread)| &thread.comments));
        let mut threads = BTreeMap::<Option<u64>, BTreeMap<(&str, &str), &Comment>>::new();
        for comment in sight
            .comments
            .iter()
            .filter(|it| matches!(it.voice, Voice::Writer | Voice::Own) && !it.is_resolved)
        {
            threads
                .entry(comment.root)
                .or_default()
                .insert((&comment.created_at, &comment.id), comment);
        }
        let is_new =
            |comment: &Comment| comment.voice == Voice::Writer && !taken.contains(&comment.id);
        let threads = threads
            .into_values()
            .map(|thread| Vec::from_iter(thread.into_values().map(|it| (it, is_new(it)))));
        let threads = Vec::from_iter(
            threads.filter(|thread| thread.iter().any(|it| it.1)).take(THREADS_A_ROUND),
        );
        (!threads.is_empty()).then(|| self.leg_for_review(&threads))
    }

    /// The answer to one thread, once its leg has landed or has been dropped.
    fn answer(&self, node: &Id, at: usize, thread: &Thread, sight: &Sight) -> Option<Move> {
        let (body, mark) = self.reply_to(self.route().find(node)?, at)?;
        let then = Box::new(FlightEvent::ThreadAnswered { node: node.clone(), thread: at });
        let is_posted = sight
            .comments
            .iter()
            .any(|it| it.voice == Voice::Own && it.body.trim_end().ends_with(&mark));
        // A thread that has been deleted can take no answer.
        let is_gone =
            thread.root.is_some() && sight.comments.iter().all(|it| it.root != thread.root);
        Some(if is_posted || is_gone {
            Move::Record(then)
        } else {
            Move::Reply { root: thread.root, body, then }
        })
    }

    /// Each thread of each review's leg, with its position there.
    fn threads(&self) -> impl Iterator<Item = (&Id, usize, &Thread)> {
        self.errands.iter().flat_map(|(node, errand)| {
            let threads =
                if let Errand::Review { threads } = errand { threads.as_slice() } else { &[] };
            threads.iter().enumerate().map(move |(at, thread)| (node, at, thread))
        })
    }

    pub fn unanswered(&self) -> impl Iterator<Item = (&Id, usize, &Thread)> {
        self.threads().filter(|(node, at, _)| !self.pull.answered.contains(&((*node).clone(), *at)))
    }

    /// The legs that were added for the pull request, and have not landed.
    fn open_errands(&self) -> impl Iterator<Item = Ix> {
        let own = self.errands.iter().filter(|it| {
            !matches!(it.1, Errand::Note {} | Errand::Rework { .. }) && !self.is_dropped(&it.0)
        });
        own.filter_map(|it| self.route().find(&it.0))
            .filter(|ix| !self.has_landed(*ix) && self.board[*ix].status() != NodeStatus::Pruned)
    }
}

impl Sight {
    fn watch(&self) -> Watch {
        const MOST: usize = 100;
        let checks = BTreeMap::from_iter(self.checks.iter().map(|it| (it.name.clone(), it.state)));
        let open = self.comments.iter().filter(|it| it.root.is_some() && !it.is_resolved);
        let threads = BTreeMap::from_iter(open.map(|it| (it.root, it.place.clone())));
        let strangers = self
            .comments
            .iter()
            .filter(|it| it.voice == Voice::Stranger)
            .map(|it| it.author.clone());
        Watch {
            checks: checks.into_iter().take(MOST).collect(),
            threads: threads.into_values().take(MOST).collect(),
            strangers: BTreeSet::from_iter(strangers).into_iter().take(MOST).collect(),
            ..Watch::default()
        }
    }
}
