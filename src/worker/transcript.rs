//! Reads a step's output, in memory that does not grow with it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use super::Step;
use crate::error::IoContext;
use crate::{Result, credential, limits};

/// The lines that `step` printed. One that is past the limit comes in pieces, which parse as nothing.
pub fn lines(step: &Step) -> Result<impl Iterator<Item = Vec<u8>> + use<>> {
    let mut file = File::open(&step.log).doing("read", &step.log)?;
    file.seek(SeekFrom::Start(step.log_offset())).doing("read", &step.log)?;
    let mut reader = BufReader::new(file);
    Ok(std::iter::from_fn(move || {
        let mut line = Vec::new();
        let read = reader.by_ref().take(limits::REPORT_BYTES as u64).read_until(b'\n', &mut line);
        read.is_ok_and(|len| len > 0).then_some(line)
    }))
}

/// The last few lines of a log, fit to go into an event.
pub fn tail(log: &Path) -> String {
    const READ_BYTES: u64 = 16 << 10;
    const KEPT_BYTES: usize = 2000;
    let mut bytes = Vec::new();
    let _ = File::open(log).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(READ_BYTES)))?;
        file.take(READ_BYTES).read_to_end(&mut bytes)
    });
    // Masking sees more than is kept, so that the cut cannot hide the start of a credential.
    let text = credential::mask(&String::from_utf8_lossy(&bytes));
    text[text.ceil_char_boundary(text.len().saturating_sub(KEPT_BYTES))..].trim().to_owned()
}
