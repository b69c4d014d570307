//! The landing queue: delivered legs are checked side by side, and land in order.
//!
//! Each leg is merged onto the result of the one ahead, on the guess that this one will land. Only
//! the first in line may land or fail, and only if it was merged onto the branch's very tip. So every
//! tree that lands was checked as it is, and no leg is blamed for another's fault.
//!
//! The order is in the journal. The guesses are not: a later driver makes them again.

use std::collections::BTreeMap;

use crate::Timestamp;
use crate::flight::graph::Id;
use crate::git::facts::CommitId;

#[derive(Debug, Default)]
pub struct LandingQueue {
    entries: BTreeMap<Id, Entry>,
}

#[derive(Debug)]
struct Entry {
    since: Timestamp,
    /// How long the leg had waited when it was first taken up.
    waited_secs: Option<u64>,
    turns: u32,
    round: Option<Round>,
}

/// One merge of a leg, with its checks.
#[derive(Debug)]
struct Round {
    base: CommitId,
    /// What the legs behind are to build on, once that is known.
    result: Option<CommitId>,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Guessing,
    HasTurn,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    /// Merge the leg onto `base`, and check it. With `has_turn` it need not wait to land.
    Begin { node: Id, base: CommitId, has_turn: bool, earlier_turns: u32, waited_secs: u64 },
    /// The guess was right: it may land, or fail.
    GiveTurn(Id),
    /// The guess was wrong. It begins again once it has stopped.
    Cancel(Id),
}

impl LandingQueue {
    /// What to do about the legs in `line`, when the branch is at `tip` and `width` may be checked at once.
    pub fn plan(
        &mut self,
        line: &[Id],
        tip: &CommitId,
        width: usize,
        now: Timestamp,
    ) -> Vec<Order> {
        for node in line {
            let entry = || Entry { since: now, waited_secs: None, turns: 0, round: None };
            self.entries.entry(node.clone()).or_insert_with(entry);
        }
        // A leg that has its turn may have moved the branch already, so it stays first.
        let first = self.entries.iter().find(|(_, it)| it.state() == Some(State::HasTurn));
        let first = first.map(|(node, _)| node.clone());
        let rest = line.iter().filter(|node| Some(*node) != first.as_ref());

        let (mut orders, mut base, mut room) = (Vec::new(), Some(tip.to_owned()), width);
        for (place, node) in first.iter().chain(rest).enumerate() {
            let Some(entry) = self.entries.get_mut(node) else { continue };
            orders.extend(entry.advance(node, base.take(), place == 0, room > 0, now));
            let Some(round) = entry.round.as_ref().filter(|it| it.state != State::Cancelled) else {
                continue;
            };
            // A leg that adds nothing to its base is only waiting to be told so.
            room = room.saturating_sub(usize::from(
                place == 0 || round.result.as_ref() != Some(&round.base),
            ));
            base.clone_from(&round.result);
        }
        // The rest are out of the line, as when the branch has been tampered with.
        for (node, entry) in
            self.entries.iter_mut().filter(|(_, it)| it.state() == Some(State::Guessing))
        {
            orders.extend(
                (!line.contains(node))
                    .then(|| entry.advance(node, None, false, false, now))
                    .flatten(),
            );
        }
        orders
    }

    /// Notes the commit that a leg would land, or that it would land none.
    pub fn offer(&mut self, node: &Id, commit: Option<CommitId>) {
        if let Some(round) = self.entries.get_mut(node).and_then(|entry| entry.round.as_mut()) {
            round.result = Some(commit.unwrap_or_else(|| round.base.clone()));
        }
    }

    /// Notes that a leg's round has ended, and whether the leg has still to land.
    pub fn end_round(&mut self, node: &Id, stays: bool) {
        match self.entries.get_mut(node).filter(|_| stays) {
            Some(entry) => entry.round = None,
            None => drop(self.entries.remove(node)),
        }
    }
}

impl Entry {
    fn state(&self) -> Option<State> {
        self.round.as_ref().map(|round| round.state)
    }

