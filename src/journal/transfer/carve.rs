//! Finds the records in a damaged database, a backup or an export, with no help from redb.
//!
//! Only their places are kept, so the memory that this takes does not depend on their size.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::export::{LINE_BYTES, parse_event};
use crate::base::error::IoContext;
use crate::journal::redact::voucher::{self, Claim};
use crate::journal::store::record::{self, Carved};
use crate::journal::{Event, Head};
use crate::system::input;
use crate::{Error, Result, Timestamp};

const PAGE_BYTES: u64 = 4096;
/// More than a page's list of entries, or a record's envelope.
const LOOK_AHEAD_BYTES: usize = 16 << 10;
const CHUNK_BYTES: usize = 1 << 20;

/// Where one copy of a record is.
#[derive(Clone, Copy)]
pub struct Found {
    /// The `seq` that the record's page gives, which may be wrong; 0 if the page gives none.
    pub seq: u64,
    /// The start of its hash.
    pub id: u64,
    offset: u64,
    len: u32,
    pub source: u8,
    pub is_redacted: bool,
    pub is_placed: bool,
}

#[derive(Default)]
pub struct Sources {
    files: Vec<(PathBuf, File)>,
    pub found: Vec<Found>,
    /// What the redactions say, and when each did.
    pub vouched: HashMap<Claim, Timestamp>,
}

impl Sources {
    pub fn add_database(&mut self, path: &Path) -> Result<()> {
        let file = File::open(path).doing("read", path)?;
        self.scan(&file).doing("read", path)?;
        self.files.push((path.into(), file));
        Ok(())
    }

    /// Takes the sound lines of an export, by way of a file of records in `scratch`.
    pub fn add_export(&mut self, export: impl Read, scratch: &Path) -> Result<()> {
        let file = tempfile::tempfile_in(scratch).doing("write in", scratch)?;
        let (mut out, mut offset) = (BufWriter::new(&file), 0);
        for (_, line) in input::lines(BufReader::new(export), LINE_BYTES) {
            let Ok(event) = line.and_then(|line| parse_event(line.trim())) else { continue };
            let record = record::encode(&event, Head::default());
            out.write_all(&record).doing("write in", scratch)?;
            self.note(&event, event.seq, offset, record.len());
            offset += record.len() as u64;
        }
        out.flush().doing("write in", scratch)?;
        drop(out);
        self.files.push((scratch.into(), file));
        Ok(())
    }

    /// A record's event, and the head that was stored with it. Only the event is known to be whole.
    pub fn read(&self, found: Found) -> Result<(Event, Head)> {
        let ((path, file), mut bytes) =
            (&self.files[found.source as usize], vec![0; found.len as usize]);
        file.read_exact_at(&mut bytes, found.offset).doing("read", path)?;
        record::decode(found.seq, &bytes).map_err(|_| {
            Error::conflict(format!("{} changed while it was read", path.display()))
                .hint("stop what writes to it, delete the new folder, and try again")
        })
    }

    fn note(&mut self, event: &Event, seq: u64, offset: u64, len: usize) {
        self.vouched.extend(voucher::made_by(event).map(|claim| (claim, event.at)));
        self.found.push(Found {
            id: event.hash.0.first_chunk().map_or(0, |start| u64::from_be_bytes(*start)),
            len: len as u32,
            source: self.files.len() as u8,
            is_redacted: event.redacted.is_some(),
            is_placed: false,
            seq,
            offset,
        });
    }

    fn scan(&mut self, mut file: &File) -> io::Result<()> {
        let (mut window, mut start, mut at) = (Vec::new(), 0, 0);
        let (mut wanted, mut is_at_end, mut seqs) = (LOOK_AHEAD_BYTES, false, Vec::new());
        loop {
            if window.len() - at < wanted && !is_at_end {
                start += window.drain(..std::mem::take(&mut at)).len() as u64;
                let more = wanted.max(CHUNK_BYTES);
                is_at_end = (&mut file).take(more as u64).read_to_end(&mut window)? < more;
            }
            let (rest, offset) = (&window[at..], start + at as u64);
            if rest.is_empty() {
                return Ok(());
            }
            if offset % PAGE_BYTES == 0
                && let Some(listed) = seqs_in_leaf(rest, offset)
            {
                seqs = listed;
            }
            wanted = LOOK_AHEAD_BYTES;
            match record::carve(rest) {
                Carved::Record(event, len) => {
                    let listed = seqs.binary_search_by_key(&offset, |(offset, _)| *offset);
                    self.note(&event, listed.map_or(0, |index| seqs[index].1), offset, len);
                    at += len;
                }
                Carved::Unfinished if !is_at_end && rest.len() < LINE_BYTES => {
                    wanted = rest.len() + 1
                }
                _ => at += 1,
            }
        }
    }
}

/// The offset and the key of each value in a leaf of `events`, as redb lays one out: a type, a
/// count, where each key ends, where each value ends, the keys and the values.
///
/// This saves trying every stream's next event at every step. The hashes still decide.
fn seqs_in_leaf(page: &[u8], offset: u64) -> Option<Vec<(u64, u64)>> {
    let [1, _, low, high, entries @ ..] = page else { return None };
    let count = usize::from(u16::from_le_bytes([*low, *high]));
    let (ends, rest) = entries.split_at_checked(8 * count)?;
    let (ends, keys) = (ends.as_chunks().0, rest.get(..8 * count)?.as_chunks().0);
    let end = |index: usize| u64::from(u32::from_le_bytes(ends[index]));
    let has_seqs = count > 0 && (0..count).all(|n| end(n) == (4 + 8 * (count + n + 1)) as u64);
    let entry = |n: usize| (offset + end(count + n - 1), u64::from_be_bytes(keys[n]));
    has_seqs.then(|| (0..count).map(entry).collect())
}
