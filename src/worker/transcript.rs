//! Reads a step's output, in memory that does not grow with it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::{Step, Story, StoryStep};
use crate::Result;
use crate::base::error::IoContext;
use crate::base::secrets::Secrets;
use crate::base::{credential, limits};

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

/// Reads the lines of a file that is still growing, each once and only when it is whole.
pub(super) struct Follower {
    file: PathBuf,
    offset: u64,
}

impl Follower {
    pub fn new(file: &Path, offset: u64) -> Self {
        Self { file: file.into(), offset }
    }

    /// A file that cannot be read has no new lines. One that is past the limit comes in pieces.
    pub fn read(&mut self, mut each: impl FnMut(&[u8])) {
        self.read_while(|line| {
            each(line);
            true
        });
    }

    /// The last line, if the file has been read and that line has no end.
    pub fn rest(&mut self) -> Option<Vec<u8>> {
        let (mut file, mut line) = (File::open(&self.file).ok()?, Vec::new());
        file.seek(SeekFrom::Start(self.offset)).ok()?;
        BufReader::new(file.take(limits::REPORT_BYTES as u64)).read_until(b'\n', &mut line).ok()?;
        self.offset += line.len() as u64;
        (!line.is_empty()).then_some(line)
    }

    /// [`Self::read`], up to and with the first line for which `each` is false.
    pub fn read_while(&mut self, mut each: impl FnMut(&[u8]) -> bool) {
        let Ok(mut file) = File::open(&self.file) else { return };
        let len = file.metadata().map_or(self.offset, |metadata| metadata.len());
        self.offset = self.offset.min(len);
        if file.seek(SeekFrom::Start(self.offset)).is_err() {
            return;
        }
        let (mut reader, mut line) = (BufReader::new(file.take(len - self.offset)), Vec::new());
        let most = limits::REPORT_BYTES;
        while reader.by_ref().take(most as u64).read_until(b'\n', &mut line).is_ok()
            && (line.ends_with(b"\n") || line.len() == most)
        {
            self.offset += line.len() as u64;
            if !each(&line) {
                return;
            }
            line.clear();
        }
    }
}

/// The last few lines of a log, fit to go into an event.
pub fn tail(log: &Path) -> String {
    last_words(&read_end(log, 16 << 10).0)
}

/// The end of what `step` printed.
pub fn end_of_output(step: &Step) -> String {
    let printed = step.log.metadata().map_or(0, |log| log.len()).saturating_sub(step.log_offset());
    read_end(&step.log, printed.min(1 << 20)).0
}

/// More of a log's end than its [`tail`], for a person to read.
#[cfg(feature = "temporal")]
pub fn last_bytes(log: &Path, most_bytes: u64, secrets: &Secrets) -> String {
    let (text, is_cut) = read_end(log, most_bytes);
    let text = secrets.mask(&text);
    // The cut may have fallen inside a value.
    let after_cut = || {
        let line_end = text.trim_end().find('\n');
        text.ceil_char_boundary(line_end.unwrap_or(secrets.longest()))
    };
    credential::mask_silently(&text[if is_cut { after_cut() } else { 0 }..]).trim().to_owned()
}

/// [`tail`], for a log in which an agent has printed its JSON. Of that, only what it said is kept.
pub(super) fn spoken_tail(log: &Path) -> String {
    let spoken = |step| match step {
        StoryStep::Said { text } | StoryStep::Printed { text } => Some(text),
        StoryStep::Aside { output } => Some(output),
        StoryStep::Failed { output, .. } => output,
        _ => None,
    };
    let steps = Story::new(log, Secrets::default()).last_within(100, 1 << 20).into_iter();
    last_words(&steps.filter_map(spoken).collect::<Vec<_>>().join("\n"))
}

/// At most the last `most_bytes` of a log, and whether there is more before them.
fn read_end(log: &Path, most_bytes: u64) -> (String, bool) {
    let mut bytes = Vec::new();
    let start = File::open(log).and_then(|mut file| {
        let start =
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(most_bytes)))?;
        file.take(most_bytes).read_to_end(&mut bytes).map(|_| start)
    });
    (String::from_utf8_lossy(&bytes).into_owned(), start.is_ok_and(|start| start > 0))
}

pub(super) fn last_words(text: &str) -> String {
    const KEPT_BYTES: usize = 2000;
    // Masking sees more than is kept, so that the cut cannot hide the start of a credential.
    let text = credential::mask(text);
    text[text.ceil_char_boundary(text.len().saturating_sub(KEPT_BYTES))..].trim().to_owned()
}
