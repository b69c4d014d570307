//! The files that may hold a secret: those in the journal's folder, and those of its streams.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::secrets::Secrets;
use crate::Result;
use crate::base::error::IoContext;
use crate::journal::integrity::head_file;
use crate::journal::{Digest, Projection, Store};
use crate::system::files::{self, Access};

/// What each file that a stream renders should hold, by its path.
pub type Rendered = BTreeMap<PathBuf, (String, Access)>;

/// The files that hold a secret.
#[derive(Default)]
pub struct Holders {
    /// The files that streams render.
    pub rendered: BTreeSet<PathBuf>,
    /// What all the streams rendered at the time.
    pub renderings: Rendered,
    /// Logs, artifacts and the like, each with the offset and the length of each secret in it.
    pub others: BTreeMap<PathBuf, Vec<(u64, usize)>>,
    /// The files that are not contrail's to change, or that cannot be read, each with the reason.
    pub unreached: Vec<String>,
}

impl Store {
    pub(super) fn files_holding(&self, secrets: &Secrets) -> Result<Holders> {
        let (rendered, mut folders) = self.rendered()?;
        let mut paths: Vec<PathBuf> = rendered.keys().cloned().collect();
        paths.extend(unmasked_copies(&rendered)?);
        let mut holders = Holders::default();
        folders.push(self.home().into());
        for folder in folders {
            // A checkout is git's, and may be a worker's at this moment.
            let is_ours =
                |it: &walkdir::DirEntry| it.depth() == 0 || !it.path().join(".git").exists();
            for entry in WalkDir::new(folder).into_iter().filter_entry(is_ours) {
                match entry {
                    Ok(entry) if entry.file_type().is_file() => paths.push(entry.into_path()),
                    Err(cause) if cause.io_error().is_some_and(is_gone) => {}
                    Err(cause) => holders.unreached.push(cause.to_string()),
                    Ok(_) => {}
                }
            }
        }
        let own = [self.path(), self.path().with_added_extension("draft"), head_file::path(self)];
        paths.retain(|path| !own.contains(path));
        paths.sort();
        paths.dedup();
        for path in paths {
            let is_named = |extension| path.extension().is_some_and(|it| it == extension);
            let mut leave =
                |why: String| holders.unreached.push(format!("{}: {why}", path.display()));
            match File::open(&path).and_then(|file| secrets.find_in(&file)) {
                Err(cause) if is_gone(&cause) => {}
                Err(cause) => leave(cause.to_string()),
                Ok(places) if places.is_empty() => {}
                Ok(_) if is_named("toml") => leave("it holds your settings".into()),
                Ok(_) if is_named("redb") => leave("it is another journal".into()),
                Ok(_) if rendered.contains_key(&path) => drop(holders.rendered.insert(path)),
                Ok(places) => drop(holders.others.insert(path, places)),
            }
        }
        Ok(Holders { renderings: rendered, ..holders })
    }

    /// What the streams render, and the folders that hold nothing but a stream's files.
    pub(super) fn rendered(&self) -> Result<(Rendered, Vec<PathBuf>)> {
        let (summaries, local) =
            self.read(|view| Ok((view.all_summaries(self.kinds)?, view.local()?)))?;
        let (mut rendered, mut folders) = (Rendered::new(), Vec::new());
        // Oldest first, so that the newest stream of a folder has it.
        for entry in summaries {
            let Some(place) = &entry.place else { continue };
            let Some(folder) = local.folder(&entry.stream, place) else { continue };
            for Projection { name, content, access } in
                self.replay(&entry.stream, None, |_, _| Ok(()))?.files
            {
                rendered.extend(content.map(|content| (folder.join(name), (content, access))));
            }
            folders.extend((place.folder != Path::new("")).then_some(folder));
        }
        Ok((rendered, folders))
    }
}

/// The copies that are kept beside a file when a credential in it is masked.
fn unmasked_copies(rendered: &Rendered) -> Result<Vec<PathBuf>> {
    let mut folders: Vec<&Path> = rendered.keys().filter_map(|path| path.parent()).collect();
    folders.sort();
    folders.dedup();
    let mut beside = Vec::new();
    for folder in folders {
        beside.extend(files::names_in(folder)?.into_iter().map(|name| folder.join(name)));
    }

    let is_copy = |path: &PathBuf| {
        path.extension().is_some_and(|it| it.to_string_lossy().starts_with("unmasked"))
            && rendered.contains_key(&path.with_extension(""))
    };
    Ok(beside.into_iter().filter(is_copy).collect())
}

fn is_gone(cause: &io::Error) -> bool {
    cause.kind() == io::ErrorKind::NotFound
}

/// Gives a file that is as it was rendered `before` its rendering of `now`. In one that someone has
/// typed into, only the secret changes.
pub fn render_again(
    path: &Path,
    (before, access): &(String, Access),
    now: &Rendered,
    secrets: &Secrets,
) -> Result<()> {
    let Some(found) = files::read_if_present(path)? else { return Ok(()) };
    let Ok(text) = str::from_utf8(&found) else {
        let places = File::open(path).and_then(|file| secrets.find_in(&file));
        return overwrite(path, &places.doing("read", path)?);
    };
    let new = match now.get(path) {
        Some((new, _)) if text == before => new.clone(),
        _ => secrets.hide(text),
    };
    let permissions = path.metadata().doing("read", path)?.permissions();
    files::replace_unedited(path, Some(&found), new.as_bytes(), *access)?;
    fs::set_permissions(path, permissions).doing("write", path)
}

/// Writes stars over `places`. The file stays where it is, so a leg that prints to it loses nothing.
pub fn overwrite(path: &Path, places: &[(u64, usize)]) -> Result<()> {
    let write = |file: File| {
        places.iter().try_for_each(|(at, len)| file.write_all_at(&vec![b'*'; *len], *at))?;
        file.sync_data()
    };
    match OpenOptions::new().write(true).open(path).and_then(write) {
        Err(cause) if is_gone(&cause) => Ok(()),
        written => written.doing("write", path),
    }
}

/// The digest that a file will have once [`overwrite`] has been at it; `None` if it is gone.
pub fn digest_after(path: &Path, places: &[(u64, usize)]) -> Option<Digest> {
    let (file, mut hasher) = (File::open(path).ok()?, blake3::Hasher::new());
    for (at, len) in places {
        hasher.update_reader((&file).take(at.saturating_sub(hasher.count()))).ok()?;
        // Two secrets may overlap.
        let stars = (at + *len as u64).saturating_sub(hasher.count());
        io::copy(&mut (&file).take(stars), &mut io::sink()).ok()?;
        hasher.update_reader(io::repeat(b'*').take(stars)).ok()?;
    }
    Some(Digest(hasher.update_reader(file).ok()?.finalize().into()))
}
