//! `launch`: the intent is recorded, the seat is opened, and the outcome is recorded.
//!
//! Whoever next holds the mission's lock and finds an intent with no outcome looks at the world.

use super::{Done, Fault, LOCK_WAIT, Missions, Setback, tmux};
use crate::journal::{Machine, OpenStream};
use crate::mission::Mission;
use crate::mission::admit::check_word;
use crate::mission::event::MissionEvent;
use crate::mission::record::{LauncherKind, Record, Seat};
use crate::{Error, Result};

impl Missions<'_> {
    pub fn launch(
        &self,
        id: &str,
        authorized_by: &str,
        relayed_by: Option<String>,
    ) -> Result<Done<Record>, Setback> {
        check_word(authorized_by, &self.journal.actor)
            .map_err(|error| Fault::Unauthorized.of(error))?;
        self.screen(authorized_by)?;
        let turn = self.lock(id, LOCK_WAIT)?;
        let mut mission = self.open_locked(id, &turn)?;
        mission.state()?.allows_launch()?;
        let mut record = mission.state()?.record.clone();
        // The record keeps the path that the brief had before any `relocate`.
        let (local, place) = (self.store().read(|view| view.local())?, mission.state()?.place());
        if let Some(folder) = place.and_then(|place| local.folder(mission.stream(), &place)) {
            record.prompt.brief = folder.join("brief.md");
        }
        self.pinned_text(&record.prompt)?;
        self.project(&mut mission)?;
        let plan_state = match record.launcher.kind {
            LauncherKind::Tmux => tmux::check_ready(&record).map(|()| None),
            LauncherKind::Companion => {
                let plan = self.tide_plan(&record, &record.prompt.brief)?;
                plan.refusal().map_or(Ok(Some(plan.state)), Err)
            }
        };
        let plan_state = plan_state.map_err(|error| Fault::NoSeat.of(error))?;

        let authorized = MissionEvent::LaunchAuthorized {
            authorized_by: authorized_by.trim().into(),
            relayed_by,
            plan_state,
        };
        self.record(&mut mission, &self.journal.author(), authorized)?;
        let opened = match record.launcher.kind {
            LauncherKind::Tmux => {
                tmux::open(&record, &self.claim(&mission)?, &self.services.variables)
            }
            LauncherKind::Companion => match self.tide_run(&record, authorized_by) {
                Some(opened) => opened,
                // If even looking fails, the intent stays open, which bars a second seat.
                None => self
                    .look(&mission)
                    .map_err(|error| {
                        Fault::NoSeat.of(error.within("tide was killed, and the seat may be open"))
                    })?
                    .ok_or_else(cut_short),
            },
        };
        self.conclude(&mut mission, opened.clone())?;
        let seat = opened.map_err(|error| Fault::NoSeat.of(error))?;
        drop(turn);
        let mut done = self.deliver(&mut mission)?;
        let warned = |warning| {
            format!(
                "tide warned, and the brief may have been typed, so do not launch again: {warning}"
            )
        };
        done.warnings.extend(seat.warnings.iter().map(warned));
        Ok(done)
    }

    /// Finds out which way a launch that was cut short went. The caller holds the mission's lock.
    pub(super) fn settle(&self, mission: &mut OpenStream<'_, Mission>) -> Result<()> {
        if mission.state()?.intent.is_none() {
            return Ok(());
        }
        match self.look(mission) {
            Ok(seat) => self.conclude(mission, seat.ok_or_else(cut_short)),
            Err(error) => {
                tracing::warn!("it is not known yet whether the seat opened: {error}");
                Ok(())
            }
        }
    }

    /// The seat that the open intent led to, if it led to one. From here on it cannot lead to another.
    fn look(&self, mission: &OpenStream<'_, Mission>) -> Result<Option<Seat>> {
        let Mission { record, intent, .. } = mission.state()?;
        match record.launcher.kind {
            LauncherKind::Tmux => tmux::void_or_find(record, &self.claim(mission)?),
            LauncherKind::Companion => {
                self.tide_find(record, intent.as_ref().and_then(|it| it.plan_state.as_deref()))
            }
        }
    }

    fn conclude(&self, mission: &mut OpenStream<'_, Mission>, opened: Result<Seat>) -> Result<()> {
        let failed = |error: Error| MissionEvent::LaunchFailed { reason: error.to_string() };
        self.record(mission, &self.driver(), opened.map_or_else(failed, MissionEvent::SeatOpened))
    }

    fn claim(&self, mission: &OpenStream<'_, Mission>) -> Result<std::path::PathBuf> {
        let version = mission.state()?.intent.as_ref().map_or(0, |intent| intent.version);
        Ok(self.private_file(mission.stream().name(), &format!("{version}.claim")))
    }
}

fn cut_short() -> Error {
    Error::failed("the launch was cut short before a seat opened").hint("launch it again")
}
