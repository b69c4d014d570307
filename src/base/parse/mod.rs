//! Parses what people and their programs write: bytes to text, and text to checked JSON.

mod findings;
mod json;
mod record;

pub use findings::Findings;
pub use json::{Fields, Members, Spot, check_depth, read_json, same_key, syntax_error};
pub use record::Record;

use crate::{Error, Result};

/// Decodes text, dropping its byte order mark.
pub fn decode(bytes: &[u8]) -> Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, _, true) => Err(not_utf8()),
    }
}

pub fn not_utf8() -> Error {
    Error::input("this is not UTF-8 text").hint("save it as UTF-8")
}
