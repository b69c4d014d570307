//! Checks the logs and artifacts beside the journal against the digests that its events hold.

use std::fs::File;
use std::io::{self, BufRead, BufReader};

use super::chains::Beside;
use super::head_file;
use crate::base::error::IoContext;
use crate::journal::{Digest, KeptFile, Store};
use crate::{Error, ErrorKind, Result};

impl Store {
    /// A file that is gone is only counted: people clear old logs, and a backup has none.
    pub(super) fn check_kept_files(&self) -> Result<Beside> {
        let mut beside = Beside { has_head_file: head_file::exists(self), ..Beside::default() };
        let redacted = self.read(|view| view.local())?.redacted_files;
        for KeptFile { path, digest, seq } in self.kinds.kept_files(self)? {
            let name = path.strip_prefix(self.home()).unwrap_or(&path);
            let digests = [Some(digest), redacted.get(name).copied()];
            match File::open(&path).and_then(|file| starts_with(file, digests)) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => beside.files_gone += 1,
                Ok(false) => {
                    let problem = format!("{} is not what event {seq} recorded", path.display());
                    return Err(Error::new(ErrorKind::Damaged, problem)
                        .hint("the events are whole; put the file back as it was, or delete it"));
                }
                matched => beside.files += usize::from(matched.doing("read", &path)?),
            }
        }
        Ok(beside)
    }
}

/// Whether the file has one of `digests`, or had it some lines ago. A process that a leg left
/// behind may go on printing to its log.
fn starts_with(mut file: File, digests: [Option<Digest>; 2]) -> io::Result<bool> {
    let is_it = |hasher: &blake3::Hasher| digests.contains(&Some(Digest(hasher.finalize().into())));
    if is_it(blake3::Hasher::new().update_reader(&file)?) {
        return Ok(true);
    }
    io::Seek::rewind(&mut file)?;
    let (mut reader, mut hasher) = (BufReader::new(file), blake3::Hasher::new());
    // An empty log that grew says nothing false either.
    let mut is_found = is_it(&hasher);
    while !is_found && let buffer @ [_, ..] = reader.fill_buf()? {
        let line = buffer.split_inclusive(|byte| *byte == b'\n').next().unwrap_or(buffer);
        is_found = is_it(hasher.update(line));
        let len = line.len();
        reader.consume(len);
    }
    Ok(is_found)
}
