//! An event's payload, kept as text so that it comes back exactly as it was given.

use serde::Serialize;
use serde_json::value::RawValue;

use crate::base::{credential, parse, text};
use crate::{Error, Result};

/// A JSON object in normal form: on one line, with no white space between tokens and no raw
/// control characters. Key order, escapes and the spelling of numbers are the writer's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Data(String);

impl Data {
    pub fn parse(json: &str) -> Result<Self> {
        let json = serde_json::from_str::<&RawValue>(json)
            .map_err(|cause| parse::syntax_error(&cause))?
            .get();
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
    pub(super) fn stored(json: &str) -> Self {
        Self(json.to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Each key and string that has an escape in it, as the text that it stands for.
    pub(super) fn unescaped(&self) -> impl Iterator<Item = String> {
        let escaped = literals(&self.0).filter(|(_, literal)| literal.contains('\\'));
        escaped.filter_map(|(_, literal)| unquote(literal).ok())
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

impl Serialize for Data {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = serde_json::from_str(&self.0).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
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
