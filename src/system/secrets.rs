//! Reads the secrets that this process and its children can see, and covers them in files.

use std::fs::File;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use super::input;
use crate::base::limits;
use crate::base::secrets::{Secrets, read_dotenv};

/// The secrets in the environment and in these `.env` files, as they are now.
pub fn gather<'a>(dotenvs: impl IntoIterator<Item = &'a PathBuf>) -> Secrets {
    let texts = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    let read = |file: &PathBuf| {
        // One stray byte must not cost a file all of its secrets.
        let lossy = || Some(String::from_utf8_lossy(&std::fs::read(file).ok()?).into_owned());
        read_dotenv(
            &input::read_text(file, limits::REPORT_BYTES).ok().or_else(lossy).unwrap_or_default(),
        )
    };
    let is_small = |file: &&PathBuf| {
        file.metadata().is_ok_and(|it| it.is_file() && it.len() <= limits::REPORT_BYTES as u64)
    };
    let in_files = dotenvs.into_iter().filter(is_small).flat_map(read);
    Secrets::among(std::env::vars_os().filter_map(texts).chain(in_files))
}

/// Whether a file's name is one that holds real variables, such as `.env.local`.
pub fn is_dotenv(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_sample = ["example", "sample", "template", "dist"].iter().any(|it| name.contains(it));
    let is_known = matches!(&*name, ".envrc" | ".dev.vars");
    (name.starts_with(".env.") || name.ends_with(".env") || is_known) && !is_sample
}

/// Covers the values in a file, in place. Whatever is appended meanwhile stays.
pub fn cover_file(secrets: &Secrets, path: &Path) {
    if secrets.is_empty() {
        return;
    }
    // A worker may have left a link here, to the very file that the values came from.
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
    let Ok(file) = File::options().read(true).write(true).custom_flags(flags).open(path) else {
        return;
    };
    let (overlap, len) = (secrets.longest(), file.metadata().map_or(0, |it| it.len()));
    let stride = len.clamp(1, 256 << 10) as usize;
    let mut window = vec![0; stride + overlap];
    for at in (0..len).step_by(stride) {
        let Ok(read) = file.read_at(&mut window, at) else { return };
        if secrets.cover_bytes(&mut window[..read])
            && let Err(cause) = file.write_all_at(&window[..read], at)
        {
            return tracing::warn!("cannot mask the secrets in {}: {cause}", path.display());
        }
    }
}
