//! The `[session SID #id]` in an entry's head, and the id in it.

use std::ops::Range;

use super::session::SessionId;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tag<'a> {
    pub owner: Option<SessionId>,
    pub id: Option<&'a str>,
    /// A shell variable stands where the owner should.
    pub is_unexpanded: bool,
    /// Where the tag is in the text that it was found in.
    pub span: Range<usize>,
}

impl<'a> Tag<'a> {
    /// The first tag in `text`.
    pub fn find(text: &'a str) -> Option<Self> {
        text.match_indices('[').find_map(|(start, _)| {
            let rest = &text[start + 1..];
            let inside =
                &rest[..rest.find(['[', ']']).filter(|end| rest[*end..].starts_with(']'))?];
            Some(Self { span: start..start + inside.len() + 2, ..Self::read(inside)? })
        })
    }

    fn read(inside: &'a str) -> Option<Self> {
        let mut words: Vec<&str> = inside.split_whitespace().take(4).collect();
        let id = words.pop_if(|word| word.strip_prefix('#').is_some_and(is_id)).map(|id| &id[1..]);
        let is_variable = |word: &str| {
            let name = word.strip_prefix('$').unwrap_or_default().trim_start_matches('{');
            name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        };
        let tag = Self { id, ..Self::default() };
        match words[..] {
            [] => id.map(|_| tag),
            ["session", word] | [word] if is_variable(word) => {
                Some(Self { is_unexpanded: true, ..tag })
            }
            ["session", word] => Some(Self { owner: word.parse().ok(), ..tag }),
            _ => None,
        }
    }
}

/// A tag as it is written.
pub fn spell(owner: Option<&SessionId>, id: Option<&str>) -> String {
    let words = [owner.map(|owner| format!("session {owner}")), id.map(|id| format!("#{id}"))];
    format!("[{}]", words.into_iter().flatten().collect::<Vec<_>>().join(" "))
}

pub fn is_id(text: &str) -> bool {
    (4..=12).contains(&text.len())
        && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
