//! `plan`, `executed` and `evaluate`, whose flags come from the table of each role's report.

use std::marker::PhantomData;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches};

use super::Here;
use crate::Result;
use crate::base::limits;
use crate::cli::Exit;
use crate::episode::handoff::{Notes, Return, Role};
use crate::system::input;

pub trait Reporter {
    const ROLE: Role;
}

pub struct Planner;
pub struct Executor;
pub struct Evaluator;

impl Reporter for Planner {
    const ROLE: Role = Role::Planner;
}

impl Reporter for Executor {
    const ROLE: Role = Role::Executor;
}

impl Reporter for Evaluator {
    const ROLE: Role = Role::Evaluator;
}

pub struct Args<R> {
    episode: Option<String>,
    file: Option<PathBuf>,
    flags: Return,
    role: PhantomData<R>,
}

impl<R: Reporter> Args<R> {
    pub(super) fn run(self, here: &mut Here<'_>) -> Result<Exit> {
        let read = |file| Return::read(R::ROLE, &input::read_text(file, limits::REPORT_BYTES)?);
        let mut said = self.file.as_deref().map(read).transpose()?.unwrap_or_default();
        said.lead = self.flags.lead.or(said.lead);
        said.sets_status |= self.flags.sets_status;
        self.flags.notes.0.into_iter().for_each(|(topic, items)| said.notes.add(topic, items));

        let episode = here.folder.report(self.episode.as_deref(), R::ROLE, said)?;
        let (id, round) = (&episode.id, episode.rounds.len());
        here.stands(
            &episode,
            match (R::ROLE, episode.verdict()) {
                (Role::Planner, _) => format!("planned {id}"),
                (_, None) => format!("executed round {round} of {id}"),
                (_, Some(verdict)) => format!("evaluation {round} of {id}: {verdict}"),
            },
        )
    }
}

impl<R: Reporter> clap::Args for Args<R> {
    fn augment_args(command: clap::Command) -> clap::Command {
        let text = |name: &'static str, help| {
            Arg::new(name).long(name).value_name("TEXT").allow_hyphen_values(true).help(help)
        };
        let (lead, about) = R::ROLE.lead();
        let fields = R::ROLE
            .fields()
            .iter()
            .map(|field| text(field.flag, field.about).action(ArgAction::Append));
        command
            .arg(Arg::new("episode").value_name("ID").help("The episode [default: the open one]"))
            .arg(text(lead, about).required_unless_present_any(["file", "status"]))
            .arg(
                text("file", "Read the report as JSON from a file, or from - for stdin")
                    .value_name("FILE"),
            )
            // Taken only so that it is refused by the rule, and not as a mistyped flag.
            .arg(text("status", "").hide(true))
            .args(fields.map(|field| field.help_heading("Notes, each of which may be repeated")))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl<R: Reporter> clap::FromArgMatches for Args<R> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let one = |name| matches.get_one::<String>(name).cloned();
        let mut notes = Notes::default();
        for field in R::ROLE.fields() {
            notes.add(
                field.topic,
                matches.get_many::<String>(field.flag).into_iter().flatten().cloned(),
            );
        }
        let flags = Return {
            lead: one(R::ROLE.lead().0),
            sets_status: one("status").is_some(),
            notes,
            ..Return::default()
        };
        Ok(Self {
            episode: one("episode"),
            file: one("file").map(PathBuf::from),
            flags,
            role: PhantomData,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|read| *self = read)
    }
}
