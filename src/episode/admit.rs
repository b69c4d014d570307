//! The protocol's rules. Every entry point passes through here.

use super::event::{Beginning, EpisodeEvent, Status, TodoRef, Verdict};
use super::handoff::{Notes, Role, Topic};
use super::progress::{Episode, MOST_EVALUATIONS, Next};
use super::{Agent, document, state};
use crate::base::error::require;
use crate::base::{limits, text};
use crate::journal::Stamp;
use crate::{Error, Result, Role as Capacity};

pub fn admit(agent: Option<&Agent>, event: &EpisodeEvent, stamp: &Stamp<'_>) -> Result<()> {
    require!(
        !event.is_observed() || stamp.actor.role == Capacity::Driver,
        "only contrail itself records this event";
        "use the `contrail episode` command that does it"
    );
    let Some(agent) = agent else {
        require!(
            matches!(event, EpisodeEvent::AgentRegistered { .. }),
            "no agent has this stream";
            "`contrail episode begin` starts one, and `contrail streams` names it"
        );
        return Ok(());
    };
    require!(
        stamp.actor.role != Capacity::Worker || agent.open().is_none_or(|open| open.begun.crew.is_none()),
        "a role that `episode run` started cannot take the episode's steps itself";
        "say it in the report instead"
    );
    match event {
        EpisodeEvent::AgentRegistered { .. } => {
            Err(Error::refused("the agent is registered already").hint("begin an episode"))
        }
        EpisodeEvent::EpisodeBegun(beginning) => agent.allows_beginning(beginning, stamp),
        EpisodeEvent::TodoClosed { todo, overruled } => {
            agent.allows_closing(todo, *overruled && stamp.actor.role == Capacity::Person)
        }
        EpisodeEvent::ErrandsRun {} => Ok(()),
        EpisodeEvent::ObservationPromoted { observation, .. }
        | EpisodeEvent::ObservationDismissed { observation, .. } => {
            require!(
                agent.observations.iter().any(|open| open.id == *observation),
                "no observation {observation:?} is open";
                "`contrail episode observations` lists them"
            );
            Ok(())
        }
        EpisodeEvent::FileImported(found) | EpisodeEvent::FileEdited(found) => {
            let is_new = matches!(event, EpisodeEvent::FileImported(_));
            require!(
                document::is_episode_path(&found.path) && agent.listings.contains_key(&found.path) != is_new,
                "{:?} is not a file that can be taken in", found.path;
                "episodes are the Markdown files under {}", document::FOLDER
            );
            Ok(())
        }
        step => {
            let open = agent.open().ok_or_else(state::no_open_episode)?;
            require!(step.episode() == Some(&open.id), "that episode is not open"; "the open one is {}", open.id);
            agent.allows_step(open, step)
        }
    }
}

impl Agent {
    fn allows_beginning(&self, beginning: &Beginning, stamp: &Stamp<'_>) -> Result<()> {
        self.allows_heartbeat(&beginning.heartbeat)?;
        if let Some(open) = self.open() {
            return Err(Error::refused(format!("episode {} is still open", open.id))
                .hint(format!("go on with `{}`", open.next_command()))
                .hint("or give it up: `contrail episode block --reason WHY`, then `contrail episode close`")
                .hint("if this is a new heartbeat, name it with --heartbeat, which closes the open one as failed"));
        }
        for name in [&beginning.domain, &beginning.slug] {
            require!(
                !name.is_empty() && name.len() <= 80 && name.split('-').all(|word| !word.is_empty() && document::slug(word) == word),
                "{name:?} cannot be a domain or a slug";
                "use lower-case words between single dashes"
            );
        }
        let (id, path) = Episode::names(beginning, stamp.at);
        require!(!self.listings.contains_key(&path), "there is an episode {id} already"; "use another slug");
        Ok(())
    }

    fn allows_heartbeat(&self, heartbeat: &str) -> Result<()> {
        require!(
            !heartbeat.trim().is_empty() && heartbeat.len() <= limits::NAME_BYTES,
            "the heartbeat's name is blank or too long"; "use a short name"
        );
        require!(
            !self.heartbeats.contains(heartbeat),
            "heartbeat {heartbeat:?} has had its episode";
            "a heartbeat has one episode; leave the rest as a todo for the next"
        );
        Ok(())
    }

