//! Takes in the records that the original script left.

use std::time::Duration;

use super::Missions;
use crate::base::credential;
use crate::base::json::to_json;
use crate::journal::OpenStream;
use crate::mission::event::{Dossier, MissionEvent};
use crate::mission::record::{Record, SCHEMA};
use crate::mission::{Mission, names};
use crate::system::files;
use crate::system::input::{self, Document};
use crate::{Error, Result};

impl Missions<'_> {
    pub(super) fn adopt_all(&self) -> Result<()> {
        for id in files::names_in(&self.services.home)?.iter().filter(|id| names::is_mission_id(id))
        {
            if self.find(id)?.is_none()
                && let Err(error) =
                    self.lock(id, Duration::from_secs(1)).and_then(|_turn| self.find_or_adopt(id))
            {
                tracing::warn!("{error}; it is left out");
            }
        }
        Ok(())
    }

    /// The caller holds the mission's lock.
    pub(super) fn find_or_adopt(&self, id: &str) -> Result<Option<OpenStream<'_, Mission>>> {
        let known = self.find(id)?;
        if known.is_some() || !names::is_mission_id(id) {
            return Ok(known);
        }
        let (file, brief_file) = (
            self.services.home.join(id).join("mission.json"),
            self.services.home.join(id).join("brief.md"),
        );
        let Some::<Record>(found) = input::read_typed(&file)? else { return Ok(None) };
        let unfit = |why: &str| {
            Error::input(format!("{} {why}", file.display()))
                .hint("correct it, or move its folder away")
        };
        if found.schema != SCHEMA || found.id != id {
            return Err(unfit(&format!("is not a {SCHEMA} record of {id}")));
        }
        let masked = |text: &str| credential::mask(&self.services.scrub(text));
        let mut record: Record = serde_json::from_str(&self.services.scrub(&to_json(&found)))
            .map_err(|_| unfit("holds a key"))?;
        for observation in &mut record.observations {
            [&mut observation.summary, &mut observation.error]
                .into_iter()
                .flatten()
                .for_each(|text| *text = masked(text));
        }
        record.prompt.brief.clone_from(&brief_file);
        let typed = Document::read(&brief_file)?.map(|brief| brief.text);
        let brief = typed.as_deref().map_or_else(|| record.brief(&self.services.program), masked);

        // The script's files are projections from now on, and the copies keep whatever that leaves out.
        files::copy_aside(&file, "before")?;
        if typed.is_some_and(|typed| typed != brief) {
            files::copy_aside(&brief_file, "before")?;
        }
        let mut mission = OpenStream::fresh(self.store(), id);
        let dossier = Dossier { home: self.services.home.clone(), record, brief };
        self.record(&mut mission, &self.driver(), MissionEvent::MissionAdopted(dossier.into()))?;
        Ok(Some(mission))
    }
}