    /// `base` is what it should be merged onto; `None` while that is not known.
    fn advance(
        &mut self,
        node: &Id,
        base: Option<CommitId>,
        is_first: bool,
        has_room: bool,
        now: Timestamp,
    ) -> Option<Order> {
        let (node, earlier_turns) = (node.clone(), self.turns);
        let order = match &mut self.round {
            None => {
                let base = base.filter(|_| has_room)?;
                let state = if is_first { State::HasTurn } else { State::Guessing };
                self.round = Some(Round { base: base.clone(), result: None, state });
                let waited_secs = *self.waited_secs.get_or_insert(now.since(self.since).0 / 1000);
                Order::Begin { node, base, has_turn: is_first, earlier_turns, waited_secs }
            }
            Some(round) if round.state != State::Guessing => return None,
            Some(round) if base.as_ref() != Some(&round.base) => {
                round.state = State::Cancelled;
                Order::Cancel(node)
            }
            Some(round) if is_first => {
                round.state = State::HasTurn;
                Order::GiveTurn(node)
            }
            Some(_) => return None,
        };
        self.turns += u32::from(self.state() == Some(State::HasTurn));
        Some(order)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(queue: &mut LandingQueue, line: &str, tip: &str, width: usize) -> String {
        let line: Vec<Id> = line.split_whitespace().map(Id::from).collect();
        let word = |order| match order {
            Order::Begin { node, base, has_turn: true, .. } => format!("{node} lands on {base}"),
            Order::Begin { node, base, .. } => format!("{node} tries on {base}"),
            Order::GiveTurn(node) => format!("{node} has its turn"),
            Order::Cancel(node) => format!("{node} stops"),
        };
        let orders = queue.plan(&line, &tip.into(), width, Timestamp::EPOCH);
        orders.into_iter().map(word).collect::<Vec<_>>().join(", ")
    }

    /// `a`, `b` and `c` are being checked, as the commits `A`, `B` and `C`.
    fn three_deep() -> LandingQueue {
        let mut queue = LandingQueue::default();
        for (node, expected) in
            [("a", "a lands on 0"), ("b", "b tries on A"), ("c", "c tries on B")]
        {
            assert_eq!(plan(&mut queue, "a b c d", "0", 3), expected);
            queue.offer(&node.into(), Some(node.to_uppercase().into()));
        }
        assert_eq!(plan(&mut queue, "a b c d", "0", 3), "");
        queue
    }

    #[test]
    fn a_landing_gives_the_next_its_turn_and_makes_room() {
        let mut queue = three_deep();
        // The branch moves before the landing is on the record.
        assert_eq!(plan(&mut queue, "a b c d", "A", 3), "");
        queue.end_round(&"a".into(), false);
        assert_eq!(plan(&mut queue, "b c d", "A", 3), "b has its turn, d tries on C");
    }

    #[test]
    fn those_behind_a_red_leg_go_on_without_it_before_its_turn() {
        let mut queue = three_deep();
        queue.offer(&"b".into(), None);
        assert_eq!(plan(&mut queue, "a b c d", "0", 3), "c stops");
        queue.end_round(&"c".into(), true);
        assert_eq!(plan(&mut queue, "a b c d", "0", 3), "c tries on A");
    }

    #[test]
    fn a_leg_that_was_red_on_a_wrong_guess_is_checked_again() {
        let mut queue = three_deep();
        queue.offer(&"b".into(), None);
        queue.end_round(&"a".into(), false);
        assert_eq!(plan(&mut queue, "b c d", "0", 3), "b stops, c stops");
        queue.end_round(&"b".into(), true);
        assert_eq!(plan(&mut queue, "b c d", "0", 3), "b lands on 0");
    }

    #[test]
    fn no_guess_outlives_the_line_or_a_persons_commit() {
        assert_eq!(plan(&mut three_deep(), "", "0", 3), "b stops, c stops");
        let mut queue = three_deep();
        queue.end_round(&"a".into(), false);
        assert_eq!(plan(&mut queue, "b c d", "theirs", 3), "b stops, c stops");
    }
}
