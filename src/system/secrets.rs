//! Reads the secrets that this process and its children can see, and masks them in files.

use std::fs::File;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use super::files;
use crate::Result;
use crate::base::error::IoContext;
use crate::base::secrets::{Secrets, read_dotenv};

/// The secrets in the environment and in these `.env` files, as they are now.
pub fn gather<'a>(dotenvs: impl IntoIterator<Item = &'a PathBuf>) -> Result<Secrets> {
    let texts = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    let mut variables = Vec::from_iter(std::env::vars_os().filter_map(texts));
    for file in dotenvs.into_iter().filter(|file| file.is_file()) {
        let bytes = files::read_if_present(file)?.unwrap_or_default();
        // One stray byte must not cost a file all of its secrets, so this decoding is lossy.
        variables.extend(read_dotenv(&encoding_rs::UTF_8.decode(&bytes).0));
    }
    Ok(Secrets::among(variables))
}

/// Whether a file's name is one that holds real variables, such as `.env.local`.
pub fn is_dotenv(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_sample = ["example", "sample", "template", "dist"].iter().any(|it| name.contains(it));
    let is_known = matches!(&*name, ".envrc" | ".dev.vars");
    (name.starts_with(".env.") || name.ends_with(".env") || is_known) && !is_sample
}

/// Masks the values in a file, in place. Whatever is appended meanwhile stays.
pub fn mask_file(secrets: &Secrets, path: &Path) -> Result<()> {
    if secrets.is_empty() {
        return Ok(());
    }
    // A worker may have left a link here, to the very file that the values came from.
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
    let mask = |file: File| {
        let (overlap, len) = (secrets.longest(), file.metadata()?.len());
        let stride = len.clamp(1, 256 << 10) as usize;
        let mut window = vec![0; stride + overlap];
        for at in (0..len).step_by(stride) {
            let read = file.read_at(&mut window, at)?;
            if secrets.mask_bytes(&mut window[..read]) {
                file.write_all_at(&window[..read], at)?;
            }
        }
        Ok(())
    };
    match File::options().read(true).write(true).custom_flags(flags).open(path) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(()),
        opened => opened.and_then(mask).doing("mask the secrets in", path),
    }
}
