//! Works out what a person changed in a saved file, however stale the buffer that they saved.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::event::{Edit, TrackerEvent};
use super::sheet::{Block, Key, Part, Sheet};
use super::{Tracker, lines};

/// What a saved file was edited from.
#[derive(Default)]
pub struct Base {
    /// Empty if that is not known, so that nothing counts as deleted.
    pub sheet: Sheet,
    /// What earlier saves have typed since, oldest first. The same buffer will bring it again.
    typed: Vec<(Key, Block)>,
}

impl Base {
    pub fn at(sheet: Sheet) -> Self {
        Self { sheet, typed: Vec::new() }
    }

    /// Takes note of an event that came after the base.
    pub fn note(&mut self, later: &TrackerEvent) {
        let TrackerEvent::FileEdited(Edit { written, typed, .. }) = later else { return };
        for (key, Block { part, text }) in written {
            let text = typed.get(key).unwrap_or(text).clone();
            self.typed.push((key.clone(), Block { part: *part, text }));
        }
    }

    /// Every text that the saved file may hold without anyone having typed it just now.
    pub fn known<'a>(&'a self, ours: &'a Sheet) -> impl Iterator<Item = (&'a Key, &'a Block)> {
        let typed = self.typed.iter().map(|(key, block)| (key, block));
        self.sheet.blocks().chain(typed).chain(ours.blocks())
    }
}

/// The edit that brings the saved blocks into the tracker, if they hold any.
pub fn merge(tracker: &Tracker, base: &Base, saved: &[Block]) -> Option<Edit> {
    let ours = &tracker.sheet;
    let known: BTreeSet<(&Key, &Block)> = base.known(ours).collect();
    // A block that a save created can only have come from that buffer, so that save is its base.
    let typed = base.typed.iter().map(|(key, block)| (key, block));
    let origins: BTreeMap<&Key, &Block> = typed.chain(base.sheet.blocks()).collect();
    let keys = identify(base, ours, saved);
    let mut used: BTreeSet<Key> = known.iter().map(|(key, _)| (*key).clone()).collect();

    let mut edit = Edit::default();
    let mut their_order = Vec::new();
    for (n, (block, key)) in saved.iter().zip(keys).enumerate() {
        let key = key.cloned().unwrap_or_else(|| {
            let id = block.entry().and_then(|entry| Some(Key(entry.id()?.into())));
            id.filter(|id| used.insert(id.clone())).unwrap_or(Key::nameless(tracker.version + 1, n))
        });
        if !known.contains(&(&key, block)) {
            let origin = origins.get(&key).map(|origin| origin.text.as_str());
            edit.write(&key, origin, ours.blocks.get(&key), block);
        }
        their_order.push(key);
    }

    let kept: BTreeSet<&Key> = their_order.iter().collect();
    for (key, block) in base.sheet.blocks() {
        // What another has changed meanwhile is not what the person chose to delete.
        if !kept.contains(key) && ours.blocks.get(key) == Some(block) {
            edit.deleted.insert(key.clone(), block.clone());
        }
    }
    edit.arrange(ours, &base.sheet.order, &their_order);
    (!edit.written.is_empty() || edit.order != ours.order).then_some(edit)
}

/// The key of each saved block that has one, found by ever weaker likenesses.
fn identify<'a>(base: &'a Base, ours: &'a Sheet, saved: &[Block]) -> Vec<Option<&'a Key>> {
    let likenesses: [fn(&Block) -> Option<String>; 5] = [
        |block| Some(block.text.clone()),
        |block| match block.part {
            Part::Preamble | Part::Live => Some(String::new()),
            _ => Some(block.first_line().into()),
        },
        |block| block.entry()?.id().map(String::from),
        |block| block.entry().filter(|entry| entry.id().is_none()).map(|entry| entry.title()),
        |block| {
            let entry = block.entry().filter(|it| it.id().is_none() && !it.body().is_empty())?;
            Some(format!("{} {}", entry.stamp(), entry.body()))
        },
    ];
    let (mut keys, mut claimed) = (vec![None; saved.len()], BTreeSet::new());
    for likeness in likenesses {
        let print = |block: &Block| Some((block.part, likeness(block)?));
        let mut candidates: BTreeMap<_, VecDeque<&Key>> = BTreeMap::new();
        for (key, block) in base.known(ours).filter(|(key, _)| !claimed.contains(key)) {
            candidates.entry(print(block)).or_default().push_back(key);
        }
        candidates.remove(&None);
        for (block, key) in saved.iter().zip(&mut keys).filter(|(_, key)| key.is_none()) {
            let Some(alike) = candidates.get_mut(&print(block)) else { continue };
            *key = std::iter::from_fn(|| alike.pop_front()).find(|key| claimed.insert(*key));
        }
    }
    keys
}

impl Edit {
    fn write(&mut self, key: &Key, origin: Option<&str>, ours: Option<&Block>, theirs: &Block) {
        let text = match ours {
            Some(ours) if origin != Some(&ours.text) => lines::merge(origin, &ours.text, theirs),
            _ => theirs.text.clone(),
        };
        if ours.is_some_and(|ours| ours.text == text) || text.is_empty() {
            return;
        }
        if text != theirs.text {
            self.typed.insert(key.clone(), theirs.text.clone());
        }
        self.written.insert(key.clone(), Block { part: theirs.part, text });
    }

    /// Settles the order: theirs if they moved anything, else ours, with the other's new blocks woven in.
    fn arrange(&mut self, ours: &Sheet, base: &[Key], theirs: &[Key]) {
        let places: BTreeMap<&Key, usize> = base.iter().zip(0..).collect();
        let has_moved = !theirs.iter().filter_map(|key| places.get(key)).is_sorted();
        let mut order =
            if has_moved { weave(theirs, &ours.order) } else { weave(&ours.order, theirs) };
        let Self { written, deleted, .. } = self;
        let block = |key: &Key| written.get(key).or(ours.blocks.get(key));
        let stays = |key: &&Key| !deleted.contains_key(*key);
        if order.iter().filter(stays).filter_map(block).any(Block::needs_live) {
            deleted.retain(|_, block| block.part != Part::Live);
        }
        order.retain(|key| block(key).is_some() && !deleted.contains_key(key));
        order.sort_by_key(|key| block(key).map(|block| block.part));
        self.order = order;
    }
}

/// `main`, with each key that only `other` has placed after the one that it follows there.
fn weave(main: &[Key], other: &[Key]) -> Vec<Key> {
    let in_main: BTreeSet<&Key> = main.iter().collect();
    let (mut followers, mut anchor) = (BTreeMap::<_, Vec<&Key>>::new(), None);
    for key in other {
        match in_main.contains(key) {
            true => anchor = Some(key),
            false => followers.entry(anchor).or_default().push(key),
        }
    }
    let anchors = [None].into_iter().chain(main.iter().map(Some));
    anchors
        .flat_map(|anchor| anchor.into_iter().chain(followers.remove(&anchor).unwrap_or_default()))
        .cloned()
        .collect()
}
