//! An event's payload, kept as text so that it comes back exactly as it was given.

use std::borrow::Cow;

use serde::Serialize;
use serde::ser::SerializeStruct;
use serde_json::value::RawValue;

use crate::base::json::to_json;
use crate::base::{credential, parse, text};
use crate::{Error, Result};

/// serde_json keeps this key for itself, and refuses it in others' text.
const RESERVED_KEY: &str = "$serde_json::private::RawValue";

/// A JSON object in normal form: on one line, with no white space between tokens and no raw
/// control characters. Key order, escapes and the spelling of numbers are the writer's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Data(String);

impl Data {
    pub fn parse(json: &str) -> Result<Self> {
        let readable = Readable::new(json);
        let raw: &RawValue =
            serde_json::from_str(&readable.text).map_err(|cause| parse::syntax_error(&cause))?;
        let json = readable.original(raw.get());
        if !json.starts_with('{') {
            return Err(Error::input("an event's data must be a JSON object")
                .hint(r#"wrap it, as in {"value": 1}"#));
        }
        parse::check_depth(json)?;
        let mut normal = String::with_capacity(json.len());
        for (between, literal) in literals(json) {
            normal.extend(between.split_ascii_whitespace());
            normal.push_str(&text::printable(literal));
            // Skipping over a string, as the check above does, lets half a surrogate pair through.
            if literal.contains("\\u") {
                unquote(literal)?;
            }
        }
        Ok(Self(normal))
    }

    /// Text that has been checked against its digest, and so was normal when it was stored.
    pub(super) fn stored(json: String) -> Self {
        Self(json)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Each key and string that has an escape in it, as the text that it stands for.
    pub(super) fn unescaped(&self) -> impl Iterator<Item = String> {
        let escaped = literals(&self.0).filter(|(_, literal)| literal.contains('\\'));
        escaped.filter_map(|(_, literal)| unquote(literal).ok())
    }

    /// The data with each key, string and number that `change` has a new text for, as that text.
    /// `None` if it has none. Everything else keeps its spelling.
    pub(super) fn with_texts(&self, change: impl Fn(&str) -> Option<String>) -> Option<Self> {
        const PUNCTUATION: [char; 6] = ['{', '}', '[', ']', ',', ':'];
        let quoted = |text: &str| Some(text::printable(&to_json(&change(text)?)).into_owned());
        let mut changed = String::with_capacity(self.0.len());
        for (between, literal) in literals(&self.0) {
            for piece in between.split_inclusive(PUNCTUATION) {
                let (scalar, after) = piece.split_at(piece.trim_end_matches(PUNCTUATION).len());
                changed.extend([quoted(scalar).as_deref().unwrap_or(scalar), after]);
            }
            let text = unquote(literal).ok().and_then(|text| quoted(&text));
            changed += text.as_deref().unwrap_or(literal);
        }
        (changed != self.0).then_some(Self(changed))
    }

    /// Refuses a credential in any string, or in a member such as `"password": "…"`.
    pub fn refuse_credentials(&self) -> Result<()> {
        let mut previous = String::new();
        for (between, literal) in literals(&self.0).filter(|(_, literal)| !literal.is_empty()) {
            let text = unquote(literal)?;
            match between {
                ":" => credential::refuse(&format!("{previous}: {text}"))?,
                _ => credential::refuse(&text)?,
            }
            previous = text;
        }
        Ok(())
    }
}

impl From<Data> for String {
    fn from(data: Data) -> Self {
        data.0
    }
}

impl Serialize for Data {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Ok(raw) = serde_json::from_str::<&RawValue>(&self.0) {
            return raw.serialize(serializer);
        }
        // Data with the reserved key fits in no `RawValue`, so this does by hand what one would do.
        let mut raw = serializer.serialize_struct(RESERVED_KEY, 1)?;
        raw.serialize_field(RESERVED_KEY, &self.0)?;
        raw.end()
    }
}

/// JSON that serde_json will read, though it may have had that library's reserved key.
pub(super) struct Readable<'a> {
    original: &'a str,
    /// Of the same length, with any such key blanked.
    pub text: Cow<'a, str>,
}

impl<'a> Readable<'a> {
    pub fn new(original: &'a str) -> Self {
        if !original.contains(RESERVED_KEY) && !original.contains("\\u00") {
            return Self { original, text: original.into() };
        }
        let mut text = String::with_capacity(original.len());
        for (between, literal) in literals(original) {
            text += between;
            // serde_json looks only at an object's first key.
            match between.trim_end().ends_with('{')
                && unquote(literal).is_ok_and(|it| it.starts_with(RESERVED_KEY))
            {
                true => text += &format!("\"{}\"", "_".repeat(literal.len() - 2)),
                false => text += literal,
            }
        }
        Self { original, text: text.into() }
    }

    /// What a slice of `text` stands for.
    pub fn original(&self, part: &str) -> &'a str {
        &self.original[part.as_ptr().addr() - self.text.as_ptr().addr()..][..part.len()]
    }
}

fn unquote(literal: &str) -> Result<String> {
    serde_json::from_str(literal).map_err(|cause| parse::syntax_error(&cause))
}

/// Splits valid JSON into pairs: what comes before a string literal, and the literal with its
/// quotes. The last literal is empty.
fn literals(json: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut rest = json;
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let (between, from_quote) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
        let mut escaped = true;
        let closing = from_quote.bytes().position(|byte| {
            let closes = byte == b'"' && !escaped;
            escaped = byte == b'\\' && !escaped;
            closes
        });
        let (literal, after) = from_quote.split_at(closing.map_or(from_quote.len(), |at| at + 1));
        rest = after;
        Some((between, literal))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn only_white_space_and_control_characters_change() {
        let given = "{ \"z\" : 123456789012345678901234567890,\r\n \"a\": [1.50, \"x \\\" \\\\\", \"\u{9b}\"] }";
        let normal = r#"{"z":123456789012345678901234567890,"a":[1.50,"x \" \\","\u009b"]}"#;
        assert_eq!(Data::parse(given).unwrap().as_str(), normal);
    }

    #[test]
    fn what_other_readers_would_choke_on_is_refused() {
        let nested = |depth| format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth));
        assert!(Data::parse(&nested(128)).is_ok());
        for bad in ["[]", "{", r#"{"a":"\ud800"}"#, &nested(129)] {
            assert_eq!(Data::parse(bad).unwrap_err().kind(), ErrorKind::Input, "{bad}");
        }
    }

    #[test]
    fn credentials_are_found_behind_escapes_and_keys() {
        let screen = |json: &str| Data::parse(json).unwrap().refuse_credentials();
        assert!(screen(r#"{"a":"line\n\u0067hp_abcdefghij0123456789"}"#).is_err());
        assert!(screen(r#"{"password":"hunter2hunter2"}"#).is_err());
        assert!(screen(r#"{"secret":false,"list":["password","hunter2hunter2"]}"#).is_ok());
    }
}
