//! Keeps the values of secrets from the machines, which could put them in an event.
//!
//! A worker's words reach a machine through its log and its report. Both are covered here before
//! anything reads them, and so before anything is clipped.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{AttemptRunner, RunContext};
use crate::base::json::to_json;
use crate::base::secrets::{Masker, Secrets};
use crate::flight::attempt::Place;
use crate::flight::event::FlightEvent;
use crate::flight::live::Handle;
use crate::system::secrets::{cover_file, gather};
use crate::worker::blocking;
use crate::{Result, git};

/// The secrets of this process's environment, and of the `.env` files that `workspace` ignores.
pub fn secrets_of(workspace: &Path) -> Secrets {
    gather(&git::dotenv_files(workspace))
}

impl Handle<'_> {
    pub fn secrets(&self) -> Secrets {
        secrets_of(&self.workspace)
    }

    /// For showing what a leg has printed or written.
    pub fn masker(&self) -> Masker {
        Masker::new(self.secrets())
    }

    /// Refuses a secret in what a person has typed, unless they force it through.
    pub fn screen(&self, typed: &impl serde::Serialize) -> Result<()> {
        let graph = || to_json(&self.flight().route().plan.dag);
        if self.journal.force { Ok(()) } else { self.secrets().refuse(&to_json(typed), graph) }
    }
}

impl FlightEvent {
    /// Whether it may hold a person's own words.
    pub fn is_typed(&self) -> bool {
        !matches!(self, Self::LegAccepted { .. } | Self::BranchSynced { .. })
    }
}

impl RunContext {
    pub fn secrets(&self) -> Secrets {
        gather(self.dotenv_files())
    }

    /// Looking for them walks the checkout, so it is done once. They are read afresh each time.
    fn dotenv_files(&self) -> &[PathBuf] {
        self.dotenv_files.get_or_init(|| git::dotenv_files(&self.workspace))
    }
}

impl AttemptRunner {
    /// Covers the secrets in those of `files` that hold anything, and gives the secrets if it looked.
    pub async fn cover(&self, mut files: Vec<PathBuf>) -> Secrets {
        files.retain(|file| file.metadata().is_ok_and(|it| it.len() > 0));
        if files.is_empty() {
            return Secrets::default();
        }
        // `setup` may have fetched secrets that this machine's checkout never had.
        let made = Place::ALL.map(|place| self.workdir(place).join(".env"));
        let (context, has_setup) = (Arc::clone(&self.context), self.job.setup.is_some());
        let cover = move || {
            let made = made.iter().filter(|_| has_setup);
            let secrets = gather(context.dotenv_files().iter().chain(made));
            files.iter().for_each(|file| cover_file(&secrets, file));
            Ok(secrets)
        };
        blocking(cover).await.unwrap_or_default()
    }
}
