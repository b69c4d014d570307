//! The files that a checkout ignores, and the secrets in them that must stay out of git.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::call::{fields, path_of};
use super::facts::{Change, Collected, Entry, Leak};
use super::{Repository, root_of};
use crate::Result;
use crate::base::credential;
use crate::base::secrets::Secrets;
use crate::system::files;
use crate::system::secrets::{gather, is_dotenv};
use crate::testing::seam::seam;

/// The secrets of this process's environment, and of the `.env` files that `folder`'s checkout ignores.
pub fn secrets_of(folder: &Path) -> Result<Secrets> {
    gather(&dotenv_files(folder)?)
}

/// The ignored `.env` files of the checkout that has `folder`. Without git, those in `folder` itself.
pub fn dotenv_files(folder: &Path) -> Result<Vec<PathBuf>> {
    seam!(|_world| Ok(Vec::new()));
    let mut found = match root_of(folder) {
        Some(root) => {
            let repository = Repository::at(root);
            let files = repository.ignored()?.into_iter().chain(repository.included()?);
            Vec::from_iter(files.map(|it| root.join(it)))
        }
        None => files::names_in(folder)?.iter().map(|name| folder.join(name)).collect(),
    };
    found.retain(|file| is_dotenv(file));
    Ok(found)
}

impl Repository {
    /// What the checkout ignores, from its root. A folder that is ignored stands for all in it.
    pub fn ignored(&self) -> Result<Vec<PathBuf>> {
        let flags =
            ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let without_last_slash = |field| path_of(field).components().collect();
        Ok(fields(&self.git(flags).bytes()?).map(without_last_slash).collect())
    }

    pub fn ignores(&self, path: &Path) -> Result<bool> {
        Ok(self
            .git(["check-ignore", "--quiet", "--no-index", "--"])
            .args([path])
            .answer()?
            .is_some())
    }

    /// The secrets that an attempt's files or commits have, and the commit that it began at has not.
    pub fn leaks(&self, found: &Collected, secrets: &Secrets) -> Result<Vec<Leak>> {
        seam!(|_world| Ok(Vec::new()));
        let blobs = self.new_blobs(found)?;
        let known = secrets
            .values()
            .map(|(value, name)| (value.to_owned(), format!("the value of {name}")));
        let mut wanted = BTreeMap::from_iter(known);
        let clues = wanted.keys().map(String::as_str).chain(credential::PROVIDERS_CLUES);
        let suspects = self.holding(&Vec::from_iter(clues).join("\n"), blobs.keys())?;
        for id in &suspects {
            let content = self.git(["cat-file", "blob", id]).text()?;
            for (kind, value) in credential::providers_own(&content) {
                wanted.entry(value).or_insert_with(|| format!("a credential ({kind})"));
            }
        }
        let mut leaks = Vec::new();
        let names =
            Vec::from_iter(found.changes.iter().filter(|it| !it.before.exists()).map(Change::name));
        for (value, what) in &wanted {
            let holders = self.holding(value, &suspects)?;
            let mut files = Vec::from_iter(holders.iter().filter_map(|id| blobs.get(id)));
            files.extend(names.iter().filter(|name| name.contains(value)));
            if !files.is_empty() && self.holding(value, [&found.start])?.is_empty() {
                leaks.extend(
                    files.iter().map(|it| Leak { what: what.clone(), file: secrets.mask(it) }),
                );
            }
        }
        Ok(leaks)
    }

    /// The path of each blob that the attempt has made, by its id.
    fn new_blobs(&self, found: &Collected) -> Result<BTreeMap<String, String>> {
        let Collected { start, tree, parents, strays, changes, .. } = found;
        // With no commits of the worker's, there is no need to walk every tree.
        if strays.is_empty() && *parents == [start.clone()] {
            let is_blob = |it: &&Change| it.after.exists() && it.after.mode != Entry::SUBMODULE;
            let blobs = changes.iter().filter(is_blob);
            return Ok(blobs.map(|it| (it.after.id.to_string(), it.name())).collect());
        }
        let tips: String = parents.iter().chain(strays).map(|id| format!("{id}\n")).collect();
        let only_blobs = ["--filter=object:type=blob", "--filter-provided-objects"];
        let call = self.git(["rev-list", "--objects", "--missing=allow-any", "--stdin"]);
        let rows =
            call.args(only_blobs).input(format!("{tips}{tree}\n^{start}\n^{start}^{{tree}}\n"));
        let rows = rows.text()?;
        let rows = rows.lines().filter_map(|row| row.split_once(' '));
        Ok(rows.map(|(id, path)| (id.into(), path.into())).collect())
    }

    /// Where `objects` have any line of `values`. Those go in as input, where `ps` does not show them.
    fn holding(
        &self,
        values: &str,
        objects: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>,
    ) -> Result<Vec<String>> {
        let flags = ["grep", "-l", "-z", "--text", "--no-color", "--no-textconv", "-F", "-f", "-"];
        let mut holders = Vec::new();
        for some in Vec::from_iter(objects).chunks(1000) {
            let call = self.on_objects(flags).args(some).args(["--"]).env("LC_ALL", "C");
            let (_, listed) = call.input(format!("{values}\n")).exiting(&[0, 1])?;
            holders.extend(fields(&listed).map(|it| String::from_utf8_lossy(it).into_owned()));
        }
        Ok(holders)
    }
}
