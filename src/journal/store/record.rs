//! The bytes that an event's hash covers, and the bytes that store it.
//!
//! A record is `head ‖ hash ‖ envelope ‖ data`, and the hash is of `envelope ‖ digest(data)`.
//! `journal-format/README.md` is the contract for both.

use serde::de::IgnoredAny;

use crate::Timestamp;
use crate::journal::integrity::damage::Damage;
use crate::journal::{Actor, Data, Digest, Event, FORMAT, Head, Role, StreamId};

/// The envelope's fields in hash order: integers big-endian, text after a two-byte length.
pub fn envelope(event: &Event) -> Vec<u8> {
    fn put_text(bytes: &mut Vec<u8>, text: &str) {
        let len =
            u16::try_from(text.len()).expect("names are checked against a limit before hashing");
        bytes.extend(len.to_be_bytes());
        bytes.extend(text.as_bytes());
    }
    let mut bytes = Vec::with_capacity(160);
    bytes.extend(event.format.to_be_bytes());
    put_text(&mut bytes, event.stream.as_str());
    bytes.extend(event.version.to_be_bytes());
    put_text(&mut bytes, &event.event_type);
    bytes.extend(event.at.unix_millis().to_be_bytes());
    put_text(&mut bytes, &event.actor.name);
    put_text(&mut bytes, event.actor.role.as_str());
    put_text(&mut bytes, event.key.as_deref().unwrap_or_default());
    bytes.extend(event.prev.0);
    bytes
}

/// The hash that `event` should carry.
pub fn hash(event: &Event) -> Digest {
    hash_parts(&envelope(event), event.data().as_bytes())
}

fn hash_parts(envelope: &[u8], data: &[u8]) -> Digest {
    Digest::of(&[envelope, &Digest::of(data).0].concat())
}

/// The record of an event that brought the journal to `head`.
pub fn encode(event: &Event, head: Head) -> Vec<u8> {
    [&head.hash.0, &event.hash.0, envelope(event).as_slice(), event.data().as_bytes()].concat()
}

/// Reads a record and checks it against its hash: redb does not check pages as it reads them.
pub fn decode(seq: u64, record: &[u8]) -> Result<(Event, Head), Damage> {
    let (event, head, envelope) = split(seq, record, Some).ok_or(Damage::Unreadable { seq })?;
    if hash_parts(envelope, event.data().as_bytes()) != event.hash {
        return Err(Damage::Altered { seq });
    }
    Ok((event, head))
}

/// The head and the event's hash alone, unchecked, without the cost of reading a large payload.
pub fn hashes(seq: u64, record: &[u8]) -> Result<(Head, Digest), Damage> {
    let mut reader = Reader(record);
    let (head, hash) = reader.digest().zip(reader.digest()).ok_or(Damage::Unreadable { seq })?;
    Ok((Head { seq, hash: head }, hash))
}

/// The event without its data, unchecked.
pub fn skim(seq: u64, record: &[u8]) -> Result<Event, Damage> {
    Ok(split(seq, record, |_| Some(&[])).ok_or(Damage::Unreadable { seq })?.0)
}

/// The record that `bytes` start with, if a whole one does. Its `seq` is not in it, and reads as 0.
pub fn carve(bytes: &[u8]) -> Option<(Event, Head)> {
    const HASHES_BYTES: usize = 64;
    let format = u32::from_be_bytes(*bytes.get(HASHES_BYTES..)?.first_chunk()?);
    (1..=FORMAT).contains(&format).then_some(())?;
    // Only redb knew the record's length, but the data is one JSON object, which ends of itself.
    let (event, head, envelope) = split(0, bytes, |rest| {
        let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
        values.next()?.ok().map(|_| &rest[..values.byte_offset()])
    })?;
    (hash_parts(envelope, event.data().as_bytes()) == event.hash).then_some((event, head))
}

/// `data_in` says how much of what follows the envelope is the data.
fn split<'a>(
    seq: u64,
    record: &'a [u8],
    data_in: impl FnOnce(&'a [u8]) -> Option<&'a [u8]>,
) -> Option<(Event, Head, &'a [u8])> {
    let mut reader = Reader(record);
    let head = Head { seq, hash: reader.digest()? };
    let hash = reader.digest()?;
    let from_envelope = reader.0;
    // A struct's fields are evaluated in the order written, which is the order stored.
    let event = Event {
        seq,
        hash,
        format: u32::from_be_bytes(reader.array()?),
        stream: StreamId::stored(reader.text()?),
        version: u64::from_be_bytes(reader.array()?),
        event_type: reader.text()?.to_owned(),
        at: Timestamp::from_unix_millis(i64::from_be_bytes(reader.array()?)),
        actor: Actor { name: reader.text()?.to_owned(), role: reader.role()? },
        key: Some(reader.text()?).filter(|key| !key.is_empty()).map(str::to_owned),
        prev: reader.digest()?,
        data: Data::stored(str::from_utf8(data_in(reader.0)?).ok()?),
    };
    Some((event, head, &from_envelope[..from_envelope.len() - reader.0.len()]))
}

/// Takes fields off the front of stored bytes, giving nothing where they run out.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    pub fn digest(&mut self) -> Option<Digest> {
        self.array().map(Digest)
    }

    fn text(&mut self) -> Option<&'a str> {
        let len = u16::from_be_bytes(self.array()?);
        str::from_utf8(self.0.split_off(..usize::from(len))?).ok()
    }

    fn role(&mut self) -> Option<Role> {
        let name = self.text()?;
        Role::ALL.into_iter().find(|role| role.as_str() == name)
    }
}
