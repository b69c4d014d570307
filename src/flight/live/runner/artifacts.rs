//! Pages and patches. The copy that counts is beside the journal, where `git clean` cannot reach it.

use std::fs;
use std::path::{Path, PathBuf};

use super::RunContext;
use crate::base::error::IoContext;
use crate::flight::live::{Flights, Handle};
use crate::system::files::{self, Access};
use crate::system::secrets::mask_file;
use crate::{Digest, Result};

impl RunContext {
    /// Keeps `draft`, unless it is empty, and shows it as `file` in the flight's folder.
    pub fn save_artifact(&self, draft: &Path, file: &str) -> Result<Option<Digest>> {
        if draft.metadata().map_or(0, |draft| draft.len()) == 0 {
            return Ok(None);
        }
        mask_file(&self.secrets()?, draft)?;
        let digest = Digest::of_file(draft)?;
        copy(draft, &self.dir.artifact(digest), Access::Private)?;
        copy(draft, &self.folder.join(file), Access::Shared).map(|()| Some(digest))
    }
}

impl Flights<'_> {
    /// Puts back the pages and patches that are missing from any flight's folder, and names them.
    /// With `check`, it only names them.
    pub fn restore_artifacts(&self, check: bool) -> Result<Vec<PathBuf>> {
        let mut missing = Vec::new();
        for listed in self.list()? {
            if listed.workspace.is_some_and(|workspace| workspace.is_dir()) {
                let handle = Handle::open(self.journal, listed.entry.stream)?;
                missing.extend(handle.restore_artifacts(check)?);
            }
        }
        Ok(missing)
    }
}

impl Handle<'_> {
    fn restore_artifacts(&self, check: bool) -> Result<Vec<PathBuf>> {
        let mut missing = Vec::new();
        for (file, digest) in self.flight().artifacts() {
            let (kept, shown) = (self.dir.artifact(digest), self.folder().join(file));
            if kept.exists() && shown.symlink_metadata().is_err() {
                if !check {
                    copy(&kept, &shown, Access::Shared)?;
                }
                missing.push(shown);
            }
        }
        Ok(missing)
    }

    /// Takes over the pages and patches of the flight that this one is a fork of.
    pub fn copy_artifacts_of(&self, origin: &Handle<'_>) -> Result<()> {
        for (file, digest) in self.flight().artifacts() {
            // Format 1 kept them in the flight's folder alone.
            let copies = [origin.dir.artifact(digest), origin.folder().join(file)];
            if let Some(it) = copies.iter().find(|it| Digest::of_file(it).ok() == Some(digest)) {
                copy(it, &self.dir.artifact(digest), Access::Private)?;
            }
        }
        self.restore_artifacts(false).map(drop)
    }
}

fn copy(from: &Path, to: &Path, access: Access) -> Result<()> {
    files::create_dir(to.parent().unwrap_or(to), access)?;
    fs::copy(from, to).doing("write", to).map(drop)
}
