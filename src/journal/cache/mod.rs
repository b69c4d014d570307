//! What is worked out from the events and kept: states in memory, snapshots and summaries.
//!
//! A stored one that is stale or damaged reads as missing.

pub(super) mod replica;
pub(super) mod summary;
pub(super) mod unsettled;

use crate::journal::integrity::damage::Stored;
use crate::journal::store::record::Reader;
use crate::journal::store::tables::{Bytes, Table};
use crate::journal::{Digest, StreamId};
use crate::{Result, Timestamp};

/// Something worked out from a stream's events up to `version`.
#[derive(PartialEq, Eq)]
pub struct Cached {
    pub projection: u32,
    pub version: u64,
    /// The hash and the time of the event at `version`.
    pub hash: Digest,
    pub updated: Timestamp,
    pub json: Vec<u8>,
}

impl Cached {
    /// The stream's entry in `table`, if it is whole and of this projection.
    pub fn read(table: &impl Table, stream: &StreamId, projection: u32) -> Result<Option<Self>> {
        Ok(Self::read_any(table, stream)?
            .flatten()
            .filter(|cached| cached.projection == projection))
    }

    /// The stream's entry: `Some(None)` if there is one but it fails its checksum.
    pub fn read_any(table: &impl Table, stream: &StreamId) -> Result<Option<Option<Self>>> {
        Ok(table
            .get(stream.as_str().as_bytes())
            .stored()?
            .map(|stored| Self::decode(stored.value())))
    }

    pub fn write(
        &self,
        table: &mut redb::Table<'_, Bytes, Bytes>,
        stream: &StreamId,
    ) -> Result<()> {
        let (version, updated) =
            (self.version.to_be_bytes(), self.updated.unix_millis().to_be_bytes());
        let mut bytes =
            [&self.projection.to_be_bytes()[..], &version, &self.hash.0, &updated, &self.json]
                .concat();
        bytes.extend(Digest::of(&bytes).0);
        table.insert(stream.as_str().as_bytes(), bytes.as_slice()).stored().map(drop)
    }

    fn decode(stored: &[u8]) -> Option<Self> {
        let (body, checksum) = stored.split_last_chunk()?;
        let mut reader = Reader(body);
        (Digest::of(body).0 == *checksum).then_some(())?;
        Some(Self {
            projection: u32::from_be_bytes(reader.array()?),
            version: u64::from_be_bytes(reader.array()?),
            hash: reader.digest()?,
            updated: Timestamp::from_unix_millis(i64::from_be_bytes(reader.array()?)),
            json: reader.0.to_vec(),
        })
    }
}
