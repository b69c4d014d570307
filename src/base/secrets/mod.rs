//! Secrets that are known by their values, where [`credential`](super::credential) knows only shapes.
//!
//! A value is covered with as many stars as it has bytes. So a log can be covered in place, with
//! every offset into it still right, and JSON stays JSON.

mod masker;
mod variables;

use std::collections::BTreeMap;

use aho_corasick::AhoCorasick;
use serde_json::Value;

pub use self::masker::Masker;
pub use self::variables::{holds_secret, is_secret_name, read_dotenv};
use super::json::to_json;
use crate::{Error, ErrorKind, Result};

/// The values to mask. The type has no `Debug` and no `Serialize`, so that none can reach a
/// diagnostic or an event.
#[derive(Clone, Default)]
pub struct Secrets {
    /// The name of each value. No value has a line break in it.
    names: BTreeMap<String, String>,
    /// Finds each way of writing each value. `None` if there is no value.
    finder: Option<AhoCorasick>,
}

impl Secrets {
    /// The secrets among these names and values.
    pub fn among(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut names = BTreeMap::new();
        for (name, value) in variables {
            let parts = variables::secret_parts(&name, &value);
            names.extend(parts.into_iter().map(|part| (part, name.clone())));
        }
        let spellings: Vec<String> = names.keys().flat_map(|value| spellings(value)).collect();
        let finder = (!spellings.is_empty()).then(|| AhoCorasick::new(spellings).ok()).flatten();
        Self { names, finder }
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// Each value, with its name.
    pub fn values(&self) -> impl Iterator<Item = (&str, &str)> {
        self.names.iter().map(|(value, name)| (value.as_str(), name.as_str()))
    }

    /// The most bytes that one value takes, however it is written.
    pub fn longest(&self) -> usize {
        self.finder.as_ref().map_or(0, AhoCorasick::max_pattern_len)
    }

    /// Covers the values in `bytes`, and says whether there were any.
    pub fn mask_bytes(&self, bytes: &mut [u8]) -> bool {
        let spans = self.spans(bytes);
        spans.iter().for_each(|span| bytes[span.clone()].fill(b'*'));
        !spans.is_empty()
    }

    pub fn mask(&self, text: &str) -> String {
        let mut bytes = text.as_bytes().to_vec();
        self.mask_bytes(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// [`mask`](Self::mask), for JSON, which has many more ways to write a character.
    pub fn mask_json(&self, json: &str) -> String {
        let covered = self.mask(json);
        let parsed = (!self.is_empty()).then(|| serde_json::from_str(&covered).ok()).flatten();
        let Some(mut value) = parsed else { return covered };
        if self.mask_strings(&mut value) { to_json(&value) } else { covered }
    }

    /// Refuses `json` if it has a value that `known` does not. A person has forced those through.
    pub fn refuse(&self, json: &str, known: impl Fn() -> String) -> Result<()> {
        let is_new = |value: &str| {
            let escaped = escaped(value);
            json.contains(&escaped) && !known().contains(&escaped)
        };
        let Some((_, name)) = self.values().find(|(value, _)| is_new(value)) else { return Ok(()) };
        Err(Error::new(ErrorKind::Credential, format!("the text holds the value of {name}"))
            .hint(format!("an event cannot be taken back: write ${name} in its place"))
            .hint("if that value is no secret, add --force"))
    }

    fn mask_strings(&self, value: &mut Value) -> bool {
        let cover_all = |found, value: &mut Value| self.mask_strings(value) || found;
        match value {
            Value::String(text) => {
                let covered = self.mask(text);
                std::mem::replace(text, covered) != *text
            }
            Value::Array(items) => items.iter_mut().fold(false, cover_all),
            Value::Object(members) => members.values_mut().fold(false, cover_all),
            _ => false,
        }
    }

    /// Where the values are, by their ends. They may overlap.
    fn spans(&self, bytes: &[u8]) -> Vec<std::ops::Range<usize>> {
        let found = self.finder.iter().flat_map(|finder| finder.find_overlapping_iter(bytes));
        found.map(|it| it.range()).collect()
    }
}

/// A value as it is, in a URL, in JSON, and in JSON that is itself quoted in JSON.
fn spellings(value: &str) -> Vec<String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    let in_url =
        |byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") };
    let in_json = escaped(value);
    let mut all =
        vec![value.into(), escaped(&in_json), in_json, value.bytes().map(in_url).collect()];
    all.sort();
    all.dedup();
    all
}

fn escaped(text: &str) -> String {
    let quoted = to_json(&text);
    quoted[1..quoted.len() - 1].into()
}

#[cfg(test)]
mod tests {
    use super::*;

    pub fn of(dotenv: &str) -> Secrets {
        Secrets::among(read_dotenv(dotenv))
    }

    #[test]
    fn a_value_is_covered_however_it_is_written() {
        let secrets = of(r#"DB_PASS='a"b\ü/c d9'"#);
        for text in [r#"a"b\ü/c d9"#, r#"a\"b\\ü/c d9"#, "a%22b%5C%C3%BC%2Fc%20d9"] {
            assert_eq!(secrets.mask(&format!("<{text}>")), format!("<{}>", "*".repeat(text.len())));
        }
        assert_eq!(
            secrets.mask_json(r#"{"a": ["a\"b\\\u00fc\/c d9"]}"#),
            r#"{"a":["***********"]}"#
        );
        assert_eq!(secrets.mask_json(r#"{"b": 1, "a": 2}"#), r#"{"b": 1, "a": 2}"#);
    }

    #[test]
    fn values_that_overlap_are_both_covered() {
        assert_eq!(of("A_TOKEN=abc-123\nB_TOKEN=123-xyz").mask("abc-123-xyz!"), "***********!");
    }
}
