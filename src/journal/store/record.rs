//! The bytes that an event's hash covers, and the bytes that store it.
//!
//! A record is `head ‖ hash ‖ envelope ‖ data`, and the hash is of `envelope ‖ digest(data)`.
//! Where a secret was taken out, two digests come before the data: the one that the hash covers, and
//! its own. `journal-format/README.md` is the contract for all of it.

use crate::Timestamp;
use crate::journal::event::Position;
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
    Record::check(seq, record).map(|record| (record.to_event(), record.head))
}

/// The head and the event's hash alone, unchecked, without the cost of reading a large payload.
pub fn hashes(seq: u64, record: &[u8]) -> Result<(Head, Digest), Damage> {
    let mut reader = Reader(record);
    let (head, hash) = reader.digest().zip(reader.digest()).ok_or(Damage::Unreadable { seq })?;
    Ok((Head { seq, hash: head }, hash))
}

/// The event without its data, unchecked.
pub fn skim(seq: u64, record: &[u8]) -> Result<Event, Damage> {
    Ok(Record::open(seq, record).ok_or(Damage::Unreadable { seq })?.0.to_event())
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
    let Some((mut record, rest)) = Record::open(0, bytes).filter(|it| it.1.starts_with(b"{"))
    else {
        return Carved::Nothing;
    };
    // Only redb knew the record's length, but the data is one JSON object, which ends of itself.
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    let last = rest.iter().position(|byte| {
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
    let (data, after) = rest.split_at(last + 1);
    match record.take_data(data) {
        Ok(()) => Carved::Record(record.to_event().into(), bytes.len() - after.len()),
        Err(_) => Carved::Nothing,
    }
}

/// A record's fields, borrowed from its bytes. `verify` reads millions, and needs no copy of any.
pub struct Record<'a> {
    pub position: Position<'a>,
    pub head: Head,
    event_type: &'a str,
    at: Timestamp,
    actor: (&'a str, Role),
    envelope: &'a [u8],
    /// If a secret was taken out: the digest that the hash covers, and the one that the data has now.
    redaction: Option<(Digest, Digest)>,
    data: &'a str,
}

impl<'a> Record<'a> {
    /// Reads a record, and checks it against its hash.
    pub fn check(seq: u64, bytes: &'a [u8]) -> Result<Self, Damage> {
        let (mut record, data) = Self::open(seq, bytes).ok_or(Damage::Unreadable { seq })?;
        record.take_data(data).map(|()| record)
    }

    /// Reads as far as the data, unchecked, and gives the bytes from there on.
    fn open(seq: u64, bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let mut reader = Reader(bytes);
        let (head, hash) = (Head { seq, hash: reader.digest()? }, reader.digest()?);
        let from_envelope = reader.0;
        let format = u32::from_be_bytes(reader.array()?);
        let stream = reader.text()?;
        let version = u64::from_be_bytes(reader.array()?);
        let event_type = reader.text()?;
        let at = Timestamp::from_unix_millis(i64::from_be_bytes(reader.array()?));
        let actor = (reader.text()?, reader.role()?);
        let key = Some(reader.text()?).filter(|key| !key.is_empty());
        let prev = reader.digest()?;
        let envelope = &from_envelope[..from_envelope.len() - reader.0.len()];
        let mut redaction = None;
        if let [REDACTED, digests @ ..] = reader.0 {
            reader.0 = digests;
            redaction = Some((reader.digest()?, reader.digest()?));
        }
        let is_redacted = redaction.is_some();
        let position = Position { seq, format, stream, version, key, prev, hash, is_redacted };
        let record = Self { position, head, event_type, at, actor, envelope, redaction, data: "" };
        Some((record, reader.0))
    }

    /// Refuses any data but that which it should have.
    fn take_data(&mut self, data: &'a [u8]) -> Result<(), Damage> {
        let (Position { seq, hash, .. }, digest) = (self.position, Digest::of(data));
        self.data = str::from_utf8(data).map_err(|_| Damage::Unreadable { seq })?;
        let (covered, present) = self.redaction.unwrap_or((digest, digest));
        let is_whole = present == digest && hash_parts(self.envelope, covered) == hash;
        is_whole.then_some(()).ok_or(Damage::Altered { seq })
    }

    pub fn to_event(&self) -> Event {
        let Position { seq, format, stream, version, key, prev, hash, .. } = self.position;
        Event {
            seq,
            format,
            stream: StreamId::stored(stream),
            version,
            event_type: self.event_type.into(),
            at: self.at,
            actor: Actor { name: self.actor.0.into(), role: self.actor.1 },
            key: key.map(String::from),
            prev,
            hash,
            redacted: self.redaction.map(|(covered, _)| covered),
            data: Data::stored(self.data.to_owned()),
        }
    }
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
        str::from_utf8(self.counted()?).ok()
    }

    fn counted(&mut self) -> Option<&'a [u8]> {
        let len = u16::from_be_bytes(self.array()?);
        self.0.split_off(..usize::from(len))
    }

    fn role(&mut self) -> Option<Role> {
        let name = self.counted()?;
        Role::ALL.into_iter().find(|role| role.as_str().as_bytes() == name)
    }
}
