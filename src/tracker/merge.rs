//! Works out what a person changed in a saved file, however stale the buffer that they saved.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::document::{Block, Key, TrackerDocument};
use super::entry::Entry;
use super::event::{Edit, TrackerEvent};
use super::{Tracker, lines};

/// What a saved file was edited from.
#[derive(Default)]
pub struct Base {
    /// Empty if that is not known, so that nothing counts as deleted.
    pub document: TrackerDocument,
    /// What earlier saves have typed since, oldest first. The same buffer will bring it again.
    typed: BTreeMap<Key, Vec<Block>>,
    /// The text of each block that has been archived since, for an edit that brings it back.
    archived: BTreeMap<Key, String>,
    /// The entries that have been restored since, which the same buffer must not delete again.
    restored: BTreeSet<Key>,
    /// The blocks that a save has deleted since.
    deleted: BTreeSet<Key>,
}

impl Base {
    pub fn at(document: TrackerDocument) -> Self {
        Self { document, ..Self::default() }
    }

    /// Takes note of an event that came after the base.
    pub fn note(&mut self, later: &TrackerEvent) {
        match later {
            TrackerEvent::FileEdited(Edit { written, typed, deleted, .. }) => {
                self.deleted.extend(deleted.keys().cloned());
                for (key, Block { part, text }) in written {
                    let text = typed.get(key).unwrap_or(text).clone();
                    self.typed.entry(key.clone()).or_default().push(Block { part: *part, text });
                }
            }
            TrackerEvent::BlocksArchived { blocks, .. } => {
                self.archived.extend(blocks.iter().map(|it| (it.key.clone(), it.text.clone())));
            }
            TrackerEvent::EntryRestored { entry, .. } => self.restored.extend([entry.clone()]),
            _ => {}
        }
    }

    /// Every text that the saved file may hold without anyone having typed it just now.
    pub fn known<'a>(
        &'a self,
        ours: &'a TrackerDocument,
    ) -> impl Iterator<Item = (&'a Key, &'a Block)> {
        let typed = self.typed.iter().flat_map(|(key, saves)| std::iter::repeat(key).zip(saves));
        self.document.blocks().chain(typed).chain(ours.blocks())
    }

    /// The saved entries that stay out of `ours` because an earlier save deleted them.
    pub fn left_deleted<'a>(
        &self,
        ours: &TrackerDocument,
        saved: &'a [Block],
    ) -> impl Iterator<Item = Entry<'a>> {
        let gone = self.deleted.iter().filter(|key| !ours.blocks.contains_key(key));
        let gone: BTreeSet<&Block> = gone.filter_map(|key| self.document.blocks.get(key)).collect();
        saved.iter().filter(move |block| gone.contains(block)).filter_map(Block::entry)
    }

    /// Whether the blocks with these keys are no longer in the order that they had.
    fn is_reordered<'a>(&self, keys: impl IntoIterator<Item = &'a Key>) -> bool {
        let places: BTreeMap<&Key, usize> = self.document.order.iter().zip(0..).collect();
        !keys.into_iter().filter_map(|key| places.get(key)).is_sorted()
    }

    /// The text that a saved block was edited from. Nothing says which buffer an earlier save came
    /// from, so one counts only if this save carries all of it on.
    fn origin(&self, key: &Key, saved: &Block) -> Option<&str> {
        let opened = self.document.blocks.get(key).map(|block| block.text.as_str());
        let mut earlier = self.typed.get(key).into_iter().flatten().map(|it| it.text.as_str());
        earlier.rfind(|earlier| lines::carries_on(opened, earlier, &saved.text)).or(opened)
    }
}

/// The edit that brings the saved blocks into the tracker, if they hold any.
pub fn merge(tracker: &Tracker, base: &Base, saved: &[Block]) -> Option<Edit> {
    let ours = &tracker.document;
    let known: BTreeSet<(&Key, &Block)> = base.known(ours).collect();
    let keys = identify(base, ours, saved);
    let mut used: BTreeSet<Key> = known.iter().map(|(key, _)| (*key).clone()).collect();

    let has_moved = base.is_reordered(keys.iter().flatten().copied());
    let mut edit = Edit::default();
    let mut their_order = Vec::new();
    for (n, (block, key)) in saved.iter().zip(keys).enumerate() {
        let key = block.part.only_key().or(key.cloned()).unwrap_or_else(|| {
            let id = block.entry().and_then(|entry| Some(Key(entry.id()?.into())));
            id.filter(|id| used.insert(id.clone())).unwrap_or(Key::nameless(tracker.version + 1, n))
        });
        // Cut in one save and pasted in the next, an entry was only being moved.
        let is_pasted = has_moved && base.deleted.contains(&key) && !ours.blocks.contains_key(&key);
        if is_pasted || !known.contains(&(&key, block)) {
            let latest = ours.blocks.get(&key).map(|it| &it.text).or(base.archived.get(&key));
            edit.write(&key, base.origin(&key, block), latest, block);
        }
        their_order.push(key);
    }

    let kept: BTreeSet<&Key> = their_order.iter().chain(&base.restored).collect();
    for (key, block) in base.document.blocks() {
        // What another has changed meanwhile is not what the person chose to delete.
        if !kept.contains(key) && ours.blocks.get(key) == Some(block) {
            edit.deleted.insert(key.clone(), block.clone());
        }
    }
    edit.arrange(ours, &their_order, has_moved);
    (!edit.written.is_empty() || edit.order != ours.order).then_some(edit)
}

/// The key of each saved block that has one, found by ever weaker likenesses.
fn identify<'a>(
    base: &'a Base,
    ours: &'a TrackerDocument,
    saved: &[Block],
) -> Vec<Option<&'a Key>> {
    let likenesses: [fn(&Block) -> Option<String>; 5] = [
        |block| Some(block.text.clone()),
        |block| Some(block.first_line().into()),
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
    fn write(&mut self, key: &Key, origin: Option<&str>, ours: Option<&String>, theirs: &Block) {
        let text = match ours {
            Some(ours) if origin != Some(ours) => lines::merge(origin, ours, theirs),
            _ => theirs.text.clone(),
        };
        if ours == Some(&text) || text.is_empty() {
            return;
        }
        if text != theirs.text {
            self.typed.insert(key.clone(), theirs.text.clone());
        }
        self.written.insert(key.clone(), Block { part: theirs.part, text });
    }

    /// Settles the order: theirs if they moved anything, else ours, with the other's new blocks woven in.
    fn arrange(&mut self, ours: &TrackerDocument, theirs: &[Key], has_moved: bool) {
        let mut order =
            if has_moved { weave(theirs, &ours.order) } else { weave(&ours.order, theirs) };
        if order.iter().filter_map(|key| self.outcome(ours, key)).any(Block::needs_live) {
            self.deleted.remove(&Key::live());
            if self.outcome(ours, &Key::live()).is_none() {
                self.written.insert(Key::live(), Block::live_header());
                order.retain(|key| *key != Key::live());
                order.push(Key::live());
            }
        }
        order.retain(|key| self.outcome(ours, key).is_some());
        order.sort_by_key(|key| self.outcome(ours, key).map(|block| block.part));
        self.order = order;
    }

    /// The block that this edit leaves under `key`.
    fn outcome<'a>(&'a self, ours: &'a TrackerDocument, key: &Key) -> Option<&'a Block> {
        self.written.get(key).or(ours.blocks.get(key)).filter(|_| !self.deleted.contains_key(key))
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
