//! Keeps the values of secrets from the machines, which could put them in an event.
//!
//! A worker's words reach a machine through its log and its report. Both are masked before anything
//! reads them, and so before anything is clipped.

use std::path::PathBuf;
use std::sync::Arc;

use super::{AttemptRunner, RunContext};
use crate::base::json::to_json;
use crate::base::secrets::{Masker, Secrets};
use crate::flight::attempt::Place;
use crate::flight::event::FlightEvent;
use crate::flight::live::Handle;
use crate::system::secrets::gather;
use crate::{Result, git};

impl Handle<'_> {
    pub fn secrets(&self) -> Result<Secrets> {
        git::secrets_of(&self.workspace)
    }

    /// For showing what a leg has printed or written.
    pub fn masker(&self) -> Result<Masker> {
        self.secrets().map(Masker::new)
    }

    /// Refuses a secret in what a person has typed, unless they force it through.
    pub fn screen(&self, typed: &impl serde::Serialize) -> Result<()> {
        let graph = || to_json(&self.flight().route().plan.dag);
        if self.journal.force { Ok(()) } else { self.secrets()?.refuse(&to_json(typed), graph) }
    }
}

impl FlightEvent {
    /// Whether the event may hold a person's own words.
    pub fn is_typed(&self) -> bool {
        !matches!(self, Self::LegAccepted { .. } | Self::BranchSynced { .. })
    }
}

impl RunContext {
    /// This may run git, so it is not for the driver's own thread.
    pub fn secrets(&self) -> Result<Secrets> {
        gather(self.dotenv_files()?)
    }

    /// The checkout's ignored `.env` files. Finding them walks the checkout, so it is done once.
    /// They are read afresh each time.
    pub(super) fn dotenv_files(&self) -> Result<&[PathBuf]> {
        if let Some(known) = self.dotenv_files.get() {
            return Ok(known);
        }
        git::dotenv_files(&self.workspace).map(|found| &**self.dotenv_files.get_or_init(|| found))
    }

    pub(super) fn git_settings(&self) -> Result<&git::Settings> {
        if let Some(known) = self.git_settings.get() {
            return Ok(known);
        }
        git::Settings::of(&self.workspace).map(|found| self.git_settings.get_or_init(|| found))
    }
}

impl AttemptRunner {
    /// Reads the secrets that this attempt could come across, on whichever thread calls it.
    pub fn secrets(&self) -> impl FnOnce() -> Result<Secrets> + Send + use<> {
        // `setup` may have fetched secrets that this machine's checkout never had.
        let places = Place::ALL.into_iter().filter(|_| self.job.setup.is_some());
        let made = Vec::from_iter(places.map(|place| self.workdir(place).join(".env")));
        let context = Arc::clone(&self.context);
        move || gather(context.dotenv_files()?.iter().chain(&made))
    }
}
