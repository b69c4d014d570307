//! A mission's rules: it launches once, on a person's word, and returns only after that.

use super::event::MissionEvent;
use super::record::Stage;
use super::trace::Kind;
use super::{Mission, names};
use crate::base::error::require;
use crate::journal::Stamp;
use crate::{Actor, Error, Result, Role};

pub fn admit(mission: Option<&Mission>, event: &MissionEvent, stamp: &Stamp<'_>) -> Result<()> {
    if !matches!(event, MissionEvent::LaunchAuthorized { .. } | MissionEvent::Observed { .. }) {
        only_contrail(stamp)?;
    }
    match (mission, event) {
        (None, MissionEvent::MissionPrepared(dossier) | MissionEvent::MissionAdopted(dossier)) => {
            require!(names::is_mission_id(&dossier.record.id), "the mission's id is malformed"; "an id is PROMPT.vN");
            Ok(())
        }
        (None, _) => {
            Err(Error::refused("there is no such mission")
                .hint("`contrail mission prepare` makes one"))
        }
        (Some(mission), event) => mission.allows(event, stamp),
    }
}

pub(super) fn only_contrail(stamp: &Stamp<'_>) -> Result<()> {
    require!(
        stamp.actor.role == Role::Driver,
        "only contrail itself records this event";
        "use the `contrail mission` command that does it"
    );
    Ok(())
}

/// Refuses a launch that is not on a person's word.
pub fn check_word(authorized_by: &str, actor: &Actor) -> Result<()> {
    require!(
        !authorized_by.trim().is_empty(),
        "a launch needs a person's explicit word";
        "ask for it, then give --authorized-by with their name"
    );
    require!(actor.role != Role::Worker, "a worker cannot launch a mission"; "leave that to a person");
    Ok(())
}

impl Mission {
    pub fn allows_launch(&self) -> Result<()> {
        require!(
            self.intent.is_none(),
            "a launch of {} is under way, and a mission launches once", self.record.id;
            "`contrail mission show` finds out whether its seat opened"
        );
        require!(
            self.record.state == Stage::Prepared && !self.record.launch.as_ref().is_some_and(|it| it.executed),
            "mission {} is already launched, and a mission launches once", self.record.id;
            "to run it again, create a new version of the prompt and prepare that"
        );
        Ok(())
    }

    fn allows(&self, event: &MissionEvent, stamp: &Stamp<'_>) -> Result<()> {
        let id = &self.record.id;
        match event {
            MissionEvent::MissionPrepared(_) | MissionEvent::MissionAdopted(_) => {
                return Err(Error::refused(format!("mission {id} is already prepared"))
                    .hint("a version prepares once"));
            }
            MissionEvent::LaunchAuthorized { authorized_by, .. } => {
                check_word(authorized_by, stamp.actor)?;
                self.allows_launch()?;
            }
            MissionEvent::SeatOpened(_) | MissionEvent::LaunchFailed { .. } => {
                require!(self.intent.is_some(), "no launch of {id} is under way"; "use `contrail mission launch`");
            }
            MissionEvent::Observed { kind, summary, .. } => {
                require!(
                    matches!(kind, Kind::Research | Kind::Return),
                    "only `prepare` and `launch` write {kind}"; "observe research or a return"
                );
                require!(!summary.trim().is_empty(), "the summary is blank"; "say what was found");
                require!(
                    *kind != Kind::Return || self.record.state != Stage::Prepared,
                    "mission {id} has not been launched, so nothing can return from it";
                    "launch it first, or observe --kind research"
                );
            }
            MissionEvent::ObservationSent { id, .. } => {
                require!(self.unsent.contains_key(id), "that observation is not waiting to be sent"; "nothing is owed");
            }
            MissionEvent::RelationAnswered { .. } => {}
        }
        Ok(())
    }
}
