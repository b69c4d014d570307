//! Appends a step's output to its log, and keeps the start and the end of output that has no bound.
//!
//! Only the step's own part of the log is rewritten, so earlier steps' offsets stay right.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::Result;
use crate::base::error::IoContext;
use crate::base::limits;
use crate::system::files;

/// The first argument, when this program is run as a relay.
pub const RELAY: &str = "--relay";
const PIECE_BYTES: usize = 64 << 10;

/// Copies standard input to `log`. Output that the log cannot take is dropped, so that the step goes on.
pub fn relay(log: &Path) -> Result<()> {
    let mut capped = CappedLog::open(log, limits::LOG_BYTES).doing("open", log)?;
    let (mut input, mut piece) = (io::stdin().lock(), vec![0; PIECE_BYTES]);
    while let len @ 1.. = input.read(&mut piece).doing("read the output for", log)? {
        if capped.push(&piece[..len]).is_err() {
            capped.end = capped.len().unwrap_or(capped.end);
        }
    }
    capped.finish().doing("write", log)
}

struct CappedLog {
    appender: File,
    /// Writing at an offset needs a file that is not in append mode.
    editor: File,
    cap: u64,
    /// Where this output begins, and where the log ends unless another process has added to it.
    start: u64,
    end: u64,
    /// Once anything has been left out: where the part that is kept of the start ends, and the note's length.
    cut: Option<(u64, u64)>,
    left_out: u64,
    /// The latest output, once the cap is reached in a log that is shared, and so cannot be rewritten.
    held: Option<VecDeque<u8>>,
}

impl CappedLog {
    fn open(log: &Path, cap: u64) -> io::Result<Self> {
        let (appender, editor) =
            (files::private().append(true).open(log)?, files::private().open(log)?);
        let start = editor.metadata()?.len();
        Ok(Self { appender, editor, cap, start, end: start, cut: None, left_out: 0, held: None })
    }

    /// How much of the start is kept, and at least how much of the end.
    fn kept(&self) -> u64 {
        self.cap / 4
    }

    fn len(&self) -> io::Result<u64> {
        Ok(self.editor.metadata()?.len())
    }

    fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (len, kept) = (bytes.len() as u64, self.kept());
        // There has to be room left for what would be held.
        if self.held.is_none() && self.end + len + kept > self.start + self.cap {
            match self.len()? == self.end {
                true => self.drop_middle()?,
                false => (self.held, self.left_out) = (Some(VecDeque::new()), 0),
            }
        }
        let Some(held) = &mut self.held else {
            self.end += len;
            return self.appender.write_all(bytes);
        };
        held.extend(bytes);
        let excess = held.len().saturating_sub(kept as usize / 2);
        self.left_out += held.drain(..excess).len() as u64;
        Ok(())
    }

    fn drop_middle(&mut self) -> io::Result<()> {
        let (at, note_len) = match self.cut {
            Some(cut) => cut,
            None => (self.next_line(self.start + self.kept())?, 0),
        };
        let mut from = self.next_line(self.end - self.kept())?;
        self.left_out += from - at - note_len;
        let note = self.note();
        self.editor.write_all_at(note.as_bytes(), at)?;
        self.cut = Some((at, note.len() as u64));
        let (mut to, mut piece) = (at + note.len() as u64, vec![0; PIECE_BYTES]);
        while let len @ 1.. = self.editor.read_at(&mut piece, from)? {
            self.editor.write_all_at(&piece[..len], to)?;
            (from, to) = (from + len as u64, to + len as u64);
        }
        self.end = to;
        self.editor.set_len(to)
    }

    /// Where a line starts soon after `at`. A cut inside one could leave half of a secret unmasked.
    fn next_line(&self, at: u64) -> io::Result<u64> {
        let mut piece = vec![0; PIECE_BYTES.min(self.kept() as usize / 4)];
        let len = self.editor.read_at(&mut piece, at)?;
        Ok(at + piece[..len].iter().position(|byte| *byte == b'\n').map_or(0, |it| it as u64 + 1))
    }

    fn note(&self) -> String {
        format!("\n[contrail left out {} bytes here]\n", self.left_out)
    }

    fn finish(mut self) -> io::Result<()> {
        let Some(mut held) = self.held.take() else { return Ok(()) };
        if self.left_out > 0 {
            let part = held.iter().position(|byte| *byte == b'\n').map_or(0, |at| at + 1);
            self.left_out += held.drain(..part).len() as u64;
            self.appender.write_all(self.note().as_bytes())?;
        }
        self.appender.write_all(held.make_contiguous())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAP: usize = 4000;
    const EARLIER: &str = "an earlier step\n";

    /// The log of `lines` numbers. Another process may write `between` two of them.
    fn log_of(lines: usize, between: &str) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, EARLIER).unwrap();
        let mut log = CappedLog::open(file.path(), CAP as u64).unwrap();
        for number in 0..lines {
            log.push(format!("{number:09}\n").as_bytes()).unwrap();
            if number == 200 {
                (&log.appender).write_all(between.as_bytes()).unwrap();
            }
            assert!(log.len().unwrap() as usize <= EARLIER.len() + CAP);
        }
        log.finish().unwrap();
        std::fs::read_to_string(file).unwrap()
    }

    #[test]
    fn the_start_and_the_end_are_kept_in_whole_lines_and_the_rest_is_counted() {
        for (lines, between) in
            [(300, ""), (301, ""), (5000, ""), (320, "other\n"), (5000, "other\n")]
        {
            let (log, all) = (log_of(lines, between), (0..lines).map(|it| format!("{it:09}\n")));
            assert!(log.len() <= EARLIER.len() + CAP && log.contains(between), "{log}");
            let (log, all) = (log[EARLIER.len()..].replace(between, ""), String::from_iter(all));
            let Some((start, rest)) = log.split_once("\n[contrail left out ") else {
                assert!(log == all && lines < 400, "{log}");
                continue;
            };
            let (count, end) = rest.split_once(" bytes here]\n").unwrap();
            assert!(all.starts_with(start) && all.ends_with(end), "{log}");
            assert!([start, end].iter().all(|it| it.len() % 10 == 0 && it.len() > CAP / 10));
            assert_eq!(start.len() + count.parse::<usize>().unwrap() + end.len(), all.len());
        }
    }
}
