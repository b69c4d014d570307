//! Where a journal's web page is served, for notices to link to.
//!
//! Each server keeps its address in a file of its own, which it holds locked while it runs.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::files::{self, Access};
use super::process::LOOKUP_LIMIT;
use crate::Result;
use crate::base::error::IoContext;

const FOLDER: &str = "pages";

pub fn note(home: &Path, port: u16, origin: &str) -> Result<File> {
    let folder = home.join(FOLDER);
    files::create_dir(&folder, Access::Private)?;
    let _turn = files::lock_folder(&folder, LOOKUP_LIMIT)?;
    notes(home)
        .filter(|it| !files::is_locked(it))
        .try_for_each(|it| files::remove_if_present(&it))?;
    let path = folder.join(port.to_string());
    let mut file = files::lock_file(&path, LOOKUP_LIMIT)?;
    file.write_all(origin.as_bytes()).doing("write", &path).map(|()| file)
}

/// The address of a server that is running, if one is: a public one before a local one, and then the oldest.
pub fn best(home: &Path) -> Option<String> {
    let ranked = notes(home).filter_map(|path| {
        let origin = std::fs::read_to_string(&path).ok().filter(|it| !it.is_empty())?;
        let since = path.metadata().and_then(|it| it.modified()).ok()?;
        Some((!files::is_locked(&path), origin.starts_with("http://127.0.0.1:"), since, origin))
    });
    ranked.min().map(|(.., origin)| origin)
}

fn notes(home: &Path) -> impl Iterator<Item = PathBuf> {
    let folder = home.join(FOLDER);
    files::names_in(&folder).unwrap_or_default().into_iter().map(move |name| folder.join(name))
}
