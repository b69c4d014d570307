//! The secrets to be forgotten, and finding them in text, in events and in files.

use std::cmp::Reverse;
use std::io::{self, Read};

use memchr::memmem;

use crate::base::json::to_json;
use crate::base::text;
use crate::journal::{Digest, Event};
use crate::{Error, Result};

/// What replaces a secret. It starts like a masked credential, so that no later scan takes it for one.
const MARK: &str = "[redacted: secret]";
/// Anything shorter would match ordinary text, and a redaction cannot be undone.
const LEAST_BYTES: usize = 6;
const MOST_LINES: usize = 200;

/// Each secret as it is, and as JSON and Markdown escape it. The longest comes first.
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Each line that is not blank is a secret, so a key of many lines is found however it is indented.
    pub fn parse(input: &str) -> Result<Self> {
        let lines = (1..).zip(input.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
        let mut spellings = Vec::new();
        for (count, (number, secret)) in lines.enumerate() {
            if count == MOST_LINES {
                return Err(Error::input(format!("there are more than {MOST_LINES} secrets"))
                    .hint("give the secrets alone, one a line"));
            }
            if secret.len() < LEAST_BYTES || MARK.contains(secret) {
                return Err(Error::input(format!("line {number} would match ordinary text"))
                    .hint(format!(
                        "a secret has at least {LEAST_BYTES} bytes, and is no part of {MARK}"
                    ))
                    .hint("give it with the text around it"));
            }
            let quoted = to_json(&secret);
            let escaped = quoted[1..quoted.len() - 1].to_owned();
            spellings.extend([secret.to_owned(), escaped, text::markdown(secret)]);
        }
        if spellings.is_empty() {
            return Err(Error::input("no secret was given").hint("give it on standard input"));
        }
        spellings
            .sort_by(|one, other| (Reverse(one.len()), one).cmp(&(Reverse(other.len()), other)));
        spellings.dedup();
        Ok(Self(spellings))
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }

    /// `text` without them; `None` if it holds none.
    pub fn replace(&self, text: &str) -> Option<String> {
        let replace = |text: String, secret: &String| text.replace(secret, MARK);
        self.are_in(text).then(|| self.0.iter().fold(text.into(), replace))
    }

    /// `text`, fit to be shown.
    pub fn hide(&self, text: impl ToString) -> String {
        let text = text.to_string();
        self.replace(&text).unwrap_or(text)
    }

    /// The event without them in its data; `None` if that holds none.
    pub(super) fn redact(&self, event: &Event) -> Option<Event> {
        let may_hold = event.data().contains('\\') || self.are_in(event.data());
        let data = may_hold.then(|| event.data.with_texts(|text| self.replace(text)))??;
        let was = event.redacted.unwrap_or_else(|| Digest::of(event.data().as_bytes()));
        Some(Event { redacted: Some(was), data, ..event.clone() })
    }

    /// The offset and the length of each one in a file of any size, in order.
    pub(super) fn find_in(&self, mut file: impl Read) -> io::Result<Vec<(u64, usize)>> {
        const CHUNK_BYTES: u64 = 1 << 20;
        let overlap = self.0.first().map_or(0, String::len);
        let (mut window, mut start, mut found) = (Vec::new(), 0, Vec::new());
        while (&mut file).take(CHUNK_BYTES).read_to_end(&mut window)? > 0 {
            for secret in &self.0 {
                let places = memmem::find_iter(&window, secret);
                found.extend(places.map(|at| (start + at as u64, secret.len())));
            }
            start += window.drain(..window.len().saturating_sub(overlap)).len() as u64;
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }
}
