//! Reads the files that people and their programs write, within a bound.

use std::fs::File;
use std::io::{BufRead, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::base::limits;
use crate::base::parse::{decode, not_utf8, syntax_error};
use crate::{Error, Result};

/// Opens a file that the user named; `-` is standard input.
pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    if path == Path::new("-") {
        return Ok(Box::new(std::io::stdin()));
    }
    Ok(Box::new(File::open(path).map_err(|cause| unreadable(&name(path), &cause))?))
}

/// Whether a regular file starts with these bytes.
pub fn starts_with<const N: usize>(path: &Path, expected: &[u8; N]) -> bool {
    let mut start = [0; N];
    let mut read = || File::open(path).and_then(|mut file| file.read_exact(&mut start));
    path.is_file() && read().is_ok() && start == *expected
}

/// What messages call the input at `path`.
pub fn name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// Reads at most `limit` bytes of text, from a file or from `-`.
pub fn read_text(path: &Path, limit: usize) -> Result<String> {
    decode(&read_bytes(path, limit)?).map_err(|error| error.within(name(path)))
}

/// [`read_text`], for a file that a worker has written. A link there could lead to what the worker cannot read.
pub fn read_own_file(path: &Path, limit: usize) -> Result<String> {
    let flags = rustix::fs::OFlags::NOFOLLOW | rustix::fs::OFlags::NONBLOCK;
    let file = File::options().read(true).custom_flags(flags.bits().cast_signed()).open(path);
    let file = file.map_err(|cause| unreadable(&name(path), &cause))?;
    decode(&read_within(file, &name(path), limit)?).map_err(|error| error.within(name(path)))
}

/// [`read_text`], for text that has to come back byte for byte, so even a byte order mark stays.
pub fn read_exactly(path: &Path, limit: usize) -> Result<String> {
    String::from_utf8(read_bytes(path, limit)?).map_err(|_| not_utf8().within(name(path)))
}

fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    read_within(open(path)?, &name(path), limit)
}

/// All of an input that messages call `name`, unless it is longer than `limit` bytes.
pub fn read_within(input: impl Read, name: &str, limit: usize) -> Result<Vec<u8>> {
    /// Doubling could take twice the limit.
    const MOST_STEP_BYTES: usize = 32 << 20;
    let (mut input, mut bytes) = (input.take(limit as u64 + 1), Vec::new());
    loop {
        let step = bytes.len().clamp(8 << 10, MOST_STEP_BYTES);
        bytes.reserve_exact(step);
        let read = (&mut input).take(step as u64).read_to_end(&mut bytes);
        if read.map_err(|cause| unreadable(name, &cause))? < step {
            return limits::check_size(name, bytes.len(), limit).map(|()| bytes);
        }
    }
}

/// A file that people edit, as it was found.
pub struct Document {
    pub bytes: Vec<u8>,
    pub text: String,
}

impl Document {
    /// `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let name = path.display().to_string();
        let Some(bytes) = crate::system::files::read_if_present(path)? else { return Ok(None) };
        let text = decode(&bytes).map_err(|error| {
            let sound = &bytes[..encoding_rs::Encoding::utf8_valid_up_to(&bytes)];
            error
                .within(format_args!("{name}: line {}", sound.split(|byte| *byte == b'\n').count()))
        })?;
        Ok(Some(Self { text, bytes }))
    }
}

/// Reads a JSON file that people or their programs write. `None` if it is missing or blank.
pub fn read_typed<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let found = Document::read(path)?.filter(|found| !found.text.trim().is_empty());
    let parse = |found: Document| serde_json::from_str(&found.text);
    found.map(parse).transpose().map_err(|cause| {
        let error = match cause.is_data() {
            true => Error::input(crate::base::credential::mask(&cause.to_string()))
                .hint("correct the file"),
            false => syntax_error(&cause),
        };
        error.within(path.display())
    })
}

/// Reads an argument that is the text itself, `@FILE`, or `-` for standard input.
pub fn read_argument(argument: &str, limit: usize) -> Result<String> {
    match argument.strip_prefix('@').or((argument == "-").then_some("-")) {
        Some(file) => read_text(Path::new(file), limit),
        None => Ok(argument.to_owned()),
    }
}

/// The lines of a JSON Lines input that are not blank, each with its number.
pub fn lines(
    mut reader: impl BufRead,
    line_limit: usize,
) -> impl Iterator<Item = (u64, Result<String>)> {
    let mut number = 0;
    let mut bytes = Vec::new();
    std::iter::from_fn(move || {
        loop {
            number += 1;
            bytes.clear();
            let line =
                match reader.by_ref().take(line_limit as u64 + 1).read_until(b'\n', &mut bytes) {
                    Ok(0) => return None,
                    Ok(len) => limits::check_size("the line", len, line_limit)
                        .and_then(|()| decode(&bytes)),
                    Err(cause) => Err(unreadable("the input", &cause)),
                };
            if !line.as_ref().is_ok_and(|line| line.trim().is_empty()) {
                return Some((number, line));
            }
        }
    })
}

fn unreadable(name: &str, cause: &std::io::Error) -> Error {
    Error::input(format!("cannot read {name}: {cause}")).hint("check the path and its permissions")
}
