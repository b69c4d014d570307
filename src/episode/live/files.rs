//! Keeps the latest episode's file and the journal level, losing nothing that was typed.

use super::Folder;
use crate::base::credential;
use crate::episode::event::{EpisodeEvent, Found};
use crate::system::files::{self, Access};
use crate::{Digest, Error, Result};

impl Folder<'_> {
    pub(super) fn tend_latest(&mut self) -> Result<()> {
        for _ in 0..3 {
            let Some(latest) = self.agent().latest.clone() else { return Ok(()) };
            let found = self.read(&latest.path)?;
            if found.as_ref() == Some(&latest.text) {
                return Ok(());
            }
            if let Some(typed) =
                found.as_ref().filter(|text| !text.trim().is_empty() && !latest.is_stale(text))
            {
                let edit = self.found(&latest.path, typed, &latest.text)?;
                self.record(|_, _| Ok(vec![EpisodeEvent::FileEdited(edit)]))?;
            }
            let text =
                self.agent().latest.as_ref().map(|latest| latest.text.clone()).unwrap_or_default();
            if self.write(&latest.path, found.as_deref(), &text)? {
                return Ok(());
            }
        }
        Err(Error::conflict("the episode's file kept changing").hint("try again"))
    }

    /// An episode file's very text, byte order mark included, so that it can come back the same.
    pub(super) fn read(&self, path: &str) -> Result<Option<String>> {
        let file = self.path.join(path);
        let text = files::read_if_present(&file)?.map(String::from_utf8).transpose();
        text.map_err(|_| Error::input(format!("{path} is not UTF-8 text")).hint("save it as UTF-8"))
    }

    /// What is recorded of a file. A credential that is not in `recorded` already is masked.
    pub(super) fn found(&self, path: &str, text: &str, recorded: &str) -> Result<Found> {
        let is_own = self.agent().listings.get(path).is_some_and(|it| it.own.is_some());
        let known: std::collections::BTreeSet<&str> = recorded.lines().collect();
        let masked = credential::mask_lines(text, |line| {
            (is_own || !self.force) && !known.contains(line.trim_end_matches('\r'))
        });
        let unmasked = (masked != text).then(|| Digest::of(text.as_bytes()));
        // Only a file of our own is written over; a copy of any other would just spread the secret.
        if unmasked.is_some() && is_own {
            let copy = files::copy_aside(&self.path.join(path), "unmasked")?;
            tracing::warn!("{} has the text as it was", copy.display());
        } else if unmasked.is_some() {
            tracing::warn!("{path} seems to hold a credential, which is masked in the journal");
        }
        Ok(Found { path: path.into(), text: masked, unmasked })
    }

    /// Writes a file, unless it has changed since it was `found`. Says whether it did.
    pub(super) fn write(&self, path: &str, found: Option<&str>, text: &str) -> Result<bool> {
        let file = self.path.join(path);
        files::create_dir(file.parent().unwrap_or(&file), Access::Shared)?;
        Ok(found == Some(text)
            || files::replace_unedited(
                &file,
                found.map(str::as_bytes),
                text.as_bytes(),
                Access::Shared,
            )?)
    }
}
