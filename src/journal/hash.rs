//! BLAKE3 digests, and the rolling head that covers a whole journal.

use std::fmt;
use std::fs::File;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::error::IoContext;
use crate::{Error, Result};

/// A BLAKE3 digest. It prints as 64 lower-case hex digits.
#[derive(
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
#[serde(into = "String", try_from = "String")]
#[schemars(with = "String", extend("pattern" = "^[0-9a-f]{64}$"))]
pub struct Digest(pub(super) [u8; 32]);

impl Digest {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    pub(crate) fn of_file(path: &Path) -> Result<Self> {
        let mut hasher = blake3::Hasher::new();
        File::open(path)
            .and_then(|file| hasher.update_reader(file).map(drop))
            .doing("read", path)?;
        Ok(Self(hasher.finalize().into()))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = Error;

    fn from_str(hex: &str) -> Result<Self> {
        let hash =
            blake3::Hash::from_hex(hex).map_err(|_| Error::input("a digest is 64 hex digits"))?;
        Ok(Self(hash.into()))
    }
}

crate::base::json::as_text!(Digest);

/// A rolling hash over every event so far. It prints as `SEQ:HASH`.
///
/// Keep one somewhere else, and a later check against it proves that the history up to it is
/// still all there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Head {
    /// How many events the head covers.
    pub seq: u64,
    /// The rolling hash.
    pub hash: Digest,
}

impl Head {
    /// The head after one more event.
    pub(super) fn advance(self, event: Digest) -> Self {
        Self { seq: self.seq + 1, hash: Digest::of([self.hash.0, event.0].as_flattened()) }
    }
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.seq, self.hash)
    }
}

impl FromStr for Head {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = |(seq, hash): (&str, &str)| {
            Some(Self { seq: seq.parse().ok()?, hash: hash.parse().ok()? })
        };
        text.trim().split_once(':').and_then(parse).ok_or_else(|| {
            Error::input("a head is SEQ:HASH, with 64 hex digits")
                .hint("`contrail head` prints one")
        })
    }
}
