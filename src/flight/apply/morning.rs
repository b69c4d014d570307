//! Folds what happens after the night: legs that are steered, added and dropped, and the pull request.

use super::after_colon;
use crate::base::text;
use crate::flight::event::{Errand, FlightEvent, PullEnding};
use crate::flight::graph::{Id, Ix, Node};
use crate::flight::state::Flight;
use crate::flight::state::history::Brief;
use crate::flight::state::phase::Phase;
use crate::git::facts::CommitId;

impl Flight {
    pub(super) fn steer(&mut self, ix: Ix, note: String, who: &str) {
        self.say(Some(ix), format!("told by {who}{}", after_colon(Some(&note))));
        let phase = self.board[ix].clone();
        let history = self.history_mut(ix);
        history.brief.note = Some(
            history
                .brief
                .note
                .take()
                .map_or(note.clone(), |earlier| format!("{earlier}\n\n{note}")),
        );
        history.has_unheard_note = matches!(phase, Phase::Running(_));
        if phase == Phase::Failed {
            (history.brief.repair, history.brief.from_kept) = (None, true);
            self.board.update(ix, Phase::Pending);
        }
    }

    /// What follows from a leg's being done. `unheard` is a note that came too late for its attempt.
    pub(super) fn follow_up(&mut self, ix: Ix, unheard: Option<String>) {
        let id = self.route().id(ix).clone();
        // The leg landed just as it was dropped, so its work is there to be reverted.
        if self.is_dropped(&id) {
            let mut plan = self.route().plan.clone();
            plan.dropped.remove(&id);
            self.board.replan(plan.into());
        }
        if unheard.is_some() {
            let revises = self.last_landing(&id).cloned();
            self.history_mut(ix).brief = Brief { note: unheard, revises, ..Brief::default() };
            self.board.revise(ix);
        }
        if let Some(Errand::Rework { nodes }) =
            self.errand_of(ix).filter(|_| self.last_landing(&id).is_some()).cloned()
        {
            self.drop_legs(&nodes, None, &format!("taken out by {id}"));
        }
    }

    pub(super) fn add_leg(&mut self, node: &Node, after: &[Id], errand: Errand, who: &str) {
        self.pull.rounds += u32::from(
            self.pull.open().is_some()
                && !matches!(errand, Errand::Note {} | Errand::Rework { .. }),
        );
        self.errands.push((node.id.clone(), errand));
        self.board.replan(self.route().plan.with_leg(node, after).into());
        self.work_out_caps();
        self.say(
            self.route().find(&node.id),
            format!("added by {who}{}", after_colon(Some(&node.title()))),
        );
    }

    pub(super) fn drop_legs(&mut self, nodes: &[Id], commit: Option<CommitId>, how: &str) {
        let mut plan = self.route().plan.clone();
        for (node, ix) in
            Vec::from_iter(nodes.iter().filter_map(|it| Some((it, self.route().find(it)?))))
        {
            let waiting = Vec::from_iter(
                self.waiting_for(ix).into_iter().map(|it| self.route().id(it).clone()),
            );
            let with = (!waiting.is_empty()).then(|| format!(", with {}", text::list(&waiting)));
            self.say(Some(ix), format!("{how}{}", with.unwrap_or_default()));
            waiting.into_iter().for_each(|it| _ = plan.dropped.entry(it).or_insert(node.clone()));
            plan.dropped.insert(node.clone(), node.clone());
            self.checks.doubted.remove(node);
        }
        if commit.is_some() {
            self.landed = commit;
            self.checks.warm.take_if(|_| plan.dag.check.is_some());
        }
        self.board.replan(plan.into());
    }

    pub(super) fn fold_pull(&mut self, event: FlightEvent, who: &str) {
        let pull = &mut self.pull;
        let message = match event {
            FlightEvent::PullPublished(published) => {
                let is_new = pull.open().is_none_or(|it| it.number != published.number);
                let message =
                    format!("{} {}", if is_new { "opened" } else { "updated" }, published.url);
                (pull.published, pull.ending) = (Some(*published), None);
                message
            }
            FlightEvent::FollowingSet { is_on } => {
                (pull.is_followed, pull.rounds, pull.watch) = (is_on, 0, None);
                format!(
                    "{who} has the pull request {}",
                    if is_on { "followed" } else { "left alone" }
                )
            }
            FlightEvent::PullSeen(watch) => return pull.watch = Some(watch),
            FlightEvent::ThreadAnswered { node, thread } => {
                pull.answered.insert((node, thread));
                return;
            }
            FlightEvent::PullEnded(ending) => {
                let how =
                    if matches!(ending, PullEnding::Merged { .. }) { "merged" } else { "closed" };
                (pull.ending, pull.is_followed, pull.watch) = (Some(ending), false, None);
                format!("the pull request was {how}")
            }
            _ => return,
        };
        self.say(None, message);
    }
}
