//! The tracker's file as a list of blocks: reading it, and writing it so that it reads the same.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::entry::{Entry, opens_entry};
use super::session::SessionId;
use crate::base::text;

pub const LIVE_HEADER: &str = "## Right now";

/// What a block is. In a file, they come in this order.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Preamble,
    /// A whole section before the live one.
    Above,
    /// The live section's header, with any text above its first entry.
    Live,
    Entry,
    /// A whole section after the live one, or any section if none is live.
    Below,
}

/// A block's text has no carriage return, and no blank line at either end.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Block {
    pub part: Part,
    pub text: String,
}

/// What events call a block: `@preamble`, `@live`, the id that an entry came with, else
/// `@VERSION.N`. It never changes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Key(pub String);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrackerDocument {
    pub(super) blocks: BTreeMap<Key, Block>,
    pub(super) order: Vec<Key>,
}

/// The comment by which a saved file says which state it was edited from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision {
    pub version: u64,
    /// Tells this history's version from the same version of another.
    pub digest: String,
}

/// A file, read.
pub struct Saved {
    pub revision: Option<Revision>,
    pub blocks: Vec<Block>,
}

impl Saved {
    pub fn parse(file: &str) -> Self {
        let file = text::unix_lines(file);
        let (mut revisions, mut blocks) = (Vec::new(), Vec::new());
        let mut block = Block { part: Part::Preamble, text: String::new() };
        let mut lines = file.lines().peekable();
        while let Some(line) = lines.next() {
            if let Some(revision) = Revision::read(line) {
                revisions.push(revision);
                lines.next_if(|next| next.trim().is_empty());
                continue;
            }
            if let Some(part) = block.part.next(line) {
                blocks.push(std::mem::replace(&mut block, Block { part, text: String::new() }));
            }
            if !block.text.is_empty() || !line.trim().is_empty() {
                block.text.extend([line, "\n"]);
            }
        }
        blocks.push(block);
        blocks.retain(|block| !block.text.is_empty());
        let has_live = blocks.iter().any(|block| block.part == Part::Live);
        for Block { part, text } in &mut blocks {
            text.truncate(without_blank_end(text).len());
            // So that a new live section goes first.
            if !has_live && *part == Part::Above {
                *part = Part::Below;
            }
        }
        // A file that was pasted together from two revisions was edited from neither.
        revisions.dedup();
        Self { revision: revisions.pop().filter(|_| revisions.is_empty()), blocks }
    }
}

impl Part {
    /// The key of a part that a file has once, so that two people cannot each bring their own.
    pub fn only_key(self) -> Option<Key> {
        match self {
            Self::Preamble => Some(Key("@preamble".into())),
            Self::Live => Some(Key::live()),
            _ => None,
        }
    }

    /// The block that `line` opens after a block of this part, if it opens one.
    fn next(self, line: &str) -> Option<Self> {
        match self {
            Self::Preamble | Self::Above if is_live_header(line) => Some(Self::Live),
            Self::Preamble | Self::Above if opens_section(line) => Some(Self::Above),
            Self::Live | Self::Entry if opens_entry(line) => Some(Self::Entry),
            _ => opens_section(line).then_some(Self::Below),
        }
    }
}

impl Block {
    pub fn live_header() -> Self {
        Self { part: Part::Live, text: LIVE_HEADER.into() }
    }

    pub fn entry(&self) -> Option<Entry<'_>> {
        (self.part == Part::Entry).then_some(Entry(&self.text))
    }

    pub fn first_line(&self) -> &str {
        Entry(&self.text).head()
    }

    /// Whether a file with this block in its place would give this block back.
    pub fn reads_back(&self) -> bool {
        let file = match self.part {
            Part::Entry | Part::Below => format!("{LIVE_HEADER}\n{}", self.text),
            Part::Above => format!("{}\n{LIVE_HEADER}", self.text),
            Part::Preamble | Part::Live => self.text.clone(),
        };
        Saved::parse(&file).blocks.contains(self)
    }

    /// Whether the section is a second `## Right now`.
    pub fn repeats_live(&self) -> bool {
        self.part == Part::Below && is_live_header(self.first_line())
    }

    /// Whether the section would be read as something else if there were no live section before it.
    pub fn needs_live(&self) -> bool {
        matches!(self.part, Part::Above | Part::Entry) || self.repeats_live()
    }
}

impl TrackerDocument {
    pub fn blocks(&self) -> impl Iterator<Item = (&Key, &Block)> {
        self.order.iter().filter_map(|key| self.blocks.get_key_value(key))
    }

    /// The entries, from the top of the file.
    pub fn entries(&self) -> impl Iterator<Item = (&Key, Entry<'_>)> {
        self.blocks().filter_map(|(key, block)| Some((key, block.entry()?)))
    }

    pub fn entry(&self, key: &Key) -> Option<Entry<'_>> {
        self.blocks.get(key)?.entry()
    }

    pub fn owners(&self) -> BTreeSet<SessionId> {
        self.entries().filter_map(|(_, entry)| entry.owner()).collect()
    }

    pub fn live(&self) -> Option<&Block> {
        self.blocks().map(|(_, block)| block).find(|block| block.part == Part::Live)
    }

    /// Puts a block first among those of its part.
    pub(super) fn prepend(&mut self, key: Key, block: Block) {
        let at = self.blocks().take_while(|(_, earlier)| earlier.part < block.part).count();
        self.order.insert(at, key.clone());
        self.blocks.insert(key, block);
    }

    /// The file's text, with `revision` at the end of its preamble.
    pub fn render(&self, revision: &Revision) -> String {
        let mut texts: Vec<&str> = self.blocks().map(|(_, block)| block.text.as_str()).collect();
        let comment = revision.to_string();
        let at = self.blocks().take_while(|(_, block)| block.part == Part::Preamble).count();
        texts.insert(at, &comment);
        texts.join("\n\n") + "\n"
    }
}

impl From<Saved> for TrackerDocument {
    fn from(saved: Saved) -> Self {
        let key = |(n, block): (_, &Block)| block.part.only_key().unwrap_or(Key::nameless(0, n));
        let order: Vec<Key> = saved.blocks.iter().enumerate().map(key).collect();
        Self { blocks: order.iter().cloned().zip(saved.blocks).collect(), order }
    }
}

impl Key {
    pub fn live() -> Self {
        Self("@live".into())
    }

    pub fn nameless(version: u64, n: usize) -> Self {
        Self(format!("@{version}.{n}"))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.0.starts_with('@') { "" } else { "#" }, self.0)
    }
}

impl Revision {
    const OPENING: &str = "<!-- revision ";
    const CLOSING: &str = ": keep this line, so that edits merge -->";

    pub fn read(line: &str) -> Option<Self> {
        let inside = line.trim().strip_prefix(Self::OPENING)?.strip_suffix(Self::CLOSING)?;
        let (version, digest) = inside.split_once('-')?;
        Some(Self { version: version.parse().ok()?, digest: digest.into() })
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}-{}{}", Self::OPENING, self.version, self.digest, Self::CLOSING)
    }
}

pub fn opens_section(line: &str) -> bool {
    line.starts_with("## ")
}

fn is_live_header(line: &str) -> bool {
    opens_section(line) && text::one_line(line).eq_ignore_ascii_case(LIVE_HEADER)
}

/// `text` up to the end of its last line that is not blank.
pub(super) fn without_blank_end(text: &str) -> &str {
    let content = text.trim_end().len();
    &text[..text[content..].find('\n').map_or(text.len(), |rest| content + rest)]
}
