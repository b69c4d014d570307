//! The ignored files that `.worktreeinclude` names. Each folder gets a copy, and none ever lands.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use ignore::gitignore::GitignoreBuilder;
use walkdir::WalkDir;

use super::call::{fields, path_list, path_of};
use super::checkout::write;
use super::{Checkout, Repository};
use crate::base::error::IoContext;
use crate::base::{limits, text};
use crate::system::files::{self, Access};
use crate::system::input;
use crate::{Error, Result};

const LIST: &str = ".worktreeinclude";

impl Repository {
    /// The files that the checkout ignores and its list names, from its root.
    pub fn included(&self) -> Result<BTreeSet<PathBuf>> {
        let list = self.root.join(LIST);
        if list.symlink_metadata().is_err() {
            return Ok(BTreeSet::new());
        }
        let lines = input::read_text(&list, limits::REPORT_BYTES)?;
        let lines = text::unix_lines(&lines);
        let wrong = |place: String, cause: ignore::Error| {
            Error::input(format!("{place}: {cause}")).hint("write it as in .gitignore")
        };
        let mut globs = GitignoreBuilder::new("");
        for (line, number) in lines.lines().zip(1..) {
            globs.add_line(None, line).map_err(|it| wrong(format!("{LIST}: line {number}"), it))?;
        }
        let globs = globs.build().map_err(|cause| wrong(LIST.into(), cause))?;
        let matches =
            |path: &Path, is_dir| globs.matched_path_or_any_parents(path, is_dir).is_ignore();

        let mut found = BTreeSet::new();
        for entry in self.ignored()? {
            let place = self.root.join(&entry);
            // `.env` must not bring in every `node_modules/*/.env`, nor walk all that to find out.
            let is_named = || lines.lines().any(|glob| leads_into(glob, &entry));
            if place.is_dir() && !matches(&entry, true) && !is_named() {
                continue;
            }
            let is_ours = |path: &Path| path.ends_with(".git") || path.ends_with(".ai/flight");
            let walk = WalkDir::new(place).follow_root_links(false).into_iter();
            for file in walk.filter_entry(|it| !is_ours(it.path())).flatten() {
                let name = file.path().strip_prefix(&self.root).unwrap_or(file.path());
                if file.path().is_file() && matches(name, false) {
                    found.insert(name.to_owned());
                }
            }
        }
        Ok(found)
    }
}

/// Whether `glob` asks for something inside `folder`, by naming the way there.
fn leads_into(glob: &str, folder: &Path) -> bool {
    let Some((way, _)) = glob.trim().trim_end_matches('/').rsplit_once('/') else { return false };
    let is_like = |part: &str, name: &std::ffi::OsStr| {
        globset::Glob::new(part).is_ok_and(|it| it.compile_matcher().is_match(name))
    };
    let parts: Vec<&str> = way.split('/').filter(|part| !part.is_empty()).collect();
    match parts[..] {
        [] | ["**"] => false,
        ["**", first, ..] => folder.iter().any(|name| is_like(first, name)),
        _ => {
            let fixed = parts.iter().take_while(|part| **part != "**");
            fixed.zip(folder).all(|(part, name)| is_like(part, name))
        }
    }
}

impl Checkout {
    /// Copies the included files into the folder. Where the commit has something of that name, the
    /// commit's stays.
    pub(super) fn copy_included(&self) -> Result<()> {
        let mut copied = Vec::new();
        for name in self.repository.included()? {
            let cancelled = self.repository.deadline.cancelled.as_ref();
            if cancelled.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
                return Err(Error::failed(format!("copying the files in {LIST} was stopped")));
            }
            let (from, to) = (self.repository.root.join(&name), self.path.join(&name));
            // A link in the commit could lead out of the folder.
            let is_in_the_way =
                |part: &Path| self.path.join(part).symlink_metadata().is_ok_and(|it| !it.is_dir());
            if to.exists() || name.ancestors().any(is_in_the_way) {
                continue;
            }
            files::create_dir(to.parent().unwrap_or(&self.path), Access::Shared)?;
            fs::copy(&from, &to).doing("copy", &from)?;
            copied.push(name);
        }
        if copied.is_empty() { Ok(()) } else { write(&self.note("included"), path_list(copied)) }
    }

    /// The ignored files that were copied into this folder.
    pub(super) fn copies(&self) -> Result<BTreeSet<PathBuf>> {
        Ok(fields(&self.read_note("included")?).map(path_of).collect())
    }
}
