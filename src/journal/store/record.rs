//! The bytes that an event's hash covers, and the bytes that store it.
//!
//! A record is `head ‖ hash ‖ envelope ‖ data`, and the hash is of `envelope ‖ digest(data)`.
//! Where a secret was taken out, two digests come before the data: the one that the hash covers, and
//! its own. `journal-format/README.md` is the contract for all of it.

use crate::Timestamp;
use crate::journal::integrity::damage::Damage;
use crate::journal::{Actor, Data, Digest, Event, FORMAT, Head, Role, StreamId};

/// What starts the digests of redacted data. Data itself starts with a brace.
const REDACTED: u8 = 1;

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
    let data = event.redacted.unwrap_or_else(|| Digest::of(event.data().as_bytes()));
    hash_parts(&envelope(event), data)
}

fn hash_parts(envelope: &[u8], data: Digest) -> Digest {
    // Most envelopes fit, and `verify` would otherwise allocate for each.
    let mut room = [0; 256];
    let Some(joined) = room.get_mut(..envelope.len() + data.0.len()) else {
        return Digest::of(&[envelope, &data.0].concat());
    };
    joined[..envelope.len()].copy_from_slice(envelope);
    joined[envelope.len()..].copy_from_slice(&data.0);
    Digest::of(joined)
}

/// The record of an event that brought the journal to `head`.
pub fn encode(event: &Event, head: Head) -> Vec<u8> {
    let data = event.data().as_bytes();
    let digests = event.redacted.map(|was| [&[REDACTED][..], &was.0, &Digest::of(data).0].concat());
    let digests = digests.unwrap_or_default();
    [&head.hash.0, &event.hash.0, envelope(event).as_slice(), &digests, data].concat()
}

/// Reads a record and checks it against its hash: redb does not check pages as it reads them.
pub fn decode(seq: u64, record: &[u8]) -> Result<(Event, Head), Damage> {
    decode_over(None, seq, record)
}

/// [`decode`]s into the memory of an event that is no longer needed.
pub fn decode_over(spent: Option<Event>, seq: u64, record: &[u8]) -> Result<(Event, Head), Damage> {
    let parts = Parts::of(spent, seq, record).ok_or(Damage::Unreadable { seq })?;
    let data = str::from_utf8(parts.rest).map_err(|_| Damage::Unreadable { seq })?;
    parts.with(data).ok_or(Damage::Altered { seq })
}

/// The head and the event's hash alone, unchecked, without the cost of reading a large payload.
pub fn hashes(seq: u64, record: &[u8]) -> Result<(Head, Digest), Damage> {
    let mut reader = Reader(record);
    let (head, hash) = reader.digest().zip(reader.digest()).ok_or(Damage::Unreadable { seq })?;
    Ok((Head { seq, hash: head }, hash))
}

/// The event without its data, unchecked.
pub fn skim(seq: u64, record: &[u8]) -> Result<Event, Damage> {
    Ok(Parts::of(None, seq, record).ok_or(Damage::Unreadable { seq })?.event)
}

/// What some bytes of a file start with.
pub enum Carved {
    /// A whole record, of this length. Its `seq` is not in it, and reads as 0.
    Record(Box<Event>, usize),
    /// Perhaps a record, which runs on past them.
    Unfinished,
    Nothing,
}

pub fn carve(bytes: &[u8]) -> Carved {
    const HASHES_BYTES: usize = 64;
    let format = bytes.get(HASHES_BYTES..).and_then(|rest| rest.first_chunk());
    if !format.is_some_and(|format| (1..=FORMAT).contains(&u32::from_be_bytes(*format))) {
        return Carved::Nothing;
    }
    let Some(parts) = Parts::of(None, 0, bytes).filter(|it| it.rest.starts_with(b"{")) else {
        return Carved::Nothing;
    };
    // Only redb knew the record's length, but the data is one JSON object, which ends of itself.
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    let last = parts.rest.iter().position(|byte| {
        match byte {
            b'"' if !is_escaped => in_string = !in_string,
            b'{' if !in_string => depth += 1,
            b'}' if !in_string => depth -= 1,
            _ => {}
        }
        is_escaped = *byte == b'\\' && !is_escaped;
        // Normal data has no control character.
        depth == 0 || *byte < b' '
    });
    let Some(last) = last else { return Carved::Unfinished };
    let (data, after) = parts.rest.split_at(last + 1);
    match str::from_utf8(data).ok().and_then(|data| parts.with(data)) {
        Some((event, _)) => Carved::Record(event.into(), bytes.len() - after.len()),
        None => Carved::Nothing,
    }
}

/// A record that has been read as far as its data, and not checked.
struct Parts<'a> {
    event: Event,
    head: Head,
    envelope: &'a [u8],
    /// The digest that redacted data should have.
    checksum: Option<Digest>,
    rest: &'a [u8],
}

impl<'a> Parts<'a> {
    fn of(spent: Option<Event>, seq: u64, record: &'a [u8]) -> Option<Self> {
        let [stream, event_type, name, key, data] = spent.map_or_else(Default::default, |it| {
            [
                it.stream.into(),
                it.event_type,
                it.actor.name,
                it.key.unwrap_or_default(),
                it.data.into(),
            ]
        });
        let mut reader = Reader(record);
        let head = Head { seq, hash: reader.digest()? };
        let hash = reader.digest()?;
        let from_envelope = reader.0;
        // A struct's fields are evaluated in the order written, which is the order stored.
        let mut event = Event {
            seq,
            hash,
            format: u32::from_be_bytes(reader.array()?),
            stream: StreamId::stored(refill(stream, reader.text()?)),
            version: u64::from_be_bytes(reader.array()?),
            event_type: refill(event_type, reader.text()?),
            at: Timestamp::from_unix_millis(i64::from_be_bytes(reader.array()?)),
            actor: Actor { name: refill(name, reader.text()?), role: reader.role()? },
            key: Some(reader.text()?).filter(|key| !key.is_empty()).map(|it| refill(key, it)),
            prev: reader.digest()?,
            redacted: None,
            data: Data::stored(refill(data, "")),
        };
        let envelope = &from_envelope[..from_envelope.len() - reader.0.len()];
        let mut checksum = None;
        if let [REDACTED, digests @ ..] = reader.0 {
            reader.0 = digests;
            (event.redacted, checksum) = (Some(reader.digest()?), Some(reader.digest()?));
        }
        Some(Self { event, head, envelope, checksum, rest: reader.0 })
    }

    /// The event with this data, if that is the data it should have.
    fn with(self, data: &str) -> Option<(Event, Head)> {
        let (Self { event, head, envelope, checksum, .. }, digest) =
            (self, Digest::of(data.as_bytes()));
        let is_whole = checksum.is_none_or(|checksum| checksum == digest)
            && hash_parts(envelope, event.redacted.unwrap_or(digest)) == event.hash;
        is_whole
            .then(|| (Event { data: Data::stored(refill(event.data.into(), data)), ..event }, head))
    }
}

fn refill(mut room: String, text: &str) -> String {
    text.clone_into(&mut room);
    room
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
