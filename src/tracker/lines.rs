//! Merges two changes to one block, line by line. Where they clash, both texts stay.

use std::collections::{BTreeMap, BTreeSet};

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::document::{Block, Part, without_blank_end};
use super::entry::Entry;

/// `theirs` with what `ours` has changed since `base`. With no base, neither side deleted anything.
pub fn merge(base: Option<&str>, ours: &str, theirs: &Block) -> String {
    if theirs.part == Part::Preamble {
        let merged = merge_lines(base, ours, &theirs.text).into_iter();
        let merged: Vec<&str> = merged.skip_while(|line| line.trim().is_empty()).collect();
        return without_blank_end(&merged.join("\n")).to_owned();
    }
    let (base, ours, theirs) = (base.map(Entry), Entry(ours), Entry(&theirs.text));
    let (head, displaced) = merge_heads(base, ours, theirs);
    let displaced = displaced.map(|head| format!("earlier: {head}"));
    let body = merge_lines(base.map(Entry::body), ours.body(), theirs.body());
    let displaced = displaced.as_deref().filter(|line| !body.contains(line));
    let lines: Vec<&str> = [head.as_str()].into_iter().chain(displaced).chain(body).collect();
    without_blank_end(&lines.join("\n")).to_owned()
}

/// Whether `later` keeps all that `earlier` did to `base`. A line may have gained words at its end.
pub fn carries_on(base: Option<&str>, earlier: &str, later: &str) -> bool {
    let [base, earlier, later] =
        [base.unwrap_or_default(), earlier, later].map(|it| it.lines().collect::<BTreeSet<_>>());
    let is_kept = |line: &&str| {
        let mut endings = later.range(*line..).map_while(|grown| grown.strip_prefix(*line));
        endings.any(|ending| !ending.starts_with(char::is_alphanumeric))
    };
    earlier.difference(&base).all(is_kept)
        && base.difference(&earlier).all(|removed| !later.contains(removed))
}

/// A block has one first line. If both changed it, the hand edit is the later, and displaces ours.
fn merge_heads<'a>(
    base: Option<Entry<'_>>,
    ours: Entry<'a>,
    theirs: Entry<'_>,
) -> (String, Option<&'a str>) {
    // A takeover changes the tag alone, so it does not clash with a change to the words.
    let taker = ours.owner().filter(|owner| {
        base.is_some_and(|base| {
            base.owner() == theirs.owner() && base.owner().as_ref() != Some(owner)
        })
    });
    let head = |entry: Entry<'_>| match &taker {
        Some(taker) => Entry(entry.head()).with_owner(taker),
        None => entry.head().to_owned(),
    };
    let (base, theirs) = (base.map(head), head(theirs));
    if base.as_ref() == Some(&theirs) {
        return (ours.head().to_owned(), None);
    }
    let is_covered = base.as_deref() == Some(ours.head()) || theirs.contains(ours.head());
    (theirs, (!is_covered).then_some(ours.head()))
}

fn merge_lines<'a>(base: Option<&'a str>, ours: &'a str, theirs: &'a str) -> Vec<&'a str> {
    let lines = |text: &'a str| text.lines().collect::<Vec<_>>();
    let (ours, theirs) = (lines(ours), lines(theirs));
    let base = base.map_or_else(|| Change::between(&ours, &theirs).kept(&ours), lines);
    let (our_change, their_change) =
        (Change::between(&base, &ours), Change::between(&base, &theirs));
    // Words that both sides added are wanted once, but each side needs its own fences and gaps.
    let typed: BTreeSet<&str> = their_change.added.values().copied().flatten().copied().collect();
    let is_typed = |line: &str| typed.contains(line) && has_words(line);

    let mut merged = Vec::new();
    for at in 0..=base.len() {
        merged.extend(their_change.added_before(at));
        let ours_only: Vec<&str> = our_change.added_before(at).filter(|it| !is_typed(it)).collect();
        if ours_only.iter().any(|line| has_words(line) || !typed.contains(line)) {
            merged.extend(ours_only);
        }
        let is_kept = !our_change.removed.contains(&at) && !their_change.removed.contains(&at);
        merged.extend(base.get(at).filter(|_| is_kept));
    }
    merged
}

/// Whether the line is more than a gap or a fence.
fn has_words(line: &str) -> bool {
    let line = line.trim();
    !(line.is_empty() || line.starts_with("```") || line.starts_with("~~~"))
}

/// One side's change, by the positions of the base's lines.
struct Change<'s, 'a> {
    removed: BTreeSet<usize>,
    added: BTreeMap<usize, &'s [&'a str]>,
}

impl<'s, 'a> Change<'s, 'a> {
    fn between(base: &[&'a str], side: &'s [&'a str]) -> Self {
        /// Diffing can take the product of the lengths. Past this, a side counts as rewritten.
        const MOST_PAIRS: usize = 100_000_000;
        let mut change = Self { removed: BTreeSet::new(), added: BTreeMap::new() };
        if base.len() * side.len() > MOST_PAIRS && base != side {
            change.removed.extend(0..base.len());
            change.added.insert(0, side);
            return change;
        }
        let mut at = 0;
        for op in capture_diff_slices(Algorithm::Myers, base, side) {
            let (tag, old, new) = op.as_tag_tuple();
            if tag != DiffTag::Equal {
                change.removed.extend(at..at + old.len());
            }
            at += old.len();
            if matches!(tag, DiffTag::Insert | DiffTag::Replace) {
                change.added.insert(at, &side[new]);
            }
        }
        change
    }

    fn added_before(&self, at: usize) -> impl Iterator<Item = &'a str> {
        self.added.get(&at).copied().into_iter().flatten().copied()
    }

    fn kept(&self, base: &[&'a str]) -> Vec<&'a str> {
        let kept = base.iter().enumerate().filter(|(at, _)| !self.removed.contains(at));
        kept.map(|(_, line)| *line).collect()
    }
}