    fn allows_step(&self, open: &Episode, step: &EpisodeEvent) -> Result<()> {
        match step {
            EpisodeEvent::EpisodePlanned { .. }
            | EpisodeEvent::EpisodeExecuted { .. }
            | EpisodeEvent::EpisodeEvaluated { .. }
            | EpisodeEvent::RoleStarted { .. }
                if open.running.is_some() =>
            {
                Err(Error::refused("a role's process has this turn")
                    .hint("`contrail episode run --resume` follows it"))
            }
            EpisodeEvent::EpisodePlanned { objective, notes, .. } => {
                open.allows_turn(Role::Planner)?;
                check_said(Role::Planner, objective, notes)
            }
            EpisodeEvent::EpisodeExecuted { summary, notes, .. } => {
                open.allows_turn(Role::Executor)?;
                check_said(Role::Executor, summary, notes)
            }
            EpisodeEvent::EpisodeEvaluated { verdict, notes, .. } => {
                open.allows_turn(Role::Evaluator)?;
                require!(
                    *verdict == Verdict::Pass || !notes.on(Topic::Fixes).is_empty(),
                    "a FAIL needs at least one required fix";
                    "give --fix with something that the executor can act on"
                );
                check_said(Role::Evaluator, &verdict.to_string(), notes)
            }
            EpisodeEvent::EpisodeBlocked { reason, .. } => {
                require!(!reason.trim().is_empty(), "a blocker needs a reason"; "give --reason");
                Ok(())
            }
            EpisodeEvent::EpisodeClosed(closing) => {
                let status = open.closing_status()?;
                require!(closing.status == status, "the episode cannot be {}: it has {status}", closing.status; "leave the status to follow");
                Ok(())
            }
            EpisodeEvent::EpisodeInterrupted { by_heartbeat, .. } => {
                self.allows_heartbeat(by_heartbeat)
            }
            EpisodeEvent::PacketHanded { packet, .. } => open.allows_turn(packet.role()),
            EpisodeEvent::RoleStarted { role, .. } => open.allows_turn(*role),
            EpisodeEvent::RoleEnded { .. } => Ok(()),
            EpisodeEvent::AgentRegistered { .. }
            | EpisodeEvent::EpisodeBegun(_)
            | EpisodeEvent::TodoClosed { .. }
            | EpisodeEvent::ErrandsRun { .. }
            | EpisodeEvent::ObservationPromoted { .. }
            | EpisodeEvent::ObservationDismissed { .. }
            | EpisodeEvent::FileImported(_)
            | EpisodeEvent::FileEdited(_) => Err(Error::refused("this is no step of an episode")),
        }
    }

    fn allows_closing(&self, todo: &TodoRef, overruled: bool) -> Result<()> {
        let Some(latest) = &self.latest else { return Ok(()) };
        let has_passed = latest.next() == Next::Close(Status::Completed) && !latest.interrupted;
        require!(
            has_passed || latest.closed.is_some(),
            "todo {} cannot be closed before episode {} has a PASS", todo.id, latest.id;
            "go on with `{}`", latest.next_command()
        );
        let mut taken = latest.plan.iter().flat_map(|plan| plan.notes.on(Topic::Takes));
        let names = [todo.id.clone(), todo.to_string()];
        let is_taken =
            taken.any(|id| names.iter().any(|name| name.eq_ignore_ascii_case(id.trim())));
        require!(
            has_passed || overruled || !is_taken,
            "todo {} was taken on by episode {}, which had no PASS", todo.id, latest.id;
            "leave it for the next episode; a person can close it with --force"
        );
        Ok(())
    }
}

impl Episode {
    /// Refuses a role that is out of turn.
    pub fn allows_turn(&self, role: Role) -> Result<()> {
        // A report with a blocker may still be judged, though no verdict can save the episode.
        if self.next() == Next::Turn(role) || role == Role::Evaluator && self.awaits_evaluation() {
            return Ok(());
        }
        let problem = match self.next() {
            Next::Turn(due) => {
                format!("it is the {due}'s turn, and no phase may be skipped or repeated")
            }
            Next::Close(Status::Completed) => "it has passed".into(),
            Next::Close(_) if !self.blockers.is_empty() => "it is blocked".into(),
            Next::Close(_) => {
                format!("it has had its {}", text::count(MOST_EVALUATIONS, "evaluation"))
            }
        };
        Err(Error::refused(format!("episode {} has no turn for the {role}: {problem}", self.id))
            .hint(format!("go on with `{}`", self.next_command())))
    }

    /// The status that closing would give it, if it may be closed.
    pub fn closing_status(&self) -> Result<Status> {
        match self.next() {
            Next::Close(status) => Ok(status),
            Next::Turn(due) => Err(Error::refused(format!(
                "episode {} cannot close: it is the {due}'s turn, and no phase may be skipped",
                self.id
            ))
            .hint(format!("go on with `{}`", self.next_command()))
            .hint("or give it up with `contrail episode block --reason WHY`, and close it then")),
        }
    }

    pub fn next_command(&self) -> &'static str {
        match self.next() {
            _ if self.begun.crew.is_some() => "contrail episode run --resume",
            Next::Turn(Role::Planner) => "contrail episode plan --objective TEXT",
            Next::Turn(Role::Executor) => "contrail episode executed --summary TEXT",
            Next::Turn(Role::Evaluator) => "contrail episode evaluate --verdict pass|fail",
            Next::Close(_) => "contrail episode close",
        }
    }
}

fn check_said(role: Role, lead: &str, notes: &Notes) -> Result<()> {
    require!(!lead.trim().is_empty(), "the {role}'s {} is blank", role.lead().0; "say it in words");
    for (topic, items) in &notes.0 {
        require!(
            role.fields().iter().any(|field| field.topic == *topic),
            "{} are not for the {role} to give", topic.label(); "leave them out"
        );
        require!(items.iter().all(|item| !item.trim().is_empty()), "one of the {} is blank", topic.label(); "leave it out");
    }
    Ok(())
}
